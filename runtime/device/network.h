/* Translates a schedule into the network that a device reads. layout.h explains its form.
 *
 *     lrnn_translator *translator = lrnn_translator_new(heap, model, true);
 *     lrnn_translate(&network, translator, schedule, lrnn_outputs(schedule), schedule->output_count);
 *
 * Networks of one translator share their phases, so any of them can make a batch. It needs no device. */
#ifndef LRNN_DEVICE_NETWORK_H
#define LRNN_DEVICE_NETWORK_H

#include "device/layout.h"
#include "engine/model.h"

/* Where values lie side by side, one for each row of a part. The area is LRNN_NONE if they do not. */
typedef struct {
    uint32_t area, offset;
} lrnn_side_by_side;

typedef struct {
    uint32_t phase;
    uint32_t row_count, operand_count, piece_counts[LRNN_LISTS];
    uint32_t tables;            /* the word that has its lrnn_part_tables */
    uint32_t first_weights[2];  /* among `weights`, for each list of gradients */
    lrnn_side_by_side inputs;   /* of a matrix */
    lrnn_side_by_side adjoints; /* where its readers have them already, so that it need gather none */
    bool learns;                /* a learnable weight lies in it or beneath it */
    bool sends;                 /* one lies beneath it */
} lrnn_network_part;

#define LRNN_NOT_STORED UINT64_MAX

/* Empty when zeroed. It keeps its memory from translation to translation. */
typedef struct {
    uint64_t serial;                     /* tells the translations of one translator apart */
    LRNN_ARRAY(lrnn_network_part) parts; /* inputs first */
    lrnn_words weights;                  /* the offset that each piece of a gradient goes to */
    lrnn_words words;
    uint64_t stored;              /* the word of the store where a copy of those starts, or LRNN_NOT_STORED */
    uint32_t outputs, seed_count; /* the word of the first lrnn_device_output, and the reals of their adjoints */

    /* What lrnn_launch_on_items gives a thread each. At first they are the outputs. */
    uint32_t items, item_count;
    uint32_t scratch_count; /* reals */

    uint64_t real_count; /* at most, that its parts add to a batch's memory */
} lrnn_device_network;

void lrnn_free_device_network(lrnn_device_network *network, lrnn_heap *heap);

/* `kind` is LRNN_AREA_VALUES or one of the two after it. */
static inline uint32_t lrnn_area_of_part(uint32_t part, uint32_t kind) {
    return LRNN_FIRST_PART_AREA + part * LRNN_AREAS_OF_PART + kind;
}

static inline const lrnn_network_part *lrnn_part_of_area(const lrnn_device_network *network, uint32_t area) {
    return &network->parts.items[(area - LRNN_FIRST_PART_AREA) / LRNN_AREAS_OF_PART];
}

/* Good until words are added, or the network is stored. */
static inline lrnn_device_output *lrnn_device_outputs_of(const lrnn_device_network *network) {
    return (lrnn_device_output *)(network->words.items + network->outputs);
}

#define LRNN_WORDS_OF(type) (sizeof(type) / sizeof(uint32_t))

/* Adds zeroed words, aligned for any table. Returns the first, or LRNN_NONE if memory runs out. */
uint32_t lrnn_add_words(lrnn_device_network *network, lrnn_heap *heap, uint64_t count);

/* The bytes that it takes in a batch, with its words unless those are stored. */
uint64_t lrnn_bytes_in_batch(const lrnn_device_network *network, uint32_t real_size);

/* ---- Phases ---- */

/* Empty when zeroed. */
typedef struct {
    lrnn_words stages; /* of each phase */
    lrnn_words order;  /* the phases, outputs first */
    lrnn_words ranks;  /* each one's place in that */
} lrnn_phases;

/* Forgets all but the oldest `count`, which no other network than those translated since then uses. So networks that
 * serve one step leave no trace in the next. */
void lrnn_forget_phases(lrnn_phases *phases, uint32_t count);

/* ---- Translating ---- */

typedef struct lrnn_translator lrnn_translator;

/* Without `goes_back`, its networks serve only the forward pass. NULL if memory runs out. */
lrnn_translator *lrnn_translator_new(lrnn_heap *heap, const lrnn_model *model, bool goes_back);
void lrnn_translator_free(lrnn_translator *translator);

/* Gives back its scratch, which is several times as large as a network. */
void lrnn_rest_translator(lrnn_translator *translator);

lrnn_phases *lrnn_phases_of(lrnn_translator *translator);

/* The outputs are some of the schedule's, and may repeat. False if memory runs out. */
bool lrnn_translate(lrnn_device_network *network, lrnn_translator *translator, const lrnn_schedule *schedule,
                    const lrnn_output *outputs, uint32_t count);

/* Moves a network, once, from the phases of the translator that made it to those of this one. So threads can translate
 * the members of one batch. False if memory runs out. */
bool lrnn_adopt_network(lrnn_translator *translator, lrnn_device_network *network, const lrnn_translator *maker);

#endif
