/* Defines the kernels of the class LRNN_CLASS, so it is included once for each. They work on vectors as wide as the
 * class, or as the machine's if those are narrower. In class 1 a vector is a plain real. */

#define LRNN_OF_CLASS(name) LRNN_PASTE(name##_, LRNN_CLASS)
#define LRNN_WIDTH (LRNN_CLASS < LRNN_LANES ? LRNN_CLASS : LRNN_LANES)
#define LRNN_VECTOR LRNN_OF_CLASS(lrnn_vector)
#define LRNN_INTEGERS LRNN_OF_CLASS(lrnn_integers)

/* Vector number `index` from `reals` on. */
#define LRNN_AT(reals, index) (((LRNN_VECTOR *)(reals))[index])

#include "kernels/class_vector.h"

#include "kernels/class_extremes.h"
#include "kernels/class_products.h"
#include "kernels/class_sums.h"
#if LRNN_CLASS > 1
#include "kernels/class_linear.h"
#endif

#undef LRNN_AT
#undef LRNN_INTEGERS
#undef LRNN_VECTOR
#undef LRNN_WIDTH
#undef LRNN_OF_CLASS
#undef LRNN_CLASS
