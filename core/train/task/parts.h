// `load_parts`: sub-models that start from the weights of other runs.
#pragma once

#include "core/train/task/task.h"

// Writes into the config the checkpoint that each RUN means now.
bool parts_pin(Arena *arena, const Registry *registry, const ConfigRequest *request, Config *config,
               Error *error);
// Into the task's first model, after any load_checkpoint_path.
bool parts_load(const Task *task, Device *device, Error *error);
