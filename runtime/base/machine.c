/* How much memory and processor time this process can have. */
#include "base/machine.h"

#if defined __unix__ || defined __APPLE__
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static char *read_group_file(char text[SYSTEM_TEXT_BYTES], const char *folder, const char *name) {
    char path[3 * SYSTEM_TEXT_BYTES];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return read_system_file(text, path);
}

/* In these, a control group of version 1 and one of version 2 have different files. They give 0 for no limit. */
static uint64_t group_bytes(const char *folder) {
    char text[SYSTEM_TEXT_BYTES];
    const uint64_t bytes = strtoull(read_group_file(text, folder, "memory.max"), NULL, 10);
    return bytes ? bytes : strtoull(read_group_file(text, folder, "memory.limit_in_bytes"), NULL, 10);
}

static uint64_t group_processors(const char *folder) {
    char text[SYSTEM_TEXT_BYTES], *rest;
    long long quota = strtoll(read_group_file(text, folder, "cpu.max"), &rest, 10), period = strtoll(rest, NULL, 10);
    if (!*text) {
        quota = strtoll(read_group_file(text, folder, "cpu.cfs_quota_us"), NULL, 10);
        period = strtoll(read_group_file(text, folder, "cpu.cfs_period_us"), NULL, 10);
    }
    return quota > 0 && period > 0 ? (uint64_t)((quota - 1) / period + 1) : 0;
}

/* Whether a list such as "cpu,cpuacct:" has the controller. */
static bool lists_controller(const char *list, const char *controller) {
    for (size_t length; (length = strcspn(list, ",:\n")) > 0; list += length + (list[length] == ','))
        if (length == strlen(controller) && strncmp(list, controller, length) == 0)
            return true;
    return false;
}

/* The tightest limit of the process's group and those above it. A line of the list is "ID:CONTROLLERS:GROUP", where
 * version 2 names no controller and stands for all. */
static uint64_t control_group_limit(const char *root, const char *controller, uint64_t (*limit_of)(const char *)) {
    char groups[SYSTEM_TEXT_BYTES], path[2 * SYSTEM_TEXT_BYTES];
    snprintf(path, sizeof path, "%s/proc/self/cgroup", root);
    uint64_t least = 0;
    for (const char *line = read_system_file(groups, path); strchr(line, '\n'); line = strchr(line, '\n') + 1) {
        const char *list = strchr(line, ':'), *group = list ? strchr(++list, ':') : NULL;
        if (!group || (group != list && !lists_controller(list, controller)))
            continue;
        const char *mount = group++ == list ? "" : controller;
        for (int length = (int)strcspn(group, "\n"); length >= 0; length--) {
            if (group[length] != '/' && group[length] != '\n')
                continue;
            snprintf(path, sizeof path, "%s/sys/fs/cgroup/%s%.*s", root, mount, length, group);
            least = tighter_limit(least, limit_of(path));
        }
    }
    return least;
}

uint64_t lrnn_processor_quota(const char *root) {
    return control_group_limit(root, "cpu", group_processors);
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
    return tighter_limit(least, control_group_limit("", "memory", group_bytes));
}
#else
uint64_t lrnn_machine_bytes(void) {
    return 0;
}
#endif
