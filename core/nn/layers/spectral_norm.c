// Spectral normalisation: a weight is divided by its largest singular value.
#include "core/base/random.h"
#include "core/nn/nn.h"

const SpectralNorm spectral_norm_defaults = {.n_power_iterations = 1, .eps = 1e-12};

static void fill_direction(const Init *init, uint64_t key, Array array) {
    int64_t count = shape_count(array.shape);
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += pow(random_normal(key, (uint64_t)i), 2);
    for (int64_t i = 0; i < count; i++)
        array_set(array, i, random_normal(key, (uint64_t)i) / sqrt(squares));
}

static Variable *direction(Scope scope, const char *name, int64_t size) {
    return nn_variable(scope, name,
                       (Variable){.shape = SHAPE(size),
                                  .role = VARIABLE_BUFFER,
                                  .init = {fill_direction},
                                  .once_a_step = true});
}

static Tensor unit(Tensor x, double eps) {
    return k_div(x, k_maximum(k_sqrt(k_sum_all(k_square(x))), k_scalar(x->graph, eps)));
}

static Tensor normalise(Scope scope, Tensor weight, int output_axis) {
    Graph *graph = weight->graph;
    const SpectralNorm *norm = scope.spectral_norm;
    Tensor matrix = k_flatten(output_axis ? k_transpose(weight, 0, output_axis) : weight, 1, -1);
    Variable *left = direction(scope, "weight_u", k_dim(matrix, 0));
    Variable *right = direction(scope, "weight_v", k_dim(matrix, 1));
    Tensor u = k_unsqueeze(k_read(graph, left), 1);  // [rows, 1]
    Tensor v = k_unsqueeze(k_read(graph, right), 0); // [1, columns]
    if (scope.build->training) {
        Tensor fixed = k_stop_gradient(matrix);
        for (int i = 0; i < norm->n_power_iterations; i++) {
            v = unit(k_sum(k_mul(fixed, u), AXES(0)), norm->eps);
            u = unit(k_sum(k_mul(fixed, v), AXES(1)), norm->eps);
        }
        k_write(left, k_squeeze(u, 1));
        k_write(right, k_squeeze(v, 0));
    }
    return k_div(weight, k_sum_all(k_mul(u, k_sum(k_mul(matrix, v), AXES(1)))));
}

Tensor nn_weight(Scope scope, Variable declaration, int output_axis) {
    declaration.role = VARIABLE_PARAMETER;
    const char *name = scope.spectral_norm ? "weight_orig" : "weight";
    Tensor weight = k_float(k_read(scope.build->graph, nn_variable(scope, name, declaration)));
    return scope.spectral_norm ? normalise(scope, weight, output_axis) : weight;
}

typedef struct {
    const Instance *module;
    int n_power_iterations;
    double eps;
} SpectralNormLayer;

static const Field fields[] = {
    FIELD_COMPONENT(SpectralNormLayer, module, &layer_kind, REQUIRED,
                    "a linear or convolution layer, or a model that has some"),
    FIELD_INT(SpectralNormLayer, n_power_iterations, 1, "in each training step", .min = 1,
              .max = 100),
    FIELD_FLOAT(SpectralNormLayer, eps, 1e-12, "the least length that a vector is divided by",
                .above = 0),
    {0},
};

static bool has_normalised_weight(Scope scope) {
    VariableList variables = scope.build->store->variables;
    for (int i = 0; i < variables.count; i++) {
        const char *name = variables.items[i]->name;
        if (str_ends_with(name, "weight_u") && (!*scope.path || key_is_within(name, scope.path)))
            return true;
    }
    return false;
}

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const SpectralNormLayer *layer = self;
    scope.spectral_norm = &(SpectralNorm){layer->n_power_iterations, layer->eps};
    x = nn_apply(scope, layer->module, x);
    if (has_normalised_weight(scope)) return x;
    return graph_fail(x->graph,
                      "would do nothing, since its module has no linear or convolution layer");
}

const LayerType spectral_norm_layer = {
    COMPONENT("spectral_norm", SpectralNormLayer, fields,
              "divides each linear or convolution weight in a module by its largest singular value",
              .torch_name = "torch.nn.utils.spectral_norm"),
    .forward = forward,
    .takes_integers = true,
};
