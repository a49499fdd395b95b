/* Takes one example at a time from its facts and queries to its network and answers. A loader belongs to one thread.
 *
 *     lrnn_begin_loading(loader);
 *     lrnn_load_text_facts(loader, chunk, statement);   or lrnn_load_fact for each
 *     lrnn_load_text_queries(loader, chunk, order);     or lrnn_load_query for each
 *     network = lrnn_ground_example(loader);
 *     ... loader->queries, from loader->first_query on ...
 *
 * Text, columns and a predictor's calls all come through here. A call that fails sets the heap's error. */
#ifndef LRNN_LOADER_H
#define LRNN_LOADER_H

#include "predict/example.h"
#include "predict/hasher.h"
#include "predict/usage.h"

/* Where a query is written, for messages. Without a chunk, it came in a table or by a call. */
typedef struct {
    const lrnn_chunk *chunk;
    const char *start;
    bool has_variables; /* so it stands for any number of ground queries */
} lrnn_query_source;

enum { LRNN_TARGET_BITS = 8 };

/* Start with its heap, and any of the settings. Then lrnn_start_loader. */
typedef struct lrnn_loader {
    lrnn_heap *heap;

    /* Settings. */
    bool needs_targets, is_scored; /* see lrnn_load_options */
    bool keeps_queries;            /* they pile up, rather than go when the next example begins */
    uint32_t part;                 /* for the places of warnings */
    lrnn_hasher *hasher;           /* NULL, or to be given the facts that the grounder does not keep */
    void *state;                   /* the owner's */
    /* NULL, or what shares a large example among threads, and what then stands in for lrnn_load_text_facts. */
    lrnn_bulk *bulk;
    bool (*load_text_in_bulk)(struct lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_statement *statement);

    const lrnn_model *model;
    lrnn_reader *reader;
    lrnn_grounder *grounder;
    lrnn_usage usage;

    /* The queries. Grounding turns those that were asked into their answers, which are ground. */
    LRNN_ARRAY(lrnn_query) queries;
    lrnn_words orders; /* of each query: the place of its entry among those of the data */
    lrnn_arena arena;  /* their texts and numbers */

    /* The example under way. Its source sets all but the first two. */
    uint32_t stamp; /* tells its values from those of earlier examples */
    uint32_t first_query;
    uint32_t number;         /* see lrnn_example */
    const lrnn_chunk *chunk; /* NULL, or the text that it is written in, as `statement` */
    const lrnn_statement *statement;
    const uint32_t *entries; /* the orders of all its entries, even of those that match nothing */
    uint32_t entry_count;

    /* Private. */
    LRNN_ARRAY(lrnn_query_source) sources; /* of the example's queries */
    lrnn_characters spelling;
    uint32_t target_holders[1 << LRNN_TARGET_BITS]; /* queries, or any other numbers */
} lrnn_loader;

/* Free it even if this fails, and even if it was never started. */
bool lrnn_start_loader(lrnn_loader *loader, const lrnn_model *model, const lrnn_grounder_options *options);
void lrnn_loader_free(lrnn_loader *loader);

/* Clears the heap's error. */
bool lrnn_begin_loading(lrnn_loader *loader);

/* Gives a place to a failure of the grounder. Returns false. */
bool lrnn_place_failure(lrnn_loader *loader, const lrnn_chunk *chunk, const char *at);

/* ---- Facts ---- */

typedef struct lrnn_fact {
    uint32_t predicate; /* LRNN_NONE if the template does not mention it */
    lrnn_text name;     /* needed only then */
    const uint32_t *constants;
    uint32_t arity;
    const double *elements; /* NULL for the scalar 1. The caller has checked that they have the predicate's shape */
    uint32_t size;
    uint32_t value; /* LRNN_NONE, or what an earlier call in this example left here for the same elements */
} lrnn_fact;

/* Checks a fact and states it. `hasher` may be NULL. If the model cannot hold its value, this is false with no error
 * set, for the source to word one. */
bool lrnn_load_fact(lrnn_fact *fact, lrnn_grounder *grounder, lrnn_hasher *hasher);

/* The neuron for such elements, which serves any predicate of the same shape. LRNN_NONE if the model cannot hold them,
 * or if memory runs out. */
uint32_t lrnn_value_neuron(lrnn_graph *graph, uint32_t predicate, const double *elements);

/* Whether the model's reals can hold these numbers. Only a target may have gaps. */
bool lrnn_fits_model(const lrnn_model *model, const double *elements, size_t size, bool is_target);

/* The body of a statement. */
bool lrnn_load_text_facts(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_statement *statement);

/* The facts that the loader's reader has been started on. */
bool lrnn_load_read_facts(lrnn_loader *loader, const lrnn_chunk *chunk);

/* ---- Queries ---- */

/* Asks a query. The caller may add its target and its line to the result, which is NULL on failure. */
lrnn_query *lrnn_load_query(lrnn_loader *loader, uint32_t predicate, const uint32_t *terms, uint32_t order);

/* The terms of an atom that is about to be asked. */
bool lrnn_intern_query_terms(uint32_t *terms, lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_atom *atom);

/* Asks the atoms that the loader's reader has been started on, with their targets. */
bool lrnn_load_text_queries(lrnn_loader *loader, const lrnn_chunk *chunk, uint32_t order);

/* After the last of those: answers the queries on predicates that the template lacks, from the example's facts. */
bool lrnn_answer_from_text(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_statement *statement);

/* ---- Grounding ---- */

/* The network is good until the next example. NULL on failure. */
const lrnn_network *lrnn_ground_example(lrnn_loader *loader);

#endif
