/* Saves and resumes checkpoints. A checkpoint is a weights file with an annex: the state of the run as notes, and the
 * optimiser's moments as more tensors. One list of fields and one of blocks serve both saving and resuming. */
#include "train/checkpoint.h"

#include "base/format.h"
#include "base/output_file.h"
#include "base/threads.h"
#include "weights/file.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define OPTION_PREFIX "option."
#define DROPOUT_KEY "hash.dropout"
#define FACTS_KEY "hash.facts"
#define NAME_BYTES 64

static void tell(lrnn_fitting *fit, lrnn_checkpoint_event event, const char *text) {
    const lrnn_checkpoint_news news = {
        event, fit->path, text, fit->run, fit->epoch, fit->done, .is_finished = fit->is_finished};
    if (fit->monitor && fit->monitor->listener)
        fit->monitor->listener(fit->monitor->listener_user, &news);
}

/* ---- What is saved ---- */

/* A uint32_t is written in decimal, and the 64 bits of anything else in hexadecimal. */
typedef struct {
    const char *name;
    void *place;
    size_t size;
} field;

#define FIELD(name, place)                                                                                             \
    { name, &(place), sizeof(place) }

typedef struct {
    field items[32]; /* up to one without a name */
} field_list;

static field_list fields_of(lrnn_fitting *fit) {
    field_list list = {{FIELD("run", fit->run),
                        FIELD("epoch", fit->epoch),
                        FIELD("position", fit->done),
                        FIELD("finished", fit->is_finished),
                        FIELD("loss.sum", fit->loss_sum),
                        FIELD("loss.training", fit->report.loss),
                        FIELD("loss.validation", fit->report.validation_loss),
                        FIELD("best.loss", fit->least_loss),
                        FIELD("best.epoch", fit->best_epoch),
                        FIELD("kept.run", fit->kept.kept_run),
                        FIELD("kept.epochs", fit->kept.epochs),
                        FIELD("kept.epoch", fit->kept.kept_epoch),
                        FIELD("kept.loss", fit->kept_loss),
                        FIELD("kept.training", fit->kept.training_loss),
                        FIELD("kept.validation", fit->kept.validation_loss),
                        FIELD("steps", fit->optimiser.steps),
                        FIELD("adam.beta1", fit->optimiser.beta1_power),
                        FIELD("adam.beta2", fit->optimiser.beta2_power),
                        FIELD("random.run", fit->optimiser.settings.seed),
                        FIELD("random.restarts", fit->seeds.state),
                        FIELD("random.order", fit->random.state)}};
    field *end = list.items;
    while (end->name)
        end++;
    if (fit->settings->negatives)
        *end = (field)FIELD("random.negatives", fit->training_set.negatives.state);
    return list;
}

static field_list hashes_of(lrnn_identity *identity, uint64_t *start, bool is_early) {
    field_list list = {{FIELD("hash.queries", identity->queries), FIELD("hash.split", identity->split),
                        FIELD("hash.start", *start), FIELD(FACTS_KEY, identity->facts)}};
    if (is_early) {
        list.items[3] = (field)FIELD("hash.networks", identity->networks);
        list.items[4] = (field)FIELD("hash.stages", identity->stages);
    }
    return list;
}

static field_list dropout_as(uint64_t *hash) {
    return (field_list){{FIELD(DROPOUT_KEY, *hash)}};
}

/* A finished run needs only its weights. */
static lrnn_annex annex_of(lrnn_fitting *fit, json_t *notes) {
    const lrnn_annex_block blocks[LRNN_MOST_ANNEX_BLOCKS] = {{"#mean:", fit->optimiser.mean.items},
                                                             {"#variance:", fit->optimiser.variance.items},
                                                             {"#best:", fit->best_of_run},
                                                             {"#kept:", fit->run > 1 ? fit->best : NULL}};
    lrnn_annex annex = {.notes = notes, .order = fit->is_finished ? NULL : &fit->order.queries};
    for (int i = 0; !fit->is_finished && i < LRNN_MOST_ANNEX_BLOCKS; i++)
        if (blocks[i].values)
            annex.blocks[annex.block_count++] = blocks[i];
    return annex;
}

static bool decides_weights(lrnn_setting setting) {
    const unsigned uses = lrnn_setting_at(setting)->uses;
    return (uses & LRNN_FOR_TRAINING && setting != LRNN_SETTING_RANK) || setting == LRNN_SETTING_SEED ||
           setting == LRNN_SETTING_INIT;
}

/* The same however a number was spelt, and whether or not a default was given. */
static const char *option_text(char number[LRNN_NUMBER_BYTES], const lrnn_settings *settings, lrnn_setting setting) {
    const double value = lrnn_setting_number(settings, setting);
    const char *word = lrnn_setting_word(settings, setting);
    if (setting == LRNN_SETTING_SEED)
        snprintf(number, LRNN_NUMBER_BYTES, "%" PRIu64, settings->seed);
    else if (setting == LRNN_SETTING_INIT && settings->initialiser.kind != LRNN_INIT_BOUND)
        return lrnn_choice_name(setting, settings->initialiser.kind);
    else if (isnan(value))
        return word ? word : "";
    else
        lrnn_format_real(number, value, sizeof(double));
    return number;
}

/* Hashing the data is put off until it is needed, which in a short run is never. MPI ranks must do it together, so
 * they do it at the start. */
static bool identify(lrnn_fitting *fit) {
    if (fit->has_identity)
        return true;
    fit->start_hash = lrnn_hash_weights(fit->parameters, fit->start);
    fit->identity = lrnn_identify_data(fit->training, fit->validation);
    fit->has_identity =
        !fit->is_early || lrnn_identify_networks(&fit->identity, fit->heap, fit->parameters, fit->training,
                                                 fit->validation, fit->settings->negatives);
    return fit->has_identity;
}

/* ---- Saving ---- */

static bool note_fields(json_t *notes, field_list fields) {
    for (const field *f = fields.items; f->name; f++) {
        char text[LRNN_NUMBER_BYTES];
        uint64_t bits;
        if (f->size == sizeof bits)
            snprintf(text, sizeof text, "%016" PRIx64, *(uint64_t *)memcpy(&bits, f->place, sizeof bits));
        else
            snprintf(text, sizeof text, "%" PRIu32, *(const uint32_t *)f->place);
        if (json_object_set_new(notes, f->name, json_string(text)) != 0)
            return false;
    }
    return true;
}

static bool note_options(json_t *notes, const lrnn_settings *settings) {
    for (lrnn_setting setting = 0; setting < LRNN_SETTING_COUNT; setting++) {
        char key[NAME_BYTES], number[LRNN_NUMBER_BYTES];
        snprintf(key, sizeof key, OPTION_PREFIX "%s", lrnn_setting_at(setting)->name);
        if (decides_weights(setting) &&
            json_object_set_new(notes, key, json_string(option_text(number, settings, setting))) != 0)
            return false;
    }
    return true;
}

static bool save(lrnn_fitting *fit) {
    if (!identify(fit) || !lrnn_fetch_training(&fit->training_set))
        return false;
    json_t *notes = json_object();
    const lrnn_annex annex = annex_of(fit, notes);
    uint64_t dropout = lrnn_hash_dropout(fit->parameters->model);
    bool ok = note_fields(notes, fields_of(fit));
    ok = ok && (!dropout || note_fields(notes, dropout_as(&dropout)));
    ok = ok && note_options(notes, fit->settings);
    ok = ok && note_fields(notes, hashes_of(&fit->identity, &fit->start_hash, fit->is_early));
    const bool is_saved = ok ? lrnn_save_with_annex(fit->heap, fit->path, fit->parameters, &annex)
                             : lrnn_fail(&fit->heap->error, LRNN_NO_MEMORY, "out of memory");
    json_decref(notes);
    return is_saved;
}

static void tell_of_failure(lrnn_fitting *fit) {
    const lrnn_error *error = &fit->heap->error;
    char text[sizeof error->message];
    snprintf(text, sizeof text, "no checkpoint was saved: %.900s", error->message + error->cause);
    tell(fit, LRNN_CHECKPOINT_FAILED, text);
}

void lrnn_checkpoint_if_due(lrnn_fitting *fit) {
    const bool is_interrupted = fit->monitor && fit->monitor->is_interrupted;
    if (!fit->path || lrnn_follows(fit->communicator))
        return;
    const bool keeps_finished = fit->has_file || !fit->monitor || !fit->monitor->drops_checkpoint;
    if (fit->is_finished ? !keeps_finished : !is_interrupted && lrnn_now() < fit->due)
        return;
    const lrnn_error before = fit->heap->error;
    fit->heap->error.status = LRNN_OK;
    tell(fit, LRNN_CHECKPOINT_SAVING, NULL);
    const bool is_saved = save(fit);
    fit->has_file |= is_saved;
    if (is_saved)
        tell(fit, LRNN_CHECKPOINT_SAVED, NULL);
    else
        tell_of_failure(fit);
    fit->heap->error = before;
    fit->due = lrnn_now() + fit->settings->checkpoint_interval;
}

/* ---- Resuming ---- */

static bool refuse(lrnn_fitting *fit, const char *cause) {
    return lrnn_fail_in(&fit->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = fit->path}, "%s", cause);
}

static bool read_fields(lrnn_fitting *fit, field_list fields, const json_t *notes) {
    for (const field *f = fields.items; f->name; f++) {
        const char *text = json_string_value(json_object_get(notes, f->name));
        char *end = NULL;
        const uint64_t bits = text ? strtoull(text, &end, f->size == sizeof(uint64_t) ? 16 : 10) : 0;
        if (end == text || *end)
            return lrnn_fail_in(&fit->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = fit->path},
                                "the checkpoint is damaged: it lacks '%s'", f->name);
        if (f->size == sizeof bits)
            memcpy(f->place, &bits, sizeof bits);
        else
            *(uint32_t *)f->place = (uint32_t)bits;
    }
    return true;
}

/* An early checkpoint may have its locale's decimal comma. */
static bool is_same_option(const char *theirs, const char *ours) {
    for (; *ours && (*theirs == *ours || (*theirs == ',' && *ours == '.')); ours++)
        theirs++;
    return !*theirs && !*ours;
}

static bool check_options(lrnn_fitting *fit, const json_t *notes, bool only_given) {
    for (lrnn_setting setting = 0; setting < LRNN_SETTING_COUNT; setting++) {
        char key[NAME_BYTES], number[LRNN_NUMBER_BYTES];
        const char *name = lrnn_setting_at(setting)->name, *ours = option_text(number, fit->settings, setting);
        snprintf(key, sizeof key, OPTION_PREFIX "%s", name);
        const char *theirs = json_string_value(json_object_get(notes, key));
        if (theirs && !is_same_option(theirs, ours) && (!only_given || fit->settings->texts[setting]))
            return lrnn_fail_in(&fit->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = fit->path},
                                "the checkpoint is of a run with other options: %s was '%.200s', not '%.200s'", name,
                                theirs, ours);
    }
    return true;
}

static bool check_dropout(lrnn_fitting *fit, const json_t *notes) {
    uint64_t theirs = 0;
    if (json_object_get(notes, DROPOUT_KEY) && !read_fields(fit, dropout_as(&theirs), notes))
        return false;
    return theirs == lrnn_hash_dropout(fit->parameters->model) ||
           refuse(fit, "the checkpoint is of another template: its dropout differs");
}

/* Causes are compared before their effects: the data and the given options decide the defaults, and these the split. */
static bool check_identity(lrnn_fitting *fit, lrnn_identity theirs, const json_t *notes) {
    const lrnn_identity ours = fit->identity;
    if (theirs.queries != ours.queries)
        return refuse(fit, "the checkpoint is of a run on other data: the queries or their targets differ");
    if (!check_dropout(fit, notes) || !check_options(fit, notes, true) || !check_options(fit, notes, false))
        return false;
    if (fit->is_early ? theirs.stages == ours.stages && theirs.networks != ours.networks : theirs.facts != ours.facts)
        return refuse(fit, "the checkpoint is of a run on other data: the facts differ");
    return theirs.split == ours.split ||
           refuse(fit, "the checkpoint is of a run on other data: the queries are split or weighed differently");
}

static bool check_position(lrnn_fitting *fit) {
    const lrnn_settings *settings = fit->settings;
    return (fit->run >= 1 && fit->run <= settings->restarts && fit->done < fit->order.queries.count &&
            fit->done % settings->batch == 0 && (uint64_t)fit->epoch + (fit->done > 0) <= settings->epochs) ||
           refuse(fit, "the checkpoint is damaged: its position is outside the run");
}

static bool check_order(lrnn_fitting *fit) {
    const uint32_t query_count = fit->training->dataset->query_count;
    const lrnn_words *order = &fit->order.queries;
    uint32_t *uses = lrnn_allocate(fit->heap, query_count * sizeof *uses);
    bool ok = uses;
    for (uint32_t i = 0; ok && i < order->count; i++)
        uses[fit->training->queries.items[i]]++;
    for (uint32_t i = 0; ok && i < order->count; i++)
        ok = order->items[i] < query_count && uses[order->items[i]]-- > 0;
    lrnn_release(fit->heap, uses, query_count * sizeof *uses);
    return ok || refuse(fit, "the checkpoint is damaged: its order is not of the training queries");
}

/* The run may also start from the weights that it has reached, if it saved them over those that it started from, or was
 * interrupted in this process; but a further restart needs the first. */
static bool check_start(lrnn_fitting *fit, uint64_t theirs) {
    const bool is_same =
        fit->start_hash == theirs || ((fit->is_finished || fit->run == fit->settings->restarts) &&
                                      fit->start_hash == lrnn_hash_weights(fit->parameters, fit->parameters->values));
    fit->start_hash = theirs;
    return is_same || refuse(fit, "the checkpoint is of a run that started from other weights");
}

static bool restore(lrnn_fitting *fit, json_t *notes) {
    lrnn_identity theirs = {0};
    uint64_t start = 0;
    if (!identify(fit) || !read_fields(fit, hashes_of(&theirs, &start, fit->is_early), notes))
        return false;
    if (!check_identity(fit, theirs, notes))
        return false;
    if (!read_fields(fit, fields_of(fit), notes) || !check_position(fit))
        return false;
    const lrnn_annex annex = annex_of(fit, notes);
    if (fit->best_of_run) /* for the constants, which are not read */
        memcpy(fit->best_of_run, fit->start, fit->block_bytes);
    if (fit->best)
        memcpy(fit->best, fit->start, fit->block_bytes);
    if (!lrnn_load_with_annex(fit->parameters, fit->heap, fit->path, &annex))
        return false;
    if (!check_order(fit) || !check_start(fit, start))
        return false;
    if (theirs.stages != fit->identity.stages)
        tell(fit, LRNN_CHECKPOINT_NOTICE,
             "the model was compiled differently then, so the facts cannot be compared, and results may round "
             "otherwise");
    return fit->has_file = true;
}

/* ---- Starting afresh ---- */

static bool set_aside(lrnn_fitting *fit, bool is_finished) {
    const size_t size = strlen(fit->path) + 16;
    char *other = lrnn_allocate(fit->heap, size), text[sizeof fit->heap->error.message];
    if (!other)
        return false;
    uint32_t number = 0;
    do
        snprintf(other, size, "%s.%u", fit->path, ++number);
    while (lstat(other, &(struct stat){0}) == 0);
    const bool is_moved = rename(fit->path, other) == 0 ||
                          lrnn_fail_in(&fit->heap->error, LRNN_IO_ERROR, (lrnn_location){.file = fit->path},
                                       "cannot move it to %s: %s", other, strerror(errno));
    snprintf(text, sizeof text, "this run does not resume the %s one, whose checkpoint is now %s",
             is_finished ? "finished" : "unfinished", other);
    if (is_moved)
        tell(fit, LRNN_CHECKPOINT_NOTICE, text);
    lrnn_release(fit->heap, other, size);
    return is_moved;
}

static bool make_room(lrnn_fitting *fit, const json_t *notes) {
    uint32_t is_finished = 0;
    if (!read_fields(fit, (field_list){{FIELD("finished", is_finished)}}, notes))
        return false;
    if (!is_finished || (fit->monitor && fit->monitor->spares_checkpoint))
        return set_aside(fit, is_finished);
    return remove(fit->path) == 0 || refuse(fit, strerror(errno));
}

static bool use_file(lrnn_fitting *fit, bool resumes) {
    json_t *notes = lrnn_read_annex_notes(fit->heap, fit->path, resumes ? fit->parameters : NULL);
    const bool ok = notes && (resumes ? restore(fit, notes) : make_room(fit, notes));
    json_decref(notes);
    return ok;
}

/* `file` is NULL if there is none at the path. */
static bool take_path(lrnn_fitting *fit, const struct stat *file) {
    const bool resumes = fit->settings->resumes;
    if (!lrnn_check_writable(&fit->heap->error, fit->path, NULL))
        return false;
    if (file && !S_ISREG(file->st_mode))
        return refuse(fit, "a checkpoint must be a regular file");
    return !file || !(resumes || file->st_size > 0) || use_file(fit, resumes);
}

/* The other ranks resume if the leader has, and must find the same file. */
static bool follow_leader(lrnn_fitting *fit) {
    double has_resumed = fit->has_file;
    if (!lrnn_agree(fit->communicator, &fit->heap->error, &has_resumed))
        return false;
    if (has_resumed > 0 && !fit->has_file && !use_file(fit, true))
        return false;
    return lrnn_check_alike(fit->communicator, &fit->heap->error,
                            fit->random.state + fit->optimiser.steps + fit->is_finished, "checkpoint");
}

/* NULL unless the settings resume an early checkpoint. Whatever is wrong with the file is told when it is resumed. */
static json_t *read_early_notes(const lrnn_settings *settings) {
    const char *path = settings->texts[LRNN_SETTING_CHECKPOINT];
    struct stat file;
    if (!settings->resumes || !path || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return NULL;
    json_t *notes = lrnn_read_annex_notes(&(lrnn_heap){0}, path, NULL);
    if (!json_object_get(notes, FACTS_KEY))
        return notes;
    json_decref(notes);
    return NULL;
}

bool lrnn_resumes_early_checkpoint(const lrnn_settings *settings) {
    json_t *notes = read_early_notes(settings);
    const bool is_early = notes != NULL;
    json_decref(notes);
    return is_early;
}

lrnn_loss lrnn_early_default_loss(const lrnn_settings *settings) {
    json_t *notes = read_early_notes(settings);
    const char *name = json_string_value(json_object_get(notes, OPTION_PREFIX "loss"));
    const bool is_xent = name && strcmp(name, lrnn_choice_name(LRNN_SETTING_LOSS, LRNN_LOSS_XENT)) == 0;
    json_decref(notes);
    return is_xent ? LRNN_LOSS_XENT : LRNN_LOSS_MSE;
}

bool lrnn_begin_checkpoints(lrnn_fitting *fit) {
    const bool resumes = fit->settings->resumes;
    const char *path = fit->settings->texts[LRNN_SETTING_CHECKPOINT];
    struct stat file;
    const bool exists = path && stat(path, &file) == 0;
    const bool has_none = !path || (exists && S_ISCHR(file.st_mode));
    if (!lrnn_check_alike(fit->communicator, &fit->heap->error, has_none, "kind of output file"))
        return false;
    if (has_none)
        return path || !resumes || lrnn_fail(&fit->heap->error, LRNN_BAD_INPUT, "resume needs the option checkpoint");
    fit->path = path;
    fit->optimiser.masks_by_place = fit->is_early = lrnn_resumes_early_checkpoint(fit->settings);
    bool ok = lrnn_check_alike(fit->communicator, &fit->heap->error, fit->is_early, "checkpoint");
    ok = ok && (!fit->communicator || identify(fit));
    ok = ok && (lrnn_follows(fit->communicator) || take_path(fit, exists ? &file : NULL));
    ok = ok && follow_leader(fit);
    if (ok)
        tell(fit, fit->has_file ? LRNN_CHECKPOINT_RESUMED : LRNN_CHECKPOINT_FRESH, NULL);
    fit->due = lrnn_now() + fit->settings->checkpoint_interval;
    return ok;
}
