/* The command `explain`, and `predict --show`. Each returns what lrnn_dataset_visit does: a dataset to warn of and to
 * free, or NULL on failure. */
#ifndef LRNN_PRINT_H
#define LRNN_PRINT_H

#include "base/memory.h"
#include "base/text.h"
#include "explain/explain.h"
#include "predict/dataset.h"
#include "prune/prune.h"
#include "weights/parameters.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

typedef enum { LRNN_EXPLAIN_TEXT, LRNN_EXPLAIN_JSON, LRNN_EXPLAIN_DOT } lrnn_explain_format;

typedef struct {
    const char *query; /* NULL for the example's own queries */
    uint32_t example;  /* from 1; 0 for the one that suits the query best */
    lrnn_explain_limits limits;
    lrnn_explain_format format;
} lrnn_explain_options;

lrnn_dataset *lrnn_print_explanations(FILE *out, lrnn_heap *heap, lrnn_parameters *parameters,
                                      const lrnn_data_files *files, const lrnn_explain_options *options);

/* Prints every true atom that `wanted` stands for, in each example, as `predict` prints queries. */
lrnn_dataset *lrnn_print_atoms(FILE *out, lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_data_files *files,
                               const char *wanted, bool is_json);

/* ---- Between their files. ---- */

void lrnn_print_report(FILE *out, const lrnn_report *report, uint32_t example, uint32_t real_size,
                       lrnn_explain_format format);

static inline lrnn_load_options lrnn_options_to_inspect(lrnn_parameters *parameters) {
    return (lrnn_load_options){.grounder = lrnn_grounding_for(parameters, true), .needs_no_queries = true};
}

/* ---- Explain dot ---- */

/* Users' text inside a DOT file, where it stays text. */

/* For use between quotes. A byte that is not UTF-8, as a path may hold, becomes a question mark. */
static inline void lrnn_put_dot_text(FILE *out, const char *text) {
    for (size_t at = 0, length = strlen(text), bytes; at < length; at += bytes ? bytes : 1) {
        bytes = lrnn_character_bytes(text + at, length - at);
        if (text[at] == '"' || text[at] == '\\')
            putc('\\', out);
        if (bytes == 0 || text[at] == '&')
            fputs(bytes ? "&amp;" : "?", out);
        else
            fwrite(text + at, 1, bytes, out);
    }
}

/* Opens a node's attributes, which the caller closes. */
static inline void lrnn_put_dot_label(FILE *out, const char *text) {
    fputs(" [label=\"", out);
    lrnn_put_dot_text(out, text);
    putc('"', out);
}

/* ---- Ground ---- */

/* The `ground` command: shows what a template unfolds into, in the template's own terms. */

typedef enum {
    LRNN_GROUND_TEXT,   /* each example's network, then the counts */
    LRNN_GROUND_COUNTS, /* of atoms per predicate and groundings per rule */
    LRNN_GROUND_JSON,   /* the counts, as one object */
    LRNN_GROUND_DOT,    /* a graph for each example */
} lrnn_ground_format;

/* Returns what lrnn_dataset_visit does: a dataset to warn of and to free, or NULL on failure. */
lrnn_dataset *lrnn_print_ground(FILE *out, lrnn_heap *heap, const lrnn_model *model, const lrnn_data_files *files,
                                const lrnn_load_options *options, lrnn_ground_format format);

/* ---- Listing ---- */

/* The template with the weights' present values written in, so that it compiles to the same predictions. */

/* False if memory runs out. */
bool lrnn_print_listing(FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters);

/* For printing some of its pieces, in any order. */
typedef struct {
    FILE *out;
    lrnn_heap *heap;
    const lrnn_parameters *parameters;
    lrnn_words known;
    LRNN_ARRAY(char) text; /* of one atom's arguments */
} lrnn_listing;

/* False if memory runs out. End it either way. */
bool lrnn_listing_start(lrnn_listing *list, FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters);
bool lrnn_print_piece(lrnn_listing *list, uint32_t index);
void lrnn_listing_end(lrnn_listing *list);

void lrnn_print_shape_declaration(FILE *out, const lrnn_predicate *predicate);

/* A row for each element of each weight. */
bool lrnn_print_weights_csv(FILE *out, lrnn_heap *heap, const lrnn_parameters *parameters);

/* ---- Scores ---- */

/* Prints the API's results: scores as a table for people, or anything as JSON. */

void lrnn_print_score_table(FILE *out, const char *title, const json_t *scores);

/* On one line of standard output. */
void lrnn_print_json(lrnn_error *error, const json_t *value);

/* ---- Prune listing ---- */

/* The statements that a pruning has kept, with their weights, and over each rule a comment on what it does. */

/* False if memory runs out. */
bool lrnn_print_pruned(FILE *out, lrnn_pruning *pruning);

#endif
