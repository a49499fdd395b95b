/* Takes in the tables of a typed source, with what it declares of them. See catalog.h. */
#include "import/catalog.h"

#include "base/format.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { LONGEST_SPELT_BLOB = 32 };

/* ---- Tables ---- */

catalog new_catalog(database *db, const char *place) {
    return (catalog){.db = db, .place = place, .tables = new_text_map(), .foreign_keys = new_list()};
}

bool wants_table(const catalog *source, const char *name, const char *why_not) {
    database *db = source->db;
    /* If there is one table, --ignore with its name means a column. */
    const bool is_lone = source->size == 1 && !db->options->inputs[1];
    const bool is_wanted_here = (is_lone || !is_ignored(db->options, name)) && is_wanted(db, name);
    if (is_wanted_here && why_not)
        note(source->place, "'%s' is left out, since %s", shown(name), why_not);
    if (!is_wanted_here || why_not)
        leave_out_table(db, name);
    return is_wanted_here && !why_not;
}

const origin *origin_in(const catalog *source, const char *table_name) {
    origin *from = NEW(origin, 1);
    from->name = text_of("%s, table %s", source->place, shown(table_name));
    return from;
}

column *declare_column(table *t, const char *name, declared_type type, const origin *from) {
    name = keep(g_utf8_make_valid(name, -1));
    if (column_named(t, name))
        report_error(t, from->name, "two columns are named '%s'; rename one", shown(name));
    column *c = add_column(t, name, from);
    c->type = type;
    return c;
}

/* The one column that stands for them all; NULL if one is not there. */
static column *columns_named(const table *t, const GPtrArray *names) {
    GPtrArray *columns = new_list();
    FOR_EACH (const char, name, names) {
        if (!column_named(t, name))
            return NULL;
        g_ptr_array_add(columns, column_named(t, name));
    }
    return columns->len > 0 ? joined_column(columns) : NULL;
}

void declare_key(table *t, const GPtrArray *names) {
    t->key = columns_named(t, names);
}

void add_table(catalog *source, table *t, const char *problem) {
    if (!problem && t->columns->len == 0)
        problem = "it has no columns";
    if (problem) {
        report_error(t, source->place, "the table '%s' cannot be read: %s; mend it, or name it with --ignore",
                     shown(t->name), problem);
        source->db->lacks_table = true;
        leave_out_table(source->db, t->name);
    } else {
        g_ptr_array_add(source->db->tables, t);
        g_hash_table_insert(source->tables, (void *)t->folded_name, t);
    }
}

void refuse_catalog(const catalog *source, const char *problem) {
    report_error(source->place, source->place, "%s", problem);
    source->db->lacks_table = true;
}

/* ---- Foreign keys ---- */

foreign_key *add_foreign_key(catalog *source, table *child, const char *parent) {
    foreign_key *added = NEW(foreign_key, 1);
    *added = (foreign_key){child, keep(g_strdup(parent)), new_list(), new_list()};
    g_ptr_array_add(source->foreign_keys, added);
    return added;
}

/* Returns why it is left out, or NULL. */
static const char *declare_foreign_key(const catalog *source, const foreign_key *declared) {
    const table *parent = g_hash_table_lookup(source->tables, folded_name(declared->parent));
    if (!parent && declared->columns->len > 1)
        return is_left_out(source->db, declared->parent) ? NULL : "there is no such table";
    column *link = columns_named(declared->child, declared->columns), *key = NULL;
    if (parent)
        key = declared->parent_columns->len > 0 ? columns_named(parent, declared->parent_columns) : parent->key;
    if (!link || link == key)
        return NULL;
    link->is_foreign_key = true;
    if (!parent && is_left_out(source->db, declared->parent))
        link->role = link == declared->child->key || link->role == LINK ? link->role : IGNORED;
    else if (!key)
        return parent ? "it names no column there" : "there is no such table";
    else if (link->role == LINK && link->parent != parent)
        return text_of("'%s' refers to %s already (see --link)", shown(link->name), shown(link->parent->name));
    else
        declare_link(link, key);
    return NULL;
}

void declare_foreign_keys(const catalog *source) {
    FOR_EACH (const foreign_key, declared, source->foreign_keys) {
        const char *problem = declare_foreign_key(source, declared);
        if (problem)
            note(source->place, "the foreign key from %s to %s is left out, since %s", shown(declared->child->name),
                 shown(declared->parent), problem);
    }
}

/* ---- Cells ---- */

const char *spell_real(double number, uint32_t size) {
    char text[LRNN_NUMBER_BYTES];
    if (size == sizeof(double) && fabs(number) < 0x1p63 && number == trunc(number))
        return keep_text(text, (size_t)snprintf(text, sizeof text, "%lld", (long long)number));
    return isnan(number) ? NULL : keep_text(text, lrnn_format_real(text, number, size));
}

const char *spell_decimal(const char *digits, size_t length) {
    if (memchr(digits, '.', length) && !memchr(digits, 'e', length) && !memchr(digits, 'E', length)) {
        while (digits[length - 1] == '0')
            length--;
        length -= digits[length - 1] == '.';
    }
    return trim_cell(digits, length);
}

const char *spell_blob(const void *bytes, size_t length) {
    XXH128_canonical_t hash;
    const unsigned char *spelt = bytes;
    if (length > LONGEST_SPELT_BLOB) {
        XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes, length));
        spelt = hash.digest;
        length = sizeof hash.digest;
    }
    char text[1 + 2 * LONGEST_SPELT_BLOB] = "x";
    for (size_t i = 0; i < 2 * length; i++)
        text[1 + i] = "0123456789abcdef"[i % 2 ? spelt[i / 2] & 15 : spelt[i / 2] >> 4];
    return length > 0 ? keep_text(text, 1 + 2 * length) : NULL;
}

const char *spell_text(const catalog *source, const column *c, const char *bytes, size_t length) {
    if (g_utf8_validate_len(bytes, length, NULL))
        return trim_cell(bytes, length);
    const options *o = source->db->options;
    if (!o->ignored || !(is_ignored(o, c->name) || is_ignored(o, text_of("%s.%s", c->table->name, c->name))))
        report_error(c, place_of(c, c->cells->len), "'%s' %s; mend the cell, or name the column with --ignore",
                     shown(c->name), memchr(bytes, 0, length) ? "holds a zero byte" : "is not UTF-8 text");
    return spell_blob(bytes, length);
}
