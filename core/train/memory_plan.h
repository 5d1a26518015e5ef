// Plans a run's peak memory, and cuts the batch into micro-batches that fit.
#pragma once

#include "core/train/setup.h"

typedef struct {
    int64_t micro_batch_size;
    bool recompute;
} MemoryChoice;

// Fills the setup's step, evaluator and memory, as `preferred` says if that fits. If it does not,
// `recompute: auto` recomputes, and only then `micro_batch_size: auto` takes smaller micro-batches.
// What cannot fit is an ERROR_CONFIG with both numbers.
bool memory_plan_fit(Setup *setup, MemoryChoice preferred, Error *error);
