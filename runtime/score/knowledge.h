/* Until the fronts include score/score.h alone. */
#include "score/score.h"
