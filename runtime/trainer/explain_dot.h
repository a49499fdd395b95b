/* Users' text inside a DOT file, where it stays text. */
#ifndef LRNN_EXPLAIN_DOT_H
#define LRNN_EXPLAIN_DOT_H

#include "learn/utf8.h"

#include <stdio.h>
#include <string.h>

/* For use between quotes. A byte that is not UTF-8, as a path may hold, becomes a question mark. */
static inline void lrnn_put_dot_text(FILE *out, const char *text) {
    for (size_t at = 0, length = strlen(text), bytes; at < length; at += bytes ? bytes : 1) {
        bytes = lrnn_character_bytes(text + at, length - at);
        if (text[at] == '"' || text[at] == '\\')
            putc('\\', out);
        if (bytes == 0 || text[at] == '&')
            fputs(bytes ? "&amp;" : "?", out);
        else
            fwrite(text + at, 1, bytes, out);
    }
}

/* Opens a node's attributes, which the caller closes. */
static inline void lrnn_put_dot_label(FILE *out, const char *text) {
    fputs(" [label=\"", out);
    lrnn_put_dot_text(out, text);
    putc('"', out);
}

#endif
