/* Notes what the data uses of the template, and turns what it does not use into warnings, such as:
 *
 *     train.txt:3: warning: no rule reads 'bnod/2'; did you mean 'bond/2'? [-Wunread-predicate]
 */
#include "predict/usage.h"

#include "base/options.h"
#include "base/text.h"
#include "data/reader.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Noting ---- */

LRNN_COLD bool lrnn_usage_init(lrnn_usage *usage, lrnn_heap *heap, const lrnn_model *model) {
    *usage = (lrnn_usage){0};
    usage->fired.count = usage->fired.capacity = model->rule_count;
    usage->fired.items = lrnn_allocate(heap, model->rule_count * sizeof(bool));
    usage->reached.count = usage->reached.capacity = model->parameter_count / LRNN_BLOCK;
    usage->reached.items = lrnn_allocate(heap, usage->reached.count * sizeof(uint32_t));
    return usage->fired.items && usage->reached.items;
}

LRNN_COLD void lrnn_usage_free(lrnn_usage *usage, lrnn_heap *heap) {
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
            return lrnn_fail_in(error, LRNN_BAD_INPUT,
                                (lrnn_location){.file = first->first_fact.file, .line = first->first_fact.line},
                                "no rule reads any predicate of these examples, such as '%.80s/%u'; "
                                "the template reads facts such as those of '%.200s/%u'",

                                lrnn_names_text(&usage->names, first->name).text, first->arity, p->name, p->arity);
    return true;
}

/* ---- Wording the warnings ---- */

typedef struct {
    char name[96]; /* abridged */
    uint32_t arity;
    lrnn_data_place place;
    bool is_unread;
} supplied_predicate;

typedef struct {
    const lrnn_model *model;
    const lrnn_usage *usage;
    lrnn_warning_printer *print;
    void *user;
    lrnn_data_warning kind;
    LRNN_ARRAY(supplied_predicate) supplied;
} data_warner;

typedef struct {
    char text[1024];
} phrase;

__attribute__((format(printf, 1, 2))) static phrase say(const char *format, ...) {
    phrase said;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(said.text, sizeof said.text, format, arguments);
    va_end(arguments);
    return said;
}

static void warn_at(const data_warner *warner, const char *place, phrase message) {
    warner->print(warner->user, warner->kind, place, message.text);
}

static phrase say_place(lrnn_data_place place) {
    return say("%s:%u", place.file, place.line);
}

static void count_the_rest(const data_warner *warner, const char *place, uint32_t count, const char *one,
                           const char *many) {
    if (count > LRNN_FEW)
        warn_at(warner, place, say("%u more %s", count - LRNN_FEW, count - LRNN_FEW == 1 ? one : many));
}

static bool is_supplied(const lrnn_usage *usage, const lrnn_predicate *predicate) {
    const lrnn_text name = {predicate->name, (uint32_t)strlen(predicate->name)};
    const uint32_t index = lrnn_find_data_predicate(usage, name, predicate->arity);
    return index != LRNN_NONE && usage->predicates.items[index].first_fact.file;
}

/* ---- The data's predicates, in an order that does not depend on which thread met them ---- */

/* Unread ones come first: they are the likeliest to be what a rule meant. */
static int compare_supplied(const void *left, const void *right) {
    const supplied_predicate *a = left, *b = right;
    if (a->is_unread != b->is_unread)
        return b->is_unread - a->is_unread;
    const int by_place = lrnn_is_earlier(b->place, a->place) - lrnn_is_earlier(a->place, b->place);
    const int by_name = by_place ? by_place : strcmp(a->name, b->name);
    return by_name ? by_name : (int)a->arity - (int)b->arity;
}

static bool list_supplied(data_warner *warner, lrnn_heap *heap) {
    const lrnn_usage *usage = warner->usage;
    for (uint32_t i = 0; i < usage->predicates.count; i++) {
        const lrnn_data_predicate *noted = &usage->predicates.items[i];
        const lrnn_text name = lrnn_names_text(&usage->names, noted->name);
        supplied_predicate supplied = {"", noted->arity, noted->first_fact, !lrnn_is_read(warner->model, noted)};
        snprintf(supplied.name, sizeof supplied.name, "%.*s", lrnn_shown(name), name.text);
        if (noted->first_fact.file && !LRNN_PUSH(heap, warner->supplied, supplied))
            return false;
    }
    if (warner->supplied.count > 0)
        qsort(warner->supplied.items, warner->supplied.count, sizeof *warner->supplied.items, compare_supplied);
    return true;
}

static phrase suggest(const lrnn_nearest *nearest) {
    return nearest->name ? say("; did you mean '%.200s/%u'?", nearest->name, nearest->arity) : (phrase){""};
}

/* Among the predicates that can be true. */
static phrase suggest_source(const data_warner *warner, const char *name, uint32_t arity) {
    lrnn_nearest nearest = {.wanted = name, .wanted_arity = arity};
    for (uint32_t i = 0; i < warner->supplied.count; i++)
        lrnn_consider_name(&nearest, warner->supplied.items[i].name, warner->supplied.items[i].arity);
    for (uint32_t i = 0; i < warner->model->predicate_count; i++) {
        const lrnn_predicate *predicate = &warner->model->predicates[i];
        if (predicate->is_defined && !predicate->is_internal)
            lrnn_consider_name(&nearest, predicate->name, predicate->arity);
    }
    return suggest(&nearest);
}

static phrase suggest_reader(const data_warner *warner, const supplied_predicate *unread) {
    lrnn_nearest nearest = {.wanted = unread->name, .wanted_arity = unread->arity};
    for (uint32_t i = 0; i < warner->model->predicate_count; i++) {
        const lrnn_predicate *predicate = &warner->model->predicates[i];
        if (predicate->is_read && !predicate->is_internal)
            lrnn_consider_name(&nearest, predicate->name, predicate->arity);
    }
    return suggest(&nearest);
}

/* ---- A function for each kind ---- */

static void warn_of_missing_predicates(const data_warner *warner) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < warner->model->predicate_count; i++) {
        const lrnn_predicate *predicate = &warner->model->predicates[i];
        if (!lrnn_is_input(predicate) || is_supplied(warner->usage, predicate) || count++ >= LRNN_FEW)
            continue;
        warn_at(warner, predicate->place,
                say("no rule defines '%.200s/%u' and no example supplies it%s", predicate->name, predicate->arity,
                    suggest_source(warner, predicate->name, predicate->arity).text));
    }
    count_the_rest(warner, warner->model->name, count, "predicate is neither defined nor supplied",
                   "predicates are neither defined nor supplied");
}

static void warn_of_unread_predicates(const data_warner *warner) {
    uint32_t count = 0;
    for (; count < warner->supplied.count && warner->supplied.items[count].is_unread; count++) {
        const supplied_predicate *unread = &warner->supplied.items[count];
        if (count < LRNN_FEW)
            warn_at(
                warner, say_place(unread->place).text,
                say("no rule reads '%.200s/%u'%s", unread->name, unread->arity, suggest_reader(warner, unread).text));
    }
    if (count > LRNN_FEW)
        count_the_rest(warner, warner->supplied.items[LRNN_FEW].place.file, count, "predicate is read by no rule",
                       "predicates are read by no rule");
}

static void warn_of_unfired_rules(const data_warner *warner) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < warner->model->rule_count; i++) {
        const lrnn_rule *rule = &warner->model->rules[i];
        if (!rule->is_internal && !warner->usage->fired.items[i] && count++ < LRNN_FEW)
            warn_at(warner, rule->place, say("this rule never fired for these queries: %.300s", rule->text));
    }
    count_the_rest(warner, warner->model->name, count, "rule never fired", "rules never fired");
}

static void warn_of_unreached_weights(const data_warner *warner) {
    uint32_t count = 0;
    phrase names = {""};
    for (uint32_t i = 0; i < warner->model->weight_count; i++) {
        const lrnn_weight *weight = &warner->model->weights[i];
        const uint32_t lanes = warner->usage->reached.items[weight->offset / LRNN_BLOCK];
        if (weight->learnable && !(lanes >> weight->offset % LRNN_BLOCK & 1) && count++ < LRNN_FEW)
            names = say("%s%s'%.200s'", names.text, count > 1 ? ", " : "", weight->name);
    }
    if (count == 1)
        warn_at(warner, warner->model->name,
                say("no query reaches the weight %s, so it cannot be learned", names.text));
    if (count > 1)
        warn_at(warner, warner->model->name,
                say("no query reaches %u weights, so they cannot be learned: %s%s", count, names.text,
                    count > LRNN_FEW ? ", ..." : ""));
}

static void warn_of_samples(const data_warner *warner, const lrnn_query_tally *tally, const char *fault) {
    for (uint32_t i = 0; i < tally->count && i < LRNN_FEW; i++) {
        const lrnn_query_sample *sample = &tally->first[i];
        const phrase cause = sample->is_mentioned ? (phrase){""}
                                                  : say(": the template has no '%s/%u'%s", sample->name, sample->arity,
                                                        suggest_source(warner, sample->name, sample->arity).text);
        warn_at(warner, say_place(sample->place).text,
                say("in example %u, the query %s %s%s", sample->example, sample->text, fault, cause.text));
    }
}

static void warn_of_underivable_queries(const data_warner *warner) {
    const lrnn_query_tally *underivable = &warner->usage->underivable, *unmatched = &warner->usage->unmatched;
    warn_of_samples(warner, underivable, "cannot be derived");
    if (underivable->count > 1)
        warn_at(warner, underivable->first[0].place.file,
                say("in all, %u queries cannot be derived; each has the value 0", underivable->count));
    warn_of_samples(warner, unmatched, "matches no derived atom");
    count_the_rest(warner, unmatched->first[0].place.file, unmatched->count, "query with variables matches nothing",
                   "queries with variables match nothing");
}

bool lrnn_warn_of_data(lrnn_heap *heap, const lrnn_model *model, const lrnn_usage *usage, lrnn_warning_printer *print,
                       void *user) {
    data_warner warner = {.model = model, .usage = usage, .print = print, .user = user};
    const bool is_listed = list_supplied(&warner, heap);
    static void (*const warn[LRNN_DATA_WARNING_COUNT])(const data_warner *) = {
        [LRNN_WARN_MISSING_PREDICATE] = warn_of_missing_predicates,
        [LRNN_WARN_UNREAD_PREDICATE] = warn_of_unread_predicates,
        [LRNN_WARN_UNFIRED_RULE] = warn_of_unfired_rules,
        [LRNN_WARN_UNREACHED_WEIGHT] = warn_of_unreached_weights,
        [LRNN_WARN_UNDERIVABLE_QUERY] = warn_of_underivable_queries,
    };
    for (; is_listed && warner.kind < LRNN_DATA_WARNING_COUNT; warner.kind++)
        warn[warner.kind](&warner);
    LRNN_FREE(heap, warner.supplied);
    return is_listed;
}

/* ---- Warnings and errors on standard error ---- */

const char *lrnn_warning_name(int warning) {
    static const char *const names[LRNN_WARNING_COUNT] = {
        [LRNN_WARN_MISSING_PREDICATE] = "missing-predicate", [LRNN_WARN_UNREAD_PREDICATE] = "unread-predicate",
        [LRNN_WARN_UNFIRED_RULE] = "unfired-rule",           [LRNN_WARN_UNREACHED_WEIGHT] = "unreached-weight",
        [LRNN_WARN_UNDERIVABLE_QUERY] = "underivable-query", [LRNN_WARN_UNSEEN_EMBEDDING] = "unseen-embedding",
    };
    return names[warning];
}

static const char *text_after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

bool lrnn_set_warning_level(void *levels, lrnn_error *error, const char *value) {
    lrnn_warning_levels *warnings = levels;
    if (strcmp(value, "error") == 0)
        return warnings->are_errors = true;
    const char *silenced = text_after(value, "no-"), *fatal = text_after(value, "error=");
    lrnn_nearest nearest = {.wanted = silenced ? silenced : fatal ? fatal : value};
    for (int i = 0; i < LRNN_WARNING_COUNT; i++) {
        if (strcmp(lrnn_warning_name(i), nearest.wanted) == 0) {
            warnings->levels[i] = silenced ? LRNN_LEVEL_SILENT : fatal ? LRNN_LEVEL_ERROR : LRNN_LEVEL_SHOWN;
            return true;
        }
        lrnn_consider_name(&nearest, lrnn_warning_name(i), 0);
    }
    return lrnn_refuse_unknown(error, "warning", nearest.wanted, "", nearest.name);
}

bool lrnn_print_warning(const lrnn_warning_levels *warnings, int warning, const char *place, const char *text) {
    const lrnn_warning_level level = warnings->levels[warning];
    if (level == LRNN_LEVEL_SILENT)
        return true;
    const bool is_error = level == LRNN_LEVEL_ERROR || warnings->are_errors;
    fprintf(stderr, "%s: %s: %s [-W%s%s]\n", place, is_error ? "error" : "warning", text, is_error ? "error=" : "",
            lrnn_warning_name(warning));
    return !is_error;
}

void lrnn_print_error(const char *program, const lrnn_error *error) {
    if (strstr(error->message, ": error: "))
        fprintf(stderr, "%s\n", error->message);
    else
        fprintf(stderr, "%s: error: %s\n", program, error->message);
}
