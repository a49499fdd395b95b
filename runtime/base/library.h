/* Libraries that are loaded only when they are needed, so that building and installing do without them. */
#ifndef LRNN_LIBRARY_H
#define LRNN_LIBRARY_H

#ifdef LRNN_PREDICTOR
#error "predictors do without loading libraries"
#endif

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

/* A function of a library, and the field of a struct that is to point to it. A list of them ends with a zero. */
typedef struct {
    const char *name;
    size_t offset;
} lrnn_call;

#define LRNN_CALL(type, field, name)                                                                                   \
    { name, offsetof(type, field) }

/* Fills in the struct. Returns the name of a function that is missing, or NULL. */
static inline const char *lrnn_find_calls(void *fields, void *library, const lrnn_call *calls) {
    for (; calls->name; calls++) {
        void *function = dlsym(library, calls->name);
        if (!function)
            return calls->name;
        memcpy((char *)fields + calls->offset, &function, sizeof function);
    }
    return NULL;
}

#endif
