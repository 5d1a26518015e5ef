// Branches among which each sample chooses: `switch` takes one, and `gate` weighs several. All of
// them run, since a graph has no control flow.
#include "core/nn/flow/flow.h"

#include <float.h>

// [..., count] -> the same, with a 1 at the first of the greatest.
static Tensor first_greatest(Tensor scores) {
    return k_equal(k_float(k_argmax(scores, -1)), k_iota_like(scores, -1));
}

// A router's last layer may leave its size to the number of branches.
static Tensor score(Scope scope, const Instance *router, int64_t count, Tensor x) {
    Build *build = scope.build, before = *build;
    build->output_size = count;
    build->output_shape = (Shape){0};
    build->sized_by_data = (Place){0};
    Tensor scores = router ? nn_apply(scope, router, x)
                           : nn_linear(scope, flow_summary(x), (Linear){count, .is_head = true});
    build->output_size = before.output_size;
    build->output_shape = before.output_shape;
    build->sized_by_data = before.sized_by_data;
    return scores;
}

static Tensor require_scores(Tensor scores, int64_t count) {
    if (scores->shape.rank >= 2 && k_dim(scores, -1) == count) return k_float(scores);
    return graph_fail(scores->graph,
                      "has %lld branches to choose from, but gets scores of shape %s",
                      (long long)count, shape_text(scores->shape).text);
}

typedef struct {
    InstanceList branches;
    const char *select;
    const Instance *selector;
} Switch;

static const Field switch_fields[] = {
    FIELD_LAYERS(Switch, branches),
    FIELD_STRING(Switch, select, null, "the name or index of the one branch that is built"),
    FIELD_COMPONENT(
        Switch, selector, &layer_kind, null,
        "or else gives scores, of which the greatest picks, or integers that are indices"),
    {0},
};

static StringList branch_names(Arena *arena, InstanceList branches) {
    StringList names = {0};
    for (int i = 0; i < branches.count; i++)
        PUSH(arena, &names, branches.items[i]->name);
    return names;
}

static bool check_switch(const Instance *instance, Error *error) {
    const Switch *layer = instance->self;
    if (!layer->select == !layer->selector)
        return instance_fail(instance, NULL, error, "switch needs either `select` or `selector`");
    Arena *arena = arena_new();
    StringList names = branch_names(arena, layer->branches);
    if (layer->select && !strings_contain(names, layer->select)) {
        instance_fail(instance, "select", error, "there is no branch named %s", layer->select);
        hint_nearest(error, layer->select, names);
    }
    arena_free(arena);
    return !failed(error) && flow_check_branches(instance, "branches", layer->branches, error);
}

// An index that names no branch gives NaN, which is then reported with its sample.
static Tensor switch_forward(const void *self, Scope scope, Tensor x) {
    const Switch *layer = self;
    Graph *graph = x->graph;
    InstanceList branches = layer->branches;
    if (layer->select) {
        int chosen = strings_index(branch_names(graph->arena, branches), layer->select);
        return *flow_branches(child(scope, "branches"), (InstanceList){branches.items + chosen, 1},
                              x);
    }
    Tensor index = score(child(scope, "selector"), layer->selector, branches.count, x);
    if (index->dtype == DTYPE_F32)
        index = k_argmax(require_scores(index, branches.count), -1);
    else if (index->shape.rank == 1 || k_dim(index, -1) != 1)
        index = k_unsqueeze(index, -1);
    Tensor *outputs = flow_branches(child(scope, "branches"), branches, x);
    if (!flow_require_alike(branches, outputs)) return x;
    Tensor result = k_float(outputs[0]);
    index = flow_spread(k_float(index), outputs[0]);
    for (int i = 1; i < branches.count; i++)
        result = k_where(k_equal(index, k_scalar(graph, i)), k_float(outputs[i]), result);
    Tensor is_known =
        k_mul(k_less(k_scalar(graph, -1), index), k_less(index, k_scalar(graph, branches.count)));
    return k_where(is_known, result, k_scalar(graph, NAN));
}

const LayerType switch_layer = {
    COMPONENT("switch", Switch, switch_fields, "one of several branches: fixed, or for each sample",
              .check = check_switch),
    .forward = switch_forward,
    .takes_integers = true,
};

typedef struct {
    InstanceList experts;
    int num_experts;
    const Instance *router;
    enum { BY_SOFTMAX, BY_SIGMOID } activation;
    int top_k;
    double balance_weight;
    const char *weights_tag;
} Gate;

static const Field gate_fields[] = {
    FIELD_LAYERS(Gate, experts),
    FIELD_INT(Gate, num_experts, null, "makes so many experts, each of all those layers in turn",
              .min = 1, .max = MOST_CALLS),
    FIELD_COMPONENT(Gate, router, &layer_kind, null,
                    "gives a score for each; null is a linear layer"),
    FIELD_CHOICE(Gate, activation, "softmax", "makes weights of the scores",
                 WORDS("softmax", "sigmoid")),
    FIELD_INT(Gate, top_k, null,
              "keep so many of the greatest; two or more are scaled to a sum of 1", .min = 1,
              .max = MOST_CALLS),
    FIELD_FLOAT(Gate, balance_weight, auto,
                "of the loss term `balance`; auto is 0.01 with top_k, else there is none", .min = 0,
                .unset = NAN),
    FIELD_STRING(Gate, weights_tag, null, "a tag for the experts' weights"),
    {0},
};

static int expert_count(const Gate *gate) {
    return gate->num_experts ? gate->num_experts : gate->experts.count;
}

static bool check_gate(const Instance *instance, Error *error) {
    const Gate *gate = instance->self;
    if (gate->top_k > expert_count(gate))
        return instance_fail(instance, "top_k", error, "there are only %d experts",
                             expert_count(gate));
    return flow_check_branches(instance, "experts", gate->experts, error);
}

static Tensor *run_experts(Scope scope, const Gate *gate, Tensor x) {
    if (!gate->num_experts) {
        Tensor *outputs = flow_branches(scope, gate->experts, x);
        flow_require_alike(gate->experts, outputs);
        return outputs;
    }
    Tensor *outputs = NEW_ARRAY(x->graph->arena, Tensor, gate->num_experts);
    Place sized = scope.build->sized_by_data;
    for (int i = 0; i < gate->num_experts; i++) {
        scope.build->sized_by_data = sized;
        Scope copy = child_at(scope, i);
        OpenLayer layer = layer_begin(copy, "sequential");
        outputs[i] = layer_end(layer, nn_sequence(copy, gate->experts, x));
    }
    return outputs;
}

static Tensor greatest(Tensor scores, int count) {
    Tensor chosen = first_greatest(scores);
    for (int i = 1; i < count; i++)
        chosen = k_add(chosen,
                       first_greatest(k_where(chosen, k_scalar(scores->graph, -FLT_MAX), scores)));
    return chosen;
}

static Tensor as_shares(Tensor weights) {
    return k_div(weights, k_add_scalar(k_sum(weights, AXES(-1)), 1e-20));
}

// Fedus et al. (2022): the number of experts times the sum of each one's share of the choices
// and its mean probability. It is 1 where the load is even.
static void add_balance(Scope scope, const Gate *gate, Tensor weights, Tensor chosen) {
    Axes items = k_axes_from(weights, 0);
    items.count--;
    Tensor load = k_mean(as_shares(chosen), items);
    Tensor cost = k_sum(k_mul(as_shares(weights), load), AXES(-1));
    nn_note_mixing(scope);
    nn_penalize(scope, "balance", k_mul_scalar(cost, expert_count(gate)), gate->balance_weight,
                0.01);
}

static Tensor gate_forward(const void *self, Scope scope, Tensor x) {
    const Gate *gate = self;
    int count = expert_count(gate);
    Tensor scores = require_scores(score(child(scope, "router"), gate->router, count, x), count);
    Tensor weights = gate->activation == BY_SOFTMAX ? k_softmax(scores, -1) : k_sigmoid(scores);
    Tensor chosen = greatest(scores, gate->top_k);
    if (isnan(gate->balance_weight) ? gate->top_k : gate->balance_weight > 0)
        add_balance(scope, gate, weights, chosen);
    if (gate->top_k) weights = k_mul(weights, chosen);
    if (gate->top_k > 1) weights = as_shares(weights);
    if (gate->weights_tag) nn_tag(scope, gate->weights_tag, weights, gate);

    Tensor *outputs = run_experts(child(scope, "experts"), gate, x), sum = NULL;
    for (int i = 0; i < count; i++) {
        Tensor part =
            k_mul(k_float(outputs[i]), flow_spread(k_slice(weights, -1, i, 1), outputs[i]));
        sum = sum ? k_add(sum, part) : part;
    }
    return sum;
}

const LayerType gate_layer = {
    COMPONENT("gate", Gate, gate_fields, "a mixture of experts, weighted by a router",
              .check = check_gate),
    .forward = gate_forward,
};
