/* The search for the rules that can go. At each depth it orders the rules by their worth, and tries variants without
 * batches of the least worthy. An accepted variant becomes the best, from which the next ones are cut. */
#include "prune/prune.h"

#include <stdlib.h>
#include <string.h>

#define TRIAL_SHARE 0.25 /* of the work of a whole training, for retraining one variant */

enum {
    FIRST_SHARE = 64,  /* the first variant of a depth keeps one in so many of its rules */
    FINEST_BATCH = 8,  /* it ends before a failed batch shrinks below one in so many, */
    FEW_RULES = 8,     /* unless only so many are left */
    PATIENCE = 4,      /* for rules that cannot go even alone */
    DEEPEST = 8,       /* rules beneath this depth count as one depth */
    LONGEST_TRIAL = 2, /* times the epochs */
};

typedef struct {
    uint32_t rule;
    double worth;
} candidate;

typedef struct {
    lrnn_pruning *pruning;
    const lrnn_model *model;
    /* For each rule. */
    candidate *candidates; /* the least worth first */
    double *worths;
    uint32_t *supports;
    bool *wanted;
    uint32_t *anchors; /* for each predicate */
    uint32_t count;    /* of candidates */
} search;

static void *new_array(lrnn_pruning *pruning, size_t count, size_t size) {
    return lrnn_prune_array(pruning->learner.heap, &pruning->arena, count, size);
}

static bool has_failed(const lrnn_pruning *pruning) {
    return pruning->learner.heap->error.status != LRNN_OK;
}

/* How many rules may be measured by grounding without each. */
static uint32_t most_measured(const lrnn_pruning *pruning, const lrnn_variant *variant) {
    const double queries = pruning->dataset->query_count * (pruning->learner.objective.task.is_ranked ? 4.0 : 1);
    return (uint32_t)fmin(256, fmax(16, 5e5 / (queries * variant->mask.rule_count + 1)));
}

static double metric_of(const lrnn_pruning *pruning, double score) {
    return pruning->is_metric_loss ? -score : score;
}

/* ---- Trying a variant ---- */

static void replace(lrnn_variant **place, lrnn_variant *variant) {
    lrnn_variant_free(*place);
    *place = variant;
}

/* The bolder the cut, the further the weights have to go, and the less an epoch costs. So it gets as many epochs as
 * take the work of a `share` of those of the variant that it was cut from. */
static uint32_t epochs_for(const lrnn_pruning *pruning, const lrnn_variant *variant, double share) {
    const lrnn_settings *settings = &pruning->learner.settings;
    if (pruning->has_given_epochs)
        return settings->epochs;
    const double saving =
        fmax(1, lrnn_work_of(pruning, pruning->best->dataset) / lrnn_work_of(pruning, variant->dataset));
    return (uint32_t)fmin(UINT32_MAX, ceil(settings->epochs * fmin(LONGEST_TRIAL, saving * share)));
}

static bool retrain(lrnn_pruning *pruning, lrnn_variant *variant, uint32_t epochs) {
    return epochs > 0 &&
           lrnn_variant_train(variant, &pruning->training, pruning->borrows ? NULL : &pruning->held, epochs);
}

/* Makes the same cut in weights that train on the borrowed queries too. They become the result if they match the given
 * weights on all the queries, or the variant has shown that those overfit. The first result has the most to
 * catch up on. */
static bool finish_variant(lrnn_pruning *pruning, const lrnn_variant *variant) {
    lrnn_variant *copy = lrnn_variant_new(pruning, pruning->result ? pruning->result : variant, variant->mask.keeps);
    const uint32_t epochs = epochs_for(pruning, variant, pruning->result ? TRIAL_SHARE : 1);
    lrnn_quality quality;
    const bool passes = copy && lrnn_variant_train(copy, &pruning->all, NULL, epochs) &&
                        lrnn_variant_score(&quality, copy, &pruning->all) &&
                        (quality.score >= pruning->least_all || lrnn_is_clearly_better(variant));
    replace(passes ? &pruning->result : &copy, passes ? copy : NULL);
    return passes;
}

/* Makes a variant of these rules the best if it passes, as it is or else retrained. False also on failure. */
static bool try_variant(lrnn_pruning *pruning, const bool *wanted) {
    lrnn_variant *variant = lrnn_variant_new(pruning, pruning->best, wanted);
    double score = NAN;
    bool passes = variant && lrnn_is_acceptable(&score, variant);
    if (variant && !passes && !has_failed(pruning))
        passes =
            retrain(pruning, variant, epochs_for(pruning, variant, TRIAL_SHARE)) && lrnn_is_acceptable(&score, variant);
    if (passes && wanted && pruning->borrows)
        passes = finish_variant(pruning, variant);
    if (variant && !has_failed(pruning))
        pruning->report(pruning, variant->mask.rule_count, metric_of(pruning, score), passes);
    replace(passes ? &pruning->best : &variant, passes ? variant : NULL);
    return lrnn_drop_variant_error(pruning) && passes;
}

/* If no rule that the queries need could go, the weights stay as they were given. */
static bool settle_result(lrnn_pruning *pruning, uint32_t needed_count) {
    lrnn_variant *best = pruning->best;
    const bool has_shrunk = best->mask.rule_count < needed_count;
    if (pruning->result)
        return true;
    if (!(pruning->result = lrnn_variant_new(pruning, has_shrunk ? best : pruning->whole, best->mask.keeps)))
        return false;
    double score;
    if (!has_shrunk || (retrain(pruning, pruning->result, pruning->learner.settings.epochs) &&
                        lrnn_is_acceptable(&score, pruning->result)))
        return true;
    pruning->best = NULL;
    replace(&pruning->result, best);
    return lrnn_drop_variant_error(pruning);
}

/* ---- One depth ---- */

static int by_worth(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    return a->worth != b->worth ? (a->worth > b->worth) * 2 - 1 : (a->rule < b->rule) - (a->rule > b->rule);
}

/* Leaves out the best anchors of each predicate, as many as it needs, and the rules that are pinned. */
static void drop_protected(search *s) {
    const lrnn_model *model = s->model;
    memset(s->anchors, 0, s->model->predicate_count * sizeof *s->anchors);
    for (uint32_t i = 0; i < s->count; i++)
        s->anchors[s->model->rules[s->candidates[i].rule].written_head] +=
            model->rules[s->candidates[i].rule].is_anchor;
    uint32_t count = 0;
    for (uint32_t i = 0; i < s->count; i++) {
        const uint32_t rule = s->candidates[i].rule, head = s->model->rules[rule].written_head;
        const bool is_anchor = model->rules[rule].is_anchor;
        if (model->rules[rule].is_pinned || (is_anchor && s->anchors[head] <= model->predicates[head].least_anchors))
            continue;
        s->anchors[head] -= is_anchor;
        s->candidates[count++] = s->candidates[i];
    }
    s->count = count;
}

/* A rule that cannot be measured cannot go. */
static void list_candidates(search *s, uint32_t depth) {
    const lrnn_mask *mask = &s->pruning->best->mask;
    s->count = 0;
    for (uint32_t rule = 0; rule < s->model->written_rule_count; rule++) {
        const uint32_t own = mask->depths[s->model->rules[rule].written_head];
        if (mask->keeps[rule] && (own < DEEPEST ? own : DEEPEST) == depth)
            s->candidates[s->count++] = (candidate){rule, isnan(s->worths[rule]) ? INFINITY : s->worths[rule]};
    }
    qsort(s->candidates, s->count, sizeof *s->candidates, by_worth);
    drop_protected(s);
}

/* The rules of the candidates' predicates, each by the rise of the loss without it; or if they are many, by support. */
static bool weigh_without_weights(search *s, uint32_t rival_count) {
    lrnn_pruning *pruning = s->pruning;
    const bool is_measured = rival_count <= most_measured(pruning, pruning->best);
    lrnn_quality with = {0}, lost = {0};
    if (is_measured ? !lrnn_variant_score(&with, pruning->best, &pruning->pool)
                    : !lrnn_find_supports(s->supports, pruning->best))
        return false;
    for (uint32_t rule = 0; rule < s->model->written_rule_count; rule++) {
        if (s->wanted[rule] && is_measured &&
            !lrnn_variant_score_without(&lost, pruning->best, rule, &pruning->pool, with))
            return false;
        s->worths[rule] = is_measured ? lost.loss : s->supports[rule];
    }
    return true;
}

/* Marks in `wanted` the rules whose order matters: those of the predicates that can lose one. */
static uint32_t mark_rivals(search *s) {
    uint32_t count = 0;
    memset(s->wanted, 0, s->model->written_rule_count);
    for (uint32_t i = 0; i < s->count; i++) {
        const uint32_t own = s->candidates[i].rule;
        uint32_t rule = s->wanted[own] ? LRNN_NONE : s->model->predicates[s->model->rules[own].written_head].first_rule;
        for (; rule != LRNN_NONE; rule = s->model->rules[rule].next_rule)
            count += s->wanted[rule] = s->pruning->best->mask.keeps[rule];
    }
    return count;
}

static bool rank_candidates(search *s, uint32_t depth) {
    list_candidates(s, depth);
    const uint32_t rival_count = mark_rivals(s);
    if (rival_count == 0)
        return true;
    if (!lrnn_find_saliences(s->worths, s->pruning->best, &s->pruning->sample))
        return false;
    bool lacks_weights = false;
    for (uint32_t rule = 0; rule < s->model->written_rule_count; rule++)
        lacks_weights |= s->wanted[rule] && isnan(s->worths[rule]);
    if (lacks_weights && !weigh_without_weights(s, rival_count))
        return false;
    list_candidates(s, depth);
    return true;
}

static bool try_batch(search *s, uint32_t first, uint32_t size) {
    memcpy(s->wanted, s->pruning->best->mask.keeps, s->model->written_rule_count);
    for (uint32_t i = first; i < first + size; i++)
        s->wanted[s->candidates[i].rule] = false;
    return try_variant(s->pruning, s->wanted);
}

/* After a failure: four times as many rules stay, or once that is over half of them, half as many go. */
static uint32_t smaller_batch(uint32_t batch, uint32_t count) {
    const uint32_t staying = count == batch ? 1 : 4 * (count - batch);
    return staying <= count / 2 ? count - staying : batch > count / 2 ? count / 2 : batch / 2;
}

static bool prune_depth(search *s, uint32_t depth) {
    if (!rank_candidates(s, depth))
        return false;
    uint32_t batch = s->count - s->count / FIRST_SHARE, skipped = 0;
    const uint32_t finest = s->count / FINEST_BATCH;
    while (skipped < s->count && skipped < PATIENCE) {
        if (try_batch(s, skipped, batch)) {
            if (!rank_candidates(s, depth))
                return false;
            batch = (uint32_t)fmax(1, fmin(batch, ceil(s->count / 2.0)));
        } else if (has_failed(s->pruning)) {
            return false;
        } else if (batch > 1) {
            batch = smaller_batch(batch, s->count);
            if (batch < finest && s->count > FEW_RULES)
                break;
        } else {
            skipped++;
        }
    }
    uint32_t idle = 0;
    while (idle < s->count && s->candidates[idle].worth == 0)
        idle++;
    return idle == 0 || try_batch(s, 0, idle) || !has_failed(s->pruning);
}

/* ---- The rules that are left ---- */

/* Unmeasured, they are in the order of their depths and saliences. */
static int by_importance(const void *left, const void *right) {
    const lrnn_kept_rule *a = left, *b = right;
    const double keys[][2] = {
        {a->lost.score, b->lost.score}, {a->lost.loss, b->lost.loss}, {b->depth, a->depth}, {a->salience, b->salience}};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        const double x = isnan(keys[i][0]) ? 0 : keys[i][0], y = isnan(keys[i][1]) ? 0 : keys[i][1];
        if (x != y)
            return x > y ? -1 : 1;
    }
    return (a->rule > b->rule) - (a->rule < b->rule);
}

static bool describe_kept_rules(search *s) {
    lrnn_pruning *pruning = s->pruning;
    lrnn_variant *best = pruning->result;
    const lrnn_words *queries = pruning->borrows ? &pruning->pool : &pruning->held;
    lrnn_kept_rule *kept = pruning->kept = new_array(pruning, best->mask.rule_count, sizeof *kept);
    lrnn_quality with;
    if (!kept || !lrnn_find_supports(s->supports, best) || !lrnn_find_saliences(s->worths, best, &pruning->sample) ||
        !lrnn_variant_score(&with, best, queries))
        return false;
    uint32_t count = 0;
    for (uint32_t rule = 0; rule < s->model->written_rule_count; rule++)
        if (best->mask.keeps[rule])
            kept[count++] = (lrnn_kept_rule){rule,
                                             s->supports[rule],
                                             {NAN, NAN},
                                             best->mask.depths[s->model->rules[rule].written_head],
                                             s->worths[rule]};
    qsort(kept, count, sizeof *kept, by_importance);
    for (uint32_t i = 0; i < count && i < most_measured(pruning, best); i++)
        if (!lrnn_variant_score_without(&kept[i].lost, best, kept[i].rule, queries, with))
            return false;
    qsort(kept, count, sizeof *kept, by_importance);
    return true;
}

/* ---- The whole ---- */

/* Training for no epochs settles which embedded atoms are known. The reference is watched on its own training queries,
 * so that it gets no worse on them. */
static bool make_reference(lrnn_pruning *pruning) {
    pruning->whole = lrnn_variant_new(pruning, NULL, NULL);
    if (!pruning->whole || !lrnn_variant_train(pruning->whole, &pruning->all, NULL, 0))
        return false;
    pruning->best = lrnn_variant_new(pruning, pruning->whole, NULL);
    if (!pruning->best)
        return false;
    const uint32_t epochs = epochs_for(pruning, pruning->best, TRIAL_SHARE);
    if (pruning->borrows && !lrnn_variant_train(pruning->best, &pruning->training, &pruning->training, epochs))
        return false;
    return lrnn_set_thresholds(pruning);
}

/* Whether the statements that no query needs still matter, by the constants that they add to the domain. */
static bool domain_needs_the_rest(lrnn_pruning *pruning) {
    if (pruning->learner.parameters->model->logic->domain == LRNN_NONE)
        return false;
    lrnn_variant *variant = lrnn_variant_new(pruning, pruning->whole, NULL);
    const lrnn_words *queries = &pruning->pool;
    lrnn_quality with, without;
    const bool is_same = variant && lrnn_variant_score(&with, pruning->whole, queries) &&
                         lrnn_variant_score(&without, variant, queries) && lrnn_is_same_loss(with, without);
    lrnn_variant_free(variant);
    return lrnn_drop_variant_error(pruning) && !is_same;
}

/* Makes the reference with all predicates as roots. Then only those that are asked or give types are, if that does no
 * harm. */
static bool start_from_queries(lrnn_pruning *pruning) {
    const lrnn_model *model = pruning->learner.parameters->model;
    bool *needed = new_array(pruning, model->predicate_count, sizeof *needed);
    bool *all = new_array(pruning, model->predicate_count, sizeof *all);
    if (!needed || !all)
        return false;
    for (uint32_t i = 0; i < model->predicate_count; i++)
        needed[i] = model->predicates[i].always_stays;
    for (uint32_t i = 0; i < pruning->dataset->query_count; i++)
        if (pruning->dataset->queries[i].predicate != LRNN_NONE)
            needed[pruning->dataset->queries[i].predicate] = true;
    pruning->is_root = memset(all, true, model->predicate_count);
    if (!make_reference(pruning))
        return false;
    pruning->is_root = needed;
    if (domain_needs_the_rest(pruning) || has_failed(pruning) || !try_variant(pruning, NULL))
        pruning->is_root = all;
    return !has_failed(pruning);
}

static void add_side(lrnn_pruning *pruning, const char *name, uint32_t count, lrnn_quality before, lrnn_quality after) {
    pruning->sides[pruning->side_count++] =
        (lrnn_pruned_side){name, count, metric_of(pruning, before.score), metric_of(pruning, after.score)};
}

static bool score_side(lrnn_pruning *pruning, const char *name, const lrnn_words *queries) {
    lrnn_quality before, after;
    if (!lrnn_variant_score(&before, pruning->whole, queries) || !lrnn_variant_score(&after, pruning->result, queries))
        return false;
    add_side(pruning, name, queries->count, before, after);
    return true;
}

/* Borrowed queries are training queries again by now. Otherwise ranking all of those would cost more than it tells.
 * A NaN on the test data loses no work. */
static bool score_sides(lrnn_pruning *pruning, const lrnn_data_files *test) {
    const bool scores_training = pruning->borrows || !pruning->learner.objective.task.is_ranked;
    if (scores_training && !score_side(pruning, "train", pruning->borrows ? &pruning->all : &pruning->training))
        return false;
    if (!pruning->borrows && !score_side(pruning, "validation", &pruning->held))
        return false;
    lrnn_quality before = {NAN, NAN}, after = {NAN, NAN};
    uint32_t count = 0;
    if (test && lrnn_variant_score_files(&before, &count, pruning->whole, test))
        lrnn_variant_score_files(&after, &count, pruning->result, test);
    if (count)
        add_side(pruning, "test", count, before, after);
    return lrnn_drop_variant_error(pruning);
}

bool lrnn_prune(lrnn_pruning *pruning, const lrnn_data_files *test) {
    const lrnn_model *model = pruning->learner.parameters->model;
    search s = {.pruning = pruning,
                .model = model,
                .candidates = new_array(pruning, model->written_rule_count, sizeof *s.candidates),
                .worths = new_array(pruning, model->written_rule_count, sizeof *s.worths),
                .supports = new_array(pruning, model->written_rule_count, sizeof *s.supports),
                .wanted = new_array(pruning, model->written_rule_count, sizeof *s.wanted),
                .anchors = new_array(pruning, model->predicate_count, sizeof *s.anchors)};
    if (has_failed(pruning) || !lrnn_plan_pruning(pruning) || !start_from_queries(pruning))
        return false;
    const uint32_t needed_count = pruning->best->mask.rule_count;
    for (uint32_t depth = 0; depth <= DEEPEST; depth++)
        if (!prune_depth(&s, depth))
            return false;
    if (!settle_result(pruning, needed_count) || !describe_kept_rules(&s))
        return false;
    return score_sides(pruning, test);
}

void lrnn_pruning_free(lrnn_pruning *pruning) {
    lrnn_heap *heap = pruning->learner.heap;
    lrnn_variant_free(pruning->result);
    lrnn_variant_free(pruning->best);
    lrnn_variant_free(pruning->whole);
    lrnn_words *lists[] = {&pruning->all, &pruning->training, &pruning->held, &pruning->sample, &pruning->pool};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        LRNN_FREE(heap, *lists[i]);
    LRNN_FREE(heap, pruning->losses);
    lrnn_arena_free(heap, &pruning->arena);
}
