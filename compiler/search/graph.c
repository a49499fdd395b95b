/* A knowledge graph for the search: which data is one, its edges sorted for following paths, and its queries by
 * relation. The data may have either layout:
 *
 *     facts  triple(paris,capital_of,france)      queries  holds(paris,capital_of,france)
 *     facts  capital_of(paris,france)             queries  is_capital_of(paris,france) */
#include "search/paths.h"

/* Without facts that restate them, fewer queries than this are better served by a few exact rules. */
enum { MANY_LINKS = 5000, CLEAR_RATIO = 20 };

/* The concept of three arguments whose middle names the relations of such a target, or NULL. */
static concept *find_triples(const search *s, const target *t) {
    if (t->restating->len > 0)
        return concept_at(s, word_at(t->restating, 0));
    FOR_EACH (concept, c, s->given)
        if (c->arity == 3 && g_str_equal(c->name, "triple") && g_str_equal(t->atoms->name, "holds"))
            return c;
    return NULL;
}

bool is_knowledge_graph(search *s) {
    if (s->metarules->len > 0 || s->task != LRNN_RANKS_ONLY)
        return false;
    if (s->targets->len == 1 && target_at(s, 0)->atoms->arity == 3)
        return find_triples(s, target_at(s, 0)) != NULL;
    bool is_restated = false, has_only_edges = s->given->len > 0;
    FOR_EACH_VALUE (target, t, s->targets) {
        if (t.atoms->arity != 2)
            return false;
        is_restated |= t.restating->len > 0;
    }
    FOR_EACH (const concept, c, s->given)
        has_only_edges &= c->arity == 2;
    return is_restated || (has_only_edges && count_training_queries(s->data) >= MANY_LINKS);
}

/* ---- Nodes ---- */

static node_pair pair_of_tuple(uint32_t *middle, graph *g, uint32_t tuple, uint32_t arity) {
    survey *data = g->s->data;
    uint32_t words[MOST_TUPLE_WORDS] = {0};
    read_words(words, &data->tuples, tuple);
    *middle = arity == 3 ? words[2] : LRNN_NONE;
    const uint32_t head = intern_words(data, &g->nodes, words, 2);
    return (node_pair){{head, intern_words(data, &g->nodes, (uint32_t[]){words[0], words[arity]}, 2)}};
}

const char *node_name(const graph *g, uint32_t node) {
    uint32_t words[2];
    read_words(words, &g->nodes, node);
    return constant_name(g->s->data, words[1]);
}

uint32_t count_rivals(const graph *g, uint32_t node) {
    uint32_t words[2];
    read_words(words, &g->nodes, node);
    return word_at(g->s->data->constant_counts, words[0]);
}

/* ---- Edges ---- */

typedef struct {
    uint32_t from, label, to;
} edge;

static int compare_edges(const void *left, const void *right) {
    const edge *a = left, *b = right;
    return a->from != b->from     ? ORDER(a->from, b->from)
           : a->label != b->label ? ORDER(a->label, b->label)
                                  : ORDER(a->to, b->to);
}

static uint64_t key_of_relation(uint32_t owner, uint32_t middle) {
    return (uint64_t)owner << 32 | middle;
}

/* What background rules make of a query's own fact cannot be hidden from it. */
static void choose_concepts(graph *g) {
    search *s = g->s;
    if (target_at(s, 0)->atoms->arity == 3) {
        g_ptr_array_add(g->concepts, find_triples(s, target_at(s, 0)));
        return;
    }
    FOR_EACH (concept, c, s->given) {
        bool is_usable = c->arity == 2;
        for (guint i = 0; i < s->targets->len && is_usable; i++)
            is_usable = !rests_on_restating(s, target_at(s, i), c) && (!has_word(target_at(s, i)->restating, c->id) ||
                                                                       word_at(target_at(s, i)->restating, 0) == c->id);
        if (is_usable)
            g_ptr_array_add(g->concepts, c);
    }
}

static void list_edges(GArray *edges, graph *g, key_table *relations) {
    FOR_EACH (const concept, c, g->concepts) {
        FOR_EACH_VALUE (uint32_t, tuple, c->tuples) {
            uint32_t middle;
            const node_pair pair = pair_of_tuple(&middle, g, tuple, c->arity);
            const uint32_t number = number_key(relations, key_of_relation(c->id, middle));
            if (number == g->relations->len)
                APPEND(relation_name, g->relations, {c->name, middle});
            APPEND(edge, edges, {pair.ends[HEAD_END], 2 * number, pair.ends[TAIL_END]});
            APPEND(edge, edges, {pair.ends[TAIL_END], 2 * number + 1, pair.ends[HEAD_END]});
        }
    }
    g_array_sort(edges, compare_edges);
}

static void index_edges(graph *g, const GArray *edges) {
    context *ctx = g->s->ctx;
    g->node_count = g->nodes.entries.count;
    g->label_count = 2 * g->relations->len;
    g->first_groups = context_new(ctx, uint32_t, g->node_count + 1);
    g->label_bits = context_new(ctx, uint64_t, g->node_count);
    g->groups = context_new(ctx, edge_group, edges->len + 1);
    g->neighbours = context_new(ctx, uint32_t, edges->len);
    g->reverses = context_new(ctx, uint32_t, edges->len);
    while (g->starts->len < g->label_count)
        g_ptr_array_add(g->starts, context_array(ctx, sizeof(uint32_t)));
    FOR_EACH_VALUE (edge, e, edges) {
        g->neighbours[e_at] = e.to;
        if (e_at > 0 && g->groups[g->group_count - 1].node == e.from && g->groups[g->group_count - 1].label == e.label)
            continue;
        g->groups[g->group_count++] = (edge_group){e.label, e.from, e_at};
        g->first_groups[e.from + 1]++;
        g->label_bits[e.from] |= (uint64_t)1 << e.label % 64;
        append_word(g->starts->pdata[e.label], e.from);
    }
    g->groups[g->group_count].first = edges->len;
    for (uint32_t node = 0; node < g->node_count; node++)
        g->first_groups[node + 1] += g->first_groups[node];
    FOR_EACH_VALUE (edge, e, edges)
        for (g->reverses[e_at] = g->first_groups[e.to]; g->groups[g->reverses[e_at]].label != (e.label ^ 1);)
            g->reverses[e_at]++;
}

/* ---- Tasks ---- */

static gint compare_pairs(gconstpointer left, gconstpointer right, gpointer end) {
    const uint32_t *a = ((const node_pair *)left)->ends, *b = ((const node_pair *)right)->ends;
    const uint32_t first = GPOINTER_TO_UINT(end);
    return a[first] != b[first] ? ORDER(a[first], b[first]) : ORDER(a[!first], b[!first]);
}

static GArray *sort_pairs(context *ctx, const GArray *pairs, link_end end) {
    GArray *sorted = g_array_append_vals(context_array(ctx, sizeof(node_pair)), pairs->data, pairs->len);
    g_array_sort_with_data(sorted, compare_pairs, GUINT_TO_POINTER(end));
    return sorted;
}

const node_pair *pairs_with(uint32_t *count, const GArray *sorted, link_end end, uint32_t node) {
    const node_pair *pairs = (const node_pair *)(const void *)sorted->data;
    guint low = 0;
    for (guint high = sorted->len; low < high;) {
        const guint middle = low + (high - low) / 2;
        low = pairs[middle].ends[end] < node ? middle + 1 : low;
        high = pairs[middle].ends[end] < node ? high : middle;
    }
    for (*count = 0; low + *count < sorted->len && pairs[low + *count].ends[end] == node;)
        ++*count;
    return *count ? pairs + low : NULL;
}

static void list_tasks(graph *g, const key_table *relations) {
    context *ctx = g->s->ctx;
    key_table numbers = {0};
    FOR_EACH_VALUE (target, t, g->s->targets) {
        FOR_EACH_VALUE (uint32_t, tuple, t.atoms->tuples) {
            uint32_t middle;
            const node_pair pair = pair_of_tuple(&middle, g, tuple, t.atoms->arity);
            const uint32_t number = number_key(&numbers, key_of_relation(t_at, middle));
            if (number == g->tasks->len) {
                const bool may_be_stated = t.restating->len > 0 && relations->count > 0;
                const uint32_t own =
                    may_be_stated ? find_slot(relations, key_of_relation(word_at(t.restating, 0), middle))->number : 0;
                APPEND(link_task, g->tasks,
                       {{t.atoms->name, middle},
                        own ? 2 * (own - 1) : LRNN_NONE,
                        .trained = context_array(ctx, sizeof pair),
                        .held_out = context_array(ctx, sizeof pair)});
            }
            const link_task *task = &g_array_index(g->tasks, link_task, number);
            g_array_append_val(label_at(t.atoms, tuple_at)->validates ? task->held_out : task->trained, pair);
        }
    }
    g_free(numbers.slots);
    for (guint i = 0; i < g->tasks->len; i++) {
        link_task *task = &g_array_index(g->tasks, link_task, i);
        for (link_end end = HEAD_END; end <= TAIL_END; end++) {
            task->sorted[end] = sort_pairs(ctx, task->trained, end);
            task->sorted_held_out[end] = sort_pairs(ctx, task->held_out, end);
        }
    }
}

static bool are_linked(const graph *g, const link_task *task, node_pair pair) {
    for (uint32_t group = g->first_groups[pair.ends[0]]; group < g->first_groups[pair.ends[0] + 1]; group++) {
        const node_range next = range_of_group(g, group);
        for (const uint32_t *node = next.first; node < next.end && g->groups[group].label != task->own_label; node++)
            if (*node == pair.ends[1])
                return true;
    }
    return false;
}

/* Some splits hold out only pairs that no edge links, while many training pairs have one. Rules that such an edge
 * makes needless in training would then be missed. So training must hide those edges too (Zhu and others, 2021). */
static void match_held_out(graph *g) {
    double linked[2] = {0, 0};
    FOR_EACH_VALUE (link_task, task, g->tasks) {
        for (guint i = 0; i < MIN(task.held_out->len, task.trained->len); i++) {
            const node_pair pairs[] = {g_array_index(task.trained, node_pair, i),
                                       g_array_index(task.held_out, node_pair, i)};
            for (int side = 0; side < 2; side++)
                linked[side] += are_linked(g, &task, pairs[side]);
        }
    }
    for (guint i = 0; i < g->tasks->len; i++)
        g_array_index(g->tasks, link_task, i).hides_links = linked[0] > CLEAR_RATIO * (linked[1] + 1);
}

graph *graph_new(search *s) {
    graph *g = context_new(s->ctx, graph, 1);
    *g = (graph){s, context_list(s->ctx), context_array(s->ctx, sizeof(relation_name)),
                 context_array(s->ctx, sizeof(link_task)), .starts = context_list(s->ctx)};
    g_autoptr(GArray) edges = NEW_ARRAY(edge);
    key_table relations = {0};
    choose_concepts(g);
    list_edges(edges, g, &relations);
    list_tasks(g, &relations);
    index_edges(g, edges);
    match_held_out(g);
    g_free(relations.slots);
    return g;
}

void graph_free(graph *g) {
    lrnn_names_free(&g->s->data->heap, &g->nodes);
}
