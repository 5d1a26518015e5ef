// What the examples lack: the other types of field, sorts of loss and data, buffers, and faults.
// The field `fault` picks one.
#include "kiln.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { NONE, VALUE, SHAPE, LACK, EXPANSION } Fault;

typedef struct {
    Fault fault;
    bool on;
    int count;
    float ratio;
    const char *file, *command;
    KilnInts sizes;
    KilnFloats weights;
    int *loaded;
} Odd;

static const KilnField fields[] = {
    KILN_CHOICE(Odd, fault, "none", "", KILN_WORDS("none", "value", "shape", "lack", "expansion")),
    KILN_BOOL(Odd, on, true, ""),
    KILN_INT(Odd, count, 24, "", .max = 99),
    KILN_FLOAT(Odd, ratio, -0.5, ""),
    KILN_PATH(Odd, file, null, ""),
    KILN_STRING(Odd, command, null, "", .reaches_outside = true),
    KILN_INTS(Odd, sizes, "[1, 2]", "", .min = 1),
    KILN_FLOATS(Odd, weights, null, ""),
    {0},
};

// With BREAK=NAME:N in the environment, the function of that name fails at its Nth call.
static bool holds_up(const char *name, KilnError *error) {
    static int calls;
    const char *wish = getenv("BREAK");
    if (!wish || strncmp(wish, name, strlen(name)) != 0) return true;
    return ++calls != atoi(wish + strlen(name) + 1) || kiln_error(error, "it broke");
}

#define ODD(name) KILN_COMPONENT(name, Odd, fields, NULL)

static KilnTensor show(const void *self, KilnScope scope, KilnTensor x) {
    const Odd *odd = self;
    kiln_print("%d %d %g %s %d:%d %d:%g", odd->on, odd->count, odd->ratio,
               odd->file ? odd->file : "-", (int)odd->sizes.count, (int)odd->sizes.items[1],
               (int)odd->weights.count, odd->weights.count ? odd->weights.items[0] : 0);
    if (odd->command) fclose(fopen(odd->command, "w"));
    if (odd->fault == SHAPE) return kiln_refuse(x, "it is %d wide", (int)kiln_dim(x, -1));
    return odd->fault == LACK ? NULL : x;
}

static KilnTensor counted_conv(const void *self, KilnScope scope, KilnTensor x) {
    KilnTensor steps = kiln_buffer(scope, "steps", KILN_SHAPE(1), 0);
    kiln_set_buffer(scope, "steps", kiln_add_scalar(steps, 1));
    return kiln_conv2d(scope, "conv", x, 2, 3, 2, 1);
}

// The norm of each row of a * b, which has an op of its own as its gradient. args[0] is the fault.
static bool norm_shape(const double *args, const KilnShape *inputs, KilnShape *output,
                       KilnError *error) {
    *output = KILN_SHAPE(inputs[0].dims[0], 1);
    return args[0] != SHAPE || kiln_error(error, "too wide");
}

static bool norm_kernel(const double *args, const KilnArray *inputs, KilnArray output,
                        KilnError *error) {
    int64_t width = inputs[0].shape.dims[1];
    for (int64_t i = 0; i < inputs[0].count; i++)
        output.data[i / width] += powf(inputs[0].data[i] * inputs[1].data[i % width], 2);
    for (int64_t i = 0; i < output.count; i++)
        output.data[i] = sqrtf(output.data[i]);
    return holds_up("kernel", error);
}

static bool product_kernel(const double *args, const KilnArray *inputs, KilnArray output,
                           KilnError *error) {
    for (int64_t i = 0; i < output.count; i++)
        output.data[i] = inputs[0].data[i] * inputs[1].data[i];
    return inputs[1].dtype == KILN_DTYPE_FLOAT32 && output.dtype == KILN_DTYPE_FLOAT32 &&
           holds_up("product", error);
}

static const KilnOp product = {"product", 2, .kernel = product_kernel};

static void norm_gradient(const double *args, const KilnTensor *inputs, KilnTensor output,
                          KilnTensor grad, KilnTensor *grads) {
    KilnTensor a = inputs[0], b = inputs[1];
    KilnTensor shared = kiln_mul(kiln_div(grad, output), kiln_mul(a, b));
    grads[0] = kiln_mul(shared, kiln_mul_scalar(b, args[0] == VALUE ? 1.03 : 1));
    if (args[0] != LACK)
        grads[1] =
            kiln_squeeze(kiln_sum(kiln_apply(&product, (KilnTensor[]){shared, a}, NULL), 0), 0);
}

static KilnTensor norm_expand(const double *args, const KilnTensor *inputs) {
    KilnTensor squares = kiln_sum(kiln_square(kiln_mul(inputs[0], inputs[1])), 1);
    return args[0] == EXPANSION ? squares : kiln_sqrt(squares);
}

static const KilnOp norm = {"norm",
                            2,
                            1,
                            norm_shape,
                            norm_kernel,
                            "float sum = args[0] == 3;\n"
                            "for (long k = 0; k < shapes[0][1]; k++) {\n"
                            "    float term = inputs[0][i * shapes[0][1] + k] * inputs[1][k];\n"
                            "    sum += term * term;\n"
                            "}\n"
                            "output[i] = sqrtf(sum);",
                            norm_gradient,
                            norm_expand};

static KilnTensor divide_by_norm(const void *self, KilnScope scope, KilnTensor x) {
    KilnTensor weight = kiln_parameter(scope, "weight", KILN_SHAPE(kiln_dim(x, 1)), 1, 0.1);
    double fault = ((const Odd *)self)->fault;
    return kiln_div(x, kiln_apply(&norm, (KilnTensor[]){x, weight}, &fault));
}

static KilnTensor square(const void *self, KilnScope scope, KilnTensor x) {
    return kiln_apply(&product, (KilnTensor[]){x, x}, NULL);
}

static KilnTensor sample_mse(const void *self, KilnTensor pred, KilnTensor target) {
    KilnTensor squares = kiln_square(kiln_sub(pred, target));
    return kiln_mean(squares, ((const Odd *)self)->fault ? 0 : 1);
}

static bool open_tiles(void *self, KilnSamples *samples, KilnError *error) {
    Odd *odd = self;
    odd->loaded = calloc(1, sizeof(int));
    samples->input =
        (KilnType){KILN_DTYPE_UINT8, odd->fault == SHAPE ? KILN_SHAPE(4) : KILN_SHAPE(1, 4, 4)};
    samples->target.dtype = KILN_DTYPE_INT32;
    samples->counts[KILN_SPLIT_TRAIN] = odd->count;
    return odd->fault != LACK || kiln_error(error, "no tiles today");
}

static bool tile(const void *self, KilnSplit split, int64_t index, void *to, KilnError *error) {
    ((uint8_t *)to)[index % 16] = 255;
    return ((const Odd *)self)->fault != VALUE || index != 7 || kiln_error(error, "it is torn");
}

static bool label(const void *self, KilnSplit split, int64_t index, void *to, KilnError *error) {
    *(int32_t *)to = (int32_t)(index % 3) + *((const Odd *)self)->loaded;
    return true;
}

static void close_tiles(void *self) {
    free(((Odd *)self)->loaded);
}

// A point that the action moves, seen as a picture.
static bool describe(const void *self, KilnSpaces *spaces, KilnError *error) {
    const Odd *odd = self;
    *spaces = (KilnSpaces){
        {KILN_DTYPE_UINT8, odd->fault == SHAPE ? KILN_SHAPE(5, 4, 3) : KILN_SHAPE(3, 4, 5)},
        .action_size = odd->fault == LACK ? 0 : 2,
        .action_low = -1,
        .action_high = 1,
        .max_episode_steps = 5};
    return true;
}

static bool reset(const void *self, void *state, uint64_t key, KilnError *error) {
    *(float *)state = (float)kiln_normal(key, 0);
    return holds_up("reset", error);
}

static bool step(const void *self, void *state, const float *action, uint64_t key,
                 KilnOutcome *outcome, KilnError *error) {
    *(float *)state += action[0] - action[1];
    outcome->reward = fabsf(action[0]) <= 1 && fabsf(action[1]) <= 1;
    return holds_up("step", error);
}

static bool observe(const void *self, const void *state, void *to, KilnError *error) {
    for (int i = 0; i < 60; i++)
        ((uint8_t *)to)[i] = *(const float *)state > 0 ? 255 : 0;
    return holds_up("observe", error);
}

static bool tell(const void *self, void *state, KilnProgress *progress, KilnError *error) {
    kiln_print("event %d", progress->event);
    return true;
}

KILN_PLUGIN(plugin) {
    static const KilnCallback teller = {{"tell"}, .on_event = tell};
    static const KilnLayer layers[] = {{ODD("show"), show},
                                       {ODD("counted_conv"), counted_conv},
                                       {ODD("unit"), divide_by_norm},
                                       {ODD("square"), square}};
    static const KilnLoss loss = {ODD("sample_mse"), .per_sample = sample_mse};
    static const KilnDataset tiles = {ODD("tiles"), open_tiles, tile, label, close_tiles};
    static const KilnEnvironment drift = {ODD("drift"), sizeof(float), describe,
                                          reset,        step,          observe};
    for (int i = 0; i < 4; i++)
        kiln_add_layer(plugin, &layers[i]);
    kiln_add_op(plugin, &norm);
    kiln_add_op(plugin, &product);
    kiln_add_loss(plugin, &loss);
    kiln_add_dataset(plugin, &tiles);
    kiln_add_environment(plugin, &drift);
    kiln_add_callback(plugin, &teller);
}
