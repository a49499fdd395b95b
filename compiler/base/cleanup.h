/* How lrnnc and the importer end when the machine runs short, or a signal comes: leaving nothing half made. */
#ifndef LRNNC_CLEANUP_H
#define LRNNC_CLEANUP_H

#include <glib.h>
#include <stdbool.h>

/* From now on, running out of memory prints an error in this program's name and exits with status 1, and a file that
 * outgrows `ulimit -f` is a failed write. */
void watch_for_failures(const char *program);

/* Has a file or an empty folder removed when the program exits or a signal ends it, the latest first. It need not
 * exist yet. Returns the path. */
const char *remove_at_end(const char *path);
void remove_now(void);
void keep_after_all(void);

/* Runs a command and waits for it. A signal that ends this program ends that too. */
bool run_child(int *wait_status, char **command, char **environment, GError **error);

#endif
