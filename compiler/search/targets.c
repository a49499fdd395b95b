#include "search/targets.h"

#include "diagnostics.h"
#include "search/concepts.h"

/* With few queries, a fifth is too much to train without. With many held out, one split is as good as all. */
enum { USUAL_FOLDS = 5, FEW_QUERIES = 50, ENOUGH_HELD_OUT = 2000 };

static const query_label *label_at(const listed_atoms *atoms, guint index) {
    return &g_array_index(atoms->labels, query_label, index);
}

static void check_queries(search *s, const listed_atoms *asked) {
    const listed_atoms *stated = find_listed(s->ev->facts, asked->name, asked->arity);
    if (asked->unfit.file != NOWHERE.file)
        report_error(s->ctx, asked->unfit, "the search needs each query ground, with one number as its target%s",
                     asked->has_vectors ? "; ask a predicate for each element" : ", as in '1 q(a)'");
    if (stated) {
        report_error(s->ctx, asked->first,
                     "'%s/%u' is asked here and stated as a fact too, so its rules would feed on their own guesses",
                     asked->name, asked->arity);
        report_note(s->ctx, stated->first, "keep the name for the facts, and give the queries another");
    }
    bool has_metarule = false;
    for (guint i = 0; i < s->metarules->len; i++)
        has_metarule |= can_define(s->metarules->pdata[i], asked);
    if (!has_metarule)
        report_error(s->ctx, asked->first, "no metarule has a head that fits '%s/%u'", asked->name, asked->arity);
}

static void choose_goal(search *s) {
    bool has_zeros = false, has_minus_ones = false, has_others = false;
    for (guint i = 0; i < s->ev->queries->len; i++) {
        const listed_atoms *asked = s->ev->queries->pdata[i];
        for (guint k = 0; k < asked->labels->len; k++) {
            const double wanted = label_at(asked, k)->target;
            *(wanted == 0 ? &has_zeros : wanted == -1 ? &has_minus_ones : &has_others) |= wanted != 1;
        }
    }
    s->goal = has_others || (has_zeros && has_minus_ones) ? GOAL_VALUES
              : has_zeros || has_minus_ones               ? GOAL_CLASSES
                                                          : GOAL_RANKS;
    s->has_minus_ones = s->goal == GOAL_CLASSES && has_minus_ones;
    for (guint i = 0; i < s->ev->queries->len && s->goal == GOAL_RANKS; i++) {
        const listed_atoms *asked = s->ev->queries->pdata[i];
        if (asked->arity == 0)
            report_error(s->ctx, asked->first, "all queries are true, so nothing tells when '%s' is not", asked->name);
    }
}

static int compare_targets(const void *a, const void *b, void *atoms) {
    const double ours = label_at(atoms, *(const uint32_t *)a)->target,
                 theirs = label_at(atoms, *(const uint32_t *)b)->target;
    return (ours > theirs) - (ours < theirs);
}

/* Deals the queries out in the order of their targets, so that folds are alike. `dealt` goes on from target to target.
 */
static uint32_t *deal_folds(search *s, const listed_atoms *asked, uint32_t *dealt) {
    const guint count = asked->labels->len;
    uint32_t *folds = context_new(s->ctx, uint32_t, count);
    GArray *order = context_array(s->ctx, sizeof(uint32_t));
    for (uint32_t i = 0; i < count; i++)
        g_array_append_val(order, i);
    lrnn_shuffle(&s->random, &g_array_index(order, uint32_t, 0), count);
    g_array_sort_with_data(order, compare_targets, (void *)asked);
    for (guint i = 0; i < count; i++)
        folds[word_at(order, i)] = s->ev->has_validation
                                       ? (label_at(asked, word_at(order, i))->validates ? 0 : ALWAYS_TRAINED)
                                   : s->options.folds ? (*dealt)++ % s->options.folds
                                                      : ALWAYS_TRAINED;
    return folds;
}

/* A knowledge base states its training queries as facts too, and a rule that copied those would learn nothing. That is
 * so if a predicate holds just the true training queries, and none of validation. */
static uint32_t find_giveaway(search *s, const listed_atoms *asked) {
    GArray *lists[2], *trained = context_array(s->ctx, sizeof(uint32_t));
    for (int validates = 0; validates < 2; validates++)
        lists[validates] = context_array(s->ctx, sizeof(uint32_t));
    for (guint i = 0; i < asked->labels->len; i++)
        if (label_at(asked, i)->target > 0)
            g_array_append_vals(lists[label_at(asked, i)->validates], &g_array_index(asked->tuples, uint32_t, i), 1);
    unite_tuples(trained, s, lists[0]);
    const uint64_t digest = digest_of_tuples(trained);
    const guint count = trained->len;
    if (s->goal != GOAL_RANKS && (s->goal == GOAL_VALUES || !unite_tuples(trained, s, lists[1])))
        return LRNN_NONE;
    for (guint i = 0; i < s->given->len; i++) {
        const concept *given = s->given->pdata[i];
        if (given->arity == asked->arity && given->clauses->len == 0 && given->tuples->len == count &&
            digest_of_tuples(given->tuples) == digest)
            return given->id;
    }
    return LRNN_NONE;
}

bool read_targets(search *s) {
    const GPtrArray *queries = s->ev->queries;
    if (queries->len == 0)
        report_error(s->ctx, NOWHERE, "the data has no queries");
    for (guint i = 0; i < queries->len; i++)
        check_queries(s, queries->pdata[i]);
    if (error_count(s->ctx) == 0)
        choose_goal(s);
    if (error_count(s->ctx) > 0)
        return false;
    uint32_t dealt = 0, query_count = 0;
    for (guint i = 0; i < queries->len; i++)
        query_count += ((const listed_atoms *)queries->pdata[i])->tuples->len;
    if (s->options.folds == FOLDS_TO_SUIT)
        s->options.folds = query_count <= FEW_QUERIES ? 2 * USUAL_FOLDS : USUAL_FOLDS;
    for (guint i = 0; i < queries->len; i++) {
        const target next = {queries->pdata[i], deal_folds(s, queries->pdata[i], &dealt),
                             find_giveaway(s, queries->pdata[i])};
        g_array_append_val(s->targets, next);
    }
    s->final_fold = s->ev->has_validation ? 0 : NO_FOLD;
    s->split_count = s->ev->has_validation || (dealt > 0 && dealt / s->options.folds >= ENOUGH_HELD_OUT)
                         ? 1
                         : MIN(s->options.folds, dealt);
    return true;
}
