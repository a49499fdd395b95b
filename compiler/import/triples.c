/* Imports a knowledge graph: the row `paris  capital_of  france` becomes the fact triple(paris,capital_of,france) and
 * the query holds(paris,capital_of,france).
 *
 * Only training triples become facts. A held-out triple is only a query, even if the training file has it too. */
#include "import/import.h"

enum { FEW_TRIPLES = 5, MOST_DEPTH = 3 };

#define MOST_WALKS 5e7   /* that an epoch of the starter follows */
#define MOST_SCORES 2e10 /* that it gives to all replacements */

/* Counts, and paths as in NBFNet (Zhu et al., 2021). Vectors for the entities would learn a sparse graph by heart. */
static const char starter[] =
    "#let width = 16\n"
    "holds/3 [restates=triple, transformation=sigmoid]\n"
    "entity(E) :- *triple(E,_,_).\n"
    "entity(E) :- *triple(_,_,E).\n"
    "relation(R) :- *triple(_,R,_).\n"
    "\n"
    "% Counting: the more often a relation has had a head or a tail, the more or less likely it is to have it again.\n"
    "leaving(E,R) :- triple(E,R,_T). [aggregation=sum]\n"
    "reaching(E,R) :- triple(_H,R,E). [aggregation=sum]\n"
    "#for role in [from, to, head, tail, query, answer]: {#width} @embed_#role(R) :- *relation(R).\n"
    "kind(E) :- embed_from(S) * sqrt(leaving(E,S)). [aggregation=sum]\n"
    "kind(E) :- embed_to(S) * sqrt(reaching(E,S)). [aggregation=sum]\n"
    "{1,#width} holds(H,R,T) :- kind(H) * embed_head(R), kind(T) * embed_tail(R).\n"
    "\n"
    "% Paths: the query spreads from its head along other triples. Each further step costs several times as much.\n"
    "layer0(H,R,H) :- embed_query(R), *entity(H).\n"
    "#for k in 1..depth:\n"
    "    #for way in [along, against]: {#width} @embed_#way#k(S) :- *relation(S).\n"
    "    layer#k(H,R,T) :- layer#{k-1}(H,R,X) * embed_along#k(S), *triple(X,S,T). [aggregation=sum]\n"
    "    layer#k(H,R,T) :- layer#{k-1}(H,R,X) * embed_against#k(S), *triple(T,S,X). [aggregation=sum]\n"
    "    {#width,#width} layer#k(H,R,T) :- layer#{k-1}(H,R,T).\n"
    "    layer#k/3 [transformation=tanh]\n"
    "{1,#width} holds(H,R,T) :- layer#depth(H,R,T) * embed_answer(R).\n";

typedef struct {
    GPtrArray *triples; /* as "head,relation,tail" */
    GArray *parts;
    GArray *ends;                           /* the numbers of each triple's head and tail */
    GHashTable *entities;                   /* their numbers, from 1 */
    GHashTable *seen;                       /* the part of each triple */
    GHashTable *relations, *relation_words; /* as they are spelt; and the latest spelling of each folded name */
    uint32_t leaks;                         /* triples that are in several files */
} graph;

/* ---- Finding the files ---- */

/* The part that a file is named after, or UNLABELLED. */
static part part_of_file(const char *path, const options *o) {
    static const char *const names[UNLABELLED][5] = {
        {"train", "training"}, {"valid", "val", "validation", "dev"}, {"test", "testing"}};
    const bool is_text =
        has_ending(path, ".txt") || has_ending(path, ".tsv") || (o->are_triples && has_ending(path, ".csv"));
    part p = TRAIN;
    while (p < UNLABELLED && !(is_text && g_strv_contains(names[p], folded_name(table_name(path)))))
        p++;
    return p;
}

/* Lists of entities and their numbers often lie beside the parts; only other triples would be lost. */
static void check_other_file(const char *path, const options *o) {
    if (columns_in(path) == 3)
        check_unread_file(o, path, "add its triples to the training file");
}

/* False if the folder has no training triples. */
static bool find_parts(const char *paths[UNLABELLED], const GPtrArray *files, const options *o) {
    bool has_training = false;
    FOR_EACH (const char, path, files)
        has_training |= part_of_file(path, o) == TRAIN;
    if (!has_training)
        return false;
    FOR_EACH (const char, path, files) {
        const part p = part_of_file(path, o);
        if (ignored_as(o, path))
            continue;
        if (p == UNLABELLED)
            check_other_file(path, o);
        else if (paths[p])
            report_error(path, path, "%s is the same part; name one of them with --ignore", paths[p]);
        else
            paths[p] = path;
    }
    if (!paths[TRAIN])
        fail_usage("--ignore cannot leave out the training triples");
    return true;
}

static bool find_files(const char *paths[UNLABELLED], const options *o) {
    const GPtrArray *files = o->inputs[1] ? NULL : list_folder(o->inputs[0]);
    if (files && (o->are_triples || !(o->targets || o->like)) && find_parts(paths, files, o))
        return true;
    const guint count = g_strv_length(o->inputs);
    if (o->are_triples && (files || (count != 1 && count != UNLABELLED)))
        fail_usage("--triples takes one file, or three: TRAIN VALIDATION TEST, or a folder with train.txt");
    for (guint i = 0; i < count && o->are_triples; i++)
        paths[i] = o->inputs[i];
    return o->are_triples;
}

/* NULL if the file has no three columns. */
static table *read_file(const char *path, const options *o) {
    table *t = read_csv(path, o->has_header ? HEADER : NO_HEADER, o);
    if (t && t->columns->len == 3)
        return t;
    if (t)
        report_error(t, path,
                     "each row needs a head, a relation and a tail, separated by tabs or commas, not %u cell%s",
                     t->columns->len, t->columns->len == 1 ? "" : "s");
    return NULL;
}

/* ---- Headers ---- */

static bool is_same_row(const table *t, uint32_t row, const char *const cells[3]) {
    FOR_EACH (const column, c, t->columns)
        if (g_strcmp0(cell_at(c, row), cells[c_at]) != 0)
            return false;
    return true;
}

/* Whether a row shares no name with any other row of the files, as a header would. */
static bool stands_alone(table *const files[UNLABELLED], const char *const cells[3]) {
    for (part p = TRAIN; p < UNLABELLED; p++)
        for (uint32_t row = 0; files[p] && row < files[p]->row_count; row++)
            FOR_EACH (const column, c, files[p]->columns)
                if (cell_at(c, row) && g_strv_contains(cells, cell_at(c, row)) && !is_same_row(files[p], row, cells))
                    return false;
    return true;
}

/* Where relations repeat, a first row whose relation does not is likely a header. */
static bool repeats_relations(const table *t) {
    g_autoptr(GHashTable) relations = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t row = 1; row < t->row_count; row++)
        if (cell_at(column_at(t, 1), row))
            g_hash_table_add(relations, (void *)cell_at(column_at(t, 1), row));
    return t->row_count > FEW_TRIPLES && 2 * g_hash_table_size(relations) < t->row_count;
}

/* The first of the cells whose first word is one of those, unless it is numbered as `relation_7` is; else NO_ROW. */
static uint32_t position_of(const char *const cells[3], const char *const *words) {
    for (uint32_t i = 0; i < 3; i++) {
        const char *name = folded(cells[i]);
        if (g_strv_contains(words, keep_text(name, strcspn(name, "_ :"))) && !strpbrk(name, "0123456789"))
            return i;
    }
    return NO_ROW;
}

/* Puts the columns in the order of head, relation and tail. `told` has where the header names each, or NO_ROW. */
static void follow_header(table *t, const char *cells[3], const uint32_t told[3]) {
    const uint32_t relation = told[1] != NO_ROW ? told[1] : 1, first = relation == 0, last = 2 - (relation == 2);
    const bool is_reversed = told[0] == last || told[2] == first;
    const uint32_t order[3] = {is_reversed ? last : first, relation, is_reversed ? first : last};
    void *columns[3];
    const char *names[3];
    for (int i = 0; i < 3; i++) {
        columns[i] = column_at(t, order[i]);
        names[i] = cells[order[i]];
    }
    memcpy(t->columns->pdata, columns, sizeof columns);
    memcpy(cells, names, sizeof names);
}

/* Whether the file has a header, whose cells are then in `cells`. */
static bool find_header(const char *cells[3], table *t, table *const files[UNLABELLED], const options *o) {
    static const char *const words[3][7] = {{"head", "subject", "source"},
                                            {"relation", "predicate", "property", "relationship", "rel", "type"},
                                            {"tail", "object", "target"}};
    if (o->lacks_header || t->row_count == 0)
        return false;
    FOR_EACH (const column, c, t->columns)
        if (!(cells[c_at] = o->has_header ? c->name : cell_at(c, 0)))
            return false;
    const uint32_t told[3] = {position_of(cells, words[0]), position_of(cells, words[1]), position_of(cells, words[2])};
    const bool names_all = told[0] != NO_ROW && told[1] != NO_ROW && told[2] != NO_ROW;
    if (!o->has_header && !names_all) {
        if (!stands_alone(files, cells))
            return false;
        /* `type` is a common relation too. */
        if (told[1] == NO_ROW || strcmp(folded(cells[told[1]]), "type") == 0) {
            if (repeats_relations(t))
                report_error(
                    t, place_of(column_at(t, 0), 0),
                    "this row shares no name with any other, so it may be a header; give --header or --no-header");
            return false;
        }
    }
    follow_header(t, cells, told);
    return true;
}

/* ---- Reading, splitting and writing ---- */

/* Names are kept as they are spelt, but among a few relations a second spelling is mostly a slip. */
static void check_relation(graph *g, const column *c, uint32_t row) {
    const char *name = cell_at(c, row);
    if (!g_hash_table_add(g->relations, (void *)name))
        return;
    char *word = keep(g_strdup(folded(name)));
    word[strlen(word) - g_str_has_suffix(word, ".")] = '\0';
    const char *alike = g_hash_table_lookup(g->relation_words, word);
    if (alike && strcmp(composed(alike), composed(name)) != 0)
        note(place_of(c, row), "'%s' and '%s' are two relations", shown(name), shown(alike));
    g_hash_table_insert(g->relation_words, word, (void *)name);
}

static void add_end(graph *g, const char *name) {
    if (!g_hash_table_contains(g->entities, name))
        g_hash_table_insert(g->entities, (void *)name, GUINT_TO_POINTER(g_hash_table_size(g->entities) + 1));
    const uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(g->entities, name));
    g_array_append_val(g->ends, number);
}

/* A triple counts where it is first read. */
static void add_triples(graph *g, const table *t, part p, const char *const *header) {
    static const char *const places[3] = {"head", "relation", "tail"};
    for (uint32_t row = 0; row < t->row_count; row++) {
        if (header && is_same_row(t, row, header))
            continue;
        const char *names[3] = {0};
        uint32_t count = 0;
        for (; count < 3 && cell_at(column_at(t, count), row); count++)
            names[count] = constant_for(composed(cell_at(column_at(t, count), row)));
        if (count < 3) {
            report_error(t, place_of(column_at(t, count), row),
                         "this row has no %s; complete it, or remove it if it is a %s", places[count],
                         row == 0 ? "title" : "remark");
            continue;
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
        add_end(g, names[0]);
        add_end(g, names[2]);
    }
}

static void read_triples(graph *g, const char *const paths[UNLABELLED], const options *o) {
    table *files[UNLABELLED] = {0};
    const char *headers[UNLABELLED][4] = {0};
    bool has_header[UNLABELLED] = {0};
    for (part p = TRAIN; p < UNLABELLED; p++)
        files[p] = paths[p] ? read_file(paths[p], o) : NULL;
    for (part p = TRAIN; p < UNLABELLED; p++)
        has_header[p] = files[p] && find_header(headers[p], files[p], files, o);
    for (int p = TEST; p >= TRAIN; p--)
        if (files[p])
            add_triples(g, files[p], (part)p, has_header[p] ? headers[p] : NULL);
    stop_on_errors();
}

static void split_triples(graph *g, const options *o) {
    g_autoptr(GArray) items = g_array_sized_new(false, false, sizeof(lrnn_split_item), g->triples->len);
    FOR_EACH (const char, triple, g->triples)
        APPEND(lrnn_split_item, items, {.group = triple_at, .form = triple_at, .lot = draw_lot(o, triple)});
    deal_parts(&g_array_index(g->parts, part, 0), items, o);
}

/* The file is made only if the part has triples. Returns their number. */
static uint32_t write_part(const graph *g, part p, const char *name, const char *before, const char *between) {
    GString *out = NULL;
    uint32_t count = 0;
    FOR_EACH (const char, triple, g->triples) {
        if (g_array_index(g->parts, part, triple_at) != p)
            continue;
        out = count++ == 0 ? open_output(name) : g_string_append(out, between);
        g_string_append(out, before);
        g_string_append(out, triple);
        g_string_append_c(out, ')');
        flush_output_if_full();
    }
    if (out) {
        g_string_append(out, ".\n");
        flush_output();
    }
    return count;
}

/* The longest paths that the starter can afford. A question follows about as many as start from its constant. */
static int affordable_depth(const graph *g) {
    const uint32_t *ends = &g_array_index(g->ends, uint32_t, 0);
    const size_t count = (size_t)g_hash_table_size(g->entities) + 1;
    double *walks = NEW(double, (MOST_DEPTH + 1) * count); /* of each length, from each entity */
    for (int depth = 1; depth <= MOST_DEPTH; depth++) {
        double *longer = walks + depth * count, total = 0;
        for (guint i = 0; i < g->ends->len; i++)
            longer[ends[i]] += depth == 1 ? 1 : (longer - count)[ends[i ^ 1]];
        for (guint i = 0; i < g->ends->len; i++)
            total += longer[ends[i]];
        if (depth > 1 && total > MOST_WALKS)
            return depth - 1;
    }
    return MOST_DEPTH;
}

static void write_template(const graph *g) {
    const bool affords_all = (double)g->ends->len * g_hash_table_size(g->entities) <= MOST_SCORES;
    const guint count = g->triples->len;
    const int epochs = count < 2000 ? 10 : count < 20000 ? 3 : 1;
    write_file("template.lrnn",
               text_of("[preset=linear, negatives=%s, lr=0.03, schedule=cosine, epochs=%d]\n#let depth = %d\n%s",
                       affords_all ? "all" : "64", epochs, affordable_depth(g), starter));
}

bool import_triples(const options *o) {
    const char *paths[UNLABELLED] = {0};
    if (!find_files(paths, o))
        return false;
    const bool is_given = paths[VALIDATION] || paths[TEST];
    if (is_given && o->splits)
        fail_usage("--split: these triples are split already");
    graph g = {.triples = new_list(),
               .parts = keep(g_array_new(false, false, sizeof(part))),
               .ends = keep(g_array_new(false, false, sizeof(uint32_t))),
               .entities = new_text_map(),
               .seen = new_text_map(),
               .relations = new_text_map(),
               .relation_words = new_text_map()};
    read_triples(&g, paths, o);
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
    write_template(&g);
    close_output_folder();
    return true;
}
