#include "search/targets.h"

#include "base/diagnostics.h"
#include "search/clock.h"
#include "search/folds.h"
#include "search/restating.h"

/* In nats. A few queries have too few nats in all to pay it in full. */
#define LITERAL_PRICE 1.5

/* With few queries, a fifth is too much to train without. */
enum { USUAL_FOLDS = 5, FEW_QUERIES = 50 };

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
    if (s->metarules->len == 0)
        report_note(s->ctx, NOWHERE, "a metarule names its metavariables first: #for P, Q: P(X,Y) :- Q(Y,X).");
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

/* Numbers each constant of each example that these atoms hold. */
static void list_constants(lrnn_names *domain, evidence *ev, const concept *c) {
    for (guint i = 0; i < c->tuples->len; i++) {
        uint32_t words[MOST_TUPLE_WORDS] = {0};
        read_words(words, &ev->tuples, word_at(c->tuples, i));
        for (uint32_t k = 1; k <= c->arity; k++)
            intern_words(ev, domain, (uint32_t[]){words[0], words[k]}, 2);
    }
}

static bool *find_underivable(search *s, const listed_atoms *asked, lrnn_names *domain) {
    bool *is_underivable = context_new(s->ctx, bool, asked->tuples->len);
    const bool lists_domain = asked->arity > 0 && domain->entries.count == 0;
    for (guint i = 0; i < s->given->len && lists_domain; i++)
        list_constants(domain, s->ev, s->given->pdata[i]);
    for (guint i = 0; i < asked->tuples->len; i++) {
        uint32_t words[MOST_TUPLE_WORDS] = {0};
        read_words(words, &s->ev->tuples, word_at(asked->tuples, i));
        for (uint32_t k = 1; k <= asked->arity; k++)
            is_underivable[i] |= find_words(domain, (uint32_t[]){words[0], words[k]}, 2) == LRNN_NONE;
    }
    return is_underivable;
}

static bool is_closed(const search *s, const listed_atoms *asked) {
    for (guint i = 0; i < asked->labels->len; i++)
        if (label_at(asked, i)->target != 1)
            return false;
    return s->goal != GOAL_VALUES && asked->arity > 0;
}

bool read_targets(search *s) {
    const GPtrArray *queries = s->ev->queries;
    const uint32_t query_count = count_training_queries(s->ev);
    if (query_count == 0)
        report_error(s->ctx, NOWHERE, "the data has no training queries");
    for (guint i = 0; i < queries->len; i++)
        check_queries(s, queries->pdata[i]);
    if (error_count(s->ctx) == 0)
        choose_goal(s);
    if (error_count(s->ctx) > 0)
        return false;
    if (s->options.folds == FOLDS_TO_SUIT)
        s->options.folds = query_count <= FEW_QUERIES ? 2 * USUAL_FOLDS : USUAL_FOLDS;
    s->literal_price = LITERAL_PRICE * MIN(query_count, FEW_QUERIES) / FEW_QUERIES;
    const listed_atoms *restated = NULL;
    lrnn_names domain = {0};
    for (guint i = 0; i < queries->len; i++) {
        const listed_atoms *asked = queries->pdata[i];
        const target next = {asked, NULL, is_closed(s, asked), find_underivable(s, asked, &domain),
                             find_restating(s, asked)};
        restated = restated || next.restating->len == 0 ? restated : asked;
        g_array_append_val(s->targets, next);
        s->has_closed_target |= next.is_closed;
    }
    lrnn_names_free(&s->ev->heap, &domain);
    if (restated)
        show_progress(s, "facts restate queries, such as those on '%s/%u': no rule will read its query's own fact",
                      restated->name, restated->arity);
    choose_folds(s);
    return error_count(s->ctx) == 0;
}
