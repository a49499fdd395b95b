/* A loop of the caller's own, through the C API: client DEVICE EXAMPLES WEIGHTS. It prints each loss. */
#include "lrnn.h"

#include <stdio.h>
#include <stdlib.h>

static lrnn_instance *instance;

static void require(lrnn_result result) {
    if (result == LRNN_RESULT_OK)
        return;
    fprintf(stderr, "%s\n", lrnn_instance_message(instance));
    exit(1);
}

static void train(lrnn_result (*call)(double *, const lrnn_subset *), lrnn_subset subset) {
    double loss;
    require(call(&loss, &subset));
    printf("%.17g\n", loss);
}

int main(int count, char **arguments) {
    if (count != 4 || !(instance = lrnn_instance_new()))
        return 2;
    require(lrnn_instance_set_option(instance, "device", arguments[1]));
    require(lrnn_instance_set_option(instance, "batch", "8"));
    lrnn_data *data = lrnn_data_new(instance), *other = lrnn_data_new(instance);
    require(lrnn_data_add_files(data, arguments[2], NULL));
    require(lrnn_data_add_text(other, "1 label :- kind(a, new), kind(b, k1), edge(a, b), edge(b, a).", NULL));

    const uint32_t some[] = {5, 1, 9}, repeated[] = {2, 2, 7, 2};
    const double written[] = {0.5, -0.25, 0.125};
    for (int round = 0; round < 2; round++) {
        train(lrnn_subset_epoch, (lrnn_subset){data, NULL, 0});
        train(lrnn_subset_step, (lrnn_subset){data, some, 3});
        require(lrnn_instance_set_option(instance, "lr", "0.02"));
        train(lrnn_subset_step, (lrnn_subset){data, repeated, 4});
        require(lrnn_weight_write(instance, "last", written, 3));
        train(lrnn_subset_step, (lrnn_subset){data, NULL, 0});
        train(lrnn_subset_step, (lrnn_subset){other, NULL, 0}); /* which adds an embedded atom */
    }
    require(lrnn_weights_save(instance, arguments[3]));
    lrnn_data_free(data);
    lrnn_data_free(other);
    lrnn_instance_free(instance);
    return 0;
}
