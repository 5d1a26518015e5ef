// Schedules run on the host, and give the learning rate of each step.
//
//     Schedule schedule = {scheduler, .lr = 0.1, .steps = 900, .steps_per_epoch = 300};
//     if (!schedule_start(&schedule, optimizer, error)) return false;
//     double lr = schedule_at(&schedule, step).lr;
//
// A warm-up scales step s by (s + 1) / warmup_steps. Curves begin where it ends, and the lengths
// that a config gives count from the start of the run.
#pragma once

#include "core/formats/json.h"
#include "core/registry/registry.h"

extern const Kind scheduler_kind;
extern const void *const builtin_schedulers[];

enum { SCHEDULE_STATE_SIZE = 4 };

typedef struct {
    // Given by the caller.
    const Instance *scheduler;
    double lr;                      // see optimizer_lr
    int64_t steps, steps_per_epoch; // of the whole run

    // Set by schedule_start.
    bool cycles_momentum; // whether Rates.momentum is to replace the optimizer's
    bool ignores_lr;      // the scheduler has a rate of its own
    const char *monitor;  // the logged value that schedule_observe needs, or NULL
    bool maximises;       // a higher one is better
    double state[SCHEDULE_STATE_SIZE];
} Schedule;

typedef struct {
    double lr, momentum;
} Rates;

// Checks that the scheduler suits the optimizer, and sets its first state.
bool schedule_start(Schedule *schedule, const Instance *optimizer, Error *error);
// The rates of the step that follows `step` finished ones.
Rates schedule_at(const Schedule *schedule, int64_t step);
// Takes the monitored value of a validation, after `step` finished steps.
void schedule_observe(Schedule *schedule, int64_t step, double value);

// The state as a new JSON object, which is empty for most schedulers.
json_t *schedule_save(const Schedule *schedule);
// Follows schedule_start. State that was saved under another scheduler, monitor or mode stays
// fresh.
void schedule_restore(Schedule *schedule, const json_t *saved);

// For those who write schedulers.

typedef enum { INTERVAL_EPOCH, INTERVAL_STEP } Interval;

// The field that says what a scheduler's lengths count.
#define FIELD_INTERVAL(Struct) \
    FIELD_CHOICE(Struct, interval, "epoch", "what lengths count", WORDS("epoch", "step"))

// The steps in one interval.
double schedule_interval_steps(const Schedule *schedule, Interval interval);
// The steps from the end of the warm-up to `step`; 0 within it.
double schedule_elapsed(const Schedule *schedule, int64_t step);
// The steps from the end of the warm-up to `length` intervals, or to the run's end if that is 0.
// At least 1.
double schedule_span(const Schedule *schedule, int64_t length, Interval interval);

typedef struct {
    Component component;
    // The rates before the warm-up's scaling.
    Rates (*at)(const void *self, const Schedule *schedule, int64_t step);

    // Optional.
    void (*start)(const void *self, Schedule *schedule);
    void (*observe)(const void *self, Schedule *schedule, double value);
    const char *state_names[SCHEDULE_STATE_SIZE];
} SchedulerType;
