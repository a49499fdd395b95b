/* The first pass: it reads a template's file, expands its schemas, parses it, pastes its imports, and instantiates its
 * metarules. The result is one list of statements. A file is parsed once, however often it is imported. */
#include "front/expand.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const char *path;
    GPtrArray *statements;
    uint32_t length;
    bool is_open; /* it is being pasted */
} template_file;

typedef struct {
    context *ctx;
    syntax_tree tree;
    expander schemas;
    GHashTable *files;             /* by device and inode */
    const ast_statement *previous; /* the last one pasted, from whichever file */
    uint32_t import_count;
    uint64_t byte_count;
    bool has_stopped; /* at a limit, or at a faulty schema */
} loader;

/* Stops just past the limit, so that an endless file is refused too. */
static bool read_stream(GString *text, FILE *stream) {
    char buffer[1 << 16];
    for (size_t count; text->len <= MAX_TEMPLATE_BYTES && (count = fread(buffer, 1, sizeof buffer, stream)) > 0;) {
        g_string_append_len(text, buffer, (gssize)count);
        if (memchr(buffer, '\0', count))
            break;
    }
    return !ferror(stream);
}

static const char *fault_of_text(context *ctx, const GString *text) {
    if (g_str_has_prefix(text->str, "\xFF\xFE") || g_str_has_prefix(text->str, "\xFE\xFF"))
        return "it is in UTF-16; save it as UTF-8";
    if (strlen(text->str) != text->len)
        return "it holds a zero byte, so it is not UTF-8 text";
    if (text->len > MAX_TEMPLATE_BYTES)
        return context_format(ctx, "it is larger than the limit of %u MiB", MAX_TEMPLATE_BYTES >> 20);
    return NULL;
}

/* Returns the cause of a failure, or NULL. */
static const char *parse_file(template_file *file, loader *l) {
    context *ctx = l->ctx;
    FILE *stream = fopen(file->path, "rb");
    if (!stream)
        return g_strerror(errno);
    g_autoptr(GString) text = g_string_new(NULL);
    const char *fault = read_stream(text, stream) ? fault_of_text(ctx, text) : g_strerror(errno);
    fclose(stream);
    if (fault)
        return fault;
    if (g_str_has_prefix(text->str, "\xEF\xBB\xBF"))
        g_string_erase(text, 0, 3);
    const uint32_t length = (uint32_t)text->len;
    uint32_t source = context_add_source(ctx, file->path, context_take(ctx, g_steal_pointer(&text)), length).file;
    l->has_stopped |= !expand_schemas(&l->schemas, &source);
    file->length = MAX(length, context_source(ctx, source)->length);
    file->statements = l->has_stopped ? context_list(ctx) : parse_template(ctx, source);
    mark_metarules(&l->tree, &l->schemas, file->statements);
    return NULL;
}

static template_file *open_file(loader *l, const char *path, span where) {
    struct stat status;
    const char *fault = stat(path, &status) == 0 ? NULL : g_strerror(errno);
    if (!fault) {
        const char *key = context_format(l->ctx, "%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
        template_file *file = g_hash_table_lookup(l->files, key);
        if (file)
            return file;
        file = context_new(l->ctx, template_file, 1);
        file->path = path;
        fault = parse_file(file, l);
        if (!fault) {
            g_hash_table_insert(l->files, (void *)key, file);
            return file;
        }
    }
    report_error(l->ctx, where, "cannot read '%s': %s", path, fault);
    if (where.file != NOWHERE.file && g_str_has_suffix(path, "."))
        report_mended_line(l->ctx, (span){where.file, where.end - 1, where.end}, "");
    return NULL;
}

static const char *import_path(context *ctx, const char *importer, const char *written) {
    const char *slash = strrchr(importer, '/');
    while (g_str_has_prefix(written, "./"))
        written += 2;
    if (written[0] == '/' || !slash)
        return written;
    return context_format(ctx, "%.*s%s", (int)(slash + 1 - importer), importer, written);
}

static bool is_within_limits(loader *l, const template_file *file, span where, uint32_t depth) {
    l->byte_count += file->length;
    if (depth > AST_MAX_NESTING)
        report_error(l->ctx, where, "imports are nested more than %d deep", AST_MAX_NESTING);
    else if (++l->import_count > MAX_IMPORTS)
        report_error(l->ctx, where, "more than %d imports", MAX_IMPORTS);
    else if (l->byte_count > MAX_TEMPLATE_BYTES)
        report_error(l->ctx, where, "with its imports, the template is larger than %u MiB", MAX_TEMPLATE_BYTES >> 20);
    else
        return true;
    l->has_stopped = true;
    return false;
}

/* A list of settings is parsed as a statement of its own. It belongs to the rule before it, if there is one. */
static void add_statement(loader *l, ast_statement *statement) {
    GPtrArray *statements = l->tree.statements;
    const ast_statement *previous = l->previous;
    l->previous = statement;
    const bool follows_rule = previous && (previous->kind == STATEMENT_RULE || previous->kind == STATEMENT_BROKEN ||
                                           previous->kind == STATEMENT_FACT || previous->kind == STATEMENT_LIST);
    if (statement->kind != STATEMENT_SETTINGS || !follows_rule) {
        g_ptr_array_add(statements, statement);
        return;
    }
    ast_statement *owner = context_new(l->ctx, ast_statement, 1); /* its file may be pasted elsewhere too */
    *owner = *previous;
    owner->settings = statement->settings;
    statements->pdata[statements->len - 1] = owner;
}

static void paste(loader *l, template_file *file, uint32_t depth);

static bool import(loader *l, const template_file *importer, const ast_node *name, uint32_t depth) {
    template_file *file = open_file(l, import_path(l->ctx, importer->path, name->text), name->span);
    if (!file || !is_within_limits(l, file, name->span, depth))
        return false;
    if (file->is_open) {
        report_error(l->ctx, name->span, "circular import: '%s' is being imported already", file->path);
        return false;
    }
    paste(l, file, depth);
    return true;
}

static void paste(loader *l, template_file *file, uint32_t depth) {
    file->is_open = true;
    for (guint i = 0; i < file->statements->len && !l->has_stopped; i++) {
        ast_statement *statement = file->statements->pdata[i];
        if (statement->kind == STATEMENT_IMPORT)
            l->tree.lacks_import |= !import(l, file, statement->head, depth + 1);
        else
            add_statement(l, statement);
    }
    file->is_open = false;
}

syntax_tree load_template(context *ctx, const char *path, const front_options *options) {
    loader l = {.ctx = ctx, .tree = {.path = path, .metavariables = context_map(ctx)}, .files = context_map(ctx)};
    template_file *file = start_expander(&l.schemas, ctx, options) ? open_file(&l, path, NOWHERE) : NULL;
    if (!file)
        return l.tree;
    l.tree.statements = context_list(ctx);
    l.byte_count = file->length;
    paste(&l, file, 0);
    l.tree.invented = l.schemas.invented;
    l.tree.sample = l.schemas.sample;
    if (!l.has_stopped && !options->keeps_metarules)
        l.has_stopped = !instantiate_metarules(&l.tree, &l.schemas);
    if (l.has_stopped)
        return (syntax_tree){.path = path};
    if (!l.tree.lacks_import)
        check_defines(&l.schemas);
    g_assert_cmpstr(verify_syntax_tree(ctx, &l.tree, options), ==, NULL);
    return l.tree;
}
