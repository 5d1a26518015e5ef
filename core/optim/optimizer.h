// An optimizer is graph code: from parameters, gradients and state it builds their new values.
#pragma once

#include "core/graph/ops.h"
#include "core/registry/registry.h"

extern const Kind optimizer_kind;
extern const void *const builtin_optimizers[];

// The optimizer's own `lr`, else `setting`, else, if that is NaN, PyTorch's default for it.
double optimizer_lr(const Instance *optimizer, double setting);
// The optimizer itself, or the one that it leaves the parameter to.
const Instance *optimizer_for(const Instance *optimizer, const Variable *parameter);
// Whether it has a momentum or a first beta for a schedule to cycle.
bool optimizer_maximizes(const Instance *optimizer);
bool optimizer_has_momentum(const Instance *optimizer);

typedef struct {
    Variable *parameter;
    Tensor gradient;       // in the parameter's shape
    double lr_scale;       // 1 outside any group
    double weight_decay;   // NaN for the optimizer's own
    bool counts_own_steps; // it may sit out some of the optimizer's
} ParameterGradient;

// Builds one step. Returns the new value of each parameter and each state variable, and writes
// none of them: leaving all of them out skips the step as if it had never been.
//
// `state` is a store for this optimizer alone. The first call declares its variables: `step`, the
// number of steps taken, or `PARAMETER.step`; and `PARAMETER.NAME` with PyTorch's names, such as
// `0.weight.exp_avg`. `lr` is a float32 scalar. So is `momentum`, which is NULL unless the schedule
// cycles it.
BindingList optimizer_step(const Instance *optimizer, Store *state,
                           const ParameterGradient *gradients, int count, Tensor lr,
                           Tensor momentum);

// For those who write optimizers.

// One parameter's part in a step. Keep arithmetic on scalars apart from that on whole tensors, and
// the update fuses into one pass over memory.
typedef struct {
    Tensor value, gradient; // the gradient is already negated under `maximize`
    Tensor lr, momentum;    // as above, with the group's scale
    Tensor step;            // a scalar that is 1 in the first step
    double weight_decay;
    const Variable *parameter;

    // Private.
    Store *state;
    BindingList *results;
} ParameterStep;

// State in the parameter's shape, which starts as zeros.
Tensor optimizer_state(const ParameterStep *step, const char *name);
// Returns `value`.
Tensor optimizer_set_state(const ParameterStep *step, const char *name, Tensor value);
// Sets the state to decay * state + (1 - decay) * value, and returns that.
Tensor optimizer_average(const ParameterStep *step, const char *name, double decay, Tensor value);
// gradient + weight_decay * value
Tensor optimizer_decayed_gradient(const ParameterStep *step);
// The schedule's momentum, else `own` as a scalar, else NULL if that is 0.
Tensor optimizer_momentum(const ParameterStep *step, double own);

typedef struct {
    Component component;
    double lr, weight_decay; // the defaults
    bool has_momentum;
    // Returns the parameter's new value.
    Tensor (*update)(const void *self, const ParameterStep *step);
    // Optional: another optimizer that is to move this parameter, or NULL.
    const Instance *(*delegate)(const void *self, const Variable *parameter);
} OptimizerType;
