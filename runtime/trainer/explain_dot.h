/* Users' text inside a DOT file, where it stays text. */
#ifndef LRNN_EXPLAIN_DOT_H
#define LRNN_EXPLAIN_DOT_H

#include <stdio.h>

/* For use between quotes. */
static inline void lrnn_put_dot_text(FILE *out, const char *text) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            putc('\\', out);
        if (*text == '&')
            fputs("&amp;", out);
        else
            putc(*text, out);
    }
}

/* Opens a node's attributes, which the caller closes. */
static inline void lrnn_put_dot_label(FILE *out, const char *text) {
    fputs(" [label=\"", out);
    lrnn_put_dot_text(out, text);
    putc('"', out);
}

#endif
