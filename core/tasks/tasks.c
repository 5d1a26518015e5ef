// Lists the built-in tasks.
#include "core/tasks/tasks.h"

const void *const builtin_tasks[] = {
    &classification_task, &regression_task,     &segmentation_task,
    &autoencoder_task,    &language_model_task, NULL,
};
