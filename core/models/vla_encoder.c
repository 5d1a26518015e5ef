// Finds in a picture what an instruction is about. The text scales and shifts each convolution's
// channels (FiLM, Perez et al. 2018), and the last channels become places by a softmax over the
// picture (Levine et al. 2016).
#include "core/nn/nn.h"

typedef struct {
    IntList channels, strides;
    int64_t keypoints, text_width;
} VlaEncoder;

static const Field fields[] = {
    FIELD_INTS(VlaEncoder, channels, "[16, 32]", "of each 3x3 convolution", .min = 1,
               .max = NN_MAX_SIZE),
    FIELD_INTS(VlaEncoder, strides, "[2, 1]", "of each", .min = 1, .max = NN_MAX_SIZE),
    FIELD_INT(VlaEncoder, keypoints, 16, "places that it finds", .min = 1, .max = NN_MAX_SIZE),
    FIELD_INT(VlaEncoder, text_width, 64, "features that the instruction becomes", .min = 1,
              .max = NN_MAX_SIZE),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const VlaEncoder *self = instance->self;
    return self->strides.count == self->channels.count ||
           instance_fail(instance, "strides", error, "needs one for each of the %d channels",
                         self->channels.count);
}

static Tensor modulate(Scope scope, Tensor x, Tensor text) {
    Tensor both = nn_linear(scope, text, (Linear){2 * k_dim(x, 1)}), parts[2];
    k_split(k_unflatten(both, 1, SHAPE(-1, 1, 1)), 1, 2, parts);
    return k_add(k_mul(x, k_add_scalar(parts[0], 1)), parts[1]);
}

// [batch, channels, height, width] -> [batch, channels * 2]: each one's mean place, from -1 to 1.
static Tensor spatial_softmax(Tensor x) {
    int64_t height = k_dim(x, 2), width = k_dim(x, 3);
    Array places = array_new(x->graph->arena, DTYPE_F32, SHAPE(2, height, width));
    for (int64_t row = 0, at = 0; row < height; row++) {
        for (int64_t column = 0; column < width; column++, at++) {
            array_set(places, at, (double)(2 * column + 1) / (double)width - 1);
            array_set(places, height * width + at, (double)(2 * row + 1) / (double)height - 1);
        }
    }
    Tensor weights = k_softmax(k_flatten(x, 2, 3), 2);
    return k_flatten(k_linear(weights, k_flatten(k_array(x->graph, places), 1, 2), NULL), 1, 2);
}

static Tensor forward(const void *fields_of, Scope scope, Tensor x) {
    const VlaEncoder *self = fields_of;
    if (!nn_require_rank(x, 4, 4, "[batch, channels, height, width]")) return x;
    Tensor text = nn_read_text(child(scope, "text"), self->text_width);
    for (int i = 0; i < self->channels.count; i++) {
        Scope stage = child_at(child(scope, "stages"), i);
        int stride = (int)self->strides.items[i];
        x = nn_conv2d(child(stage, "conv"), x,
                      (Conv2d){self->channels.items[i],
                               {3, 3},
                               {{stride, stride}, .pad_before = {1, 1}, .pad_after = {1, 1}},
                               .weight_init = init_normal(0, sqrt(2.0 / 9 / (double)k_dim(x, 1)))});
        x = k_relu(text ? modulate(child(stage, "film"), x, text) : x);
    }
    x = nn_conv2d(child(scope, "keypoints"), x, (Conv2d){self->keypoints, {1, 1}, .no_bias = true});
    return nn_join_observation(scope, spatial_softmax(k_mul_scalar(x, 4)), text);
}

const LayerType vla_encoder_model = {
    COMPONENT("vla_encoder", VlaEncoder, fields,
              "a policy's features of a picture, an instruction and any further numbers",
              .check = check),
    .forward = forward,
};
