/* The importer's command line. */
#ifndef IMPORTER_OPTIONS_H
#define IMPORTER_OPTIONS_H

#include "import/support.h"

typedef enum { TRAIN, VALIDATION, TEST, UNLABELLED, PART_COUNT } part;

/* A list is ended by NULL, and like any other pointer here is NULL if the option is absent. */
typedef struct {
    char **inputs;
    const char *output, *like, *by, *parts, *encoding;
    char **targets, **positives, **keys, **links, **ignored, **categories, **numbers, **missing;
    bool keeps_one, keeps_case, keeps_scale, has_header, lacks_header, spans_lines, are_triples, prints;
    char decimal_mark; /* or 0 */
    bool splits;
    double shares[UNLABELLED]; /* add up to 1 */
    uint32_t image_height, image_width;
    gint64 seed;
} options;

/* Ends the run on bad usage, and after --help. */
const options *read_options(char *const *words);

#endif
