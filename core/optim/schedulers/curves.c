// Rates that move in every step: exponential, linear, cosine, and stable with a decay.
#include "core/optim/scheduler.h"

typedef struct {
    double gamma;
    Interval interval;
} Exponential;

static const Field exponential_fields[] = {
    FIELD_FLOAT(Exponential, gamma, REQUIRED, "the factor over one interval", .above = 0),
    FIELD_INTERVAL(Exponential),
    {0},
};

static Rates exponential_at(const void *self, const Schedule *schedule, int64_t step) {
    const Exponential *curve = self;
    double intervals =
        schedule_elapsed(schedule, step) / schedule_interval_steps(schedule, curve->interval);
    return (Rates){schedule->lr * pow(curve->gamma, intervals)};
}

const SchedulerType exponential_scheduler = {
    COMPONENT("exponential", Exponential, exponential_fields, "lr * gamma^intervals",
              .torch_name = "torch.optim.lr_scheduler.ExponentialLR"),
    .at = exponential_at,
};

typedef struct {
    double start_factor, end_factor;
    int64_t total_iters;
    Interval interval;
} Line;

static const Field linear_fields[] = {
    FIELD_FLOAT(Line, start_factor, 0.3333333333333333, "the first factor of the rate", .min = 0),
    FIELD_FLOAT(Line, end_factor, 1.0, "the last factor", .min = 0),
    FIELD_INT(Line, total_iters, auto, "the length of the line; auto is the run's", .min = 1),
    FIELD_INTERVAL(Line),
    {0},
};

static Rates linear_at(const void *self, const Schedule *schedule, int64_t step) {
    const Line *line = self;
    double span = schedule_span(schedule, line->total_iters, line->interval);
    double done = fmin(schedule_elapsed(schedule, step) / span, 1);
    return (Rates){schedule->lr * ((1 - done) * line->start_factor + done * line->end_factor)};
}

const SchedulerType linear_scheduler = {
    COMPONENT("linear", Line, linear_fields, "a line from lr * start_factor to lr * end_factor",
              .torch_name = "torch.optim.lr_scheduler.LinearLR"),
    .at = linear_at,
};

typedef struct {
    int64_t T_max;
    double eta_min;
    Interval interval;
} Cosine;

static const Field cosine_fields[] = {
    FIELD_INT(Cosine, T_max, auto, "the length of the descent; auto is the run's", .min = 1),
    FIELD_FLOAT(Cosine, eta_min, 0, "the lowest rate", .min = 0),
    FIELD_INTERVAL(Cosine),
    {0},
};

// Past T_max the rate rises again, as in PyTorch.
static Rates cosine_at(const void *self, const Schedule *schedule, int64_t step) {
    const Cosine *curve = self;
    double span = schedule_span(schedule, curve->T_max, curve->interval);
    double height = (1 + cos(M_PI * schedule_elapsed(schedule, step) / span)) / 2;
    return (Rates){curve->eta_min + (schedule->lr - curve->eta_min) * height};
}

const SchedulerType cosine_annealing_scheduler = {
    COMPONENT("cosine_annealing", Cosine, cosine_fields, "half a cosine from lr down to eta_min",
              .torch_name = "torch.optim.lr_scheduler.CosineAnnealingLR"),
    .at = cosine_at,
};

typedef struct {
    double decay_fraction, min_lr_ratio;
    enum { LINEAR, COSINE, SQRT } decay_type;
} Trapezoid;

static const Field trapezoid_fields[] = {
    FIELD_FLOAT(Trapezoid, decay_fraction, 0.2, "the share of the run, at its end, that decays",
                .above = 0, .max = 1),
    FIELD_FLOAT(Trapezoid, min_lr_ratio, 0, "the last factor of the rate", .min = 0, .max = 1),
    FIELD_CHOICE(Trapezoid, decay_type, "linear", "the way down",
                 WORDS("linear", "cosine", "1-sqrt")),
    {0},
};

static Rates trapezoid_at(const void *self, const Schedule *schedule, int64_t step) {
    const Trapezoid *curve = self;
    double length = fmin(curve->decay_fraction * (double)schedule->steps,
                         schedule_span(schedule, 0, INTERVAL_STEP));
    double done = fmin(fmax(1 - (double)(schedule->steps - step) / length, 0), 1);
    double height = curve->decay_type == LINEAR   ? 1 - done
                    : curve->decay_type == COSINE ? (1 + cos(M_PI * done)) / 2
                                                  : 1 - sqrt(done);
    return (Rates){schedule->lr * (curve->min_lr_ratio + (1 - curve->min_lr_ratio) * height)};
}

const SchedulerType warmup_stable_decay_scheduler = {
    COMPONENT("warmup_stable_decay", Trapezoid, trapezoid_fields,
              "lr for most of the run, and then down"),
    .at = trapezoid_at,
};
