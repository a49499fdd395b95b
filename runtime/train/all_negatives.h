/* What `--negatives all` keeps, and what its steps on the CPU (all_negatives.c) and on a device (device_negatives.c)
 * share. It is only for those files. */
#ifndef LRNN_ALL_NEGATIVES_H
#define LRNN_ALL_NEGATIVES_H

#include "score/questions.h"
#include "train/train.h"

enum {
    SHARDS = 16,
    MEASURED_QUERIES = 1024, /* at once */
};

typedef struct {
    lrnn_criterion criterion;
    double target, weight;
    double own_score; /* if a stripe has it: -infinity if it cannot be derived */
    double log_total; /* of the softmax; NaN if there is no gradient */
    double loss;
} question_loss;

typedef struct {
    lrnn_heap heap;
    lrnn_findings findings;
    uint32_t first, count; /* questions of the group */
    lrnn_reals gradient;   /* the blocks that it touches, one after another */
} question_shard;

/* A stripe's share of each question of the group. */
typedef struct {
    lrnn_exponential_sum sum;
    double loss;
    uint32_t present;
} stripe_share;

struct lrnn_all_negatives {
    const lrnn_training_set *set;
    lrnn_heap *heap;
    lrnn_knowledge knowledge;
    lrnn_answering answering;
    uint32_t sides;
    uint32_t shard_questions, questions_by_work; /* at most, on the CPU; and as many as a shard can ground */
    bool needs_noise;
    question_shard shards[SHARDS];
    lrnn_reals *gradients; /* for each thread; zero between shards */
    lrnn_touch_list touches;

    /* Of the batch at hand. */
    const uint32_t *queries;
    uint32_t query_count;
    lrnn_words query_of; /* each question, by its number */
    uint64_t dropout_seed;
    double scale; /* of the gradient; 0 if none is wanted */

    /* Of the group at hand. */
    lrnn_open_query *group;
    uint32_t count, shard_count;
    LRNN_ARRAY(question_loss) losses;
    LRNN_ARRAY(stripe_share) shares;
    lrnn_reals adjoints; /* of its vectors, for each stripe; the first takes their sum */
};

static inline bool contrasts(const lrnn_all_negatives *all) {
    return all->set->losses.common == LRNN_LOSS_CONTRAST;
}

/* How many of the queries from number `first` on are measured at once. */
static inline uint32_t measured_from(const lrnn_words *queries, uint32_t first) {
    return queries->count - first < MEASURED_QUERIES ? queries->count - first : MEASURED_QUERIES;
}

/* Makes the questions of a batch, and grounds their tables and patches. With a `scale` of 0 it is only measured. */
bool lrnn_begin_against_all(lrnn_all_negatives *all, const uint32_t *queries, uint32_t count, double scale,
                            uint64_t dropout_seed);

/* Takes the next group from question `first` on, in shards of `most` questions or fewer. */
void lrnn_cut_group(lrnn_all_negatives *all, uint32_t first, uint32_t most);

/* Asks the questions of one of its shards. Returns NULL, or the error. */
const lrnn_error *lrnn_survey_shard(lrnn_all_negatives *all, uint32_t thread, uint32_t number);

/* Of a question of the group, before it is scored. */
question_loss lrnn_loss_of_question(const lrnn_all_negatives *all, uint32_t number);

#endif
