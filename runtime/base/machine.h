/* What this process can have of its machine: memory, processor time and instruction sets. */
#ifndef LRNN_MACHINE_H
#define LRNN_MACHINE_H

#include "base/memory.h"

/* The least of the physical memory, the limits of the process's control groups and its ulimits; 0 if none is known. */
uint64_t lrnn_machine_bytes(void);

/* How many processors the control groups' quotas can keep busy; 0 for no limit. `root` holds /proc and /sys. */
uint64_t lrnn_processor_quota(const char *root);

/* `needed` is a model's `cpu`. Fails, naming them, if this processor lacks any of those instruction sets. */
bool lrnn_check_cpu(lrnn_error *error, const char *needed);

#endif
