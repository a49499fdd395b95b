/* Knows a rule by what it says, not by where it stands, so that weights can follow their rules into another template.
 *
 * A weights file has only its template's signature, so both templates are read from that text. Its lines are such as
 *
 *     h/1: shape 3, tanh of sum
 *     rule 2: {3,3} h(V1) :- tanh(sum({3,4} atom(V2), bond(V1,V2))), !end(V2). [avg]
 */
#include "weights/format.h"

#include <stdlib.h>

#define QUOTES "'\""

typedef struct {
    const char *start, *end;
} piece;

static size_t length_of(piece p) {
    return (size_t)(p.end - p.start);
}

static bool is_one_of(char byte, const char *bytes) {
    return byte && strchr(bytes, byte);
}

/* The first of `stops` that stands outside quotes, or the end. */
static const char *find_stop(const char *at, const char *end, const char *stops) {
    for (char quote = 0; at < end && (quote || !is_one_of(*at, stops)); at++)
        quote = *at == quote ? 0 : !quote && is_one_of(*at, QUOTES) ? *at : quote;
    return at;
}

static const char *closing_bracket(const char *opening, const char *end) {
    const char *at = opening;
    for (int depth = 1; depth > 0 && at < end; depth += at < end && *at == '(' ? 1 : -1)
        at = find_stop(at + 1, end, "()");
    return at;
}

static uint64_t hash_piece(piece p, uint64_t seed) {
    return XXH3_64bits_withSeed(p.start, length_of(p), seed);
}

/* ---- The rules of a signature ---- */

typedef struct {
    piece predicate; /* as in `'my q'/1` */
    piece number, text;
    uint64_t key; /* by which it is sorted and paired */
    uint32_t position;
    bool is_paired;
} rule;

typedef struct {
    lrnn_heap *heap;
    LRNN_ARRAY(rule) rules;
    piece predicate;             /* of the lines that follow */
    text_buffer name, signature; /* the second only if it is a model's */
} rule_list;

static bool read_line(rule_list *list, piece line) {
    static const char mark[] = "rule ";
    const char *colon = find_stop(line.start, line.end, ":");
    if (strncmp(line.start, mark, strlen(mark)) != 0) {
        list->predicate = (piece){line.start, colon};
        return true;
    }
    const rule next = {.predicate = list->predicate,
                       .number = {line.start + strlen(mark), colon},
                       .text = {find_stop(colon, line.end, " "), line.end},
                       .position = list->rules.count};
    return !next.predicate.start || LRNN_PUSH(list->heap, list->rules, next);
}

static bool read_signature(rule_list *list, const char *signature) {
    while (*signature) {
        const piece line = {signature, signature + strcspn(signature, "\n")};
        if (!read_line(list, line))
            return false;
        signature = line.end + (*line.end == '\n');
    }
    return true;
}

static bool read_model(rule_list *list, const lrnn_model *model) {
    return lrnn_join_signature(&list->signature, list->heap, model) && read_signature(list, list->signature.items);
}

static void free_rules(rule_list *list) {
    LRNN_FREE(list->heap, list->rules);
    LRNN_FREE(list->heap, list->name);
    LRNN_FREE(list->heap, list->signature);
}

/* `PREDICATE.ruleSUFFIX`, without quotes. It is good until the list's next name; NULL if memory runs out. */
static const char *name_of(rule_list *list, const rule *r, piece suffix) {
    if (!LRNN_RESERVE(list->heap, list->name, length_of(r->predicate) + sizeof ".rule" + length_of(suffix)))
        return NULL;
    const char quote = is_one_of(*r->predicate.start, QUOTES) ? *r->predicate.start : '\0';
    char *out = list->name.items;
    for (const char *at = r->predicate.start; at < r->predicate.end; at++)
        if (*at != quote)
            *out++ = *at;
    sprintf(out, ".rule%.*s", (int)length_of(suffix), suffix.start);
    return list->name.items;
}

/* Takes `value`, which is NULL if memory has run out. */
static bool set_new_name(json_t *names, rule_list *list, const rule *r, json_t *value) {
    const char *name = name_of(list, r, r->number);
    return json_object_set_new_nocheck(names, name, value) == 0 ||
           lrnn_fail(&list->heap->error, LRNN_NO_MEMORY, "out of memory");
}

/* ---- Keys ---- */

static int compare_rules(const void *a, const void *b) {
    const rule *first = a, *second = b;
    if (first->key != second->key)
        return first->key < second->key ? -1 : 1;
    return (first->position > second->position) - (first->position < second->position);
}

static void sort_rules(rule_list *list) {
    if (list->rules.count > 1)
        qsort(list->rules.items, list->rules.count, sizeof(rule), compare_rules);
}

static void sort_by_text(rule_list *list) {
    for (uint32_t i = 0; i < list->rules.count; i++)
        list->rules.items[i].key = hash_piece(list->rules.items[i].text, 0);
    sort_rules(list);
}

typedef struct {
    piece name, arguments; /* the name with its ! or *; the arguments without their brackets */
} literal;

typedef struct {
    lrnn_heap *heap;
    LRNN_ARRAY(literal) literals; /* the head first */
    LRNN_ARRAY(uint64_t) variables;
} rule_logic;

/* Passes over weights and steps into functions, which have a space or a bracket between their brackets. The exception,
 * a function of a bare name as in `tanh(a)`, counts as a literal. */
static bool list_literals(rule_logic *logic, piece text) {
    logic->literals.count = logic->variables.count = 0;
    for (const char *at = text.start; at < text.end && *at != '['; at += at < text.end) {
        const bool is_weight_or_neck = is_one_of(*at, "$<{:");
        literal found = {.name = {at, find_stop(at, text.end, is_weight_or_neck ? " )" : " ,().")}};
        at = found.name.end;
        if (is_weight_or_neck || length_of(found.name) == 0)
            continue;
        if (at < text.end && *at == '(') {
            const char *close = closing_bracket(at, text.end);
            const bool holds_parameters = close + 1 < text.end && close[1] == '('; /* as in leakyrelu(0.1)(a) */
            const bool holds_arguments = !holds_parameters && find_stop(at + 1, close, " (<{") == close;
            found.arguments = (piece){at + 1, close};
            at = holds_parameters || holds_arguments ? close : at;
            if (!holds_arguments)
                continue;
        }
        if (!LRNN_PUSH(logic->heap, logic->literals, found))
            return false;
    }
    return true;
}

/* Those of one predicate keep their order, which numbers their weights. */
static int compare_literals(const void *a, const void *b) {
    const piece first = ((const literal *)a)->name, second = ((const literal *)b)->name;
    const uint64_t ours = hash_piece(first, 0), theirs = hash_piece(second, 0);
    return ours != theirs ? (ours > theirs) * 2 - 1 : (first.start > second.start) - (first.start < second.start);
}

/* Variables are numbered anew as they are met. */
static bool hash_arguments(uint64_t *hash, rule_logic *logic, piece arguments) {
    for (const char *at = arguments.start; at < arguments.end; at += at < arguments.end) {
        const piece term = {at, find_stop(at, arguments.end, ",:")};
        uint64_t value = hash_piece(term, 0);
        if (is_one_of(*at, "V_")) {
            uint32_t number = 0;
            while (number < logic->variables.count && logic->variables.items[number] != value)
                number++;
            if (number == logic->variables.count && !LRNN_PUSH(logic->heap, logic->variables, value))
                return false;
            value = number;
        }
        *hash = XXH3_64bits_withSeed(&value, sizeof value, *hash);
        at = term.end;
    }
    return true;
}

static bool hash_logic(uint64_t *hash, rule_logic *logic, piece text) {
    if (!list_literals(logic, text))
        return false;
    if (logic->literals.count > 2)
        qsort(logic->literals.items + 1, logic->literals.count - 1, sizeof(literal), compare_literals);
    *hash = 0;
    for (uint32_t i = 0; i < logic->literals.count; i++) {
        *hash = hash_piece(logic->literals.items[i].name, *hash);
        if (!hash_arguments(hash, logic, logic->literals.items[i].arguments))
            return false;
    }
    return true;
}

/* Keeps only the rules that are not paired yet. */
static bool sort_by_logic(rule_list *list) {
    rule_logic logic = {.heap = list->heap};
    uint32_t kept = 0;
    bool ok = true;
    for (uint32_t i = 0; ok && i < list->rules.count; i++) {
        rule r = list->rules.items[i];
        if (r.is_paired)
            continue;
        ok = hash_logic(&r.key, &logic, r.text);
        list->rules.items[kept++] = r;
    }
    list->rules.count = kept;
    sort_rules(list);
    LRNN_FREE(logic.heap, logic.literals);
    LRNN_FREE(logic.heap, logic.variables);
    return ok;
}

/* ---- New names ---- */

static json_t *finish(json_t *names, bool ok) {
    if (!ok)
        json_decref(names);
    return ok ? names : NULL;
}

static json_t *new_names(lrnn_heap *heap) {
    json_t *names = json_object();
    if (!names)
        lrnn_fail(&heap->error, LRNN_NO_MEMORY, "out of memory");
    return names;
}

json_t *lrnn_stable_rule_names(lrnn_heap *heap, const lrnn_model *model) {
    rule_list list = {.heap = heap};
    json_t *names = new_names(heap);
    bool ok = names && read_model(&list, model);
    sort_by_text(&list);
    for (uint32_t i = 0, copy = 1; ok && i < list.rules.count; i++) {
        const rule *r = &list.rules.items[i];
        copy = i > 0 && r->key == r[-1].key ? copy + 1 : 1;
        char suffix[32];
        const int length = snprintf(suffix, sizeof suffix, "-%012" PRIx64, hash_piece(r->text, copy) >> 16);
        json_t *name = json_string_nocheck(name_of(&list, r, (piece){suffix, suffix + length}));
        ok = set_new_name(names, &list, r, name);
    }
    free_rules(&list);
    return finish(names, ok);
}

/* Both lists are sorted. Rules with one key are paired in their order. */
static bool pair_by_keys(json_t *names, rule_list *theirs, rule_list *ours) {
    for (uint32_t i = 0, next = 0; i < theirs->rules.count; i++) {
        rule *r = &theirs->rules.items[i];
        while (next < ours->rules.count && ours->rules.items[next].key < r->key)
            next++;
        json_t *name = json_null();
        if (next < ours->rules.count && ours->rules.items[next].key == r->key) {
            rule *own = &ours->rules.items[next++];
            r->is_paired = own->is_paired = true;
            name = json_string_nocheck(name_of(ours, own, own->number));
        }
        if (!set_new_name(names, theirs, r, name))
            return false;
    }
    return true;
}

json_t *lrnn_pair_rules(lrnn_heap *heap, const lrnn_model *model, const char *signature) {
    rule_list theirs = {.heap = heap}, ours = {.heap = heap};
    json_t *names = new_names(heap);
    bool ok = names && read_signature(&theirs, signature) && read_model(&ours, model);
    sort_by_text(&theirs);
    sort_by_text(&ours);
    ok = ok && pair_by_keys(names, &theirs, &ours);
    ok = ok && sort_by_logic(&theirs) && sort_by_logic(&ours);
    ok = ok && pair_by_keys(names, &theirs, &ours);
    free_rules(&theirs);
    free_rules(&ours);
    return finish(names, ok);
}

bool lrnn_rename_weight(lrnn_weight_name *renamed, lrnn_heap *heap, const json_t *new_names, const char *weight) {
    const size_t size = strlen(weight) + 1;
    if (!LRNN_RESERVE(heap, *renamed, size))
        return false;
    const json_t *new_name = NULL;
    const char *rest = weight;
    for (const char *dot = strchr(weight, '.'); dot && !new_name; dot = strchr(dot + 1, '.')) {
        sprintf(renamed->items, "%.*s", (int)(dot - weight), weight);
        new_name = json_object_get(new_names, renamed->items);
        rest = new_name ? dot : weight;
    }
    if (!LRNN_RESERVE(heap, *renamed, json_string_length(new_name) + size))
        return false;
    stpcpy(stpcpy(renamed->items, json_is_string(new_name) ? json_string_value(new_name) : ""),
           json_is_null(new_name) ? "" : rest);
    return true;
}
