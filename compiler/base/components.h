/* Strongly connected components (Tarjan, 1972), without recursion. */
#ifndef LRNNC_COMPONENTS_H
#define LRNNC_COMPONENTS_H

#include "base/context.h"

/* `from` depends on `to`. */
typedef struct {
    uint32_t from, to;
} graph_edge;

typedef struct {
    uint32_t count;
    uint32_t *of_node; /* a component depends only on itself and on those with lower numbers */
    uint32_t *nodes;   /* those of component c are nodes[first[c]] up to nodes[first[c + 1]] */
    uint32_t *first;
} graph_components;

/* `edges` holds graph_edge. */
graph_components find_components(context *ctx, uint32_t node_count, const GArray *edges);

#endif
