/* A query against all its answers. Ranks, `--negatives all` and `predict --top` all go through here.
 *
 * A question is an atom with one side left open, such as holds(dog,is_a,?). Its candidates are columns. They are scored
 * in the ways that the model allows, and a template may mix the first two:
 *
 *  - by its plan (kernels/answer_plan.h), as products of the questions' vectors with tables of the candidates' vectors;
 *  - by asking with a variable, so that the joins find the few answers that the rules derive;
 *  - by asking for each candidate, if the joins cannot start from the question.
 *
 *     lrnn_add_question(&batch, asker, atom, side);       for each; then lrnn_sort_questions
 *     lrnn_find_tables(&tables, asker, &batch);           tables.c
 *     lrnn_survey(&findings, asker, questions, count);    questions.c: their vectors, and their entries
 *     lrnn_begin_sweep(&sweeper, questions, count);       sweep.c: then lrnn_score_tile and lrnn_row_of
 */
#ifndef LRNN_QUESTIONS_H
#define LRNN_QUESTIONS_H

#include "kernels/answer_plan.h"
#include "score/knowledge.h"

/* ---- Passes ---- */

/* A round of an asker, evaluated, and kept while the asker goes on. Ready when zeroed and given its heap. */
typedef struct {
    lrnn_heap *heap;
    lrnn_evaluator *evaluator;
    lrnn_words words; /* of its schedule */
} lrnn_kept_pass;

static inline const lrnn_schedule *lrnn_kept_schedule(const lrnn_kept_pass *pass) {
    return (const lrnn_schedule *)pass->words.items;
}

/* The first ends the asker's round and keeps its schedule. The second goes forward; a seed of 0 drops nothing. */
bool lrnn_keep_round(lrnn_kept_pass *pass, lrnn_query_grounder *asker);
bool lrnn_run_pass(lrnn_kept_pass *pass, const lrnn_parameters *parameters, uint64_t dropout_seed);
void lrnn_kept_pass_free(lrnn_kept_pass *pass);

/* All that orders an atom among others. */
typedef struct {
    double stored, argument; /* see lrnn_read_stored and lrnn_read_argument */
    uint8_t link;
    bool is_derivable;
} lrnn_standing;

/* After lrnn_compute_arguments, unless `has_arguments` is false. */
lrnn_standing lrnn_standing_of(const lrnn_kept_pass *pass, uint32_t output, bool has_arguments);
double lrnn_value_of(lrnn_standing standing);

/* 1 if the rival comes first, 0.5 if they tie, else 0. What cannot be derived comes last. */
double lrnn_places_behind(lrnn_standing own, lrnn_standing rival);

/* ---- Questions ---- */

typedef enum {
    LRNN_ENTRY_WHOLE,  /* the atom has been evaluated by its own network */
    LRNN_ENTRY_SPARSE, /* the sum of its sparse rules */
    LRNN_ENTRY_KNOWN,  /* it is true, and so no rival */
} lrnn_entry_kind;

/* A candidate that the tables alone do not score. */
typedef struct {
    uint32_t column, kind;
    uint32_t output; /* of the round that found it */
    lrnn_standing standing;
    double slope; /* of the loss by its stored value; for training */
} lrnn_entry;

typedef struct lrnn_table_of_part lrnn_part_table;

typedef struct {
    const uint32_t *atom;
    uint32_t arity, number; /* the second is the caller's */
    lrnn_side side;
    lrnn_gap gap;
    uint32_t own;                 /* the atom's column; LRNN_NONE if it has a variable there */
    uint32_t rival_count;         /* candidates that are neither that nor known */
    const lrnn_answer_plan *plan; /* or NULL */
    bool hides;                   /* its fact, for a round of its own */
    bool is_alone;                /* it has no rivals */

    /* With a plan. For each part there is a table, an output of the round, and a vector: its value, then its presence.
     */
    lrnn_part_table **tables;
    uint32_t *outputs;
    void *vectors;

    /* With a plan they are sorted by column. Without one, all are whole, and other candidates cannot be derived. */
    uint32_t first_entry, entry_count;
    lrnn_entry *entries;
} lrnn_open_query;

/* Ready when zeroed and given its heap. */
typedef struct {
    lrnn_heap *heap;
    LRNN_ARRAY(lrnn_open_query) list;
    size_t pitch; /* reals from the vectors of one to those of the next */

    /* Private. */
    LRNN_ARRAY(lrnn_part_table *) tables;
    lrnn_words outputs;
    lrnn_reals vectors;
    LRNN_ARRAY(uint64_t) keys;
} lrnn_questions;

/* With `hides`, it is asked without its own fact. NULL if memory runs out. */
lrnn_open_query *lrnn_add_question(lrnn_questions *questions, const lrnn_query_grounder *asker, const uint32_t *atom,
                                   lrnn_side side, bool hides);

/* The same in two halves, for threads to do the slow one. Until then it lacks its own column, its rivals, and its gap
 * but for the place. */
lrnn_open_query *lrnn_add_bare_question(lrnn_questions *questions, const lrnn_query_grounder *asker,
                                        const uint32_t *atom, lrnn_side side, bool hides);
void lrnn_find_rivals(lrnn_open_query *question, const lrnn_knowledge *knowledge);

/* Brings together those that have the same plan and the same tables. False if memory runs out. */
bool lrnn_sort_questions(lrnn_questions *questions, const lrnn_model *model);

/* Gives room for their parts to `count` questions from `first`, and takes it from all others. */
bool lrnn_lay_out_questions(lrnn_questions *questions, const lrnn_model *model, uint32_t first, uint32_t count);
void lrnn_questions_free(lrnn_questions *questions);

/* The reals that the vectors of a question may take. */
size_t lrnn_most_vector_reals(const lrnn_model *model);

/* Of the questions from `first`, how many have its plan, up to `most`. */
uint32_t lrnn_count_alike(const lrnn_open_query *first, uint32_t most);

/* Writes the atom that has the constants of `atom` at the set bits of `arguments`. Returns its arity. */
uint32_t lrnn_select_arguments(uint32_t *selected, uint32_t predicate, const uint32_t *atom, uint64_t arguments);

/* What rounds of questions have found. Ready when zeroed and given the heap of its pass. */
typedef struct {
    lrnn_kept_pass pass; /* the last round */
    LRNN_ARRAY(lrnn_entry) entries;
    bool only_grounds;     /* for a device: no known entries, no standings, and of vectors just their presence */
    bool is_for_order;     /* standings have their arguments, and each question's own atom has a whole entry */
    uint64_t dropout_seed; /* or 0 */
    size_t work;           /* that a question took in the last round; 0 before the first */

    /* Private. */
    lrnn_words first_asked;
    LRNN_ARRAY(uint64_t) keys;
    LRNN_ARRAY(double) elements;
    lrnn_names classes;
    lrnn_words class_of;
    LRNN_ARRAY(lrnn_standing) of_classes;
} lrnn_findings;

void lrnn_findings_free(lrnn_findings *findings);

/* Asks these questions in one round, with whatever the asker hides. Their `entries` are good until more are added. */
bool lrnn_survey_round(lrnn_findings *findings, lrnn_query_grounder *asker, lrnn_open_query *questions, uint32_t count);

/* Forgets the entries so far. Then asks questions in rounds of a good size, each with its own fact hidden, until none
 * is left or the entries are many. Returns how many it has asked, or 0 on failure. */
uint32_t lrnn_survey(lrnn_findings *findings, lrnn_query_grounder *asker, lrnn_open_query *questions, uint32_t count);

/* NULL if the column has none. */
const lrnn_entry *lrnn_find_entry(const lrnn_open_query *question, uint32_t column);

/* Evaluates candidates of a question with a plan by their own networks, and writes a standing for each, and then that
 * of the question's own atom if it has one. Of candidates that the tables cannot tell apart, one stands for all. */
bool lrnn_score_exactly(lrnn_standing *standings, lrnn_findings *findings, lrnn_query_grounder *asker,
                        const lrnn_open_query *question, const uint32_t *columns, uint32_t count);

/* ---- Tables: the values of one part's candidates, for one key ---- */

/* Both arrays go tile by tile. A tile has a row of LRNN_TILE reals for each element, and then one for the presence. */
struct lrnn_table_of_part {
    const lrnn_answer_part *part;
    lrnn_side side;
    uint32_t tile_count;
    lrnn_reals values, adjoints;
    double *largest;  /* magnitude of each element; only if lrnn_measure_tables was called */
    uint64_t *hashes; /* of each column, likewise */

    uint32_t number; /* among all the tables that are kept */
    uint64_t serial; /* new each time that it is ground */
    lrnn_kept_pass pass;
    lrnn_words output_of; /* each column; LRNN_NONE if it is absent */

    /* Private. */
    uint32_t atom[1 + LRNN_MAX_ARITY];
    bool is_in_use, is_hiding, is_filled;
    size_t bytes;
};

typedef struct {
    lrnn_part_table *table;
    uint32_t column;
} lrnn_patch;

/* Ready when zeroed and given its first three fields. Threads may read the tables that are in use. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_knowledge *knowledge;
    uint32_t threads;
    LRNN_ARRAY(lrnn_part_table *) in_use;
    LRNN_ARRAY(lrnn_patch) patches; /* the columns that hidden facts change; they may repeat */
    lrnn_kept_pass patch_pass;      /* with an output for each */

    /* Private. */
    LRNN_ARRAY(lrnn_part_table *) all;
    lrnn_names keys;
    size_t bytes;
    uint64_t serial;
} lrnn_tables;

void lrnn_tables_free(lrnn_tables *tables);

/* Ends the use of all tables, and drops them if they have become many. */
void lrnn_release_tables(lrnn_tables *tables);
bool lrnn_has_many_tables(const lrnn_tables *tables);

/* Gives a question its tables, and grounds those that are new, with nothing hidden. They are then in use. */
bool lrnn_find_tables(lrnn_tables *tables, lrnn_query_grounder *asker, lrnn_open_query *question);

/* Grounds again what changes in the tables in use when the facts of these queries are hidden, as the asker then has
 * them. */
bool lrnn_patch_tables(lrnn_tables *tables, lrnn_query_grounder *asker, const uint32_t *queries, uint32_t count);

/* Evaluates the tables in use. With `is_stale`, also those that have been evaluated before. */
bool lrnn_fill_tables(lrnn_tables *tables, const lrnn_parameters *parameters, uint64_t dropout_seed, bool is_stale);

/* Finds their `largest`, and with `hashes` those too. */
bool lrnn_measure_tables(lrnn_tables *tables, bool hashes);

/* Gives adjoints of zero to those that may have weights beneath them, unless they have some. */
bool lrnn_give_adjoints(lrnn_tables *tables);

/* Adds to the gradient what their adjoints owe it, and leaves those at zero. Appends the weights that this touches. */
typedef LRNN_ARRAY(lrnn_touch) lrnn_touch_list;
bool lrnn_tables_backward(void *gradient, lrnn_touch_list *touches, lrnn_tables *tables);
bool lrnn_add_touches(lrnn_touch_list *touches, lrnn_heap *heap, const lrnn_touch *more, uint32_t count);
bool lrnn_append_touches(lrnn_touch_list *touches, lrnn_heap *heap, const lrnn_kept_pass *pass);

/* ---- Sweeps: some questions of one plan against tile after tile ---- */

enum { LRNN_SWEEP_ROWS = 96 }; /* questions at most, whose planes stay in the cache */

/* Rows that one slice multiplies by one table. */
typedef struct {
    const lrnn_answer_slice *slice;
    lrnn_part_table *table;
    uint32_t first, count;
    size_t offset; /* of the slice among a question's vectors */
} lrnn_band;

/* One thread's. Ready when zeroed and given its first two fields. */
typedef struct {
    lrnn_heap *heap;
    const lrnn_model *model;
    uint32_t tile_count;
    lrnn_score_row row;
    LRNN_ARRAY(lrnn_band) bands;

    /* Private. */
    lrnn_open_query *questions;
    uint32_t count, tile;
    size_t pitch;
    LRNN_ARRAY(double) noise; /* of each plane of each question */
    lrnn_reals reals;
} lrnn_sweeper;

void lrnn_sweeper_free(lrnn_sweeper *sweeper);

/* Of the sum of a plane's terms' magnitudes, the share by which two orders of summing may differ. */
double lrnn_unit_of_noise(const lrnn_model *model);

/* Finds just the bands, for any number of questions, by the plan of the first. */
bool lrnn_find_bands(lrnn_sweeper *sweeper, lrnn_open_query *questions, uint32_t count);

/* The questions have been surveyed. Their planes have noise only if the tables have been measured. */
bool lrnn_begin_sweep(lrnn_sweeper *sweeper, lrnn_open_query *questions, uint32_t count, size_t pitch);

/* Finds the planes. */
void lrnn_score_tile(lrnn_sweeper *sweeper, uint32_t tile);

/* The scores of one question in that tile, or the arguments of their last function. Columns with a whole entry and
 * known ones are at -infinity. Good until the next call. */
lrnn_score_row *lrnn_row_of(lrnn_sweeper *sweeper, uint32_t index, bool skips_last);

/* The caller has replaced the scores of that row by their adjoints. Sets the slopes of its sparse entries. */
void lrnn_differentiate_row(lrnn_sweeper *sweeper, uint32_t index);

/* After that has been done for all rows: adds to the tables' adjoints, and to `adjoints`, which lie as the vectors of
 * these questions do. */
void lrnn_tile_backward(void *adjoints, lrnn_sweeper *sweeper);

/* ---- All of that for one knowledge base, on threads (answering.c) ---- */

/* What one thread keeps. */
typedef struct {
    lrnn_heap heap;
    lrnn_query_grounder asker;
    lrnn_findings findings;
    lrnn_sweeper sweeper;
    lrnn_words listed[LRNN_SWEEP_ROWS];  /* scratch: columns, for each question of a sweep */
    LRNN_ARRAY(lrnn_standing) standings; /* scratch */
} lrnn_answerer;

typedef struct {
    lrnn_heap *heap;
    lrnn_parameters *parameters;
    const lrnn_knowledge *knowledge;
    uint32_t threads;
    lrnn_questions questions;
    lrnn_tables tables;
    lrnn_answerer *answerers; /* the first is started, and serves the caller too */
} lrnn_answering;

/* Stop it even if this fails. Stopping one that is zeroed does nothing. */
bool lrnn_answering_start(lrnn_answering *answering, lrnn_heap *heap, lrnn_parameters *parameters,
                          const lrnn_knowledge *knowledge, uint32_t threads);
void lrnn_answering_stop(lrnn_answering *answering);

/* Starts that thread's answerer, if it is still to do. False on failure. */
bool lrnn_start_answerer(lrnn_answering *answering, uint32_t thread);

/* Gets some questions of one plan, LRNN_SWEEP_ROWS at most, whose tables are filled and measured. False on failure. */
typedef bool lrnn_turn_work(void *user, uint32_t thread, lrnn_open_query *questions, uint32_t count);

/* Sorts the questions, and has threads work through them. No result depends on which thread takes which turn. */
bool lrnn_take_turns(lrnn_answering *answering, lrnn_turn_work *work, void *user);

#endif
