// Lowers the rate when a validation value stops improving.
#include "core/base/log.h"
#include "core/optim/scheduler.h"

typedef struct {
    const char *monitor;
    enum { MODE_MIN, MODE_MAX } mode;
    double factor;
    int64_t patience;
    double threshold;
    enum { RELATIVE, ABSOLUTE } threshold_mode;
    int64_t cooldown;
    double min_lr, eps;
} Plateau;

static const Field fields[] = {
    FIELD_STRING(Plateau, monitor, "val/loss", "the logged value to watch"),
    FIELD_CHOICE(Plateau, mode, "min", "which way is better", WORDS("min", "max")),
    FIELD_FLOAT(Plateau, factor, 0.1, "the factor of each drop", .min = 0, .below = 1),
    FIELD_INT(Plateau, patience, 10, "validations that may pass without a gain", .min = 0),
    FIELD_FLOAT(Plateau, threshold, 1e-4, "the least gain that counts", .min = 0),
    FIELD_CHOICE(Plateau, threshold_mode, "rel", "whether that is a share of the best value",
                 WORDS("rel", "abs")),
    FIELD_INT(Plateau, cooldown, 0, "validations to wait after a drop", .min = 0),
    FIELD_FLOAT(Plateau, min_lr, 0, "the lowest rate", .min = 0),
    FIELD_FLOAT(Plateau, eps, 1e-8, "the smallest drop that is made", .min = 0),
    {0},
};

// The state holds a scale rather than a rate, so that a run can resume with another `lr`.
enum { SCALE, BEST, BAD_VALIDATIONS, COOLDOWN };

static void start(const void *self, Schedule *schedule) {
    const Plateau *plateau = self;
    schedule->monitor = plateau->monitor;
    schedule->maximises = plateau->mode == MODE_MAX;
    schedule->state[SCALE] = 1;
    schedule->state[BEST] = plateau->mode == MODE_MIN ? INFINITY : -INFINITY;
}

static Rates at(const void *self, const Schedule *schedule, int64_t step) {
    return (Rates){schedule->lr * schedule->state[SCALE]};
}

static bool is_gain(const Plateau *plateau, double value, double best) {
    double margin = plateau->mode == MODE_MIN ? -plateau->threshold : plateau->threshold;
    double bar = plateau->threshold_mode == RELATIVE ? best * (1 + margin) : best + margin;
    return plateau->mode == MODE_MIN ? value < bar : value > bar;
}

static void observe(const void *self, Schedule *schedule, double value) {
    const Plateau *plateau = self;
    double *state = schedule->state;
    state[BAD_VALIDATIONS]++;
    if (is_gain(plateau, value, state[BEST])) {
        state[BEST] = value;
        state[BAD_VALIDATIONS] = 0;
    }
    if (state[COOLDOWN] > 0) {
        state[COOLDOWN]--;
        state[BAD_VALIDATIONS] = 0;
    }
    if (state[BAD_VALIDATIONS] <= (double)plateau->patience) return;

    state[COOLDOWN] = (double)plateau->cooldown;
    state[BAD_VALIDATIONS] = 0;
    double lr = schedule->lr * state[SCALE], lower = fmax(lr * plateau->factor, plateau->min_lr);
    if (lr - lower > plateau->eps) {
        state[SCALE] = lower / schedule->lr;
        log_info("%s has stopped improving: the rate drops to %g", plateau->monitor, lower);
    }
}

const SchedulerType reduce_on_plateau_scheduler = {
    COMPONENT("reduce_on_plateau", Plateau, fields, "drops the rate when a value stops improving",
              .torch_name = "torch.optim.lr_scheduler.ReduceLROnPlateau"),
    .at = at,
    .start = start,
    .observe = observe,
    .state_names = {"scale", "best", "bad_validations", "cooldown"},
};
