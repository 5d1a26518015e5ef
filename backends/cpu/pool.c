// Worker i waits for part i of each job, so that it finds its data in its own cache. The caller
// takes over any part that has not started when its own is done: a worker that sleeps, or has lost
// its core, then holds nothing up.
#include "backends/cpu/pool.h"

#include "core/base/system.h"

#include <sched.h>
#include <stdatomic.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

// Longer than the gaps between the kernels and steps of a run; short enough to leave idle cores
// idle.
static const double SPIN_SECONDS = 500e-6;

enum { SPINS_PER_LOOK = 256, CACHE_LINES = 128 };

typedef struct {
    atomic_bool pending, asleep;
    Pool *pool;
    pthread_t thread;
    char padding[CACHE_LINES]; // keeps one worker's spinning off the next one's flags
} Worker;

struct Pool {
    Worker *workers; // by part; the first is the caller, which has no thread
    int started;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    atomic_bool closing;
    char padding[CACHE_LINES];
    PoolTask *task;
    void *context;
    int parts;
    atomic_int unfinished;
};

#if defined(__x86_64__)
uint64_t denormals_flush(void) {
    unsigned saved = _mm_getcsr();
    _mm_setcsr(saved | 0x8040); // flush to zero, and denormals are zero
    return saved;
}

void denormals_restore(uint64_t saved) {
    _mm_setcsr((unsigned)saved);
}

static void relax(void) {
    _mm_pause();
}
#elif defined(__aarch64__)
void denormals_restore(uint64_t saved) {
    __asm__ volatile("msr fpcr, %0" : : "r"(saved));
}

uint64_t denormals_flush(void) {
    uint64_t saved;
    __asm__ volatile("mrs %0, fpcr" : "=r"(saved));
    denormals_restore(saved | 1U << 24);
    return saved;
}

static void relax(void) {
    __asm__ volatile("yield");
}
#else
uint64_t denormals_flush(void) {
    return 0;
}

void denormals_restore(uint64_t saved) {
}

static void relax(void) {
}
#endif

static void run_if_pending(Pool *pool, int part) {
    atomic_bool *pending = &pool->workers[part].pending;
    if (!atomic_load(pending) || !atomic_exchange(pending, false)) return;
    pool->task(pool->context, part, pool->parts);
    atomic_fetch_sub(&pool->unfinished, 1);
}

static bool is_wanted(Worker *worker) {
    return atomic_load(&worker->pending) || atomic_load(&worker->pool->closing);
}

static void wait_until_wanted(Worker *worker) {
    Pool *pool = worker->pool;
    for (double deadline = system_seconds() + SPIN_SECONDS; system_seconds() < deadline;
         sched_yield()) {
        for (int i = 0; i < SPINS_PER_LOOK; i++) {
            if (is_wanted(worker)) return;
            relax();
        }
    }
    pthread_mutex_lock(&pool->lock);
    atomic_store(&worker->asleep, true);
    if (!is_wanted(worker)) pthread_cond_wait(&pool->wake, &pool->lock);
    atomic_store(&worker->asleep, false);
    pthread_mutex_unlock(&pool->lock);
}

static void *work(void *context) {
    Worker *worker = context;
    Pool *pool = worker->pool;
    denormals_flush();
    while (!atomic_load(&pool->closing)) {
        wait_until_wanted(worker);
        run_if_pending(pool, (int)(worker - pool->workers));
    }
    return NULL;
}

static void wake_all(Pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

static void close_pool(void *resource) {
    Pool *pool = resource;
    atomic_store(&pool->closing, true);
    wake_all(pool);
    for (int i = 1; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
}

Pool *pool_new(Arena *arena, int threads, Error *error) {
    Pool *pool = NEW(arena, Pool);
    pool->workers = NEW_ARRAY(arena, Worker, threads);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    arena_defer(arena, close_pool, pool);
    for (pool->started = 1; pool->started < threads; pool->started++) {
        Worker *worker = &pool->workers[pool->started];
        worker->pool = pool;
        if (!thread_start(&worker->thread, work, worker, error)) return NULL;
    }
    return pool;
}

void pool_run(Pool *pool, int parts, PoolTask *task, void *context) {
    if (parts == 1) {
        task(context, 0, 1);
        return;
    }
    pool->task = task;
    pool->context = context;
    pool->parts = parts;
    atomic_store(&pool->unfinished, parts - 1);
    bool any_asleep = false;
    for (int part = 1; part < parts; part++) {
        atomic_store(&pool->workers[part].pending, true);
        any_asleep |= atomic_load(&pool->workers[part].asleep);
    }
    if (any_asleep) wake_all(pool);
    task(context, 0, parts);
    for (int part = 1; part < parts; part++)
        run_if_pending(pool, part);
    for (unsigned spins = 1; atomic_load(&pool->unfinished); spins++) {
        relax();
        if (spins % SPINS_PER_LOOK == 0) sched_yield();
    }
}
