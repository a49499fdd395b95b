/* A map from the ids of a whole example, such as its atoms, to other ids. Clearing it costs only as much as was put in,
 * so that one query after another can be explained in time that does not grow with the example. */
#ifndef LRNN_ID_MAP_H
#define LRNN_ID_MAP_H

#include "engine/memory.h"

/* Empty when zeroed. */
typedef struct {
    lrnn_words keys;   /* in the order in which they were put */
    lrnn_words values; /* at each key, and LRNN_NONE elsewhere */
} lrnn_id_map;

/* LRNN_NONE if it has none. */
static inline uint32_t lrnn_map_get(const lrnn_id_map *map, uint32_t key) {
    return key < map->values.count ? map->values.items[key] : LRNN_NONE;
}

/* The key must be new. */
static inline bool lrnn_map_put(lrnn_id_map *map, lrnn_heap *heap, uint32_t key, uint32_t value) {
    while (map->values.count <= key)
        if (!LRNN_PUSH(heap, map->values, LRNN_NONE))
            return false;
    if (!LRNN_PUSH(heap, map->keys, key))
        return false;
    map->values.items[key] = value;
    return true;
}

static inline void lrnn_map_clear(lrnn_id_map *map) {
    while (map->keys.count > 0)
        map->values.items[map->keys.items[--map->keys.count]] = LRNN_NONE;
}

static inline void lrnn_map_free(lrnn_id_map *map, lrnn_heap *heap) {
    LRNN_FREE(heap, map->keys);
    LRNN_FREE(heap, map->values);
}

#endif
