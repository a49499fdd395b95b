/* Joins the shares that a team's ranks have loaded into the dataset that one process would have, with the same numbers
 * for examples and queries, and so the same splits, shuffles and dropout. Only the networks stay where they are. */
#ifndef LRNN_SHARES_H
#define LRNN_SHARES_H

#include "data/dataset.h"
#include "learn/parameters.h"
#include "team/team.h"

/* Takes this rank's share of the files, whose loading added the tensors from `first_tensor` on. The parameters gain the
 * embedded atoms of the others. NULL on failure, and if `share` is. */
lrnn_dataset *lrnn_join_shares(lrnn_dataset *share, lrnn_team *team, lrnn_parameters *parameters, uint32_t first_tensor,
                               const lrnn_data_files *files);

#endif
