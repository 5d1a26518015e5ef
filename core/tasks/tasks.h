// The built-in tasks.
#pragma once

#include "core/train/task/task.h"

extern const void *const builtin_tasks[];
// Other tasks build on these.
extern const TaskType classification_task, language_model_task;
