/* Exact theories: the cheapest set of rules that covers every true query of a sample, and no false one.
 *
 * A pass first covers the true queries greedily, one rule after another. All rules that it meets on the way are kept,
 * and branch and bound finds the cheapest cover among them. Then each rule of that cover, and each pair, is challenged:
 * is there one cheaper rule for the queries that only they cover? Every component of such a rule must hold for all
 * those queries, which prunes so hard that this search goes much deeper than the greedy one. */
#include "search/grow.h"

#define SLACK 3.0f   /* nats by which a rule may fall short of the best, and still be kept for other covers */
#define HOPE 0.6f    /* the rules to come may cost this much less, for each query, than the last one */
#define NO_TIE 0.01f /* costs closer than this are equal */
enum { RULES_KEPT = 16, MOST_BRANCHES = 20000, MOST_FOR_GROWN_PAIRS = 4, MOST_FOR_PAIRS = 16, MOST_CHALLENGES = 4 };

static uint32_t words_of(const coverer *c) {
    return c->grower->queries->words;
}

static uint32_t count_common(const uint64_t *a, const uint64_t *b, uint32_t words) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < words; i++)
        count += (uint32_t)__builtin_popcountll(a[i] & b[i]);
    return count;
}

static void remove_rows(uint64_t *set, const uint64_t *removed, uint32_t words) {
    for (uint32_t i = 0; i < words; i++)
        set[i] &= ~removed[i];
}

coverer coverer_new(grower *g, const float *targets) {
    const sample *queries = g->queries;
    const coverer c = {g,
                       g_new0(uint64_t, queries->words),
                       g_new0(uint64_t, queries->words),
                       new_bodies(),
                       g_ptr_array_new(),
                       g_ptr_array_new(),
                       INFINITY,
                       UINT64_MAX};
    for (uint32_t row = 0; row < queries->count; row++)
        if (!isnan(targets[row]))
            put_row(targets[row] > 0 ? c.positives : c.negatives, row);
    return c;
}

void coverer_free(coverer *c) {
    g_free(c->positives);
    g_free(c->negatives);
    g_ptr_array_unref(c->archive);
    g_ptr_array_unref(c->tried);
    g_ptr_array_unref(c->cheapest);
}

static bool goes_on(const coverer *c) {
    return c->grower->work < c->most_work && !is_late(c->grower->language->s);
}

/* ---- Single rules ---- */

/* To tell the wanted queries from the false ones. */
static objective objective_for(const coverer *c, const uint64_t *wanted) {
    const uint32_t words = words_of(c), count = count_common(wanted, wanted, words);
    const float p = (float)count / (float)(count + count_common(c->negatives, c->negatives, words));
    objective o = objective_new(c->grower->queries);
    o.is_exact = o.only_raises = true;
    FOR_EACH_BIT (row, wanted, words)
        weigh_row(&o, (uint32_t)row, (moments){1 - p, p * (1 - p), 0, 0});
    FOR_EACH_BIT (row, c->negatives, words)
        weigh_row(&o, (uint32_t)row, (moments){0, 0, p, p * (1 - p)});
    return o;
}

/* Unless a rule of the archive covers as much for no more. */
static void archive_rule(coverer *c, const body *grown) {
    FOR_EACH (const body, other, c->archive) {
        bool is_within = other->cost <= grown->cost + NO_TIE;
        for (uint32_t i = 0; i < words_of(c) && is_within; i++)
            is_within = (grown->rows[i] & c->positives[i] & ~other->rows[i]) == 0;
        if (is_within)
            return;
    }
    g_ptr_array_add(c->archive, copy_body(c->grower->queries, grown));
}

/* Adds the best rules that the pool makes. Returns the best of the archive, or NULL, and raises the floor. */
static body *find_best_rule(coverer *c, objective *o, float *value) {
    g_autoptr(GPtrArray) found = find_conjunctions(c->grower, o, RULES_KEPT);
    FOR_EACH (const body, grown, found)
        archive_rule(c, grown);
    body *best = NULL;
    *value = -INFINITY;
    FOR_EACH (body, grown, c->archive) {
        const float own = most_value_of(o, sum_moments(o, grown->rows, words_of(c)), grown->cost);
        best = own > *value ? grown : best;
        *value = MAX(own, *value);
    }
    o->floor = MAX(o->floor, *value - SLACK);
    return best;
}

/* False if it gave up. After the first pass, no more effort goes into rules that are well worth their cost. */
static bool cover_greedily(coverer *c, float limit) {
    const search *s = c->grower->language->s;
    const uint32_t words = words_of(c);
    const bool is_first_pass = c->archive->len == 0;
    g_autofree uint64_t *wanted = g_memdup2(c->positives, words * sizeof *wanted);
    g_ptr_array_set_size(c->tried, 0);
    float cost = 0, value;
    for (uint32_t left = count_common(wanted, wanted, words); left > 0;) {
        objective o = objective_for(c, wanted);
        o.most_cost = limit;
        body *best = find_best_rule(c, &o, &value);
        if (!best || is_first_pass || value < best->cost) {
            grow_components(c->grower, &o);
            best = find_best_rule(c, &o, &value);
        }
        objective_free(&o);
        if (!best || !goes_on(c))
            return false;
        const uint32_t covered = count_common(wanted, best->rows, words);
        g_ptr_array_add(c->tried, best);
        remove_rows(wanted, best->rows, words);
        left -= covered;
        cost += best->cost + RULE_COST;
        const float to_come = HOPE * (float)left / (float)covered;
        if (HOPE * cost + to_come * (best->cost + RULE_COST) > limit ||
            HOPE * (float)c->tried->len + to_come > (float)s->options.rules)
            return false;
    }
    return true;
}

/* ---- The cheapest cover ---- */

typedef struct {
    coverer *coverer;
    GPtrArray *chosen;
    uint32_t *options; /* for each row, how many rules cover it */
    float least_cost;  /* of any rule */
    uint32_t branches;
} cover_search;

typedef struct {
    body *grown;
    float rate; /* its cost for each query that it adds */
} option;

static int compare_rates(const void *left, const void *right) {
    return ORDER(((const option *)left)->rate, ((const option *)right)->rate);
}

/* Branches on the query that the fewest rules cover. */
static void complete_cover(cover_search *cs, const uint64_t *wanted, float cost) {
    coverer *c = cs->coverer;
    const uint32_t words = words_of(c);
    uint32_t hardest = LRNN_NONE;
    FOR_EACH_BIT (row, wanted, words)
        hardest = hardest == LRNN_NONE || cs->options[row] < cs->options[hardest] ? (uint32_t)row : hardest;
    if (hardest == LRNN_NONE) {
        g_ptr_array_set_size(c->cheapest, 0);
        g_ptr_array_extend(c->cheapest, cs->chosen, NULL, NULL);
        c->cost = cost;
        return;
    }
    if (cost + cs->least_cost >= c->cost - NO_TIE || cs->chosen->len == c->grower->language->s->options.rules)
        return;
    g_autoptr(GArray) options = NEW_ARRAY(option);
    FOR_EACH (body, grown, c->archive)
        if (has_row(grown->rows, hardest) && cost + grown->cost + RULE_COST < c->cost - NO_TIE)
            APPEND(option, options,
                   {grown, (grown->cost + RULE_COST) / (float)count_common(wanted, grown->rows, words)});
    g_array_sort(options, compare_rates);
    g_autofree uint64_t *rest = g_new(uint64_t, words);
    FOR_EACH_VALUE (option, next, options) {
        if (cost + next.grown->cost + RULE_COST >= c->cost - NO_TIE || cs->branches++ >= MOST_BRANCHES)
            continue;
        remove_rows(memcpy(rest, wanted, words * sizeof *rest), next.grown->rows, words);
        g_ptr_array_add(cs->chosen, next.grown);
        complete_cover(cs, rest, cost + next.grown->cost + RULE_COST);
        g_ptr_array_remove_index(cs->chosen, cs->chosen->len - 1);
    }
}

/* The true queries that no rule of the cheapest cover has, but for those at two indexes. */
static uint64_t *rows_left_by(const coverer *c, guint first, guint second) {
    uint64_t *left = g_memdup2(c->positives, words_of(c) * sizeof *left);
    FOR_EACH (const body, grown, c->cheapest)
        if (grown_at != first && grown_at != second)
            remove_rows(left, grown->rows, words_of(c));
    return left;
}

/* Covers anew what all but the rules at two indexes leave; with LRNN_NONE for both, everything. */
static void search_covers(coverer *c, guint first, guint second) {
    g_autofree uint32_t *options = g_new0(uint32_t, c->grower->queries->count);
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    cover_search cs = {c, chosen, options, INFINITY, 0};
    FOR_EACH (const body, grown, c->archive) {
        cs.least_cost = MIN(cs.least_cost, grown->cost + RULE_COST);
        FOR_EACH_BIT (row, grown->rows, words_of(c))
            options[row]++;
    }
    float cost = 0;
    FOR_EACH (body, grown, c->cheapest) {
        if (first != LRNN_NONE && grown_at != first && grown_at != second) {
            g_ptr_array_add(chosen, grown);
            cost += grown->cost + RULE_COST;
        }
    }
    g_autofree uint64_t *left = first == LRNN_NONE ? NULL : rows_left_by(c, first, second);
    complete_cover(&cs, left ? left : c->positives, cost);
}

/* Looks for one rule that does the work of those at two indexes, which may be equal, for less. */
static void challenge(coverer *c, guint first, guint second) {
    g_autofree uint64_t *wanted = rows_left_by(c, first, second);
    const uint32_t count = count_common(wanted, wanted, words_of(c));
    if (count > 0) {
        const body *one = c->cheapest->pdata[first], *other = c->cheapest->pdata[second];
        objective o = objective_for(c, wanted);
        o.least_true = o.total[0] * (1 - 0.5f / (float)count);
        o.most_cost = one->cost + (first == second ? 0 : other->cost + RULE_COST) - NO_TIE;
        float value;
        if (first == second || c->cheapest->len <= MOST_FOR_GROWN_PAIRS)
            grow_components(c->grower, &o);
        find_best_rule(c, &o, &value);
        objective_free(&o);
    }
    search_covers(c, first, second);
}

void improve_cover(coverer *c, float limit) {
    grower *g = c->grower;
    const search *s = g->language->s;
    if (cover_greedily(c, MIN(limit, c->cost)) && c->cheapest->len == 0 && c->tried->len <= s->options.rules) {
        g_ptr_array_extend(c->cheapest, c->tried, NULL, NULL);
        c->cost = 0;
        FOR_EACH (const body, grown, c->tried)
            c->cost += grown->cost + RULE_COST;
    }
    search_covers(c, LRNN_NONE, LRNN_NONE);
    const uint64_t effort = g->effort;
    float before = INFINITY;
    for (int turn = 0; turn < MOST_CHALLENGES && c->cost < before && HOPE * c->cost < limit; turn++) {
        before = c->cost;
        g->effort = MIN(effort, 2 * effort / c->cheapest->len);
        for (guint i = 0; i < c->cheapest->len && goes_on(c); i++)
            challenge(c, i, i);
        for (guint i = 0; i < c->cheapest->len && c->cheapest->len <= MOST_FOR_PAIRS; i++)
            for (guint k = i + 1; k < c->cheapest->len && goes_on(c); k++)
                challenge(c, i, k);
    }
    g->effort = effort;
}

bool is_well_supported(const coverer *c) {
    bool is_supported = c->cheapest->len > 0;
    for (guint i = 0; i < c->cheapest->len && is_supported; i++) {
        const body *grown = c->cheapest->pdata[i];
        g_autofree uint64_t *own = rows_left_by(c, i, i);
        objective o = objective_for(c, own);
        is_supported = rule_value_of(&o, sum_moments(&o, grown->rows, words_of(c)), grown->cost) > 0;
        objective_free(&o);
    }
    return is_supported;
}
