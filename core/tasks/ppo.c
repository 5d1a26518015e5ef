// Proximal policy optimisation (Schulman et al. 2017), with Stable-Baselines3's fields and
// defaults. The policy is the first model, and the critic moves with it.
#include "core/nn/nn.h"
#include "core/rl/episodes.h"
#include "core/rl/experience.h"
#include "core/rl/observation.h"
#include "core/rl/surrogate.h"
#include "core/tasks/tasks.h"

typedef struct {
    ExperienceFields experience;
    double clip_range, clip_range_vf, ent_coef, vf_coef, target_kl;
    bool normalize_advantage;
    PolicyFields policy;
    const Instance *critic;
    bool shared_critic, ortho_init;
    double min_denoising_std, gamma_denoising;
} Ppo;

static const Field fields[] = {
    FIELD_INCLUDE(Ppo, experience, experience_fields),
    FIELD_FLOAT(Ppo, clip_range, 0.2, "of the term `policy`", .above = 0, .nullable = true,
                .unset = 0.2),
    FIELD_FLOAT(Ppo, clip_range_vf, null, "how far a value may move from the rollout's",
                .above = 0),
    FIELD_FLOAT(Ppo, ent_coef, 0, "weight of the reward for entropy", .nullable = true),
    FIELD_FLOAT(Ppo, vf_coef, 0.5, "weight of the term `value`", .min = 0, .nullable = true,
                .unset = 0.5),
    FIELD_FLOAT(Ppo, target_kl, null,
                "a rollout is given up once a batch's approx_kl is 1.5 times this", .above = 0),
    FIELD_BOOL(Ppo, normalize_advantage, true, "within each batch"),
    FIELD_INCLUDE(Ppo, policy, policy_fields),
    FIELD_COMPONENT(Ppo, critic, &layer_kind, null,
                    "gives an observation's value; null has the layers of the model"),
    FIELD_BOOL(Ppo, shared_critic, false, "the critic is only a head on the model's features"),
    FIELD_BOOL(Ppo, ortho_init, true,
               "start with orthogonal weights, and small ones in the policy's last layer"),
    FIELD_FLOAT(Ppo, min_denoising_std, 0.1,
                "a diffusion policy's least noise in a step while it explores", .above = 0),
    FIELD_FLOAT(Ppo, gamma_denoising, 1,
                "discount of the advantage for each earlier denoising step", .above = 0, .max = 1),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Ppo *self = instance->self;
    return !self->critic || !self->shared_critic ||
           instance_fail(instance, "critic", error, "would do nothing, since shared_critic is set");
}

static const ForeignName foreign_names[] = {
    {"learning_rate", "set lr, outside the task"},
    {"max_grad_norm", "set clip_grad_norm, outside the task"},
    {"batch_size", "set batch_size, outside the task"},
    {"n_envs", "set dataset.num_envs"},
    {"policy_kwargs", "write a model, and perhaps a task.critic"},
    {0},
};

typedef struct {
    Policy policy;
    Model *critic;
} Agent;

static const Ppo *ppo_of(const Task *task) {
    return task->settings->task->self;
}

// A diffusion policy's own layers end in features, not in a value.
static Tensor criticize(const Agent *agent, TaskPass *pass, Tensor features) {
    const Ppo *self = ppo_of(pass->task);
    Error *error = &pass->container.graph->error;
    Scope scope = task_begin_model(pass, agent->critic);
    if (!self->shared_critic) {
        features = model_build(scope.build, agent->critic->layers,
                               container_get(&pass->container, OBSERVATION_KEY));
    } else if (!features) {
        instance_fail(pass->task->settings->task, "shared_critic", error,
                      "needs a model that ends in a linear layer");
        return pass->container.graph->poison;
    }
    Tensor value = features;
    if (!self->critic && agent->policy.type == &denoising_policy)
        value = k_silu(nn_linear(child(scope, "hidden"), k_silu(value), (Linear){k_dim(value, 1)}));
    if (self->shared_critic || value != features)
        value = nn_linear(child(scope, "value"), value, (Linear){1, .is_head = true});
    nn_set_head_gain(scope.build, 1);
    task_end_model(pass, agent->critic, scope);
    if (!failed(error) && !shape_equal(shape_tail(value->shape), SHAPE(1))) {
        instance_fail(agent->critic->layers, NULL, error,
                      "as the critic, gives %s for each sample, and not [1]",
                      shape_text(shape_tail(value->shape)).text);
        error_hint(error, "leave out the last layer's out_features, or write a task.critic");
    }
    return k_squeeze(value, 1);
}

static void assess(TaskPass *pass) {
    const Agent *agent = pass->task->context;
    Container *container = &pass->container;
    Reading reading = policy_begin(&agent->policy, pass);
    container_set(container, "pred/log_prob",
                  agent->policy.type->log_prob(&reading, container_get(container, CHOICE_KEY)));
    policy_end(&reading);
    container_set(container, "pred/value", criticize(agent, pass, reading.features));
}

static void learn(TaskPass *pass) {
    const Ppo *self = ppo_of(pass->task);
    Container *container = &pass->container;
    assess(pass);
    surrogate_add_policy(pass, self->clip_range, 0);
    if (self->clip_range_vf) {
        Tensor old = container_get(container, VALUE_KEY),
               change = k_sub(container_get(container, "pred/value"), old);
        container_set(container, "pred/value",
                      k_add(old, k_clamp(change, -self->clip_range_vf, self->clip_range_vf)));
    }
    surrogate_add_term(pass, "value", "{mse: {pred_key: pred/value, target_key: " RETURN_KEY "}}",
                       "vf_coef", self->vf_coef);
    if (container_find(container, "pred/entropy"))
        surrogate_add_term(pass, "entropy", "{mean: {pred_key: pred/entropy}}", "ent_coef",
                           -self->ent_coef);
}

// Each of a choice's draws gets the advantage: [batch] -> [batch, draws].
static void prepare(TaskPass *pass) {
    const Ppo *self = ppo_of(pass->task);
    Tensor advantage = container_get(&pass->container, ADVANTAGE_KEY);
    Graph *graph = advantage->graph;
    int64_t count = k_dim(advantage, 0), draws = ((const Agent *)pass->task->context)->policy.draws;
    if (self->normalize_advantage && count > 1) {
        advantage = k_sub(advantage, k_mean(advantage, AXES(0)));
        Tensor variance =
            k_mul_scalar(k_sum(k_square(advantage), AXES(0)), 1 / (double)(count - 1));
        advantage = k_div(advantage, k_add_scalar(k_sqrt(variance), 1e-8));
    }
    Array credit = array_new(graph->arena, DTYPE_F32, SHAPE(draws));
    for (int64_t i = 0; i < draws; i++)
        array_set(credit, i, pow(self->gamma_denoising, (double)(draws - 1 - i)));
    container_set(&pass->container, ADVANTAGE_KEY,
                  k_mul(k_unsqueeze(advantage, 1), k_array(graph, credit)));
}

static bool check_fields_apply(const Task *task, const Policy *policy, Error *error) {
    const Instance *instance = task->settings->task;
    const char *idle = policy->type == &denoising_policy
                           ? (ppo_of(task)->ent_coef != 0 ? "ent_coef" : NULL)
                       : instance_has(instance, "min_denoising_std") ? "min_denoising_std"
                       : instance_has(instance, "gamma_denoising")   ? "gamma_denoising"
                                                                     : NULL;
    return !idle || instance_fail(instance, idle, error, "would do nothing, since the policy is %s",
                                  policy->type->name);
}

static bool setup(Task *task, Error *error) {
    const Ppo *self = ppo_of(task);
    Agent *agent = task->context = NEW(task->arena, Agent);
    Policy *policy = &agent->policy;
    if (!policy_open(task, self->policy, policy, error) ||
        !check_fields_apply(task, policy, error) || !surrogate_refuse_metrics(task, error))
        return false;
    policy->least_noise = self->min_denoising_std;
    experience_declare(task, policy);
    agent->critic =
        task_add_model(task, "critic", self->critic ? self->critic : policy->model->layers);
    agent->critic->output_size = 1;
    agent->critic->starts_orthogonal = policy->model->starts_orthogonal = self->ortho_init;
    Update *update = task->updates.items[0];
    update->forward = learn;
    PUSH(task->arena, &update->companions, agent->critic);
    update->limited = self->target_kl ? "approx_kl" : NULL;
    update->limit = 1.5 * self->target_kl;
    return true;
}

static void state_needs(const Settings *settings, DataNeeds *needs) {
    needs->form = NEEDS_EPISODES;
}

// The power iteration would never run, and leave the weight divided by a random number.
static bool refuse_spectral_norm(const Model *model, Error *error) {
    VariableList all = model->store->variables;
    for (int i = 0; i < all.count; i++) {
        if (!str_ends_with(all.items[i]->name, "weight_u")) continue;
        instance_fail(
            model->layers, NULL, error,
            "a spectral norm cannot follow its weight under ppo, where a model learns as it acts");
        return error_hint(error, "take it out, or use layer_norm");
    }
    return true;
}

static Rollouts *open_rollouts(const Task *task, const Dataset *dataset, Error *error) {
    for (int i = 0; i < task->models.count; i++)
        if (!refuse_spectral_norm(task->models.items[i], error)) return NULL;
    return experience_open(task, dataset, task->context, ppo_of(task)->experience, assess, error);
}

const TaskType ppo_task = {
    COMPONENT("ppo", Ppo, fields, "learn to act in an environment from its rewards", .check = check,
              .foreign_names = foreign_names),
    .length_field = "total_timesteps",
    .adjustable_fields =
        (const char *const[]){"clip_range*", "ent_coef", "vf_coef", "target_kl", NULL},
    .fixed_settings =
        (const char *const[]){"dataset._target_", "dataset.id", "dataset.num_envs", NULL},
    .state_needs = state_needs,
    .usual_model = observation_usual_model,
    .setup = setup,
    .prepare = prepare,
    .forward = policy_deploy,
    .interpret = policy_interpret,
    .open_rollouts = open_rollouts,
    .open_trial = episode_trial_open,
};
