/* Emitted functions, each distinct body once, so that the C grows with the forms of rules and not with their number.
 *
 * A body is written with holes for what may differ between rules of one form. Bodies that are equal but for their
 * holes and aliases become one function, which reads from its `site` the holes that do differ. */
#ifndef LRNNC_EMIT_FUNCTIONS_H
#define LRNNC_EMIT_FUNCTIONS_H

#include "emit/text.h"

typedef struct function function;

typedef struct {
    context *ctx;
    GPtrArray *functions;
    GHashTable *by_body, *taken_names;
    GPtrArray *numbers;   /* of strings: the table of the numbers in holes that differ */
    GPtrArray *ids;       /* of strings: the lists of ids that are pooled, one after another */
    GHashTable *id_lists; /* what stands for each list */
    uint32_t list_count;
} function_set;

typedef struct {
    const char *result;
    const char *const *parameters; /* declarations, up to NULL */
} function_type;

/* One use of a function. */
typedef struct {
    function *function;
    GPtrArray *holes;
    const char *comment;
} function_call;

function_set *new_function_set(context *ctx);

/* `wanted`, or that with a number after it if it is taken. */
const char *unique_name(function_set *set, const char *wanted);

/* Stands for a constant expression of type uint32_t, or for a double. */
const char *hole(context *ctx, const char *expression);
const char *number_hole(context *ctx, double number);

/* A local name that may differ between equal bodies. `number` tells it from the others. */
const char *alias(context *ctx, const char *name, uint32_t number);

/* The first body of its kind gives the function its name. `comment` is ready to print, or NULL. */
function_call *add_function(function_set *set, const function_type *type, const char *name, const char *comment,
                            const code *body);

const char *function_name(const function_call *call);

/* Writes the functions added since the last time. Afterwards their calls have sites. */
void emit_functions(code *out, function_set *set);

/* A pointer to these constants of type uint32_t, for a table. */
const char *id_list(function_set *set, const GPtrArray *ids);

/* "name, site", for a table. */
const char *function_and_site(function_set *set, const function_call *call);

#endif
