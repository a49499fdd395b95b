/* lrnnc import: turns tables, databases, graphs and triples into a data folder with a starter template. */
#include "base/cleanup.h"
#include "base/format.h"
#include "import/output.h"
#include "import/read.h"
#include "import/steps.h"

#include <csv.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LISTED_NAMES = 12 };

/* The steps go on after an error, so that one run reports all. */
static void read_cells(database *db) {
    if (db->target_table && db->target_table->row_count == 0)
        fail(column_at(db->target_table, 0)->origin->name, "the table has a header but no rows");
    resolve_links(db);
    read_columns(db);
    if (!db->target_table)
        stop_on_errors();
}

static void study(database *db) {
    empty_missing_cells(db, db->options->missing);
    apply_options(db);
    infer_keys(db);
    read_cells(db);
    fit_classes(db);
    drop_copies_of_targets(db);
    find_link_tables(db);
    name_predicates(db);
}

static void repeat_import(database *db) {
    follow_recipe(db, db->options->like);
    read_cells(db);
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
                if (c->role == kind && !c->is_target)
                    g_ptr_array_add(names, kind == LINK ? text_of("%s to %s", shown(c->name), shown(c->parent->name))
                                                        : (void *)shown(c->name));
            print_names(labels[kind], names);
        }
    }
    FOR_EACH (const column, target, db->targets) {
        printf("target: %s, ", target->predicate);
        if (target->role == NUMBER)
            puts("a number");
        else
            print_names("of the classes ", target->categories);
    }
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
    empty_missing_cells(db, db->options->missing);
    choose_targets(db);
    choose_types(db);
    FOR_EACH (column, target, db->targets)
        read_column(db, target);
    stop_on_errors();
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
    number_classes(db);
    count_every_pair(db);
    name_rows(db);
    release_cells(db);
    split_rows(db);
    if (is_new)
        fit_features(db);
    stop_on_errors();
    avoid_copying(db);
    open_output_folder(db->options->output);
    if (is_new) {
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
    watch_for_failures("lrnnc import");
    atexit(check_standard_output);
    const options *o = read_options(argv + (argc > 0));
    if (o->prints) {
        print_table(read_database(o));
    } else {
        check_output_folder(o->output);
        if (!import_triples(o))
            import_tables(read_database(o));
    }
    return 0;
}
