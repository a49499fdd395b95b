/* Writes a theory as a template, for people to read. */
#ifndef LRNNC_WRITE_H
#define LRNNC_WRITE_H

#include "search/theory.h"

/* `prog` is the file of metarules. */
void write_theory(GString *out, search *s, const GPtrArray *theory, const program *prog);

#endif
