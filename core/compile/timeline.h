// What a device ran, and when: the profiler's raw material.
#pragma once

#include "core/compile/schedule.h"

enum { ALL_THREADS = -1 };

// One run of an instruction, by all of the device's threads together or by one of them alone. An
// instruction that is run in pieces has a span for each.
typedef struct {
    const Instruction *instruction; // lives as long as its plan
    int thread;                     // from 0, or ALL_THREADS
    double share;                   // of the instruction's work, up to 1
    double began, ended;            // by system_seconds
} Span;

typedef struct Timeline {
    Arena *arena;
    LIST(Span) spans;
} Timeline;
