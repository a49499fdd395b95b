/* Prints a clause as a nest of loops.
 *
 * A long one is printed in parts: each loop is a function that calls the next through a table. Parts of one form share
 * their function, so however long a body is, the C compiler sees a few short loops. */
#include "emit/emit.h"

#include "logic/build.h"

enum { MOST_STEPS_IN_PART = 8 };

/* Where a step stands. */
typedef struct {
    const char *skip; /* the statement that gives up on this match */
    const char *done; /* the statement that ends the search it is in, or NULL */
} nesting;

static void emit_steps(join_printer *p, const step *s, nesting at);

static const char *relation_of(join_printer *p, const relation *r) {
    return hole(p->e->ctx, relation_id(p->e, r));
}

static const char *index_of(join_printer *p, const step *s) {
    return hole(p->e->ctx, index_id(p->e, s->index));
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
    return context_format(p->e->ctx, "db->relations[%s].%s", relation_of(p, g->relation), limit);
}

static const char *cells_of(join_printer *p, const goal *g, uint32_t local) {
    return context_format(p->e->ctx, "lrnn_row(db, %s, %u, row%u)", relation_of(p, g->relation), g->arity, local);
}

static void bind(join_printer *p, term t, const char *value) {
    if (p->clause->is_in_parts)
        emit_line(&p->body, "%s = %s;", variable_name(p, t.index), value);
    else if (p->is_read[t.index])
        emit_line(&p->body, "const uint32_t %s = %s;", variable_name(p, t.index), value);
}

static bool keeps_atom(const join_printer *p, const goal *g) {
    return g->visible >= 0 && !p->clause->target;
}

static void keep_atom(join_printer *p, const goal *g, const char *atom) {
    if (p->clause->is_in_parts)
        emit_line(&p->body, "%s = %s;", shared_slot(p, p->clause->rule->variable_count + (uint32_t)g->visible), atom);
    else
        emit_line(&p->body, "const uint32_t atom%d = %s;", g->visible, atom);
}

/* Reads a row of a loop: names what is new in it, and compares what the index has not. */
static void emit_row(join_printer *p, const step *s, uint32_t local) {
    context *ctx = p->e->ctx;
    const goal *g = s->goal;
    const char *cells = cells_of(p, g, local);
    for (uint32_t i = 0; i < g->arity; i++) {
        const char *cell = context_format(ctx, "%s[%u]", cells, i);
        bool is_known = s->known >> i & 1;
        if (is_known && s->kind == STEP_LOOKUP)
            continue;
        for (uint32_t j = 0; j < i; j++)
            is_known |= same_term(g->terms[j], g->terms[i]);
        if (is_known)
            emit_if(p, context_format(ctx, "%s != %s", cell, term_value(p, g->terms[i])), "continue");
        else
            bind(p, g->terms[i], cell);
    }
    if (keeps_atom(p, g))
        keep_atom(p, g, context_format(ctx, "%s[%u]", cells, g->arity));
}

static const char *first_row(join_printer *p, const step *s) {
    if (s->kind == STEP_LOOKUP)
        return context_format(p->e->ctx, "lrnn_first(db, %s, %s)", index_of(p, s), known_key(p, s));
    if (s->goal->range != ROWS_NEW)
        return "0";
    return context_format(p->e->ctx, "db->relations[%s].settled", relation_of(p, s->goal->relation));
}

static void open_row_loop(join_printer *p, const step *s, const char *first) {
    const uint32_t n = ++p->locals;
    if (s->kind == STEP_SCAN) {
        emit_open(&p->body, "for (uint32_t row%u = %s; row%u < %s; row%u++)", n, first, n, row_limit(p, s->goal), n);
    } else {
        emit_open(&p->body, "for (uint32_t row%u = %s; row%u != LRNN_NONE; row%u = lrnn_next(db, %s, row%u))", n, first,
                  n, n, index_of(p, s), n);
    }
    count_turn(p);
    if (s->kind == STEP_LOOKUP && s->goal->range != ROWS_ALL)
        emit_if(p, context_format(p->e->ctx, "row%u >= %s", n, row_limit(p, s->goal)), "continue");
    emit_row(p, s, n);
}

static void open_solutions(join_printer *p, const step *s) {
    const uint32_t n = ++p->locals, unknown = (uint32_t)__builtin_ctzll(~s->known);
    emit_open(&p->body, "for (lrnn_range fit%u = %s; fit%u.at < fit%u.end; fit%u.at++)", n,
              solutions_of(p, s->goal, unknown), n, n, n);
    count_turn(p);
    bind(p, s->goal->terms[unknown], context_format(p->e->ctx, "db->by_number.items[fit%u.at].constant", n));
}

static void open_list(join_printer *p, const step *s) {
    const goal *g = s->goal;
    term *different = context_new(p->e->ctx, term, g->arity);
    uint32_t count = 0;
    for (uint32_t i = 1; i < g->arity; i++)
        if (!has_term(&(literal){.arity = count, .terms = different}, g->terms[i]))
            different[count++] = g->terms[i];
    const uint32_t n = ++p->locals;
    emit_open(&p->body, "for (uint32_t item%u = 0; item%u < %u; item%u++)", n, n, count, n);
    count_turn(p);
    bind(p, g->terms[0], context_format(p->e->ctx, "%s[item%u]", key_of(p, different, count, UINT64_MAX), n));
}

/* Ends a loop that has been opened. */
static void emit_loop_body(join_printer *p, const step *s, nesting at) {
    emit_steps(p, s->next, (nesting){"continue", at.done});
    emit_close(&p->body, "");
    p->open_loops--;
}

static void emit_choice(join_printer *p, const step *choice, nesting at) {
    context *ctx = p->e->ctx;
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
            add_item(p->e, tests, "length%u <= length%u", base + s_at, base + other);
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
    const char *label =
        s->is_search && !p->clause->is_in_parts ? context_format(p->e->ctx, "found%u", ++p->locals) : NULL;
    if (s->is_search) /* a part ends with its loop, and its caller goes on */
        at.done = label ? context_format(p->e->ctx, "goto %s", label) : "return lrnn_failed(db)";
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
    emit_line(&p->body, "const uint32_t row%u = lrnn_find(db, %s, %s);", n, relation_of(p, g->relation),
              known_key(p, s));
    const char *failure = g->negated             ? "!= LRNN_NONE"
                          : g->range == ROWS_ALL ? "== LRNN_NONE"
                                                 : context_format(p->e->ctx, ">= %s", row_limit(p, g));
    emit_if(p, context_format(p->e->ctx, "row%u %s", n, failure), at.skip);
    if (keeps_atom(p, g))
        keep_atom(p, g, context_format(p->e->ctx, "%s[%u]", cells_of(p, g, n), g->arity));
}

static void emit_test(join_printer *p, const step *s, nesting at) {
    const goal *g = s->goal;
    emit_if(p, failure_of(p, g), at.skip);
    if (keeps_atom(p, g))
        keep_atom(p, g,
                  context_format(p->e->ctx, "lrnn_evaluated(db, %s, %s, %s)", relation_of(p, g->relation),
                                 known_key(p, s), evaluation_of(p, g)));
}

static const char *is_unseen(join_printer *p) {
    const clause *c = p->clause;
    term *outputs = context_new(p->e->ctx, term, c->seen->arity);
    for (uint32_t v = 0, count = 0; v < c->rule->variable_count; v++)
        if (c->is_output[v])
            outputs[count++] = (term){true, v};
    return context_format(p->e->ctx, "lrnn_is_new(db, %s, %s) && ", relation_of(p, c->seen),
                          key_of(p, outputs, c->seen->arity, UINT64_MAX));
}

static const char *visible_atoms(join_printer *p) {
    context *ctx = p->e->ctx;
    const rule *r = p->clause->rule;
    if (p->clause->is_in_parts)
        return context_format(ctx, "&%s", shared_slot(p, r->variable_count));
    GPtrArray *atoms = context_list(ctx);
    for (uint32_t i = 0; i < count_visible(r, r->body_count); i++)
        add_item(p->e, atoms, "atom%u", i);
    return atoms->len ? context_format(ctx, "LRNN_IDS(%s)", join_items(ctx, atoms, ", ")) : "NULL";
}

static void emit_result(join_printer *p, nesting at) {
    context *ctx = p->e->ctx;
    const clause *c = p->clause;
    const rule *r = c->rule;
    const char *failure = c->target
                              ? context_format(ctx, "lrnn_insert(db, %s, %s) == LRNN_NONE", relation_of(p, c->target),
                                               key_of(p, c->target_terms, c->target->arity, UINT64_MAX))
                              : context_format(ctx, "%s!lrnn_derive(db, %s, %s, %s)", c->seen ? is_unseen(p) : "",
                                               hole(ctx, rule_id(p->e, r)),
                                               key_of(p, r->head.terms, r->head.arity, UINT64_MAX), visible_atoms(p));
    emit_if(p, failure, give_up(p));
    if (at.done)
        emit_line(&p->body, "%s;", at.done);
}

static const char *name_of_join(const join_printer *p, const char *suffix) {
    const clause *c = p->clause;
    const char *verb = !c->target ? "ground" : c->target->asked ? "ask" : "extend_domain";
    return context_format(p->e->ctx, "%s_%s%s", verb, rule_word(p->e, c->rule), suffix);
}

/* Adds a function for the steps from `s` on, and returns the expression that calls it. */
static const char *add_part(const join_printer *caller, const step *s, bool is_in_search) {
    static const char *const parameters[] = {"lrnn_database *db", "const uint32_t *site", "uint32_t *match", NULL};
    static const function_type part_type = {"bool", parameters};
    emitter *e = caller->e;
    const guint number = e->join_parts->len;
    g_ptr_array_add(e->join_parts, NULL);
    join_printer p = {e, caller->clause, new_code(e->ctx, 1), caller->is_read, .open_loops = caller->open_loops};
    emit_steps(&p, s, (nesting){"return false", is_in_search ? "return true" : NULL});
    emit_line(&p.body, "return false;");
    g_ptr_array_index(e->join_parts, number) =
        add_function(e->functions, &part_type, name_of_join(&p, "_part"), rule_comment(e, p.clause->rule), &p.body);
    return context_format(e->ctx, "join_part(db, %s, match)", hole(e->ctx, context_format(e->ctx, "%u", number)));
}

static void emit_steps(join_printer *p, const step *s, nesting at) {
    for (;; s = s->next) {
        const bool is_check = s->kind == STEP_PROBE || s->kind == STEP_TEST;
        if (p->clause->is_in_parts && p->steps_in_part >= (is_check ? MOST_STEPS_IN_PART : 1)) {
            emit_if(p, add_part(p, s, at.done != NULL), at.done ? at.done : "return true");
            return;
        }
        p->steps_in_part++;
        if (s->demand)
            emit_if(p,
                    context_format(p->e->ctx, "!lrnn_demand(db, %s, %s)", relation_of(p, s->demand),
                                   key_of(p, s->goal->terms, s->goal->arity, s->demand->bound)),
                    give_up(p));
        if (!is_check)
            break;
        (s->kind == STEP_PROBE ? emit_probe : emit_test)(p, s, at);
    }
    if (s->kind == STEP_EMIT)
        emit_result(p, at);
    else
        emit_loop(p, s, at);
}

function_call *add_join(emitter *e, const clause *c) {
    static const char *const parameters[] = {"lrnn_database *db", "const uint32_t *site", NULL};
    static const function_type join_type = {"void", parameters};
    const rule *r = c->rule;
    join_printer p = {.e = e, .clause = c, .is_read = context_new(e->ctx, bool, r->variable_count)};
    if (c->is_in_parts) {
        p.body = new_code(e->ctx, 1);
        emit_line(&p.body, "uint32_t match[%u];", r->variable_count + r->body_count + 1);
        emit_line(&p.body, "%s;", add_part(&p, c->first, false));
    } else {
        /* The first printing finds out which variables need a name. */
        for (int printing = 0; printing < 2; printing++) {
            p.body = new_code(e->ctx, 1);
            p.locals = 0;
            emit_steps(&p, c->first, (nesting){"return", NULL});
        }
    }
    return add_function(e->functions, &join_type, name_of_join(&p, ""), rule_comment(e, r), &p.body);
}

void emit_joins(emitter *e) {
    static const char dispatcher[] = "static bool join_part(lrnn_database *db, uint32_t part, uint32_t *match)";
    if (e->join_parts->len)
        emit_line(&e->out, "/* Goes on with a long join: see lrnn_join_part. */\n%s;\n", dispatcher);
    emit_functions(&e->out, e->functions);
    if (e->join_parts->len == 0)
        return;
    GPtrArray *rows = context_list(e->ctx);
    FOR_EACH (function_call, call, e->join_parts) {
        add_row(e, rows, NULL, FIELDS({"join", function_name(call)}, {"site", site_of(e->functions, call)}));
    }
    emit_rows(e, "lrnn_join_part", "join_parts", rows);
    emit_open(&e->out, "%s", dispatcher);
    emit_line(&e->out, "return join_parts[part].join(db, join_parts[part].site, match);");
    emit_close(&e->out, "\n");
}
