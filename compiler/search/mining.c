/* Proposes rules for one relation of a knowledge graph, from the bottom up: whatever links the two ends of a true pair,
 * or stands beside one of them, is the body of a rule that derives the pair.
 *
 * Millions of such rules have support, and most repeat others. So each pair votes for the few that are surest of it,
 * and the rules with the most votes for their cost are kept. The cost is in steps, as that is what ranking will take.
 */
#include "search/paths.h"

/* A rule is trained on the pairs that it was chosen by. The fewer they are, the closer it is held to zero. */
#define PULL_OF_ONE 0.8f
#define LEAST_PULL 0.1f
#define DOUBT 5.0 /* wrong predictions that a rule is taken to have, beyond those seen */

typedef struct {
    uint32_t item;
    float value;
} ranked_item;

static int compare_ranked(const void *left, const void *right) {
    return ORDER(((const ranked_item *)right)->value, ((const ranked_item *)left)->value);
}

/* Keeps the best `count` in order. Empty places have the value 0. */
static void keep_if_best(ranked_item *best, uint32_t count, ranked_item next) {
    if (next.value <= best[count - 1].value)
        return;
    uint32_t at = count - 1;
    for (; at > 0 && best[at - 1].value < next.value; at--)
        best[at] = best[at - 1];
    best[at] = next;
}

static float vote_at(const ranked_item *best, uint32_t position) {
    return sqrtf(best[position].value) / (float)(1 + position);
}

/* ---- Rules with constants ---- */

#define LEAST_CONFIDENCE 0.002f
enum {
    LEAST_FREQUENT = 3,
    MOST_FREQUENT = 1000,
    CONSTANT_VOTES = 3,
    STEPS_OF_CONSTANT = 5000,
    MOST_FEATURES = 1 << 22
};

typedef struct {
    const graph *g;
    const link_task *task;
    link_end fixed_end;
    uint32_t *supports; /* for each feature */
    float *votes;
    GArray *seen;     /* the features with support */
    GArray *features; /* of one node */
} constant_miner;

static uint32_t size_of_feature(const graph *g, uint32_t feature) {
    const node_range holders = nodes_with(g, feature);
    return (uint32_t)(holders.end - holders.first);
}

/* Without those that the pair's own edge gives the node. */
static void list_features(constant_miner *m, node_pair pair) {
    const graph *g = m->g;
    const question q = question_of(pair, !m->fixed_end);
    g_array_set_size(m->features, 0);
    for (uint32_t group = g->first_groups[q.source]; group < g->first_groups[q.source + 1]; group++) {
        const uint32_t hidden = is_hidden(m->task, q, g->groups[group].label) ? q.answer : LRNN_NONE;
        const guint before = m->features->len;
        for (uint32_t at = g->groups[group].first; at < g->groups[group + 1].first; at++)
            if (g->neighbours[at] != hidden)
                append_word(m->features, g->reverses[at]);
        if (m->features->len > before)
            append_word(m->features, g->group_count + g->groups[group].label);
    }
}

/* The pair that votes does not count as support. */
static float confidence_of(const constant_miner *m, uint32_t feature) {
    return (float)((m->supports[feature] - 1) / (size_of_feature(m->g, feature) - 1 + DOUBT));
}

/* A rule that asks only for some edge is seldom the surest, but it is the one that holds for most new pairs. */
static void vote_for_features(constant_miner *m) {
    ranked_item best[CONSTANT_VOTES] = {0}, broadest = {0};
    FOR_EACH_VALUE (uint32_t, feature, m->features) {
        keep_if_best(best, CONSTANT_VOTES, (ranked_item){feature, confidence_of(m, feature)});
        if (feature >= m->g->group_count)
            keep_if_best(&broadest, 1, (ranked_item){feature, confidence_of(m, feature) * (float)m->supports[feature]});
    }
    for (uint32_t i = 0; i < CONSTANT_VOTES && best[i].value > 0; i++)
        m->votes[best[i].item] += vote_at(best, i);
    if (broadest.value > 0)
        m->votes[broadest.item] += sqrtf(confidence_of(m, broadest.item));
}

static float pull_of(uint32_t support) {
    return MAX(PULL_OF_ONE / sqrtf((float)support), LEAST_PULL);
}

/* That the other end has some edge of the task's own relation; or LRNN_NONE. */
static uint32_t own_feature(const constant_miner *m) {
    return m->task->own_label == LRNN_NONE ? LRNN_NONE : m->g->group_count + (m->task->own_label ^ !m->fixed_end);
}

/* A frequent constant gets two more rules, whatever the votes: one for all nodes, and one for those that have an answer
 * already. Where a node has only one answer, the second speaks against. */
static void add_priors(GArray *rules, const constant_miner *m, const node_pair *pairs, uint32_t count) {
    graph_rule prior = {.fixed_end = m->fixed_end, .fixed = pairs->ends[m->fixed_end], .feature = no_feature(m->g)};
    prior.weight = logf((float)count);
    g_array_append_val(rules, prior);
    prior.feature = own_feature(m);
    prior.weight = 0;
    prior.pull = LEAST_PULL;
    if (prior.feature != LRNN_NONE)
        g_array_append_val(rules, prior);
}

/* The pairs all have the same node at the fixed end. */
static void mine_constant(GArray *rules, constant_miner *m, const node_pair *pairs, uint32_t count) {
    const bool is_frequent = count >= MAX(LEAST_FREQUENT, m->task->trained->len / MOST_FREQUENT);
    uint32_t used = 0;
    for (uint64_t listed = 0; used < count && listed < MOST_FEATURES; listed += m->features->len) {
        list_features(m, pairs[used++]);
        FOR_EACH_VALUE (uint32_t, feature, m->features)
            if (m->supports[feature]++ == 0)
                append_word(m->seen, feature);
    }
    for (uint32_t i = 0; i < used; i++) {
        list_features(m, pairs[i]);
        vote_for_features(m);
    }
    g_autoptr(GArray) ranked = NEW_ARRAY(ranked_item);
    FOR_EACH_VALUE (uint32_t, feature, m->seen)
        if (m->votes[feature] > 0 && (feature != own_feature(m) || !is_frequent) &&
            confidence_of(m, feature) >= LEAST_CONFIDENCE)
            APPEND(ranked_item, ranked, {feature, m->votes[feature]});
    g_array_sort(ranked, compare_ranked);
    uint64_t steps = 0;
    FOR_EACH_VALUE (ranked_item, next, ranked) {
        if (steps > 0 && steps + size_of_feature(m->g, next.item) > STEPS_OF_CONSTANT)
            continue;
        steps += size_of_feature(m->g, next.item);
        APPEND(graph_rule, rules,
               {.fixed_end = m->fixed_end,
                .fixed = pairs->ends[m->fixed_end],
                .feature = next.item,
                .weight = sqrtf(confidence_of(m, next.item)),
                .pull = pull_of(m->supports[next.item])});
    }
    if (is_frequent)
        add_priors(rules, m, pairs, count);
    FOR_EACH_VALUE (uint32_t, feature, m->seen)
        m->votes[feature] = (float)(m->supports[feature] = 0);
    g_array_set_size(m->seen, 0);
}

void propose_constant_rules(GArray *rules, const graph *g, const link_task *task) {
    const size_t feature_count = (size_t)g->group_count + g->label_count + 1;
    constant_miner m = {g,
                        task,
                        HEAD_END,
                        g_new0(uint32_t, feature_count),
                        g_new0(float, feature_count),
                        NEW_ARRAY(uint32_t),
                        NEW_ARRAY(uint32_t)};
    for (; m.fixed_end <= TAIL_END; m.fixed_end++) {
        const GArray *sorted = task->sorted[m.fixed_end];
        for (uint32_t first = 0, count; first < sorted->len && !is_late(g->s); first += count) {
            const node_pair *pairs =
                pairs_with(&count, sorted, m.fixed_end, g_array_index(sorted, node_pair, first).ends[m.fixed_end]);
            if (count > 1)
                mine_constant(rules, &m, pairs, count);
        }
    }
    g_free(m.supports);
    g_free(m.votes);
    g_array_unref(m.seen);
    g_array_unref(m.features);
}

/* ---- Paths ---- */

/* Paths are as long as a node has no more than this many of that length, on average. */
#define MOST_WALKS 3e7
/* The paths of one question may take an equal share of this many steps, within bounds. */
#define EPOCH_STEPS 1e9
enum { LEAST_QUESTION_STEPS = 3000, MOST_QUESTION_STEPS = 10000, STEPS_OF_RULE = 5 };
enum { ALL_PAIRS = 200000, LEAST_PAIRS = 300, FAN = 12, STEPS_OF_PAIR = 20000, PATH_VOTES = 12 };
enum { PROBED_OF_PAIR = 2, SUPPORTING_PROBES = 3, RANDOM_PROBES = 8, PROBE_STEPS = 4000 };

typedef struct {
    graph_rule path;
    uint32_t support, last_pair;
    uint32_t witnesses[SUPPORTING_PROBES];
    float confidence, cost, votes;
} found_path;

/* A walk from one end of a pair. */
typedef struct {
    uint32_t length, labels[MOST_PATH_LENGTH], nodes[MOST_PATH_LENGTH + 1];
    uint32_t other; /* the walk before it that ends at the same node, or LRNN_NONE */
} walk;

typedef struct {
    const graph *g;
    const link_task *task;
    lrnn_random *random;
    uint32_t most_length;
    key_table numbers;
    GArray *found;
    GArray *pairs;        /* the sample */
    GArray *links, *ends; /* the numbers of the paths of each pair in turn, and where those of each end */

    question question;  /* of the pair under way */
    GArray *backward;   /* walks from its answer */
    uint32_t *arrivals; /* for each node: the last of those that ends there, plus 1 */
    uint32_t steps_left;
} path_miner;

static uint32_t degree_of(const graph *g, uint32_t node) {
    return g->groups[g->first_groups[node + 1]].first - g->groups[g->first_groups[node]].first;
}

static uint32_t choose_length(const graph *g) {
    double edges = 0, squares = 0;
    for (uint32_t node = 0; node < g->node_count; node++) {
        const double degree = degree_of(g, node);
        edges += degree;
        squares += degree * degree;
    }
    uint32_t length = 2;
    while (length < MOST_PATH_LENGTH && edges / g->node_count * pow(squares / MAX(edges, 1), length) <= MOST_WALKS)
        length++;
    return length;
}

static bool has_node(const walk *w, uint32_t count, uint32_t node) {
    for (uint32_t i = 0; i < count; i++)
        if (w->nodes[i] == node)
            return true;
    return false;
}

static void note_path(path_miner *m, const walk *forward, const walk *backward) {
    graph_rule path = {.is_path = true, .pull = LEAST_PULL, .length = forward->length + backward->length};
    for (uint32_t i = 0; i < backward->length; i++)
        if (has_node(forward, forward->length, backward->nodes[i]))
            return;
    uint64_t key = 0;
    for (uint32_t i = 0; i < path.length; i++) {
        const uint32_t label = i < forward->length ? forward->labels[i] : backward->labels[path.length - 1 - i] ^ 1;
        const bool runs_forwards = m->question.given == HEAD_END;
        path.labels[runs_forwards ? i : path.length - 1 - i] = runs_forwards ? label : label ^ 1;
    }
    for (uint32_t i = 0; i < path.length; i++)
        key = combine_digests(key, path.labels[i]);
    const uint32_t number = number_key(&m->numbers, key), pair = m->ends->len;
    if (number == m->found->len)
        APPEND(found_path, m->found, {path, .last_pair = LRNN_NONE});
    found_path *found = &g_array_index(m->found, found_path, number);
    if (found->last_pair == pair)
        return;
    if (found->support < SUPPORTING_PROBES)
        found->witnesses[found->support] = pair;
    found->support++;
    found->last_pair = pair;
    append_word(m->links, number);
}

/* A path is met where its backward half is as long as its forward half, or one step shorter. */
static void meet(path_miner *m, const walk *forward) {
    for (uint32_t at = m->arrivals[forward->nodes[forward->length]] - 1; at != LRNN_NONE && m->steps_left > 0;) {
        const walk *backward = &g_array_index(m->backward, walk, at);
        const uint32_t length = forward->length + backward->length;
        if (length <= m->most_length && backward->length == length / 2)
            note_path(m, forward, backward);
        at = backward->other;
        m->steps_left--;
    }
}

/* Goes through the walks of `length` steps. Of many edges with one label, it takes a sample after the first step. */
static void wander(path_miner *m, walk *w, uint32_t length, bool is_backward) {
    const graph *g = m->g;
    const uint32_t node = w->nodes[w->length], goal = is_backward ? m->question.source : m->question.answer;
    if (w->length == length && is_backward) {
        w->other = m->arrivals[node] - 1;
        m->arrivals[node] = g_array_append_vals(m->backward, w, 1)->len;
    } else if (w->length == length) {
        meet(m, w);
    }
    const uint32_t first = g->first_groups[node], count = w->length < length ? g->first_groups[node + 1] - first : 0;
    const uint32_t shift = count ? lrnn_random_below(m->random, count) : 0;
    for (uint32_t k = 0; k < count && m->steps_left > 0; k++) {
        const uint32_t group = first + (k + shift) % count, label = g->groups[group].label;
        const node_range next = range_of_group(g, group);
        const uint32_t size = (uint32_t)(next.end - next.first), stride = length > 1 ? (size + FAN - 1) / FAN : 1;
        const bool may_end = !is_backward && length == 1 && (label ^ m->question.given) != m->task->own_label;
        for (uint32_t i = stride > 1 ? lrnn_random_below(m->random, stride) : 0; i < size && m->steps_left > 0;
             i += stride) {
            m->steps_left--;
            if (has_node(w, w->length + 1, next.first[i]) || (next.first[i] == goal && !may_end))
                continue;
            w->labels[w->length++] = label;
            w->nodes[w->length] = next.first[i];
            wander(m, w, length, is_backward);
            w->length--;
        }
    }
}

/* The longer half starts at the end that has fewer edges. */
static void link_pair(path_miner *m, node_pair pair) {
    m->question = question_of(pair, degree_of(m->g, pair.ends[TAIL_END]) < degree_of(m->g, pair.ends[HEAD_END]));
    for (uint32_t length = 0; length <= m->most_length / 2 && pair.ends[HEAD_END] != pair.ends[TAIL_END]; length++) {
        m->steps_left = STEPS_OF_PAIR;
        wander(m, &(walk){.nodes = {m->question.answer}}, length, true);
    }
    for (uint32_t length = 1; length <= (m->most_length + 1) / 2 && m->backward->len > 0; length++) {
        m->steps_left = STEPS_OF_PAIR;
        wander(m, &(walk){.nodes = {m->question.source}}, length, false);
    }
    FOR_EACH_VALUE (walk, w, m->backward)
        m->arrivals[w.nodes[w.length]] = 0;
    g_array_set_size(m->backward, 0);
    append_word(m->ends, m->links->len);
}

/* Estimates how often the path is right, and its steps, from pairs that it links and from any pairs. */
static void probe_path(found_path *found, path_miner *m, walker *w) {
    const double share = (double)found->support / m->pairs->len;
    const uint32_t witnesses = MIN(found->support, SUPPORTING_PROBES);
    double wrong[2] = {0, 0}, cost = 0;
    for (uint32_t i = 0; i < witnesses + RANDOM_PROBES; i++) {
        const uint32_t index = i < witnesses ? found->witnesses[i] : lrnn_random_below(m->random, m->pairs->len);
        const double part = i < witnesses ? share / witnesses : (1 - share) / RANDOM_PROBES;
        for (link_end end = HEAD_END; end <= TAIL_END; end++) {
            uint64_t steps = 0;
            const question q = question_of(g_array_index(m->pairs, node_pair, index), end);
            wrong[end] += part * count_wrong_ends(&steps, w, &found->path, q, PROBE_STEPS);
            cost += part * (double)steps * (steps < PROBE_STEPS ? 0.5 : 2);
        }
    }
    const double doubt = DOUBT / m->pairs->len, right = share - 1.0 / m->pairs->len;
    found->confidence = (float)((right / (share + wrong[0] + doubt) + right / (share + wrong[1] + doubt)) / 2);
    found->cost = (float)cost;
}

/* Such a path can only speak against a candidate, so it needs no votes. */
static bool is_hidden_link(const path_miner *m, const found_path *found) {
    return m->task->hides_links && found->path.length == 1;
}

static void probe_paths(path_miner *m) {
    g_autoptr(GArray) ranked = NEW_ARRAY(ranked_item);
    FOR_EACH_VALUE (found_path, found, m->found)
        if (found.support > 1 && !is_hidden_link(m, &found))
            APPEND(ranked_item, ranked, {found_at, (float)found.support * exp2f(-(float)found.path.length)});
    g_array_sort(ranked, compare_ranked);
    walker *w = walker_new(m->g, m->task);
    for (guint i = 0; i < MIN(ranked->len, PROBED_OF_PAIR * m->pairs->len + LEAST_PAIRS) && !is_late(m->g->s); i++)
        probe_path(&g_array_index(m->found, found_path, g_array_index(ranked, ranked_item, i).item), m, w);
    walker_free(w);
}

static void vote_for_paths(path_miner *m) {
    found_path *found = (found_path *)(void *)m->found->data;
    for (guint pair = 0, at = 0; pair < m->ends->len; pair++) {
        ranked_item best[PATH_VOTES] = {0};
        for (; at < word_at(m->ends, pair); at++)
            keep_if_best(best, PATH_VOTES,
                         (ranked_item){word_at(m->links, at), found[word_at(m->links, at)].confidence});
        for (uint32_t i = 0; i < PATH_VOTES && best[i].value > 0; i++)
            found[best[i].item].votes += vote_at(best, i);
    }
}

static void choose_paths(GArray *rules, const path_miner *m) {
    g_autoptr(GArray) ranked = NEW_ARRAY(ranked_item);
    FOR_EACH_VALUE (found_path, found, m->found)
        if (found.votes > 0)
            APPEND(ranked_item, ranked, {found_at, found.votes / (found.cost + 4 * STEPS_OF_RULE)});
    g_array_sort(ranked, compare_ranked);
    const double most_steps =
        CLAMP(EPOCH_STEPS / count_training_queries(m->g->s->data), LEAST_QUESTION_STEPS, MOST_QUESTION_STEPS);
    double steps = 0;
    FOR_EACH_VALUE (ranked_item, next, ranked) {
        found_path found = g_array_index(m->found, found_path, next.item);
        if (steps + found.cost > most_steps)
            continue;
        steps += found.cost + STEPS_OF_RULE;
        found.path.weight = sqrtf(found.confidence);
        g_array_append_val(rules, found.path);
    }
}

void propose_paths(GArray *rules, const graph *g, const link_task *task, lrnn_random *random) {
    path_miner m = {g, task, random, choose_length(g), .found = NEW_ARRAY(found_path)};
    m.pairs = NEW_ARRAY(node_pair);
    m.links = NEW_ARRAY(uint32_t);
    m.ends = NEW_ARRAY(uint32_t);
    m.backward = NEW_ARRAY(walk);
    m.arrivals = g_new0(uint32_t, g->node_count);
    const uint32_t count = task->trained->len, most = MAX(ALL_PAIRS / g->tasks->len, LEAST_PAIRS);
    g_autofree uint32_t *order = random_order(random, count);
    for (uint32_t i = 0; i < MIN(count, most) && !is_late(g->s); i++) {
        g_array_append_val(m.pairs, g_array_index(task->trained, node_pair, order[i]));
        link_pair(&m, g_array_index(task->trained, node_pair, order[i]));
    }
    probe_paths(&m);
    vote_for_paths(&m);
    APPEND(graph_rule, rules, {.is_path = true});
    FOR_EACH_VALUE (found_path, found, m.found)
        if (is_hidden_link(&m, &found))
            g_array_append_val(rules, found.path);
    choose_paths(rules, &m);
    g_free(m.numbers.slots);
    g_free(m.arrivals);
    GArray *lists[] = {m.found, m.pairs, m.links, m.ends, m.backward};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_array_unref(lists[i]);
}
