/* The search in a knowledge graph, whose queries are all true and are links between two things. It finds two kinds of
 * rule (Meilicke and others, 2019):
 *
 *     speaks(X,Y)      :- born_in(X,A), part_of(A,B), language(B,Y).      a path of up to five steps
 *     speaks(X,danish) :- lives_in(X,aarhus).                             a rule with constants
 *
 * A query's score is the sum of the weights of the rules that hold for it. Each relation is learned by itself.
 *
 *     graph.c      the facts as a graph, and the queries of each relation
 *     mining.c     proposes rules from the triples of a relation
 *     ranker.c     follows all rules from one end of a query, and trains their weights together
 *     paths.c      the main loop, and the template */
#ifndef LRNNC_PATHS_H
#define LRNNC_PATHS_H

#include "search/fit.h"

enum { MOST_PATH_LENGTH = 5, MOST_PATH_RULES = 1000000 };

bool is_knowledge_graph(search *s);

/* Appends the template, and returns a description of it. `prog` has the background knowledge. */
const char *search_paths(GString *out, search *s, const program *prog);

/* ---- The graph (graph.c) ---- */

/* A relation is a predicate of two arguments, or one of three with a constant in the middle. */
typedef struct {
    const char *predicate;
    uint32_t middle; /* or LRNN_NONE */
} relation_name;

/* An edge's label is twice its relation's number, plus 1 if it runs backwards. So `label ^ 1` is its reverse. */
typedef struct {
    uint32_t label, node; /* where the edges start */
    uint32_t first;       /* they end where those of the next group start */
} edge_group;

typedef enum { HEAD_END, TAIL_END } link_end;

typedef struct {
    uint32_t ends[2];
} node_pair;

/* The queries on one relation. */
typedef struct {
    relation_name name;
    uint32_t own_label;         /* of the edges that restate them, or LRNN_NONE */
    bool hides_links;           /* a question hides all edges between its ends, as held-out pairs have none */
    GArray *trained, *held_out; /* of node_pair */
    GArray *sorted[2];          /* the trained ones, by each end */
    GArray *sorted_held_out[2];
} link_task;

/* A node is a constant of one example. */
typedef struct {
    search *s;
    GPtrArray *concepts; /* whose atoms are the edges */
    GArray *relations;   /* of relation_name */
    GArray *tasks;       /* of link_task */
    lrnn_names nodes;
    uint32_t node_count, group_count, label_count;
    uint32_t *first_groups; /* for each node, and one more */
    uint64_t *label_bits;   /* for each node: the bits `label % 64` of its groups */
    edge_group *groups;     /* by node and label, and one more */
    uint32_t *neighbours;   /* for each edge */
    uint32_t *reverses;     /* for each edge: the group of its reverse */
    GPtrArray *starts;      /* for each label, a GArray of the nodes that have it */
} graph;

graph *graph_new(search *s);
void graph_free(graph *g);

const char *node_name(const graph *g, uint32_t node);
/* How many constants its example has. */
uint32_t count_rivals(const graph *g, uint32_t node);

typedef struct {
    const uint32_t *first, *end;
} node_range;

static inline node_range range_of_group(const graph *g, uint32_t group) {
    return (node_range){g->neighbours + g->groups[group].first, g->neighbours + g->groups[group + 1].first};
}

static inline node_range neighbours_of(const graph *g, uint32_t node, uint32_t label) {
    if (!(g->label_bits[node] >> label % 64 & 1))
        return (node_range){NULL, NULL};
    uint32_t low = g->first_groups[node];
    for (uint32_t count = g->first_groups[node + 1] - low; count > 1; count -= count / 2)
        low += g->groups[low + count / 2].label <= label ? count / 2 : 0;
    return g->groups[low].label == label ? range_of_group(g, low) : (node_range){NULL, NULL};
}

/* The pairs of a list that is sorted by `end` that have the node there. Returns the first, and sets their number. */
const node_pair *pairs_with(uint32_t *count, const GArray *sorted, link_end end, uint32_t node);

/* ---- Rules ---- */

/* What a rule with constants asks of a node. Below the graph's group_count, it is to be a neighbour in that group. From
 * there on, it is to have any edge with the label `feature - group_count`. The last feature asks nothing. */
static inline uint32_t no_feature(const graph *g) {
    return g->group_count + g->label_count;
}

/* Not for the last. */
static inline node_range nodes_with(const graph *g, uint32_t feature) {
    if (feature < g->group_count)
        return range_of_group(g, feature);
    const GArray *starts = g->starts->pdata[feature - g->group_count];
    const uint32_t *first = (const uint32_t *)(const void *)starts->data;
    return (node_range){first, first + starts->len};
}

typedef struct {
    bool is_path;
    uint32_t length, labels[MOST_PATH_LENGTH]; /* of a path, from the head. With none, it says that both ends are one */
    link_end fixed_end;                        /* of a rule with constants: where `fixed` stands */
    uint32_t fixed, feature;                   /* the other end must have the feature */
    float weight;
    float pull;    /* towards zero, for each unit of its gradient; more for a rule with less support */
    float squares; /* the sum of those of its gradients */
} graph_rule;

/* ---- Following rules (ranker.c) ---- */

/* A question is a true pair with one end hidden, and with its own edge hidden too. */
typedef struct {
    link_end given;
    uint32_t source, answer;
} question;

static inline question question_of(node_pair pair, link_end given) {
    return (question){given, pair.ends[given], pair.ends[!given]};
}

/* Whether an edge of this label from the source to the answer is hidden. */
static inline bool is_hidden(const link_task *task, question q, uint32_t label) {
    return task->hides_links || (label ^ q.given) == task->own_label;
}

/* What one thread needs to follow rules. */
typedef struct walker walker;
walker *walker_new(const graph *g, const link_task *task);
void walker_free(walker *w);

/* Follows one path from the question's source, within about so many steps. Returns how many nodes it reaches that are
 * no known answers, and adds its steps to `steps`. */
uint32_t count_wrong_ends(uint64_t *steps, walker *w, const graph_rule *path, question q, uint32_t most_steps);

/* One pass over up to `most` of the task's pairs. It stops early if time is up. */
void train_ranker(GArray *rules, const graph *g, const link_task *task, uint32_t most, lrnn_random *random);

/* The sum of the reciprocal ranks of both ends of the held-out pairs, filtered. NaN if time ran out. */
double score_ranker(GArray *rules, const graph *g, const link_task *task);

/* ---- Proposing rules (mining.c) ---- */

/* Both append graph_rule, with a first guess of the weight. */
void propose_constant_rules(GArray *rules, const graph *g, const link_task *task);
void propose_paths(GArray *rules, const graph *g, const link_task *task, lrnn_random *random);

#endif
