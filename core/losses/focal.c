// Focal losses (Lin et al., 2017): cross-entropy that makes little of what is already right.
#include "core/losses/loss.h"

typedef struct {
    LabelFields labels;
    double gamma;
    FloatList weight;
} Focal;

static const Field fields[] = {
    FIELD_FLOAT(Focal, gamma, 2, "how much less easy items count; 0 is cross-entropy", .min = 0),
    FIELD_FLOATS(Focal, weight, null, "a weight for each class", .min = 0),
    FIELD_INCLUDE(Focal, labels, loss_label_fields),
    {0},
};

static Tensor count(const LossTerm *term, Tensor target, Tensor mask) {
    const Focal *loss = term->loss->self;
    return loss_count_labels(term, target, loss->weight, mask);
}

static Tensor sum(const LossTerm *term, Tensor logits, Tensor target, Tensor mask) {
    const Focal *loss = term->loss->self;
    int axis = loss_class_axis(term, logits);
    target = loss_as_probabilities(term, target, logits, axis);
    if (loss->weight.count)
        target = k_mul(target, loss_per_class(loss->weight, "weight", logits, axis));
    Tensor log_p = k_log_softmax(logits, axis);
    Tensor focus = loss_power(k_sub(k_scalar(logits->graph, 1), k_exp(log_p)), loss->gamma);
    Tensor items = k_sum(k_mul(k_mul(target, focus), k_neg(log_p)), AXES(axis));
    return loss_total(k_squeeze(items, axis), mask);
}

const LossType focal_loss = {
    COMPONENT("focal", Focal, fields, "-(1 - p)^gamma log(p), where p is softmax(pred)[target]",
              .check = loss_check_labels),
    .sum = sum,
    .count = count,
    .describe = loss_describe_labels,
};

typedef struct {
    double alpha, gamma;
} SigmoidFocal;

static const Field sigmoid_fields[] = {
    FIELD_FLOAT(SigmoidFocal, alpha, 0.25,
                "the weight of positives, and 1 - alpha that of negatives; null weighs neither",
                .min = 0, .max = 1, .nullable = true, .unset = NAN),
    FIELD_FLOAT(SigmoidFocal, gamma, 2, "how much less easy items count", .min = 0),
    {0},
};

static Tensor blend(Tensor target, Tensor if_yes, Tensor if_no) {
    return k_add(k_mul(target, if_yes), k_mul(k_sub(k_scalar(target->graph, 1), target), if_no));
}

static Tensor sigmoid_focal(const void *self, Tensor logits, Tensor target) {
    const SigmoidFocal *loss = self;
    Graph *graph = logits->graph;
    Tensor entropy = blend(target, k_softplus(k_neg(logits)), k_softplus(logits));
    Tensor miss = blend(target, k_sigmoid(k_neg(logits)), k_sigmoid(logits));
    Tensor items = k_mul(entropy, loss_power(miss, loss->gamma));
    if (isnan(loss->alpha)) return items;
    return k_mul(items,
                 blend(target, k_scalar(graph, loss->alpha), k_scalar(graph, 1 - loss->alpha)));
}

const LossType sigmoid_focal_loss = {
    COMPONENT("sigmoid_focal", SigmoidFocal, sigmoid_fields, "the focal loss of yes-or-no targets",
              .torch_name = "torchvision.ops.sigmoid_focal_loss"),
    .per_element = sigmoid_focal,
    .describe = loss_describe_yes_or_no,
};
