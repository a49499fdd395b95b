#include "base/cleanup.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RESERVE_BYTES = 64 << 10 };

static const char *program_name;
static void *reserve; /* so that the exit handlers can remove what is half written */

static void exit_for_memory(void) {
    if (!reserve)
        _Exit(EXIT_FAILURE);
    free(g_steal_pointer(&reserve));
    fprintf(stderr, "%s: error: out of memory\n", program_name);
    exit(EXIT_FAILURE);
}

/* GLib cannot return a failed allocation: it logs a fatal error, or in places aborts at once. Any other cause of
 * either goes on as usual. */
static void on_fatal_log(const char *domain, GLogLevelFlags level, const char *message, void *user) {
    if (errno == ENOMEM)
        exit_for_memory();
    g_log_default_handler(domain, level, message, user);
}

static void on_abort(int number) {
    (void)number;
    if (errno == ENOMEM)
        exit_for_memory();
}

/* ---- What is half made ---- */

typedef struct litter {
    struct litter *earlier;
    char path[];
} litter;

static litter *_Atomic latest_litter;
static _Atomic pid_t child;

const char *remove_at_end(const char *path) {
    litter *added = g_malloc(sizeof *added + strlen(path) + 1);
    added->earlier = latest_litter;
    memcpy(added->path, path, strlen(path) + 1);
    latest_litter = added;
    return path;
}

/* Safe in a signal handler. */
static void remove_litter(void) {
    for (const litter *item = latest_litter; item; item = item->earlier)
        if (unlink(item->path) != 0)
            rmdir(item->path);
}

void keep_after_all(void) {
    for (litter *item = atomic_exchange(&latest_litter, NULL), *earlier; item; item = earlier) {
        earlier = item->earlier;
        g_free(item);
    }
}

void remove_now(void) {
    remove_litter();
    keep_after_all();
}

/* The handler is reset by now, so the signal ends the program once this returns. */
static void on_ending_signal(int number) {
    if (child > 0 && kill(child, SIGTERM) == 0)
        waitpid(child, NULL, 0);
    remove_litter();
    raise(number);
}

bool run_child(int *wait_status, char **command, char **environment, GError **error) {
    GPid started;
    if (!g_spawn_async(NULL, command, environment, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                       &started, error))
        return false;
    child = started;
    *wait_status = 0;
    while (waitpid(started, wait_status, 0) < 0 && errno == EINTR)
        continue;
    child = 0;
    return true;
}

/* A signal that is ignored, as under nohup, stays so. */
static void watch_ending_signals(void) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
    struct sigaction before, ours = {.sa_handler = on_ending_signal, .sa_flags = SA_RESETHAND};
    sigfillset(&ours.sa_mask);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &ours, NULL);
}

void watch_for_failures(const char *program) {
    atexit(remove_now);
    watch_ending_signals();
    program_name = program;
    reserve = malloc(RESERVE_BYTES);
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort, .sa_flags = SA_RESETHAND | SA_NODEFER}, NULL);
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION, on_fatal_log, NULL);
}
