// A plugin's loss.
#include "core/plugin/adapter.h"

typedef KilnTensor LossFunction(const void *self, KilnTensor pred, KilnTensor target);

static Tensor call(LossFunction *function, const Adapted *self, Tensor pred, Tensor target) {
    return tensor_from_plugin(
        pred->graph, function(self->own, tensor_for_plugin(pred), tensor_for_plugin(target)));
}

static Tensor per_element(const void *self, Tensor pred, Tensor target) {
    const KilnLoss *loss = ((const Adapted *)self)->described;
    Tensor items = call(loss->per_element, self, pred, target);
    if (shape_equal(items->shape, pred->shape)) return items;
    return graph_fail(pred->graph, "per_element must give the prediction's shape %s, but gave %s",
                      shape_text(pred->shape).text, shape_text(items->shape).text);
}

// One value for each row of `pred`, as a vector.
static Tensor per_row(LossFunction *function, const char *name, const Adapted *self, Tensor pred,
                      Tensor target) {
    Tensor items = call(function, self, pred, target);
    int64_t rows = k_dim(pred, 0);
    if (items->shape.rank && items->shape.dims[0] == rows && shape_count(items->shape) == rows)
        return k_reshape(items, SHAPE(rows));
    return graph_fail(pred->graph, "%s must give one value for each row of %s, but gave %s", name,
                      shape_text(pred->shape).text, shape_text(items->shape).text);
}

static Tensor sum_samples(const LossTerm *term, Tensor pred, Tensor target, Tensor mask) {
    const Adapted *self = term->loss->self;
    const KilnLoss *loss = self->described;
    target = k_float(match_target(target, pred->shape, pred));
    return loss_total(per_row(loss->per_sample, "per_sample", self, pred, target), mask);
}

// [labels, classes]
static Tensor as_rows(Tensor x, int class_axis) {
    for (int axis = class_axis; axis + 1 < x->shape.rank; axis++)
        x = k_transpose(x, axis, axis + 1);
    return k_flatten(x, 0, -2);
}

// The plugin sees an ignored label as an even mix, so that its formula stays finite there.
static Tensor sum_labels(const LossTerm *term, Tensor logits, Tensor target, Tensor mask) {
    const Adapted *self = term->loss->self;
    const KilnLoss *loss = self->described;
    Graph *graph = logits->graph;
    int axis = loss_class_axis(term, logits);
    target = loss_as_probabilities(term, target, logits, axis);
    Tensor kept = k_less(k_scalar(graph, 0), k_sum(target, AXES(axis)));
    target = k_where(kept, target, k_scalar(graph, 1 / (double)k_dim(logits, axis)));
    Tensor items =
        per_row(loss->per_label, "per_label", self, as_rows(logits, axis), as_rows(target, axis));
    kept = k_squeeze(kept, axis);
    return loss_total(k_mul(k_reshape(items, kept->shape), kept), mask);
}

static Tensor count_labels(const LossTerm *term, Tensor target, Tensor mask) {
    return loss_count_labels(term, target, (FloatList){0}, mask);
}

void kiln_add_loss(KilnPlugin *plugin, const KilnLoss *loss) {
    static const LossType of_elements = {.per_element = per_element},
                          of_samples = {.sum = sum_samples},
                          of_labels = {.sum = sum_labels,
                                       .count = count_labels,
                                       .describe = loss_describe_labels};
    const LossType *type = loss->per_label    ? &of_labels
                           : loss->per_sample ? &of_samples
                                              : &of_elements;
    int functions = !!loss->per_element + !!loss->per_sample + !!loss->per_label;
    adapter_add(
        plugin, &loss->component,
        (Adaptation){&loss_kind, type, sizeof *type, loss->per_label ? loss_label_fields : NULL,
                     functions == 1 ? NULL
                                    : "just one of `per_element`, `per_sample` and `per_label`"});
}
