/* GLib has no way to return a failed allocation. It logs a fatal error, or in places aborts at once; both are caught.
 */
#include "hardship.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static void on_fatal_log(const char *domain, GLogLevelFlags level, const char *message, void *user) {
    if (strstr(message, "allocat") || strstr(message, "overflow"))
        exit_for_memory();
    g_log_default_handler(domain, level, message, user);
}

/* Any other abort goes on once this returns. */
static void on_abort(int number) {
    (void)number;
    if (errno == ENOMEM)
        exit_for_memory();
}

void prepare_for_hardship(const char *program) {
    program_name = program;
    reserve = malloc(RESERVE_BYTES);
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort, .sa_flags = SA_RESETHAND | SA_NODEFER}, NULL);
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION, on_fatal_log, NULL);
}
