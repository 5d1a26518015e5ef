// Rates that stay level between drops: constant, step and multi-step.
#include "core/base/log.h"
#include "core/optim/scheduler.h"

static Rates constant_at(const void *self, const Schedule *schedule, int64_t step) {
    return (Rates){schedule->lr};
}

const SchedulerType constant_scheduler = {
    COMPONENT_WITHOUT_FIELDS("constant", "keeps the rate"),
    .at = constant_at,
};

typedef struct {
    int64_t step_size;
    IntList milestones;
    double gamma;
    Interval interval;
} Stairs;

static int64_t intervals_done(const Stairs *stairs, const Schedule *schedule, int64_t step) {
    return step / (int64_t)schedule_interval_steps(schedule, stairs->interval);
}

// Lengths that were meant as steps are the usual cause.
static void warn_if_level(const void *self, Schedule *schedule) {
    const Stairs *stairs = self;
    const SchedulerType *type = schedule->scheduler->type;
    if (stairs->interval == INTERVAL_STEP || stairs->gamma == 1 || schedule->lr == 0) return;
    if (type->at(self, schedule, schedule->steps - 1).lr != schedule->lr) return;
    log_warning("the run ends before the rate first drops: the scheduler's lengths count epochs, "
                "unless %s.interval=step",
                schedule->scheduler->path);
}

static const Field step_fields[] = {
    FIELD_INT(Stairs, step_size, REQUIRED, "the length between drops", .min = 1),
    FIELD_FLOAT(Stairs, gamma, 0.1, "the factor of each drop", .min = 0),
    FIELD_INTERVAL(Stairs),
    {0},
};

static Rates step_at(const void *self, const Schedule *schedule, int64_t step) {
    const Stairs *stairs = self;
    int64_t drops = intervals_done(stairs, schedule, step) / stairs->step_size;
    return (Rates){schedule->lr * pow(stairs->gamma, (double)drops)};
}

const SchedulerType step_scheduler = {
    COMPONENT("step", Stairs, step_fields, "drops the rate at even distances",
              .torch_name = "torch.optim.lr_scheduler.StepLR"),
    .at = step_at,
    .start = warn_if_level,
};

static const Field multi_step_fields[] = {
    FIELD_INTS(Stairs, milestones, REQUIRED, "the lengths after which the rate drops", .min = 0),
    FIELD_FLOAT(Stairs, gamma, 0.1, "the factor of each drop", .min = 0),
    FIELD_INTERVAL(Stairs),
    {0},
};

static Rates multi_step_at(const void *self, const Schedule *schedule, int64_t step) {
    const Stairs *stairs = self;
    int64_t done = intervals_done(stairs, schedule, step);
    int drops = 0;
    for (int i = 0; i < stairs->milestones.count; i++)
        drops += stairs->milestones.items[i] <= done;
    return (Rates){schedule->lr * pow(stairs->gamma, drops)};
}

const SchedulerType multi_step_scheduler = {
    COMPONENT("multi_step", Stairs, multi_step_fields, "drops the rate at each milestone",
              .torch_name = "torch.optim.lr_scheduler.MultiStepLR"),
    .at = multi_step_at,
    .start = warn_if_level,
};
