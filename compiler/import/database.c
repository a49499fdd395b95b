/* Tables and columns: making them, finding them by name, and applying what the options say of them.
 *
 * An option that is wrong, such as --key with a column that is not there, is reported and passed over. */
#include "import/import.h"

#include "base/text.h"

table *new_table(const char *name) {
    table *t = NEW(table, 1);
    *t = (table){.name = keep(g_utf8_make_valid(name, -1)), .columns = new_list(), .columns_by_name = new_text_map()};
    t->folded_name = folded(t->name);
    t->word = word_for(t->name);
    return t;
}

column *add_column(table *t, const char *name, const origin *from) {
    column *c = NEW(column, 1);
    *c = (column){.table = t, .origin = from, .name = name, .folded_name = folded(name), .cells = new_list()};
    c->word = word_for(name);
    g_ptr_array_add(t->columns, c);
    g_hash_table_insert(t->columns_by_name, (void *)c->folded_name, c);
    return c;
}

column *joined_column(const GPtrArray *parts) {
    column *first = parts->pdata[0];
    if (parts->len == 1)
        return first;
    table *t = first->table;
    g_autoptr(GString) text = g_string_new(NULL);
    FOR_EACH (const column, c, parts)
        g_string_append_printf(text, "%s%s", c_at ? "," : "", c->name);
    column *joined = column_named(t, text->str);
    if (joined && joined->parts)
        return joined;
    joined = add_column(t, keep_text(text->str, text->len), first->origin);
    joined->parts = keep(g_ptr_array_copy((GPtrArray *)parts, NULL, NULL));
    joined->role = KEY;
    g_ptr_array_set_size(joined->cells, (gint)t->row_count);
    FOR_EACH (column, c, parts)
        c->is_part = true;
    return joined;
}

/* Commas part the cells, so within one a comma is written as in a URL. */
void join_cells(column *joined) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t row = 0; row < joined->table->row_count; row++) {
        bool is_whole = true;
        g_string_truncate(text, 0);
        FOR_EACH (const column, c, joined->parts) {
            is_whole &= cell_at(c, row) != NULL;
            g_string_append(text, c_at ? "," : "");
            for (const char *at = is_whole ? canonical(cell_at(c, row)) : ""; *at; at++) {
                if (*at == ',' || *at == '%')
                    g_string_append_printf(text, "%%%02X", (unsigned)*at);
                else
                    g_string_append_c(text, *at);
            }
        }
        joined->cells->pdata[row] = is_whole ? keep_text(text->str, text->len) : NULL;
    }
}

const char *place_of_line(const origin *from, uint32_t line) {
    return text_of("%s:%u", from->name, line);
}

const char *place_of(const column *c, uint32_t row) {
    if (!c->origin->lines)
        return text_of("%s, row %u", c->origin->name, row + 1);
    return place_of_line(c->origin, g_array_index(c->origin->lines, uint32_t, row));
}

const char *full_name(const column *c) {
    return text_of("%s.%s", shown(c->table->name), shown(c->name));
}

const char *folded_name(const char *name) {
    return folded(keep(g_utf8_make_valid(name, -1)));
}

table *table_named(const database *db, const char *name) {
    const char *wanted = folded_name(name);
    FOR_EACH (table, t, db->tables)
        if (strcmp(t->folded_name, wanted) == 0)
            return t;
    return NULL;
}

const column *any_time(const database *db) {
    FOR_EACH (const table, t, db->tables)
        if (t->time)
            return t->time;
    return NULL;
}

bool times_are_dates(const database *db) {
    return any_time(db)->is_date;
}

bool is_left_out(const database *db, const char *table_name) {
    return g_hash_table_contains(db->left_out, folded_name(table_name));
}

column *column_named(const table *t, const char *name) {
    return g_hash_table_lookup(t->columns_by_name, folded_name(name));
}

const char *new_predicate(database *db, const char *name) {
    const char *predicate = name;
    for (uint32_t copy = 2; g_hash_table_contains(db->predicates, predicate); copy++)
        predicate = text_of("%s_%u", name, copy);
    g_hash_table_add(db->predicates, (void *)predicate);
    return predicate;
}

/* ---- What the options say ---- */

static void refuse_column(const database *db, const char *name, const char *option) {
    lrnn_nearest nearest = {.wanted = name};
    GPtrArray *labels = new_list();
    FOR_EACH_COLUMN (c, db) {
        const char *label = db->tables->len > 1 ? full_name(c) : shown(c->name);
        lrnn_consider_name(&nearest, strchr(name, '.') ? label : shown(c->name), 0);
        g_ptr_array_add(labels, text_of("'%s'", label));
    }
    if (nearest.name)
        report_error(name, NULL, "%s: there is no column '%s'; did you mean '%s'?", option, shown(name), nearest.name);
    else
        report_error(name, NULL, "%s: there is no column '%s', only %s", option, shown(name), listing(labels));
}

/* The one column that a user means by COLUMN or TABLE.COLUMN; or NULL, after an error that mentions `option`. */
static column *find_column(const database *db, const char *name, const char *option) {
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
        const table *t = table_named(db, keep_text(name, (size_t)(dot - name)));
        if (t && column_named(t, dot + 1))
            return column_named(t, dot + 1);
    }
    column *found = NULL;
    FOR_EACH (table, t, db->tables) {
        column *c = column_named(t, name);
        if (c && found) {
            report_error(name, NULL, "%s: '%s' could be %s or %s", option, shown(name), full_name(found), full_name(c));
            return NULL;
        }
        found = c ? c : found;
    }
    if (!found)
        refuse_column(db, name, option);
    return found;
}

static bool names_a_column(const database *db, const char *name) {
    const char *wanted = folded_name(name);
    FOR_EACH_COLUMN (c, db)
        if (strcmp(c->folded_name, wanted) == 0 ||
            strcmp(text_of("%s.%s", c->table->folded_name, c->folded_name), wanted) == 0)
            return true;
    return false;
}

/* As find_column, but it also takes several columns of one table, as in orders.store,customer. */
static column *find_columns(const database *db, const char *text, const char *option) {
    if (!strchr(text, ',') || names_a_column(db, text))
        return find_column(db, text, option);
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    GPtrArray *parts = new_list();
    for (char **name = names; *name; name++) {
        const table *t = parts->len > 0 ? ((const column *)parts->pdata[0])->table : NULL;
        column *c = t ? column_named(t, *name) : NULL;
        c = c ? c : find_column(db, keep_text(*name, strlen(*name)), option);
        if (c && t && c->table != t)
            report_error(text, NULL, "%s: %s is not in the table '%s'", option, full_name(c), shown(t->name));
        if (!c || (t && c->table != t))
            return NULL;
        g_ptr_array_add(parts, c);
    }
    return joined_column(parts);
}

static guint count_parts(const column *c) {
    return c->parts ? c->parts->len : 1;
}

/* A declared key that --key replaces still names rows, so it is no feature. */
static void choose_key(const database *db, const char *name, GHashTable *chosen) {
    column *key = find_columns(db, name, "--key");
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
    column *link = find_columns(db, keep_text(pair, (size_t)(sign - pair)), "--link");
    column *key = find_columns(db, sign + 1, "--link");
    if (!link || !key)
        return;
    if (link == key)
        report_error(NULL, NULL, "--link: %s cannot refer to itself", full_name(link));
    else if (count_parts(link) != count_parts(key))
        report_error(NULL, NULL, "--link: %s and %s differ in their number of columns", full_name(link),
                     full_name(key));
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
    for (char **name = o->texts; name && *name; name++) {
        column *c = find_column(db, *name, "--text");
        if (c && (c->role != UNDECIDED || c->is_target) && c->role != WORDS)
            report_error(NULL, NULL, "--text: %s has another use already", full_name(c));
        else if (c)
            c->role = WORDS;
    }
}

static void choose_time(const database *db, const char *name) {
    column *c = find_column(db, name, "--time");
    if (c && (c->is_target || c->parts))
        report_error(NULL, NULL, "--time cannot be %s", c->parts ? "several columns" : "the target");
    else if (c && c->table->time && c->table->time != c)
        report_error(NULL, NULL, "--time: a table has one time, so give %s or %s", full_name(c->table->time),
                     full_name(c));
    else if (c)
        c->table->time = c;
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
    for (char **name = o->ignored; name && *name; name++) {
        column *c = is_left_out(db, *name) ? NULL : find_column(db, *name, "--ignore");
        if (c)
            c->role = IGNORED;
    }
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
    for (char **name = o->times; name && *name; name++)
        choose_time(db, *name);
    if (o->by && db->target_table)
        choose_by(db, o->by);
}
