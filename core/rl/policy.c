// Chooses a policy's type, and runs its model.
#include "core/rl/policy.h"

#include "core/models/diffusion_policy.h"
#include "core/nn/nn.h"
#include "core/rl/observation.h"

#include <float.h>

const Field policy_fields[] = {
    FIELD_BOOL(PolicyFields, normalize_observations, false,
               "by running statistics, which are part of the model"),
    FIELD_FLOAT(PolicyFields, log_std_init, auto,
                "a Gaussian policy's first deviation, as a logarithm; auto is 0"),
    {0},
};

static bool observes_floats(const Task *task) {
    for (int i = 0; i < task->inputs.count; i++)
        if (task->inputs.fields[i].dtype == DTYPE_F32) return true;
    return false;
}

bool policy_open(Task *task, PolicyFields fields, Policy *policy, Error *error) {
    const Instance *instance = task->settings->task;
    const SampleField *action = task_require_field(task, "action", error);
    Model *model = task->models.items[0];
    if (!action) return false;
    if (!action->low) return fail(error, ERROR_DATA, "the data's `action` has no bounds");
    bool is_discrete = action->dtype == DTYPE_I32, denoises = diffusion_policy_of(model->layers);
    *policy = (Policy){denoises      ? &denoising_policy
                       : is_discrete ? &categorical_policy
                                     : &gaussian_policy,
                       model,
                       fields,
                       action,
                       .draws = 1,
                       .chunk = 1};
    policy->type->size(policy);
    observation_declare(task);
    if (denoises && is_discrete)
        return instance_fail(model->layers, NULL, error,
                             "needs continuous actions, and the environment's are discrete");
    if (policy->type != &gaussian_policy && instance_has(instance, "log_std_init"))
        return instance_fail(instance, "log_std_init", error,
                             "would do nothing, since the policy is %s", policy->type->name);
    return !fields.normalize_observations || observes_floats(task) ||
           instance_fail(instance, "normalize_observations", error,
                         "would do nothing, since no floats are observed");
}

Reading policy_begin(const Policy *policy, TaskPass *pass) {
    Model *model = policy->model;
    Scope scope = task_begin_model(pass, model);
    Build *build = scope.build;
    Reading reading = {policy, pass, scope};
    Place outer = graph_enter(build->graph, (Place){.origin = model->layers->origin});
    reading.layer = layer_begin(scope, model->layers->component->name);
    reading.layer.outer = outer;
    Tensor input = observation_read(pass, scope, policy->fields.normalize_observations);
    build->input_shape = shape_tail(input->shape);
    reading.output = nn_apply(scope, model->layers, input);
    if (model->output_size) nn_end_output(build);
    observation_check_read(pass, model, build);
    if (model->output_size) reading.output = task_fit_output(pass, reading.output);
    reading.features = model->output_size ? build->head_input : reading.output;
    return reading;
}

// A policy that starts with small outputs tries all its actions.
void policy_end(const Reading *reading) {
    nn_set_head_gain(reading->scope.build, 0.01);
    layer_end(reading->layer, reading->output);
    task_end_model(reading->pass, reading->policy->model, reading->scope);
}

void policy_deploy(TaskPass *pass) {
    const Policy *policy = pass->task->context;
    Reading reading = policy_begin(policy, pass);
    Tensor actions = policy->type->decide(&reading, false).actions;
    policy_end(&reading);
    container_set(&pass->container, "pred/action",
                  policy->type == &denoising_policy ? actions : k_squeeze(actions, 1));
}

void policy_interpret(TaskPass *pass) {
    Tensor actions = container_find(&pass->container, "pred/action");
    if (actions) container_set(&pass->container, POST_PROCESSED "pred", actions);
}

typedef struct {
    Tensor middle, reach, low, high;
} Range;

static Range range_of(Graph *graph, const SampleField *action) {
    Array arrays[4];
    for (int i = 0; i < COUNT_OF(arrays); i++)
        arrays[i] = array_new(graph->arena, DTYPE_F32, action->shape);
    for (int64_t i = 0; i < shape_count(action->shape); i++) {
        double low = fmax(action->low[i], -FLT_MAX), high = fmin(action->high[i], FLT_MAX);
        bool is_bounded = high > low && high - low < FLT_MAX / 2;
        array_set(arrays[0], i, is_bounded ? (low + high) / 2 : 0);
        array_set(arrays[1], i, is_bounded ? (high - low) / 2 : 1);
        array_set(arrays[2], i, low);
        array_set(arrays[3], i, high);
    }
    return (Range){k_array(graph, arrays[0]), k_array(graph, arrays[1]), k_array(graph, arrays[2]),
                   k_array(graph, arrays[3])};
}

Tensor action_to_unit(const SampleField *action, Tensor x) {
    Range range = range_of(x->graph, action);
    return k_div(k_sub(x, range.middle), range.reach);
}

Tensor action_from_unit(const SampleField *action, Tensor x) {
    Range range = range_of(x->graph, action);
    return k_minimum(k_maximum(k_add(k_mul(x, range.reach), range.middle), range.low), range.high);
}

Tensor normal_log_prob(Tensor x, Tensor mean, Tensor log_std) {
    Tensor z = k_mul(k_sub(x, mean), k_exp(k_neg(log_std)));
    Tensor each =
        k_sub(k_mul_scalar(k_square(z), -0.5), k_add_scalar(log_std, 0.5 * log(2 * M_PI)));
    return k_sum(each, AXES(-1));
}
