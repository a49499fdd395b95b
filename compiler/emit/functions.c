#include "emit/emit.h"

#include "logic/build.h"

#include <string.h>

/* Each stands at both ends of what it marks. An alias is "number:name". Nothing from a template has these bytes. */
enum { MARK_HOLE = 1, MARK_NUMBER, MARK_ALIAS };
static const char marks[] = {MARK_HOLE, MARK_NUMBER, MARK_ALIAS, 0};

enum { MOST_COMMENTS = 3 };

struct function {
    const function_type *type;
    const char *name, *body;
    GPtrArray *calls;
    GArray *site; /* of guint: which hole each element of a site fills */
};

function_set *new_function_set(context *ctx) {
    function_set *set = context_new(ctx, function_set, 1);
    *set = (function_set){ctx,
                          context_list(ctx),
                          context_map(ctx),
                          context_map(ctx),
                          context_list(ctx),
                          context_list(ctx),
                          context_map(ctx),
                          0};
    return set;
}

const char *unique_name(function_set *set, const char *wanted) {
    const char *name = wanted;
    guint uses = GPOINTER_TO_UINT(g_hash_table_lookup(set->taken_names, wanted));
    while (g_hash_table_contains(set->taken_names, name))
        name = context_format(set->ctx, "%s_%u", wanted, ++uses);
    g_hash_table_insert(set->taken_names, (char *)name, GUINT_TO_POINTER(1));
    g_hash_table_insert(set->taken_names, (char *)wanted, GUINT_TO_POINTER(MAX(uses, 1)));
    return name;
}

const char *hole(context *ctx, const char *expression) {
    return context_format(ctx, "%c%s%c", MARK_HOLE, expression, MARK_HOLE);
}

const char *number_hole(context *ctx, double number) {
    return context_format(ctx, "%c%s%c", MARK_NUMBER, c_double(ctx, number), MARK_NUMBER);
}

const char *alias(context *ctx, const char *name, uint32_t number) {
    return context_format(ctx, "%c%u:%s%c", MARK_ALIAS, number, name, MARK_ALIAS);
}

/* Copies text up to the next mark. Returns that, or NULL at the end, and moves `*at` past what it marks. */
static const char *next_mark(GString *out, const char **at) {
    const char *mark = *at + strcspn(*at, marks);
    g_string_append_len(out, *at, mark - *at);
    if (!*mark)
        return NULL;
    *at = strchr(mark + 1, *mark) + 1;
    return mark;
}

function_call *add_function(function_set *set, const function_type *type, const char *name, const char *comment,
                            const code *body) {
    function_call *call = context_new(set->ctx, function_call, 1);
    *call = (function_call){.holes = context_list(set->ctx), .comment = comment};
    GString *key = g_string_new(type->result);
    g_string_append(key, type->parameters[0]);
    for (const char *at = body->text->str, *mark; (mark = next_mark(key, &at));) {
        g_string_append_len(key, mark, *mark == MARK_ALIAS ? strchr(mark, ':') + 1 - mark : 1);
        if (*mark != MARK_ALIAS)
            g_ptr_array_add(call->holes, (char *)context_format(set->ctx, "%.*s", (int)(at - mark - 1), mark));
    }
    call->function = g_hash_table_lookup(set->by_body, key->str);
    if (!call->function) {
        call->function = context_new(set->ctx, function, 1);
        *call->function = (function){type, unique_name(set, name), body->text->str, context_list(set->ctx),
                                     context_array(set->ctx, sizeof(guint))};
        g_hash_table_insert(set->by_body, (char *)context_format(set->ctx, "%s", key->str), call->function);
        g_ptr_array_add(set->functions, call->function);
    }
    g_ptr_array_add(call->function->calls, call);
    g_string_free(key, true);
    return call;
}

const char *function_name(const function_call *call) {
    return call ? call->function->name : NULL;
}

static const char *hole_of(const function *f, guint call, guint number) {
    return g_ptr_array_index(((function_call *)g_ptr_array_index(f->calls, call))->holes, number);
}

static bool differs(const function *f, guint number) {
    for (guint i = 1; i < f->calls->len; i++)
        if (strcmp(hole_of(f, i, number), hole_of(f, 0, number)) != 0)
            return true;
    return false;
}

static guint site_element(function *f, guint number) {
    for (guint element = 0; element < f->site->len; element++) {
        guint same = 0;
        const guint other = g_array_index(f->site, guint, element);
        while (same < f->calls->len && strcmp(hole_of(f, same, number), hole_of(f, same, other)) == 0)
            same++;
        if (same == f->calls->len)
            return element;
    }
    g_array_append_val(f->site, number);
    return f->site->len - 1;
}

static void fill_holes(GString *out, function *f) {
    guint holes = 0;
    for (const char *at = f->body, *mark; (mark = next_mark(out, &at));) {
        const char *text = (*mark == MARK_ALIAS ? strchr(mark, ':') : mark) + 1;
        if (*mark != MARK_ALIAS && differs(f, holes++))
            g_string_append_printf(out, *mark == MARK_NUMBER ? "numbers[site[%u]]" : "site[%u]",
                                   site_element(f, holes - 1));
        else
            g_string_append_len(out, text, at - 1 - text);
    }
}

static bool has_word(const char *text, const char *word) {
    for (const char *at = text; (at = strstr(at, word)); at++) {
        const char after = at[strlen(word)];
        if ((at == text || !(g_ascii_isalnum(at[-1]) || at[-1] == '_')) && !g_ascii_isalnum(after) && after != '_')
            return true;
    }
    return false;
}

static void emit_comments(code *out, const function *f) {
    GHashTable *said = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (function_call, call, f->calls) {
        if (call->comment && g_hash_table_add(said, (char *)call->comment) && g_hash_table_size(said) <= MOST_COMMENTS)
            emit_line(out, "/* %s */", call->comment);
    }
    if (g_hash_table_size(said) > MOST_COMMENTS)
        emit_line(out, "/* ... and %u more of this form. */", g_hash_table_size(said) - MOST_COMMENTS);
    g_hash_table_unref(said);
}

static void emit_function(code *out, function_set *set, function *f) {
    GString *body = g_string_new(NULL);
    GPtrArray *parameters = context_list(set->ctx), *unused = context_list(set->ctx);
    fill_holes(body, f);
    for (const char *const *parameter = f->type->parameters; *parameter; parameter++) {
        const char *star = strrchr(*parameter, '*'), *name = (star ? star : strrchr(*parameter, ' ')) + 1;
        g_ptr_array_add(parameters, (char *)*parameter);
        if (!has_word(body->str, name))
            g_ptr_array_add(unused, (char *)context_format(set->ctx, "(void)%s", name));
    }
    emit_comments(out, f);
    emit_open(out, "static %s %s(%s)", f->type->result, f->name, join_items(set->ctx, parameters, ", "));
    if (unused->len)
        emit_line(out, "%s;", join_items(set->ctx, unused, ", "));
    g_string_append(out->text, body->str);
    emit_close(out, "\n");
    g_string_free(body, true);
}

void emit_functions(code *out, function_set *set) {
    FOR_EACH (function, f, set->functions) {
        emit_function(out, set, f);
    }
    g_ptr_array_set_size(set->functions, 0);
}

/* Lists read best in place, but C compilers take quadratic time to compare many compound literals. */
const char *id_list(function_set *set, const GPtrArray *ids) {
    enum { MOST_IN_PLACE = 256 };
    const char *key = join_items(set->ctx, ids, ", "), *list = g_hash_table_lookup(set->id_lists, key);
    if (set->list_count++ < MOST_IN_PLACE)
        return context_format(set->ctx, "LRNN_IDS(%s)", key);
    if (!list) {
        list = context_format(set->ctx, "pooled_ids + %u", set->ids->len);
        g_hash_table_insert(set->id_lists, (char *)key, (char *)list);
        g_ptr_array_extend(set->ids, (GPtrArray *)ids, NULL, NULL);
    }
    return list;
}

const char *site_of(function_set *set, const function_call *call) {
    const function *f = call ? call->function : NULL;
    if (!f || f->site->len == 0)
        return NULL;
    GPtrArray *elements = context_list(set->ctx);
    for (guint i = 0; i < f->site->len; i++) {
        char *filling = g_ptr_array_index(call->holes, g_array_index(f->site, guint, i));
        if (*filling == MARK_NUMBER)
            g_ptr_array_add(set->numbers, filling + 1);
        g_ptr_array_add(elements, *filling == MARK_NUMBER
                                      ? (char *)context_format(set->ctx, "%u", set->numbers->len - 1)
                                      : filling + 1);
    }
    return id_list(set, elements);
}
