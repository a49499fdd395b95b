/* Turns a syntax tree into a checked program: check_template lists the steps.
 *
 * A faulty statement is left out, so that the rest can still be checked. The predicates that it may have defined are
 * "doubtful" from then on, and draw no further messages. */
#include "front/checker.h"

#include <string.h>

/* ---- Statements ---- */

void report_dropped(checker *c, span where, const char *message) {
    if (c->is_native)
        report_error(c->ctx, where, "%s", message);
    else
        report_warning(c->ctx, WARN_NO_EFFECT, where, "%s", message);
}

/* The first statement may give the preset and training options. A later list can only agree with the preset. */
static void choose_preset(checker *c, const syntax_tree *tree) {
    const char *name = c->options->preset;
    FOR_EACH (const ast_statement, statement, tree->statements) {
        if (statement->kind != STATEMENT_SETTINGS)
            continue;
        settings alone = {0};
        read_settings(&alone, c, statement->settings, statement_at == 0 ? FOR_TEMPLATE : FOR_LATER_LIST);
        if (alone.written.answer_sets)
            c->prog->averages_sets = g_strcmp0(alone.written.answer_sets->children.first->text, "avg") == 0;
        const ast_node *stated = alone.written.preset;
        if (!stated || c->options->preset)
            continue;
        if (statement_at == 0)
            name = stated->children.first->text;
        else if (g_strcmp0(name ? name : c->is_native ? "fuzzy" : NULL, stated->children.first->text) != 0)
            report_error(c->ctx, stated->span, "only the first statement can set the preset; move this there");
    }
    if (!name && !c->is_native) {
        report_error(c->ctx, context_mention(c->ctx, tree->path, 0),
                     "no preset: give --preset P, or begin the template with [preset=P]");
        report_note(c->ctx, NOWHERE,
                    "P is 'fuzzy' for the paper's neurons, 'tanh' for NeuraLogic's command line, or 'linear' for "
                    "PyNeuraLogic");
    }
    if (!name || !find_preset(&c->prog->preset, name))
        c->prog->preset = !name && c->is_native ? PRESET_FUZZY : PRESET_LINEAR;
}

static void define_weights_in(checker *c, const ast_node *node, weight_use use) {
    if (node->value)
        define_named_weight(c, node->value, use);
    AST_EACH (child, node->children)
        define_weights_in(c, child, use);
}

/* Rules come first, then facts, then offsets: that is the order in which NeuraLogic meets a name. */
static void define_named_weights(checker *c, const syntax_tree *tree, ast_statement_kind kind) {
    FOR_EACH (const ast_statement, statement, tree->statements) {
        if (statement->kind != kind)
            continue;
        settings said = {0};
        if (is_rule(statement))
            read_settings(&said, c, statement->settings, FOR_RULE);
        define_weights_in(c, statement->head, (weight_use){.is_head = true, .is_fixed = said.is_fixed});
        AST_EACH (item, statement->items)
            define_weights_in(c, item, (weight_use){.is_fixed = said.is_fixed});
        if (statement->offset)
            define_named_weight(c, statement->offset, (weight_use){0});
        if (kind == STATEMENT_DECLARATION)
            AST_EACH (setting, statement->settings)
                define_weights_in(c, setting, (weight_use){0});
    }
}

/* What a statement with a syntax error was to define is not known, so every word before its neck is in doubt. */
static void doubt_words(checker *c, span broken) {
    char *text = (char *)context_text(c->ctx, broken), *rest = NULL;
    char *neck = strstr(text, ":-");
    if (neck)
        *neck = '\0';
    static const char separators[] = " \t\r\n()[]{}<>,.:/*@'\"";
    for (char *word = strtok_r(text, separators, &rest); word; word = strtok_r(NULL, separators, &rest))
        g_hash_table_add(c->doubtful, word);
}

static void note_definition(checker *c, const ast_statement *statement) {
    if (statement->kind == STATEMENT_BROKEN)
        doubt_words(c, statement->span);
    const ast_node *head = head_atom(statement);
    if (!head || head->kind != AST_NAME || !is_function_name(head->text))
        return;
    const uint32_t arity = head->has_arity ? head->arity : head->children.count;
    g_hash_table_add(c->defined, (void *)predicate_key(c->ctx, head->text, arity));
}

static void read_statements(checker *c, const syntax_tree *tree) {
    FOR_EACH (const ast_statement, statement, tree->statements)
        note_definition(c, statement);
    define_named_weights(c, tree, STATEMENT_RULE);
    define_named_weights(c, tree, STATEMENT_FACT);
    define_named_weights(c, tree, STATEMENT_DECLARATION);
    FOR_EACH (const ast_statement, statement, tree->statements) {
        if (is_rule(statement))
            read_rule(c, statement);
        else if (statement->kind == STATEMENT_FACT)
            read_fact(c, statement);
        else if (statement->kind == STATEMENT_LIST)
            report_dropped(c, statement->span,
                           "a list of atoms states nothing in a template; end each fact with a full stop");
    }
    FOR_EACH (const ast_statement, statement, tree->statements)
        if (statement->kind == STATEMENT_DECLARATION)
            read_declaration(c, statement);
}

/* ---- The sample of --data: it gives inputs their shapes, and shows where template and data miss each other ---- */

static bool is_defined(const checker *c, const predicate *p) {
    (void)c;
    return !is_input(p);
}

static bool is_missing(const checker *c, const predicate *p) {
    return is_input(p) && !notes_of(c, p)->sampled.shape.rows && !is_doubtful(c, p);
}

static void warn_of_missing(checker *c, const survey *sample, const predicate *p) {
    lrnn_nearest nearest = {.wanted = p->name, .wanted_arity = p->arity};
    if (warning_is_shown(c->ctx, WARN_MISSING_PREDICATE)) {
        consider_sampled(&nearest, sample);
        consider_predicates(&nearest, c, is_defined);
    }
    report_warning(c->ctx, WARN_MISSING_PREDICATE, p->span, "no rule defines '%s/%u', and no example supplies it%s",
                   p->name, p->arity, suggest_predicate(c->ctx, &nearest));
}

static void warn_of_unread(checker *c, const listed_atoms *unread) {
    lrnn_nearest nearest = {.wanted = unread->name, .wanted_arity = unread->arity};
    if (warning_is_shown(c->ctx, WARN_UNREAD_PREDICATE))
        consider_predicates(&nearest, c, is_missing);
    report_warning(c->ctx, WARN_UNREAD_PREDICATE, unread->shaped, "no rule reads '%s/%u'%s", unread->name,
                   unread->arity, suggest_predicate(c->ctx, &nearest));
    if (is_function_name(unread->name))
        report_note(c->ctx, NOWHERE, "in a body, '%s(a)' calls the function, unless the template declares '%s/%u []'",
                    unread->name, unread->name, unread->arity);
}

/* Surveys it unless that is done. False if it cannot be read. */
static bool read_sample(checker *c, const survey *surveyed) {
    const bool is_whole = error_count(c->ctx) == 0;
    const survey *sample = surveyed ? surveyed : survey_sample(c->ctx, c->options->data, false);
    if (!sample)
        return false;
    FOR_EACH (const listed_atoms, supplied, sample->facts) {
        const predicate *p = find_predicate(c, supplied->name, supplied->arity);
        if (p)
            notes_of(c, p)->sampled = (shape_source){supplied->shape, supplied->shaped};
    }
    if (!is_whole)
        return true;
    FOR_EACH (const predicate, p, c->prog->predicates)
        if (is_missing(c, p))
            warn_of_missing(c, sample, p);
    FOR_EACH (const listed_atoms, supplied, sample->facts)
        if (!supplied->is_asked_about && !find_predicate(c, supplied->name, supplied->arity))
            warn_of_unread(c, supplied);
    return true;
}

/* ---- The steps ---- */

static checker new_checker(context *ctx, const syntax_tree *tree, const front_options *options) {
    program *prog = context_new(ctx, program, 1);
    *prog = (program){
        .name = context_own(ctx, g_path_get_basename(tree->path), g_free),
        .predicates = context_list(ctx),
        .rules = context_list(ctx),
        .weights = context_list(ctx),
        .constants = context_list(ctx),
        .listing = context_array(ctx, sizeof(listing_piece)),
        .options = context_list(ctx),
    };
    return (checker){
        .ctx = ctx,
        .options = options,
        .prog = prog,
        .is_native = g_str_has_suffix(tree->path, ".lrnn"),
        .predicates = context_map(ctx),
        .notes = context_list(ctx),
        .defined = context_map(ctx),
        .doubtful = context_map(ctx),
        .constants = context_map(ctx),
        .typings = context_map(ctx),
        .variable_numbers = context_map(ctx),
        .statements = context_map(ctx),
        .named = context_map(ctx),
        .name_counts = context_map(ctx),
        .variables = context_array(ctx, sizeof(variable)),
        .literals = context_array(ctx, sizeof(literal)),
        .aggregates = context_list(ctx),
        .kept = context_array(ctx, sizeof(kept_statement)),
    };
}

program *check_template(context *ctx, const syntax_tree *tree, const front_options *options) {
    checker c = new_checker(ctx, tree, options);
    choose_preset(&c, tree);
    read_statements(&c, tree);
    if (tree->lacks_import)
        return NULL;
    if (c.prog->predicates->len == 0 && error_count(ctx) == 0)
        report_error(ctx, context_mention(ctx, tree->path, 0), "the template has no rule and no fact");
    settle_predicates(&c);
    if (options->data && !read_sample(&c, tree->sample))
        return NULL;
    infer_shapes(&c);
    lint_program(&c);
    if (error_count(ctx) > 0)
        return NULL;
    g_assert_cmpstr(verify_program(c.prog), ==, NULL);
    write_listing(&c);
    write_signature(&c);
    return c.prog;
}
