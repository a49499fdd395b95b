/* Imports a knowledge graph. The training triples are the evidence and the training queries; held-out ones are only
 * queries, even if the training file has them too. */
#include "output.h"
#include "read.h"
#include "steps.h"
#include "text.h"

#include <string.h>

static const char starter[] = "[preset=linear]\n"
                              "\n"
                              "entity(E) :- *triple(E,_,_).\n"
                              "entity(E) :- *triple(_,_,E).\n"
                              "{32} @embed_entity(E) :- *entity(E).\n"
                              "\n"
                              "% A relation weighs what its head and its tail share, and what they offer each other.\n"
                              "{32} @embed_shared(R) :- *triple(_,R,_).\n"
                              "{32} @embed_offered(R) :- *triple(_,R,_).\n"
                              "offer(E) :- {32,32} embed_entity(E).\n"
                              "{1,32} holds(H,R,T) :- embed_entity(H) * embed_shared(R) * embed_entity(T).\n"
                              "{1,32} holds(H,R,T) :- embed_entity(H) * embed_offered(R) * offer(T).\n"
                              "holds/3 [transformation=sigmoid]\n";

typedef struct {
    GPtrArray *triples; /* as "head,relation,tail" */
    GArray *parts;
    GHashTable *seen;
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

static bool is_header(const table *t) {
    static const char *const heads[] = {"head", "subject", "source", NULL};
    static const char *const tails[] = {"tail", "object", "target", NULL};
    const char *head = cell_at(column_at(t, 0), 0), *tail = cell_at(column_at(t, 2), 0);
    return head && tail && g_strv_contains(heads, folded(head)) && g_strv_contains(tails, folded(tail));
}

/* A triple counts where it is first read. */
static void read_triples(graph *g, const char *path, part p, const options *o) {
    const table *t = parse_csv(read_bytes(path), path, o->has_header ? HEADER : NO_HEADER);
    if (t->columns->len != 3 || t->row_count == 0)
        fail(path, "each row needs a head, a relation and a tail, separated by tabs or commas");
    for (uint32_t row = !o->has_header && !o->lacks_header && is_header(t); row < t->row_count; row++) {
        const char *names[3];
        FOR_EACH (const column, c, t->columns) {
            if (!cell_at(c, row))
                fail(place_of(c, row), "a triple has no empty cell");
            names[c_index] = constant_for(canonical(cell_at(c, row)));
        }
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
    graph g = {new_list(), keep(g_array_new(false, false, sizeof(part))), new_text_map(), 0};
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
    g_string_append(template.text, starter);
    close_output(&template);
    close_output_folder();
    return true;
}
