// Follows one logged value and remembers its best: what ranking checkpoints and stopping early
// share.
#pragma once

#include "core/train/callback.h"

typedef enum { MODE_AUTO = -1, MODE_MIN, MODE_MAX } MonitorMode;

typedef struct {
    const char *monitor;
    MonitorMode mode;
} MonitorFields;

// For FIELD_INCLUDE.
extern const Field monitor_fields[];

typedef struct {
    Best best; // its key is NULL if the config names none and the task has no usual one
} Monitor;

bool monitor_start(Monitor *monitor, MonitorFields fields, const Instance *instance,
                   const Progress *progress, Error *error);
// Whether this step logged the value.
bool monitor_sees(const Monitor *monitor, const Progress *progress);
// If it did, and it is better than the best by more than `margin`, makes it the best.
bool monitor_improves(Monitor *monitor, const Progress *progress, double margin);
// Returns the part of `state` that belongs to this key and mode: under another, all starts afresh.
State monitor_sync(Monitor *monitor, State state);
