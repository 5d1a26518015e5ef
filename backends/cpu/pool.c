// Each thread starts on its own share of a job's parts, so that it finds its data in its own cache,
// and then takes over the parts that others have not started. A thread that sleeps, has lost its
// core or has a slower one then holds little up.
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
    atomic_bool called, asleep;
    Pool *pool;
    pthread_t thread;
    char padding[CACHE_LINES]; // keeps one worker's spinning off the next one's flags
} Worker;

struct Pool {
    Worker *workers; // the first is the caller, which has no thread
    int started;
    atomic_bool *pending; // by part
    pthread_mutex_t lock;
    pthread_cond_t wake;
    atomic_bool closing;
    char padding[CACHE_LINES];
    PoolTask *task;
    void *context;
    atomic_int parts, unfinished;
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

static _Thread_local int this_thread;

int pool_thread(void) {
    return this_thread;
}

// A worker may come so late that the next job has begun, so the job is read only after the claim.
static void run_if_pending(Pool *pool, int part) {
    atomic_bool *pending = &pool->pending[part];
    if (!atomic_load(pending) || !atomic_exchange(pending, false)) return;
    pool->task(pool->context, part, atomic_load(&pool->parts));
    atomic_fetch_sub(&pool->unfinished, 1);
}

static void run_parts(Pool *pool) {
    int parts = atomic_load(&pool->parts), threads = (int)min_i64(pool->started, parts);
    if (this_thread >= threads) return;
    Range own = share_of(parts, this_thread, threads);
    for (int64_t part = own.first; part < own.end; part++)
        run_if_pending(pool, (int)part);
    if (this_thread > 0 && parts == threads) return;
    for (int back = 1; back < parts; back++)
        run_if_pending(pool, (int)(own.first + parts - back) % parts);
}

static bool is_wanted(Worker *worker) {
    return atomic_load(&worker->called) || atomic_load(&worker->pool->closing);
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
    this_thread = (int)(worker - pool->workers);
    denormals_flush();
    while (!atomic_load(&pool->closing)) {
        wait_until_wanted(worker);
        if (atomic_exchange(&worker->called, false)) run_parts(pool);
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
    pool->pending = NEW_ARRAY(arena, atomic_bool, threads * PARTS_PER_THREAD);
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
    atomic_store(&pool->parts, parts);
    atomic_store(&pool->unfinished, parts);
    for (int part = 0; part < parts; part++)
        atomic_store_explicit(&pool->pending[part], true, memory_order_release);
    bool any_asleep = false;
    for (int thread = 1; thread < min_i64(pool->started, parts); thread++) {
        atomic_store(&pool->workers[thread].called, true);
        any_asleep |= atomic_load(&pool->workers[thread].asleep);
    }
    if (any_asleep) wake_all(pool);
    run_parts(pool);
    for (unsigned spins = 1; atomic_load(&pool->unfinished); spins++) {
        relax();
        if (spins % SPINS_PER_LOOK == 0) sched_yield();
    }
}
