// Assembles the protobuf messages of a model, and streams them to a file.
#include "core/onnx/writer.h"

#include "core/base/file.h"
#include "core/base/log.h"

#include <math.h>

enum {
    IR_VERSION = 8,
    SMALLEST_EXTERNAL = 1024, // smaller tensors, shapes among them, stay in the model
    EXTERNAL_ALIGNMENT = 4096,
    LARGEST_INLINE = INT32_MAX - (16 << 20), // protobuf's limit, less room for the nodes
};

#define NEW_MESSAGE(arena, Type, INIT) ((Type *)arena_copy(arena, &(Type)INIT, sizeof(Type)))

typedef struct {
    Arena *arena;
    Device *device;
    AtomicFile *side; // NULL if the weights go in the model
    int64_t side_size;
    Error *error;
} Writer;

static Onnx__StringStringEntryProto *new_entry(Arena *arena, const char *key, const char *value) {
    Onnx__StringStringEntryProto *entry =
        NEW_MESSAGE(arena, Onnx__StringStringEntryProto, ONNX__STRING_STRING_ENTRY_PROTO__INIT);
    entry->key = (char *)key;
    entry->value = (char *)value;
    return entry;
}

static Onnx__TensorShapeProto *new_shape(Arena *arena, const Declaration *declaration) {
    Onnx__TensorShapeProto *shape =
        NEW_MESSAGE(arena, Onnx__TensorShapeProto, ONNX__TENSOR_SHAPE_PROTO__INIT);
    shape->n_dim = (size_t)declaration->type.shape.rank;
    shape->dim = NEW_ARRAY(arena, Onnx__TensorShapeProto__Dimension *, shape->n_dim);
    for (size_t axis = 0; axis < shape->n_dim; axis++) {
        Onnx__TensorShapeProto__Dimension *dim = shape->dim[axis] = NEW_MESSAGE(
            arena, Onnx__TensorShapeProto__Dimension, ONNX__TENSOR_SHAPE_PROTO__DIMENSION__INIT);
        if (declaration->dim_names[axis]) {
            dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            dim->dim_param = (char *)declaration->dim_names[axis];
        } else {
            dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            dim->dim_value = declaration->type.shape.dims[axis];
        }
    }
    return shape;
}

static Onnx__ValueInfoProto **new_value_infos(Arena *arena, DeclarationList declarations) {
    Onnx__ValueInfoProto **infos = NEW_ARRAY(arena, Onnx__ValueInfoProto *, declarations.count);
    for (int i = 0; i < declarations.count; i++) {
        Onnx__TypeProto__Tensor *tensor =
            NEW_MESSAGE(arena, Onnx__TypeProto__Tensor, ONNX__TYPE_PROTO__TENSOR__INIT);
        tensor->has_elem_type = true;
        tensor->elem_type = declarations.items[i].is_text
                                ? ONNX__TENSOR_PROTO__DATA_TYPE__STRING
                                : element_type(declarations.items[i].type.dtype);
        tensor->shape = new_shape(arena, &declarations.items[i]);
        infos[i] = NEW_MESSAGE(arena, Onnx__ValueInfoProto, ONNX__VALUE_INFO_PROTO__INIT);
        infos[i]->name = (char *)declarations.items[i].name;
        infos[i]->type = NEW_MESSAGE(arena, Onnx__TypeProto, ONNX__TYPE_PROTO__INIT);
        infos[i]->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
        infos[i]->type->tensor_type = tensor;
    }
    return infos;
}

static int64_t bytes_in_file(const OnnxWeight *weight) {
    return array_bytes((Array){dtype_in_file(weight->array.dtype), weight->array.shape});
}

// The weight's elements as the file has them.
static void *fetch(Writer *writer, Arena *arena, const OnnxWeight *weight) {
    Array array = weight->array;
    if (!weight->variable) return array.data;
    if (!device_fetch(writer->device, arena, weight->variable, &array, writer->error)) return NULL;
    int64_t count = shape_count(array.shape);
    for (int64_t i = 0; array.dtype == DTYPE_F32 && i < count; i++) {
        if (isfinite(((const float *)array.data)[i])) continue;
        fail(writer->error, ERROR_RUN, "the weight %s holds a NaN or an infinity", weight->name);
        error_hint(writer->error, "export an earlier checkpoint");
        return NULL;
    }
    if (array.dtype == dtype_in_file(array.dtype)) return array.data;
    Array wide = array_new(arena, dtype_in_file(array.dtype), array.shape);
    dtype_convert(wide.data, wide.dtype, array.data, array.dtype, count);
    return wide.data;
}

// One weight is in memory at a time. Each starts on a page, so that readers can map it.
static bool store_outside(Writer *writer, const OnnxWeight *weight, Onnx__TensorProto *tensor) {
    static const char zeros[EXTERNAL_ALIGNMENT];
    Arena *arena = writer->arena, *scratch = arena_new();
    int64_t offset = round_up(writer->side_size, EXTERNAL_ALIGNMENT), size = bytes_in_file(weight);
    const void *data = fetch(writer, scratch, weight);
    bool written =
        data &&
        atomic_write(writer->side, zeros, (size_t)(offset - writer->side_size), writer->error) &&
        atomic_write(writer->side, data, (size_t)size, writer->error);
    arena_free(scratch);
    writer->side_size = offset + size;

    Onnx__StringStringEntryProto *entries[] = {
        new_entry(arena, "location", path_name(writer->side->path)),
        new_entry(arena, "offset", str_format(arena, "%lld", (long long)offset)),
        new_entry(arena, "length", str_format(arena, "%lld", (long long)size)),
    };
    tensor->n_external_data = COUNT_OF(entries);
    tensor->external_data = arena_copy(arena, entries, sizeof entries);
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    return written;
}

static Onnx__TensorProto *new_initializer(Writer *writer, const OnnxWeight *weight) {
    Onnx__TensorProto *tensor =
        NEW_MESSAGE(writer->arena, Onnx__TensorProto, ONNX__TENSOR_PROTO__INIT);
    tensor->name = (char *)weight->name;
    tensor->n_dims = (size_t)weight->array.shape.rank;
    tensor->dims = (int64_t *)weight->array.shape.dims;
    tensor->has_data_type = true;
    tensor->data_type = element_type(weight->array.dtype);
    if (writer->side && bytes_in_file(weight) >= SMALLEST_EXTERNAL)
        return store_outside(writer, weight, tensor) ? tensor : NULL;
    tensor->has_raw_data = true;
    tensor->raw_data.len = (size_t)bytes_in_file(weight);
    tensor->raw_data.data = fetch(writer, writer->arena, weight);
    return tensor->raw_data.data ? tensor : NULL;
}

static bool fill_graph(Writer *writer, const Builder *lowered, Onnx__GraphProto *graph) {
    graph->n_node = (size_t)lowered->nodes.count;
    graph->node = NEW_ARRAY(writer->arena, Onnx__NodeProto *, graph->n_node);
    for (size_t i = 0; i < graph->n_node; i++)
        graph->node[i] = lowered->nodes.items[i].proto;
    graph->n_initializer = (size_t)lowered->weights.count;
    graph->initializer = NEW_ARRAY(writer->arena, Onnx__TensorProto *, graph->n_initializer);
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (!(graph->initializer[i] = new_initializer(writer, &lowered->weights.items[i])))
            return false;
    return true;
}

// Gathers protobuf's many small pieces, and passes large ones straight on.
typedef struct {
    ProtobufCBuffer base;
    AtomicFile *file;
    Text pending;
    Error *error;
} Sink;

static bool flush(Sink *sink) {
    size_t length = sink->pending.length;
    sink->pending.length = 0;
    return !failed(sink->error) &&
           atomic_write(sink->file, sink->pending.data, length, sink->error);
}

static void sink_append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data) {
    Sink *sink = (Sink *)buffer;
    if (size < 64 << 10) {
        if (size) text_append_n(&sink->pending, (const char *)data, size);
    } else if (flush(sink)) {
        atomic_write(sink->file, data, size, sink->error);
    }
}

static bool write_model(const OnnxExport *export, int version, Onnx__GraphProto *graph,
                        Sink *sink) {
    Arena *arena = sink->pending.arena;
    Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT;
    opset.domain = "";
    opset.has_version = true;
    opset.version = version;
    Onnx__OperatorSetIdProto classic = opset, *opsets[] = {&opset, &classic};
    classic.domain = ML_DOMAIN;
    classic.version = ML_OPSET;
    Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.n_opset_import = 1;
    for (size_t i = 0; i < graph->n_node; i++)
        if (graph->node[i]->domain) model.n_opset_import = 2;
    model.opset_import = opsets;
    model.producer_name = "kiln";
    model.producer_version = KILN_VERSION;
    model.graph = graph;
    model.n_metadata_props = (size_t) export->metadata.count;
    model.metadata_props = NEW_ARRAY(arena, Onnx__StringStringEntryProto *, model.n_metadata_props);
    for (int i = 0; i < export->metadata.count; i++)
        model.metadata_props[i] =
            new_entry(arena, export->metadata.items[i].key, export->metadata.items[i].value);
    onnx__model_proto__pack_to_buffer(&model, &sink->base);
    return flush(sink);
}

bool onnx_write(const OnnxExport *export, const Builder *lowered, DeclarationList inputs,
                DeclarationList outputs, const char *path, Error *error) {
    Arena *arena = lowered->arena;
    Writer writer = {arena, export->device, .error = error};
    Sink sink = {{sink_append}, atomic_open(arena, path, error), {.arena = arena}, error};
    if (!sink.file) return false;
    int64_t total = 0;
    for (int i = 0; i < lowered->weights.count; i++)
        total += bytes_in_file(&lowered->weights.items[i]);
    if (total > (export->largest_file ? export->largest_file : LARGEST_INLINE) &&
        !(writer.side = atomic_open(arena, str_format(arena, "%s.data", path), error)))
        return false;

    Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
    graph.name = (char *)(export->name && *export->name ? export->name : "model");
    graph.n_input = (size_t)inputs.count;
    graph.input = new_value_infos(arena, inputs);
    graph.n_output = (size_t)outputs.count;
    graph.output = new_value_infos(arena, outputs);
    if (!fill_graph(&writer, lowered, &graph) ||
        !write_model(export, lowered->opset, &graph, &sink))
        return false;
    if ((writer.side && !atomic_commit(writer.side, error)) || !atomic_commit(sink.file, error))
        return false;
    if (writer.side)
        log_info(
            "the weights (%s) are too large for one ONNX file, and are in %s: keep it beside %s",
            bytes_text(total).text, writer.side->path, path_name(path));
    return true;
}
