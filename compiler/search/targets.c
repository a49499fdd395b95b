/* Reads the targets, the predicates that the queries ask: what kind of task they are, which facts merely restate them,
 * and which of their queries each fold holds out. */
#include "engine/database.h" /* first, as its parameters would shadow the compiler's type `constant` */

#include "search/search.h"

#include "base/diagnostics.h"
#include "base/split.h"

/* In nats: what a literal must gain. It is scaled down below FEW_QUERIES, where no rule could gain so much. */
#define LITERAL_PRICE 1.5
/* Keeps the weight of a rule that is never wrong finite: a prior with a standard deviation of 4.5. */
#define RIDGE 0.05
#define NEARLY_ALL 0.9
#define RARE_SHARE 0.05

/* With few queries, a fifth is too much to train without. With many held out, one split is as good as all. */
enum { USUAL_FOLDS = 5, FEW_QUERIES = 50, ENOUGH_HELD_OUT = 2000, MOST_CLASSES = 1000 };

/* ---- Equal examples ---- */

#define IN_SEVERAL LRNN_NONE

/* For each constant: 0 if no fact has it, 1 plus the example whose facts do, or IN_SEVERAL. */
static const GArray *find_owners(const survey *data) {
    GArray *owners = context_array(data->ctx, sizeof(uint32_t));
    uint32_t words[MOST_TUPLE_WORDS] = {0};
    FOR_EACH (const listed_atoms, facts, data->facts)
        FOR_EACH_VALUE (uint32_t, tuple, facts->tuples) {
            read_words(words, &data->tuples, tuple);
            for (uint32_t i = 1; i <= facts->arity; i++) {
                g_array_set_size(owners, MAX(owners->len, words[i] + 1));
                uint32_t *owner = &g_array_index(owners, uint32_t, words[i]);
                *owner = *owner == 0 || *owner == words[0] + 1 ? words[0] + 1 : IN_SEVERAL;
            }
        }
    return owners;
}

/* What the search sees of each example: which facts are true. A constant that no other example has, such as a row's
 * key, counts only by when it first occurs, since constants are numbered in that order. */
static const uint64_t *hash_examples(search *s) {
    const survey *data = s->data;
    uint64_t *hashes = context_new(s->ctx, uint64_t, data->constant_counts->len);
    const GArray *owners = find_owners(data);
    uint32_t *first_own = context_new(s->ctx, uint32_t, data->constant_counts->len); /* the least, of each example */
    for (uint32_t id = owners->len; id-- > 0;)
        if (word_at(owners, id) != 0 && word_at(owners, id) != IN_SEVERAL)
            first_own[word_at(owners, id) - 1] = id;
    uint32_t words[MOST_TUPLE_WORDS] = {0};
    FOR_EACH (const listed_atoms, facts, data->facts)
        FOR_EACH_VALUE (uint32_t, tuple, facts->tuples) {
            read_words(words, &data->tuples, tuple);
            uint64_t hash = lrnn_mix(0, facts_at + 1);
            for (uint32_t k = 1; k <= facts->arity; k++) {
                const bool is_own = word_at(owners, words[k]) != IN_SEVERAL;
                hash = lrnn_mix(lrnn_mix(hash, is_own), words[k] - (is_own ? first_own[words[0]] : 0));
            }
            hashes[words[0]] += lrnn_random_bits(&(lrnn_random){hash});
        }
    return hashes;
}

/* ---- Folds ---- */

static bool has_several_examples(const search *s) {
    uint32_t first = LRNN_NONE;
    FOR_EACH (const listed_atoms, asked, s->data->queries)
        FOR_EACH_VALUE (uint32_t, tuple, asked->tuples) {
            const uint32_t example = example_of(s->data, tuple);
            if (first != LRNN_NONE && example != first)
                return true;
            first = example;
        }
    return false;
}

/* With `hashes`, an example's queries stay together. Without, each query stands alone, but for those of one atom. */
static void list_queries(GArray *items, search *s, uint32_t task, const uint64_t *hashes) {
    const listed_atoms *asked = target_at(s, task)->atoms;
    const guint first = items->len, count = asked->tuples->len;
    uint32_t *order = context_new(s->ctx, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t tuple = word_at(asked->tuples, i), example = example_of(s->data, tuple);
        const lrnn_split_item item = {.group = hashes ? example : items->len,
                                      .form = hashes ? hashes[example] : (uint64_t)task << 32 | tuple,
                                      .task = task,
                                      .stratum = label_at(asked, i)->target};
        g_array_append_val(items, item);
        order[i] = i;
    }
    lrnn_shuffle(&s->random, order, count);
    for (uint32_t i = 0; i < count; i++)
        g_array_index(items, lrnn_split_item, first + order[i]).lot = i;
}

static void deal_folds(search *s) {
    const uint64_t *hashes = has_several_examples(s) ? hash_examples(s) : NULL;
    GArray *items = context_array(s->ctx, sizeof(lrnn_split_item));
    for (guint i = 0; i < s->targets->len; i++)
        list_queries(items, s, i, hashes);
    uint32_t *folds = context_new(s->ctx, uint32_t, items->len);
    const uint32_t groups = lrnn_split_items(folds, &s->data->heap, (const lrnn_split_item *)(void *)items->data,
                                             items->len, (lrnn_split_parts){.count = s->options.folds});
    if (groups == 0)
        report_error(s->ctx, NOWHERE, "cannot divide the queries: out of memory");
    double seen = s->has_rare_class ? 0 : items->len; /* of rare ones, each true query is worth several */
    FOR_EACH_VALUE (lrnn_split_item, item, items)
        seen += s->has_rare_class && item.stratum == 1 ? 1 / (2 * RARE_SHARE) : 0;
    s->split_count = seen / s->options.folds >= ENOUGH_HELD_OUT ? 1 : MIN(s->options.folds, groups);
    for (guint i = 0; i < s->targets->len; i++) {
        g_array_index(s->targets, target, i).folds = folds;
        folds += target_at(s, i)->atoms->tuples->len;
    }
}

/* Gives each target its `folds`, and sets how many are held out in turn. */
static void choose_folds(search *s) {
    s->final_fold = s->data->has_validation ? 0 : NO_FOLD;
    if (!s->data->has_validation && s->options.folds > 0) {
        deal_folds(s);
        return;
    }
    s->split_count = s->data->has_validation;
    for (guint i = 0; i < s->targets->len; i++) {
        target *t = &g_array_index(s->targets, target, i);
        t->folds = context_new(s->ctx, uint32_t, t->atoms->labels->len);
        for (guint k = 0; k < t->atoms->labels->len; k++)
            t->folds[k] = label_at(t->atoms, k)->validates ? 0 : ALWAYS_TRAINED;
    }
}

/* ---- Facts that restate queries ---- */

/* A knowledge base often states its training queries as facts too. A rule that read a query's own fact would seem never
 * wrong, and say nothing of new queries. So joins pass over that fact, which leaves out one triple at a time. */

typedef struct {
    double count, stated; /* true queries, and those of them that are facts */
} overlap;

static overlap overlap_of(const listed_atoms *asked, bool validates, const uint32_t *is_fact) {
    overlap found = {0};
    for (guint i = 0; i < asked->tuples->len; i++) {
        const bool counts = label_at(asked, i)->validates == validates && label_at(asked, i)->target == 1;
        found.count += counts;
        found.stated += counts && is_fact[word_at(asked->tuples, i)];
    }
    return found;
}

/* Facts restate queries if they hold the training ones but not the validation ones. Without validation, only a shared
 * name tells such facts from a predicate that truly means the same. */
static bool restates(search *s, const concept *stated, const listed_atoms *asked) {
    uint32_t *is_fact = tuple_scratch(s);
    mark_tuples(is_fact, stated->tuples, true);
    const overlap trained = overlap_of(asked, false, is_fact), validated = overlap_of(asked, true, is_fact);
    mark_tuples(is_fact, stated->tuples, false);
    if (trained.count == 0 || trained.stated < NEARLY_ALL * trained.count)
        return false;
    const bool are_imported = g_str_equal(asked->name, "holds") && g_str_equal(stated->name, "triple");
    return validated.count > 0 ? validated.stated < validated.count / 2
                               : (are_imported || strstr(asked->name, stated->name)) &&
                                     trained.stated >= NEARLY_ALL * stated->tuples->len;
}

/* The ids of the data's concepts that restate these queries. */
static GArray *find_restating(search *s, const listed_atoms *asked) {
    GArray *ids = context_array(s->ctx, sizeof(uint32_t));
    for (guint i = 0; i < s->given->len && s->task != LRNN_REGRESSION; i++) {
        const concept *given = s->given->pdata[i];
        if (given->arity == asked->arity && find_facts(s->data, given->name, given->arity) && restates(s, given, asked))
            g_array_append_val(ids, given->id);
    }
    return ids;
}

static restating_use use_in_body(const target *t, clause c) {
    restating_use use = READS_NONE;
    for (uint32_t i = 0; i < c.form->body_count; i++)
        if (has_word(t->restating, concept_read(c, i)))
            use = MAX(use, c.form->body[i].is_negated ? READS_OTHERWISE : READS_DIRECTLY);
    return use;
}

restating_use use_of_restating(const search *s, const target *t, clause c) {
    if (t->restating->len == 0)
        return READS_NONE;
    g_autoptr(GArray) needs = NEW_ARRAY(uint32_t);
    list_needs(needs, s, just(&c));
    FOR_EACH_VALUE (uint32_t, id, needs)
        FOR_EACH_VALUE (clause, defining, concept_at(s, id)->clauses)
            if (use_in_body(t, defining) != READS_NONE)
                return READS_OTHERWISE;
    return use_in_body(t, c);
}

bool rests_on_restating(const search *s, const target *t, const concept *c) {
    FOR_EACH_VALUE (clause, defining, c->clauses)
        if (use_of_restating(s, t, defining) != READS_NONE)
            return true;
    return false;
}

/* ---- Targets ---- */

/* The queries on one element of a vector target, but for its gaps. */
static listed_atoms *element_of(search *s, const listed_atoms *whole, uint32_t element) {
    const size_t size = lrnn_size(whole->shape);
    listed_atoms *part = context_new(s->ctx, listed_atoms, 1);
    *part = (listed_atoms){element_name(s, whole, element), whole->arity, whole->first, .unfit = NOWHERE};
    part->tuples = context_array(s->ctx, sizeof(uint32_t));
    part->labels = context_array(s->ctx, sizeof(query_label));
    FOR_EACH_VALUE (uint32_t, tuple, whole->tuples) {
        const float value = g_array_index(whole->values, float, tuple_at *size + element);
        if (!isnan(value)) {
            append_word(part->tuples, tuple);
            APPEND(query_label, part->labels, {value, label_at(whole, tuple_at)->validates});
        }
    }
    return part;
}

/* Metarules name the predicates that the queries ask, so only the free search can take vectors apart. */
static void split_vector_targets(search *s) {
    GPtrArray *queries = context_list(s->ctx);
    FOR_EACH (listed_atoms, asked, s->data->queries) {
        const size_t size = lrnn_size(asked->shape);
        const bool splits = s->metarules->len == 0 && asked->has_vectors && !asked->has_open_query && asked->values &&
                            asked->values->len == asked->tuples->len * size && size <= MOST_CLASSES &&
                            !find_facts(s->data, asked->name, asked->arity);
        g_ptr_array_add(splits ? s->vector_targets : queries, asked);
        for (uint32_t element = 0; element < size && splits; element++)
            g_ptr_array_add(queries, element_of(s, asked, element));
    }
    s->data->queries = queries;
}

static void check_queries(search *s, const listed_atoms *asked) {
    const listed_atoms *stated = find_facts(s->data, asked->name, asked->arity);
    if (asked->unfit.file != NOWHERE.file)
        report_error(s->ctx, asked->unfit, "the search needs each query ground, with one number as its target%s",
                     asked->has_vectors ? "; ask a predicate for each element" : ", as in '1 q(a)'");
    if (stated) {
        report_error(s->ctx, asked->first,
                     "'%s/%u' is asked here and stated as a fact too, so its rules would feed on their own guesses",
                     asked->name, asked->arity);
        report_note(s->ctx, stated->first, "keep the name for the facts, and give the queries another");
    }
    bool has_metarule = false;
    FOR_EACH (const form, f, s->metarules)
        has_metarule |= can_define(f, asked);
    if (!has_metarule && s->metarules->len > 0)
        report_error(s->ctx, asked->first, "no metarule has a head that fits '%s/%u'", asked->name, asked->arity);
}

static void choose_task(search *s) {
    lrnn_target_summary summary = {0};
    FOR_EACH (const listed_atoms, asked, s->data->queries)
        for (guint i = 0; i < asked->labels->len; i++)
            lrnn_summarise_target(&summary, &label_at(asked, i)->target, 1, 1);
    s->task = summary.ones == summary.elements ? LRNN_RANKS_ONLY : lrnn_task_of_summary(&summary).kind;
    s->has_minus_ones = s->task == LRNN_LABELS && summary.minus_ones > 0;
    s->has_rare_class = s->task == LRNN_LABELS && (double)summary.ones < RARE_SHARE * (double)summary.elements;
    FOR_EACH (const listed_atoms, asked, s->data->queries)
        if (s->task == LRNN_RANKS_ONLY && asked->arity == 0)
            report_error(s->ctx, asked->first, "all queries are true, so nothing tells when '%s' is not", asked->name);
}

/* Numbers each constant of each example that these atoms hold. */
static void list_constants(lrnn_names *domain, survey *data, const concept *c) {
    for (guint i = 0; i < c->tuples->len; i++) {
        uint32_t words[MOST_TUPLE_WORDS] = {0};
        read_words(words, &data->tuples, word_at(c->tuples, i));
        for (uint32_t k = 1; k <= c->arity; k++)
            intern_words(data, domain, (uint32_t[]){words[0], words[k]}, 2);
    }
}

static bool is_in_domain(const lrnn_names *domain, const uint32_t *words, uint32_t position) {
    return find_words(domain, (uint32_t[]){words[0], words[position]}, 2) != LRNN_NONE;
}

/* In `state(f1,ripe)`, no fact need have `ripe`. Such a class is one of a few constants that recur at its place. */
static void find_classes(search *s, const listed_atoms *asked, uint32_t position, const lrnn_names *domain) {
    const uint32_t constant_count = s->data->spellings->constants.entries.count;
    g_autofree uint32_t *uses = g_new0(uint32_t, constant_count), *absences = g_new0(uint32_t, constant_count);
    uint32_t different = 0, count = 0;
    FOR_EACH_VALUE (uint32_t, tuple, asked->tuples) {
        uint32_t words[MOST_TUPLE_WORDS] = {0};
        read_words(words, &s->data->tuples, tuple);
        if (label_at(asked, tuple_at)->validates)
            continue;
        count++;
        different += uses[words[position]]++ == 0;
        absences[words[position]] += !is_in_domain(domain, words, position);
    }
    for (uint32_t id = 0; id < constant_count && different <= MIN(count / 2, MOST_CLASSES); id++)
        if (absences[id] > 1 && !has_word(s->classes, id))
            append_word(s->classes, id);
}

static bool *find_underivable(search *s, const listed_atoms *asked, const lrnn_names *domain) {
    bool *is_underivable = context_new(s->ctx, bool, asked->tuples->len);
    FOR_EACH_VALUE (uint32_t, tuple, asked->tuples) {
        uint32_t words[MOST_TUPLE_WORDS] = {0};
        read_words(words, &s->data->tuples, tuple);
        for (uint32_t k = 1; k <= asked->arity; k++)
            is_underivable[tuple_at] |= !is_in_domain(domain, words, k) && !has_word(s->classes, words[k]);
    }
    return is_underivable;
}

/* Fills the domain, if any query has arguments, and finds the classes that it lacks. */
static void list_domain(lrnn_names *domain, search *s) {
    FOR_EACH (const listed_atoms, asked, s->data->queries) {
        const bool lists_constants = asked->arity > 0 && domain->entries.count == 0;
        for (guint i = 0; i < s->given->len && lists_constants; i++)
            list_constants(domain, s->data, s->given->pdata[i]);
        for (uint32_t position = 1; position <= asked->arity; position++)
            find_classes(s, asked, position, domain);
    }
}

concept *add_domain(search *s) {
    survey *data = s->data;
    lrnn_names pairs = {0};
    FOR_EACH (const concept, given, s->given)
        list_constants(&pairs, data, given);
    for (uint32_t example = 0; example < data->constant_counts->len; example++)
        FOR_EACH_VALUE (uint32_t, id, s->classes)
            intern_words(data, &pairs, (uint32_t[]){example, id}, 2);
    concept *domain = add_concept(s, "", 1);
    for (uint32_t i = 0, words[2]; i < pairs.entries.count; i++) {
        read_words(words, &pairs, i);
        append_word(domain->tuples, intern_words(data, &data->tuples, words, 2));
    }
    lrnn_names_free(&data->heap, &pairs);
    return domain;
}

static bool is_closed(const search *s, const listed_atoms *asked) {
    for (guint i = 0; i < asked->labels->len; i++)
        if (label_at(asked, i)->target != 1)
            return false;
    return s->task != LRNN_REGRESSION && asked->arity > 0;
}

bool read_targets(search *s) {
    split_vector_targets(s);
    const GPtrArray *queries = s->data->queries;
    const uint32_t query_count = count_training_queries(s->data);
    if (query_count == 0)
        report_error(s->ctx, NOWHERE, "the data has no training queries");
    if (s->data->has_times && !s->data->has_validation && s->options.folds > 0)
        report_error(s->ctx, NOWHERE,
                     "the data has times, and the search's folds do not go forward in time; import it with a part "
                     "for validation, as by --split 80,10,10, or give --folds 0");
    FOR_EACH (const listed_atoms, asked, queries)
        check_queries(s, asked);
    if (error_count(s->ctx) == 0)
        choose_task(s);
    if (error_count(s->ctx) > 0)
        return false;
    if (s->options.folds == FOLDS_TO_SUIT)
        s->options.folds = query_count <= FEW_QUERIES ? 2 * USUAL_FOLDS : USUAL_FOLDS;
    s->ridge = RIDGE;
    s->literal_price = LITERAL_PRICE * MIN(query_count, FEW_QUERIES) / FEW_QUERIES;
    const listed_atoms *restated = NULL;
    lrnn_names domain = {0};
    list_domain(&domain, s);
    FOR_EACH (const listed_atoms, asked, queries) {
        const target next = {.atoms = asked,
                             .tuples = context_array(s->ctx, sizeof(uint32_t)),
                             .is_closed = is_closed(s, asked),
                             .is_underivable = find_underivable(s, asked, &domain),
                             .restating = find_restating(s, asked)};
        unite_tuples(next.tuples, s, asked->tuples);
        restated = restated || next.restating->len == 0 ? restated : asked;
        g_array_append_val(s->targets, next);
        s->has_closed_target |= next.is_closed;
    }
    lrnn_names_free(&s->data->heap, &domain);
    if (restated)
        show_progress(s, "facts restate queries, such as those on '%s/%u': no rule will read its query's own fact",
                      restated->name, restated->arity);
    choose_folds(s);
    return error_count(s->ctx) == 0;
}
