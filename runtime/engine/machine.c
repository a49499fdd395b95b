/* How much memory this process can have. */
#include "engine/budget.h"

#if defined __unix__ || defined __APPLE__
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SYSTEM_TEXT_BYTES = 4096 };

static uint64_t tighter_limit(uint64_t a, uint64_t b) {
    return a && (!b || a < b) ? a : b;
}

/* Leaves an empty text if there is no such file. */
static char *read_system_file(char text[SYSTEM_TEXT_BYTES], const char *path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? 0 : read(file, text, SYSTEM_TEXT_BYTES - 1);
    if (file >= 0)
        close(file);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

/* The group's name follows `label` in `groups`. Every group above it limits it too. */
static uint64_t control_group_limit(const char *groups, const char *label, const char *root, const char *file) {
    const char *group = strstr(groups, label);
    if (!group)
        return 0;
    group += strlen(label);
    uint64_t least = 0;
    for (int length = (int)strcspn(group, "\n"); length >= 0; length--) {
        char path[2 * SYSTEM_TEXT_BYTES], text[SYSTEM_TEXT_BYTES];
        if (group[length] != '/' && group[length] != '\n')
            continue;
        snprintf(path, sizeof path, "%s%.*s/%s", root, length, group, file);
        least = tighter_limit(least, strtoull(read_system_file(text, path), NULL, 10));
    }
    return least;
}

static uint64_t resource_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : 0;
}

uint64_t lrnn_machine_bytes(void) {
    uint64_t least = tighter_limit(resource_limit(RLIMIT_AS), resource_limit(RLIMIT_DATA));
#ifdef _SC_PHYS_PAGES
    const long pages = sysconf(_SC_PHYS_PAGES);
    least = tighter_limit(least, pages > 0 ? (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE) : 0);
#endif
    char groups[SYSTEM_TEXT_BYTES];
    read_system_file(groups, "/proc/self/cgroup");
    least = tighter_limit(least, control_group_limit(groups, "0::", "/sys/fs/cgroup", "memory.max"));
    return tighter_limit(least,
                         control_group_limit(groups, ":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes"));
}
#else
uint64_t lrnn_machine_bytes(void) {
    return 0;
}
#endif
