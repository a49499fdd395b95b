/* Applies what the options say of tables and columns. A wrong option is reported and passed over. */
#include "import/steps.h"

#include <string.h>

static void ignore(const database *db, const char *name) {
    column *c = is_left_out(db, name) ? NULL : find_column(db, name, "--ignore");
    if (c)
        c->role = IGNORED;
}

/* A declared key that gives way still names rows, so it is no feature. */
static void choose_key(const database *db, const char *name, GHashTable *chosen) {
    column *key = find_column(db, name, "--key");
    if (!key)
        return;
    column *before = key->table->key;
    if (!g_hash_table_add(chosen, key->table) && before != key)
        report_error(NULL, NULL, "--key: a table has one key, so give %s or %s", full_name(before), full_name(key));
    if (before && before != key && before->role == UNDECIDED && !before->is_target)
        before->role = KEY;
    key->table->key = key;
}

static void link_columns(const database *db, const char *pair, GHashTable *chosen) {
    const char *sign = strchr(pair, '=');
    if (!sign)
        fail_usage("--link takes two columns, as in orders.buyer=customers.id");
    column *link = find_column(db, keep_text(pair, (size_t)(sign - pair)), "--link");
    column *key = find_column(db, sign + 1, "--link");
    if (!link || !key)
        return;
    if (link == key)
        report_error(NULL, NULL, "--link: %s cannot refer to itself", full_name(link));
    else if (!g_hash_table_add(chosen, link) && link->refers_to != key)
        report_error(NULL, NULL, "--link: %s can refer to %s or to %s, not to both", full_name(link),
                     full_name(link->refers_to), full_name(key));
    else
        declare_link(link, key);
}

static void add_target(database *db, column *c) {
    if (!c || c->is_target)
        return;
    if (db->target_table && c->table != db->target_table) {
        report_error(NULL, NULL, "--target: %s is not in the table '%s'; the targets of one import are of one table",
                     full_name(c), shown(db->target_table->name));
        return;
    }
    c->is_target = true;
    db->target_table = c->table;
    g_ptr_array_add(db->targets, c);
}

void choose_targets(database *db) {
    db->targets = new_list();
    for (char **name = db->options->targets; name && *name; name++)
        add_target(db, find_column(db, *name, "--target"));
    if (!db->options->targets)
        add_target(db, db->target);
    else if (db->target && !db->target->is_target)
        db->target->role = IGNORED;
}

void choose_types(const database *db) {
    const options *o = db->options;
    g_autoptr(GHashTable) categories = g_hash_table_new(NULL, NULL);
    for (char **name = o->categories; name && *name; name++) {
        column *c = find_column(db, *name, "--category");
        if (c) {
            c->role = CATEGORY;
            g_hash_table_add(categories, c);
        }
    }
    for (char **name = o->numbers; name && *name; name++) {
        column *c = find_column(db, *name, "--number");
        if (c && g_hash_table_contains(categories, c))
            report_error(NULL, NULL, "name %s with --number or with --category, not with both", full_name(c));
        if (c) {
            c->role = NUMBER;
            c->is_given_as_number = true;
        }
    }
}

static void choose_by(database *db, const char *name) {
    const table *top = db->target_table;
    column *by = column_named(top, name) ? column_named(top, name) : find_column(db, name, "--by");
    if (by && by->table != top)
        report_error(NULL, NULL, "--by needs a column of the target's table, '%s'", shown(top->name));
    else if (by && by->is_target)
        report_error(NULL, NULL, "--by cannot be the target");
    else
        db->by = by;
}

void apply_options(database *db) {
    const options *o = db->options;
    if (!o->targets && !db->target)
        fail_usage("name the column to predict with --target");
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
    for (char **name = o->ignored; name && *name; name++)
        ignore(db, *name);
    choose_targets(db);
    for (char **name = o->keys; name && *name; name++)
        choose_key(db, *name, chosen);
    for (char **pair = o->links; pair && *pair; pair++)
        link_columns(db, *pair, chosen);
    /* A target that is a link keeps its parent, which shows that it holds classes. */
    FOR_EACH (column, target, db->targets)
        if (target->role == LINK || target->role == IGNORED)
            target->role = UNDECIDED;
    choose_types(db);
    if (o->by && db->target_table)
        choose_by(db, o->by);
}
