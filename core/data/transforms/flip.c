// Mirror images.
#include "core/data/transform.h"

typedef struct {
    double p;
} Flip;

static const Field fields[] = {
    FIELD_FLOAT(Flip, p, 0.5, "the probability for each picture", .min = 0, .max = 1),
    {0},
};

static void flip(const Flip *self, Augmenter *batch, bool across) {
    Tensor zero = k_scalar(batch->counter->graph, 0), one = k_scalar(batch->counter->graph, 1);
    Tensor sign = k_add_scalar(k_mul_scalar(augment_chance(batch, self->p), -2), 1);
    augment_warp(batch,
                 (Tensor[]){across ? sign : one, zero, zero, zero, across ? one : sign, zero},
                 (Warp){0});
}

static void flip_across(const void *self, Augmenter *batch) {
    flip(self, batch, true);
}

static void flip_down(const void *self, Augmenter *batch) {
    flip(self, batch, false);
}

const TransformType horizontal_flip_transform = {
    COMPONENT("random_horizontal_flip", Flip, fields, "swaps left and right",
              .torch_name = "torchvision.transforms.RandomHorizontalFlip, "
                            "torchvision.transforms.v2.RandomHorizontalFlip"),
    .augment = flip_across,
    .moves_pixels = true,
};

const TransformType vertical_flip_transform = {
    COMPONENT("random_vertical_flip", Flip, fields, "swaps top and bottom",
              .torch_name = "torchvision.transforms.RandomVerticalFlip, "
                            "torchvision.transforms.v2.RandomVerticalFlip"),
    .augment = flip_down,
    .moves_pixels = true,
};
