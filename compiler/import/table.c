#include "import/table.h"

#include "base/text.h"
#include "import/text.h"

#include <string.h>

enum { LISTED_COLUMNS = 12 };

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

const char *place_of(const column *c, uint32_t row) {
    if (!c->origin->lines)
        return text_of("%s, row %u", c->origin->name, row + 1);
    return text_of("%s:%u", c->origin->name, g_array_index(c->origin->lines, uint32_t, row));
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

bool is_left_out(const database *db, const char *table_name) {
    return g_hash_table_contains(db->left_out, folded_name(table_name));
}

column *column_named(const table *t, const char *name) {
    return g_hash_table_lookup(t->columns_by_name, folded_name(name));
}

static void refuse_column(const database *db, const char *name, const char *option) {
    lrnn_nearest nearest = {.wanted = name};
    GString *listed = keep(g_string_new(NULL));
    uint32_t count = 0;
    FOR_EACH (table, t, db->tables) {
        FOR_EACH (column, c, t->columns) {
            const char *label = db->tables->len > 1 ? full_name(c) : shown(c->name);
            lrnn_consider_name(&nearest, strchr(name, '.') ? label : shown(c->name), 0);
            if (count++ < LISTED_COLUMNS)
                g_string_append_printf(listed, "%s'%s'", listed->len ? ", " : "", label);
        }
    }
    if (nearest.name)
        report_error(name, NULL, "%s: there is no column '%s'; did you mean '%s'?", option, shown(name), nearest.name);
    else
        report_error(name, NULL, "%s: there is no column '%s', only %s%s", option, shown(name), listed->str,
                     count > LISTED_COLUMNS ? text_of(" and %u more", count - LISTED_COLUMNS) : "");
}

column *find_column(const database *db, const char *name, const char *option) {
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

const char *new_predicate(database *db, const char *name) {
    const char *predicate = name;
    for (uint32_t copy = 2; g_hash_table_contains(db->predicates, predicate); copy++)
        predicate = text_of("%s_%u", name, copy);
    g_hash_table_add(db->predicates, (void *)predicate);
    return predicate;
}
