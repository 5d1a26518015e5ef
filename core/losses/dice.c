// Soft Dice loss: how little each class's probabilities overlap its labels.
#include "core/losses/loss.h"

typedef struct {
    LabelFields labels;
    double smooth;
    bool include_background, batch;
} Dice;

static const Field fields[] = {
    FIELD_FLOAT(Dice, smooth, 1e-5, "added above and below the fraction", .above = 0),
    FIELD_BOOL(Dice, include_background, true, "whether class 0 counts"),
    FIELD_BOOL(Dice, batch, false, "take one overlap for the batch, not one for each sample"),
    FIELD_INCLUDE(Dice, labels, loss_label_fields),
    {0},
};

static void describe(const void *self, LossTerm *term) {
    const Dice *loss = self;
    loss_describe_labels(self, term);
    term->pools_samples = loss->batch;
}

// A mask picks pixels, and leaves the number of samples as it is.
static Tensor count(const LossTerm *term, Tensor target, Tensor mask) {
    return k_scalar(target->graph, (double)k_dim(target, 0));
}

static Tensor sum_over_pixels(const Dice *loss, Tensor x, int class_axis) {
    Axes axes = {0};
    for (int axis = loss->batch ? 0 : 1; axis < x->shape.rank; axis++)
        if (axis != class_axis) axes.items[axes.count++] = axis;
    return axes.count ? k_sum(x, axes) : x;
}

static Tensor sum(const LossTerm *term, Tensor logits, Tensor target, Tensor mask) {
    const Dice *loss = term->loss->self;
    int axis = loss_class_axis(term, logits);
    int64_t classes = k_dim(logits, axis);
    target = loss_as_probabilities(term, target, logits, axis);
    Tensor kept = k_less(k_scalar(logits->graph, 0), k_sum(target, AXES(axis)));
    if (mask) kept = k_mul(kept, k_unsqueeze(loss_fit_mask(mask, k_squeeze(kept, axis)), axis));
    Tensor p = k_softmax(logits, axis);
    Tensor overlap = sum_over_pixels(loss, k_mul(k_mul(p, target), kept), axis);
    Tensor both = sum_over_pixels(loss, k_mul(k_add(p, target), kept), axis);
    Tensor dice = k_div(k_add_scalar(k_mul_scalar(overlap, 2), loss->smooth),
                        k_add_scalar(both, loss->smooth));
    if (!loss->include_background) dice = k_slice(dice, axis, 1, classes - 1);
    Tensor total = k_sum_all(k_sub(k_scalar(logits->graph, 1), k_mean(dice, AXES(axis))));
    return loss->batch ? k_mul_scalar(total, (double)k_dim(logits, 0)) : total;
}

const LossType dice_loss = {
    COMPONENT("dice", Dice, fields,
              "1 - 2 sum(p * target) / sum(p + target) for each class, where p is softmax(pred)",
              .check = loss_check_labels),
    .sum = sum,
    .count = count,
    .describe = describe,
};
