#include "learn/selection.h"

bool lrnn_select_part(lrnn_selection *selection, lrnn_heap *heap, uint32_t part) {
    const lrnn_part range = selection->dataset->parts[part];
    if (!LRNN_RESERVE(heap, selection->queries, (size_t)selection->queries.count + range.count))
        return false;
    for (uint32_t i = 0; i < range.count; i++)
        selection->queries.items[selection->queries.count++] = range.first + i;
    return true;
}

void lrnn_drop_untargeted(lrnn_selection *selection) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < selection->queries.count; i++)
        if (lrnn_selected(selection, i)->target)
            selection->queries.items[kept++] = selection->queries.items[i];
    selection->queries.count = kept;
}

size_t lrnn_selected_size(const lrnn_selection *selection) {
    size_t size = 0;
    for (uint32_t i = 0; i < selection->queries.count; i++)
        size += lrnn_selected(selection, i)->size;
    return size;
}

bool lrnn_any_derivable(const lrnn_selection *selection) {
    for (uint32_t i = 0; i < selection->queries.count; i++)
        if (lrnn_selected(selection, i)->is_derivable)
            return true;
    return false;
}
