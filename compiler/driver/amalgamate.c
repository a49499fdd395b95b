/* Pastes into a predictor the runtime's functions that its model needs.
 *
 * It is a linker at the level of text. It cuts each file into its top-level items, follows the names in the generated
 * code from item to item, and pastes the functions and tables that it reaches. Types and macros stay with their files.
 * A private name that two files share is renamed in the second.
 *
 * Pasting whole files would be simpler, but a C compiler drops unused functions only when it optimises. A library that
 * promises to do no input or output would then import open, read and fprintf. */
#include "driver/predictor.h"

#include <string.h>

#define INCLUDE "#include \""
#define DEFINE_CLASS "#define LRNN_CLASS "

/* ---- Items ----
 *
 * This knows as much of C as the runtime's own files use. An item ends with its line if it is a directive, and
 * otherwise at a semicolon or a function's last brace outside brackets. */

typedef enum {
    ITEM_OTHER,     /* a type */
    ITEM_DIRECTIVE, /* named if it defines a macro */
    ITEM_SYMBOL,    /* declares or defines a function or a variable */
    ITEM_FAMILY,    /* LRNN_MACRO(word, ...), which defines lrnn_word_*; its name is lrnn_word */
} item_kind;

typedef struct {
    item_kind kind;
    const char *start, *code, *end; /* blank lines and comments lie between the first two */
    const char *name;               /* or NULL */
    bool is_static, is_function;
} source_item;

/* Unlike g_str_has_prefix, it does not measure the rest of the file. */
static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_word_byte(char c) {
    return g_ascii_isalnum(c) || c == '_';
}

static const char *skip_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \n");
        if (starts_with(at, "//"))
            at += strcspn(at, "\n");
        else if (starts_with(at, "/*"))
            at = strstr(at + 2, "*/") + 2;
        else
            return at;
    }
}

static const char *token_end(const char *at) {
    const char first = *at++;
    if (first == '"' || first == '\'') {
        while (*at != first)
            at += *at == '\\' ? 2 : 1;
        return at + 1;
    }
    while (is_word_byte(first) && is_word_byte(*at))
        at++;
    return at;
}

const char *next_identifier(const char **at, const char *end) {
    for (const char *token; (token = skip_blanks(*at)) < end;) {
        const bool is_member = *token == '.' || (token[0] == '-' && token[1] == '>');
        *at = token_end(token);
        if (is_member)
            *at += *token == '-';
        while (is_member && is_word_byte(**at))
            ++*at;
        if (g_ascii_isalpha(*token) || *token == '_')
            return token;
    }
    return NULL;
}

static const char *word_at(context *ctx, const char *at) {
    return context_format(ctx, "%.*s", (int)(token_end(at) - at), at);
}

static const char *line_end(const char *at) {
    at += strcspn(at, "\n");
    while (at[-1] == '\\')
        at += 1 + strcspn(at + 1, "\n");
    return at + (*at == '\n');
}

/* `at` is an opening bracket. */
static const char *skip_brackets(const char *at) {
    for (int depth = 0;; at = skip_blanks(token_end(at))) {
        depth += strchr("([{", *at) ? 1 : strchr(")]}", *at) ? -1 : 0;
        if (depth == 0)
            return at + 1;
    }
}

/* Its name is the last word before the first parameter list, array size or initialiser. */
static void read_declaration(source_item *item, context *ctx) {
    const bool is_type = starts_with(item->code, "typedef ");
    const char *at = item->code, *word = at;
    for (; *at != ';'; at = skip_blanks(strchr("([{", *at) ? skip_brackets(at) : token_end(at))) {
        if (*at == '{' && item->is_function) {
            at = skip_brackets(at);
            break;
        }
        if (item->name || is_type)
            continue;
        if (strchr("([=", *at) && *word != '_') {
            item->name = word_at(ctx, word);
            item->is_function = *at == '(';
        } else if (is_word_byte(*at)) {
            word = at;
            item->is_static |=
                starts_with(at, "static ") || (starts_with(at, "LRNN_") && !starts_with(at, "LRNN_COLD"));
        }
    }
    if (!item->name && starts_with(item->code, "extern "))
        item->name = word_at(ctx, word);
    item->kind = item->name ? ITEM_SYMBOL : ITEM_OTHER;
    item->end = line_end(at);
}

static source_item read_item(context *ctx, const char *start) {
    source_item item = {.start = start, .code = skip_blanks(start)};
    const char *second = token_end(item.code);
    if (*item.code == '#') {
        item.kind = ITEM_DIRECTIVE;
        item.name = starts_with(second, "define ") ? word_at(ctx, second + strlen("define ")) : NULL;
        item.end = line_end(item.code);
    } else if (starts_with(item.code, "LRNN_") && *second == '(') {
        item.kind = ITEM_FAMILY;
        item.name = context_format(ctx, "lrnn_%s", word_at(ctx, second + 1));
        item.end = line_end(skip_brackets(second));
    } else {
        read_declaration(&item, ctx);
    }
    return item;
}

/* ---- Files ---- */

/* In the order in which they are looked for. */
typedef enum { UNUSED, FOR_LIBRARY, FOR_PROGRAM } purpose;

typedef struct runtime_file runtime_file;

typedef struct {
    source_item text;
    runtime_file *file, *included;
    purpose needed;
} definition;

struct runtime_file {
    const char *path;
    GPtrArray *definitions;
    GHashTable *new_names; /* of its private names that an earlier unit has too */
    bool is_guarded, is_pasted;
    purpose needed; /* the first for which any of its functions is */
};

typedef struct {
    context *ctx;
    GPtrArray *units;    /* the .c files */
    GHashTable *headers; /* by path */
    GHashTable *by_name; /* lists of definitions; a name that is private to a unit follows its path */
    GHashTable *pasted_names;
    GString *out;
} linker;

const char *embedded_text(context *ctx, const char *path) {
    for (const embedded_source *source = embedded_sources; source->path; source++)
        if (g_str_equal(source->path, path))
            return context_own(ctx, g_strjoinv("", (char **)source->lines), g_free);
    return NULL;
}

/* Kernels are written once for all classes of stride. Spelling out their names lets each class keep only its own. */
static const char *text_for_class(context *ctx, const char *text, const char *class) {
    GRegex *call = g_regex_new("LRNN_OF_CLASS\\((lrnn_\\w+)\\)", 0, 0, NULL);
    char *spelt = g_regex_replace(call, text, -1, 0, context_format(ctx, "\\g<1>_%s", class), 0, NULL);
    g_regex_unref(call);
    return context_own(ctx, spelt, g_free);
}

static const char *rest_of(context *ctx, const char *line, const char *prefix) {
    if (!starts_with(line, prefix))
        return NULL;
    line += strlen(prefix);
    return context_format(ctx, "%.*s", (int)strcspn(line, "\"\n"), line);
}

static bool is_file_local(const definition *d) {
    return d->text.is_static && g_str_has_suffix(d->file->path, ".c");
}

static void list_definition(linker *l, definition *d) {
    const char *key = is_file_local(d) ? context_format(l->ctx, "%s %s", d->file->path, d->text.name) : d->text.name;
    if (!g_hash_table_contains(l->by_name, key))
        g_hash_table_insert(l->by_name, (char *)key, context_list(l->ctx));
    g_ptr_array_add(g_hash_table_lookup(l->by_name, key), d);
}

/* NULL if it is not built in, as it serves only training. A file without a guard is read afresh for each class that
 * includes it. */
static runtime_file *read_file(linker *l, const char *path, const char *class) {
    runtime_file *file = g_hash_table_lookup(l->headers, path);
    const char *text = file ? NULL : embedded_text(l->ctx, path);
    if (!text)
        return file;
    file = context_new(l->ctx, runtime_file, 1);
    *file = (runtime_file){path, context_list(l->ctx), context_map(l->ctx),
                           .is_guarded = strstr(text, "_H\n#define LRNN_") != NULL};
    if (file->is_guarded)
        g_hash_table_insert(l->headers, (char *)path, file);
    if (class && !file->is_guarded)
        text = text_for_class(l->ctx, text, class);
    while (*skip_blanks(text)) {
        definition *d = context_new(l->ctx, definition, 1);
        *d = (definition){read_item(l->ctx, text), .file = file};
        text = d->text.end;
        const char *included = rest_of(l->ctx, d->text.code, INCLUDE);
        const char *next_class = rest_of(l->ctx, d->text.code, DEFINE_CLASS);
        class = next_class ? next_class : class;
        d->included = included ? read_file(l, included, class) : NULL;
        if (d->text.name)
            list_definition(l, d);
        g_ptr_array_add(file->definitions, d);
    }
    return file;
}

static void read_runtime(linker *l) {
    for (const embedded_source *source = embedded_sources; source->path; source++)
        if (g_str_has_suffix(source->path, ".c"))
            g_ptr_array_add(l->units, read_file(l, source->path, NULL));
    read_file(l, "kernels/kernels.h", NULL);
    read_file(l, "kernels/factors.h", NULL);
}

/* ---- Following names ---- */

static void need_names(linker *l, const char *path, const char *at, const char *end, purpose why);

/* False if nothing has that name. */
static bool need_name(linker *l, const char *name, bool only_families, purpose why) {
    const GPtrArray *definitions = g_hash_table_lookup(l->by_name, name);
    for (guint i = 0; definitions && i < definitions->len; i++) {
        definition *d = definitions->pdata[i];
        if (d->needed || (only_families && d->text.kind != ITEM_FAMILY))
            continue;
        d->needed = why;
        if (!d->file->needed && d->text.kind == ITEM_SYMBOL)
            d->file->needed = why;
        need_names(l, d->file->path, d->text.code, d->text.end, why);
    }
    return definitions != NULL;
}

/* A macro may complete the name with a class, or have defined it as one of a family. */
static void need_pasted_name(linker *l, char *name, purpose why) {
    static const char *const classes[] = {"_1", "_4", "_8", "_16"};
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
        need_name(l, context_format(l->ctx, "%s%s", name, classes[i]), false, why);
    *strrchr(name, '_') = '\0';
    need_name(l, name, true, why);
}

static void need_names(linker *l, const char *path, const char *at, const char *end, purpose why) {
    for (const char *word; (word = next_identifier(&at, end));) {
        char *key = g_strdup_printf("%s %.*s", path, (int)(at - word), word), *name = key + strlen(path) + 1;
        if (!need_name(l, key, false, why) && !need_name(l, name, false, why) && starts_with(name, "lrnn_"))
            need_pasted_name(l, name, why);
        g_free(key);
    }
}

/* ---- Pasting ---- */

/* Compilers optimise what is cold for size. The work on an example is the library's, and it rarely allocates. */
static const char *attributes_of(const definition *d) {
    if (starts_with(d->text.code, "static inline "))
        return "LRNN_IN_PLACE "; /* see predict/opening.in */
    if (!d->text.is_function || !g_str_has_suffix(d->file->path, ".c") || starts_with(d->text.code, "LRNN_ALWAYS"))
        return "";
    if (g_str_equal(d->file->path, "base/memory.c") && !d->text.is_static)
        return "__attribute__((cold, noinline)) ";
    return d->needed == FOR_PROGRAM ? "__attribute__((cold)) " : "";
}

static void name_apart(linker *l, runtime_file *unit) {
    GHashTable *seen = context_map(l->ctx);
    FOR_EACH (definition, d, unit->definitions) {
        if (!d->needed || !is_file_local(d) || !g_hash_table_add(seen, (char *)d->text.name))
            continue;
        const char *name = unique_name(l->ctx, l->pasted_names, d->text.name);
        if (!g_str_equal(name, d->text.name))
            g_hash_table_insert(unit->new_names, (char *)d->text.name, (char *)name);
    }
}

static void paste_renamed(GString *out, const char *from, const char *end, GHashTable *new_names) {
    for (const char *word, *at = from; g_hash_table_size(new_names) > 0 && (word = next_identifier(&at, end));) {
        char *name = g_strndup(word, (gsize)(at - word));
        const char *new_name = g_hash_table_lookup(new_names, name);
        g_string_append(g_string_append_len(out, from, word - from), new_name ? new_name : name);
        g_free(name);
        from = at;
    }
    g_string_append_len(out, from, end - from);
}

static void paste_definition(GString *out, const definition *d) {
    const source_item *item = &d->text;
    const size_t skipped = starts_with(item->code, "extern ") ? strlen("extern ") : 0;
    g_string_append_len(out, item->start, item->code - item->start);
    g_string_append(out, attributes_of(d));
    g_string_append(out, item->kind == ITEM_SYMBOL && !item->is_static ? "static " : "");
    paste_renamed(out, item->code + skipped, item->end, d->file->new_names);
}

/* `part` is the part of the output under way. In the library's, what only the program needs is set apart. */
static void paste_file(linker *l, runtime_file *file, purpose part) {
    if (!file || file->is_pasted)
        return;
    file->is_pasted = true;
    name_apart(l, file);
    g_string_append_printf(l->out, "\n/* ==== lrnnc's runtime: %s ==== */\n", file->path);
    bool is_apart = false;
    FOR_EACH (definition, d, file->definitions) {
        const bool is_optional = d->text.kind == ITEM_SYMBOL || d->text.kind == ITEM_FAMILY;
        if (is_optional && !d->needed)
            continue;
        if (is_apart != (is_optional && d->needed > part))
            g_string_append(l->out, (is_apart = !is_apart) ? "#ifdef LRNN_MAIN\n" : "#endif\n");
        if (d->included) {
            g_string_append_len(l->out, d->text.start, d->text.code - d->text.start);
            paste_file(l, d->included, part);
        } else if (!starts_with(d->text.code, INCLUDE)) {
            paste_definition(l->out, d);
        }
    }
    g_string_append(l->out, is_apart ? "#endif\n" : "");
}

static void paste_part(linker *l, const char *code_text, purpose part) {
    for (const char *line = code_text, *end; *line; line = end) {
        end = strchr(line, '\n') + 1;
        const char *included = rest_of(l->ctx, line, INCLUDE);
        if (included)
            paste_file(l, read_file(l, included, NULL), part);
        else
            g_string_append_len(l->out, line, end - line);
    }
    FOR_EACH (runtime_file, unit, l->units) {
        if (unit->needed == part)
            paste_file(l, unit, part);
    }
}

void paste_runtime(GString *out, context *ctx, const char *library, const char *program_text) {
    linker l = {ctx, context_list(ctx), context_map(ctx), context_map(ctx), context_map(ctx), out};
    read_runtime(&l);
    need_names(&l, "", library, library + strlen(library), FOR_LIBRARY);
    need_names(&l, "", program_text, program_text + strlen(program_text), FOR_PROGRAM);
    paste_part(&l, library, FOR_LIBRARY);
    g_string_append(out, "\n#ifdef LRNN_MAIN\n");
    paste_part(&l, program_text, FOR_PROGRAM);
    g_string_append(out, "#endif\n");
}
