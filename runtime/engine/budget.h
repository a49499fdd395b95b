/* What keeps a rule that explodes from taking the machine, or hours: limits on memory, groundings and rows tried.
 *
 * By default one example gets only what takes seconds to fill, and more for each of its facts. So a large input passes
 * where a small one that multiplies is stopped. */
#ifndef LRNN_BUDGET_H
#define LRNN_BUDGET_H

#include "engine/database.h"

/* Limits that are 0 are chosen for a machine with so many bytes, which may be 0 for unknown. */
void lrnn_set_budget(lrnn_budget *budget, uint64_t machine_bytes, uint64_t most_bytes, uint64_t most_groundings);

/* A number from 1, and perhaps K, M, G or T for powers of 1024. False if the text is anything else. */
bool lrnn_read_size(uint64_t *size, const char *text);

/* The least of the physical memory, the limits of the process's control groups and its ulimits; 0 if none is known. */
uint64_t lrnn_machine_bytes(void);

/* How many processors the control groups' quotas can keep busy; 0 for no limit. `root` holds /proc and /sys. */
uint64_t lrnn_processor_quota(const char *root);

/* Allows groundings and tries anew, by db->input_count. Returns the limit for the heap meanwhile, or 0. */
size_t lrnn_renew_budget(lrnn_database *db);

bool lrnn_refuse_groundings(lrnn_database *db);

/* The values of a network and the weights of embedded atoms are allocated elsewhere, where no rule is known. So these
 * fail beforehand if there is no room for them. */
bool lrnn_afford_values(lrnn_database *db, uint64_t count);
bool lrnn_afford_embedded_atom(lrnn_database *db, uint32_t predicate);

/* If memory or the budget has run out, and no rule is named yet, adds one to the message: that of the clause, or if
 * that is NULL, the one that gave the network most. */
void lrnn_blame_rule(lrnn_database *db, const lrnn_clause *clause);

#endif
