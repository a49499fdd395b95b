#include "base/settings.h"

#include "base/options.h"
#include "base/text.h"
#include "base/threads.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_RUNS 10000

typedef enum { COUNT, SEED, SIZE, NUMBER, SHARE, CHOICE, INITIALISER, CLASS_WEIGHTS, TEXT, PATH } setting_kind;

typedef struct {
    lrnn_setting_info info;
    setting_kind kind;
    size_t offset;
    uint32_t least, most;
    const char *const *choices;
} setting_row;

#define FIELD(name) .offset = offsetof(lrnn_settings, name)
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define COUNT_IN(field, from, to) COUNT, FIELD(field), .least = (from), .most = (to)
#define SWITCH_IN(field) CHOICE, FIELD(field), CHOICES("false", "true")

/* The rest of a row is the kind of its value, and where and within what bounds that is kept. */
#define ROW(id, name, value, uses, help, ...) [LRNN_SETTING_##id] = {{name, value, uses, help}, .kind = __VA_ARGS__}

static const setting_row rows[LRNN_SETTING_COUNT] = {
    ROW(EPOCHS, "epochs", "N", LRNN_FOR_TRAINING, "default: about 4000 steps, in 20 to 2000 epochs",
        COUNT_IN(epochs, 0, INT32_MAX)),
    ROW(RATE, "lr", "X", LRNN_FOR_TRAINING, "learning rate; default: 0.01 or 0.03; 0.1 / batch for sgd", NUMBER,
        FIELD(rate)),
    ROW(OPTIMIZER, "optimizer", "NAME", LRNN_FOR_TRAINING, "adam (the default), adamw, sgd or momentum", CHOICE,
        FIELD(method), CHOICES("adam", "adamw", "sgd", "momentum")),
    ROW(MOMENTUM, "momentum", "X", LRNN_FOR_TRAINING, "of sgd; default: 0.9 for the optimizer momentum", SHARE,
        FIELD(momentum)),
    ROW(DECAY, "weight-decay", "X", LRNN_FOR_TRAINING, "a step shrinks by lr * X; default: 0.01 for adamw", NUMBER,
        FIELD(decay)),
    ROW(BATCH, "batch", "B", LRNN_FOR_TRAINING, "queries in a step; default: a 16th, from 1 to 32",
        COUNT_IN(batch, 1, INT32_MAX)),
    ROW(SHUFFLE, "shuffle", NULL, LRNN_FOR_TRAINING, "the queries before each epoch; the default", SWITCH_IN(shuffles)),
    ROW(LOSS, "loss", "NAME", LRNN_FOR_TRAINING | LRNN_FOR_SCORING,
        "mse, mae, huber, gaussian, xent, logits, binary-logits or contrast", CHOICE, FIELD(loss),
        CHOICES("mse", "xent", "logits", "contrast", "binary-logits", "mixed", "mae", "huber", "gaussian")),
    ROW(HUBER_DELTA, "huber-delta", "X", LRNN_FOR_TRAINING | LRNN_FOR_SCORING,
        "the error at which the loss huber turns linear; default: 1", NUMBER, FIELD(huber_delta)),
    ROW(REGRESSION, "regression", NULL, LRNN_FOR_TRAINING | LRNN_FOR_SCORING,
        "take targets as numbers, even if all are 0 or 1", SWITCH_IN(regresses)),
    ROW(L1, "l1", "X", LRNN_FOR_TRAINING, "add X * sign(weight) to its gradient", NUMBER, FIELD(l1)),
    ROW(L2, "l2", "X", LRNN_FOR_TRAINING, "add X * weight to its gradient", NUMBER, FIELD(l2)),
    ROW(CLIP, "clip", "X", LRNN_FOR_TRAINING, "scale a step's gradient down to this norm", NUMBER, FIELD(clip)),
    ROW(SCHEDULE, "schedule", "NAME", LRNN_FOR_TRAINING,
        "constant (if lr is given), cosine (if not), linear or exponential", CHOICE, FIELD(schedule),
        CHOICES("constant", "cosine", "linear", "exponential")),
    ROW(WARMUP, "warmup", "SHARE", LRNN_FOR_TRAINING, "of the steps, in which the rate rises from 0", SHARE,
        FIELD(warmup)),
    ROW(INIT, "init", "NAME", LRNN_FOR_ALL, "of random weights: template, glorot, he, or a bound", INITIALISER,
        FIELD(initialiser), CHOICES("template", "glorot", "he")),
    ROW(CLASS_WEIGHTS, "class-weights", "LIST", LRNN_FOR_TRAINING, "balanced, or one a class, as in 1,5",
        CLASS_WEIGHTS),
    ROW(STANDARDISE, "standardise", NULL, LRNN_FOR_TRAINING, "divide each target's squared error by its variance",
        SWITCH_IN(standardises)),
    ROW(VALIDATION, "validation", "SHARE", LRNN_FOR_TRAINING, "of the queries, to choose the best epoch", SHARE,
        FIELD(validation)),
    ROW(PATIENCE, "patience", "N", LRNN_FOR_TRAINING, "stop after N epochs without a better loss",
        COUNT_IN(patience, 0, INT32_MAX)),
    ROW(RESTARTS, "restarts", "N", LRNN_FOR_TRAINING, "train from N random starts, and keep the best",
        COUNT_IN(restarts, 1, MOST_RUNS)),
    ROW(ENSEMBLE, "ensemble", "N", LRNN_FOR_TRAINING, "train from N random starts, and predict their mean",
        COUNT_IN(members, 1, LRNN_MOST_MEMBERS)),
    ROW(FREEZE, "freeze", "NAMES", LRNN_FOR_TRAINING, "weights to leave alone; * matches any text", TEXT),
    ROW(NEIGHBOURS, "neighbours", "N", LRNN_FOR_TRAINING,
        "groundings that an aggregation draws in a step; default: all", COUNT_IN(neighbours, 0, INT32_MAX)),
    ROW(NEGATIVES, "negatives", "N", LRNN_FOR_TRAINING, "false queries to draw for each true one, or all",
        COUNT_IN(negatives, 0, 65535)),
    ROW(CORRUPT, "corrupt", "NAME", LRNN_FOR_TRAINING | LRNN_FOR_SCORING,
        "the argument to replace: both (the default), first or last", CHOICE, FIELD(corruption),
        CHOICES("both", "first", "last")),
    ROW(RANK, "rank", NULL, LRNN_FOR_TRAINING | LRNN_FOR_SCORING,
        "measure filtered MRR and Hits@k; the default with negatives", SWITCH_IN(ranks)),
    ROW(FOLDS, "folds", "K", LRNN_FOR_FOLDS, "default: the folders fold_* of DATA, else 10",
        COUNT_IN(folds, 2, 100000)),
    ROW(REPEATS, "repeats", "N", LRNN_FOR_FOLDS, "of the whole, each with the next seed",
        COUNT_IN(repeats, 1, MOST_RUNS)),
    ROW(SEED, "seed", "S", LRNN_FOR_ALL, "for random weights, shuffles and folds; default: 0", SEED, FIELD(seed)),
    ROW(THREADS, "threads", "N", LRNN_FOR_ALL, "changes no result; default: one for each processor",
        COUNT_IN(threads, 1, LRNN_MOST_THREADS)),
    ROW(DEVICE, "device", "NAME", LRNN_FOR_ALL, "cpu, cuda, opencl, or auto: a GPU if the job gains from it", CHOICE,
        FIELD(processor), CHOICES("auto", "cpu", "cuda", "opencl")),
    ROW(DEVICE_MEMORY, "device-memory", "SIZE", LRNN_FOR_ALL, "to use on the device; default: nine tenths of it", SIZE,
        FIELD(device_memory)),
    ROW(GROUNDINGS, "max-groundings", "N", LRNN_FOR_ALL,
        "of one example; default: from the machine and the example's size", COUNT_IN(most_groundings, 1, INT32_MAX)),
    ROW(MEMORY, "max-memory", "SIZE", LRNN_FOR_ALL, "for grounding, as in 500M or 8G; default: from the machine", SIZE,
        FIELD(most_memory)),
    ROW(CACHE, "cache", "DIR", LRNN_FOR_NETWORKS | LRNN_FOR_FILES,
        "keep the ground networks there, for later runs and to spare memory", PATH),
    ROW(CHECKPOINT, "checkpoint", "FILE", LRNN_FOR_CHECKPOINTS | LRNN_FOR_FILES,
        "for the state of the run; default: that of -o, with .checkpoint", PATH),
    ROW(INTERVAL, "checkpoint-every", "S", LRNN_FOR_CHECKPOINTS | LRNN_FOR_FILES,
        "seconds between checkpoints; default: 60", NUMBER, FIELD(checkpoint_interval)),
    ROW(RESUME, "resume", NULL, LRNN_FOR_CHECKPOINTS | LRNN_FOR_FILES, "go on from the checkpoint, if there is one",
        SWITCH_IN(resumes)),
    ROW(RANDOM_WEIGHTS, "random-weights", NULL, LRNN_FOR_APPLYING, "go on even if weights are random and untrained",
        SWITCH_IN(allows_random)),
};

const lrnn_setting_info *lrnn_setting_at(lrnn_setting setting) {
    return &rows[setting].info;
}

const char *lrnn_choice_name(lrnn_setting setting, uint32_t choice) {
    return rows[setting].choices[choice];
}

int lrnn_find_setting(const char *name) {
    for (int i = 0; i < LRNN_SETTING_COUNT; i++) {
        const char *ours = rows[i].info.name, *theirs = name;
        while (*ours && *ours == (*theirs == '_' ? '-' : *theirs))
            ours++, theirs++;
        if (!*ours && !*theirs)
            return i;
    }
    return -1;
}

/* ---- Reading values ---- */

bool lrnn_next_listed_number(double *number, const char **list) {
    const char *start = *list + strspn(*list, " "), *end = lrnn_scan_number(number, start, NULL);
    if (end == start || !isfinite(*number) || *number < 0)
        return false;
    end += strspn(end, " ");
    *list = end + (*end == ',' && end[1]);
    return true;
}

static bool is_number(double *number, const char *text) {
    return lrnn_next_listed_number(number, &text) && !*text;
}

static bool is_choice(uint32_t *choice, const setting_row *row, const char *text) {
    for (*choice = 0; row->choices[*choice]; ++*choice)
        if (strcmp(row->choices[*choice], text) == 0)
            return true;
    return false;
}

static bool refuse_value(lrnn_error *error, const setting_row *row, const char *wanted, const char *text) {
    return lrnn_fail(error, LRNN_BAD_INPUT, "%s needs %s, not '%.200s'", row->info.name, wanted, text);
}

static bool refuse_choice(lrnn_error *error, const setting_row *row, const char *text) {
    char wanted[128];
    size_t length = 0;
    for (const char *const *name = row->choices; *name; name++)
        length += (size_t)snprintf(wanted + length, sizeof wanted - length, "%s%s",
                                   name == row->choices ? ""
                                   : name[1]            ? ", "
                                                        : " or ",
                                   *name);
    return refuse_value(error, row, wanted, text);
}

static bool is_list_of_weights(const char *text) {
    uint32_t count = 0;
    for (double number; lrnn_next_listed_number(&number, &text);)
        count++;
    return !*text && count > 1;
}

static bool read_value(void *field, lrnn_error *error, const setting_row *row, const char *text) {
    lrnn_initialiser *initialiser = field;
    uint64_t integer;
    switch (row->kind) {
    case COUNT:
        if (row == &rows[LRNN_SETTING_NEGATIVES] && strcmp(text, "all") == 0) {
            *(uint32_t *)field = LRNN_ALL_NEGATIVES;
            return true;
        }
        if (!lrnn_read_count(&integer, error, row->info.name, text, row->least, row->most))
            return false;
        *(uint32_t *)field = (uint32_t)integer;
        return true;
    case SEED:
        return lrnn_read_count(field, error, row->info.name, text, 0, UINT64_MAX);
    case SIZE:
        return lrnn_read_size(field, text) ||
               refuse_value(error, row, "a size in bytes, or one such as 500M or 8G", text);
    case PATH:
        return *text || refuse_value(error, row, "a path", text);
    case NUMBER:
        return is_number(field, text) || refuse_value(error, row, "a number that is not negative, such as 0.01", text);
    case SHARE:
        return (is_number(field, text) && *(double *)field < 1) ||
               refuse_value(error, row, "a number from 0 and below 1, such as 0.1", text);
    case CHOICE:
        return is_choice(field, row, text) || refuse_choice(error, row, text);
    case INITIALISER:
        return is_choice(&initialiser->kind, row, text) || is_number(&initialiser->bound, text) ||
               refuse_value(error, row, "template, glorot, he or a bound such as 0.1", text);
    case CLASS_WEIGHTS:
        return strcmp(text, "balanced") == 0 || is_list_of_weights(text) ||
               refuse_value(error, row, "balanced, or a number for each class as in 1,5", text);
    default:
        return true;
    }
}

static bool refuse_name(lrnn_error *error, const char *name) {
    lrnn_nearest nearest = {.wanted = name};
    for (int i = 0; i < LRNN_SETTING_COUNT; i++)
        lrnn_consider_name(&nearest, rows[i].info.name, 0);
    return lrnn_refuse_unknown(error, "option", name, "", nearest.name);
}

bool lrnn_set_setting(lrnn_settings *settings, lrnn_error *error, const char *name, const char *value) {
    const int setting = lrnn_find_setting(name);
    if (setting < 0)
        return refuse_name(error, name);
    lrnn_settings changed = *settings;
    changed.texts[setting] = value;
    if (!read_value((char *)&changed + rows[setting].offset, error, &rows[setting], value))
        return false;
    *settings = changed;
    return true;
}

/* ---- Showing values ---- */

double lrnn_setting_number(const lrnn_settings *settings, lrnn_setting setting) {
    const void *field = (const char *)settings + rows[setting].offset;
    const setting_kind kind = rows[setting].kind;
    if (setting == LRNN_SETTING_NEGATIVES && settings->negatives == LRNN_ALL_NEGATIVES)
        return NAN;
    return kind == COUNT                     ? (double)*(const uint32_t *)field
           : kind == NUMBER || kind == SHARE ? *(const double *)field
                                             : NAN;
}

const char *lrnn_setting_word(const lrnn_settings *settings, lrnn_setting setting) {
    const void *field = (const char *)settings + rows[setting].offset;
    return rows[setting].kind == CHOICE ? rows[setting].choices[*(const uint32_t *)field] : settings->texts[setting];
}
