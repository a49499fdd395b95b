/* What the sample of --data holds. It is read once, for schemas and the checker both. */
#ifndef LRNNC_SURVEY_H
#define LRNNC_SURVEY_H

#include "front/checker.h"

/* An "object" is a constant within one example: the same name in two examples is two objects. */
typedef struct {
    const char *name;
    uint32_t arity;
    shape_source first;  /* its first fact, or the first that is no scalar */
    GArray **columns;    /* per argument, the uint32_t object of each fact; NULL unless objects were asked for */
    bool is_asked_about; /* by a schema, which is a use of it */
} sample_predicate;

typedef struct survey {
    GPtrArray *predicates; /* of sample_predicate, in order of appearance */
    GHashTable *by_key;
    GPtrArray *objects; /* the name of each; equal names are one pointer */
} survey;

/* NULL after an error. */
const survey *survey_sample(context *ctx, const char *path, bool notes_objects);

sample_predicate *find_sampled(const survey *sample, const char *name, uint32_t arity);
void consider_sampled(lrnn_nearest *nearest, const survey *sample);

#endif
