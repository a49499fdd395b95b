/* Makes the n-th allocation or file operation of a program fail. The linker sends each function defined with WRAP here,
 * from the runtime and from a static copy of zlib.
 *
 * The program becomes a server that forks for each line "N LASTING" of its input. The child runs the real main, with
 * its output in ../stdout and ../stderr. The answer is "STATUS POINTS FUNCTION": how it ended, how many points it
 * passed, and which function failed. With N of 0 nothing fails; with LASTING of 1 so does all later of its kind. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses): the linker's names
#define _GNU_SOURCE

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_LEAK = 90, EXIT_OPEN_FILE, MOST_DESCRIPTORS = 64, MOST_SOUND_SIZES = 64, TIME_LIMIT_S = 60 };

/* Shared by the server and its children. */
static struct {
    unsigned long points;
    const char *failed;
    size_t sound_sizes[MOST_SOUND_SIZES], sound_count; /* of the heap at an exit without leaks */
} * record;

static unsigned long fail_at;
static int is_lasting, lasting_cause;
static bool is_child;

static bool fails(const char *function, int cause) {
    if (!is_child)
        return false;
    if (__atomic_add_fetch(&record->points, 1, __ATOMIC_RELAXED) == fail_at) {
        record->failed = function;
        lasting_cause = is_lasting ? cause : 0;
    } else if (cause != lasting_cause) {
        return false;
    }
    errno = cause;
    return true;
}

#define WRAP(name, type, parameters)                                                                                   \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters

/* Either fails, or acts as usual. */
#define FAIL(name, type, failure, cause, parameters, arguments)                                                        \
    WRAP(name, type, parameters) {                                                                                     \
        return fails(#name, cause) ? failure : __real_##name arguments;                                                \
    }

// clang-format off
FAIL(malloc, void *, NULL, ENOMEM, (size_t size), (size))
FAIL(calloc, void *, NULL, ENOMEM, (size_t count, size_t size), (count, size))
FAIL(realloc, void *, NULL, ENOMEM, (void *block, size_t size), (block, size))
FAIL(strdup, char *, NULL, ENOMEM, (const char *text), (text))
FAIL(strndup, char *, NULL, ENOMEM, (const char *text, size_t size), (text, size))
FAIL(fopen, FILE *, NULL, ENOMEM, (const char *path, const char *mode), (path, mode))
FAIL(fdopen, FILE *, NULL, ENOMEM, (int file, const char *mode), (file, mode))
FAIL(open_memstream, FILE *, NULL, ENOMEM, (char **text, size_t *size), (text, size))
FAIL(opendir, DIR *, NULL, ENOMEM, (const char *path), (path))
FAIL(mmap, void *, MAP_FAILED, ENOMEM, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset))
FAIL(read, ssize_t, -1, EIO, (int file, void *bytes, size_t size), (file, bytes, size))
FAIL(pread, ssize_t, -1, EIO, (int file, void *bytes, size_t size, off_t offset), (file, bytes, size, offset))
/* Both are cut short, so that a failure can come in the middle. */
FAIL(write, ssize_t, -1, ENOSPC, (int file, const void *bytes, size_t size), (file, bytes, size > 64 ? size / 2 : size))
FAIL(pwrite, ssize_t, -1, ENOSPC, (int file, const void *bytes, size_t size, off_t offset),
     (file, bytes, size > 64 ? size / 2 : size, offset))
FAIL(fsync, int, -1, ENOSPC, (int file), (file))
FAIL(ftruncate, int, -1, ENOSPC, (int file, off_t size), (file, size))
FAIL(rename, int, -1, ENOSPC, (const char *from, const char *to), (from, to))
FAIL(linkat, int, -1, ENOSPC, (int a, const char *from, int b, const char *to, int flags), (a, from, b, to, flags))
FAIL(mkdir, int, -1, ENOSPC, (const char *path, mode_t mode), (path, mode))
FAIL(mkstemp, int, -1, ENOSPC, (char *pattern), (pattern))
// clang-format on

WRAP(open, int, (const char *path, int flags, ...)) {
    va_list rest;
    va_start(rest, flags);
    const bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    const mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return fails("open", creates ? ENOSPC : EIO) ? -1 : __real_open(path, flags, mode);
}

WRAP(close, int, (int file)) {
    return __real_close(file) != 0 || fails("close", ENOSPC) ? -1 : 0;
}

/* The writes of stdio stay inside libc, out of the linker's reach. So the stream is turned to a full device. */
static void maybe_fill_disk(const char *function, FILE *stream) {
    if (!stream || stream == stderr || !__fwritable(stream) || fileno(stream) < 0 || !fails(function, ENOSPC))
        return;
    const int full = __real_open("/dev/full", O_WRONLY);
    dup2(full, fileno(stream));
    __real_close(full);
}

WRAP(fflush, int, (FILE * stream)) {
    maybe_fill_disk("fflush", stream);
    return __real_fflush(stream);
}

WRAP(fclose, int, (FILE * stream)) {
    const bool is_in_memory = fileno(stream) < 0;
    maybe_fill_disk("fclose", stream);
    return __real_fclose(stream) != 0 || (is_in_memory && fails("fclose", ENOMEM)) ? EOF : 0;
}

/* Null without AddressSanitizer. */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);
__attribute__((weak)) int __lsan_do_recoverable_leak_check(void);

/* The search for leaks takes longer than a run, so it is made once for each size that the heap is left with. */
static bool has_leaked(void) {
    if (!__lsan_do_recoverable_leak_check)
        return false;
    const size_t size = __sanitizer_get_current_allocated_bytes();
    for (size_t i = 0; i < record->sound_count; i++)
        if (record->sound_sizes[i] == size)
            return false;
    if (__lsan_do_recoverable_leak_check())
        return true;
    if (record->sound_count < MOST_SOUND_SIZES)
        record->sound_sizes[record->sound_count++] = size;
    return false;
}

static int count_open_files(void) {
    int count = 0;
    for (int file = 0; file < MOST_DESCRIPTORS; file++)
        count += fcntl(file, F_GETFD) >= 0;
    return count;
}

int __real_main(int count, char **arguments);

static int run_child(int count, char **arguments) {
    if (!freopen("/dev/null", "r", stdin) || !freopen("../stdout", "w", stdout) || !freopen("../stderr", "w", stderr))
        abort();
    const int files = count_open_files();
    setbuf(stderr, NULL);
    alarm(TIME_LIMIT_S);
    is_child = true;
    maybe_fill_disk("stdout", stdout);
    const int status = __real_main(count, arguments);
    is_child = false;
    fflush(stdout);
    return has_leaked() ? EXIT_LEAK : count_open_files() != files ? EXIT_OPEN_FILE : status;
}

WRAP(main, int, (int count, char **arguments)) {
    record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (char line[64], *rest; record != MAP_FAILED && fgets(line, sizeof line, stdin);) {
        fail_at = strtoul(line, &rest, 10);
        is_lasting = (int)strtol(rest, NULL, 10);
        record->points = 0;
        record->failed = "nothing";
        const pid_t child = fork();
        if (child == 0) /* `exit` would search for leaks again, but without it no coverage is saved */
            (__lsan_do_recoverable_leak_check ? _exit : exit)(run_child(count, arguments));
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0)
            return EXIT_FAILURE;
        printf("%d %lu %s\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), record->points,
               record->failed);
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
