/* Writes and reads import.ini, the recipe: the tables, what each column was taken for, and what was fitted to it.
 *
 *     [column 1.2]
 *     name=Age
 *     role=number
 *     predicate=age
 *     mean=38.5
 *
 * With `--like`, new data follows the recipe, and so gets the predicates and the scale that a model was trained on.
 * Groups are numbered, since names may hold any character. */
#include "import/import.h"

#include "data/folder.h"

#include <inttypes.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Version 1 does not say in which format numbers were. Up to version 2, facts are scaled and there are no dates. */
enum { RECIPE_VERSION = 3 };

static const char *const role_names[] = {"undecided", "ignored", "key",  "link", "number",
                                         "category",  "date",    "text", "time"};

static const char *table_group(guint t) {
    return text_of("table %u", t + 1);
}

static const char *column_group(guint t, guint c) {
    return text_of("column %u.%u", t + 1, c + 1);
}

/* ---- Writing ---- */

static void set_text(GKeyFile *file, const char *group, const char *key, const char *text) {
    if (text)
        g_key_file_set_string(file, group, key, text);
}

static void set_flag(GKeyFile *file, const char *group, const char *key, bool flag) {
    if (flag)
        g_key_file_set_boolean(file, group, key, true);
}

static void set_list(GKeyFile *file, const char *group, const char *key, const GPtrArray *texts) {
    if (texts && texts->len > 0)
        g_key_file_set_string_list(file, group, key, (const char **)texts->pdata, texts->len);
}

static const GPtrArray *names_of(const GPtrArray *columns) {
    GPtrArray *names = new_list();
    for (guint i = 0; columns && i < columns->len; i++)
        g_ptr_array_add(names, (void *)((const column *)columns->pdata[i])->name);
    return names;
}

/* A column of whole numbers takes the mark of the table's other numbers. */
static char mark_of_numbers(const table *t) {
    char mark = 0;
    FOR_EACH (const column, c, t->columns) {
        if (c->role == NUMBER && mark && c->decimal_mark && c->decimal_mark != mark)
            return 0;
        mark = c->role == NUMBER && c->decimal_mark ? c->decimal_mark : mark;
    }
    return mark;
}

static void store_column(GKeyFile *file, const char *group, const database *db, const column *c, char table_mark) {
    set_text(file, group, "name", c->name);
    set_text(file, group, "role", role_names[c->role]);
    set_text(file, group, "predicate", c->predicate);
    set_text(file, group, "parent", c->role == LINK ? c->parent->name : NULL);
    set_text(file, group, "refers-to", c->role == LINK && c->refers_to != c->parent->key ? c->refers_to->name : NULL);
    set_flag(file, group, "key", c == c->table->key);
    set_flag(file, group, "end", c == c->table->ends[0] || c == c->table->ends[1]);
    set_flag(file, group, "target", c->is_target);
    guint place;
    if (db->targets->len > 1 && g_ptr_array_find(db->targets, c, &place))
        g_key_file_set_uint64(file, group, "target-number", place + 1);
    set_flag(file, group, "by", c == db->by);
    set_flag(file, group, "keep-spelling", c->role == CATEGORY && c->keeps_spelling);
    set_list(file, group, "parts", names_of(c->parts));
    set_flag(file, group, "siblings", c->has_siblings);
    set_flag(file, group, "dates", c->is_date);
    set_text(file, group, "date-order",
             !c->date_order         ? NULL
             : c->date_order == 'd' ? "dmy"
             : c->date_order == 'm' ? "mdy"
                                    : "ymd");
    set_text(file, group, "time-predicate", c == c->table->time ? c->table->time_predicate : NULL);
    set_text(file, group, "past-predicate", c->past_predicate);
    if (c->role == NUMBER) {
        g_key_file_set_double(file, group, "mean", c->mean);
        g_key_file_set_double(file, group, "scale", c->scale);
        set_flag(file, group, "scaled", c->is_scaled);
    }
    if (c->role == NUMBER || (c == c->table->time && !c->is_date)) {
        const char mark = c->decimal_mark ? c->decimal_mark : table_mark;
        set_text(file, group, "decimal", !mark ? NULL : mark == '.' ? "point" : "comma");
        set_text(file, group, "unit", c->unit ? keep(g_ucs4_to_utf8(&c->unit, 1, NULL, NULL, NULL)) : NULL);
    } else if (c->role == CATEGORY) {
        set_list(file, group, "categories", c->categories);
        set_list(file, group, "labels", c->labels);
        set_flag(file, group, "embedded", c->is_embedded);
    }
}

/* Makes `digest` stand for the text after what it stood for. Recipes and weights store the result, so it is fixed. */
static void digest_text(XXH128_hash_t *digest, const char *text) {
    const XXH128_hash_t both[] = {*digest, XXH3_128bits(text ? text : "", text ? strlen(text) + 1 : 0)};
    *digest = XXH3_128bits(both, sizeof both);
}

/* `position` is that of a number in its table's vector. The figures are rounded as facts are, since their last digits
 * depend on the order of rows. */
static uint64_t digest_column(const column *c, uint32_t position) {
    XXH128_hash_t digest = {0};
    digest_text(&digest, c->table->predicate);
    digest_text(&digest, role_names[c->role]);
    digest_text(&digest, c->predicate ? c->predicate : text_of("%s %u", c->folded_name, position));
    digest_text(&digest, c->role == CATEGORY && c->keeps_spelling ? "as spelt" : NULL);
    if (c->role == LINK)
        digest_text(&digest, text_of("%s %d", c->parent->predicate, c == c->table->ends[0]));
    else if (c->role == NUMBER && !c->is_target)
        digest_text(&digest, text_of("%.6g %.0f", c->scale, round(c->mean / c->scale * 1e6) + 0.0));
    else if (c->role == CATEGORY && c->is_target)
        FOR_EACH (const char, class, c->categories)
            digest_text(&digest, class);
    if (is_numeric_feature(c) && !c->is_scaled && (c->mean != 0 || c->scale != 1))
        digest_text(&digest, "raw");
    if (c == c->table->time)
        digest_text(&digest, c->table->time_predicate);
    return digest.low64;
}

/* Stands for what decides how cells become facts and targets, and for nothing else, such as the order of columns. */
static const char *fingerprint(const database *db) {
    uint64_t sum = db->keeps_case;
    if (!isnan(db->horizon))
        sum += XXH3_64bits(&db->horizon, sizeof db->horizon);
    FOR_EACH (const table, t, db->tables) {
        uint32_t position = 0;
        sum += (uint64_t)t->image_width << 32;
        FOR_EACH (const column, c, t->columns) {
            if (c->role != IGNORED && c->role != KEY)
                sum += digest_column(c, c->role == NUMBER ? position : 0);
            position += c->role == NUMBER && !c->is_target;
        }
    }
    return text_of("%016" PRIx64, sum);
}

static bool is_referred_to(const column *c) {
    FOR_EACH (const column, link, c->table->links)
        if (link->refers_to == c)
            return true;
    return false;
}

static void store_inputs(GKeyFile *file, const database *db) {
    FOR_EACH_VALUE (model_input, input, db->inputs) {
        const char *group = text_of("input %u", input_at + 1);
        set_text(file, group, "predicate", input.predicate);
        set_text(file, group, "table", input.table->name);
        set_text(file, group, "column", input.column);
        g_key_file_set_uint64(file, group, "row-arguments", input.row_arguments);
        set_text(file, group, "value", input.value);
        if (input.scaled) {
            g_key_file_set_double(file, group, "mean", input.scaled->mean);
            g_key_file_set_double(file, group, "scale", input.scaled->scale);
        }
    }
}

static GKeyFile *new_recipe(const database *db) {
    GKeyFile *file = keep(g_key_file_new());
    g_key_file_set_integer(file, "import", "version", RECIPE_VERSION);
    set_flag(file, "import", "one", db->keeps_one);
    set_flag(file, "import", "keep-case", db->keeps_case);
    set_text(file, "import", "starter", db->last_layer);
    set_flag(file, "import", "no-time", db->options->has_no_time);
    set_text(file, "import", "known-predicate", db->known_predicate);
    if (db->known_predicate)
        g_key_file_set_double(file, "import", "horizon", db->horizon);
    char **missing = db->options->missing;
    if (missing)
        g_key_file_set_string_list(file, "import", "missing", (const char **)missing, g_strv_length(missing));
    FOR_EACH (const table, t, db->tables) {
        const char *group = table_group(t_at);
        set_text(file, group, "name", t->name);
        set_text(file, group, "predicate", t->predicate);
        set_text(file, group, "vector", t->vector);
        set_flag(file, group, "implied", t->is_implied);
        if (t->image_width)
            g_key_file_set_uint64(file, group, "image-width", t->image_width);
        const char mark = mark_of_numbers(t);
        guint stored = 0;
        FOR_EACH (const column, c, t->columns)
            if (c->role != IGNORED || c == db->by || c == t->time || c->is_part || is_referred_to(c))
                store_column(file, column_group(t_at, stored++), db, c, mark);
    }
    store_inputs(file, db);
    return file;
}

void write_recipe(const database *db) {
    GKeyFile *file = db->recipe ? db->recipe : new_recipe(db);
    set_text(file, "import", "fingerprint", fingerprint(db));
    write_file(LRNN_RECIPE_FILE, keep(g_key_file_to_data(file, NULL, NULL)));
}

/* ---- Reading ---- */

static const char *recipe_path(const database *db) {
    return keep(g_build_filename(db->options->like, LRNN_RECIPE_FILE, NULL));
}

static void require(const database *db, bool is_sound, const char *group) {
    if (!is_sound)
        fail(recipe_path(db), "[%s] is not as the importer wrote it", group);
}

static const char *get_text(const database *db, const char *group, const char *key) {
    return keep(g_key_file_get_string(db->recipe, group, key, NULL));
}

static bool get_flag(const database *db, const char *group, const char *key) {
    return g_key_file_get_boolean(db->recipe, group, key, NULL);
}

static void restore_fit(const database *db, const char *group, column *c) {
    const char *mark = get_text(db, group, "decimal"), *unit = get_text(db, group, "unit");
    c->decimal_mark = !mark ? 0 : strcmp(mark, "comma") == 0 ? ',' : '.';
    c->unit = unit ? g_utf8_get_char(unit) : 0;
    c->keeps_spelling = get_flag(db, group, "keep-spelling");
    c->mean = g_key_file_get_double(db->recipe, group, "mean", NULL);
    c->scale = g_key_file_get_double(db->recipe, group, "scale", NULL);
    require(db, c->role != NUMBER || (isfinite(c->mean) && c->scale > 0), group);
    c->is_scaled = db->recipe_version < 3 || get_flag(db, group, "scaled");
    c->is_embedded = get_flag(db, group, "embedded");
    c->is_date = get_flag(db, group, "dates");
    const char *order = get_text(db, group, "date-order");
    c->date_order = order ? *order : 0;
    require(db, (c->role != DATETIME || c->is_date) && strchr("dmy", c->date_order), group);
    c->categories = new_list();
    for (char **name = keep(g_key_file_get_string_list(db->recipe, group, "categories", NULL, NULL)); name && *name;
         name++)
        g_ptr_array_add(c->categories, *name);
}

static column *empty_column(table *t, const char *name) {
    column *c = add_column(t, name, column_at(t, 0)->origin);
    g_ptr_array_set_size(c->cells, (gint)t->row_count);
    c->is_absent = true;
    return c;
}

/* NULL unless the group is that of several columns. Each has had its own group before. */
static column *restore_parts(const database *db, const char *group, const table *t) {
    GPtrArray *parts = new_list();
    for (char **name = keep(g_key_file_get_string_list(db->recipe, group, "parts", NULL, NULL)); name && *name;
         name++) {
        require(db, column_named(t, *name), group);
        g_ptr_array_add(parts, column_named(t, *name));
    }
    return parts->len > 1 ? joined_column(parts) : NULL;
}

static column *restore_column(database *db, const char *group, table *t) {
    const char *name = get_text(db, group, "name"), *role_name = get_text(db, group, "role");
    require(db, name && role_name, group);
    column *c = restore_parts(db, group, t);
    c = c ? c : column_named(t, name);
    c = c ? c : empty_column(t, name);
    c->is_target = get_flag(db, group, "target");
    for (c->role = TIME; c->role > UNDECIDED && strcmp(role_name, role_names[c->role]) != 0;)
        c->role--;
    c->predicate = get_text(db, group, "predicate");
    const char *parent = c->role == LINK ? get_text(db, group, "parent") : NULL;
    c->parent = parent ? table_named(db, parent) : NULL;
    require(db, c->role != UNDECIDED && (c->role != LINK || c->parent), group);
    t->key = get_flag(db, group, "key") ? c : t->key;
    db->by = get_flag(db, group, "by") ? c : db->by;
    c->has_siblings = get_flag(db, group, "siblings") && c->role == LINK;
    c->past_predicate = get_text(db, group, "past-predicate");
    if (get_text(db, group, "time-predicate")) {
        t->time = c;
        t->time_predicate = get_text(db, group, "time-predicate");
    }
    if (get_flag(db, group, "end") && c->role == LINK)
        t->ends[t->ends[0] != NULL] = c;
    restore_fit(db, group, c);
    return c;
}

/* The columns get the order that they had, which is that of a vector's elements. Others are dropped. */
static void restore_table(database *db, guint index, table *t) {
    const char *group = table_group(index);
    GPtrArray *columns = new_list();
    t->predicate = get_text(db, group, "predicate");
    t->vector = get_text(db, group, "vector");
    t->image_width = (uint32_t)g_key_file_get_uint64(db->recipe, group, "image-width", NULL);
    t->key = NULL;
    while (g_key_file_has_group(db->recipe, column_group(index, columns->len)))
        g_ptr_array_add(columns, restore_column(db, column_group(index, columns->len), t));
    require(db, t->predicate && !t->ends[0] == !t->ends[1], group);
    t->columns = columns;
}

/* Once all tables have their columns. */
static void restore_links_and_targets(database *db, guint index, table *t) {
    GPtrArray *targets = db->targets;
    FOR_EACH (column, c, t->columns) {
        const char *group = column_group(index, c_at), *key = get_text(db, group, "refers-to");
        if (c->role == LINK)
            c->refers_to = key ? column_named(c->parent, key) : c->parent->key;
        require(db, c->role != LINK || (c->refers_to && !c->parent->ends[0]), group);
        if (!c->is_target)
            continue;
        const guint64 place = MAX(1, g_key_file_get_uint64(db->recipe, group, "target-number", NULL)) - 1;
        const bool is_in_place = (!db->target_table || db->target_table == t) && place < t->columns->len;
        require(db, is_in_place && c->predicate && (c->role == NUMBER || c->role == CATEGORY) && !t->ends[0], group);
        require(db, !c->past_predicate == !db->known_predicate, group);
        g_ptr_array_set_size(targets, (gint)MAX(targets->len, place + 1));
        require(db, !targets->pdata[place], group);
        targets->pdata[place] = c;
        db->target_table = t;
    }
}

static void report_absent(const column *c) {
    report_error(c->table, c->origin->name, "the column '%s' of the earlier import is missing", shown(c->name));
}

/* Row numbers serve as well as the index of a data frame, unless a link refers to that. */
static bool may_be_absent(const column *c) {
    return c->is_target || (c->role == KEY && is_frame_index(c));
}

static void require_columns(const table *t) {
    FOR_EACH (const column, c, t->columns) {
        if (c->is_absent && !may_be_absent(c))
            report_absent(c);
        if (c->role == LINK && c->refers_to->is_absent && may_be_absent(c->refers_to))
            report_absent(c->refers_to);
    }
}

/* Keeps the tables of the recipe, in its order. A single table may have any name. */
static void match_tables(database *db) {
    GPtrArray *tables = new_list();
    guint count = 0;
    for (const char *name; (name = get_text(db, table_group(count), "name")); count++) {
        table *t = get_flag(db, table_group(count), "implied") ? new_implied_table(name)
                   : db->tables->len == 1 && !db->wanted       ? db->tables->pdata[0]
                                                               : table_named(db, name);
        if (t) {
            t->folded_name = folded(name);
            g_ptr_array_add(tables, t);
        } else {
            report_error(name, NULL, "the table '%s' of the earlier import is missing", shown(name));
        }
    }
    if (tables->len < count)
        stop_on_errors();
    db->tables = tables;
}

void load_recipe(database *db) {
    db->recipe = keep(g_key_file_new());
    GError *error = NULL;
    if (!g_key_file_load_from_file(db->recipe, recipe_path(db), G_KEY_FILE_NONE, &error))
        fail(recipe_path(db), "%s", error->message);
    db->recipe_version = g_key_file_get_integer(db->recipe, "import", "version", NULL);
    if (db->recipe_version < 1 || db->recipe_version > RECIPE_VERSION)
        fail(recipe_path(db), "this importer reads only versions 1 to %d", RECIPE_VERSION);
    GHashTable *names = new_text_map();
    guint count = 0;
    for (const char *name; (name = get_text(db, table_group(count), "name")); count++)
        if (!get_flag(db, table_group(count), "implied"))
            g_hash_table_add(names, (void *)folded_name(name));
    db->wanted = g_hash_table_size(names) > 1 ? names : NULL;
}

bool recipe_denies_time(const database *db) {
    return db->recipe && (db->recipe_version < 3 || get_flag(db, "import", "no-time"));
}

void follow_recipe(database *db) {
    db->keeps_one |= get_flag(db, "import", "one");
    db->keeps_case = get_flag(db, "import", "keep-case");
    db->known_predicate = get_text(db, "import", "known-predicate");
    db->horizon = db->known_predicate ? g_key_file_get_double(db->recipe, "import", "horizon", NULL) : NAN;
    require(db, !db->known_predicate || db->horizon >= 0, "import");
    match_tables(db);
    db->targets = new_list();
    FOR_EACH (table, t, db->tables)
        restore_table(db, t_at, t);
    FOR_EACH (table, t, db->tables)
        restore_links_and_targets(db, t_at, t);
    FOR_EACH (const table, t, db->tables)
        require_columns(t);
    const bool has_targets = db->target_table && !g_ptr_array_find(db->targets, NULL, NULL);
    require(db, has_targets && (!db->by || db->by->table == db->target_table), "import");
    empty_missing_cells(db, keep(g_key_file_get_string_list(db->recipe, "import", "missing", NULL, NULL)));
}
