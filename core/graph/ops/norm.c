// Batch, group and layer norm. They differ only in which elements share their statistics.
//
// The formulas are arranged for fusion: sums over the whole tensor come first, the arithmetic on
// the few statistics next, and then one more pass. x - mean is rebuilt for each pass, not kept.
#include "core/graph/op_table.h"

#include <inttypes.h>

// The axes within a set of shared statistics along which the weight stays the same.
static Axes inner_axes(const Norm *norm, Tensor x) {
    if (norm->kind == NORM_LAYER) return (Axes){0};
    unsigned spatial = axes_mask(x, k_axes_from(x, 2));
    return axes_of_mask(norm->kind == NORM_BATCH ? spatial | 1 : spatial);
}

// Turns sums over the inner axes into sums over the whole sets.
static Tensor set_sum(const Norm *norm, Tensor x, Tensor sums) {
    if (norm->kind == NORM_BATCH) return sums;
    if (norm->kind == NORM_LAYER) return k_sum(sums, k_axes_from(x, -norm->count));
    Tensor grouped = k_unflatten(sums, 1, SHAPE(norm->count, k_dim(x, 1) / norm->count));
    return k_flatten(k_broadcast_like(k_sum(grouped, AXES(2)), grouped), 1, 2);
}

static Tensor set_size(const Norm *norm, Tensor x) {
    if (norm->kind == NORM_BATCH) return k_size(x, inner_axes(norm, x));
    if (norm->kind == NORM_LAYER) return k_size(x, k_axes_from(x, -norm->count));
    return k_div(k_size(x, k_axes_from(x, 1)), k_scalar(x->graph, norm->count));
}

static Tensor set_mean(const Norm *norm, Tensor x) {
    return k_div(set_sum(norm, x, k_sum(x, inner_axes(norm, x))), set_size(norm, x));
}

// [C] -> [C, 1, ...], to broadcast against x: [N, C, ...].
static Tensor per_channel(Tensor values, Tensor x) {
    for (int axis = 2; values && axis < x->shape.rank; axis++)
        values = k_unsqueeze(values, -1);
    return values;
}

static Tensor aligned_input(Tensor node, int index) {
    Tensor values = node->inputs[index];
    return ATTRIBUTES(node, Norm).kind == NORM_LAYER ? values
                                                     : per_channel(values, node->inputs[0]);
}

static Tensor weighted(Tensor x, Tensor weight) {
    return weight ? k_mul(x, weight) : x;
}

// Folds the weight into the scale first where that is the smaller product.
static Tensor scale_and_shift(Tensor centred, Tensor scale, Tensor weight, Tensor bias, bool fold) {
    Tensor y =
        fold ? k_mul(centred, weighted(scale, weight)) : weighted(k_mul(centred, scale), weight);
    return bias ? k_add(y, bias) : y;
}

static void require_per_channel(Tensor node, int first, int count) {
    static const char *const roles[] = {"input", "weight", "bias", "mean", "variance"};
    for (int i = first; i < first + count; i++)
        require_type(node, node->inputs[i], roles[i], DTYPE_F32, SHAPE(k_dim(node->inputs[0], 1)));
}

static Shape layer_statistics_shape(Tensor node) {
    Tensor x = node->inputs[0];
    Shape statistics = x->shape, normalised = {0};
    for (int axis = axis_of(x, -ATTRIBUTES(node, Norm).count); axis < x->shape.rank; axis++) {
        normalised.dims[normalised.rank++] = x->shape.dims[axis];
        statistics.dims[axis] = 1;
    }
    require_type(node, node->inputs[1], "weight", DTYPE_F32, normalised);
    require_type(node, node->inputs[2], "bias", DTYPE_F32, normalised);
    return statistics;
}

static Shape channel_statistics_shape(Tensor node) {
    const Norm *norm = node->attributes;
    Tensor x = node->inputs[0];
    require_per_channel(node, 1, 2);
    if (norm->kind == NORM_GROUP && (norm->count < 1 || k_dim(x, 1) % norm->count))
        graph_fail(node->graph, "%" PRId64 " channels cannot be divided into %d groups",
                   k_dim(x, 1), norm->count);
    Shape statistics = x->shape;
    Axes inner = inner_axes(norm, x);
    for (int i = 0; i < inner.count; i++)
        statistics.dims[inner.items[i]] = 1;
    return statistics;
}

static int norm_infer(Tensor node, TensorType *results) {
    require_dtype(node, node->inputs[0], DTYPE_F32);
    results[0].shape = node->inputs[0]->shape;
    results[1].shape = results[2].shape = ATTRIBUTES(node, Norm).kind == NORM_LAYER
                                              ? layer_statistics_shape(node)
                                              : channel_statistics_shape(node);
    return 3 + ATTRIBUTES(node, Norm).across_ranks;
}

// The statistics of a batch of images come from those of each image (Chan, Golub and LeVeque 1979),
// which are complete while the image is still in the cache.
static void batch_statistics(Tensor x, Tensor *mean, Tensor *variance) {
    Axes pixels = k_axes_from(x, 2);
    Tensor means = k_mean(x, pixels), variances = k_mean(k_square(k_sub(x, means)), pixels);
    *mean = k_mean(means, AXES(0));
    *variance = k_mean(k_add(variances, k_square(k_sub(means, *mean))), AXES(0));
}

// Likewise, those of all ranks come from each one's. Returns the count of all their values.
static Tensor join_statistics(Tensor count, Tensor *mean, Tensor *variance) {
    Tensor sums[] = {k_mul(*mean, count), count};
    k_all_reduce(sums, 2);
    Tensor joint_mean = k_div(sums[0], sums[1]);
    Tensor squares = k_mul(k_add(*variance, k_square(k_sub(*mean, joint_mean))), count);
    k_all_reduce(&squares, 1);
    *mean = joint_mean;
    *variance = k_div(squares, sums[1]);
    return sums[1];
}

static void norm_expand(Tensor node, Tensor *results) {
    const Norm *norm = node->attributes;
    Tensor x = node->inputs[0], weight = aligned_input(node, 1), bias = aligned_input(node, 2);
    Tensor mean = set_mean(norm, x), variance = set_mean(norm, k_square(k_sub(x, mean)));
    enum { FEWEST_PIXELS = 16 }; // or each image's statistics are nearly as large as it is
    if (norm->kind == NORM_BATCH &&
        shape_count(x->shape) >= FEWEST_PIXELS * k_dim(x, 0) * k_dim(x, 1))
        batch_statistics(x, &mean, &variance);
    if (norm->across_ranks) results[3] = join_statistics(set_size(norm, x), &mean, &variance);
    Tensor scale = k_rsqrt(k_add_scalar(variance, norm->eps));
    results[0] = scale_and_shift(k_sub(x, mean), scale, weight, bias, norm->kind != NORM_LAYER);
    results[1] = mean;
    results[2] = variance;
}

// With z = (x - mean) * scale and g = seed * weight: dx = (g - mean(g) - z * mean(g * z)) * scale.
static void norm_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    if (!seeds[0]) return;
    const Norm *norm = node->attributes;
    Tensor x = node->inputs[0], weight = aligned_input(node, 1), mean = k_result(node, 1);
    Tensor scale = k_rsqrt(k_add_scalar(k_result(node, 2), norm->eps));
    Axes inner = inner_axes(norm, x);
    Tensor sums[3] = {[2] = k_sum(seeds[0], inner)};
    sums[1] = k_mul(k_sum(k_mul(seeds[0], k_sub(x, mean)), inner), scale);
    for (int i = 1; i <= 2; i++)
        if (node->inputs[i])
            grads[i] =
                k_reshape(k_sum_to(sums[i], aligned_input(node, i)->shape), node->inputs[i]->shape);
    for (int i = 1; i <= 2; i++)
        sums[i] = set_sum(norm, x, weighted(sums[i], weight));
    if (norm->across_ranks) k_all_reduce(sums + 1, 2);
    Tensor size = norm->across_ranks ? k_result(node, 3) : set_size(norm, x);
    Tensor slope = k_div(k_mul(sums[1], scale), size), offset = k_div(sums[2], size);
    Tensor fitted = k_add(k_mul(k_sub(x, mean), slope), offset);
    grads[0] = k_mul(k_sub(weighted(seeds[0], weight), fitted), scale);
}

const Op op_norm = {"norm",
                    OP_KERNEL,
                    sizeof(Norm),
                    .infer = norm_infer,
                    .gradient = norm_gradient,
                    .expand = norm_expand};

Tensor k_batch_norm(Tensor x, Tensor weight, Tensor bias, double eps) {
    return K_OP(op_norm, (&(Norm){NORM_BATCH, 0, eps}), x, weight, bias);
}

Tensor k_batch_norm_across_ranks(Tensor x, Tensor weight, Tensor bias, double eps) {
    return K_OP(op_norm, (&(Norm){NORM_BATCH, 0, eps, true}), x, weight, bias);
}

Tensor k_group_norm(Tensor x, int groups, Tensor weight, Tensor bias, double eps) {
    return K_OP(op_norm, (&(Norm){NORM_GROUP, groups, eps}), x, weight, bias);
}

Tensor k_layer_norm(Tensor x, int rank, Tensor weight, Tensor bias, double eps) {
    return K_OP(op_norm, (&(Norm){NORM_LAYER, rank, eps}), x, weight, bias);
}

static int batch_norm_with_infer(Tensor node, TensorType *results) {
    require_dtype(node, node->inputs[0], DTYPE_F32);
    require_per_channel(node, 1, 4);
    return infer_same(node, results);
}

static void batch_norm_with_expand(Tensor node, Tensor *results) {
    Tensor x = node->inputs[0], weight = per_channel(node->inputs[1], x);
    Tensor bias = per_channel(node->inputs[2], x), mean = per_channel(node->inputs[3], x);
    Tensor scale = k_rsqrt(k_add_scalar(per_channel(node->inputs[4], x), ATTRIBUTES(node, double)));
    results[0] = scale_and_shift(k_sub(x, mean), scale, weight, bias, true);
}

const Op op_batch_norm_with = {"batch_norm", OP_KERNEL, sizeof(double),
                               .infer = batch_norm_with_infer, .expand = batch_norm_with_expand};

Tensor k_batch_norm_with(Tensor x, Tensor weight, Tensor bias, Tensor mean, Tensor variance,
                         double eps) {
    return K_OP(op_batch_norm_with, &eps, x, weight, bias, mean, variance);
}
