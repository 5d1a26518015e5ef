// The built-in tasks.
#pragma once

#include "core/train/task.h"

extern const void *const builtin_tasks[];
