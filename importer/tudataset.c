/* Reads a folder of the TUDataset collection (Morris et al., 2020) as three tables: graph, node and edge.
 * Each of its files is a column or a few, and a row is known by its line. */
#include "read.h"
#include "steps.h"

static table *read_part(const GPtrArray *files, const char *ending) {
    FOR_EACH (const char, path, files)
        if (has_ending(path, ending))
            return parse_csv(read_bytes(path), path, NO_HEADER);
    return NULL;
}

/* Several columns are numbered. Returns the first, or NULL if there is no such file. */
static column *attach(table *t, const table *file, const char *name, role kind) {
    if (!file)
        return NULL;
    if (file->row_count != t->row_count)
        fail(column_at(file, 0)->origin->name, "it has %u lines, for %u %ss", file->row_count, t->row_count, t->name);
    const guint first = t->columns->len;
    FOR_EACH (const column, from, file->columns) {
        column *c = add_column(t, file->columns->len > 1 ? text_of("%s%s", name, from->name) : name, from->origin);
        c->cells = from->cells;
        c->role = kind;
    }
    return column_at(t, first);
}

static table *add_table(database *db, const char *name, const table *file) {
    table *t = new_table(name);
    t->row_count = file->row_count;
    g_ptr_array_add(db->tables, t);
    return t;
}

static table *add_numbered_table(database *db, const char *name, const table *file) {
    table *t = add_table(db, name, file);
    t->key = add_column(t, "id", column_at(file, 0)->origin);
    for (uint32_t row = 0; row < t->row_count; row++)
        g_ptr_array_add(t->key->cells, (void *)text_of_count(row + 1));
    return t;
}

bool read_tudataset(database *db, const char *folder) {
    const GPtrArray *files = list_folder(folder);
    const table *owners = read_part(files, "_graph_indicator.txt");
    if (!owners)
        return false;
    const table *pairs = read_part(files, "_a.txt"), *labels = read_part(files, "_graph_labels.txt");
    const table *values = read_part(files, "_graph_attributes.txt");
    if (!pairs || pairs->columns->len != 2)
        fail(folder, "a TUDataset needs NAME_A.txt, with two nodes on each line");
    if (!labels && !values)
        fail(folder, "a TUDataset needs NAME_graph_labels.txt or NAME_graph_attributes.txt");

    table *graph = add_numbered_table(db, "graph", labels ? labels : values);
    db->target = labels ? attach(graph, labels, "label", CATEGORY) : attach(graph, values, "value", NUMBER);
    for (guint i = 2; i < graph->columns->len; i++)
        column_at(graph, i)->role = IGNORED; /* further targets, unless --target picks one */

    table *node = add_numbered_table(db, "node", owners);
    declare_link(attach(node, owners, "graph", UNDECIDED), graph->key);
    attach(node, read_part(files, "_node_labels.txt"), "node_label", CATEGORY);
    attach(node, read_part(files, "_node_attributes.txt"), "node_attribute", NUMBER);

    table *edge = add_table(db, "edge", pairs);
    attach(edge, pairs, "end", UNDECIDED);
    declare_link(column_at(edge, 0), node->key);
    declare_link(column_at(edge, 1), node->key);
    attach(edge, read_part(files, "_edge_labels.txt"), "edge_label", CATEGORY);
    attach(edge, read_part(files, "_edge_attributes.txt"), "edge_attribute", NUMBER);
    return true;
}
