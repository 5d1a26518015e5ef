// Runs configured layers.
#include "core/nn/nn.h"

static const char *const inferred[] = {
    "in_features", "in_channels", "num_features", "num_channels", "inplace", "input_size", NULL};

typedef struct {
    const char *tag;
    StringList input;
} Wiring;

static const Field wiring_fields[] = {
    FIELD_STRING(Wiring, tag, null, "names its output for later layers, and as pred/TAG"),
    FIELD_STRINGS(Wiring, input, null,
                  "a tag, `input` or input/NAME in place of the last output; several are joined"),
    {0},
};

const Kind layer_kind = {
    "layer",        "a model, or a part of one", wiring_fields,
    sizeof(Wiring), .inferred_fields = inferred, .list_component = "sequential"};

Tensor model_build(Build *build, const Instance *model, Tensor input) {
    build->sized_by_data = (Place){0};
    build->input = input;
    build->input_shape = shape_tail(input->shape);
    Tensor output = nn_apply((Scope){build, ""}, model, input);
    nn_end_output(build);
    if (build->predicts_next) nn_check_sequence(build);
    return output;
}

Place graph_enter_component(Graph *graph, const Instance *instance) {
    const char *title =
        str_format(graph->arena, "%s (%s)", instance->path, instance->component->name);
    return graph_enter(graph,
                       (Place){.type = title,
                               .origin = instance_origin(instance, instance->component->main_field),
                               .phase = graph->place.phase});
}

Tensor nn_apply(Scope scope, const Instance *layer, Tensor x) {
    const LayerType *type = layer->type;
    Graph *graph = scope.build->graph;
    Place outer = graph->place;
    graph_enter(graph, (Place){outer.path, outer.type, layer->origin});
    OpenLayer open = layer_begin(scope, type->component.name);
    const Wiring *wiring = layer->common;
    if (!scope.build->input) scope.build->input = x;
    if (wiring->input.count) x = nn_lookup_all(scope, wiring->input);
    if (!type->takes_integers && x->dtype != DTYPE_F32) x = k_float(x);
    x = type->forward(layer->self, scope, x);
    if (wiring->tag) nn_tag(scope, wiring->tag, x, layer);
    layer_end(open, x);
    graph_enter(graph, outer);
    return x;
}

Tensor nn_sequence(Scope scope, InstanceList layers, Tensor x) {
    for (int i = 0; i < layers.count && !failed(&x->graph->error); i++) {
        x = nn_apply(child(scope, layers.items[i]->name), layers.items[i], x);
    }
    return x;
}

bool nn_require_rank(Tensor x, int least, int most, const char *layout) {
    if (x->shape.rank < least || x->shape.rank > most) {
        graph_fail(x->graph, "needs an input of the form %s, but got %s", layout,
                   shape_text(x->shape).text);
    }
    return !failed(&x->graph->error);
}

int nn_class_axis(Tensor x) {
    return x->shape.rank == 3 ? 2 : 1;
}

void nn_note_time_mixing(Scope scope) {
    if (!scope.build->time_mixing_layer) scope.build->time_mixing_layer = scope.path;
}

void nn_note_mixing(Scope scope) {
    if (!scope.build->mixing_layer) scope.build->mixing_layer = scope.build->graph->place.path;
}
