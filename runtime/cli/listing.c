#include "cli/print.h"

#include "base/format.h"

#include <string.h>

/* A number as JSON has it is one to the grammar too, and zero is `0`: the fuzzy preset would draw `0.0` at random. */
static void print_elements(const lrnn_listing *list, uint32_t tensor, uint32_t first, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        lrnn_put_text(list->out, i ? ", " : "");
        lrnn_put_json_real(list->out, lrnn_tensor_get(list->parameters, tensor, first + i),
                           list->parameters->model->real_size);
    }
}

static void print_value(const lrnn_listing *list, uint32_t tensor) {
    const lrnn_shape shape = list->parameters->tensors.items[tensor].weight->shape;
    const int depth = shape.cols > 1 ? 2 : shape.rows > 1;
    const uint32_t row_length = depth == 2 ? shape.cols : shape.rows;
    lrnn_put_bytes(list->out, "[[", depth);
    for (uint32_t first = 0; first < lrnn_size(shape); first += row_length) {
        lrnn_put_text(list->out, first ? "], [" : "");
        print_elements(list, tensor, first, row_length);
    }
    lrnn_put_bytes(list->out, "]]", depth);
}

/* Quotes never change a constant, so all get them but plain words and whole numbers. */
static bool needs_quotes(lrnn_text name) {
    const bool is_word = name.length > 0 && name.text[0] >= 'a' && name.text[0] <= 'z';
    for (uint32_t i = 0; i < name.length; i++) {
        const char c = name.text[i];
        const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
        if (!(c >= '0' && c <= '9') && !(is_word && is_letter))
            return true;
    }
    return name.length == 0;
}

static void print_name(FILE *out, lrnn_text name, bool is_quoted) {
    const char *quote = !is_quoted ? "" : memchr(name.text, '\'', name.length) ? "\"" : "'";
    lrnn_put_text(out, quote);
    lrnn_put_bytes(out, name.text, name.length);
    lrnn_put_text(out, quote);
}

static bool print_embedding(lrnn_listing *list, const lrnn_listing_piece *piece) {
    const lrnn_parameters *parameters = list->parameters;
    const lrnn_weight *embedding = &parameters->model->embeddings[piece->weight];
    for (uint32_t i = parameters->model->weight_count; i < list->known.count; i++) {
        const uint32_t tensor = list->known.items[i];
        if (parameters->tensors.items[tensor].weight != embedding)
            continue;
        if (!LRNN_RESERVE(list->heap, list->text, strlen(lrnn_tensor_name(parameters, tensor))))
            return false;
        lrnn_text arguments[LRNN_MAX_ARITY];
        lrnn_tensor_arguments(arguments, list->text.items, parameters, tensor);
        lrnn_put_text(list->out, piece->text);
        print_value(list, tensor);
        lrnn_put_text(list->out, piece->parts[0]);
        for (uint32_t k = 0; k < embedding->offset; k++) {
            print_name(list->out, arguments[k], needs_quotes(arguments[k]));
            lrnn_put_text(list->out, piece->parts[k + 1]);
        }
    }
    return true;
}

bool lrnn_print_piece(lrnn_listing *list, uint32_t index) {
    const lrnn_listing_piece *piece = &list->parameters->model->listing[index];
    if (piece->parts)
        return print_embedding(list, piece);
    lrnn_put_text(list->out, piece->text);
    if (piece->weight != LRNN_NONE)
        print_value(list, piece->weight);
    return true;
}

bool lrnn_listing_start(lrnn_listing *list, FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters) {
    *list = (lrnn_listing){.out = out, .heap = heap, .parameters = parameters};
    return lrnn_known_tensors(&list->known, heap, parameters);
}

void lrnn_listing_end(lrnn_listing *list) {
    LRNN_FREE(list->heap, list->text);
    LRNN_FREE(list->heap, list->known);
}

bool lrnn_print_listing(FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters) {
    lrnn_listing list;
    bool is_going = lrnn_listing_start(&list, out, heap, parameters);
    for (uint32_t i = 0; is_going && i < parameters->model->listing_count; i++)
        is_going = lrnn_print_piece(&list, i);
    lrnn_listing_end(&list);
    return is_going;
}

void lrnn_print_shape_declaration(FILE *out, const lrnn_predicate *predicate) {
    const lrnn_text name = {predicate->name, (uint32_t)strlen(predicate->name)};
    const lrnn_shape shape = predicate->shape;
    print_name(out, name, needs_quotes(name) || *name.text <= '9'); /* a numeral is a predicate only before "(" */
    fprintf(out, shape.cols == 1 ? "/%u [shape=%u]\n" : "/%u [shape=(%u,%u)]\n", predicate->arity, shape.rows,
            shape.cols);
}

/* A spreadsheet takes a cell that starts with one of "=+-@" for a formula, unless an apostrophe comes first. */
static void print_csv_field(FILE *out, const char *text) {
    const char *quote = text[strcspn(text, ",\"\r\n")] ? "\"" : "";
    lrnn_put_text(out, quote);
    lrnn_put_text(out, *text && strchr("=+-@\t\r", *text) ? "'" : "");
    for (; *text; text++) {
        lrnn_put_text(out, *text == '"' ? "\"" : "");
        lrnn_put_bytes(out, text, 1);
    }
    lrnn_put_text(out, quote);
}

bool lrnn_print_weights_csv(FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters) {
    lrnn_words known = {0};
    const bool has_memory = lrnn_known_tensors(&known, heap, parameters);
    lrnn_put_text(out, has_memory ? "weight,row,column,value\n" : "");
    for (uint32_t i = 0; has_memory && i < known.count; i++) {
        const lrnn_shape shape = parameters->tensors.items[known.items[i]].weight->shape;
        for (uint32_t k = 0; k < lrnn_size(shape); k++) {
            print_csv_field(out, lrnn_tensor_name(parameters, known.items[i]));
            fprintf(out, ",%u,%u,", k / shape.cols, k % shape.cols);
            lrnn_put_real(out, lrnn_tensor_get(parameters, known.items[i], k), parameters->model->real_size);
            lrnn_put_text(out, "\n");
        }
    }
    LRNN_FREE(heap, known);
    return has_memory;
}
