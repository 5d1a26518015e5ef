// ONNX's ops along axes: reductions, running sums and softmax.
#include "core/onnx/import/call.h"

static Tensor without_axes(const Call *call, Tensor y, Axes axes) {
    Axes sorted = axes_of_mask(call_failed(call) ? 0 : axes_mask(y, axes));
    for (int i = sorted.count - 1; i >= 0 && !int_attribute(call, "keepdims", 1); i--)
        y = k_squeeze(y, sorted.items[i]);
    return y;
}

static Tensor reduce(const Call *call, Tensor (*over)(Tensor x, Axes axes)) {
    Tensor x = input(call, 0);
    Axes axes = given_axes(call, 1, x->shape.rank);
    if (!axes.count && !int_attribute(call, "noop_with_empty_axes", 0)) axes = k_axes_from(x, 0);
    Tensor y = without_axes(call, over(x, axes), axes);
    return dtype_is_float(call->outputs[0].type) ? y : k_trunc(y);
}

static Tensor min_over(Tensor x, Axes axes) {
    return k_neg(k_max(k_neg(x), axes));
}

static Tensor l1_over(Tensor x, Axes axes) {
    return k_sum(k_abs(x), axes);
}

static Tensor sum_square_over(Tensor x, Axes axes) {
    return k_sum(k_square(x), axes);
}

static Tensor l2_over(Tensor x, Axes axes) {
    return k_sqrt(sum_square_over(x, axes));
}

static Tensor log_sum_over(Tensor x, Axes axes) {
    return k_log(k_sum(x, axes));
}

static Tensor log_sum_exp_over(Tensor x, Axes axes) {
    for (int i = 0; i < axes.count; i++)
        x = k_logsumexp(x, axes.items[i]);
    return x;
}

// Multiplies one half by the other, until one entry is left.
static Tensor product_over(Tensor x, Axes axes) {
    for (int i = 0; i < axes.count; i++) {
        int axis = axes.items[i];
        for (int64_t size; (size = k_dim(x, axis)) > 1;) {
            x = k_pad(x, axis, 0, size % 2, k_scalar(x->graph, 1));
            int64_t half = ceil_div(size, 2);
            x = k_mul(k_slice(x, axis, 0, half), k_slice(x, axis, half, half));
        }
    }
    return x;
}

#define REDUCTION(name, over)        \
    static Tensor name(Call *call) { \
        return reduce(call, over);   \
    }

REDUCTION(sum, k_sum)
REDUCTION(mean, k_mean)
REDUCTION(max, k_max)
REDUCTION(min, min_over)
REDUCTION(l1, l1_over)
REDUCTION(l2, l2_over)
REDUCTION(sum_square, sum_square_over)
REDUCTION(log_sum, log_sum_over)
REDUCTION(log_sum_exp, log_sum_exp_over)
REDUCTION(product, product_over)

static Tensor place_of_largest(Call *call, Tensor x) {
    int axis = axis_attribute(call, x->shape.rank, 0);
    int64_t last = k_dim(x, axis) - 1;
    Tensor place = k_argmax(x, axis);
    if (int_attribute(call, "select_last_index", 0))
        place = k_sub(k_scalar(call->graph, (double)last),
                      k_float(k_argmax(k_take_every(x, axis, last, last + 1, -1), axis)));
    call->outputs[0].type = DTYPE_I64;
    return without_axes(call, place, AXES(axis));
}

static Tensor arg_max(Call *call) {
    return place_of_largest(call, input(call, 0));
}

static Tensor arg_min(Call *call) {
    return place_of_largest(call, k_neg(input(call, 0)));
}

// Each result sums over a mask, which fusion never stores.
static Tensor running_sum(Call *call) {
    Tensor x = input(call, 0);
    Axes given = given_axes(call, 1, x->shape.rank);
    int axis = given.items[0];
    Tensor terms = k_unsqueeze(x, axis);
    Tensor own = k_iota_like(k_unsqueeze(x, axis + 1), axis), other = k_iota_like(terms, axis + 1);
    Tensor (*precedes)(Tensor, Tensor) =
        int_attribute(call, "exclusive", 0) ? k_less : k_less_equal;
    Tensor counts = int_attribute(call, "reverse", 0) ? precedes(own, other) : precedes(other, own);
    return k_squeeze(k_sum(k_where(counts, terms, k_scalar(call->graph, 0)), AXES(axis + 1)),
                     axis + 1);
}

// Until opset 13, it went over all the axes from `axis` on.
static Tensor normalise(const Call *call, Tensor (*along)(Tensor x, int axis)) {
    Tensor x = input(call, 0);
    int axis = axis_attribute(call, x->shape.rank, call->opset < 13 ? 1 : -1);
    if (call->opset >= 13 || axis == x->shape.rank - 1) return along(x, axis);
    return k_reshape(along(k_flatten(x, axis, -1), axis), x->shape);
}

static Tensor softmax(Call *call) {
    return normalise(call, k_softmax);
}

static Tensor log_softmax(Call *call) {
    return normalise(call, k_log_softmax);
}

const Translation reduction_translations[] = {
    {"ReduceSum", sum},
    {"ReduceMean", mean},
    {"ReduceMax", max},
    {"ReduceMin", min},
    {"ReduceProd", product},
    {"ReduceL1", l1},
    {"ReduceL2", l2},
    {"ReduceSumSquare", sum_square},
    {"ReduceLogSum", log_sum},
    {"ReduceLogSumExp", log_sum_exp},
    {"ArgMax", arg_max},
    {"ArgMin", arg_min},
    {"CumSum", running_sum},
    {"Softmax", softmax},
    {"LogSoftmax", log_softmax},
    {0},
};
