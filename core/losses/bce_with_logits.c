// Binary cross-entropy between logits and probabilities.
#include "core/losses/loss.h"
#include "core/nn/nn.h"

typedef struct {
    FloatList weight, pos_weight;
} Bce;

static const Field fields[] = {
    FIELD_FLOATS(Bce, weight, null, "a weight for each class", .min = 0),
    FIELD_FLOATS(Bce, pos_weight, null, "the weight of positives, for all classes or for each",
                 .min = 0),
    {0},
};

static Tensor weighted(Tensor x, FloatList weights, const char *field) {
    if (weights.count == 0) return x;
    if (weights.count == 1) return k_mul_scalar(x, weights.items[0]);
    return k_mul(x, loss_per_class(weights, field, x, nn_class_axis(x)));
}

// -log(sigmoid(x)) is softplus(-x), which neither overflows nor cancels.
static Tensor per_element(const void *self, Tensor logits, Tensor target) {
    const Bce *loss = self;
    Tensor positive = k_mul(target, k_softplus(k_neg(logits)));
    Tensor negative = k_mul(k_sub(k_scalar(target->graph, 1), target), k_softplus(logits));
    Tensor both = k_add(weighted(positive, loss->pos_weight, "pos_weight"), negative);
    return weighted(both, loss->weight, "weight");
}

const LossType bce_with_logits_loss = {
    COMPONENT("bce_with_logits", Bce, fields, "binary cross-entropy of sigmoid(pred)",
              .torch_name = "torch.nn.BCEWithLogitsLoss"),
    .per_element = per_element,
    .describe = loss_describe_yes_or_no,
};
