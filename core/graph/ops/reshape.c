// Views that rearrange all of a tensor's elements: reshape, permute and broadcast.
#include "core/graph/op_table.h"

static void pass_on(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = seeds[0];
}

static bool same_view(Tensor node, const int64_t *input_strides, int64_t *strides,
                      int64_t *offset) {
    memcpy(strides, input_strides, MAX_RANK * sizeof *strides);
    return true;
}

const Op op_stop_gradient = {"stop_gradient", OP_VIEW, .infer = infer_same, .view = same_view};

Tensor k_stop_gradient(Tensor x) {
    return K_OP(op_stop_gradient, NULL, x);
}

static void copy_reference(const void *attributes, const View *inputs, const View *results) {
    view_copy(&results[0], &inputs[0]);
}

const Op op_copy = {"copy", .infer = infer_same, .reference = copy_reference};

// Replaces a -1 by what is left of `count`; false if the sizes cannot make it.
static bool resolve_sizes(Shape *sizes, int64_t count) {
    int free_axis = -1;
    for (int axis = 0; axis < sizes->rank; axis++) {
        if (sizes->dims[axis] == -1 && free_axis < 0) {
            free_axis = axis;
            sizes->dims[axis] = 1;
        }
        if (sizes->dims[axis] < 1) return false;
    }
    if (free_axis >= 0) sizes->dims[free_axis] = count / shape_count(*sizes);
    return shape_count(*sizes) == count;
}

static int reshape_infer(Tensor node, TensorType *results) {
    Tensor x = node->inputs[0];
    Reshape reshape = ATTRIBUTES(node, Reshape);
    int end = reshape.axis + reshape.count;
    if (reshape.axis < 0 || reshape.count < 0 || end > x->shape.rank ||
        x->shape.rank - reshape.count + reshape.sizes.rank > MAX_RANK) {
        graph_fail(
            node->graph,
            "cannot replace %d axes of %s, from axis %d, by %s; a tensor has at most %d axes",
            reshape.count, shape_text(x->shape).text, reshape.axis, shape_text(reshape.sizes).text,
            MAX_RANK);
        return 1;
    }
    Shape replaced = {0}, sizes = reshape.sizes, *shape = &results[0].shape;
    for (int axis = reshape.axis; axis < end; axis++)
        replaced.dims[replaced.rank++] = x->shape.dims[axis];
    if (!resolve_sizes(&sizes, shape_count(replaced)))
        graph_fail(node->graph, "cannot reshape the axes %s of %s to %s", shape_text(replaced).text,
                   shape_text(x->shape).text, shape_text(reshape.sizes).text);
    results[0].dtype = x->dtype;
    for (int axis = 0; axis < reshape.axis; axis++)
        shape->dims[shape->rank++] = x->shape.dims[axis];
    for (int axis = 0; axis < sizes.rank; axis++)
        shape->dims[shape->rank++] = sizes.dims[axis];
    for (int axis = end; axis < x->shape.rank; axis++)
        shape->dims[shape->rank++] = x->shape.dims[axis];
    return 1;
}

// From the innermost axis out, each new axis takes its size out of a run of old axes that lie
// evenly in memory.
static bool reshape_view(Tensor node, const int64_t *input_strides, int64_t *strides,
                         int64_t *offset) {
    Shape from = node->inputs[0]->shape;
    int next = from.rank - 1;
    int64_t left = 1, stride = 1; // of the run
    for (int axis = node->shape.rank - 1; axis >= 0; axis--) {
        int64_t size = node->shape.dims[axis];
        for (; left % size != 0; next--) {
            if (from.dims[next] == 1) continue;
            if (left == 1) stride = input_strides[next];
            if (input_strides[next] != left * stride) return false;
            left *= from.dims[next];
        }
        strides[axis] = stride;
        stride *= size;
        left /= size;
    }
    return true;
}

static void reshape_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_reshape(seeds[0], node->inputs[0]->shape);
}

const Op op_reshape = {"reshape",
                       OP_VIEW,
                       sizeof(Reshape),
                       .infer = reshape_infer,
                       .gradient = reshape_gradient,
                       .view = reshape_view};

Tensor k_reshape_axes(Tensor x, int axis, int count, Shape sizes) {
    Reshape reshape = {axis < 0 ? axis_of(x, axis) : axis, count, sizes};
    return K_OP(op_reshape, &reshape, x);
}

Tensor k_reshape(Tensor x, Shape shape) {
    return k_reshape_axes(x, 0, x->shape.rank, shape);
}

Tensor k_flatten(Tensor x, int first, int last) {
    int count = axis_of(x, last) - axis_of(x, first) + 1;
    if (count < 1)
        return graph_fail(x->graph, "cannot flatten %s from axis %d back to axis %d",
                          shape_text(x->shape).text, first, last);
    return count == 1 ? x : k_reshape_axes(x, first, count, SHAPE(-1));
}

Tensor k_unflatten(Tensor x, int axis, Shape sizes) {
    return k_reshape_axes(x, axis_of(x, axis), 1, sizes);
}

Tensor k_squeeze(Tensor x, int axis) {
    return k_unflatten(x, axis, (Shape){0});
}

Tensor k_unsqueeze(Tensor x, int axis) {
    return k_reshape_axes(x, axis < 0 ? axis + x->shape.rank + 1 : axis, 0, SHAPE(1));
}

static int permute_infer(Tensor node, TensorType *results) {
    Tensor x = node->inputs[0];
    Axes order = ATTRIBUTES(node, Axes);
    if (order.count != x->shape.rank || axes_mask(x, order) != (1U << order.count) - 1)
        graph_fail(node->graph, "a permutation of %s must name each of its axes once",
                   shape_text(x->shape).text);
    results[0] = type_of(x);
    for (int axis = 0; axis < order.count; axis++)
        results[0].shape.dims[axis] = x->shape.dims[order.items[axis]];
    return 1;
}

static bool permute_view(Tensor node, const int64_t *input_strides, int64_t *strides,
                         int64_t *offset) {
    for (int axis = 0; axis < node->shape.rank; axis++)
        strides[axis] = input_strides[ATTRIBUTES(node, Axes).items[axis]];
    return true;
}

static void permute_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Axes inverse = {node->shape.rank};
    for (int axis = 0; axis < inverse.count; axis++)
        inverse.items[ATTRIBUTES(node, Axes).items[axis]] = axis;
    grads[0] = k_permute(seeds[0], inverse);
}

const Op op_permute = {"permute",
                       OP_VIEW,
                       sizeof(Axes),
                       .infer = permute_infer,
                       .gradient = permute_gradient,
                       .view = permute_view};

Tensor k_permute(Tensor x, Axes order) {
    for (int i = 0; i < order.count; i++)
        order.items[i] = axis_of(x, order.items[i]);
    return K_OP(op_permute, &order, x);
}

Tensor k_transpose(Tensor x, int a, int b) {
    Axes order = k_axes_from(x, 0);
    order.items[axis_of(x, a)] = b;
    order.items[axis_of(x, b)] = a;
    return k_permute(x, order);
}

static int broadcast_to(Tensor node, Shape shape, TensorType *results) {
    Shape from = node->inputs[0]->shape;
    int added = shape.rank - from.rank;
    bool fits = added >= 0;
    for (int axis = 0; fits && axis < from.rank; axis++)
        fits = from.dims[axis] == 1 || from.dims[axis] == shape.dims[added + axis];
    if (!fits)
        graph_fail(node->graph, "cannot broadcast %s to %s", shape_text(from).text,
                   shape_text(shape).text);
    results[0] = (TensorType){node->inputs[0]->dtype, shape};
    return 1;
}

static int broadcast_infer(Tensor node, TensorType *results) {
    return broadcast_to(node, ATTRIBUTES(node, Shape), results);
}

static bool broadcast_view(Tensor node, const int64_t *input_strides, int64_t *strides,
                           int64_t *offset) {
    View view = {.shape = node->inputs[0]->shape};
    memcpy(view.strides, input_strides, sizeof view.strides);
    view = view_broadcast(view, node->shape);
    return same_view(node, view.strides, strides, offset);
}

const Op op_broadcast = {"broadcast",         OP_VIEW,
                         sizeof(Shape),       .infer = broadcast_infer,
                         .gradient = pass_on, .view = broadcast_view};

Tensor k_broadcast(Tensor x, Shape shape) {
    return shape_equal(x->shape, shape) ? x : K_OP(op_broadcast, &shape, x);
}

static int broadcast_like_infer(Tensor node, TensorType *results) {
    return broadcast_to(node, node->inputs[1]->shape, results);
}

static void broadcast_like_expand(Tensor node, Tensor *results) {
    results[0] = k_broadcast(node->inputs[0], node->shape);
}

const Op op_broadcast_like = {"broadcast_like", .infer = broadcast_like_infer,
                              .expand = broadcast_like_expand};

Tensor k_broadcast_like(Tensor x, Tensor like) {
    return K_OP(op_broadcast_like, NULL, x, like);
}
