// Plans a run's peak memory, and cuts the batch into micro-batches that fit.
#pragma once

#include "core/train/setup.h"

// Fills the setup's step, evaluator and memory, with micro-batches of `largest` samples if that
// fits. If it does not, `micro_batch_size: auto` takes smaller ones. What cannot fit is an
// ERROR_CONFIG with both numbers.
bool memory_plan_fit(Setup *setup, int64_t largest, Error *error);
