// Turns the fields of an observation into what a model takes.
//
// Pictures are uint8, [H, W] or with their channels first or last. They become the model's input,
// as [C, H, W] from 0 to 1. All numbers become one vector, discrete ones by a 1 for their value;
// that is the input if there is no picture, unless a lone array keeps its shape. What is not the
// input goes under STATE_KEY and TEXT_KEY.
#pragma once

#include "core/train/task/task.h"

// Sets the task's inputs: the observation as the environment gives it.
void observation_declare(Task *task);
// Returns the model's input. If it `normalizes`, floats go by buffers of the model in `scope`.
Tensor observation_read(TaskPass *pass, Scope scope, bool normalizes);
// Fails in the graph if the model, which has been built, has left a part unread.
void observation_check_read(const TaskPass *pass, const Model *model, const Build *build);
// Takes a split's observations into those buffers, if the model has them.
bool observation_measure(const Task *task, Device *device, const Split *split, Error *error);
// In YAML: Stable-Baselines3's network for such an observation.
const char *observation_usual_model(Arena *arena, const Signature *signature);
