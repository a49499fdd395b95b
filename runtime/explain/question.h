/* An atom that a user asks about, perhaps with variables, put to an example after that has been grounded. */
#ifndef LRNN_QUESTION_H
#define LRNN_QUESTION_H

#include "data/spelling.h"
#include "engine/answers.h"

/* Ready when zeroed and given its heap. */
typedef struct {
    lrnn_heap *heap;
    uint32_t predicate;
    lrnn_characters spelling;

    /* Of the example last asked. */
    uint32_t terms[LRNN_MAX_ARITY];
    bool has_new_constant;    /* one that neither the example nor the template mentions */
    bool lacks_types;         /* there are no answers, but would be if its variables had no types */
    lrnn_answer_list answers; /* all of them true, and wired; facts are among them */

    /* Private. */
    lrnn_atom atom;
    lrnn_chunk chunk;
} lrnn_asking;

/* Reads text such as "p(a,X)". `origin` stands for the file in messages. Fails if the template lacks the predicate. */
bool lrnn_read_asking(lrnn_asking *asking, const lrnn_model *model, const char *text, const char *origin);

/* The same, but "p/2" stands for all atoms of that predicate, and so does "p" if only one has that name. */
bool lrnn_read_asking_or_predicate(lrnn_asking *asking, const lrnn_model *model, const char *text, const char *origin);

/* Derives more in the example that a literal grounder has just grounded. Its network stays as it is. */
bool lrnn_ask_example(lrnn_asking *asking, const lrnn_grounder *grounder);

void lrnn_asking_free(lrnn_asking *asking);

#endif
