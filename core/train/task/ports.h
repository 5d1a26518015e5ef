// The inputs and outputs that a model has beside `input` and `pred`.
#pragma once

#include "core/train/task/task.h"

// The keys `input/NAME` and `target/NAME` that a config mentions, for a dataset to supply.
StringList ports_wanted(Arena *arena, const Value *config);
// What a model's last layer needs for a field of numbers, under that loss, which may be NULL.
HeadSize ports_numbers_size(const SampleField *field, const Instance *loss);
void ports_size_model(Model *model, HeadSize size);
// Before the first model is built: sizes each head for the target that a loss holds it to, or else
// for `target/NAME`.
void ports_size_heads(Task *task);
// Once it has been: adds the fields of the data that it reads to `Task.inputs`.
void ports_add_inputs(Task *task);

// The names of the task's outputs; none if `pred` is the only one.
StringList ports_outputs(const Task *task);
// Whether that one is also `pred`.
bool ports_is_pred(const TaskPass *pass, const char *name);
// One of those, as it is exported: in the units of its target, unless it has stayed logits.
Tensor ports_output(TaskPass *pass, const char *name);
// Sets `post_processed/NAME` for each that is not `pred` itself: for logits that is the class, or
// the probability of yes, beside `post_processed/NAME_prob`.
void ports_interpret(TaskPass *pass);
