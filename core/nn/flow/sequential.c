// Layers in a row: sequential, repeat, residual and identity.
#include "core/nn/flow/flow.h"

typedef struct {
    InstanceList layers, shortcut;
    int times;
} Flow;

extern const LayerType residual_layer;

static bool check_names(const Instance *instance, Error *error) {
    const Flow *flow = instance->self;
    return flow_check_names(flow->layers, instance->type == &residual_layer ? "shortcut" : NULL,
                            error) &&
           flow_check_names(flow->shortcut, NULL, error);
}

static Tensor sequential(const void *self, Scope scope, Tensor x) {
    const Flow *flow = self;
    return nn_sequence(scope, flow->layers, x);
}

static const Field sequential_fields[] = {
    FIELD_LAYERS(Flow, layers),
    {0},
};

const LayerType sequential_layer = {
    COMPONENT("sequential", Flow, sequential_fields, "layers in turn",
              .torch_name = "torch.nn.Sequential", .main_field = "layers", .check = check_names),
    .forward = sequential,
    .takes_integers = true,
};

static Tensor repeat(const void *self, Scope scope, Tensor x) {
    const Flow *flow = self;
    for (int i = 0; i < flow->times && !failed(&x->graph->error); i++) {
        Scope copy = child_at(scope, i);
        OpenLayer layer = layer_begin(copy, "sequential");
        x = layer_end(layer, nn_sequence(copy, flow->layers, x));
    }
    return x;
}

static const Field repeat_fields[] = {
    FIELD_INT(Flow, times, REQUIRED, "the number of copies", .min = 0, .max = NN_MAX_SIZE),
    FIELD_LAYERS(Flow, layers),
    {0},
};

const LayerType repeat_layer = {
    COMPONENT("repeat", Flow, repeat_fields, "copies of some layers, each with its own parameters",
              .check = check_names),
    .forward = repeat,
    .takes_integers = true,
};

static Tensor residual(const void *self, Scope scope, Tensor x) {
    const Flow *flow = self;
    Tensor body = nn_sequence(scope, flow->layers, x);
    Tensor shortcut = nn_sequence(child(scope, "shortcut"), flow->shortcut, x);
    if (!failed(&x->graph->error) && !shape_equal(body->shape, shortcut->shape)) {
        graph_fail(
            x->graph, "cannot add its layers' output %s to its %s %s", shape_text(body->shape).text,
            flow->shortcut.count ? "shortcut's output" : "input", shape_text(shortcut->shape).text);
        error_hint(&x->graph->error, "keep the shape, or change it in `shortcut` too");
    }
    return k_add(k_float(body), k_float(shortcut));
}

static const Field residual_fields[] = {
    FIELD_LAYERS(Flow, layers),
    FIELD_COMPONENTS(Flow, shortcut, &layer_kind, null, "layers for the other branch"),
    {0},
};

const LayerType residual_layer = {
    COMPONENT("residual", Flow, residual_fields, "layers(x) + shortcut(x)", .main_field = "layers",
              .check = check_names),
    .forward = residual,
    .takes_integers = true,
};

static Tensor identity(const void *self, Scope scope, Tensor x) {
    return x;
}

const LayerType identity_layer = {
    COMPONENT_WITHOUT_FIELDS("identity", "the input, unchanged", .torch_name = "torch.nn.Identity"),
    .forward = identity,
    .takes_integers = true,
};
