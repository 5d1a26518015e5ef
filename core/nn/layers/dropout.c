// Dropout of elements, and of whole residual branches.
#include "core/nn/nn.h"

typedef enum { BY_ROW, BY_BATCH, BY_ELEMENT } Draws;

static Tensor drop(Scope scope, Tensor x, Draws draws, double p) {
    scope.build->differs_in_training |= p != 0;
    if (!scope.build->training || p == 0) return x;
    Tensor drawn = draws == BY_BATCH
                       ? nn_random_scalar(scope)
                       : nn_random_like(scope, draws == BY_ROW ? k_iota_like(x, 0) : x);
    Tensor kept = k_less_equal(k_scalar(x->graph, p), drawn);
    return k_mul(x, k_mul_scalar(kept, p < 1 ? 1 / (1 - p) : 0));
}

Tensor nn_dropout(Scope scope, Tensor x, double p) {
    OpenLayer layer = layer_begin(scope, "dropout");
    return layer_end(layer, drop(scope, x, BY_ELEMENT, p));
}

Tensor nn_stochastic_depth(Scope scope, Tensor x, double p) {
    OpenLayer layer = layer_begin(scope, "stochastic_depth");
    return layer_end(layer, drop(scope, x, BY_ROW, p));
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

typedef struct {
    double p;
    Draws mode;
} StochasticDepth;

static const Field depth_fields[] = {
    FIELD_FLOAT(StochasticDepth, p, REQUIRED, "the chance that the input is zeroed", .min = 0,
                .max = 1),
    FIELD_CHOICE(StochasticDepth, mode, "row", "whether each sample draws, or the batch as one",
                 WORDS("row", "batch")),
    {0},
};

static Tensor stochastic_depth(const void *self, Scope scope, Tensor x) {
    const StochasticDepth *layer = self;
    return drop(scope, x, layer->mode, layer->p);
}

const LayerType stochastic_depth_layer = {
    COMPONENT("stochastic_depth", StochasticDepth, depth_fields,
              "in training, zeroes a residual branch at random and scales up the rest",
              .torch_name = "torchvision.ops.StochasticDepth"),
    .forward = stochastic_depth,
};
