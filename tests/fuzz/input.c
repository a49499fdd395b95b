#include "input.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_COUNT = 2 };

static char folder[] = "/tmp/lrnn-fuzz-XXXXXX";
static char paths[FILE_COUNT][sizeof folder + sizeof "/0.lrnn"];

void fuzz_require(bool holds, const char *claim) {
    if (holds)
        return;
    fprintf(stderr, "it should hold that %s\n", claim);
    abort();
}

fuzz_part fuzz_split(fuzz_part *whole, const char *separator) {
    const size_t length = strlen(separator);
    for (size_t at = 0; at + length <= whole->size; at++)
        if (whole->bytes[at] == (uint8_t)separator[0] && memcmp(whole->bytes + at, separator, length) == 0) {
            const fuzz_part rest = {whole->bytes + at + length, whole->size - at - length};
            whole->size = at;
            return rest;
        }
    return (fuzz_part){NULL, 0};
}

char *fuzz_text(fuzz_part part) {
    char *text = strndup((const char *)part.bytes, part.size);
    fuzz_require(text != NULL, "there is memory for the input");
    return text;
}

static void remove_folder(void) {
    for (unsigned i = 0; i < FILE_COUNT; i++)
        remove(paths[i]);
    remove(folder);
}

static void make_folder(void) {
    fuzz_require(mkdtemp(folder) != NULL, "a scratch folder can be made");
    for (unsigned i = 0; i < FILE_COUNT; i++)
        snprintf(paths[i], sizeof paths[i], "%s/%u.lrnn", folder, i);
    atexit(remove_folder);
}

const char *fuzz_file(unsigned which, const fuzz_part *parts, size_t count) {
    if (!paths[0][0])
        make_folder();
    remove(paths[which]); /* a file system may flush a file that is truncated and rewritten */
    FILE *file = fopen(paths[which], "wb");
    fuzz_require(file != NULL, "a scratch file can be made");
    for (size_t i = 0; i < count; i++)
        fwrite(parts[i].bytes, 1, parts[i].size, file);
    fuzz_require(fclose(file) == 0, "a scratch file can be written");
    return paths[which];
}
