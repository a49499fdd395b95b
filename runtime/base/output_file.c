#define _GNU_SOURCE /* O_TMPFILE */
#define _DARWIN_C_SOURCE

#include "base/output_file.h"

#include "base/random.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A static function here that fails leaves the cause in errno. */
static bool failing_with(int cause) {
    errno = cause;
    return false;
}

static bool is_stream(const lrnn_output_file *target) {
    return target->standard_stream >= 0 || (target->mode && !S_ISREG(target->mode));
}

/* A link such as /dev/stdout may lead to a file that the shell has opened. Were that replaced, all else that is
 * written to the stream would be lost. */
static int standard_stream_behind(const char *path, const struct stat *file) {
    struct stat link;
    if (!S_ISREG(file->st_mode) || lstat(path, &link) != 0 || !S_ISLNK(link.st_mode))
        return -1;
    for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++)
        if (lrnn_is_open_as(path, number))
            return number;
    return -1;
}

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* There is no loop of links, or `stat` would have said so. */
bool lrnn_follow_links(char path[PATH_MAX]) {
    char next[PATH_MAX];
    for (ssize_t length; (length = readlink(path, next, sizeof next)) > 0;) {
        const size_t kept = *next == '/' ? 0 : (size_t)(file_name(path) - path);
        if (kept + (size_t)length >= PATH_MAX)
            return failing_with(ENAMETOOLONG);
        memcpy(path + kept, next, (size_t)length);
        path[kept + (size_t)length] = '\0';
    }
    return true;
}

static bool locate(lrnn_output_file *target, const char *path) {
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (!exists && (errno != ENOENT || !*path))
        return false;
    if (exists && S_ISDIR(old.st_mode))
        return failing_with(EISDIR);
    if (exists && access(path, W_OK) != 0)
        return false;
    target->mode = exists ? old.st_mode : 0;
    target->owner = exists ? old.st_uid : (uid_t)-1;
    target->group = exists ? old.st_gid : (gid_t)-1;
    target->standard_stream = exists ? standard_stream_behind(path, &old) : -1;
    if ((!S_ISREG(target->mode) || !realpath(path, target->path)) &&
        (size_t)snprintf(target->path, sizeof target->path, "%s", path) >= sizeof target->path)
        return failing_with(ENAMETOOLONG);
    if (!exists && !lrnn_follow_links(target->path))
        return false;
    const char *name = file_name(target->path);
    const int folder_length = (int)(name - target->path);
    snprintf(target->folder, sizeof target->folder, "%.*s%s", folder_length, target->path, folder_length ? "" : "./");
    snprintf(target->stem, sizeof target->stem, ".lrnn-%016" PRIx64 "-", lrnn_random_stream(0, name).state);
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

/* Gives a name to `file`, or to a new one of that mode if `file` is -1. Returns the file, or -1. */
static int name_temporary(lrnn_output_file *target, int file, mode_t mode) {
    for (unsigned attempt = 0;; attempt++) {
        snprintf(target->temporary, sizeof target->temporary, "%s%s%ld-%u.tmp", target->folder, target->stem,
                 (long)getpid(), attempt);
        if (file >= 0 && linkat(AT_FDCWD, link_to(file).text, AT_FDCWD, target->temporary, AT_SYMLINK_FOLLOW) == 0)
            return file;
        if (file < 0 && (file = open(target->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)) >= 0)
            return file;
        if (errno != EEXIST) {
            *target->temporary = '\0';
            return -1;
        }
    }
}

static int create_temporary(lrnn_output_file *target, mode_t mode) {
#ifdef O_TMPFILE
    const int file = open(target->folder, O_RDWR | O_TMPFILE | O_CLOEXEC, mode);
    if (file >= 0 && access(link_to(file).text, F_OK) == 0)
        return file;
    if (file >= 0)
        close(file);
#endif
    return name_temporary(target, -1, mode);
}

/* Those that a killed process left while it wrote this same file. */
static void remove_leftovers(const lrnn_output_file *target) {
    DIR *folder = opendir(target->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, target->stem, strlen(target->stem)) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
}

/* ---- Kinds ---- */

static bool close_after(int file, bool succeeded) {
    const int cause = errno;
    const bool is_closed = close(file) == 0;
    return succeeded ? is_closed : failing_with(cause);
}

static bool cannot_write(lrnn_error *error, const char *path) {
    return lrnn_fail_in(error, LRNN_IO_ERROR, (lrnn_location){.file = path}, "cannot write it: %s", strerror(errno));
}

bool lrnn_bytes_start_with(const char *bytes, size_t size, const char *text) {
    return size >= strlen(text) && memcmp(bytes, text, strlen(text)) == 0;
}

bool lrnn_bytes_contain(const char *bytes, size_t size, const char *text) {
    return memmem(bytes, size, text, strlen(text)) != NULL;
}

static bool recognise(bool *is_own, const char *path, size_t size, const lrnn_file_kind *kind) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes != MAP_FAILED) {
        *is_own = kind->recognises(bytes, size);
        munmap(bytes, size);
    }
    return close_after(file, bytes != MAP_FAILED);
}

bool lrnn_check_kind(lrnn_error *error, const char *path, const lrnn_file_kind *kind) {
    struct stat old;
    if (stat(path, &old) != 0 || !S_ISREG(old.st_mode) || old.st_size == 0)
        return true;
    bool is_own = false;
    if (kind->recognises && !recognise(&is_own, path, (size_t)old.st_size, kind))
        return cannot_write(error, path);
    return is_own ||
           lrnn_fail_in(error, LRNN_BAD_INPUT, (lrnn_location){.file = path},
                        "it exists and is not %s, so it is not overwritten; remove it, or choose another name",
                        kind->name);
}

/* ---- Writing ---- */

static bool write_all(int file, const char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t written = write(file, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? written : 0;
    }
    return true;
}

/* Not every file system has permissions, and only root may give a file away, so none of this can fail. */
static void keep_permissions(const lrnn_output_file *output, bool is_program) {
    const mode_t readers = output->mode & 0444, runners = is_program && !(output->mode & 0111) ? readers >> 2 : 0;
    if (fchown(output->file, output->owner, output->group) != 0)
        (void)!fchown(output->file, (uid_t)-1, output->group);
    fchmod(output->file, (output->mode & 0777) | runners);
}

bool lrnn_open_output(lrnn_output_file *output, lrnn_error *error, const char *path, const lrnn_file_kind *kind) {
    output->given = path;
    output->file = -1;
    *output->temporary = '\0';
    if (!locate(output, path))
        return cannot_write(error, path);
    if (is_stream(output)) {
        output->file = output->standard_stream >= 0 ? fcntl(output->standard_stream, F_DUPFD_CLOEXEC, 0)
                                                    : open(output->path, O_WRONLY | O_CLOEXEC);
        return output->file >= 0 || cannot_write(error, path);
    }
    if (kind && !lrnn_check_kind(error, path, kind))
        return false;
    const bool is_program = kind && kind->is_program;
    const mode_t mode = output->mode ? 0600 : is_program ? 0777 : 0666;
    output->file = create_temporary(output, mode);
    if (output->file < 0)
        return cannot_write(error, path);
    if (S_ISREG(output->mode))
        keep_permissions(output, is_program);
    return true;
}

bool lrnn_write_output(lrnn_output_file *output, lrnn_error *error, const void *bytes, size_t size) {
    return write_all(output->file, bytes, size) || cannot_write(error, output->given);
}

void lrnn_close_output(lrnn_output_file *output) {
    if (output->file >= 0)
        close(output->file);
    if (*output->temporary)
        unlink(output->temporary);
    output->file = -1;
    *output->temporary = '\0';
}

/* ---- Committing ---- */

static bool name_and_close(lrnn_output_file *output) {
    const int file = output->file;
    output->file = -1;
    return close_after(file, is_stream(output) || *output->temporary || name_temporary(output, file, 0) >= 0);
}

/* Makes the rename outlast a power cut. Some file systems cannot, and the file is whole either way. */
static void sync_folder(const lrnn_output_file *output) {
    const int folder = open(output->folder, O_RDONLY | O_CLOEXEC);
    if (folder >= 0)
        close_after(folder, fsync(folder) == 0);
}

static bool copy_bytes(int to, int from) {
    char bytes[1 << 14];
    ssize_t size;
    while ((size = read(from, bytes, sizeof bytes)) > 0)
        if (!write_all(to, bytes, (size_t)size))
            return false;
    return size == 0 && fsync(to) == 0;
}

static bool overwrite_in_place(const lrnn_output_file *output) {
    const int from = open(output->temporary, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return false;
    const int to = open(output->path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return close_after(from, to >= 0 && close_after(to, copy_bytes(to, from)));
}

/* No file can be renamed over one that is mounted, as in a container, nor over another user's in a folder like /tmp. */
static bool put_in_place(lrnn_output_file *output) {
    if (is_stream(output))
        return true;
    if (rename(output->temporary, output->path) != 0)
        return output->mode && (errno == EBUSY || errno == EXDEV || errno == EPERM) && overwrite_in_place(output);
    *output->temporary = '\0';
    sync_folder(output);
    return true;
}

static bool sync_output(lrnn_output_file *output) {
    return is_stream(output) || fsync(output->file) == 0;
}

static bool for_all(bool (*step)(lrnn_output_file *), lrnn_output_file *outputs, size_t count, lrnn_error *error) {
    for (size_t i = 0; i < count; i++)
        if (!step(&outputs[i]))
            return cannot_write(error, outputs[i].given);
    return true;
}

bool lrnn_commit_outputs(lrnn_output_file *outputs, size_t count, lrnn_error *error) {
    if (!for_all(sync_output, outputs, count, error))
        return false;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    const bool is_done = for_all(name_and_close, outputs, count, error) && for_all(put_in_place, outputs, count, error);
    for (size_t i = 0; i < count; i++)
        lrnn_close_output(&outputs[i]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_done;
}

bool lrnn_replace_file(lrnn_error *error, const char *path, const lrnn_file_kind *kind, const lrnn_piece *chunks,
                       size_t chunk_count) {
    lrnn_output_file output;
    bool is_going = lrnn_open_output(&output, error, path, kind);
    for (size_t i = 0; is_going && i < chunk_count; i++)
        is_going = lrnn_write_output(&output, error, chunks[i].bytes, chunks[i].size);
    is_going = is_going && lrnn_commit_outputs(&output, 1, error);
    lrnn_close_output(&output);
    return is_going;
}

/* A pipe is not opened, as its reader would take the closing for the end. */
bool lrnn_check_writable(lrnn_error *error, const char *path, const lrnn_file_kind *kind) {
    lrnn_output_file output;
    if (!locate(&output, path))
        return cannot_write(error, path);
    if (is_stream(&output))
        return true;
    remove_leftovers(&output);
    const bool can = lrnn_open_output(&output, error, path, kind) && for_all(name_and_close, &output, 1, error);
    lrnn_close_output(&output);
    return can;
}

/* ---- Text in memory ---- */

bool lrnn_open_text_file(lrnn_text_file *file, lrnn_error *error) {
    free(file->text);
    file->text = NULL;
    file->out = open_memstream(&file->text, &file->length);
    errno = 0;
    return file->out || lrnn_fail(error, LRNN_NO_MEMORY, "out of memory");
}

/* When its buffer cannot grow, glibc drops the bytes and leaves the stream's error flag clear. Only errno tells. */
bool lrnn_close_text_file(lrnn_text_file *file, lrnn_error *error) {
    const bool is_whole = errno != ENOMEM && !ferror(file->out);
    const bool is_closed = fclose(file->out) == 0;
    return (is_whole && is_closed && file->text) || lrnn_fail(error, LRNN_NO_MEMORY, "out of memory");
}

/* ---- Paths ---- */

bool lrnn_name_beside(char *name, size_t size, const char *path, const char *suffix) {
    lrnn_output_file target;
    struct stat file;
    const bool is_link = lstat(path, &file) == 0 && S_ISLNK(file.st_mode) && locate(&target, path);
    snprintf(name, size, "%s%s", is_link ? target.path : path, suffix);
    return stat(path, &file) != 0 || S_ISREG(file.st_mode);
}

static bool leads_to(const char *path, const struct stat *wanted) {
    struct stat file;
    return stat(path, &file) == 0 && file.st_dev == wanted->st_dev && file.st_ino == wanted->st_ino;
}

bool lrnn_is_same_file(const char *path, const char *other) {
    struct stat file;
    return other && stat(other, &file) == 0 && leads_to(path, &file);
}

bool lrnn_is_open_as(const char *path, int descriptor) {
    struct stat file;
    return fstat(descriptor, &file) == 0 && leads_to(path, &file);
}

bool lrnn_is_same_output(const char *path, const char *other) {
    lrnn_output_file a, b;
    return locate(&a, path) && locate(&b, other) && strcmp(file_name(a.path), file_name(b.path)) == 0 &&
           lrnn_is_same_file(a.folder, b.folder);
}
