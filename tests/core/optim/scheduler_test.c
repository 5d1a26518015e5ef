// Rates over a run of four epochs of two steps.
#include "core/base/log.h"
#include "core/optim/optimizer.h"
#include "core/optim/scheduler.h"
#include "tests/support/workbench.h"

enum { STEPS = 8 };

static Schedule start(const char *yaml) {
    Schedule schedule = {make_component(&scheduler_kind, yaml), 8, STEPS, 2};
    ASSERT_OK(schedule_start(&schedule, make_component(&optimizer_kind, "sgd"), test_error));
    return schedule;
}

static const struct {
    const char *scheduler;
    double rates[STEPS];
} cases[] = {
    {"constant", {8, 8, 8, 8, 8, 8, 8, 8}},
    {"{constant: {warmup_steps: 4}}", {2, 4, 6, 8, 8, 8, 8, 8}},
    {"{constant: {warmup_steps: 16}}", {0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4}},
    {"{step: {step_size: 2, gamma: 0.5}}", {8, 8, 8, 8, 4, 4, 4, 4}},
    {"{step: {step_size: 3, gamma: 0.5, interval: step}}", {8, 8, 8, 4, 4, 4, 2, 2}},
    {"{multi_step: {milestones: [3, 1], gamma: 0.5, warmup_steps: 2}}", {4, 8, 4, 4, 4, 4, 2, 2}},
    {"{exponential: {gamma: 0.25}}", {8, 4, 2, 1, 0.5, 0.25, 0.125, 0.0625}},
    {"{linear: {start_factor: 1, end_factor: 0}}", {8, 7, 6, 5, 4, 3, 2, 1}},
    {"{linear: {start_factor: 0.5, total_iters: 2}}", {4, 5, 6, 7, 8, 8, 8, 8}},
    {"{linear: {start_factor: 1, end_factor: 0, warmup_steps: 4}}", {2, 4, 6, 8, 8, 6, 4, 2}},
    {"{cosine_annealing: {warmup_steps: 5, eta_min: 4}}", {1.6, 3.2, 4.8, 6.4, 8, 8, 7, 5}},
    {"{cosine_annealing: {T_max: 3, interval: step}}", {8, 6, 2, 0, 2, 6, 8, 6}},
    {"{one_cycle: {pct_start: 0.5, div_factor: 4, final_div_factor: 1, anneal_strategy: linear}}",
     {2, 4, 6, 8, 6.5, 5, 3.5, 2}},
    {"{one_cycle: {pct_start: 0.125, total_steps: 8, max_lr: 7, final_div_factor: 1e30, "
     "anneal_strategy: linear}}",
     {7, 6, 5, 4, 3, 2, 1, 0}},
};

TEST_EACH(a_schedule_gives_these_rates, cases) {
    Schedule schedule = start(cases[_i].scheduler);
    for (int step = 0; step < STEPS; step++) {
        ck_assert_double_eq_tol(schedule_at(&schedule, step).lr, cases[_i].rates[step], 1e-12);
    }
}

static void collect(void *text, LogLevel level, const char *message) {
    text_append(text, message);
}

static const char *const warnings[][2] = {
    {"{constant: {warmup_steps: 9}}", "within its warm-up"},
    {"{constant: {warmup_steps: 8}}", NULL},
    {"{step: {step_size: 4}}", "count epochs"},
    {"{multi_step: {milestones: [4, 6]}}", "count epochs"},
    {"{multi_step: {milestones: [3, 6]}}", NULL},
};

TEST_EACH(a_schedule_that_the_run_is_too_short_for_gets_a_warning, warnings) {
    Text said = {.arena = test_arena};
    log_set_sink(collect, &said);
    start(warnings[_i][0]);
    log_set_sink(NULL, NULL);
    ck_assert(warnings[_i][1] ? strstr(text_string(&said), warnings[_i][1]) != NULL : !said.data);
}

TEST(one_cycle_lowers_the_momentum_as_the_rate_rises) {
    Schedule schedule = start("{one_cycle: {pct_start: 0.5}}");
    ck_assert(schedule.cycles_momentum && !schedule.ignores_lr);
    ck_assert_double_eq_tol(schedule_at(&schedule, 0).momentum, 0.95, 1e-12);
    ck_assert_double_eq_tol(schedule_at(&schedule, 3).momentum, 0.85, 1e-12);
    ck_assert_double_eq_tol(schedule_at(&schedule, 7).momentum, 0.95, 1e-12);
}

TEST(a_plateau_drops_the_rate_alike_when_its_state_is_saved_at_every_step) {
    const char *yaml = "{reduce_on_plateau: {factor: 0.5, patience: 1, cooldown: 1, min_lr: 3}}";
    const double losses[] = {5, 4, 4, NAN, 6, 6, 6, 1, 2, 2};
    const double rates[] = {8, 8, 8, 4, 4, 4, 3, 3, 3, 3};
    Schedule schedule = start(yaml);
    ck_assert_str_eq(schedule.monitor, "val/loss");
    for (int i = 0; i < COUNT_OF(losses); i++) {
        json_t *saved = json_own(test_arena, schedule_save(&schedule));
        schedule = start(yaml);
        schedule_restore(&schedule, saved);
        schedule_observe(&schedule, i + 1, losses[i]);
        ck_assert_double_eq_tol(schedule_at(&schedule, i + 1).lr, rates[i], 1e-12);
    }
}
