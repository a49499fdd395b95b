/* Reads a folder of the TUDataset collection (Morris et al., 2020) as three tables: graph, node and edge.
 *
 * Each file, such as MUTAG_node_labels.txt, is one column or a few. A row is known only by its line, so a file that
 * loses a line to an error cannot be used at all. */
#include "import/import.h"

typedef enum {
    INDICATOR,
    PAIRS,
    GRAPH_LABELS,
    GRAPH_ATTRIBUTES,
    NODE_LABELS,
    NODE_ATTRIBUTES,
    EDGE_LABELS,
    EDGE_ATTRIBUTES,
    KIND_COUNT
} file_kind;

static const char *const endings[KIND_COUNT] = {
    "_graph_indicator.txt", "_a.txt",           "_graph_labels.txt",   "_graph_attributes.txt", "_node_labels.txt",
    "_node_attributes.txt", "_edge_labels.txt", "_edge_attributes.txt"};

static file_kind kind_of(const char *path) {
    file_kind kind = INDICATOR;
    while (kind < KIND_COUNT && !has_ending(path, endings[kind]))
        kind++;
    return kind;
}

bool is_tudataset(const GPtrArray *files) {
    FOR_EACH (const char, path, files)
        if (kind_of(path) == INDICATOR)
            return true;
    return false;
}

/* The format has none, and one would shift every line. */
static bool refuse_header(const table *file) {
    const column *first = file->row_count > 1 ? column_at(file, 0) : NULL;
    const char *top = first ? cell_at(first, 0) : NULL, *next = first ? cell_at(first, 1) : NULL;
    if (!top || !next || is_number(top) || means_missing(top) || !is_number(next))
        return false;
    report_error(file, place_of(first, 0), "'%s' is no number; a TUDataset file has no header", shown(top));
    return true;
}

/* False if a file that others depend on is bad. A file that is absent, ignored or spoilt stays NULL. */
static bool read_parts(const table *parts[KIND_COUNT], database *db, const GPtrArray *files) {
    const char *paths[KIND_COUNT] = {0};
    bool is_sound = true;
    FOR_EACH (const char, path, files) {
        const file_kind kind = kind_of(path);
        if (kind == KIND_COUNT) {
            if (check_unread_file(db->options, path, "give it a name of the TUDataset format"))
                leave_out_if_ignored(db, path);
        } else if (leave_out_if_ignored(db, path)) {
            continue;
        } else if (paths[kind]) {
            report_error(path, path, "%s is of the same kind; keep one data set in a folder", paths[kind]);
            is_sound = false;
        } else {
            const table *file = read_csv(paths[kind] = path, TUDATASET_FILE, db->options);
            parts[kind] = file && !file->is_damaged && !refuse_header(file) ? file : NULL;
            is_sound &= parts[kind] || kind >= NODE_LABELS;
        }
    }
    return is_sound;
}

/* The numbers of nodes or graphs, less 1. One that is not from 1 to `count` is reported, emptied, and NO_ROW. */
static uint32_t *read_positions(column *c, uint32_t count, const char *what) {
    uint32_t *positions = NEW(uint32_t, c->cells->len);
    for (uint32_t row = 0; row < c->cells->len; row++) {
        const char *cell = cell_at(c, row) ? cell_at(c, row) : "";
        double number = 0;
        if (read_number(&number, cell, '.') && number >= 1 && number <= count && number == (uint32_t)number) {
            positions[row] = (uint32_t)number - 1;
            /* NumPy saves 1 as 1.000000000000000000e+00. */
            if (strchr(cell, '.'))
                c->cells->pdata[row] = (void *)text_of_count((uint32_t)number);
            continue;
        }
        report_error(c->table, place_of(c, row), "there is no %s '%s': they are numbered from 1 to %u", what,
                     shown(cell), count);
        positions[row] = NO_ROW;
        c->cells->pdata[row] = NULL;
    }
    return positions;
}

/* Returns the number of graphs. Without a file that has a line for each, it is the greatest that a node names. */
static uint32_t check_graphs(const table *const parts[KIND_COUNT]) {
    const table *listing = parts[GRAPH_LABELS] ? parts[GRAPH_LABELS] : parts[GRAPH_ATTRIBUTES], *pairs = parts[PAIRS];
    const uint32_t nodes = parts[INDICATOR]->row_count;
    uint32_t count = listing ? listing->row_count : 0;
    const uint32_t *graphs = read_positions(column_at(parts[INDICATOR], 0), listing ? count : nodes, "graph");
    for (uint32_t node = 0; node < nodes; node++)
        count = graphs[node] == NO_ROW ? count : MAX(count, graphs[node] + 1);
    if (pairs->row_count == 0)
        return count;
    const uint32_t *from = read_positions(column_at(pairs, 0), nodes, "node");
    const uint32_t *to = read_positions(column_at(pairs, 1), nodes, "node");
    for (uint32_t row = 0; row < pairs->row_count; row++) {
        const uint32_t first = from[row] == NO_ROW ? NO_ROW : graphs[from[row]];
        const uint32_t second = to[row] == NO_ROW ? NO_ROW : graphs[to[row]];
        if (first != second && first != NO_ROW && second != NO_ROW)
            report_error(pairs, place_of(column_at(pairs, 0), row),
                         "this edge joins two graphs: node %u is in graph %u, and node %u in graph %u; mend it, or %s",
                         from[row] + 1, first + 1, to[row] + 1, second + 1,
                         column_at(parts[INDICATOR], 0)->origin->name);
    }
    return count;
}

/* Adds the file's columns to the table. If there are several, their names are numbered. */
static void attach(table *t, const table *file, const char *name, role kind) {
    if (file && file->row_count != t->row_count) {
        report_error(file, file->columns->len ? column_at(file, 0)->origin->name : file->name,
                     "it has %u lines, for %u %ss", file->row_count, t->row_count, t->name);
        return;
    }
    for (uint32_t i = 0; file && i < file->columns->len; i++) {
        const column *from = column_at(file, i);
        column *c = add_column(t, file->columns->len > 1 ? text_of("%s%s", name, from->name) : name, from->origin);
        c->cells = from->cells;
        c->role = kind;
    }
}

/* With `numbered`, the table gets a key `id` that counts its rows from 1, for links to refer to. */
static table *add_table(database *db, const char *name, uint32_t row_count, const origin *numbered) {
    table *t = new_table(name);
    t->row_count = row_count;
    if (numbered)
        t->key = add_column(t, "id", numbered);
    for (uint32_t row = 0; numbered && row < row_count; row++)
        g_ptr_array_add(t->key->cells, (void *)text_of_count(row + 1));
    if (is_ignored(db->options, name))
        leave_out_table(db, name);
    else
        g_ptr_array_add(db->tables, t);
    return t;
}

static void link_to(const database *db, column *link, const table *parent) {
    if (is_left_out(db, parent->name))
        link->role = IGNORED;
    else
        declare_link(link, parent->key);
}

static void add_tables(database *db, const table *const parts[KIND_COUNT], uint32_t graph_count) {
    const origin *nodes = column_at(parts[INDICATOR], 0)->origin;
    origin *graphs = NEW(origin, 1); /* which have no lines of their own */
    graphs->name = nodes->name;
    table *graph = add_table(db, "graph", graph_count, graphs);
    attach(graph, parts[GRAPH_LABELS], "label", CATEGORY);
    attach(graph, parts[GRAPH_ATTRIBUTES], "value", NUMBER);
    db->target = graph->columns->len > 1 ? column_at(graph, 1) : NULL;
    for (guint i = 2; i < graph->columns->len; i++)
        column_at(graph, i)->role = IGNORED; /* further targets, unless --target picks them */

    table *node = add_table(db, "node", parts[INDICATOR]->row_count, nodes);
    attach(node, parts[INDICATOR], "graph", UNDECIDED);
    link_to(db, column_at(node, 1), graph);
    attach(node, parts[NODE_LABELS], "node_label", CATEGORY);
    attach(node, parts[NODE_ATTRIBUTES], "node_attribute", NUMBER);

    table *edge = add_table(db, "edge", parts[PAIRS]->row_count, NULL);
    attach(edge, parts[PAIRS], "end", UNDECIDED);
    for (uint32_t end = 0; end < 2; end++)
        link_to(db, edge->row_count > 0 ? column_at(edge, end) : add_column(edge, text_of("end%u", end + 1), graphs),
                node);
    attach(edge, parts[EDGE_LABELS], "edge_label", CATEGORY);
    attach(edge, parts[EDGE_ATTRIBUTES], "edge_attribute", NUMBER);
}

bool read_tudataset(database *db, const char *folder, const GPtrArray *files) {
    const table *parts[KIND_COUNT] = {0};
    if (!read_parts(parts, db, files))
        return false;
    const char *lack = NULL;
    if (!parts[INDICATOR] || parts[INDICATOR]->columns->len != 1)
        lack = "NAME_graph_indicator.txt, with the graph of a node on each line";
    else if (!parts[PAIRS] || (parts[PAIRS]->row_count > 0 && parts[PAIRS]->columns->len != 2))
        lack = "NAME_A.txt, with two nodes on each line";
    else if (!parts[GRAPH_LABELS] && !parts[GRAPH_ATTRIBUTES] && !db->options->like && !db->options->targets)
        lack = "NAME_graph_labels.txt or NAME_graph_attributes.txt, unless you give --like or --target";
    if (lack)
        report_error(folder, folder, "a TUDataset needs %s", lack);
    else
        add_tables(db, parts, check_graphs(parts));
    return !lack;
}
