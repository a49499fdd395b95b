/* Goes once through the facts of the sample. */
#include "front/survey.h"

#include "data/folder.h"
#include "data/reader.h"

#include <string.h>

typedef struct {
    const char *name;
    uint32_t object; /* the latest of this name, plus 1 */
} seen_name;

typedef struct {
    context *ctx;
    survey *sample;
    const char *path;
    GString *key;
    GHashTable *names;     /* of seen_name; NULL unless objects are noted */
    uint32_t first_object; /* of this example */
} surveyor;

static const char *sample_key(GString *key, const char *name, size_t length, uint32_t arity) {
    g_string_truncate(key, 0);
    g_string_append_c(key, (char)('0' + MIN(arity, LRNN_MAX_ARITY + 1)));
    return g_string_append_len(key, name, (gssize)length)->str;
}

sample_predicate *find_sampled(const survey *sample, const char *name, uint32_t arity) {
    GString *key = g_string_new(NULL);
    sample_predicate *found = g_hash_table_lookup(sample->by_key, sample_key(key, name, strlen(name), arity));
    g_string_free(key, true);
    return found;
}

void consider_sampled(lrnn_nearest *nearest, const survey *sample) {
    for (guint i = 0; i < sample->predicates->len; i++) {
        const sample_predicate *supplied = sample->predicates->pdata[i];
        lrnn_consider_name(nearest, supplied->name, supplied->arity);
    }
}

static uint32_t object_of(surveyor *s, lrnn_text name) {
    g_string_append_len(g_string_truncate(s->key, 0), name.text, name.length);
    seen_name *seen = g_hash_table_lookup(s->names, s->key->str);
    if (!seen) {
        seen = context_new(s->ctx, seen_name, 1);
        seen->name = context_format(s->ctx, "%s", s->key->str);
        g_hash_table_insert(s->names, (void *)seen->name, seen);
    }
    if (seen->object <= s->first_object) {
        g_ptr_array_add(s->sample->objects, (void *)seen->name);
        seen->object = s->sample->objects->len;
    }
    return seen->object - 1;
}

static sample_predicate *add_predicate(surveyor *s, uint32_t arity, shape_source first) {
    const char *key = context_format(s->ctx, "%s", s->key->str);
    sample_predicate *added = context_new(s->ctx, sample_predicate, 1);
    *added = (sample_predicate){.name = key + 1, .arity = arity, .first = first};
    added->columns = s->names ? context_new(s->ctx, GArray *, arity) : NULL;
    for (uint32_t i = 0; added->columns && i < arity; i++)
        added->columns[i] = context_array(s->ctx, sizeof(uint32_t));
    g_hash_table_insert(s->sample->by_key, (void *)key, added);
    g_ptr_array_add(s->sample->predicates, added);
    return added;
}

static bool note_fact(void *user, const lrnn_atom *atom, uint32_t line, bool opens_example) {
    surveyor *s = user;
    const lrnn_shape shape = atom->value ? atom->value->shape : SCALAR;
    sample_predicate *found =
        g_hash_table_lookup(s->sample->by_key, sample_key(s->key, atom->name.text, atom->name.length, atom->arity));
    if (!found)
        found = add_predicate(s, atom->arity, (shape_source){shape, context_mention(s->ctx, s->path, line)});
    else if (is_scalar(found->first.shape) && !is_scalar(shape))
        found->first = (shape_source){shape, context_mention(s->ctx, s->path, line)};
    if (opens_example)
        s->first_object = s->sample->objects->len;
    for (uint32_t i = 0; found->columns && i < atom->arity; i++) {
        const uint32_t object = object_of(s, atom->terms[i].name);
        g_array_append_val(found->columns[i], object);
    }
    return true;
}

/* Every file is mentioned, read or not, so that no output can replace it. */
static bool read_split(surveyor *s, lrnn_heap *heap, const lrnn_data_split *split, bool is_wanted) {
    const lrnn_data_files *parts[] = {&split->train, &split->validation, &split->test};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        const char *examples = parts[i]->examples;
        if (parts[i]->queries)
            context_mention(s->ctx, parts[i]->queries, 0);
        if (!examples || (i > 0 && g_strcmp0(examples, split->train.examples) == 0))
            continue;
        s->path = examples;
        context_mention(s->ctx, examples, 0);
        if (is_wanted && !lrnn_read_facts(heap, examples, note_fact, s))
            return false;
    }
    return true;
}

/* Each fold holds all the data, so one is enough. */
static bool read_files(surveyor *s, const char *path) {
    lrnn_heap heap = {0};
    lrnn_data_layout layout = {0};
    bool is_read = lrnn_find_data(&layout, &heap, path, NULL) && read_split(s, &heap, &layout.split, true);
    for (uint32_t i = 0; i < layout.folds.count && is_read; i++)
        is_read = read_split(s, &heap, &layout.folds.items[i], i == 0);
    lrnn_data_layout_free(&layout, &heap);
    if (is_read)
        return true;
    if (strstr(heap.error.message, ": error: "))
        report_worded_error(s->ctx, context_format(s->ctx, "%s", heap.error.message));
    else
        report_error(s->ctx, NOWHERE, "%s", heap.error.message);
    return false;
}

const survey *survey_sample(context *ctx, const char *path, bool notes_objects) {
    survey *sample = context_new(ctx, survey, 1);
    *sample = (survey){context_list(ctx), context_map(ctx), context_list(ctx)};
    surveyor s = {.ctx = ctx, .sample = sample, .key = g_string_new(NULL)};
    s.names = notes_objects ? context_map(ctx) : NULL;
    const bool is_read = read_files(&s, path);
    g_string_free(s.key, true);
    return is_read ? sample : NULL;
}
