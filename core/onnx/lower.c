// Applies the rules to each node, names the inputs, weights and outputs, and drops what is unused.
#include "core/onnx/lower.h"

#include "core/graph/rewrite.h"
#include "core/onnx/ports.h"
#include "core/onnx/rules.h"
#include "core/onnx/weights.h"

#include <stdlib.h>

enum { ANTIALIAS_OPSET = 18 };

static const Rule *find_rule(Tensor node) {
    const Rule *const tables[] = {arithmetic_rules, structure_rules, window_rules, picture_rules,
                                  recurrence_rules};
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const Rule *rule = tables[i]; rule->op; rule++)
            if (rule->op == node->op) return !rule->applies || rule->applies(node) ? rule : NULL;
    return NULL;
}

static bool has_rule(void *context, Tensor node) {
    return find_rule(node) != NULL;
}

OnnxGraph lower_prepare(Arena *arena, OnnxGraph model) {
    return ports_follow(model, graph_expand(arena, model.graph, has_rule, NULL));
}

static bool is_port(OnnxPortList ports, const char *name) {
    for (int i = 0; i < ports.count; i++)
        if (str_equal(ports.items[i].name, name)) return true;
    return false;
}

static bool check_port_names(Arena *arena, const OnnxGraph *model, Error *error) {
    OnnxPortList seen = {0};
    for (int i = 0; i < model->inputs.count + model->outputs.count; i++) {
        OnnxPort port = i < model->inputs.count ? model->inputs.items[i]
                                                : model->outputs.items[i - model->inputs.count];
        if (!*port.name || is_port(seen, port.name))
            return fail(error, ERROR_CONFIG,
                        "each input and output needs a name of its own, which \"%s\" is not",
                        port.name);
        PUSH(arena, &seen, port);
    }
    return true;
}

static const char *lower_read(Builder *builder, const OnnxGraph *model, bool half_weights) {
    Variable *variable = ATTRIBUTES(builder->node, Variable *);
    if (variable->role == VARIABLE_LITERAL) {
        Array array = array_new(builder->arena, variable->dtype, variable->shape);
        variable_fill(variable, array.data);
        return constant_array(builder, array);
    }
    const char *name = variable->name;
    bool taken = is_port(model->inputs, name) || is_port(model->outputs, name);
    for (int i = 0; !taken && i < builder->weights.count; i++)
        taken = str_equal(builder->weights.items[i].name, name);
    if (taken) name = str_format(builder->arena, "%s/%d", name, builder->weights.count);
    DType stored = half_weights && weight_narrows(variable) ? DTYPE_F16 : variable->dtype;
    PUSH(builder->arena, &builder->weights,
         (OnnxWeight){name, variable, {stored, variable->shape}});
    return stored == variable->dtype ? name : emit_cast(builder, name, variable->dtype);
}

static bool fail_unsupported(Tensor node, Error *error) {
    Graph *graph = node->graph;
    graph_enter(graph, node->place);
    if (node->op == &op_result) {
        graph_fail(graph, "result %d of %s has no form in ONNX", ATTRIBUTES(node, int),
                   node->inputs[0]->op->name);
    } else {
        graph_fail(graph, "the op %s has no form in ONNX", node->op->name);
    }
    return graph_check(graph, error);
}

// What lies before a cut does not.
static bool follows_from_inputs(const Builder *builder, const OnnxGraph *model, Tensor node) {
    for (int i = 0; i < node->input_count; i++)
        if (reads_values(node, i) && !builder->names[node->inputs[i]->id]) return false;
    return !is_source(model, node);
}

static bool lower_nodes(Builder *builder, const OnnxGraph *model, bool half_weights, Error *error) {
    const Graph *graph = model->graph;
    for (int i = 0; i < model->inputs.count; i++)
        builder->names[model->inputs.items[i].tensor->id] = model->inputs.items[i].name;
    const bool *live = graph_live_nodes(builder->arena, graph);
    for (int id = 0; id < graph->nodes.count; id++) {
        Tensor node = builder->node = graph->nodes.items[id];
        if (!live[id] || builder->names[id] || !follows_from_inputs(builder, model, node)) continue;
        const Rule *rule = find_rule(node);
        if (!rule && node->op != &op_read) return fail_unsupported(node, error);
        builder->names[id] = !rule         ? lower_read(builder, model, half_weights)
                             : rule->lower ? rule->lower(builder, rule->type)
                                           : emit_with_inputs(builder, rule->type);
    }
    return true;
}

// An output gives its name to the value, unless that is an input, a weight or another output.
static void name_output(Builder *builder, const OnnxGraph *model, OnnxPort output) {
    const char *from = builder->names[output.tensor->id], *to = output.name;
    if (str_equal(from, to)) return;
    bool renamed = false;
    for (int i = 0; i < builder->nodes.count && !is_port(model->outputs, from); i++) {
        Onnx__NodeProto *node = builder->nodes.items[i].proto;
        if (renamed) rename_among(node->input, node->n_input, from, to);
        renamed |= rename_among(node->output, node->n_output, from, to) > 0;
    }
    if (renamed) {
        for (int id = 0; id < model->graph->nodes.count; id++)
            if (builder->names[id] == from) builder->names[id] = to;
        return;
    }
    builder->node = output.tensor;
    EMIT(builder, "Identity", from);
    builder->nodes.items[builder->nodes.count - 1].proto->output[0] = (char *)to;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_among(StringList sorted, const char *name) {
    return bsearch(&name, sorted.items, (size_t)sorted.count, sizeof name, compare_names);
}

// Lowering leaves some behind: a size that does not vary has no need of its tensor. Returns whether
// it found any.
static bool drop_unused(Builder *builder, const OnnxGraph *model) {
    StringList used = {0};
    for (int i = 0; i < model->outputs.count; i++)
        PUSH(builder->arena, &used, model->outputs.items[i].name);
    for (int i = 0; i < builder->nodes.count; i++) {
        const Onnx__NodeProto *node = builder->nodes.items[i].proto;
        for (size_t k = 0; k < node->n_input; k++)
            PUSH(builder->arena, &used, node->input[k]);
    }
    if (!used.count) return false;
    qsort(used.items, (size_t)used.count, sizeof *used.items, compare_names);

    int node_count = builder->nodes.count, weight_count = builder->weights.count;
    builder->nodes.count = builder->weights.count = 0;
    for (int i = 0; i < node_count; i++) {
        OnnxNode node = builder->nodes.items[i];
        bool needed = false;
        for (size_t k = 0; k < node.proto->n_output; k++)
            needed |= is_among(used, node.proto->output[k]);
        if (needed) builder->nodes.items[builder->nodes.count++] = node;
    }
    for (int i = 0; i < weight_count; i++)
        if (is_among(used, builder->weights.items[i].name))
            builder->weights.items[builder->weights.count++] = builder->weights.items[i];
    return builder->nodes.count < node_count;
}

bool lower(Arena *arena, const OnnxExport *export, const OnnxGraph *model, GraphList builds,
           Builder *builder, Error *error) {
    const Graph *graph = model->graph;
    *builder = (Builder){arena,
                         builds,
                         export->opset ? export->opset : FIRST_OPSET,
                         .names = NEW_ARRAY(arena, const char *, graph->nodes.count),
                         {arena}};
    for (int i = 0; i < graph->nodes.count && builder->opset < ANTIALIAS_OPSET; i++)
        if (graph->nodes.items[i]->op == &op_frame) builder->opset = ANTIALIAS_OPSET;
    if (!check_port_names(arena, model, error) ||
        !lower_nodes(builder, model, export->half_weights, error))
        return false;
    for (int i = 0; i < model->outputs.count; i++)
        name_output(builder, model, model->outputs.items[i]);
    while (drop_unused(builder, model)) {
    }
    return true;
}
