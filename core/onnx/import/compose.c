// Compositions of ops that several translations use.
#include "core/onnx/import/call.h"

#include <stdlib.h>

Tensor k_not(Tensor x) {
    return k_equal(x, k_scalar(x->graph, 0));
}

Tensor k_trunc(Tensor x) {
    return k_mul(k_sign(x), k_floor(k_abs(x)));
}

Tensor k_filled(Graph *graph, double value, Shape shape) {
    return k_broadcast(k_scalar(graph, value), shape);
}

Tensor k_count(Graph *graph, int64_t count) {
    return graph_add(graph, &op_iota, NULL, 0, &count);
}

// `x` with its first `count` axes moved to `place`; or if that is negative, back from there.
static Tensor move_axes(Tensor x, int count, int place) {
    int moved = abs(place) + count, turn = place < 0 ? -place : count;
    if (!place || !count || failed(&x->graph->error)) return x;
    Axes order = k_axes_from(x, 0);
    for (int i = 0; i < moved; i++)
        order.items[i] = (i + turn) % moved;
    return k_permute(x, order);
}

Tensor k_take(Tensor x, int axis, Tensor indices) {
    return move_axes(k_gather(move_axes(x, 1, -axis), k_int(indices)), indices->shape.rank, axis);
}

Tensor k_take_every(Tensor x, int axis, int64_t start, int64_t count, int64_t step) {
    int64_t size = k_dim(x, axis);
    if (step == 1 || count == 1) return count == size ? x : k_slice(x, axis, start, count);
    if (step > 0 && size == count * step && x->shape.rank < MAX_RANK)
        return k_squeeze(k_slice(k_unflatten(x, axis, SHAPE(-1, step)), axis + 1, start, 1),
                         axis + 1);
    Tensor places = k_mul_scalar(k_count(x->graph, count), (double)step);
    return k_take(x, axis, k_add_scalar(places, (double)start));
}

static Tensor border(Tensor x, int axis, int64_t length, Tensor value) {
    Shape shape = x->shape;
    shape.dims[axis] = length;
    return k_broadcast(value, shape);
}

Tensor k_pad(Tensor x, int axis, int64_t before, int64_t after, Tensor value) {
    int64_t cut = min_i64(before, 0) + min_i64(after, 0);
    if (cut) x = k_slice(x, axis, max_i64(-before, 0), k_dim(x, axis) + cut);
    Tensor parts[3];
    int count = 0;
    if (before > 0) parts[count++] = border(x, axis, before, value);
    parts[count++] = x;
    if (after > 0) parts[count++] = border(x, axis, after, value);
    return k_concat(parts, count, axis);
}

Shape broadcast_shapes(Graph *graph, Shape a, Shape b) {
    return k_add(k_filled(graph, 0, a), k_filled(graph, 0, b))->shape;
}

static Shape leading_axes(Tensor matrices) {
    Shape shape = matrices->shape;
    shape.rank = (int)max_i64(shape.rank - 2, 0);
    return shape;
}

static Tensor stretched(Tensor matrices, Shape shape) {
    shape.dims[shape.rank++] = k_dim(matrices, -2);
    shape.dims[shape.rank++] = k_dim(matrices, -1);
    return k_broadcast(matrices, shape);
}

Tensor k_matmul_any(Tensor a, Tensor b) {
    if (b->shape.rank == 1) return k_squeeze(k_matmul_any(a, k_unsqueeze(b, 1)), -1);
    if (b->shape.rank == 2) {
        bool is_turned = b->op == &op_permute && ATTRIBUTES(b, Axes).items[0] == 1;
        return k_linear(a, is_turned ? b->inputs[0] : k_transpose(b, 0, 1), NULL);
    }
    if (a->shape.rank == 1) return k_squeeze(k_matmul_any(k_unsqueeze(a, 0), b), -2);
    Shape leading = broadcast_shapes(a->graph, leading_axes(a), leading_axes(b));
    return k_matmul(stretched(a, leading), stretched(b, leading), NULL);
}
