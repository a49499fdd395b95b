/* The kernels that generated code calls, with the shapes as constants.
 *
 * Each has a forward and a backward function over a run. Forward writes the run's values. Backward reads the run's
 * adjoints, and adds to those of the operands and to the gradient. Both leave padding at zero.
 * A name that ends in 1, 4, 8 or 16 serves the values of that class: those whose stride, capped at 16, is that number.
 * Only a model that needs them includes those of factors.h and scores.h.
 * Define LRNN_DOUBLE first for a model of doubles. */
#ifndef LRNN_KERNELS_H
#define LRNN_KERNELS_H

#include "kernels/target.h"

#define LRNN_CLASS 1
#include "kernels/class.h"
#define LRNN_CLASS 4
#include "kernels/class.h"
#define LRNN_CLASS 8
#include "kernels/class.h"
#define LRNN_CLASS 16
#include "kernels/class.h"

#include "kernels/activations.h"
#include "kernels/arrange.h"
#include "kernels/dropout.h"
#include "kernels/optimizers.h"
#include "kernels/whole.h"

#endif
