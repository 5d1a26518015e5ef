// PPO's rollouts: so many turns in each environment, with their advantages by generalised advantage
// estimation (Schulman et al. 2016).
#pragma once

#include "core/rl/policy.h"

typedef struct {
    int64_t total_timesteps, n_steps, n_epochs;
    double gamma, gae_lambda;
    bool normalize_rewards;
} ExperienceFields;

extern const Field experience_fields[];

// Sets the task's `batch`.
void experience_declare(Task *task, const Policy *policy);
// `assess` sets `pred/log_prob` and `pred/value`.
Rollouts *experience_open(const Task *task, const Dataset *dataset, const Policy *policy,
                          ExperienceFields fields, void (*assess)(TaskPass *pass), Error *error);
