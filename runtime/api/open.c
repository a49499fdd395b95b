/* The only file of the API that names the generated model, so that the others link without one. */
#include "api/instance.h"

lrnn_instance *lrnn_instance_new(void) {
    /* A linker takes from an archive only the files that something names, so this names one export of each. */
    typedef void any_function(void);
    __attribute__((used)) static any_function *const exports[] = {
        (any_function *)lrnn_weight_count,    (any_function *)lrnn_data_new,
        (any_function *)lrnn_subset_predict,  (any_function *)lrnn_subset_step,
        (any_function *)lrnn_subset_backward, (any_function *)lrnn_subset_cross_validate};
    return lrnn_instance_of(&lrnn_compiled_model);
}
