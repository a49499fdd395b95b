/* `predict --csv`: a line for each row of an imported table, under its own key and with its own classes.
 *
 *     id,left,probability,probability_of_yes
 *     501,no,0.92,0.08 */
#include "cli/tables.h"

#include "base/text.h"

#include <string.h>

static const char *const list_end = LRNN_LIST_END;

static uint32_t count_items(const char *list) {
    uint32_t count = 0;
    for (; list && *list; list++)
        count += *list == *list_end;
    return count;
}

static lrnn_text item_of(const char *list, uint32_t index) {
    for (; index > 0; index--)
        list += strcspn(list, list_end) + 1;
    return (lrnn_text){list, (uint32_t)strcspn(list, list_end)};
}

bool lrnn_find_targets(lrnn_table_targets *targets, lrnn_heap *heap, const lrnn_recipe *recipe) {
    for (uint32_t number = 1; targets->count + 1 == number; number++) {
        for (const lrnn_recipe_line *line = recipe->lines.items; line < recipe->lines.items + recipe->lines.count;
             line++) {
            if (strcmp(line->key, "target") != 0)
                continue;
            const char *place = lrnn_recipe_value(recipe, line, "target-number");
            const char *labels = lrnn_recipe_value(recipe, line, "labels");
            lrnn_table_target target = {line,
                                        lrnn_recipe_value(recipe, line, "name"),
                                        lrnn_recipe_value(recipe, line, "predicate"),
                                        labels ? labels : lrnn_recipe_value(recipe, line, "categories"),
                                        0,
                                        !labels};
            target.class_count = count_items(target.classes);
            double given = 1;
            if (place)
                lrnn_scan_number(&given, place, NULL);
            if (given == number && target.name && target.predicate && !LRNN_PUSH(heap, *targets, target))
                return false;
        }
    }
    return targets->count > 0;
}

const lrnn_table_target *lrnn_target_of(const lrnn_table_targets *targets, const char *query) {
    for (const lrnn_table_target *target = targets->items; target < targets->items + targets->count; target++)
        if (strncmp(query, target->predicate, strlen(target->predicate)) == 0 &&
            query[strlen(target->predicate)] == '(')
            return target;
    return NULL;
}

const char *lrnn_class_label(lrnn_characters *out, lrnn_heap *heap, const lrnn_table_target *target, uint32_t class) {
    const lrnn_text label = target->classes ? item_of(target->classes, class) : (lrnn_text){"", 0};
    if (target->are_constants)
        return lrnn_cell_of_constant(out, heap, label) ? out->items : "";
    if (!LRNN_RESERVE(heap, *out, (size_t)label.length + 1))
        return "";
    out->items[label.length] = '\0';
    return memcpy(out->items, label.text, label.length);
}

/* ---- Printing ---- */

typedef struct {
    lrnn_heap *heap;
    uint32_t real_size;
    lrnn_recipe recipe;
    lrnn_table_targets targets;
    lrnn_characters key, cell;
    uint64_t printed; /* queries */
    bool has_parts;   /* the key has several columns */
} row_printer;

/* A number is safe in a spreadsheet, whatever its sign. */
static void put_cell(const char *text) {
    double number;
    if (*text && !*lrnn_scan_number(&number, text, NULL))
        lrnn_put_text(stdout, text);
    else
        lrnn_print_csv_field(stdout, text);
}

/* The line of the key of the targets' table, or NULL. The groups of one table's columns start alike. */
static const lrnn_recipe_line *find_key(const row_printer *printer) {
    const lrnn_recipe *recipe = &printer->recipe;
    const char *group = printer->targets.items->line->group;
    for (const lrnn_recipe_line *line = recipe->lines.items; line < recipe->lines.items + recipe->lines.count; line++)
        if (strcmp(line->key, "key") == 0 && strncmp(line->group, group, strcspn(group, ".") + 1) == 0)
            return line;
    return NULL;
}

static void print_heading(const char *target, const char *what, const char *class) {
    char heading[FILENAME_MAX];
    snprintf(heading, sizeof heading, "%s%s%s%s", target, *target ? "_" : "", what, class);
    putchar(',');
    lrnn_print_csv_field(stdout, heading);
}

static void print_header(row_printer *printer) {
    const lrnn_recipe_line *key = find_key(printer);
    const char *name = key ? lrnn_recipe_value(&printer->recipe, key, "name") : NULL;
    const lrnn_table_target parts = {.classes = key ? lrnn_recipe_value(&printer->recipe, key, "parts") : NULL};
    printer->has_parts = parts.classes;
    for (uint32_t i = 0; i < count_items(parts.classes); i++) {
        lrnn_put_text(stdout, i ? "," : "");
        lrnn_print_csv_field(stdout, lrnn_class_label(&printer->cell, printer->heap, &parts, i));
    }
    lrnn_print_csv_field(stdout, parts.classes ? "" : name && *name ? name : "row");
    for (uint32_t i = 0; i < printer->targets.count; i++) {
        const lrnn_table_target *target = &printer->targets.items[i];
        const char *prefix = printer->targets.count > 1 ? target->name : "";
        print_heading("", target->name, "");
        if (target->class_count > 0)
            print_heading(prefix, "probability", "");
        if (target->class_count == 2)
            print_heading(prefix, "probability_of_", lrnn_class_label(&printer->cell, printer->heap, target, 1));
    }
    putchar('\n');
}

/* Commas part a key of several columns, and each part is spelt as a constant is. */
static void print_key(row_printer *printer) {
    if (!printer->has_parts) {
        put_cell(printer->key.items);
        return;
    }
    for (const char *part = printer->key.items;; part++) {
        const size_t length = strcspn(part, ",");
        if (lrnn_unescape_cell(&printer->cell, printer->heap, (lrnn_text){part, (uint32_t)length}))
            put_cell(printer->cell.items);
        if (!*(part += length))
            return;
        putchar(',');
    }
}

static void print_target(row_printer *printer, const lrnn_table_target *target, const double *value) {
    putchar(',');
    if (target->class_count == 0) {
        lrnn_put_real(stdout, *value, printer->real_size);
        return;
    }
    const double both[] = {1 - *value, *value}, *shares = target->class_count == 2 ? both : value;
    uint32_t best = 0;
    for (uint32_t class = 1; class < target->class_count; class ++)
        best = shares[class] > shares[best] ? class : best;
    put_cell(lrnn_class_label(&printer->cell, printer->heap, target, best));
    putchar(',');
    lrnn_put_real(stdout, shares[best], printer->real_size);
    if (target->class_count == 2) {
        putchar(',');
        lrnn_put_real(stdout, *value, printer->real_size);
    }
}

static bool print_row(row_printer *printer, const lrnn_query_info *query, const double *value) {
    const uint32_t place = (uint32_t)(printer->printed % printer->targets.count);
    const lrnn_table_target *target = &printer->targets.items[place];
    if (!lrnn_cell_of_constant(place == 0 ? &printer->key : &printer->cell, printer->heap,
                               lrnn_row_of_query(query->text)))
        return false;
    if (lrnn_target_of(&printer->targets, query->text) != target ||
        (place > 0 && strcmp(printer->key.items, printer->cell.items) != 0))
        return lrnn_fail(&printer->heap->error, LRNN_BAD_INPUT,
                         "--csv needs the queries as the importer wrote them, and %.160s is out of turn", query->text);
    if (query->size != (target->class_count > 2 ? target->class_count : 1))
        return lrnn_fail(&printer->heap->error, LRNN_BAD_INPUT,
                         "--csv: the %u elements of %.160s do not fit its column", query->size, query->text);
    if (printer->printed++ == 0)
        print_header(printer);
    if (place == 0)
        print_key(printer);
    if (query->is_derivable)
        print_target(printer, target, value);
    else
        lrnn_put_text(stdout, target->class_count == 0 ? "," : target->class_count == 2 ? ",,," : ",,");
    lrnn_put_text(stdout, place + 1 == printer->targets.count ? "\n" : "");
    return true;
}

static int take_value(void *printer, const lrnn_query_info *query, const double *value) {
    return !print_row(printer, query, value);
}

/* The values arrive on other threads, so the printer has a heap of its own. */
bool lrnn_predict_csv(lrnn_job *job, const lrnn_data_files *files) {
    lrnn_heap heap = {.allocator = job->heap->allocator};
    row_printer printer = {.heap = &heap, .real_size = job->instance->model->real_size};
    lrnn_data *data = NULL;
    if (lrnn_read_recipe(&printer.recipe, &heap, files->examples) &&
        lrnn_find_targets(&printer.targets, &heap, &printer.recipe))
        data = lrnn_job_data(job, files, 1);
    else
        lrnn_fail_in(&heap.error, LRNN_BAD_INPUT, (lrnn_location){.file = files->examples},
                     "--csv needs the import.ini that `lrnnc import` writes beside the data of tables");
    if (data)
        lrnn_stream_values(data, &(lrnn_value_sink){.take = take_value, .user = &printer, .hides_progress = true});
    if (heap.error.status != LRNN_OK)
        job->heap->error = heap.error;
    lrnn_recipe_free(&printer.recipe, &heap);
    LRNN_FREE(&heap, printer.targets);
    LRNN_FREE(&heap, printer.key);
    LRNN_FREE(&heap, printer.cell);
    return lrnn_job_goes_on(job);
}
