// Softmax and its logarithm.
#include "core/nn/nn.h"

typedef struct {
    int dim;
} Softmax;

enum { CLASS_AXIS = INT32_MIN };

static const Field fields[] = {
    FIELD_INT(Softmax, dim, auto, "the axis; auto is the last of [batch, time, classes], else 1",
              .min = -MAX_RANK, .max = MAX_RANK, .nullable = true, .unset = CLASS_AXIS),
    {0},
};

static int axis_for(const Softmax *layer, Scope scope, Tensor x) {
    int axis = layer->dim == CLASS_AXIS ? nn_class_axis(x) : layer->dim;
    if (axis == 0 || axis == -x->shape.rank) nn_note_mixing(scope);
    if (x->shape.rank == 3 && (axis == 1 || axis == -2)) nn_note_time_mixing(scope);
    return axis;
}

static Tensor softmax(const void *self, Scope scope, Tensor x) {
    return k_softmax(x, axis_for(self, scope, x));
}

const LayerType softmax_layer = {
    COMPONENT("softmax", Softmax, fields, "exp(x) / sum(exp(x)) along an axis",
              .torch_name = "torch.nn.Softmax"),
    .forward = softmax,
};

static Tensor log_softmax(const void *self, Scope scope, Tensor x) {
    return k_log_softmax(x, axis_for(self, scope, x));
}

const LayerType log_softmax_layer = {
    COMPONENT("log_softmax", Softmax, fields, "x - log(sum(exp(x))) along an axis",
              .torch_name = "torch.nn.LogSoftmax"),
    .forward = log_softmax,
};
