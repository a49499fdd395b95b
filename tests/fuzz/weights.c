/* Any bytes as a weights file of tests/weights/template.lrnn, loaded and imported.
 *
 * Few mutations keep the length at a file's start true. So an input that opens with '{"' is instead a header, a
 * newline and the tensors, and gets its length here. */
#include "input.h"

#include "lrnn.h"
#include "weights/format.h"

static const char *write_file(fuzz_part input) {
    if (input.size < 2 || memcmp(input.bytes, "{\"", 2) != 0)
        return fuzz_file(0, &input, 1);
    const fuzz_part tensors = fuzz_split(&input, "\n");
    uint8_t length[LENGTH_BYTES];
    encode_bits(length, input.size, LENGTH_BYTES);
    const fuzz_part parts[] = {{length, LENGTH_BYTES}, input, tensors};
    return fuzz_file(0, parts, tensors.bytes ? 3 : 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *path = write_file((fuzz_part){bytes, size});
    lrnn_instance *instance = lrnn_instance_new();
    const size_t count = lrnn_weight_count(instance);
    if (lrnn_weights_load(instance, path) != LRNN_RESULT_OK) {
        fuzz_require(lrnn_instance_message(instance)[0], "a refusal has a message");
        fuzz_require(lrnn_weight_count(instance) == count, "a failed load adds no weight");
    }
    if (lrnn_weights_import(NULL, instance, path) != LRNN_RESULT_OK)
        fuzz_require(lrnn_instance_message(instance)[0], "a refusal has a message");
    lrnn_instance_free(instance);
    return 0;
}
