// Plans a run's peak memory, and cuts the batch into micro-batches that fit.
#pragma once

#include "core/train/setup/setup.h"

// Fills the setup's program, evaluators and memory, as `preferred` says if that fits. If it does
// not, `recompute: auto` recomputes, and only then `micro_batch_size: auto` takes smaller
// micro-batches. What cannot fit is an ERROR_CONFIG with both numbers.
bool memory_plan_fit(Setup *setup, MemoryChoice preferred, Error *error);
// Of the largest batch that any mode has.
int64_t memory_plan_batch_size(const Setup *setup);
