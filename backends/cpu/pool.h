// The threads that kernels run on. The caller is one of them.
#pragma once

#include "core/base/arena.h"
#include "core/base/error.h"

typedef struct Pool Pool;

enum { PARTS_PER_THREAD = 6 };

// One of the `parts` pieces of a job. What it computes must depend on `part` alone, never on the
// thread that runs it or on when, so that results repeat.
typedef void PoolTask(void *context, int part, int parts);

// Its threads end with the arena.
Pool *pool_new(Arena *arena, int threads, Error *error);
// Runs all the parts, at most PARTS_PER_THREAD for each thread, and waits for them.
void pool_run(Pool *pool, int parts, PoolTask *task, void *context);
// Within a task, which of the pool's threads runs it, from 0: for memory that it uses in passing.
int pool_thread(void);

typedef struct {
    int64_t first, end;
} Range;

// A part's even share of `count` items.
static inline Range share_of(int64_t count, int64_t part, int64_t parts) {
    return (Range){count * part / parts, count * (part + 1) / parts};
}

// Denormal floats are many times slower than others, so kernels treat them as zero. The pool's own
// threads always do; these switch the calling thread, and back.
uint64_t denormals_flush(void);
void denormals_restore(uint64_t saved);
