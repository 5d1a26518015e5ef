// The built-in tasks.
#pragma once

#include "core/train/task.h"

extern const void *const builtin_tasks[];
// Other tasks of text build on it.
extern const TaskType language_model_task;
