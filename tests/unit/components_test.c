/* Components of seeded random graphs, against their transitive closure. */
#include "base/components.h"

#include <criterion/criterion.h>

enum { NODES = 12 };

static void check_graph(GRand *random) {
    context *ctx = context_create();
    GArray *edges = context_array(ctx, sizeof(graph_edge));
    bool reaches[NODES][NODES] = {{false}};
    for (int count = g_rand_int_range(random, 0, 2 * NODES); count > 0; count--) {
        const graph_edge edge = {g_rand_int(random) % NODES, g_rand_int(random) % NODES};
        g_array_append_val(edges, edge);
        reaches[edge.from][edge.to] = true;
    }
    for (int via = 0; via < NODES; via++)
        for (int pair = 0; pair < NODES * NODES; pair++)
            reaches[pair / NODES][pair % NODES] |= reaches[pair / NODES][via] && reaches[via][pair % NODES];

    const graph_components found = find_components(ctx, NODES, edges);
    for (int a = 0; a < NODES; a++)
        for (int b = 0; b < NODES; b++) {
            cr_assert_eq(found.of_node[a] == found.of_node[b], a == b || (reaches[a][b] && reaches[b][a]));
            cr_assert(!reaches[a][b] || found.of_node[b] <= found.of_node[a]);
        }
    cr_assert_eq(found.first[found.count], NODES);
    for (uint32_t component = 0; component < found.count; component++)
        for (uint32_t i = found.first[component]; i < found.first[component + 1]; i++)
            cr_assert_eq(found.of_node[found.nodes[i]], component);
    context_free(ctx);
}

Test(components, match_the_transitive_closure) {
    GRand *random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 200; trial++)
        check_graph(random);
    g_rand_free(random);
}
