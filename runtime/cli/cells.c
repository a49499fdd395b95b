/* `explain` for a starter template, whose proof is a tree of vectors that tells a user nothing. It lists instead the
 * cells with the greatest effects, by their table, row and column:
 *
 *     effect  table   row  column    value
 *     +0.214  orders  17   delivery  late
 *
 * import.ini names the *inputs*: the predicates whose atoms stand for cells. The effect of such an atom is its value
 * times the query's gradient. For a number the input is its code, which is near 0 for a middling value.
 *
 * With --columns, the importance of a column is how much the sum of its cells' effects varies from query to query. */
#include "cli/tables.h"

#include "base/text.h"
#include "explain/trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_CELLS = 10, MOST_QUERIES = 1000, SHARE_OF_EXAMPLE = 4, FEW_QUERIES = 4, CELL_BYTES = 80 };

/* A column, or with no name a whole table. */
typedef struct {
    const char *table, *name;
    double effect;       /* on the query at hand */
    double sum, squares; /* of those on all queries */
    double importance;
} column_tally;

typedef struct {
    const char *value; /* where to find it: see model_input in the importer; NULL if the predicate is no input */
    uint32_t column, table, row_arguments;
    double mean, scale; /* that its facts were scaled by */
} input;

typedef struct {
    uint32_t atom;
    double effect;
} cell;

typedef struct {
    lrnn_job *job;
    lrnn_heap *heap;
    const lrnn_model *model;
    lrnn_recipe recipe;
    lrnn_table_targets targets;
    input *inputs; /* for each predicate */
    LRNN_ARRAY(column_tally) columns;
    LRNN_ARRAY(lrnn_tracer *) tracers; /* for each member of an ensemble */
    lrnn_question asking;
    lrnn_characters text;
    uint32_t explained;

    /* Of the query at hand. */
    const lrnn_grounder *grounder;
    LRNN_ARRAY(double) numbers;
    LRNN_ARRAY(cell) cells;
    uint32_t element;
    double value;
} cell_explainer;

/* ---- The inputs ---- */

static uint32_t predicate_named(const lrnn_model *model, const char *name) {
    for (uint32_t id = 0; name && id < model->predicate_count; id++)
        if (!model->predicates[id].is_internal && strcmp(model->predicates[id].name, name) == 0)
            return id;
    return LRNN_NONE;
}

static uint32_t find_column(cell_explainer *x, const char *table, const char *name) {
    for (uint32_t i = 0; i < x->columns.count; i++) {
        const column_tally *known = &x->columns.items[i];
        if (strcmp(known->table, table) == 0 &&
            (name && known->name ? strcmp(known->name, name) == 0 : name == known->name))
            return i;
    }
    return LRNN_PUSH(x->heap, x->columns, (column_tally){.table = table, .name = name}) ? x->columns.count - 1 : 0;
}

static double number_at(const cell_explainer *x, const lrnn_recipe_line *line, const char *key, double otherwise) {
    const char *text = lrnn_recipe_value(&x->recipe, line, key);
    double number;
    return text && lrnn_scan_number(&number, text, NULL) != text ? number : otherwise;
}

/* False unless the model has the starter's last layer and some of its inputs. */
static bool find_inputs(cell_explainer *x) {
    const lrnn_recipe *recipe = &x->recipe;
    bool is_starter = false;
    x->inputs = lrnn_allocate(x->heap, x->model->predicate_count * sizeof *x->inputs);
    for (const lrnn_recipe_line *line = recipe->lines.items;
         x->inputs && line < recipe->lines.items + recipe->lines.count; line++) {
        is_starter |= strcmp(line->key, "starter") == 0 && predicate_named(x->model, line->value) != LRNN_NONE;
        if (strcmp(line->key, "row-arguments") != 0)
            continue;
        const uint32_t predicate = predicate_named(x->model, lrnn_recipe_value(recipe, line, "predicate"));
        const char *table = lrnn_recipe_value(recipe, line, "table"), *name = lrnn_recipe_value(recipe, line, "column");
        const char *value = lrnn_recipe_value(recipe, line, "value");
        if (predicate == LRNN_NONE || !table || !name)
            continue;
        input *own = &x->inputs[predicate];
        *own =
            (input){value ? value : "", .mean = number_at(x, line, "mean", 0), .scale = number_at(x, line, "scale", 1)};
        own->table = find_column(x, table, NULL);
        own->column = find_column(x, table, name);
        own->row_arguments =
            (uint32_t)fmax(0, fmin(number_at(x, line, line->key, 0), x->model->predicates[predicate].arity));
    }
    return is_starter && x->columns.count > 0 && x->heap->error.status == LRNN_OK;
}

/* ---- Effects ---- */

/* Leaves an atom's value in `numbers`, and room for its gradient. Returns its size, or 0. */
static uint32_t read_value(cell_explainer *x, const lrnn_tracer *tracer, uint32_t atom) {
    const lrnn_probe probe = lrnn_probe_atom(tracer, atom);
    const uint32_t size = probe == LRNN_NONE ? 0 : lrnn_probe_size(tracer, probe);
    if (size == 0 || !LRNN_RESERVE(x->heap, x->numbers, 2 * (size_t)size))
        return 0;
    lrnn_probe_value(x->numbers.items, tracer, probe);
    return size;
}

static double effect_of(cell_explainer *x, uint32_t atom) {
    double effect = 0;
    for (uint32_t member = 0; member < x->tracers.count; member++) {
        const lrnn_tracer *tracer = x->tracers.items[member];
        const uint32_t size = read_value(x, tracer, atom);
        if (size > 0)
            lrnn_probe_gradient(x->numbers.items + size, tracer, lrnn_probe_atom(tracer, atom));
        for (uint32_t e = 0; e < size; e++)
            effect += x->numbers.items[e] * x->numbers.items[size + e];
    }
    return effect / x->tracers.count;
}

/* Goes forward, and then backward from the element that was asked for, or else from the largest. */
static bool trace_query(cell_explainer *x, uint32_t query) {
    const lrnn_parameters *parameters = x->job->instance->parameters;
    const uint32_t size = lrnn_size(x->model->predicates[lrnn_view_atom(x->grounder, query).predicate].shape);
    const uint32_t asked = x->job->options.explain.limits.element;
    if (asked > size)
        return lrnn_fail(&x->heap->error, LRNN_BAD_INPUT, "there is no element %u: the query has %u", asked, size);
    if (!LRNN_RESERVE(x->heap, x->numbers, 2 * (size_t)size))
        return false;
    double *means = memset(x->numbers.items + size, 0, size * sizeof *means);
    for (uint32_t member = 0; member < x->tracers.count; member++) {
        lrnn_tracer *tracer = x->tracers.items[member];
        if (!lrnn_trace(tracer, x->grounder, lrnn_member_values(parameters, member), parameters->count, query))
            return false;
        read_value(x, tracer, query);
        for (uint32_t e = 0; e < size; e++)
            means[e] += x->numbers.items[e] / x->tracers.count;
    }
    x->element = asked ? asked - 1 : 0;
    for (uint32_t e = 0; e < size && !asked; e++)
        x->element = means[e] > means[x->element] ? e : x->element;
    x->value = means[x->element];
    for (uint32_t e = 0; e < size; e++)
        means[e] = e == x->element;
    for (uint32_t member = 0; member < x->tracers.count; member++)
        if (!lrnn_trace_backward(x->tracers.items[member], means))
            return false;
    return true;
}

static bool weigh_cells(cell_explainer *x, uint32_t query) {
    if (!trace_query(x, query))
        return false;
    const lrnn_words *atoms = lrnn_traced_atoms(x->tracers.items[0]);
    x->cells.count = 0;
    for (uint32_t i = 0; i < x->columns.count; i++)
        x->columns.items[i].effect = 0;
    for (uint32_t i = 0; i < atoms->count; i++) {
        const input *own = &x->inputs[lrnn_view_atom(x->grounder, atoms->items[i]).predicate];
        const double effect = own->value ? effect_of(x, atoms->items[i]) : 0;
        if (effect == 0)
            continue;
        x->columns.items[own->column].effect += effect;
        x->columns.items[own->table].effect += effect;
        if (!LRNN_PUSH(x->heap, x->cells, (cell){atoms->items[i], effect}))
            return false;
    }
    for (column_tally *column = x->columns.items; column < x->columns.items + x->columns.count; column++) {
        column->sum += column->effect;
        column->squares += column->effect * column->effect;
    }
    return x->heap->error.status == LRNN_OK;
}

/* ---- One query ---- */

enum { TABLE, ROW, COLUMN, VALUE, FIELD_COUNT };

typedef struct {
    char fields[FIELD_COUNT][CELL_BYTES];
} cell_words;

/* Cut short, and safe for a terminal. */
static void append_text(char field[CELL_BYTES], const char *text) {
    size_t at = strlen(field), left = strlen(text);
    for (size_t bytes; left > 0; text += bytes, left -= bytes) {
        bytes = lrnn_character_bytes(text, left);
        const bool is_plain = bytes > 0 && (unsigned char)*text >= ' ';
        bytes += bytes == 0;
        if (at + bytes >= CELL_BYTES)
            break;
        memcpy(field + at, is_plain ? text : "?", bytes);
        at += bytes;
    }
    field[at] = '\0';
}

static void append_constant(char field[CELL_BYTES], cell_explainer *x, uint32_t constant) {
    append_text(field, *field ? "," : "");
    if (lrnn_unescape_cell(&x->text, x->heap, lrnn_constant_name(x->grounder, constant)))
        append_text(field, x->text.items);
}

static cell_words words_for(cell_explainer *x, uint32_t atom) {
    const lrnn_atom_view view = lrnn_view_atom(x->grounder, atom);
    const input *own = &x->inputs[view.predicate];
    cell_words words = {0};
    append_text(words.fields[TABLE], x->columns.items[own->column].table);
    append_text(words.fields[COLUMN], x->columns.items[own->column].name);
    for (uint32_t i = 0; i < own->row_arguments; i++)
        append_constant(words.fields[ROW], x, view.constants[i]);
    const bool is_code = strcmp(own->value, "input") == 0 && view.first_grounding != LRNN_NONE;
    if (is_code && x->model->rules[lrnn_view_grounding(x->grounder, view.first_grounding).rule].visible_count > 0)
        atom = lrnn_view_grounding(x->grounder, view.first_grounding).body[0];
    if (strcmp(own->value, "argument") == 0 && own->row_arguments < x->model->predicates[view.predicate].arity)
        append_constant(words.fields[VALUE], x, view.constants[own->row_arguments]);
    else if (strcmp(own->value, "empty") == 0)
        append_text(words.fields[VALUE], "(empty)");
    else if (*own->value && read_value(x, x->tracers.items[0], atom) == 1)
        snprintf(words.fields[VALUE], CELL_BYTES, "%.7g", *x->numbers.items * own->scale + own->mean);
    return words;
}

static int count_characters(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += !lrnn_continues_character(*text);
    return count;
}

static void print_words(const cell_words *words, const int widths[FIELD_COUNT]) {
    const int last = *words->fields[VALUE] ? VALUE : COLUMN;
    for (int i = 0; i <= last; i++)
        printf("  %s%*s", words->fields[i], i < last ? widths[i] - count_characters(words->fields[i]) : 0, "");
    putchar('\n');
}

static int strongest_first(const void *a, const void *b) {
    const cell *first = a, *second = b;
    if (fabs(first->effect) != fabs(second->effect))
        return fabs(first->effect) > fabs(second->effect) ? -1 : 1;
    return first->atom < second->atom ? -1 : 1;
}

static void print_cells(cell_explainer *x, const char *query) {
    const lrnn_table_target *target = lrnn_target_of(&x->targets, query);
    printf("%s%s = %.4g", x->explained > 1 ? "\n" : "", query, x->value);
    if (target && target->class_count >= 2 && x->element < target->class_count) {
        char label[CELL_BYTES] = "";
        append_text(label, lrnn_class_label(&x->text, x->heap, target, target->class_count == 2 ? 1 : x->element));
        printf(", the probability of %s", label);
    }
    const uint32_t most = x->job->options.explain.limits.facts ? x->job->options.explain.limits.facts : DEFAULT_CELLS;
    const uint32_t shown = x->cells.count < most ? x->cells.count : most;
    if (shown > 0)
        qsort(x->cells.items, x->cells.count, sizeof *x->cells.items, strongest_first);
    const cell_words headings = {{"table", "row", "column", "value"}};
    int widths[FIELD_COUNT] = {0};
    for (uint32_t i = 0; i <= shown; i++) {
        const cell_words words = i < shown ? words_for(x, x->cells.items[i].atom) : headings;
        for (int field = 0; field < FIELD_COUNT; field++)
            widths[field] = (int)fmax(widths[field], count_characters(words.fields[field]));
    }
    printf("\n\n%10s", "effect");
    print_words(&headings, widths);
    for (uint32_t i = 0; i < shown; i++) {
        const cell_words words = words_for(x, x->cells.items[i].atom);
        printf("%+10.3g", x->cells.items[i].effect);
        print_words(&words, widths);
    }
    if (x->cells.count > shown)
        printf("%10s  and %u more\n", "", x->cells.count - shown);
}

/* ---- All columns ---- */

static int most_important_first(const void *a, const void *b) {
    const column_tally *first = a, *second = b;
    if (first->importance != second->importance)
        return first->importance > second->importance ? -1 : 1;
    const int order = strcmp(first->table, second->table);
    return order ? order : strcmp(first->name ? first->name : "", second->name ? second->name : "");
}

static void print_importances(const cell_explainer *x, lrnn_json *json, bool of_columns) {
    if (json)
        lrnn_json_open(json, of_columns ? "columns" : "tables", '[');
    else
        printf("\n%10s  %s\n", "importance", of_columns ? "column" : "table");
    for (const column_tally *own = x->columns.items; own < x->columns.items + x->columns.count; own++) {
        if (of_columns != (own->name != NULL))
            continue;
        if (json) {
            lrnn_json_open(json, NULL, '{');
            lrnn_json_text(json, "table", own->table);
            if (own->name)
                lrnn_json_text(json, "column", own->name);
            lrnn_json_figure(json, "importance", own->importance);
            lrnn_json_close(json, '}');
        } else {
            char name[CELL_BYTES] = "";
            append_text(name, own->table);
            append_text(name, !own->name ? "" : *own->name == '(' ? " " : ".");
            append_text(name, own->name ? own->name : "");
            printf("%10.3g  %s\n", own->importance, name);
        }
    }
    if (json)
        lrnn_json_close(json, ']');
}

static void print_columns(cell_explainer *x) {
    for (column_tally *own = x->columns.items; own < x->columns.items + x->columns.count; own++) {
        const double mean = own->sum / x->explained;
        own->importance = sqrt(fmax(0, own->squares / x->explained - mean * mean));
    }
    qsort(x->columns.items, x->columns.count, sizeof *x->columns.items, most_important_first);
    lrnn_json object = {.out = stdout}, *json = x->job->options.is_json ? &object : NULL;
    if (json) {
        lrnn_json_open(json, NULL, '{');
        lrnn_json_count(json, "queries", x->explained);
    } else {
        printf("How much each table and column moves the prediction, over %u queries:\n", x->explained);
    }
    print_importances(x, json, false);
    print_importances(x, json, true);
    if (json) {
        lrnn_json_close(json, '}');
        putchar('\n');
    }
}

/* ---- Choosing the queries ---- */

static bool is_chosen(const cell_explainer *x, const lrnn_example_visit *visit, uint32_t index) {
    const lrnn_options *options = &x->job->options;
    const char *text = visit->queries[index].text;
    if (options->explain.query)
        return strcmp(text, x->asking.spelling.items) == 0;
    if (!options->shows_columns)
        return options->explain.example || index < x->targets.count;
    /* Several targets have different units, so only the first counts. Its queries are every so many. */
    const uint32_t rows = visit->query_count / x->targets.count;
    const uint32_t stride = rows <= FEW_QUERIES ? 1 : (uint32_t)fmax(SHARE_OF_EXAMPLE, (double)rows / MOST_QUERIES);
    return lrnn_target_of(&x->targets, text) == x->targets.items && index / x->targets.count % stride == 0;
}

static bool explain_example(void *user, const lrnn_example_visit *visit) {
    cell_explainer *x = user;
    const lrnn_options *options = &x->job->options;
    uint32_t count;
    const lrnn_answer *answers = lrnn_answers(x->grounder = visit->grounder, &count);
    if (options->explain.example && visit->example.number != options->explain.example)
        return false;
    for (uint32_t i = 0; i < visit->query_count; i++) {
        const lrnn_query *query = &visit->queries[i];
        if (query->output == LRNN_NONE || !query->is_derivable || !is_chosen(x, visit, i))
            continue;
        if (!weigh_cells(x, answers[query->output].atom))
            return false;
        x->explained++;
        if (!options->shows_columns)
            print_cells(x, query->text);
    }
    return options->shows_columns ? x->explained < MOST_QUERIES : x->explained == 0;
}

static void explain_files(cell_explainer *x, const lrnn_data_files *files) {
    lrnn_instance *instance = x->job->instance;
    const lrnn_explain_options *asked = &x->job->options.explain;
    while (x->tracers.count < instance->parameters->members && LRNN_PUSH(x->heap, x->tracers, NULL))
        x->tracers.items[x->tracers.count - 1] = lrnn_tracer_new(x->heap, x->model, false);
    const lrnn_load_options options = {.grounder = lrnn_grounding_for(instance->parameters, true),
                                       .first_example = asked->example};
    if (x->heap->error.status == LRNN_OK)
        lrnn_dataset_free(lrnn_dataset_visit(x->heap, x->model, files, &options, explain_example, x));
    lrnn_check_parameters(instance);
}

/* The row of --query may be in any part of the folder. */
static void explain_other_parts(cell_explainer *x, const lrnn_data_files *tried) {
    const lrnn_data_split *split = &x->job->layout.split;
    char path[FILENAME_MAX];
    snprintf(path, sizeof path, "%s/unlabelled%s.txt", x->job->options.data, tried->queries ? "Queries" : "Examples");
    const lrnn_data_files unlabelled = {.examples = tried->queries ? tried->examples : path,
                                        .queries = tried->queries ? path : NULL};
    const lrnn_data_files *parts[] = {&split->train, &split->validation, access(path, F_OK) == 0 ? &unlabelled : tried};
    for (size_t i = 0; i < sizeof parts / sizeof *parts && x->explained == 0; i++)
        if (parts[i] != tried && parts[i]->examples && x->heap->error.status == LRNN_OK)
            explain_files(x, parts[i]);
}

static void explain_rows(cell_explainer *x, const lrnn_data_files *files) {
    const lrnn_explain_options *asked = &x->job->options.explain;
    if (asked->query && !lrnn_read_asking(&x->asking, x->model, asked->query, "--query"))
        return;
    explain_files(x, files);
    if (asked->query && !asked->example && lrnn_target_of(&x->targets, x->asking.spelling.items))
        explain_other_parts(x, files);
}

bool lrnn_explain_cells(lrnn_job *job, const lrnn_data_files *files) {
    const lrnn_options *options = &job->options;
    const lrnn_explain_limits *limits = &options->explain.limits;
    const bool wants_proof = options->is_json || options->ground_format == LRNN_GROUND_DOT || limits->depth ||
                             limits->breadth || limits->steps;
    if (wants_proof && !options->shows_columns)
        return false;
    cell_explainer x = {job, job->heap, job->instance->model, .asking.heap = job->heap};
    const bool is_starter = lrnn_read_recipe(&x.recipe, x.heap, files->examples) &&
                            lrnn_find_targets(&x.targets, x.heap, &x.recipe) && find_inputs(&x);
    if (is_starter)
        explain_rows(&x, files);
    if (options->shows_columns && x.explained == 0)
        lrnn_fail_in(&x.heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = files->examples}, "--columns needs %s",
                     is_starter ? "a query that can be derived"
                                : "imported tables, and a template made from their starter");
    else if (options->shows_columns && x.heap->error.status == LRNN_OK)
        print_columns(&x);
    for (uint32_t member = 0; member < x.tracers.count; member++)
        lrnn_tracer_free(x.tracers.items[member]);
    lrnn_release(x.heap, x.inputs, x.model->predicate_count * sizeof *x.inputs);
    lrnn_recipe_free(&x.recipe, x.heap);
    lrnn_asking_free(&x.asking);
    LRNN_FREE(x.heap, x.targets);
    LRNN_FREE(x.heap, x.columns);
    LRNN_FREE(x.heap, x.tracers);
    LRNN_FREE(x.heap, x.text);
    LRNN_FREE(x.heap, x.numbers);
    LRNN_FREE(x.heap, x.cells);
    return x.explained > 0;
}
