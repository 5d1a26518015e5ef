// GRPO's rollouts: a group of answers to each of a few problems. An answer's advantage is how far
// its reward lies above its group's mean.
#pragma once

#include "core/train/task/task.h"

typedef struct {
    InstanceList rewards;
    int64_t num_generations, steps_per_generation, n_epochs;
    bool scale_rewards;
} GroupFields;

extern const Field group_fields[];

// Sets the task's `batch`: rows of `input` and `target` that hold a prompt and an answer, and a
// mask of the answer's tokens.
void groups_declare(Task *task, bool has_reference);
// `assess` sets `pred/log_prob`. `reference` has twins of the model's weights, or is NULL.
Rollouts *groups_open(const Task *task, const Dataset *dataset, GroupFields fields,
                      void (*assess)(TaskPass *pass), const Store *reference, Error *error);
