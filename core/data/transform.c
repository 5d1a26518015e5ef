// The transform kind, and what its components share.
#include "core/data/transform.h"

extern const TransformType resize_transform, center_crop_transform, random_crop_transform,
    random_resized_crop_transform, horizontal_flip_transform, vertical_flip_transform,
    random_affine_transform, random_rotation_transform, color_jitter_transform,
    random_erasing_transform, mixup_transform, cutmix_transform, none_preset, minimal_preset,
    basic_preset, strong_preset;

const void *const builtin_transforms[] = {
    &resize_transform,
    &center_crop_transform,
    &random_crop_transform,
    &random_resized_crop_transform,
    &horizontal_flip_transform,
    &vertical_flip_transform,
    &random_affine_transform,
    &random_rotation_transform,
    &color_jitter_transform,
    &random_erasing_transform,
    &mixup_transform,
    &cutmix_transform,
    &none_preset,
    &minimal_preset,
    &basic_preset,
    &strong_preset,
    NULL,
};

const Kind transform_kind = {"transform", "resizes, crops or augments a dataset's pictures"};

bool field_moves_with(const SampleField *field, const SampleField *input) {
    int rank = field->shape.rank;
    return (rank == 2 || rank == 3) && field->shape.dims[rank - 2] == input->shape.dims[1] &&
           field->shape.dims[rank - 1] == input->shape.dims[2];
}

static Tensor draw(Augmenter *batch, int64_t count) {
    return k_uniform(SHAPE(count, 1, 1, 1), batch->counter, batch->stream++);
}

Tensor augment_draw(Augmenter *batch, double low, double high) {
    Tensor uniform = draw(batch, k_dim(batch->fields[0], 0));
    return k_add_scalar(k_mul_scalar(uniform, high - low), low);
}

Tensor augment_draw_one(Augmenter *batch) {
    return draw(batch, 1);
}

Tensor augment_chance(Augmenter *batch, double p) {
    return k_less(augment_draw(batch, 0, 1), k_scalar(batch->counter->graph, p));
}

void augment_warp(Augmenter *batch, const Tensor *entries, Warp warp) {
    int64_t count = k_dim(batch->fields[0], 0);
    Tensor columns[6];
    for (int i = 0; i < COUNT_OF(columns); i++)
        columns[i] = k_flatten(k_broadcast(entries[i], SHAPE(count, 1, 1, 1)), 1, 3);
    Tensor matrices = k_concat(columns, COUNT_OF(columns), 1);
    const SampleField *fields = batch->signature->fields;
    for (int i = 0; i < batch->signature->count; i++) {
        if (!field_moves_with(&fields[i], &fields[0])) continue;
        Tensor x = batch->fields[i];
        Warp own = warp;
        if (x->dtype == DTYPE_I32) own.bilinear = false;
        if (!fields[i].is_image) own.fill = 0;
        if (x->dtype == DTYPE_I32 && x->shape.rank == 3) own.fill = batch->outside_label;
        batch->fields[i] = x->shape.rank == 4
                               ? k_warp(x, matrices, own)
                               : k_squeeze(k_warp(k_unsqueeze(x, 1), matrices, own), 1);
    }
}

Tensor augment_box(const Augmenter *batch, const Tensor *start, const Tensor *end) {
    Tensor inside[2];
    for (int a = 0; a < 2; a++) {
        Tensor middle = k_add_scalar(k_iota_like(batch->fields[0], 2 + a), 0.5);
        inside[a] = k_mul(k_less_equal(start[a], middle), k_less(middle, end[a]));
    }
    return k_mul(inside[0], inside[1]);
}

bool transform_check_range(const Instance *instance, const char *field, FloatList range,
                           Error *error) {
    return range.count < 2 || range.items[0] <= range.items[1] ||
           instance_fail(instance, field, error, "the lower end comes first, but %g is above %g",
                         range.items[0], range.items[1]);
}
