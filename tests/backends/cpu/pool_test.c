#include "backends/cpu/pool.h"
#include "tests/support/test.h"

#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 5 };

static void count_run(void *context, int part, int parts) {
    ((int *)context)[part] += parts;
}

TEST(each_part_of_each_job_runs_exactly_once) {
    Pool *pool = pool_new(test_arena, THREADS, test_error);
    for (int job = 0; job < 20000; job++) {
        int runs[THREADS] = {0}, parts = 1 + job % THREADS;
        pool_run(pool, parts, count_run, runs);
        for (int part = 0; part < THREADS; part++)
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
