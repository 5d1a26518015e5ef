// A diffusion policy (Chi et al. 2023): an encoder of the observation, and a head that takes the
// noise out of a chunk of actions. Running the model runs the encoder; a policy then runs the head
// as often as it needs.
#pragma once

#include "core/nn/layer.h"

typedef struct {
    const Instance *encoder;
    int64_t horizon, action_steps;
    int denoising_steps;
    int64_t width, depth;
} DiffusionPolicy;

// NULL if the model is of another sort, or is NULL.
const DiffusionPolicy *diffusion_policy_of(const Instance *model);
// The clean actions that it guesses from `noisy`, [batch, levels, features], which has the levels
// of noise from `first_level` down. `encoded` is the model's output.
Tensor diffusion_policy_denoise(const DiffusionPolicy *self, Scope scope, Tensor encoded,
                                Tensor noisy, int first_level);
