/* Writes out the instances of a file's schemas as plain template text, which becomes a source of its own.
 *
 *     #for i in 1..2: h#i(X).     becomes     h1(X).
 *                                             h2(X).
 *
 * It notes which piece wrote each stretch of that text, so that a later message can point at the schema and say which
 * instance has the fault. */
#include "front/expand.h"

#include "front/print.h"

#include <string.h>

/* ---- Origins ---- */

/* The bytes of an expansion that one piece of its template wrote: from `start` until the next stretch. */
typedef struct {
    uint32_t start;
    const schema_piece *piece;
    const binding *bindings;
} stretch;

enum { LONGEST_SHOWN_LINE = 200 };

static void print_instance(GString *out, const binding *b) {
    while (b && b->binder->kind != PIECE_FOR)
        b = b->outer;
    if (!b)
        return;
    print_instance(out, b->outer);
    g_string_append_printf(out, "%s%s=", out->len ? ", " : "", b->binder->name);
    if (b->value.kind == DATUM_LIST)
        g_string_append(out, "[...]");
    else
        print_datum(out, &b->value);
}

/* Such as "g=2, t=c"; NULL outside loops. */
static const char *describe_instance(context *ctx, const binding *innermost) {
    GString *out = g_string_new(NULL);
    print_instance(out, innermost);
    const char *text = context_take(ctx, out);
    return *text ? text : NULL;
}

static const stretch *stretch_at(const GArray *stretches, uint32_t offset) {
    return &g_array_index(stretches, stretch, last_starting_by(stretches, offset));
}

const binding *bindings_at(const GArray *stretches, uint32_t offset) {
    return stretch_at(stretches, offset)->bindings;
}

/* An empty span, such as the place of a missing comma, belongs to the byte before it. */
static const stretch *stretch_of(const GArray *stretches, span where) {
    return stretch_at(stretches, where.start - (where.start == where.end && where.start > 0));
}

/* Text is copied byte for byte. A word with holes is traced as a whole. */
static uint32_t written_offset(const stretch *s, uint32_t offset, bool is_end) {
    const span written = s->piece->span;
    if (s->piece->kind == PIECE_WORD)
        return is_end ? written.end : written.start;
    return MIN(written.start + (offset - s->start), written.end);
}

static span find_origin(const void *stretches, span where) {
    const stretch *first = stretch_of(stretches, where);
    const uint32_t start = written_offset(first, where.start, where.start == where.end);
    const uint32_t end =
        where.end > where.start ? written_offset(stretch_at(stretches, where.end - 1), where.end, true) : start;
    return (span){first->piece->span.file, start, MAX(start, end)};
}

static const char *explain_origin(context *ctx, const void *stretches, span where) {
    const stretch *s = stretch_of(stretches, where);
    const char *instance = describe_instance(ctx, s->bindings);
    if (!instance && s->piece->kind != PIECE_WORD)
        return NULL;
    const span line = context_line(ctx, where);
    const uint32_t length = line.end - line.start;
    return context_format(ctx, "%s%s%sthis reads: %.*s%s", instance ? "with " : "", instance ? instance : "",
                          instance ? " " : "", (int)MIN(length, LONGEST_SHOWN_LINE),
                          context_source(ctx, line.file)->text + line.start, length > LONGEST_SHOWN_LINE ? "..." : "");
}

/* ---- Words ---- */

typedef struct {
    expander *x;
    const char *written;
    GString *out, *word;
    GArray *stretches;
    uint32_t depth; /* of the blocks that are open */
} expansion;

static bool is_whole_word(const char *text) {
    return *text && !*lrnn_skip_word(text);
}

/* The names of weights and variables cannot be quoted, so other bytes are spelt in hexadecimal. */
static void append_escaped(GString *out, const char *text) {
    while (*text) {
        const char *end = lrnn_skip_word(text);
        g_string_append_len(out, text, end - text);
        if (*end)
            g_string_append_printf(out, "-%02X", (unsigned char)*end++);
        text = end;
    }
}

/* A word with a name in it must read as one name, whatever the data calls its predicates and constants. */
static bool append_name(expansion *e, const schema_piece *word) {
    const char *text = e->word->str, first = e->written[word->span.start];
    const bool is_capital = g_ascii_isupper(first) || first == '_';
    if (first == '$') {
        append_escaped(g_string_append_c(e->out, '$'), text + 1);
    } else if (is_capital && (is_whole_word(text) || !strchr("(/", e->written[word->span.end]))) {
        append_escaped(e->out, text);
    } else if (is_whole_word(text) && (g_ascii_islower(*text) || (unsigned char)*text >= 0x80) &&
               !is_reserved_word(text)) {
        g_string_append(e->out, text);
    } else if (strchr(text, '\'') && strchr(text, '"')) {
        report_error(e->x->ctx, word->span, "a name cannot hold both kinds of quote, as this does: %s", text);
        return false;
    } else {
        print_name(e->out, text, LRNN_ALWAYS_QUOTED);
    }
    return true;
}

static bool is_within_bytes(expansion *e, span where, size_t pending) {
    if (e->x->byte_count + e->out->len + pending <= MAX_EXPANDED_BYTES)
        return true;
    report_error(e->x->ctx, where, "the schemas expand to more than the limit of %u MiB", MAX_EXPANDED_BYTES >> 20);
    return false;
}

static void append_written(GString *out, const expansion *e, span where) {
    g_string_append_len(out, e->written + where.start, where.end - where.start);
}

/* The metavariable that is all of the word, or NULL. */
static const char *open_name(const expander *x, const schema_piece *word) {
    const formula *hole = word->body->len == 1 ? ((const schema_piece *)word->body->pdata[0])->formula : NULL;
    const binding *found = hole && hole->kind == FORMULA_PARAMETER ? g_hash_table_lookup(x->visible, hole->text) : NULL;
    return found && found->binder->kind == PIECE_OPEN ? hole->text : NULL;
}

static bool expand_word(expansion *e, const schema_piece *word) {
    if (open_name(e->x, word))
        return g_string_append(e->out, open_name(e->x, word));
    bool holds_name = false;
    g_string_truncate(e->word, 0);
    FOR_EACH (const schema_piece, part, word->body) {
        if (part->kind == PIECE_TEXT) {
            append_written(e->word, e, part->span);
            continue;
        }
        datum value;
        if (!evaluate_formula(&value, e->x, part->formula) || !is_within_bytes(e, word->span, e->word->len))
            return false;
        if (value.kind == DATUM_LIST)
            return report_misfit(e->x, part->formula, &value, "a number or a name");
        print_datum(e->word, &value);
        holds_name |=
            value.kind == DATUM_NAME || value.kind == DATUM_PREDICATE || (value.is_constant && word->body->len > 1);
    }
    if (holds_name)
        return append_name(e, word);
    g_string_append(e->out, e->word->str);
    return true;
}

/* ---- Parameters and blocks ---- */

static bool bind_name(expansion *e, const schema_piece *binder, datum value) {
    expander *x = e->x;
    const binding *earlier = g_hash_table_lookup(x->visible, binder->name);
    if (earlier) {
        report_error(x->ctx, binder->span, "'%s' has a value already", binder->name);
        report_note(x->ctx, earlier->binder->span, "it gets that value here");
        return false;
    }
    binding *made = context_new(x->ctx, binding, 1);
    *made = (binding){binder, value, x->innermost};
    g_hash_table_insert(x->visible, (void *)binder->name, made);
    x->innermost = made;
    return true;
}

static void unbind_to(expander *x, const binding *outer) {
    for (; x->innermost != outer; x->innermost = x->innermost->outer)
        g_hash_table_remove(x->visible, x->innermost->binder->name);
}

/* Outside blocks, a `#let` is a parameter, and its formula only a default. -D overrides it, and so does a parameter of
 * the main file in the files that it imports. */
static bool expand_let(expansion *e, const schema_piece *let) {
    expander *x = e->x;
    const bool is_parameter = e->depth == 0;
    const binding *earlier = is_parameter ? g_hash_table_lookup(x->parameters, let->name) : NULL;
    if (earlier && earlier->binder->span.file == x->main_file)
        return bind_name(e, let, earlier->value);
    const char *define = is_parameter ? g_hash_table_lookup(x->defines, let->name) : NULL;
    const formula *chosen = define ? read_define(x->ctx, define) : let->formula;
    datum value;
    if (!chosen || !evaluate_formula(&value, x, chosen) || !bind_name(e, let, value))
        return false;
    if (is_parameter && !earlier)
        g_hash_table_insert(x->parameters, (void *)let->name, (void *)x->innermost);
    return true;
}

static bool expand_piece(expansion *e, const schema_piece *piece);

/* `binder`, unless it is NULL, has that value within the block. After an error the bindings stay, for its note. */
static bool expand_block(expansion *e, const GPtrArray *pieces, const schema_piece *binder, datum value) {
    const binding *outer = e->x->innermost;
    if (binder && !bind_name(e, binder, value))
        return false;
    e->depth++;
    FOR_EACH (const schema_piece, piece, pieces)
        if (!expand_piece(e, piece))
            return false;
    e->depth--;
    unbind_to(e->x, outer);
    return true;
}

static bool mentions(const formula *f, const char *name) {
    for (guint i = 0; f->operands && i < f->operands->len; i++)
        if (mentions(f->operands->pdata[i], name))
            return true;
    return f->kind == FORMULA_WORD && strcmp(f->text, name) == 0;
}

/* The loop that opens the body of `loop`, if its list is the same in every repeat of those from `outermost` on. */
static const schema_piece *independent_inner_loop(const schema_piece *outermost, const schema_piece *loop) {
    const schema_piece *inner = loop->body->pdata[0];
    if (inner->kind != PIECE_FOR)
        return NULL;
    for (const schema_piece *outer = outermost; outer != inner; outer = outer->body->pdata[0])
        if (mentions(inner->formula, outer->name))
            return NULL;
    return inner;
}

static bool evaluate_loop_list(datum *list, expander *x, const schema_piece *loop) {
    if (!evaluate_formula(list, x, loop->formula))
        return false;
    return list->kind == DATUM_LIST || report_misfit(x, loop->formula, list, "a list or a range");
}

/* Multiplies the lengths of nested loops where they are known, so that too many repeats are refused before any work. */
static bool has_room_for_loop(expander *x, const schema_piece *outermost, uint64_t repeats) {
    const schema_piece *loop = outermost, *inner;
    while (repeats > 0 && repeats <= MAX_REPEATS && (inner = independent_inner_loop(outermost, loop))) {
        datum list;
        if (!evaluate_loop_list(&list, x, loop = inner))
            return false;
        repeats *= list.count;
    }
    if (x->repeat_count + repeats <= MAX_REPEATS)
        return true;
    report_error(x->ctx, loop->formula->span, "with this loop, the schemas pass the limit of %d repeats", MAX_REPEATS);
    return false;
}

static bool expand_for(expansion *e, const schema_piece *loop) {
    datum list;
    if (!evaluate_loop_list(&list, e->x, loop) || !has_room_for_loop(e->x, loop, list.count))
        return false;
    e->x->repeat_count += list.count;
    for (uint32_t i = 0; i < list.count; i++)
        if (!expand_block(e, loop->body, loop, list_item(&list, i)))
            return false;
    return true;
}

static bool expand_invent(expander *x, const schema_piece *invent) {
    if (x->invention) {
        report_error(x->ctx, invent->span, "the number of invented predicates is given already");
        report_note(x->ctx, x->invention->span, "it is given here");
        return false;
    }
    datum count;
    if (!evaluate_formula(&count, x, invent->formula))
        return false;
    if (count.kind != DATUM_NUMBER || count.number < 0 || count.number > MAX_INVENTED ||
        count.number != (uint32_t)count.number)
        return report_misfit(x, invent->formula, &count, "a whole number from 0 to " G_STRINGIFY(MAX_INVENTED));
    x->invention = invent;
    x->invented = (uint32_t)count.number;
    return true;
}

static bool expand_if(expansion *e, const schema_piece *choice) {
    bool holds;
    if (!evaluate_truth(&holds, e->x, choice->formula))
        return false;
    const GPtrArray *chosen = holds ? choice->body : choice->otherwise;
    return !chosen || expand_block(e, chosen, NULL, (datum){0});
}

static bool expand_piece(expansion *e, const schema_piece *piece) {
    if (piece->kind == PIECE_LET)
        return expand_let(e, piece);
    if (piece->kind == PIECE_FOR)
        return expand_for(e, piece);
    if (piece->kind == PIECE_OPEN)
        return expand_block(e, piece->body, piece, (datum){.kind = DATUM_WORD, .text = piece->name});
    if (piece->kind == PIECE_INVENT)
        return expand_invent(e->x, piece);
    if (piece->kind == PIECE_IF)
        return expand_if(e, piece);
    APPEND(stretch, e->stretches, {(uint32_t)e->out->len, piece, e->x->innermost});
    if (piece->kind == PIECE_LINE_END)
        g_string_append_c(e->out, '\n');
    else if (piece->kind == PIECE_TEXT)
        append_written(e->out, e, piece->span);
    else if (!expand_word(e, piece))
        return false;
    return is_within_bytes(e, piece->span, 0);
}

bool expand_schemas(expander *x, uint32_t *file) {
    context *ctx = x->ctx;
    const source_file *source = context_source(ctx, *file);
    x->main_file = MIN(x->main_file, *file);
    x->stretches = NULL;
    GPtrArray *pieces;
    bool is_sound = read_schemas(&pieces, ctx, *file);
    if (!pieces)
        return is_sound;

    expansion e = {x, source->text, g_string_new(NULL), g_string_new(NULL), context_array(ctx, sizeof(stretch)), 0};
    for (guint i = 0; i < pieces->len && is_sound; i++)
        is_sound = expand_piece(&e, pieces->pdata[i]);
    if (!is_sound && describe_instance(ctx, x->innermost))
        report_note(ctx, NOWHERE, "with %s", describe_instance(ctx, x->innermost));
    unbind_to(x, NULL);
    g_string_free(e.word, true);

    const uint32_t length = (uint32_t)g_string_truncate(e.out, is_sound ? e.out->len : 0)->len;
    x->byte_count += length;
    *file = context_add_source(ctx, source->path, context_take(ctx, e.out), length).file;
    if (e.stretches->len > 0) {
        x->stretches = e.stretches;
        context_trace_source(ctx, *file, (source_tracer){find_origin, explain_origin, e.stretches});
    }
    return is_sound;
}

/* ---- The command line ---- */

static const char *defined_name(context *ctx, const char *define) {
    return context_format(ctx, "%.*s", (int)end_of_parameter(define, 0), define);
}

bool start_expander(expander *x, context *ctx, const front_options *options) {
    *x = (expander){
        .ctx = ctx,
        .options = options,
        .defines = context_map(ctx),
        .parameters = context_map(ctx),
        .answers = context_map(ctx),
        .visible = context_map(ctx),
        .main_file = UINT32_MAX,
    };
    for (guint i = 0; options->defines && i < options->defines->len; i++) {
        const char *define = options->defines->pdata[i], *name = defined_name(ctx, define);
        if (!*name || define[strlen(name)] != '=') {
            report_error(ctx, NOWHERE, "'-D %s' is not of the form NAME=VALUE", define);
            return false;
        }
        const char *before = g_hash_table_lookup(x->defines, name);
        if (before && !g_str_equal(before, define))
            report_warning(ctx, WARN_REPEATED, NOWHERE, "'-D %s' overrides '-D %s'", define, before);
        g_hash_table_insert(x->defines, (void *)name, (void *)define);
    }
    return true;
}

static void consider_parameter(void *name, void *value, void *nearest) {
    (void)value;
    lrnn_consider_name(nearest, name, 0);
}

void check_defines(expander *x) {
    const GPtrArray *defines = x->options->defines;
    for (guint i = 0; defines && i < defines->len; i++) {
        lrnn_nearest nearest = {.wanted = defined_name(x->ctx, defines->pdata[i])};
        if (g_hash_table_contains(x->parameters, nearest.wanted))
            continue;
        g_hash_table_foreach(x->parameters, consider_parameter, &nearest);
        report_error(x->ctx, NOWHERE, "-D sets '%s', but the template has no such parameter%s", nearest.wanted,
                     did_you_mean(x->ctx, nearest.name));
    }
}
