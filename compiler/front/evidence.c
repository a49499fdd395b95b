#include "front/evidence.h"

#include "base/diagnostics.h"
#include "base/names.h"
#include "base/random.h"
#include "data/pairing.h"
#include "data/reader.h"
#include "engine/specials.h"

#include <math.h>

typedef struct {
    evidence *ev;
    GHashTable *facts, *queries; /* of listed_atoms, by their arity and name */
    GString *key;
    GArray *last_example; /* for each constant: where it was last counted, plus 1 */
    lrnn_reader *reader;
    uint32_t example;
    bool validates, reads_facts;

    /* Only where there are validation files, to tell that their queries are held out. */
    GArray *facts_hashes; /* of uint64_t, for each example */
    lrnn_names trained;   /* a digest of each training query with its facts */
} evidence_reader;

uint32_t intern_constant_name(evidence *ev, const char *name) {
    return lrnn_names_add(&ev->heap, &ev->spellings->constants, name, (uint32_t)strlen(name));
}

const char *constant_name(const evidence *ev, uint32_t id) {
    return lrnn_names_text(&ev->spellings->constants, id).text;
}

bool read_numbers(evidence *ev) {
    if (!lrnn_read_numbers(ev->spellings))
        report_runtime_error(ev->ctx, ev->heap.error.message);
    return ev->heap.error.status == LRNN_OK;
}

uint32_t count_training_queries(const evidence *ev) {
    uint32_t count = 0;
    for (guint i = 0; i < ev->queries->len; i++)
        for (guint k = 0; k < ((const listed_atoms *)ev->queries->pdata[i])->labels->len; k++)
            count += !label_at(ev->queries->pdata[i], k)->validates;
    return count;
}

static int compare_listed(const void *left, const void *right) {
    const listed_atoms *a = *(const listed_atoms *const *)left, *b = *(const listed_atoms *const *)right;
    const int order = strcmp(a->name, b->name);
    return order ? order : (a->arity > b->arity) - (a->arity < b->arity);
}

const listed_atoms *find_listed(const GPtrArray *lists, const char *name, uint32_t arity) {
    const listed_atoms wanted = {.name = name, .arity = arity}, *key = &wanted;
    void **found = lists->len ? bsearch(&key, lists->pdata, lists->len, sizeof(void *), compare_listed) : NULL;
    return found ? *found : NULL;
}

static gboolean starts_with(void *name, void *value, void *stem) {
    (void)value;
    return g_str_has_prefix(name, stem) && g_ascii_isdigit(((const char *)name)[strlen(stem)]);
}

static bool has_numbered(const GPtrArray *lists, const char *stem) {
    for (guint i = 0; i < lists->len; i++)
        if (starts_with((void *)((const listed_atoms *)lists->pdata[i])->name, NULL, (void *)stem))
            return true;
    return false;
}

const char *invented_name(const evidence *ev, GHashTable *taken, uint32_t number) {
    const char *stem = "invented";
    while (has_numbered(ev->facts, stem) || has_numbered(ev->queries, stem) ||
           g_hash_table_find(taken, starts_with, (void *)stem))
        stem = context_format(ev->ctx, "%s_", stem);
    return context_format(ev->ctx, "%s%u", stem, number);
}

/* ---- Atoms ---- */

static span place_of_atom(evidence_reader *r, const lrnn_chunk *chunk) {
    return context_mention(r->ev->ctx, context_format(r->ev->ctx, "%s", chunk->name), lrnn_atom_line(r->reader));
}

static listed_atoms *list_of(evidence_reader *r, const lrnn_chunk *chunk, const lrnn_atom *atom, bool is_query) {
    context *ctx = r->ev->ctx;
    g_string_append_c(g_string_truncate(r->key, 0), (char)('0' + atom->arity));
    g_string_append_len(r->key, atom->name.text, atom->name.length);
    listed_atoms *list = g_hash_table_lookup(is_query ? r->queries : r->facts, r->key->str);
    if (list)
        return list;
    const char *key = context_format(ctx, "%s", r->key->str);
    list = context_new(ctx, listed_atoms, 1);
    *list = (listed_atoms){.name = key + 1, .arity = atom->arity, .first = place_of_atom(r, chunk), .unfit = NOWHERE};
    list->tuples = context_array(ctx, sizeof(uint32_t));
    list->labels = is_query ? context_array(ctx, sizeof(query_label)) : NULL;
    g_hash_table_insert(is_query ? r->queries : r->facts, (void *)key, list);
    g_ptr_array_add(is_query ? r->ev->queries : r->ev->facts, list);
    return list;
}

static uint32_t note_constant(evidence_reader *r, lrnn_text name) {
    evidence *ev = r->ev;
    const uint32_t constant = lrnn_names_add(&ev->heap, &ev->spellings->constants, name.text, name.length);
    if (constant == LRNN_NONE || !r->reads_facts)
        return constant;
    g_array_set_size(r->last_example, MAX(r->last_example->len, constant + 1));
    uint32_t *last = &g_array_index(r->last_example, uint32_t, constant);
    g_array_index(ev->constant_counts, uint32_t, r->example) += *last != r->example + 1;
    *last = r->example + 1;
    return constant;
}

static uint64_t hash_atom(const listed_atoms *list, const uint32_t *constants, const lrnn_value *value) {
    uint64_t hash = lrnn_mix(0, (uintptr_t)list);
    for (uint32_t i = 0; i < list->arity; i++)
        hash = lrnn_mix(hash, constants[i]);
    for (uint32_t i = 0; value && i < lrnn_size(value->shape); i++)
        hash = lrnn_mix(hash, (union {
                                  double real;
                                  uint64_t bits;
                              }){value->elements[i]}
                                  .bits);
    return lrnn_random_bits(&(lrnn_random){hash});
}

/* An example's facts come before its queries. */
static void check_held_out(evidence_reader *r, const lrnn_chunk *chunk, uint64_t hash, bool is_query) {
    g_array_set_size(r->facts_hashes, MAX(r->facts_hashes->len, r->example + 1));
    uint64_t *facts = &g_array_index(r->facts_hashes, uint64_t, r->example);
    const uint32_t digest[] = {(uint32_t)(*facts + hash), (uint32_t)((*facts + hash) >> 32)};
    if (!is_query)
        *facts += hash;
    else if (!r->validates)
        intern_words(r->ev, &r->trained, digest, 2);
    else if (find_words(&r->trained, digest, 2) != LRNN_NONE)
        lrnn_fail(
            &r->ev->heap.error, LRNN_BAD_INPUT,
            "%s:%u: error: this validation query is not held out: it is also a training query, with the same facts "
            "and target; keep it in one part",
            chunk->name, lrnn_atom_line(r->reader));
}

static void note_atom(evidence_reader *r, const lrnn_chunk *chunk, const lrnn_atom *atom, bool is_query) {
    listed_atoms *list = list_of(r, chunk, atom, is_query);
    const bool is_vector = atom->value && lrnn_size(atom->value->shape) > 1;
    list->has_vectors |= is_vector;
    if (is_query && (atom->has_variables || is_vector || !atom->value) && list->unfit.file == NOWHERE.file)
        list->unfit = place_of_atom(r, chunk);
    if (atom->has_variables)
        return;
    uint32_t words[MOST_TUPLE_WORDS] = {r->example};
    for (uint32_t i = 0; i < atom->arity; i++)
        words[1 + i] = note_constant(r, atom->terms[i].name);
    const uint32_t tuple = intern_words(r->ev, &r->ev->tuples, words, 1 + atom->arity);
    g_array_append_val(list->tuples, tuple);
    if (r->facts_hashes)
        check_held_out(r, chunk, hash_atom(list, words + 1, atom->value), is_query);
    if (is_query) {
        const query_label label = {atom->value ? atom->value->elements[0] : NAN, r->validates};
        g_array_append_val(list->labels, label);
    }
}

/* A query whose target is not known is neither for nor against a rule. */
static bool is_gap(const lrnn_value *target) {
    return target && target->has_gap && lrnn_size(target->shape) == 1;
}

static void note_queries(evidence_reader *r, const lrnn_chunk *chunk) {
    for (const lrnn_atom *atom; (atom = lrnn_next_atom(r->reader));)
        if (!is_gap(atom->value))
            note_atom(r, chunk, atom, true);
}

static void note_example(evidence_reader *r, const lrnn_pairing *pairing, const lrnn_paired_chunk *paired,
                         uint32_t index) {
    const lrnn_chunk *chunk = &paired->chunk;
    const lrnn_statement *example = &chunk->statements.items[index];
    g_array_set_size(r->ev->constant_counts, MAX(r->ev->constant_counts->len, r->example + 1));
    lrnn_read_body(r->reader, chunk, example);
    for (const lrnn_atom *fact; r->reads_facts && (fact = lrnn_next_fact(r->reader));)
        note_atom(r, chunk, fact, false);
    if (pairing->way == LRNN_BY_LABELS) {
        lrnn_read_head(r->reader, chunk, example);
        note_queries(r, chunk);
    }
    for (uint32_t i = index ? paired->ends.items[index - 1] : 0; i < paired->ends.items[index]; i++) {
        lrnn_read_body(r->reader, lrnn_entry_text(paired, i), &paired->queries.statements.items[i]);
        note_queries(r, lrnn_entry_text(paired, i));
    }
    r->example++;
}

/* ---- Files ---- */

static bool is_sound(const evidence *ev) {
    return ev->heap.error.status == LRNN_OK;
}

static bool read_files(evidence_reader *r, const lrnn_data_files *files) {
    lrnn_heap *heap = &r->ev->heap;
    lrnn_pairing pairing;
    lrnn_paired_chunk paired = {0};
    bool has_more = lrnn_open_pairing(&pairing, heap, files);
    while (has_more) {
        lrnn_next_examples(&paired, heap, &pairing);
        for (uint32_t i = 0; i < paired.ends.count && is_sound(r->ev); i++)
            note_example(r, &pairing, &paired, i);
        has_more = paired.ends.count > 0 && is_sound(r->ev);
    }
    const bool is_read = is_sound(r->ev) && lrnn_check_pairing(&pairing);
    lrnn_paired_chunk_free(heap, &paired);
    lrnn_close_pairing(&pairing);
    return is_read;
}

/* So that no output can replace one. */
static void mention_files(context *ctx, const lrnn_data_split *split) {
    const char *const paths[] = {split->train.examples,     split->train.queries, split->validation.examples,
                                 split->validation.queries, split->test.examples, split->test.queries};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (paths[i])
            context_mention(ctx, context_format(ctx, "%s", paths[i]), 0);
}

static bool read_split(evidence_reader *r, const lrnn_data_split *split, const char *path) {
    evidence *ev = r->ev;
    mention_files(ev->ctx, split);
    if (!split->train.examples)
        return lrnn_fail(&ev->heap.error, LRNN_BAD_INPUT, "%s: error: it has no training files of its own", path);
    if (split->validation.examples)
        r->facts_hashes =
            context_own(ev->ctx, g_array_new(false, true, sizeof(uint64_t)), (GDestroyNotify)g_array_unref);
    if (!read_files(r, &split->train))
        return false;
    ev->training_examples = r->example;
    ev->has_validation = r->validates = split->validation.examples != NULL;
    const lrnn_data_files *scored = ev->has_validation ? &split->validation : &split->train;
    ev->scored_file = context_format(ev->ctx, "%s", scored->queries ? scored->queries : scored->examples);
    r->reads_facts = g_strcmp0(split->validation.examples, split->train.examples) != 0;
    r->example = r->reads_facts ? r->example : 0;
    return !ev->has_validation || read_files(r, &split->validation);
}

static void free_evidence(void *object) {
    evidence *ev = object;
    lrnn_names_free(&ev->heap, &ev->spellings->constants);
    LRNN_FREE(&ev->heap, ev->spellings->numbers);
    lrnn_names_free(&ev->heap, &ev->tuples);
    g_free(ev->spellings);
    g_free(ev);
}

GArray *context_zeroed_words(context *ctx) {
    return context_own(ctx, g_array_new(false, true, sizeof(uint32_t)), (GDestroyNotify)g_array_unref);
}

evidence *read_evidence(context *ctx, const char *path, const char *queries) {
    evidence *ev = context_own(ctx, g_new(evidence, 1), free_evidence);
    *ev = (evidence){.ctx = ctx, .spellings = g_new0(lrnn_database, 1), .constant_counts = context_zeroed_words(ctx)};
    ev->spellings->heap = &ev->heap;
    ev->facts = context_list(ctx);
    ev->queries = context_list(ctx);
    evidence_reader r = {
        ev, context_map(ctx), context_map(ctx), g_string_new(NULL), context_zeroed_words(ctx), .reads_facts = true};
    lrnn_data_layout layout = {0};
    const bool is_read = (r.reader = lrnn_reader_new(&ev->heap)) && lrnn_find_data(&layout, &ev->heap, path, queries) &&
                         read_split(&r, &layout.split, path);
    lrnn_data_layout_free(&layout, &ev->heap);
    lrnn_reader_free(r.reader);
    lrnn_names_free(&ev->heap, &r.trained);
    g_string_free(r.key, true);
    g_ptr_array_sort(ev->facts, compare_listed);
    g_ptr_array_sort(ev->queries, compare_listed);
    if (!is_read)
        report_runtime_error(ctx, context_format(ctx, "%s", ev->heap.error.message));
    return is_read ? ev : NULL;
}
