/* Debian has clingo's library without its header, so the few calls that we make are declared here. They are the same
 * from clingo 5.4 to 5.8. Each returns false on failure. */
#include "dataset/clingo.h"

#include "base/library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SOLVE_BY_YIELDING = 2, RESULT_IS_EXHAUSTED = 4 };

typedef void clingo_logger(int code, const char *message, void *user);

typedef struct {
    void (*version)(int *major, int *minor, int *revision);
    const char *(*error_message)(void);
    bool (*control_new)(const char *const *options, size_t count, clingo_logger *log, void *user,
                        unsigned most_messages, void **control);
    void (*control_free)(void *control);
    bool (*control_backend)(void *control, void **backend);
    bool (*backend_begin)(void *backend);
    bool (*backend_end)(void *backend);
    bool (*backend_add_atom)(void *backend, uint64_t *symbol, uint32_t *atom);
    bool (*backend_rule)(void *backend, bool is_choice, const uint32_t *head, size_t head_length, const int32_t *body,
                         size_t length);
    bool (*backend_weight_rule)(void *backend, bool is_choice, const uint32_t *head, size_t head_length, int32_t least,
                                const lrnn_weighted_literal *body, size_t length);
    bool (*control_solve)(void *control, unsigned mode, const int32_t *assumptions, size_t count,
                          bool (*notify)(unsigned type, void *event, void *user, bool *goes_on), void *user,
                          void **search);
    bool (*solve_handle_resume)(void *search);
    bool (*solve_handle_model)(void *search, const void **model);
    bool (*solve_handle_get)(void *search, unsigned *result);
    bool (*solve_handle_close)(void *search);
    bool (*model_is_true)(const void *model, int32_t literal, bool *result);
} clingo_calls;

struct lrnn_solver {
    lrnn_heap *heap;
    void *library;
    clingo_calls call;
    void *control, *backend, *search;
    const void *model;
};

/* ---- Loading ---- */

static void *open_library(void) {
    static const char *const names[] = {"libclingo.so.4", "libclingo.so.3", "libclingo.4.dylib"};
    const int mode = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE; /* the next example will want it again */
    const char *path = getenv("LRNN_CLINGO");
    if (path && *path)
        return dlopen(path, mode);
    void *library = NULL;
    for (size_t i = 0; i < 2 * sizeof names / sizeof *names && !library; i++) /* first those that are loaded already */
        library = dlopen(names[i % (sizeof names / sizeof *names)],
                         i < sizeof names / sizeof *names ? mode | RTLD_NOLOAD : mode);
    return library;
}

static bool find_calls(lrnn_solver *s) {
#define CALL(name) LRNN_CALL(clingo_calls, name, "clingo_" #name)
    static const lrnn_call calls[] = {CALL(version),
                                      CALL(error_message),
                                      CALL(control_new),
                                      CALL(control_free),
                                      CALL(control_backend),
                                      CALL(backend_begin),
                                      CALL(backend_end),
                                      CALL(backend_add_atom),
                                      CALL(backend_rule),
                                      CALL(backend_weight_rule),
                                      CALL(control_solve),
                                      CALL(solve_handle_resume),
                                      CALL(solve_handle_model),
                                      CALL(solve_handle_get),
                                      CALL(solve_handle_close),
                                      CALL(model_is_true),
                                      {0}};
#undef CALL
    if (lrnn_find_calls(&s->call, s->library, calls))
        return false;
    int major = 0, minor = 0, revision = 0;
    s->call.version(&major, &minor, &revision);
    return major == 5 && minor >= 4;
}

static bool load_clingo(lrnn_solver *s) {
    s->library = open_library();
    if (s->library && find_calls(s))
        return true;
    return lrnn_fail(&s->heap->error, LRNN_BAD_INPUT,
                     "answer sets need the library of clingo 5.4 or a later 5, which %s; install the package 'gringo' "
                     "(on macOS, 'clingo'), or set LRNN_CLINGO to the path of libclingo",
                     s->library ? "is not what was found" : "was not found");
}

/* ---- Solving ---- */

static bool is_ok(const lrnn_solver *s) {
    return s->heap->error.status == LRNN_OK;
}

static bool check(const lrnn_solver *s, bool has_worked) {
    const char *cause = has_worked ? NULL : s->call.error_message();
    return has_worked || lrnn_fail(&s->heap->error, LRNN_BAD_INPUT, "clingo has failed: %.500s", cause ? cause : "");
}

static void ignore_message(int code, const char *message, void *user) {
    (void)code, (void)message, (void)user;
}

lrnn_solver *lrnn_solver_new(lrnn_heap *heap, uint32_t most_conflicts) {
    lrnn_solver *s = lrnn_allocate(heap, sizeof *s);
    if (!s)
        return NULL;
    s->heap = heap;
    char limit[sizeof "--solve-limit=4294967295"];
    snprintf(limit, sizeof limit, "--solve-limit=%u", most_conflicts);
    const char *const options[] = {"--models=0", limit};
    if (load_clingo(s) && check(s, s->call.control_new(options, 2, ignore_message, NULL, 0, &s->control)) &&
        check(s, s->call.control_backend(s->control, &s->backend) && s->call.backend_begin(s->backend)))
        return s;
    lrnn_solver_free(s);
    return NULL;
}

void lrnn_solver_free(lrnn_solver *s) {
    if (!s)
        return;
    if (s->search)
        s->call.solve_handle_close(s->search);
    if (s->control)
        s->call.control_free(s->control);
    if (s->library)
        dlclose(s->library);
    lrnn_release(s->heap, s, sizeof *s);
}

int32_t lrnn_solver_atom(lrnn_solver *s) {
    uint32_t atom = 0;
    if (is_ok(s))
        check(s, s->call.backend_add_atom(s->backend, NULL, &atom));
    return (int32_t)atom;
}

void lrnn_solver_rule(lrnn_solver *s, int32_t head, const int32_t *body, size_t length) {
    if (is_ok(s))
        check(s, s->call.backend_rule(s->backend, false, &(uint32_t){(uint32_t)head}, head != 0, body, length));
}

void lrnn_solver_weight_rule(lrnn_solver *s, int32_t head, int32_t least, const lrnn_weighted_literal *body,
                             size_t length) {
    if (is_ok(s))
        check(s, s->call.backend_weight_rule(s->backend, false, &(uint32_t){(uint32_t)head}, 1, least, body, length));
}

bool lrnn_solver_next(lrnn_solver *s) {
    if (is_ok(s) && !s->search)
        check(s, s->call.backend_end(s->backend) &&
                     s->call.control_solve(s->control, SOLVE_BY_YIELDING, NULL, 0, NULL, NULL, &s->search));
    return is_ok(s) &&
           check(s, s->call.solve_handle_resume(s->search) && s->call.solve_handle_model(s->search, &s->model)) &&
           s->model;
}

bool lrnn_solver_holds(lrnn_solver *s, int32_t atom) {
    bool holds = false;
    return is_ok(s) && check(s, s->call.model_is_true(s->model, atom, &holds)) && holds;
}

bool lrnn_solver_is_exhausted(lrnn_solver *s) {
    unsigned result = 0;
    return is_ok(s) && check(s, s->call.solve_handle_get(s->search, &result)) && result & RESULT_IS_EXHAUSTED;
}
