// Random turns, shifts, zooms and shears about the picture's middle.
#include "core/data/transform.h"

typedef struct {
    FloatList degrees, translate, scale, shear;
    int interpolation;
    double fill;
} Affine;

#define DEGREES_FIELD                                                                         \
    FIELD_FLOATS(Affine, degrees, REQUIRED, "the range of the turn; one number d is [-d, d]", \
                 .min = -360, .max = 360)
#define SAMPLING_FIELDS                                                           \
    FIELD_CHOICE(Affine, interpolation, nearest, "masks always take the nearest", \
                 WORDS("nearest", "bilinear")),                                   \
        FIELD_FLOAT(Affine, fill, 0, "the shade of what comes into view", .min = 0, .max = 255)

static const Field affine_fields[] = {
    DEGREES_FIELD,
    FIELD_FLOATS(Affine, translate, null,
                 "the largest shifts, as shares of the width and the height", .length = 2, .min = 0,
                 .max = 1),
    FIELD_FLOATS(Affine, scale, null, "the range of the zoom", .length = 2, .above = 0),
    FIELD_FLOATS(Affine, shear, null,
                 "degrees along x, as for the turn; two more numbers are the range along y",
                 .above = -90, .below = 90),
    SAMPLING_FIELDS,
    {0},
};

static const Field rotation_fields[] = {DEGREES_FIELD, SAMPLING_FIELDS, {0}};

static bool check(const Instance *instance, Error *error) {
    const Affine *self = instance->self;
    if (self->degrees.count < 1 || self->degrees.count > 2)
        return instance_fail(instance, "degrees", error, "takes one number or two");
    if (self->shear.count == 3 || self->shear.count > 4)
        return instance_fail(instance, "shear", error, "takes one number, two or four");
    return transform_check_range(instance, "degrees", self->degrees, error) &&
           transform_check_range(instance, "scale", self->scale, error) &&
           transform_check_range(instance, "shear", self->shear, error);
}

// In radians, from the range at `first`; 0 if there is none.
static Tensor draw_angle(Augmenter *batch, FloatList degrees, int first) {
    if (degrees.count <= first) return k_scalar(batch->counter->graph, 0);
    double low = degrees.count == 1 ? -degrees.items[0] : degrees.items[first];
    return augment_draw(batch, low * M_PI / 180,
                        degrees.items[first + (degrees.count > 1)] * M_PI / 180);
}

typedef struct {
    Tensor sin, cos;
} Turn;

// Taylor's series of a sixteenth of the angle, doubled four times.
static Turn turn_by(Tensor angle) {
    Tensor x = k_mul_scalar(angle, 1.0 / 16), square = k_square(x);
    Tensor sine = k_mul(
        x, k_add_scalar(k_mul(square, k_add_scalar(k_mul_scalar(square, 1.0 / 120), -1.0 / 6)), 1));
    Turn turn = {sine, k_sqrt(k_add_scalar(k_neg(k_square(sine)), 1))};
    for (int i = 0; i < 4; i++)
        turn = (Turn){k_mul_scalar(k_mul(turn.sin, turn.cos), 2),
                      k_sub(k_square(turn.cos), k_square(turn.sin))};
    return turn;
}

// The inverse of torchvision's forward map, zoom * [[a, b], [c, d]] and then the shift. A positive
// angle turns clockwise.
static void warp(const Affine *self, Augmenter *batch, Tensor angle) {
    Turn x = turn_by(draw_angle(batch, self->shear, 0));
    Tensor y_angle = draw_angle(batch, self->shear, 2);
    Turn y = turn_by(y_angle), whole = turn_by(angle), rest = turn_by(k_sub(angle, y_angle));
    Tensor a = k_div(rest.cos, y.cos), c = k_div(rest.sin, y.cos), tangent = k_div(x.sin, x.cos);
    Tensor b = k_neg(k_add(k_mul(a, tangent), whole.sin)), d = k_sub(whole.cos, k_mul(c, tangent));

    Tensor zoom = self->scale.count
                      ? augment_draw(batch, self->scale.items[0], self->scale.items[1])
                      : k_scalar(angle->graph, 1);
    Tensor m[6] = {k_div(d, zoom), k_div(k_neg(b), zoom), NULL, k_div(k_neg(c), zoom),
                   k_div(a, zoom)},
           shift[2];
    for (int i = 0; i < 2; i++) {
        double most = self->translate.count
                          ? self->translate.items[i] * (double)k_dim(batch->fields[0], 3 - i)
                          : 0;
        shift[i] = augment_draw(batch, -most, most);
    }
    for (int row = 0; row < 6; row += 3)
        m[row + 2] = k_neg(k_add(k_mul(m[row], shift[0]), k_mul(m[row + 1], shift[1])));
    augment_warp(batch, m, (Warp){self->interpolation, .fill = self->fill});
}

static void random_affine(const void *self, Augmenter *batch) {
    warp(self, batch, draw_angle(batch, ((const Affine *)self)->degrees, 0));
}

static void random_rotation(const void *self, Augmenter *batch) {
    warp(self, batch, k_neg(draw_angle(batch, ((const Affine *)self)->degrees, 0)));
}

const TransformType random_affine_transform = {
    COMPONENT("random_affine", Affine, affine_fields, "turns clockwise, shifts, zooms and shears",
              .torch_name =
                  "torchvision.transforms.RandomAffine, torchvision.transforms.v2.RandomAffine",
              .check = check),
    .augment = random_affine,
    .moves_pixels = true,
};

const TransformType random_rotation_transform = {
    COMPONENT("random_rotation", Affine, rotation_fields, "turns counter-clockwise",
              .torch_name =
                  "torchvision.transforms.RandomRotation, torchvision.transforms.v2.RandomRotation",
              .check = check),
    .augment = random_rotation,
    .moves_pixels = true,
};
