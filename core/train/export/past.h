// A language model with a cache of keys and values that its user holds.
#pragma once

#include "core/onnx/export.h"
#include "core/train/task/task.h"

// Fails unless the task's model can have one, and adds the axes batch, sequence and past.
bool past_add_axes(const Task *task, OnnxExport *export, Error *error);
// As OnnxExport.build, for those axes.
void past_build(const Task *task, OnnxGraph *model, const int64_t *sizes);
