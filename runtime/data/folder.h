/* Finds the files that DATA stands for: EXAMPLES [QUERIES], or a folder with files of the usual names. */
#ifndef LRNN_FOLDER_H
#define LRNN_FOLDER_H

#include "base/memory.h"

#include <stdio.h>

typedef struct {
    const char *examples;                     /* NULL if there is no such data */
    const char *queries;                      /* NULL if the examples carry their labels */
    const char *examples_text, *queries_text; /* if set, they are read instead, and the paths only name them */
} lrnn_data_files;

/* Queries without examples of their own use the training examples, of this folder or else of the one above. */
typedef struct {
    lrnn_data_files train, validation, test;
} lrnn_data_split;

typedef struct {
    lrnn_data_split split;             /* files that are named directly are its `train` */
    LRNN_ARRAY(lrnn_data_split) folds; /* the subfolders fold_*, with fold_2 before fold_10 */
    LRNN_ARRAY(char *) paths;          /* what it owns */
} lrnn_data_layout;

/* `queries` may be NULL. Borrows both. Fails if a folder holds no data, two files for the same data, or a file that
 * nearly has the name of a missing one. Free the layout either way. */
bool lrnn_find_data(lrnn_data_layout *layout, lrnn_heap *heap, const char *path, const char *queries);
void lrnn_data_layout_free(lrnn_data_layout *layout, lrnn_heap *heap);

/* ---- What `lrnnc import` leaves beside its data: see dataset/recipe.h ---- */

#define LRNN_RECIPE_FILE "import.ini"
#define LRNN_CUTOFFS_FILE "cutoffs.txt"

/* Writes the path of `name` in the folder of a data file, and tells whether it is there. Standard input has no folder.
 */
bool lrnn_find_beside(char path[FILENAME_MAX], const char *data_path, const char *name);

/* The recipe of imported data: the fingerprint, in its import.ini, of how cells became facts and targets. Weights keep
 * that of their training data, since the same numbers mean something else in data that was scaled otherwise. */

/* That of the data file's folder, or for a folder fold_*, of the one above. 0 if there is none. */
uint64_t lrnn_recipe_of(const char *path);

/* Fails if the file at `path` has a recipe, `own`, and the training data had another. */
bool lrnn_check_recipe(lrnn_error *error, const char *path, uint64_t own, uint64_t trained);

#endif
