#include "backends/cpu/pool.h"
#include "tests/support/test.h"

#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 5, MOST_PARTS = THREADS * PARTS_PER_THREAD };

static void count_run(void *context, int part, int parts) {
    ((int *)context)[part] += parts;
}

TEST(each_part_of_each_job_runs_exactly_once) {
    Pool *pool = pool_new(test_arena, THREADS, test_error);
    for (int job = 0; job < 20000; job++) {
        int runs[MOST_PARTS] = {0}, parts = 1 + job % MOST_PARTS;
        pool_run(pool, parts, count_run, runs);
        for (int part = 0; part < MOST_PARTS; part++)
            if (runs[part] != (part < parts ? parts : 0))
                ck_abort_msg("job %d, part %d", job, part);
    }
}

static void meet(void *context, int part, int parts) {
    atomic_int *arrived = context;
    atomic_fetch_add(arrived, 1);
    while (atomic_load(arrived) < parts)
        sched_yield();
}

TEST(the_parts_of_a_job_run_side_by_side) {
    atomic_int arrived = 0;
    pool_run(pool_new(test_arena, THREADS, test_error), THREADS, meet, &arrived);
    ck_assert_int_eq(arrived, THREADS);
}

// Part 0 is the caller's first, and does not end before all the others have.
static void stall(void *context, int part, int parts) {
    atomic_int *done = context;
    while (part == 0 && atomic_load(done) < parts - 1)
        sched_yield();
    atomic_fetch_add(done, 1);
}

TEST(other_threads_take_over_the_parts_of_a_slow_one) {
    atomic_int done = 0;
    pool_run(pool_new(test_arena, 2, test_error), 2 * PARTS_PER_THREAD, stall, &done);
    ck_assert_int_eq(done, 2 * PARTS_PER_THREAD);
}

TEST(denormals_are_zero_until_the_mode_is_restored) {
    volatile float smallest = 0x1p-126F, denormal = 0x1p-130F;
    uint64_t saved = denormals_flush();
    volatile float as_result = smallest / 2, as_operand = denormal * 1024;
    denormals_restore(saved);
    ck_assert(as_result == 0 && as_operand == 0);
    ck_assert(smallest / 2 > 0);
}
