// Transforms: the component kind behind a dataset's `transforms` and `val_transforms`.
//
// Those that set a picture's size *frame* it on the loader's threads. The others are graph code
// that works on a whole training batch, on whatever device trains.
#pragma once

#include "core/data/signature.h"
#include "core/graph/image_ops.h"
#include "core/registry/registry.h"

// A batch that is being augmented.
typedef struct {
    const Signature *signature;
    Tensor fields[MAX_SAMPLE_FIELDS]; // raw, `input` first; pictures are float32, from 0 to 255
    Tensor counter;                   // see k_random_like
    uint64_t stream;
    int64_t class_count;   // of the model, for mixing labels
    int32_t outside_label; // for the parts of a mask that lie outside its picture
} Augmenter;

// What a preset may depend on.
typedef struct {
    bool has_photos; // of any size, rather than pictures that come in their final one
    bool has_classes;
    int size[2];
} PresetContext;

// It has `frame`, `augment`, both or `preset`.
typedef struct {
    Component component;
    // Its step in training. A size of 0 stands for the dataset's.
    FrameStep (*frame)(const void *self);
    void (*augment)(const void *self, Augmenter *batch);
    // The transforms that it stands for, as a list in YAML.
    const char *(*preset)(Arena *arena, PresetContext context);
    bool moves_pixels, mixes_labels;
} TransformType;

extern const Kind transform_kind;
extern const void *const builtin_transforms[];

// Whether the field is a picture or a mask of the input's size, which moves with it.
bool field_moves_with(const SampleField *field, const SampleField *input);

// For those who write transforms.

// A new number for each sample, uniform from `low` up to `high`, as [batch, 1, 1, 1].
Tensor augment_draw(Augmenter *batch, double low, double high);
// One such number for the whole batch, as [1, 1, 1, 1].
Tensor augment_draw_one(Augmenter *batch);
// 1 with probability `p`, else 0, for each sample.
Tensor augment_chance(Augmenter *batch, double p);
// Moves the pictures and masks; see k_warp. The six entries are each [batch, 1, 1, 1], or scalars.
void augment_warp(Augmenter *batch, const Tensor *entries, Warp warp);
// [batch, 1, height, width]: 1 where a pixel's middle lies in the box, else 0. Its ends are pairs
// of {y, x} in pixels.
Tensor augment_box(const Augmenter *batch, const Tensor *start, const Tensor *end);
// Checks that a field of two numbers is in order.
bool transform_check_range(const Instance *instance, const char *field, FloatList range,
                           Error *error);
