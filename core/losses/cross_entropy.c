// Cross-entropy between logits and class labels, or probabilities of the classes.
#include "core/losses/loss.h"

typedef struct {
    LabelFields labels;
    FloatList weight;
    double label_smoothing;
} CrossEntropy;

static const Field fields[] = {
    FIELD_FLOATS(CrossEntropy, weight, null, "a weight for each class", .min = 0),
    FIELD_FLOAT(CrossEntropy, label_smoothing, 0, "the share that is spread over all classes",
                .min = 0, .max = 1),
    FIELD_INCLUDE(CrossEntropy, labels, loss_label_fields),
    {0},
};

static Tensor count(const LossTerm *term, Tensor target, Tensor mask) {
    const CrossEntropy *loss = term->loss->self;
    return loss_count_labels(term, target, loss->weight, mask);
}

static Tensor of_probabilities(const CrossEntropy *loss, Tensor logits, Tensor target, int axis) {
    double smoothing = loss->label_smoothing, even = smoothing / (double)k_dim(logits, axis);
    target = k_add_scalar(k_mul_scalar(target, 1 - smoothing), even);
    if (loss->weight.count)
        target = k_mul(target, loss_per_class(loss->weight, "weight", logits, axis));
    return k_neg(k_squeeze(k_sum(k_mul(target, k_log_softmax(logits, axis)), AXES(axis)), axis));
}

// With s = label_smoothing, a kept label y adds
// (1 - s) * weight[y] * -log p[y] + s * mean over c of (weight[c] * -log p[c]).
static Tensor of_labels(const LossTerm *term, Tensor logits, Tensor labels, int axis) {
    const CrossEntropy *loss = term->loss->self;
    labels = loss_labels_for(labels, logits, axis);
    Tensor kept = loss_kept_labels(term, labels), own_weight = kept, weight = NULL;
    if (loss->weight.count) {
        weight = loss_per_class(loss->weight, "weight", logits, axis);
        own_weight = k_mul(kept, k_gather(loss_values(labels->graph, loss->weight), labels));
    }
    Tensor items = k_mul(k_cross_entropy(logits, labels, axis), own_weight);
    double smoothing = loss->label_smoothing;
    if (smoothing == 0) return items;

    Tensor log_p = k_log_softmax(logits, axis);
    Tensor spread = k_squeeze(k_mean(weight ? k_mul(log_p, weight) : log_p, AXES(axis)), axis);
    return k_sub(k_mul_scalar(items, 1 - smoothing), k_mul_scalar(k_mul(spread, kept), smoothing));
}

static Tensor sum(const LossTerm *term, Tensor logits, Tensor target, Tensor mask) {
    int axis = loss_class_axis(term, logits);
    Tensor items = loss_has_probabilities(target, logits)
                       ? of_probabilities(term->loss->self, logits, target, axis)
                       : of_labels(term, logits, target, axis);
    return loss_total(items, mask);
}

const LossType cross_entropy_loss = {
    COMPONENT("cross_entropy", CrossEntropy, fields, "-log(softmax(pred)[target])",
              .torch_name = "torch.nn.CrossEntropyLoss", .check = loss_check_labels),
    .sum = sum,
    .count = count,
    .describe = loss_describe_labels,
};
