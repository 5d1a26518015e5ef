// Random inputs that a model takes, for verifying its export.
#pragma once

#include "core/train/task/task.h"

// For one of the task's inputs, which must outlive the result. If `raw`, in the data's own units.
Init example_of(const SampleField *field, const Task *task, bool raw);
