/* Lets rules of one form share a function, so that the C grows with the forms of rules and not with their number.
 *
 * Before anything is printed, each use of a function spells its form: all of its IR but the operands, which are the ids
 * of relations, stages, weights and so on. Uses with the same spelling share one function, which is printed once. It
 * reads from `site` the operands in which they differ. So `h(X) :- a(X).` and `h(Y) :- b(Y).` become
 *
 *     static void ground_scan1(lrnn_database *db, const uint32_t *site) { ... db->relations[site[0]] ... }
 *     {.join = ground_scan1, .site = LRNN_IDS(REL_a, RULE_h_1)}, {.join = ground_scan1, .site = LRNN_IDS(REL_b, ...)}
 *
 * A shared function is named by the words of its form. One that serves a single rule is named after that rule. */
#include "emit/emit.h"

#include <string.h>

enum { MOST_COMMENTS = 3, LONGEST_NAME = 48 };

typedef struct {
    const void *field;
    const char *text;
    bool is_number;
} operand;

typedef struct form {
    const char *name, *words;
    GPtrArray *uses;
    GArray *site;      /* of guint: which operand each element holds */
    GHashTable *texts; /* while it is printed: of each operand, by the first use's field */
} form;

/* ---- Spelling a form ---- */

function_use *begin_use(emitter *e, function_use use) {
    use.operands = context_array(e->ctx, sizeof(operand));
    use.spelling = g_string_new(use.type->prefix);
    use.words = g_string_new(use.type->prefix);
    use.operand_at = g_hash_table_new(NULL, NULL);
    return memcpy(context_new(e->ctx, function_use, 1), &use, sizeof use);
}

void spell(function_use *use, const char *format, ...) {
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    const int length = g_vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    g_assert(length < (int)sizeof text);
    g_string_append_len(g_string_append_c(use->spelling, ' '), text, length);
}

/* A field that is met twice is one operand, so it must be met twice in the same places by every use of the form. */
static void spell_operand(function_use *use, operand found) {
    const guint earlier = GPOINTER_TO_UINT(g_hash_table_lookup(use->operand_at, found.field));
    if (earlier) {
        spell(use, "=%u", earlier);
        return;
    }
    g_string_append_c(use->spelling, '?');
    g_array_append_val(use->operands, found);
    g_hash_table_insert(use->operand_at, (void *)found.field, GUINT_TO_POINTER(use->operands->len));
}

void spell_id(function_use *use, const void *at, const char *id) {
    spell_operand(use, (operand){at, id, false});
}

void spell_number(emitter *e, function_use *use, const double *at) {
    spell_operand(use, (operand){at, c_double(e->ctx, *at), true});
}

void add_word(function_use *use, const char *word) {
    if (use->words->len < LONGEST_NAME)
        g_string_append(g_string_append_c(use->words, '_'), word);
}

function_use *end_use(emitter *e, function_use *use) {
    use->form = g_hash_table_lookup(e->forms, use->spelling->str);
    if (use->form) {
        g_string_free(use->spelling, true);
        g_string_free(use->words, true);
    } else {
        use->form = context_new(e->ctx, form, 1);
        *use->form = (form){.words = context_take(e->ctx, use->words),
                            .uses = context_list(e->ctx),
                            .site = context_array(e->ctx, sizeof(guint))};
        g_hash_table_insert(e->forms, (char *)context_take(e->ctx, use->spelling), use->form);
        g_ptr_array_add(e->unprinted, use->form);
    }
    g_hash_table_unref(use->operand_at);
    g_ptr_array_add(use->form->uses, use);
    return use;
}

/* ---- Sites ---- */

static const operand *operand_of(const function_use *use, guint number) {
    return &g_array_index(use->operands, operand, number);
}

static bool differs_among_uses(const form *f, guint number) {
    const char *first = operand_of(f->uses->pdata[0], number)->text;
    FOR_EACH (function_use, use, f->uses) {
        if (!g_str_equal(operand_of(use, number)->text, first))
            return true;
    }
    return false;
}

static bool are_always_equal(const form *f, guint one, guint other) {
    FOR_EACH (function_use, use, f->uses) {
        const operand *a = operand_of(use, one), *b = operand_of(use, other);
        if (a->is_number != b->is_number || !g_str_equal(a->text, b->text))
            return false;
    }
    return true;
}

static const char *place_operand(context *ctx, form *f, guint number) {
    const operand *own = operand_of(f->uses->pdata[0], number);
    if (!differs_among_uses(f, number))
        return own->text;
    guint element = 0;
    while (element < f->site->len && !are_always_equal(f, number, g_array_index(f->site, guint, element)))
        element++;
    if (element == f->site->len)
        g_array_append_val(f->site, number);
    return context_format(ctx, own->is_number ? "numbers[site[%u]]" : "site[%u]", element);
}

const char *operand_text(const function_use *first, const void *at) {
    const char *text = g_hash_table_lookup(first->form->texts, at);
    g_assert(text); /* or its printer and its speller disagree */
    return text;
}

/* Lists read best in place, but C compilers take quadratic time to compare many compound literals. */
const char *id_list(emitter *e, const GPtrArray *ids) {
    enum { MOST_IN_PLACE = 256 };
    const char *key = join_items(e->ctx, ids, ", "), *list = g_hash_table_lookup(e->pooled_at, key);
    if (e->id_list_count++ < MOST_IN_PLACE)
        return context_format(e->ctx, "LRNN_IDS(%s)", key);
    if (!list) {
        list = context_format(e->ctx, "pooled_ids + %u", e->pooled_ids->len);
        g_hash_table_insert(e->pooled_at, (char *)key, (char *)list);
        g_ptr_array_extend(e->pooled_ids, (GPtrArray *)ids, NULL, NULL);
    }
    return list;
}

const char *site_of(emitter *e, const function_use *use) {
    if (!use || use->form->site->len == 0)
        return NULL;
    GPtrArray *elements = context_list(e->ctx);
    for (guint i = 0; i < use->form->site->len; i++) {
        const operand *own = operand_of(use, g_array_index(use->form->site, guint, i));
        g_ptr_array_add(elements, (char *)(own->is_number ? c_count(e->ctx, e->numbers->len) : own->text));
        if (own->is_number)
            g_ptr_array_add(e->numbers, (char *)own->text);
    }
    return id_list(e, elements);
}

/* ---- Printing ---- */

const char *function_name(const function_use *use) {
    return use ? use->form->name : NULL;
}

static void emit_comment(emitter *e, const function_use *use) {
    context *ctx = e->ctx;
    const char *user = use->rule
                           ? context_format(ctx, "%s  %s", short_place(ctx, use->rule->span, false), use->rule->text)
                           : context_format(ctx, "%s/%u", use->predicate->name, use->predicate->arity);
    if (!use->type->print_formula) {
        emit_line(&e->out, "/* %s */", c_comment(ctx, user));
        return;
    }
    GString *formula = new_code(ctx).text;
    use->type->print_formula(formula, e, use);
    emit_line(&e->out, "/* %s\n *     %s */", c_comment(ctx, user), c_comment(ctx, formula->str));
}

/* Names the first few rules or predicates that use the form, and returns how many do. */
static guint emit_users(emitter *e, const form *f) {
    g_autoptr(GHashTable) users = g_hash_table_new(NULL, NULL);
    FOR_EACH (function_use, use, f->uses) {
        void *user = use->rule ? g_ptr_array_index(e->t->prog->rules, use->rule->id) : (void *)use->predicate;
        if (g_hash_table_add(users, user) && g_hash_table_size(users) <= MOST_COMMENTS)
            emit_comment(e, use);
    }
    if (g_hash_table_size(users) > MOST_COMMENTS)
        emit_line(&e->out, "/* ... and %u more of this form. */", g_hash_table_size(users) - MOST_COMMENTS);
    return g_hash_table_size(users);
}

void emit_functions(emitter *e) {
    FOR_EACH (form, f, e->unprinted) {
        const function_use *first = f->uses->pdata[0];
        const function_type *type = first->type;
        f->texts = g_hash_table_new(NULL, NULL);
        for (guint i = 0; i < first->operands->len; i++)
            g_hash_table_insert(f->texts, (void *)operand_of(first, i)->field, (char *)place_operand(e->ctx, f, i));
        const bool is_shared = emit_users(e, f) > 1;
        const char *user = first->rule ? rule_word(e, first->rule) : c_word(e->ctx, first->predicate->name);
        f->name = unique_name(e->ctx, e->taken_names,
                              is_shared ? f->words : context_format(e->ctx, "%s_%s", type->prefix, user));
        emit_open(&e->out, "static %s %s(%s)", type->result, f->name, type->parameters);
        type->print_body(e, first);
        emit_close(&e->out, "\n");
        g_hash_table_unref(f->texts);
    }
    g_ptr_array_set_size(e->unprinted, 0);
}
