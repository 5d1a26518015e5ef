// Adam and AdamW.
#include "core/optim/optimizer.h"

typedef struct {
    FloatList betas;
    double eps;
    bool amsgrad, decoupled_weight_decay;
} Adam;

#define SHARED_FIELDS                                                                          \
    FIELD_FLOATS(Adam, betas, "[0.9, 0.999]", "decay rates of the gradient's mean and square", \
                 .length = 2, .min = 0, .below = 1),                                           \
        FIELD_FLOAT(Adam, eps, 1e-8, "added to the denominator", .min = 0),                    \
        FIELD_BOOL(Adam, amsgrad, false, "whether to divide by the largest square so far")

// 1 - beta^steps. Subtracting in float32 would lose four digits in the first steps, so this uses
// 1 - exp(-x) = 2t / (1 + t), where t = tanh(x / 2).
static Tensor bias_correction(Tensor log_beta, Tensor steps) {
    Tensor t = k_tanh(k_mul(k_mul_scalar(log_beta, -0.5), steps));
    return k_div(k_mul_scalar(t, 2), k_add_scalar(t, 1));
}

// Of a beta of 0 too, for which any large negative number will do.
static Tensor log_of(Graph *graph, double beta) {
    return k_scalar(graph, fmax(log(beta), -100));
}

static Tensor first_moment(const Adam *adam, const ParameterStep *step, Tensor gradient) {
    if (!step->momentum) return optimizer_average(step, "exp_avg", adam->betas.items[0], gradient);
    Tensor kept = k_mul(optimizer_state(step, "exp_avg"), step->momentum);
    Tensor rest = k_add_scalar(k_neg(step->momentum), 1);
    return optimizer_set_state(step, "exp_avg", k_add(kept, k_mul(gradient, rest)));
}

static Tensor update(const Adam *adam, const ParameterStep *step, bool decoupled) {
    Graph *graph = step->value->graph;
    // Both corrections move into two scalars: lr * (m / c1) / (sqrt(v / c2) + eps) is
    // rate * m / (sqrt(v) + floor).
    Tensor log_beta1 = step->momentum ? k_log(step->momentum) : log_of(graph, adam->betas.items[0]);
    Tensor root_c2 = k_sqrt(bias_correction(log_of(graph, adam->betas.items[1]), step->step));
    Tensor rate = k_mul(step->lr, k_div(root_c2, bias_correction(log_beta1, step->step)));
    Tensor floor = k_mul_scalar(root_c2, adam->eps);

    Tensor value = step->value;
    if (decoupled && step->weight_decay != 0) {
        value = k_mul(value, k_add_scalar(k_mul_scalar(step->lr, -step->weight_decay), 1));
    }
    Tensor gradient = decoupled ? step->gradient : optimizer_decayed_gradient(step);
    Tensor m = first_moment(adam, step, gradient);
    Tensor v = optimizer_average(step, "exp_avg_sq", adam->betas.items[1], k_square(gradient));
    if (adam->amsgrad) {
        v = k_maximum(optimizer_state(step, "max_exp_avg_sq"), v);
        optimizer_set_state(step, "max_exp_avg_sq", v);
    }
    return k_sub(value, k_mul(k_div(m, k_add(k_sqrt(v), floor)), rate));
}

static const Field adam_fields[] = {
    SHARED_FIELDS,
    FIELD_BOOL(Adam, decoupled_weight_decay, false, "whether to decay as adamw does"),
    {0},
};

static Tensor update_adam(const void *self, const ParameterStep *step) {
    const Adam *adam = self;
    return update(adam, step, adam->decoupled_weight_decay);
}

const OptimizerType adam_optimizer = {
    COMPONENT("adam", Adam, adam_fields, "Adam, with weight decay added to the gradient",
              .torch_name = "torch.optim.Adam"),
    .lr = 1e-3,
    .has_momentum = true,
    .update = update_adam,
};

static const Field adamw_fields[] = {
    SHARED_FIELDS,
    {0},
};

static Tensor update_adamw(const void *self, const ParameterStep *step) {
    return update(self, step, true);
}

const OptimizerType adamw_optimizer = {
    COMPONENT("adamw", Adam, adamw_fields, "Adam, with weight decay applied to the weights",
              .torch_name = "torch.optim.AdamW"),
    .lr = 1e-3,
    .weight_decay = 0.01,
    .has_momentum = true,
    .update = update_adamw,
};
