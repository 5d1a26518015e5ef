// Random erasing (Zhong et al. 2017).
#include "core/data/transform.h"

typedef struct {
    double p;
    FloatList scale, ratio;
    double value;
} Erasing;

static const Field fields[] = {
    FIELD_FLOAT(Erasing, p, 0.5, "the probability for each picture", .min = 0, .max = 1),
    FIELD_FLOATS(Erasing, scale, "[0.02, 0.33]", "the range of the box's share of the area",
                 .length = 2, .min = 0, .max = 1),
    FIELD_FLOATS(Erasing, ratio, "[0.3, 3.3]", "the range of its height over its width",
                 .length = 2, .above = 0),
    FIELD_FLOAT(Erasing, value, 0, "what the model sees there; 0 is the dataset's mean"),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Erasing *self = instance->self;
    return transform_check_range(instance, "scale", self->scale, error) &&
           transform_check_range(instance, "ratio", self->ratio, error);
}

// The pixel that normalises to `value`.
static Tensor raw_pixel(Graph *graph, Normalization steps, double value) {
    Array pixel = array_new(graph->arena, DTYPE_F32, SHAPE(steps.channels, 1, 1));
    for (int c = 0; c < steps.channels; c++)
        array_set(pixel, c, (value * steps.std[c] + steps.mean[c]) / steps.scale);
    return k_array(graph, pixel);
}

// A side that would not fit is cut to the picture's.
static void augment(const void *self, Augmenter *batch) {
    const Erasing *erasing = self;
    Tensor x = batch->fields[0], start[2], end[2];
    double pixels = (double)(k_dim(x, 2) * k_dim(x, 3));
    Tensor area =
        augment_draw(batch, pixels * erasing->scale.items[0], pixels * erasing->scale.items[1]);
    Tensor ratio =
        k_exp(augment_draw(batch, log(erasing->ratio.items[0]), log(erasing->ratio.items[1])));
    for (int a = 0; a < 2; a++) {
        Tensor whole = k_scalar(x->graph, (double)k_dim(x, 2 + a));
        Tensor side = k_minimum(k_sqrt(a ? k_div(area, ratio) : k_mul(area, ratio)), whole);
        start[a] = k_mul(augment_draw(batch, 0, 1), k_sub(whole, side));
        end[a] = k_add(start[a], side);
    }
    Tensor erased = k_mul(augment_box(batch, start, end), augment_chance(batch, erasing->p));
    Normalization steps = batch->signature->fields[0].normalization;
    batch->fields[0] = k_where(erased, raw_pixel(x->graph, steps, erasing->value), x);
}

const TransformType random_erasing_transform = {
    COMPONENT("random_erasing", Erasing, fields, "blanks a random box",
              .torch_name =
                  "torchvision.transforms.RandomErasing, torchvision.transforms.v2.RandomErasing",
              .check = check),
    .augment = augment,
};
