#define _XOPEN_SOURCE 700 /* realpath */

#include "learn/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A function here that fails leaves the cause in errno. */
typedef struct {
    char path[PATH_MAX];
    char temporary[PATH_MAX + 64];
    int folder_length; /* of `path`, with its slash */
    mode_t mode;       /* 0 if the file is new */
} destination;

static bool failing_with(int cause) {
    errno = cause;
    return false;
}

static bool is_stream(const destination *target) {
    return target->mode && !S_ISREG(target->mode);
}

static bool locate(destination *target, const char *path) {
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (!exists && (errno != ENOENT || !*path))
        return false;
    if (exists && S_ISDIR(old.st_mode))
        return failing_with(EISDIR);
    if (exists && access(path, W_OK) != 0)
        return false;
    target->mode = exists ? old.st_mode : 0;
    if ((is_stream(target) || !realpath(path, target->path)) &&
        (size_t)snprintf(target->path, sizeof target->path, "%s", path) >= sizeof target->path)
        return failing_with(ENAMETOOLONG);
    const char *slash = strrchr(target->path, '/');
    target->folder_length = slash ? (int)(slash - target->path) + 1 : 0;
    return true;
}

static int create_temporary(destination *target) {
    for (unsigned attempt = 0;; attempt++) {
        snprintf(target->temporary, sizeof target->temporary, "%.*s.lrnn-%ld-%u.tmp", target->folder_length,
                 target->path, (long)getpid(), attempt);
        const int file = open(target->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file >= 0 || errno != EEXIST)
            return file;
    }
}

static bool write_chunks(int file, const lrnn_chunk *chunks, size_t chunk_count) {
    for (const lrnn_chunk *chunk = chunks; chunk < chunks + chunk_count; chunk++) {
        for (size_t done = 0; done < chunk->size;) {
            const ssize_t written = write(file, (const char *)chunk->bytes + done, chunk->size - done);
            if (written < 0 && errno != EINTR)
                return false;
            done += written > 0 ? written : 0;
        }
    }
    return true;
}

static bool close_after(int file, bool succeeded) {
    const int cause = errno;
    const bool is_closed = close(file) == 0;
    return succeeded ? is_closed : failing_with(cause);
}

/* Makes the rename outlast a power cut. Some file systems cannot, and the file is whole either way. */
static void sync_folder(destination *target) {
    target->path[target->folder_length] = '\0';
    const int folder = open(target->folder_length ? target->path : ".", O_RDONLY | O_CLOEXEC);
    if (folder >= 0)
        close_after(folder, fsync(folder) == 0);
}

static bool replace(destination *target, const lrnn_chunk *chunks, size_t chunk_count) {
    const int file = is_stream(target) ? open(target->path, O_WRONLY | O_CLOEXEC) : create_temporary(target);
    if (file < 0)
        return false;
    if (is_stream(target))
        return close_after(file, write_chunks(file, chunks, chunk_count));
    if (target->mode)
        fchmod(file, target->mode & 0777); /* not every file system has permissions */
    if (close_after(file, write_chunks(file, chunks, chunk_count) && fsync(file) == 0) &&
        rename(target->temporary, target->path) == 0) {
        sync_folder(target);
        return true;
    }
    const int cause = errno;
    unlink(target->temporary);
    return failing_with(cause);
}

static bool can_create_temporary(destination *target) {
    const int file = create_temporary(target);
    return file >= 0 && close_after(file, unlink(target->temporary) == 0);
}

static bool cannot_write(lrnn_error *error, const char *path) {
    return lrnn_fail(error, LRNN_IO_ERROR, "%s: error: cannot write it: %s", path, strerror(errno));
}

bool lrnn_replace_file(lrnn_error *error, const char *path, const lrnn_chunk *chunks, size_t chunk_count) {
    destination target;
    return (locate(&target, path) && replace(&target, chunks, chunk_count)) || cannot_write(error, path);
}

bool lrnn_check_writable(lrnn_error *error, const char *path) {
    destination target;
    return (locate(&target, path) && (is_stream(&target) || can_create_temporary(&target))) ||
           cannot_write(error, path);
}
