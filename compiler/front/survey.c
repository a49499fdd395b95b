/* Goes once through the data: the runtime's lrnn_visit_atoms shows every atom to note_atom. */
#include "front/survey.h"

#include "base/diagnostics.h"
#include "base/random.h"
#include "data/pairing.h"
#include "engine/specials.h"

#include <math.h>

typedef struct {
    survey *data;
    lrnn_data_layout layout;
    GString *key;
    bool keeps_objects, keeps_tuples;
    uint32_t example_count; /* of the files before this one */

    uint32_t example;                    /* of the last atom */
    uint32_t object_count, first_object; /* the objects from the first on are those of that example */
    GArray *latest_objects;              /* of uint32_t, for each constant: its latest object, plus 1 */

    /* Only for a task. */
    bool validates;
    bool revisits;        /* the validation queries are about the training examples, whose facts are known */
    GArray *facts_hashes; /* of uint64_t, for each example; NULL if there are no validation files */
    lrnn_names trained;   /* a digest of each training query with its facts */
} surveyor;

static const char *spell_key(GString *key, lrnn_text name, uint32_t arity, bool is_query) {
    g_string_append_c(g_string_truncate(key, 0), is_query ? 'q' : 'f');
    g_string_append_c(key, (char)('0' + MIN(arity, LRNN_MAX_ARITY + 1)));
    return g_string_append_len(key, name.text, name.length)->str;
}

static listed_atoms *find_listed(const survey *data, const char *name, uint32_t arity, bool is_query) {
    g_autoptr(GString) key = g_string_new(NULL);
    const lrnn_text text = {name, (uint32_t)strlen(name)};
    return g_hash_table_lookup(data->by_key, spell_key(key, text, arity, is_query));
}

listed_atoms *find_facts(const survey *data, const char *name, uint32_t arity) {
    return find_listed(data, name, arity, false);
}

listed_atoms *find_queries(const survey *data, const char *name, uint32_t arity) {
    return find_listed(data, name, arity, true);
}

uint32_t count_training_queries(const survey *data) {
    uint32_t count = 0;
    FOR_EACH (const listed_atoms, queries, data->queries)
        FOR_EACH_VALUE (query_label, label, queries->labels)
            count += !label.validates;
    return count;
}

uint32_t intern_constant_name(survey *data, const char *name) {
    return lrnn_names_add(&data->heap, &data->spellings->constants, name, (uint32_t)strlen(name));
}

const char *constant_name(const survey *data, uint32_t id) {
    return lrnn_names_text(&data->spellings->constants, id).text;
}

static bool is_sound(const survey *data) {
    return data->heap.error.status == LRNN_OK;
}

bool read_numbers(survey *data) {
    if (!lrnn_read_numbers(data->spellings))
        report_runtime_error(data->ctx, data->heap.error.message);
    return is_sound(data);
}

static gboolean is_numbered(void *name, void *value, void *stem) {
    (void)value;
    return g_str_has_prefix(name, stem) && g_ascii_isdigit(((const char *)name)[strlen(stem)]);
}

static gboolean has_numbered_name(void *key, void *list, void *stem) {
    return is_numbered((void *)((const listed_atoms *)list)->name, key, stem);
}

const char *invented_name(const survey *data, GHashTable *taken, uint32_t number) {
    const char *stem = "invented";
    while (g_hash_table_find(data->by_key, has_numbered_name, (void *)stem) ||
           g_hash_table_find(taken, is_numbered, (void *)stem))
        stem = context_format(data->ctx, "%s_", stem);
    return context_format(data->ctx, "%s%u", stem, number);
}

/* ---- Atoms ---- */

static span place_of(context *ctx, const lrnn_seen_atom *seen) {
    return context_mention(ctx, seen->file, lrnn_atom_line(seen->reader));
}

static listed_atoms *list_of(surveyor *s, const lrnn_seen_atom *seen) {
    survey *data = s->data;
    const lrnn_atom *atom = seen->atom;
    const bool is_query = seen->is_query;
    listed_atoms *list = g_hash_table_lookup(data->by_key, spell_key(s->key, atom->name, atom->arity, is_query));
    if (list)
        return list;
    const char *key = context_format(data->ctx, "%s", s->key->str);
    list = context_new(data->ctx, listed_atoms, 1);
    *list = (listed_atoms){.name = key + 2, .arity = atom->arity, .shape = {1, 1}, .unfit = NOWHERE};
    list->first = list->shaped = place_of(data->ctx, seen);
    list->columns = s->keeps_objects ? context_new(data->ctx, GArray *, atom->arity) : NULL;
    for (uint32_t i = 0; list->columns && i < atom->arity; i++)
        list->columns[i] = context_array(data->ctx, sizeof(uint32_t));
    list->tuples = s->keeps_tuples ? context_array(data->ctx, sizeof(uint32_t)) : NULL;
    list->labels = is_query ? context_array(data->ctx, sizeof(query_label)) : NULL;
    g_hash_table_insert(data->by_key, (void *)key, list);
    g_ptr_array_add(is_query ? data->queries : data->facts, list);
    return list;
}

static uint32_t object_of(surveyor *s, uint32_t constant) {
    if (constant >= s->latest_objects->len)
        g_array_set_size(s->latest_objects, constant + 1);
    uint32_t *latest = &g_array_index(s->latest_objects, uint32_t, constant);
    if (*latest <= s->first_object) {
        *latest = ++s->object_count;
        if (s->keeps_objects)
            g_array_append_val(s->data->objects, constant);
    }
    return *latest - 1;
}

static uint64_t hash_atom(const listed_atoms *list, const uint32_t *constants, const lrnn_value *value) {
    uint64_t hash = lrnn_mix(0, (uintptr_t)list);
    for (uint32_t i = 0; i < list->arity; i++)
        hash = lrnn_mix(hash, constants[i]);
    for (uint32_t i = 0; value && i < lrnn_size(value->shape); i++) {
        uint64_t bits;
        memcpy(&bits, &value->elements[i], sizeof bits);
        hash = lrnn_mix(hash, bits);
    }
    return lrnn_random_bits(&(lrnn_random){hash});
}

/* An example's facts come before its queries. */
static void check_held_out(surveyor *s, const lrnn_seen_atom *seen, uint64_t hash) {
    g_array_set_size(s->facts_hashes, MAX(s->facts_hashes->len, s->example + 1));
    uint64_t *facts = &g_array_index(s->facts_hashes, uint64_t, s->example);
    const uint32_t digest[] = {(uint32_t)(*facts + hash), (uint32_t)((*facts + hash) >> 32)};
    if (!seen->is_query)
        *facts += hash;
    else if (!s->validates)
        intern_words(s->data, &s->trained, digest, 2);
    else if (find_words(&s->trained, digest, 2) != LRNN_NONE)
        lrnn_fail(&s->data->heap.error, LRNN_BAD_INPUT,
                  "%s:%u: error: this validation query is not held out: it is also a training query, with the same "
                  "facts and target; keep it in one part",
                  seen->file, lrnn_atom_line(seen->reader));
}

/* Of the atom whose tuple was listed last. Atoms that state no value have ones. */
static void note_value(context *ctx, listed_atoms *list, const lrnn_value *value) {
    enum { MOST_ELEMENTS = 4096 };
    const size_t size = lrnn_size(list->shape), end = list->tuples->len * size;
    if (size > MOST_ELEMENTS || end > INT32_MAX)
        list->values = NULL;
    else if (value && !list->values)
        list->values = context_array(ctx, sizeof(float));
    const bool is_stated = value && lrnn_size(value->shape) == size;
    for (size_t i = list->values ? list->values->len : end; i < end; i++)
        APPEND(float, list->values, is_stated &&i + size >= end ? (float)value->elements[i + size - end] : 1);
}

static void note_atom(void *user, const lrnn_seen_atom *seen) {
    surveyor *s = user;
    survey *data = s->data;
    const lrnn_atom *atom = seen->atom;
    /* A query whose target is not known is neither for nor against a rule. */
    if (atom->value && atom->value->has_gap && lrnn_size(atom->value->shape) == 1)
        return;
    listed_atoms *list = list_of(s, seen);
    const bool is_vector = atom->value && lrnn_size(atom->value->shape) > 1;
    if (is_vector && !list->has_vectors) {
        list->has_vectors = true;
        list->shape = atom->value->shape;
        list->shaped = place_of(data->ctx, seen);
    }
    if (seen->is_query && (atom->has_variables || is_vector || !atom->value) && list->unfit.file == NOWHERE.file)
        list->unfit = place_of(data->ctx, seen);
    list->has_open_query |= seen->is_query && (atom->has_variables || !atom->value);
    if (atom->has_variables || !(s->keeps_objects || s->keeps_tuples))
        return;

    if (s->example != s->example_count + seen->example)
        s->first_object = s->object_count;
    s->example = s->example_count + seen->example;
    uint32_t words[MOST_TUPLE_WORDS] = {s->example}, *constants = words + 1;
    for (uint32_t i = 0; i < atom->arity; i++) {
        const lrnn_text name = atom->terms[i].name;
        constants[i] = lrnn_names_add(&data->heap, &data->spellings->constants, name.text, name.length);
        if (constants[i] == LRNN_NONE)
            return;
        const uint32_t object = object_of(s, constants[i]);
        if (s->keeps_objects)
            g_array_append_val(list->columns[i], object);
    }
    if (!s->keeps_tuples)
        return;
    if (!s->revisits) {
        if (s->example >= data->constant_counts->len)
            g_array_set_size(data->constant_counts, s->example + 1);
        g_array_index(data->constant_counts, uint32_t, s->example) = s->object_count - s->first_object;
    }
    const uint32_t tuple = intern_words(data, &data->tuples, words, 1 + atom->arity);
    g_array_append_val(list->tuples, tuple);
    if (s->facts_hashes)
        check_held_out(s, seen, hash_atom(list, constants, atom->value));
    if (seen->is_query)
        APPEND(query_label, list->labels, {atom->value ? atom->value->elements[0] : NAN, s->validates});
    if (!seen->is_query || list->has_vectors)
        note_value(data->ctx, list, atom->value);
}

/* ---- Opening and closing ---- */

static void free_survey(void *object) {
    survey *data = object;
    lrnn_names_free(&data->heap, &data->spellings->constants);
    LRNN_FREE(&data->heap, data->spellings->numbers);
    lrnn_names_free(&data->heap, &data->tuples);
}

/* Every file is mentioned, read or not, so that no output can replace it. */
static void mention_files(context *ctx, const lrnn_data_split *split) {
    const char *const paths[] = {split->train.queries,       split->train.examples, split->validation.queries,
                                 split->validation.examples, split->test.queries,   split->test.examples};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (paths[i])
            context_mention(ctx, paths[i], 0);
}

/* Finds the files. Close the survey even if this fails. */
static bool open_survey(surveyor *s, context *ctx, const char *path, const char *queries) {
    lrnn_database *spellings = context_new(ctx, lrnn_database, 1); /* made first, as it must outlive free_survey */
    survey *data = s->data = context_own(ctx, context_new(ctx, survey, 1), free_survey);
    *data = (survey){
        .ctx = ctx,
        .spellings = spellings,
        .facts = context_list(ctx),
        .queries = context_list(ctx),
        .by_key = context_map(ctx),
        .objects = context_array(ctx, sizeof(uint32_t)),
        .constant_counts = context_array(ctx, sizeof(uint32_t)),
    };
    spellings->heap = &data->heap;
    s->key = g_string_new(NULL);
    s->latest_objects = g_array_new(false, true, sizeof(uint32_t));
    if (!lrnn_find_data(&s->layout, &data->heap, path, queries))
        return false;
    mention_files(ctx, &s->layout.split);
    return true;
}

static survey *close_survey(surveyor *s) {
    survey *data = s->data;
    lrnn_data_layout_free(&s->layout, &data->heap);
    lrnn_names_free(&data->heap, &s->trained);
    g_array_unref(s->latest_objects);
    g_string_free(s->key, true);
    if (is_sound(data))
        return data;
    report_runtime_error(data->ctx, data->heap.error.message);
    return NULL;
}

/* ---- A sample: facts alone ---- */

static void read_facts(surveyor *s, const lrnn_data_split *split) {
    const char *const paths[] = {split->train.examples, split->validation.examples, split->test.examples};
    for (size_t i = 0; i < G_N_ELEMENTS(paths) && is_sound(s->data); i++) {
        const lrnn_data_files files = {.examples = paths[i]};
        if (paths[i] && (i == 0 || g_strcmp0(paths[i], paths[0]) != 0))
            s->example_count += lrnn_visit_atoms(&s->data->heap, &files, LRNN_FACTS, note_atom, s);
    }
}

survey *survey_sample(context *ctx, const char *path, bool with_objects) {
    surveyor s = {.keeps_objects = with_objects};
    if (!open_survey(&s, ctx, path, NULL))
        return close_survey(&s);
    read_facts(&s, &s.layout.split);
    for (uint32_t i = 0; i < s.layout.folds.count; i++)
        mention_files(ctx, &s.layout.folds.items[i]);
    /* Each fold holds all the data, so one is enough. */
    if (s.layout.folds.count > 0)
        read_facts(&s, &s.layout.folds.items[0]);
    return close_survey(&s);
}

/* ---- A task: examples with their queries ---- */

static void read_examples(surveyor *s, const lrnn_data_files *files) {
    survey *data = s->data;
    const unsigned wanted = s->revisits ? LRNN_QUERIES : LRNN_FACTS | LRNN_QUERIES;
    s->example_count += lrnn_visit_atoms(&data->heap, files, wanted, note_atom, s);
    g_array_set_size(data->constant_counts, MAX(data->constant_counts->len, s->example_count));
    data->scored_file = context_format(data->ctx, "%s", files->queries ? files->queries : files->examples);
}

static int compare_listed(const void *left, const void *right) {
    const listed_atoms *a = *(const listed_atoms *const *)left, *b = *(const listed_atoms *const *)right;
    const int order = strcmp(a->name, b->name);
    return order ? order : ORDER(a->arity, b->arity);
}

survey *survey_task(context *ctx, const char *path, const char *queries) {
    surveyor s = {.keeps_tuples = true};
    const lrnn_data_split *split = &s.layout.split;
    if (!open_survey(&s, ctx, path, queries))
        return close_survey(&s);
    survey *data = s.data;
    if (!split->train.examples) {
        lrnn_fail(&data->heap.error, LRNN_BAD_INPUT, "%s: error: it has no training files of its own", path);
        return close_survey(&s);
    }
    char cutoffs[FILENAME_MAX];
    data->has_times = lrnn_find_beside(cutoffs, split->train.examples, LRNN_CUTOFFS_FILE);
    data->has_validation = split->validation.examples != NULL;
    s.facts_hashes = data->has_validation ? context_array(ctx, sizeof(uint64_t)) : NULL;
    read_examples(&s, &split->train);
    data->training_examples = s.example_count;
    if (data->has_validation && is_sound(data)) {
        s.validates = true;
        s.revisits = g_str_equal(split->validation.examples, split->train.examples);
        s.example_count = s.revisits ? 0 : s.example_count;
        read_examples(&s, &split->validation);
    }
    g_ptr_array_sort(data->facts, compare_listed);
    g_ptr_array_sort(data->queries, compare_listed);
    return close_survey(&s);
}
