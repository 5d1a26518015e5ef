// Tells a model the noise level and the class that a task gives it.
#include "core/nn/nn.h"

enum { FREQUENCIES = 32, LONGEST_PERIOD = 10000 };

// [batch] -> [batch, 2 * FREQUENCIES]
static Tensor waves(Tensor time) {
    Array frequencies = array_new(time->graph->arena, DTYPE_F32, SHAPE(FREQUENCIES));
    for (int i = 0; i < FREQUENCIES; i++)
        array_set(frequencies, i, pow(LONGEST_PERIOD, -(double)i / FREQUENCIES));
    Tensor angles = k_mul(k_unsqueeze(time, 1), k_array(time->graph, frequencies));
    return k_concat((Tensor[]){k_sin(angles), k_cos(angles)}, 2, 1);
}

Tensor nn_condition(Scope scope, int64_t width) {
    const Container *container = scope.build->container;
    Tensor time = container ? container_find(container, "input/time") : NULL;
    Tensor classes = container ? container_find(container, "input/class") : NULL;
    if (!time && !classes) return NULL;
    scope.build->reads_conditions = true;
    OpenLayer layer = layer_begin(scope, "condition");
    Tensor sum = k_scalar(scope.build->graph, 0);
    if (time) {
        sum = k_silu(nn_linear(child(scope, "time.0"), waves(time), (Linear){width}));
        sum = nn_linear(child(scope, "time.2"), sum, (Linear){width});
    }
    Linear embedding = {width, .no_bias = true, .weight_init = init_normal(0, 1)};
    if (classes) sum = k_add(sum, nn_linear(child(scope, "class"), classes, embedding));
    return layer_end(layer, k_silu(sum));
}

Tensor nn_add_condition(Scope scope, Tensor x, Tensor condition) {
    Tensor shift = nn_linear(scope, condition, (Linear){k_dim(x, nn_class_axis(x))});
    while (shift->shape.rank < x->shape.rank)
        shift = k_unsqueeze(shift, x->shape.rank == 3 ? 1 : shift->shape.rank);
    return k_add(x, shift);
}

typedef struct {
    int64_t width;
} AddCondition;

static const Field fields[] = {
    FIELD_INT(AddCondition, width, 64, "of the embedding", .min = 1, .max = NN_MAX_SIZE),
    {0},
};

static Tensor add_condition(const void *self, Scope scope, Tensor x) {
    if (!nn_require_rank(x, 2, 4, "[batch, features, ...]")) return x;
    Tensor condition = nn_condition(child(scope, "condition"), ((const AddCondition *)self)->width);
    if (condition) return nn_add_condition(child(scope, "shift"), x, condition);
    return graph_fail(x->graph, "needs the time or the class that the task diffusion gives");
}

const LayerType add_condition_layer = {
    COMPONENT("add_condition", AddCondition, fields,
              "adds an embedding of a diffusion's time and class to each feature"),
    .forward = add_condition,
};
