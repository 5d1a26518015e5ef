// Random changes of brightness, contrast, saturation and hue, in that order.
#include "core/data/transform.h"

typedef struct {
    FloatList brightness, contrast, saturation, hue;
} Jitter;

#define FACTOR_HELP "the range of the factor; one number x is [1 - x, 1 + x]"

static const Field fields[] = {
    FIELD_FLOATS(Jitter, brightness, 0, FACTOR_HELP, .min = 0),
    FIELD_FLOATS(Jitter, contrast, 0, FACTOR_HELP, .min = 0),
    FIELD_FLOATS(Jitter, saturation, 0, FACTOR_HELP, .min = 0),
    FIELD_FLOATS(Jitter, hue, 0, "the range of the shift, in turns; one number x is [-x, x]",
                 .min = -0.5, .max = 0.5),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    static const char *const names[] = {"brightness", "contrast", "saturation", "hue"};
    const Jitter *self = instance->self;
    const FloatList ranges[] = {self->brightness, self->contrast, self->saturation, self->hue};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (ranges[i].count < 1 || ranges[i].count > 2)
            return instance_fail(instance, names[i], error, "takes one number or two");
        if (!transform_check_range(instance, names[i], ranges[i], error)) return false;
    }
    return true;
}

// NULL if the range is just `usual`.
static Tensor draw(Augmenter *batch, FloatList range, double usual) {
    if (range.count == 2) return augment_draw(batch, range.items[0], range.items[1]);
    double most = range.items[0];
    return most != 0 ? augment_draw(batch, usual ? fmax(0, usual - most) : -most, usual + most)
                     : NULL;
}

static Tensor clamp(Tensor x, double low, double high) {
    return k_minimum(k_maximum(x, k_scalar(x->graph, low)), k_scalar(x->graph, high));
}

static Tensor per_channel(Graph *graph, double red, double green, double blue) {
    return k_array(graph, (Array){DTYPE_F64, SHAPE(3, 1, 1), (double[]){red, green, blue}});
}

static Tensor grey_of(Tensor x) {
    return k_dim(x, 1) == 3 ? k_sum(k_mul(x, per_channel(x->graph, 0.2989, 0.587, 0.114)), AXES(1))
                            : x;
}

static Tensor blend(Tensor x, Tensor base, Tensor factor) {
    return clamp(k_add(base, k_mul(k_sub(x, base), factor)), 0, 255);
}

// Hue counts sixths of a turn, from red. With v the largest channel and k = (n + hue) mod 6, where
// n is 5, 3 and 1 for red, green and blue, a channel is v - range * clamp(min(k, 4 - k), 0, 1).
static Tensor shift_hue(Tensor x, Tensor turns) {
    Tensor rgb[3];
    k_split(x, 1, 3, rgb);
    Tensor top = k_maximum(k_maximum(rgb[0], rgb[1]), rgb[2]);
    Tensor range = k_sub(top, k_minimum(k_minimum(rgb[0], rgb[1]), rgb[2])), hue = NULL;
    Tensor divisor = k_maximum(range, k_scalar(x->graph, 1e-6));
    for (int c = 2; c >= 0; c--) {
        Tensor own = k_add_scalar(k_div(k_sub(rgb[(c + 1) % 3], rgb[(c + 2) % 3]), divisor), 2 * c);
        hue = hue ? k_where(k_equal(rgb[c], top), own, hue) : own;
    }
    Tensor k = k_add(k_add(hue, k_mul_scalar(turns, 6)), per_channel(x->graph, 11, 9, 7));
    for (int i = 0; i < 3; i++)
        k = k_sub(k, k_mul_scalar(k_less_equal(k_scalar(x->graph, 6), k), 6));
    return k_sub(top, k_mul(range, clamp(k_minimum(k, k_add_scalar(k_neg(k), 4)), 0, 1)));
}

static void augment(const void *self, Augmenter *batch) {
    const Jitter *jitter = self;
    Tensor x = batch->fields[0], amount;
    bool has_color = k_dim(x, 1) == 3;
    if ((amount = draw(batch, jitter->brightness, 1))) x = clamp(k_mul(x, amount), 0, 255);
    if ((amount = draw(batch, jitter->contrast, 1)))
        x = blend(x, k_mean(grey_of(x), AXES(1, 2, 3)), amount);
    if (has_color && (amount = draw(batch, jitter->saturation, 1)))
        x = blend(x, grey_of(x), amount);
    if (has_color && (amount = draw(batch, jitter->hue, 0))) x = shift_hue(x, amount);
    batch->fields[0] = x;
}

const TransformType color_jitter_transform = {
    COMPONENT("color_jitter", Jitter, fields,
              "changes brightness, contrast, saturation and hue, in that order",
              .torch_name =
                  "torchvision.transforms.ColorJitter, torchvision.transforms.v2.ColorJitter",
              .check = check),
    .augment = augment,
};
