/* Prints each clause as a nest of loops.
 *
 * The clause of `h(X) :- a(Y), *e(Y,X).` becomes, in outline,
 *
 *     for (row1 in a) { Y = ...; for (row2 in e with key Y) { X = ...; lrnn_derive(db, RULE_h_1, {X}, {atom0}); } }
 *
 * A long clause is printed in parts: each loop is a function that calls the next through a table, and the variables lie
 * in one array, `match`. Parts of one form share their function, so the C compiler sees only a few short loops. */
#include "emit/joins.h"

#include <string.h>

/* The steps that one function takes: a whole clause, or one of its parts. */
typedef struct {
    const clause *clause;
    const step *first;
    bool is_in_loop, is_in_search; /* of a part: where its caller stands */
} join;

/* The first of the goal's arguments that is the same term as this one. */
static uint32_t first_alike(const goal *g, uint32_t argument) {
    uint32_t first = 0;
    while (!same_term(g->terms[first], g->terms[argument]))
        first++;
    return first;
}

/* ---- Joins that threads can share ---- */

/* Whether the steps write nothing but groundings, and find the same whenever those are added to the database. */
static bool only_read(const clause *c, const step *s, bool is_outermost) {
    for (; s->kind != STEP_EMIT; s = s->next) {
        if (s->demand || (is_outermost && s->is_search))
            return false;
        if (s->kind == STEP_CHOOSE) {
            bool all = !c->trigger;
            FOR_EACH (step, alternative, s->alternatives) {
                all &= only_read(c, alternative, is_outermost);
            }
            return all;
        }
        const goal *g = s->goal;
        const bool is_inner_loop = !is_outermost && (s->kind == STEP_LOOKUP || s->kind == STEP_LIST);
        const bool reads = s->kind == STEP_TEST ? g->visible < 0 && !g->formula
                                                : s->kind == STEP_SCAN || s->kind == STEP_PROBE || is_inner_loop;
        if (!reads || (g->is_recursive && g->range == ROWS_ALL))
            return false;
        is_outermost &= is_check(s);
    }
    return !is_outermost;
}

bool is_divisible(const emitter *e, const clause *c) {
    return !e->t->only_predicts && !c->target && !c->rule->fold && !c->seen && !c->is_in_parts &&
           only_read(c, c->first, true);
}

/* ---- Loops ---- */

/* Where a step stands. */
typedef struct {
    const char *skip; /* the statement that gives up on this match */
    const char *done; /* the statement that ends the search it is in, or NULL */
} nesting;

static void emit_steps(join_printer *p, const step *s, nesting at);

static const char *relation_of(join_printer *p, const goal *g) {
    return operand_text(p->use, &g->relation);
}

static const char *index_of(join_printer *p, const step *s) {
    return operand_text(p->use, &s->index);
}

static const char *known_key(join_printer *p, const step *s) {
    return key_of(p, s->goal->terms, s->goal->arity, s->known);
}

static void emit_if(join_printer *p, const char *condition, const char *statement) {
    emit_line(&p->body, "if (%s) %s;", condition, statement);
}

/* The statement for after a failure. */
static const char *give_up(const join_printer *p) {
    return p->clause->is_in_parts ? "return true" : "return";
}

/* Follows the line that opens a loop. */
static void count_turn(join_printer *p) {
    if (p->open_loops++ > 0)
        emit_if(p, "!lrnn_try(db)", give_up(p));
}

/* The first row that the goal does not read. */
static const char *row_limit(join_printer *p, const goal *g) {
    const char *limit = g->range == ROWS_ALL ? "count" : g->range == ROWS_SETTLED ? "settled" : "known";
    return context_format(p->ctx, "db->relations[%s].%s", relation_of(p, g), limit);
}

static const char *cells_of(join_printer *p, const goal *g, uint32_t local) {
    return context_format(p->ctx, "lrnn_row(db, %s, %u, row%u)", relation_of(p, g), g->arity, local);
}

static void bind(join_printer *p, const term *t, const char *value) {
    if (p->clause->is_in_parts)
        emit_line(&p->body, "%s = %s;", variable_name(p, t), value);
    else if (p->is_read[t->index])
        emit_line(&p->body, "const uint32_t %s = %s;", variable_name(p, t), value);
}

static bool keeps_atom(const join_printer *p, const goal *g) {
    return g->visible >= 0 && !p->clause->target;
}

static void keep_atom(join_printer *p, const goal *g, const char *atom) {
    if (p->clause->is_in_parts)
        emit_line(&p->body, "match[%s] = %s;", operand_text(p->use, &g->visible), atom);
    else
        emit_line(&p->body, "const uint32_t atom%d = %s;", g->visible, atom);
}

/* Reads a row of a loop: names what is new in it, and compares what the index has not. */
static void emit_row(join_printer *p, const step *s, uint32_t local) {
    context *ctx = p->ctx;
    const goal *g = s->goal;
    const char *cells = cells_of(p, g, local);
    for (uint32_t i = 0; i < g->arity; i++) {
        const char *cell = context_format(ctx, "%s[%u]", cells, i);
        const bool is_known = s->known >> i & 1;
        if (is_known && s->index)
            continue;
        if (is_known || first_alike(g, i) < i)
            emit_if(p, context_format(ctx, "%s != %s", cell, term_value(p, &g->terms[i])), "continue");
        else
            bind(p, &g->terms[i], cell);
    }
    if (keeps_atom(p, g))
        keep_atom(p, g, context_format(ctx, "%s[%u]", cells, g->arity));
}

static const char *first_row(join_printer *p, const step *s) {
    if (s->index)
        return context_format(p->ctx, "lrnn_first(db, %s, %s)", index_of(p, s), known_key(p, s));
    if (s->goal->range != ROWS_NEW)
        return "0";
    return context_format(p->ctx, "db->relations[%s].settled", relation_of(p, s->goal));
}

static void open_row_loop(join_printer *p, const step *s, const char *first) {
    const uint32_t n = ++p->locals;
    if (p->open_loops == 0 && is_divisible(p->e, p->clause)) {
        emit_open(&p->body,
                  "for (uint32_t end%u = %s, row%u = lrnn_share_rows(db, %s, &end%u); row%u < end%u; row%u++)", n,
                  row_limit(p, s->goal), n, first, n, n, n, n);
    } else if (s->kind == STEP_SCAN) {
        emit_open(&p->body, "for (uint32_t row%u = %s; row%u < %s; row%u++)", n, first, n, row_limit(p, s->goal), n);
    } else {
        emit_open(&p->body, "for (uint32_t row%u = %s; row%u != LRNN_NONE; row%u = lrnn_next(db, %s, row%u))", n, first,
                  n, n, index_of(p, s), n);
    }
    count_turn(p);
    if (s->kind == STEP_LOOKUP && s->goal->range != ROWS_ALL)
        emit_if(p, context_format(p->ctx, "row%u >= %s", n, row_limit(p, s->goal)), "continue");
    emit_row(p, s, n);
}

static void open_solutions(join_printer *p, const step *s) {
    const uint32_t n = ++p->locals;
    emit_line(&p->body, "lrnn_solutions fit%u = lrnn_solve(db, %s, %s, %s);", n, operand_text(p->use, &p->clause->rule),
              bound_of(p, s->lower), c_bool(s->makes_solution));
    emit_open(&p->body, "while (lrnn_next_solution(db, &fit%u))", n);
    count_turn(p);
    bind(p, s->lower->unknown, context_format(p->ctx, "fit%u.constant", n));
}

static void open_window(join_printer *p, const step *s) {
    static const char *const walks[] = {[WALK_ALL] = "lrnn_next_in_window",
                                        [WALK_TO_COUNT] = "lrnn_next_to_count",
                                        [WALK_BEST] = "lrnn_next_to_compete"};
    const uint32_t n = ++p->locals;
    const char *first = s->index ? first_row(p, s) : context_format(p->ctx, "%s - 1", row_limit(p, s->goal));
    emit_line(&p->body, "lrnn_window window%u = lrnn_open_window(db, %s, %s, %s, %u,", n, relation_of(p, s->goal),
              s->index ? index_of(p, s) : "LRNN_NONE", first, s->column);
    emit_line(&p->body, "    %s,", bound_of(p, s->lower));
    emit_line(&p->body, "    %s);", bound_of(p, s->upper));
    emit_open(&p->body, "for (uint32_t row%u; (row%u = %s(db, &window%u)) != LRNN_NONE;)", n, n, walks[s->walk], n);
    count_turn(p);
    emit_row(p, s, n);
}

static void open_indexes(join_printer *p, const step *s) {
    const uint32_t n = ++p->locals;
    emit_open(&p->body, "for (uint32_t index%u = 0; index%u < %u; index%u++)", n, n, s->goal->size, n);
    count_turn(p);
    bind(p, s->goal->terms, context_format(p->ctx, "lrnn_make(db, LRNN_NONE, lrnn_whole(index%u))", n));
    emit_if(p, context_format(p->ctx, "%s == LRNN_NONE", term_value(p, s->goal->terms)), give_up(p));
}

static void open_list(join_printer *p, const step *s) {
    const goal *g = s->goal;
    GPtrArray *different = context_list(p->ctx);
    for (uint32_t i = 1; i < g->arity; i++)
        if (first_alike(g, i) == i)
            g_ptr_array_add(different, (char *)term_value(p, &g->terms[i]));
    const uint32_t n = ++p->locals;
    emit_open(&p->body, "for (uint32_t item%u = 0; item%u < %u; item%u++)", n, n, different->len, n);
    count_turn(p);
    bind(p, g->terms, context_format(p->ctx, "%s[item%u]", c_ids(p->ctx, different), n));
}

/* Ends a loop that has been opened. */
static void emit_loop_body(join_printer *p, const step *s, nesting at) {
    emit_steps(p, s->next, (nesting){"continue", at.done});
    emit_close(&p->body, "");
    p->open_loops--;
}

static void emit_choice(join_printer *p, const step *choice, nesting at) {
    context *ctx = p->ctx;
    const uint32_t base = p->locals + 1, count = choice->alternatives->len;
    p->locals += count;
    FOR_EACH (step, s, choice->alternatives) {
        const uint32_t n = base + s_at;
        emit_line(&p->body, "const uint32_t first%u = %s;", n, first_row(p, s));
        emit_line(&p->body, "const uint32_t length%u = %s;", n,
                  s->kind == STEP_SCAN ? row_limit(p, s->goal)
                                       : context_format(ctx, "lrnn_remaining(db, %s, first%u)", index_of(p, s), n));
    }
    FOR_EACH (step, s, choice->alternatives) {
        GPtrArray *tests = context_list(ctx);
        for (uint32_t other = s_at + 1; other < count; other++)
            add_item(p->ctx, tests, "length%u <= length%u", base + s_at, base + other);
        if (s_at == 0)
            emit_open(&p->body, "if (%s)", join_items(ctx, tests, " && "));
        else if (tests->len)
            emit_reopen(&p->body, "else if (%s)", join_items(ctx, tests, " && "));
        else
            emit_reopen(&p->body, "else");
        open_row_loop(p, s, context_format(ctx, "first%u", base + s_at));
        emit_loop_body(p, s, at);
    }
    emit_close(&p->body, "");
}

static void emit_loop(join_printer *p, const step *s, nesting at) {
    const char *label = s->is_search && !p->clause->is_in_parts ? context_format(p->ctx, "found%u", ++p->locals) : NULL;
    if (s->is_search) /* a part ends with its loop, and its caller goes on */
        at.done = label ? context_format(p->ctx, "goto %s", label) : "return lrnn_failed(db)";
    if (s->kind == STEP_CHOOSE) {
        emit_choice(p, s, at);
    } else {
        if (s->kind == STEP_SOLVE)
            open_solutions(p, s);
        else if (s->kind == STEP_LIST)
            open_list(p, s);
        else if (s->kind == STEP_WINDOW)
            open_window(p, s);
        else if (s->kind == STEP_COUNT)
            open_indexes(p, s);
        else
            open_row_loop(p, s, first_row(p, s));
        emit_loop_body(p, s, at);
    }
    if (label)
        emit_line(&p->body, "%s:;", label);
}

static void emit_probe(join_printer *p, const step *s, nesting at) {
    const goal *g = s->goal;
    const uint32_t n = ++p->locals;
    emit_line(&p->body, "const uint32_t row%u = lrnn_find(db, %s, %s);", n, relation_of(p, g), known_key(p, s));
    const char *failure = g->negated             ? "!= LRNN_NONE"
                          : g->range == ROWS_ALL ? "== LRNN_NONE"
                                                 : context_format(p->ctx, ">= %s", row_limit(p, g));
    emit_if(p, context_format(p->ctx, "row%u %s", n, failure), at.skip);
    if (keeps_atom(p, g))
        keep_atom(p, g, context_format(p->ctx, "%s[%u]", cells_of(p, g, n), g->arity));
}

static void emit_test(join_printer *p, const step *s, nesting at) {
    const goal *g = s->goal;
    emit_if(p, failure_of(p, g), at.skip);
    if (keeps_atom(p, g))
        keep_atom(p, g,
                  context_format(p->ctx, "lrnn_evaluated(db, %s, %s, %s)", relation_of(p, g), known_key(p, s),
                                 value_of_special(p, g)));
}

static void emit_assignment(join_printer *p, const step *s, nesting at) {
    bind(p, s->goal->terms, result_of(p, s->goal));
    emit_if(p, context_format(p->ctx, "%s == LRNN_NONE", term_value(p, s->goal->terms)), at.skip);
}

static void emit_demand(join_printer *p, const step *s) {
    context *ctx = p->ctx;
    const goal *g = s->goal;
    const char *keys = key_of(p, g->terms, g->arity, g->tuples ? key_columns(g->tuples, g->arity) : s->demand->bound);
    const char *call = !g->tuples ? "lrnn_demand(db"
                       : g->tuples->lists_tuples
                           ? context_format(ctx, "lrnn_list_outcomes(db, %s", relation_of(p, g))
                           : context_format(ctx, "lrnn_aggregate(db, %s, %u, %s", fold_id(p->e, g->tuples->fold),
                                            g->tuples->most_results, relation_of(p, g));
    emit_if(p, context_format(ctx, "!%s, %s, %s)", call, operand_text(p->use, &s->demand), keys), give_up(p));
}

static const char *visible_atoms(join_printer *p) {
    const rule *r = p->clause->rule;
    if (p->clause->is_in_parts)
        return context_format(p->ctx, "&match[%s]", operand_text(p->use, &r->variable_count));
    GPtrArray *atoms = context_list(p->ctx);
    for (uint32_t i = 0; i < count_visible(r, r->body_count); i++)
        add_item(p->ctx, atoms, "atom%u", i);
    return c_ids(p->ctx, atoms);
}

/* An expression that records a match, and is true if that fails. */
static const char *record_match(join_printer *p) {
    const clause *c = p->clause;
    if (folds(c->rule))
        return context_format(p->ctx, "!lrnn_add_tuple(db, %s, %s, %u, %s)", operand_text(p->use, &c->rule),
                              key_of(p, c->rule->tuple, c->rule->tuple_length, UINT64_MAX), c->rule->tuple_length,
                              c_bool(c->may_repeat));
    if (c->target)
        return context_format(p->ctx, "lrnn_insert(db, %s, %s) == LRNN_NONE", operand_text(p->use, &c->target),
                              key_of(p, c->target_terms, c->target->arity, UINT64_MAX));
    const char *derive =
        context_format(p->ctx, "!lrnn_derive(db, %s, %s, %s)", operand_text(p->use, &c->rule),
                       key_of(p, c->rule->head.terms, c->rule->head.arity, UINT64_MAX), visible_atoms(p));
    if (!c->seen)
        return derive;
    return context_format(p->ctx, "lrnn_is_new(db, %s, %s) && %s", operand_text(p->use, &c->seen),
                          key_of(p, c->seen_terms, c->seen->arity, UINT64_MAX), derive);
}

static const char *call_of_part(join_printer *p, const step *first) {
    return context_format(p->ctx, "join_part(db, %s, match)", operand_text(p->use, &first->starts_part));
}

static void emit_steps(join_printer *p, const step *s, nesting at) {
    for (;; s = s->next) {
        if (s->starts_part && s != p->part) {
            emit_if(p, call_of_part(p, s), at.done ? at.done : "return true");
            return;
        }
        if (s->demand)
            emit_demand(p, s);
        if (!is_check(s))
            break;
        (s->kind == STEP_PROBE ? emit_probe : s->kind == STEP_ASSIGN ? emit_assignment : emit_test)(p, s, at);
    }
    if (s->kind != STEP_EMIT) {
        emit_loop(p, s, at);
        return;
    }
    emit_if(p, record_match(p), give_up(p));
    if (at.done)
        emit_line(&p->body, "%s;", at.done);
}

static join_printer new_printer(emitter *e, const function_use *use) {
    const clause *c = ((const join *)use->subject)->clause;
    return (join_printer){
        e->ctx, e, use, c, .body = e->out, .is_read = context_new(e->ctx, bool, c->rule->variable_count)};
}

static uint32_t match_length(const clause *c) {
    return c->rule->variable_count + c->rule->body_count + 1;
}

static void print_clause(emitter *e, const function_use *use) {
    join_printer p = new_printer(e, use);
    if (p.clause->is_in_parts) {
        emit_line(&p.body, "uint32_t match[%u];", match_length(p.clause));
        emit_line(&p.body, "%s;", call_of_part(&p, p.clause->first));
        return;
    }
    join_printer trial = p; /* finds out which variables need a name */
    trial.body = new_code(e->ctx);
    emit_steps(&trial, p.clause->first, (nesting){"return", NULL});
    emit_steps(&p, p.clause->first, (nesting){"return", NULL});
}

static void print_part(emitter *e, const function_use *use) {
    const join *part = use->subject;
    join_printer p = new_printer(e, use);
    p.part = part->first;
    p.open_loops = part->is_in_loop;
    emit_steps(&p, part->first, (nesting){"return false", part->is_in_search ? "return true" : NULL});
    emit_line(&p.body, "return false;");
}

/* ---- The form of a join: all that the printer above reads ---- */

typedef struct {
    emitter *e;
    GPtrArray *parts; /* of function_use: those of all long clauses, by number */
    function_use *use;
    const clause *clause;
} join_speller;

static void spell_steps(join_speller *j, join at, const step *part);

static function_use *begin_join(emitter *e, const function_type *type, join subject) {
    const join *kept = memcpy(context_new(e->ctx, join, 1), &subject, sizeof subject);
    return begin_use(e, (function_use){type, subject.clause->rule, .subject = kept});
}

/* Returns its number. */
static guint add_part(const join_speller *caller, join part) {
    static const function_type type = {"bool", "part", "lrnn_database *db, const uint32_t *site, uint32_t *match",
                                       .print_body = print_part};
    join_speller j = *caller;
    const guint number = j.parts->len;
    j.use = begin_join(j.e, &type, part);
    g_ptr_array_add(j.parts, j.use);
    spell(j.use, "%d %d", part.is_in_loop, part.is_in_search);
    spell_steps(&j, part, part.first);
    end_use(j.e, j.use);
    return number;
}

static void spell_terms(join_speller *j, const term *terms, uint32_t count) {
    spell(j->use, "(");
    for (const term *t = terms; t < terms + count; t++) {
        if (!t->is_variable) {
            spell_id(j->use, t, constant_id(j->e, t->index));
        } else if (j->clause->is_in_parts) {
            spell(j->use, "v");
            spell_id(j->use, t, c_count(j->e->ctx, t->index));
        } else {
            spell(j->use, "v%u", t->index);
        }
    }
    spell(j->use, ")");
}

static void spell_goal(join_speller *j, const goal *g) {
    const clause *c = j->clause;
    const int kept_atom = c->target ? -1 : g->visible;
    spell(j->use, "%d %d %d %d %d", g->kind, g->special, g->negated, g->range,
          c->is_in_parts ? kept_atom >= 0 : kept_atom);
    if (c->is_in_parts && kept_atom >= 0)
        spell_id(j->use, &g->visible, c_count(j->e->ctx, c->rule->variable_count + (uint32_t)kept_atom));
    if (g->relation)
        spell_id(j->use, &g->relation, relation_id(j->e, g->relation));
    if (g->tuples)
        spell(j->use, "%d %u", g->tuples->fold, g->tuples->most_results);
    if (g->size)
        spell(j->use, "of %u", g->size);
    for (const char *symbol = g->formula; symbol && *symbol; symbol++)
        spell(j->use, "%c", *symbol);
    if (g->formula)
        spell_id(j->use, &c->rule, rule_id(j->e, c->rule));
    spell_terms(j, g->terms, g->arity);
    for (uint32_t i = 0; i < g->arity; i++)
        if ((g->terms[i].is_variable || g->kind != GOAL_ATOM) && first_alike(g, i) < i)
            spell(j->use, "%u as %u", i, first_alike(g, i));
}

static void spell_bound(join_speller *j, const term_bound *b) {
    spell(j->use, "bound %d", b ? (int)(b->unknown - b->goal->terms) : -1);
    if (!b)
        return;
    spell_id(j->use, &j->clause->rule, rule_id(j->e, j->clause->rule));
    spell_goal(j, b->goal);
}

static void spell_result(join_speller *j) {
    const clause *c = j->clause;
    const rule *r = c->rule;
    spell(j->use, c->target ? "insert" : "derive");
    if (c->target) {
        spell_id(j->use, &c->target, relation_id(j->e, c->target));
        spell_terms(j, c->target_terms, c->target->arity);
        return;
    }
    spell_id(j->use, &c->rule, rule_id(j->e, r));
    if (folds(r)) {
        spell(j->use, "fold %d", c->may_repeat);
        spell_terms(j, r->tuple, r->tuple_length);
        return;
    }
    spell_terms(j, r->head.terms, r->head.arity);
    if (c->is_in_parts)
        spell_id(j->use, &r->variable_count, c_count(j->e->ctx, r->variable_count));
    else
        spell(j->use, "%u", count_visible(r, r->body_count));
    if (c->seen) {
        spell_id(j->use, &c->seen, relation_id(j->e, c->seen));
        spell_terms(j, c->seen_terms, c->seen->arity);
    }
}

/* Such as scan2, not1 or neq. */
static const char *step_word(context *ctx, const step *s) {
    const goal *g = s->goal;
    if (!g || g->kind != GOAL_ATOM)
        return g ? goal_name(g) : "choose";
    const char *verb = s->kind == STEP_SCAN     ? "scan"
                       : s->kind == STEP_LOOKUP ? "lookup"
                       : s->kind == STEP_WINDOW ? "window"
                       : g->negated             ? "not"
                                                : "probe";
    return context_format(ctx, "%s%u", verb, g->arity);
}

static void spell_steps(join_speller *j, join at, const step *part) {
    for (const step *s = at.first; s; at.first = s = s->next) {
        if (s->starts_part && s != part) {
            spell(j->use, "part");
            spell_id(j->use, &s->starts_part, c_count(j->e->ctx, add_part(j, at)));
            return;
        }
        spell(j->use, "| %d %d %" G_GINT64_MODIFIER "x", s->kind, s->is_search, (guint64)s->known);
        if (s->kind == STEP_EMIT) {
            spell_result(j);
            return;
        }
        add_word(j->use, step_word(j->e->ctx, s));
        at.is_in_loop |= !is_check(s);
        at.is_in_search |= s->is_search;
        if (s->goal)
            spell_goal(j, s->goal);
        if (s->lower || s->upper) {
            spell(j->use, "%u %d %d", s->column, s->walk, s->makes_solution);
            spell_bound(j, s->lower);
            spell_bound(j, s->upper);
        }
        if (s->index)
            spell_id(j->use, &s->index, index_id(j->e, s->index));
        if (s->demand) {
            spell(j->use, "ask %" G_GINT64_MODIFIER "x", (guint64)s->demand->bound);
            spell_id(j->use, &s->demand, relation_id(j->e, s->demand));
        }
        for (guint i = 0; s->kind == STEP_CHOOSE && i < s->alternatives->len; i++) {
            at.first = g_ptr_array_index(s->alternatives, i);
            spell(j->use, "{");
            spell_steps(j, at, part);
            spell(j->use, "}");
        }
    }
}

function_use *use_join(emitter *e, GPtrArray *parts, const clause *c) {
    static const char parameters[] = "lrnn_database *db, const uint32_t *site";
    static const function_type grounds = {"void", "ground", parameters, .print_body = print_clause},
                               asks = {"void", "ask", parameters, .print_body = print_clause},
                               aggregates = {"void", "fold", parameters, .print_body = print_clause},
                               extends = {"void", "extend_domain", parameters, .print_body = print_clause};
    const join whole = {c, .first = c->first};
    const function_type *type = folds(c->rule)     ? &aggregates
                                : !c->target       ? &grounds
                                : c->target->asked ? &asks
                                                   : &extends;
    join_speller j = {e, parts, begin_join(e, type, whole), c};
    if (c->is_in_parts) {
        spell(j.use, "match %u", match_length(c));
        add_word(j.use, "in_parts");
    }
    spell(j.use, "%d", is_divisible(e, c));
    spell_steps(&j, whole, NULL);
    return end_use(e, j.use);
}
