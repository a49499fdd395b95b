#include "data/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* The path of `name`, which the layout owns. NULL if nothing is there, or if memory runs out. */
static const char *find_ending(lrnn_data_layout *layout, lrnn_heap *heap, const char *folder, const char *name,
                               const char *ending) {
    const size_t length = strlen(folder);
    const char *slash = length > 0 && folder[length - 1] == '/' ? "" : "/";
    const size_t size = length + strlen(slash) + strlen(name) + strlen(ending) + 1;
    char *path = lrnn_allocate(heap, size);
    if (!path)
        return NULL;
    snprintf(path, size, "%s%s%s%s", folder, slash, name, ending);
    /* A file that is there but out of reach is reported when it is opened, rather than passed over. */
    struct stat status;
    if ((lstat(path, &status) == 0 || errno != ENOENT) && LRNN_PUSH(heap, layout->paths, path))
        return path;
    lrnn_release(heap, path, size);
    return NULL;
}

static const char *find_in(lrnn_data_layout *layout, lrnn_heap *heap, const char *folder, const char *name) {
    const char *plain = find_ending(layout, heap, folder, name, "");
    return plain ? plain : find_ending(layout, heap, folder, name, ".gz");
}

static bool lend_examples(lrnn_heap *heap, lrnn_data_files *files, const char *examples) {
    if (!files->examples && files->queries && !(files->examples = examples))
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s has no examples.txt or trainExamples.txt beside it",
                         files->queries);
    return true;
}

static bool find_split(lrnn_data_split *split, lrnn_data_layout *layout, lrnn_heap *heap, const char *folder,
                       const char *outer_examples) {
    lrnn_data_files *train = &split->train;
    if (!(train->examples = find_in(layout, heap, folder, "trainExamples.txt")))
        train->examples = find_in(layout, heap, folder, "examples.txt");
    if (!(train->queries = find_in(layout, heap, folder, "trainQueries.txt")))
        train->queries = find_in(layout, heap, folder, "queries.txt");
    split->validation.examples = find_in(layout, heap, folder, "valExamples.txt");
    split->validation.queries = find_in(layout, heap, folder, "valQueries.txt");
    split->test.examples = find_in(layout, heap, folder, "testExamples.txt");
    split->test.queries = find_in(layout, heap, folder, "testQueries.txt");
    const char *examples = train->examples ? train->examples : outer_examples;
    return heap->error.status == LRNN_OK && lend_examples(heap, train, examples) &&
           lend_examples(heap, &split->validation, examples) && lend_examples(heap, &split->test, examples);
}

static bool holds_data(const lrnn_data_split *split) {
    return split->train.examples || split->validation.examples || split->test.examples;
}

static bool refuse_empty(lrnn_heap *heap, const char *folder) {
    return lrnn_fail(&heap->error, LRNN_BAD_INPUT,
                     "the folder %s has no examples.txt or trainExamples.txt; "
                     "give files of other names as EXAMPLES [QUERIES]",
                     folder);
}

/* Shorter names first, so that numbers come in order. */
static int compare_fold_paths(const void *a, const void *b) {
    const char *first = *(char *const *)a, *second = *(char *const *)b;
    return strlen(first) == strlen(second) ? strcmp(first, second) : strlen(first) < strlen(second) ? -1 : 1;
}

static bool find_folds(lrnn_data_layout *layout, lrnn_heap *heap, const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return lrnn_fail(&heap->error, LRNN_IO_ERROR, "cannot open %s: %s", folder, strerror(errno));
    const uint32_t first = layout->paths.count;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strncmp(entry->d_name, "fold_", strlen("fold_")) == 0)
            find_in(layout, heap, folder, entry->d_name);
    closedir(listing);
    const uint32_t end = layout->paths.count;
    if (end > first)
        qsort(layout->paths.items + first, end - first, sizeof *layout->paths.items, compare_fold_paths);
    for (uint32_t i = first; i < end; i++) {
        const char *path = layout->paths.items[i];
        lrnn_data_split fold;
        if (!is_folder(path))
            continue;
        if (!find_split(&fold, layout, heap, path, layout->split.train.examples) ||
            !(holds_data(&fold) || refuse_empty(heap, path)) || !LRNN_PUSH(heap, layout->folds, fold))
            return false;
    }
    return heap->error.status == LRNN_OK;
}

bool lrnn_find_data(lrnn_data_layout *layout, lrnn_heap *heap, const char *path, const char *queries) {
    *layout = (lrnn_data_layout){0};
    if (!is_folder(path)) {
        layout->split.train = (lrnn_data_files){.examples = path, .queries = queries};
        return true;
    }
    if (queries)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s is a folder: to go with %s, name an examples file", path,
                         queries);
    return find_split(&layout->split, layout, heap, path, NULL) && find_folds(layout, heap, path) &&
           (holds_data(&layout->split) || layout->folds.count > 0 || refuse_empty(heap, path));
}

void lrnn_data_layout_free(lrnn_data_layout *layout, lrnn_heap *heap) {
    for (uint32_t i = 0; i < layout->paths.count; i++)
        lrnn_release(heap, layout->paths.items[i], strlen(layout->paths.items[i]) + 1);
    LRNN_FREE(heap, layout->paths);
    LRNN_FREE(heap, layout->folds);
    *layout = (lrnn_data_layout){0};
}
