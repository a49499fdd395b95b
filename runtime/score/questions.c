/* Makes questions, and asks a grounder all of them that the tables do not answer. */
#include "score/questions.h"

#include "engine/wiring.h"

#include <string.h>

enum {
    WORK_OF_ROUND = 1 << 14, /* groundings, whose tables then stay in the cache */
    MOST_ROUND_QUESTIONS = 32,
    VALUES_PER_GROUNDING = 32, /* that cost about as much */
    MANY_ENTRIES = 1 << 18,
    EXACT_AT_ONCE = 4096,
    HASHED_BITS = 20,
};

/* ---- Passes ---- */

bool lrnn_keep_round(lrnn_kept_pass *pass, lrnn_query_grounder *asker) {
    const lrnn_schedule *schedule = lrnn_ground_asked(asker);
    if (!schedule)
        return pass->heap != asker->heap && lrnn_pass_error(&pass->heap->error, &asker->heap->error);
    if (!LRNN_RESERVE(pass->heap, pass->words, lrnn_schedule_size(schedule) / sizeof(uint32_t)))
        return false;
    memcpy(pass->words.items, schedule, lrnn_schedule_size(schedule));
    if (!pass->evaluator)
        pass->evaluator = lrnn_evaluator_new(pass->heap, asker->knowledge->model);
    return pass->evaluator;
}

bool lrnn_run_pass(lrnn_kept_pass *pass, const lrnn_parameters *parameters, uint64_t dropout_seed) {
    lrnn_use_weights(pass->evaluator, parameters->values);
    lrnn_seed_dropout(pass->evaluator, dropout_seed);
    return lrnn_forward(pass->evaluator, lrnn_kept_schedule(pass));
}

void lrnn_kept_pass_free(lrnn_kept_pass *pass) {
    lrnn_evaluator_free(pass->evaluator);
    if (pass->words.items)
        LRNN_FREE(pass->heap, pass->words);
    *pass = (lrnn_kept_pass){.heap = pass->heap};
}

lrnn_standing lrnn_standing_of(const lrnn_kept_pass *pass, uint32_t output, bool has_arguments) {
    const lrnn_output *read = lrnn_outputs(lrnn_kept_schedule(pass)) + output;
    lrnn_standing standing = {.link = (uint8_t)read->link, .is_derivable = read->value != LRNN_NONE};
    lrnn_read_stored(&standing.stored, pass->evaluator, read);
    standing.argument = standing.stored;
    if (has_arguments)
        lrnn_read_argument(&standing.argument, pass->evaluator, read);
    return standing;
}

double lrnn_value_of(lrnn_standing standing) {
    lrnn_apply_link(&standing.stored, 1, (lrnn_link)standing.link);
    return standing.stored;
}

/* Equal values go by their margins, as under the curves of score/metrics.h. */
double lrnn_places_behind(lrnn_standing own, lrnn_standing rival) {
    if (!own.is_derivable || !rival.is_derivable)
        return lrnn_places_lost(own.is_derivable, rival.is_derivable);
    const bool has_one_link = own.link == rival.link; /* two logits need no sigmoid */
    const double values[] = {has_one_link ? own.stored : lrnn_value_of(own),
                             has_one_link ? rival.stored : lrnn_value_of(rival)};
    if (values[0] != values[1])
        return lrnn_places_lost(values[0], values[1]);
    double margins[2];
    lrnn_find_margins(margins, values, (const double[]){own.argument, rival.argument}, 2, LRNN_LINK_NONE);
    return lrnn_places_lost(margins[0], margins[1]);
}

/* ---- Questions ---- */

/* A hidden fact changes a table only in the columns of its own constants, which are then scored whole. If it could
 * change others, the table would have to be made again for this one question. */
static bool can_share_tables(const lrnn_answer_plan *plan) {
    for (const lrnn_answer_part *part = plan->parts; part < plan->parts + plan->part_count; part++)
        if (part->can_change && !(part->local_arguments >> __builtin_popcountll(part->key) & 1))
            return false;
    return true;
}

lrnn_open_query *lrnn_add_bare_question(lrnn_questions *questions, const lrnn_query_grounder *asker,
                                        const uint32_t *atom, lrnn_side side, bool hides) {
    const lrnn_knowledge *knowledge = asker->knowledge;
    lrnn_open_query made = {.atom = atom,
                            .arity = lrnn_atom_arity(knowledge, atom),
                            .number = questions->list.count,
                            .side = side,
                            .gap.place = lrnn_side_place(lrnn_atom_arity(knowledge, atom), side),
                            .hides = hides && lrnn_has_own_fact(asker, atom)};
    for (uint32_t i = 0; i < knowledge->model->answer_plan_count; i++) {
        const lrnn_answer_plan *plan = &knowledge->model->answer_plans[i];
        if (plan->predicate == atom[0] && plan->place == made.gap.place && asker->can_plan.items[i] &&
            (!made.hides || can_share_tables(plan)))
            made.plan = plan;
    }
    return LRNN_PUSH(questions->heap, questions->list, made) ? &questions->list.items[questions->list.count - 1] : NULL;
}

void lrnn_find_rivals(lrnn_open_query *question, const lrnn_knowledge *knowledge) {
    const lrnn_side side = question->side;
    const lrnn_gap gap = question->gap = lrnn_find_gap(knowledge, question->atom, side);
    const uint32_t term = question->atom[gap.place];
    question->own = term >= LRNN_VARIABLE(0) ? LRNN_NONE : knowledge->columns[side].items[term];
    question->rival_count =
        question->is_alone ? 0 : knowledge->candidates[side].count - (uint32_t)(gap.end - gap.first);
}

lrnn_open_query *lrnn_add_question(lrnn_questions *questions, const lrnn_query_grounder *asker, const uint32_t *atom,
                                   lrnn_side side, bool hides) {
    lrnn_open_query *made = lrnn_add_bare_question(questions, asker, atom, side, hides);
    if (made)
        lrnn_find_rivals(made, asker->knowledge);
    return made;
}

/* By plan and side, and then by a hash of the middle arguments, of which keys are made. Should two share a hash, their
 * bands are just shorter. */
static uint32_t rank_of_question(const lrnn_open_query *question, const lrnn_model *model) {
    const uint32_t plan = question->plan ? 1 + (uint32_t)(question->plan - model->answer_plans) : 0;
    uint64_t hash = lrnn_mix(1, question->atom[0]);
    for (uint32_t i = 2; i < question->arity; i++)
        hash = lrnn_mix(hash, question->atom[i]);
    return (plan * LRNN_SIDE_COUNT + question->side) << HASHED_BITS | (uint32_t)(hash >> (64 - HASHED_BITS));
}

bool lrnn_sort_questions(lrnn_questions *questions, const lrnn_model *model) {
    lrnn_open_query *list = questions->list.items;
    if (!LRNN_RESERVE(questions->heap, questions->keys, questions->list.count))
        return false;
    uint64_t *keys = questions->keys.items;
    for (uint32_t i = 0; i < questions->list.count; i++)
        keys[i] = (uint64_t)rank_of_question(&list[i], model) << 32 | i;
    lrnn_sort_keys(keys, questions->list.count);
    for (uint32_t first = 0; first < questions->list.count; first++) { /* moves them round each cycle */
        const lrnn_open_query displaced = list[first];
        for (uint32_t to = first, from; (from = (uint32_t)keys[to]) != to; to = from) {
            list[to] = from == first ? displaced : list[from];
            keys[to] = to;
        }
    }
    return true;
}

size_t lrnn_most_vector_reals(const lrnn_model *model) {
    size_t most = 0;
    for (uint32_t i = 0; i < model->answer_plan_count; i++) {
        size_t reals = 0;
        for (uint32_t k = 0; k < model->answer_plans[i].part_count; k++)
            reals += model->answer_plans[i].parts[k].width + 1;
        most = reals > most ? reals : most;
    }
    return most;
}

bool lrnn_lay_out_questions(lrnn_questions *questions, const lrnn_model *model, uint32_t first, uint32_t count) {
    size_t parts = 1;
    for (uint32_t i = 0; i < model->answer_plan_count; i++)
        parts = model->answer_plans[i].part_count > parts ? model->answer_plans[i].part_count : parts;
    questions->pitch = lrnn_most_vector_reals(model);
    if (!LRNN_RESERVE(questions->heap, questions->tables, count * parts) ||
        !LRNN_RESERVE(questions->heap, questions->outputs, count * parts) ||
        !lrnn_reserve_reals(questions->heap, &questions->vectors, count * questions->pitch, model->real_size))
        return false;
    for (size_t i = 0; i < count; i++) {
        lrnn_open_query *question = &questions->list.items[first + i];
        question->tables = questions->tables.items + i * parts;
        question->outputs = questions->outputs.items + i * parts;
        question->vectors = (char *)questions->vectors.items + i * questions->pitch * model->real_size;
    }
    return true;
}

void lrnn_questions_free(lrnn_questions *questions) {
    LRNN_FREE(questions->heap, questions->list);
    LRNN_FREE(questions->heap, questions->tables);
    LRNN_FREE(questions->heap, questions->outputs);
    LRNN_FREE(questions->heap, questions->keys);
    lrnn_release_reals(questions->heap, &questions->vectors);
}

uint32_t lrnn_count_alike(const lrnn_open_query *first, uint32_t most) {
    uint32_t count = 1;
    while (count < most && first[count].plan == first->plan)
        count++;
    return count;
}

uint32_t lrnn_select_arguments(uint32_t *selected, uint32_t predicate, const uint32_t *atom, uint64_t arguments) {
    uint32_t arity = 0;
    for (selected[0] = predicate; arguments; arguments &= arguments - 1)
        selected[++arity] = atom[1 + __builtin_ctzll(arguments)];
    return arity;
}

/* ---- Asking ---- */

void lrnn_findings_free(lrnn_findings *findings) {
    lrnn_heap *heap = findings->pass.heap;
    if (!heap)
        return;
    lrnn_kept_pass_free(&findings->pass);
    LRNN_FREE(heap, findings->entries);
    LRNN_FREE(heap, findings->first_asked);
    LRNN_FREE(heap, findings->keys);
    LRNN_FREE(heap, findings->elements);
    lrnn_names_free(heap, &findings->classes);
    LRNN_FREE(heap, findings->class_of);
    LRNN_FREE(heap, findings->of_classes);
}

static bool is_rival_or_own(const lrnn_open_query *question, uint32_t constant) {
    return constant == question->atom[question->gap.place] || !lrnn_fills_gap(question->gap, constant);
}

static uint64_t all_arguments(const lrnn_open_query *question) {
    return question->arity ? UINT64_MAX >> (64 - question->arity) : 0;
}

/* Whether the joins can start from the other arguments. */
static bool can_ask_openly(const lrnn_query_grounder *asker, const lrnn_open_query *question) {
    const lrnn_program *program = lrnn_grounder_wiring(asker->grounder)->db->program;
    const lrnn_stratum *stratum = &program->strata[program->stratum_of[question->atom[0]]];
    const uint64_t bound = all_arguments(question) & ~((uint64_t)1 << (question->gap.place - 1));
    for (uint32_t i = stratum->first_pattern; i < stratum->first_pattern + stratum->pattern_count; i++)
        if (program->patterns[i].predicate == question->atom[0] && program->patterns[i].bound == bound)
            return true;
    return stratum->pattern_count == 0;
}

/* The candidates for which the plan may be wrong: the question's own constants. Returns how many there are. */
static uint32_t list_exceptions(uint32_t *constants, const lrnn_findings *findings, const lrnn_knowledge *knowledge,
                                const lrnn_open_query *question) {
    uint32_t count = 0;
    for (uint32_t place = 1; place <= question->arity; place++) {
        const uint32_t constant = question->atom[place];
        bool is_wanted =
            question->hides || (place == question->gap.place ? findings->is_for_order : question->plan->has_tests);
        is_wanted =
            is_wanted && constant < LRNN_VARIABLE(0) && knowledge->columns[question->side].items[constant] != LRNN_NONE;
        for (uint32_t i = 0; is_wanted && i < count; i++)
            is_wanted = constants[i] != constant;
        if (is_wanted && is_rival_or_own(question, constant))
            constants[count++] = constant;
    }
    return count;
}

/* With a plan: its parts, its exceptions, and then its sparse rules. Adds to the number of queries asked. */
static bool ask_question(uint32_t *asked, const lrnn_findings *findings, lrnn_query_grounder *asker,
                         const lrnn_open_query *question) {
    const lrnn_answer_plan *plan = question->plan;
    const uint32_t place = question->gap.place;
    uint32_t atom[1 + LRNN_MAX_ARITY], exceptions[LRNN_MAX_ARITY];
    bool ok = true;
    if (question->is_alone || (!plan && can_ask_openly(asker, question))) {
        ++*asked;
        return lrnn_ask_replaced(asker, question->atom, question->is_alone ? 0 : place, LRNN_VARIABLE(0));
    }
    if (!plan) {
        const lrnn_words *candidates = &asker->knowledge->candidates[question->side];
        for (uint32_t i = 0; ok && i < candidates->count; i++, ++*asked)
            ok = lrnn_ask_replaced(asker, question->atom, place, candidates->items[i]);
        return ok;
    }
    for (uint32_t i = 0; ok && i < plan->part_count; i++, ++*asked) {
        lrnn_select_arguments(atom, plan->parts[i].query, question->atom, plan->parts[i].query_arguments);
        ok = lrnn_ask_replaced(asker, atom, 0, 0);
    }
    const uint32_t count = list_exceptions(exceptions, findings, asker->knowledge, question);
    for (uint32_t i = 0; ok && i < count; i++, ++*asked)
        ok = lrnn_ask_replaced(asker, question->atom, place, exceptions[i]);
    if (!ok || plan->sparse == LRNN_NONE)
        return ok;
    ++*asked;
    lrnn_select_arguments(atom, plan->sparse, question->atom, all_arguments(question));
    return lrnn_ask_replaced(asker, atom, place, LRNN_VARIABLE(0));
}

/* ---- Reading the answers. Those of a question are the outputs from `first` to `end` ---- */

static bool add_entry(lrnn_findings *findings, uint32_t column, lrnn_entry_kind kind, uint32_t output) {
    lrnn_entry entry = {.column = column, .kind = kind, .output = output};
    if (kind != LRNN_ENTRY_KNOWN && !findings->only_grounds)
        entry.standing = lrnn_standing_of(&findings->pass, output, findings->is_for_order && kind == LRNN_ENTRY_WHOLE);
    return LRNN_PUSH(findings->pass.heap, findings->entries, entry);
}

/* LRNN_NONE unless the answer is the question's own atom or a rival. */
static uint32_t column_of_answer(const lrnn_query_grounder *asker, const lrnn_open_query *question, uint32_t atom) {
    const uint32_t constant = atom == LRNN_NONE ? atom : lrnn_answer_constant(asker, atom, question->gap.place);
    return constant != LRNN_NONE && is_rival_or_own(question, constant)
               ? asker->knowledge->columns[question->side].items[constant]
               : LRNN_NONE;
}

static bool read_whole(lrnn_findings *findings, const lrnn_query_grounder *asker, const lrnn_open_query *question,
                       const lrnn_answer *answers, uint32_t first, uint32_t end) {
    for (uint32_t output = first; output < end; output++) {
        const uint32_t column = column_of_answer(asker, question, answers[output].atom);
        if (column != LRNN_NONE && !add_entry(findings, column, LRNN_ENTRY_WHOLE, output))
            return false;
    }
    return true;
}

static void read_vectors(const lrnn_findings *findings, lrnn_open_query *question, uint32_t first, uint32_t real_size) {
    size_t at = 0;
    for (uint32_t i = 0; i < question->plan->part_count; i++) {
        const lrnn_output *output = lrnn_outputs(lrnn_kept_schedule(&findings->pass)) + first + i;
        const bool is_present = output->value != LRNN_NONE;
        const void *values =
            is_present && !findings->only_grounds ? lrnn_stored_values(findings->pass.evaluator) : NULL;
        for (size_t e = 0; !findings->only_grounds && e < output->size; e++)
            lrnn_set_real(question->vectors, at + e, real_size,
                          values ? lrnn_get_real(values, output->value + e, real_size) : 0);
        at += output->size;
        lrnn_set_real(question->vectors, at++, real_size, is_present);
        question->outputs[i] = first + i;
    }
}

/* A key is a column and then an output, or LRNN_NONE for a known atom. So a whole entry comes before a sparse one. */
static bool read_planned(lrnn_findings *findings, const lrnn_query_grounder *asker, lrnn_open_query *question,
                         const lrnn_answer *answers, uint32_t first, uint32_t end) {
    const lrnn_knowledge *knowledge = asker->knowledge;
    const uint32_t *columns = knowledge->columns[question->side].items;
    uint32_t exceptions[LRNN_MAX_ARITY], count = 0;
    const uint32_t first_whole = first + question->plan->part_count;
    const uint32_t first_sparse = first_whole + list_exceptions(exceptions, findings, knowledge, question);
    read_vectors(findings, question, first, knowledge->model->real_size);
    if (!LRNN_RESERVE(findings->pass.heap, findings->keys,
                      end - first + (size_t)(question->gap.end - question->gap.first)))
        return false;
    uint64_t *keys = findings->keys.items;
    for (uint32_t output = first_whole; output < end; output++) {
        const uint64_t column = output < first_sparse ? columns[exceptions[output - first_whole]]
                                                      : column_of_answer(asker, question, answers[output].atom);
        if (column != LRNN_NONE)
            keys[count++] = column << 32 | output;
    }
    for (const uint64_t *filler = question->gap.first; !findings->only_grounds && filler < question->gap.end; filler++)
        if (columns[(uint32_t)*filler] != question->own)
            keys[count++] = (uint64_t)columns[(uint32_t)*filler] << 32 | LRNN_NONE;
    lrnn_sort_keys(keys, count);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t column = (uint32_t)(keys[i] >> 32), output = (uint32_t)keys[i];
        const lrnn_entry_kind kind = output == LRNN_NONE     ? LRNN_ENTRY_KNOWN
                                     : output < first_sparse ? LRNN_ENTRY_WHOLE
                                                             : LRNN_ENTRY_SPARSE;
        if ((i == 0 || column != keys[i - 1] >> 32) && !add_entry(findings, column, kind, output))
            return false;
    }
    return true;
}

static bool evaluate_round(lrnn_findings *findings, lrnn_query_grounder *asker) {
    if (!lrnn_keep_round(&findings->pass, asker))
        return false;
    return findings->only_grounds || (lrnn_run_pass(&findings->pass, asker->parameters, findings->dropout_seed) &&
                                      (!findings->is_for_order || lrnn_compute_arguments(findings->pass.evaluator)));
}

static void point_at_entries(const lrnn_findings *findings, lrnn_open_query *questions, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        questions[i].entries = questions[i].entry_count ? findings->entries.items + questions[i].first_entry : NULL;
}

bool lrnn_survey_round(lrnn_findings *findings, lrnn_query_grounder *asker, lrnn_open_query *questions,
                       uint32_t count) {
    if (!LRNN_RESERVE(findings->pass.heap, findings->first_asked, (size_t)count + 1))
        return false;
    uint32_t *first_asked = findings->first_asked.items, answer_count;
    first_asked[0] = 0;
    for (uint32_t i = 0; i < count; i++) {
        first_asked[i + 1] = first_asked[i];
        if (!ask_question(&first_asked[i + 1], findings, asker, &questions[i]))
            break; /* and grounding tells of the failure */
    }
    if (!evaluate_round(findings, asker))
        return false;
    const lrnn_answer *answers = lrnn_answers(asker->grounder, &answer_count);
    for (uint32_t i = 0, first = 0, end = 0; i < count; i++, first = end) {
        lrnn_open_query *question = &questions[i];
        while (end < answer_count && answers[end].query < first_asked[i + 1])
            end++;
        question->first_entry = findings->entries.count;
        if (!(question->plan ? read_planned(findings, asker, question, answers, first, end)
                             : read_whole(findings, asker, question, answers, first, end)))
            return false;
        question->entry_count = findings->entries.count - question->first_entry;
    }
    point_at_entries(findings, questions, count);
    const size_t values = lrnn_kept_schedule(&findings->pass)->value_count;
    findings->work = 1 + (lrnn_work_of_round(asker) + answer_count + values / VALUES_PER_GROUNDING) / count;
    return true;
}

static bool hide_own_fact(lrnn_findings *findings, lrnn_query_grounder *asker, const lrnn_open_query *question) {
    if (question->hides || lrnn_hides_any(asker))
        lrnn_hide_atom(asker, question->hides ? question->atom : NULL);
    return findings->pass.heap == asker->heap ? asker->heap->error.status == LRNN_OK
                                              : lrnn_pass_error(&findings->pass.heap->error, &asker->heap->error);
}

uint32_t lrnn_survey(lrnn_findings *findings, lrnn_query_grounder *asker, lrnn_open_query *questions, uint32_t count) {
    uint32_t done = 0, size = 1;
    findings->entries.count = 0;
    while (done < count && findings->entries.count < MANY_ENTRIES) {
        uint32_t end = done + 1;
        while (end < count && end - done < size && !questions[done].hides && !questions[end].hides)
            end++;
        if (!hide_own_fact(findings, asker, &questions[done]) ||
            !lrnn_survey_round(findings, asker, questions + done, end - done))
            return 0;
        done = end;
        size = 4 * size < MOST_ROUND_QUESTIONS ? 4 * size : MOST_ROUND_QUESTIONS;
        size = size * findings->work > WORK_OF_ROUND ? (uint32_t)(WORK_OF_ROUND / findings->work) + 1 : size;
    }
    point_at_entries(findings, questions, done);
    return done;
}

const lrnn_entry *lrnn_find_entry(const lrnn_open_query *question, uint32_t column) {
    uint32_t first = 0;
    for (uint32_t end = question->entry_count; question->plan && first < end;) {
        const uint32_t middle = (first + end) / 2;
        if (question->entries[middle].column < column)
            first = middle + 1;
        else
            end = middle;
    }
    while (!question->plan && first < question->entry_count && question->entries[first].column != column)
        first++;
    return first < question->entry_count && question->entries[first].column == column ? &question->entries[first]
                                                                                      : NULL;
}

/* ---- Scoring exactly ---- */

/* Sets `tells` for each part whose vector is not all zeros, so that its table's values matter. */
static void find_telling_parts(double *tells, const lrnn_open_query *question, uint32_t real_size) {
    size_t at = 0;
    for (uint32_t i = 0; i < question->plan->part_count; i++, at++) {
        tells[i] = 0;
        for (const size_t end = at + question->plan->parts[i].width; at < end; at++)
            tells[i] += lrnn_get_real(question->vectors, at, real_size) != 0;
    }
}

/* Equal for candidates that have the same score because their networks compute the same. A table's hash is 0 for an
 * absent column. */
static uint64_t class_of_column(const double *tells, const lrnn_open_query *question, uint32_t column) {
    const lrnn_entry *entry = question->entry_count ? lrnn_find_entry(question, column) : NULL;
    uint64_t hash = !entry ? 0 : entry->kind == LRNN_ENTRY_WHOLE ? 2 + (uint64_t)column : 1, bits = 0;
    if (entry)
        memcpy(&bits, &entry->standing.stored, sizeof bits);
    hash = lrnn_mix(lrnn_mix(1, hash), bits);
    for (uint32_t i = 0; i < question->plan->part_count; i++) {
        const uint64_t own = question->tables[i]->hashes[column];
        hash = lrnn_mix(hash, tells[i] > 0 ? own : own != 0);
    }
    return hash;
}

/* Lists the first column of each class in `keys`. */
static bool classify_columns(lrnn_findings *findings, const lrnn_open_query *question, const uint32_t *columns,
                             uint32_t count, uint32_t real_size) {
    lrnn_heap *heap = findings->pass.heap;
    lrnn_names_truncate(&findings->classes, 0);
    findings->keys.count = 0;
    if (!LRNN_RESERVE(heap, findings->elements, question->plan->part_count) ||
        !LRNN_RESERVE(heap, findings->class_of, (size_t)count + 1))
        return false;
    find_telling_parts(findings->elements.items, question, real_size);
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t hash = class_of_column(findings->elements.items, question, columns[i]);
        const uint32_t class = lrnn_names_add(heap, &findings->classes, (const char *)&hash, sizeof hash);
        if (class == LRNN_NONE || (class == findings->keys.count && !LRNN_PUSH(heap, findings->keys, columns[i])))
            return false;
        findings->class_of.items[i] = class;
    }
    return LRNN_RESERVE(heap, findings->of_classes, (size_t)findings->keys.count + 1);
}

bool lrnn_score_exactly(lrnn_standing *standings, lrnn_findings *findings, lrnn_query_grounder *asker,
                        const lrnn_open_query *question, const uint32_t *columns, uint32_t count) {
    const uint32_t *candidates = asker->knowledge->candidates[question->side].items;
    if (!classify_columns(findings, question, columns, count, asker->knowledge->model->real_size) ||
        !hide_own_fact(findings, asker, question))
        return false;
    for (uint32_t first = 0, size; first < findings->keys.count; first += size) {
        size = findings->keys.count - first < EXACT_AT_ONCE ? findings->keys.count - first : EXACT_AT_ONCE;
        for (uint32_t i = 0; i < size; i++)
            lrnn_ask_replaced(asker, question->atom, question->gap.place, candidates[findings->keys.items[first + i]]);
        if (question->own != LRNN_NONE) /* in the same network, where equal atoms are one neuron */
            lrnn_ask_replaced(asker, question->atom, 0, 0);
        if (!evaluate_round(findings, asker))
            return false;
        for (uint32_t i = 0; i < size; i++)
            findings->of_classes.items[first + i] = lrnn_standing_of(&findings->pass, i, true);
        if (question->own != LRNN_NONE)
            standings[count] = lrnn_standing_of(&findings->pass, size, true);
    }
    for (uint32_t i = 0; i < count; i++)
        standings[i] = findings->of_classes.items[findings->class_of.items[i]];
    return true;
}
