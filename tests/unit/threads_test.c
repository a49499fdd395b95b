#include "base/machine.h"
#include "base/threads.h"
#include "engine/database.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 5, ITEMS = 1000 };

typedef struct {
    uint32_t visits[ITEMS], calls[THREADS];
    pthread_t runners[THREADS];
    atomic_int started;
    bool waits; /* the caller does for the others to start, so that it takes no share back */
} tally;

static void visit_items(void *user, uint32_t thread) {
    tally *t = user;
    t->started++;
    for (const double end = lrnn_now() + 10; t->waits && thread == 0 && t->started < THREADS && lrnn_now() < end;)
        g_usleep(10);
    t->calls[thread]++;
    t->runners[thread] = pthread_self();
    for (uint64_t i = lrnn_share_start(ITEMS, thread, THREADS); i < lrnn_share_start(ITEMS, thread + 1, THREADS); i++)
        t->visits[i]++;
}

/* How many shares the caller did itself; 0 unless each share and each item came up just once. */
static uint32_t shares_done_by_caller(bool waits) {
    tally t = {.waits = waits};
    lrnn_run_threads(THREADS, visit_items, &t);
    bool is_exact = true;
    uint32_t own = 0;
    for (uint32_t i = 0; i < ITEMS; i++)
        is_exact &= t.visits[i] == 1;
    for (uint32_t i = 0; i < THREADS; i++) {
        is_exact &= t.calls[i] == 1;
        own += pthread_equal(t.runners[i], pthread_self()) != 0;
    }
    return is_exact ? own : 0;
}

static void run_again_and_again(void *failures, uint32_t thread) {
    (void)thread;
    for (int i = 0; i < 100; i++)
        *(atomic_int *)failures += shares_done_by_caller(true) != 1;
}

Test(threads, callers_share_the_pool) {
    atomic_int failures = 0;
    lrnn_run_threads(3, run_again_and_again, &failures);
    cr_expect_eq(failures, 0);
}

Test(threads, a_share_that_is_taken_back_is_done_once) {
    for (int i = 0; i < 2000; i++)
        cr_assert_geq(shares_done_by_caller(false), 1);
}

typedef struct {
    uint32_t *spare;
    atomic_int *arrived;
} meeting;

static void count_spare_threads(void *user, uint32_t thread) {
    const meeting *m = user;
    for (++*m->arrived; *m->arrived < 2;)
        g_usleep(10);
    m->spare[thread] = lrnn_spare_threads(4);
    for (++*m->arrived; *m->arrived < 4;)
        g_usleep(10);
}

Test(threads, only_idle_threads_are_spare) {
    uint32_t spare[2] = {0};
    atomic_int arrived = 0;
    cr_expect_eq(lrnn_spare_threads(4), 4);
    lrnn_run_threads(2, count_spare_threads, &(meeting){spare, &arrived});
    cr_expect_eq(spare[0], 3);
    cr_expect_eq(spare[1], 3);
}

Test(threads, start_again_after_they_ended_for_want_of_work) {
    cr_expect_eq(shares_done_by_caller(true), 1);
    g_usleep(1100000);
    cr_expect_eq(shares_done_by_caller(true), 1);
}

static int shares_done_in_child(bool has_memory) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        if (!has_memory)
            setrlimit(RLIMIT_AS, &(struct rlimit){0, 0});
        _exit((int)shares_done_by_caller(has_memory));
    }
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

Test(threads, a_forked_child_gets_its_own) {
    cr_assert_eq(shares_done_by_caller(true), 1);
    cr_expect_eq(shares_done_in_child(true), 1);
}

#if defined __linux__ && !defined __SANITIZE_ADDRESS__ && !defined __clang__ /* sanitizers need memory of their own */
Test(threads, the_caller_does_the_work_of_those_that_cannot_start) {
    cr_expect_gt(shares_done_in_child(false), 1);
}
#endif

Test(threads, the_default_heeds_the_environment) {
    setenv("OMP_NUM_THREADS", "3,2", true);
    cr_expect_eq(lrnn_default_threads(), 3);
    setenv("OMP_NUM_THREADS", "", true);
    cr_expect_leq(lrnn_default_threads(), (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
}

/* `files` has a path, its text, and so on, then NULL. */
static uint64_t quota_with(const char *const *files) {
    g_autofree char *root = g_dir_make_tmp(NULL, NULL);
    for (const char *const *file = files; *file; file += 2) {
        g_autofree char *path = g_build_filename(root, file[0], NULL), *folder = g_path_get_dirname(path);
        g_mkdir_with_parents(folder, 0700);
        cr_assert(g_file_set_contents(path, file[1], -1, NULL));
    }
    const uint64_t quota = lrnn_processor_quota(root);
    char *remove[] = {"rm", "-r", root, NULL};
    g_spawn_sync(NULL, remove, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL, NULL);
    return quota;
}

#define QUOTA_WITH(...) quota_with((const char *[]){"proc/self/cgroup", __VA_ARGS__, NULL})

Test(threads, a_containers_quota_is_the_tightest_of_its_groups_rounded_up) {
    cr_expect_eq(QUOTA_WITH("0::/\n", "sys/fs/cgroup/cpu.max", "max 100000\n"), 0);
    cr_expect_eq(QUOTA_WITH("0::/\n", "sys/fs/cgroup/cpu.max", "150000 100000\n"), 2);
    cr_expect_eq(QUOTA_WITH("0::/pod/box\n", "sys/fs/cgroup/pod/cpu.max", "300000 100000\n",
                            "sys/fs/cgroup/pod/box/cpu.max", "800000 100000\n"),
                 3);
    cr_expect_eq(QUOTA_WITH("5:cpuset:/other\n4:cpu,cpuacct:/box\n", "sys/fs/cgroup/cpu/box/cpu.cfs_quota_us",
                            "400000\n", "sys/fs/cgroup/cpu/box/cpu.cfs_period_us", "100000\n",
                            "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"),
                 4);
}

/* Items 300 and 700 fail, and the earlier takes longer to. */
static const lrnn_error *fail_twice(void *user, uint32_t thread, uint32_t first, uint32_t end) {
    lrnn_error *error = (lrnn_error *)user + thread;
    for (uint32_t item = first; item < end; item++) {
        if (item == 300)
            g_usleep(20000);
        if (item == 300 || item == 700)
            return lrnn_fail(error, LRNN_BAD_INPUT, "item %u", item), error;
    }
    return NULL;
}

Test(threads, the_failure_of_the_earliest_item_is_reported) {
    lrnn_error own[THREADS] = {{0}}, error = {0};
    cr_assert(lrnn_parallel_for(&error, 300, 7, THREADS, fail_twice, own));
    cr_assert_not(lrnn_parallel_for(&error, ITEMS, 7, THREADS, fail_twice, own));
    cr_expect_str_eq(error.message, "item 300");
}
