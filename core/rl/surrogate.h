// The terms that tasks with rollouts add to their loss.
#pragma once

#include "core/train/task/task.h"

#define CHOICE_KEY "rollout/choice"
#define LOG_PROB_KEY "rollout/log_prob" // under the policy as it was when the rollout was made
#define ADVANTAGE_KEY "rollout/advantage"
#define VALUE_KEY "rollout/value"
#define RETURN_KEY "rollout/return"
#define REFERENCE_KEY "rollout/reference_log_prob"
#define MASK_KEY "rollout/mask" // if the batch has it, only the items where it is 1 count

// A term whose weight, or some other field, comes from the task's field `setting`.
void surrogate_add_term(TaskPass *pass, const char *name, const char *loss, const char *setting,
                        double weight);
// From `pred/log_prob`: the term `policy`, and the measures `approx_kl` and `clip_fraction`. `high`
// is 0 for the same as `low`.
void surrogate_add_policy(TaskPass *pass, double low, double high);
// Fails if the config has metrics, which nothing would report.
bool surrogate_refuse_metrics(const Task *task, Error *error);
