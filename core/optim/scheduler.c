// What all schedulers share: the warm-up, lengths, and saved state.
#include "core/optim/scheduler.h"

#include "core/base/log.h"
#include "core/optim/optimizer.h"

typedef struct {
    int64_t warmup_steps;
} Common;

static const Field common_fields[] = {
    FIELD_INT(Common, warmup_steps, 0, "steps over which the rate first rises from zero", .min = 0),
    {0},
};

const Kind scheduler_kind = {"scheduler", "how the learning rate moves", common_fields,
                             sizeof(Common)};

static int64_t warmup_steps(const Schedule *schedule) {
    const Common *common = schedule->scheduler->common;
    return common->warmup_steps;
}

bool schedule_start(Schedule *schedule, const Instance *optimizer, Error *error) {
    const Instance *scheduler = schedule->scheduler;
    const SchedulerType *type = scheduler->type;
    if (type->start) type->start(scheduler->self, schedule);
    if (warmup_steps(schedule) > schedule->steps) {
        log_warning("the run ends after %lld steps, within its warm-up of %lld; raise num_epochs "
                    "or max_steps",
                    (long long)schedule->steps, (long long)warmup_steps(schedule));
    }
    if (!schedule->cycles_momentum) return true;
    if (!optimizer_has_momentum(optimizer)) {
        instance_fail(scheduler, "cycle_momentum", error, "%s has no momentum to cycle",
                      optimizer->component->name);
        return error_hint(error, "set it to false");
    }
    if (instance_has(optimizer, "momentum") || instance_has(optimizer, "betas")) {
        log_warning("%s replaces the optimizer's momentum; %s.cycle_momentum=false keeps it",
                    type->component.name, scheduler->path);
    }
    return true;
}

Rates schedule_at(const Schedule *schedule, int64_t step) {
    const SchedulerType *type = schedule->scheduler->type;
    Rates rates = type->at(schedule->scheduler->self, schedule, step);
    int64_t warmup = warmup_steps(schedule);
    if (step < warmup) rates.lr *= (double)(step + 1) / (double)warmup;
    return rates;
}

void schedule_observe(Schedule *schedule, int64_t step, double value) {
    const SchedulerType *type = schedule->scheduler->type;
    if (type->observe && step >= warmup_steps(schedule)) {
        type->observe(schedule->scheduler->self, schedule, value);
    }
}

// What the state follows, as a new object; NULL if it follows nothing.
static json_t *watched(const Schedule *schedule) {
    if (!schedule->monitor) return NULL;
    return json_pack("{s:o, s:s}", "monitor", json_from_text(schedule->monitor), "mode",
                     schedule->maximises ? "max" : "min");
}

json_t *schedule_save(const Schedule *schedule) {
    const SchedulerType *type = schedule->scheduler->type;
    json_t *saved = json_object();
    if (schedule->monitor) json_object_set_new(saved, "watched", watched(schedule));
    for (int i = 0; i < SCHEDULE_STATE_SIZE && type->state_names[i]; i++) {
        json_object_set_new(saved, type->state_names[i], json_from_number(schedule->state[i]));
    }
    return saved;
}

void schedule_restore(Schedule *schedule, const json_t *saved) {
    const SchedulerType *type = schedule->scheduler->type;
    json_t *now = watched(schedule);
    bool differs = now && !json_equal(now, json_object_get(saved, "watched"));
    json_decref(now);
    if (differs) return;
    for (int i = 0; i < SCHEDULE_STATE_SIZE && type->state_names[i]; i++) {
        const json_t *value = json_object_get(saved, type->state_names[i]);
        if (json_is_number(value)) schedule->state[i] = json_number_value(value);
    }
}

double schedule_interval_steps(const Schedule *schedule, Interval interval) {
    return interval == INTERVAL_STEP ? 1 : (double)max_i64(schedule->steps_per_epoch, 1);
}

double schedule_elapsed(const Schedule *schedule, int64_t step) {
    return (double)max_i64(step - warmup_steps(schedule), 0);
}

double schedule_span(const Schedule *schedule, int64_t length, Interval interval) {
    double end = length ? (double)length * schedule_interval_steps(schedule, interval)
                        : (double)schedule->steps;
    return fmax(end - (double)warmup_steps(schedule), 1);
}
