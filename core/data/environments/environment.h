// Environments: what a policy acts in. A dataset of this sort opens into a world, which makes sets
// of environments that step together.
//
// Its signature has the observation, as `input` or several `input/KEY`, and then `action`. With
// demonstrations, `target` follows: the next few actions.
#pragma once

#include "core/data/dataset.h"

// The struct of each such dataset begins with this.
typedef struct {
    int64_t num_envs;
    int64_t max_episode_steps;     // 0: the environment's own
    int64_t episodes[SPLIT_COUNT]; // that are played to measure a policy
    const char *demonstrations;
} WorldFields;

extern const Field world_fields[];

// A truncated episode has only run out of time: what would have followed still has its value.
typedef enum { EPISODE_GOES_ON, EPISODE_TERMINATED, EPISODE_TRUNCATED } Ending;

// What a step did in one environment.
typedef struct {
    double reward;
    Ending ending;
    double success;     // of an episode that has ended: 1, 0, or NaN if that is not told
    bool restarts_late; // its next step ignores the action, and only begins the next episode
} Effect;

// When an episode ends, the next begins by itself.
typedef struct Environments Environments;
struct Environments {
    int64_t count;
    // For each field of the observation, [count, ...]: what is seen now, and what was seen last in
    // an episode that has just been truncated.
    Array seen[MAX_SAMPLE_FIELDS], last_seen[MAX_SAMPLE_FIELDS];
    Effect *effects; // of each one's latest step
    // All that there is to save, `seen` included. Those that have none run elsewhere, and cannot
    // be left out of a step.
    ArrayList state;

    // Begins new episodes, which `key` decides.
    bool (*reset)(Environments *environments, uint64_t key, Error *error);
    // actions: float32 [count, ...], within their bounds. An environment that is lost fails with
    // ERROR_STOPPED. A failure leaves `state` as it was.
    bool (*step)(Environments *environments, Array actions, const bool *takes_part, Error *error);
    // Optional: writes what an expert would do now.
    void (*advise)(const Environments *environments, Array actions);
};

struct World {
    const WorldFields *fields;
    const Signature *signature;
    bool is_elsewhere; // in another process, so that more environments cost more than memory
    // Those of a trial are apart from those that are trained in.
    Environments *(*make)(const World *world, Arena *arena, int64_t count, bool for_trial);
};

// The fields that come before `action`.
int observation_count(const Signature *signature);
// A field's name in files and in exported models, which is without `input/`.
const char *observation_key(const SampleField *field);
// Allocates what all environments have.
Environments environments_new(Arena *arena, const Signature *signature, int64_t count);
// For the `open` of such a dataset, once it has set the signature.
bool world_open(Dataset *dataset, World *world, int64_t expert_episodes, Error *error);
