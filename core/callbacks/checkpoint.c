// Asks for checkpoints: at intervals, and on each new best. The trainer itself saves when it stops.
#include "core/callbacks/callbacks.h"
#include "core/callbacks/monitor.h"

typedef struct {
    int64_t every_steps, every_epochs;
    double every_minutes;
    int keep;
    MonitorFields ranking;
} CheckpointFields;

static const Field fields[] = {
    FIELD_INT(CheckpointFields, every_steps, null, "steps between checkpoints", .min = 1),
    FIELD_INT(CheckpointFields, every_epochs, null, "epochs between checkpoints", .min = 1),
    FIELD_FLOAT(CheckpointFields, every_minutes, 10, "the longest time between checkpoints",
                .above = 0, .nullable = true),
    FIELD_INT(CheckpointFields, keep, 2, "how many of the newest step-N.ckpt files stay", .min = 2),
    FIELD_INCLUDE(CheckpointFields, ranking, monitor_fields),
    {0},
};

typedef struct {
    Monitor monitor;
    double saved_at; // in the run's seconds; NaN until this process's first step
} Memory;

static bool open_callback(Callback *callback, Progress *progress, Error *error) {
    const CheckpointFields *self = callback->instance->self;
    Memory *memory = callback->memory;
    memory->saved_at = NAN;
    progress->keep = (int)max_i64(progress->keep, self->keep);
    if (!monitor_start(&memory->monitor, self->ranking, callback->instance, progress, error))
        return false;
    Best own = memory->monitor.best, other = progress->best;
    if (own.key && other.key &&
        (!str_equal(own.key, other.key) || own.maximise != other.maximise)) {
        instance_fail(callback->instance, "monitor", error,
                      "there is one best.ckpt, and another callback picks it by the %s %s",
                      other.maximise ? "highest" : "lowest", other.key);
        return error_hint(error, "keep one: every run has callbacks.checkpoint, unless it is null");
    }
    if (own.key) progress->best = own;
    return true;
}

static bool end_step(Callback *callback, Progress *progress, Error *error) {
    const CheckpointFields *self = callback->instance->self;
    Memory *memory = callback->memory;
    if (monitor_improves(&memory->monitor, progress, 0)) {
        progress->best = memory->monitor.best;
        progress->save = true;
    }
    progress->save |=
        progress_is_at(progress, self->every_steps, self->every_epochs) ||
        (self->every_minutes && progress->seconds - memory->saved_at >= 60 * self->every_minutes);
    if (progress->save || isnan(memory->saved_at)) memory->saved_at = progress->seconds;
    return true;
}

static void sync(Callback *callback, Progress *progress, State state) {
    Memory *memory = callback->memory;
    monitor_sync(&memory->monitor, state);
    if (memory->monitor.best.key) progress->best = memory->monitor.best;
}

const CallbackType checkpoint_callback = {
    COMPONENT("checkpoint", CheckpointFields, fields, "saves at intervals and on each new best"),
    .memory_size = sizeof(Memory),
    .open = open_callback,
    .on[EVENT_STEP_END] = end_step,
    .sync = sync,
};
