/* usage: measure RESULT_FILE SECONDS COMMAND...
 *
 * Runs a command for at most SECONDS, and writes its wall time and peak memory as JSON. Linux counts the pages
 * that a process had before exec in its peak, so a child of Python would look at least as large as Python.
 * A child of this program starts with next to none. */
#define _DEFAULT_SOURCE /* wait4 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { CANNOT_RUN = 127, SIGNALLED = 128 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int fail(const char *what) {
    perror(what);
    return CANNOT_RUN;
}

int main(int argc, char **argv) {
    if (argc < 4) {
        fputs("usage: measure RESULT_FILE SECONDS COMMAND...\n", stderr);
        return 2;
    }
    const double start = now();
    const pid_t child = fork();
    if (child == 0) {
        alarm(strtoul(argv[2], NULL, 10)); /* survives exec */
        execvp(argv[3], argv + 3);
        _exit(fail(argv[3]));
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0)
        return fail(argv[3]);
    const double seconds = now() - start;

    FILE *result = fopen(argv[1], "w");
    if (!result)
        return fail(argv[1]);
    fprintf(result, "{\"seconds\": %.6f, \"peak_mb\": %.2f}\n", seconds, (double)usage.ru_maxrss / 1024);
    if (fclose(result) != 0)
        return fail(argv[1]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
}
