// Losses of the difference between prediction and target: MSE, L1 and Huber.
#include "core/losses/loss.h"

static Tensor mse(const void *self, Tensor pred, Tensor target) {
    return k_square(k_sub(pred, target));
}

const LossType mse_loss = {
    COMPONENT_WITHOUT_FIELDS("mse", "(pred - target)^2", .torch_name = "torch.nn.MSELoss"),
    .per_element = mse,
};

static Tensor l1(const void *self, Tensor pred, Tensor target) {
    return k_abs(k_sub(pred, target));
}

const LossType l1_loss = {
    COMPONENT_WITHOUT_FIELDS("l1", "|pred - target|", .torch_name = "torch.nn.L1Loss"),
    .per_element = l1,
};

typedef struct {
    double delta;
} Huber;

static const Field huber_fields[] = {
    FIELD_FLOAT(Huber, delta, 1.0, "where the loss turns from quadratic to linear", .above = 0),
    {0},
};

static Tensor huber(const void *self, Tensor pred, Tensor target) {
    const Huber *loss = self;
    Tensor distance = k_abs(k_sub(pred, target));
    Tensor near = k_minimum(distance, k_scalar(pred->graph, loss->delta));
    return k_mul(near, k_sub(distance, k_mul_scalar(near, 0.5)));
}

const LossType huber_loss = {
    COMPONENT("huber", Huber, huber_fields, "half the squared error up to delta, then linear",
              .torch_name = "torch.nn.HuberLoss"),
    .per_element = huber,
};
