/* Both formats have the same fields, between other separators. */
#include "predictor/rows.h"

#include "learn/format.h"

#include <string.h>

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
