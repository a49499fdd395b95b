#include "base/options.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { HELP_COLUMN = 27 };

static bool is_option_row(const lrnn_option *row) {
    return row->flag || row->text || row->each || row->refusal;
}

bool lrnn_asks_for_help(char *const *words) {
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0)
            return true;
    return false;
}

void lrnn_print_options(FILE *out, const lrnn_option *table) {
    for (const lrnn_option *row = table; is_option_row(row); row++) {
        if (!row->help)
            continue;
        const int width = fprintf(out, "  %s%s%s %s", row->alias ? row->alias : "", row->alias ? ", " : "", row->name,
                                  row->value ? row->value : "");
        fprintf(out, "%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", row->help);
    }
    fprintf(out, "%-*s print this help\n", HELP_COLUMN, "  -h, --help");
}

/* What follows the name in a word that gives this option, or NULL. */
static const char *after_option_name(const char *word, const char *name, bool takes_value) {
    if (!name || strncmp(word, name, strlen(name)) != 0)
        return NULL;
    const char *rest = word + strlen(name);
    return !*rest || (name[1] == '-' ? *rest == '=' : takes_value) ? rest : NULL;
}

/* NULL if there is none. A long name with one dash is none either: -optimizer is not -o ptimizer. */
static const lrnn_option *find_option(const char **rest, const lrnn_option *table, const char *word) {
    const lrnn_option *found = NULL;
    for (const lrnn_option *row = table; is_option_row(row); row++) {
        if (row->name && row->name[1] == '-' && after_option_name(word, row->name + 1, false))
            return NULL;
        const char *after = after_option_name(word, row->name, row->value);
        if (!found && (after || (after = after_option_name(word, row->alias, row->value)))) {
            found = row;
            *rest = after;
        }
    }
    return found;
}

bool lrnn_refuse_unknown(lrnn_error *error, const char *kind, const char *word, const char *prefix,
                         const char *nearest) {
    if (nearest)
        return lrnn_fail(error, LRNN_BAD_INPUT, "unknown %s '%.200s'; did you mean '%s%s'?", kind, word, prefix,
                         nearest);
    return lrnn_fail(error, LRNN_BAD_INPUT, "unknown %s '%.200s'", kind, word);
}

static bool refuse_unknown_option(lrnn_error *error, const lrnn_option *table, const char *word) {
    char wanted[64];
    const char *bare = word + strspn(word, "-"), *completion = NULL;
    snprintf(wanted, sizeof wanted, "%.*s", (int)strcspn(bare, "="), bare);
    lrnn_nearest nearest = {.wanted = wanted};
    for (const lrnn_option *row = table; is_option_row(row); row++) {
        if (!row->name || row->name[1] != '-' || row->refusal)
            continue;
        lrnn_consider_name(&nearest, row->name + 2, 0);
        if (!completion && strncmp(row->name + 2, wanted, strlen(wanted)) == 0)
            completion = row->name + 2;
    }
    /* Without its value, which may be a secret. */
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    return lrnn_refuse_unknown(error, "option", name, "--", completion ? completion : nearest.name);
}

static bool take_option(lrnn_error *error, const char *program, const lrnn_option *row, const char *value) {
    if (row->refusal && row->name)
        return lrnn_fail(error, LRNN_BAD_INPUT, "%s '%s'", row->refusal, row->name);
    if (row->refusal)
        return lrnn_fail(error, LRNN_BAD_INPUT, "unexpected '%s': %s", value, row->refusal);
    if (row->each)
        return row->each(row->user, error, value);
    if (row->flag)
        return *row->flag = true;
    const char *before = *row->text;
    *row->text = value;
    if (!before || strcmp(before, value) == 0)
        return true;
    if (!row->overrides)
        return lrnn_fail(error, LRNN_BAD_INPUT, "%s is given twice, as '%s' and as '%s', but takes one value",
                         row->name, before, value);
    fprintf(stderr, "%s: note: %s is given twice, and '%s' overrides '%s'\n", program, row->name, value, before);
    return true;
}

static bool take_operand(lrnn_error *error, const lrnn_option *table, const char *word) {
    for (const lrnn_option *row = table; is_option_row(row); row++)
        if (!row->name && !(row->text && *row->text))
            return take_option(error, NULL, row, word);
    return lrnn_fail(error, LRNN_BAD_INPUT, "unexpected '%s'", word);
}

/* Moves `words` on to the option's value, if that is the next word. */
static bool read_option(lrnn_error *error, const char *program, const lrnn_option *table, char *const **words) {
    const char *word = **words, *rest = NULL;
    const lrnn_option *row = find_option(&rest, table, word);
    if (!row)
        return refuse_unknown_option(error, table, word);
    if (!row->value && *rest && !row->refusal)
        return lrnn_fail(error, LRNN_BAD_INPUT, "'%s' takes no value", word);
    if (!row->value)
        return take_option(error, program, row, row->constant);
    const char *value = *rest ? rest + (word[1] == '-') : *++*words;
    return value ? take_option(error, program, row, value)
                 : lrnn_fail(error, LRNN_BAD_INPUT, "'%s' needs a value", word);
}

bool lrnn_read_command_line(lrnn_error *error, const char *program, const lrnn_option *table, char *const *words) {
    for (bool has_options = true; *words; words++) {
        const bool is_option = has_options && (*words)[0] == '-' && (*words)[1];
        if (is_option && strcmp(*words, "--") == 0)
            has_options = false;
        else if (is_option ? !read_option(error, program, table, &words) : !take_operand(error, table, *words))
            return false;
    }
    return true;
}

bool lrnn_read_count(uint64_t *count, lrnn_error *error, const char *name, const char *text, uint64_t least,
                     uint64_t most) {
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    if (lrnn_is_digit(*text) && !*end && errno == 0 && *count >= least && *count <= most)
        return true;
    return lrnn_fail(error, LRNN_BAD_INPUT, "%s needs a whole number from %" PRIu64 " to %" PRIu64 ", not '%.200s'",
                     name, least, most, text);
}
