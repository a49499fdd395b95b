/* What the data uses of a template, and the warnings that follow from it.
 * Each thread keeps its own notes while loading; merged, they give the same whichever thread saw which example. */
#ifndef LRNN_USAGE_H
#define LRNN_USAGE_H

#include "engine/grounder.h"

/* How many of a kind of warning are shown. */
#define LRNN_FEW 3u

typedef struct {
    const char *file;
    uint32_t part, line;
} lrnn_data_place;

typedef struct {
    uint32_t name, arity;
    uint32_t next;              /* of the same name, or LRNN_NONE */
    uint32_t predicate;         /* LRNN_NONE if the template does not mention it */
    lrnn_data_place first_fact; /* its file is NULL if it has none */
    bool is_asked;
} lrnn_data_predicate;

typedef struct {
    lrnn_data_place place;
    uint32_t order;   /* of its entry, or of the example that it labels */
    uint32_t example; /* its number */
    uint32_t arity;
    bool is_mentioned; /* its predicate, by the template */
    char name[96], text[160];
} lrnn_query_sample;

typedef struct {
    uint32_t count;
    lrnn_query_sample first[LRNN_FEW];
} lrnn_query_tally;

typedef struct lrnn_usage {
    lrnn_names names; /* of the data's predicates */
    lrnn_words first_of_name;
    LRNN_ARRAY(lrnn_data_predicate) predicates;
    LRNN_ARRAY(bool) fired;       /* per rule */
    LRNN_ARRAY(uint32_t) reached; /* per block of the template's weights, a bit for each lane */
    lrnn_query_tally underivable, unmatched;
    bool lacks_target; /* some query does, even if it matches nothing */
} lrnn_usage;

/* Free it even if this fails. */
bool lrnn_usage_init(lrnn_usage *usage, lrnn_heap *heap, const lrnn_model *model);
void lrnn_usage_free(lrnn_usage *usage, lrnn_heap *heap);

/* Its index in `predicates`, or LRNN_NONE. */
uint32_t lrnn_find_data_predicate(const lrnn_usage *usage, lrnn_text name, uint32_t arity);

/* Adds it if it is new. Its index, or LRNN_NONE if memory runs out. Without a grounder, the caller sets `predicate`. */
uint32_t lrnn_note_predicate(lrnn_usage *usage, lrnn_heap *heap, const lrnn_grounder *grounder, lrnn_text name,
                             uint32_t arity);

/* Forgets the data's predicates, but keeps their memory. */
void lrnn_forget_predicates(lrnn_usage *usage);

void lrnn_note_weights(lrnn_usage *usage, const lrnn_schedule *schedule);

/* Counts a query, and returns the sample to fill in if it is among the first few. Its place and order are set. */
lrnn_query_sample *lrnn_note_query(lrnn_query_tally *tally, lrnn_data_place place, uint32_t order);

/* Adds to `usage` what was seen by a thread and by its grounder; or, without one, by another process. */
bool lrnn_merge_usage(lrnn_usage *usage, lrnn_heap *heap, const lrnn_usage *seen, const lrnn_grounder *grounder);

/* Whether only the data can make it true, and a rule needs that. */
static inline bool lrnn_is_input(const lrnn_predicate *predicate) {
    return predicate->is_read && !predicate->is_defined && !predicate->is_internal;
}

/* Whether a rule reads its facts, or a query asks for them. */
static inline bool lrnn_is_read(const lrnn_model *model, const lrnn_data_predicate *noted) {
    return noted->is_asked || (noted->predicate != LRNN_NONE && model->predicates[noted->predicate].is_read);
}

/* Fails if there are facts and the template reads some input, but not one of them can bear on a query. Such data was
 * meant for another template, or is no facts at all. */
bool lrnn_check_facts_are_read(lrnn_error *error, const lrnn_model *model, const lrnn_usage *usage);

static inline bool lrnn_is_earlier(lrnn_data_place a, lrnn_data_place b) {
    return a.part != b.part ? a.part < b.part : a.line < b.line;
}

/* ---- Warnings: signs that a template and its data do not fit each other, most often through a typo ---- */

typedef enum {
    LRNN_WARN_MISSING_PREDICATE,
    LRNN_WARN_UNREAD_PREDICATE,
    LRNN_WARN_UNFIRED_RULE,
    LRNN_WARN_UNREACHED_WEIGHT,
    LRNN_WARN_UNDERIVABLE_QUERY,
    LRNN_DATA_WARNING_COUNT
} lrnn_data_warning;

/* `place` is "file:line:column", "file:line" or "file". `text` is one line, without "warning:" or the name. */
typedef void lrnn_warning_printer(void *user, lrnn_data_warning kind, const char *place, const char *text);

/* Words a few warnings of each kind, then one that counts the rest. False if memory runs out. */
bool lrnn_warn_of_data(lrnn_heap *heap, const lrnn_model *model, const lrnn_usage *usage, lrnn_warning_printer *print,
                       void *user);

/* ---- Warnings and errors on standard error, for the trainer and for predictors ---- */

/* Numbered on from those of the data. */
enum { LRNN_WARN_UNSEEN_EMBEDDING = LRNN_DATA_WARNING_COUNT, LRNN_WARNING_COUNT };

/* As in -Wno-NAME, such as "unfired-rule". */
const char *lrnn_warning_name(int warning);

typedef enum { LRNN_LEVEL_DEFAULT, LRNN_LEVEL_SILENT, LRNN_LEVEL_SHOWN, LRNN_LEVEL_ERROR } lrnn_warning_level;

typedef struct {
    lrnn_warning_level levels[LRNN_WARNING_COUNT];
    bool are_errors; /* all that are shown */
} lrnn_warning_levels;

#define LRNN_WARNING_OPTIONS_HELP                                                                                      \
    "  -WNAME, -Wno-NAME         show or silence a warning\n"                                                          \
    "  -Werror[=NAME]            make all warnings, or one, an error\n"

/* Obeys what follows -W. `levels` is an lrnn_warning_levels, so that this can be the `each` of an option. */
bool lrnn_set_warning_level(void *levels, lrnn_error *error, const char *value);

/* Returns false if it is an error. */
bool lrnn_print_warning(const lrnn_warning_levels *warnings, int warning, const char *place, const char *text);

/* A message with no place of its own gets the program's name. */
void lrnn_print_error(const char *program, const lrnn_error *error);

#endif
