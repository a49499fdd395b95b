#include "cli/print.h"

#include <math.h>

typedef struct {
    lrnn_listing listing;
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
            !lrnn_print_piece(&list->listing, i))
            return false;
    }
    return true;
}

static void print_recursive_shapes(const pruned_listing *list) {
    for (uint32_t i = 0; i < list->model->predicate_count; i++)
        if (list->mask->depths[i] != LRNN_NONE && list->model->predicates[i].is_recursive &&
            lrnn_size(list->model->predicates[i].shape) > 1)
            lrnn_print_shape_declaration(list->listing.out, &list->model->predicates[i]);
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
            if (!lrnn_print_piece(&list->listing, i))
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
    pruned_listing list = {
        .pruning = pruning,
        .model = model,
        .mask = &pruning->result->mask,
        .place = lrnn_prune_array(heap, &pruning->arena, model->written_rule_count, sizeof(uint32_t)),
        .next_rule = lrnn_prune_array(heap, &pruning->arena, model->predicate_count, sizeof(uint32_t))};
    const bool is_done = lrnn_listing_start(&list.listing, out, heap, pruning->result->parameters) && list.place &&
                         list.next_rule && print_statements(&list);
    lrnn_listing_end(&list.listing);
    return is_done;
}
