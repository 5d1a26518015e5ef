// What the losses of class labels share.
#include "core/losses/loss.h"

#include "core/nn/nn.h"

// Labels are compared as float32, which is exact up to here.
enum { MAX_LABEL = 1 << 24 };

const Field loss_label_fields[] = {
    FIELD_INT(LabelFields, ignore_index, -100, "a label that adds nothing", .min = -MAX_LABEL,
              .max = MAX_LABEL),
    FIELD_INT(LabelFields, dim, auto,
              "the axis of the classes; auto is the last of [batch, time, classes], else 1",
              .min = -MAX_RANK, .max = MAX_RANK),
    {0},
};

bool loss_check_labels(const Instance *instance, Error *error) {
    const LabelFields *labels = instance->self;
    if (labels->dim != 0 || !instance_has(instance, "dim")) return true;
    return instance_fail(instance, "dim", error, "axis 0 holds the samples, not the classes");
}

void loss_describe_labels(const void *self, LossTerm *term) {
    const LabelFields *labels = self;
    term->has_labels = true;
    term->ignore_index = labels->ignore_index;
    term->class_dim = labels->dim;
}

const LossTerm *loss_label_term(LossTermList terms, const char *target_key) {
    for (int i = 0; i < terms.count; i++) {
        const LossTerm *term = &terms.items[i];
        if (term->has_labels && (!target_key || str_equal(term->target_key, target_key)))
            return term;
    }
    return NULL;
}

const LossTerm *loss_probability_term(LossTermList terms, const char *target_key) {
    for (const LossTerm *term = terms.items; term < terms.items + terms.count; term++)
        if ((loss_takes_logits(term) || term->is_divergence) &&
            str_equal(term->target_key, target_key))
            return term;
    return NULL;
}

void loss_describe_yes_or_no(const void *self, LossTerm *term) {
    term->is_yes_or_no = true;
}

const LossTerm *loss_yes_or_no_term(LossTermList terms) {
    for (int i = 0; i < terms.count; i++)
        if (terms.items[i].is_yes_or_no) return &terms.items[i];
    return NULL;
}

int loss_class_axis(const LossTerm *term, Tensor pred) {
    int rank = pred->shape.rank;
    int axis = term->class_dim + (term->class_dim < 0 ? rank : 0);
    if (!nn_require_rank(pred, 2, MAX_RANK, "[batch, classes, ...] or [batch, time, classes]")) {
        return 0;
    }
    if (term->class_dim == 0) axis = nn_class_axis(pred);
    if (axis < 1 || axis >= rank) {
        graph_fail(pred->graph, "dim %d is not an axis after the first of the prediction %s",
                   term->class_dim, shape_text(pred->shape).text);
        return 0;
    }
    if (k_dim(pred, axis) < 2) {
        graph_fail(pred->graph,
                   "needs an output for each of two classes or more, but the prediction is %s",
                   shape_text(pred->shape).text);
        error_hint(&pred->graph->error,
                   "one output suits mse, or for yes and no bce_with_logits and sigmoid");
    }
    return axis;
}

int64_t loss_class_count(const LossTerm *term, const Container *container) {
    Place outer = graph_enter_component(container->graph, term->loss);
    Tensor pred = container_get(container, term->pred_key);
    int64_t classes = k_dim(pred, loss_class_axis(term, pred));
    graph_enter(container->graph, outer);
    return classes;
}

const char loss_labels_hint[] = "store one-hot targets as class numbers, with argmax; for several "
                                "yes-or-no targets, set loss=bce_with_logits";

Tensor loss_labels_for(Tensor labels, Tensor pred, int axis) {
    Shape shape = {0};
    for (int i = 0; i < pred->shape.rank; i++) {
        if (i != axis) shape.dims[shape.rank++] = pred->shape.dims[i];
    }
    bool has_class_axis = labels->shape.rank == pred->shape.rank && k_dim(labels, axis) > 1;
    if (!has_class_axis || failed(&labels->graph->error)) return match_target(labels, shape, pred);
    Tensor poison = graph_fail(
        labels->graph, "the prediction %s needs labels of shape %s, but they are %s",
        shape_text(pred->shape).text, shape_text(shape).text, shape_text(labels->shape).text);
    error_hint(&labels->graph->error, "%s", loss_labels_hint);
    return poison;
}

Tensor loss_kept_labels(const LossTerm *term, Tensor labels) {
    Graph *graph = labels->graph;
    Tensor ignored = k_equal(k_float(labels), k_scalar(graph, (double)term->ignore_index));
    return k_sub(k_scalar(graph, 1), ignored);
}

bool loss_has_probabilities(Tensor target, Tensor pred) {
    return target->dtype == DTYPE_F32 && shape_equal(target->shape, pred->shape);
}

Tensor loss_as_probabilities(const LossTerm *term, Tensor target, Tensor pred, int axis) {
    if (loss_has_probabilities(target, pred)) return target;
    Tensor labels = k_unsqueeze(loss_labels_for(target, pred, axis), axis);
    if (labels->dtype != DTYPE_I32)
        return graph_fail(pred->graph, "needs integers as labels, or probabilities of shape %s",
                          shape_text(pred->shape).text);
    Tensor chosen = k_equal(k_iota_like(pred, axis), k_float(labels));
    return k_mul(chosen, loss_kept_labels(term, labels));
}

// As in PyTorch, class weights enter the count of labels, but not that of probabilities.
Tensor loss_count_labels(const LossTerm *term, Tensor target, FloatList weight, Tensor mask) {
    if (target->dtype == DTYPE_F32) {
        int axis = loss_class_axis(term, target);
        Tensor first_class = k_squeeze(k_slice(target, axis, 0, 1), axis);
        return loss_total(k_broadcast_like(k_scalar(target->graph, 1), first_class), mask);
    }
    Tensor kept = loss_kept_labels(term, target);
    if (weight.count) kept = k_mul(kept, k_gather(loss_values(target->graph, weight), target));
    return loss_total(kept, mask);
}
