// The fully connected layer.
#include "core/nn/nn.h"

Tensor nn_linear(Scope scope, Tensor x, Linear linear) {
    OpenLayer layer = layer_begin(scope, "linear");
    if (!nn_require_rank(x, 2, MAX_RANK, "[batch, ..., features]")) {
        error_hint(&x->graph->error, "for one feature, add `unflatten: {dim: 0, "
                                     "unflattened_size: [-1, 1]}` before it");
        return layer_end(layer, x);
    }
    const char *field = linear.size_field ? linear.size_field : "out_features";
    int64_t in = k_dim(x, -1), out = nn_output_size(scope, linear.out_features, field);
    Init init = init_uniform(-1 / sqrt((double)in), 1 / sqrt((double)in));
    Variable matrix = {.shape = SHAPE(out, in),
                       .init = linear.weight_init.fill ? linear.weight_init : init};
    Tensor weight = nn_weight(scope, matrix, 0);
    if (linear.bias_init.fill) init = linear.bias_init;
    Tensor bias = linear.no_bias ? NULL : nn_parameter(scope, "bias", SHAPE(out), init);
    return layer_end(layer, k_linear(x, weight, bias));
}

typedef struct {
    int64_t out_features;
    bool bias;
} LinearLayer;

static const Field fields[] = {
    FIELD_INT(LinearLayer, out_features, auto,
              "size of the output; in the last layer, auto is what the data needs", .min = 1),
    FIELD_BOOL(LinearLayer, bias, true, "whether to add a learned bias"),
    {0},
};

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const LinearLayer *linear = self;
    return nn_linear(scope, x, (Linear){linear->out_features, .no_bias = !linear->bias});
}

const LayerType linear_layer = {
    COMPONENT("linear", LinearLayer, fields, "x @ weight.T + bias, over the last axis",
              .torch_name = "torch.nn.Linear"),
    .forward = forward,
};
