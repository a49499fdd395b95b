/* The sample of --data: it gives input predicates their shapes, and shows where template and data miss each other. */
#include "data/file.h"
#include "data/folder.h"
#include "front/checker.h"

#include <string.h>

typedef struct {
    const char *name;
    uint32_t arity;
    shape_source first; /* its first fact, or the first that is no scalar */
} data_predicate;

typedef struct {
    checker *c;
    const char *path;
    GString *key;
    GHashTable *by_key;
    GPtrArray *predicates; /* of data_predicate, in order of appearance */
} sample;

static bool note_fact(void *user, const lrnn_atom *atom, uint32_t line) {
    sample *s = user;
    context *ctx = s->c->ctx;
    g_string_truncate(s->key, 0);
    g_string_append_c(s->key, (char)('0' + atom->arity));
    g_string_append_len(s->key, atom->name.text, atom->name.length);
    const lrnn_shape shape = atom->value ? atom->value->shape : SCALAR;
    data_predicate *found = g_hash_table_lookup(s->by_key, s->key->str);
    if (!found) {
        const char *key = context_format(ctx, "%s", s->key->str);
        found = context_new(ctx, data_predicate, 1);
        *found = (data_predicate){key + 1, atom->arity, {shape, context_mention(ctx, s->path, line)}};
        g_hash_table_insert(s->by_key, (void *)key, found);
        g_ptr_array_add(s->predicates, found);
    } else if (is_scalar(found->first.shape) && !is_scalar(shape)) {
        found->first = (shape_source){shape, context_mention(ctx, s->path, line)};
    }
    return true;
}

/* Every file is mentioned, read or not, so that no output can replace it. */
static bool read_split(sample *s, lrnn_heap *heap, const lrnn_data_split *split, bool is_wanted) {
    const lrnn_data_files *parts[] = {&split->train, &split->validation, &split->test};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        const char *examples = parts[i]->examples;
        if (parts[i]->queries)
            context_mention(s->c->ctx, parts[i]->queries, 0);
        if (!examples || (i > 0 && g_strcmp0(examples, split->train.examples) == 0))
            continue;
        s->path = examples;
        context_mention(s->c->ctx, examples, 0);
        if (is_wanted && !lrnn_read_facts(heap, examples, note_fact, s))
            return false;
    }
    return true;
}

/* Each fold holds all the data, so one is enough. */
static bool read_files(sample *s) {
    lrnn_heap heap = {0};
    lrnn_data_layout layout = {0};
    bool is_read =
        lrnn_find_data(&layout, &heap, s->c->options->data, NULL) && read_split(s, &heap, &layout.split, true);
    for (uint32_t i = 0; i < layout.folds.count && is_read; i++)
        is_read = read_split(s, &heap, &layout.folds.items[i], i == 0);
    lrnn_data_layout_free(&layout, &heap);
    if (is_read)
        return true;
    if (strstr(heap.error.message, ": error: "))
        report_worded_error(s->c->ctx, context_format(s->c->ctx, "%s", heap.error.message));
    else
        report_error(s->c->ctx, NOWHERE, "%s", heap.error.message);
    return false;
}

static bool is_defined(const checker *c, const predicate *p) {
    (void)c;
    return !is_input(p);
}

static bool is_missing(const checker *c, const predicate *p) {
    return is_input(p) && !notes_of(c, p)->sampled.shape.rows && !g_hash_table_contains(c->doubtful, p->name);
}

static void warn_of_missing(const sample *s, const predicate *p) {
    checker *c = s->c;
    lrnn_nearest nearest = {.wanted = p->name, .wanted_arity = p->arity};
    if (warning_is_shown(c->ctx, WARN_MISSING_PREDICATE)) {
        for (guint i = 0; i < s->predicates->len; i++) {
            const data_predicate *supplied = s->predicates->pdata[i];
            lrnn_consider_name(&nearest, supplied->name, supplied->arity);
        }
        consider_predicates(&nearest, c, is_defined);
    }
    report_warning(c->ctx, WARN_MISSING_PREDICATE, notes_of(c, p)->first_read,
                   "no rule defines '%s/%u', and no example supplies it%s", p->name, p->arity,
                   suggest_predicate(c->ctx, &nearest));
}

static void warn_of_unread(checker *c, const data_predicate *unread) {
    lrnn_nearest nearest = {.wanted = unread->name, .wanted_arity = unread->arity};
    if (warning_is_shown(c->ctx, WARN_UNREAD_PREDICATE))
        consider_predicates(&nearest, c, is_missing);
    report_warning(c->ctx, WARN_UNREAD_PREDICATE, unread->first.span, "no rule reads '%s/%u'%s", unread->name,
                   unread->arity, suggest_predicate(c->ctx, &nearest));
    if (is_function_name(unread->name))
        report_note(c->ctx, NOWHERE, "in a body, '%s(a)' calls the function, unless the template declares '%s/%u []'",
                    unread->name, unread->name, unread->arity);
}

bool read_sample(checker *c) {
    sample s = {.c = c, .key = g_string_new(NULL), .by_key = context_map(c->ctx), .predicates = context_list(c->ctx)};
    const bool is_whole = error_count(c->ctx) == 0, is_read = read_files(&s);
    g_string_free(s.key, true);
    if (!is_read)
        return false;
    for (guint i = 0; i < s.predicates->len; i++) {
        const data_predicate *supplied = s.predicates->pdata[i];
        const predicate *p = find_predicate(c, supplied->name, supplied->arity);
        if (p)
            notes_of(c, p)->sampled = supplied->first;
    }
    for (guint i = 0; i < c->prog->predicates->len && is_whole; i++)
        if (is_missing(c, c->prog->predicates->pdata[i]))
            warn_of_missing(&s, c->prog->predicates->pdata[i]);
    for (guint i = 0; i < s.predicates->len && is_whole; i++) {
        const data_predicate *supplied = s.predicates->pdata[i];
        if (!find_predicate(c, supplied->name, supplied->arity))
            warn_of_unread(c, supplied);
    }
    return true;
}
