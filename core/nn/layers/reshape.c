// Layers that merge or split axes.
#include "core/nn/nn.h"

typedef struct {
    int start_dim, end_dim;
} Flatten;

static const Field flatten_fields[] = {
    FIELD_INT(Flatten, start_dim, 1, "the first axis to merge", .min = -MAX_RANK, .max = MAX_RANK),
    FIELD_INT(Flatten, end_dim, -1, "the last axis to merge", .min = -MAX_RANK, .max = MAX_RANK),
    {0},
};

static Tensor flatten(const void *self, Scope scope, Tensor x) {
    const Flatten *layer = self;
    return k_flatten(x, layer->start_dim, layer->end_dim);
}

const LayerType flatten_layer = {
    COMPONENT("flatten", Flatten, flatten_fields, "merges neighbouring axes",
              .torch_name = "torch.nn.Flatten"),
    .forward = flatten,
    .takes_integers = true,
};

typedef struct {
    int dim;
    IntList unflattened_size;
} Unflatten;

static const Field unflatten_fields[] = {
    FIELD_INT(Unflatten, dim, REQUIRED, "the axis to split", .min = -MAX_RANK, .max = MAX_RANK),
    FIELD_INTS(Unflatten, unflattened_size, REQUIRED, "the new sizes, of which one may be -1",
               .min = -1),
    {0},
};

static bool check_sizes(const Instance *instance, Error *error) {
    IntList sizes = ((const Unflatten *)instance->self)->unflattened_size;
    int unknown = 0, zeros = 0;
    for (int i = 0; i < sizes.count; i++) {
        unknown += sizes.items[i] == -1;
        zeros += sizes.items[i] == 0;
    }
    if (sizes.count >= 1 && sizes.count <= MAX_RANK && unknown <= 1 && zeros == 0) return true;
    return instance_fail(instance, "unflattened_size", error,
                         "takes 1 to %d positive sizes, of which one may be -1", MAX_RANK);
}

static Tensor unflatten(const void *self, Scope scope, Tensor x) {
    const Unflatten *layer = self;
    Shape sizes = {layer->unflattened_size.count};
    for (int i = 0; i < sizes.rank; i++)
        sizes.dims[i] = layer->unflattened_size.items[i];
    return k_unflatten(x, layer->dim, sizes);
}

const LayerType unflatten_layer = {
    COMPONENT("unflatten", Unflatten, unflatten_fields, "splits an axis into several",
              .torch_name = "torch.nn.Unflatten", .check = check_sizes),
    .forward = unflatten,
    .takes_integers = true,
};

Tensor nn_to_tokens(Tensor x) {
    return k_transpose(k_flatten(x, 2, 3), 1, 2);
}

Tensor nn_from_tokens(Tensor x, int64_t height) {
    return k_unflatten(k_transpose(x, 1, 2), 2, SHAPE(height, -1));
}
