/* Embedded atoms are found by bisection, so their table needs no setting up. */
#include "predict/predictor.h"

#include "base/format.h"

#include <string.h>

static int compare_embedded(const lrnn_text *arguments, const char *const *listed, uint32_t arity) {
    for (uint32_t i = 0; i < arity; i++) {
        const size_t length = arguments[i].length, listed_length = strlen(listed[i]);
        const int order = memcmp(arguments[i].text, listed[i], length < listed_length ? length : listed_length);
        if (order != 0 || length != listed_length)
            return order != 0 ? order : length < listed_length ? -1 : 1;
    }
    return 0;
}

uint32_t lrnn_find_embedded(const lrnn_embedded_atoms *atoms, const lrnn_text *arguments, uint32_t arity) {
    for (uint32_t low = 0, high = atoms->count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        const int order = arity ? compare_embedded(arguments, atoms->arguments + (size_t)middle * arity, arity) : 0;
        if (order == 0)
            return atoms->offsets[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return LRNN_NONE;
}

/* ---- Rows ---- */

/* Both formats have the same fields, between other separators. */

void lrnn_put_prediction(FILE *out, bool is_json, uint32_t example, const lrnn_query *query, const double *values,
                         uint32_t real_size) {
    lrnn_put_text(out, is_json ? "{\"example\": " : "");
    lrnn_put_count(out, example);
    lrnn_put_text(out, is_json ? ", \"query\": " : "\t");
    (is_json ? lrnn_put_json_string : lrnn_put_tsv_field)(out, query->text, strlen(query->text));
    for (uint32_t i = 0; i < query->size; i++) {
        lrnn_put_text(out, !is_json ? "\t" : i ? ", " : ", \"value\": [");
        (is_json ? lrnn_put_json_real : lrnn_put_real)(out, values[i], real_size);
    }
    for (uint32_t i = 0; is_json && query->target && i < query->size; i++) {
        lrnn_put_text(out, i ? ", " : "], \"target\": [");
        lrnn_put_json_real(out, query->target[i], sizeof(double));
    }
    lrnn_put_text(out, !is_json ? "\n" : query->is_derivable ? "]}\n" : "], \"derivable\": false}\n");
}
