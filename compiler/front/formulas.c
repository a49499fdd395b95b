/* Evaluates the formulas of schemas, such as `widths[i-1]` or `types(bond/3, 1)`, to a number, a name or a list.
 *
 * Operators and functions are rows of one table, `functions`. A call takes the row that fits the kinds of its operands,
 * so `+` adds numbers and joins lists. */
#include "front/expand.h"
#include "front/print.h"

#include <math.h>
#include <string.h>

/* Up to here a double holds every whole number. */
#define LARGEST_WHOLE 9007199254740992.0

enum { MOST_OPERANDS = 4 };

static datum truth_datum(bool is_true) {
    return (datum){.kind = DATUM_WORD, .text = is_true ? "true" : "false"};
}

static datum number_datum(double number) {
    return (datum){.kind = DATUM_NUMBER, .number = number + 0.0};
}

datum list_item(const datum *list, uint32_t index) {
    return list->items ? list->items[index] : number_datum(list->number + index);
}

static bool is_whole(const datum *value) {
    return value->kind == DATUM_NUMBER && value->number == floor(value->number) && fabs(value->number) < LARGEST_WHOLE;
}

void print_datum(GString *out, const datum *value) {
    char digits[sizeof "-9007199254740992"];
    if (value->text)
        g_string_append(out, value->text);
    else if (is_whole(value))
        g_string_append_len(out, digits, g_snprintf(digits, sizeof digits, "%lld", (long long)value->number));
    else
        print_number(out, value->number, false);
}

static const char *spelling_of(context *ctx, const datum *value) {
    if (value->text)
        return value->text;
    GString *out = g_string_new(NULL);
    print_datum(out, value);
    return context_take(ctx, out);
}

bool take_steps(expander *x, span where, uint64_t count) {
    x->step_count += count;
    if (x->step_count > MAX_FORMULA_STEPS)
        report_error(x->ctx, where, "the formulas of the schemas pass the limit of %d steps", MAX_FORMULA_STEPS);
    return x->step_count <= MAX_FORMULA_STEPS;
}

static const char *suggest_parameter(const expander *x, const char *name) {
    lrnn_nearest nearest = {.wanted = name};
    for (const binding *b = x->innermost; b; b = b->outer) {
        const size_t length = strlen(b->binder->name);
        if (strncmp(name, b->binder->name, length) == 0 && name[length] == '_')
            return did_you_mean(x->ctx, context_format(x->ctx, "#{%s}%s", b->binder->name, name + length));
        lrnn_consider_name(&nearest, b->binder->name, 0);
    }
    return did_you_mean(x->ctx, nearest.name);
}

bool report_misfit(expander *x, const formula *f, const datum *value, const char *wanted) {
    if (f->kind == FORMULA_WORD && !g_hash_table_contains(x->visible, f->text))
        report_error(x->ctx, f->span, "expected %s, but '%s' is no parameter%s", wanted, f->text,
                     suggest_parameter(x, f->text));
    else if (value->kind == DATUM_LIST)
        report_error(x->ctx, f->span, "expected %s, but this is a list", wanted);
    else
        report_error(x->ctx, f->span, "expected %s, but this is '%s'", wanted, spelling_of(x->ctx, value));
    return false;
}

/* ---- Operators and functions ---- */

/* A call, with the values of its operands. */
typedef struct {
    expander *x;
    const formula *formula;
    const datum *operands;
} formula_call;

static bool call_arithmetic(datum *out, const formula_call *call) {
    const char *name = call->formula->text;
    const bool is_sign = call->formula->operands->len == 1;
    const double a = is_sign ? 0 : call->operands[0].number, b = call->operands[!is_sign].number;
    *out = number_datum(*name == '+'               ? a + b
                        : *name == '-'             ? a - b
                        : *name == '*'             ? a * b
                        : *name == '/'             ? a / b
                        : g_str_equal(name, "div") ? floor(a / b)
                        : g_str_equal(name, "mod") ? a - b * floor(a / b)
                        : g_str_equal(name, "pow") ? pow(a, b)
                        : g_str_equal(name, "min") ? fmin(a, b)
                                                   : fmax(a, b));
    if (!isfinite(out->number))
        report_error(call->x->ctx, call->formula->span, "this has no finite value");
    return isfinite(out->number);
}

/* Numbers compare by value, and anything else by spelling. A bare word beside a number is a slip. */
static bool call_comparison(datum *out, const formula_call *call) {
    const datum *a = &call->operands[0], *b = &call->operands[1];
    for (int i = 0; i < 2; i++)
        if (call->operands[i].kind == DATUM_WORD && call->operands[!i].kind == DATUM_NUMBER &&
            !call->operands[!i].is_constant)
            return report_misfit(call->x, call->formula->operands->pdata[i], &call->operands[i], "a number");
    int order = a->kind == DATUM_NUMBER && b->kind == DATUM_NUMBER
                    ? ORDER(a->number, b->number)
                    : strcmp(spelling_of(call->x->ctx, a), spelling_of(call->x->ctx, b));
    if (order == 0 && a->kind == DATUM_PREDICATE && b->kind == DATUM_PREDICATE)
        order = ORDER(a->count, b->count);
    const char *name = call->formula->text;
    *out = truth_datum(*name == '!' ? order != 0 : order == 0 ? name[1] == '=' : *name == (order < 0 ? '<' : '>'));
    return true;
}

static bool call_range(datum *out, const formula_call *call) {
    const double first = call->operands[0].number, count = fmax(call->operands[1].number - first + 1, 0);
    if (count > MAX_REPEATS) {
        report_error(call->x->ctx, call->formula->span, "this range has %.0f numbers, but the limit is %d", count,
                     MAX_REPEATS);
        return false;
    }
    *out = (datum){.kind = DATUM_LIST, .count = (uint32_t)count, .number = first};
    return true;
}

/* The items of both lists; or, for "-", those of the first that are spelt like none of the second. */
static bool call_list_sum(datum *out, const formula_call *call) {
    context *ctx = call->x->ctx;
    const datum *a = &call->operands[0], *b = &call->operands[1];
    if (!take_steps(call->x, call->formula->span, (uint64_t)a->count + b->count))
        return false;
    const bool subtracts = *call->formula->text == '-';
    g_autoptr(GHashTable) unwanted = g_hash_table_new(g_str_hash, g_str_equal);
    datum *items = context_new(ctx, datum, a->count + (subtracts ? 0 : b->count));
    *out = (datum){.kind = DATUM_LIST, .items = items};
    for (uint32_t i = 0; subtracts && i < b->count; i++) {
        const datum item = list_item(b, i);
        if (item.kind != DATUM_LIST)
            g_hash_table_add(unwanted, (void *)spelling_of(ctx, &item));
    }
    for (uint32_t i = 0; i < a->count + (subtracts ? 0 : b->count); i++) {
        const datum item = i < a->count ? list_item(a, i) : list_item(b, i - a->count);
        if (!subtracts || item.kind == DATUM_LIST || !g_hash_table_contains(unwanted, spelling_of(ctx, &item)))
            items[out->count++] = item;
    }
    return true;
}

static bool call_index(datum *out, const formula_call *call) {
    const datum *list = &call->operands[0];
    const double index = call->operands[1].number;
    if (index < 0 || index >= list->count) {
        report_error(call->x->ctx, call->formula->span, "a list of %u has no item %.0f; indexes count from 0",
                     list->count, index);
        return false;
    }
    *out = list_item(list, (uint32_t)index);
    return true;
}

static bool call_count(datum *out, const formula_call *call) {
    *out = number_datum(call->operands[0].count);
    return true;
}

static bool call_with_arity(datum *out, const formula_call *call) {
    const double arity = call->operands[1].number;
    if (arity < 0 || arity > UINT32_MAX)
        return report_misfit(call->x, call->formula->operands->pdata[1], &call->operands[1], "an arity");
    *out = (datum){.kind = DATUM_PREDICATE, .count = (uint32_t)arity, .text = call->operands[0].text};
    return true;
}

/* ---- Functions of the sample ---- */

/* Looking at a fact takes far less time than a step of a formula. */
enum { FACTS_PER_STEP = 64 };

static bool has_sample(const formula_call *call) {
    expander *x = call->x;
    if (!x->options->data) {
        report_error(x->ctx, call->formula->span, "'%s' needs a sample of the data: give --data", call->formula->text);
    } else if (!x->sample) {
        x->sample = survey_sample(x->ctx, x->options->data, true);
        x->marks = x->sample ? context_new(x->ctx, uint32_t, x->sample->objects->len) : NULL;
    }
    return x->sample;
}

/* The objects at the argument that two operands name, from `first` on. NULL after an error. */
static const GArray *column_of(const formula_call *call, uint32_t first) {
    if (!has_sample(call))
        return NULL;
    context *ctx = call->x->ctx;
    const datum *named = &call->operands[first];
    const double position = call->operands[first + 1].number;
    listed_atoms *found = find_facts(call->x->sample, named->text, named->count);
    if (found && position >= 1 && position <= found->arity) {
        found->is_asked_about = true;
        return found->columns[(uint32_t)position - 1];
    }
    const formula *blamed = call->formula->operands->pdata[first + (found != NULL)];
    lrnn_nearest nearest = {.wanted = named->text, .wanted_arity = named->count};
    consider_sampled(&nearest, call->x->sample);
    if (found)
        report_error(ctx, blamed->span, "'%s/%u' has no argument %.0f; they count from 1", found->name, found->arity,
                     position);
    else
        report_error(ctx, blamed->span, "the sample has no fact of '%s/%u'%s", named->text, named->count,
                     suggest_predicate(ctx, &nearest));
    return NULL;
}

static void mark_column(expander *x, const GArray *column) {
    x->mark++;
    FOR_EACH_VALUE (uint32_t, object, column)
        x->marks[object] = x->mark;
}

static bool holds_marked(const expander *x, const GArray *column) {
    FOR_EACH_VALUE (uint32_t, object, column)
        if (x->marks[object] == x->mark)
            return true;
    return false;
}

/* For predicates() and, with a column, for types(). */
static void find_predicates(GArray *found, const formula_call *call, const GArray *column) {
    const bool takes_all = call->formula->operands->len == 0;
    if (column)
        mark_column(call->x, column);
    FOR_EACH (const listed_atoms, p, call->x->sample->facts) {
        const datum item = {.kind = DATUM_PREDICATE, .count = p->arity, .text = p->name};
        if (column ? p->arity == 1 && holds_marked(call->x, p->columns[0])
                   : takes_all || p->arity == call->operands[0].number)
            g_array_append_val(found, item);
    }
}

static void add_constant(GArray *found, const char *name) {
    datum item = {.kind = DATUM_NAME, .text = name, .is_constant = true};
    if (*name && !*lrnn_scan_number(&item.number, name, NULL))
        item.kind = DATUM_NUMBER;
    g_array_append_val(found, item);
}

static void find_constants(GArray *found, const formula_call *call, const GArray *column) {
    const survey *sample = call->x->sample;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < (column ? column : sample->objects)->len; i++) {
        const char *name = constant_name(sample, word_at(sample->objects, column ? word_at(column, i) : i));
        if (g_hash_table_add(seen, (void *)name))
            add_constant(found, name);
    }
}

static int compare_names(const void *left, const void *right) {
    const datum *a = left, *b = right;
    const int order = strcmp(a->text, b->text);
    return order ? order : ORDER(a->count, b->count);
}

/* Each list is made once, however many instances ask for it. It is sorted, so the order of the data never matters. */
static bool call_sample_list(datum *out, const formula_call *call) {
    expander *x = call->x;
    const guint count = call->formula->operands->len;
    const GArray *column = count == 2 ? column_of(call, 0) : NULL;
    if (count == 2 ? !column : !has_sample(call))
        return false;
    const char *question = context_format(x->ctx, "%s %u %p %g", call->formula->text, count, (const void *)column,
                                          count == 1 ? call->operands[0].number : 0);
    GArray *found = g_hash_table_lookup(x->answers, question);
    if (!found) {
        found = context_array(x->ctx, sizeof(datum));
        (g_str_equal(call->formula->text, "constants") ? find_constants : find_predicates)(found, call, column);
        g_array_sort(found, compare_names);
        g_hash_table_insert(x->answers, (void *)question, found);
        x->step_count += found->len + (x->sample->objects->len + x->sample->facts->len) / FACTS_PER_STEP;
    }
    *out = (datum){.kind = DATUM_LIST, .count = found->len, .items = (const datum *)(const void *)found->data};
    return true;
}

static bool call_joins(datum *out, const formula_call *call) {
    const GArray *left = column_of(call, 0), *right = left ? column_of(call, 2) : NULL;
    if (!right || !take_steps(call->x, call->formula->span, ((uint64_t)left->len + right->len) / FACTS_PER_STEP))
        return false;
    mark_column(call->x, left);
    *out = truth_datum(holds_marked(call->x, right));
    return true;
}

/* ---- Calls ---- */

typedef struct {
    const char *name;
    const char *operands; /* a letter for each: see `misfit` */
    bool (*call)(datum *out, const formula_call *call);
} formula_function;

static const formula_function functions[] = {
    {"+", "nn", call_arithmetic},
    {"+", "ll", call_list_sum},
    {"-", "nn", call_arithmetic},
    {"-", "ll", call_list_sum},
    {"-", "n", call_arithmetic},
    {"*", "nn", call_arithmetic},
    {"/", "nn", call_arithmetic},
    {"/", "tw", call_with_arity},
    {"div", "nn", call_arithmetic},
    {"mod", "nn", call_arithmetic},
    {"pow", "nn", call_arithmetic},
    {"min", "nn", call_arithmetic},
    {"max", "nn", call_arithmetic},
    {"==", "ss", call_comparison},
    {"!=", "ss", call_comparison},
    {"<", "ss", call_comparison},
    {"<=", "ss", call_comparison},
    {">", "ss", call_comparison},
    {">=", "ss", call_comparison},
    {"..", "ww", call_range},
    {"[]", "lw", call_index},
    {"size", "l", call_count},
    {"arity", "p", call_count},
    {"predicates", "", call_sample_list},
    {"predicates", "w", call_sample_list},
    {"constants", "", call_sample_list},
    {"constants", "pw", call_sample_list},
    {"types", "pw", call_sample_list},
    {"joins", "pwpw", call_joins},
};

/* NULL if the value is of that sort; otherwise the sort, in words. */
static const char *misfit(const datum *value, char sort) {
    switch (sort) {
    case 'n':
        return value->kind == DATUM_NUMBER ? NULL : "a number";
    case 'w':
        return is_whole(value) ? NULL : "a whole number";
    case 'l':
        return value->kind == DATUM_LIST ? NULL : "a list";
    case 'p':
        return value->kind == DATUM_PREDICATE ? NULL : "a predicate with its arity, as in 'bond/3'";
    case 't':
        return value->kind == DATUM_WORD || value->kind == DATUM_NAME ? NULL : "a name";
    default:
        return value->kind != DATUM_LIST ? NULL : "a number or a name";
    }
}

static bool report_unknown_call(expander *x, const formula *f) {
    lrnn_nearest nearest = {.wanted = f->text};
    const formula_function *namesake = NULL;
    for (const formula_function *known = functions; known < functions + G_N_ELEMENTS(functions); known++) {
        namesake = g_str_equal(known->name, f->text) ? known : namesake;
        if (g_ascii_isalpha(*known->name))
            lrnn_consider_name(&nearest, known->name, 0);
    }
    if (namesake)
        report_error(x->ctx, f->span, "'%s' takes %zu argument%s, not %u", f->text, strlen(namesake->operands),
                     namesake->operands[1] ? "s" : "", f->operands->len);
    else
        report_error(x->ctx, f->span, "unknown function '%s'%s", f->text, did_you_mean(x->ctx, nearest.name));
    return false;
}

/* If no row fits, the error is about the row that fits the most operands. */
static bool evaluate_call(datum *out, expander *x, const formula *f) {
    const guint count = f->operands->len;
    datum operands[MOST_OPERANDS] = {0};
    for (guint i = 0; i < MIN(count, MOST_OPERANDS); i++)
        if (!evaluate_formula(&operands[i], x, f->operands->pdata[i]))
            return false;
    const formula_function *closest = NULL;
    guint furthest = 0;
    for (const formula_function *known = functions; known < functions + G_N_ELEMENTS(functions); known++) {
        if (*known->name != *f->text || strcmp(known->name, f->text) != 0 || strlen(known->operands) != count)
            continue;
        guint fitting = 0;
        while (fitting < count && !misfit(&operands[fitting], known->operands[fitting]))
            fitting++;
        if (fitting == count)
            return known->call(out, &(formula_call){x, f, operands});
        if (!closest || fitting > furthest) {
            closest = known;
            furthest = fitting;
        }
    }
    if (!closest)
        return report_unknown_call(x, f);
    return report_misfit(x, f->operands->pdata[furthest], &operands[furthest],
                         misfit(&operands[furthest], closest->operands[furthest]));
}

/* ---- Formulas ---- */

bool evaluate_truth(bool *out, expander *x, const formula *f) {
    datum value;
    if (!evaluate_formula(&value, x, f))
        return false;
    *out = value.kind == DATUM_WORD && g_ascii_strcasecmp(value.text, "true") == 0;
    return *out || (value.kind == DATUM_WORD && g_ascii_strcasecmp(value.text, "false") == 0) ||
           report_misfit(x, f, &value, "'true' or 'false'");
}

/* The second operand is evaluated only if it decides. */
static bool evaluate_logic(datum *out, expander *x, const formula *f) {
    bool holds;
    if (!evaluate_truth(&holds, x, f->operands->pdata[0]))
        return false;
    if (g_str_equal(f->text, "not"))
        holds = !holds;
    else if (holds == g_str_equal(f->text, "and") && !evaluate_truth(&holds, x, f->operands->pdata[1]))
        return false;
    *out = truth_datum(holds);
    return true;
}

static bool is_logic(const formula *f) {
    return f->operands->len == 1 ? g_str_equal(f->text, "not")
                                 : f->operands->len == 2 && (g_str_equal(f->text, "and") || g_str_equal(f->text, "or"));
}

static bool evaluate_list(datum *out, expander *x, const formula *f) {
    datum *items = context_new(x->ctx, datum, f->operands->len);
    *out = (datum){.kind = DATUM_LIST, .count = f->operands->len, .items = items};
    FOR_EACH (const formula, item, f->operands)
        if (!evaluate_formula(&items[item_at], x, item))
            return false;
    return true;
}

static bool evaluate_word(datum *out, expander *x, const formula *f) {
    const binding *found = g_hash_table_lookup(x->visible, f->text);
    *out = found ? found->value : (datum){.kind = DATUM_WORD, .text = f->text};
    if (found && found->binder->kind == PIECE_OPEN) {
        report_error(x->ctx, f->span, "the metavariable '%s' can only be a whole predicate or constant", f->text);
        report_note(x->ctx, found->binder->span, "to use it otherwise, give it a list here: '%s in ...'", f->text);
        return false;
    }
    if (found || f->kind == FORMULA_WORD)
        return true;
    report_error(x->ctx, f->span, "no '#let' or '#for' gives '%s' a value here%s", f->text,
                 suggest_parameter(x, f->text));
    return false;
}

bool evaluate_formula(datum *out, expander *x, const formula *f) {
    *out = (datum){.kind = f->kind == FORMULA_NUMBER ? DATUM_NUMBER : DATUM_NAME, .number = f->number, .text = f->text};
    if (!take_steps(x, f->span, 1))
        return false;
    if (f->kind == FORMULA_WORD || f->kind == FORMULA_PARAMETER)
        return evaluate_word(out, x, f);
    if (f->kind == FORMULA_LIST)
        return evaluate_list(out, x, f);
    if (f->kind == FORMULA_CALL)
        return is_logic(f) ? evaluate_logic(out, x, f) : evaluate_call(out, x, f);
    return true;
}
