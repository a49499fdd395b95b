#include "import/options.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_IMAGE_SIDE = 10000 };

static const char summary[] =
    "Turns CSV or TSV tables, a folder of them, an SQLite database, a TUDataset folder or triples into a data folder\n"
    "with a starter template. Name a column as COLUMN or TABLE.COLUMN.";

static const char example[] = "Example:\n"
                              "  lrnnc import customers.csv orders.csv --target churned --split 80,10,10 -o churn\n"
                              "  lrnnc churn/template.lrnn -o model\n"
                              "  ./model train churn -o weights.safetensors\n";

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

static void refuse_unknown_option(const char *word, const GOptionEntry *entries) {
    const char *name = word + strspn(word, "-");
    lrnn_nearest nearest = {.wanted = keep_text(name, strcspn(name, "="))};
    for (; entries->long_name; entries++)
        lrnn_consider_name(&nearest, entries->long_name, 0);
    if (nearest.name)
        fail_usage("unknown option '%s'; did you mean '--%s'?", shown(word), nearest.name);
    fail_usage("unknown option '%s'; see lrnnc import --help", shown(word));
}

static void check_combination(const options *o) {
    const bool shapes_tables = o->targets || o->positives || o->by || o->keys || o->links || o->categories ||
                               o->numbers || o->missing || o->keeps_case || o->keeps_scale || o->image_width;
    if (!o->inputs[0])
        fail_usage("name the files or the folder to import; see lrnnc import --help");
    if (!o->output && !o->prints)
        fail_usage("name the folder to write with -o");
    if (o->like && (shapes_tables || o->splits || o->parts))
        fail_usage("--like repeats the choices of the earlier import, and takes no others and no split");
    if (o->splits && o->parts)
        fail_usage("give --split or --parts, not both");
    if (o->by && o->keeps_one)
        fail_usage("give --by or --one, not both");
    if (o->has_header && o->lacks_header)
        fail_usage("give --header or --no-header, not both");
    if (o->are_triples && (shapes_tables || o->like || o->parts))
        fail_usage("triples take only --split, --seed, -o and the options that say how to read files");
}

/* The value of an option that has one, or NULL. */
static char *only_value(char **values, const char *option) {
    if (values && values[1])
        fail_usage("%s is given twice, as '%s' and as '%s'; give it once", option, shown(values[0]), shown(values[1]));
    return values ? *(char **)keep(values) : NULL;
}

const options *read_options(int argc, char **argv) {
    options *o = NEW(options, 1);
    struct {
        char **output, **split, **seed, **parts, **like, **by, **image, **decimal, **encoding;
    } given = {0};
    /* Texts are taken as file names, so that their bytes do not depend on the locale, and as lists, since GLib
     * would keep only the last value of an option. */
    const GOptionArg text = G_OPTION_ARG_FILENAME_ARRAY, flag = G_OPTION_ARG_NONE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, text, &given.output, "The folder to make", "FOLDER"},
        {"target", 0, 0, text, &o->targets, "What to predict; once for each target", "COLUMN"},
        {"positive", 0, 0, text, &o->positives, "Which of two classes is 1", "[COLUMN=]CLASS"},
        {"split", 0, 0, text, &given.split, "Shares of training, validation and test data", "80,10,10"},
        {"seed", 0, 0, text, &given.seed, "Decides the split (default: 0)", "S"},
        {"parts", 0, 0, text, &given.parts, "A given split: rows of a key and train, validation or test", "FILE"},
        {"like", 0, 0, text, &given.like, "Treat new data as that earlier import did", "FOLDER"},
        {"by", 0, 0, text, &given.by, "Rows that agree in this column form one example", "COLUMN"},
        {"one", 0, 0, flag, &o->keeps_one, "Keep all rows as one example", NULL},
        {"key", 0, 0, text, &o->keys, "This column names the rows of its table", "COLUMN"},
        {"link", 0, 0, text, &o->links, "The first column refers to the second", "COLUMN=COLUMN"},
        {"ignore", 0, 0, text, &o->ignored, "Leave out a column, a table or a file of a folder", "NAME"},
        {"category", 0, 0, text, &o->categories, "This column holds names, even if they are numbers", "COLUMN"},
        {"number", 0, 0, text, &o->numbers, "This column holds numbers, whatever its name or type", "COLUMN"},
        {"missing", 0, 0, text, &o->missing, "Cells with just this text are empty", "TEXT"},
        {"keep-case", 0, 0, flag, &o->keeps_case, "Letter case tells categories apart", NULL},
        {"no-scale", 0, 0, flag, &o->keeps_scale, "Write numbers as they are", NULL},
        {"image", 0, 0, text, &given.image, "The numeric columns are pixels, row by row", "HxW"},
        {"decimal", 0, 0, text, &given.decimal, "The decimal mark, where it is ambiguous", "point|comma"},
        {"encoding", 0, 0, text, &given.encoding, "Of text files, such as latin1 (default: UTF-8)", "NAME"},
        {"header", 0, 0, flag, &o->has_header, "The first row holds names, even if they are numbers", NULL},
        {"no-header", 0, 0, flag, &o->lacks_header, "The first row is data; columns are named 1, 2, ...", NULL},
        {"multiline", 0, 0, flag, &o->spans_lines, "Quoted cells may hold lines that look like rows", NULL},
        {"triples", 0, 0, flag, &o->are_triples, "The files are TRAIN [VALIDATION TEST] triples", NULL},
        {"print", 0, 0, flag, &o->prints, "Only print the table as it was read, as plain CSV", NULL},
        {0}};
    g_autoptr(GOptionContext) parser = g_option_context_new("INPUT...");
    g_set_prgname("lrnnc import");
    g_option_context_set_summary(parser, summary);
    g_option_context_set_description(parser, example);
    g_option_context_set_ignore_unknown_options(parser, true);
    g_option_context_add_main_entries(parser, entries, NULL);
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--") == 0)
            fail_usage("write a file that starts with '-' as ./-name");
    GError *error = NULL;
    if (!g_option_context_parse(parser, &argc, &argv, &error))
        fail_usage("%s", error->message);
    o->inputs = NEW(char *, argc);
    for (int i = 1; i < argc; i++) {
        if (argv[i][0] == '-' && argv[i][1])
            refuse_unknown_option(argv[i], entries);
        o->inputs[i - 1] = argv[i];
    }
    o->output = only_value(given.output, "-o");
    o->parts = only_value(given.parts, "--parts");
    o->like = only_value(given.like, "--like");
    o->by = only_value(given.by, "--by");
    o->encoding = only_value(given.encoding, "--encoding");
    const char *split = only_value(given.split, "--split"), *seed = only_value(given.seed, "--seed");
    const char *image = only_value(given.image, "--image"), *decimal = only_value(given.decimal, "--decimal");
    if (seed && !g_ascii_string_to_signed(seed, 10, G_MININT64, G_MAXINT64, &o->seed, NULL))
        fail_usage("--seed takes a whole number, not '%s'", shown(seed));
    if (split)
        read_shares(o, split);
    if (image)
        read_image_size(o, image);
    if (decimal && strcmp(decimal, "point") != 0 && strcmp(decimal, "comma") != 0)
        fail_usage("--decimal takes point or comma");
    o->decimal_mark = !decimal ? 0 : *decimal == 'p' ? '.' : ',';
    check_combination(o);
    return o;
}
