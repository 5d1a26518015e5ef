// Branches that all run: merged into one output, or kept as the heads of a model.
#include "core/nn/flow/flow.h"

typedef struct {
    InstanceList branches;
    enum { MERGE_ADD, MERGE_MEAN, MERGE_CONCAT } merge;
    int dim;
} Split;

static const Field split_fields[] = {
    FIELD_LAYERS(Split, branches),
    FIELD_CHOICE(Split, merge, "add", "how their outputs become one",
                 WORDS("add", "mean", "concat")),
    FIELD_INT(Split, dim, auto,
              "the axis of concat; auto is the last of three axes, and otherwise 1",
              .min = -MAX_RANK, .max = MAX_RANK),
    {0},
};

static bool check_split(const Instance *instance, Error *error) {
    const Split *split = instance->self;
    if (instance_has(instance, "dim") && split->merge != MERGE_CONCAT)
        return instance_fail(instance, "dim", error, "does nothing without merge: concat");
    if (instance_has(instance, "dim") && !split->dim)
        return instance_fail(instance, "dim", error, "axis 0 is the batch");
    return flow_check_branches(instance, "branches", split->branches, error);
}

static Tensor split(const void *self, Scope scope, Tensor x) {
    const Split *layer = self;
    int count = layer->branches.count;
    Tensor *outputs = flow_branches(child(scope, "branches"), layer->branches, x);
    for (int i = 0; i < count; i++)
        outputs[i] = k_float(outputs[i]);
    if (layer->merge == MERGE_CONCAT)
        return layer->dim ? k_concat(outputs, count, layer->dim) : flow_join(outputs, count);
    Tensor sum = outputs[0];
    for (int i = 1; i < count && flow_require_alike(layer->branches, outputs); i++)
        sum = k_add(sum, outputs[i]);
    return layer->merge == MERGE_MEAN ? k_mul_scalar(sum, 1.0 / count) : sum;
}

const LayerType split_layer = {
    COMPONENT("split", Split, split_fields, "branches on one input, merged", .check = check_split),
    .forward = split,
    .takes_integers = true,
};

typedef struct {
    InstanceList layers;
} Heads;

static const Field heads_fields[] = {
    FIELD_COMPONENTS(Heads, layers, &layer_kind, REQUIRED,
                     "a mapping of the outputs' names to layers"),
    {0},
};

static bool check_heads(const Instance *instance, Error *error) {
    InstanceList heads = ((const Heads *)instance->self)->layers;
    for (int i = 0; i < heads.count; i++) {
        if (nn_is_tag_name(heads.items[i]->name)) continue;
        instance_fail(heads.items[i], NULL, error, "a head needs a name that can be a tag");
        return error_hint(error, "write a mapping; " NN_TAG_RULE);
    }
    return flow_check_branches(instance, "layers", heads, error);
}

static Tensor heads(const void *self, Scope scope, Tensor x) {
    InstanceList layers = ((const Heads *)self)->layers;
    Build *build = scope.build;
    Tensor first = NULL;
    for (int i = 0; i < layers.count; i++) {
        const Instance *head = layers.items[i];
        Tensor output = nn_head(child(scope, head->name), head, head->name, i == 0, x);
        if (!strings_contain(build->heads, head->name))
            PUSH(x->graph->arena, &build->heads, head->name);
        if (!first) first = output;
    }
    return first;
}

Tensor nn_head(Scope scope, const Instance *layer, const char *name, bool is_main, Tensor x) {
    Build *build = scope.build, before = *build;
    HeadSize needed = {0};
    for (int i = 0; i < build->head_sizes.count; i++)
        if (str_equal(build->head_sizes.items[i].name, name)) needed = build->head_sizes.items[i];
    if (needed.name || !is_main) {
        build->output_size = needed.size;
        build->output_shape = needed.shape;
        build->output_parts = needed.parts;
    }
    Tensor output = nn_apply(scope, layer, x);
    if ((needed.name || is_main) && build->parameters > before.parameters) nn_end_output(build);
    Place outer = graph_enter(x->graph, (Place){scope.path, layer->component->name, layer->origin});
    nn_tag(scope, name, output, layer);
    graph_enter(x->graph, outer);
    build->output_size = before.output_size;
    build->output_shape = before.output_shape;
    build->output_parts = before.output_parts;
    build->sized_by_data = before.sized_by_data;
    return output;
}

const LayerType heads_layer = {
    COMPONENT("heads", Heads, heads_fields,
              "the named outputs of a model, as pred/NAME; the first goes on as `pred`",
              .check = check_heads),
    .forward = heads,
    .takes_integers = true,
};
