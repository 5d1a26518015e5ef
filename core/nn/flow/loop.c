// Layers that run on their own output, with shared weights. Every pass is in the graph; a sample
// that has halted is masked out of the later ones.
#include "core/nn/flow/flow.h"

typedef struct {
    InstanceList layers;
    int times;
    enum { HALT_NEVER, HALT_THRESHOLD, HALT_LEARNED } halt;
    double threshold, ponder_weight;
    const char *trace_tag, *passes_tag;
} Loop;

static const Field fields[] = {
    FIELD_LAYERS(Loop, layers),
    FIELD_INT(Loop, times, REQUIRED, "the number of passes, or the most", .min = 1,
              .max = MOST_CALLS),
    FIELD_CHOICE(Loop, halt, "fixed",
                 "never early; once a pass changes little; or by a learned unit",
                 WORDS("fixed", "threshold", "learned")),
    FIELD_FLOAT(
        Loop, threshold, 0.01,
        "it halts below this: the root mean square of a pass's change, or the chance of going on",
        .above = 0),
    FIELD_FLOAT(Loop, ponder_weight, auto, "of a learned halt's loss term `ponder`; auto is 0.01",
                .min = 0, .unset = NAN),
    FIELD_STRING(Loop, trace_tag, null, "a tag for each pass's output, [batch, times, ...]"),
    FIELD_STRING(Loop, passes_tag, null, "a tag for the number of passes that each sample took"),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Loop *loop = instance->self;
    if (loop->halt == HALT_NEVER && instance_has(instance, "threshold"))
        return instance_fail(instance, "threshold", error, "does nothing under halt: fixed");
    if (loop->halt != HALT_LEARNED && instance_has(instance, "ponder_weight"))
        return instance_fail(instance, "ponder_weight", error,
                             "does nothing without halt: learned");
    if (loop->halt == HALT_LEARNED && loop->threshold >= 1)
        return instance_fail(instance, "threshold", error, "is a chance, and must be below 1");
    return flow_check_names(loop->layers, loop->halt == HALT_LEARNED ? "halt" : NULL, error);
}

// `running` and the tensors after it are [batch, 1], or [batch, time, 1] for a sequence.
typedef struct {
    Tensor output;
    Tensor running, passes;
    Tensor left,
        remainder; // of a learned halt: the chance of getting this far, and that at the halt
} Progress;

static void halt_if_settled(const Loop *loop, Progress *so_far, Tensor fresh) {
    Tensor change = k_mean(flow_summary(k_square(k_sub(fresh, so_far->output))), AXES(-1));
    Tensor least = k_scalar(fresh->graph, loop->threshold * loop->threshold);
    so_far->output = k_where(flow_spread(so_far->running, fresh), fresh, so_far->output);
    so_far->running = k_mul(so_far->running, k_less_equal(least, change));
}

// Adaptive computation time (Graves 2016): the passes' outputs are weighted by the unit's chances
// of halting, and the last one gets what is left.
static void halt_as_learned(Scope scope, const Loop *loop, Progress *so_far, Tensor fresh,
                            int pass) {
    Build *build = scope.build, before = *build;
    build->sized_by_data = (Place){0};
    Linear unit = {1, .bias_init = init_constant(-1), .is_head = true};
    Tensor chance = k_sigmoid(nn_linear(child(scope, "halt"), flow_summary(fresh), unit));
    build->sized_by_data = before.sized_by_data;
    if (pass) flow_uncount(build, &before);

    Tensor after = k_sub(so_far->left, chance);
    Tensor least = k_scalar(fresh->graph, pass + 1 < loop->times ? loop->threshold : 2);
    Tensor goes_on = k_mul(so_far->running, k_less(least, after));
    Tensor last_share = k_mul(k_sub(so_far->running, goes_on), so_far->left);
    Tensor part = k_mul(fresh, flow_spread(k_add(k_mul(goes_on, chance), last_share), fresh));
    *so_far = (Progress){pass ? k_add(so_far->output, part) : part, goes_on, so_far->passes, after,
                         k_add(so_far->remainder, last_share)};
}

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const Loop *loop = self;
    Graph *graph = x->graph;
    if (!nn_require_rank(x, 2, MAX_RANK - 1, "[batch, features, ...]")) return x;
    Tensor one = k_broadcast_like(k_scalar(graph, 1), k_slice(flow_summary(x), -1, 0, 1));
    Tensor zero = k_scalar(graph, 0), *trace = NEW_ARRAY(graph->arena, Tensor, loop->times);
    Progress so_far = {x, one, zero, one, zero};
    Carry carry = {0};
    for (int pass = 0; pass < loop->times; pass++) {
        Tensor fresh = flow_call(scope, &carry, loop->layers, x);
        if (failed(&graph->error)) return fresh;
        if (!shape_equal(fresh->shape, x->shape))
            return graph_fail(graph,
                              "its layers make %s of %s, so they cannot run on their own output",
                              shape_text(fresh->shape).text, shape_text(x->shape).text);
        so_far.passes = k_add(so_far.passes, so_far.running);
        if (loop->halt == HALT_NEVER) so_far.output = fresh;
        if (loop->halt == HALT_THRESHOLD) halt_if_settled(loop, &so_far, fresh);
        if (loop->halt == HALT_LEARNED) halt_as_learned(scope, loop, &so_far, fresh, pass);
        x = loop->halt == HALT_LEARNED ? fresh : so_far.output;
        trace[pass] = k_unsqueeze(x, 1);
    }
    if (loop->trace_tag)
        nn_tag(scope, loop->trace_tag, k_concat(trace, loop->times, 1), &loop->trace_tag);
    if (loop->passes_tag)
        nn_tag(scope, loop->passes_tag, k_squeeze(so_far.passes, -1), &loop->passes_tag);
    if (loop->halt == HALT_LEARNED)
        nn_penalize(scope, "ponder", k_add(so_far.passes, so_far.remainder), loop->ponder_weight,
                    0.01);
    return so_far.output;
}

const LayerType loop_layer = {
    COMPONENT("loop", Loop, fields, "the same layers again and again, until a count or a halt",
              .check = check),
    .forward = forward,
};
