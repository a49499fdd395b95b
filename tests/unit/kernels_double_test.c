/* The kernels in doubles, where central differences are sharp enough to show a small error. */
#define LRNN_DOUBLE
#include "support_kernels.h"

#include <criterion/criterion.h>

Test(kernels, are_right_in_doubles) {
    const char *wrong = check_kernels();
    cr_assert_null(wrong, "%s", wrong);
}
