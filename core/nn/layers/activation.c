// Activation functions.
#include "core/nn/nn.h"

// The layer `name`, which applies k_NAME and has no fields.
#define PLAIN_ACTIVATION(name, torch, help)                                 \
    static Tensor name##_forward(const void *self, Scope scope, Tensor x) { \
        return k_##name(x);                                                 \
    }                                                                       \
    const LayerType name##_layer = {                                        \
        COMPONENT_WITHOUT_FIELDS(#name, help, .torch_name = torch),         \
        .forward = name##_forward,                                          \
    }

PLAIN_ACTIVATION(relu, "torch.nn.ReLU", "max(x, 0)");
PLAIN_ACTIVATION(silu, "torch.nn.SiLU", "x * sigmoid(x)");
PLAIN_ACTIVATION(tanh, "torch.nn.Tanh", "the hyperbolic tangent");
PLAIN_ACTIVATION(sigmoid, "torch.nn.Sigmoid", "1 / (1 + exp(-x))");

typedef struct {
    double negative_slope;
} LeakyRelu;

static const Field leaky_relu_fields[] = {
    FIELD_FLOAT(LeakyRelu, negative_slope, 0.01, "the slope below zero"),
    {0},
};

static Tensor leaky_relu(const void *self, Scope scope, Tensor x) {
    const LeakyRelu *layer = self;
    return k_leaky_relu(x, layer->negative_slope);
}

const LayerType leaky_relu_layer = {
    COMPONENT("leaky_relu", LeakyRelu, leaky_relu_fields, "x above zero, negative_slope * x below",
              .torch_name = "torch.nn.LeakyReLU"),
    .forward = leaky_relu,
};

typedef struct {
    enum { EXACT, BY_TANH } approximate;
} Gelu;

static const Field gelu_fields[] = {
    FIELD_CHOICE(Gelu, approximate, "none", "the formula", WORDS("none", "tanh")),
    {0},
};

static Tensor gelu(const void *self, Scope scope, Tensor x) {
    const Gelu *layer = self;
    return k_gelu(x, layer->approximate == BY_TANH);
}

const LayerType gelu_layer = {
    COMPONENT("gelu", Gelu, gelu_fields, "x times the normal distribution function of x",
              .torch_name = "torch.nn.GELU"),
    .forward = gelu,
};
