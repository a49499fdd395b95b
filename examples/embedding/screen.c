/* Screens three molecules with a predictor: two from this program's own structures, and one from text. */
#include "mol.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    mol_status (*add)(mol_workspace *ws, const char *atom); /* its element */
    const char *name, *neighbour;
} atom;

static const atom chloromethane[] = {
    {mol_add_c, "c1", NULL}, {mol_add_cl, "cl1", "c1"}, {mol_add_h, "h1", "c1"},
    {mol_add_h, "h2", "c1"}, {mol_add_h, "h3", "c1"},   {0},
};

static const atom methyl_hypochlorite[] = {
    {mol_add_c, "c1", NULL},
    {mol_add_o, "o1", "c1"},
    {mol_add_cl, "cl1", "o1"},
    {mol_add_h, "h1", "c1"},
    {mol_add_h, "h2", "c1"},
    {mol_add_h, "h3", "c1"},
    {0},
};

static void begin_molecule(mol_workspace *ws, const atom *atoms) {
    mol_begin(ws);
    for (const atom *a = atoms; a->add; a++) {
        a->add(ws, a->name);
        if (a->neighbour) {
            mol_add_bond(ws, a->name, a->neighbour);
            mol_add_bond(ws, a->neighbour, a->name);
        }
    }
}

/* A failure sticks until the next mol_begin, so this one check covers every call before it. */
static bool screen(mol_workspace *ws, const char *name) {
    mol_ask_active(ws);
    if (mol_predict(ws) != MOL_SUCCESS) {
        fprintf(stderr, "%s: %s\n", name, mol_message(ws));
        return false;
    }
    const double activity = mol_value(ws, 0)[0];
    printf("%s: %s (%.2f)\n", name, activity > 0.5 ? "active" : "inactive", activity);
    return true;
}

int main(void) {
    mol_workspace *ws = mol_new(&(mol_options){.memory_limit = 1 << 20});
    if (!ws)
        return EXIT_FAILURE;
    begin_molecule(ws, chloromethane);
    bool is_done = screen(ws, "chloromethane");
    begin_molecule(ws, methyl_hypochlorite);
    is_done &= screen(ws, "methyl hypochlorite");
    mol_begin(ws);
    mol_read_facts(ws, "c(c1), br(b1), h(h1), bond(c1,b1), bond(b1,c1), bond(c1,h1), bond(h1,c1).");
    is_done &= screen(ws, "part of bromomethane");
    mol_free(ws);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
