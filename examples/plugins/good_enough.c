// A callback: it finishes the run once a logged value has been high enough several times in a row.
#include "kiln.h"

typedef struct {
    const char *monitor;
    double threshold;
    int64_t times;
} GoodEnough;

static const KilnField fields[] = {
    KILN_STRING(GoodEnough, monitor, "val/accuracy", "the logged value"),
    KILN_FLOAT(GoodEnough, threshold, REQUIRED, "that it must reach"),
    KILN_INT(GoodEnough, times, 2, "in a row", .min = 1),
    {0},
};

static bool on_event(const void *self, void *state, KilnProgress *progress, KilnError *error) {
    const GoodEnough *callback = self;
    int64_t *streak = state;
    double value = kiln_logged(progress, callback->monitor);
    if (progress->event != KILN_EVENT_STEP_END || isnan(value)) return true;
    *streak = value >= callback->threshold ? *streak + 1 : 0;
    progress->stop = *streak >= callback->times;
    if (progress->stop) kiln_print("%s is %.4g, which is good enough", callback->monitor, value);
    return true;
}

static const KilnCallback good_enough = {
    KILN_COMPONENT("good_enough", GoodEnough, fields, "ends the run when a value is high enough"),
    .state_size = sizeof(int64_t),
    .on_event = on_event,
};

KILN_PLUGIN(plugin) {
    kiln_add_callback(plugin, &good_enough);
}
