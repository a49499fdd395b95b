#define _GNU_SOURCE /* O_TMPFILE */
#define _DARWIN_C_SOURCE

#include "learn/output_file.h"

#include "learn/random.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A function here that fails leaves the cause in errno. */
typedef struct {
    char path[PATH_MAX];
    char folder[PATH_MAX];
    const char *name;              /* the end of `path` */
    char stem[32];                 /* with which the names of its temporary files start */
    char temporary[PATH_MAX + 64]; /* empty while the file has no name */
    mode_t mode;                   /* 0 if the file is new */
} destination;

static bool failing_with(int cause) {
    errno = cause;
    return false;
}

static bool is_stream(const destination *target) {
    return target->mode && !S_ISREG(target->mode);
}

const char *lrnn_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* For a path that leads to no file yet. There is no loop of links, or `stat` would have said so. */
static bool follow_links(char path[PATH_MAX]) {
    char next[PATH_MAX];
    for (ssize_t length; (length = readlink(path, next, sizeof next)) > 0;) {
        const size_t kept = *next == '/' ? 0 : (size_t)(lrnn_file_name(path) - path);
        if (kept + (size_t)length >= PATH_MAX)
            return failing_with(ENAMETOOLONG);
        memcpy(path + kept, next, (size_t)length);
        path[kept + (size_t)length] = '\0';
    }
    return true;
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
    if (!exists && !follow_links(target->path))
        return false;
    target->name = lrnn_file_name(target->path);
    const int folder_length = (int)(target->name - target->path);
    snprintf(target->folder, sizeof target->folder, "%.*s%s", folder_length, target->path, folder_length ? "" : "./");
    snprintf(target->stem, sizeof target->stem, ".lrnn-%016" PRIx64 "-", lrnn_random_stream(0, target->name).state);
    *target->temporary = '\0';
    return true;
}

/* ---- Temporary files. Where it can, one gets its name only when it is whole, so that a kill leaves nothing. ---- */

typedef struct {
    char text[32];
} link_path;

static link_path link_to(int file) {
    link_path link;
    snprintf(link.text, sizeof link.text, "/proc/self/fd/%d", file);
    return link;
}

/* Gives a name to `file`, or to a new one if that is -1. Returns the file, or -1. */
static int name_temporary(destination *target, int file) {
    for (unsigned attempt = 0;; attempt++) {
        snprintf(target->temporary, sizeof target->temporary, "%s%s%ld-%u.tmp", target->folder, target->stem,
                 (long)getpid(), attempt);
        if (file >= 0 && linkat(AT_FDCWD, link_to(file).text, AT_FDCWD, target->temporary, AT_SYMLINK_FOLLOW) == 0)
            return file;
        if (file < 0 && (file = open(target->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) >= 0)
            return file;
        if (errno != EEXIST) {
            *target->temporary = '\0';
            return -1;
        }
    }
}

static int create_temporary(destination *target) {
#ifdef O_TMPFILE
    const int file = open(target->folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    if (file >= 0 && access(link_to(file).text, F_OK) == 0)
        return file;
    if (file >= 0)
        close(file);
#endif
    return name_temporary(target, -1);
}

/* Those that a killed process left while it wrote this same file. */
static void remove_leftovers(const destination *target) {
    DIR *folder = opendir(target->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, target->stem, strlen(target->stem)) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
}

/* ---- Writing ---- */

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
static void sync_folder(const destination *target) {
    const int folder = open(target->folder, O_RDONLY | O_CLOEXEC);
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
    const bool is_whole = write_chunks(file, chunks, chunk_count) && fsync(file) == 0 &&
                          (*target->temporary || name_temporary(target, file) >= 0);
    if (close_after(file, is_whole) && rename(target->temporary, target->path) == 0) {
        sync_folder(target);
        return true;
    }
    const int cause = errno;
    if (*target->temporary)
        unlink(target->temporary);
    return failing_with(cause);
}

static bool can_create_temporary(destination *target) {
    remove_leftovers(target);
    const int file = create_temporary(target);
    return file >= 0 && close_after(file, (*target->temporary || name_temporary(target, file) >= 0) &&
                                              unlink(target->temporary) == 0);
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

bool lrnn_name_beside(char *name, size_t size, const char *path, const char *suffix) {
    destination target;
    struct stat file;
    const bool is_link = lstat(path, &file) == 0 && S_ISLNK(file.st_mode) && locate(&target, path);
    snprintf(name, size, "%s%s", is_link ? target.path : path, suffix);
    return stat(path, &file) != 0 || S_ISREG(file.st_mode);
}

bool lrnn_is_same_output(const char *path, const char *other) {
    destination a, b;
    struct stat first, second;
    return locate(&a, path) && locate(&b, other) && strcmp(a.name, b.name) == 0 && stat(a.folder, &first) == 0 &&
           stat(b.folder, &second) == 0 && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}
