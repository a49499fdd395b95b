#include "search/ranks.h"

/* A "gap" is a tuple with one side left out. */
struct rivals {
    GPtrArray *rows; /* for each gap of a query that is ever held out: a GArray of the rows that fill it */
    GArray *gaps;    /* of uint32_t: those of each query, side by side */
};

static uint32_t side_count(const table *t) {
    return MIN(t->target->atoms->arity, 2);
}

static void spell_gap(uint32_t *words, const table *t, uint32_t row, uint32_t side) {
    read_words(words, &t->s->ev->tuples, row_at(t, row)->tuple);
    words[side ? t->target->atoms->arity : 1] = LRNN_NONE;
}

static struct rivals *find_rivals(const table *t) {
    const uint32_t width = 1 + t->target->atoms->arity;
    struct rivals *found = g_new(struct rivals, 1);
    *found = (struct rivals){g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                             g_array_new(false, false, sizeof(uint32_t))};
    lrnn_names gaps = {0};
    uint32_t words[MOST_TUPLE_WORDS];
    for (uint32_t i = 0; i < t->query_count * side_count(t); i++) {
        spell_gap(words, t, i / side_count(t), i % side_count(t));
        const bool is_held_out = row_at(t, i / side_count(t))->fold < t->s->split_count;
        const uint32_t gap = is_held_out ? intern_words(t->s->ev, &gaps, words, width) : LRNN_NONE;
        if (gap == found->rows->len)
            g_ptr_array_add(found->rows, g_array_new(false, false, sizeof(uint32_t)));
        g_array_append_val(found->gaps, gap);
    }
    for (uint32_t row = 0; row < t->rows->len; row++) {
        for (uint32_t side = 0; side < side_count(t) && row_at(t, row)->next == LRNN_NONE; side++) {
            spell_gap(words, t, row, side);
            const uint32_t gap = find_words(&gaps, words, width);
            if (gap != LRNN_NONE)
                g_array_append_val(found->rows->pdata[gap], row);
        }
    }
    lrnn_names_free(&t->s->ev->heap, &gaps);
    return found;
}

void rivals_free(struct rivals *rivals) {
    if (!rivals)
        return;
    g_ptr_array_unref(rivals->rows);
    g_array_unref(rivals->gaps);
    g_free(rivals);
}

static double share_above(double rival, double own) {
    return rival > own ? 1 : rival == own ? 0.5 : 0;
}

void mark_ranks(GArray *marks, const fit *f, uint32_t query) {
    table *t = f->table;
    t->rivals = t->rivals ? t->rivals : find_rivals(t);
    uint32_t words[MOST_TUPLE_WORDS] = {0};
    read_words(words, &t->s->ev->tuples, row_at(t, query)->tuple);
    const double own = logit_of_row(f, query), constants = word_at(t->s->ev->constant_counts, words[0]);
    for (uint32_t side = 0; side < side_count(t); side++) {
        const GArray *rows = t->rivals->rows->pdata[word_at(t->rivals->gaps, query * side_count(t) + side)];
        double rank = 1 + MAX(constants - rows->len, 0) * share_above(f->offset, own);
        for (guint i = 0; i < rows->len; i++)
            rank += word_at(rows, i) < t->query_count ? 0 : share_above(logit_of_row(f, word_at(rows, i)), own);
        g_array_append_vals(marks, &(mark){(float)(1 - 1 / rank), (float)(1 / rank)}, 1);
    }
}
