/* Finds the language of the free search in the data: what a user of other systems declares as types and modes.
 *
 * Two columns have one type if they share a constant. A mode reads a predicate with up to three arguments as inputs.
 * It may fix one or two of the others to frequent constants, or set a threshold on the fact's value. Further modes
 * compare two variables, compare a number with a constant, or put a constant in the head. */
#include "engine/specials.h" /* first, as its parameters would shadow the compiler's type `constant` */

#include "search/grow.h"

/* In nats, beyond the cost of a literal. A subject is a thing that has properties, such as one train or one person. To
 * name one is to learn by rote. */
#define SUBJECT_COST 3.0f
#define COMPARISON_COST 2.0f
#define UNCONNECTED_COST 1.0f /* of a literal that could have been about the head, and is about its whole example */
#define THRESHOLD_COST 0.7f
#define MASK_BITS 0x1p32 /* about the most that all masks may take */
enum { MOST_CONSTANTS = 64, FEW_CONSTANTS = 8, RAREST_SUBJECT = 100, CUTS = 16, ALL_CUTS = 2048 };
enum { LEAST_MODES = 256, MOST_MODES = 8192 };

/* ---- Types ---- */

/* One argument of a concept or of a target. */
typedef struct {
    const concept *owner; /* NULL for a target's */
    uint32_t position;
    GArray *constants; /* without repeats */
    uint32_t type;     /* the index of the first column of its type */
} column;

typedef struct {
    bool is_numeric, is_subject, is_asked, is_listed, has_values;
} type_traits;

static column *column_number(const language *l, uint32_t index) {
    return &g_array_index(l->columns, column, index);
}

static type_traits *traits_of(const language *l, uint32_t type) {
    return &g_array_index(l->types, type_traits, type);
}

static bool has_modes(const concept *c) {
    return c->arity <= MOST_ARITY && c->tuples->len > 0;
}

static uint32_t root_of(const language *l, uint32_t index) {
    while (column_number(l, index)->type != index)
        index = column_number(l, index)->type = column_number(l, column_number(l, index)->type)->type;
    return index;
}

/* Each of `spaces` has, for each constant, the last column with it, plus 1. With times, first arguments have a space of
 * their own, so that no variable but the head's can stand there: another row may have a later cut-off. */
static void add_columns(language *l, uint32_t *const spaces[2], const concept *owner, const GArray *tuples,
                        uint32_t arity) {
    for (uint32_t position = 0; position < arity; position++) {
        uint32_t *latest = spaces[position == 0 && l->s->data->has_times];
        const uint32_t index = l->columns->len;
        GArray *constants = context_array(l->s->ctx, sizeof(uint32_t));
        APPEND(column, l->columns, {owner, position, constants, index});
        FOR_EACH_VALUE (uint32_t, tuple, tuples) {
            uint32_t words[MOST_TUPLE_WORDS] = {0};
            read_words(words, &l->s->data->tuples, tuple);
            const uint32_t id = words[1 + position], other = latest[id];
            if (other == index + 1)
                continue;
            latest[id] = index + 1;
            append_word(constants, id);
            const uint32_t ours = root_of(l, index), theirs = other ? root_of(l, other - 1) : ours;
            column_number(l, MAX(ours, theirs))->type = MIN(ours, theirs);
        }
    }
}

static void find_traits(language *l) {
    g_array_set_size(l->types, l->columns->len);
    for (uint32_t i = 0; i < l->columns->len; i++) {
        column_number(l, i)->type = root_of(l, i);
        traits_of(l, i)->is_numeric = true;
    }
    FOR_EACH_VALUE (column, c, l->columns) {
        type_traits *traits = traits_of(l, c.type);
        FOR_EACH_VALUE (uint32_t, id, c.constants)
            traits->is_numeric &= lrnn_is_numeric(l->s->data->spellings, id);
        traits->is_asked |= !c.owner;
        traits->is_listed |= c.owner && c.owner->arity == 1;
        traits->has_values |= c.owner && c.owner->value_size > 0;
        for (uint32_t k = 1; c.owner && c.position == 0 && k < c.owner->arity; k++)
            traits->is_subject |= column_number(l, c_at + k)->type != c.type;
    }
}

static void find_types(language *l) {
    search *s = l->s;
    const size_t count = (size_t)s->data->spellings->constants.entries.count + 1;
    g_autofree uint32_t *latest = g_new0(uint32_t, 2 * count);
    uint32_t *const spaces[] = {latest, latest + count};
    FOR_EACH (concept, c, s->readable)
        if (has_modes(c))
            add_columns(l, spaces, c, c->tuples, relation_of(s, c)->width - FIRST_ARGUMENT_COLUMN);
    uint32_t next = l->columns->len;
    FOR_EACH_VALUE (target, t, s->targets)
        add_columns(l, spaces, NULL, t.tuples, t.atoms->arity);
    find_traits(l);
    FOR_EACH_VALUE (target, t, s->targets) {
        uint32_t *types = context_new(s->ctx, uint32_t, t.atoms->arity);
        for (uint32_t i = 0; i < t.atoms->arity; i++)
            types[i] = column_number(l, next++)->type;
        l->head_types[t_at] = types;
    }
}

/* Numerals that only name things, such as the keys of rows, have an order that says nothing, or gives the answer away.
 */
static bool is_quantity(const language *l, uint32_t type) {
    const type_traits *t = traits_of(l, type);
    return t->is_numeric && !t->is_subject && !t->has_values && !(t->is_asked && t->is_listed);
}

static float cost_of_constant(const language *l, const column *c) {
    return logf((float)MIN(c->constants->len, MOST_CONSTANTS)) + (traits_of(l, c->type)->is_subject ? SUBJECT_COST : 0);
}

/* ---- Scales ---- */

typedef struct {
    double number;
    uint32_t constant;
} mark;

struct scale {
    const concept *read; /* NULL for the scale of a type */
    uint32_t element, type;
    GArray *marks; /* the different numbers, rising */
    GArray *cuts;  /* of uint32_t; cut i lies between marks i - 1 and i */
};

static double number_at(const scale *sc, uint32_t index) {
    return g_array_index(sc->marks, mark, index).number;
}

static int compare_marks(const void *left, const void *right) {
    return ORDER(((const mark *)left)->number, ((const mark *)right)->number);
}

static bool add_cut(scale *sc, uint32_t cut) {
    if (cut == 0 || cut >= sc->marks->len || has_word(sc->cuts, cut))
        return false;
    append_word(sc->cuts, cut);
    return true;
}

/* Takes marks with repeats, and cuts them into about `count` equal shares. */
static void add_scale(language *l, scale made, uint32_t count) {
    GArray *marks = made.marks;
    g_array_sort(marks, compare_marks);
    g_autoptr(GArray) places = NEW_ARRAY(uint32_t);
    uint32_t different = 0;
    FOR_EACH_VALUE (mark, next, marks) {
        if (different == 0 || next.number > number_at(&made, different - 1))
            g_array_index(marks, mark, different++) = next;
        append_word(places, different - 1);
    }
    g_array_set_size(marks, different);
    if (different < 2)
        return;
    scale *sc = context_new(l->s->ctx, scale, 1);
    *sc = made;
    sc->cuts = context_array(l->s->ctx, sizeof(uint32_t));
    for (uint32_t cut = 1; cut < different && different <= 2 * count; cut++)
        add_cut(sc, cut);
    for (uint32_t i = 1; i <= count; i++)
        add_cut(sc, MAX(word_at(places, (guint)((uint64_t)places->len * i / (count + 1))), 1));
    g_ptr_array_add(l->scales, sc);
}

static void find_scales(language *l) {
    search *s = l->s;
    uint32_t elements = 1;
    FOR_EACH (const concept, c, s->readable)
        elements += c->value_size;
    FOR_EACH (const concept, c, s->readable) {
        for (uint32_t element = 0; element < c->value_size && has_modes(c); element++) {
            GArray *marks = context_array(s->ctx, sizeof(mark));
            for (size_t i = element; i < (size_t)c->tuples->len * c->value_size; i += c->value_size)
                if (isfinite(c->values[i]))
                    APPEND(mark, marks, {c->values[i], 0});
            add_scale(l, (scale){c, element, .marks = marks}, CLAMP(ALL_CUTS / elements, 1, CUTS));
        }
    }
    for (uint32_t type = 0; type < l->columns->len; type++) {
        if (column_number(l, type)->type != type || !is_quantity(l, type))
            continue;
        GArray *marks = context_array(s->ctx, sizeof(mark));
        FOR_EACH_VALUE (column, c, l->columns)
            for (guint i = 0; i < c.constants->len && c.type == type; i++)
                APPEND(mark, marks,
                       {lrnn_number_of(s->data->spellings, word_at(c.constants, i)), word_at(c.constants, i)});
        add_scale(l, (scale){.type = type, .marks = marks}, CUTS);
    }
}

/* A short decimal in the middle half between two numbers, which are floats. NaN if no float lies between them. */
static float number_between(double low, double high) {
    for (int digits = 1; digits <= FLT_DECIMAL_DIG; digits++) {
        char text[G_ASCII_DTOSTR_BUF_SIZE], format[] = {'%', '.', (char)('0' + digits), 'g', 0};
        const float rounded =
            (float)g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, low / 2 + high / 2), NULL);
        if (rounded >= low + (high - low) / 4 && rounded <= high - (high - low) / 4)
            return rounded;
    }
    return NAN;
}

/* ---- Signatures ---- */

static void *signature_key(signature_kind kind, const uint32_t *types, uint32_t count) {
    uint64_t digest = combine_digests(kind, count * 8);
    for (uint32_t i = 0; i < count; i++)
        digest = combine_digests(digest, types[i]);
    return GSIZE_TO_POINTER(digest);
}

const signature *find_signature(const language *l, signature_kind kind, const uint32_t *types, uint32_t count) {
    return g_hash_table_lookup(l->signatures, signature_key(kind, types, count));
}

static void signature_free(void *object) {
    signature *sig = object;
    g_ptr_array_unref(sig->modes);
    g_array_unref(sig->masks);
    g_free(sig->keys.slots);
    g_free(sig);
}

static signature *need_signature(language *l, signature_kind kind, const uint32_t *types, uint32_t count) {
    signature *sig = g_hash_table_lookup(l->signatures, signature_key(kind, types, count));
    if (sig)
        return sig;
    sig = g_new(signature, 1);
    *sig = (signature){kind, count, g_ptr_array_new(), .masks = g_array_new(false, true, sizeof(uint64_t))};
    g_hash_table_insert(l->signatures, signature_key(kind, types, count), sig);
    l->most_inputs = MAX(l->most_inputs, count);
    return sig;
}

static mode *add_mode(language *l, signature *sig, mode made) {
    made.digest = combine_digests(combine_digests(made.kind, made.special * 8), made.read ? made.read->id : 0);
    for (uint32_t i = 0; i < made.arity; i++) {
        made.digest = combine_digests(made.digest, made.roles[i] == ROLE_CONSTANT ? made.constants[i] : LRNN_NONE);
        made.output_count += made.roles[i] == ROLE_OUTPUT;
    }
    if (made.threshold.sign)
        made.digest = combine_digests(made.digest, ((uint64_t)made.cut << 32 | made.threshold.element) * 2 +
                                                       (made.threshold.sign > 0));
    mode *added = context_new(l->s->ctx, mode, 1);
    *added = made;
    g_ptr_array_add(sig->modes, added);
    sig->width = (sig->modes->len + 63) / 64;
    return added;
}

/* Where the mask of these inputs starts. The signature must have all its modes. */
static size_t need_mask(signature *sig, uint64_t key) {
    const size_t start = ((size_t)number_key(&sig->keys, key) + 1) * sig->width;
    if (start >= sig->masks->len)
        g_array_set_size(sig->masks, (guint)start + sig->width);
    return start;
}

static void set_mask_bit(signature *sig, size_t start, uint32_t bit) {
    put_row(&g_array_index(sig->masks, uint64_t, start), bit);
}

static float cost_of_threshold(const scale *sc) {
    return THRESHOLD_COST + logf((float)MIN(sc->marks->len - 1, CUTS));
}

/* ---- Modes that read facts ---- */

/* The modes of one concept that have their inputs at the same positions. */
typedef struct {
    const column *columns;
    uint32_t inputs; /* a bit for each position */
    mode plain;
    signature *signature;
    GArray *bits; /* of its modes, in the signature */
} family;

static uint32_t count_bits(uint32_t bits) {
    return (uint32_t)__builtin_popcount(bits);
}

static void add_family_mode(language *l, const family *f, mode made) {
    double facts = 1;
    for (guint i = 0; i < l->s->readable->len && f->signature->modes->len >= LEAST_MODES && !made.links; i++)
        facts += ((const concept *)l->s->readable->pdata[i])->tuples->len;
    if (f->signature->modes->len >= fmin(MASK_BITS / facts, MOST_MODES) && (made.scale || made.cost > f->plain.cost))
        return;
    append_word(f->bits, f->signature->modes->len);
    add_mode(l, f->signature, made);
}

/* The wider a predicate, the fewer inputs and constants a mode has, or there would be thousands. */
static void add_families(GArray *families, language *l, const concept *c, const column *columns) {
    const uint32_t most_inputs = c->arity <= 4 ? MOST_INPUTS : c->arity <= 8 ? 2 : 1;
    for (uint32_t inputs = l->s->data->constant_counts->len == 1; inputs < 1u << c->arity; inputs++) {
        if (count_bits(inputs) > most_inputs || (l->s->data->has_times && !(inputs & 1)))
            continue;
        family f = {columns,
                    inputs,
                    {MODE_FACT, .read = c, .arity = c->arity, .cost = l->literal_cost},
                    .bits = context_array(l->s->ctx, sizeof(uint32_t))};
        uint32_t types[MOST_INPUTS] = {0}, count = 0;
        for (uint32_t i = 0; i < c->arity; i++) {
            f.plain.roles[i] = inputs >> i & 1 ? ROLE_INPUT : ROLE_OUTPUT;
            f.plain.types[i] = columns[i].type;
            if (inputs >> i & 1)
                types[count++] = columns[i].type;
        }
        f.plain.cost += inputs == 0 && target_at(l->s, 0)->atoms->arity > 0 ? UNCONNECTED_COST : 0;
        f.signature = need_signature(l, BY_FACTS, types, count);
        mode made = f.plain;
        made.is_negatable = true;
        made.links = c->arity > 1;
        add_family_mode(l, &f, made);
        g_array_append_val(families, f);
    }
}

static void add_threshold_modes(language *l, const GArray *families, scale *sc) {
    FOR_EACH_VALUE (uint32_t, cut, sc->cuts) {
        const double low = number_at(sc, cut - 1), high = number_at(sc, cut);
        const float between = number_between(low, high);
        FOR_EACH_VALUE (family, f, families) {
            for (int sign = 1; sign >= -1 && f.plain.read == sc->read; sign -= 2) {
                const float number = !isnan(between) ? between : (float)(sign > 0 ? low : high);
                mode made = f.plain;
                made.threshold = (threshold){sign, sc->element, number};
                made.scale = sc;
                made.cut = cut;
                made.cost += cost_of_threshold(sc);
                add_family_mode(l, &f, made);
            }
        }
    }
}

typedef struct {
    uint32_t item, count;
} tally;

static int compare_tallies(const void *left, const void *right) {
    return ORDER(((const tally *)right)->count, ((const tally *)left)->count);
}

/* Counts `item` under its key, unless another item came first with that key. */
static void add_to_tally(GArray *tallies, key_table *keys, uint64_t key, uint32_t item) {
    const uint32_t number = number_key(keys, key);
    if (number == tallies->len)
        APPEND(tally, tallies, {item, 0});
    g_array_index(tallies, tally, number).count++;
}

static void keep_frequent(GArray *tallies, key_table *keys, uint32_t least) {
    g_free(keys->slots);
    g_array_sort(tallies, compare_tallies);
    guint count = 0;
    while (tallies->len > 1 && count < MIN(tallies->len, MOST_CONSTANTS) &&
           g_array_index(tallies, tally, count).count >= MAX(least, 2))
        count++;
    g_array_set_size(tallies, count);
}

/* `fixed` has a bit for each position of a constant, and `families` are those of one concept. */
static void add_constant_modes(language *l, const family *families, guint count, uint32_t fixed) {
    const concept *c = families->plain.read;
    float cost = 0;
    uint32_t least = 0, choices = 1;
    for (uint32_t i = 0; i < c->arity; i++) {
        const column *at = &families->columns[i];
        if (!(fixed >> i & 1))
            continue;
        if (at->constants->len < 2)
            return;
        cost += cost_of_constant(l, at);
        choices *= MIN(at->constants->len, MOST_CONSTANTS);
        least = traits_of(l, at->type)->is_subject ? c->tuples->len / RAREST_SUBJECT : least;
    }
    g_autoptr(GArray) tallies = NEW_ARRAY(tally);
    key_table keys = {0};
    for (uint32_t row = 0; row < c->rows->count; row++) {
        uint64_t key = 0;
        for (uint32_t i = 0; i < c->arity; i++)
            key = fixed >> i & 1 ? key << 32 | row_of(c->rows, row)[FIRST_ARGUMENT_COLUMN + i] : key;
        add_to_tally(tallies, &keys, key, row);
    }
    keep_frequent(tallies, &keys, least);
    for (const family *f = families; f < families + count; f++) {
        for (guint k = 0; k < tallies->len && !(f->inputs & fixed); k++) {
            mode made = f->plain;
            made.cost += cost;
            made.is_negatable = choices <= FEW_CONSTANTS || k < FEW_CONSTANTS / 2;
            for (uint32_t i = 0; i < c->arity; i++) {
                made.roles[i] = fixed >> i & 1 ? ROLE_CONSTANT : made.roles[i];
                made.constants[i] = row_of(c->rows, g_array_index(tallies, tally, k).item)[FIRST_ARGUMENT_COLUMN + i];
            }
            add_family_mode(l, f, made);
        }
    }
}

static bool has_constants(const mode *m, const uint32_t *arguments) {
    for (uint32_t i = 0; i < m->arity; i++)
        if (m->roles[i] == ROLE_CONSTANT && arguments[i] != m->constants[i])
            return false;
    return true;
}

static void fill_masks(const family *f) {
    const concept *c = f->plain.read;
    signature *sig = f->signature;
    g_autofree size_t *starts = g_new(size_t, c->rows->count);
    for (uint32_t row = 0; row < c->rows->count; row++) {
        const uint32_t *words = row_of(c->rows, row);
        uint32_t inputs[MOST_INPUTS] = {0}, count = 0;
        for (uint32_t i = 0; i < c->arity; i++)
            if (f->inputs >> i & 1)
                inputs[count++] = words[FIRST_ARGUMENT_COLUMN + i];
        sig->repeats |= lrnn_any_repeats(inputs, count, count);
        starts[row] = need_mask(sig, key_of_inputs(words[EXAMPLE_COLUMN], inputs));
    }
    FOR_EACH_VALUE (uint32_t, bit, f->bits) {
        mode *m = sig->modes->pdata[bit];
        double facts = 0, keys = 0;
        for (uint32_t row = 0; row < c->rows->count; row++) {
            if (m->scale ? !passes_threshold(c, row, m->threshold)
                         : !has_constants(m, row_of(c->rows, row) + FIRST_ARGUMENT_COLUMN))
                continue;
            facts++;
            keys += !has_row(&g_array_index(sig->masks, uint64_t, starts[row]), bit);
            set_mask_bit(sig, starts[row], bit);
        }
        m->fan = (float)(facts / MAX(keys, 1));
    }
}

static void add_fact_modes(language *l) {
    g_autoptr(GArray) families = NEW_ARRAY(family);
    uint32_t next = 0;
    FOR_EACH (const concept, c, l->s->readable) {
        if (has_modes(c))
            add_families(families, l, c, c->arity ? column_number(l, next) : NULL);
        next += has_modes(c) ? c->arity : 0;
    }
    FOR_EACH (scale, sc, l->scales)
        if (sc->read)
            add_threshold_modes(l, families, sc);
    for (guint first = 0, end = 0; first < families->len; first = end) {
        const family *own = &g_array_index(families, family, first);
        while (end < families->len && own[end - first].plain.read == own->plain.read)
            end++;
        for (uint32_t fixed = 1; fixed < 1u << own->plain.arity && own->plain.arity > 1; fixed++)
            if (count_bits(fixed) <= (own->plain.arity <= 4 ? 2 : 1) && count_bits(fixed) < own->plain.arity)
                add_constant_modes(l, own, end - first, fixed);
    }
    FOR_EACH_VALUE (family, f, families) {
        g_array_set_size(f.signature->masks, MAX(f.signature->masks->len, f.signature->width));
        fill_masks(&f);
    }
}

/* ---- Modes that read no facts ---- */

static void add_comparisons(language *l, uint32_t type) {
    static const special tests[] = {[DIFFERS] = LRNN_GOAL_NEQ,
                                    [IS_LESS] = LRNN_GOAL_LT,
                                    [IS_GREATER] = LRNN_GOAL_GT,
                                    [IS_AT_MOST] = LRNN_GOAL_LEQ,
                                    [IS_AT_LEAST] = LRNN_GOAL_GEQ};
    signature *sig = need_signature(l, BY_COMPARING, (uint32_t[]){type, type}, 2);
    for (size_t i = 0; i < (is_quantity(l, type) ? G_N_ELEMENTS(tests) : IS_LESS); i++)
        add_mode(l, sig,
                 (mode){i == UNIFIES ? MODE_UNIFY : MODE_TEST, tests[i], .arity = 2, .types = {type, type},
                        .cost = i == UNIFIES ? l->literal_cost : l->literal_cost + COMPARISON_COST});
}

static mode mode_with_constant(mode_kind kind, special test, uint32_t type, uint32_t id) {
    return (mode){
        kind, test, .arity = 2, .roles = {ROLE_INPUT, ROLE_CONSTANT}, .constants = {0, id}, .types = {type, type}};
}

static void add_head_constants(language *l, uint32_t type) {
    g_autoptr(GArray) tallies = NEW_ARRAY(tally);
    key_table keys = {0};
    uint32_t count = 0;
    FOR_EACH_VALUE (target, t, l->s->targets) {
        for (uint32_t k = 0; k < t.atoms->arity; k++) {
            for (guint i = 0; i < t.atoms->tuples->len && l->head_types[t_at][k] == type; i++, count++) {
                uint32_t words[MOST_TUPLE_WORDS] = {0};
                read_words(words, &l->s->data->tuples, word_at(t.atoms->tuples, i));
                add_to_tally(tallies, &keys, words[1 + k], words[1 + k]);
            }
        }
    }
    const bool is_subject = traits_of(l, type)->is_subject;
    const float cost = logf((float)MAX(tallies->len, 1)) + (is_subject ? SUBJECT_COST : 0);
    keep_frequent(tallies, &keys, is_subject ? count / RAREST_SUBJECT : 0);
    FOR_EACH_VALUE (tally, frequent, tallies) {
        mode made = mode_with_constant(MODE_FIX, LRNN_GOAL_ATOM, type, frequent.item);
        made.cost = cost;
        add_mode(l, need_signature(l, BY_CONSTANT, &type, 1), made);
    }
}

static void add_bounds(language *l, scale *sc) {
    FOR_EACH_VALUE (uint32_t, cut, sc->cuts) {
        for (uint32_t is_upper = 0; is_upper < 2; is_upper++) {
            mode made = mode_with_constant(MODE_TEST, is_upper ? LRNN_GOAL_LEQ : LRNN_GOAL_GEQ, sc->type,
                                           g_array_index(sc->marks, mark, cut - is_upper).constant);
            made.scale = sc;
            made.cut = cut;
            made.cost = l->literal_cost + cost_of_threshold(sc);
            add_mode(l, need_signature(l, BY_CONSTANT, &sc->type, 1), made);
        }
    }
}

static void fill_constant_masks(language *l, const column *c) {
    signature *sig = g_hash_table_lookup(l->signatures, signature_key(BY_CONSTANT, &c->type, 1));
    for (guint i = 0; sig && i < c->constants->len; i++) {
        const uint32_t id = word_at(c->constants, i);
        const size_t start = need_mask(sig, key_of_inputs(0, (uint32_t[MOST_INPUTS]){id}));
        FOR_EACH (const mode, m, sig->modes)
            if (m->kind == MODE_FIX
                    ? id == m->constants[1]
                    : lrnn_special_holds(l->s->data->spellings, m->special, (uint32_t[]){id, m->constants[1], 0}, 2))
                set_mask_bit(sig, start, m_at);
    }
}

/* ---- The language ---- */

static void list_modes(language *l) {
    g_hash_table_remove_all(l->signatures);
    add_fact_modes(l);
    FOR_EACH_VALUE (column, c, l->columns) {
        if (c.type == c_at)
            add_comparisons(l, c.type);
        if (c.type == c_at && traits_of(l, c.type)->is_asked)
            add_head_constants(l, c.type);
    }
    FOR_EACH (scale, sc, l->scales)
        if (!sc->read)
            add_bounds(l, sc);
    FOR_EACH_VALUE (column, c, l->columns)
        fill_constant_masks(l, &c);
}

language *language_new(search *s) {
    language *l = context_new(s->ctx, language, 1);
    *l = (language){s, add_domain(s), context_new(s->ctx, const uint32_t *, s->targets->len),
                    .literal_cost = logf((float)s->readable->len + 2) + 0.5f};
    l->signatures = g_hash_table_new_full(NULL, NULL, NULL, signature_free);
    l->types = context_array(s->ctx, sizeof(type_traits));
    l->columns = context_array(s->ctx, sizeof(column));
    l->scales = context_list(s->ctx);
    FOR_EACH (const concept, c, s->readable)
        if (c->arity > MOST_ARITY)
            show_progress(s, "'%s/%u' is left out: only metarules read more than %d arguments", c->name, c->arity,
                          MOST_ARITY);
    find_types(l);
    find_scales(l);
    list_modes(l);
    return l;
}

void language_free(language *l) {
    g_hash_table_unref(l->signatures);
}

bool refine_thresholds(language *l, const GPtrArray *modes) {
    bool has_new = false;
    FOR_EACH (const mode, m, modes) {
        if (!m->scale)
            continue;
        uint32_t below = 0, above = m->scale->marks->len;
        FOR_EACH_VALUE (uint32_t, cut, m->scale->cuts) {
            below = cut < m->cut ? MAX(below, cut) : below;
            above = cut > m->cut ? MIN(above, cut) : above;
        }
        for (uint64_t i = 1; i < CUTS; i++) {
            has_new |= add_cut(m->scale, below + (uint32_t)((m->cut - below) * i / CUTS));
            has_new |= add_cut(m->scale, m->cut + (uint32_t)(((above - m->cut) * i + CUTS - 1) / CUTS));
        }
    }
    if (has_new)
        list_modes(l);
    return has_new;
}
