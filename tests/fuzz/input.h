/* What the harnesses share: libFuzzer's entry point, and its bytes as a file or as texts. */
#ifndef LRNN_FUZZ_INPUT_H
#define LRNN_FUZZ_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Aborts with the claim unless it holds, which libFuzzer reports as a finding. */
void fuzz_require(bool holds, const char *claim);

typedef struct {
    const uint8_t *bytes;
    size_t size;
} fuzz_part;

/* Cuts `whole` short at the first separator, and returns what followed it; its bytes are NULL if there is none. */
fuzz_part fuzz_split(fuzz_part *whole, const char *separator);

/* A terminated copy, to be freed. */
char *fuzz_text(fuzz_part part);

/* Writes the parts in turn to one of two scratch files, in a folder that is removed at exit. Returns its path. */
const char *fuzz_file(unsigned which, const fuzz_part *parts, size_t count);

/* Parts the facts of an input from its queries. */
#define FUZZ_QUERIES "\n?\n"

#endif
