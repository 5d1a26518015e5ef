// A built-in environment is a few functions of a state, which is a row of doubles. This makes a
// world of them.
#pragma once

#include "core/data/environments/environment.h"

typedef struct {
    Signature signature;
    int state_size;
    int64_t max_episode_steps;
    // `self` is the dataset's struct. The state is zeroed, and `key` is for its random numbers.
    void (*start)(const void *self, double *state, uint64_t key, Error *error);
    Effect (*step)(const void *self, double *state, const float *action, Error *error);
    // Writes each field of the observation.
    void (*observe)(const void *self, const double *state, void *const *fields, Error *error);
    void (*advise)(const double *state, float *action); // optional
    bool tells_success;
    // Only then may those three set `error`. Each step is then made so that it can be undone.
    bool can_fail;
} Simulator;

// For a dataset's `open`.
bool simulator_open(Dataset *dataset, const Simulator *simulator, int64_t expert_episodes,
                    Error *error);

// A number between the two, for `start`.
double draw_between(uint64_t key, uint64_t index, double low, double high);

static inline double clamp(double x, double low, double high) {
    return x < low ? low : x > high ? high : x;
}

// The `low` and `high` of a field.
#define BOUNDS(...) ((const double[]){__VA_ARGS__})
// The field of an action that is one of `count`, from 0.
#define DISCRETE_ACTION(count) \
    { "action", DTYPE_I32, .low = BOUNDS(0), .high = BOUNDS((count)-1) }
