/* From matches to candidates: the instances of metarules that derive anything, and what each derives.
 *
 * One join serves all instances of a metarule, and metarules are joined side by side on threads. Each join has a
 * budget of steps. Where that is too small, the join is sampled around some of the queries, and only the instances
 * that do best in the sample are then derived in full. Steps, unlike seconds, are the same in every run. */
#include "search/match.h"

#include "base/threads.h"

#define BRIEF_STEPS (1u << 22)   /* a first try, so that no large join keeps the small ones waiting */
#define SHARED_STEPS (1u << 28)  /* for all the joins that need more */
#define SAMPLED_STEPS (1u << 14) /* around one query */
#define FULL_JOIN_SHARE 0.4      /* of the time; the rest is for sampling */
#define MOST_INSTANCES (1u << 20)
#define FRESH (1u << 31) /* marks a tuple that only its job knows as yet */
enum { SAMPLED_QUERIES = 2048, SAMPLED_INSTANCES = 256, LEAST_OF_A_TARGET = 16, CLAUSES_AT_ONCE = 64 };

/* ---- Jobs ---- */

/* A join that any thread can run, as it changes nothing of the search. */
typedef struct {
    const search *s;
    clause pattern;
    matcher *matcher;
    const GArray *heads; /* the tuples that it asks about; NULL to derive all */
    bool only_known, is_sampled;
    uint64_t most_steps;

    bool is_whole;
    lrnn_heap heap;
    lrnn_names instances; /* the values of their metavariables */
    lrnn_names fresh;     /* tuples */
    GPtrArray *tuples;    /* a GArray for each instance, with repeats */
} join_job;

static uint32_t add_words(join_job *job, lrnn_names *names, const uint32_t *words, uint32_t count) {
    return lrnn_names_add(&job->heap, names, (const char *)words, count * (uint32_t)sizeof *words);
}

static uint32_t spell_head(uint32_t *words, const form *f, const uint32_t *values) {
    words[0] = values[EXAMPLE_SLOT];
    for (uint32_t i = 0; i < f->head.arity; i++)
        words[1 + i] = values[f->head.arguments[i]];
    return 1 + f->head.arity;
}

static void note_match(void *user, const uint32_t *values) {
    join_job *job = user;
    const form *f = job->pattern.form;
    uint32_t words[MOST_TUPLE_WORDS];
    const uint32_t width = spell_head(words, f, values);
    uint32_t tuple = find_words(&job->s->data->tuples, words, width);
    if (!job->is_whole || (tuple == LRNN_NONE && job->only_known))
        return;
    tuple = tuple == LRNN_NONE ? FRESH | add_words(job, &job->fresh, words, width) : tuple;
    const uint32_t instance = add_words(job, &job->instances, values + FIRST_OPEN_SLOT, f->open_count);
    if (tuple == LRNN_NONE || instance >= MOST_INSTANCES || job->fresh.entries.count > MOST_TUPLES / 4) {
        job->is_whole = false;
        stop_match(job->matcher);
        return;
    }
    if (instance == job->tuples->len)
        g_ptr_array_add(job->tuples, NEW_ARRAY(uint32_t));
    GArray *tuples = job->tuples->pdata[instance];
    if (f->counts || tuples->len == 0 || word_at(tuples, tuples->len - 1) != tuple)
        g_array_append_val(tuples, tuple);
}

static join_job *job_new(const search *s, clause pattern, join_scope scope, merged_relations *open, uint32_t fan) {
    join_job *job = g_new(join_job, 1);
    *job = (join_job){s, pattern, .heads = scope.heads, .only_known = scope.only_known, .is_sampled = fan > 0};
    job->most_steps = s->steps_left;
    job->tuples = g_ptr_array_new();
    const match_options options = {.knows_head = scope.heads != NULL,
                                   .wants_all = pattern.form->counts,
                                   .fan = fan,
                                   .open = open,
                                   .restating = scope.restating,
                                   .visit = note_match,
                                   .user = job};
    job->matcher = matcher_new(s, pattern, options);
    return job;
}

static void job_free(void *object) {
    join_job *job = object;
    FOR_EACH (GArray, tuples, job->tuples)
        if (tuples)
            g_array_unref(tuples);
    g_ptr_array_unref(job->tuples);
    lrnn_names_free(&job->heap, &job->instances);
    lrnn_names_free(&job->heap, &job->fresh);
    matcher_free(job->matcher);
    g_free(job);
}

static void run_job(void *jobs, uint32_t index) {
    join_job *job = ((join_job **)jobs)[index];
    job->is_whole = !is_late(job->s);
    if (job->is_whole && !job->heads && run_match(job->matcher, NULL, job->most_steps) == CUT_SHORT)
        job->is_whole = false;
    for (guint i = 0; job->heads && i < job->heads->len && job->is_whole; i++) {
        uint32_t words[MOST_TUPLE_WORDS];
        read_words(words, &job->s->data->tuples, word_at(job->heads, i));
        const uint64_t steps = job->is_sampled ? SAMPLED_STEPS : job->most_steps - steps_taken(job->matcher);
        if (run_match(job->matcher, words, steps) == CUT_SHORT && (!job->is_sampled || is_late(job->s)))
            job->is_whole = false;
    }
}

static GPtrArray *new_jobs(void) {
    return g_ptr_array_new_with_free_func(job_free);
}

/* ---- Candidates ---- */

void candidate_free(candidate *c) {
    g_array_unref(c->tuples);
    g_clear_pointer(&c->counts, g_array_unref);
    g_free(c);
}

GPtrArray *new_candidates(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)candidate_free);
}

/* Drops repeated tuples. A rule that counts keeps how often each came. `repeats` is all zeros, before and after. */
static void count_repeats(candidate *c, uint32_t *repeats) {
    uint32_t *tuples = &g_array_index(c->tuples, uint32_t, 0), count = 0;
    for (guint i = 0; i < c->tuples->len; i++)
        if (repeats[tuples[i]]++ == 0)
            tuples[count++] = tuples[i];
    if (c->clause.form->counts)
        c->counts = g_array_set_size(NEW_ARRAY(float), count);
    for (uint32_t i = 0; i < count; i++) {
        if (c->counts)
            g_array_index(c->counts, float, i) = (float)repeats[tuples[i]];
        repeats[tuples[i]] = 0;
    }
    g_array_set_size(c->tuples, count);
}

static clause instance_of(search *s, const join_job *job, uint32_t index) {
    uint32_t *values = context_new(s->ctx, uint32_t, job->pattern.form->open_count);
    read_words(values, &job->instances, index);
    return (clause){job->pattern.form, values};
}

/* Appends the job's candidates. False, with none appended, if it was cut short or they pass a limit. */
static bool collect(GPtrArray *found, search *s, join_job *job) {
    survey *data = s->data;
    if (!job->is_whole || found->len + job->tuples->len > MOST_CANDIDATES ||
        (job->fresh.entries.count > 0 && data->tuples.entries.count + job->fresh.entries.count > MOST_TUPLES))
        return false;
    g_autofree uint32_t *ids = g_new(uint32_t, job->fresh.entries.count + 1);
    for (uint32_t i = 0; i < job->fresh.entries.count; i++) {
        uint32_t words[MOST_TUPLE_WORDS];
        read_words(words, &job->fresh, i);
        ids[i] = intern_words(data, &data->tuples, words, 1 + job->pattern.form->head.arity);
    }
    for (guint i = 0; i < job->tuples->len; i++) {
        candidate made = {instance_of(s, job, i), g_steal_pointer(&job->tuples->pdata[i]), NULL};
        FOR_EACH_VALUE (uint32_t, tuple, made.tuples)
            g_array_index(made.tuples, uint32_t, tuple_at) = tuple & FRESH ? ids[tuple - FRESH] : tuple;
        count_repeats(&made, tuple_scratch(s));
        g_ptr_array_add(found, g_memdup2(&made, sizeof made));
    }
    return true;
}

static void spend_steps(search *s, uint64_t steps, bool is_whole) {
    const bool has_steps = steps <= s->steps_left;
    s->steps_left -= MIN(steps, s->steps_left);
    if (s->state == RUNNING && !(is_whole && has_steps) && has_time(s))
        s->state = OUT_OF_STEPS;
}

void find_candidates(GPtrArray *found, search *s, clause_list patterns, join_scope scope) {
    merged_relations open = {.concepts = scope.vocabulary};
    for (guint first = 0; first < patterns.count && s->state == RUNNING; first += s->options.threads) {
        g_autoptr(GPtrArray) jobs = new_jobs();
        for (guint i = first; i < MIN(first + s->options.threads, patterns.count); i++)
            g_ptr_array_add(jobs, job_new(s, patterns.clauses[i], scope, &open, 0));
        for_each_index(s->options.threads, jobs->len, run_job, jobs->pdata);
        FOR_EACH (join_job, job, jobs) {
            const uint64_t steps = steps_taken(job->matcher);
            if (s->state == RUNNING)
                spend_steps(s, steps, steps <= s->steps_left && collect(found, s, job));
        }
    }
    merged_relations_clear(&open);
}

candidate *derive_clause(search *s, clause c, join_scope scope) {
    g_autoptr(GPtrArray) found = new_candidates();
    find_candidates(found, s, just(&c), scope);
    return found->len ? g_ptr_array_steal_index(found, 0)
                      : g_memdup2(&(candidate){c, NEW_ARRAY(uint32_t), NULL}, sizeof(candidate));
}

/* ---- Joins that may be too large ---- */

/* Gives each pattern so many steps, and removes those that end within them. */
static void try_patterns(GPtrArray *found, search *s, GArray *patterns, join_scope scope, merged_relations *open,
                         uint64_t steps) {
    guint kept = 0;
    for (guint first = 0; first < patterns->len; first += CLAUSES_AT_ONCE) {
        g_autoptr(GPtrArray) jobs = new_jobs();
        for (guint i = first; i < MIN(first + CLAUSES_AT_ONCE, patterns->len); i++) {
            join_job *job = job_new(s, clause_at(patterns, i), scope, open, 0);
            job->most_steps = steps;
            g_ptr_array_add(jobs, job);
        }
        for_each_index(s->options.threads, jobs->len, run_job, jobs->pdata);
        FOR_EACH (join_job, job, jobs) {
            if (collect(found, s, job))
                s->steps_left -= steps_taken(job->matcher);
            else
                g_array_index(patterns, clause, kept++) = job->pattern;
        }
    }
    g_array_set_size(patterns, kept);
}

/* Half of the queries that are drawn have high targets, and half low ones. `votes` gets 1 and -1 for their tuples. */
static GArray *draw_queries(int32_t *votes, search *s, const target *t, uint32_t count) {
    const GArray *labels = t->atoms->labels;
    double mean = 0;
    FOR_EACH_VALUE (query_label, label, labels)
        mean += label.target / labels->len;
    g_autofree uint32_t *order = random_order(&s->random, labels->len);
    GArray *drawn = NEW_ARRAY(uint32_t);
    uint32_t sides[2] = {0};
    for (guint i = 0; i < labels->len; i++) {
        const query_label *label = label_at(t->atoms, order[i]);
        const uint32_t tuple = word_at(t->atoms->tuples, order[i]);
        const bool is_high = t->is_closed || label->target > mean;
        if (label->validates || votes[tuple] != 0 || sides[is_high]++ >= count / 2)
            continue;
        votes[tuple] = is_high ? 1 : -1;
        append_word(drawn, tuple);
    }
    return drawn;
}

typedef struct {
    uint32_t instance;
    double merit;
} sampled_instance;

static int compare_merits(const void *left, const void *right) {
    return ORDER(((const sampled_instance *)right)->merit, ((const sampled_instance *)left)->merit);
}

/* Adds the instances that best tell a sample of the target's high queries from its low ones. */
static void sample_instances(GArray *chosen, search *s, clause pattern, const target *t, merged_relations *open) {
    int32_t *votes = (int32_t *)tuple_scratch(s);
    g_autoptr(GArray) drawn = draw_queries(votes, s, t, MAX(SAMPLED_QUERIES / s->targets->len, LEAST_OF_A_TARGET));
    const join_scope scope = {.heads = drawn, .only_known = true, .restating = scope_of_target(t).restating};
    const double fan = pow(SAMPLED_STEPS / 16.0, 1.0 / pattern.form->body_count);
    join_job *job = job_new(s, pattern, scope, open, (uint32_t)ceil(fan));
    run_job(&job, 0);
    g_autoptr(GArray) ranked = NEW_ARRAY(sampled_instance);
    FOR_EACH (const GArray, tuples, job->tuples) {
        double balance = 0, count = 0;
        for (guint i = 0; i < tuples->len; i++) {
            const bool is_new = i == 0 || word_at(tuples, i) != word_at(tuples, i - 1);
            balance += is_new ? votes[word_at(tuples, i)] : 0;
            count += is_new;
        }
        APPEND(sampled_instance, ranked, {tuples_at, balance * balance / count});
    }
    g_array_sort(ranked, compare_merits);
    for (guint i = 0; i < MIN(ranked->len, MAX(SAMPLED_INSTANCES / s->targets->len, LEAST_OF_A_TARGET)); i++)
        add_new_clause(chosen, instance_of(s, job, g_array_index(ranked, sampled_instance, i).instance));
    mark_tuples((uint32_t *)votes, drawn, false);
    job_free(job);
}

static void sample_pattern(GPtrArray *found, search *s, clause pattern, join_scope scope, merged_relations *open) {
    g_autoptr(GArray) chosen = NEW_ARRAY(clause);
    g_autoptr(GArray) heads = NEW_ARRAY(uint32_t);
    for (guint i = 0; i < s->targets->len && has_time(s); i++) {
        if (!can_define(pattern.form, target_at(s, i)->atoms))
            continue;
        sample_instances(chosen, s, pattern, target_at(s, i), open);
        unite_tuples(heads, s, target_at(s, i)->tuples);
    }
    scope.heads = scope.only_known ? heads : NULL;
    try_patterns(found, s, chosen, scope, open, MAX(SHARED_STEPS / MAX(chosen->len, 1), BRIEF_STEPS / 16));
}

void find_or_sample_candidates(GPtrArray *found, search *s, GArray *patterns, join_scope scope) {
    merged_relations open = {.concepts = scope.vocabulary};
    try_patterns(found, s, patterns, scope, &open, BRIEF_STEPS);
    const uint64_t share = SHARED_STEPS / MAX(patterns->len, 2);
    const double deadline = s->deadline;
    s->deadline = lrnn_now() + (deadline - lrnn_now()) * FULL_JOIN_SHARE;
    if (share > BRIEF_STEPS)
        try_patterns(found, s, patterns, scope, &open, share);
    s->was_cut_short |= patterns->len > 0 && is_late(s);
    s->deadline = deadline;
    FOR_EACH_VALUE (clause, pattern, patterns) {
        const place at = context_place(s->ctx, pattern.form->span);
        if (!has_time(s)) {
            show_progress(s, "%s:%u: time is up before this metarule is matched", at.path, at.line);
            break;
        }
        show_progress(s, "%s:%u: this metarule has too many matches, so it is sampled", at.path, at.line);
        sample_pattern(found, s, pattern, scope, &open);
    }
    merged_relations_clear(&open);
}

/* ---- Joins for fixpoints ---- */

struct join {
    search *s;
    clause clause;
    matcher *matcher;
    GArray *derived;
    bool is_spent; /* it watches nothing, and has run */
    bool watches;
};

static void note_derived(void *user, const uint32_t *values) {
    join *j = user;
    uint32_t words[MOST_TUPLE_WORDS];
    const uint32_t width = spell_head(words, j->clause.form, values);
    if (j->s->data->tuples.entries.count <= MOST_TUPLES && j->derived->len <= SHARED_STEPS)
        append_word(j->derived, intern_words(j->s->data, &j->s->data->tuples, words, width));
}

join *open_join(search *s, clause c, uint32_t watched) {
    join *j = g_new(join, 1);
    *j = (join){s, c, .watches = watched != LRNN_NONE};
    j->matcher = matcher_new(
        s, c, (match_options){.watched = j->watches ? &c.form->body[watched] : NULL, .visit = note_derived, .user = j});
    return j;
}

void close_join(join *j) {
    matcher_free(j->matcher);
    g_free(j);
}

void resume_join(GArray *derived, join *j) {
    search *s = j->s;
    if (j->is_spent)
        return;
    for (uint32_t i = 0; i < j->clause.form->body_count; i++)
        if (!j->clause.form->body[i].special)
            relation_of(s, concept_at(s, concept_read(j->clause, i)));
    j->derived = derived;
    j->is_spent = !j->watches;
    const uint64_t before = steps_taken(j->matcher);
    const bool is_whole = run_match(j->matcher, NULL, s->steps_left) != CUT_SHORT;
    const bool has_room = s->data->tuples.entries.count <= MOST_TUPLES && derived->len <= SHARED_STEPS;
    spend_steps(s, steps_taken(j->matcher) - before, is_whole && has_room);
}
