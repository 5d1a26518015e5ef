// Resizing of images.
#include "core/nn/nn.h"

typedef struct {
    IntPair size;
    FloatList scale_factor;
    enum { NEAREST, BILINEAR } mode;
    bool align_corners;
} Upsample;

static const Field fields[] = {
    FIELD_PAIR(Upsample, size, null, "size of the output", .min = 1, .max = NN_MAX_SIZE),
    FIELD_FLOATS(Upsample, scale_factor, null, "one factor, or one each for height and width",
                 .above = 0, .max = NN_MAX_SIZE),
    FIELD_CHOICE(Upsample, mode, "nearest", "how to interpolate", WORDS("nearest", "bilinear")),
    FIELD_BOOL(Upsample, align_corners, false,
               "whether the corner pixels' centres stay in place; bilinear only", .nullable = true),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Upsample *layer = instance->self;
    if ((layer->size.height > 0) == (layer->scale_factor.count > 0)) {
        return instance_fail(instance, NULL, error, "needs either size or scale_factor");
    }
    if (layer->scale_factor.count > 2) {
        return instance_fail(instance, "scale_factor", error, "takes one or two numbers");
    }
    if (layer->align_corners && layer->mode != BILINEAR) {
        return instance_fail(instance, "align_corners", error, "needs `mode: bilinear`");
    }
    return true;
}

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const Upsample *layer = self;
    FloatList scales = layer->scale_factor;
    Resizing resizing = {.size = NN_PAIR(layer->size),
                         .bilinear = layer->mode == BILINEAR,
                         .align_corners = layer->align_corners};
    if (scales.count) {
        resizing.scale[0] = scales.items[0];
        resizing.scale[1] = scales.items[scales.count - 1];
    }
    return k_resize(x, resizing);
}

const LayerType upsample_layer = {
    COMPONENT("upsample", Upsample, fields, "resizes images", .torch_name = "torch.nn.Upsample",
              .check = check),
    .forward = forward,
};
