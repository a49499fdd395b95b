/* Tarjan's algorithm, as one depth-first walk. A node is "open" from its first visit until it is given a component.
 * When the walk leaves a node that reaches no earlier open node, that node and all opened since are one component. */
#include "base/components.h"

#define UNSET UINT32_MAX

typedef struct {
    uint32_t next_edge; /* not yet followed, or UNSET */
    uint32_t order;     /* of its first visit, from 1 */
    uint32_t lowest;    /* the least order that it reaches among open nodes */
    uint32_t parent;
} graph_node;

typedef struct {
    const graph_edge *edges;
    uint32_t *edge_after; /* the next edge from the same node */
    graph_node *nodes;
    uint32_t *open;
    uint32_t open_count, visited;
    graph_components found;
} walk;

static uint32_t enter(walk *w, uint32_t node, uint32_t parent) {
    w->nodes[node].order = w->nodes[node].lowest = ++w->visited;
    w->nodes[node].parent = parent;
    w->found.of_node[node] = UNSET;
    w->open[w->open_count++] = node;
    return node;
}

static uint32_t leave(walk *w, uint32_t node) {
    const graph_node *left = &w->nodes[node];
    if (left->lowest < left->order) {
        w->nodes[left->parent].lowest = MIN(w->nodes[left->parent].lowest, left->lowest);
        return left->parent;
    }
    uint32_t end = w->found.first[w->found.count], member;
    do {
        member = w->open[--w->open_count];
        w->found.of_node[member] = w->found.count;
        w->found.nodes[end++] = member;
    } while (member != node);
    w->found.first[++w->found.count] = end;
    return left->parent;
}

static uint32_t step(walk *w, uint32_t node) {
    graph_node *here = &w->nodes[node];
    if (here->next_edge == UNSET)
        return leave(w, node);
    const uint32_t target = w->edges[here->next_edge].to;
    here->next_edge = w->edge_after[here->next_edge];
    if (!w->nodes[target].order)
        return enter(w, target, node);
    if (w->found.of_node[target] == UNSET)
        here->lowest = MIN(here->lowest, w->nodes[target].order);
    return node;
}

graph_components find_components(context *ctx, uint32_t node_count, const GArray *edges) {
    walk w = {
        .edges = (const graph_edge *)edges->data,
        .edge_after = context_new(ctx, uint32_t, edges->len),
        .nodes = context_new(ctx, graph_node, node_count),
        .open = context_new(ctx, uint32_t, node_count),
        .found = {.of_node = context_new(ctx, uint32_t, node_count),
                  .nodes = context_new(ctx, uint32_t, node_count),
                  .first = context_new(ctx, uint32_t, node_count + 1)},
    };
    for (uint32_t node = 0; node < node_count; node++)
        w.nodes[node].next_edge = UNSET;
    for (uint32_t edge = edges->len; edge-- > 0;) {
        w.edge_after[edge] = w.nodes[w.edges[edge].from].next_edge;
        w.nodes[w.edges[edge].from].next_edge = edge;
    }
    for (uint32_t root = 0; root < node_count; root++)
        if (!w.nodes[root].order)
            for (uint32_t node = enter(&w, root, UNSET); node != UNSET;)
                node = step(&w, node);
    return w.found;
}
