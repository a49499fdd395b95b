/* Uses two predictors of tests/cli/test_predictor.py as an embedding program would. Its argument names the check. */
#define _POSIX_C_SOURCE 200809L
#include "mol.h"
#include "other.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, ROUNDS = 50, CHAIN = 40 };

#define CHECK(condition) ((condition) ? (void)0 : fail_check(#condition, __LINE__))

static void fail_check(const char *condition, int line) {
    fprintf(stderr, "line %d: %s\n", line, condition);
    exit(EXIT_FAILURE);
}

typedef struct {
    size_t calls, fail_at; /* counted from 1 */
    size_t live, peak;
} test_heap;

static void *resize(void *user, void *block, size_t old_size, size_t new_size) {
    test_heap *heap = user;
    if (new_size > 0 && ++heap->calls == heap->fail_at)
        return NULL;
    heap->live += new_size - old_size;
    heap->peak = heap->live > heap->peak ? heap->live : heap->peak;
    if (new_size > 0)
        return realloc(block, new_size);
    free(block);
    return NULL;
}

/* A ring of atoms, half by calls and half as text. */
static mol_status predict_ring(mol_workspace *ws, int size) {
    mol_begin(ws);
    for (int i = 0; i < size; i++) {
        char atom[16], next[16], text[128];
        snprintf(atom, sizeof atom, "a%d", i);
        snprintf(next, sizeof next, "a%d", (i + 1) % size);
        mol_add_feature(ws, atom, (const double[]){i % 3, 0.5});
        snprintf(text, sizeof text, "bond(%s,%s), 0.25 charge(%s).", atom, next, atom);
        mol_read_facts(ws, text);
    }
    mol_ask_q(ws);
    mol_read_queries(ws, "h(X), reach(a0,a1).");
    return mol_predict(ws);
}

static double ring_value(int size) {
    mol_workspace *ws = mol_new(NULL);
    CHECK(predict_ring(ws, size) == MOL_SUCCESS && mol_is_derivable(ws, 0));
    const double value = mol_value(ws, 0)[0];
    mol_free(ws);
    return value;
}

static void print_answers(const mol_workspace *ws) {
    for (size_t i = 0; i < mol_answer_count(ws); i++) {
        printf("%s", mol_atom(ws, i));
        for (size_t k = 0; k < mol_value_size(ws, i); k++)
            printf("\t%.9g", mol_value(ws, i)[k]);
        putchar('\n');
    }
}

static void print_values(void) {
    mol_workspace *ws = mol_new(NULL);
    other_workspace *second = other_new(NULL);
    setlocale(LC_ALL, "");
    mol_add_feature(ws, "a0", (const double[]){1, 0.5});
    mol_read_facts(ws, "[0.25,-1] feature('Never seen'). bond('Never seen',a0).");
    mol_give_charge(ws, "a0", -0.5);
    mol_add_charge(ws, "Never seen");
    mol_add_bond(ws, "a0", "Never seen");
    mol_ask_q(ws);
    mol_ask_h(ws, NULL);
    mol_ask_h(ws, "absent");
    other_give_a(second, 3);
    other_ask_q(second);
    CHECK(mol_predict(ws) == MOL_SUCCESS && other_predict(second) == OTHER_SUCCESS);
    CHECK(mol_is_derivable(ws, 2) && !mol_is_derivable(ws, 3) && !mol_value(ws, 4) && !*mol_message(ws));
    CHECK(other_value(second, 0)[0] == 0.1 * 3);
    setlocale(LC_ALL, "C");
    print_answers(ws);
    mol_free(ws);
    other_free(second);
}

static void expect_refusal(mol_workspace *ws, mol_status status, const char *cause) {
    CHECK(status == MOL_BAD_INPUT && mol_ask_q(ws) == status && mol_predict(ws) == status);
    CHECK(strstr(mol_message(ws), cause) && mol_answer_count(ws) == 0);
    CHECK(mol_begin(ws) == MOL_SUCCESS && !*mol_message(ws));
}

static void check_refusals(void) {
    mol_workspace *ws = mol_new(NULL);
    expect_refusal(ws, mol_read_facts(ws, "bond(a,b),\n  bond(a b)."), "<facts>:2:10: error:");
    expect_refusal(ws, mol_read_facts(ws, "feature(a)."), "a vector of 2");
    expect_refusal(ws, mol_read_facts(ws, "1 q :- bond(a,b)."), "label");
    expect_refusal(ws, mol_read_facts(ws, NULL), "NULL");
    expect_refusal(ws, mol_read_queries(ws, "qq."), "<queries>:1:1: error: the template has no 'qq/0'");
    expect_refusal(ws, mol_give_charge(ws, "a", NAN), "finite");
    expect_refusal(ws, mol_give_charge(ws, "a", 1e39), "range of a float");
    expect_refusal(ws, mol_add_feature(ws, "a", NULL), "needs 2");
    expect_refusal(ws, mol_add_bond(ws, "a", NULL), "a name");
    expect_refusal(ws, mol_add(ws, 1000, NULL, NULL), "no predicate");
    expect_refusal(ws, mol_predict(ws), "no query");
    mol_set_type(ws, "a", "atom");
    expect_refusal(ws, mol_set_type(ws, "a", "bond"), "two types");
    CHECK(predict_ring(ws, 3) == MOL_SUCCESS && mol_value(ws, 0)[0] == ring_value(3));
    expect_refusal(ws, mol_add_charge(ws, "a"), "begin another");
    mol_free(ws);
}

/* After the failure, the same workspace must still give the right answer. */
static void check_failing_allocations(void) {
    const double expected = ring_value(CHAIN);
    for (size_t n = 1;; n++) {
        test_heap heap = {.fail_at = n};
        mol_workspace *ws = mol_new(&(mol_options){.resize = resize, .user = &heap});
        const mol_status status = ws ? predict_ring(ws, CHAIN) : MOL_NO_MEMORY;
        const bool has_failed = heap.calls >= n;
        CHECK(status == (has_failed ? MOL_NO_MEMORY : MOL_SUCCESS));
        heap.fail_at = 0;
        CHECK(!ws || (predict_ring(ws, CHAIN) == MOL_SUCCESS && mol_value(ws, 0)[0] == expected));
        mol_free(ws);
        CHECK(heap.live == 0);
        if (!has_failed) {
            printf("%zu\n", n - 1);
            return;
        }
    }
}

static void check_reuse(void) {
    test_heap heap = {0};
    mol_workspace *ws = mol_new(&(mol_options){.resize = resize, .user = &heap});
    size_t warm_calls = 0;
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(predict_ring(ws, CHAIN) == MOL_SUCCESS && predict_ring(ws, 3) == MOL_SUCCESS);
        warm_calls = round == 0 ? heap.calls : warm_calls;
    }
    CHECK(warm_calls > 0 && heap.calls == warm_calls);
    mol_free(ws);
}

static void check_limit(void) {
    const size_t limit = 256 << 10;
    test_heap heap = {0};
    CHECK(!mol_new(&(mol_options){resize, &heap, 100, 0}));
    mol_workspace *ws = mol_new(&(mol_options){resize, &heap, limit, 0});
    CHECK(predict_ring(ws, 3) == MOL_SUCCESS);
    CHECK(predict_ring(ws, 100 * CHAIN) == MOL_NO_MEMORY && strstr(mol_message(ws), "memory limit"));
    CHECK(predict_ring(ws, 3) == MOL_SUCCESS && mol_value(ws, 0)[0] == ring_value(3));
    mol_free(ws);
    CHECK(heap.peak <= limit && heap.live == 0);
}

static void *predict_rings(void *expected) {
    mol_workspace *ws = mol_new(NULL);
    for (int size = 0; size < CHAIN / 2; size++)
        CHECK(predict_ring(ws, size + 2) == MOL_SUCCESS && mol_value(ws, 0)[0] == ((const double *)expected)[size]);
    mol_free(ws);
    return NULL;
}

static void check_threads(void) {
    double expected[CHAIN / 2];
    for (int size = 0; size < CHAIN / 2; size++)
        expected[size] = ring_value(size + 2);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, predict_rings, expected) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*run)(void);
    } checks[] = {{"values", print_values}, {"refusals", check_refusals}, {"allocations", check_failing_allocations},
                  {"reuse", check_reuse},   {"limit", check_limit},       {"threads", check_threads}};
    for (size_t i = 0; count == 2 && i < sizeof checks / sizeof *checks; i++) {
        if (strcmp(checks[i].name, arguments[1]) == 0) {
            checks[i].run();
            return EXIT_SUCCESS;
        }
    }
    return EXIT_FAILURE;
}
