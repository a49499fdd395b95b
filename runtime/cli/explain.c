/* Picks the example to explain. The data is read once, as it may be a pipe, so the explanation of the best example so
 * far waits in memory until none can beat it. */
#include "cli/print.h"

#include "explain/explain.h"

#include <stdlib.h>
#include <string.h>

/* How well an example suits the query. */
typedef enum { FIT_NONE, FIT_STRANGER, FIT_KNOWS_CONSTANTS, FIT_DERIVES, FIT_ASKS } example_fit;

typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    const lrnn_explain_options *options;
    lrnn_explainer *explainer;
    lrnn_asking asking;
    example_fit fit;
    char *text;
    size_t length;
} example_picker;

static bool print_answers(FILE *out, example_picker *picker, const lrnn_example_visit *visit) {
    const lrnn_asking *asking = &picker->asking;
    for (uint32_t i = 0; i == 0 || i < asking->answers.count; i++) {
        const lrnn_report *report =
            asking->answers.count ? lrnn_explain_atom(picker->explainer, asking->answers.items[i].atom)
            : asking->lacks_types
                ? lrnn_explain_lack_of_types(picker->explainer, asking->spelling.items)
                : lrnn_explain_failure(picker->explainer, asking->predicate, asking->terms, asking->spelling.items);
        if (!report)
            return false;
        if (picker->options->format == LRNN_EXPLAIN_TEXT && ftell(out) > 0)
            putc('\n', out);
        lrnn_print_report(out, report, visit->example.number, picker->model->real_size, picker->options->format);
    }
    return true;
}

static bool print_own_queries(FILE *out, example_picker *picker, const lrnn_example_visit *visit) {
    for (uint32_t i = 0; i < visit->query_count; i++)
        if (!lrnn_read_asking(&picker->asking, picker->model, visit->queries[i].text, "a query") ||
            !lrnn_ask_example(&picker->asking, visit->grounder) || !print_answers(out, picker, visit))
            return false;
    return true;
}

static bool keep_explanation(example_picker *picker, const lrnn_example_visit *visit) {
    free(picker->text);
    picker->text = NULL;
    FILE *out = open_memstream(&picker->text, &picker->length);
    if (!out)
        return lrnn_fail(&picker->heap->error, LRNN_NO_MEMORY, "out of memory");
    lrnn_explain_in(picker->explainer, visit->grounder);
    const bool is_done = (picker->options->query ? print_answers : print_own_queries)(out, picker, visit);
    const bool is_whole = !ferror(out);
    return ((fclose(out) == 0 && is_whole) || lrnn_fail(&picker->heap->error, LRNN_NO_MEMORY, "out of memory")) &&
           is_done;
}

static example_fit fit_of(example_picker *picker, const lrnn_example_visit *visit) {
    lrnn_asking *asking = &picker->asking;
    if (!picker->options->query)
        return visit->query_count ? FIT_ASKS : FIT_NONE;
    bool asks = false;
    for (uint32_t i = 0; i < visit->query_count && !asks; i++)
        asks = strcmp(visit->queries[i].text, asking->spelling.items) == 0;
    if ((!asks && picker->fit == FIT_DERIVES) || !lrnn_ask_example(asking, visit->grounder))
        return FIT_NONE;
    return asks                       ? FIT_ASKS
           : asking->answers.count    ? FIT_DERIVES
           : asking->has_new_constant ? FIT_STRANGER
                                      : FIT_KNOWS_CONSTANTS;
}

static bool consider_example(void *user, const lrnn_example_visit *visit) {
    example_picker *picker = user;
    const example_fit fit = fit_of(picker, visit);
    if (fit > picker->fit && keep_explanation(picker, visit))
        picker->fit = fit;
    if (picker->options->example && picker->fit == FIT_NONE)
        lrnn_fail(&picker->heap->error, LRNN_BAD_INPUT, "example %u has no query: name one with --query",
                  visit->example.number);
    return picker->heap->error.status == LRNN_OK && !picker->options->example && picker->fit < FIT_ASKS;
}

static void refuse_data(const example_picker *picker, const lrnn_data_files *files) {
    lrnn_error *error = &picker->heap->error;
    if (picker->options->example)
        lrnn_fail(error, LRNN_BAD_INPUT, "%s has no example %u", files->examples, picker->options->example);
    else
        lrnn_fail(error, LRNN_BAD_INPUT, "%s has no queries: name one with --query", files->examples);
}

lrnn_dataset *lrnn_print_explanations(FILE *out, lrnn_heap *heap, lrnn_parameters *parameters,
                                      const lrnn_data_files *files, const lrnn_explain_options *options) {
    const lrnn_model *model = parameters->model;
    example_picker picker = {heap, model, options, .asking.heap = heap};
    lrnn_load_options loading = lrnn_options_to_inspect(parameters);
    loading.first_example = options->example;
    lrnn_dataset *dataset = NULL;
    if ((!options->query || lrnn_read_asking(&picker.asking, model, options->query, "--query")) &&
        (picker.explainer = lrnn_explainer_new(heap, &lrnn_compiled_explanation, parameters, options->limits)))
        dataset = lrnn_dataset_visit(heap, model, files, &loading, consider_example, &picker);
    if (dataset && picker.fit == FIT_NONE) {
        refuse_data(&picker, files);
        lrnn_dataset_free(dataset);
        dataset = NULL;
    }
    if (dataset)
        fwrite(picker.text, 1, picker.length, out);
    free(picker.text);
    lrnn_explainer_free(picker.explainer);
    lrnn_asking_free(&picker.asking);
    return dataset;
}
