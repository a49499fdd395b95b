/* What a formula may ask about the sample. Lists are sorted by spelling, so that the order of the data never matters.
 */
#include "front/expand.h"

#include "base/text.h"

#include <string.h>

/* Looking at a fact takes far less time than a step of a formula. */
enum { FACTS_PER_STEP = 64 };

static bool has_sample(const formula_call *call) {
    expander *x = call->x;
    if (!x->options->data) {
        report_error(x->ctx, call->formula->span, "'%s' needs a sample of the data: give --data", call->formula->text);
    } else if (!x->sample) {
        x->sample = survey_sample(x->ctx, x->options->data, true);
        x->marks = x->sample ? context_new(x->ctx, uint32_t, x->sample->objects->len) : NULL;
    }
    return x->sample;
}

/* The objects at the argument that two operands name, from `first` on. NULL after an error. */
static const GArray *column_of(const formula_call *call, uint32_t first) {
    if (!has_sample(call))
        return NULL;
    context *ctx = call->x->ctx;
    const datum *named = &call->operands[first];
    const double position = call->operands[first + 1].number;
    listed_atoms *found = find_facts(call->x->sample, named->text, named->count);
    if (found && position >= 1 && position <= found->arity) {
        found->is_asked_about = true;
        return found->columns[(uint32_t)position - 1];
    }
    const formula *blamed = call->formula->operands->pdata[first + (found != NULL)];
    lrnn_nearest nearest = {.wanted = named->text, .wanted_arity = named->count};
    consider_sampled(&nearest, call->x->sample);
    if (found)
        report_error(ctx, blamed->span, "'%s/%u' has no argument %.0f; they count from 1", found->name, found->arity,
                     position);
    else
        report_error(ctx, blamed->span, "the sample has no fact of '%s/%u'%s", named->text, named->count,
                     suggest_predicate(ctx, &nearest));
    return NULL;
}

static void mark_column(expander *x, const GArray *column) {
    x->mark++;
    for (guint i = 0; i < column->len; i++)
        x->marks[g_array_index(column, uint32_t, i)] = x->mark;
}

static bool holds_marked(const expander *x, const GArray *column) {
    for (guint i = 0; i < column->len; i++)
        if (x->marks[g_array_index(column, uint32_t, i)] == x->mark)
            return true;
    return false;
}

/* ---- Lists ---- */

/* Adds the items of the answer to `found`, in any order. */
typedef void list_finder(GArray *found, const formula_call *call, const GArray *column);

static void add_predicate(GArray *found, const listed_atoms *p) {
    const datum item = {.kind = DATUM_PREDICATE, .count = p->arity, .text = p->name};
    g_array_append_val(found, item);
}

static void find_predicates(GArray *found, const formula_call *call, const GArray *column) {
    (void)column;
    const GPtrArray *predicates = call->x->sample->facts;
    for (guint i = 0; i < predicates->len; i++) {
        const listed_atoms *p = predicates->pdata[i];
        if (call->formula->operands->len == 0 || p->arity == call->operands[0].number)
            add_predicate(found, p);
    }
}

static void find_types(GArray *found, const formula_call *call, const GArray *column) {
    const GPtrArray *predicates = call->x->sample->facts;
    mark_column(call->x, column);
    for (guint i = 0; i < predicates->len; i++) {
        const listed_atoms *p = predicates->pdata[i];
        if (p->arity == 1 && holds_marked(call->x, p->columns[0]))
            add_predicate(found, p);
    }
}

static void add_constant(GArray *found, const char *name) {
    datum item = {.kind = DATUM_NAME, .text = name, .is_constant = true};
    if (*name && !*lrnn_scan_number(&item.number, name, NULL))
        item.kind = DATUM_NUMBER;
    g_array_append_val(found, item);
}

static void find_constants(GArray *found, const formula_call *call, const GArray *column) {
    const survey *sample = call->x->sample;
    GHashTable *seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < (column ? column : sample->objects)->len; i++) {
        const char *name = constant_name(sample, word_at(sample->objects, column ? word_at(column, i) : i));
        if (g_hash_table_add(seen, (void *)name))
            add_constant(found, name);
    }
    g_hash_table_unref(seen);
}

static int compare_names(const void *left, const void *right) {
    const datum *a = left, *b = right;
    const int order = strcmp(a->text, b->text);
    return order ? order : (a->count > b->count) - (a->count < b->count);
}

/* Each list is made once, however many instances ask for it. */
static bool answer(datum *out, const formula_call *call, list_finder *find) {
    expander *x = call->x;
    const guint count = call->formula->operands->len;
    const GArray *column = count == 2 ? column_of(call, 0) : NULL;
    if (count == 2 ? !column : !has_sample(call))
        return false;
    const char *question = context_format(x->ctx, "%s %u %p %g", call->formula->text, count, (const void *)column,
                                          count == 1 ? call->operands[0].number : 0);
    GArray *found = g_hash_table_lookup(x->answers, question);
    if (!found) {
        found = context_array(x->ctx, sizeof(datum));
        find(found, call, column);
        g_array_sort(found, compare_names);
        g_hash_table_insert(x->answers, (void *)question, found);
        x->step_count += found->len + (x->sample->objects->len + x->sample->facts->len) / FACTS_PER_STEP;
    }
    *out = (datum){.kind = DATUM_LIST, .count = found->len, .items = (const datum *)(const void *)found->data};
    return true;
}

bool call_predicates(datum *out, const formula_call *call) {
    return answer(out, call, find_predicates);
}

bool call_constants(datum *out, const formula_call *call) {
    return answer(out, call, find_constants);
}

bool call_types(datum *out, const formula_call *call) {
    return answer(out, call, find_types);
}

bool call_joins(datum *out, const formula_call *call) {
    const GArray *left = column_of(call, 0), *right = left ? column_of(call, 2) : NULL;
    if (!right || !take_steps(call->x, call->formula->span, ((uint64_t)left->len + right->len) / FACTS_PER_STEP))
        return false;
    mark_column(call->x, left);
    *out = truth_datum(holds_marked(call->x, right));
    return true;
}
