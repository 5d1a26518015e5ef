// Stochastic gradient descent, with optional momentum.
#include "core/optim/optimizer.h"

typedef struct {
    double momentum, dampening;
    bool nesterov;
} Sgd;

static const Field fields[] = {
    FIELD_FLOAT(Sgd, momentum, 0, "the share of the velocity that is kept", .min = 0),
    FIELD_FLOAT(Sgd, dampening, 0, "the share of a gradient that is left out of the velocity",
                .min = 0, .max = 1),
    FIELD_BOOL(Sgd, nesterov, false, "whether to use Nesterov's momentum"),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Sgd *sgd = instance->self;
    if (!sgd->nesterov || (sgd->momentum > 0 && sgd->dampening == 0)) return true;
    return instance_fail(instance, "nesterov", error, "needs a momentum, and no dampening");
}

static Tensor update(const void *self, const ParameterStep *step) {
    const Sgd *sgd = self;
    Tensor direction = optimizer_decayed_gradient(step);
    Tensor momentum = optimizer_momentum(step, sgd->momentum);
    if (momentum) {
        Tensor push = direction;
        if (sgd->dampening != 0) { // the first gradient is taken whole
            Tensor later = k_less(k_scalar(push->graph, 1), step->step);
            push = k_mul(push, k_add_scalar(k_mul_scalar(later, -sgd->dampening), 1));
        }
        Tensor velocity = k_add(k_mul(optimizer_state(step, "momentum_buffer"), momentum), push);
        optimizer_set_state(step, "momentum_buffer", velocity);
        direction = sgd->nesterov ? k_add(direction, k_mul(velocity, momentum)) : velocity;
    }
    return k_sub(step->value, k_mul(direction, step->lr));
}

const OptimizerType sgd_optimizer = {
    COMPONENT("sgd", Sgd, fields, "stochastic gradient descent", .torch_name = "torch.optim.SGD",
              .check = check),
    .lr = 1e-3,
    .has_momentum = true,
    .update = update,
};
