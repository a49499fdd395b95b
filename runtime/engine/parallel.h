/* Threads inside one example. An evaluator that has them runs a large schedule by its plan (engine/plan.h), and a small
 * one as before. Which of the two it does depends only on the schedule, so the number of threads changes no byte. */
#ifndef LRNN_PARALLEL_H
#define LRNN_PARALLEL_H

#include "engine/evaluate.h"

/* Call it once, on a new evaluator. It takes only those of the threads that are not at work elsewhere. If it `trains`,
 * the values of a pass must be read before lrnn_backward, and lrnn_read_adjoint is of no use. False if memory runs out.
 */
bool lrnn_use_threads(lrnn_evaluator *evaluator, uint32_t threads, bool trains);

#endif
