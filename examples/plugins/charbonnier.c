// A loss: Charbonnier's, which is an L1 loss that is smooth at zero.
#include "kiln.h"

typedef struct {
    double eps;
} Charbonnier;

static const KilnField fields[] = {
    KILN_FLOAT(Charbonnier, eps, 1e-3, "width of the smooth region", .above = 0),
    {0},
};

static KilnTensor per_element(const void *self, KilnTensor pred, KilnTensor target) {
    const Charbonnier *loss = self;
    return kiln_sqrt(kiln_add_scalar(kiln_square(kiln_sub(pred, target)), loss->eps * loss->eps));
}

static const KilnLoss charbonnier = {
    KILN_COMPONENT("charbonnier", Charbonnier, fields, "sqrt((pred - target)^2 + eps^2)"),
    .per_element = per_element,
};

KILN_PLUGIN(plugin) {
    kiln_add_loss(plugin, &charbonnier);
}
