// Follows the `profiler` settings through a run: records the steps that the schedule names, and
// saves a report and a trace as each cycle ends. It only watches, so nothing in it fails a run.
//
// The schedule counts the steps of this process, since it is a process that needs warming up. A
// resumed run starts it again.
#pragma once

#include "core/train/setup/setup.h"

#define RUN_PROFILES "profiler"

typedef struct Profiler Profiler;

// Sees each report; see core/profile/report.h.
typedef void ProfileSink(void *context, json_t *report);

// NULL if the profiler is off, or no step is left. The functions below accept that, and do nothing.
// `sink` may be NULL.
Profiler *profiler_open(const Setup *setup, const char *run_folder, ProfileSink *sink,
                        void *context);

// In each step: before it asks for its batch, once it has that, and when it is done.
void profiler_begin_step(Profiler *profiler);
void profiler_note_batch(Profiler *profiler, int64_t samples);
// Returns the seconds that it spent on a report.
double profiler_end_step(Profiler *profiler);

// Reports the whole steps of a cycle that the run's end has cut short.
void profiler_close(Profiler *profiler);
