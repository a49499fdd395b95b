#include "base/machine.h"

#include <criterion/criterion.h>
#include <string.h>

Test(cpu, a_model_that_needs_nothing_runs_anywhere) {
    cr_expect(lrnn_check_cpu(&(lrnn_error){0}, ""));
}

#ifdef __x86_64__
/* No processor has both of these. */
Test(cpu, names_the_missing_instructions) {
    lrnn_error error = {0};
    cr_assert_not(lrnn_check_cpu(&error, "sse3 fma4 avx512f "));
    cr_expect_eq(strstr(error.message, "fma4") == NULL, __builtin_cpu_supports("fma4") != 0);
    cr_expect_eq(strstr(error.message, "avx512f") == NULL, __builtin_cpu_supports("avx512f") != 0);
    cr_expect_null(strstr(error.message, "sse3"));
}
#endif
