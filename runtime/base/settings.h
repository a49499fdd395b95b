/* The options of learning, by name and text. The command line, the C API and a template's own options all set them
 * through this one table. The compiler can check a template's options with it. */
#ifndef LRNN_SETTINGS_H
#define LRNN_SETTINGS_H

#include "base/memory.h"

typedef enum {
    LRNN_SETTING_EPOCHS,
    LRNN_SETTING_RATE,
    LRNN_SETTING_OPTIMIZER,
    LRNN_SETTING_MOMENTUM,
    LRNN_SETTING_DECAY,
    LRNN_SETTING_BATCH,
    LRNN_SETTING_SHUFFLE,
    LRNN_SETTING_LOSS,
    LRNN_SETTING_HUBER_DELTA,
    LRNN_SETTING_REGRESSION,
    LRNN_SETTING_L1,
    LRNN_SETTING_L2,
    LRNN_SETTING_CLIP,
    LRNN_SETTING_SCHEDULE,
    LRNN_SETTING_WARMUP,
    LRNN_SETTING_INIT,
    LRNN_SETTING_CLASS_WEIGHTS,
    LRNN_SETTING_STANDARDISE,
    LRNN_SETTING_VALIDATION,
    LRNN_SETTING_PATIENCE,
    LRNN_SETTING_RESTARTS,
    LRNN_SETTING_ENSEMBLE,
    LRNN_SETTING_FREEZE,
    LRNN_SETTING_NEIGHBOURS,
    LRNN_SETTING_NEGATIVES,
    LRNN_SETTING_CORRUPT,
    LRNN_SETTING_RANK,
    LRNN_SETTING_FOLDS,
    LRNN_SETTING_REPEATS,
    LRNN_SETTING_SEED,
    LRNN_SETTING_THREADS,
    LRNN_SETTING_DEVICE,
    LRNN_SETTING_DEVICE_MEMORY,
    LRNN_SETTING_GROUNDINGS,
    LRNN_SETTING_MEMORY,
    LRNN_SETTING_CACHE,
    LRNN_SETTING_CHECKPOINT,
    LRNN_SETTING_INTERVAL,
    LRNN_SETTING_RESUME,
    LRNN_SETTING_RANDOM_WEIGHTS,
    LRNN_SETTING_COUNT
} lrnn_setting;

enum { LRNN_MOST_MEMBERS = 1000 }; /* of an ensemble */

/* The number of negatives that the word `all` stands for. */
#define LRNN_ALL_NEGATIVES UINT32_MAX

typedef enum { LRNN_METHOD_ADAM, LRNN_METHOD_ADAMW, LRNN_METHOD_SGD, LRNN_METHOD_MOMENTUM } lrnn_method;
typedef enum { LRNN_RATE_CONSTANT, LRNN_RATE_COSINE, LRNN_RATE_LINEAR, LRNN_RATE_EXPONENTIAL } lrnn_rate_schedule;
typedef enum { LRNN_CORRUPT_BOTH, LRNN_CORRUPT_FIRST, LRNN_CORRUPT_LAST } lrnn_corruption;
typedef enum { LRNN_ON_ANY, LRNN_ON_CPU, LRNN_ON_CUDA, LRNN_ON_OPENCL, LRNN_PROCESSORS } lrnn_processor;
typedef enum { LRNN_INIT_TEMPLATE, LRNN_INIT_GLOROT, LRNN_INIT_HE, LRNN_INIT_BOUND } lrnn_init_kind;

typedef struct {
    uint32_t kind; /* an lrnn_init_kind */
    double bound;
} lrnn_initialiser;

/* Nothing is set when it is zeroed, and what is not set is zero until lrnn_complete_settings. */
typedef struct {
    const char *texts[LRNN_SETTING_COUNT]; /* as set, and borrowed; or NULL */
    uint32_t epochs, batch, patience, restarts, neighbours, negatives, folds, repeats, threads, most_groundings;
    uint32_t method, loss, schedule, corruption, processor;         /* the enumerations above, and lrnn_loss */
    uint32_t shuffles, standardises, ranks, resumes, allows_random; /* 0 or 1 */
    double rate, momentum, decay, l1, l2, clip, warmup, validation, checkpoint_interval;
    double huber_delta;
    uint32_t members, regresses; /* of the ensemble; and 0 or 1 */
    lrnn_initialiser initialiser;
    uint64_t seed, most_memory, device_memory; /* the last two in bytes */
    struct lrnn_devices *devices;              /* of the instance, or NULL: see device/device.h */
    bool is_early; /* the run resumes an early checkpoint, and goes on as it began: see train/checkpoint.h */
} lrnn_settings;

static inline bool lrnn_uses_adam(const lrnn_settings *s) {
    return s->method == LRNN_METHOD_ADAM || s->method == LRNN_METHOD_ADAMW;
}

/* What a setting bears on. */
enum {
    LRNN_FOR_TRAINING = 1,
    LRNN_FOR_SCORING = 2,
    LRNN_FOR_FOLDS = 4,
    LRNN_FOR_ALL = 8,
    LRNN_FOR_NETWORKS = 16, /* whatever evaluates the networks of a whole dataset */
    LRNN_FOR_FILES = 32,    /* it has files read or written, so a template may not set it */
    LRNN_FOR_CHECKPOINTS = 64,
    LRNN_FOR_APPLYING = 128, /* whatever takes the weights for learned ones */
};

typedef struct {
    const char *name;
    const char *value; /* what stands for it in help; NULL for a switch, which is "true" or "false" */
    unsigned uses;
    const char *help;
} lrnn_setting_info;

const lrnn_setting_info *lrnn_setting_at(lrnn_setting setting);

/* An lrnn_setting, or -1. In the name, `_` is `-`. */
int lrnn_find_setting(const char *name);

/* Borrows the value. A failure changes nothing, and its message starts with the name unless that is unknown. */
bool lrnn_set_setting(lrnn_settings *settings, lrnn_error *error, const char *name, const char *value);

/* The name of a value of a setting that is a choice, such as an lrnn_loss. */
const char *lrnn_choice_name(lrnn_setting setting, uint32_t choice);

/* The value as a number, if it is one; else NaN. */
double lrnn_setting_number(const lrnn_settings *settings, lrnn_setting setting);

/* The value if it is a choice or a switch; else the text that was set, or NULL. */
const char *lrnn_setting_word(const lrnn_settings *settings, lrnn_setting setting);

/* Reads a number, not negative, of a list such as "1,2.5", and moves past it and its comma. False if there is none. */
bool lrnn_next_listed_number(double *number, const char **list);

#endif
