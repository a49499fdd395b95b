/* The kernels in floats, on the baseline instruction set. tests/cli/test_kernels.py tries the other sets. */
#include "support_kernels.h"

#include <criterion/criterion.h>

Test(kernels, are_right_in_floats) {
    const char *wrong = check_kernels();
    cr_assert_null(wrong, "%s", wrong);
}

static void forgets_the_adjoint(const lrnn_pass *pass, const lrnn_run *run) {
    lrnn_broadcast_backward_4(pass, &(lrnn_run){run->stage, run->count - 1, run->first, run->operands}, 2);
}

Test(kernels, the_check_finds_wrong_ones) {
    kernel_case kernel = {"", broadcast_forward_2_0_0, forgets_the_adjoint, FORMULA_BROADCAST, {2}, NULL};
    cr_assert_str_eq(check_kernel(&kernel, sizeof(lrnn_real)), "an adjoint is wrong");
    kernel.then = "reverse";
    cr_assert_str_eq(check_kernel(&kernel, sizeof(lrnn_real)), "a value is wrong");
}
