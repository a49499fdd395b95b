/* Replaces each metarule with its instances: a rule for each way to give its metavariables predicates and constants.
 *
 *     #for P, Q: P(X) :- Q(X,Y).      may become      popular(X) :- friend(X,Y).   popular(X) :- buys(X,Y).
 *
 * Two arguments have the same type if some constant of an example stands at both, or if both have the type of a third.
 * An instance fits if each variable has one type. What the data does not hold, it does not limit. */
#include "front/expand.h"
#include "front/print.h"

/* ---- Marking ---- */

static bool is_open_here(const binding *b, const char *name) {
    while (b && !(b->binder->kind == PIECE_OPEN && g_str_equal(b->binder->name, name)))
        b = b->outer;
    return b;
}

static bool mark_node(syntax_tree *tree, context *ctx, ast_node *node, const binding *bindings) {
    if (node->kind == AST_NAME && !node->is_quoted && !(node->marks & MARK_SPECIAL) &&
        is_open_here(bindings, node->text)) {
        node->text = context_format(ctx, "#%s", node->text);
        node->is_capitalised = false;
        node->is_open = true;
        g_hash_table_add(tree->metavariables, (void *)node->text);
    }
    bool has_open = node->is_open;
    AST_EACH (child, node->children)
        has_open |= mark_node(tree, ctx, child, bindings);
    return has_open;
}

void mark_metarules(syntax_tree *tree, expander *x, const GPtrArray *statements) {
    for (guint i = 0; x->stretches && i < statements->len; i++) {
        ast_statement *statement = statements->pdata[i];
        if (statement->kind == STATEMENT_IMPORT || statement->kind == STATEMENT_BROKEN)
            continue;
        const binding *bindings = bindings_at(x->stretches, statement->span.start);
        statement->is_metarule = statement->head && mark_node(tree, x->ctx, statement->head, bindings);
        AST_EACH (item, statement->items)
            statement->is_metarule |= mark_node(tree, x->ctx, item, bindings);
        if (statement->is_metarule && statement->kind != STATEMENT_RULE)
            report_error(x->ctx, statement->span, "a metavariable can stand only in a rule with a body");
    }
}

/* ---- What metavariables range over ---- */

typedef struct {
    const char *name;
    uint32_t arity;
    const listed_atoms *atoms; /* NULL if the data has none */
    uint32_t first_column;
    bool can_be_head;
} choice;

typedef struct {
    expander *x;
    survey *data;
    GArray *choices;
    GArray *types;         /* of uint32_t: for each column, another of its type, or itself */
    GPtrArray *statements; /* NULL in a dry run */

    /* Of the metarule under way. */
    const ast_statement *metarule;
    GPtrArray *atoms;   /* of ast_node, the head first */
    GHashTable *values; /* of metavariables: a name. Of variables: a type, plus 1 */
    GPtrArray *trail;   /* the keys of `values`, in the order that they were set */
} instantiator;

/* A "column" is one argument of one predicate of the data. Its type is the least column that is united with it. */
static uint32_t type_of(const instantiator *in, uint32_t column) {
    while (word_at(in->types, column) != column)
        column = word_at(in->types, column);
    return column;
}

/* `objects` numbers each constant of each example, and `homes` has the first column that held it. */
static void unite_types(instantiator *in, const choice *c, lrnn_names *objects, GArray *homes) {
    FOR_EACH_VALUE (uint32_t, tuple, c->atoms->tuples) {
        uint32_t words[MOST_TUPLE_WORDS];
        read_words(words, &in->data->tuples, tuple);
        for (uint32_t i = 0, column = c->first_column; i < c->arity; i++, column++) {
            const uint32_t object = intern_words(in->data, objects, (uint32_t[]){words[0], words[1 + i]}, 2);
            if (object == homes->len)
                g_array_append_val(homes, column);
            const uint32_t ours = type_of(in, column), theirs = type_of(in, word_at(homes, object));
            g_array_index(in->types, uint32_t, MAX(ours, theirs)) = MIN(ours, theirs);
        }
    }
}

static void add_listed(instantiator *in, const GPtrArray *lists, lrnn_names *objects, GArray *homes) {
    FOR_EACH (const listed_atoms, atoms, lists) {
        if (!atoms->labels && find_queries(in->data, atoms->name, atoms->arity))
            continue;
        const choice c = {atoms->name, atoms->arity, atoms, in->types->len, atoms->labels != NULL};
        for (uint32_t column = c.first_column; column < c.first_column + c.arity; column++)
            g_array_append_val(in->types, column);
        unite_types(in, &c, objects, homes);
        g_array_append_val(in->choices, c);
    }
}

/* NULL unless it is a rule or a fact, with an atom as its head. */
static const ast_node *defined_atom(const ast_statement *statement) {
    const bool defines = statement->kind == STATEMENT_RULE || statement->kind == STATEMENT_FACT;
    return defines && head_atom(statement)->kind == AST_NAME ? head_atom(statement) : NULL;
}

/* The data's predicates, those that the template's other statements define, and the invented ones. */
static void list_choices(instantiator *in, const syntax_tree *tree) {
    context *ctx = in->x->ctx;
    lrnn_names objects = {0};
    GArray *homes = context_array(ctx, sizeof(uint32_t));
    add_listed(in, in->data->facts, &objects, homes);
    add_listed(in, in->data->queries, &objects, homes);
    lrnn_names_free(&in->data->heap, &objects);
    GHashTable *defined = context_map(ctx);
    uint64_t open_arities = 0;
    FOR_EACH (const ast_statement, statement, tree->statements) {
        const ast_node *head = defined_atom(statement);
        if (!head)
            continue;
        const choice c = {.name = head->text, .arity = head->children.count};
        if (head->is_open)
            open_arities |= (uint64_t)(c.arity < 64) << c.arity % 64;
        else if (!find_facts(in->data, c.name, c.arity) && !find_queries(in->data, c.name, c.arity) &&
                 g_hash_table_add(defined, (void *)predicate_key(ctx, c.name, c.arity)))
            g_array_append_val(in->choices, c);
    }
    for (uint32_t number = 1; number <= tree->invented; number++) {
        choice c = {invented_name(in->data, defined, number), .can_be_head = true};
        for (; c.arity < 64; c.arity++)
            if (open_arities >> c.arity & 1)
                g_array_append_val(in->choices, c);
    }
}

/* ---- Instances ---- */

/* Whether its children are terms. */
static bool is_operation(const ast_node *node) {
    return node->kind == AST_COMPARISON || node->kind == AST_ARITHMETIC;
}

static void find_atoms(GPtrArray *atoms, const ast_node *node) {
    if (node->kind == AST_NAME && (node->is_quoted || !is_function_name(node->text)))
        g_ptr_array_add(atoms, (void *)node);
    else if (node->kind == AST_BRACES || node->kind == AST_SELECTION)
        find_atoms(atoms, node->children.last);
    else if (node->kind != AST_SETTING)
        AST_EACH (child, node->children)
            if (child->kind != AST_NAME || !is_operation(node))
                find_atoms(atoms, child);
}

static void bind_value(instantiator *in, const char *key, const void *value) {
    g_hash_table_insert(in->values, (void *)key, (void *)value);
    g_ptr_array_add(in->trail, (void *)key);
}

static void unbind_to(instantiator *in, guint length) {
    while (in->trail->len > length)
        g_hash_table_remove(in->values, g_ptr_array_remove_index(in->trail, in->trail->len - 1));
}

static ast_node *fill_node(const instantiator *in, const ast_node *node, bool is_term) {
    ast_node *copy = context_new(in->x->ctx, ast_node, 1);
    *copy = *node;
    copy->next = NULL;
    if (node->is_open) {
        copy->text = g_hash_table_lookup(in->values, node->text);
        copy->is_open = false;
        copy->is_quoted = is_term ? *quote_of(copy->text, LRNN_CONSTANT)
                                  : *quote_of(copy->text, LRNN_DATA_PREDICATE) || is_reserved_word(copy->text) ||
                                        (!node->has_parentheses && !g_ascii_isalpha(*copy->text));
    }
    copy->children = (ast_list){0};
    const bool has_terms = g_ptr_array_find(in->atoms, node, NULL);
    AST_EACH (child, node->children)
        copy->children = ast_append(copy->children, fill_node(in, child, is_term || has_terms));
    return copy;
}

static const char *value_of(const instantiator *in, const ast_node *node) {
    return node->is_open ? g_hash_table_lookup(in->values, node->text) : node->text;
}

static bool is_same_atom(const instantiator *in, const ast_node *a, const ast_node *b) {
    bool is_same = a->children.count == b->children.count && g_str_equal(value_of(in, a), value_of(in, b));
    for (a = a->children.first, b = b->children.first; is_same && a; a = a->next, b = b->next)
        is_same = a->kind == AST_NAME && b->kind == AST_NAME && g_str_equal(value_of(in, a), value_of(in, b));
    return is_same;
}

/* A rule that needs its own head derives nothing, and one that negates its own predicate has no meaning. */
static bool is_circular(const instantiator *in) {
    const ast_node *head = in->atoms->pdata[0];
    for (guint i = 1; i < in->atoms->len; i++) {
        const ast_node *atom = in->atoms->pdata[i];
        if (is_same_atom(in, head, atom) || (atom->marks & MARK_NOT && atom->children.count == head->children.count &&
                                             g_str_equal(value_of(in, head), value_of(in, atom))))
            return true;
    }
    return false;
}

static bool has_all_values(const instantiator *in) {
    FOR_EACH (const ast_node, atom, in->atoms)
        AST_EACH (argument, atom->children)
            if (argument->is_open && !value_of(in, argument))
                return false;
    return true;
}

static bool add_instance(instantiator *in) {
    if (!has_all_values(in) || is_circular(in))
        return true;
    if (++in->x->repeat_count > MAX_REPEATS) {
        report_error(in->x->ctx, in->metarule->span, "with this metarule, the schemas pass the limit of %d repeats",
                     MAX_REPEATS);
        report_note(in->x->ctx, NOWHERE, "'lrnnc learn' searches among the instances without writing them out");
        return false;
    }
    if (!in->statements)
        return true;
    ast_statement *instance = context_new(in->x->ctx, ast_statement, 1);
    *instance = (ast_statement){STATEMENT_RULE, in->metarule->span, fill_node(in, in->metarule->head, false),
                                .settings = in->metarule->settings};
    AST_EACH (item, in->metarule->items)
        instance->items = ast_append(instance->items, fill_node(in, item, false));
    g_ptr_array_add(in->statements, instance);
    return true;
}

static bool fit_variables(instantiator *in, const ast_node *atom, const choice *c) {
    uint32_t column = c->first_column;
    AST_EACH (argument, atom->children) {
        const void *type = GUINT_TO_POINTER(type_of(in, column++) + 1);
        if (!is_variable(argument) || g_str_equal(argument->text, "_"))
            continue;
        if (!g_hash_table_contains(in->values, argument->text))
            bind_value(in, argument->text, type);
        else if (g_hash_table_lookup(in->values, argument->text) != type)
            return false;
    }
    return true;
}

/* The constants at one argument, sorted by spelling. */
static const GPtrArray *constants_at(instantiator *in, const choice *c, uint32_t position) {
    const char *question = context_format(in->x->ctx, "column %u", c->first_column + position);
    GPtrArray *names = g_hash_table_lookup(in->x->answers, question);
    if (names)
        return names;
    GHashTable *seen = context_map(in->x->ctx);
    names = context_list(in->x->ctx);
    FOR_EACH_VALUE (uint32_t, tuple, c->atoms->tuples) {
        uint32_t words[MOST_TUPLE_WORDS];
        read_words(words, &in->data->tuples, tuple);
        const char *name = constant_name(in->data, words[1 + position]);
        if (g_hash_table_add(seen, (void *)name))
            g_ptr_array_add(names, (void *)name);
    }
    g_ptr_array_sort(names, compare_texts);
    g_hash_table_insert(in->x->answers, (void *)question, names);
    return names;
}

static bool choose_from(instantiator *in, guint index);

static bool choose_constants(instantiator *in, guint index, const choice *c, const ast_node *argument,
                             uint32_t position) {
    for (; argument && !argument->is_open; argument = argument->next)
        position++;
    if (!argument)
        return choose_from(in, index + 1);
    const GPtrArray *names = constants_at(in, c, position);
    const char *chosen = value_of(in, argument);
    const guint mark = in->trail->len;
    for (guint i = 0; i < names->len; i++, unbind_to(in, mark)) {
        if (!take_steps(in->x, in->metarule->span, 1))
            return false;
        if (!chosen)
            bind_value(in, argument->text, names->pdata[i]);
        if ((!chosen || chosen == names->pdata[i]) && !choose_constants(in, index, c, argument->next, position + 1))
            return false;
    }
    return true;
}

/* Goes through the choices for the atoms from this one on. False after an error. */
static bool choose_from(instantiator *in, guint index) {
    if (index == in->atoms->len)
        return add_instance(in);
    const ast_node *atom = in->atoms->pdata[index];
    const char *name = value_of(in, atom);
    const guint mark = in->trail->len;
    bool is_known = false;
    for (guint i = 0; i < in->choices->len && !(atom->marks & MARK_SPECIAL); i++, unbind_to(in, mark)) {
        const choice *c = &g_array_index(in->choices, choice, i);
        if (!take_steps(in->x, in->metarule->span, 1))
            return false;
        if (c->arity != atom->children.count || (name ? !g_str_equal(name, c->name) : index == 0 && !c->can_be_head))
            continue;
        is_known = true;
        if (!name)
            bind_value(in, atom->text, c->name);
        if (c->atoms && !fit_variables(in, atom, c))
            continue;
        if (c->atoms ? !choose_constants(in, index, c, atom->children.first, 0) : !choose_from(in, index + 1))
            return false;
    }
    return is_known || atom->is_open || choose_from(in, index + 1);
}

static bool instantiate(instantiator *in, const ast_statement *metarule) {
    in->metarule = metarule;
    g_ptr_array_set_size(in->atoms, 0);
    g_ptr_array_add(in->atoms, (void *)defined_atom(metarule));
    AST_EACH (item, metarule->items)
        find_atoms(in->atoms, item);
    if (!in->atoms->pdata[0] || in->atoms->len > MAX_BODY_LENGTH + 1) {
        report_error(in->x->ctx, metarule->span, "a metarule has an atom as its head, and at most %d literals",
                     MAX_BODY_LENGTH);
        return false;
    }
    const uint64_t before = in->x->repeat_count;
    if (!choose_from(in, 0))
        return false;
    if (in->statements && in->x->repeat_count == before)
        report_warning(in->x->ctx, WARN_NO_EFFECT, metarule->span, "nothing in the data fits this metarule");
    return true;
}

static bool instantiate_all(instantiator *in, const GPtrArray *written) {
    FOR_EACH (const ast_statement, statement, written) {
        if (statement->is_metarule && !instantiate(in, statement))
            return false;
        if (!statement->is_metarule && in->statements)
            g_ptr_array_add(in->statements, (void *)statement);
    }
    return true;
}

bool instantiate_metarules(syntax_tree *tree, expander *x) {
    context *ctx = x->ctx;
    const ast_statement *first = NULL;
    FOR_EACH (const ast_statement, statement, tree->statements)
        first = !first && statement->is_metarule ? statement : first;
    if (!first)
        return true;
    if (!x->options->data)
        report_error(ctx, first->span, "a metarule needs a sample of the data, with its queries: give --data");
    instantiator in = {.x = x, .data = error_count(ctx) == 0 ? survey_task(ctx, x->options->data, NULL) : NULL};
    if (!in.data)
        return false;
    in.choices = context_array(ctx, sizeof(choice));
    in.types = context_array(ctx, sizeof(uint32_t));
    in.atoms = context_list(ctx);
    in.values = context_map(ctx);
    in.trail = context_list(ctx);
    list_choices(&in, tree);
    /* A dry run comes first, so that too many instances are refused before they take any memory. */
    const uint64_t repeats = x->repeat_count, steps = x->step_count;
    if (!instantiate_all(&in, tree->statements))
        return false;
    x->repeat_count = repeats;
    x->step_count = steps;
    in.statements = context_list(ctx);
    instantiate_all(&in, tree->statements);
    tree->statements = in.statements;
    return true;
}
