// The policy for discrete actions. The model gives logits: those of each element of the action, one
// after another.
#include "core/rl/policy.h"

static int64_t options_of(const SampleField *action, int64_t element) {
    return (int64_t)(action->high[element] - action->low[element]) + 1;
}

static void size(Policy *policy) {
    Model *model = policy->model;
    policy->choice = SHAPE(shape_count(policy->action->shape));
    for (int64_t i = 0; i < policy->choice.dims[0]; i++)
        model->output_size += options_of(policy->action, i);
    model->output_shape = SHAPE(model->output_size);
}

static Tensor least_values(Graph *graph, const SampleField *action) {
    return k_array(graph,
                   (Array){DTYPE_F64, SHAPE(shape_count(action->shape)), (void *)action->low});
}

// The largest logit after Gumbel noise is a draw from their softmax.
static Decision decide(const Reading *reading, bool explores) {
    const SampleField *action = reading->policy->action;
    Tensor scores = reading->output;
    container_set(&reading->pass->container, "pred", scores);
    if (explores) {
        Tensor uniform = task_uniform(reading->pass, scores->shape, "action");
        scores = k_sub(scores, k_log(k_neg(k_log(k_clamp(uniform, 1e-20, 1)))));
    }
    TensorList picks = {0};
    for (int64_t i = 0, first = 0; i < shape_count(action->shape); first += options_of(action, i++))
        PUSH(scores->graph->arena, &picks,
             k_float(k_argmax(k_slice(scores, 1, first, options_of(action, i)), 1)));
    Tensor choice = k_concat(picks.items, picks.count, 1);
    Tensor actions = k_add(choice, least_values(scores->graph, action));
    return (Decision){choice, k_unflatten(actions, 1, shape_prepend(1, action->shape))};
}

static Tensor log_prob(const Reading *reading, Tensor choice) {
    const SampleField *action = reading->policy->action;
    Tensor total = k_scalar(choice->graph, 0), entropy = total;
    for (int64_t i = 0, first = 0; i < shape_count(action->shape);
         first += options_of(action, i++)) {
        Tensor all = k_log_softmax(k_slice(reading->output, 1, first, options_of(action, i)), 1);
        Tensor is_chosen = k_equal(k_slice(choice, 1, i, 1), k_iota_like(all, 1));
        total = k_add(total, k_sum(k_mul(all, is_chosen), AXES(1)));
        entropy = k_sub(entropy, k_sum(k_mul(all, k_exp(all)), AXES(1)));
    }
    container_set(&reading->pass->container, "pred", reading->output);
    container_set(&reading->pass->container, "pred/entropy", entropy);
    return total;
}

static Tensor imitation_error(const Reading *reading, Tensor actions) {
    Tensor least = least_values(actions->graph, reading->policy->action);
    return k_neg(log_prob(reading, k_sub(k_flatten(actions, 1, -1), least)));
}

const PolicyType categorical_policy = {"categorical", size, decide, log_prob, imitation_error};
