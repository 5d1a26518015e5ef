// Batch normalisation, with its running statistics.
#include "core/nn/nn.h"

const BatchNorm batch_norm_defaults = {
    .eps = 1e-5, .momentum = 0.1, .affine = true, .track_running_stats = true};

static void move_towards(Variable *average, Tensor value, Tensor rate) {
    Tensor old = k_read(value->graph, average);
    k_write(average, k_add(old, k_mul(rate, k_sub(k_reshape(value, average->shape), old))));
}

// n / (n - 1), for a batch norm's node with n values per channel, of which this rank has `own`.
static Tensor bessel_factor(Tensor normed, int64_t own) {
    if (normed->result_count < 4) return k_scalar(normed->graph, (double)own / (double)(own - 1));
    return k_div(k_result(normed, 3), k_add_scalar(k_result(normed, 3), -1));
}

static void track(BatchNormParts running, Tensor normed, int64_t count, double momentum) {
    Graph *graph = normed->graph;
    Tensor rate = k_scalar(graph, momentum);
    if (running.batches) {
        Tensor batches = k_add_scalar(k_read(graph, running.batches), 1);
        if (isnan(momentum)) rate = k_div(k_scalar(graph, 1), batches);
        k_write(running.batches, batches);
    }
    Tensor unbiased = k_mul(k_result(normed, 2), bessel_factor(normed, count));
    move_towards(running.mean, k_result(normed, 1), rate);
    move_towards(running.variance, unbiased, rate);
}

Tensor nn_batch_norm_of(Scope scope, Tensor x, BatchNormParts parts, BatchNorm norm) {
    Graph *graph = x->graph;
    scope.build->differs_in_training |= parts.mean != NULL;
    if (parts.mean && (!scope.build->training || parts.is_frozen))
        return k_batch_norm_with(x, parts.weight, parts.bias, k_read(graph, parts.mean),
                                 k_read(graph, parts.variance), norm.eps);
    nn_note_mixing(scope);
    int64_t count = shape_count(x->shape) / k_dim(x, 1);
    bool is_joint = scope.build->syncs_batch_norm;
    if (count < 2 && scope.build->training && !is_joint) {
        graph_fail(graph, "needs more than one value per channel to train, but its input is %s",
                   shape_text(x->shape).text);
        error_hint(&graph->error, "change batch_size or micro_batch_size, or set drop_last=true if "
                                  "an epoch's last batch is a single sample");
        return x;
    }
    Tensor normed = (is_joint ? k_batch_norm_across_ranks : k_batch_norm)(x, parts.weight,
                                                                          parts.bias, norm.eps);
    if (parts.mean) track(parts, normed, count, norm.momentum);
    return normed;
}

static Tensor normalise(Scope scope, Tensor x, BatchNorm norm) {
    if (!nn_require_rank(x, 2, MAX_RANK, "[batch, channels, ...]")) return x;
    Shape channels = SHAPE(k_dim(x, 1));
    BatchNormParts parts = {0};
    if (norm.affine) {
        parts.weight =
            nn_parameter(scope, "weight", channels, init_constant(norm.zero_weight ? 0 : 1));
        parts.bias = nn_parameter(scope, "bias", channels, init_constant(0));
    }
    if (norm.track_running_stats) {
        parts.mean = nn_buffer(scope, "running_mean", channels, 0);
        parts.variance = nn_buffer(scope, "running_var", channels, 1);
        parts.batches = nn_buffer(scope, "num_batches_tracked", (Shape){0}, 0);
        parts.is_frozen =
            nn_is_frozen(scope, "running_mean") || (norm.affine && nn_is_frozen(scope, "weight"));
    }
    return nn_batch_norm_of(scope, x, parts, norm);
}

Tensor nn_batch_norm(Scope scope, Tensor x, BatchNorm norm) {
    OpenLayer layer = layer_begin(scope, "batch_norm");
    return layer_end(layer, normalise(scope, x, norm));
}

static const Field fields[] = {
    FIELD_FLOAT(BatchNorm, eps, 1e-5, "added to the variance", .above = 0),
    FIELD_FLOAT(BatchNorm, momentum, 0.1,
                "a batch's share in the running statistics; null averages all batches", .min = 0,
                .max = 1, .nullable = true, .unset = NAN),
    FIELD_BOOL(BatchNorm, affine, true, "whether to learn a scale and a bias"),
    FIELD_BOOL(BatchNorm, track_running_stats, true,
               "whether evaluation uses running statistics instead of the batch's"),
    {0},
};

static Tensor forward(const void *self, Scope scope, Tensor x) {
    return nn_batch_norm(scope, x, *(const BatchNorm *)self);
}

const LayerType batch_norm_layer = {
    COMPONENT("batch_norm", BatchNorm, fields, "normalises each channel over the batch",
              .torch_name = "torch.nn.BatchNorm1d, torch.nn.BatchNorm2d"),
    .forward = forward,
};
