/* The calls of lrnn.h on weights: listing them, reading and writing one by its name, and saving and loading all. */
#include "api/instance.h"

#include "base/text.h"

#include <float.h>
#include <math.h>

size_t lrnn_weight_count(const lrnn_instance *instance) {
    return instance->parameters->tensors.count;
}

lrnn_result lrnn_weight_at(lrnn_weight_info *info, lrnn_instance *instance, size_t index) {
    const lrnn_parameters *parameters = instance->parameters;
    if (!lrnn_begin_call(instance))
        return lrnn_instance_status(instance);
    if (index >= parameters->tensors.count) {
        lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT, "there is no weight number %zu", index);
        return LRNN_RESULT_BAD_INPUT;
    }
    const lrnn_tensor *tensor = &parameters->tensors.items[index];
    *info = (lrnn_weight_info){lrnn_tensor_name(parameters, (uint32_t)index), tensor->weight->shape.rows,
                               tensor->weight->shape.cols, tensor->weight->learnable, tensor->is_known};
    return LRNN_RESULT_OK;
}

const char *lrnn_weight_key(lrnn_instance *instance, size_t index) {
    lrnn_weight_info info = {0};
    if (lrnn_weight_at(&info, instance, index) != LRNN_RESULT_OK)
        return NULL;
    if (!instance->stable_rule_names)
        instance->stable_rule_names = lrnn_stable_rule_names(&instance->heap, instance->model);
    if (!instance->stable_rule_names ||
        !lrnn_rename_weight(&instance->weight_key, &instance->heap, instance->stable_rule_names, info.name))
        return NULL;
    return instance->weight_key.items;
}

/* `number` is what the name was found to be. */
static bool check_weight(lrnn_error *error, const lrnn_parameters *parameters, uint32_t number, const char *name,
                         size_t size) {
    if (number == LRNN_NONE) {
        lrnn_nearest nearest = {.wanted = name};
        for (uint32_t i = 0; i < parameters->tensors.count; i++)
            lrnn_consider_name(&nearest, lrnn_tensor_name(parameters, i), 0);
        return lrnn_fail(error, LRNN_BAD_INPUT, "there is no weight '%.200s'%s%.200s%s", name,
                         nearest.name ? "; did you mean '" : "", nearest.name ? nearest.name : "",
                         nearest.name ? "'?" : "");
    }
    const lrnn_shape shape = parameters->tensors.items[number].weight->shape;
    return size == lrnn_size(shape) ||
           lrnn_fail(error, LRNN_BAD_INPUT, "the weight '%.200s' has %u by %u elements, not %zu", name, shape.rows,
                     shape.cols, size);
}

/* Starts a call on one weight. NULL on failure. */
static lrnn_tensor *begin_on_weight(lrnn_instance *instance, const char *name, size_t size, bool may_add) {
    lrnn_parameters *parameters = instance->parameters;
    if (!lrnn_begin_call(instance))
        return NULL;
    const uint32_t number = may_add ? lrnn_require_tensor(parameters, name) : lrnn_find_tensor(parameters, name);
    if (!lrnn_check_parameters(instance) || !check_weight(&instance->heap.error, parameters, number, name, size))
        return NULL;
    return &parameters->tensors.items[number];
}

static void read_elements(double *elements, const lrnn_instance *instance, const void *block,
                          const lrnn_tensor *tensor) {
    const lrnn_shape shape = tensor->weight->shape;
    for (uint32_t i = 0; i < lrnn_size(shape); i++)
        elements[i] = block ? lrnn_get_real(block, (size_t)tensor->offset + lrnn_weight_slot(shape, i),
                                            instance->model->real_size)
                            : 0;
}

lrnn_result lrnn_weight_read(double *elements, size_t size, lrnn_instance *instance, const char *name) {
    const lrnn_tensor *tensor = begin_on_weight(instance, name, size, false);
    if (tensor)
        read_elements(elements, instance, instance->parameters->values, tensor);
    return lrnn_instance_status(instance);
}

lrnn_result lrnn_weight_gradient(double *elements, size_t size, lrnn_instance *instance, const char *name) {
    const lrnn_tensor *tensor = begin_on_weight(instance, name, size, false);
    if (tensor) {
        const size_t end = (size_t)tensor->offset + lrnn_weight_extent(tensor->weight->shape);
        const bool has_one = tensor->weight->learnable && end <= instance->gradient.count;
        read_elements(elements, instance, has_one ? instance->gradient.items : NULL, tensor);
    }
    return lrnn_instance_status(instance);
}

/* The compiler may have folded a constant weight into the code, so it can only be given the value that it has. */
static bool check_elements(lrnn_error *error, const lrnn_parameters *parameters, uint32_t number,
                           const double *elements, size_t size) {
    const lrnn_weight *weight = parameters->tensors.items[number].weight;
    const double most = parameters->model->real_size == sizeof(float) ? FLT_MAX : DBL_MAX;
    for (uint32_t i = 0; i < size; i++) {
        if (!(fabs(elements[i]) <= most))
            return lrnn_fail(error, LRNN_BAD_INPUT,
                             "a value for the weight '%.200s' is not finite in this model's precision",
                             lrnn_tensor_name(parameters, number));
        if (!weight->learnable && weight->values && (float)elements[i] != (float)weight->values[i])
            return lrnn_fail(error, LRNN_BAD_INPUT, "the weight '%.200s' is fixed by the template",
                             lrnn_tensor_name(parameters, number));
    }
    return true;
}

static bool write_elements(lrnn_error *error, lrnn_parameters *parameters, uint32_t number, const double *elements,
                           size_t size) {
    if (!check_elements(error, parameters, number, elements, size))
        return false;
    for (uint32_t i = 0; i < size; i++)
        lrnn_tensor_set(parameters, number, i, elements[i]);
    parameters->tensors.items[number].is_known = parameters->tensors.items[number].is_set = true;
    return true;
}

lrnn_result lrnn_weight_write(lrnn_instance *instance, const char *name, const double *elements, size_t size) {
    lrnn_parameters *parameters = instance->parameters;
    const lrnn_tensor *tensor = begin_on_weight(instance, name, size, true);
    if (tensor)
        write_elements(&instance->heap.error, parameters, (uint32_t)(tensor - parameters->tensors.items), elements,
                       size);
    return lrnn_instance_status(instance);
}

lrnn_result lrnn_start_write_weight(lrnn_start *start, const char *name, const double *elements, size_t size) {
    const uint32_t number = lrnn_find_tensor(start->parameters, name);
    if (!check_weight(start->error, start->parameters, number, name, size))
        return LRNN_RESULT_BAD_INPUT;
    return write_elements(start->error, start->parameters, number, elements, size) ? LRNN_RESULT_OK
                                                                                   : LRNN_RESULT_BAD_INPUT;
}

lrnn_result lrnn_weights_reset(lrnn_instance *instance) {
    if (lrnn_begin_call(instance)) {
        lrnn_forget_optimiser(instance);
        lrnn_forget_values(instance->parameters);
    }
    return lrnn_instance_status(instance);
}

size_t lrnn_member_count(const lrnn_instance *instance) {
    return instance->parameters->members;
}

lrnn_result lrnn_weights_keep_member(lrnn_instance *instance, size_t member) {
    if (!lrnn_begin_call(instance))
        return lrnn_instance_status(instance);
    if (member < 1 || member > instance->parameters->members) {
        lrnn_fail(&instance->heap.error, LRNN_BAD_INPUT, "there is no member %zu: the weights have %u", member,
                  instance->parameters->members);
        return LRNN_RESULT_BAD_INPUT;
    }
    lrnn_forget_optimiser(instance);
    lrnn_keep_member(instance->parameters, (uint32_t)member - 1);
    lrnn_check_parameters(instance);
    return lrnn_instance_status(instance);
}

lrnn_result lrnn_weights_settle_embeddings(lrnn_instance *instance) {
    if (lrnn_begin_call(instance))
        lrnn_settle_embeddings(instance->parameters, NULL);
    return lrnn_instance_status(instance);
}

const char *lrnn_weights_find_random(const lrnn_instance *instance) {
    return lrnn_find_random_weight(instance->parameters);
}

lrnn_result lrnn_weights_save(lrnn_instance *instance, const char *path) {
    if (lrnn_begin_call(instance))
        lrnn_save_weights(&instance->heap, path, instance->parameters);
    return lrnn_instance_status(instance);
}

/* A file is read into a copy, which takes the place of the parameters only if all goes well. */
static lrnn_parameters *begin_reading(lrnn_instance *instance) {
    if (!lrnn_begin_call(instance))
        return NULL;
    lrnn_parameters *copy = lrnn_parameters_copy(instance->parameters);
    if (!copy)
        lrnn_fail(&instance->heap.error, LRNN_NO_MEMORY, "out of memory");
    return copy;
}

static lrnn_result end_reading(lrnn_instance *instance, lrnn_parameters *copy) {
    const bool is_sound = instance->heap.error.status == LRNN_OK;
    lrnn_parameters *unused = is_sound ? instance->parameters : copy;
    if (is_sound) {
        lrnn_forget_optimiser(instance);
        instance->parameters = copy;
    }
    lrnn_parameters_free(unused);
    return lrnn_instance_status(instance);
}

lrnn_result lrnn_weights_load(lrnn_instance *instance, const char *path) {
    lrnn_parameters *copy = begin_reading(instance);
    if (copy)
        lrnn_forget_values(copy);
    if (copy && lrnn_load_weights(copy, &instance->heap, path))
        lrnn_settle_embeddings(copy, NULL);
    return end_reading(instance, copy);
}

lrnn_result lrnn_weights_import(size_t *count, lrnn_instance *instance, const char *path) {
    lrnn_parameters *copy = begin_reading(instance);
    uint32_t taken = 0;
    if (copy && lrnn_import_weights(&taken, copy, &instance->heap, path) && count)
        *count = taken;
    return end_reading(instance, copy);
}
