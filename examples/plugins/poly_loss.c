// A loss of class labels: Poly-1 (Leng et al. 2022).
#include "kiln.h"

typedef struct {
    double epsilon;
} Poly;

static const KilnField fields[] = {
    KILN_FLOAT(Poly, epsilon, 1, "the weight of 1 - p", .min = -1),
    {0},
};

// logits, target: [labels, classes]
static KilnTensor per_label(const void *self, KilnTensor logits, KilnTensor target) {
    const Poly *loss = self;
    KilnTensor log_p = kiln_sum(kiln_mul(target, kiln_log_softmax(logits, -1)), -1);
    KilnTensor p = kiln_sum(kiln_mul(target, kiln_softmax(logits, -1)), -1);
    return kiln_sub(kiln_mul_scalar(kiln_sub(kiln_scalar(p, 1), p), loss->epsilon), log_p);
}

static const KilnLoss poly = {
    KILN_COMPONENT("poly", Poly, fields, "cross-entropy + epsilon * (1 - p[target])"),
    .per_label = per_label,
};

KILN_PLUGIN(plugin) {
    kiln_add_loss(plugin, &poly);
}
