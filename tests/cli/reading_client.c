/* A client of the calls that read data without keeping it. It prints what they give, in the trainer's own formats.
 *
 * usage: reading_client stream|show|explain|overflow ARGUMENT SOURCE...
 * ARGUMENT is the number of values after which to stop the stream, the pattern to show, "EXAMPLE,DEPTH,FACTS,QUERY",
 * or a limit on memory. A SOURCE is a file, the text of examples, or "tables". The weights are those of the file w. */
#include <lrnn.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* 0 q :- [1,2] feature(a), kind(a,c).   1 q :- [3,4] feature(b), kind(b,c). */
static void add_tables(lrnn_data *data) {
    static const char *const names[] = {"a", "b", "c"};
    static const int64_t rows[] = {0, 1}, kinds[] = {2, 2};
    static const double features[] = {1, 2, 3, 4}, targets[] = {0, 1};
    const lrnn_column columns[] = {{rows, names, 3}, {kinds, names, 3}};
    lrnn_data_add_facts(data, &(lrnn_table){"feature", 2, rows, columns, 1, features, 2});
    lrnn_data_add_facts(data, &(lrnn_table){"kind", 2, rows, columns, 2, NULL, 0});
    lrnn_data_add_queries(data, &(lrnn_table){"q", 2, rows, NULL, 0, targets, 1});
}

static void print_numbers(const char *key, const double *numbers, uint32_t count) {
    printf(", \"%s\": [", key);
    for (uint32_t i = 0; i < count; i++)
        printf("%s%.17g", i ? ", " : "", numbers[i]);
    printf("]");
}

static int print_value(void *user, const lrnn_query_info *query, const double *value) {
    long *left = user;
    printf("{\"part\": %u, \"example\": %u, \"query\": \"%s\"", query->part, query->example + 1, query->text);
    print_numbers("value", value, query->size);
    if (query->target)
        print_numbers("target", query->target, query->size);
    puts(query->is_derivable ? "}" : ", \"derivable\": false}");
    return --*left == 0;
}

static void explain(lrnn_data *data, char *argument) {
    lrnn_explain_options options = {0};
    uint32_t *const numbers[] = {&options.example, &options.limits.depth, &options.limits.facts};
    for (size_t i = 0; *argument && i < sizeof numbers / sizeof *numbers; i++, argument++)
        *numbers[i] = (uint32_t)strtoul(argument, &argument, 10);
    options.query = *argument ? argument : NULL;
    const char *json = lrnn_data_explain(data, options.example || options.query ? &options : NULL);
    fputs(json ? json : "", stdout);
}

static int ignore_value(void *user, const lrnn_query_info *query, const double *value) {
    (void)user, (void)query, (void)value;
    return 0;
}

/* Prints why showing fails within this memory. Then lifts the limit, and grounds the data. */
static void overflow(lrnn_instance *instance, lrnn_data *data, const char *memory) {
    lrnn_instance_set_option(instance, "max-memory", memory);
    lrnn_data_show(data, "h", ignore_value, NULL);
    puts(lrnn_instance_message(instance));
    lrnn_instance_set_option(instance, "max-memory", NULL);
    lrnn_data_ground(data);
}

int main(int count, char **words) {
    lrnn_instance *instance = lrnn_instance_new();
    lrnn_data *data = lrnn_data_new(instance);
    lrnn_instance_set_option(instance, "threads", "3");
    lrnn_weights_load(instance, "w");
    for (int i = 3; i < count; i++) {
        if (strcmp(words[i], "tables") == 0)
            add_tables(data);
        else
            (strstr(words[i], ":-") ? lrnn_data_add_text : lrnn_data_add_files)(data, words[i], NULL);
    }
    long left = strtol(words[2], NULL, 10);
    if (strcmp(words[1], "stream") == 0)
        lrnn_data_stream(data, print_value, &left);
    else if (strcmp(words[1], "show") == 0)
        lrnn_data_show(data, words[2], print_value, &left);
    else if (strcmp(words[1], "overflow") == 0)
        overflow(instance, data, words[2]);
    else
        explain(data, words[2]);
    const lrnn_result result = lrnn_instance_status(instance);
    fputs(lrnn_instance_message(instance), stderr);
    lrnn_data_free(data);
    lrnn_instance_free(instance);
    return (int)result;
}
