/* Guesses keys and links from the names of columns and from their values. What was declared is left alone.
 *
 * `orders.customer_id` refers to `customers.id`, or to a `customer_id` that is the key of another table. */
#include "import/import.h"

/* ---- Finding a row by its key ---- */

const char *spelling_in(const column *c, const char *cell) {
    return c->keeps_spelling && ends_in_point_zero(cell) ? cell : canonical(cell);
}

/* The indexes of this file map a text to the address of its cell, or to NULL. */
static uint32_t row_of_slot(const column *c, void *const *slot) {
    return slot ? (uint32_t)(slot - c->cells->pdata) : NO_ROW;
}

/* Returns the first row that repeats an earlier one, or NO_ROW. */
static uint32_t index_rows(GHashTable *rows, const column *c) {
    for (uint32_t row = 0; row < c->table->row_count; row++)
        if (cell_at(c, row) &&
            !g_hash_table_insert(rows, (void *)spelling_in(c, cell_at(c, row)), &c->cells->pdata[row]))
            return row;
    return NO_ROW;
}

bool index_column(column *c) {
    if (c->is_indexed)
        return c->rows_by_key;
    c->is_indexed = true;
    g_autoptr(GHashTable) rows = g_hash_table_new(g_str_hash, g_str_equal);
    if (index_rows(rows, c) != NO_ROW) {
        /* 1 and 1.0 may be two keys. */
        c->keeps_spelling = true;
        g_hash_table_remove_all(rows);
        c->keeps_spelling = index_rows(rows, c) == NO_ROW;
        if (!c->keeps_spelling)
            return false;
    }
    c->rows_by_key = g_steal_pointer(&rows);
    return true;
}

static bool names_every_row(column *c) {
    return index_column(c) && g_hash_table_size(c->rows_by_key) == c->table->row_count;
}

static void index_loosely(column *key) {
    key->rows_by_loose_key = new_text_map();
    for (uint32_t row = 0; row < key->table->row_count; row++) {
        if (!cell_at(key, row))
            continue;
        const char *text = loosely(cell_at(key, row));
        const bool is_shared = g_hash_table_contains(key->rows_by_loose_key, text);
        g_hash_table_insert(key->rows_by_loose_key, (void *)text, is_shared ? NULL : &key->cells->pdata[row]);
    }
}

uint32_t row_of_key(column *key, const char *cell) {
    if (!cell || !key->rows_by_key)
        return NO_ROW;
    void **slot = g_hash_table_lookup(key->rows_by_key, spelling_in(key, cell));
    if (slot || means_missing(cell))
        return row_of_slot(key, slot);
    if (!key->rows_by_loose_key)
        index_loosely(key);
    return row_of_slot(key, g_hash_table_lookup(key->rows_by_loose_key, loosely(cell)));
}

bool fits_several_keys(const column *key, const char *cell) {
    return key->rows_by_loose_key && g_hash_table_contains(key->rows_by_loose_key, loosely(cell));
}

/* ---- What the name of a column says ---- */

/* What pandas and R write for the names of rows: a first column without a name, or whole numbers under these names. */
bool is_frame_index(const column *c) {
    static const char *const names[] = {"index", "level_0", "__index_level_0__", "row_names", "rownames", "...1", NULL};
    if (!*c->name || g_str_has_prefix(c->word, "unnamed_0"))
        return true;
    if (c->is_target || !g_strv_contains(names, c->name))
        return false;
    for (uint32_t row = 0; row < c->table->row_count && !c->is_absent; row++)
        if (!cell_at(c, row) || !is_digits(cell_at(c, row)))
            return false;
    return true;
}

bool is_identifier(const column *c) {
    const size_t length = strlen(c->name);
    const bool is_camel = length > 2 && g_ascii_islower(c->name[length - 3]) && c->name[length - 2] == 'I' &&
                          g_ascii_tolower(c->name[length - 1]) == 'd';
    return is_camel || strcmp(c->word, "id") == 0 || g_str_has_prefix(c->word, "id_") ||
           g_str_has_suffix(c->word, "_id") || g_str_has_suffix(c->word, "_key") || is_frame_index(c);
}

/* The words for the tables that a column may be named after: `customer` and `customers` for `customer_id`. */
static GPtrArray *table_words(const column *c) {
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    size_t length = strlen(c->word) - (is_identifier(c) && g_str_has_suffix(c->word, "id") ? strlen("id") : 0);
    length -= length > 0 && c->word[length - 1] == '_';
    static const char *const endings[] = {"", "es", "s"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings) && length > 0; i++)
        g_ptr_array_add(words, g_strdup_printf("%.*s%s", (int)length, c->word, endings[i]));
    if (length > 0 && c->word[length - 1] == 'y')
        g_ptr_array_add(words, g_strdup_printf("%.*sies", (int)length - 1, c->word));
    return words;
}

static bool is_named_after(const column *c, const table *t) {
    g_autoptr(GPtrArray) words = table_words(c);
    return g_ptr_array_find_with_equal_func(words, t->word, g_str_equal, NULL);
}

/* ---- Choosing keys and links ---- */

typedef struct {
    const database *db;
    GHashTable *tables, *columns; /* lists of them, by their word and by their folded name */
    GHashTable *owners;           /* what owner_of_name has found, or NULL, by folded name */
} catalogue;

static void add_to_list(GHashTable *lists, const char *name, void *item) {
    if (!g_hash_table_contains(lists, name))
        g_hash_table_insert(lists, (void *)name, new_list());
    g_ptr_array_add(g_hash_table_lookup(lists, name), item);
}

void declare_link(column *link, column *key) {
    if (link == key)
        return;
    link->refers_to = key;
    link->parent = key->table;
    link->role = link->role == IGNORED ? IGNORED : LINK;
}

static bool is_undecided(const column *c) {
    return c->role == UNDECIDED && !c->is_target;
}

static bool starts_with_names(const column *c) {
    if (c != column_at(c->table, 0) || c->table->row_count == 0 || !cell_at(c, 0) || is_number(cell_at(c, 0)))
        return false;
    /* Numbers may start with NA, or with a slip. */
    const cell_sample sample = sample_cells(c);
    return c->type == DECLARED_TEXT || 2 * sample.numbers <= sample.filled;
}

static bool looks_like_key(column *c) {
    return (c == c->table->key || (is_undecided(c) && (starts_with_names(c) || is_identifier(c)))) &&
           names_every_row(c);
}

static bool could_be_key(column *c) {
    return (!c->table->key || c->table->key == c) && looks_like_key(c);
}

static bool mostly_refers_to(const column *c, column *key) {
    uint32_t filled = 0, found = 0;
    for (uint32_t row = 0; row < c->table->row_count; row++) {
        const bool is_found = row_of_key(key, cell_at(c, row)) != NO_ROW;
        found += is_found;
        filled += is_found || (cell_at(c, row) && !means_missing(cell_at(c, row)));
    }
    return 2 * (uint64_t)found >= filled;
}

/* Of the tables in which a shared name is unique, its owner is the one that it is named after, else the one with the
 * fewest identifiers, since a link table has several, else the longest. */
static uint64_t strength_as_key(const database *db, const column *key) {
    uint32_t identifiers = 0;
    FOR_EACH (const column, c, key->table->columns)
        identifiers += is_identifier(c);
    const uint64_t is_named = key->table->key == key || is_named_after(key, key->table);
    return is_named << 62 | (uint64_t)(UINT8_MAX - MIN(identifiers, UINT8_MAX)) << 40 |
           (uint64_t)key->table->row_count << 1 | (key->table == db->target_table);
}

static column *owner_of_name(const catalogue *all, const char *name) {
    const GPtrArray *namesakes = g_hash_table_lookup(all->columns, name);
    column *owner = g_hash_table_lookup(all->owners, name);
    if (namesakes->len == 1 || (g_hash_table_contains(all->owners, name) && (!owner || could_be_key(owner))))
        return owner;
    owner = NULL;
    FOR_EACH (column, key, namesakes)
        if (could_be_key(key) && (!owner || strength_as_key(all->db, key) > strength_as_key(all->db, owner)))
            owner = key;
    g_hash_table_insert(all->owners, (void *)name, owner);
    return owner;
}

/* `customer_id` means the column of that name or `id`, even if another column is the table's key. */
static column *key_within(const table *t, const column *c) {
    column *const candidates[] = {is_identifier(c) ? column_named(t, c->name) : NULL,
                                  is_identifier(c) || !t->key ? column_named(t, "id") : NULL, t->key};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++)
        if (candidates[i] && looks_like_key(candidates[i]) && mostly_refers_to(c, candidates[i]))
            return candidates[i];
    return NULL;
}

static column *key_meant_by(const catalogue *all, const column *c) {
    g_autoptr(GPtrArray) words = table_words(c);
    FOR_EACH (const char, word, words) {
        const GPtrArray *tables = g_hash_table_lookup(all->tables, word);
        for (guint i = 0; tables && i < tables->len; i++) {
            column *key = tables->pdata[i] == c->table ? NULL : key_within(tables->pdata[i], c);
            if (key)
                return key;
        }
    }
    const bool is_bare = strcmp(c->folded_name, "id") == 0 || is_frame_index(c);
    column *owner = is_bare ? NULL : owner_of_name(all, c->folded_name);
    return owner && owner != c && mostly_refers_to(c, owner) ? owner : NULL;
}

/* What a link refers to names the rows of its table, unless something else does. */
static void adopt_key(const column *link) {
    if (link->role == LINK && !link->parent->key && names_every_row(link->refers_to) && is_undecided(link->refers_to))
        link->parent->key = link->refers_to;
}

static void infer_links(const database *db) {
    const catalogue all = {db, new_text_map(), new_text_map(), new_text_map()};
    FOR_EACH (table, t, db->tables)
        add_to_list(all.tables, t->word, t);
    FOR_EACH_COLUMN (c, db)
        add_to_list(all.columns, c->folded_name, c);
    FOR_EACH_COLUMN (c, db) {
        const bool may_link = c->is_target ? !c->parent && is_identifier(c) : c->role == UNDECIDED;
        column *key = may_link ? key_meant_by(&all, c) : NULL;
        if (key && c->is_target) {
            c->parent = key->table;
        } else if (key) {
            declare_link(c, key);
            adopt_key(c);
        }
    }
}

/* Users know rows by their ids, and not by the index that a data frame has put before those. */
static void choose_key(table *t) {
    FOR_EACH (column, c, t->columns)
        if (!t->key && is_identifier(c) && !is_frame_index(c) && could_be_key(c))
            t->key = c;
    FOR_EACH (column, c, t->columns)
        if (!t->key && is_frame_index(c) && could_be_key(c))
            t->key = c;
    if (!t->key && t->columns->len > 0 && could_be_key(column_at(t, 0)))
        t->key = column_at(t, 0);
}

/* The numbers in a link of several columns name rows, and are no quantities. */
static void settle_parts(const column *joined) {
    FOR_EACH (column, c, joined->parts) {
        const cell_sample sample = sample_cells(c);
        if (is_undecided(c) && 2 * sample.numbers > sample.filled)
            c->role = KEY;
    }
}

static void settle_joined_link(column *link) {
    FOR_EACH (const column, c, link->parts)
        if (c->is_target)
            link->role = IGNORED;
    if (link->role == IGNORED) {
        note(link->origin->name, "the link %s is left out: it holds a target", full_name(link));
        return;
    }
    settle_parts(link);
    settle_parts(link->refers_to);
    if (!link->parent->key && names_every_row(link->refers_to))
        link->parent->key = link->refers_to;
}

/* SQLite lets such a key have gaps. */
static bool is_sound_joined_key(const database *db, column *key) {
    FOR_EACH (const column, c, key->parts)
        if (c->is_target)
            return false;
    return db->options->keys || names_every_row(key);
}

void infer_keys(database *db) {
    FOR_EACH (table, t, db->tables)
        if (t->key && t->key->parts && !is_sound_joined_key(db, t->key))
            t->key = NULL;
    FOR_EACH_COLUMN (c, db)
        adopt_key(c);
    if (db->tables->len > 1)
        infer_links(db);
    FOR_EACH (table, t, db->tables)
        choose_key(t);
    FOR_EACH_COLUMN (c, db)
        if (c->role == LINK && c->parts)
            settle_joined_link(c);
    FOR_EACH (table, t, db->tables) {
        if (t->key && t->key->is_target)
            report_error(NULL, NULL, "%s is the key of its table, so it cannot be a target", full_name(t->key));
        else if (t->key && t->key->role == IGNORED)
            t->key = NULL;
        else if (t->key && t->key->role == UNDECIDED)
            t->key->role = KEY;
        FOR_EACH (const column, c, t->columns)
            if (c->role == LINK && is_undecided(c->refers_to))
                c->refers_to->role = KEY;
    }
}
