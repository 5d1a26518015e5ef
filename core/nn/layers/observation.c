// Gives a policy's model what it observes beside its input.
#include "core/nn/nn.h"

enum { BYTE_WIDTH = 16, BYTES_AT_ONCE = 5 };

static Tensor observed(Scope scope, const char *key) {
    return scope.build->container ? container_find(scope.build->container, key) : NULL;
}

// Two convolutions over the bytes find words, and the strongest sighting of each is kept. So it
// needs no tokenizer, and takes any length.
Tensor nn_read_text(Scope scope, int64_t width) {
    Tensor bytes = observed(scope, TEXT_KEY);
    if (!bytes) return NULL;
    OpenLayer layer = layer_begin(scope, "text_encoder");
    Tensor x =
        k_gather(nn_parameter(scope, "bytes", SHAPE(256, BYTE_WIDTH), init_normal(0, 1)), bytes);
    Tensor drift = nn_parameter(scope, "position", SHAPE(BYTE_WIDTH), init_normal(0, 1));
    x = k_add(x, k_mul(k_mul_scalar(k_iota_like(x, 1), 1.0 / 32), drift));
    x = k_unsqueeze(k_transpose(x, 1, 2), 2); // [batch, BYTE_WIDTH, 1, length]
    Conv2d conv = {ceil_div(width, 2),
                   {1, BYTES_AT_ONCE},
                   {.stride = {1, 2}, .pad_before = {0, 2}, .pad_after = {0, 2}}};
    x = k_relu(nn_conv2d(child(scope, "conv1"), x, conv));
    conv.out_channels = width;
    x = k_max(nn_conv2d(child(scope, "conv2"), x, conv), AXES(2, 3));
    return layer_end(layer,
                     nn_layer_norm(child(scope, "norm"), k_flatten(x, 1, 3), layer_norm_defaults));
}

Tensor nn_join_observation(Scope scope, Tensor x, Tensor text) {
    Tensor parts[3] = {x}, state = observed(scope, STATE_KEY);
    int count = 1;
    if (text) parts[count++] = text;
    if (state) parts[count++] = state;
    scope.build->reads_observation = true;
    return count > 1 ? k_concat(parts, count, 1) : x;
}

typedef struct {
    int64_t text_width;
} JoinObservation;

static const Field fields[] = {
    FIELD_INT(JoinObservation, text_width, 64, "features that a text becomes", .min = 1,
              .max = NN_MAX_SIZE),
    {0},
};

static Tensor forward(const void *self, Scope scope, Tensor x) {
    if (!nn_require_rank(x, 2, 2, "[batch, features]")) return x;
    if (!observed(scope, STATE_KEY) && !observed(scope, TEXT_KEY))
        return graph_fail(x->graph,
                          "would do nothing, since the model's input is all that is observed");
    Tensor text = nn_read_text(child(scope, "text"), ((const JoinObservation *)self)->text_width);
    return nn_join_observation(scope, x, text);
}

const LayerType join_observation_layer = {
    COMPONENT("join_observation", JoinObservation, fields,
              "appends the text and the numbers that a policy observes beside its input"),
    .forward = forward,
};
