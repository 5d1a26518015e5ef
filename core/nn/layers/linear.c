// The fully connected layer, and its adapters.
#include "core/nn/nn.h"

static Tensor adapter_matrix(Scope scope, const char *name, Shape shape, Init init) {
    Variable matrix = {
        .shape = shape, .role = VARIABLE_PARAMETER, .init = init, .is_hidden_matrix = true};
    return k_read(scope.build->graph, nn_variable(scope, name, matrix));
}

// The scale is applied where there are fewest numbers.
static Tensor adapt(Scope scope, Tensor x, Tensor y, Init init) {
    Adapters adapters = scope.build->adapters;
    if (!adapters.chooses || !adapters.chooses(scope.build->context, scope.path)) return y;
    if (scope.spectral_norm)
        return graph_fail(x->graph, "cannot have both LoRA and a spectral norm");
    if (adapters.dropout) x = nn_dropout(child(scope, "lora_dropout"), x, adapters.dropout);
    x = k_linear(x, adapter_matrix(scope, ADAPTER_DOWN, SHAPE(adapters.rank, k_dim(x, -1)), init),
                 NULL);
    Tensor up = adapter_matrix(scope, ADAPTER_UP, SHAPE(k_dim(y, -1), adapters.rank), (Init){0});
    return k_add(y, k_linear(k_mul_scalar(x, adapters.scale), up, NULL));
}

// The entries of a regression's target along the axes that `x` lacks, such as a forecast's steps.
static int64_t missing_entries(const Build *build, Tensor x) {
    int64_t count = 1;
    for (int axis = x->shape.rank - 2; axis < build->output_shape.rank - 1; axis++)
        count *= build->output_shape.dims[axis];
    return build->output_parts.count ? count : 1;
}

Tensor nn_linear(Scope scope, Tensor x, Linear linear) {
    OpenLayer layer = layer_begin(scope, "linear");
    if (failed(&x->graph->error)) return layer_end(layer, x);
    if (!nn_require_rank(x, 2, MAX_RANK, "[batch, ..., features]")) {
        error_hint(&x->graph->error, "for one feature, add `unflatten: {dim: 0, "
                                     "unflattened_size: [-1, 1]}` before it");
        return layer_end(layer, x);
    }
    const char *field = linear.size_field ? linear.size_field : "out_features";
    int64_t in = k_dim(x, -1), out = nn_output_size(scope, linear.out_features, field);
    if (!linear.out_features) out *= missing_entries(scope.build, x);
    Init init = init_uniform(-1 / sqrt((double)in), 1 / sqrt((double)in));
    nn_start_orthogonal(scope, &linear.weight_init, &linear.bias_init);
    scope.build->head_path = scope.path;
    scope.build->head_input = x;
    Variable matrix = {.shape = linear.inputs_first ? SHAPE(in, out) : SHAPE(out, in),
                       .init = linear.weight_init.fill ? linear.weight_init : init,
                       .is_hidden_matrix = linear.out_features && !linear.is_head,
                       .inputs_first = linear.inputs_first};
    Tensor weight = nn_weight(scope, matrix, linear.inputs_first);
    if (linear.inputs_first) weight = k_transpose(weight, 0, 1);
    Init bias_init = linear.bias_init.fill ? linear.bias_init : init;
    Tensor bias = linear.no_bias ? NULL : nn_parameter(scope, "bias", SHAPE(out), bias_init);
    x = adapt(scope, x, k_linear(x, weight, bias), init);
    scope.build->head_end = scope.build->parameters;
    return layer_end(layer, x);
}

void nn_end_output(Build *build) {
    if (!build->head_path || build->head_end != build->parameters) return;
    Variable *weight =
        store_find(build->store, child((Scope){build, build->head_path}, "weight").path);
    if (weight) weight->is_hidden_matrix = false;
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

bool is_adapter(const char *name) {
    return str_ends_with(name, ADAPTER_DOWN) || str_ends_with(name, ADAPTER_UP);
}
