/* Writes a file whole or not at all: a temporary file beside it is written, synced and renamed over it.
 *
 * An output replaces only a file of its own kind, which is told by its content, or an empty one. It keeps that file's
 * permissions, and follows a link to it. A device, a pipe or /dev/stdout is simply written to. */
#ifndef LRNN_OUTPUT_FILE_H
#define LRNN_OUTPUT_FILE_H

#include "base/memory.h"

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

typedef struct lrnn_file_kind {
    const char *name; /* such as "a weights file" */
    /* Whether a file with these bytes is one. If this is NULL, no file is replaced. */
    bool (*recognises)(const char *bytes, size_t size);
    bool is_program;
} lrnn_file_kind;

/* For `recognises`. */
bool lrnn_bytes_start_with(const char *bytes, size_t size, const char *text);
bool lrnn_bytes_contain(const char *bytes, size_t size, const char *text);

/* Fails if there is a file of another kind. */
bool lrnn_check_kind(lrnn_error *error, const char *path, const lrnn_file_kind *kind);

/* Whether it could be written now. Changes nothing, but removes what a killed writer of it left. `kind` is NULL if the
 * caller will read what is there, and can tell better what is wrong with it. */
bool lrnn_check_writable(lrnn_error *error, const char *path, const lrnn_file_kind *kind);

typedef struct {
    const void *bytes;
    size_t size;
} lrnn_piece;

bool lrnn_replace_file(lrnn_error *error, const char *path, const lrnn_file_kind *kind, const lrnn_piece *chunks,
                       size_t chunk_count);

/* ---- The same in steps, for files that are long or belong together ---- */

typedef struct {
    const char *given;             /* the caller's path */
    char temporary[PATH_MAX + 64]; /* empty while the file has no name */

    /* Private. */
    int file; /* -1 once it is closed */
    char path[PATH_MAX], folder[PATH_MAX];
    char stem[32];       /* with which the names of its temporary files start */
    mode_t mode;         /* 0 if the file is new */
    int standard_stream; /* that is redirected to the file, or -1 */
    uid_t owner;
    gid_t group;
} lrnn_output_file;

/* Borrows the path. Close it even if this fails. */
bool lrnn_open_output(lrnn_output_file *output, lrnn_error *error, const char *path, const lrnn_file_kind *kind);
bool lrnn_write_output(lrnn_output_file *output, lrnn_error *error, const void *bytes, size_t size);

/* None takes its place until all are whole, and a signal waits until all have. */
bool lrnn_commit_outputs(lrnn_output_file *outputs, size_t count, lrnn_error *error);

/* Unless it was committed, nothing is left of it. */
void lrnn_close_output(lrnn_output_file *output);

/* ---- Text in memory ---- */

/* A stream that writes to memory. Empty when zeroed. */
typedef struct {
    FILE *out;
    char *text; /* once it is closed; its owner frees it */
    size_t length;
} lrnn_text_file;

/* Opening frees the text that it had. Closing fails unless the text is whole. */
bool lrnn_open_text_file(lrnn_text_file *file, lrnn_error *error);
bool lrnn_close_text_file(lrnn_text_file *file, lrnn_error *error);

/* ---- Paths ---- */

/* Adds a suffix to the path, or if it is a link, to where it leads. False for a device or a pipe. */
bool lrnn_name_beside(char *name, size_t size, const char *path, const char *suffix);

/* Changes a path that leads to no file yet, if it is a link, to where the file would be. False if that is too long. */
bool lrnn_follow_links(char path[PATH_MAX]);

/* Whether a file that exists is the one at `other`, which may be NULL, or the one that a descriptor has open. */
bool lrnn_is_same_file(const char *path, const char *other);
bool lrnn_is_open_as(const char *path, int descriptor);

/* Whether they lead to one place, where there need be no file yet. */
bool lrnn_is_same_output(const char *path, const char *other);

#endif
