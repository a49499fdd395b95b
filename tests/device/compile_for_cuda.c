/* Linked into a trainer in place of its main: has NVRTC compile the model's kernels, which needs no GPU. */
#include "device/driver.h"

#include <stdio.h>
#include <stdlib.h>

enum { CAPABILITY = 90 };

int __wrap_main(void) { // NOLINT(bugprone-reserved-identifier): the linker chooses the name
    lrnn_error error = {0};
    for (uint32_t program = 0; program < LRNN_PROGRAMS; program++) {
        char *text = lrnn_text_of_program(&lrnn_compiled_model, program);
        void *code = lrnn_compile_for_cuda(&error, text, CAPABILITY);
        const bool is_compiled = code;
        free(text);
        free(code);
        if (!is_compiled)
            return fputs(error.message, stderr), 1;
    }
    return 0;
}
