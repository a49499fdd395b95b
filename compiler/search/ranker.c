/* Follows the rules of one relation from the given end of a question, and trains their weights together.
 *
 * Paths that start alike share their first steps. No path comes to a node twice. All nodes that some rule reaches are
 * the candidates, and the loss is the cross-entropy of a softmax over their scores, less the other known answers. It is
 * lowered by AdaGrad (Duchi, Hazan and Singer, 2011), one question at a time. So a rule gets no weight for saying what
 * others say already, and one that points the wrong way gets a negative weight. */
#include "search/paths.h"

#define PATH_RATE 0.3f
#define CONSTANT_RATE 0.15f
#define FIRST_SQUARES 0.5f
#define UNREACHED_RIVALS 2000.0f /* the nodes that no rule reaches count as so many candidates of score 0 */
enum { MOST_QUESTION_STEPS = 1 << 22, QUESTIONS_PER_CHECK = 16 };

/* ---- Walking ---- */

/* A path from the source, by its last node. */
typedef struct {
    uint32_t node, before;
} trail;

/* The candidates of one rule lie side by side. */
typedef struct {
    uint32_t rule, end;
} firing;

struct walker {
    const graph *g;
    const link_task *task;
    question question;
    trail *trails;
    uint32_t trail_count, trail_room;
    uint64_t steps;
    uint32_t *stamps, stamp; /* for each node, to tell what is new */

    uint32_t *reached; /* by each firing in turn */
    uint32_t reached_count, reached_room;
    GArray *firings;
    GArray *candidates;
    float *scores;    /* for each node */
    bool reaches_all; /* some rule holds for every node, which moves no rank */
};

walker *walker_new(const graph *g, const link_task *task) {
    walker *w = g_new(walker, 1);
    *w = (walker){g, task, .stamps = g_new0(uint32_t, g->node_count), .scores = g_new(float, g->node_count)};
    w->firings = NEW_ARRAY(firing);
    w->candidates = NEW_ARRAY(uint32_t);
    w->trails = g_new(trail, w->trail_room = 1);
    return w;
}

void walker_free(walker *w) {
    g_free(w->trails);
    g_free(w->stamps);
    g_free(w->reached);
    g_free(w->scores);
    g_array_unref(w->firings);
    g_array_unref(w->candidates);
    g_free(w);
}

static void renew_stamp(walker *w) {
    if (++w->stamp == 0) {
        memset(w->stamps, 0, w->g->node_count * sizeof *w->stamps);
        w->stamp = 1;
    }
}

/* False if the node has been stamped since the stamp was renewed. */
static bool stamp_node(walker *w, uint32_t node) {
    const bool is_new = w->stamps[node] != w->stamp;
    w->stamps[node] = w->stamp;
    return is_new;
}

static void start_walk(walker *w, question q) {
    w->question = q;
    w->trails[0] = (trail){q.source, LRNN_NONE};
    w->trail_count = 1;
    w->steps = 0;
}

/* Appends the trails that go one step further than those from `first` to `end`. */
static void take_step(walker *w, uint32_t first, uint32_t end, uint32_t label, uint64_t most_steps) {
    const uint32_t hidden = first == 0 && is_hidden(w->task, w->question, label) ? w->question.answer : LRNN_NONE;
    for (uint32_t at = first; at < end && w->steps < most_steps; at++) {
        const node_range next = neighbours_of(w->g, w->trails[at].node, label);
        w->steps++;
        if (next.first == next.end)
            continue;
        w->steps += (uint64_t)(next.end - next.first);
        if (w->trail_count + (next.end - next.first) > w->trail_room)
            w->trails =
                g_renew(trail, w->trails, w->trail_room = 2 * (w->trail_count + (uint32_t)(next.end - next.first)));
        uint32_t seen[MOST_PATH_LENGTH] = {hidden, hidden, hidden, hidden, hidden};
        for (uint32_t back = at, count = 0; back != LRNN_NONE; back = w->trails[back].before)
            seen[count++] = w->trails[back].node;
        for (const uint32_t *node = next.first; node < next.end; node++) {
            w->trails[w->trail_count] = (trail){*node, at};
            w->trail_count +=
                (*node != seen[0]) & (*node != seen[1]) & (*node != seen[2]) & (*node != seen[3]) & (*node != seen[4]);
        }
    }
}

static uint32_t label_at_step(const graph_rule *path, link_end given, uint32_t step) {
    return given == HEAD_END ? path->labels[step] : path->labels[path->length - 1 - step] ^ 1;
}

static void stamp_answers(walker *w, const GArray *sorted) {
    uint32_t count;
    const node_pair *pairs = pairs_with(&count, sorted, w->question.given, w->question.source);
    for (uint32_t i = 0; i < count; i++)
        stamp_node(w, pairs[i].ends[!w->question.given]);
}

uint32_t count_wrong_ends(uint64_t *steps, walker *w, const graph_rule *path, question q, uint32_t most_steps) {
    start_walk(w, q);
    uint32_t first = 0, count = 0;
    for (uint32_t step = 0; step < path->length; step++) {
        const uint32_t end = w->trail_count;
        take_step(w, first, end, label_at_step(path, q.given, step), most_steps);
        first = end;
    }
    *steps += w->steps;
    if (first == w->trail_count && w->steps < most_steps)
        return 0;
    renew_stamp(w);
    stamp_answers(w, w->task->sorted[q.given]);
    for (uint32_t at = first; at < w->trail_count; at++)
        count += stamp_node(w, w->trails[at].node);
    return w->steps < most_steps ? count : MAX(count, most_steps / 2);
}

/* ---- Rules, sorted for following ---- */

typedef struct {
    uint32_t key[MOST_PATH_LENGTH];
    uint32_t rule;
} rule_entry;

/* For questions that give one end. */
typedef struct {
    GArray *paths;      /* by their labels, each plus 1, as seen from that end */
    GArray *by_feature; /* rules whose constant is a candidate, by what they ask of the source */
    GArray *by_fixed;   /* rules whose constant is the source */
} rule_index;

static int compare_entries(const void *left, const void *right) {
    const rule_entry *a = left, *b = right;
    int i = 0;
    while (i + 1 < MOST_PATH_LENGTH && a->key[i] == b->key[i])
        i++;
    return ORDER(a->key[i], b->key[i]);
}

static rule_index index_rules(const GArray *rules, link_end given) {
    const rule_index made = {NEW_ARRAY(rule_entry), NEW_ARRAY(rule_entry), NEW_ARRAY(rule_entry)};
    FOR_EACH_VALUE (graph_rule, r, rules) {
        rule_entry entry = {{r.is_path ? 0 : r.fixed_end == given ? r.fixed : r.feature}, r_at};
        for (uint32_t step = 0; step < r.length; step++)
            entry.key[step] = label_at_step(&r, given, step) + 1;
        g_array_append_val(r.is_path ? made.paths : r.fixed_end == given ? made.by_fixed : made.by_feature, entry);
    }
    g_array_sort(made.paths, compare_entries);
    g_array_sort(made.by_feature, compare_entries);
    g_array_sort(made.by_fixed, compare_entries);
    return made;
}

static void rule_index_free(rule_index *index) {
    g_array_unref(index->paths);
    g_array_unref(index->by_feature);
    g_array_unref(index->by_fixed);
}

static const rule_entry *entry_at(const GArray *entries, guint index) {
    return &g_array_index(entries, rule_entry, index);
}

static guint first_with_key(const GArray *entries, uint32_t key) {
    guint low = 0;
    for (guint count = entries->len; count > 1; count -= count / 2)
        low += entry_at(entries, low + count / 2 - 1)->key[0] < key ? count / 2 : 0;
    return low;
}

/* ---- Firing ---- */

static void reserve_reached(walker *w, size_t more) {
    if (!w->reached || w->reached_count + more > w->reached_room)
        w->reached = g_renew(uint32_t, w->reached, w->reached_room = 2 * (w->reached_count + (uint32_t)more) + 1);
}

static void end_firing(walker *w, uint32_t index) {
    APPEND(firing, w->firings, {index, w->reached_count});
}

/* The paths from `first` to `end` agree in `depth` steps, which have led to the trails from `trails` on. */
static void fire_paths(walker *w, const GArray *paths, guint first, guint end, uint32_t depth, uint32_t trails) {
    const uint32_t trail_end = w->trail_count;
    if (first < end && (depth == MOST_PATH_LENGTH || entry_at(paths, first)->key[depth] == 0)) {
        renew_stamp(w);
        reserve_reached(w, trail_end - trails);
        for (uint32_t at = trails; at < trail_end; at++) {
            w->reached[w->reached_count] = w->trails[at].node;
            w->reached_count += stamp_node(w, w->trails[at].node);
        }
        end_firing(w, entry_at(paths, first++)->rule);
    }
    for (guint next = first; first < end; first = next) {
        const uint32_t key = entry_at(paths, first)->key[depth];
        while (next < end && entry_at(paths, next)->key[depth] == key)
            next++;
        take_step(w, trails, trail_end, key - 1, MOST_QUESTION_STEPS);
        if (w->trail_count > trail_end)
            fire_paths(w, paths, first, next, depth + 1, trail_end);
        w->trail_count = trail_end;
    }
}

static bool has_only(const graph *g, uint32_t node, uint32_t label, uint32_t neighbour) {
    const node_range all = neighbours_of(g, node, label);
    return all.end - all.first == 1 && *all.first == neighbour;
}

/* The node that could have the feature only by a hidden edge, or LRNN_NONE. */
static uint32_t hidden_holder(const walker *w, uint32_t feature) {
    const graph *g = w->g;
    const question q = w->question;
    if (feature == no_feature(g))
        return LRNN_NONE;
    const bool is_any = feature >= g->group_count;
    const uint32_t label = is_any ? feature - g->group_count : g->groups[feature].label ^ 1; /* from the holder */
    if (is_hidden(w->task, q, label) &&
        (is_any ? has_only(g, q.source, label, q.answer) : g->groups[feature].node == q.answer))
        return q.source;
    if (is_hidden(w->task, q, label ^ 1) &&
        (is_any ? has_only(g, q.answer, label, q.source) : g->groups[feature].node == q.source))
        return q.answer;
    return LRNN_NONE;
}

static void fire_feature(walker *w, const GArray *rules, const GArray *entries, uint32_t feature) {
    for (guint i = first_with_key(entries, feature); i < entries->len && entry_at(entries, i)->key[0] == feature; i++) {
        if (hidden_holder(w, feature) == w->question.source)
            return;
        reserve_reached(w, 1);
        w->reached[w->reached_count++] = g_array_index(rules, graph_rule, entry_at(entries, i)->rule).fixed;
        end_firing(w, entry_at(entries, i)->rule);
    }
}

static void fire_constant_rules(walker *w, const GArray *rules, const rule_index *index) {
    const graph *g = w->g;
    const uint32_t source = w->question.source;
    for (uint32_t group = g->first_groups[source]; group < g->first_groups[source + 1] && index->by_feature->len;
         group++) {
        fire_feature(w, rules, index->by_feature, g->group_count + g->groups[group].label);
        for (uint32_t at = g->groups[group].first; at < g->groups[group + 1].first; at++)
            fire_feature(w, rules, index->by_feature, g->reverses[at]);
    }
    if (g->first_groups[source] < g->first_groups[source + 1])
        fire_feature(w, rules, index->by_feature, no_feature(g));
    const GArray *entries = index->by_fixed;
    for (guint i = first_with_key(entries, source); i < entries->len && entry_at(entries, i)->key[0] == source; i++) {
        const uint32_t feature = g_array_index(rules, graph_rule, entry_at(entries, i)->rule).feature;
        w->reaches_all |= feature == no_feature(g);
        if (feature == no_feature(g))
            continue;
        const uint32_t hidden = hidden_holder(w, feature);
        const node_range holders = nodes_with(g, feature);
        reserve_reached(w, (size_t)(holders.end - holders.first));
        for (const uint32_t *node = holders.first; node < holders.end; node++) {
            w->reached[w->reached_count] = *node;
            w->reached_count += *node != hidden;
        }
        end_firing(w, entry_at(entries, i)->rule);
    }
}

/* Leaves the candidates with their scores, which are -INFINITY for the other known answers. Returns whether the answer
 * is among them. */
static bool score_candidates(walker *w, const GArray *rules, const rule_index *index, question q, bool is_held_out) {
    start_walk(w, q);
    w->reached_count = 0;
    w->reaches_all = false;
    g_array_set_size(w->firings, 0);
    fire_paths(w, index->paths, 0, index->paths->len, 0, 0);
    fire_constant_rules(w, rules, index);
    renew_stamp(w);
    uint32_t *candidates =
        &g_array_index(g_array_set_size(w->candidates, MIN(w->reached_count, w->g->node_count) + 1), uint32_t, 0);
    uint32_t count = 0, at = 0;
    FOR_EACH_VALUE (firing, f, w->firings) {
        for (const float value = g_array_index(rules, graph_rule, f.rule).weight; at < f.end; at++) {
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a firing has reserved its nodes
            const uint32_t node = candidates[count] = w->reached[at];
            const bool is_new = stamp_node(w, node);
            count += is_new;
            w->scores[node] = value + (is_new ? 0 : w->scores[node]);
        }
    }
    g_array_set_size(w->candidates, count);
    const GArray *known[] = {w->task->sorted[q.given], w->task->sorted_held_out[q.given]};
    for (int list = 0; list <= is_held_out; list++) {
        const node_pair *pairs = pairs_with(&count, known[list], q.given, q.source);
        for (uint32_t i = 0; i < count; i++)
            if (pairs[i].ends[!q.given] != q.answer)
                w->scores[pairs[i].ends[!q.given]] = -INFINITY;
    }
    return w->stamps[q.answer] == w->stamp;
}

/* ---- Training and scoring ---- */

static void take_gradient_step(walker *w, GArray *rules, bool is_reached) {
    float most = 0;
    FOR_EACH_VALUE (uint32_t, node, w->candidates)
        most = MAX(most, w->scores[node]);
    float total = UNREACHED_RIVALS * expf(-most);
    FOR_EACH_VALUE (uint32_t, node, w->candidates)
        total += w->scores[node] = expf(w->scores[node] - most);
    if (is_reached)
        w->scores[w->question.answer] -= total;
    uint32_t at = 0;
    FOR_EACH_VALUE (firing, f, w->firings) {
        graph_rule *r = &g_array_index(rules, graph_rule, f.rule);
        float gradient = 0;
        for (; at < f.end; at++)
            gradient += w->scores[w->reached[at]];
        gradient /= total;
        gradient += r->pull * fabsf(gradient) * r->weight;
        r->squares += gradient * gradient;
        r->weight -= (r->is_path ? PATH_RATE : CONSTANT_RATE) * gradient / sqrtf(FIRST_SQUARES + r->squares);
    }
}

void train_ranker(GArray *rules, const graph *g, const link_task *task, uint32_t most, lrnn_random *random) {
    const uint32_t count = 2 * task->trained->len;
    g_autofree uint32_t *order = random_order(random, count);
    rule_index indexes[] = {index_rules(rules, HEAD_END), index_rules(rules, TAIL_END)};
    walker *w = walker_new(g, task);
    for (uint32_t i = 0; i < MIN(count, 2 * most) && (i % QUESTIONS_PER_CHECK || !is_late(g->s)); i++) {
        const question q = question_of(g_array_index(task->trained, node_pair, order[i] / 2), order[i] % 2);
        take_gradient_step(w, rules, score_candidates(w, rules, &indexes[q.given], q, false));
    }
    walker_free(w);
    rule_index_free(&indexes[HEAD_END]);
    rule_index_free(&indexes[TAIL_END]);
}

/* As the trainer ranks: what no rule derives ties in the last place. */
double score_ranker(GArray *rules, const graph *g, const link_task *task) {
    rule_index indexes[] = {index_rules(rules, HEAD_END), index_rules(rules, TAIL_END)};
    walker *w = walker_new(g, task);
    double sum = 0;
    for (guint i = 0; i < 2 * task->held_out->len && !isnan(sum); i++) {
        const question q = question_of(g_array_index(task->held_out, node_pair, i / 2), i % 2);
        const bool is_reached = score_candidates(w, rules, &indexes[q.given], q, true);
        const double unreached = w->reaches_all ? 0 : -INFINITY, own = is_reached ? w->scores[q.answer] : unreached;
        const double others = MAX((double)count_rivals(g, q.source) - w->candidates->len - !is_reached, 0);
        double rank = 1 + others * lrnn_places_lost(own, unreached);
        FOR_EACH_VALUE (uint32_t, node, w->candidates)
            if (node != q.answer && w->scores[node] > -INFINITY)
                rank += lrnn_places_lost(own, w->scores[node]);
        sum += i % QUESTIONS_PER_CHECK == 0 && is_late(g->s) ? NAN : 1 / rank;
    }
    walker_free(w);
    rule_index_free(&indexes[HEAD_END]);
    rule_index_free(&indexes[TAIL_END]);
    return sum;
}
