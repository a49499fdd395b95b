#include "train/train.h"

#include "score/knowledge.h"

#include <math.h>

enum {
    /* This many true queries draw the same constants, so their embeddings are fetched and updated once. */
    SHARING = 32,
    ROUND = 8192, /* queries ground at a time, where no batch sets that */
};

struct lrnn_sampler {
    lrnn_heap *heap;
    const lrnn_selection *queries;
    const lrnn_losses *losses;
    const double *weights;
    lrnn_settings settings;
    lrnn_knowledge knowledge;
    lrnn_words atoms;
    lrnn_inquiry inquiry;
    lrnn_random random;
    lrnn_words drawn; /* for each side, `negatives` constants */
    lrnn_words ends;  /* for each query of a step, where the outputs of it and its negatives end */
    LRNN_ARRAY(double) scratch;
    lrnn_reals gradient;
};

static bool pass_on_failure(lrnn_sampler *sampler) {
    lrnn_error *error = &sampler->inquiry.heap.error;
    lrnn_fail(&sampler->heap->error, error->status, "%s", error->message);
    error->status = LRNN_OK;
    return false;
}

static const uint32_t *atom_of(const lrnn_sampler *sampler, uint32_t query) {
    return sampler->knowledge.words.items + sampler->atoms.items[query];
}

/* ---- Setting up ---- */

static bool is_replaced(const lrnn_settings *settings, lrnn_side side) {
    return settings->corruption != (side == LRNN_FIRST_SIDE ? LRNN_CORRUPT_LAST : LRNN_CORRUPT_FIRST);
}

/* The weights must not move while they train, so each candidate is tried on each side beforehand. */
static bool adopt_candidates(lrnn_sampler *sampler, lrnn_side side) {
    const lrnn_words *candidates = &sampler->knowledge.candidates[side], *queries = &sampler->queries->queries;
    for (uint32_t i = 0; is_replaced(&sampler->settings, side) && i < candidates->count; i++) {
        const uint32_t *atom = atom_of(sampler, queries->items[i % queries->count]);
        const uint32_t place = lrnn_side_place(sampler->knowledge.model, atom, side);
        if (!lrnn_inquire(&sampler->inquiry, atom, place, candidates->items[i]) ||
            ((i % ROUND == 0 || i + 1 == candidates->count) && !lrnn_inquiry_ground(&sampler->inquiry)))
            return false;
    }
    return true;
}

static bool start_inquiry(lrnn_sampler *sampler, lrnn_parameters *parameters, bool trains) {
    lrnn_inquiry *inquiry = &sampler->inquiry;
    if (!lrnn_inquiry_start(inquiry, parameters, &sampler->knowledge, sampler->queries, &sampler->atoms))
        return pass_on_failure(sampler);
    inquiry->adopts = trains && parameters->model->embedding_count;
    if (inquiry->adopts && !(adopt_candidates(sampler, LRNN_FIRST_SIDE) && adopt_candidates(sampler, LRNN_LAST_SIDE)))
        return pass_on_failure(sampler);
    inquiry->adopts = false;
    return true;
}

lrnn_sampler *lrnn_sampler_new(lrnn_heap *heap, lrnn_parameters *parameters, const lrnn_selection *queries,
                               const lrnn_losses *losses, const double *weights, const lrnn_selection *training,
                               const lrnn_settings *settings) {
    lrnn_sampler *sampler = lrnn_allocate(heap, sizeof *sampler);
    if (!sampler)
        return NULL;
    *sampler = (lrnn_sampler){.heap = heap,
                              .queries = queries,
                              .losses = losses,
                              .weights = weights,
                              .settings = *settings,
                              .knowledge = {.heap = heap, .model = parameters->model},
                              .random = lrnn_random_stream(settings->seed, "the negatives")};
    lrnn_knowledge *knowledge = &sampler->knowledge;
    if (lrnn_add_knowledge(knowledge, &sampler->atoms, queries) &&
        (!training || lrnn_add_knowledge(knowledge, NULL, training)) && lrnn_close_knowledge(knowledge) &&
        LRNN_RESERVE(heap, sampler->drawn, (size_t)LRNN_SIDE_COUNT * settings->negatives) &&
        LRNN_RESERVE(heap, sampler->scratch, 3 * ((size_t)settings->negatives + 1)) &&
        lrnn_reserve_blanks(parameters, &heap->error) && start_inquiry(sampler, parameters, !training))
        return sampler;
    lrnn_sampler_free(sampler);
    return NULL;
}

void lrnn_sampler_free(lrnn_sampler *sampler) {
    if (!sampler)
        return;
    lrnn_heap *heap = sampler->heap;
    lrnn_inquiry_stop(&sampler->inquiry);
    lrnn_knowledge_free(&sampler->knowledge);
    LRNN_FREE(heap, sampler->atoms);
    LRNN_FREE(heap, sampler->drawn);
    LRNN_FREE(&sampler->inquiry.heap, sampler->ends);
    LRNN_FREE(heap, sampler->scratch);
    lrnn_release_reals(heap, &sampler->gradient);
    lrnn_release(heap, sampler, sizeof *sampler);
}

lrnn_random *lrnn_sampler_random(lrnn_sampler *sampler) {
    return &sampler->random;
}

/* ---- Asking ---- */

static void draw_constants(lrnn_sampler *sampler, lrnn_random *random) {
    uint32_t *drawn = sampler->drawn.items;
    for (int side = 0; side < LRNN_SIDE_COUNT; side++) {
        const lrnn_words *candidates = &sampler->knowledge.candidates[side];
        for (uint32_t i = 0; i < sampler->settings.negatives; i++)
            *drawn++ = candidates->items[lrnn_random_below(random, candidates->count)];
    }
}

/* A constant that gives a true atom is passed over. The first of several negatives has the same constant on both sides
 * (Wang and others, 2022): models of similarity favour that atom, and chance would hardly ever draw it. */
static bool ask_negatives(uint32_t *asked, lrnn_sampler *sampler, const uint32_t *atom, lrnn_random *random) {
    const lrnn_settings *settings = &sampler->settings;
    lrnn_side side = lrnn_random_below(random, 2) ? LRNN_LAST_SIDE : LRNN_FIRST_SIDE;
    side = is_replaced(settings, side) ? side : side == LRNN_FIRST_SIDE ? LRNN_LAST_SIDE : LRNN_FIRST_SIDE;
    const lrnn_fillers fillers = lrnn_find_fillers(&sampler->knowledge, atom, side);
    const uint32_t place = lrnn_side_place(sampler->knowledge.model, atom, side);
    const uint32_t *drawn = sampler->drawn.items + (size_t)side * settings->negatives;
    const uint32_t opposite =
        lrnn_side_place(sampler->knowledge.model, atom, side == LRNN_FIRST_SIDE ? LRNN_LAST_SIDE : LRNN_FIRST_SIDE);
    const bool mirrors = sampler->knowledge.shares_candidates && opposite != place && settings->negatives > 1;
    for (uint32_t i = 0; i < settings->negatives; i++) {
        const uint32_t constant = i == 0 && mirrors ? atom[opposite] : drawn[i];
        if (lrnn_is_filler(fillers, constant))
            continue;
        if (!lrnn_inquire(&sampler->inquiry, atom, place, constant))
            return false;
        ++*asked;
    }
    return true;
}

static bool ask_batch(lrnn_sampler *sampler, const uint32_t *queries, uint32_t count, lrnn_random *random) {
    if (!LRNN_RESERVE(&sampler->inquiry.heap, sampler->ends, count))
        return false;
    for (uint32_t i = 0, asked = 0; i < count; i++) {
        const uint32_t *atom = atom_of(sampler, queries[i]);
        if (i % SHARING == 0)
            draw_constants(sampler, random);
        asked++;
        if (!lrnn_inquire(&sampler->inquiry, atom, 0, 0) ||
            (lrnn_is_true(&sampler->queries->dataset->queries[queries[i]]) &&
             !ask_negatives(&asked, sampler, atom, random)))
            return false;
        sampler->ends.items[i] = asked;
    }
    return true;
}

/* ---- Losses of a query and its negatives, whose outputs follow its own ---- */

/* Cross-entropy of a softmax over their logits. An atom that cannot be derived is no rival, and cannot be helped. */
static double contrast_loss(double *slopes, double *logits, double *targets, const lrnn_output *outputs,
                            uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        targets[i] = i == 0;
        logits[i] = outputs[0].value == LRNN_NONE ? 0 : outputs[i].value == LRNN_NONE ? -INFINITY : logits[i];
    }
    const double loss = lrnn_query_loss(slopes, logits, LRNN_LOSS_XENT, targets, count, LRNN_LINK_SOFTMAX);
    for (uint32_t i = 0; outputs[0].value == LRNN_NONE && i < count; i++)
        slopes[i] = 0;
    return loss;
}

static double weigh_group(lrnn_sampler *sampler, uint32_t query, const lrnn_output *outputs, uint32_t count,
                          bool seeds) {
    static const double no = 0;
    lrnn_evaluator *evaluator = sampler->inquiry.evaluator;
    const lrnn_loss kind = lrnn_loss_at(sampler->losses, query);
    const double *target = sampler->queries->dataset->queries[query].target;
    const double weight = sampler->weights ? sampler->weights[query] : 1;
    double *stored = sampler->scratch.items, *slopes = stored + count, loss = 0;
    for (uint32_t i = 0; i < count; i++)
        lrnn_read_stored(&stored[i], evaluator, &outputs[i]);
    if (kind == LRNN_LOSS_CONTRAST)
        loss = contrast_loss(slopes, stored, slopes + count, outputs, count);
    for (uint32_t i = 0; kind != LRNN_LOSS_CONTRAST && i < count; i++)
        loss += lrnn_query_loss(&slopes[i], &stored[i], kind, i ? &no : target, 1, (lrnn_link)outputs[i].link);
    for (uint32_t i = 0; seeds && i < count; i++)
        lrnn_seed(evaluator, &outputs[i], &(double){weight * slopes[i]});
    return weight * loss;
}

static const lrnn_schedule *run_batch(double *loss_sum, lrnn_sampler *sampler, const uint32_t *queries, uint32_t count,
                                      lrnn_random *random, bool seeds) {
    const lrnn_schedule *schedule =
        ask_batch(sampler, queries, count, random) ? lrnn_inquiry_forward(&sampler->inquiry) : NULL;
    for (uint32_t i = 0, first = 0; schedule && i < count; first = sampler->ends.items[i++])
        *loss_sum +=
            weigh_group(sampler, queries[i], lrnn_outputs(schedule) + first, sampler->ends.items[i] - first, seeds);
    if (!schedule)
        pass_on_failure(sampler);
    return schedule;
}

bool lrnn_sampled_step(lrnn_sampler *sampler, lrnn_optimiser *optimiser, const uint32_t *queries, uint32_t count,
                       double *loss_sum) {
    lrnn_parameters *parameters = optimiser->parameters;
    if (!lrnn_reserve_reals(sampler->heap, &sampler->gradient, parameters->count, parameters->model->real_size))
        return false;
    const lrnn_float_mode mode = lrnn_flush_denormals();
    lrnn_seed_dropout(sampler->inquiry.evaluator, lrnn_dropout_seed(optimiser, 0));
    const lrnn_schedule *schedule = run_batch(loss_sum, sampler, queries, count, &sampler->random, true);
    if (schedule) {
        lrnn_backward(sampler->inquiry.evaluator, sampler->gradient.items);
        lrnn_update step = {.gradient = sampler->gradient.items,
                            .touches = lrnn_touches(schedule),
                            .touch_count = schedule->touch_count};
        lrnn_prepare_update(&step, optimiser);
        parameters->model->update(&step);
        lrnn_clear_blanks(parameters);
    }
    lrnn_restore_float_mode(mode);
    return schedule != NULL;
}

bool lrnn_sampled_loss(double *mean, lrnn_sampler *sampler) {
    const lrnn_words *queries = &sampler->queries->queries;
    const uint32_t most = 1 + ROUND / (sampler->settings.negatives + 1);
    lrnn_random random = lrnn_random_stream(0, "the negatives that measure");
    double sum = 0;
    lrnn_seed_dropout(sampler->inquiry.evaluator, 0);
    for (uint32_t done = 0, count; done < queries->count; done += count) {
        count = queries->count - done < most ? queries->count - done : most;
        if (!run_batch(&sum, sampler, queries->items + done, count, &random, false))
            return false;
    }
    *mean = sum / queries->count;
    return true;
}
