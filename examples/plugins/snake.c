// An op with kernels of its own, and a layer that applies it: the Snake activation (Ziyin et al.
// 2020).
#include "kiln.h"

// args[0] is the frequency, a.
static bool kernel(const double *args, const KilnArray *inputs, KilnArray output,
                   KilnError *error) {
    float a = (float)args[0];
    for (int64_t i = 0; i < output.count; i++) {
        float x = inputs[0].data[i], sine = sinf(a * x);
        output.data[i] = x + sine * sine / a;
    }
    return true;
}

static const char cuda[] = "float x = inputs[0][i], sine = sinf(args[0] * x);\n"
                           "output[i] = x + sine * sine / args[0];";

// The derivative is 1 + sin(2ax).
static void gradient(const double *args, const KilnTensor *inputs, KilnTensor output,
                     KilnTensor grad, KilnTensor *grads) {
    KilnTensor slope = kiln_add_scalar(kiln_sin(kiln_mul_scalar(inputs[0], 2 * args[0])), 1);
    grads[0] = kiln_mul(grad, slope);
}

static KilnTensor expand(const double *args, const KilnTensor *inputs) {
    KilnTensor sine = kiln_sin(kiln_mul_scalar(inputs[0], args[0]));
    return kiln_add(inputs[0], kiln_mul_scalar(kiln_square(sine), 1 / args[0]));
}

static const KilnOp snake_op = {
    .name = "snake",
    .input_count = 1,
    .arg_count = 1,
    .kernel = kernel,
    .cuda = cuda,
    .gradient = gradient,
    .expand = expand,
};

typedef struct {
    double frequency;
} Snake;

static const KilnField fields[] = {
    KILN_FLOAT(Snake, frequency, 1, "of the periodic part", .above = 0),
    {0},
};

static KilnTensor forward(const void *self, KilnScope scope, KilnTensor x) {
    const Snake *layer = self;
    return kiln_apply(&snake_op, &x, &layer->frequency);
}

static const KilnLayer snake = {
    KILN_COMPONENT("snake", Snake, fields, "x + sin(frequency * x)^2 / frequency"),
    .forward = forward,
    .positionwise = true,
};

KILN_PLUGIN(plugin) {
    kiln_add_op(plugin, &snake_op);
    kiln_add_layer(plugin, &snake);
}
