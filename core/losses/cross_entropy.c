// Cross-entropy between logits and class labels, or probabilities of the classes.
#include "core/losses/loss.h"

typedef struct {
    FloatList weight;
    int64_t ignore_index;
    double label_smoothing;
    int dim;
} CrossEntropy;

// Labels are compared as float32, which is exact up to here.
enum { MAX_LABEL = 1 << 24 };

static const Field fields[] = {
    FIELD_FLOATS(CrossEntropy, weight, null, "a weight for each class", .min = 0),
    FIELD_INT(CrossEntropy, ignore_index, -100, "a label that adds nothing", .min = -MAX_LABEL,
              .max = MAX_LABEL),
    FIELD_FLOAT(CrossEntropy, label_smoothing, 0, "the share that is spread over all classes",
                .min = 0, .max = 1),
    FIELD_INT(CrossEntropy, dim, auto,
              "the axis of the classes; auto is the last of [batch, time, classes], else 1",
              .min = -MAX_RANK, .max = MAX_RANK),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const CrossEntropy *loss = instance->self;
    if (loss->dim != 0 || !instance_has(instance, "dim")) return true;
    return instance_fail(instance, "dim", error, "axis 0 holds the samples, not the classes");
}

static void describe(const void *self, LossTerm *term) {
    const CrossEntropy *loss = self;
    term->has_labels = true;
    term->ignore_index = loss->ignore_index;
    term->class_dim = loss->dim;
}

// What each label adds to the count.
static Tensor label_weights(const LossTerm *term, Tensor labels) {
    const CrossEntropy *loss = term->loss->self;
    Tensor kept = loss_kept_labels(term, labels);
    if (!loss->weight.count) return kept;
    return k_mul(kept, k_gather(loss_values(labels->graph, loss->weight), labels));
}

// As in PyTorch, class weights enter the count of labels, but not that of probabilities.
static Tensor count(const LossTerm *term, Tensor target) {
    if (target->dtype == DTYPE_F32) return loss_count_labels(term, target);
    return k_sum_all(label_weights(term, target));
}

static Tensor sum_of_probabilities(const CrossEntropy *loss, Tensor logits, Tensor target,
                                   int axis) {
    double smoothing = loss->label_smoothing, even = smoothing / (double)k_dim(logits, axis);
    target = k_add_scalar(k_mul_scalar(target, 1 - smoothing), even);
    if (loss->weight.count)
        target = k_mul(target, loss_per_class(loss->weight, "weight", logits, axis));
    return k_neg(k_sum_all(k_mul(target, k_log_softmax(logits, axis))));
}

// With s = label_smoothing, a kept label y adds
// (1 - s) * weight[y] * -log p[y] + s * mean over c of (weight[c] * -log p[c]).
static Tensor sum(const LossTerm *term, Tensor logits, Tensor labels) {
    const CrossEntropy *loss = term->loss->self;
    int axis = loss_class_axis(term, logits);
    if (loss_has_probabilities(labels, logits))
        return sum_of_probabilities(loss, logits, labels, axis);
    labels = loss_labels_for(labels, logits, axis);
    Tensor weight =
        loss->weight.count ? loss_per_class(loss->weight, "weight", logits, axis) : NULL;
    Tensor items = k_mul(k_cross_entropy(logits, labels, axis), label_weights(term, labels));
    double smoothing = loss->label_smoothing;
    if (smoothing == 0) return k_sum_all(items);

    Tensor log_p = k_log_softmax(logits, axis);
    Tensor spread = k_squeeze(k_mean(weight ? k_mul(log_p, weight) : log_p, AXES(axis)), axis);
    spread = k_mul(spread, loss_kept_labels(term, labels));
    return k_sum_all(k_sub(k_mul_scalar(items, 1 - smoothing), k_mul_scalar(spread, smoothing)));
}

const LossType cross_entropy_loss = {
    COMPONENT("cross_entropy", CrossEntropy, fields, "-log(softmax(pred)[target])",
              .torch_name = "torch.nn.CrossEntropyLoss", .check = check),
    .sum = sum,
    .count = count,
    .describe = describe,
};
