#include "tests/backends/random_model.h"

#include "backends/reference/reference.h"
#include "core/base/random.h"
#include "core/graph/autodiff.h"
#include "core/graph/recurrence.h"
#include "tests/support/test.h"

#include <math.h>

// Every value has four axes.
typedef struct {
    Graph *graph;
    Store *store;
    uint64_t draws;
    VariableList parameters;
    TensorList values;
} Model;

static int pick(Model *model, int64_t count) {
    return (int)(random_uniform(model->store->seed, model->draws++) * (double)count);
}

static int64_t pick_size(Model *model) {
    static const int64_t sizes[] = {1, 1, 2, 3, 4, 6, 7, 8, 16, 19};
    return sizes[pick(model, COUNT_OF(sizes))];
}

static Tensor constant(Model *model, DType dtype, Shape shape, Init init) {
    const char *name = str_format(test_arena, "v%d", model->store->variables.count);
    Variable variable = {name, dtype, shape, .init = init, .is_filter = pick(model, 2)};
    return k_read(model->graph, store_add(model->store, variable));
}

static Tensor parameter(Model *model, Shape shape, int64_t fan_in) {
    Tensor x = constant(model, DTYPE_F32, shape, init_normal(0, 1 / sqrt((double)fan_in)));
    PUSH(test_arena, &model->parameters, ATTRIBUTES(x, Variable *));
    return x;
}

static Tensor maybe_parameter(Model *model, int64_t size) {
    return pick(model, 2) ? parameter(model, SHAPE(size), 1) : NULL;
}

// An earlier value that broadcasts to `x`, or a new parameter that does.
static Tensor partner(Model *model, Tensor x) {
    for (int tries = 0; tries < 6; tries++) {
        Tensor other = model->values.items[pick(model, model->values.count)];
        bool fits = other != x;
        for (int axis = 0; axis < 4; axis++)
            fits &= k_dim(other, axis) == 1 || k_dim(other, axis) == k_dim(x, axis);
        if (fits) return other;
    }
    Shape shape = x->shape;
    for (int axis = 0; axis < 4; axis++)
        if (pick(model, 2)) shape.dims[axis] = 1;
    return parameter(model, shape, 1);
}

static Tensor elementwise(Model *model, Tensor x) {
    Tensor other = partner(model, x);
    Tensor counter = constant(model, DTYPE_I32, SHAPE(3), init_constant(2));
    switch (pick(model, 8)) {
    case 0: return k_add(x, other);
    case 1: return k_sub(other, x);
    case 2: return k_mul(x, k_sigmoid(other));
    case 3: return k_mul(x, k_random_like(x, counter, model->draws));
    case 4: return k_gelu(x, pick(model, 2));
    case 5: return k_relu(k_add_scalar(x, 0.1));
    case 6: return k_maximum(x, k_add_scalar(other, 0.1));
    default: return k_tanh(x);
    }
}

static Tensor rearranged(Model *model, Tensor x) {
    int axis = pick(model, 4), other = pick(model, 4), start = pick(model, k_dim(x, axis));
    Shape swapped = k_transpose(x, axis, other)->shape;
    switch (pick(model, 5)) {
    case 0: return k_transpose(x, axis, other);
    case 1: return k_reshape(x, swapped);
    case 2: return k_slice(x, axis, start, 1 + pick(model, k_dim(x, axis) - start));
    case 3: return k_concat((Tensor[]){k_broadcast(partner(model, x), x->shape), x}, 2, axis);
    default: return k_broadcast(partner(model, x), x->shape);
    }
}

static Tensor reduced(Model *model, Tensor x) {
    Axes axes = axes_of_mask(1 + (unsigned)pick(model, 15));
    Tensor weight = maybe_parameter(model, k_dim(x, 1)), bias = maybe_parameter(model, k_dim(x, 1));
    switch (pick(model, 7)) {
    case 0: return k_add(k_mean(x, axes), k_tanh(x));
    case 1: return k_add(k_max(x, axes), x);
    case 2: return k_softmax(x, axes.items[0]);
    case 3: return k_batch_norm(x, weight, bias, 0.1);
    case 4: return k_group_norm(x, k_dim(x, 1) % 2 ? 1 : 2, weight, bias, 0.1);
    case 5: return k_layer_norm(x, 1, maybe_parameter(model, k_dim(x, 3)), NULL, 0.1);
    default: return k_mean(x, AXES(pick(model, 4)));
    }
}

static Tensor convolved(Model *model, Tensor x) {
    int64_t channels = k_dim(x, 1), size = 1 + pick(model, 5);
    Convolution conv = {.groups = pick(model, 4) ? 1 : (int)channels};
    for (int axis = 0; axis < 2; axis++) {
        conv.stride[axis] = pick(model, 4) ? 1 : 2;
        conv.pad_before[axis] = (int)(size - 1) / 2;
        conv.pad_after[axis] = (int)size / 2;
    }
    int64_t inputs = channels / conv.groups, outputs = conv.groups > 1 ? 1 : pick_size(model);
    Tensor bias = maybe_parameter(model, outputs * conv.groups);
    bool is_transposed = !pick(model, 3);
    Shape filter = is_transposed ? SHAPE(channels, outputs, size, size)
                                 : SHAPE(outputs * conv.groups, inputs, size, size);
    Tensor weight = parameter(model, filter, inputs * size * size);
    return (is_transposed ? k_conv_transpose2d : k_conv2d)(x, weight, bias, conv);
}

static Tensor pooled(Model *model, Tensor x) {
    Pooling pooling = {.ceil_mode = pick(model, 2), .count_include_pad = pick(model, 2)};
    Resizing resizing = {.bilinear = pick(model, 2), .align_corners = pick(model, 2)};
    for (int axis = 0; axis < 2; axis++) {
        pooling.kernel[axis] = 1 + pick(model, min_i64(k_dim(x, 2 + axis), 3));
        pooling.stride[axis] = pick(model, 4);
        pooling.padding[axis] = pick(model, pooling.kernel[axis] / 2 + 1);
        resizing.size[axis] = (int)pick_size(model);
    }
    switch (pick(model, 3)) {
    case 0: return k_max_pool2d(x, pooling);
    case 1: return k_avg_pool2d(x, pooling);
    default: return k_resize(x, resizing);
    }
}

static Tensor recurrent(Model *model, Tensor x) {
    Recurrence recurrence = {pick(model, 2), pick(model, 2)};
    int64_t width = pick_size(model), gates = cell_gates(recurrence.cell) * width;
    Tensor projected = k_linear(x, parameter(model, SHAPE(gates, k_dim(x, 3)), k_dim(x, 3)), NULL);
    Tensor weight = parameter(model, SHAPE(gates, width), width);
    Tensor y =
        k_recurrence(k_flatten(projected, 0, 1), weight, maybe_parameter(model, gates), recurrence);
    return k_unflatten(y, 0, SHAPE(k_dim(x, 0), -1));
}

static Tensor multiplied(Model *model, Tensor x) {
    int64_t outputs = pick_size(model), depth = k_dim(x, 3);
    Tensor other = k_broadcast(k_tanh(partner(model, x)), x->shape);
    switch (pick(model, 5)) {
    case 0: return k_tanh(k_mul_scalar(k_matmul(x, k_transpose(other, 2, 3), NULL), 0.3));
    case 1: return k_attention(x, other, x, (Attention){.causal = pick(model, 2)});
    case 2: return recurrent(model, x);
    default: break;
    }
    Tensor weight = parameter(model, SHAPE(outputs, depth), depth);
    return k_linear(x, weight, maybe_parameter(model, outputs));
}

static void add_layer(Model *model) {
    static Tensor (*const kinds[])(Model *, Tensor) = {
        elementwise, elementwise, rearranged, rearranged, reduced, convolved, pooled, multiplied};
    int back = pick(model, 4) ? 0 : pick(model, model->values.count);
    Tensor x = model->values.items[model->values.count - 1 - back];
    Tensor y = kinds[pick(model, COUNT_OF(kinds))](model, x);
    if (shape_count(y->shape) <= 8192) PUSH(test_arena, &model->values, y);
}

// Some gradients are only stored. The others move their parameters, as an optimizer's do.
static void add_update(Model *model, Tensor loss) {
    int count = model->parameters.count;
    Tensor *weights = NEW_ARRAY(test_arena, Tensor, count);
    Tensor *gradients = NEW_ARRAY(test_arena, Tensor, count);
    for (int i = 0; i < count; i++)
        weights[i] = k_read(model->graph, model->parameters.items[i]);
    k_gradients(loss, weights, count, gradients);
    Tensor flag = constant(model, DTYPE_F32, (Shape){0}, init_constant(pick(model, 8)));
    for (int i = 0; i < count; i++) {
        if (!gradients[i]) continue;
        Tensor moved = k_sub(weights[i], k_mul_scalar(k_tanh(gradients[i]), 0.05));
        if (pick(model, 2)) k_write(model->parameters.items[i], k_where(flag, moved, weights[i]));
        if (pick(model, 4)) k_output(model->store, str_format(test_arena, "g%d", i), gradients[i]);
    }
}

static Model model_new(int seed) {
    Model model = {graph_new(test_arena), store_new(test_arena, (uint64_t)seed)};
    Shape shape = SHAPE(1 + pick(&model, 14), 0, 0, 0);
    for (int axis = 1; axis < 4; axis++)
        shape.dims[axis] = min_i64(pick_size(&model), 8);
    graph_enter(model.graph, (Place){.path = "layer"});
    Tensor input = parameter(&model, shape, 1);
    PUSH(test_arena, &model.values, input);
    for (int layers = 3 + pick(&model, 14); layers > 0; layers--)
        add_layer(&model);
    Tensor loss = k_scalar(model.graph, 0);
    for (int i = 0; i < model.values.count; i++) {
        Tensor x = model.values.items[i];
        if (!pick(&model, 8)) k_output(model.store, str_format(test_arena, "y%d", i), x);
        if (i < model.values.count - 1 && pick(&model, 4)) continue;
        Tensor weights = constant(&model, DTYPE_F32, x->shape, init_normal(0, 1));
        loss = k_add(loss, k_sum_all(k_mul(x, weights)));
    }
    add_update(&model, loss);
    return model;
}

ArrayList random_model_train(int seed, const Backend *backend, DeviceOptions options,
                             bool recompute) {
    Model model = model_new(seed);
    Arena *arena = arena_new();
    Device *device = device_open(arena, backend, options, test_error);
    ASSERT_OK(device);
    Plan *plan =
        plan_compile_with(arena, device, model.graph, (PlanOptions){recompute}, test_error);
    ASSERT_OK(plan && plan_run(plan, test_error) && plan_run(plan, test_error));
    ArrayList all = {0};
    for (int i = 0; i < model.store->variables.count; i++) {
        Variable *variable = model.store->variables.items[i];
        NamedArray named = {variable->name};
        ASSERT_OK(device_fetch(device, test_arena, variable, &named.array, test_error));
        PUSH(test_arena, &all, named);
    }
    arena_free(arena);
    return all;
}

ArrayList random_model_expect(int seed) {
    DeviceOptions plain = {.skipped_passes = PASS_SIMPLIFY | PASS_FUSE | PASS_REUSE_MEMORY};
    return random_model_train(seed, &reference_backend, plain, false);
}

void assert_alike(ArrayList got, ArrayList want, const char *how) {
    for (int v = 0; v < want.count; v++) {
        double error = 0, norm = 0;
        for (int64_t i = 0; i < shape_count(want.items[v].array.shape); i++) {
            double wanted = array_get(want.items[v].array, i);
            error = hypot(error, array_get(got.items[v].array, i) - wanted);
            norm = hypot(norm, wanted);
        }
        ck_assert_msg(error <= 2e-3 * norm + 2e-3, "%s, %s is off by %g in a norm of %g", how,
                      want.items[v].name, error, norm);
    }
}
