// Follows names back through an ONNX graph. Its nodes are in order, as the format demands.
#include "core/onnx/subgraph.h"

#include "core/base/byte_map.h"
#include "core/base/utf8.h"

// The branches or the body that an attribute holds.
#define FOR_INNER_GRAPH(inner, node)                                    \
    for (size_t a_ = 0; a_ < (node)->n_attribute; a_++)                 \
        for (Onnx__GraphProto *inner = (node)->attribute[a_]->g; inner; \
             inner = NULL) // NOLINT(bugprone-macro-parentheses)

static void add(ByteMap *names, const char *name) {
    if (name && *name) byte_map_add(names, bytes_of_text(name), 0);
}

static bool has(const ByteMap *names, const char *name) {
    return name && byte_map_find(names, bytes_of_text(name));
}

static ByteMap weight_names(Arena *arena, const Onnx__GraphProto *graph) {
    ByteMap names = {arena};
    for (size_t i = 0; i < graph->n_initializer; i++)
        add(&names, graph->initializer[i]->name);
    return names;
}

StringList subgraph_tensors(Arena *arena, const Onnx__GraphProto *graph) {
    ByteMap weights = weight_names(arena, graph);
    StringList names = {0};
    for (size_t i = 0; i < graph->n_input; i++)
        if (graph->input[i]->name && !has(&weights, graph->input[i]->name))
            PUSH(arena, &names, graph->input[i]->name);
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t k = 0; k < graph->node[i]->n_output; k++)
            if (*graph->node[i]->output[k]) PUSH(arena, &names, graph->node[i]->output[k]);
    return names;
}

static void add_all_reads(ByteMap *names, const Onnx__GraphProto *graph);

static void add_reads(ByteMap *names, const Onnx__NodeProto *node) {
    for (size_t k = 0; k < node->n_input; k++)
        add(names, node->input[k]);
    FOR_INNER_GRAPH(inner, node) {
        add_all_reads(names, inner);
    }
}

static void add_all_reads(ByteMap *names, const Onnx__GraphProto *graph) {
    for (size_t i = 0; i < graph->n_node; i++)
        add_reads(names, graph->node[i]);
    for (size_t i = 0; i < graph->n_output; i++)
        add(names, graph->output[i]->name);
}

bool subgraph_reads(Arena *arena, const Onnx__GraphProto *graph, const char *name) {
    ByteMap names = {arena};
    add_all_reads(&names, graph);
    return has(&names, name);
}

static Onnx__ValueInfoProto *copy_info(Arena *arena, const Onnx__GraphProto *graph,
                                       const char *name) {
    Onnx__ValueInfoProto *copy =
        NEW_MESSAGE(arena, Onnx__ValueInfoProto, ONNX__VALUE_INFO_PROTO__INIT);
    Onnx__ValueInfoProto **lists[] = {graph->value_info, graph->input, graph->output};
    size_t counts[] = {graph->n_value_info, graph->n_input, graph->n_output};
    for (int l = 0; l < COUNT_OF(lists); l++)
        for (size_t i = 0; i < counts[l]; i++)
            if (lists[l][i]->name && str_equal(lists[l][i]->name, name))
                copy->type = lists[l][i]->type;
    copy->name = (char *)name;
    return copy;
}

// A node with several results may give one of the part's inputs too, which then goes unused.
static Onnx__NodeProto *copy_node(Arena *arena, const Onnx__NodeProto *node, StringList inputs) {
    Onnx__NodeProto *copy = arena_copy(arena, node, sizeof *node);
    copy->input = arena_copy(arena, node->input, node->n_input * sizeof(char *));
    copy->output = arena_copy(arena, node->output, node->n_output * sizeof(char *));
    for (size_t k = 0; k < copy->n_output; k++)
        if (strings_contain(inputs, copy->output[k]))
            copy->output[k] = str_format(arena, "%s/unused", copy->output[k]);
    return copy;
}

static void keep_nodes(Arena *arena, const Onnx__GraphProto *graph, StringList inputs,
                       ByteMap *needed, Onnx__GraphProto *part) {
    part->node = NEW_ARRAY(arena, Onnx__NodeProto *, graph->n_node) + graph->n_node;
    for (size_t i = graph->n_node; i-- > 0;) {
        const Onnx__NodeProto *node = graph->node[i];
        bool is_needed = false;
        for (size_t k = 0; k < node->n_output; k++)
            is_needed |= has(needed, node->output[k]) && !strings_contain(inputs, node->output[k]);
        if (!is_needed) continue;
        add_reads(needed, node);
        *--part->node = copy_node(arena, node, inputs);
        part->n_node++;
    }
}

static void keep_weights(Arena *arena, const Onnx__GraphProto *graph, const ByteMap *needed,
                         Onnx__GraphProto *part) {
    part->initializer = NEW_ARRAY(arena, Onnx__TensorProto *, graph->n_initializer);
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (has(needed, graph->initializer[i]->name))
            part->initializer[part->n_initializer++] = graph->initializer[i];
    part->sparse_initializer =
        NEW_ARRAY(arena, Onnx__SparseTensorProto *, graph->n_sparse_initializer);
    for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
        Onnx__SparseTensorProto *sparse = graph->sparse_initializer[i];
        if (sparse->values && has(needed, sparse->values->name))
            part->sparse_initializer[part->n_sparse_initializer++] = sparse;
    }
}

Onnx__GraphProto *subgraph_between(Arena *arena, const Onnx__GraphProto *graph, StringList inputs,
                                   StringList outputs) {
    Onnx__GraphProto *part = NEW_MESSAGE(arena, Onnx__GraphProto, ONNX__GRAPH_PROTO__INIT);
    part->name = graph->name;
    part->output = NEW_ARRAY(arena, Onnx__ValueInfoProto *, outputs.count);
    ByteMap needed = {arena}, weights = weight_names(arena, graph);
    for (int i = 0; i < outputs.count; i++) {
        add(&needed, outputs.items[i]);
        part->output[part->n_output++] = copy_info(arena, graph, outputs.items[i]);
    }
    keep_nodes(arena, graph, inputs, &needed, part);
    keep_weights(arena, graph, &needed, part);
    part->input = NEW_ARRAY(arena, Onnx__ValueInfoProto *, (size_t)inputs.count + graph->n_input);
    for (int i = 0; i < inputs.count; i++)
        part->input[part->n_input++] = copy_info(arena, graph, inputs.items[i]);
    for (size_t i = 0; i < graph->n_input; i++) {
        const char *name = graph->input[i]->name;
        if (has(&needed, name) && !has(&weights, name) && !strings_contain(inputs, name))
            part->input[part->n_input++] = copy_info(arena, graph, name);
    }
    return part;
}

static void rename_ports(Onnx__ValueInfoProto **ports, size_t count, const char *from,
                         const char *to) {
    for (size_t i = 0; i < count; i++)
        if (ports[i]->name) rename_among(&ports[i]->name, 1, from, to);
}

void subgraph_rename(Onnx__GraphProto *graph, const char *from, const char *to) {
    rename_ports(graph->input, graph->n_input, from, to);
    rename_ports(graph->output, graph->n_output, from, to);
    for (size_t i = 0; i < graph->n_node; i++) {
        Onnx__NodeProto *node = graph->node[i];
        rename_among(node->input, node->n_input, from, to);
        rename_among(node->output, node->n_output, from, to);
        FOR_INNER_GRAPH(inner, node) {
            subgraph_rename(inner, from, to);
        }
    }
}

static bool own_tensor(Arena *arena, const OnnxFile *file, Onnx__TensorProto **tensor,
                       Error *error) {
    if (!*tensor) return true;
    Onnx__TensorProto *copy = arena_copy(arena, *tensor, sizeof **tensor);
    Bytes bytes;
    if (copy->has_raw_data || copy->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL) {
        if (!onnx_tensor_bytes(file, *tensor, &bytes, error)) return false;
        copy->raw_data = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
        copy->has_raw_data = true;
        copy->has_data_location = false;
        copy->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__DEFAULT;
        copy->n_external_data = 0;
    }
    *tensor = copy;
    return true;
}

bool subgraph_own_weights(Arena *arena, const OnnxFile *file, Onnx__GraphProto *graph,
                          Error *error) {
    for (size_t i = 0; i < graph->n_initializer && !failed(error); i++)
        own_tensor(arena, file, &graph->initializer[i], error);
    for (size_t i = 0; i < graph->n_node && !failed(error); i++) {
        const Onnx__NodeProto *node = graph->node[i];
        for (size_t a = 0; a < node->n_attribute; a++)
            own_tensor(arena, file, &node->attribute[a]->t, error);
        FOR_INNER_GRAPH(inner, node) {
            subgraph_own_weights(arena, file, inner, error);
        }
    }
    return !failed(error);
}
