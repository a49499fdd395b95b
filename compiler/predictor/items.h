/* Cuts a C file into what stands at its top level. It knows as much of C as the runtime's own files use. */
#ifndef LRNNC_PREDICTOR_ITEMS_H
#define LRNNC_PREDICTOR_ITEMS_H

#include "context.h"

#include <string.h>

typedef enum {
    ITEM_OTHER,     /* a type */
    ITEM_DIRECTIVE, /* named if it defines a macro */
    ITEM_SYMBOL,    /* declares or defines a function or a variable */
    ITEM_FAMILY,    /* LRNN_MACRO(word, ...), which defines lrnn_word_*; its name is lrnn_word */
} item_kind;

typedef struct {
    item_kind kind;
    const char *start, *code, *end; /* blank lines and comments lie between the first two */
    const char *name;               /* or NULL */
    bool is_static;
} source_item;

/* Of source_item. They borrow the text. */
GArray *split_items(context *ctx, const char *text);

/* Moves *at past the next identifier that is no member's name, and returns its start; or NULL if none is before `end`.
 */
const char *next_identifier(const char **at, const char *end);

/* Unlike g_str_has_prefix, it does not measure the rest of the file. */
static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

#endif
