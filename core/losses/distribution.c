// Cuts a model's output into the parts of a distribution.
#include "core/losses/distribution.h"

#include "core/nn/layer.h"

const DistributionType *distribution_of(const Instance *loss) {
    return ((const LossType *)loss->type)->sum == distribution_sum ? loss->type : NULL;
}

// The axis of `output` that is `count` times as long as the target's; else 0. A target may lack a
// last axis of size 1.
static int axis_of_parts(Shape output, Shape sample, int count) {
    if (sample.rank == output.rank - 2) sample.dims[sample.rank++] = 1;
    for (int axis = sample.rank - 1; axis >= 0; axis--) {
        Shape wanted = sample;
        wanted.dims[axis] *= count;
        if (shape_equal(shape_tail(output), wanted)) return axis + 1;
    }
    return 0;
}

static const Tensor *parts_of(const Instance *loss, Tensor output, Shape sample) {
    Graph *graph = output->graph;
    int count = distribution_of(loss)->parts(loss->self).count;
    int axis = output->shape.rank ? axis_of_parts(output->shape, sample, count) : 0;
    if (!axis && count > 1 && !failed(&graph->error)) {
        graph_fail(graph, "needs %d outputs for each target, but they are %s and %s a sample",
                   count, shape_text(shape_tail(output->shape)).text, shape_text(sample).text);
        error_hint(&graph->error, "leave out the size of the model's last layer");
    }
    Tensor *parts = NEW_ARRAY(graph->arena, Tensor, count);
    int64_t length = k_dim(output, axis) / count;
    for (int i = 0; i < count; i++)
        parts[i] = count == 1 ? output : k_slice(output, axis, i * length, length);
    return parts;
}

Tensor distribution_sum(const LossTerm *term, Tensor pred, Tensor target, Tensor mask) {
    const Tensor *parts = parts_of(term->loss, pred, shape_tail(target->shape));
    target = k_float(match_target(target, parts[0]->shape, pred));
    if (mask) { // a missing value may stand where the mask is 0
        Tensor usable = k_maximum(k_is_finite(target), loss_fit_mask(mask, target));
        target = k_where(usable, target, k_scalar(pred->graph, 0));
    }
    return loss_total(distribution_of(term->loss)->per_element(term->loss->self, parts, target),
                      mask);
}

Tensor distribution_count(const LossTerm *term, Tensor target, Tensor mask) {
    if (!mask) return k_scalar(target->graph, (double)shape_count(target->shape));
    return loss_total(k_broadcast(k_scalar(target->graph, 1), target->shape), mask);
}

Interval distribution_interval(const Instance *loss, Tensor output, Shape sample) {
    Place outer = graph_enter_component(output->graph, loss);
    Interval interval = distribution_of(loss)->interval(loss->self, parts_of(loss, output, sample));
    graph_enter(output->graph, outer);
    return interval;
}
