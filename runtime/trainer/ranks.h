/* How the trainer starts as one of several ranks. */
#ifndef LRNN_TRAINER_RANKS_H
#define LRNN_TRAINER_RANKS_H

#include "trainer/job.h"

/* Fails if a launcher has started several of a trainer that cannot reach the others: each would do all the work. */
bool lrnn_check_alone(lrnn_error *error);

/* What a follower prints, the leader prints too. */
void lrnn_silence_follower(void);

/* lrnn_job_start, after which the instance has the team only if the ranks share the work. If they do not, the team is
 * left, and a follower has nothing to do. `arguments` ends with NULL. */
bool lrnn_job_start_in_team(lrnn_job *job, lrnn_team *team, char **arguments);

#endif
