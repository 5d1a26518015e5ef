// Norms that treat each sample alone: group norm, instance norm, layer norm and RMS norm.
#include "core/nn/nn.h"

static const Field group_fields[] = {
    FIELD_INT(GroupNorm, num_groups, REQUIRED, "groups, which share the channels", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_FLOAT(GroupNorm, eps, 1e-5, "added to the variance", .above = 0),
    FIELD_BOOL(GroupNorm, affine, true, "whether to learn a scale and a bias"),
    {0},
};

static Tensor group_norm(const void *self, Scope scope, Tensor x) {
    const GroupNorm *norm = self;
    if (!nn_require_rank(x, 2, MAX_RANK, "[batch, channels, ...]")) return x;
    nn_note_time_mixing(scope);
    Shape channels = SHAPE(k_dim(x, 1));
    Tensor weight = norm->affine ? nn_parameter(scope, "weight", channels, init_constant(1)) : NULL;
    Tensor bias = norm->affine ? nn_parameter(scope, "bias", channels, init_constant(0)) : NULL;
    return k_group_norm(x, norm->num_groups, weight, bias, norm->eps);
}

Tensor nn_group_norm(Scope scope, Tensor x, GroupNorm norm) {
    OpenLayer layer = layer_begin(scope, "group_norm");
    return layer_end(layer, group_norm(&norm, scope, x));
}

const LayerType group_norm_layer = {
    COMPONENT("group_norm", GroupNorm, group_fields, "normalises groups of channels in each sample",
              .torch_name = "torch.nn.GroupNorm"),
    .forward = group_norm,
};

Tensor nn_instance_norm(Scope scope, Tensor x, InstanceNorm norm) {
    OpenLayer layer = layer_begin(scope, "instance_norm");
    if (nn_require_rank(x, 3, MAX_RANK, "[batch, channels, positions...]") &&
        shape_count(shape_tail(shape_tail(x->shape))) == 1) {
        graph_fail(x->graph, "needs more than one value per channel, but its input is %s",
                   shape_text(x->shape).text);
    }
    GroupNorm by_channel = {(int)k_dim(x, 1), norm.eps, norm.affine};
    return layer_end(layer, group_norm(&by_channel, scope, x));
}

static const Field instance_fields[] = {
    FIELD_FLOAT(InstanceNorm, eps, 1e-5, "added to the variance", .above = 0),
    FIELD_BOOL(InstanceNorm, affine, false, "whether to learn a scale and a bias"),
    {0},
};

static Tensor instance_norm(const void *self, Scope scope, Tensor x) {
    return nn_instance_norm(scope, x, *(const InstanceNorm *)self);
}

const LayerType instance_norm_layer = {
    COMPONENT("instance_norm", InstanceNorm, instance_fields,
              "normalises each channel of each sample",
              .torch_name = "torch.nn.InstanceNorm1d, torch.nn.InstanceNorm2d"),
    .forward = instance_norm,
};

const LayerNorm layer_norm_defaults = {
    .eps = 1e-5, .elementwise_affine = true, .bias = true, .rank = 1};

static Shape last_axes(Tensor x, int rank) {
    Shape shape = x->shape;
    while (shape.rank > rank)
        shape = shape_tail(shape);
    return shape;
}

Tensor nn_layer_norm(Scope scope, Tensor x, LayerNorm norm) {
    OpenLayer layer = layer_begin(scope, "layer_norm");
    nn_require_rank(x, norm.rank + 1, MAX_RANK, "[batch, ..., normalized_shape...]");
    if (x->shape.rank == 3 && norm.rank == 2) nn_note_time_mixing(scope);
    Shape shape = last_axes(x, norm.rank);
    Tensor weight = NULL, bias = NULL;
    if (norm.elementwise_affine) {
        weight = nn_parameter(scope, "weight", shape, init_constant(1));
        if (norm.bias) bias = nn_parameter(scope, "bias", shape, init_constant(0));
    }
    return layer_end(layer, k_layer_norm(x, norm.rank, weight, bias, norm.eps));
}

typedef struct {
    IntList normalized_shape;
    double eps;
    bool elementwise_affine, bias;
} LayerNormLayer;

static const Field layer_fields[] = {
    FIELD_INTS(LayerNormLayer, normalized_shape, auto,
               "sizes of the last axes, which are normalised; auto is the last one", .min = 1),
    FIELD_FLOAT(LayerNormLayer, eps, 1e-5, "added to the variance", .above = 0),
    FIELD_BOOL(LayerNormLayer, elementwise_affine, true, "whether to learn a scale and a bias"),
    FIELD_BOOL(LayerNormLayer, bias, true, "false learns the scale alone"),
    {0},
};

static Tensor layer_norm(const void *self, Scope scope, Tensor x) {
    const LayerNormLayer *layer = self;
    IntList sizes = layer->normalized_shape;
    int rank = sizes.count ? sizes.count : 1;
    Shape shape = last_axes(x, rank);
    for (int i = 0; i < sizes.count; i++) {
        if (shape.rank == rank && shape.dims[i] == sizes.items[i]) continue;
        return graph_fail(x->graph, "its input %s does not end in its normalized_shape",
                          shape_text(x->shape).text);
    }
    LayerNorm norm = {layer->eps, layer->elementwise_affine, layer->bias, rank};
    return nn_layer_norm(scope, x, norm);
}

const LayerType layer_norm_layer = {
    COMPONENT("layer_norm", LayerNormLayer, layer_fields, "normalises the last axes",
              .torch_name = "torch.nn.LayerNorm"),
    .forward = layer_norm,
};

Tensor nn_unit_rms(Tensor x, double eps) {
    return k_mul(x, k_rsqrt(k_add_scalar(k_mean(k_square(x), AXES(-1)), eps)));
}

Tensor nn_rms_norm(Scope scope, Tensor x, double eps) {
    OpenLayer layer = layer_begin(scope, "rms_norm");
    Tensor weight = nn_parameter(scope, "weight", SHAPE(k_dim(x, -1)), init_constant(1));
    return layer_end(layer, k_mul(nn_unit_rms(x, eps), weight));
}

typedef struct {
    double eps;
    bool elementwise_affine;
} RmsNorm;

static const Field rms_norm_fields[] = {
    FIELD_FLOAT(RmsNorm, eps, 1.1920929e-7, "added to the mean square", .min = 0),
    FIELD_BOOL(RmsNorm, elementwise_affine, true, "whether to learn a weight"),
    {0},
};

static Tensor rms_norm(const void *self, Scope scope, Tensor x) {
    const RmsNorm *norm = self;
    if (!nn_require_rank(x, 2, MAX_RANK, "[batch, ..., features]")) return x;
    return norm->elementwise_affine ? nn_rms_norm(scope, x, norm->eps) : nn_unit_rms(x, norm->eps);
}

const LayerType rms_norm_layer = {
    COMPONENT("rms_norm", RmsNorm, rms_norm_fields,
              "divides by the root mean square of the last axis", .torch_name = "torch.nn.RMSNorm"),
    .forward = rms_norm,
};
