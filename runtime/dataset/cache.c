/* Ground networks in a mapped file, which later runs on the same template and data use again.
 *
 * A file is named by its key, a digest of all that its networks depend on. It holds the networks, then the contents,
 * then the key and a digest of itself. It is built under another name and renamed when whole, and never changed after.
 * Everything is written as this machine lays it out, in pieces that are padded to 8 bytes. */
#define _DEFAULT_SOURCE /* flock */
#define _DARWIN_C_SOURCE

#include "dataset/storage.h"

#include "base/format.h"
#include "base/spill.h"
#include "dataset/digest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNFINISHED ".lrnn-unfinished-"

/* The disk reads ahead by about this much, which is a waste when smaller networks are taken in shuffled order. */
enum { READ_AHEAD = 128 << 10, LONGEST_NAME = 64 };

typedef struct {
    uint64_t contents; /* where they start */
    lrnn_digest key, checksum;
} cache_trailer;

typedef struct {
    lrnn_heap *heap;
    const char *folder;
    lrnn_parameters *parameters;
    const lrnn_data_files *files;
    uint32_t file_count;
    const lrnn_load_options *options;

    lrnn_digest setting, key; /* the key is of the setting and the data */
    bool has_key;
    char path[PATH_MAX];
    int file;
    atomic_size_t size;
} cache_job;

static bool cannot_use(const cache_job *job, lrnn_error *error) {
    return lrnn_fail_in(error, errno == ENOMEM ? LRNN_NO_MEMORY : LRNN_IO_ERROR, (lrnn_location){.file = job->folder},
                        "cannot keep the cache there: %s", strerror(errno));
}

/* ---- Writing the contents: all of a dataset but its networks ---- */

enum { ALIGNMENT = 8 };

typedef struct {
    uint32_t examples, queries, parts, predicates, atoms, orders, example_ends;
} content_counts;

/* Followed by its target and its constant, if it has them, and by its text. */
typedef struct {
    uint32_t example, output, size, predicate, line;
    uint8_t arity, link;
    bool is_derivable : 1, is_stated : 1, has_target : 1, has_constant : 1;
} stored_query;

/* Followed by its name. */
typedef struct {
    uint32_t length, arity, predicate, part, line;
    bool has_fact, is_asked;
} stored_predicate;

static size_t padded(size_t size) {
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static void put(FILE *out, const void *bytes, size_t size) {
    if (size > 0)
        lrnn_put_bytes(out, bytes, size);
    lrnn_put_bytes(out, (char[ALIGNMENT]){0}, padded(size) - size);
}

static void put_query(FILE *out, const lrnn_query *q) {
    const stored_query stored = {q->example,         q->output, q->size,         q->predicate, q->line,
                                 q->arity,           q->link,   q->is_derivable, q->is_stated, q->target != NULL,
                                 q->constant != NULL};
    put(out, &stored, sizeof stored);
    put(out, q->target, q->target ? q->size * sizeof(double) : 0);
    put(out, q->constant, q->constant ? q->size * sizeof(double) : 0);
    put(out, q->text, lrnn_query_text_bytes(q));
}

static void put_tally(FILE *out, lrnn_query_tally tally) {
    for (uint32_t i = 0; i < LRNN_FEW; i++)
        tally.first[i].place.file = NULL;
    put(out, &tally, sizeof tally);
}

static void put_usage(FILE *out, const lrnn_usage *usage) {
    for (uint32_t i = 0; i < usage->predicates.count; i++) {
        const lrnn_data_predicate *p = &usage->predicates.items[i];
        const lrnn_text name = lrnn_names_text(&usage->names, p->name);
        const lrnn_data_place fact = p->first_fact;
        const stored_predicate stored = {name.length, p->arity,          p->predicate, fact.part,
                                         fact.line,   fact.file != NULL, p->is_asked};
        put(out, &stored, sizeof stored);
        put(out, name.text, name.length);
    }
    put(out, usage->fired.items, usage->fired.count * sizeof *usage->fired.items);
    put(out, usage->reached.items, usage->reached.count * sizeof *usage->reached.items);
    put(out, &usage->lacks_target, sizeof usage->lacks_target);
    put_tally(out, usage->underivable);
    put_tally(out, usage->unmatched);
}

void lrnn_write_contents(FILE *out, const lrnn_dataset *dataset, const lrnn_parameters *parameters,
                         uint32_t first_tensor) {
    const lrnn_storage *storage = dataset->storage;
    const content_counts counts = {dataset->example_count,
                                   dataset->query_count,
                                   dataset->part_count,
                                   dataset->usage->predicates.count,
                                   parameters->tensors.count - first_tensor,
                                   storage->orders.count,
                                   storage->example_ends.count};
    put(out, &counts, sizeof counts);
    put(out, dataset->examples, counts.examples * sizeof *dataset->examples);
    put(out, dataset->parts, counts.parts * sizeof *dataset->parts);
    put(out, storage->orders.items, counts.orders * sizeof(uint32_t));
    put(out, storage->example_ends.items, counts.example_ends * sizeof(uint32_t));
    for (uint32_t i = 0; i < counts.queries; i++)
        put_query(out, &dataset->queries[i]);
    put_usage(out, dataset->usage);
    for (uint32_t i = first_tensor; i < parameters->tensors.count; i++)
        put(out, lrnn_tensor_name(parameters, i), strlen(lrnn_tensor_name(parameters, i)) + 1);
}

/* ---- Reading the contents ---- */

static const void *take(const char **at, size_t size) {
    const char *start = *at;
    *at += padded(size);
    return start;
}

static void take_copy(void *copy, const char **at, size_t size) {
    if (size > 0)
        memcpy(copy, take(at, size), size);
}

static bool take_words(lrnn_words *words, lrnn_heap *heap, const char **at, uint32_t count) {
    if (!LRNN_RESERVE(heap, *words, count))
        return false;
    take_copy(words->items, at, (words->count = count) * sizeof(uint32_t));
    return true;
}

static const char *take_text(const char **at) {
    return take(at, strlen(*at) + 1);
}

static lrnn_query take_query(const char **at) {
    const stored_query *s = take(at, sizeof *s);
    lrnn_query query = {s->example, s->output,       s->size,      s->predicate, s->line, s->arity,
                        s->link,    s->is_derivable, s->is_stated, NULL,         NULL,    NULL};
    query.target = s->has_target ? take(at, s->size * sizeof(double)) : NULL;
    query.constant = s->has_constant ? take(at, s->size * sizeof(double)) : NULL;
    query.text = *at;
    take(at, lrnn_query_text_bytes(&query));
    return query;
}

static void take_tally(lrnn_query_tally *tally, const char **at, const lrnn_data_files *files) {
    take_copy(tally, at, sizeof *tally);
    for (uint32_t i = 0; i < LRNN_FEW && i < tally->count; i++) {
        const lrnn_data_files *part = &files[tally->first[i].place.part];
        tally->first[i].place.file = part->queries ? part->queries : part->examples;
    }
}

static bool take_usage(lrnn_usage *usage, lrnn_heap *heap, const char **at, const lrnn_data_files *files,
                       uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const stored_predicate *s = take(at, sizeof *s);
        if (lrnn_note_predicate(usage, heap, NULL, (lrnn_text){take(at, s->length), s->length}, s->arity) == LRNN_NONE)
            return false;
        lrnn_data_predicate *noted = &usage->predicates.items[i];
        noted->predicate = s->predicate;
        noted->first_fact = (lrnn_data_place){s->has_fact ? files[s->part].examples : NULL, s->part, s->line};
        noted->is_asked = s->is_asked;
    }
    take_copy(usage->fired.items, at, usage->fired.count * sizeof *usage->fired.items);
    take_copy(usage->reached.items, at, usage->reached.count * sizeof *usage->reached.items);
    take_copy(&usage->lacks_target, at, sizeof usage->lacks_target);
    take_tally(&usage->underivable, at, files);
    take_tally(&usage->unmatched, at, files);
    return true;
}

bool lrnn_read_contents(lrnn_storage *storage, lrnn_parameters *parameters, const char *contents) {
    lrnn_heap *heap = storage->heap;
    const char **at = &contents;
    const content_counts *counts = take(at, sizeof *counts);
    if (!LRNN_RESERVE(heap, storage->examples, counts->examples) ||
        !LRNN_RESERVE(heap, storage->parts, counts->parts) || !LRNN_RESERVE(heap, storage->queries, counts->queries))
        return false;
    storage->examples.count = counts->examples;
    storage->parts.count = counts->parts;
    take_copy(storage->examples.items, at, counts->examples * sizeof(lrnn_example));
    take_copy(storage->parts.items, at, counts->parts * sizeof(lrnn_part));
    if (!take_words(&storage->orders, heap, at, counts->orders) ||
        !take_words(&storage->example_ends, heap, at, counts->example_ends))
        return false;
    while (storage->queries.count < counts->queries)
        storage->queries.items[storage->queries.count++] = take_query(at);
    bool is_going = take_usage(&storage->usage, heap, at, storage->dataset.files, counts->predicates);
    for (uint32_t i = 0; is_going && i < counts->atoms; i++)
        is_going = lrnn_require_tensor(parameters, take_text(at)) != LRNN_NONE;
    return is_going;
}

/* ---- The key ---- */

/* Networks hold the places of embedded atoms, which depend on the atoms that were there before. */
static lrnn_digest digest_setting(const cache_job *job) {
    const lrnn_parameters *parameters = job->parameters;
    const lrnn_model *model = parameters->model;
    const uint32_t numbers[] = {sizeof(void *), job->options->share, job->options->share_count, parameters->end,
                                job->options->grounder.folds_saturated};
    lrnn_digest digest = {0};
    lrnn_digest_text(&digest, lrnn_runtime_digest);
    lrnn_digest_text(&digest, model->digest);
    lrnn_digest_text(&digest, model->cpu);
    lrnn_digest_bytes(&digest, numbers, sizeof numbers);
    for (uint32_t i = model->weight_count; i < parameters->tensors.count; i++) {
        lrnn_digest_text(&digest, lrnn_tensor_name(parameters, i));
        lrnn_digest_bytes(&digest, &parameters->tensors.items[i].offset, sizeof(uint32_t));
    }
    return digest;
}

/* A named pipe is not even opened, as its writer would notice. */
static bool digest_source(lrnn_digest *digest, const char *path, const char *text, uint32_t threads) {
    if (!path || text) {
        lrnn_digest_text(digest, text);
        return true;
    }
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const bool is_read = lrnn_digest_file(digest, file, (uint64_t)status.st_size, threads) &&
                         lrnn_read_at(&(char){0}, file, (uint64_t)status.st_size, 1) == 0;
    close(file);
    return is_read;
}

static bool find_key(lrnn_digest *key, const cache_job *job) {
    *key = job->setting;
    for (const lrnn_data_files *f = job->files; f < job->files + job->file_count; f++)
        if (!digest_source(key, f->examples, f->examples_text, job->options->threads) ||
            !digest_source(key, f->queries, f->queries_text, job->options->threads))
            return false;
    return true;
}

/* ---- Using a file ---- */

static bool map_file(lrnn_storage *storage, cache_job *job) {
    void *map = mmap(NULL, job->size, PROT_READ, MAP_SHARED, job->file, 0);
    if (map == MAP_FAILED)
        return cannot_use(job, &job->heap->error);
    storage->map = map;
    storage->map_size = job->size;
    return true;
}

static void point_into_map(lrnn_storage *storage) {
    for (uint32_t i = 0; i < storage->examples.count; i++) {
        lrnn_example *example = &storage->examples.items[i];
        example->network = (const lrnn_network *)((const char *)storage->map + (size_t)example->network);
    }
    if (storage->map_size / READ_AHEAD < storage->examples.count)
        posix_madvise(storage->map, storage->map_size, POSIX_MADV_RANDOM);
}

static bool sum_file(lrnn_digest *checksum, const cache_job *job) {
    *checksum = (lrnn_digest){0};
    return lrnn_digest_file(checksum, job->file, job->size - sizeof *checksum, job->options->threads);
}

static bool is_whole(cache_trailer *trailer, cache_job *job) {
    struct stat status;
    lrnn_digest checksum;
    if (fstat(job->file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size < (off_t)sizeof *trailer)
        return false;
    job->size = (size_t)status.st_size;
    return lrnn_read_at(trailer, job->file, job->size - sizeof *trailer, sizeof *trailer) == sizeof *trailer &&
           lrnn_same_digest(trailer->key, job->key) && sum_file(&checksum, job) &&
           lrnn_same_digest(trailer->checksum, checksum);
}

static lrnn_dataset *read_file(cache_job *job, const cache_trailer *trailer) {
    lrnn_storage *storage = lrnn_storage_new(job->heap, job->parameters->model, job->files);
    if (!storage)
        return NULL;
    if (job->heap->error.status == LRNN_OK && map_file(storage, job)) {
        if (lrnn_read_contents(storage, job->parameters, (const char *)storage->map + trailer->contents))
            point_into_map(storage);
        else
            lrnn_fail(&job->heap->error, LRNN_NO_MEMORY, "out of memory");
    }
    futimens(job->file, NULL); /* so that files can be removed by the time of their last use */
    return lrnn_publish_dataset(storage);
}

/* NULL if there is no such file, or it will not do, or with the heap's error set. */
static lrnn_dataset *use_old_file(cache_job *job) {
    job->file = open(job->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (job->file < 0)
        return NULL;
    cache_trailer trailer;
    lrnn_dataset *dataset = is_whole(&trailer, job) ? read_file(job, &trailer) : NULL;
    close(job->file);
    if (!dataset || !job->options->needs_targets || !dataset->usage->lacks_target)
        return dataset;
    lrnn_dataset_free(dataset); /* reading the data will show the query */
    return NULL;
}

/* ---- Building one ---- */

/* False, with errno set, at the first that cannot be made. */
static bool make_folders(const char *folder) {
    char path[PATH_MAX];
    for (size_t length = 1; length <= strlen(folder); length++)
        if (folder[length] == '/' || !folder[length]) {
            snprintf(path, sizeof path, "%.*s", (int)length, folder);
            if (access(path, F_OK) != 0 && mkdir(path, 0777) != 0 && errno != EEXIST)
                return false;
        }
    return true;
}

/* A file under way is locked by its builder, so one that is not was left by a run that was killed. */
static void remove_abandoned_files(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const bool is_unfinished = strncmp(entry->d_name, UNFINISHED, strlen(UNFINISHED)) == 0;
        const int file = is_unfinished ? openat(dirfd(folder), entry->d_name, O_RDWR | O_CLOEXEC | O_NOFOLLOW) : -1;
        if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
        if (file >= 0)
            close(file);
    }
    closedir(folder);
}

static bool append_networks(void *user, lrnn_error *error, size_t *place, const void *networks, size_t size) {
    cache_job *job = user;
    *place = atomic_fetch_add(&job->size, size);
    return lrnn_write_at(job->file, *place, networks, size) || cannot_use(job, error);
}

static bool append_contents(cache_job *job, const lrnn_dataset *dataset, uint32_t first_tensor) {
    const int copy = fcntl(job->file, F_DUPFD_CLOEXEC, 0);
    FILE *out = copy >= 0 && lseek(copy, (off_t)job->size, SEEK_SET) >= 0 ? fdopen(copy, "w") : NULL;
    if (!out) {
        if (copy >= 0)
            close(copy);
        return false;
    }
    const cache_trailer trailer = {.contents = job->size, .key = job->key};
    lrnn_write_contents(out, dataset, job->parameters, first_tensor);
    fwrite(&trailer, sizeof trailer, 1, out);
    const bool is_written = fflush(out) == 0 && !ferror(out);
    job->size = (size_t)ftello(out);
    return fclose(out) == 0 && is_written;
}

/* Nothing is synced: a file that a power cut has spoilt fails its checksum. */
static bool finish_file(cache_job *job, const lrnn_dataset *dataset, uint32_t first_tensor) {
    lrnn_digest checksum;
    return (append_contents(job, dataset, first_tensor) && sum_file(&checksum, job) &&
            lrnn_write_at(job->file, job->size - sizeof checksum, &checksum, sizeof checksum)) ||
           cannot_use(job, &job->heap->error);
}

/* Data that changed while it was read has no key. */
static bool key_still_holds(const cache_job *job) {
    lrnn_digest key;
    return job->has_key && find_key(&key, job) && lrnn_same_digest(key, job->key);
}

static lrnn_dataset *build_new_file(cache_job *job) {
    char unfinished[PATH_MAX];
    snprintf(unfinished, sizeof unfinished, "%s/" UNFINISHED "XXXXXX", job->folder);
    remove_abandoned_files(job->folder);
    if (!make_folders(job->folder) || (job->file = mkstemp(unfinished)) < 0) {
        cannot_use(job, &job->heap->error);
        return NULL;
    }
    fcntl(job->file, F_SETFD, FD_CLOEXEC);
    flock(job->file, LOCK_EX);
    job->size = 0;
    const uint32_t first_tensor = job->parameters->tensors.count;
    lrnn_dataset *dataset = lrnn_dataset_load_into(job->heap, job->parameters->model, job->files, job->file_count,
                                                   job->options, &(lrnn_network_store){append_networks, job});
    const bool is_built = dataset && finish_file(job, dataset, first_tensor) && map_file(dataset->storage, job);
    if (is_built)
        point_into_map(dataset->storage);
    if (!is_built || !key_still_holds(job) || rename(unfinished, job->path) != 0)
        unlink(unfinished);
    close(job->file);
    if (!is_built)
        lrnn_dataset_free(dataset);
    return is_built ? dataset : NULL;
}

lrnn_dataset *lrnn_load_through_cache(lrnn_heap *heap, const char *folder, lrnn_parameters *parameters,
                                      const lrnn_data_files *files, uint32_t count, const lrnn_load_options *options) {
    cache_job job = {.heap = heap,
                     .folder = folder,
                     .parameters = parameters,
                     .files = files,
                     .file_count = count,
                     .options = options};
    if (!*folder || strlen(folder) > PATH_MAX - LONGEST_NAME) {
        errno = *folder ? ENAMETOOLONG : ENOENT;
        cannot_use(&job, &heap->error);
        return NULL;
    }
    job.setting = digest_setting(&job);
    job.has_key = parameters->model->digest && find_key(&job.key, &job);
    snprintf(job.path, sizeof job.path, "%s/%016" PRIx64 "%016" PRIx64 ".networks", folder, job.key.high, job.key.low);
    lrnn_dataset *dataset = job.has_key ? use_old_file(&job) : NULL;
    return dataset || heap->error.status != LRNN_OK ? dataset : build_new_file(&job);
}
