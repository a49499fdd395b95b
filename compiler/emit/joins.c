/* Prints the grounder: each clause as a nest of loops, and the tables that say when the clauses run.
 *
 * The clause of `h(X) :- a(Y), *e(Y,X).` becomes, in outline,
 *
 *     for (row1 in a) { Y = ...; for (row2 in e with key Y) { X = ...; lrnn_derive(db, RULE_h_1, {X}, {atom0}); } }
 *
 * A long clause is printed in parts: each loop is a function that calls the next through a table, and the variables lie
 * in one array, `match`. Parts of one form share their function, so the C compiler sees only a few short loops. */
#include "emit/emit.h"

#include <string.h>

/* The steps that one function takes: a whole clause, or one of its parts. */
typedef struct {
    const clause *clause;
    const step *first;
    bool is_in_loop, is_in_search; /* of a part: where its caller stands */
} join;

/* One join while it is printed. */
typedef struct {
    context *ctx;
    emitter *e;
    const function_use *use;
    const clause *clause;
    const step *part; /* the first step, if it is a part */
    code body;
    bool *is_read; /* for each variable: whether any line has used it */
    uint32_t locals, open_loops;
} join_printer;

/* ---- Terms and special literals ---- */

/* X, Y2 and Atom are safe as they are: keywords, macros and our own locals look different. */
static bool is_safe_name(const char *name) {
    size_t length = 1;
    while (g_ascii_islower(name[1]) ? g_ascii_isalnum(name[length]) : g_ascii_isdigit(name[length]))
        length++;
    return g_ascii_isupper(name[0]) && !name[length];
}

static const char *variable_name(join_printer *p, const term *t) {
    if (p->clause->is_in_parts)
        return context_format(p->ctx, "match[%s]", operand_text(p->use, t));
    const char *name = p->clause->rule->variables[t->index].name;
    return is_safe_name(name) ? name : context_format(p->ctx, "var%u_%s", t->index, c_word(p->ctx, name));
}

/* It counts as a use. */
static const char *term_value(join_printer *p, const term *t) {
    if (!t->is_variable)
        return operand_text(p->use, t);
    p->is_read[t->index] = true;
    return variable_name(p, t);
}

static const char *c_ids(context *ctx, const GPtrArray *values) {
    return values->len ? context_format(ctx, "LRNN_IDS(%s)", join_items(ctx, values, ", ")) : "NULL";
}

/* The terms in `columns`, as an array. */
static const char *key_of(join_printer *p, const term *terms, uint32_t count, uint64_t columns) {
    GPtrArray *values = context_list(p->ctx);
    for (uint32_t i = 0; i < count; i++)
        if (columns >> i % 64 & 1)
            g_ptr_array_add(values, (char *)term_value(p, &terms[i]));
    return c_ids(p->ctx, values);
}

/* The first of the goal's arguments that is the same term as this one. */
static uint32_t first_alike(const goal *g, uint32_t argument) {
    uint32_t first = 0;
    while (!same_term(g->terms[first], g->terms[argument]))
        first++;
    return first;
}

/* Whether the first argument is one of the others. Ids are compared in place, as an array of them would be slower. */
static const char *is_listed(join_printer *p, const goal *g) {
    GPtrArray *tests = context_list(p->ctx);
    if (has_term(&(literal){.arity = g->arity - 1, .terms = (term *)g->terms + 1}, g->terms[0]))
        return "true";
    for (const term *other = g->terms + 1; other < g->terms + g->arity; other++)
        if (g->terms->is_variable || other->is_variable)
            add_item(p->ctx, tests, "%s == %s", term_value(p, g->terms), term_value(p, other));
    return tests->len ? join_items(p->ctx, tests, " || ") : "false";
}

/* An expression that is true if the goal does not hold. The C compiler reduces the call to its one case. */
static const char *failure_of(join_printer *p, const goal *g) {
    if (g->kind == GOAL_DIFFERENT)
        return is_listed(p, g);
    if (g->special == LRNN_GOAL_IN)
        return context_format(p->ctx, g->negated ? "%s" : "!(%s)", is_listed(p, g));
    const char *kind = goal_kind_id(p->e, g->kind == GOAL_TYPE ? LRNN_GOAL_TYPE : g->special);
    return context_format(p->ctx, "%slrnn_special_holds(db, %s, %s, %u)", g->negated ? "" : "!", kind,
                          key_of(p, g->terms, g->arity, UINT64_MAX), g->arity);
}

static const char *number(join_printer *p, const goal *g, uint32_t argument) {
    return context_format(p->ctx, lrnn_is_eval(g->special) ? "lrnn_number_of(db, %s)" : "lrnn_operand(db, %s)",
                          term_value(p, &g->terms[argument]));
}

/* The double that an arithmetic literal makes of its first two arguments. */
static const char *arithmetic(join_printer *p, const goal *g) {
    static const char *const symbols[] = {
        [LRNN_GOAL_ADD] = "+",        [LRNN_GOAL_SUB] = "-",         [LRNN_GOAL_MOD] = "fmod",
        [LRNN_GOAL_ADD_EVAL] = "+",   [LRNN_GOAL_SUB_EVAL] = "-",    [LRNN_GOAL_MUL_EVAL] = "*",
        [LRNN_GOAL_DIV_EVAL] = "/",   [LRNN_GOAL_MOD_EVAL] = "fmod", [LRNN_GOAL_MAX_EVAL] = "fmax",
        [LRNN_GOAL_MIN_EVAL] = "fmin"};
    const char *symbol = symbols[g->special], *left = number(p, g, 0), *right = number(p, g, 1);
    g_assert(symbol);
    return strlen(symbol) == 1 ? context_format(p->ctx, "%s %s %s", left, symbol, right)
                               : context_format(p->ctx, "__builtin_%s(%s, %s)", symbol, left, right);
}

/* The lrnn_range of the constants that the goal's one unknown argument can take. */
static const char *solutions_of(join_printer *p, const goal *g, uint32_t unknown) {
    context *ctx = p->ctx;
    if (g->special == LRNN_GOAL_EQ)
        return context_format(ctx, "lrnn_equal_constants(db, %s)", term_value(p, &g->terms[1 - unknown]));
    if (g->special == LRNN_GOAL_NEXT)
        return context_format(ctx, unknown ? "lrnn_solve(db, 0, %s + 1)" : "lrnn_solve(db, 1, %s)",
                              number(p, g, 1 - unknown));
    if (unknown == 2)
        return context_format(ctx, "lrnn_solve(db, 0, %s)", arithmetic(p, g));
    const char *call = g->special == LRNN_GOAL_ADD ? "lrnn_solve(db, "
                       : unknown == 0              ? "lrnn_solve(db, -"
                                                   : "lrnn_solve_subtrahend(db, ";
    return context_format(ctx, "%s%s, %s)", call, number(p, g, 1 - unknown), number(p, g, 2));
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
        const bool reads =
            s->kind == STEP_TEST ? g->visible < 0 : s->kind == STEP_SCAN || s->kind == STEP_PROBE || is_inner_loop;
        if (!reads || (g->is_recursive && g->range == ROWS_ALL))
            return false;
        is_outermost &= is_check(s);
    }
    return !is_outermost;
}

static bool is_divisible(const emitter *e, const clause *c) {
    return !e->t->only_predicts && !c->target && !c->seen && !c->is_in_parts && only_read(c, c->first, true);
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
        if (is_known && s->kind == STEP_LOOKUP)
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
    if (s->kind == STEP_LOOKUP)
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
    const uint32_t n = ++p->locals, unknown = (uint32_t)__builtin_ctzll(~s->known);
    emit_open(&p->body, "for (lrnn_range fit%u = %s; fit%u.at < fit%u.end; fit%u.at++)", n,
              solutions_of(p, s->goal, unknown), n, n, n);
    count_turn(p);
    bind(p, &s->goal->terms[unknown], context_format(p->ctx, "db->by_number.items[fit%u.at].constant", n));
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
                                 arithmetic(p, g)));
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
        if (s->demand) {
            const char *key = key_of(p, s->goal->terms, s->goal->arity, s->demand->bound);
            emit_if(p, context_format(p->ctx, "!lrnn_demand(db, %s, %s)", operand_text(p->use, &s->demand), key),
                    give_up(p));
        }
        if (!is_check(s))
            break;
        (s->kind == STEP_PROBE ? emit_probe : emit_test)(p, s, at);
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
    spell_terms(j, g->terms, g->arity);
    for (uint32_t i = 0; i < g->arity; i++)
        if ((g->terms[i].is_variable || g->kind != GOAL_ATOM) && first_alike(g, i) < i)
            spell(j->use, "%u as %u", i, first_alike(g, i));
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
    const char *verb = s->kind == STEP_SCAN ? "scan" : s->kind == STEP_LOOKUP ? "lookup" : g->negated ? "not" : "probe";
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

static function_use *use_join(emitter *e, GPtrArray *parts, const clause *c) {
    static const char parameters[] = "lrnn_database *db, const uint32_t *site";
    static const function_type grounds = {"void", "ground", parameters, .print_body = print_clause},
                               asks = {"void", "ask", parameters, .print_body = print_clause},
                               extends = {"void", "extend_domain", parameters, .print_body = print_clause};
    const join whole = {c, .first = c->first};
    join_speller j = {e, parts, begin_join(e, !c->target ? &grounds : c->target->asked ? &asks : &extends, whole), c};
    if (c->is_in_parts) {
        spell(j.use, "match %u", match_length(c));
        add_word(j.use, "in_parts");
    }
    spell(j.use, "%d", is_divisible(e, c));
    spell_steps(&j, whole, NULL);
    return end_use(e, j.use);
}

/* ---- When the joins run ---- */

/* One for each clause, in order. */
static GPtrArray *use_joins(emitter *e, GPtrArray *parts, const plan *p) {
    GPtrArray *uses = context_list(e->ctx);
    GHashTable *by_steps = g_hash_table_new(NULL, NULL);
    for (guint number = 0; p && number < p->order->strata->len; number++)
        FOR_EACH (clause, c, p->strata[number].clauses) {
            if (!g_hash_table_contains(by_steps, c->first))
                g_hash_table_insert(by_steps, c->first, use_join(e, parts, c));
            g_ptr_array_add(uses, g_hash_table_lookup(by_steps, c->first));
        }
    g_hash_table_unref(by_steps);
    return uses;
}

static uint32_t stratum_of(const emitter *e, const plan *p, const relation *r) {
    if (r == e->t->tables->domain)
        return p->order->stratum_of[p->order->domain];
    const uint32_t id = r->asked ? r->asked->id : r->id;
    return id < p->order->domain ? p->order->stratum_of[id] : 0;
}

/* Those that cost nothing come first, so that a missing fact saves deriving the rest. */
static const char *needs_of(emitter *e, const plan *p, const clause *c) {
    GPtrArray *needs = context_list(e->ctx);
    for (int derived = 0; derived <= 1; derived++) {
        for (guint i = 0; i < c->goals->len; i++) {
            const goal *g = &g_array_index(c->goals, goal, i);
            if (g->kind != GOAL_ATOM || g->is_recursive || g->asked || (stratum_of(e, p, g->relation) > 0) != derived)
                continue;
            const char *need =
                context_format(e->ctx, "%s%s", relation_id(e, g->relation), g->negated ? " | LRNN_NEGATED" : "");
            if (!g_ptr_array_find_with_equal_func(needs, need, g_str_equal, NULL))
                g_ptr_array_add(needs, (char *)need);
        }
    }
    g_ptr_array_add(needs, "LRNN_NONE");
    return id_list(e, needs);
}

static void add_clause(GPtrArray *rows, emitter *e, const plan *p, const clause *c, const function_use *use) {
    GString *loops = new_code(e->ctx).text;
    print_loops(loops, e->t->prog, c);
    add_row(e->ctx, rows, NULL,
            FIELDS({"rule", rule_id(e, c->rule)}, {"join", function_name(use)}, {"site", site_of(e, use)},
                   {"trigger", c->trigger ? relation_id(e, c->trigger) : "LRNN_NONE"}, {"needs", needs_of(e, p, c)},
                   {"is_divisible", c_bool(is_divisible(e, c))},
                   {"loops", loops->len ? c_string(e->ctx, loops->str) : NULL}));
}

static void emit_program(emitter *e, const plan *p, const GPtrArray *uses, const char *name) {
    context *ctx = e->ctx;
    GPtrArray *clauses = context_list(ctx), *patterns = context_list(ctx), *strata = context_list(ctx);
    bool is_recursive = false;
    FOR_EACH (stratum, source, p->order->strata) {
        const planned_stratum *layer = &p->strata[source_at];
        is_recursive |= source->is_recursive;
        add_row(ctx, strata, c_count(ctx, source_at),
                FIELDS({"first_clause", c_count(ctx, clauses->len)},
                       {"clause_count", c_count(ctx, layer->clauses->len)},
                       {"first_pattern", c_count(ctx, patterns->len)},
                       {"pattern_count", c_count(ctx, layer->patterns->len)}));
        FOR_EACH (clause, c, layer->clauses) {
            add_clause(clauses, e, p, c, g_ptr_array_index(uses, clauses->len));
        }
        FOR_EACH (relation, r, layer->patterns) {
            add_row(ctx, patterns, NULL,
                    FIELDS({"predicate", predicate_id(e, r->asked)}, {"relation", relation_id(e, r)},
                           {"bound", c_bits(ctx, r->bound)}));
        }
    }
    GPtrArray *homes = context_list(ctx);
    FOR_EACH (relation, r, e->t->tables->relations) {
        add_item(ctx, homes, "[%s] = %u", relation_id(e, r), stratum_of(e, p, r));
    }
    const char *stratum_table = emit_rows(&e->out, "lrnn_stratum", context_format(ctx, "%s_strata", name), strata);
    const char *clause_table = emit_rows(&e->out, "lrnn_clause", context_format(ctx, "%s_clauses", name), clauses);
    const char *demand_table =
        emit_rows(&e->out, "lrnn_demand_pattern", context_format(ctx, "%s_demands", name), patterns);
    const char *home_table = emit_packed(&e->out, "uint32_t", context_format(ctx, "%s_stratum_of", name), homes);
    emit_structure(&e->out, context_format(ctx, "static const lrnn_program %s_program", name),
                   FIELDS({"stratum_count", c_count(ctx, strata->len)}, {"strata", stratum_table},
                          {"clauses", clause_table}, {"patterns", demand_table}, {"stratum_of", home_table},
                          {"is_recursive", c_bool(is_recursive)}));
}

void emit_grounders(emitter *e) {
    static const char dispatcher[] = "static bool join_part(lrnn_database *db, uint32_t part, uint32_t *match)";
    GPtrArray *parts = context_list(e->ctx), *rows = context_list(e->ctx);
    const GPtrArray *plain = use_joins(e, parts, e->t->plain);
    const GPtrArray *with_families = use_joins(e, parts, e->t->with_families);
    if (parts->len)
        emit_line(&e->out, "/* Goes on with a long join: see lrnn_join_part. */\n%s;\n", dispatcher);
    emit_functions(e);
    FOR_EACH (function_use, part, parts) {
        add_row(e->ctx, rows, c_count(e->ctx, part_at),
                FIELDS({"join", function_name(part)}, {"site", site_of(e, part)}));
    }
    if (emit_rows(&e->out, "lrnn_join_part", "join_parts", rows)) {
        emit_open(&e->out, "%s", dispatcher);
        emit_line(&e->out, "return join_parts[part].join(db, join_parts[part].site, match);");
        emit_close(&e->out, "\n");
    }
    emit_program(e, e->t->plain, plain, "plain");
    if (e->t->with_families)
        emit_program(e, e->t->with_families, with_families, "family");
}
