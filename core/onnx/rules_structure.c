// ONNX forms of the ops that move data or read sizes. A size that varies is taken from a tensor
// where that is possible; elsewhere it is written as it is, and the builds then differ.
#include "core/onnx/rules.h"

static const char *lower_nothing(Builder *builder, const char *type) {
    return input_name(builder, 0);
}

// int64 [1] -> a float scalar.
static const char *as_float_scalar(Builder *builder, const char *size) {
    return emit_cast(builder, EMIT(builder, "Squeeze", size), DTYPE_F32);
}

static const char *lower_size(Builder *builder, const char *type) {
    Tensor x = builder->node->inputs[0];
    Axes axes = axes_of_mask(ATTRIBUTES(builder->node, unsigned));
    int64_t fixed = 1;
    const char *varying = NULL;
    for (int i = 0; i < axes.count; i++) {
        if (dim_varies(builder, x, axes.items[i])) {
            const char *dim = emit_dim(builder, x, axes.items[i]);
            varying = varying ? EMIT(builder, "Mul", varying, dim) : dim;
        } else {
            fixed *= x->shape.dims[axes.items[i]];
        }
    }
    if (!varying) return constant_float(builder, (double)fixed);
    if (fixed > 1) varying = EMIT(builder, "Mul", varying, constant_ints(builder, SHAPE(fixed)));
    return as_float_scalar(builder, varying);
}

static const char *emit_range(Builder *builder, const char *length) {
    const char *zero = constant_float(builder, 0);
    return EMIT(builder, "Range", zero, length, constant_float(builder, 1));
}

// The shape as int64 [rank], but with the node's own size along each axis in the mask.
static const char *emit_sizes(Builder *builder, Shape shape, unsigned own) {
    if (!own) return constant_ints(builder, shape);
    const char *parts[MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++)
        parts[axis] = own >> axis & 1 ? emit_dim(builder, builder->node, axis)
                                      : constant_ints(builder, SHAPE(shape.dims[axis]));
    const char *sizes = emit(builder, "Concat", parts, shape.rank);
    set_int(builder, "axis", 0);
    return sizes;
}

static const char *lower_iota(Builder *builder, const char *type) {
    return emit_range(builder, as_float_scalar(builder, emit_dim(builder, builder->node, 0)));
}

static const char *lower_iota_like(Builder *builder, const char *type) {
    int axis = ATTRIBUTES(builder->node, int);
    const char *length = emit_dim(builder, builder->node->inputs[0], axis);
    const char *range = emit_range(builder, as_float_scalar(builder, length));
    Shape shape = builder->node->shape;
    shape.dims[axis] = -1;
    return EMIT(builder, "Reshape", range, constant_ints(builder, shape));
}

// To Reshape, 0 is the input's size along the same axis, and -1 is whatever remains.
static const char *lower_reshape(Builder *builder, const char *type) {
    Tensor y = builder->node, x = y->inputs[0];
    Shape shape = y->shape;
    unsigned varying = 0;
    int inferred = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!dim_varies(builder, y, axis)) continue;
        if (axis < x->shape.rank && dims_agree(builder, x, axis, y, axis)) {
            shape.dims[axis] = 0;
            continue;
        }
        varying |= 1U << axis;
        if (inferred < 0 || !find_equal_dim(builder, y, axis, &(int){0})) inferred = axis;
    }
    if (inferred >= 0) {
        shape.dims[inferred] = -1;
        varying &= ~(1U << inferred);
    }
    return EMIT(builder, type, input_name(builder, 0), emit_sizes(builder, shape, varying));
}

static const char *lower_permute(Builder *builder, const char *type) {
    const Axes *order = builder->node->attributes;
    Shape list = {order->count};
    for (int i = 0; i < order->count; i++)
        list.dims[i] = order->items[i];
    if (!list.rank) return input_name(builder, 0);
    const char *y = EMIT(builder, type, input_name(builder, 0));
    set_ints(builder, "perm", list);
    return y;
}

// To Expand, 1 leaves an axis as it is.
static const char *lower_broadcast(Builder *builder, const char *type) {
    Tensor y = builder->node, x = y->inputs[0];
    Shape shape = y->shape;
    unsigned varying = 0;
    for (int axis = 0, added = shape.rank - x->shape.rank; axis < shape.rank; axis++) {
        if (axis >= added && dims_agree(builder, x, axis - added, y, axis))
            shape.dims[axis] = 1;
        else if (dim_varies(builder, y, axis))
            varying |= 1U << axis;
    }
    return EMIT(builder, type, input_name(builder, 0), emit_sizes(builder, shape, varying));
}

static const char *lower_broadcast_like(Builder *builder, const char *type) {
    if (!input_name(builder, 1)) return lower_broadcast(builder, type);
    return EMIT(builder, type, input_name(builder, 0),
                EMIT(builder, "Shape", input_name(builder, 1)));
}

static const char *emit_slice(Builder *builder, const char *start, const char *end, int64_t axis) {
    return EMIT(builder, "Slice", input_name(builder, 0), start, end,
                constant_ints(builder, SHAPE(axis)));
}

static const char *lower_slice(Builder *builder, const char *type) {
    const Slice *slice = builder->node->attributes;
    int64_t end = slice->start + slice->length;
    int axis = (int)slice->axis;
    const char *start = constant_ints(builder, SHAPE(slice->start));
    // A length that varies is the distance to a fixed place before the end, or another tensor's.
    if (slice->start >= 0 && dim_varies(builder, builder->node, axis)) {
        if (!dim_varies(builder, builder->node->inputs[0], axis))
            return emit_slice(builder, start,
                              EMIT(builder, "Add", start, emit_dim(builder, builder->node, axis)),
                              axis);
        end -= builder->node->inputs[0]->shape.dims[axis];
    }
    return emit_slice(builder, start, constant_ints(builder, SHAPE(end ? end : INT64_MAX)),
                      slice->axis);
}

static const char *lower_slice_like(Builder *builder, const char *type) {
    const SliceLike *slice = builder->node->attributes;
    Tensor x = builder->node->inputs[0], like = builder->node->inputs[1];
    if (!input_name(builder, 1) && dims_agree(builder, x, slice->axis, like, slice->like_axis))
        return input_name(builder, 0);
    const char *end = emit_dim(builder, like, slice->like_axis);
    return emit_slice(builder, constant_ints(builder, SHAPE(0)), end, slice->axis);
}

static const char *lower_rows(Builder *builder, const char *type) {
    const char *count = constant_ints(builder, SHAPE(ATTRIBUTES(builder->node, int64_t)));
    const char *last = EMIT(builder, "Sub", emit_dim(builder, builder->node->inputs[0], 0), count);
    const char *start =
        EMIT(builder, "Max", input_name(builder, 1), constant_ints(builder, SHAPE(0)));
    start = EMIT(builder, "Min", start, last);
    return emit_slice(builder, start, EMIT(builder, "Add", start, count), 0);
}

static const char *lower_split(Builder *builder, const char *type) {
    const EqualParts *split = builder->node->attributes;
    const char *first = EMIT(builder, type, input_name(builder, 0));
    set_int(builder, "axis", split->axis);
    if (builder->opset > 17) set_int(builder, "num_outputs", split->count);
    for (int i = 1; i < split->count; i++)
        builder->names[builder->node->id + i] = add_output(builder);
    return first;
}

static const char *lower_concat(Builder *builder, const char *type) {
    const char *y = emit_with_inputs(builder, type);
    set_int(builder, "axis", ATTRIBUTES(builder->node, int));
    return y;
}

const Rule structure_rules[] = {
    {&op_stop_gradient, lower_nothing},
    {&op_copy, lower_nothing},
    {&op_size, lower_size},
    {&op_iota, lower_iota},
    {&op_iota_like, lower_iota_like},
    {&op_reshape, lower_reshape, "Reshape"},
    {&op_permute, lower_permute, "Transpose"},
    {&op_broadcast, lower_broadcast, "Expand"},
    {&op_broadcast_like, lower_broadcast_like, "Expand"},
    {&op_slice, lower_slice},
    {&op_slice_like, lower_slice_like},
    {&op_rows, lower_rows},
    {&op_split, lower_split, "Split"},
    {&op_concat, lower_concat, "Concat"},
    {&op_gather, .type = "Gather"},
    {0},
};
