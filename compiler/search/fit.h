/* The statistical side of the search for rules: from candidates to a table, to weights, to a theory. */
#ifndef LRNNC_FIT_H
#define LRNNC_FIT_H

#include "search/search.h"

/* ---- Tables (table.c) ---- */

typedef struct {
    float target; /* 0 or 1; or a value, less table.mean and divided by table.spread */
    uint32_t fold, tuple;
    uint32_t next; /* another row with this tuple, or LRNN_NONE */
    float weight;  /* 1, unless it stands for others in a sample */
} table_row;

typedef struct {
    clause clause;
    theory_size size;
    uint32_t count, trainable; /* of entries: all, and the first ones, which the final fit trains on */
    uint32_t *rows;
    float *values; /* NULL if all are 1 */
} table_column;

/* What one target is learned from. */
typedef struct {
    search *s;
    const target *target;
    GArray *rows; /* the queries come first */
    uint32_t query_count;
    double rest;                            /* false atoms without a row */
    double mean, spread, held_out_variance; /* of values; the last is in units of the spread */
    double trained_count, trained_sum;      /* of all the atoms that the final weights see, and of their targets */
    GArray *columns;

    /* Private. */
    GArray *first_rows; /* for each tuple, plus 1 */
    lrnn_names digests; /* of the columns */
    GArray *entries;
    GArray *patterns;  /* for ranks, once they are needed: the two patterns of each query, side by side */
    GPtrArray *rivals; /* for each pattern of a query that is ever held out: a GArray of the rows that fit it */
} table;

table *table_new(search *s, const target *asked);
/* A table of just these rows, which it copies. Their targets are as in table_new. */
table *table_of_sample(search *s, const target *asked, const GArray *rows);
void table_free(table *t);

/* Returns the new column's index. `values` is of float, or NULL for ones. */
uint32_t add_sample_column(table *t, const GArray *rows, const GArray *values);

/* Adds the candidate unless no training query supports it. Of equal columns, the one with the fewest literals stays. */
void offer_column(table *t, const candidate *c, theory_size size);
/* Adds the candidate in any case. */
void add_column(table *t, const candidate *c);

/* Whether the targets rise with the column. */
bool speaks_for(const table *t, const table_column *c);

/* How far the share of true atoms among these is above that of all, in standard deviations. */
double merit_of_tuples(const table *t, const GArray *tuples);

static inline const table_row *row_at(const table *t, uint32_t row) {
    return &g_array_index(t->rows, table_row, row);
}

static inline const table_column *column_at(const table *t, uint32_t column) {
    return &g_array_index(t->columns, table_column, column);
}

static inline float value_at(const table_column *c, uint32_t entry) {
    return c->values ? c->values[entry] : 1;
}

static inline bool is_trained(const table_row *row, uint32_t held_out) {
    return row->fold != held_out && row->fold != UNTRAINED;
}

typedef struct {
    uint32_t count, true_count;
} rule_support;

/* The training queries for which the column's body holds; with no column, all of them. */
rule_support support_of(const table *t, const table_column *c, uint32_t held_out);

/* ---- Weights (fit.c) ---- */

typedef struct {
    uint32_t column;
    bool is_active; /* else its weight is zero */
    double weight, penalty, ridge;
    double saliency; /* after a fit with no penalty: about how much the loss would rise without it */
} fit_term;

/* Rows that agree in the columns of all terms. A group splits off from its parent as the rows that have `value` in the
 * column of `term`. Group 0, the root, has the rows that are zero in all columns. */
typedef struct {
    uint32_t parent, term;
    float value;
    uint32_t child, sibling; /* its newest child, and the child that its parent had before it */
    double count, sum;       /* of its own training rows, and of their targets */
    double logit;
} fit_group;

/* Weights for some columns of a table. */
typedef struct {
    table *table;
    uint32_t held_out;
    GArray *terms, *groups;
    uint32_t *group_of; /* each row */
    double offset;
    double loss; /* of the last fit, with its penalties, in nats; for values, less a constant */
} fit;

/* How one held-out query, or one of its ranks, came out. The loss is about 1 for a blind guess. For classes it is the
 * squared error, since with cross-entropy a few confident mistakes would drown out all else. Where true queries are
 * rare, only they have a loss, which is what the precision at their rank lacks. */
typedef struct {
    float loss, score;
} outcome;

/* Fits the offset alone. From now on the table takes no columns. */
fit *fit_new(table *t, uint32_t held_out);
/* The same, and then all columns. */
fit *fit_columns(table *t, uint32_t held_out);
void fit_free(fit *f);

/* The new term is active, with the weight zero. */
void add_term(fit *f, uint32_t column);

/* Goes on from the present weights. */
void solve_fit(fit *f);

/* For each row: its prediction less its target, or 0 if it is not trained on. */
void find_residuals(float *residuals, const fit *f);

/* Appends the outcomes of the held-out queries. Threads may share a table once prepare_scoring has seen it. */
void score_held_out(GArray *outcomes, const fit *f);
void prepare_scoring(table *t);

static inline double logit_of_row(const fit *f, uint32_t row) {
    return g_array_index(f->groups, fit_group, f->group_of[row]).logit;
}

static inline fit_term *term_at(const fit *f, guint index) {
    return &g_array_index(f->terms, fit_term, index);
}

/* ---- Choosing rules (theory.c) ---- */

/* The lasso's path: one fit, taken through the levels of the penalty. */
typedef struct {
    fit *fit;                 /* its terms are in the order in which they got a weight */
    const GArray *inventions; /* the concepts that other targets use already */
    bool is_full;             /* it has far more rules than the budget allows, so lower penalties are not tried */

    /* Private. */
    double *scales; /* of each column's penalty */
    float *residuals;
    GArray *weights; /* under the penalty */
    double offset;
} penalty_path;

/* The same for all targets. Level 0 has the highest penalty. */
uint32_t count_levels(const search *s);
/* The lowest penalty that chance is unlikely to pass with any of so many candidates. */
uint32_t cautious_level(const search *s, uint32_t candidate_count);

penalty_path path_new(table *t, uint32_t held_out, const GArray *inventions);
void path_free(penalty_path *p);

/* Levels come in rising order. */
void go_to_level(penalty_path *p, uint32_t level);

/* Leaves the pruned rules of the present level as the fit's active terms, retrained. */
void prune_level(penalty_path *p, uint32_t level);
GArray *active_clauses(const fit *f); /* the caller frees them */

/* The rules of one target. If one is recursive, all have the same weight. */
typedef struct {
    GArray *clauses;
    GArray *weights;      /* of double */
    GArray *supports;     /* of rule_support */
    uint32_t query_count; /* in training */
    double offset, loss;
    GArray *outcomes; /* on validation */
    bool is_exact;    /* each rule alone makes a query true, and no training query is wrong */
} rule_set;

/* Trains the clauses, which it copies: once for each split, to score them, and once for good. */
rule_set *train_rules(search *s, const target *asked, const GArray *clauses);
void rule_set_free(void *object);

/* Its two halves. `left_out` is the index of a clause, or LRNN_NONE; no clause of a recursion can be left out. */
table *table_of_clauses(search *s, const target *asked, const GArray *clauses);
rule_set *fit_rules(table *t, const GArray *clauses, uint32_t left_out);

rule_set *no_rules(search *s, const target *asked);

/* A theory is a list of rule sets, one for each target. This one owns them. */
GPtrArray *new_theory(void);

static inline rule_set *const *sets_of(const GPtrArray *theory) {
    return (rule_set *const *)theory->pdata;
}

typedef struct {
    theory_size size;
    double score_sum, score_count; /* on validation */
    bool is_exact;
    double description_length; /* of the rules and of their errors in training, in nats */
} theory_summary;

theory_summary summarise(const search *s, rule_set *const *sets, guint count);
const char *score_name(const search *s);

/* Such as "3 rules, 1 invented predicate; validation accuracy 0.950". */
const char *describe_theory(search *s, const GPtrArray *theory);

/* By how many standard errors the loss of `a` is above that of `b`, outcome for outcome. */
double excess_loss(const GArray *a, const GArray *b);

/* Validation decides where it is clear; otherwise the description length does. */
bool is_better(const search *s, rule_set *const *a, rule_set *const *b, guint count);

/* ---- Theories (invention.c, rounds.c, write.c) ---- */

/* Appends to `definitions` a GArray of clauses for each recursive definition that it grows from the `seeds`, which are
 * clauses. It stops early if the state changes from RUNNING. */
void grow_recursions(GPtrArray *definitions, table *t, const GArray *seeds, const GPtrArray *concepts);

/* The best theory that the metarules allow, or that was found in time. */
GPtrArray *find_theory(search *s);

/* `prog` is the file of metarules. */
void write_theory(GString *out, search *s, const GPtrArray *theory, const program *prog);

/* Its parts that any result has: the rules and facts of these concepts that are background knowledge, and a name for
 * a predicate of the result's own. */
void write_background(GString *out, search *s, const GArray *ids, const program *prog);
const char *unused_name(search *s, const char *wanted);

#endif
