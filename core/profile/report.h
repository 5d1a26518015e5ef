// A recording as figures per step: by stage, by layer, by kernel and by instruction.
// docs/profiling.md describes the keys.
#pragma once

#include "core/formats/json.h"
#include "core/profile/recording.h"

typedef struct {
    const char *device;
    double peak_flops; // per second; 0 if unknown
    int64_t planned_bytes, peak_bytes;
    StringList layers; // the paths in the model's order; others follow as they ran
} ReportFacts;

// The arena owns the result.
json_t *report_build(Arena *arena, const Recording *recording, ReportFacts facts);
