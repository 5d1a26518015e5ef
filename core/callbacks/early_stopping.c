// Ends the run when a logged value has stopped improving.
#include "core/base/log.h"
#include "core/callbacks/callbacks.h"
#include "core/callbacks/monitor.h"

typedef struct {
    MonitorFields watched;
    int64_t patience;
    double min_delta;
} EarlyStopping;

static const Field fields[] = {
    FIELD_INCLUDE(EarlyStopping, watched, monitor_fields),
    FIELD_INT(EarlyStopping, patience, 3,
              "stop when this many values in a row bring no improvement", .min = 0),
    FIELD_FLOAT(EarlyStopping, min_delta, 0, "a smaller gain is no improvement", .min = 0),
    {0},
};

typedef struct {
    Monitor monitor;
    int64_t waited;
} Memory;

static bool open_callback(Callback *callback, Progress *progress, Error *error) {
    const EarlyStopping *self = callback->instance->self;
    Memory *memory = callback->memory;
    MonitorFields watched = self->watched;
    if (!watched.monitor && !progress->usual_monitor)
        watched.monitor = "val/loss"; // which is refused if the run does not log it
    return monitor_start(&memory->monitor, watched, callback->instance, progress, error);
}

static bool end_step(Callback *callback, Progress *progress, Error *error) {
    const EarlyStopping *self = callback->instance->self;
    Memory *memory = callback->memory;
    if (monitor_improves(&memory->monitor, progress, self->min_delta)) {
        memory->waited = 0;
    } else if (monitor_sees(&memory->monitor, progress) && ++memory->waited >= self->patience &&
               progress->step < progress->total_steps) {
        log_info("stopping early at step %lld: %s has not improved since step %lld",
                 (long long)progress->step, memory->monitor.best.key,
                 (long long)memory->monitor.best.step);
        progress->stop = true;
    }
    return true;
}

static void sync(Callback *callback, Progress *progress, State state) {
    Memory *memory = callback->memory;
    state_int(monitor_sync(&memory->monitor, state), "waited", &memory->waited);
}

const CallbackType early_stopping_callback = {
    COMPONENT("early_stopping", EarlyStopping, fields, "ends the run when a value stops improving"),
    .memory_size = sizeof(Memory),
    .open = open_callback,
    .on[EVENT_STEP_END] = end_step,
    .sync = sync,
};
