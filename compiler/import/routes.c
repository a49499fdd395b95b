/* The routes along links by which a target's row reaches other rows. They form a tree:
 *
 *     forecasts > stores < sales > products
 *
 * A step up (>) leads to the one row that a row refers to, and a step down (<) to all rows that refer to it. From the
 * target's row and from the rows above it, a route may step down to any table, the target's own included. Further on it
 * steps down only to tables that are farther from the target's, or it would soon reach everything.
 *
 * Each link is followed once in each way that these rules allow. It is followed again from other routes while those are
 * few and short. */
#include "import/import.h"

enum { FEW_ROUTES = 24, SHORT_ROUTE = 4, MOST_SIBLINGS = 32, MOST_PRINTED = 40 };

typedef struct {
    database *db;
    bool has_times;
    GHashTable *followed[2]; /* the links, up and down */
} route_search;

static route *add_route(database *db, route *before, const column *link, bool is_down) {
    route *r = NEW(route, 1);
    *r = (route){.before = before, .link = link, .next = new_list(), .is_down = is_down};
    r->table = !link ? db->target_table : is_down ? link->table : link->parent;
    if (before) {
        r->length = before->length + 1;
        r->downs = before->downs + is_down;
        g_ptr_array_add(before->next, r);
    }
    g_ptr_array_add(db->routes, r);
    return r;
}

/* Rows that share a parent through their time are never earlier than each other. */
static bool includes_time(const column *link) {
    const column *time = link->table->time;
    return time && (link == time || (link->parts && g_ptr_array_find(link->parts, time, NULL)));
}

static bool may_step_down(const route_search *search, const route *from, const column *link) {
    if (!search->has_times)
        return leads_to_children(link, from->table) || (link->has_siblings && from->length == 1 && from->link == link);
    if (from->downs > 0)
        return link->table->depth > from->table->depth;
    return from->link != link || !includes_time(link);
}

static void try_step(const route_search *search, route *from, const column *link, bool is_down) {
    const bool is_new = g_hash_table_add(search->followed[is_down], (void *)link);
    const bool fans_out_again = is_down && from->downs > 0 && !from->is_down;
    const bool is_cheap = search->db->routes->len < FEW_ROUTES && from->length < SHORT_ROUTE && !fans_out_again;
    const bool repeats_step = from->link == link && from->is_down == is_down;
    if (is_new || (search->has_times && (from->length <= 1 ? from->downs == 0 || is_cheap : is_cheap && !repeats_step)))
        add_route(search->db, from, link, is_down);
}

/* With a horizon, each route to earlier rows of the target's table has a twin, to those whose targets are known. If
 * there is no such route, the table is one series. */
static void add_routes_to_targets(database *db) {
    const guint count = db->routes->len;
    for (guint i = 0; i < count; i++) {
        const route *r = db->routes->pdata[i];
        if (r->is_down && r->table == db->target_table)
            add_route(db, (route *)r->before, r->link, true)->has_targets = true;
    }
    if (db->routes->len == count)
        add_route(db, db->routes->pdata[0], NULL, true)->has_targets = true;
}

void list_routes(database *db, bool has_times) {
    g_autoptr(GHashTable) up = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) down = g_hash_table_new(NULL, NULL);
    const route_search search = {db, has_times, {up, down}};
    db->routes = new_list();
    add_route(db, NULL, NULL, false);
    FOR_EACH (route, r, db->routes) {
        const bool ends_at_siblings = !has_times && r->is_down && r->link->has_siblings;
        FOR_EACH (const column, link, r->table->links) {
            if (link->table == r->table && !(r->is_down && r->link == link) && !ends_at_siblings)
                try_step(&search, r, link, false);
            if (link->parent == r->table && !ends_at_siblings && may_step_down(&search, r, link))
                try_step(&search, r, link, true);
        }
    }
    if (db->has_times && !isnan(db->horizon))
        add_routes_to_targets(db);
}

/* Without times, an order reads its customer's other orders. It does not read a store's thousands, of which it could
 * take only a sample. Nor does it read any if the table has dates, since some would be later. */
void choose_siblings(const database *db) {
    const table *top = db->target_table;
    FOR_EACH (const column, c, top->columns)
        if (c->is_date && !db->options->has_no_time)
            return;
    FOR_EACH (column, link, top->links) {
        const double fan_out = link->table == top && link->parent != top ? fan_out_of(link) : 0;
        link->has_siblings = fan_out > 1 && fan_out <= MOST_SIBLINGS;
    }
}

double *spread_greatest(const route *r, const double *before) {
    double *values = g_new(double, (gsize)r->table->row_count + 1), greatest = -INFINITY;
    for (uint32_t row = 0; row < r->table->row_count && !r->link; row++)
        greatest = fmax(greatest, before[row]);
    for (uint32_t row = 0; row < r->table->row_count; row++)
        values[row] = greatest;
    for (uint32_t row = 0; r->link && row < r->link->table->row_count; row++) {
        const uint32_t parent = r->link->parent_rows[row];
        if (parent != NO_ROW && r->is_down)
            values[row] = before[parent];
        else if (parent != NO_ROW)
            values[parent] = fmax(values[parent], before[row]);
    }
    return values;
}

/* ---- For people ---- */

static bool has_twin(const column *link) {
    FOR_EACH (const column, other, link->table->links)
        if (other != link && other->table == link->table && other->parent == link->parent)
            return true;
    return false;
}

const char *route_name(const route *r) {
    if (!r->before)
        return shown(r->table->name);
    const char *link = r->link && has_twin(r->link) ? text_of(" by %s", shown(r->link->name)) : "";
    return text_of("%s %c %s%s%s", route_name(r->before), r->is_down ? '<' : '>', shown(r->table->name), link,
                   r->has_targets ? " with known targets" : "");
}

void print_routes(const database *db) {
    uint32_t count = 0;
    FOR_EACH (const route, r, db->routes)
        if (r->before && r->next->len == 0 && count++ < MOST_PRINTED)
            printf("%s  %s\n", count == 1 ? "the model reads these paths:\n" : "", route_name(r));
    if (count > MOST_PRINTED)
        printf("  and %u more\n", count - MOST_PRINTED);
}
