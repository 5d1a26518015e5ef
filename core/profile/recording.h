// Some consecutive training steps, as they ran. report.h sums them up, and trace.h draws them.
#pragma once

#include "core/compile/device.h"

// The times are by system_seconds.
typedef struct {
    int64_t number; // from 1
    int64_t samples;
    double began, fed, ended; // it waits for its batch until `fed`
} RecordedStep;

typedef struct {
    Timeline *timeline;       // for device_record; its spans are in any order
    int threads;              // of the device
    LIST(RecordedStep) steps; // in order; a report or a trace needs at least one
    int kept_spans;           // the number that belong to those steps
} Recording;

Recording *recording_new(Arena *arena, int threads);
// The spans that have come since the last step become this one's, or are dropped.
void recording_keep(Recording *recording, RecordedStep step);
void recording_discard(Recording *recording);
// Drops all, and keeps the memory for the next steps.
void recording_clear(Recording *recording);
