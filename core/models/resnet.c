// ResNet, ResNeXt and wide ResNet, with torchvision's parameter names and initialisation.
#include "core/models/family.h"
#include "core/nn/nn.h"

typedef struct {
    int depth;
    int64_t num_classes;
    int groups, width_per_group;
    bool zero_init_residual;
} Resnet;

static const Field fields[] = {
    FIELD_INT(Resnet, depth, REQUIRED, "18, 34, 50, 101 or 152"),
    FIELD_INT(Resnet, num_classes, auto, "size of the output; auto is what the data needs",
              .min = 1),
    FIELD_INT(Resnet, groups, 1, "groups of the 3x3 convolutions, from depth 50", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_INT(Resnet, width_per_group, 64, "their channels per group in the first stage", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_BOOL(Resnet, zero_init_residual, false, "whether each block starts as its shortcut"),
    {0},
};

enum { STAGES = 4 };

typedef struct {
    int depth;
    bool bottleneck;
    int blocks[STAGES];
} Layout;

static const Layout layouts[] = {
    {18, false, {2, 2, 2, 2}},  {34, false, {3, 4, 6, 3}},  {50, true, {3, 4, 6, 3}},
    {101, true, {3, 4, 23, 3}}, {152, true, {3, 8, 36, 3}},
};

static const Layout *layout_of(const Resnet *model) {
    for (int i = 0; i < COUNT_OF(layouts); i++) {
        if (layouts[i].depth == model->depth) return &layouts[i];
    }
    return NULL;
}

static bool check(const Instance *instance, Error *error) {
    const Resnet *model = instance->self;
    const Layout *layout = layout_of(model);
    if (!layout) return instance_fail(instance, "depth", error, "must be 18, 34, 50, 101 or 152");
    if (!layout->bottleneck && (model->groups != 1 || model->width_per_group != 64)) {
        const char *field = model->groups != 1 ? "groups" : "width_per_group";
        return instance_fail(instance, field, error, "needs a depth of 50 or more");
    }
    return true;
}

static Tensor conv(Scope scope, Tensor x, int64_t channels, int kernel, int stride, int groups) {
    int pad = kernel / 2;
    Conv2d options = {
        .out_channels = channels,
        .kernel = {kernel, kernel},
        .convolution = {.stride = {stride, stride},
                        .pad_before = {pad, pad},
                        .pad_after = {pad, pad},
                        .groups = groups},
        .no_bias = true,
        .weight_init = init_normal(0, sqrt(2 / (double)(channels * kernel * kernel))), // He's
    };
    return nn_conv2d(scope, x, options);
}

static Tensor norm(Scope scope, Tensor x, bool zero_weight) {
    BatchNorm options = batch_norm_defaults;
    options.zero_weight = zero_weight;
    return nn_batch_norm(scope, x, options);
}

static Tensor basic(Scope scope, const Resnet *model, Tensor x, int64_t planes, int stride) {
    x = conv(child(scope, "conv1"), x, planes, 3, stride, 1);
    x = k_relu(norm(child(scope, "bn1"), x, false));
    x = conv(child(scope, "conv2"), x, planes, 3, 1, 1);
    return norm(child(scope, "bn2"), x, model->zero_init_residual);
}

static Tensor bottleneck(Scope scope, const Resnet *model, Tensor x, int64_t planes, int stride) {
    int64_t width = planes * model->width_per_group / 64 * model->groups;
    x = conv(child(scope, "conv1"), x, width, 1, 1, 1);
    x = k_relu(norm(child(scope, "bn1"), x, false));
    x = conv(child(scope, "conv2"), x, width, 3, stride, model->groups);
    x = k_relu(norm(child(scope, "bn2"), x, false));
    x = conv(child(scope, "conv3"), x, 4 * planes, 1, 1, 1);
    return norm(child(scope, "bn3"), x, model->zero_init_residual);
}

static Tensor block(Scope scope, const Resnet *model, Tensor x, int64_t planes, int stride) {
    bool deep = layout_of(model)->bottleneck;
    OpenLayer layer = layer_begin(scope, deep ? "bottleneck" : "basic_block");
    Tensor body = (deep ? bottleneck : basic)(scope, model, x, planes, stride);
    if (stride != 1 || k_dim(x, 1) != k_dim(body, 1)) {
        Scope downsample = child(scope, "downsample");
        x = conv(child_at(downsample, 0), x, k_dim(body, 1), 1, stride, 1);
        x = norm(child_at(downsample, 1), x, false);
    }
    return layer_end(layer, k_relu(k_add(body, x)));
}

// x: [batch, channels, height, width] -> [batch, num_classes]
static Tensor forward(const void *self, Scope scope, Tensor x) {
    static const char *const stage_names[STAGES] = {"layer1", "layer2", "layer3", "layer4"};
    const Resnet *model = self;
    x = conv(child(scope, "conv1"), x, 64, 7, 2, 1);
    x = k_relu(norm(child(scope, "bn1"), x, false));
    x = k_max_pool2d(x, (Pooling){.kernel = {3, 3}, .stride = {2, 2}, .padding = {1, 1}});
    for (int stage = 0; stage < STAGES; stage++) {
        Scope blocks = child(scope, stage_names[stage]);
        OpenLayer layer = layer_begin(blocks, "sequential");
        for (int i = 0; i < layout_of(model)->blocks[stage]; i++) {
            x = block(child_at(blocks, i), model, x, 64 << stage, stage > 0 && i == 0 ? 2 : 1);
        }
        layer_end(layer, x);
    }
    Linear head = {model->num_classes, .size_field = "num_classes"};
    return nn_linear(child(scope, "fc"), nn_global_avg_pool(x), head);
}

#define STAGE "encoder.stages.#.layers.#."

static const NameRule transformers_names[] = {
    {"embedder.embedder.convolution.", "conv1."},
    {"embedder.embedder.normalization.", "bn1."},
    {STAGE "layer.#.convolution.", "layer+.#.conv+."},
    {STAGE "layer.#.normalization.", "layer+.#.bn+."},
    {STAGE "shortcut.convolution.", "layer+.#.downsample.0."},
    {STAGE "shortcut.normalization.", "layer+.#.downsample.1."},
    {"classifier.1.", "fc."},
    {0},
};

static const NameTable names[] = {{"transformers", "resnet.", transformers_names}, {0}};
static const Family family = {IMAGENET_SIZES, .names = names, .head = "fc"};

const LayerType resnet_model = {
    COMPONENT("resnet", Resnet, fields, "a residual network for images, as in torchvision",
              .check = check),
    .forward = forward,
    .family = &family,
};
