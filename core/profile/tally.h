// Sums a recording's spans by instruction.
#pragma once

#include "core/compile/timeline.h"
#include "core/profile/recording.h"

// Means per step. A span of one thread counts for its time divided by the device's threads, so the
// seconds of all instructions add up to no more than the step's.
typedef struct {
    double seconds, calls, flops, bytes_read, bytes_written;
} Work;

void work_add(Work *total, Work work);

typedef struct {
    const Instruction *instruction;
    const char *kernel, *shapes; // see describe.h
    Work work;
    const Span *spans; // the earliest first
    int span_count;
} Tally;

typedef LIST(Tally) TallyList;

// In the order in which the instructions first ran.
TallyList tally_instructions(Arena *arena, const Recording *recording);
