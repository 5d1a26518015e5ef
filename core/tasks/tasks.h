// The built-in tasks.
#pragma once

#include "core/train/task.h"

extern const TaskType classification_task, regression_task, segmentation_task, autoencoder_task,
    language_model_task;
extern const void *const builtin_tasks[];
