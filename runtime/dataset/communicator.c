/* What the ranks of a job do together: the roll call that opens each meeting, and the joining of their shares of a
 * dataset. For that, each rank in turn broadcasts the contents of its share, in the form that a cache keeps them. */
#include "dataset/communicator.h"

#include "base/output_file.h"
#include "dataset/storage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Meetings ---- */

static void learn_of_failure(lrnn_communicator *communicator, const lrnn_error *own) {
    lrnn_error *failure = &communicator->failure;
    for (uint32_t rank = 0; failure->status == LRNN_OK; rank++) {
        *failure = *own;
        communicator->ranks.broadcast(failure, sizeof *failure, rank);
        const size_t length = strlen(failure->message);
        if (rank > 0)
            snprintf(failure->message + length, sizeof failure->message - length, "\n  (on rank %u)", rank);
    }
}

bool lrnn_agree(lrnn_communicator *communicator, lrnn_error *error, double *number) {
    if (!communicator)
        return true;
    if (communicator->failure.status == LRNN_OK) {
        double sums[] = {error->status != LRNN_OK, number ? *number : 0};
        communicator->ranks.reduce(sums, 2, LRNN_ADD_DOUBLES);
        if (number)
            *number = sums[1];
        if (sums[0] > 0)
            learn_of_failure(communicator, error);
    }
    return communicator->failure.status == LRNN_OK ||
           lrnn_fail(error, LRNN_BAD_INPUT, "%s", communicator->failure.message);
}

bool lrnn_reduce(lrnn_communicator *communicator, lrnn_error *error, void *items, size_t count, lrnn_reduction how) {
    const bool goes_on = lrnn_agree(communicator, error, NULL);
    if (communicator && goes_on)
        communicator->ranks.reduce(items, count, how);
    return goes_on;
}

bool lrnn_broadcast(lrnn_communicator *communicator, lrnn_error *error, void *bytes, size_t size, uint32_t from) {
    const bool goes_on = lrnn_agree(communicator, error, NULL);
    if (communicator && goes_on)
        communicator->ranks.broadcast(bytes, size, from);
    return goes_on;
}

bool lrnn_check_alike(lrnn_communicator *communicator, lrnn_error *error, uint64_t hash, const char *what) {
    uint64_t leaders = hash;
    return lrnn_broadcast(communicator, error, &leaders, sizeof leaders, 0) &&
           (leaders == hash || lrnn_fail(error, LRNN_BAD_INPUT, "the ranks do not all have the same %s", what));
}

bool lrnn_leave(lrnn_communicator *communicator, lrnn_error *error) {
    if (!communicator)
        return true;
    if (!communicator->has_left) {
        lrnn_agree(communicator, error, NULL);
        communicator->ranks.end();
        communicator->has_left = true;
    }
    if (communicator->failure.status != LRNN_OK)
        *error = communicator->failure;
    return communicator->failure.status == LRNN_OK;
}

/* ---- Passing the shares round ---- */

/* An example or a query of a share, and where it belongs in the whole. */
typedef struct {
    uint32_t part, order, rank, index;
} member;

typedef struct {
    lrnn_heap *heap;
    lrnn_communicator *communicator;
    lrnn_parameters *parameters;
    const lrnn_data_files *files;
    lrnn_storage *own;
    LRNN_ARRAY(lrnn_storage *) shares; /* by rank */
    LRNN_ARRAY(member) members;
} joining;

static bool keep_bytes(joining *j, void *pointer, size_t size) {
    const void *bytes;
    memcpy(&bytes, pointer, sizeof bytes);
    if (bytes && !(bytes = lrnn_arena_copy(j->heap, &j->own->arena, bytes, size)))
        return false;
    memcpy(pointer, &bytes, sizeof bytes);
    return true;
}

/* Its queries point into a message that will be freed. */
static bool keep_queries(joining *j, lrnn_storage *share) {
    for (uint32_t i = 0; i < share->queries.count; i++) {
        lrnn_query *query = &share->queries.items[i];
        if (!keep_bytes(j, &query->target, query->size * sizeof(double)) ||
            !keep_bytes(j, &query->constant, query->size * sizeof(double)) ||
            !keep_bytes(j, &query->text, lrnn_query_text_bytes(query)))
            return false;
    }
    return true;
}

static bool read_share(joining *j, const char *contents) {
    lrnn_storage *share = j->shares.items[j->shares.count++] =
        lrnn_storage_new(j->heap, j->parameters->model, j->files);
    return (j->heap->error.status == LRNN_OK && lrnn_read_contents(share, j->parameters, contents) &&
            keep_queries(j, share) && lrnn_merge_usage(&j->own->usage, j->heap, &share->usage, NULL)) ||
           lrnn_fail(&j->heap->error, LRNN_NO_MEMORY, "out of memory");
}

static bool pass_share(joining *j, uint32_t rank, char *own, uint64_t size) {
    lrnn_error *error = &j->heap->error;
    if (!lrnn_broadcast(j->communicator, error, &size, sizeof size, rank))
        return false;
    if (rank == j->communicator->ranks.rank) {
        j->shares.items[j->shares.count++] = j->own;
        return lrnn_broadcast(j->communicator, error, own, size, rank);
    }
    char *contents = lrnn_allocate(j->heap, size);
    const bool is_read =
        contents && lrnn_broadcast(j->communicator, error, contents, size, rank) && read_share(j, contents);
    lrnn_release(j->heap, contents, size);
    return is_read;
}

static bool pass_shares(joining *j, uint32_t first_tensor) {
    lrnn_text_file own = {0};
    if (!lrnn_open_text_file(&own, &j->heap->error))
        return false;
    lrnn_write_contents(own.out, &j->own->dataset, j->parameters, first_tensor);
    bool is_going = lrnn_close_text_file(&own, &j->heap->error);
    is_going = is_going && LRNN_RESERVE(j->heap, j->shares, j->communicator->ranks.count);
    for (uint32_t rank = 0; is_going && rank < j->communicator->ranks.count; rank++)
        is_going = pass_share(j, rank, own.text, own.length);
    free(own.text);
    return is_going;
}

/* ---- Putting them in the order of the files ---- */

static int compare_members(const void *left, const void *right) {
    const member *a = left, *b = right;
    const uint32_t ours[] = {a->part, a->order, a->rank, a->index}, theirs[] = {b->part, b->order, b->rank, b->index};
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++)
        if (ours[i] != theirs[i])
            return ours[i] < theirs[i] ? -1 : 1;
    return 0;
}

static bool list_members(joining *j, bool of_queries) {
    j->members.count = 0;
    for (uint32_t rank = 0; rank < j->shares.count; rank++) {
        const lrnn_storage *share = j->shares.items[rank];
        for (uint32_t part = 0, i = 0; part < share->parts.count; part++) {
            const lrnn_part queries = share->parts.items[part];
            for (; i < (of_queries ? queries.first + queries.count : share->example_ends.items[part]); i++) {
                const uint32_t order = of_queries ? share->orders.items[i] : share->examples.items[i].number;
                if (!LRNN_PUSH(j->heap, j->members, (member){part, order, rank, i}))
                    return false;
            }
        }
    }
    if (j->members.count)
        qsort(j->members.items, j->members.count, sizeof(member), compare_members);
    return true;
}

/* Leaves in the `number` of each share's examples their index in the whole. */
static bool join_examples(lrnn_storage *whole, joining *j) {
    if (!list_members(j, false) || !LRNN_RESERVE(j->heap, whole->examples, j->members.count))
        return false;
    for (uint32_t i = 0; i < j->members.count; i++) {
        const member m = j->members.items[i];
        lrnn_example *example = &j->shares.items[m.rank]->examples.items[m.index];
        if (m.rank != j->communicator->ranks.rank)
            example->network = NULL;
        whole->examples.items[whole->examples.count++] = *example;
        example->number = i;
    }
    return true;
}

static bool join_queries(lrnn_storage *whole, joining *j) {
    if (!list_members(j, true) || !LRNN_RESERVE(j->heap, whole->queries, j->members.count))
        return false;
    for (uint32_t part = 0, i = 0; part < j->own->parts.count; part++) {
        const uint32_t first = i;
        for (; i < j->members.count && j->members.items[i].part == part; i++) {
            const lrnn_storage *share = j->shares.items[j->members.items[i].rank];
            lrnn_query *query = &whole->queries.items[whole->queries.count++];
            *query = share->queries.items[j->members.items[i].index];
            query->example = share->examples.items[query->example].number;
        }
        if (!LRNN_PUSH(j->heap, whole->parts, (lrnn_part){first, i - first}))
            return false;
    }
    return true;
}

/* The whole takes over what this rank's networks and all the queries lie in, and the usage of all. */
static void inherit(lrnn_storage *whole, lrnn_storage *own) {
    const lrnn_usage unused = whole->usage;
    whole->usage = own->usage;
    whole->arena = own->arena;
    whole->map = own->map;
    whole->map_size = own->map_size;
    own->usage = unused;
    own->arena = (lrnn_arena){0};
    own->map = NULL;
}

lrnn_dataset *lrnn_join_shares(lrnn_dataset *share, lrnn_communicator *communicator, lrnn_parameters *parameters,
                               uint32_t first_tensor, const lrnn_data_files *files) {
    if (!share)
        return NULL;
    lrnn_storage *own = share->storage;
    joining j = {.heap = own->heap, .communicator = communicator, .parameters = parameters, .files = files, .own = own};
    lrnn_storage *whole = pass_shares(&j, first_tensor) ? lrnn_storage_new(j.heap, parameters->model, files) : NULL;
    if (whole && join_examples(whole, &j) && join_queries(whole, &j))
        inherit(whole, own);
    for (uint32_t rank = 0; rank < j.shares.count; rank++)
        if (j.shares.items[rank] && j.shares.items[rank] != own)
            lrnn_dataset_free(&j.shares.items[rank]->dataset);
    lrnn_dataset_free(share);
    LRNN_FREE(j.heap, j.shares);
    LRNN_FREE(j.heap, j.members);
    lrnn_dataset *dataset = whole ? lrnn_publish_dataset(whole) : NULL;
    if (dataset)
        dataset->communicator = communicator;
    return dataset;
}
