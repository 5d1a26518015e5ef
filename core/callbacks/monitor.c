// Compares a logged value with its best so far.
#include "core/callbacks/monitor.h"

const Field monitor_fields[] = {
    FIELD_STRING(MonitorFields, monitor, null,
                 "the logged value to follow; null is val/loss, or in RL the return or reward"),
    FIELD_CHOICE(MonitorFields, mode, auto, "which way is better; auto asks the metric",
                 WORDS("min", "max"), .unset = MODE_AUTO),
    {0},
};

bool monitor_start(Monitor *monitor, MonitorFields fields, const Instance *instance,
                   const Progress *progress, Error *error) {
    const char *key = fields.monitor ? fields.monitor : progress->usual_monitor;
    *monitor = (Monitor){.best.key = key};
    if (!key) return true;
    const Scalar *logged = progress_require_key(progress, key, instance, error);
    if (!logged) return false;
    monitor->best.maximise =
        fields.mode == MODE_AUTO ? logged->higher_is_better : fields.mode == MODE_MAX;
    return true;
}

bool monitor_sees(const Monitor *monitor, const Progress *progress) {
    return monitor->best.key && row_find(progress->row, monitor->best.key);
}

bool monitor_improves(Monitor *monitor, const Progress *progress, double margin) {
    if (!monitor_sees(monitor, progress)) return false;
    Best *best = &monitor->best;
    double value = row_find(progress->row, best->key)->value;
    double gain = monitor->best.maximise ? value - best->value : best->value - value;
    if (!isfinite(value) || (best->step && gain <= margin)) return false;
    best->value = value;
    best->step = progress->step;
    return true;
}

State monitor_sync(Monitor *monitor, State state) {
    if (!monitor->best.key) return state;
    state =
        state_child(state_child(state, monitor->best.key), monitor->best.maximise ? "max" : "min");
    state_number(state, "best", &monitor->best.value);
    state_int(state, "step", &monitor->best.step);
    return state;
}
