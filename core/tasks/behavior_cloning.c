// Behaviour cloning: a policy learns the actions of demonstrations. PPO can go on from its weights.
#include "core/models/diffusion_policy.h"
#include "core/rl/episodes.h"
#include "core/rl/observation.h"
#include "core/tasks/tasks.h"

static void imitate(TaskPass *pass) {
    const Policy *policy = pass->task->context;
    Reading reading = policy_begin(policy, pass);
    Tensor errors =
        policy->type->imitation_error(&reading, container_get(&pass->container, "target"));
    policy_end(&reading);
    container_penalize(&pass->container, "imitation", errors, NAN, 1);
}

static bool setup(Task *task, Error *error) {
    const PolicyFields *self = task->settings->task->self;
    task->context = NEW(task->arena, Policy);
    task->updates.items[0]->forward = imitate;
    return policy_open(task, *self, task->context, error);
}

static void state_needs(const Settings *settings, DataNeeds *needs) {
    const DiffusionPolicy *network = diffusion_policy_of(settings->model);
    needs->form = NEEDS_DEMONSTRATIONS;
    needs->horizon = network ? network->horizon : 1;
}

static bool begin(const Task *task, const Dataset *dataset, Device *device, Error *error) {
    return observation_measure(task, device, dataset->splits[SPLIT_TRAIN], error);
}

const TaskType behavior_cloning_task = {
    COMPONENT("behavior_cloning", PolicyFields, policy_fields, "learn to act as demonstrations do"),
    .state_needs = state_needs,
    .usual_model = observation_usual_model,
    .setup = setup,
    .forward = policy_deploy,
    .interpret = policy_interpret,
    .begin = begin,
    .open_trial = episode_trial_open,
};
