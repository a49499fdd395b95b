#include "search/rounds.h"

#include "base/diagnostics.h"
#include "search/clock.h"
#include "search/invention.h"
#include "search/round.h"

/* The joins that try inventions and recursions may take this many steps, beyond some multiple of those on the data
 * alone. Steps, unlike seconds, are the same in every run. */
#define SPARE_STEPS (1u << 24)
#define RECURSION_STEPS (1u << 26)
enum { STEP_MULTIPLE = 8, ROUNDS_OF_PATIENCE = 3 };

static const char *count_of(context *ctx, uint64_t count, const char *noun) {
    return context_format(ctx, "%" G_GUINT64_FORMAT " %s%s", count, noun, count == 1 ? "" : "s");
}

const char *describe_theory(search *s, const GPtrArray *theory) {
    const theory_size size = size_of_rule_sets(s, (rule_set **)theory->pdata, theory->len);
    const score_total score = total_score((rule_set **)theory->pdata, theory->len);
    GString *out = g_string_new(count_of(s->ctx, size.rules, "rule"));
    if (size.inventions > 0)
        g_string_append_printf(out, ", %s", count_of(s->ctx, size.inventions, "invented predicate"));
    if (score.count > 0)
        g_string_append_printf(out, "; validation %s %.3f", score_name(s), score.sum / score.count);
    return context_take(s->ctx, out);
}

void report_stop(search *s, span where) {
    if (s->state == OUT_OF_TIME && *s->is_interrupted)
        report_error(s->ctx, NOWHERE, "interrupted before the first round had ended");
    else if (s->state == OUT_OF_TIME)
        report_error(s->ctx, where, "the first round did not end in %s; raise --seconds, or narrow the metarules",
                     count_of(s->ctx, s->options.seconds, "second"));
    else if (s->ev->heap.error.status != LRNN_OK)
        report_error(s->ctx, where, "%s", s->ev->heap.error.message);
    else
        report_error(s->ctx, where, "the search passes its limit of %u candidates, %u atoms or %u matches of a rule",
                     MOST_CANDIDATES, MOST_TUPLES, MOST_MATCHES);
}

/* Returns the metarule at which the joins stopped, or NULL. */
static const form *find_all_candidates(GPtrArray *found, search *s, const vocabulary *v) {
    g_ptr_array_set_size(found, 0);
    for (guint i = 0; i < s->metarules->len; i++) {
        const clause pattern = {s->metarules->pdata[i], NULL};
        bool is_wanted = false;
        for (guint k = 0; k < s->targets->len; k++)
            is_wanted |= can_define(pattern.form, target_at(s, k)->atoms);
        if (is_wanted && !is_recursive(pattern))
            find_candidates(found, s, pattern, (join_scope){v->concepts, !s->has_closed_target, NULL});
        if (s->state != GOING)
            return pattern.form;
        if (is_progress_due(s))
            show_progress(s, "matched metarule %u of %u", i + 1, s->metarules->len);
    }
    return NULL;
}

/* Lowers the tuples allowed to guesses, for later rounds too, until the joins fit. False if they never do. */
static bool find_candidates_within(GPtrArray *found, search *s, vocabulary *v, uint64_t steps, uint64_t *allowed) {
    for (;;) {
        const uint64_t guessed = thin_guesses(v, *allowed);
        s->steps_left = steps;
        const bool is_whole = !find_all_candidates(found, s, v);
        lift_step_limit(s);
        if (!is_whole && s->state == GOING && guessed == 0)
            show_progress(s, "no further round: with the invented predicates, the metarules have too many matches");
        if (is_whole || s->state != GOING || guessed == 0)
            return is_whole;
        *allowed = guessed / 2;
    }
}

/* False if there is nothing new to try. */
static bool prepare_next(search *s, vocabulary *v, const search_round *last, GArray *tried, uint64_t steps) {
    s->steps_left = steps;
    *v = propose_vocabulary(s, last->strongest, last->definitions);
    lift_step_limit(s);
    const uint32_t digest = (uint32_t)digest_of_vocabulary(s, v);
    const bool is_new = v->concepts->len > s->given->len && !has_word(tried, digest);
    g_array_append_val(tried, digest);
    return is_new;
}

/* A theory that makes no mistake can only get shorter, and the next round shows if it will. */
static uint32_t patience_with(const GPtrArray *theory) {
    const score_total score = total_score((rule_set **)theory->pdata, theory->len);
    return score.count > 0 && score.sum == score.count ? 1 : ROUNDS_OF_PATIENCE;
}

GPtrArray *find_theory(search *s) {
    GPtrArray *candidates = new_candidates(), *best = NULL;
    GArray *tried = context_array(s->ctx, sizeof(uint32_t));
    vocabulary v = {s->given, s->given->len};
    lift_step_limit(s);
    const form *stopped = find_all_candidates(candidates, s, &v);
    const uint64_t steps = SPARE_STEPS + STEP_MULTIPLE * (UINT64_MAX - s->steps_left);
    uint64_t guessed_tuples = UINT64_MAX;
    for (uint32_t number = 1, best_number = 1; !stopped; number++) {
        search_round round = {number, v.concepts, candidates,
                              .recursion_steps = number < s->options.rounds ? MAX(steps, RECURSION_STEPS) : 0};
        GPtrArray *theory = run_round(&round, s);
        if (!theory)
            break;
        show_progress(s, "round %u: of %s, %s", number, count_of(s->ctx, round.column_count, "candidate"),
                      describe_theory(s, theory));
        if (round.cuts_recursion)
            show_progress(s, "round %u: not all recursions were tried, as they derive too much", number);
        const bool wins = !best || is_better(s, (rule_set **)theory->pdata, (rule_set **)best->pdata, theory->len);
        if (best)
            g_ptr_array_unref(wins ? best : theory);
        best = wins ? theory : best;
        best_number = wins ? number : best_number;
        if (number == s->options.rounds || number >= best_number + patience_with(best) || s->invented == 0 ||
            !prepare_next(s, &v, &round, tried, steps) ||
            !find_candidates_within(candidates, s, &v, steps, &guessed_tuples))
            break;
    }
    g_ptr_array_unref(candidates);
    if (!best)
        report_stop(s, stopped ? stopped->span : NOWHERE);
    else if (s->state == OUT_OF_TIME)
        show_progress(s, "%s; keeping the best round so far", *s->is_interrupted ? "interrupted" : "time is up");
    return best;
}
