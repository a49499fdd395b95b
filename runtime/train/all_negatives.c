/* `--negatives all`: each true query against every replacement (Lacroix, Usunier and Obozinski, 2018). A query gives a
 * question for each side that is replaced, and its loss is the mean of theirs. score/questions.h tells how they are
 * scored.
 *
 * A step takes its questions in groups, and a group in four parts, each on all threads:
 *
 *     survey      shards of questions are ground and go forward
 *     normalise   stripes of tiles sum the exponentials of their scores, for the softmax
 *     descend     the stripes score their tiles again, and pass the loss's slopes to the vectors and the tables
 *     backward    the shards go backward
 *
 * Shards and stripes are cut by the data alone, and their sums are added in order, so threads change no byte.
 * device_negatives.c takes the same steps on a device. */
#include "train/all_negatives.h"

#include "base/threads.h"
#include "engine/wiring.h"

#include <math.h>
#include <string.h>

enum {
    STRIPES = 16,
    LEAST_SHARD_QUESTIONS = 4, /* unless they are much work: each shard wires the embeddings anew */
    MOST_SHARD_QUESTIONS = 32,
    WORK_OF_SHARD = 1 << 16,     /* groundings; all shards of a group are held at once */
    MOST_GROUP_REALS = 1 << 18,  /* of its vectors, which each stripe has a copy of */
    PROBED_QUERIES = 16,         /* to find how much work a question is */
    IDLE_PROBES = 16,            /* in a row that meet no new embedded atom */
    MOST_COUNTED_ATOMS = 1 << 22 /* embedded ones, to know when all have been met */
};

static uint32_t real_size_of(const lrnn_all_negatives *all) {
    return all->knowledge.model->real_size;
}

static size_t group_reals(const lrnn_all_negatives *all) {
    return lrnn_whole_blocks((uint32_t)(all->count * all->answering.questions.pitch));
}

static void *adjoints_of(const lrnn_all_negatives *all, uint32_t stripe, uint32_t question) {
    return (char *)all->adjoints.items +
           (stripe * group_reals(all) + question * all->answering.questions.pitch) * real_size_of(all);
}

static void add_reals(void *to, const void *from, size_t count, uint32_t real_size) {
    for (size_t block = 0; real_size == sizeof(float) && block < count; block += LRNN_BLOCK)
        for (size_t i = block; i < block + LRNN_BLOCK; i++)
            ((float *restrict)to)[i] += ((const float *restrict)from)[i];
    for (size_t i = 0; real_size == sizeof(double) && i < count; i++)
        ((double *)to)[i] += ((const double *)from)[i];
}

static bool on_threads(lrnn_all_negatives *all, uint32_t count, lrnn_item_work *work) {
    return lrnn_parallel_for(&all->heap->error, count, 1, all->answering.threads, work, all);
}

/* ---- Questions ---- */

/* In training the whole batch is hidden at once. Otherwise each query hides only its own fact. */
static bool make_questions(lrnn_all_negatives *all, const uint32_t *queries, uint32_t count, bool hides_each) {
    lrnn_questions *questions = &all->answering.questions;
    lrnn_query_grounder *asker = &all->answering.answerers->asker;
    all->queries = queries;
    all->query_count = count;
    questions->list.count = all->query_of.count = 0;
    for (uint32_t i = 0; i < count; i++) { /* shuffled queries lie far apart, and these loads can overlap */
        __builtin_prefetch(all->knowledge.queries->dataset->queries[queries[i]].target);
        __builtin_prefetch(lrnn_atom_of(&all->knowledge, queries[i]));
    }
    for (uint32_t i = 0; i < count; i++) {
        const bool is_true = lrnn_is_true(&all->knowledge.queries->dataset->queries[queries[i]]);
        for (lrnn_side side = 0; side < LRNN_SIDE_COUNT; side++) {
            if (!lrnn_is_replaced(&all->set->settings, side))
                continue;
            lrnn_open_query *made =
                lrnn_add_bare_question(questions, asker, lrnn_atom_of(&all->knowledge, queries[i]), side, hides_each);
            if (!made || !LRNN_PUSH(all->heap, all->query_of, queries[i]))
                return false;
            made->is_alone = !is_true;
            made->plan = is_true ? made->plan : NULL;
        }
    }
    lrnn_release_tables(&all->answering.tables);
    if (!lrnn_sort_questions(questions, all->knowledge.model) ||
        !lrnn_lay_out_questions(questions, all->knowledge.model, 0, questions->list.count))
        return false;
    for (uint32_t i = 0; i < questions->list.count; i++)
        if (!lrnn_find_tables(&all->answering.tables, asker, &questions->list.items[i]))
            return false;
    return true;
}

bool lrnn_begin_against_all(lrnn_all_negatives *all, const uint32_t *queries, uint32_t count, double scale,
                            uint64_t dropout_seed) {
    all->scale = scale;
    all->dropout_seed = dropout_seed;
    all->touches.count = 0;
    return make_questions(all, queries, count, scale == 0) &&
           (scale == 0 || lrnn_patch_tables(&all->answering.tables, &all->answering.answerers->asker, queries, count));
}

/* Asks every question in rounds of its own. With `keeps`, their entries are gathered in the findings of the shard. */
static bool survey_each(question_shard *part, lrnn_answerer *own, lrnn_open_query *questions) {
    for (uint32_t done = 0, count; done < part->count; done += count) {
        if (!(count = lrnn_survey(&own->findings, &own->asker, questions + done, part->count - done)))
            return false;
        for (uint32_t i = done; i < done + count; i++)
            questions[i].first_entry += part->findings.entries.count;
        for (uint32_t i = 0; i < own->findings.entries.count; i++)
            if (!LRNN_PUSH(&part->heap, part->findings.entries, own->findings.entries.items[i]))
                return false;
    }
    for (uint32_t i = 0; i < part->count; i++)
        questions[i].entries =
            questions[i].entry_count ? part->findings.entries.items + questions[i].first_entry : NULL;
    return true;
}

const lrnn_error *lrnn_survey_shard(lrnn_all_negatives *all, uint32_t thread, uint32_t number) {
    question_shard *part = &all->shards[number];
    lrnn_answerer *own = &all->answering.answerers[thread];
    lrnn_open_query *questions = all->group + part->first;
    const bool trains = all->scale != 0;
    part->findings.entries.count = 0;
    part->findings.dropout_seed = all->dropout_seed;
    for (uint32_t i = 0; i < part->count; i++)
        lrnn_find_rivals(&questions[i], &all->knowledge);
    if (!lrnn_start_answerer(&all->answering, thread) ||
        !(trains
              ? lrnn_hide_queries(&own->asker, all->queries, all->query_count)
              : lrnn_hide_atom(&own->asker, part->findings.only_grounds && questions->hides ? questions->atom : NULL)))
        return &own->heap.error;
    if (trains)
        lrnn_draw_neighbours(&own->asker, all->dropout_seed);
    if (trains || part->findings.only_grounds ? lrnn_survey_round(&part->findings, &own->asker, questions, part->count)
                                              : survey_each(part, own, questions))
        return NULL;
    return part->heap.error.status != LRNN_OK ? &part->heap.error : &own->heap.error;
}

static const lrnn_error *survey_shard(void *all, uint32_t thread, uint32_t number, uint32_t end) {
    (void)end;
    return lrnn_survey_shard(all, thread, number);
}

/* ---- Stripes ---- */

typedef void row_work(lrnn_all_negatives *all, stripe_share *share, uint32_t question, lrnn_score_row *row,
                      uint32_t own);

/* Gives `work` each row of the stripe's tiles, with the place of the question's own column in it, or LRNN_NONE. */
static const lrnn_error *sweep_stripe(lrnn_all_negatives *all, uint32_t thread, uint32_t stripe, row_work *work,
                                      bool goes_back) {
    lrnn_sweeper *sweeper = &all->answering.answerers[thread].sweeper;
    lrnn_start_answerer(&all->answering, thread);
    const lrnn_float_mode mode = lrnn_flush_denormals();
    for (uint32_t first = 0, count; first < all->count; first += count) {
        lrnn_open_query *questions = all->group + first;
        count =
            lrnn_count_alike(questions, all->count - first < LRNN_SWEEP_ROWS ? all->count - first : LRNN_SWEEP_ROWS);
        const uint32_t tiles = questions->plan ? questions->tables[0]->tile_count : 0;
        const uint32_t start = (uint32_t)lrnn_share_start(tiles, stripe, STRIPES),
                       end = (uint32_t)lrnn_share_start(tiles, stripe + 1, STRIPES);
        if (start < end && !lrnn_begin_sweep(sweeper, questions, count, all->answering.questions.pitch))
            break;
        for (uint32_t tile = start; tile < end; tile++) {
            lrnn_score_tile(sweeper, tile);
            for (uint32_t i = 0; i < count; i++) {
                const uint32_t own = questions[i].own / LRNN_TILE == tile ? questions[i].own % LRNN_TILE : LRNN_NONE;
                work(all, &all->shares.items[(size_t)stripe * all->count + first + i], first + i,
                     lrnn_row_of(sweeper, i, questions->plan->ends_in_sigmoid), own);
                if (goes_back)
                    lrnn_differentiate_row(sweeper, i);
            }
            if (goes_back)
                lrnn_tile_backward(adjoints_of(all, stripe, first), sweeper);
        }
    }
    lrnn_restore_float_mode(mode);
    return sweeper->heap->error.status == LRNN_OK ? NULL : &sweeper->heap->error;
}

static void normalise_row(lrnn_all_negatives *all, stripe_share *share, uint32_t question, lrnn_score_row *row,
                          uint32_t own) {
    lrnn_exponential_sum sum;
    sum.total = row->plan->kernels->sum_exponentials(&sum.largest, row->scores);
    share->sum = lrnn_add_exponentials(share->sum, sum);
    if (own != LRNN_NONE)
        all->losses.items[question].own_score = lrnn_get_real(row->scores, own, real_size_of(all));
}

static void contrast_row(lrnn_all_negatives *all, stripe_share *share, uint32_t question, lrnn_score_row *row,
                         uint32_t own) {
    (void)share;
    const question_loss *of = &all->losses.items[question];
    const double factor = of->weight * all->scale;
    if (isnan(of->log_total))
        memset(row->scores, 0, (size_t)LRNN_TILE * real_size_of(all));
    else
        row->plan->kernels->exponentiate(row->scores, of->log_total, factor);
    if (own != LRNN_NONE && !isnan(of->log_total) && of->own_score != -INFINITY)
        lrnn_set_real(row->scores, own, real_size_of(all), lrnn_get_real(row->scores, own, real_size_of(all)) - factor);
}

/* The loss of one value against the query's target, or against 0. */
static double loss_of_value(double *slope, const lrnn_all_negatives *all, const question_loss *of, double stored,
                            lrnn_link link, bool is_own) {
    const double loss = lrnn_query_loss(slope, &stored, of->criterion, is_own ? &of->target : &(double){0}, 1, link);
    *slope *= of->weight * all->scale;
    return loss;
}

/* For the losses in which each atom counts by itself. Cross-entropy is 0 for those that cannot be derived. */
static void separate_row(lrnn_all_negatives *all, stripe_share *share, uint32_t question, lrnn_score_row *row,
                         uint32_t own) {
    question_loss *of = &all->losses.items[question];
    const uint32_t real_size = real_size_of(all);
    const lrnn_link link = row->plan->ends_in_sigmoid ? LRNN_LINK_SIGMOID : LRNN_LINK_NONE;
    double own_slope = 0;
    if (own != LRNN_NONE) {
        of->own_score = lrnn_get_real(row->scores, own, real_size);
        share->loss += of->own_score == -INFINITY ? 0 : loss_of_value(&own_slope, all, of, of->own_score, link, true);
        lrnn_set_real(row->scores, own, real_size, -INFINITY);
    }
    if (of->criterion.loss == LRNN_LOSS_XENT && link == LRNN_LINK_SIGMOID) {
        share->loss += row->plan->kernels->sigmoid_entropy(row->scores, of->weight * all->scale);
    } else {
        for (uint32_t at = 0; at < LRNN_TILE; at++) {
            double score = lrnn_get_real(row->scores, at, real_size), slope = 0;
            share->present += score != -INFINITY;
            share->loss += score == -INFINITY ? 0 : loss_of_value(&slope, all, of, score, link, false);
            lrnn_set_real(row->scores, at, real_size, slope);
        }
    }
    if (own != LRNN_NONE)
        lrnn_set_real(row->scores, own, real_size, own_slope);
}

static const lrnn_error *normalise_stripe(void *all, uint32_t thread, uint32_t stripe, uint32_t end) {
    (void)end;
    return sweep_stripe(all, thread, stripe, normalise_row, false);
}

static const lrnn_error *descend_stripe(void *user, uint32_t thread, uint32_t stripe, uint32_t end) {
    (void)end;
    lrnn_all_negatives *all = user;
    return sweep_stripe(all, thread, stripe, contrasts(all) ? contrast_row : separate_row, all->scale != 0);
}

/* ---- The loss of a question, from the stripes and its whole entries ---- */

static bool is_scored_whole(const lrnn_entry *entry) {
    return entry->kind == LRNN_ENTRY_WHOLE && entry->standing.is_derivable;
}

static void contrast_question(lrnn_all_negatives *all, uint32_t number) {
    const lrnn_open_query *question = &all->group[number];
    question_loss *of = &all->losses.items[number];
    lrnn_exponential_sum sum = {0};
    double own = of->own_score;
    for (uint32_t stripe = 0; stripe < STRIPES; stripe++)
        sum = lrnn_add_exponentials(sum, all->shares.items[(size_t)stripe * all->count + number].sum);
    for (uint32_t i = 0; i < question->entry_count; i++) {
        if (!is_scored_whole(&question->entries[i]))
            continue;
        sum = lrnn_add_exponentials(sum, (lrnn_exponential_sum){question->entries[i].standing.stored, 1});
        own = question->entries[i].column == question->own ? question->entries[i].standing.stored : own;
    }
    of->log_total = own == -INFINITY ? NAN : sum.largest + log(sum.total);
    of->loss = own == -INFINITY ? lrnn_loss_of_tie(question->rival_count) : of->log_total - own;
    for (uint32_t i = 0; own != -INFINITY && i < question->entry_count; i++) {
        lrnn_entry *entry = &question->entries[i];
        if (is_scored_whole(entry))
            entry->slope = of->weight * all->scale *
                           (exp(entry->standing.stored - of->log_total) - (entry->column == question->own));
    }
}

/* An atom that cannot be derived has the value 0. */
static void separate_question(lrnn_all_negatives *all, uint32_t number) {
    const lrnn_open_query *question = &all->group[number];
    question_loss *of = &all->losses.items[number];
    uint32_t present = 0;
    bool has_own = of->own_score != -INFINITY;
    for (uint32_t stripe = 0; stripe < STRIPES; stripe++) {
        of->loss += all->shares.items[(size_t)stripe * all->count + number].loss;
        present += all->shares.items[(size_t)stripe * all->count + number].present;
    }
    for (uint32_t i = 0; i < question->entry_count; i++) {
        lrnn_entry *entry = &question->entries[i];
        const bool is_own = entry->column == question->own;
        if (!is_scored_whole(entry))
            continue;
        of->loss +=
            loss_of_value(&entry->slope, all, of, entry->standing.stored, (lrnn_link)entry->standing.link, is_own);
        has_own |= is_own;
        present += !is_own;
    }
    double slope;
    of->loss += (question->rival_count - present) * loss_of_value(&slope, all, of, 0, LRNN_LINK_NONE, false);
    of->loss += has_own ? 0 : loss_of_value(&slope, all, of, 0, LRNN_LINK_NONE, true);
}

/* ---- Backward ---- */

static bool seed_question(lrnn_all_negatives *all, question_shard *part, uint32_t number) {
    const lrnn_open_query *question = &all->group[number];
    lrnn_findings *findings = &part->findings;
    const lrnn_output *outputs = lrnn_outputs(lrnn_kept_schedule(&findings->pass));
    for (uint32_t i = 0; i < question->entry_count; i++)
        if (question->entries[i].slope != 0)
            lrnn_seed(findings->pass.evaluator, outputs + question->entries[i].output, &question->entries[i].slope);
    size_t at = 0;
    for (uint32_t i = 0; question->plan && i < question->plan->part_count; i++, at++) {
        const lrnn_output *output = outputs + question->outputs[i];
        if (!LRNN_RESERVE(&part->heap, findings->elements, output->size))
            return false;
        for (uint32_t e = 0; e < output->size; e++)
            findings->elements.items[e] = lrnn_get_real(adjoints_of(all, 0, number), at++, real_size_of(all));
        lrnn_seed(findings->pass.evaluator, output, findings->elements.items);
    }
    return true;
}

/* Moves the blocks that the shard has touched out of the thread's gradient, or else adds them to the step's. */
static void move_blocks(const lrnn_all_negatives *all, const question_shard *part, void *gradient, bool takes) {
    const lrnn_schedule *schedule = lrnn_kept_schedule(&part->findings.pass);
    const size_t block_bytes = (size_t)LRNN_BLOCK * real_size_of(all);
    char *kept = part->gradient.items;
    for (const lrnn_touch *touch = lrnn_touches(schedule); touch < lrnn_touches(schedule) + schedule->touch_count;
         touch++) {
        char *blocks = (char *)gradient + touch->block * block_bytes;
        if (takes) {
            memcpy(kept, blocks, touch->count * block_bytes);
            memset(blocks, 0, touch->count * block_bytes);
        } else {
            add_reals(blocks, kept, (size_t)touch->count * LRNN_BLOCK, real_size_of(all));
        }
        kept += touch->count * block_bytes;
    }
}

static const lrnn_error *backward_shard(void *user, uint32_t thread, uint32_t number, uint32_t end) {
    (void)end;
    lrnn_all_negatives *all = user;
    question_shard *part = &all->shards[number];
    lrnn_heap *own_heap = &all->answering.answerers[thread].heap;
    const lrnn_schedule *schedule = lrnn_kept_schedule(&part->findings.pass);
    size_t reals = 0;
    for (uint32_t t = 0; t < schedule->touch_count; t++)
        reals += (size_t)lrnn_touches(schedule)[t].count * LRNN_BLOCK;
    if (!lrnn_start_answerer(&all->answering, thread) ||
        !lrnn_reserve_reals(own_heap, &all->gradients[thread], all->set->parameters->count, real_size_of(all)))
        return &own_heap->error;
    bool ok = lrnn_reserve_reals(&part->heap, &part->gradient, reals, real_size_of(all));
    for (uint32_t i = 0; ok && i < part->count; i++)
        ok = seed_question(all, part, part->first + i);
    if (!ok)
        return &part->heap.error;
    lrnn_backward(part->findings.pass.evaluator, all->gradients[thread].items);
    move_blocks(all, part, all->gradients[thread].items, true);
    return NULL;
}

static bool group_backward(void *gradient, lrnn_all_negatives *all) {
    for (uint32_t stripe = 1; stripe < STRIPES; stripe++)
        add_reals(adjoints_of(all, 0, 0), adjoints_of(all, stripe, 0), group_reals(all), real_size_of(all));
    if (!on_threads(all, all->shard_count, backward_shard))
        return false;
    for (const question_shard *part = all->shards; part < all->shards + all->shard_count; part++) {
        move_blocks(all, part, gradient, false);
        if (!lrnn_append_touches(&all->touches, all->heap, &part->findings.pass))
            return false;
    }
    return true;
}

/* ---- Groups and batches ---- */

/* A shard that is only ground is one round, so a question that hides its own fact is alone in it. */
void lrnn_cut_group(lrnn_all_negatives *all, uint32_t first, uint32_t most) {
    const uint32_t left = all->answering.questions.list.count - first, even = (left + SHARDS - 1) / SHARDS;
    uint32_t size = even < LEAST_SHARD_QUESTIONS ? LEAST_SHARD_QUESTIONS : even;
    size = size < most ? size : most;
    all->group = all->answering.questions.list.items + first;
    for (all->count = all->shard_count = 0; all->count < left && all->shard_count < SHARDS; all->shard_count++) {
        question_shard *part = &all->shards[all->shard_count];
        const lrnn_open_query *own = all->group + all->count;
        const bool may_part = part->findings.only_grounds && all->scale == 0;
        part->first = all->count++;
        for (part->count = 1; part->count < size && all->count < left; part->count++, all->count++)
            if (may_part && (own->hides || own[part->count].hides))
                break;
    }
}

question_loss lrnn_loss_of_question(const lrnn_all_negatives *all, uint32_t number) {
    const uint32_t query = all->query_of.items[all->group[number].number];
    return (question_loss){.criterion = lrnn_criterion_at(&all->set->losses, query),
                           .target = *all->knowledge.queries->dataset->queries[query].target,
                           .weight = lrnn_loss_weight(all->set, query) / all->sides,
                           .own_score = -INFINITY};
}

static bool begin_group(lrnn_all_negatives *all, uint32_t first) {
    lrnn_cut_group(all, first, all->shard_questions);
    if (!LRNN_RESERVE(all->heap, all->losses, all->count) ||
        !LRNN_RESERVE(all->heap, all->shares, (size_t)STRIPES * all->count) ||
        !lrnn_reserve_reals(all->heap, &all->adjoints, STRIPES * group_reals(all), real_size_of(all)))
        return false;
    memset(all->shares.items, 0, (size_t)STRIPES * all->count * sizeof *all->shares.items);
    memset(all->adjoints.items, 0, STRIPES * group_reals(all) * real_size_of(all));
    for (uint32_t i = 0; i < all->count; i++)
        all->losses.items[i] = lrnn_loss_of_question(all, i);
    return true;
}

static bool score_group(double *loss_sum, lrnn_all_negatives *all) {
    const uint32_t stripes = all->answering.tables.in_use.count ? STRIPES : 0;
    if (!on_threads(all, all->shard_count, survey_shard) ||
        (contrasts(all) && !on_threads(all, stripes, normalise_stripe)))
        return false;
    for (uint32_t i = 0; contrasts(all) && i < all->count; i++)
        contrast_question(all, i);
    if ((all->scale != 0 || !contrasts(all)) && !on_threads(all, stripes, descend_stripe))
        return false;
    for (uint32_t i = 0; i < all->count; i++) {
        if (!contrasts(all))
            separate_question(all, i);
        if (isnan(all->losses.items[i].loss))
            return lrnn_fail(&all->heap->error, LRNN_NAN, "a value is NaN");
        *loss_sum += all->losses.items[i].weight * all->losses.items[i].loss;
    }
    return true;
}

/* Without a gradient, it only measures. */
static bool score_batch(void *gradient, double *loss_sum, lrnn_all_negatives *all) {
    lrnn_tables *tables = &all->answering.tables;
    if (gradient && !lrnn_give_adjoints(tables))
        return false;
    if (!lrnn_fill_tables(tables, all->set->parameters, all->dropout_seed, true) ||
        (all->needs_noise && !lrnn_measure_tables(tables, false)))
        return false;
    for (uint32_t first = 0; first < all->answering.questions.list.count; first += all->count)
        if (!begin_group(all, first) || !score_group(loss_sum, all) || (gradient && !group_backward(gradient, all)))
            return false;
    return !gradient || lrnn_tables_backward(gradient, &all->touches, tables);
}

bool lrnn_step_against_all(lrnn_update *update, double *loss_sum, lrnn_all_negatives *all, const uint32_t *queries,
                           uint32_t count, double scale, uint64_t dropout_seed) {
    const bool ok = lrnn_begin_against_all(all, queries, count, scale, dropout_seed) &&
                    score_batch(update->gradient, loss_sum, all);
    update->touches = all->touches.items;
    update->touch_count = all->touches.count;
    return ok;
}

bool lrnn_loss_against_all(double *mean, lrnn_all_negatives *all) {
    const lrnn_words *queries = &all->set->queries->queries;
    double sum = 0;
    for (uint32_t done = 0; done < queries->count; done += MEASURED_QUERIES)
        if (!lrnn_begin_against_all(all, queries->items + done, measured_from(queries, done), 0, 0) ||
            !score_batch(NULL, &sum, all))
            return false;
    *mean = sum / queries->count;
    return true;
}

/* ---- Starting and stopping ---- */

static uint64_t count_unknown_of_rule(lrnn_query_grounder *asker, uint32_t rule) {
    lrnn_database *db = lrnn_grounder_wiring(asker->grounder)->db;
    const uint32_t head = db->model->rules[rule].head, arity = db->model->predicates[head].arity;
    const uint32_t embedding = db->model->logic->rules[rule].embedding, unbound[LRNN_MAX_ARITY] = {0};
    uint64_t count = 0;
    lrnn_derive_matches(db, head, unbound, 0);
    for (uint32_t row = 0; row < db->relations[head].count; row++) {
        lrnn_text arguments[LRNN_MAX_ARITY];
        for (uint32_t i = 0; i < arity; i++)
            arguments[i] = lrnn_constant_name(asker->grounder, lrnn_row(db, head, arity, row)[i]);
        count += lrnn_parameters_look_up(asker->parameters, embedding, arguments, arity) ==
                 asker->parameters->blanks.items[embedding];
    }
    return count;
}

/* The embedded atoms that the example could derive, and that are not known yet. UINT64_MAX if they are too many. */
static uint64_t count_unknown(const lrnn_all_negatives *all) {
    const lrnn_model *model = all->knowledge.model;
    lrnn_heap heap = {.allocator = all->heap->allocator};
    lrnn_query_grounder asker;
    uint64_t count = 0;
    if (lrnn_query_grounder_start(&asker, &heap, all->set->parameters, &all->knowledge))
        lrnn_grounder_wiring(asker.grounder)->db->groundings_left = MOST_COUNTED_ATOMS;
    for (uint32_t rule = 0; rule < model->written_rule_count && heap.error.status == LRNN_OK; rule++)
        if (model->logic->rules[rule].embedding != LRNN_NONE)
            count += count_unknown_of_rule(&asker, rule);
    lrnn_query_grounder_stop(&asker);
    return heap.error.status == LRNN_OK ? count : UINT64_MAX;
}

/* Asks the questions of some queries, and forgets the answers. Returns the work that they were, or 0 on failure. */
static size_t rehearse(lrnn_all_negatives *all, const uint32_t *queries, uint32_t count) {
    lrnn_answerer *own = all->answering.answerers;
    lrnn_questions *questions = &all->answering.questions;
    size_t work = 0;
    if (!make_questions(all, queries, count, true))
        return 0;
    for (uint32_t i = 0; i < questions->list.count; i++)
        lrnn_find_rivals(&questions->list.items[i], &all->knowledge);
    for (uint32_t i = 0; i < questions->list.count; i++, work += own->findings.work)
        if (!lrnn_hide_atom(&own->asker, NULL) ||
            !lrnn_survey(&own->findings, &own->asker, &questions->list.items[i], 1))
            return lrnn_pass_error(&all->heap->error, &own->heap.error);
    return work;
}

/* The weights must not move while they train, so the embedded atoms that training can reach become known beforehand.
 * Those of the queries' own networks are known already. Others are sought until they have become rare. */
static bool adopt_atoms(lrnn_all_negatives *all) {
    const lrnn_words *queries = &all->set->queries->queries;
    lrnn_query_grounder *asker = &all->answering.answerers->asker;
    const uint64_t unknown = count_unknown(all);
    bool ok = true;
    asker->adopts = true;
    const uint32_t stride = (queries->count + PROBED_QUERIES - 1) / PROBED_QUERIES;
    for (uint32_t first = 0, idle = 0; ok && first < stride && asker->adopted_count < unknown && idle < IDLE_PROBES;
         first++) {
        const uint64_t before = asker->adopted_count;
        uint32_t probes[PROBED_QUERIES], count = 0;
        for (size_t i = first; i < queries->count; i += stride)
            probes[count++] = queries->items[i];
        ok = rehearse(all, probes, count);
        idle = asker->adopted_count == before ? idle + 1 : 0;
    }
    asker->adopts = false;
    return ok;
}

/* By queries from all over the list, as its first may be unlike the rest. */
static bool size_shards(lrnn_all_negatives *all) {
    const lrnn_words *queries = &all->set->queries->queries;
    const uint32_t count = queries->count < PROBED_QUERIES ? queries->count : PROBED_QUERIES;
    uint32_t probes[PROBED_QUERIES];
    for (uint32_t i = 0; i < count; i++)
        probes[i] = queries->items[lrnn_share_start(queries->count, i, count)];
    const size_t work = rehearse(all, probes, count);
    const size_t by_work = 1 + WORK_OF_SHARD * (size_t)count * all->sides / (work + 1);
    const size_t by_reals = 1 + MOST_GROUP_REALS / SHARDS / (1 + all->answering.questions.pitch);
    const size_t most = by_work < by_reals ? by_work : by_reals;
    all->questions_by_work = (uint32_t)by_work;
    all->shard_questions = most < MOST_SHARD_QUESTIONS ? (uint32_t)most : MOST_SHARD_QUESTIONS;
    return work;
}

static bool has_root(const lrnn_model *model) {
    bool has = false;
    for (const lrnn_answer_plan *plan = model->answer_plans; plan < model->answer_plans + model->answer_plan_count;
         plan++)
        for (uint32_t i = 0; i < plan->operation_count; i++)
            has |= plan->operations[i].is_root;
    return has;
}

bool lrnn_all_negatives_start(lrnn_all_negatives **made, const lrnn_training_set *set, const lrnn_selection *training) {
    lrnn_all_negatives *all = *made = lrnn_allocate(set->heap, sizeof *all);
    if (!all)
        return false;
    all->set = set;
    all->heap = set->heap;
    all->sides = set->settings.corruption == LRNN_CORRUPT_BOTH ? LRNN_SIDE_COUNT : 1;
    all->needs_noise = has_root(set->parameters->model);
    for (question_shard *part = all->shards; part < all->shards + SHARDS; part++) {
        part->heap.allocator = set->heap->allocator;
        part->findings.pass.heap = &part->heap;
    }
    if (!lrnn_build_knowledge(&all->knowledge, set->heap, set->parameters, set->queries, training, training != NULL))
        return false;
    all->knowledge.neighbours = training ? 0 : set->settings.neighbours;
    if (!lrnn_answering_start(&all->answering, set->heap, set->parameters, &all->knowledge, set->settings.threads))
        return false;
    all->gradients = lrnn_allocate(set->heap, set->settings.threads * sizeof *all->gradients);
    return all->gradients && (training || !set->parameters->model->embedding_count || adopt_atoms(all)) &&
           size_shards(all);
}

void lrnn_all_negatives_stop(lrnn_all_negatives *all) {
    if (!all)
        return;
    for (question_shard *part = all->shards; part < all->shards + SHARDS; part++) {
        lrnn_findings_free(&part->findings);
        lrnn_release_reals(&part->heap, &part->gradient);
    }
    for (uint32_t thread = 0; all->gradients && thread < all->answering.threads; thread++)
        lrnn_release_reals(&all->answering.answerers[thread].heap, &all->gradients[thread]);
    lrnn_release(all->heap, all->gradients, all->answering.threads * sizeof *all->gradients);
    lrnn_answering_stop(&all->answering);
    lrnn_knowledge_free(&all->knowledge);
    LRNN_FREE(all->heap, all->touches);
    LRNN_FREE(all->heap, all->query_of);
    LRNN_FREE(all->heap, all->losses);
    LRNN_FREE(all->heap, all->shares);
    lrnn_release_reals(all->heap, &all->adjoints);
    lrnn_release(all->heap, all, sizeof *all);
}
