/* Going through GLib's arrays, and sorting them. The importer, which has no context, shares these. */
#ifndef LRNNC_LISTS_H
#define LRNNC_LISTS_H

#include <glib.h>
#include <string.h>

/* clang-tidy's analyser does not see g_autofree free a block, and would call each a leak. So it is not told where the
 * blocks of g_new come from. The sanitizers find real leaks. */
#ifdef __clang_analyzer__
void *untracked_block(gsize count, gsize size);
#define g_malloc_n untracked_block
#define g_malloc0_n untracked_block
#endif

/* Each declares `item`, and its index `item_at`. It also visits the elements that are added on the way. FOR_EACH takes
 * the pointers of a GPtrArray, and FOR_EACH_VALUE a copy of each element of a GArray. */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` starts a declaration
#define FOR_EACH(type, item, list) VISIT_ELEMENTS(type *, item, list, g_ptr_array_index(list, item##_at))
#define FOR_EACH_VALUE(type, item, array) VISIT_ELEMENTS(const type, item, array, g_array_index(array, type, item##_at))
#define VISIT_ELEMENTS(type, item, list, element)                                                                      \
    for (guint item##_at = 0, item##_more = 1; item##_more && item##_at < (list)->len; item##_at++)                    \
        for (type item = (item##_more = 0, element); !item##_more; item##_more = 1)
// NOLINTEND(bugprone-macro-parentheses)

/* As g_array_append_val, but the value may be any expression. */
#define APPEND(type, array, ...) g_array_append_vals(array, (type[]){__VA_ARGS__}, 1)

/* -1, 0 or 1, for qsort and its kin. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

#endif
