// Dropout.
#include "core/nn/nn.h"

Tensor nn_dropout(Scope scope, Tensor x, double p) {
    OpenLayer layer = layer_begin(scope, "dropout");
    if (scope.build->training && p > 0) {
        Tensor kept = k_less_equal(k_scalar(x->graph, p), nn_random_like(scope, x));
        x = k_mul(x, k_mul_scalar(kept, p < 1 ? 1 / (1 - p) : 0));
    }
    return layer_end(layer, x);
}

typedef struct {
    double p;
} Dropout;

static const Field fields[] = {
    FIELD_FLOAT(Dropout, p, 0.5, "the chance that an element is zeroed", .min = 0, .max = 1),
    {0},
};

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const Dropout *dropout = self;
    return nn_dropout(scope, x, dropout->p);
}

const LayerType dropout_layer = {
    COMPONENT("dropout", Dropout, fields, "in training, zeroes elements and scales up the rest",
              .torch_name = "torch.nn.Dropout"),
    .forward = forward,
};
