/* The sample of --data: it gives input predicates their shapes, and shows where template and data miss each other. */
#include "front/checker.h"

static bool is_defined(const checker *c, const predicate *p) {
    (void)c;
    return !is_input(p);
}

static bool is_missing(const checker *c, const predicate *p) {
    return is_input(p) && !notes_of(c, p)->sampled.shape.rows && !g_hash_table_contains(c->doubtful, p->name);
}

static void warn_of_missing(checker *c, const survey *sample, const predicate *p) {
    lrnn_nearest nearest = {.wanted = p->name, .wanted_arity = p->arity};
    if (warning_is_shown(c->ctx, WARN_MISSING_PREDICATE)) {
        consider_sampled(&nearest, sample);
        consider_predicates(&nearest, c, is_defined);
    }
    report_warning(c->ctx, WARN_MISSING_PREDICATE, notes_of(c, p)->first_read,
                   "no rule defines '%s/%u', and no example supplies it%s", p->name, p->arity,
                   suggest_predicate(c->ctx, &nearest));
}

static void warn_of_unread(checker *c, const listed_atoms *unread) {
    lrnn_nearest nearest = {.wanted = unread->name, .wanted_arity = unread->arity};
    if (warning_is_shown(c->ctx, WARN_UNREAD_PREDICATE))
        consider_predicates(&nearest, c, is_missing);
    report_warning(c->ctx, WARN_UNREAD_PREDICATE, unread->shaped, "no rule reads '%s/%u'%s", unread->name,
                   unread->arity, suggest_predicate(c->ctx, &nearest));
    if (is_function_name(unread->name))
        report_note(c->ctx, NOWHERE, "in a body, '%s(a)' calls the function, unless the template declares '%s/%u []'",
                    unread->name, unread->name, unread->arity);
}

bool read_sample(checker *c, const survey *surveyed) {
    const bool is_whole = error_count(c->ctx) == 0;
    const survey *sample = surveyed ? surveyed : survey_sample(c->ctx, c->options->data, false);
    if (!sample)
        return false;
    for (guint i = 0; i < sample->facts->len; i++) {
        const listed_atoms *supplied = sample->facts->pdata[i];
        const predicate *p = find_predicate(c, supplied->name, supplied->arity);
        if (p)
            notes_of(c, p)->sampled = (shape_source){supplied->shape, supplied->shaped};
    }
    for (guint i = 0; i < c->prog->predicates->len && is_whole; i++)
        if (is_missing(c, c->prog->predicates->pdata[i]))
            warn_of_missing(c, sample, c->prog->predicates->pdata[i]);
    for (guint i = 0; i < sample->facts->len && is_whole; i++) {
        const listed_atoms *supplied = sample->facts->pdata[i];
        if (!supplied->is_asked_about && !find_predicate(c, supplied->name, supplied->arity))
            warn_of_unread(c, supplied);
    }
    return true;
}
