// VGG, with torchvision's parameter names and initialisation.
#include "core/models/family.h"
#include "core/nn/nn.h"

typedef struct {
    int depth;
    int64_t num_classes;
    bool batch_norm;
    double dropout;
} Vgg;

static const Field fields[] = {
    FIELD_INT(Vgg, depth, REQUIRED, "11, 13, 16 or 19"),
    FIELD_INT(Vgg, num_classes, auto, "size of the output; auto is what the data needs", .min = 1),
    FIELD_BOOL(Vgg, batch_norm, false, "whether a batch norm follows each convolution"),
    FIELD_FLOAT(Vgg, dropout, 0.5, "after the two hidden linear layers", .min = 0, .max = 1),
    {0},
};

enum { STAGES = 5, POOLED_SIDE = 7, HIDDEN_FEATURES = 4096 };

typedef struct {
    int depth;
    int convolutions[STAGES];
} Layout;

static const Layout layouts[] = {
    {11, {1, 1, 2, 2, 2}}, {13, {2, 2, 2, 2, 2}}, {16, {2, 2, 3, 3, 3}}, {19, {2, 2, 4, 4, 4}}};

static const Layout *layout_of(const Vgg *model) {
    for (const Layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++)
        if (layout->depth == model->depth) return layout;
    return NULL;
}

static bool check(const Instance *instance, Error *error) {
    return layout_of(instance->self) ||
           instance_fail(instance, "depth", error, "must be 11, 13, 16 or 19");
}

// Layers without parameters have an index too, by which a perceptual loss names them.
static Tensor relu(Scope scope, Tensor x) {
    OpenLayer layer = layer_begin(scope, "relu");
    return layer_end(layer, k_relu(x));
}

static Tensor features(Scope scope, const Vgg *model, Tensor x) {
    OpenLayer all = layer_begin(scope, "sequential");
    int index = 0;
    for (int stage = 0; stage < STAGES; stage++) {
        int64_t channels = min_i64(64 << stage, 512);
        Conv2d conv = {.out_channels = channels,
                       .kernel = {3, 3},
                       .convolution = {.pad_before = {1, 1}, .pad_after = {1, 1}},
                       .weight_init = init_normal(0, sqrt(2 / (9 * (double)channels))), // He's
                       .bias_init = init_constant(0)};
        for (int i = 0; i < layout_of(model)->convolutions[stage]; i++) {
            x = nn_conv2d(child_at(scope, index++), x, conv);
            if (model->batch_norm)
                x = nn_batch_norm(child_at(scope, index++), x, batch_norm_defaults);
            x = relu(child_at(scope, index++), x);
        }
        OpenLayer pool = layer_begin(child_at(scope, index++), "max_pool2d");
        x = layer_end(pool, k_max_pool2d(x, (Pooling){.kernel = {2, 2}}));
    }
    return layer_end(all, x);
}

// PyTorch's adaptive average along the last axis, as a product with a constant matrix.
static Tensor pool_last_axis(Tensor x) {
    int64_t size = k_dim(x, -1);
    if (size == POOLED_SIDE || failed(&x->graph->error)) return x;
    Array shares = array_new(x->graph->arena, DTYPE_F32, SHAPE(POOLED_SIDE, size));
    for (int64_t row = 0; row < POOLED_SIDE; row++) {
        int64_t first = row * size / POOLED_SIDE, end = ceil_div((row + 1) * size, POOLED_SIDE);
        for (int64_t i = first; i < end; i++)
            array_set(shares, row * size + i, 1 / (double)(end - first));
    }
    return k_linear(x, k_array(x->graph, shares), NULL);
}

static Tensor classifier(Scope scope, const Vgg *model, Tensor x) {
    OpenLayer all = layer_begin(scope, "sequential");
    Linear linear = {HIDDEN_FEATURES, .weight_init = init_normal(0, 0.01),
                     .bias_init = init_constant(0)};
    for (int i = 0; i < 6; i += 3) {
        x = relu(child_at(scope, i + 1), nn_linear(child_at(scope, i), x, linear));
        x = nn_dropout(child_at(scope, i + 2), x, model->dropout);
    }
    linear.out_features = model->num_classes;
    linear.size_field = "num_classes";
    return layer_end(all, nn_linear(child_at(scope, 6), x, linear));
}

// x: [batch, channels, height, width] -> [batch, num_classes]
static Tensor forward(const void *self, Scope scope, Tensor x) {
    if (x->shape.rank == 4 && min_i64(k_dim(x, 2), k_dim(x, 3)) < 1 << STAGES) {
        return graph_fail(x->graph, "needs images of at least %d pixels a side, but got %s",
                          1 << STAGES, shape_text(x->shape).text);
    }
    x = features(child(scope, "features"), self, x);
    x = k_transpose(pool_last_axis(k_transpose(pool_last_axis(x), 2, 3)), 2, 3);
    return classifier(child(scope, "classifier"), self, k_flatten(x, 1, 3));
}

static const NameRule timm_names[] = {
    {"pre_logits.fc1.", "classifier.0.", RENAMED_FLATTENED},
    {"pre_logits.fc2.", "classifier.3.", RENAMED_FLATTENED},
    {"head.fc.", "classifier.6."},
    {0},
};

static const NameTable names[] = {{"timm", "", timm_names}, {0}};
static const Family family = {IMAGENET_SIZES, .names = names, .head = "classifier.6"};

const LayerType vgg_model = {
    COMPONENT("vgg", Vgg, fields, "a plain convolutional network for images, as in torchvision",
              .check = check),
    .forward = forward,
    .family = &family,
};
