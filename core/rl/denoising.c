// The policy of a diffusion_policy model. It goes from noise to a chunk of actions by DDPM's steps,
// and each step is a draw from a normal distribution, so PPO can treat it as an action of its own
// (DPPO, Ren et al. 2024). A choice is the whole chain: the noise, and then each step's result.
// Without exploring, all noise is 0.
#include "core/infer/noise.h"
#include "core/models/diffusion_policy.h"
#include "core/rl/policy.h"

static const DiffusionPolicy *network_of(const Policy *policy) {
    return diffusion_policy_of(policy->model->layers);
}

static void size(Policy *policy) {
    const DiffusionPolicy *network = network_of(policy);
    policy->draws = network->denoising_steps;
    policy->chunk = network->action_steps ? network->action_steps : network->horizon;
    policy->choice =
        SHAPE(policy->draws + 1, network->horizon * shape_count(policy->action->shape));
}

// Each is [steps, 1], from the noisiest level.
typedef struct {
    Tensor alpha, sigma, to_x0, to_x, deviation;
} Steps;

static Steps steps_of(const Reading *reading, int first, int count) {
    enum { COLUMNS = sizeof(Steps) / sizeof(Tensor) };
    Graph *graph = reading->output->graph;
    int total = (int)reading->policy->draws;
    const NoiseLevel *levels = noise_levels(graph->arena, NOISE_COSINE, total);
    Tensor columns[COLUMNS];
    for (int c = 0; c < COLUMNS; c++) {
        Array column = array_new(graph->arena, DTYPE_F32, SHAPE(count, 1));
        for (int i = 0; i < count; i++) {
            const NoiseLevel *now = &levels[total - 1 - first - i];
            Descent down = noise_descent(now[0], now[-1], true);
            double row[] = {now->alpha, now->sigma, down.to_x0, down.to_x,
                            fmax(down.to_noise, reading->policy->least_noise)};
            array_set(column, i, row[c]);
        }
        columns[c] = k_array(graph, column);
    }
    return (Steps){columns[0], columns[1], columns[2], columns[3], columns[4]};
}

// x: [batch, steps, features], which are the chain's from `first` on.
static Tensor denoise(const Reading *reading, Tensor x, int first) {
    const DiffusionPolicy *network = network_of(reading->policy);
    return diffusion_policy_denoise(network, reading->scope, reading->output, x,
                                    network->denoising_steps - 1 - first);
}

static Tensor mean_of_next(Steps steps, Tensor x, Tensor clean) {
    return k_add(k_mul(steps.to_x0, clean), k_mul(steps.to_x, x));
}

// x: [batch, 1, features]
static Tensor set_actions(const Reading *reading, Tensor x) {
    const Policy *policy = reading->policy;
    x = k_reshape_axes(x, 1, 2, shape_prepend(network_of(policy)->horizon, policy->action->shape));
    Tensor actions = action_from_unit(policy->action, k_slice(x, 1, 0, policy->chunk));
    container_set(&reading->pass->container, "pred", actions);
    return actions;
}

static Decision decide(const Reading *reading, bool explores) {
    const Policy *policy = reading->policy;
    Graph *graph = reading->output->graph;
    Tensor noise =
        explores ? task_normal(reading->pass,
                               shape_prepend(k_dim(reading->output, 0), policy->choice), "action")
                 : NULL;
    Tensor zeros =
        k_array(graph, array_new(graph->arena, DTYPE_F32, SHAPE(1, policy->choice.dims[1])));
    Tensor samples = k_unsqueeze(k_slice(reading->output, 1, 0, 1), 2);
    Tensor x = noise ? k_slice(noise, 1, 0, 1)
                     : k_add(k_broadcast_like(k_scalar(graph, 0), samples), zeros);
    TensorList chain = {0};
    PUSH(graph->arena, &chain, x);
    for (int i = 0; i < policy->draws; i++) {
        Steps step = steps_of(reading, i, 1);
        x = mean_of_next(step, x, denoise(reading, x, i));
        if (noise) x = k_add(x, k_mul(step.deviation, k_slice(noise, 1, i + 1, 1)));
        PUSH(graph->arena, &chain, x);
    }
    return (Decision){k_concat(chain.items, chain.count, 1), set_actions(reading, x)};
}

static Tensor log_prob(const Reading *reading, Tensor chain) {
    int count = (int)reading->policy->draws;
    Steps steps = steps_of(reading, 0, count);
    Tensor x = k_slice(chain, 1, 0, count), mean = mean_of_next(steps, x, denoise(reading, x, 0));
    set_actions(reading, k_slice(mean, 1, -1, 1));
    return k_squeeze(normal_log_prob(k_slice(chain, 1, 1, count), mean, k_log(steps.deviation)), 2);
}

// Each sample is learned at every level, since the encoder's work serves them all.
static Tensor imitation_error(const Reading *reading, Tensor actions) {
    const Policy *policy = reading->policy;
    Steps steps = steps_of(reading, 0, (int)policy->draws);
    Tensor clean = k_unsqueeze(k_flatten(action_to_unit(policy->action, actions), 1, -1), 1);
    Tensor noise =
        task_normal(reading->pass, SHAPE(k_dim(clean, 0), policy->draws, k_dim(clean, 2)), "noise");
    Tensor guess = denoise(reading, k_add(k_mul(steps.alpha, clean), k_mul(steps.sigma, noise)), 0);
    set_actions(reading, k_slice(guess, 1, 0, 1));
    return k_square(k_sub(guess, clean));
}

const PolicyType denoising_policy = {"denoising", size, decide, log_prob, imitation_error};
