/* Jansson's parser and printer, made safe for when memory runs out. Its own may then crash, drop characters and report
 * success, or blame the text. */
#ifndef LRNN_JSON_H
#define LRNN_JSON_H

#include "base/memory.h"

#include <jansson.h>

/* As json_loadb; `fault` may be NULL. Sets `error` only if memory runs out. */
json_t *lrnn_parse_json(json_error_t *fault, lrnn_error *error, const char *text, size_t length, size_t flags);

/* A text to be freed. NULL, with `error` set, if memory runs out or `value` is NULL. */
char *lrnn_dump_json(lrnn_error *error, const json_t *value);

#endif
