// RMSprop.
#include "core/optim/optimizer.h"

typedef struct {
    double alpha, eps, momentum;
    bool centered;
} Rmsprop;

static const Field fields[] = {
    FIELD_FLOAT(Rmsprop, alpha, 0.99, "decay rate of the gradient's square", .min = 0, .max = 1),
    FIELD_FLOAT(Rmsprop, eps, 1e-8, "added to the denominator", .min = 0),
    FIELD_FLOAT(Rmsprop, momentum, 0, "the share of the velocity that is kept", .min = 0),
    FIELD_BOOL(Rmsprop, centered, false, "whether to divide by the gradient's deviation instead"),
    {0},
};

static Tensor update(const void *self, const ParameterStep *step) {
    const Rmsprop *rmsprop = self;
    Tensor gradient = optimizer_decayed_gradient(step);
    Tensor square = optimizer_average(step, "square_avg", rmsprop->alpha, k_square(gradient));
    if (rmsprop->centered) {
        Tensor mean = optimizer_average(step, "grad_avg", rmsprop->alpha, gradient);
        square = k_relu(k_sub(square, k_square(mean))); // rounding can make it negative
    }
    Tensor direction = k_div(gradient, k_add_scalar(k_sqrt(square), rmsprop->eps));
    Tensor momentum = optimizer_momentum(step, rmsprop->momentum);
    if (momentum) {
        direction = k_add(k_mul(optimizer_state(step, "momentum_buffer"), momentum), direction);
        optimizer_set_state(step, "momentum_buffer", direction);
    }
    return k_sub(step->value, k_mul(direction, step->lr));
}

const OptimizerType rmsprop_optimizer = {
    COMPONENT("rmsprop", Rmsprop, fields, "divides the gradient by its running magnitude",
              .torch_name = "torch.optim.RMSprop"),
    .lr = 1e-2,
    .has_momentum = true,
    .update = update,
};
