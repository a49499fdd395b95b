/* Reads texts back into a plain form, from sources that give a byte at a time and everything at once. */
#include "base/text.h"
#include "data/reader.h"
#include "support_heap.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <glib.h>
#include <math.h>

typedef struct {
    const char *text;
    size_t length, at, step;
    size_t fail_at; /* a read from this offset on fails; 0 for none */
} text_source;

static ptrdiff_t read_text(void *user, char *buffer, size_t size) {
    text_source *source = user;
    if (source->fail_at && source->at >= source->fail_at) {
        errno = EIO;
        return -1;
    }
    const size_t count = MIN(MIN(size, source->step), source->length - source->at);
    memcpy(buffer, source->text + source->at, count);
    source->at += count;
    return (ptrdiff_t)count;
}

/* As in `2x1[0.5 1] p(type:a|?X)`. */
static void describe_atom(GString *out, const lrnn_atom *atom) {
    if (atom->value) {
        const lrnn_shape shape = atom->value->shape;
        if (lrnn_size(shape) > 1)
            g_string_append_printf(out, "%ux%u", shape.rows, shape.cols);
        for (uint32_t i = 0; i < lrnn_size(shape); i++)
            g_string_append_printf(out, "%c%g", i ? ' ' : '[', atom->value->elements[i]);
        g_string_append(out, "] ");
    }
    g_string_append_len(out, atom->name.text, atom->name.length);
    for (uint32_t i = 0; i < atom->arity; i++) {
        const lrnn_argument *term = &atom->terms[i];
        g_string_append_c(out, i ? '|' : '(');
        if (term->type.text)
            g_string_append_c(g_string_append_len(out, term->type.text, term->type.length), ':');
        g_string_append(out, term->is_variable ? "?" : "");
        g_string_append_len(out, term->name.text, term->name.length);
    }
    g_string_append(out, atom->arity ? ");" : ";");
}

static void describe_statement(GString *out, lrnn_reader *reader, const lrnn_chunk *chunk, uint32_t index) {
    const lrnn_statement *statement = &chunk->statements.items[index];
    lrnn_read_head(reader, chunk, statement);
    for (const lrnn_atom *atom; (atom = lrnn_next_atom(reader));)
        describe_atom(out, atom);
    g_string_append(out, lrnn_has_neck(statement) ? " IF " : "");
    lrnn_read_body(reader, chunk, statement);
    for (const lrnn_atom *atom; (atom = lrnn_next_fact(reader));)
        describe_atom(out, atom);
    g_string_append_c(out, '\n');
}

/* A line for each statement, or the error. */
static char *describe_source(lrnn_heap *heap, text_source *source) {
    GString *out = g_string_new("");
    lrnn_stream stream = {.heap = heap, .source = {read_text, source, "f", NULL}};
    lrnn_chunk chunk = {0};
    lrnn_reader *reader = lrnn_reader_new(heap);
    while (heap->error.status == LRNN_OK && lrnn_next_chunk(&chunk, heap, &stream, 1) && chunk.statements.count)
        for (uint32_t i = 0; i < chunk.statements.count; i++)
            describe_statement(out, reader, &chunk, i);
    lrnn_reader_free(reader);
    lrnn_chunk_free(heap, &chunk);
    lrnn_stream_free(&stream);
    cr_assert_eq(heap->used, 0);
    if (heap->error.status != LRNN_OK)
        g_string_assign(out, heap->error.message);
    return g_string_free(out, false);
}

static char *describe(const char *text, size_t length, size_t step) {
    lrnn_heap heap = {0};
    return describe_source(&heap, &(text_source){.text = text, .length = length, .step = step});
}

static void expect_start(const char *text, const char *wanted, bool is_whole) {
    static const size_t steps[] = {1, 2, 7, SIZE_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autofree char *got = describe(text, strlen(text), steps[i]);
        cr_expect(is_whole ? g_str_equal(got, wanted) : g_str_has_prefix(got, wanted), "%s\ngave: %s\nwanted: %s", text,
                  got, wanted);
    }
}

static void expect_read(const char *text, const char *wanted) {
    expect_start(text, wanted, true);
}

static void expect_error(const char *text, const char *start) {
    expect_start(text, start, false);
}

Test(data_reader, reads_atoms) {
    expect_read("p, q(), r/2(a, b), *s (c), t/0.", "p;q;r(a|b);s(c);t;\n");
    expect_read("H(h1), 2=(b), 7(c), 1 7(d), 3#(e), 0.5 : IsA(e).", "H(h1);2=(b);7(c);[1] 7(d);3#(e);[0.5] IsA(e);\n");
    expect_read("p(1, 1.0, -2.5e+3, +1, .5, on-table, žluť).", "p(1|1.0|-2.5e+3|+1|.5|on-table|žluť);\n");
    expect_read("'a b'('Big', \"it's. 1% :- /*\", '').", "a b(Big|it's. 1% :- /*|);\n");
    expect_read("p(cat:tom, Cat: 'T', 1:2).", "p(cat:tom|Cat:T|1:2);\n");
}

Test(data_reader, reads_values) {
    expect_read("<.5> a, -2 b, 1e-3 c, +1.5E1d, 0.5:e.", "[0.5] a;[-2] b;[0.001] c;[15] d;[0.5] e;\n");
    expect_read("[1,2.5, -3] a, < [ 7 ] > b.", "3x1[1 2.5 -3] a;[7] b;\n");
    expect_read("[[1, 2], [3, 4]] a, [[1,2][3,4]] b, [[1, 2]] c.", "2x2[1 2 3 4] a;2x2[1 2 3 4] b;1x2[1 2] c;\n");
    expect_read("[3| 0: 1, (2: -4), 0:5] a, [2|] b.", "3x1[5 0 -4] a;2x1[0 0] b;\n");
    expect_read("[2,3| 0,1: 0.5, (1,2: -4)] a.", "2x3[0 0.5 0 0 0 -4] a;\n");
    expect_read("[1 /*]*/, 2] a, [1 /*]*/, 3] b.", "2x1[1 2] a;2x1[1 3] b;\n");
}

Test(data_reader, finds_full_stops_and_necks) {
    expect_read("", "");
    expect_read("a.5 b.p1.5 c(d).5 e/0.5 f.0.5 g. .5 h.",
                "a;\n[5] b;\np1;\n[5] c(d);\n[5] e;\n[5] f;\n[0.5] g;\n[0.5] h;\n");
    expect_read("q:-p. q<=<1>p. q←0.5 p. q:--.5 p.", "q; IF p;\nq; IF [1] p;\nq; IF [0.5] p;\nq; IF [-0.5] p;\n");
    expect_read("1 q(X, _), 0 r :- . .", "[1] q(?X|?_);[0] r; IF \n\n");
}

Test(data_reader, skips_blanks_and_comments) {
    expect_read("\uFEFFa,\r\n\u00A00.5\u3000b(\u2009c\u200B).\r\n", "a;[0.5] b(c);\n");
    expect_read("% it's. :-\na /* x. /* y. */ ' */, b/**/(c).% end", "a;b(c);\n");
    expect_read("% old\ra./**/0.5 b. /* c. */", "a;\n[0.5] b;\n");
    expect_error("a.\nb. /* open. /* c. */ *", "f:2:4: error: this comment is never closed");
}

Test(data_reader, shows_the_line_with_a_caret) {
    expect_read("a.\n\tž(é),, b.\nc.", "f:2:7: error: expected an atom, but found ','\n"
                                       "    2 |  ž(é),, b.\n"
                                       "      |       ^");
    g_autofree char *name = g_strnfill(500, 'x'), *text = g_strdup_printf("%s %s.", name, name);
    g_autofree char *got = describe(text, strlen(text), SIZE_MAX);
    g_auto(GStrv) lines = g_strsplit(got, "\n", -1);
    cr_assert(g_str_has_prefix(lines[0], "f:1:502: error: "));
    cr_assert(g_str_has_prefix(lines[1], "    1 | ...xxx") && g_str_has_suffix(lines[1], "xxx..."));
    cr_assert_lt(strlen(lines[1]), 120);
    cr_assert(g_str_has_prefix(lines[1] + strlen(lines[2]) - 3, "x x"));
}

Test(data_reader, names_the_cause) {
    expect_error("a. b. c d.", "f:1:9: error: expected ',' or a full stop, but found 'd'");
    expect_error("a,\nb\n\n", "f:2:2: error: expected ',' or a full stop, but the file ends");
    expect_error("a, .", "f:1:4: error: expected an atom, but found '.'");
    expect_error(":- a.", "f:1:1: error: expected an atom, but found ':-'");
    expect_error("q :- a :- b.", "f:1:8: error: expected ',' or a full stop, but found ':-'");
    expect_error("\uFEFFp(Oslo).", "f:1:3: error: Oslo is a variable");
    expect_error("p(f(a)).", "f:1:4: error: expected ',' or ')'");
    expect_error("p/2(a).", "f:1:2: error: this arity");
    expect_error("0,5 p.", "f:1:2: error: expected a predicate after the value");
    expect_error("1 !p.", "f:1:3: error: a fact or a query cannot be negated");
    expect_error("@eq(a,a).", "f:1:1: error: a special predicate");
    expect_error("p('a).\nq('b').", "f:1:3: error: this quote is not closed");
    expect_error("p(‘a’).", "f:1:3: error: expected a constant, but found the character U+2018");
    expect_error("p(caf\xe9).", "f:1:6: error: byte 0xE9 is not UTF-8");
    expect_error("<{2}> p.", "f:1:2: error: data holds only plain values");
    expect_error("1e999 p.", "f:1:1: error: this number is too large");
    expect_error("[] p.", "f:1:2: error: expected a number");
    expect_error("[[1,2],[3]] p.", "f:1:8: error: this row is not as long");
    expect_error("[2,2| 0,2: 1] p.", "f:1:9: error: this index must be a whole number from 0 to 1");
    expect_error("[2| 0:-1] p.", "f:1:6: error: ':-' is a neck");
    expect_error("[1.5|] p.", "f:1:2: error: a sparse value starts with");
    expect_error("[99999,99999|] p.", "f:1:2: error: a value may have at most");
}

Test(data_reader, refuses_what_is_past_its_limits) {
    g_autoptr(GString) wide = g_string_new("p(a");
    for (int i = 0; i < LRNN_MAX_ARITY; i++)
        g_string_append(wide, ",a");
    expect_error(g_string_append(wide, ").")->str, "f:1:131: error: an atom may have at most 64");
    g_autofree char *name = g_strnfill(LRNN_MAX_NAME_LENGTH + 1, 'x'), *text = g_strconcat(name, ".", NULL);
    expect_error(text, "f:1:1: error: a name may have at most");
}

Test(data_reader, tells_apart_more_vectors_than_it_remembers) {
    g_autoptr(GString) text = g_string_new(""), wanted = g_string_new("");
    for (int i = 0; i < 5000; i++) {
        g_string_append_printf(text, "[%d,1] p.\n", i * i % 701);
        g_string_append_printf(wanted, "2x1[%d 1] p;\n", i * i % 701);
    }
    expect_read(text->str, wanted->str);
    expect_error(g_string_append(text, "p. p q.")->str, "f:5001:6: error: ");
}

Test(data_reader, gives_a_statement_as_soon_as_it_has_arrived) {
    lrnn_heap heap = {0};
    text_source source = {.text = "p(a).\nq(b).\n", .length = 12, .step = 6, .fail_at = 6};
    lrnn_stream stream = {.heap = &heap, .source = {read_text, &source, "f", NULL}};
    lrnn_chunk chunk = {0};
    cr_assert(lrnn_next_chunk(&chunk, &heap, &stream, 1));
    cr_assert_eq(chunk.statements.count, 1);
    cr_assert_not(lrnn_next_chunk(&chunk, &heap, &stream, 1));
    cr_assert_eq(heap.error.status, LRNN_IO_ERROR);
    lrnn_chunk_free(&heap, &chunk);
    lrnn_stream_free(&stream);
}

Test(data_reader, reads_any_bytes_alike_however_they_arrive) {
    static const char *const pieces[] = {"p", "q(", "a",  "X", ")",  ",",  ".",     ".",      "1",   "0.5",
                                         "-", " ",  "\n", ":", ":-", "<",  "=",     ">",      "[",   "]",
                                         "|", "'",  "\"", "%", "/",  "*",  "/*",    "*/",     "e",   "+",
                                         "←", "é",  "",   "(", "p.", "p,", "p(a).", "\u00A0", "\xe2"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new("");
        for (int left = g_rand_int_range(random, 1, 10); left > 0; left--) {
            const char *piece = pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))];
            g_string_append_len(text, piece, (gssize)MAX(strlen(piece), 1));
        }
        g_autofree char *slow = describe(text->str, text->len, 1), *fast = describe(text->str, text->len, SIZE_MAX);
        const size_t compared = strstr(fast, ": error: ") ? strcspn(fast, "\n") : SIZE_MAX;
        cr_assert_eq(strncmp(slow, fast, compared), 0, "round %d: %s\n%s\n%s", round, text->str, slow, fast);
    }
}

Test(data_reader, survives_every_failed_allocation) {
    const char *text = "1 q :- [1,2] p(a), [40| 3: 1] r, [[1,2],[3,4]] s.\n0 q :- [1,2] p(b).\n";
    for (size_t n = 0;; n++) {
        failing_allocator allocator = {.fail_at = n};
        lrnn_heap heap = failing_heap(&allocator);
        g_free(describe_source(&heap, &(text_source){.text = text, .length = strlen(text), .step = 9}));
        cr_assert_eq(heap.error.status, allocator.has_failed ? LRNN_NO_MEMORY : LRNN_OK);
        if (!allocator.has_failed)
            break;
    }
}

static void expect_rounding(const char *text) {
    double number;
    cr_assert_eq(*lrnn_scan_number(&number, text, NULL), '\0', "%s", text);
    const double wanted = g_ascii_strtod(text, NULL);
    cr_assert(number == wanted && !signbit(number) == !signbit(wanted), "%s gave %a", text, number);
}

Test(data_numbers, round_as_strtod_does) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int i = 0; i < 20000; i++) {
        char text[512];
        const double number =
            g_rand_double_range(random, -1, 1) * pow(10, g_rand_int_range(random, -320, 308) / (i % 20 + 1.0));
        g_snprintf(text, sizeof text, i % 3 ? "%.*g" : "%.*f", g_rand_int_range(random, 1, 25), number);
        expect_rounding(text);
    }
    expect_rounding("9007199254740993");
    expect_rounding("0e99999999999999999999");
    g_autofree char *zeros = g_strnfill(900, '0'), *above_tie = g_strconcat("9007199254740993.", zeros, "1", NULL);
    expect_rounding(above_tie);
}

static const char *nearest_of(const char *wanted, uint32_t arity) {
    static const char *const names[] = {"bond", "atom_type", "layer1", "p"};
    lrnn_nearest nearest = {.wanted = wanted, .wanted_arity = arity};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        lrnn_consider_name(&nearest, names[i], 1);
    return nearest.name ? nearest.name : "";
}

Test(nearest_name, suggests_only_likely_slips) {
    cr_expect_str_eq(nearest_of("bnod", 1), "bond");
    cr_expect_str_eq(nearest_of("atomType", 1), "atom_type");
    cr_expect_str_eq(nearest_of("P", 1), "p");
    cr_expect_str_eq(nearest_of("bond", 2), "bond");
    cr_expect_str_eq(nearest_of("bond", 1), "");
    cr_expect_str_eq(nearest_of("layer2", 1), "");
    cr_expect_str_eq(nearest_of("q", 1), "");
    cr_expect_str_eq(nearest_of("edge", 1), "");
}
