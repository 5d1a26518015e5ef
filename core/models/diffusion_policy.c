// The two networks of a diffusion policy.
#include "core/models/diffusion_policy.h"

#include "core/nn/nn.h"

static const Field fields[] = {
    FIELD_COMPONENT(DiffusionPolicy, encoder, &layer_kind, "flatten",
                    "turns the observation into [batch, features]"),
    FIELD_INT(DiffusionPolicy, horizon, 4, "actions in a chunk", .min = 1, .max = 1024),
    FIELD_INT(DiffusionPolicy, action_steps, auto,
              "of those, that are taken before it looks again; auto is all", .min = 1),
    FIELD_INT(DiffusionPolicy, denoising_steps, 5, "levels of noise, on a cosine schedule",
              .min = 1, .max = 100),
    FIELD_INT(DiffusionPolicy, width, 256, "of the head's layers", .min = 1, .max = NN_MAX_SIZE),
    FIELD_INT(DiffusionPolicy, depth, 2, "the head's residual layers", .min = 0, .max = 64),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const DiffusionPolicy *self = instance->self;
    return self->action_steps <= self->horizon ||
           instance_fail(instance, "action_steps", error, "is more than the horizon of %lld",
                         (long long)self->horizon);
}

static Tensor forward(const void *fields_of, Scope scope, Tensor x) {
    const DiffusionPolicy *self = fields_of;
    const Container *container = scope.build->container;
    if (*scope.path || !container || !container_find(container, OBSERVATION_KEY))
        return graph_fail(x->graph, "must be the whole model of the task behavior_cloning or ppo");
    x = nn_apply(child(scope, "encoder"), self->encoder, x);
    if (!nn_require_rank(x, 2, 2, "[batch, features] from its encoder")) return x;
    x = k_silu(nn_linear(child(scope, "condition.0"), x, (Linear){self->width}));
    return nn_linear(child(scope, "condition.2"), x, (Linear){self->width});
}

Tensor diffusion_policy_denoise(const DiffusionPolicy *self, Scope scope, Tensor encoded,
                                Tensor noisy, int first_level) {
    scope = child(scope, "head");
    OpenLayer layer = layer_begin(scope, "denoiser");
    // The noisiest level has the first row.
    Tensor levels = nn_parameter(scope, "levels", SHAPE(self->denoising_steps, self->width),
                                 init_normal(0, 0.1));
    Tensor x = k_add(nn_linear(child(scope, "input"), noisy, (Linear){self->width}),
                     k_slice(levels, 0, self->denoising_steps - 1 - first_level, k_dim(noisy, 1)));
    x = k_add(x, k_unsqueeze(encoded, 1));
    for (int64_t i = 0; i < self->depth; i++)
        x = k_add(x,
                  nn_linear(child_at(child(scope, "layers"), i), k_silu(x), (Linear){self->width}));
    return layer_end(layer, nn_linear(child(scope, "output"), k_silu(x),
                                      (Linear){k_dim(noisy, 2), .is_head = true}));
}

const LayerType diffusion_policy_model = {
    COMPONENT("diffusion_policy", DiffusionPolicy, fields,
              "a policy that draws chunks of continuous actions by denoising", .check = check),
    .forward = forward,
};

const DiffusionPolicy *diffusion_policy_of(const Instance *model) {
    return model && model->type == &diffusion_policy_model ? model->self : NULL;
}
