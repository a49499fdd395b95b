/* Imports a knowledge graph. The training triples are the evidence and the training queries; held-out ones are only
 * queries, even if the training file has them too. */
#include "output.h"
#include "read.h"
#include "steps.h"
#include "text.h"

#include <string.h>

/* DistMult (Yang et al., 2015), and rules of one step. Those never read the very triple that is asked. */
static const char starter[] = "\n"
                              "entity(E) :- *triple(E,_,_).\n"
                              "entity(E) :- *triple(_,_,E).\n"
                              "relation(R) :- *triple(_,R,_).\n"
                              "holds/3 [transformation=sigmoid]\n"
                              "\n"
                              "% A relation weighs what the vectors of its head and its tail have in common.\n"
                              "{32} @embed_entity(E) :- *entity(E).\n"
                              "{32} @embed_relation(R) :- *relation(R).\n"
                              "{1,32} holds(H,R,T) :- embed_entity(H) * embed_relation(R) * embed_entity(T).\n"
                              "\n"
                              "% Other known triples between the two speak for it or against it.\n"
                              "0 @embed_reverse(R,S) :- *relation(R), *relation(S).\n"
                              "0 @embed_parallel(R,S) :- *relation(R), *relation(S).\n"
                              "holds(H,R,T) :- triple(T,S,H) * embed_reverse(R,S), @neq(H,T). [aggregation=sum]\n"
                              "holds(H,R,T) :- triple(H,S,T) * embed_parallel(R,S), @neq(R,S). [aggregation=sum]\n";

typedef struct {
    GPtrArray *triples; /* as "head,relation,tail" */
    GArray *parts;
    GHashTable *seen, *relations, *relation_words;
    uint32_t leaks;
} graph;

static const char *find_part(const GPtrArray *files, const char *name) {
    static const char *const endings[] = {"txt", "tsv"};
    FOR_EACH (const char, path, files)
        for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
            if (has_ending(path, text_of("/%s.%s", name, endings[i])))
                return path;
    return NULL;
}

static bool find_files(const char *paths[UNLABELLED], const options *o) {
    const GPtrArray *files = o->inputs[1] ? NULL : list_folder(o->inputs[0]);
    if (files && (o->are_triples || !(o->target || o->like)) && (paths[TRAIN] = find_part(files, "train"))) {
        paths[VALIDATION] = find_part(files, "valid") ? find_part(files, "valid") : find_part(files, "dev");
        paths[TEST] = find_part(files, "test");
        return true;
    }
    const guint count = g_strv_length(o->inputs);
    if (o->are_triples && (files || (count != 1 && count != UNLABELLED)))
        fail_usage("--triples takes one file, or three: TRAIN VALIDATION TEST, or a folder with train.txt");
    for (guint i = 0; i < count && o->are_triples; i++)
        paths[i] = o->inputs[i];
    return o->are_triples;
}

/* If the first row names a head, a relation and a tail, puts the columns in that order. */
static bool follow_header(table *t) {
    static const char *const names[3][5] = {
        {"head", "subject", "source"}, {"relation", "predicate", "property", "type"}, {"tail", "object", "target"}};
    void *ordered[3] = {0};
    FOR_EACH (column, c, t->columns)
        for (int i = 0; i < 3 && cell_at(c, 0); i++)
            ordered[i] = g_strv_contains(names[i], folded(cell_at(c, 0))) ? c : ordered[i];
    if (!ordered[0] || !ordered[1] || !ordered[2])
        return false;
    memcpy(t->columns->pdata, ordered, sizeof ordered);
    return true;
}

/* Names are kept as they are spelt, but among a few relations a second spelling is mostly a slip. */
static void check_relation(graph *g, const column *c, uint32_t row) {
    const char *name = cell_at(c, row);
    if (!g_hash_table_add(g->relations, (void *)name))
        return;
    char *word = keep(g_strdup(folded(name)));
    word[strlen(word) - g_str_has_suffix(word, ".")] = '\0';
    const char *alike = g_hash_table_lookup(g->relation_words, word);
    if (alike && strcmp(canonical(alike), canonical(name)) != 0)
        note(place_of(c, row), "'%s' and '%s' are two relations", shown(name), shown(alike));
    g_hash_table_insert(g->relation_words, word, (void *)name);
}

/* A triple counts where it is first read. */
static void read_triples(graph *g, const char *path, part p, const options *o) {
    table *t = parse_csv(read_bytes(path), path, NO_HEADER);
    if (t->columns->len != 3 || t->row_count == 0)
        fail(path, "each row needs a head, a relation and a tail, separated by tabs or commas");
    for (uint32_t row = !o->lacks_header && (follow_header(t) || o->has_header); row < t->row_count; row++) {
        const char *names[3] = {0};
        FOR_EACH (const column, c, t->columns) {
            if (!cell_at(c, row))
                fail(place_of(c, row), "a triple has no empty cell");
            names[c_index] = constant_for(canonical(cell_at(c, row)));
        }
        check_relation(g, column_at(t, 1), row);
        char *triple = keep(g_strjoin(",", names[0], names[1], names[2], NULL));
        const part *earlier = g_hash_table_lookup(g->seen, triple);
        if (earlier) {
            g->leaks += *earlier != p;
            continue;
        }
        static const part parts[] = {TRAIN, VALIDATION, TEST};
        g_hash_table_insert(g->seen, triple, (void *)&parts[p]);
        g_ptr_array_add(g->triples, triple);
        g_array_append_val(g->parts, p);
    }
}

static void split_triples(graph *g, const options *o) {
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(split_item));
    FOR_EACH (const char, triple, g->triples) {
        const split_item item = {0, triple_index, draw_lot(o, triple)};
        g_array_append_val(items, item);
    }
    deal_parts(&g_array_index(g->parts, part, 0), items, o);
}

/* The file is made only if the part has triples. Returns their number. */
static uint32_t write_part(const graph *g, part p, const char *name, const char *before, const char *between) {
    output out = {0};
    uint32_t count = 0;
    FOR_EACH (const char, triple, g->triples) {
        if (g_array_index(g->parts, part, triple_index) != p)
            continue;
        out = count ? out : open_output(name);
        const char *const pieces[] = {count++ ? between : "", before, triple, ")"};
        for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++)
            g_string_append(out.text, pieces[i]);
        flush_output(&out);
    }
    if (count > 0) {
        g_string_append(out.text, ".\n");
        close_output(&out);
    }
    return count;
}

bool import_triples(const options *o) {
    const char *paths[UNLABELLED] = {0};
    if (!find_files(paths, o))
        return false;
    const bool is_given = paths[VALIDATION] || paths[TEST];
    if (is_given && o->splits)
        fail_usage("--split: these triples are split already");
    graph g = {
        new_list(), keep(g_array_new(false, false, sizeof(part))), new_text_map(), new_text_map(), new_text_map(), 0};
    for (int p = TEST; p >= TRAIN; p--)
        if (paths[p])
            read_triples(&g, paths[p], (part)p, o);
    if (g.leaks > 0)
        note(NULL, "%u triples are in several files, and count only as held out", g.leaks);
    if (o->splits)
        split_triples(&g, o);

    open_output_folder(o->output);
    if (write_part(&g, TRAIN, "examples.txt", "triple(", ",\n") == 0)
        fail(paths[TRAIN], "no triple is left for training");
    for (part p = TRAIN; p < UNLABELLED; p++) {
        const char *name = part_file(p, "Queries", is_given || o->splits);
        const uint32_t count = write_part(&g, p, name, "1 holds(", ".\n");
        if (count > 0)
            report_part(name, count);
    }
    output template = open_output("template.lrnn");
    g_string_printf(template.text,
                    "[preset=linear, negatives=8, optimizer=adam, lr=0.03, schedule=cosine, epochs=%d]\n%s",
                    g.triples->len < 20000 ? 30 : 5, starter);
    close_output(&template);
    close_output_folder();
    return true;
}
