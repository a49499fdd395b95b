#include "search/folds.h"

#include "base/diagnostics.h"
#include "base/names.h"
#include "base/split.h"

/* With many held out, one split is as good as all. */
enum { ENOUGH_HELD_OUT = 2000 };

static uint32_t example_of(const evidence *ev, uint32_t tuple) {
    uint32_t words[MOST_TUPLE_WORDS] = {0};
    read_words(words, &ev->tuples, tuple);
    return words[0];
}

/* ---- Equal examples ---- */

#define IN_SEVERAL LRNN_NONE

/* For each constant, 1 plus the example that has it, or IN_SEVERAL; and for each example, the least of its own. */
typedef struct {
    GArray *owners;
    uint32_t *first_own;
} own_constants;

static void note_owners(own_constants *own, const uint32_t *words, uint32_t arity) {
    for (uint32_t i = 1; i <= arity; i++) {
        g_array_set_size(own->owners, MAX(own->owners->len, words[i] + 1));
        uint32_t *owner = &g_array_index(own->owners, uint32_t, words[i]);
        *owner = *owner == 0 || *owner == words[0] + 1 ? words[0] + 1 : IN_SEVERAL;
    }
}

/* What the search sees of each example: which facts are true. A constant that no other example has, such as a row's
 * key, counts only by when it first occurs, since constants are numbered in that order. */
static const uint64_t *hash_forms(search *s) {
    const evidence *ev = s->ev;
    uint64_t *forms = context_new(s->ctx, uint64_t, ev->constant_counts->len);
    own_constants own = {context_zeroed_words(s->ctx), context_new(s->ctx, uint32_t, ev->constant_counts->len)};
    uint32_t words[MOST_TUPLE_WORDS] = {0};
    for (guint p = 0; p < ev->facts->len; p++) {
        const listed_atoms *facts = ev->facts->pdata[p];
        for (guint i = 0; i < facts->tuples->len; i++) {
            read_words(words, &ev->tuples, word_at(facts->tuples, i));
            note_owners(&own, words, facts->arity);
        }
    }
    for (uint32_t id = own.owners->len; id-- > 0;) {
        const uint32_t owner = word_at(own.owners, id);
        if (owner != 0 && owner != IN_SEVERAL)
            own.first_own[owner - 1] = id;
    }
    for (guint p = 0; p < ev->facts->len; p++) {
        const listed_atoms *facts = ev->facts->pdata[p];
        for (guint i = 0; i < facts->tuples->len; i++) {
            read_words(words, &ev->tuples, word_at(facts->tuples, i));
            uint64_t hash = lrnn_mix(0, p + 1);
            for (uint32_t k = 1; k <= facts->arity; k++) {
                const bool is_own = word_at(own.owners, words[k]) != IN_SEVERAL;
                hash = lrnn_mix(lrnn_mix(hash, is_own), words[k] - (is_own ? own.first_own[words[0]] : 0));
            }
            forms[words[0]] += lrnn_random_bits(&(lrnn_random){hash});
        }
    }
    return forms;
}

/* ---- Folds of our own ---- */

static bool has_several_examples(const search *s) {
    uint32_t first = LRNN_NONE;
    for (guint p = 0; p < s->ev->queries->len; p++) {
        const listed_atoms *asked = s->ev->queries->pdata[p];
        for (guint i = 0; i < asked->tuples->len; i++) {
            const uint32_t example = example_of(s->ev, word_at(asked->tuples, i));
            if (first != LRNN_NONE && example != first)
                return true;
            first = example;
        }
    }
    return false;
}

/* With `forms` each example is a group. Without, each query is, and those of the same atom are equal. */
static void list_queries(GArray *items, search *s, uint32_t task, const uint64_t *forms) {
    const listed_atoms *asked = target_at(s, task)->atoms;
    const guint first = items->len, count = asked->tuples->len;
    uint32_t *order = context_new(s->ctx, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t tuple = word_at(asked->tuples, i), example = example_of(s->ev, tuple);
        const lrnn_split_item item = {.group = forms ? example : items->len,
                                      .form = forms ? forms[example] : (uint64_t)task << 32 | tuple,
                                      .task = task,
                                      .stratum = label_at(asked, i)->target};
        g_array_append_val(items, item);
        order[i] = i;
    }
    lrnn_shuffle(&s->random, order, count);
    for (uint32_t i = 0; i < count; i++)
        g_array_index(items, lrnn_split_item, first + order[i]).lot = i;
}

static void deal_folds(search *s) {
    const uint64_t *forms = has_several_examples(s) ? hash_forms(s) : NULL;
    GArray *items = context_array(s->ctx, sizeof(lrnn_split_item));
    for (guint i = 0; i < s->targets->len; i++)
        list_queries(items, s, i, forms);
    uint32_t *folds = context_new(s->ctx, uint32_t, items->len);
    const uint32_t groups = lrnn_split_items(folds, &s->ev->heap, (const lrnn_split_item *)(void *)items->data,
                                             items->len, (lrnn_split_parts){.count = s->options.folds});
    if (groups == 0)
        report_error(s->ctx, NOWHERE, "cannot divide the queries: out of memory");
    s->split_count = items->len / s->options.folds >= ENOUGH_HELD_OUT ? 1 : MIN(s->options.folds, groups);
    for (guint i = 0; i < s->targets->len; i++) {
        g_array_index(s->targets, target, i).folds = folds;
        folds += target_at(s, i)->atoms->tuples->len;
    }
}

/* ---- The whole ---- */

void choose_folds(search *s) {
    s->final_fold = s->ev->has_validation ? 0 : NO_FOLD;
    if (!s->ev->has_validation && s->options.folds > 0) {
        deal_folds(s);
        return;
    }
    s->split_count = s->ev->has_validation;
    for (guint i = 0; i < s->targets->len; i++) {
        target *t = &g_array_index(s->targets, target, i);
        t->folds = context_new(s->ctx, uint32_t, t->atoms->labels->len);
        for (guint k = 0; k < t->atoms->labels->len; k++)
            t->folds[k] = label_at(t->atoms, k)->validates ? 0 : ALWAYS_TRAINED;
    }
}
