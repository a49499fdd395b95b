/* Replaces a file as a whole or not at all: a temporary file beside it is written, synced and renamed over it. */
#ifndef LRNN_OUTPUT_FILE_H
#define LRNN_OUTPUT_FILE_H

#include "engine/memory.h"

typedef struct {
    const void *bytes;
    size_t size;
} lrnn_chunk;

/* Keeps the permissions of the old file, and follows a link to it. A device or a pipe is simply written to. */
bool lrnn_replace_file(lrnn_error *error, const char *path, const lrnn_chunk *chunks, size_t chunk_count);

/* Whether lrnn_replace_file could start on it now. Changes nothing, but removes what a killed writer of it left. */
bool lrnn_check_writable(lrnn_error *error, const char *path);

/* Adds a suffix to the path, or if it is a link, to where it leads. False for a device or a pipe. */
bool lrnn_name_beside(char *name, size_t size, const char *path, const char *suffix);

/* What follows the last slash, or all of the path. */
const char *lrnn_file_name(const char *path);

/* Whether they lead to one place, where there need be no file yet. */
bool lrnn_is_same_output(const char *path, const char *other);

#endif
