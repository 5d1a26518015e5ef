// Layers that merge, split or reorder axes.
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

static bool check_sizes(const Instance *instance, const char *field, Error *error) {
    IntList sizes = ((const Unflatten *)instance->self)->unflattened_size;
    int unknown = 0, zeros = 0;
    for (int i = 0; i < sizes.count; i++) {
        unknown += sizes.items[i] == -1;
        zeros += sizes.items[i] == 0;
    }
    if (sizes.count >= 1 && sizes.count <= MAX_RANK && unknown <= 1 && zeros == 0) return true;
    return instance_fail(instance, field, error,
                         "takes 1 to %d positive sizes, of which one may be -1", MAX_RANK);
}

static bool check_unflatten(const Instance *instance, Error *error) {
    return check_sizes(instance, "unflattened_size", error);
}

static Shape sizes_of(const Unflatten *layer) {
    Shape sizes = {layer->unflattened_size.count};
    for (int i = 0; i < sizes.rank; i++)
        sizes.dims[i] = layer->unflattened_size.items[i];
    return sizes;
}

static Tensor unflatten(const void *self, Scope scope, Tensor x) {
    const Unflatten *layer = self;
    return k_unflatten(x, layer->dim, sizes_of(layer));
}

const LayerType unflatten_layer = {
    COMPONENT("unflatten", Unflatten, unflatten_fields, "splits an axis into several",
              .torch_name = "torch.nn.Unflatten", .check = check_unflatten),
    .forward = unflatten,
    .takes_integers = true,
};

static const Field reshape_fields[] = {
    FIELD_INTS(Unflatten, unflattened_size, REQUIRED,
               "of a sample, without the batch; one size may be -1", .min = -1, .name = "shape"),
    {0},
};

static bool check_reshape(const Instance *instance, Error *error) {
    return check_sizes(instance, "shape", error);
}

static Tensor reshape(const void *self, Scope scope, Tensor x) {
    return k_reshape_axes(x, 1, x->shape.rank - 1, sizes_of(self));
}

const LayerType reshape_layer = {
    COMPONENT("reshape", Unflatten, reshape_fields, "gives each sample another shape",
              .main_field = "shape", .check = check_reshape),
    .forward = reshape,
    .takes_integers = true,
};

typedef struct {
    IntList dims;
} Permute;

static const Field permute_fields[] = {
    FIELD_INTS(Permute, dims, REQUIRED, "all the axes in their new order, from the batch's 0 on",
               .min = -MAX_RANK, .max = MAX_RANK),
    {0},
};

static bool check_permute(const Instance *instance, Error *error) {
    IntList dims = ((const Permute *)instance->self)->dims;
    return (dims.count > 0 && dims.count <= MAX_RANK && dims.items[0] == 0) ||
           instance_fail(instance, "dims", error, "takes up to %d axes, and the batch's 0 first",
                         MAX_RANK);
}

static Tensor permute(const void *self, Scope scope, Tensor x) {
    IntList dims = ((const Permute *)self)->dims;
    Axes order = {dims.count};
    for (int i = 0; i < dims.count; i++)
        order.items[i] = (int)dims.items[i] + (dims.items[i] < 0 ? x->shape.rank : 0);
    if (order.items[1] != 1) nn_note_time_mixing(scope);
    return k_permute(x, order);
}

const LayerType permute_layer = {
    COMPONENT("permute", Permute, permute_fields, "puts the axes in another order",
              .torch_name = "torchvision.ops.Permute", .main_field = "dims",
              .check = check_permute),
    .forward = permute,
    .takes_integers = true,
};

Tensor nn_to_tokens(Tensor x) {
    return k_transpose(k_flatten(x, 2, 3), 1, 2);
}

Tensor nn_from_tokens(Tensor x, int64_t height) {
    return k_unflatten(k_transpose(x, 1, 2), 2, SHAPE(height, -1));
}
