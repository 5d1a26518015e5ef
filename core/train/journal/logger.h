// Loggers show a run elsewhere: in TensorBoard, in W&B, on a page. Each follows the run's folder,
// on a thread of its own, and reads the journal from there (reader.h). So none can hold up a step
// or fail a run, one that is switched on late gets the whole history, and what a service has not
// taken waits on disk.
#pragma once

#include "core/registry/registry.h"

#include <stdatomic.h>

typedef struct {
    const Instance *instance;
    Arena *arena; // its thread's own; lasts until the logger has ended
    void *memory; // zeroed, of the type's `memory_size`
    const char *folder;
    bool is_last;              // the run has ended, and summary.json has its results
    const atomic_bool *cancel; // once this is set, `catch_up` ends soon

    // Set by `catch_up`.
    double pause;      // seconds until the next call, also after a failure; it starts at 1
    double final_wait; // seconds for which a last call that fails is repeated, and may take
} Logger;

typedef struct {
    Component component;
    size_t memory_size;
    // Passes on what the folder has gained. It is called at once, after each pause, and at the end.
    // In the first call the journal may be shorter than an earlier process left it. A failure is
    // warned of, unless the call before failed too.
    bool (*catch_up)(Logger *logger, Error *error);
} LoggerType;

extern const Kind logger_kind;

typedef struct Loggers Loggers;

Loggers *loggers_start(InstanceList instances, const char *folder);
// Waits for the last call of each, and frees them. Returns whether all have caught up. Takes NULL.
bool loggers_finish(Loggers *loggers);
