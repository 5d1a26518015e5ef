// Lists the built-in tasks.
#include "core/tasks/tasks.h"

// clang-format off
#define TASKS(X) \
    X(classification) X(regression) X(segmentation) X(autoencoder) X(masked_autoencoder) X(gan) \
    X(diffusion) X(language_model) X(ppo) X(behavior_cloning) X(grpo) X(graph)
// clang-format on

#define DECLARE(name) extern const TaskType name##_task;
#define ADDRESS(name) &name##_task,

TASKS(DECLARE)

const void *const builtin_tasks[] = {TASKS(ADDRESS) NULL};
