// The one-cycle policy: the rate rises and falls, and the momentum does the opposite.
#include "core/optim/scheduler.h"

typedef struct {
    double max_lr;
    int64_t total_steps;
    double pct_start;
    enum { ANNEAL_COS, ANNEAL_LINEAR } anneal_strategy;
    bool cycle_momentum;
    double base_momentum, max_momentum, div_factor, final_div_factor;
    bool three_phase;
} OneCycle;

static const Field fields[] = {
    FIELD_FLOAT(OneCycle, max_lr, auto, "the highest rate; auto is the optimizer's", .min = 0,
                .unset = NAN),
    FIELD_INT(OneCycle, total_steps, auto, "the cycle's length; auto is the run's", .min = 1),
    FIELD_FLOAT(OneCycle, pct_start, 0.3, "the share in which the rate rises", .min = 0, .max = 1),
    FIELD_CHOICE(OneCycle, anneal_strategy, "cos", "each phase's curve", WORDS("cos", "linear")),
    FIELD_BOOL(OneCycle, cycle_momentum, true, "whether to set the momentum, or the first beta"),
    FIELD_FLOAT(OneCycle, base_momentum, 0.85, "the momentum at the peak", .min = 0, .below = 1),
    FIELD_FLOAT(OneCycle, max_momentum, 0.95, "the momentum at both ends", .min = 0, .below = 1),
    FIELD_FLOAT(OneCycle, div_factor, 25, "the highest rate over the first", .above = 0),
    FIELD_FLOAT(OneCycle, final_div_factor, 1e4, "the first rate over the last", .above = 0),
    FIELD_BOOL(OneCycle, three_phase, false, "whether to fall as it rose, and then fall further"),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    return ((const OneCycle *)instance->self)->cycle_momentum ||
           instance_refuse(instance, (const char *[]){"base_momentum", "max_momentum", NULL},
                           "cycle_momentum is false", error);
}

static void start(const void *self, Schedule *schedule) {
    const OneCycle *cycle = self;
    schedule->cycles_momentum = cycle->cycle_momentum;
    schedule->ignores_lr = !isnan(cycle->max_lr);
}

typedef struct {
    double step;
    Rates rates;
} Corner;

static Rates between(const OneCycle *cycle, Corner from, Corner to, double step) {
    double done = step < to.step ? (step - from.step) / (to.step - from.step) : 1;
    if (cycle->anneal_strategy == ANNEAL_COS) done = (1 - cos(M_PI * done)) / 2;
    return (Rates){(1 - done) * from.rates.lr + done * to.rates.lr,
                   (1 - done) * from.rates.momentum + done * to.rates.momentum};
}

static Rates at(const void *self, const Schedule *schedule, int64_t step) {
    const OneCycle *cycle = self;
    double span = schedule_span(schedule, cycle->total_steps, INTERVAL_STEP);
    double highest = isnan(cycle->max_lr) ? schedule->lr : cycle->max_lr;
    Corner first = {0, {highest / cycle->div_factor, cycle->max_momentum}};
    Corner peak = {cycle->pct_start * span - 1, {highest, cycle->base_momentum}};
    Corner back = cycle->three_phase ? (Corner){2 * peak.step, first.rates} : peak;
    Corner last = {span - 1, {first.rates.lr / cycle->final_div_factor, cycle->max_momentum}};

    double now = schedule_elapsed(schedule, step);
    if (now <= peak.step) return between(cycle, first, peak, now);
    if (now <= back.step) return between(cycle, peak, back, now);
    return between(cycle, back, last, now);
}

const SchedulerType one_cycle_scheduler = {
    COMPONENT("one_cycle", OneCycle, fields, "rises to max_lr, then falls far below the start",
              .torch_name = "torch.optim.lr_scheduler.OneCycleLR", .check = check),
    .at = at,
    .start = start,
};
