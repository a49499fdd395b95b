/* An output is made beside its place, under another name, and then renamed. */
#define _XOPEN_SOURCE 700 /* for realpath */
#include "output.h"

#include "diagnostics.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool refuse(context *ctx, const char *path, const char *cause) {
    report_error(ctx, NOWHERE, "cannot write '%s': %s", path, cause);
    return false;
}

/* The file to replace, with links followed, or NULL if it must not be. */
static const char *find_target(context *ctx, const char *path) {
    struct stat output, input;
    if (stat(path, &output) != 0)
        return path;
    const char *cause = S_ISREG(output.st_mode)   ? NULL
                        : S_ISDIR(output.st_mode) ? "it is a folder"
                                                  : "it is no plain file";
    for (uint32_t file = 0; file < context_source_count(ctx); file++)
        if (stat(context_source(ctx, file)->path, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            cause = "it is an input";
    const char *target = cause ? NULL : context_own(ctx, realpath(path, NULL), free);
    if (!target)
        refuse(ctx, path, cause ? cause : g_strerror(errno));
    return target;
}

bool can_write_output(context *ctx, const char *path) {
    const char *target = find_target(ctx, path);
    return target && (access(context_own(ctx, g_path_get_dirname(target), g_free), W_OK | X_OK) == 0 ||
                      refuse(ctx, path, g_strerror(errno)));
}

static bool write_file(const char *path, const GString *text) {
    FILE *file = fopen(path, "wb");
    if (!file)
        return false;
    const bool is_written =
        fwrite(text->str, 1, text->len, file) == text->len && fflush(file) == 0 && fsync(fileno(file)) == 0;
    return fclose(file) == 0 && is_written;
}

typedef struct {
    const char *target, *folder;
    const char *source, *made; /* in the folder */
} draft;

static bool make_draft(draft *d, context *ctx, const output_file *wanted, GHashTable *taken, const char *runtime) {
    if (!(d->target = find_target(ctx, wanted->path)))
        return false;
    /* An absolute path cannot be taken for an option of the C compiler. */
    const char *beside = context_own(ctx, g_path_get_dirname(d->target), g_free);
    const char *absolute = context_own(ctx, realpath(beside, NULL), free);
    const char *name = context_own(ctx, g_path_get_basename(d->target), g_free);
    if (absolute && !g_hash_table_add(taken, (char *)context_format(ctx, "%s/%s", absolute, name)))
        return refuse(ctx, wanted->path, "it is another output too");
    d->folder = absolute ? g_mkdtemp((char *)context_format(ctx, "%s/.lrnnc-XXXXXX", absolute)) : NULL;
    if (!d->folder)
        return refuse(ctx, wanted->path, g_strerror(errno));
    d->source = context_format(ctx, "%s/model.c", d->folder);
    d->made = wanted->kind == OUTPUT_TEXT ? d->source : context_format(ctx, "%s/model", d->folder);
    return (write_file(d->source, wanted->text) || refuse(ctx, wanted->path, g_strerror(errno))) &&
           (wanted->kind == OUTPUT_TEXT || build_binary(ctx, wanted->kind, runtime, d->source, d->made));
}

bool write_outputs(context *ctx, const output_file *outputs, size_t count, const char *runtime) {
    draft *drafts = context_new(ctx, draft, count);
    GHashTable *taken = context_map(ctx);
    bool is_made = true;
    for (size_t i = 0; is_made && i < count; i++)
        is_made = make_draft(&drafts[i], ctx, &outputs[i], taken, runtime);
    for (size_t i = 0; i < count && drafts[i].folder; i++) {
        is_made = is_made &&
                  (rename(drafts[i].made, drafts[i].target) == 0 || refuse(ctx, outputs[i].path, g_strerror(errno)));
        remove(drafts[i].source);
        remove(drafts[i].made);
        remove(drafts[i].folder);
    }
    return is_made;
}
