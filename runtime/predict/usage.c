#include "predict/usage.h"

#include "engine/model.h"

bool lrnn_usage_init(lrnn_usage *usage, lrnn_heap *heap, const lrnn_model *model) {
    *usage = (lrnn_usage){0};
    usage->fired.count = usage->fired.capacity = model->rule_count;
    usage->fired.items = lrnn_allocate(heap, model->rule_count * sizeof(bool));
    usage->reached.count = usage->reached.capacity = model->parameter_count / LRNN_BLOCK;
    usage->reached.items = lrnn_allocate(heap, usage->reached.count * sizeof(uint32_t));
    return usage->fired.items && usage->reached.items;
}

void lrnn_usage_free(lrnn_usage *usage, lrnn_heap *heap) {
    lrnn_names_free(heap, &usage->names);
    LRNN_FREE(heap, usage->first_of_name);
    LRNN_FREE(heap, usage->predicates);
    LRNN_FREE(heap, usage->fired);
    LRNN_FREE(heap, usage->reached);
}

uint32_t lrnn_find_data_predicate(const lrnn_usage *usage, lrnn_text name, uint32_t arity) {
    const uint32_t id = lrnn_names_find(&usage->names, name.text, name.length);
    uint32_t index = id < usage->first_of_name.count ? usage->first_of_name.items[id] : LRNN_NONE;
    while (index != LRNN_NONE && usage->predicates.items[index].arity != arity)
        index = usage->predicates.items[index].next;
    return index;
}

uint32_t lrnn_note_predicate(lrnn_usage *usage, lrnn_heap *heap, const lrnn_grounder *grounder, lrnn_text name,
                             uint32_t arity) {
    const uint32_t found = lrnn_find_data_predicate(usage, name, arity);
    if (found != LRNN_NONE)
        return found;
    const uint32_t id = lrnn_names_add(heap, &usage->names, name.text, name.length);
    if (id == LRNN_NONE || (id == usage->first_of_name.count && !LRNN_PUSH(heap, usage->first_of_name, LRNN_NONE)))
        return LRNN_NONE;
    const lrnn_data_predicate added = {
        .name = id,
        .arity = arity,
        .next = usage->first_of_name.items[id],
        .predicate = grounder ? lrnn_find_predicate(grounder, name.text, name.length, arity) : LRNN_NONE};
    if (!LRNN_PUSH(heap, usage->predicates, added))
        return LRNN_NONE;
    return usage->first_of_name.items[id] = usage->predicates.count - 1;
}

void lrnn_forget_predicates(lrnn_usage *usage) {
    lrnn_names_truncate(&usage->names, 0);
    usage->first_of_name.count = usage->predicates.count = 0;
}

void lrnn_note_weights(lrnn_usage *usage, const lrnn_schedule *schedule) {
    uint32_t *reached = usage->reached.items;
    for (uint32_t i = 0; i < schedule->touch_count; i++) {
        const lrnn_touch touch = lrnn_touches(schedule)[i];
        const uint32_t last = touch.block + touch.count - 1;
        if (last >= usage->reached.count || (reached[touch.block] & reached[last] & touch.lanes) == touch.lanes)
            continue;
        for (uint32_t block = touch.block; block <= last; block++)
            reached[block] |= touch.lanes;
    }
}

static uint32_t samples_kept(const lrnn_query_tally *tally) {
    return tally->count < LRNN_FEW ? tally->count : LRNN_FEW;
}

static bool goes_before_sample(lrnn_data_place place, uint32_t order, const lrnn_query_sample *sample) {
    return place.part != sample->place.part ? place.part < sample->place.part : order < sample->order;
}

lrnn_query_sample *lrnn_note_query(lrnn_query_tally *tally, lrnn_data_place place, uint32_t order) {
    uint32_t at = samples_kept(tally);
    tally->count++;
    for (; at > 0 && goes_before_sample(place, order, &tally->first[at - 1]); at--)
        if (at < LRNN_FEW)
            tally->first[at] = tally->first[at - 1];
    if (at == LRNN_FEW)
        return NULL;
    tally->first[at] = (lrnn_query_sample){.place = place, .order = order};
    return &tally->first[at];
}

static void merge_tally(lrnn_query_tally *tally, const lrnn_query_tally *seen) {
    for (uint32_t i = 0; i < samples_kept(seen); i++) {
        lrnn_query_sample *sample = lrnn_note_query(tally, seen->first[i].place, seen->first[i].order);
        if (sample)
            *sample = seen->first[i];
    }
    tally->count += seen->count - samples_kept(seen);
}

bool lrnn_merge_usage(lrnn_usage *usage, lrnn_heap *heap, const lrnn_usage *seen, const lrnn_grounder *grounder) {
    for (uint32_t i = 0; i < seen->predicates.count; i++) {
        const lrnn_data_predicate *noted = &seen->predicates.items[i];
        const uint32_t index =
            lrnn_note_predicate(usage, heap, grounder, lrnn_names_text(&seen->names, noted->name), noted->arity);
        if (index == LRNN_NONE)
            return false;
        lrnn_data_predicate *merged = &usage->predicates.items[index];
        const lrnn_data_place fact = noted->first_fact;
        merged->predicate = noted->predicate;
        merged->is_asked |= noted->is_asked;
        if (fact.file && (!merged->first_fact.file || lrnn_is_earlier(fact, merged->first_fact)))
            merged->first_fact = fact;
    }
    for (uint32_t rule = 0; rule < usage->fired.count; rule++)
        usage->fired.items[rule] |= grounder ? lrnn_rule_fired(grounder, rule) : seen->fired.items[rule];
    for (uint32_t block = 0; block < usage->reached.count; block++)
        usage->reached.items[block] |= seen->reached.items[block];
    usage->lacks_target |= seen->lacks_target;
    merge_tally(&usage->underivable, &seen->underivable);
    merge_tally(&usage->unmatched, &seen->unmatched);
    return true;
}

bool lrnn_check_facts_are_read(lrnn_error *error, const lrnn_model *model, const lrnn_usage *usage) {
    const lrnn_data_predicate *first = NULL;
    for (uint32_t i = 0; i < usage->predicates.count; i++) {
        const lrnn_data_predicate *noted = &usage->predicates.items[i];
        if (!noted->first_fact.file)
            continue;
        if (lrnn_is_read(model, noted) || (noted->arity > 0 && model->logic->domain != LRNN_NONE))
            return true;
        if (!first || lrnn_is_earlier(noted->first_fact, first->first_fact))
            first = noted;
    }
    for (const lrnn_predicate *p = model->predicates; first && p < model->predicates + model->predicate_count; p++)
        if (lrnn_is_input(p))
            return lrnn_fail(error, LRNN_BAD_INPUT,
                             "%s:%u: error: no rule reads any predicate of these examples, such as '%.80s/%u'; "
                             "the template reads facts such as those of '%.200s/%u'",
                             first->first_fact.file, first->first_fact.line,
                             lrnn_names_text(&usage->names, first->name).text, first->arity, p->name, p->arity);
    return true;
}
