/* The main loop of the search in a knowledge graph, and its template.
 *
 * Each stage goes through all relations, on threads, and leaves them rules that can be written at once. So whenever
 * time runs out, the relations have been served about alike.
 *
 * The template holds the rules as weighted facts, under one general rule for each length of path and each kind of
 * constant. Its C therefore stays small however many rules there are, and a proof shows a rule's fact with the edges
 * that it followed:
 *
 *     holds(X,R,Y) :- path(R, S1,D1, S2,D2), *step(X,S1,D1,Z1), *step(Z1,S2,D2,Y), @alldiff(X,Z1,Y).
 *     2.31 path(nationality, born_in,to, city_of,to). */
#include "search/paths.h"

#include "front/print.h"

#define SEARCH_SHARE 0.9 /* of the time; the rest is for validation */
#define LEAST_SALIENCY 0.005f
enum { PAIRS_OF_EPOCH = 8000, MOST_WRITTEN = 150000 }; /* for one relation; and in all, to compile in seconds */

typedef struct {
    const link_task *task;
    GArray *rules;
    lrnn_random random;
    double score;
} relation_search;

typedef struct {
    const graph *g;
    GArray *relations; /* of relation_search, the largest first, so that no thread starts one of those last */
} graph_search;

static relation_search *relation_at(const graph_search *all, uint32_t index) {
    return &g_array_index(all->relations, relation_search, index);
}

/* ---- Stages ---- */

/* A constant means nothing in another example. */
static void find_constant_rules(void *user, uint32_t index) {
    const graph_search *all = user;
    if (all->g->s->data->constant_counts->len == 1)
        propose_constant_rules(relation_at(all, index)->rules, all->g, relation_at(all, index)->task);
}

static void find_paths(void *user, uint32_t index) {
    const graph_search *all = user;
    relation_search *r = relation_at(all, index);
    if (!is_late(all->g->s))
        propose_paths(r->rules, all->g, r->task, &r->random);
}

static void train_relation(void *user, uint32_t index) {
    const graph_search *all = user;
    relation_search *r = relation_at(all, index);
    if (!is_late(all->g->s))
        train_ranker(r->rules, all->g, r->task, PAIRS_OF_EPOCH, &r->random);
}

/* About how far the loss would rise without the rule, in nats. Before training, only the weight tells rules apart. */
static float saliency_of(const graph_rule *r) {
    return r->weight * r->weight * (r->squares + LEAST_SALIENCY) / 2;
}

static int compare_saliencies(const void *left, const void *right) {
    return ORDER(saliency_of(right), saliency_of(left));
}

static int compare_falling(const void *left, const void *right) {
    return ORDER(*(const float *)right, *(const float *)left);
}

static void prune_rules(const graph_search *all, float least) {
    g_autoptr(GArray) saliencies = NEW_ARRAY(float);
    FOR_EACH_VALUE (relation_search, r, all->relations) {
        g_array_sort(r.rules, compare_saliencies);
        g_array_set_size(r.rules, MIN(r.rules->len, all->g->s->options.rules));
        FOR_EACH_VALUE (graph_rule, next, r.rules)
            APPEND(float, saliencies, saliency_of(&next));
    }
    g_array_sort(saliencies, compare_falling);
    if (saliencies->len > MOST_WRITTEN && all->g->s->options.rules == MOST_PATH_RULES)
        least = MAX(least, g_array_index(saliencies, float, MOST_WRITTEN));
    FOR_EACH_VALUE (relation_search, r, all->relations)
        while (r.rules->len > 0 && saliency_of(&g_array_index(r.rules, graph_rule, r.rules->len - 1)) <= least)
            g_array_set_size(r.rules, r.rules->len - 1);
}

static int compare_weights(const void *left, const void *right) {
    const graph_rule *a = left, *b = right;
    return a->is_path != b->is_path ? ORDER(b->is_path, a->is_path) : ORDER(b->weight, a->weight);
}

/* Leaves the rules as they are written. */
static void finish_relation(void *user, uint32_t index) {
    const graph_search *all = user;
    relation_search *r = relation_at(all, index);
    guint kept = 0;
    for (guint i = 0; i < r->rules->len; i++) {
        graph_rule next = g_array_index(r->rules, graph_rule, i);
        next.weight = roundf(next.weight * 1000) / 1000;
        if (next.weight != 0)
            g_array_index(r->rules, graph_rule, kept++) = next;
    }
    g_array_sort(g_array_set_size(r->rules, kept), compare_weights);
    r->score = score_ranker(r->rules, all->g, r->task);
}

static const char *describe_rules(const graph_search *all) {
    uint64_t counts[2] = {0, 0};
    FOR_EACH_VALUE (relation_search, r, all->relations)
        FOR_EACH_VALUE (graph_rule, next, r.rules)
            counts[next.is_path]++;
    context *ctx = all->g->s->ctx;
    return context_format(ctx, "%s and %s with constants", count_of(ctx, counts[1], "path"),
                          count_of(ctx, counts[0], "rule"));
}

static void run_stage(graph_search *all, index_work *work, const char *name) {
    search *s = all->g->s;
    if (!has_time(s))
        return;
    for_each_index(s->options.threads, all->relations->len, work, all);
    if (has_time(s))
        show_progress(s, "%s: %s", name, describe_rules(all));
}

/* ---- The template ---- */

enum { TAIL_IS = MOST_PATH_LENGTH + 1, HEAD_IS, TAIL_FOR_ANY, HEAD_FOR_ANY, TAIL_FOR_ALL, HEAD_FOR_ALL, KIND_COUNT };

typedef struct {
    GString *out;
    const graph *g;
    const char *head, *step, *path, *constant_rules[2]; /* names of predicates */
} graph_writer;

/* The length of a path, or else one of the kinds above. */
static uint32_t kind_of(const graph *g, const graph_rule *r) {
    const uint32_t of_tail = r->feature < g->group_count  ? TAIL_IS
                             : r->feature < no_feature(g) ? TAIL_FOR_ANY
                                                          : TAIL_FOR_ALL;
    return r->is_path ? r->length : of_tail + (r->fixed_end == HEAD_END);
}

static void write_relation(const graph_writer *w, relation_name name) {
    print_constant(w->out, name.middle == LRNN_NONE ? name.predicate : constant_name(w->g->s->data, name.middle));
}

static void write_label(const graph_writer *w, uint32_t label) {
    g_string_append(w->out, ", ");
    write_relation(w, g_array_index(w->g->relations, relation_name, label / 2));
    g_string_append(w->out, label % 2 ? ",from" : ",to");
}

static void write_fact(const graph_writer *w, const link_task *task, const graph_rule *r) {
    const graph *g = w->g;
    print_number(w->out, r->weight, true);
    g_string_append_printf(w->out, " %s(", r->is_path ? w->path : w->constant_rules[r->fixed_end]);
    write_relation(w, task->name);
    for (uint32_t step = 0; step < r->length; step++)
        write_label(w, r->labels[step]);
    if (!r->is_path)
        print_constant(g_string_append_c(w->out, ','), node_name(g, r->fixed));
    if (!r->is_path && r->feature < no_feature(g))
        write_label(w, r->feature < g->group_count ? g->groups[r->feature].label ^ 1 : r->feature - g->group_count);
    if (!r->is_path && r->feature < g->group_count)
        print_constant(g_string_append_c(w->out, ','), node_name(g, g->groups[r->feature].node));
    g_string_append(w->out, ").\n");
}

static void write_path_rule(const graph_writer *w, uint32_t length) {
    static const char *const inner[] = {"X", "Z1", "Z2", "Z3", "Z4"};
    g_string_append_printf(w->out, "%s(X,R,%s) :- %s(R", w->head, length ? "Y" : "X", w->path);
    for (uint32_t step = 1; step <= length; step++)
        g_string_append_printf(w->out, ", S%u,D%u", step, step);
    g_string_append_c(w->out, ')');
    for (uint32_t step = 1; step <= length; step++)
        g_string_append_printf(w->out, ", *%s(%s,S%u,D%u,%s)", w->step, inner[step - 1], step, step,
                               step < length ? inner[step] : "Y");
    for (uint32_t step = 0; step < length; step++)
        g_string_append_printf(w->out, "%s%s,%s", step ? "" : ", @alldiff(", inner[step],
                               step + 1 < length ? "" : "Y)");
    g_string_append(w->out, ". [aggregation=sum]\n");
}

static void write_general_rules(const graph_writer *w, const bool *is_used) {
    g_string_append(w->out, "\n% A rule's weight counts once if its body holds. A path visits no node twice.\n");
    for (uint32_t length = 0; length <= MOST_PATH_LENGTH; length++)
        if (is_used[length] || length == 1)
            write_path_rule(w, length);
    for (uint32_t kind = TAIL_IS; kind < KIND_COUNT; kind++) {
        static const char *const heads[][2] = {{"X,R,C", "C,R,X"}, {"_,R,C", "C,R,_"}};
        static const char *const asked[] = {", S,D,E", ", S,D", ""};
        const bool fixes_head = (kind - TAIL_IS) % 2;
        if (!is_used[kind])
            continue;
        g_string_append_printf(w->out, "%s(%s) :- %s(R,C%s)", w->head, heads[kind >= TAIL_FOR_ALL][fixes_head],
                               w->constant_rules[fixes_head ? HEAD_END : TAIL_END], asked[(kind - TAIL_IS) / 2]);
        if (kind < TAIL_FOR_ALL)
            g_string_append_printf(w->out, ", *%s(X,S,D,%c)", w->step, kind < TAIL_FOR_ANY ? 'E' : '_');
        g_string_append(w->out, ". [aggregation=sum]\n");
    }
}

static void write_steps(const graph_writer *w) {
    g_string_append(w->out, "\n% A step goes along an edge, or against it.\n");
    FOR_EACH (const concept, c, w->g->concepts) {
        for (int is_backward = 0; is_backward < 2; is_backward++) {
            g_string_append_printf(w->out, "%s(X,", w->step);
            if (c->arity == 3)
                g_string_append_c(w->out, 'S');
            else
                print_constant(w->out, c->name);
            g_string_append(w->out, is_backward ? ",from,Y) :- *" : ",to,Y) :- *");
            print_body_predicate(w->out, c->name);
            g_string_append_printf(w->out, "(%c,%s%c).\n", "XY"[is_backward], c -> arity == 3 ? "S," : "",
                                   "YX"[is_backward]);
        }
    }
}

/* Targets of two arguments read the general rules by their own names. */
static void write_targets(const graph_writer *w) {
    const search *s = w->g->s;
    FOR_EACH_VALUE (target, t, s->targets) {
        if (t.atoms->arity == 2) {
            print_body_predicate(w->out, t.atoms->name);
            g_string_append_printf(w->out, "(X,Y) :- %s(X,", w->head);
            print_constant(w->out, t.atoms->name);
            g_string_append(w->out, ",Y).\n");
        }
        if (t.restating->len > 0) {
            print_body_predicate(w->out, t.atoms->name);
            g_string_append_printf(w->out, "/%u [restates=", t.atoms->arity);
            print_constant(w->out, concept_at(s, word_at(t.restating, 0))->name);
            g_string_append(w->out, "]\n");
        }
    }
}

static void write_graph_theory(GString *out, const graph_search *all, const program *prog) {
    search *s = all->g->s;
    const listed_atoms *asked = target_at(s, 0)->atoms;
    g_autoptr(GString) head = g_string_new(NULL);
    print_body_predicate(head, asked->arity == 3 ? asked->name : unused_name(s, "linked"));
    const graph_writer w = {out,
                            all->g,
                            head->str,
                            unused_name(s, "step"),
                            unused_name(s, "path"),
                            {unused_name(s, "head_is"), unused_name(s, "tail_is")}};
    bool is_used[KIND_COUNT] = {0};
    FOR_EACH_VALUE (relation_search, r, all->relations)
        FOR_EACH_VALUE (graph_rule, next, r.rules)
            is_used[kind_of(all->g, &next)] = true;
    g_string_append(out, "[preset=linear]\n");
    write_targets(&w);
    write_steps(&w);
    write_general_rules(&w, is_used);
    FOR_EACH_VALUE (relation_search, r, all->relations) {
        g_string_append(out, r.rules->len ? "\n" : "");
        FOR_EACH_VALUE (graph_rule, next, r.rules)
            write_fact(&w, r.task, &next);
    }
    GArray *needs = context_array(s->ctx, sizeof(uint32_t));
    FOR_EACH (const concept, c, all->g->concepts) {
        if (c->written && !has_word(needs, c->id))
            append_word(needs, c->id);
        list_needs(needs, s, all_of(c->clauses));
    }
    write_background(out, s, needs, prog);
}

/* ---- The search ---- */

static int compare_sizes(const void *left, const void *right) {
    return ORDER(((const relation_search *)right)->task->trained->len,
                 ((const relation_search *)left)->task->trained->len);
}

const char *search_paths(GString *out, search *s, const program *prog) {
    s->options.rules = s->options.rules ? s->options.rules : MOST_PATH_RULES;
    graph *g = graph_new(s);
    graph_search all = {g, context_array(s->ctx, sizeof(relation_search))};
    for (guint i = 0; i < g->tasks->len; i++)
        APPEND(relation_search, all.relations,
               {&g_array_index(g->tasks, link_task, i),
                context_array(s->ctx, sizeof(graph_rule)),
                {lrnn_random_bits(&s->random)},
                0});
    g_array_sort(all.relations, compare_sizes);
    show_progress(s, "a knowledge graph of %s and %s", count_of(s->ctx, g->node_count, "node"),
                  count_of(s->ctx, g->relations->len, "relation"));
    begin_phase(s, SEARCH_SHARE);
    run_stage(&all, find_constant_rules, "constants");
    run_stage(&all, find_paths, "paths");
    run_stage(&all, train_relation, "trained");
    prune_rules(&all, has_time(s) ? LEAST_SALIENCY : 0);
    run_stage(&all, train_relation, "pruned and trained again");
    begin_last_phase(s);
    for_each_index(s->options.threads, all.relations->len, finish_relation, &all);
    double sum = 0, count = 0;
    FOR_EACH_VALUE (relation_search, r, all.relations) {
        sum += r.score;
        count += 2 * r.task->held_out->len;
    }
    const char *found = describe_rules(&all);
    if (count > 0 && !isnan(sum))
        found = context_format(s->ctx, "%s; validation MRR %.4f", found, sum / count);
    g_string_append_printf(out, "%% Found by lrnnc learn, with seed %u: %s.\n", s->options.seed, found);
    write_graph_theory(out, &all, prog);
    graph_free(g);
    return found;
}
