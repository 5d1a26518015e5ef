// A layer: a residual SwiGLU block, whose branch has a learned gain and is noisy in training.
#include "kiln.h"

typedef struct {
    int64_t hidden_features;
    double noise;
} SwiGlu;

static const KilnField fields[] = {
    KILN_INT(SwiGlu, hidden_features, REQUIRED, "the width inside the block", .min = 1),
    KILN_FLOAT(SwiGlu, noise, 0, "hidden values are scaled by 1 plus or minus up to this",
               .min = 0),
    {0},
};

// x: [..., width]
static KilnTensor forward(const void *self, KilnScope scope, KilnTensor x) {
    const SwiGlu *layer = self;
    int64_t width = kiln_dim(x, -1);
    KilnTensor gate = kiln_linear(scope, "gate", x, layer->hidden_features);
    KilnTensor up = kiln_linear(scope, "up", x, layer->hidden_features);
    KilnTensor hidden = kiln_mul(kiln_mul(gate, kiln_sigmoid(gate)), up);
    if (kiln_training(scope) && layer->noise > 0) {
        KilnTensor draws =
            kiln_mul_scalar(kiln_rand_like(scope, "noise", hidden), 2 * layer->noise);
        hidden = kiln_mul(hidden, kiln_add_scalar(draws, 1 - layer->noise));
    }
    KilnTensor gain = kiln_parameter(scope, "gain", KILN_SHAPE(width), 0.5, 0);
    return kiln_add(x, kiln_mul(gain, kiln_linear(scope, "down", hidden, width)));
}

static const KilnLayer swiglu = {
    KILN_COMPONENT("swiglu_block", SwiGlu, fields, "x + gain * down(silu(gate(x)) * up(x))"),
    .forward = forward,
    .positionwise = true,
};

KILN_PLUGIN(plugin) {
    kiln_add_layer(plugin, &swiglu);
}
