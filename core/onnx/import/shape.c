// ONNX's constants and sizes, and the ops that give a tensor another shape.
#include "core/onnx/import/call.h"

static Tensor constant_of(Call *call, Array array) {
    call->outputs[0].type = array.dtype;
    return shape_count(array.shape) ? k_literal(call->graph, array)
                                    : set_empty_output(call, 0, array.shape);
}

static Tensor constant(Call *call) {
    const Onnx__AttributeProto *value = call->node->n_attribute ? call->node->attribute[0] : NULL;
    const char *name = value ? value->name : "";
    Array array;
    if (value && value->t)
        return onnx_tensor_array(call->import->model->file, value->t, true, &array,
                                 &call->graph->error)
                   ? constant_of(call, array)
                   : call->graph->poison;
    if (!str_starts_with(name, "value_int") && !str_starts_with(name, "value_float"))
        return graph_fail(call->graph, "kiln does not import its %s",
                          *name ? name : "lack of a value");
    FloatList numbers = given_floats(call, name, -1);
    bool is_list = str_ends_with(name, "s") || numbers.count != 1;
    Tensor y = constant_of(
        call, (Array){DTYPE_F64, is_list ? SHAPE(numbers.count) : (Shape){0}, numbers.items});
    call->outputs[0].type = str_starts_with(name, "value_int") ? DTYPE_I64 : DTYPE_F32;
    return y;
}

static Tensor constant_of_shape(Call *call) {
    const Onnx__AttributeProto *value = attribute(call, "value");
    Array array = {DTYPE_F32, .data = &(float){0}};
    if (value && value->t)
        onnx_tensor_array(call->import->model->file, value->t, true, &array, &call->graph->error);
    if (call_failed(call) || shape_count(array.shape) != 1)
        return graph_fail(call->graph, "its value is not one number");
    Shape shape = given_shape(call, 0);
    call->outputs[0].type = array.dtype;
    return shape_count(shape) ? k_filled(call->graph, array_get(array, 0), shape)
                              : set_empty_output(call, 0, shape);
}

static Tensor range(Call *call) {
    FloatList start = known_input(call, 0), limit = known_input(call, 1),
              step = known_input(call, 2);
    if (!start.count || !limit.count || !step.count || step.items[0] == 0)
        return graph_fail(call->graph, "it needs a start, a limit and a step");
    double count = ceilf((float)((limit.items[0] - start.items[0]) / step.items[0]));
    if (!(count > 0)) return set_empty_output(call, 0, SHAPE(0));
    return k_add(k_mul(k_count(call->graph, (int64_t)fmin(count, 0x1p50)), input(call, 2)),
                 input(call, 0));
}

static int clamped_axis(int64_t axis, int rank) {
    return (int)min_i64(max_i64(axis < 0 ? axis + rank : axis, 0), rank);
}

// Sizes that are taken from the tensor stay dynamic in an export.
static Tensor size_of(const Call *call, int axis) {
    Tensor x = call->inputs[0]->tensor;
    return x ? k_size(x, AXES(axis))
             : k_scalar(call->graph, (double)input_shape(call, 0).dims[axis]);
}

static Tensor shape_of(Call *call) {
    int rank = input_shape(call, 0).rank, count = 0;
    Tensor sizes[MAX_RANK];
    for (int axis = clamped_axis(int_attribute(call, "start", 0), rank);
         axis < clamped_axis(int_attribute(call, "end", rank), rank); axis++)
        sizes[count++] = k_unsqueeze(size_of(call, axis), 0);
    call->outputs[0].type = DTYPE_I64;
    return count ? k_concat(sizes, count, 0) : set_empty_output(call, 0, SHAPE(0));
}

static Tensor element_count(Call *call) {
    call->outputs[0].type = DTYPE_I64;
    if (!shape_count(input_shape(call, 0))) return k_scalar(call->graph, 0);
    Tensor x = any_input(call, 0);
    return k_size(x, k_axes_from(x, 0));
}

// A file with a fixed batch has that size in its constants. Where it is plainly the first axis,
// this build's takes its place.
static Tensor reshape(Call *call) {
    const Import *import = call->import;
    Shape from = input_shape(call, 0), shape = given_shape(call, 1);
    for (int axis = 0; axis < shape.rank && axis < from.rank; axis++)
        if (!shape.dims[axis] && !int_attribute(call, "allowzero", 0))
            shape.dims[axis] = from.dims[axis];
    if (!shape_count(from) && !shape_count(shape)) return set_empty_output(call, 0, shape);
    Tensor x = any_input(call, 0);
    if (import->batch && shape.rank && shape.dims[0] == import->own_batch && !call_failed(call) &&
        call->inputs[0]->has_samples)
        shape.dims[0] = import->batch;
    return k_reshape(x, shape);
}

static Tensor flatten(Call *call) {
    Tensor x = any_input(call, 0);
    int rank = x->shape.rank;
    int axis = int_attribute(call, "axis", 1) == rank ? rank : axis_attribute(call, rank, 1);
    if (axis != rank - 1) x = k_reshape_axes(x, axis, rank - axis, SHAPE(-1));
    return axis == 1 ? x : k_reshape_axes(x, 0, axis, SHAPE(-1));
}

static Axes in_order(Axes axes) {
    unsigned mask = 0;
    for (int i = 0; i < axes.count; i++)
        mask |= 1U << axes.items[i];
    return axes_of_mask(mask);
}

static Tensor squeeze(Call *call) {
    Tensor x = any_input(call, 0);
    Axes axes = in_order(given_axes(call, 1, x->shape.rank));
    bool takes_all = !axes.count;
    for (int axis = 0; takes_all && axis < x->shape.rank; axis++)
        if (x->shape.dims[axis] == 1) axes.items[axes.count++] = axis;
    for (int i = axes.count - 1; i >= 0; i--)
        x = k_squeeze(x, axes.items[i]);
    return x;
}

static Tensor unsqueeze(Call *call) {
    Tensor x = any_input(call, 0);
    Axes axes = in_order(given_axes(call, 1, x->shape.rank + given_ints(call, "axes", 1).count));
    for (int i = 0; i < axes.count; i++)
        x = k_unsqueeze(x, axes.items[i]);
    return x;
}

static Tensor transpose(Call *call) {
    Tensor x = any_input(call, 0);
    IntList perm = given_ints(call, "perm", -1);
    Axes order = {x->shape.rank};
    for (int i = 0; i < order.count; i++)
        order.items[i] = (int)min_i64(int_at(perm, i, order.count - 1 - i), MAX_RANK);
    return k_permute(x, order);
}

static Tensor expand(Call *call) {
    Tensor x = any_input(call, 0);
    return k_broadcast(x, broadcast_shapes(call->graph, x->shape, given_shape(call, 1)));
}

static Tensor tile(Call *call) {
    Tensor x = any_input(call, 0);
    Shape repeats = given_shape(call, 1);
    if (repeats.rank != x->shape.rank)
        return graph_fail(call->graph, "it needs a count for each axis");
    for (int axis = 0; axis < repeats.rank; axis++) {
        if (repeats.dims[axis] == 1) continue;
        x = k_unsqueeze(x, axis);
        Shape copies = x->shape;
        copies.dims[axis] = repeats.dims[axis];
        x = k_flatten(k_broadcast(x, copies), axis, axis + 1);
    }
    return x;
}

static Tensor depth_to_space(Call *call) {
    Tensor x = any_input(call, 0);
    int64_t block = int_attribute(call, "blocksize", 1);
    if (choice_attribute(call, "mode", CHOICES("DCR", "CRD")) == 0)
        x = k_flatten(k_transpose(k_unflatten(x, 1, SHAPE(block * block, -1)), 1, 2), 1, 2);
    x = k_permute(k_unflatten(x, 1, SHAPE(-1, block, block)), AXES(0, 1, 4, 2, 5, 3));
    return k_flatten(k_flatten(x, 4, 5), 2, 3);
}

static Tensor space_to_depth(Call *call) {
    Shape parts = SHAPE(-1, int_attribute(call, "blocksize", 1));
    Tensor x = k_unflatten(k_unflatten(any_input(call, 0), 3, parts), 2, parts);
    return k_flatten(k_permute(x, AXES(0, 3, 5, 1, 2, 4)), 1, 3);
}

const Translation shape_translations[] = {
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"Range", range},
    {"Shape", shape_of},
    {"Size", element_count},
    {"Reshape", reshape},
    {"Flatten", flatten},
    {"Squeeze", squeeze},
    {"Unsqueeze", unsqueeze},
    {"Transpose", transpose},
    {"Expand", expand},
    {"Tile", tile},
    {"DepthToSpace", depth_to_space},
    {"SpaceToDepth", space_to_depth},
    {0},
};
