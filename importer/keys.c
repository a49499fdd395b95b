/* Guesses keys and links from the names of columns and from their values. What was declared is left alone.
 *
 * `orders.customer_id` refers to `customers.id`, or to a `customer_id` that is the key of another table. */
#include "steps.h"
#include "text.h"

#include <string.h>

bool index_column(column *c) {
    if (c->is_indexed)
        return c->rows_by_key;
    c->is_indexed = true;
    GHashTable *rows = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        if (!cell_at(c, row) || !g_hash_table_insert(rows, (void *)canonical(cell_at(c, row)), &c->cells->pdata[row])) {
            g_hash_table_unref(rows);
            return false;
        }
    }
    c->rows_by_key = rows;
    return true;
}

uint32_t row_of_key(const column *key, const char *cell) {
    void **found = cell ? g_hash_table_lookup(key->rows_by_key, canonical(cell)) : NULL;
    return found ? (uint32_t)(found - key->cells->pdata) : NO_ROW;
}

void declare_link(column *link, column *key) {
    table *parent = key->table;
    if (link == key)
        fail(NULL, "%s cannot refer to itself", full_name(link));
    if (parent->key && parent->key != key)
        fail(NULL, "%s refers to %s, but the key of that table is '%s'", full_name(link), full_name(key),
             shown(parent->key->name));
    parent->key = key;
    link->parent = parent;
    link->role = link->role == IGNORED ? IGNORED : LINK;
}

/* A first column without a name is the index that pandas and R write. */
bool is_identifier(const column *c) {
    const char *word = word_for(c->name);
    const size_t length = strlen(c->name);
    const bool is_camel = length > 2 && g_ascii_islower(c->name[length - 3]) && c->name[length - 2] == 'I' &&
                          g_ascii_tolower(c->name[length - 1]) == 'd';
    return length == 0 || is_camel || strcmp(word, "id") == 0 || strcmp(word, "unnamed_0") == 0 ||
           g_str_has_prefix(word, "id_") || g_str_has_suffix(word, "_id") || g_str_has_suffix(word, "_key");
}

static bool is_bare_identifier(const column *c) {
    return !*c->name || strcmp(c->folded_name, "id") == 0 || strcmp(c->folded_name, "unnamed: 0") == 0;
}

/* Whether `customer_id` or `customer` speaks of the table `customer` or `customers`. */
static bool is_named_after(const column *c, const table *t) {
    const char *word = word_for(c->name), *name = word_for(t->name);
    size_t length = strlen(word) - (is_identifier(c) && g_str_has_suffix(word, "id") ? strlen("id") : 0);
    length -= length > 0 && word[length - 1] == '_';
    if (length == 0 || strncmp(word, name, length - 1) != 0)
        return false;
    const char *rest = name + length - 1;
    if (*rest == word[length - 1])
        return !rest[1] || strcmp(rest + 1, "s") == 0 || strcmp(rest + 1, "es") == 0;
    return word[length - 1] == 'y' && strcmp(rest, "ies") == 0;
}

static bool is_free(const database *db, const column *c) {
    return c->role == UNDECIDED && c != db->target;
}

static bool starts_with_names(const column *c) {
    return c == column_at(c->table, 0) && c->table->row_count > 0 && cell_at(c, 0) && !is_number(cell_at(c, 0));
}

static bool could_be_key(const database *db, column *c) {
    if (c->table->key)
        return c->table->key == c && index_column(c);
    return is_free(db, c) && (starts_with_names(c) || is_identifier(c)) && index_column(c);
}

static bool mostly_refers_to(const column *c, const column *key) {
    uint32_t filled = 0, found = 0;
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        filled += cell_at(c, row) != NULL;
        found += row_of_key(key, cell_at(c, row)) != NO_ROW;
    }
    return 2 * (uint64_t)found >= filled;
}

/* Of the tables in which a shared name is unique, its owner is the one that it is named after, else the one with the
 * fewest identifiers, since a link table has several, else the longest. */
static uint64_t claim_of(const database *db, const column *key) {
    uint32_t identifiers = 0;
    FOR_EACH (const column, c, key->table->columns)
        identifiers += is_identifier(c);
    const uint64_t is_named = key->table->key == key || is_named_after(key, key->table);
    return is_named << 62 | (uint64_t)(UINT8_MAX - MIN(identifiers, UINT8_MAX)) << 40 |
           (uint64_t)key->table->row_count << 1 | (key->table == db->target->table);
}

static column *owner_of_name(const database *db, const column *c) {
    column *owner = NULL;
    FOR_EACH (const table, t, db->tables) {
        column *key = column_named(t, c->name);
        if (key && could_be_key(db, key) && (!owner || claim_of(db, key) > claim_of(db, owner)))
            owner = key;
    }
    return owner;
}

static column *key_meant_by(const database *db, const column *c) {
    FOR_EACH (const table, t, db->tables) {
        column *key = t == c->table || !is_named_after(c, t) ? NULL : t->key ? t->key : column_named(t, "id");
        if (key && could_be_key(db, key))
            return key;
    }
    const bool is_shared = db->tables->len > 1 && !is_bare_identifier(c);
    return is_shared ? owner_of_name(db, c) : NULL;
}

static void choose_key(const database *db, table *t) {
    FOR_EACH (column, c, t->columns)
        if (!t->key && is_identifier(c) && could_be_key(db, c))
            t->key = c;
    if (!t->key && could_be_key(db, column_at(t, 0)))
        t->key = column_at(t, 0);
}

void infer_keys(database *db) {
    FOR_EACH (table, t, db->tables) {
        FOR_EACH (column, c, t->columns) {
            column *key = is_free(db, c) ? key_meant_by(db, c) : NULL;
            if (key && key != c && mostly_refers_to(c, key))
                declare_link(c, key);
        }
    }
    FOR_EACH (table, t, db->tables) {
        choose_key(db, t);
        if (t->key == db->target || (t->key && t->key->role == IGNORED))
            fail(NULL, "%s is the key of its table, so it cannot be %s", full_name(t->key),
                 t->key == db->target ? "the target" : "ignored");
        if (t->key && t->key->role != LINK)
            t->key->role = KEY;
    }
}
