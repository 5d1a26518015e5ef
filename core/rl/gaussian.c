// The policy for continuous actions. The model gives their mean; the deviation is a parameter.
#include "core/rl/policy.h"

static void size(Policy *policy) {
    policy->model->output_size = shape_count(policy->action->shape);
    policy->choice = policy->model->output_shape = SHAPE(policy->model->output_size);
}

static Tensor log_std_of(const Reading *reading) {
    const Policy *policy = reading->policy;
    return nn_parameter(reading->scope, "log_std", policy->choice,
                        init_constant(policy->fields.log_std_init));
}

// The choice is not held to the bounds, so that its density stays a normal one.
static Decision decide(const Reading *reading, bool explores) {
    const SampleField *action = reading->policy->action;
    Tensor choice = reading->output;
    if (explores)
        choice = k_add(choice, k_mul(k_exp(log_std_of(reading)),
                                     task_normal(reading->pass, choice->shape, "action")));
    Tensor actions =
        action_from_unit(action, k_unflatten(choice, 1, shape_prepend(1, action->shape)));
    container_set(&reading->pass->container, "pred", k_squeeze(actions, 1));
    return (Decision){choice, actions};
}

static Tensor log_prob(const Reading *reading, Tensor choice) {
    Tensor log_std = log_std_of(reading), each = normal_log_prob(choice, reading->output, log_std);
    Tensor entropy = k_sum_all(k_add_scalar(log_std, 0.5 * log(2 * M_PI * M_E)));
    decide(reading, false);
    container_set(&reading->pass->container, "pred/entropy", k_broadcast_like(entropy, each));
    return each;
}

static Tensor imitation_error(const Reading *reading, Tensor actions) {
    return k_neg(
        log_prob(reading, k_flatten(action_to_unit(reading->policy->action, actions), 1, -1)));
}

const PolicyType gaussian_policy = {"Gaussian", size, decide, log_prob, imitation_error};
