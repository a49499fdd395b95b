/* `--negatives all` on a device. device_negatives.c evaluates the networks of tables and questions, and device_scores.c
 * scores the one against the other. It is only for this folder, and its calls go inside the device. None waits. */
#ifndef LRNN_DEVICE_NEGATIVES_H
#define LRNN_DEVICE_NEGATIVES_H

#include "device/batch.h"
#include "device/scoring_layout.h"
#include "train/all_negatives.h"

typedef struct lrnn_device_negatives lrnn_device_negatives;

/* It borrows all three. The batch takes the questions, and its status the losses. NULL if memory runs out. */
lrnn_device_negatives *lrnn_device_negatives_new(lrnn_all_negatives *all, lrnn_device_batch *batch,
                                                 lrnn_translator *translator, uint64_t room, bool only_measures);
void lrnn_device_negatives_free(lrnn_device_negatives *negatives);

/* Gives back its memory on the device, if that is more than so many bytes. */
void lrnn_rest_device_negatives(lrnn_device_negatives *negatives, uint64_t bytes);

/* Forward, loss and backward. Gives `update` the touches, which are good until the next call. */
bool lrnn_step_against_all_on_device(lrnn_update *update, lrnn_device_negatives *negatives, const uint32_t *queries,
                                     uint32_t count, double scale, uint64_t dropout_seed);

/* Adds the losses of the set's queries to the status. */
bool lrnn_measure_against_all_on_device(lrnn_device_negatives *negatives);

/* ---- Scores ---- */

/* What the device must know of a shard's questions. They count from the first of the group, and their entries and masks
 * from the shard's first. Empty when zeroed. */
typedef struct {
    LRNN_ARRAY(lrnn_output) outputs; /* that its network is to have: the vectors, and then the entries */
    LRNN_ARRAY(lrnn_device_question) questions;
    LRNN_ARRAY(lrnn_device_entry) entries;
    LRNN_ARRAY(lrnn_masked_score) masks;
} lrnn_shard_lists;

/* After the shard has been surveyed, on any thread. */
bool lrnn_list_shard(lrnn_shard_lists *lists, lrnn_all_negatives *all, uint32_t shard);
void lrnn_free_shard_lists(lrnn_shard_lists *lists, lrnn_heap *heap);

/* Where a table in use has its columns. */
typedef struct {
    uint64_t columns, largest;
    bool learns, is_full; /* the second says that no column is absent */
} lrnn_placed_table;

/* A column has its elements and then its presence. Libraries are fastest on columns that start at a multiple of 4. */
static inline uint32_t lrnn_pitch_of_table(const lrnn_part_table *table) {
    return table->part->width / 4 * 4 + 4;
}

/* Ready when zeroed and given its first three fields. */
typedef struct {
    lrnn_all_negatives *all;
    lrnn_device_batch *batch;
    lrnn_sweeper sweeper;

    /* The caller fills these in. */
    lrnn_buffer columns;
    uint64_t to_adjoints;                 /* the distance of those of the columns */
    LRNN_ARRAY(lrnn_placed_table) tables; /* by their numbers */

    /* Private. */
    lrnn_buffer memory, lists;
    lrnn_words words; /* of those lists */
} lrnn_device_scorer;

void lrnn_free_device_scorer(lrnn_device_scorer *scorer);

/* That of an output of a batch's member. The batch has been joined, and the network still has its words. */
lrnn_transfer lrnn_transfer_of(const lrnn_device_batch *batch, uint32_t member, uint32_t output, uint64_t copy);

/* `task` lacks its threads. With `seeds` the adjoints go to the batch, and otherwise its outputs come. */
void lrnn_run_transfers(const lrnn_device_batch *batch, const lrnn_buffer *copies, const lrnn_buffer *lists,
                        lrnn_transfer_task task, uint32_t count, bool seeds);

/* The members of the batch are the group's shards from number `first` on, and have gone forward. Adds their losses to
 * the status. In training it also seeds them, and adds to the adjoints of the columns. It takes `room` bytes at most.
 */
bool lrnn_score_on_device(lrnn_device_scorer *scorer, const lrnn_shard_lists *lists, uint32_t first, uint64_t room);

/* Returns false. */
bool lrnn_refuse_for_room(const lrnn_device_batch *batch, const char *what, uint64_t bytes, uint64_t room);

#endif
