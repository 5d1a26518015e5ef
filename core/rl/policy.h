// A policy is a task's first model, seen as a distribution over actions. Its type follows from the
// environment's action and from the model.
#pragma once

#include "core/train/task/task.h"

// What the tasks of policies share, through FIELD_INCLUDE.
typedef struct {
    bool normalize_observations;
    double log_std_init;
} PolicyFields;

extern const Field policy_fields[];

typedef struct PolicyType PolicyType;

typedef struct {
    const PolicyType *type;
    Model *model;
    PolicyFields fields;
    const SampleField *action;
    double least_noise; // of a diffusion's steps while it explores

    Shape choice;  // of what it draws for one observation, as float32
    int64_t draws; // that make a choice, one after another; each has its own probability
    int64_t chunk; // the actions that a choice leads to
} Policy;

// For a task's `setup`.
bool policy_open(Task *task, PolicyFields fields, Policy *policy, Error *error);

// One pass of the model over the container's observation.
typedef struct {
    const Policy *policy;
    TaskPass *pass;
    Scope scope;
    OpenLayer layer;
    Tensor output;
    Tensor features; // what its last layer took, for a critic to share; may be NULL
} Reading;

// The type's functions come between these two.
Reading policy_begin(const Policy *policy, TaskPass *pass);
void policy_end(const Reading *reading);

typedef struct {
    Tensor choice;  // [batch, ...]; only if it explores
    Tensor actions; // [batch, chunk, ...], in the environment's units and within its bounds
} Decision;

struct PolicyType {
    const char *name;
    void (*size)(Policy *policy); // fills in its last fields, and the model's `output_size`
    // Draws, or else takes the likeliest. Sets `pred`, as it is deployed.
    Decision (*decide)(const Reading *reading, bool explores);
    // The log-probabilities of a choice, as [batch, draws]. Sets `pred/entropy`, if that can
    // change.
    Tensor (*log_prob)(const Reading *reading, Tensor choice);
    // How far it is from someone's actions, [batch, horizon, ...], as [batch, ...].
    Tensor (*imitation_error)(const Reading *reading, Tensor actions);
};

extern const PolicyType categorical_policy, gaussian_policy, denoising_policy;

// For a task that keeps its policy first in its `context`: its `forward` and its `interpret`.
void policy_deploy(TaskPass *pass);
void policy_interpret(TaskPass *pass);

// For those who write policies.

// Continuous actions are drawn from -1 to 1 where they have both bounds. These take the last axes
// of `x` there, and back, where they are also held to the bounds.
Tensor action_to_unit(const SampleField *action, Tensor x);
Tensor action_from_unit(const SampleField *action, Tensor x);
// The log-density of x, summed over its last axis, which stays.
Tensor normal_log_prob(Tensor x, Tensor mean, Tensor log_std);
