// The transforms that set a picture's size.
#include "core/data/transform.h"

typedef enum { BILINEAR, BICUBIC } Interpolation;

typedef struct {
    IntList size;
    Interpolation interpolation;
    IntPair padding;
    PadMode padding_mode;
    FloatList scale, ratio;
} Framer;

#define SIZE_FIELD(help)                                                                \
    FIELD_INTS(Framer, size, auto, help "; auto is the dataset's image_size", .min = 1, \
               .max = 16384)
#define INTERPOLATION_FIELD                                                \
    FIELD_CHOICE(Framer, interpolation, bilinear, "either is antialiased", \
                 WORDS("bilinear", "bicubic"))

static bool check(const Instance *instance, Error *error) {
    const Framer *self = instance->self;
    if (self->size.count > 2)
        return instance_fail(instance, "size", error, "takes one number, or [height, width]");
    return transform_check_range(instance, "scale", self->scale, error) &&
           transform_check_range(instance, "ratio", self->ratio, error);
}

static FrameStep step_of(const Framer *self, FrameStepType type) {
    FrameStep step = {type, .bicubic = self->interpolation == BICUBIC,
                      .padding = {(int)self->padding.width, (int)self->padding.height},
                      self->padding_mode};
    for (int i = 0; i < 2; i++) {
        if (self->size.count) step.size[i] = (int)self->size.items[i % self->size.count];
        if (self->scale.count) step.scale[i] = self->scale.items[i];
        if (self->ratio.count) step.ratio[i] = self->ratio.items[i];
    }
    return step;
}

static const Field resize_fields[] = {
    SIZE_FIELD("the shorter side, or [height, width]"),
    INTERPOLATION_FIELD,
    {0},
};

static FrameStep resize(const void *self) {
    return step_of(self, ((const Framer *)self)->size.count == 1 ? FRAME_COVER : FRAME_RESIZE);
}

const TransformType resize_transform = {
    COMPONENT("resize", Framer, resize_fields, "scales the whole picture",
              .torch_name = "torchvision.transforms.Resize, torchvision.transforms.v2.Resize",
              .check = check),
    .frame = resize,
};

static const Field center_crop_fields[] = {
    SIZE_FIELD("a square's side, or [height, width]"),
    {0},
};

static FrameStep center_crop(const void *self) {
    return step_of(self, FRAME_CENTER_CROP);
}

const TransformType center_crop_transform = {
    COMPONENT("center_crop", Framer, center_crop_fields,
              "keeps the middle; pads a picture that is too small",
              .torch_name =
                  "torchvision.transforms.CenterCrop, torchvision.transforms.v2.CenterCrop",
              .check = check),
    .frame = center_crop,
};

static const Field random_crop_fields[] = {
    SIZE_FIELD("a square's side, or [height, width]"),
    FIELD_PAIR(Framer, padding, 0,
               "pixels that are added on each side first, or [left and right, top and bottom]",
               .min = 0, .max = 16384),
    FIELD_CHOICE(Framer, padding_mode, constant, "black, the last pixel, or the mirror image",
                 WORDS("constant", "edge", "reflect")),
    {0},
};

static FrameStep random_crop(const void *self) {
    return step_of(self, FRAME_RANDOM_CROP);
}

// For a crop of the picture's own size, which is a shift.
static void shift(const void *self, Augmenter *batch) {
    FrameStep step = random_crop(self);
    Tensor zero = k_scalar(batch->counter->graph, 0), one = k_scalar(batch->counter->graph, 1),
           by[2];
    for (int a = 0; a < 2; a++)
        by[a] = augment_draw(batch, -step.padding[a] - 0.499, step.padding[a] + 0.499);
    augment_warp(batch, (Tensor[]){one, zero, by[1], zero, one, by[0]},
                 (Warp){.pad_mode = step.pad_mode});
}

const TransformType random_crop_transform = {
    COMPONENT("random_crop", Framer, random_crop_fields, "keeps a part at a random place",
              .torch_name =
                  "torchvision.transforms.RandomCrop, torchvision.transforms.v2.RandomCrop",
              .check = check),
    .frame = random_crop,
    .augment = shift,
    .moves_pixels = true,
};

static const Field random_resized_crop_fields[] = {
    SIZE_FIELD("a square's side, or [height, width]"),
    FIELD_FLOATS(Framer, scale, "[0.08, 1.0]", "the range of the part's share of the area",
                 .length = 2, .above = 0),
    FIELD_FLOATS(Framer, ratio, "[0.75, 1.3333333333333333]",
                 "the range of its width over its height", .length = 2, .above = 0),
    INTERPOLATION_FIELD,
    {0},
};

static FrameStep random_resized_crop(const void *self) {
    return step_of(self, FRAME_RANDOM_RESIZED_CROP);
}

const TransformType random_resized_crop_transform = {
    COMPONENT(
        "random_resized_crop", Framer, random_resized_crop_fields,
        "scales a part of random place, area and shape",
        .torch_name =
            "torchvision.transforms.RandomResizedCrop, torchvision.transforms.v2.RandomResizedCrop",
        .check = check),
    .frame = random_resized_crop,
};
