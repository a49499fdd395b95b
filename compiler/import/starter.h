/* The parts of the starter template. starter.c writes its options and its targets. cells.c turns the cells of a row
 * into a vector. network.c passes such vectors along links, and history.c does so where there are times. */
#ifndef IMPORTER_STARTER_H
#define IMPORTER_STARTER_H

#include "import/import.h"

enum { WIDTH = 32 };

typedef struct {
    GString *out;
    database *db;
    int pass;               /* of network.c, from 0 */
    uint32_t training_rows; /* of the target's table */
} starter;

#define PRINT(s, ...) g_string_append_printf((s)->out, __VA_ARGS__)
#define NAME(s, ...) new_predicate((s)->db, text_of(__VA_ARGS__))

static inline const char *arguments_of(const table *t) {
    return t->ends[0] ? "X,Y" : "X";
}

/* ---- cells.c. A head is that of rules whose vectors add up, such as "order_state(X)" ---- */

GArray *new_numbers(void);

/* Reads the values of `source` on the scale of their ranks among `numbers`, which it sorts. `input` says what they are.
 */
void read_ranks(starter *s, const char *head, const char *source, const char *arguments, GArray *numbers,
                model_input input);

/* Whether the cut-offs are years, and so is this number, such as a year of birth. history.c reads it as an age. */
bool is_year(const starter *s, const column *c);

/* The row is X, or in a link table X and Y. */
void read_cells(starter *s, const char *head, const table *t);
void read_past_target(starter *s, const char *head, const column *target);

/* ---- network.c and history.c. Each returns the predicate with the state of a target's row ---- */

const char *describe_network(starter *s);
const char *describe_history(starter *s);

/* ---- starter.c: the limit on the rows that one link leads to ---- */

bool is_large(const starter *s);
uint32_t row_limit(const starter *s);

/* Whether several of the target's rows reach the same rows by this route. */
bool is_shared(const route *r);

/* Whether rows without a time need the limit. Unless --latest is given, a target's row reads all that are its own. */
bool is_crowded(const starter *s, const column *link, bool is_shared);

/* A hidden literal that leads from X to each row `child` that refers to it; if limited, to those with the last keys. */
const char *children_literal(starter *s, const column *link, bool is_limited, const char *child);

#endif
