/* Prints a template with its weights written in: whole for `weights`, and the part that is kept for `prune`.
 *
 * The compiler has cut the template's text at each weight (see lrnn_listing_piece). So the pieces "h(X) :- " and
 * " a(X).\n" become `h(X) :- [0.5, -1] a(X).` The result compiles to the same predictions. */
#include "cli/print.h"

#include "base/format.h"

#include <math.h>
#include <string.h>

typedef struct {
    FILE *out;
    lrnn_heap *heap;
    const lrnn_parameters *parameters;
    lrnn_words known;      /* the tensors, less the embedded atoms that training never saw */
    LRNN_ARRAY(char) text; /* of one atom's arguments */
} listing;

/* A number as JSON has it is one to the grammar too, and zero is `0`: the fuzzy preset would draw `0.0` at random. */
static void print_elements(const listing *list, uint32_t tensor, uint32_t first, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        lrnn_put_text(list->out, i ? ", " : "");
        lrnn_put_json_real(list->out, lrnn_tensor_get(list->parameters, tensor, first + i),
                           list->parameters->model->real_size);
    }
}

static void print_value(const listing *list, uint32_t tensor) {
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

static void print_name(FILE *out, lrnn_text name, lrnn_name_role role) {
    const char *quote = lrnn_quote_of(name.text, name.length, role);
    lrnn_put_text(out, quote);
    lrnn_put_bytes(out, name.text, name.length);
    lrnn_put_text(out, quote);
}

/* Quotes never change a constant, so a numeral that is no whole number gets them too. */
static lrnn_name_role role_of(lrnn_text name) {
    uint32_t digits = 0;
    while (digits < name.length && name.text[digits] >= '0' && name.text[digits] <= '9')
        digits++;
    return digits == name.length || *name.text >= 'a' ? LRNN_CONSTANT : LRNN_ALWAYS_QUOTED;
}

static bool print_embedding(listing *list, const lrnn_listing_piece *piece) {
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
            print_name(list->out, arguments[k], role_of(arguments[k]));
            lrnn_put_text(list->out, piece->parts[k + 1]);
        }
    }
    return true;
}

static bool print_piece(listing *list, uint32_t index) {
    const lrnn_listing_piece *piece = &list->parameters->model->listing[index];
    if (piece->parts)
        return print_embedding(list, piece);
    lrnn_put_text(list->out, piece->text);
    if (piece->weight != LRNN_NONE)
        print_value(list, piece->weight);
    return true;
}

static void free_listing(listing *list) {
    LRNN_FREE(list->heap, list->text);
    LRNN_FREE(list->heap, list->known);
}

bool lrnn_print_listing(FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters) {
    listing list = {.out = out, .heap = heap, .parameters = parameters};
    bool is_going = lrnn_known_tensors(&list.known, heap, parameters);
    for (uint32_t i = 0; is_going && i < parameters->model->listing_count; i++)
        is_going = print_piece(&list, i);
    free_listing(&list);
    return is_going;
}

/* ---- After pruning: the shapes, then the rules from the most important, then the facts and declarations ---- */

typedef struct {
    listing listing;
    const lrnn_pruning *pruning;
    const lrnn_model *model;
    const lrnn_mask *mask;
    uint32_t *place;     /* of each rule, among the kept ones */
    uint32_t *next_rule; /* of each predicate whose rules keep their order */
} pruned_listing;

static bool is_mentioned(const pruned_listing *list, uint32_t predicate) {
    return list->mask->is_read[predicate] ||
           (list->mask->depths[predicate] != LRNN_NONE && list->model->predicates[predicate].is_defined);
}

/* Facts and declarations. Those before the first rule are the first statement and the shapes. */
static bool print_others(pruned_listing *list, uint32_t first, uint32_t end) {
    for (uint32_t i = first; i < end; i++) {
        const lrnn_listing_piece owner = list->model->listing[i];
        if (owner.rule == LRNN_NONE && (owner.predicate == LRNN_NONE || is_mentioned(list, owner.predicate)) &&
            !print_piece(&list->listing, i))
            return false;
    }
    return true;
}

static void print_shape_declaration(FILE *out, const lrnn_predicate *predicate) {
    const lrnn_text name = {predicate->name, (uint32_t)strlen(predicate->name)};
    const lrnn_shape shape = predicate->shape;
    print_name(out, name, LRNN_TEMPLATE_PREDICATE);
    fprintf(out, shape.cols == 1 ? "/%u [shape=%u]\n" : "/%u [shape=(%u,%u)]\n", predicate->arity, shape.rows,
            shape.cols);
}

static void print_recursive_shapes(const pruned_listing *list) {
    for (uint32_t i = 0; i < list->model->predicate_count; i++)
        if (list->mask->depths[i] != LRNN_NONE && list->model->predicates[i].is_recursive &&
            lrnn_size(list->model->predicates[i].shape) > 1)
            print_shape_declaration(list->listing.out, &list->model->predicates[i]);
}

static void print_comment(const pruned_listing *list, const lrnn_kept_rule *kept) {
    const lrnn_pruning *pruning = list->pruning;
    const double lost = kept->lost.score;
    FILE *out = list->listing.out;
    fprintf(out, "%% support %u of %u", kept->support, pruning->all.count);
    if (!isnan(lost))
        fprintf(out, "; without it, %s %s %s by %.3f", pruning->borrows ? "training" : "validation", pruning->metric,
                (lost >= 0) != pruning->is_metric_loss ? "falls" : "rises", fabs(lost));
    fputc('\n', out);
}

/* Where the order of a predicate's rules has a meaning, they fill its places in that order. */
static uint32_t rule_for_place(pruned_listing *list, uint32_t place) {
    uint32_t rule = list->pruning->kept[place].rule;
    const uint32_t head = list->model->rules[rule].written_head;
    if (!list->model->predicates[head].has_order)
        return rule;
    for (rule = list->next_rule[head]; !list->mask->keeps[rule];)
        rule = list->model->rules[rule].next_rule;
    list->next_rule[head] = list->model->rules[rule].next_rule;
    return rule;
}

static bool print_rules(pruned_listing *list) {
    const lrnn_model *model = list->model;
    for (uint32_t place = 0; place < list->mask->rule_count; place++) {
        const uint32_t rule = rule_for_place(list, place);
        print_comment(list, &list->pruning->kept[list->place[rule]]);
        for (uint32_t i = model->rules[rule].first_piece; i < model->listing_count && model->listing[i].rule == rule;
             i++)
            if (!print_piece(&list->listing, i))
                return false;
    }
    return true;
}

static bool print_statements(pruned_listing *list) {
    const uint32_t count = list->model->listing_count;
    const uint32_t first_rule_piece = list->model->written_rule_count ? list->model->rules[0].first_piece : 0;
    for (uint32_t i = 0; i < list->model->predicate_count; i++)
        list->next_rule[i] = list->model->predicates[i].first_rule;
    for (uint32_t place = 0; place < list->mask->rule_count; place++)
        list->place[list->pruning->kept[place].rule] = place;
    if (!print_others(list, 0, first_rule_piece))
        return false;
    print_recursive_shapes(list);
    fputc('\n', list->listing.out);
    if (!print_rules(list))
        return false;
    fputc('\n', list->listing.out);
    return print_others(list, first_rule_piece, count);
}

bool lrnn_print_pruned(FILE *out, lrnn_pruning *pruning) {
    lrnn_heap *heap = pruning->learner.heap;
    const lrnn_model *model = pruning->learner.parameters->model;
    const lrnn_parameters *parameters = pruning->result->parameters;
    pruned_listing list = {
        .listing = {.out = out, .heap = heap, .parameters = parameters},
        .pruning = pruning,
        .model = model,
        .mask = &pruning->result->mask,
        .place = lrnn_prune_array(heap, &pruning->arena, model->written_rule_count, sizeof(uint32_t)),
        .next_rule = lrnn_prune_array(heap, &pruning->arena, model->predicate_count, sizeof(uint32_t))};
    const bool has_memory = list.place && list.next_rule && lrnn_known_tensors(&list.listing.known, heap, parameters);
    const bool is_done = has_memory && print_statements(&list);
    free_listing(&list.listing);
    return is_done;
}

/* ---- As CSV ---- */

void lrnn_print_csv_field(FILE *out, const char *text) {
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
            lrnn_print_csv_field(out, lrnn_tensor_name(parameters, known.items[i]));
            fprintf(out, ",%u,%u,", k / shape.cols, k % shape.cols);
            lrnn_put_real(out, lrnn_tensor_get(parameters, known.items[i], k), parameters->model->real_size);
            lrnn_put_text(out, "\n");
        }
    }
    LRNN_FREE(heap, known);
    return has_memory;
}
