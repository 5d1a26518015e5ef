// For tasks whose `pred` estimates numbers. Under a loss that fits a distribution, the model's
// output is `pred/distribution`; `pred` is then its point estimate, between `pred/lower` and
// `pred/upper`.
#pragma once

#include "core/train/task/task.h"

// In `setup`: sizes the first model for the target, and adds the metrics that suit it.
bool estimate_set_up(Task *task, const SampleField *target, Error *error);
// Sets those keys from the model's output.
void estimate_set(TaskPass *pass, Tensor output);
// For TaskType.interpret.
void estimate_interpret(TaskPass *pass);
