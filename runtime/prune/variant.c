/* Variants of a model: switches rules off, grounds the data for what is left, and scores and trains that. */
#include "prune/prune.h"

#include "dataset/storage.h"

#include <string.h>

void *lrnn_prune_array(lrnn_heap *heap, lrnn_arena *arena, size_t count, size_t size) {
    void *items = lrnn_arena_take(heap, arena, (count + 1) * size);
    return items ? memset(items, 0, (count + 1) * size) : NULL;
}

bool lrnn_drop_variant_error(lrnn_pruning *pruning) {
    lrnn_status *status = &pruning->learner.heap->error.status;
    if (*status == LRNN_NAN || *status == LRNN_BAD_INPUT)
        *status = LRNN_OK;
    return *status == LRNN_OK;
}

/* ---- Masks ---- */

/* Breadth first. `queue` has room for every predicate. */
static void keep_what_is_needed(lrnn_mask *mask, uint32_t *queue, const bool *is_root, const bool *wanted) {
    const lrnn_model *model = &mask->model;
    uint32_t count = 0;
    for (uint32_t predicate = 0; predicate < model->predicate_count; predicate++) {
        mask->depths[predicate] = is_root[predicate] ? 0 : LRNN_NONE;
        if (is_root[predicate])
            queue[count++] = predicate;
    }
    for (uint32_t at = 0; at < count; at++) {
        for (uint32_t rule = model->predicates[queue[at]].first_rule; rule != LRNN_NONE;
             rule = model->rules[rule].next_rule) {
            if (wanted && !wanted[rule])
                continue;
            mask->keeps[rule] = true;
            mask->rule_count++;
            for (uint32_t i = 0; i < model->rules[rule].body_count; i++) {
                const lrnn_goal *goal = &model->rules[rule].body[i];
                if (goal->kind != LRNN_GOAL_ATOM)
                    continue;
                mask->is_read[goal->predicate] = true;
                if (mask->depths[goal->predicate] != LRNN_NONE)
                    continue;
                mask->depths[goal->predicate] = mask->depths[queue[at]] + 1;
                queue[count++] = goal->predicate;
            }
        }
    }
}

static bool mask_facts(lrnn_mask *mask, lrnn_heap *heap, lrnn_arena *arena, const lrnn_logic *whole) {
    lrnn_template_fact *facts = lrnn_prune_array(heap, arena, whole->fact_count, sizeof *facts);
    mask->logic.facts = facts;
    mask->logic.fact_count = 0;
    for (uint32_t i = 0; facts && i < whole->fact_count; i++)
        if (mask->depths[whole->facts[i].predicate] != LRNN_NONE)
            facts[mask->logic.fact_count++] = whole->facts[i];
    return facts;
}

static void join_nothing(lrnn_database *db, const uint32_t *site) {
    (void)db, (void)site;
}

/* A clause keeps its place and its trigger, which other joins of its recursion count on to start their rounds. The
 * compiler's own rules stay: nothing reads what they derive but the rule that they serve. */
static bool mask_clauses(lrnn_mask *mask, lrnn_heap *heap, lrnn_arena *arena, const lrnn_model *model) {
    static const uint32_t no_needs[] = {LRNN_NONE};
    const lrnn_program *whole = model->logic->plain;
    const lrnn_stratum *last = &whole->strata[whole->stratum_count - 1];
    const uint32_t count = last->first_clause + last->clause_count;
    lrnn_clause *clauses = lrnn_prune_array(heap, arena, count, sizeof *clauses);
    for (uint32_t i = 0; clauses && i < count; i++) {
        clauses[i] = whole->clauses[i];
        if (clauses[i].rule < model->written_rule_count && !mask->keeps[clauses[i].rule]) {
            clauses[i].join = join_nothing;
            clauses[i].needs = no_needs;
        }
    }
    mask->program = *whole;
    mask->program.clauses = clauses;
    mask->logic.plain = &mask->program;
    return clauses;
}

static bool make_mask(lrnn_variant *variant, const bool *wanted) {
    lrnn_heap *heap = variant->pruning->learner.heap;
    const lrnn_model *whole = variant->pruning->learner.parameters->model;
    lrnn_arena *arena = &variant->arena;
    lrnn_mask *mask = &variant->mask;
    *mask = (lrnn_mask){.model = *whole,
                        .logic = *whole->logic,
                        .keeps = lrnn_prune_array(heap, arena, whole->written_rule_count, sizeof(bool)),
                        .depths = lrnn_prune_array(heap, arena, whole->predicate_count, sizeof(uint32_t)),
                        .is_read = lrnn_prune_array(heap, arena, whole->predicate_count, sizeof(bool))};
    mask->model.logic = &mask->logic;
    mask->model.digest = NULL;
    uint32_t *queue = lrnn_prune_array(heap, arena, whole->predicate_count, sizeof *queue);
    if (!mask->keeps || !mask->depths || !mask->is_read || !queue)
        return false;
    keep_what_is_needed(mask, queue, variant->pruning->is_root, wanted);
    if (mask->rule_count < whole->written_rule_count) { /* a family or a plan stands for all its rules or for none */
        mask->logic.with_families = NULL;
        mask->model.answer_plan_count = 0;
    }
    return mask_facts(mask, heap, arena, whole->logic) && mask_clauses(mask, heap, arena, whole);
}

/* ---- Variants ---- */

static lrnn_dataset *load_files(const lrnn_variant *variant, const lrnn_data_files *files, uint32_t count) {
    const lrnn_settings *settings = &variant->pruning->learner.settings;
    lrnn_heap *heap = variant->pruning->learner.heap;
    const lrnn_load_options options = {.grounder = lrnn_grounding_for(variant->parameters, false),
                                       .threads = settings->threads,
                                       .keeps_facts = settings->negatives || settings->ranks || settings->neighbours,
                                       .skips_forms = true};
    const char *cache = settings->texts[LRNN_SETTING_CACHE];
    lrnn_dataset *dataset = cache ? lrnn_load_through_cache(heap, cache, variant->parameters, files, count, &options)
                                  : lrnn_dataset_load(heap, &variant->mask.model, files, count, &options);
    if (variant->parameters->heap.error.status != LRNN_OK)
        lrnn_pass_error(&heap->error, &variant->parameters->heap.error);
    return dataset;
}

static bool has_same_queries(const lrnn_dataset *a, const lrnn_dataset *b) {
    for (uint32_t i = 0; i < a->query_count && a->query_count == b->query_count; i++)
        if (a->queries[i].line != b->queries[i].line || strcmp(a->queries[i].text, b->queries[i].text) != 0)
            return false;
    return a->query_count == b->query_count;
}

static bool make_variant(lrnn_variant *variant, const lrnn_parameters *weights, const bool *wanted) {
    const lrnn_pruning *pruning = variant->pruning;
    lrnn_error *error = &pruning->learner.heap->error;
    variant->parameters = lrnn_parameters_copy(weights);
    if (!variant->parameters)
        return lrnn_fail(error, LRNN_NO_MEMORY, "out of memory");
    if (!make_mask(variant, wanted))
        return false;
    variant->parameters->model = &variant->mask.model;
    variant->dataset = load_files(variant, pruning->dataset->files, pruning->dataset->part_count);
    if (!variant->dataset)
        return false;
    return has_same_queries(variant->dataset, pruning->dataset) ||
           lrnn_fail(error, LRNN_BAD_INPUT, "the queries have changed since they were read");
}

lrnn_variant *lrnn_variant_new(lrnn_pruning *pruning, const lrnn_variant *parent, const bool *wanted) {
    lrnn_variant *variant = lrnn_allocate(pruning->learner.heap, sizeof *variant);
    if (!variant)
        return NULL;
    variant->pruning = pruning;
    if (make_variant(variant, parent ? parent->parameters : pruning->learner.parameters, wanted))
        return variant;
    lrnn_variant_free(variant);
    return NULL;
}

void lrnn_variant_free(lrnn_variant *variant) {
    if (!variant)
        return;
    lrnn_heap *heap = variant->pruning->learner.heap;
    lrnn_dataset_free(variant->dataset);
    lrnn_parameters_free(variant->parameters);
    lrnn_arena_free(heap, &variant->arena);
    lrnn_release(heap, variant, sizeof *variant);
}

lrnn_learner lrnn_variant_learner(const lrnn_variant *variant) {
    lrnn_learner learner = variant->pruning->learner;
    learner.parameters = variant->parameters;
    learner.monitor = NULL;
    return learner;
}

/* ---- Scoring ---- */

static lrnn_quality quality_of(const lrnn_pruning *pruning, const lrnn_scores *scores) {
    const lrnn_metric metric = lrnn_find_metric(pruning->metric);
    const double loss = scores->mean.model[LRNN_METRIC_LOSS];
    if (metric != LRNN_NONE) {
        const double value = scores->mean.model[metric];
        return (lrnn_quality){pruning->is_metric_loss ? -value : value, lrnn_is_rank_metric(metric) ? -value : loss};
    }
    lrnn_mean either = {0}; /* each target has just one of the two */
    for (uint32_t t = 0; t < scores->of_targets.count; t++) {
        lrnn_mean_add(&either, scores->of_targets.items[t].figures->model[lrnn_find_metric("accuracy")]);
        lrnn_mean_add(&either, scores->of_targets.items[t].figures->model[lrnn_find_metric("r2")]);
    }
    return (lrnn_quality){lrnn_mean_of(either), loss};
}

/* Ranks pass over all the true queries of the variant's data. */
static bool score_selection(lrnn_quality *quality, const lrnn_variant *variant, const lrnn_selection *queries) {
    const lrnn_learner learner = lrnn_variant_learner(variant);
    lrnn_selection known = {.dataset = variant->dataset, .origin = variant->pruning->origin};
    lrnn_scores scores = {0};
    bool ok = !learner.objective.task.is_ranked || lrnn_select(&known, learner.heap, NULL, known.dataset->query_count);
    ok = ok && lrnn_score_selection(&scores, &learner, queries, &known, 1);
    *quality = ok ? quality_of(variant->pruning, &scores) : (lrnn_quality){NAN, NAN};
    lrnn_scores_free(&scores);
    LRNN_FREE(learner.heap, known.queries);
    return ok;
}

bool lrnn_variant_score(lrnn_quality *quality, const lrnn_variant *variant, const lrnn_words *queries) {
    return score_selection(quality, variant, &(lrnn_selection){variant->dataset, variant->pruning->origin, *queries});
}

bool lrnn_variant_score_files(lrnn_quality *quality, uint32_t *count, const lrnn_variant *variant,
                              const lrnn_data_files *files) {
    lrnn_heap *heap = variant->pruning->learner.heap;
    lrnn_dataset *dataset = load_files(variant, files, 1);
    const lrnn_origin origin = {.scoring = variant->pruning->origin->scoring};
    lrnn_selection queries = {.dataset = dataset, .origin = &origin};
    bool ok = dataset && lrnn_select(&queries, heap, NULL, dataset->query_count);
    lrnn_drop_untargeted(&queries);
    *count = queries.queries.count;
    ok = ok && (*count == 0 || score_selection(quality, variant, &queries));
    LRNN_FREE(heap, queries.queries);
    lrnn_dataset_free(dataset);
    return ok;
}

bool lrnn_variant_score_without(lrnn_quality *lost, lrnn_variant *variant, uint32_t rule, const lrnn_words *queries,
                                lrnn_quality with) {
    variant->mask.keeps[rule] = false;
    lrnn_variant *smaller = lrnn_variant_new(variant->pruning, variant, variant->mask.keeps);
    variant->mask.keeps[rule] = true;
    lrnn_quality without = {NAN, NAN};
    if (smaller)
        lrnn_variant_score(&without, smaller, queries);
    *lost = (lrnn_quality){with.score - without.score, without.loss - with.loss};
    lrnn_variant_free(smaller);
    return lrnn_drop_variant_error(variant->pruning);
}

/* ---- Training ---- */

double lrnn_work_of(const lrnn_pruning *pruning, const lrnn_dataset *dataset) {
    const lrnn_stage *stages = pruning->learner.parameters->model->stages;
    double work = 1;
    for (uint32_t i = 0; i < dataset->example_count; i++) {
        const lrnn_schedule *schedule = lrnn_network_schedule(dataset->examples[i].network);
        for (const lrnn_run *run = lrnn_runs(schedule); run < lrnn_runs(schedule) + schedule->run_count; run++)
            work += run->count * ceil((double)stages[run->stage].size / LRNN_BLOCK);
    }
    return work;
}

/* Zeroes and freezes the weights that only its missing rules have. */
static bool silence_missing_rules(lrnn_variant *variant) {
    const lrnn_model *model = &variant->mask.model;
    bool *is_used =
        lrnn_prune_array(variant->pruning->learner.heap, &variant->arena, model->weight_count, sizeof *is_used);
    for (int pass = 0; is_used && pass < 2; pass++) {
        for (uint32_t i = 0; i < model->listing_count; i++) {
            const uint32_t rule = model->listing[i].rule, weight = model->listing[i].weight;
            if (weight == LRNN_NONE || model->listing[i].parts)
                continue;
            is_used[weight] |= rule == LRNN_NONE || variant->mask.keeps[rule];
            if (pass == 0 || is_used[weight] || !model->weights[weight].learnable)
                continue;
            variant->parameters->tensors.items[weight].is_frozen = true;
            for (uint32_t k = 0; k < lrnn_size(model->weights[weight].shape); k++)
                lrnn_tensor_set(variant->parameters, weight, k, 0);
        }
    }
    return is_used;
}

/* A mask turns rule families off, and they compute a block of values for the price of one. So while many rules remain,
 * the whole model's networks train the weights faster, if zeros in the other rules give the same loss. Scores never
 * come from those networks. */
static bool can_train_as_whole(lrnn_variant *variant, const lrnn_words *queries) {
    lrnn_pruning *pruning = variant->pruning;
    const lrnn_learner *learner = &pruning->learner;
    if (variant->mask.logic.with_families == learner->parameters->model->logic->with_families ||
        learner->objective.task.is_ranked || learner->settings.negatives ||
        lrnn_work_of(pruning, variant->dataset) <= lrnn_work_of(pruning, pruning->dataset))
        return false;
    lrnn_quality exact, zeroed;
    bool ok = silence_missing_rules(variant);
    ok = ok && lrnn_variant_score(&exact, variant, queries);
    ok = ok && score_selection(&zeroed, variant, &(lrnn_selection){pruning->dataset, pruning->origin, *queries});
    return lrnn_drop_variant_error(pruning) && ok && lrnn_is_same_loss(exact, zeroed);
}

bool lrnn_variant_train(lrnn_variant *variant, const lrnn_words *queries, const lrnn_words *watched, uint32_t epochs) {
    lrnn_learner learner = lrnn_variant_learner(variant);
    learner.settings.epochs = epochs;
    lrnn_split split = {.training = {variant->dataset, variant->pruning->origin, *queries}};
    if (epochs > 0 && can_train_as_whole(variant, queries))
        split.training = (lrnn_selection){variant->pruning->dataset, variant->pruning->origin, *queries};
    if (watched)
        split.validation = (lrnn_selection){split.training.dataset, split.training.origin, *watched};
    lrnn_fit_result result;
    return learner.heap->error.status == LRNN_OK && lrnn_fit(&result, &learner, &split, 0);
}
