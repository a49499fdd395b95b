/* Filtered ranks (Bordes and others, 2013): each true query against all the atoms that replace its first or its last
 * argument and are not known to be true. A tie counts as the mean of the ranks that it spans.
 * Atoms that cannot be derived tie in the last place. */
#ifndef LRNN_RANKING_H
#define LRNN_RANKING_H

#include "learn/monitor.h"
#include "learn/score.h"
#include "learn/settings.h"

/* Fills in the metrics of ranks; their baseline is one big tie. `known` are other queries, which give true atoms and
 * candidates. The monitor may be NULL. */
bool lrnn_rank(lrnn_scores *scores, lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_selection *queries,
               const lrnn_selection *known, size_t known_count, const lrnn_settings *settings, lrnn_monitor *monitor);

#endif
