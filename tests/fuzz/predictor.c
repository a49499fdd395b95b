/* Any text as the facts, and after FUZZ_QUERIES the queries, of the predictor of model.lrnn: as strings for its calls,
 * and as files for the program that -DLRNN_MAIN makes of it. */
#include "input.h"

#include "fuzzed.h"

#include <stdlib.h>
#include <string.h>

int fuzzed_main(int count, char **arguments);

static void read_answers(const fuzzed_workspace *ws) {
    for (size_t i = 0; i < fuzzed_answer_count(ws); i++) {
        fuzz_require(strlen(fuzzed_atom(ws, i)) > 0, "an answer has an atom");
        for (size_t j = 0; j < fuzzed_value_size(ws, i); j++)
            fuzz_require(fuzzed_value(ws, i)[j] == 0 || fuzzed_is_derivable(ws, i), "what is not derived is zero");
    }
}

static void require_recovery(fuzzed_workspace *ws) {
    fuzzed_begin(ws);
    fuzzed_read_facts(ws, "e(a,b).");
    fuzzed_read_queries(ws, "path(a,X).");
    fuzz_require(fuzzed_predict(ws) == FUZZED_SUCCESS && fuzzed_answer_count(ws) == 1, "the next example is unharmed");
}

static void call_library(fuzz_part first, fuzz_part second) {
    char *facts = fuzz_text(first), *queries = second.bytes ? fuzz_text(second) : NULL;
    fuzzed_workspace *ws = fuzzed_new(&(fuzzed_options){.memory_limit = 1 << 24});
    fuzzed_begin(ws);
    fuzzed_read_facts(ws, facts);
    fuzzed_read_queries(ws, queries ? queries : "q, h(X).");
    if (fuzzed_predict(ws) == FUZZED_SUCCESS)
        read_answers(ws);
    else
        fuzz_require(fuzzed_message(ws)[0], "a refusal has a message");
    require_recovery(ws);
    fuzzed_free(ws);
    free(facts);
    free(queries);
}

static void run_program(fuzz_part first, fuzz_part second) {
    char *words[5] = {"fuzzed", (char *)fuzz_file(0, &first, 1)};
    int count = 2;
    if (second.bytes)
        words[count++] = (char *)fuzz_file(1, &second, 1);
    if (first.size % 2)
        words[count++] = "--json";
    const int status = fuzzed_main(count, words);
    fuzz_require(status == 0 || status == 1, "the program answers, or refuses its input");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_part first = {bytes, size};
    const fuzz_part second = fuzz_split(&first, FUZZ_QUERIES);
    call_library(first, second);
    run_program(first, second);
    return 0;
}
