// Declares inputs and outputs, and finds those of a part of a graph.
#include "core/onnx/ports.h"

#include "core/graph/op_table.h"

Tensor onnx_input(OnnxGraph *model, const char *name, DType dtype, Shape shape, Init example) {
    Arena *arena = model->graph->arena;
    Variable *variable = NEW(arena, Variable);
    *variable = (Variable){str_copy(arena, name), dtype, shape, .init = example,
                           .key = str_hash(name) + (uint64_t)shape_count(shape)};
    Tensor value = k_read(model->graph, variable);
    PUSH(arena, &model->sources, variable);
    PUSH(arena, &model->inputs, (OnnxPort){variable->name, value});
    return value;
}

void onnx_output(OnnxGraph *model, const char *name, Tensor value) {
    Arena *arena = model->graph->arena;
    PUSH(arena, &model->outputs, (OnnxPort){str_copy(arena, name), value});
}

bool is_source(const OnnxGraph *model, Tensor node) {
    for (int i = 0; node->op == &op_read && i < model->sources.count; i++)
        if (model->sources.items[i] == ATTRIBUTES(node, Variable *)) return true;
    return false;
}

bool reads_values(Tensor node, int index) {
    const Op *op = node->op;
    if (!node->inputs[index] || op == &op_size || op == &op_iota_like) return false;
    return index == 0 || (op != &op_broadcast_like && op != &op_slice_like);
}

// By node id: whether its values depend on those of the model's inputs.
static bool *find_data(const OnnxGraph *model) {
    const Graph *graph = model->graph;
    bool *is_data = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
    for (int id = 0; id < graph->nodes.count; id++) {
        Tensor node = graph->nodes.items[id];
        is_data[id] = is_source(model, node);
        for (int i = 0; i < node->input_count; i++)
            is_data[id] |= reads_values(node, i) && is_data[node->inputs[i]->id];
    }
    return is_data;
}

static void add_cut_input(OnnxGraph *model, Tensor value) {
    for (int i = 0; i < model->inputs.count; i++)
        if (model->inputs.items[i].tensor == value) return;
    PUSH(model->graph->arena, &model->inputs, (OnnxPort){.tensor = value});
}

// What flows through the model comes before a time, a class or a skip connection.
static void name_cut_inputs(OnnxGraph *model) {
    OnnxGraph of_first = *model;
    of_first.sources.count = (int)min_i64(model->sources.count, 1);
    const bool *flows = find_data(&of_first);
    OnnxPort *ports = model->inputs.items;
    int leading = 0, latest = -1;
    for (int i = 0; i < model->inputs.count; i++) {
        int id = ports[i].tensor->id;
        if (!flows[id] || id < latest) continue;
        leading = i;
        latest = id;
    }
    for (int i = leading; i > 0; i--) {
        OnnxPort later = ports[i];
        ports[i] = ports[i - 1];
        ports[i - 1] = later;
    }
    for (int i = 0; i < model->inputs.count; i++)
        ports[i].name = i ? str_format(model->graph->arena, "input_%d", i) : "input";
}

void onnx_cut(OnnxGraph *model, int first_node) {
    Graph *graph = model->graph;
    if (failed(&graph->error)) return;
    const bool *is_data = find_data(model);
    bool *is_needed = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
    for (int i = 0; i < model->outputs.count; i++)
        is_needed[model->outputs.items[i].tensor->id] = true;
    for (int id = graph->nodes.count - 1; id >= first_node; id--) {
        Tensor node = graph->nodes.items[id];
        for (int i = 0; is_needed[id] && i < node->input_count; i++)
            if (reads_values(node, i)) is_needed[node->inputs[i]->id] = true;
    }
    model->inputs.count = 0;
    for (int id = first_node; id < graph->nodes.count; id++) {
        Tensor node = graph->nodes.items[id];
        for (int i = 0; is_needed[id] && i < node->input_count; i++)
            if (reads_values(node, i) && node->inputs[i]->id < first_node &&
                is_data[node->inputs[i]->id])
                add_cut_input(model, node->inputs[i]);
    }
    for (int i = 0; i < model->outputs.count; i++) {
        Tensor output = model->outputs.items[i].tensor;
        if (output->id < first_node) add_cut_input(model, output);
    }
    name_cut_inputs(model);
}

int *onnx_match_ports(Arena *arena, StringList ports, StringList entries) {
    enum { BY_NAME, BY_PLACE, ANY, RULE_COUNT };
    int *matches = NEW_ARRAY(arena, int, entries.count);
    bool *is_taken = NEW_ARRAY(arena, bool, ports.count);
    for (int i = 0; i < entries.count; i++)
        matches[i] = -1;
    for (int rule = 0; rule < RULE_COUNT; rule++)
        for (int i = 0; i < entries.count; i++)
            for (int port = 0; port < ports.count && matches[i] < 0; port++) {
                const char *name = entries.items[i];
                bool fits[] = {[BY_NAME] = name && str_equal(name, ports.items[port]),
                               [BY_PLACE] = port == i,
                               [ANY] = true};
                if (is_taken[port] || !fits[rule]) continue;
                matches[i] = port;
                is_taken[port] = true;
            }
    return matches;
}

static void write_ports(Arena *arena, OnnxPortList ports) {
    for (int i = 0; i < ports.count; i++) {
        Tensor value = ports.items[i].tensor;
        Variable *variable = NEW(arena, Variable);
        *variable = (Variable){ports.items[i].name, value->dtype, value->shape};
        k_write(variable, value);
    }
}

OnnxGraph ports_build(Arena *arena, const OnnxExport *export, const int64_t *sizes) {
    OnnxGraph model = {graph_new(arena)};
    export->build(export->context, &model, sizes);
    model.graph->writes.count = 0;
    write_ports(arena, model.outputs);
    write_ports(arena, model.inputs);
    return model;
}

static OnnxPortList written_from(const Graph *graph, int first, int count) {
    OnnxPortList ports = {0};
    for (int i = first; i < first + count && !failed(&graph->error); i++)
        PUSH(graph->arena, &ports,
             (OnnxPort){graph->writes.items[i].variable->name, graph->writes.items[i].value});
    return ports;
}

OnnxGraph ports_follow(OnnxGraph model, Graph *copy) {
    return (OnnxGraph){copy, written_from(copy, model.outputs.count, model.inputs.count),
                       written_from(copy, 0, model.outputs.count), model.sources};
}

Variable *port_variable(const OnnxGraph *model, bool is_input, int index) {
    return model->graph->writes.items[(is_input ? model->outputs.count : 0) + index].variable;
}
