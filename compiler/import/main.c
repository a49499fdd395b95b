/* `lrnnc import`: turns tables, databases, graphs and triples into a data folder with a starter template.
 *
 *     lrnnc import customers.csv orders.csv --target churned --split 80,10,10 -o churn
 *
 * import_tables, near the end of this file, lists the steps in their order. */
#include "import/catalog.h"

#include "base/cleanup.h"
#include "base/format.h"
#include "base/options.h"

#include <csv.h>
#include <errno.h>
#include <stdlib.h>

enum { LONGEST_IMAGE_SIDE = 10000, MOST_LATEST = 1000000000 };

static const char summary[] =
    "Usage: lrnnc import INPUT... -o FOLDER [OPTION...]\n"
    "Turns CSV or TSV tables, a folder of them, an SQLite database, a TUDataset folder or triples into a data folder\n"
    "with a starter template. Name a column as COLUMN or TABLE.COLUMN.\n\n";

static const char example[] = "\nExample:\n"
                              "  lrnnc import customers.csv orders.csv --target churned --split 80,10,10 -o churn\n"
                              "  lrnnc churn/template.lrnn -o model\n"
                              "  ./model train churn -o weights.safetensors\n";

/* ---- The command line ---- */

static void read_shares(options *o, const char *text) {
    g_auto(GStrv) words = g_strsplit_set(text, ",/:", -1);
    double sum = 0;
    o->splits = g_strv_length(words) == UNLABELLED;
    for (int i = 0; i < UNLABELLED && o->splits; i++) {
        char *end;
        sum += o->shares[i] = g_ascii_strtod(words[i], &end);
        o->splits = end != words[i] && !*end && o->shares[i] >= 0;
    }
    if (!o->splits || !isfinite(sum) || o->shares[TRAIN] == 0)
        fail_usage("--split takes the shares of training, validation and test data, such as 80,10,10");
    for (int i = 0; i < UNLABELLED; i++)
        o->shares[i] /= sum;
}

static void read_image_size(options *o, const char *text) {
    g_auto(GStrv) words = g_strsplit(text, "x", -1);
    guint64 height, width;
    if (g_strv_length(words) != 2 || !g_ascii_string_to_unsigned(words[0], 10, 1, LONGEST_IMAGE_SIDE, &height, NULL) ||
        !g_ascii_string_to_unsigned(words[1], 10, 1, LONGEST_IMAGE_SIDE, &width, NULL))
        fail_usage("--image takes a height and a width, such as 28x28");
    o->image_height = (uint32_t)height;
    o->image_width = (uint32_t)width;
}

static void check_combination(const options *o) {
    const bool has_time_options = o->times || o->split_at || o->horizon;
    const bool shapes_tables = o->targets || o->positives || o->by || o->keys || o->links || o->categories ||
                               o->numbers || o->missing || o->keeps_case || o->keeps_scale || o->image_width ||
                               o->texts || o->states_scaled || o->latest || has_time_options || o->has_no_time;
    if (!o->inputs)
        fail_usage("name the files or the folder to import; see lrnnc import --help");
    if (!o->output && !o->prints)
        fail_usage("name the folder to write with -o");
    if (o->like && (shapes_tables || o->splits || o->parts))
        fail_usage("--like repeats the choices of the earlier import, and takes no others and no split");
    if (o->splits && o->parts)
        fail_usage("give --split or --parts, not both");
    if (o->split_at && (o->splits || o->parts))
        fail_usage("give --split-at or %s, not both", o->splits ? "--split" : "--parts");
    if (o->has_no_time && has_time_options)
        fail_usage("--no-time does not go with --time, --split-at or --horizon");
    if (o->keeps_scale && o->states_scaled)
        fail_usage("give --scale or --no-scale, not both");
    if (o->by && o->keeps_one)
        fail_usage("give --by or --one, not both");
    if (o->has_header && o->lacks_header)
        fail_usage("give --header or --no-header, not both");
    if (o->are_triples && (shapes_tables || o->like || o->parts))
        fail_usage("triples take only --split, --seed, -o and the options that say how to read files");
}

/* `list` points to a list that ends with NULL, or to NULL. */
static bool add_to_list(void *list, lrnn_error *error, const char *value) {
    (void)error;
    char ***words = list;
    const guint count = *words ? g_strv_length(*words) : 0;
    *words = g_renew(char *, *words, count + 2);
    (*words)[count] = (char *)value;
    (*words)[count + 1] = NULL;
    return true;
}

#define LIST(field) .each = add_to_list, .user = &o->field

/* Ends the run on bad usage, and after --help. */
static const options *read_options(char *const *words) {
    options *o = NEW(options, 1);
    const char *split = NULL, *seed = NULL, *image = NULL, *decimal = NULL, *order = NULL, *latest = NULL;
    const lrnn_option known[] = {
        {"--output", "FOLDER", "the folder to make", "-o", .text = &o->output},
        {"--target", "COLUMN", "what to predict; once for each target", LIST(targets)},
        {"--positive", "[COLUMN=]CLASS", "which of two classes is 1", LIST(positives)},
        {"--split", "80,10,10", "shares of training, validation and test data", .text = &split},
        {"--time", "COLUMN", "the time of a table's rows; that of the target's is the cut-off", LIST(times)},
        {"--no-time", NULL, "no row comes from the future", .flag = &o->has_no_time},
        {"--split-at", "T1,T2", "training is before T1, and validation before T2", .text = &o->split_at},
        {"--horizon", "30d", "after so long, a target is an input of later rows", .text = &o->horizon},
        {"--latest", "N", "read at most N rows through a link, the latest first", .text = &latest},
        {"--seed", "S", "decides the split; default: 0", .text = &seed},
        {"--parts", "FILE", "a given split: rows of a key and train, validation or test", .text = &o->parts},
        {"--like", "FOLDER", "treat new data as that earlier import did", .text = &o->like},
        {"--by", "COLUMN", "rows that agree in this column form one example", .text = &o->by},
        {"--one", NULL, "keep all rows as one example", .flag = &o->keeps_one},
        {"--key", "COLUMN", "this column names the rows of its table", LIST(keys)},
        {"--link", "COLUMN=COLUMN", "the first refers to the second; or a.x,y=b.u,v", LIST(links)},
        {"--ignore", "NAME", "leave out a column, a table or a file of a folder", LIST(ignored)},
        {"--category", "COLUMN", "this column holds names, even if they are numbers", LIST(categories)},
        {"--number", "COLUMN", "this column holds numbers, whatever its name or type", LIST(numbers)},
        {"--text", "COLUMN", "this column holds words to learn from", LIST(texts)},
        {"--missing", "TEXT", "cells with just this text are empty", LIST(missing)},
        {"--keep-case", NULL, "letter case tells categories apart", .flag = &o->keeps_case},
        {"--scale", NULL, "write numbers in standard deviations from their mean", .flag = &o->states_scaled},
        {"--no-scale", NULL, "the starter too takes numbers as they are", .flag = &o->keeps_scale},
        {"--date-order", "dmy|mdy|ymd", "how dates are written, where that is ambiguous", .text = &order},
        {"--image", "HxW", "the numeric columns are pixels, row by row", .text = &image},
        {"--decimal", "point|comma", "the decimal mark, where it is ambiguous", .text = &decimal},
        {"--encoding", "NAME", "of text files, such as latin1; default: UTF-8", .text = &o->encoding},
        {"--header", NULL, "the first row holds names, even if they are numbers", .flag = &o->has_header},
        {"--no-header", NULL, "the first row is data; columns are named 1, 2, ...", .flag = &o->lacks_header},
        {"--multiline", NULL, "quoted cells may hold lines that look like rows", .flag = &o->spans_lines},
        {"--triples", NULL, "the files are TRAIN [VALIDATION TEST] triples", .flag = &o->are_triples},
        {"--print", NULL, "only print the table as it was read, as plain CSV", .flag = &o->prints},
        {LIST(inputs)},
        {0}};
    if (lrnn_asks_for_help(words)) {
        fputs(summary, stdout);
        lrnn_print_options(stdout, known);
        fputs(example, stdout);
        exit(EXIT_SUCCESS);
    }
    lrnn_error error = {0};
    if (!lrnn_read_command_line(&error, "lrnnc import", known, words))
        fail_usage("%s", error.message);
    refuse_stray_urls(o, words);
    if (seed && !g_ascii_string_to_signed(seed, 10, G_MININT64, G_MAXINT64, &o->seed, NULL))
        fail_usage("--seed takes a whole number, not '%s'", shown(seed));
    if (split)
        read_shares(o, split);
    if (image)
        read_image_size(o, image);
    if (decimal && strcmp(decimal, "point") != 0 && strcmp(decimal, "comma") != 0)
        fail_usage("--decimal takes point or comma");
    o->decimal_mark = !decimal ? 0 : *decimal == 'p' ? '.' : ',';
    if (order && !g_strv_contains((const char *[]){"dmy", "mdy", "ymd", NULL}, order))
        fail_usage("--date-order takes dmy, mdy or ymd");
    o->date_order = order ? *order : 0;
    guint64 rows = 0;
    if (latest && !g_ascii_string_to_unsigned(latest, 10, 1, MOST_LATEST, &rows, NULL))
        fail_usage("--latest takes a positive whole number, not '%s'", shown(latest));
    o->latest = (uint32_t)rows;
    check_combination(o);
    return o;
}

/* ---- Printing ---- */

static void print_names(const char *label, const GPtrArray *names) {
    if (names->len > 0)
        printf("%s%s\n", label, listing(names));
}

static void print_summary(const database *db) {
    static const char *const labels[] = {
        [KEY] = "  key: ",        [LINK] = "  links: ", [NUMBER] = "  numbers: ", [CATEGORY] = "  categories: ",
        [DATETIME] = "  dates: ", [WORDS] = "  texts: "};
    FOR_EACH (const table, t, db->tables) {
        printf("%s: %u rows%s\n", shown(t->name), t->row_count, t->is_implied ? ", implied by links" : "");
        if (t->time)
            printf("  %s: %s\n", t == db->target_table ? "cut-off" : "time", shown(t->time->name));
        else if (t->times)
            puts("  time: that of the rows that it links to");
        for (role kind = KEY; kind <= WORDS; kind++) {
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
    print_routes(db);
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

/* ---- The steps ---- */

/* Decides what each column is, or with --like takes that from the recipe. */
static void read_cells(database *db) {
    if (db->options->like) {
        follow_recipe(db);
    } else {
        empty_missing_cells(db, db->options->missing);
        apply_options(db);
    }
    read_flags(db);
    read_dates(db);
    FOR_EACH_COLUMN (c, db)
        if (c->parts)
            join_cells(c);
    if (!db->options->like)
        infer_keys(db);
    if (!db->options->like && db->target_table)
        imply_tables(db);
    fill_implied_tables(db);
    if (db->target_table && db->target_table->row_count == 0)
        fail(column_at(db->target_table, 0)->origin->name, "the table has a header but no rows");
    resolve_links(db);
    if (db->target_table)
        choose_times(db);
    read_columns(db);
    if (!db->target_table)
        stop_on_errors();
}

/* The steps go on after an error, so that one run reports all. */
static void import_tables(database *db) {
    const bool is_new = !db->options->like;
    db->horizon = NAN;
    read_cells(db);
    if (is_new) {
        fit_classes(db);
        drop_copies_of_targets(db);
        if (!db->has_times) {
            find_link_tables(db);
            choose_siblings(db);
            list_routes(db, false);
        }
        name_predicates(db);
    } else {
        check_categories(db);
    }
    number_classes(db);
    count_every_pair(db);
    name_missing_parents(db);
    name_rows(db);
    release_cells(db);
    group_rows(db);
    split_rows(db);
    if (is_new) {
        mark_training_rows(db);
        fit_features(db);
    }
    stop_on_errors();
    (db->has_times ? group_by_history : avoid_copying)(db);
    open_output_folder(db->options->output);
    if (is_new) {
        write_starter(db);
        print_summary(db);
    }
    write_recipe(db);
    write_data(db);
    close_output_folder();
}

/* It runs at exit, so that it sees the output of --help too. */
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
