/* lrnnc import: turns tables, databases, graphs and triples into a data folder with a starter template. */
#include "../compiler/hardship.h"
#include "learn/format.h"
#include "output.h"
#include "read.h"
#include "steps.h"

#include <csv.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LISTED_NAMES = 12 };

static void ignore(database *db, const char *name) {
    if (is_left_out(db, name))
        return;
    table *ignored = db->tables->len > 1 ? table_named(db, name) : NULL;
    if (!ignored) {
        find_column(db, name, "--ignore")->role = IGNORED;
        return;
    }
    g_ptr_array_remove(db->tables, ignored);
    FOR_EACH (const table, t, db->tables)
        FOR_EACH (column, c, t->columns)
            c->role = c->parent == ignored ? IGNORED : c->role;
}

static void link_columns(const database *db, const char *pair) {
    const char *sign = strchr(pair, '=');
    if (!sign)
        fail_usage("--link takes two columns, as in orders.buyer=customers.id");
    column *link = find_column(db, keep_text(pair, (size_t)(sign - pair)), "--link");
    declare_link(link, find_column(db, sign + 1, "--link"));
}

static void choose_target(database *db, const char *name) {
    if (name && db->target)
        db->target->role = IGNORED;
    if (name)
        db->target = find_column(db, name, "--target");
    if (!db->target || !g_ptr_array_find(db->tables, db->target->table, NULL))
        fail_usage("name the column to predict with --target");
    if (db->target->role == LINK || db->target->role == IGNORED)
        db->target->role = UNDECIDED;
}

static void apply_options(database *db, const options *o) {
    for (char **name = o->ignored; name && *name; name++)
        ignore(db, *name);
    for (char **name = o->keys; name && *name; name++) {
        column *key = find_column(db, *name, "--key");
        key->table->key = key;
    }
    for (char **pair = o->links; pair && *pair; pair++)
        link_columns(db, *pair);
    choose_target(db, o->target);
    for (char **name = o->categories; name && *name; name++)
        find_column(db, *name, "--category")->role = CATEGORY;
    const table *top = db->target->table;
    if (o->by && !(db->by = column_named(top, o->by)) && (db->by = find_column(db, o->by, "--by"))->table != top)
        fail(NULL, "--by needs a column of the target's table, '%s'", shown(top->name));
    if (db->by == db->target)
        fail(NULL, "--by cannot be the target");
}

static void require_rows(const database *db) {
    if (db->target->table->row_count == 0)
        fail(db->target->origin->name, "the table has a header but no rows");
}

static void study(database *db) {
    apply_options(db, db->options);
    require_rows(db);
    infer_keys(db);
    resolve_links(db);
    measure_depths(db);
    read_columns(db);
    fit_classes(db);
    drop_copies_of_target(db);
    find_link_tables(db);
    name_predicates(db);
}

static void repeat_import(database *db) {
    follow_recipe(db, db->options->like);
    require_rows(db);
    resolve_links(db);
    measure_depths(db);
    read_columns(db);
    check_categories(db);
}

static void print_names(const char *label, const GPtrArray *names) {
    FOR_EACH (const char, name, names)
        if (name_index < LISTED_NAMES)
            printf("%s%s", name_index == 0 ? label : ", ", name);
    if (names->len > LISTED_NAMES)
        printf(" and %u more", names->len - LISTED_NAMES);
    if (names->len > 0)
        putchar('\n');
}

static void print_summary(const database *db) {
    static const char *const labels[] = {
        [KEY] = "  key: ", [LINK] = "  links: ", [NUMBER] = "  numbers: ", [CATEGORY] = "  categories: "};
    FOR_EACH (const table, t, db->tables) {
        printf("%s: %u rows\n", shown(t->name), t->row_count);
        for (role kind = KEY; kind <= CATEGORY; kind++) {
            GPtrArray *names = new_list();
            FOR_EACH (const column, c, t->columns)
                if (c->role == kind && c != db->target)
                    g_ptr_array_add(names, kind == LINK ? text_of("%s to %s", shown(c->name), shown(c->parent->name))
                                                        : (void *)shown(c->name));
            print_names(labels[kind], names);
        }
    }
    printf("target: %s, ", db->target->predicate);
    if (db->target->role == NUMBER)
        puts("a number");
    else
        print_names("of the classes ", db->target->categories);
}

static void print_cell(const char *text) {
    putchar(',');
    if (text)
        csv_fwrite(stdout, text, strlen(text));
}

/* Each row starts with its line. The numbers of --target are written plainly. */
static void print_table(database *db) {
    const table *t = db->tables->pdata[0];
    if (db->tables->len > 1)
        fail_usage("--print takes one table");
    column *target = db->options->target ? find_column(db, db->options->target, "--target") : NULL;
    if (target && !db->options->categories)
        decide_role(db, db->target = target);
    fputs("line", stdout);
    FOR_EACH (const column, c, t->columns)
        print_cell(c->name);
    const GArray *lines = column_at(t, 0)->origin->lines;
    for (uint32_t row = 0; row < t->row_count; row++) {
        printf("\n%u", lines ? g_array_index(lines, uint32_t, row) : row + 1);
        FOR_EACH (const column, c, t->columns) {
            char number[LRNN_NUMBER_BYTES] = "";
            if (c->numbers && !isnan(c->numbers[row]))
                lrnn_format_real(number, c->numbers[row], sizeof(double));
            print_cell(c->numbers ? number : cell_at(c, row));
        }
    }
    putchar('\n');
}

static void import_tables(database *db) {
    const bool is_new = !db->options->like;
    (is_new ? study : repeat_import)(db);
    stop_on_errors();
    number_classes(db->target);
    name_rows(db);
    split_rows(db);
    avoid_copying(db);
    open_output_folder(db->options->output);
    if (is_new) {
        fit_features(db);
        output template = open_output("template.lrnn");
        write_starter(template.text, db);
        close_output(&template);
        print_summary(db);
    }
    output recipe = open_output("import.ini");
    write_recipe(recipe.text, db);
    close_output(&recipe);
    write_data(db);
    close_output_folder();
}

/* A handler, as GLib exits by itself after --help. */
static void check_standard_output(void) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return;
    fprintf(stderr, "lrnnc import: error: cannot write to standard output: %s\n", g_strerror(errno));
    _Exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
    prepare_for_hardship("lrnnc import");
    atexit(check_standard_output);
    const options *o = read_options(argc, argv);
    if (o->prints) {
        print_table(read_database(o));
    } else {
        check_output_folder(o->output);
        if (!import_triples(o))
            import_tables(read_database(o));
    }
    return 0;
}
