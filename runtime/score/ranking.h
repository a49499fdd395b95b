/* Where the true queries of a knowledge base stand among their rivals, and which answers of a query come first. */
#ifndef LRNN_RANKING_H
#define LRNN_RANKING_H

#include "score/knowledge.h"

/* Fills in the metrics of the filtered ranks of the true queries: see base/task.h. Atoms that cannot be derived tie in
 * the last place.
 *
 * The baseline is counting. It ranks a candidate by how many training atoms have it in that place, with the same
 * predicate and the same middle arguments. Those are the true atoms in the first part of the first of `known` that has
 * any beside the queries. */
bool lrnn_rank_queries(lrnn_figures *figures, const lrnn_learner *learner, const lrnn_selection *queries,
                       const lrnn_selection *known, size_t known_count);

typedef struct {
    uint32_t query; /* counted from 0, in the order asked */
    const char *text;
    double value;
    bool is_derivable;
} lrnn_best_answer;

typedef struct {
    uint32_t count;              /* of answers for each query, at most */
    const lrnn_selection *known; /* true atoms to pass over */
    size_t known_count;
    bool (*take)(void *user, const lrnn_best_answer *answer); /* false to stop, with the learner's error set */
    void *user;
} lrnn_top_options;

/* Passes on the best answers of each query of a grounder that skips all its queries, the best first. Those that tie go
 * by their spelling. Nothing is hidden. Sets `query_count`. */
bool lrnn_find_best_answers(uint32_t *query_count, const lrnn_learner *learner, const lrnn_grounder *grounder,
                            const lrnn_top_options *options);

#endif
