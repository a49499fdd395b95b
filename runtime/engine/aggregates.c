/* The aggregates count, sum, min, max and top. Each takes its tuples one by one, as its join finds them.
 *
 * A result is a constant, so it must not depend on the order of the tuples. Sums are therefore exact until their one
 * rounding at the end (Shewchuk, 1997), and the order of constants has no ties. */
#include "engine/conditions.h"

#include <math.h>

typedef struct {
    int64_t whole, wraps;   /* the sum of the whole numbers is whole + wraps * 2^64 */
    uint32_t first_partial; /* where the sum of the others starts in `partials` */
    bool overflows;
} exact_sum;

struct lrnn_accumulator {
    lrnn_fold_kind kind;
    uint32_t predicate, rule;
    uint64_t count;
    exact_sum sum;
    /* Of min, max and top: the best `count` tuples so far lie in best_tuples from `first_best` on, the best first. */
    uint32_t most, length, first_best;
};

/* ---- Sums ---- */

/* The partial sums ascend in size, and do not overlap. */
static void add_real(lrnn_database *db, const exact_sum *sum, double x) {
    lrnn_computing *c = &db->computing;
    uint32_t kept = sum->first_partial;
    for (uint32_t i = kept; i < c->partials.count; i++) {
        const double other = c->partials.items[i], total = x + other;
        const double lost = fabs(x) < fabs(other) ? x - (total - other) : other - (total - x);
        if (lost != 0)
            c->partials.items[kept++] = lost;
        x = total;
    }
    c->partials.count = kept;
    (void)LRNN_PUSH(db->heap, c->partials, x);
}

/* A name adds nothing. */
static void add_quantity(lrnn_database *db, exact_sum *sum, lrnn_quantity q) {
    if (q.kind == LRNN_WHOLE && __builtin_add_overflow(sum->whole, q.whole, &sum->whole))
        sum->wraps += q.whole > 0 ? 1 : -1;
    else if (q.kind == LRNN_OVERFLOW || (q.kind == LRNN_REAL && fabs(q.real) >= 0x1p63))
        sum->overflows = true;
    else if (q.kind == LRNN_REAL)
        add_real(db, sum, q.real);
}

static double round_partials(const double *partials, uint32_t count) {
    double total = 0, lost = 0;
    while (count > 0 && lost == 0) {
        const double before = total, next = partials[--count];
        total = before + next;
        lost = next - (total - before);
    }
    /* What seemed a tie is none if the smaller parts lean the same way. */
    const bool leans = count > 0 && (lost < 0) == (partials[count - 1] < 0);
    return leans && total + 2 * lost - total == 2 * lost ? total + 2 * lost : total;
}

static lrnn_quantity total_of(lrnn_database *db, const exact_sum *sum) {
    const lrnn_computing *c = &db->computing;
    if (sum->overflows || sum->wraps)
        return (lrnn_quantity){.kind = LRNN_OVERFLOW};
    if (c->partials.count == sum->first_partial)
        return lrnn_whole(sum->whole);
    add_real(db, sum, (double)sum->whole);
    return lrnn_from_real(
        round_partials(c->partials.items + sum->first_partial, c->partials.count - sum->first_partial));
}

/* ---- The best tuples ---- */

static uint32_t *best_tuple(const lrnn_database *db, const struct lrnn_accumulator *f, size_t rank) {
    return db->computing.best_tuples.items + f->first_best + rank * f->length;
}

/* Above zero if the tuple is better than the one of that rank. */
static int compare_with_best(lrnn_database *db, const struct lrnn_accumulator *f, const uint32_t *tuple, size_t rank) {
    int order = 0;
    for (uint32_t i = 0; i < f->length && order == 0; i++)
        order = lrnn_order_constants(db, tuple[i], best_tuple(db, f, rank)[i]);
    return f->kind == LRNN_FOLD_MIN ? -order : order;
}

static void keep_if_best(lrnn_database *db, struct lrnn_accumulator *f, const uint32_t *tuple) {
    size_t rank = 0;
    for (size_t high = f->count, tried = high - 1; rank < high; tried = rank + (high - rank) / 2) {
        const int order = compare_with_best(db, f, tuple, tried); /* the last first, as most tuples lose to it */
        if (order == 0)
            return;
        if (order > 0)
            high = tried;
        else
            rank = tried + 1;
    }
    lrnn_words *best = &db->computing.best_tuples;
    if (rank == f->most || !LRNN_RESERVE(db->heap, *best, (size_t)best->count + f->length))
        return;
    f->count += f->count < f->most;
    best->count = f->first_best + (uint32_t)f->count * f->length;
    memmove(best_tuple(db, f, rank + 1), best_tuple(db, f, rank), (f->count - rank - 1) * f->length * sizeof *tuple);
    memcpy(best_tuple(db, f, rank), tuple, f->length * sizeof *tuple);
}

uint32_t lrnn_next_to_compete(lrnn_database *db, lrnn_window *w) {
    const struct lrnn_accumulator *f = db->computing.fold;
    if (w->at == w->end)
        return lrnn_next_in_window(db, w);
    const bool ascends = f->kind == LRNN_FOLD_MIN;
    const lrnn_ordered_row next = db->computing.rows.items[ascends ? w->at++ : --w->end];
    if (f->count < f->most)
        return next.row;
    const uint64_t worst = lrnn_place_in_order(db, *best_tuple(db, f, f->count - 1));
    return (ascends ? next.place <= worst : next.place >= worst) ? next.row : LRNN_NONE;
}

/* ---- Folding ---- */

static bool is_new_tuple(lrnn_database *db, const struct lrnn_accumulator *f, const uint32_t *tuple, uint32_t length) {
    lrnn_names *seen = &db->computing.seen_tuples;
    const uint32_t before = seen->entries.count;
    uint32_t words[LRNN_MAX_ARITY + 1];
    words[0] = f->predicate; /* apart from the tuples of the aggregates that wait for this one */
    memcpy(words + 1, tuple, length * sizeof *tuple);
    return lrnn_names_add(db->heap, seen, (const char *)words, (length + 1) * sizeof *words) == before;
}

bool lrnn_add_tuple(lrnn_database *db, uint32_t rule, const uint32_t *tuple, uint32_t length, bool may_repeat) {
    struct lrnn_accumulator *f = db->computing.fold;
    f->rule = rule;
    if (f->kind != LRNN_FOLD_COUNT && f->kind != LRNN_FOLD_SUM) {
        keep_if_best(db, f, tuple);
    } else if (!may_repeat || is_new_tuple(db, f, tuple, length)) {
        f->count++;
        if (f->kind == LRNN_FOLD_SUM)
            add_quantity(db, &f->sum, lrnn_quantity_of(db, *tuple));
    }
    return !lrnn_failed(db);
}

uint32_t lrnn_next_to_count(lrnn_database *db, lrnn_window *w) {
    if (w->at == w->sure) {
        db->computing.fold->count += w->unsure - w->sure;
        w->at = w->unsure;
    }
    return lrnn_next_in_window(db, w);
}

/* `row` has the keys already, after room for the result. */
static void add_results(lrnn_database *db, const struct lrnn_accumulator *f, uint32_t *row) {
    if (f->kind == LRNN_FOLD_TOP) {
        for (size_t rank = f->count; rank-- > 0;) {
            memcpy(row, best_tuple(db, f, rank), f->length * sizeof *row);
            lrnn_insert(db, f->predicate, row);
        }
        return;
    }
    if (f->kind == LRNN_FOLD_COUNT || f->kind == LRNN_FOLD_SUM)
        *row = lrnn_make(db, f->rule, f->kind == LRNN_FOLD_SUM ? total_of(db, &f->sum) : lrnn_whole((int64_t)f->count));
    else
        *row = f->count ? lrnn_respell(db, *best_tuple(db, f, 0)) : LRNN_NONE;
    if (*row != LRNN_NONE)
        lrnn_insert(db, f->predicate, row);
}

bool lrnn_aggregate(lrnn_database *db, lrnn_fold_kind kind, uint32_t most, uint32_t predicate, uint32_t demands,
                    const uint32_t *keys) {
    lrnn_computing *c = &db->computing;
    const uint32_t *arities = db->model->logic->arities;
    const uint32_t asked = db->relations[demands].count, seen = c->seen_tuples.entries.count;
    struct lrnn_accumulator *outer = c->fold, f = {.kind = kind,
                                                   .predicate = predicate,
                                                   .sum.first_partial = c->partials.count,
                                                   .most = most,
                                                   .length = arities[predicate] - arities[demands],
                                                   .first_best = c->best_tuples.count};
    c->fold = &f;
    if (lrnn_demand(db, demands, keys) && db->relations[demands].count > asked) {
        uint32_t row[LRNN_MAX_ARITY];
        for (uint32_t i = 0; i < arities[demands]; i++)
            row[f.length + i] = keys[i];
        add_results(db, &f, row);
    }
    c->fold = outer;
    c->partials.count = f.sum.first_partial;
    c->best_tuples.count = f.first_best;
    lrnn_names_truncate(&c->seen_tuples, seen);
    return !lrnn_failed(db);
}
