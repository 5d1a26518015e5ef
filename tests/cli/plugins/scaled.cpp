// A loss in C++, with each macro of kiln.h that differs there.
#include "kiln.h"

enum class Power { one, two };

struct Scaled {
    double scale;
    Power power;
    const char *label;
    KilnInts sizes;
};

static const KilnField fields[] = {
    KILN_FLOAT(Scaled, scale, 1, "a factor", .below = 9, .above = 0),
    KILN_CHOICE(Scaled, power, "two", "of the error", KILN_WORDS("one", "two")),
    KILN_STRING(Scaled, label, "plain", "is printed"),
    KILN_INTS(Scaled, sizes, "[4, 5]", "are printed", .min = 1),
    {0},
};

static KilnTensor per_element(const void *self, KilnTensor pred, KilnTensor target) {
    auto loss = static_cast<const Scaled *>(self);
    KilnShape shape = KILN_SHAPE(2, loss->sizes.items[1]);
    kiln_print("%s %d %d", loss->label, shape.rank, int(shape.dims[1]));
    KilnTensor error = kiln_abs(kiln_sub(pred, target));
    return kiln_mul_scalar(kiln_pow(error, loss->power == Power::two ? 2 : 1), loss->scale);
}

static const KilnLoss scaled = {
    .component = KILN_COMPONENT("scaled", Scaled, fields, "a power of the error"),
    .per_element = per_element,
};

KILN_PLUGIN(plugin) {
    kiln_add_loss(plugin, &scaled);
}
