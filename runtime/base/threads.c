/* One pool serves all callers: each borrows idle threads from it for the length of a call. A training step may take
 * only microseconds, so a thread spins for a while before it sleeps. It ends after a second without work, so that a
 * program with many models loaded keeps no threads for those that it has finished with. */
#define _GNU_SOURCE /* sched_getaffinity */
#define _DARWIN_C_SOURCE

#include "base/threads.h"

#include "base/machine.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { BUSY_SPINS = 1000, IDLE_SECONDS = 1, CACHE_LINE = 64 };
#define YIELDING_SECONDS 1e-3

typedef struct pool_thread {
    _Alignas(CACHE_LINE) atomic_bool has_work; /* raised by the borrower and lowered by the claimant, under the lock */
    atomic_bool is_claimed;                    /* the work is: by the thread, or by its borrower who takes it back */
    lrnn_thread_work *work;
    void *user;
    uint32_t number;
    bool is_running; /* under the lock */
    pthread_mutex_t lock;
    pthread_cond_t changed;

    _Alignas(CACHE_LINE) atomic_bool is_borrowed;
    bool is_initialised;      /* its lock and its condition */
    struct pool_thread *next; /* of the same borrower */
} pool_thread;

static pool_thread pool[LRNN_MOST_THREADS];

/* The threads that are doing a share of some call, callers included; and whether this one is among them. */
static atomic_uint at_work;
static _Thread_local bool is_at_work;

static void do_share(lrnn_thread_work *work, void *user, uint32_t number) {
    const bool is_outermost = !is_at_work;
    is_at_work = true;
    at_work += is_outermost;
    work(user, number);
    at_work -= is_outermost;
    is_at_work = !is_outermost;
}

/* ---- Waiting ---- */

static void relax(void) {
#if defined __x86_64__ || defined __i386__
    __builtin_ia32_pause();
#elif defined __aarch64__
    __asm__ volatile("yield");
#endif
}

/* False if it has not happened soon. Yielding lets the other side run where threads outnumber processors. */
static bool spin_until(const pool_thread *thread, bool has_work) {
    for (int spin = 0; spin < BUSY_SPINS; spin++) {
        if (atomic_load(&thread->has_work) == has_work)
            return true;
        relax();
    }
    for (const double end = lrnn_now() + YIELDING_SECONDS; lrnn_now() < end; sched_yield())
        if (atomic_load(&thread->has_work) == has_work)
            return true;
    return false;
}

/* False if none came, and the thread is to end. */
static bool await_work(pool_thread *thread) {
    if (spin_until(thread, true))
        return true;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += IDLE_SECONDS;
    pthread_mutex_lock(&thread->lock);
    for (int late = 0; !thread->has_work && !late;)
        late = pthread_cond_timedwait(&thread->changed, &thread->lock, &deadline);
    const bool goes_on = atomic_load(&thread->has_work);
    thread->is_running = goes_on;
    pthread_mutex_unlock(&thread->lock);
    return goes_on;
}

static void await_end_of_work(pool_thread *thread) {
    if (spin_until(thread, false))
        return;
    pthread_mutex_lock(&thread->lock);
    while (thread->has_work)
        pthread_cond_wait(&thread->changed, &thread->lock);
    pthread_mutex_unlock(&thread->lock);
}

static void lower_work(pool_thread *thread) {
    pthread_mutex_lock(&thread->lock);
    thread->has_work = false;
    pthread_cond_broadcast(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
}

static void *serve(void *self) {
    pool_thread *thread = self;
    fesetenv(FE_DFL_ENV); /* its creator may have been flushing denormals */
    while (await_work(thread)) {
        if (atomic_exchange(&thread->is_claimed, true))
            continue;
        do_share(thread->work, thread->user, thread->number);
        lower_work(thread);
    }
    return NULL;
}

/* ---- Borrowing ---- */

/* Only the thread that forked lives on in the child. */
static void forget_threads(void) {
    at_work = is_at_work;
    for (pool_thread *thread = pool; thread < pool + LRNN_MOST_THREADS; thread++)
        if (thread->is_borrowed || thread->is_initialised)
            *thread = (pool_thread){0};
}

static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_threads);
}

/* The first that is free, from `thread` on; or NULL. */
static pool_thread *borrow(pool_thread *thread) {
    while (thread < pool + LRNN_MOST_THREADS && atomic_exchange(&thread->is_borrowed, true))
        thread++;
    if (thread == pool + LRNN_MOST_THREADS)
        return NULL;
    if (!thread->is_initialised) {
        thread->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        thread->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
        thread->is_initialised = true;
    }
    return thread;
}

/* False, with the thread given back, if it cannot be started. */
static bool assign(pool_thread *thread, lrnn_thread_work *work, void *user, uint32_t number) {
    pthread_t id;
    pthread_mutex_lock(&thread->lock);
    thread->work = work;
    thread->user = user;
    thread->number = number;
    thread->is_claimed = false;
    if (!thread->is_running && pthread_create(&id, NULL, serve, thread) == 0) {
        pthread_detach(id);
        thread->is_running = true;
    }
    const bool is_assigned = thread->is_running;
    thread->has_work = is_assigned;
    pthread_cond_broadcast(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
    if (!is_assigned)
        thread->is_borrowed = false;
    return is_assigned;
}

void lrnn_run_threads(uint32_t count, lrnn_thread_work *work, void *user) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (count > 1)
        pthread_once(&once, watch_for_forks);
    pool_thread *borrowed = NULL;
    uint32_t number = 1;
    for (; number < count; number++) {
        pool_thread *thread = borrow(borrowed ? borrowed + 1 : pool);
        if (!thread || !assign(thread, work, user, number))
            break;
        thread->next = borrowed;
        borrowed = thread;
    }
    if (count > 1)
        do_share(work, user, 0);
    else if (count > 0)
        work(user, 0);
    for (; number < count; number++)
        work(user, number);
    while (borrowed) {
        pool_thread *thread = borrowed;
        if (atomic_exchange(&thread->is_claimed, true)) {
            await_end_of_work(thread);
        } else { /* on a busy machine it could be milliseconds before the thread starts */
            lower_work(thread);
            do_share(work, user, thread->number);
        }
        borrowed = thread->next;
        thread->is_borrowed = false;
    }
}

/* ---- Loops ---- */

typedef struct {
    lrnn_item_work *work;
    void *user;
    uint32_t count, turn;
    atomic_uint_fast64_t next;
    pthread_mutex_t lock; /* of the failure */
    const lrnn_error *failure;
    uint64_t failed_item;
} parallel_loop;

/* Items are handed out in order, so all before a failure have been taken, and none after it need be. */
static void take_turns(void *user, uint32_t thread) {
    parallel_loop *loop = user;
    for (uint64_t first; (first = atomic_fetch_add(&loop->next, loop->turn)) < loop->count;) {
        const uint64_t end = first + loop->turn < loop->count ? first + loop->turn : loop->count;
        const lrnn_error *failure = loop->work(loop->user, thread, (uint32_t)first, (uint32_t)end);
        if (!failure)
            continue;
        loop->next = loop->count;
        pthread_mutex_lock(&loop->lock);
        if (!loop->failure || first < loop->failed_item) {
            loop->failure = failure;
            loop->failed_item = first;
        }
        pthread_mutex_unlock(&loop->lock);
    }
}

bool lrnn_parallel_for(lrnn_error *error, uint32_t count, uint32_t turn, uint32_t threads, lrnn_item_work *work,
                       void *user) {
    parallel_loop loop = {.work = work, .user = user, .count = count, .turn = turn, .lock = PTHREAD_MUTEX_INITIALIZER};
    const uint32_t turns = count / turn + (count % turn > 0);
    lrnn_run_threads(threads < turns ? threads : turns, take_turns, &loop);
    if (loop.failure && error->status == LRNN_OK)
        *error = *loop.failure;
    return !loop.failure;
}

/* ---- How many ---- */

uint32_t lrnn_spare_threads(uint32_t most) {
    const uint32_t others = at_work - is_at_work;
    return others < most ? most - others : 1;
}

static long allowed_processors(void) {
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}

uint32_t lrnn_default_threads(void) {
    const char *asked = getenv("OMP_NUM_THREADS");
    long count = asked ? strtol(asked, NULL, 10) : 0;
    if (count < 1) {
        const long quota = (long)lrnn_processor_quota("");
        count = allowed_processors();
        count = quota && quota < count ? quota : count;
    }
    return count < 1 ? 1 : count > LRNN_MOST_THREADS ? LRNN_MOST_THREADS : (uint32_t)count;
}
