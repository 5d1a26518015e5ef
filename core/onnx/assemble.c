// Assembles the model's message, and fetches its weights as the file has them.
#include "core/onnx/assemble.h"

#include <math.h>

#define LARGEST_FLOAT16 65504.0F

typedef struct {
    Device *device;
    const OnnxWeight *weights;
} Weights;

static bool check_values(const OnnxWeight *weight, Array array, Error *error) {
    for (int64_t i = 0, count = shape_count(array.shape); i < count; i++) {
        float value = ((const float *)array.data)[i];
        if (!isfinite(value)) {
            fail(error, ERROR_RUN, "the weight %s holds a NaN or an infinity", weight->name);
            return error_hint(error, "export an earlier checkpoint");
        }
        if (weight->array.dtype == DTYPE_F16 && fabsf(value) > LARGEST_FLOAT16) {
            fail(error, ERROR_RUN, "the weight %s holds %g, which is too large for float16",
                 weight->name, value);
            return error_hint(error, "export it with export.weights_dtype=float32");
        }
    }
    return true;
}

static const void *fetch(const void *context, size_t index, Arena *arena, Error *error) {
    const Weights *all = context;
    const OnnxWeight *weight = &all->weights[index];
    Variable *variable = weight->variable;
    if (!variable) return weight->array.data;
    DType stored = dtype_in_file(weight->array.dtype);
    Arena *scratch = stored == variable->dtype ? NULL : arena_new();
    Array array;
    bool is_sound = device_fetch(all->device, scratch ? scratch : arena, variable, &array, error) &&
                    (array.dtype != DTYPE_F32 || check_values(weight, array, error));
    if (is_sound && scratch) {
        void *converted = array_new(arena, stored, array.shape).data;
        dtype_convert(converted, stored, array.data, array.dtype, shape_count(array.shape));
        array.data = converted;
    }
    arena_free(scratch);
    return is_sound ? array.data : NULL;
}

static Onnx__TensorProto *new_initializer(Arena *arena, const OnnxWeight *weight) {
    Array stored = {dtype_in_file(weight->array.dtype), weight->array.shape};
    Onnx__TensorProto *tensor = NEW_MESSAGE(arena, Onnx__TensorProto, ONNX__TENSOR_PROTO__INIT);
    tensor->name = (char *)weight->name;
    tensor->n_dims = (size_t)stored.shape.rank;
    tensor->dims = (int64_t *)weight->array.shape.dims;
    tensor->has_data_type = tensor->has_raw_data = true;
    tensor->data_type = element_type(stored.dtype);
    tensor->raw_data.len = (size_t)array_bytes(stored);
    return tensor;
}

static Onnx__ValueInfoProto **new_value_infos(Arena *arena, DeclarationList declarations) {
    Onnx__ValueInfoProto **infos = NEW_ARRAY(arena, Onnx__ValueInfoProto *, declarations.count);
    for (int i = 0; i < declarations.count; i++)
        infos[i] = new_value_info(arena, &declarations.items[i]);
    return infos;
}

static Onnx__GraphProto *new_graph(const Builder *lowered, DeclarationList inputs,
                                   DeclarationList outputs) {
    Arena *arena = lowered->arena;
    Onnx__GraphProto *graph = NEW_MESSAGE(arena, Onnx__GraphProto, ONNX__GRAPH_PROTO__INIT);
    graph->n_input = (size_t)inputs.count;
    graph->input = new_value_infos(arena, inputs);
    graph->n_output = (size_t)outputs.count;
    graph->output = new_value_infos(arena, outputs);
    graph->n_node = (size_t)lowered->nodes.count;
    graph->node = NEW_ARRAY(arena, Onnx__NodeProto *, graph->n_node);
    for (size_t i = 0; i < graph->n_node; i++)
        graph->node[i] = lowered->nodes.items[i].proto;
    graph->n_initializer = (size_t)lowered->weights.count;
    graph->initializer = NEW_ARRAY(arena, Onnx__TensorProto *, graph->n_initializer);
    for (size_t i = 0; i < graph->n_initializer; i++)
        graph->initializer[i] = new_initializer(arena, &lowered->weights.items[i]);
    return graph;
}

static void add_opset(Arena *arena, Onnx__ModelProto *model, const char *domain, int version) {
    Onnx__OperatorSetIdProto *opset = model->opset_import[model->n_opset_import++] =
        NEW_MESSAGE(arena, Onnx__OperatorSetIdProto, ONNX__OPERATOR_SET_ID_PROTO__INIT);
    opset->domain = (char *)domain;
    opset->has_version = true;
    opset->version = version;
}

// The one that the opset was released with.
static int ir_version_of(int opset) {
    return opset >= 21 ? 10 : opset >= 19 ? 9 : 8;
}

OnnxContent assemble(const OnnxExport *export, const Builder *lowered, DeclarationList inputs,
                     DeclarationList outputs) {
    Arena *arena = lowered->arena;
    Onnx__ModelProto *model = NEW_MESSAGE(arena, Onnx__ModelProto, ONNX__MODEL_PROTO__INIT);
    model->has_ir_version = true;
    model->ir_version = ir_version_of(lowered->opset);
    model->producer_name = "kiln";
    model->producer_version = KILN_VERSION;
    model->graph = new_graph(lowered, inputs, outputs);
    model->graph->name = (char *)(export->name && *export->name ? export->name : "model");
    model->opset_import = NEW_ARRAY(arena, Onnx__OperatorSetIdProto *, 2);
    add_opset(arena, model, "", lowered->opset);
    for (int i = 0; i < lowered->nodes.count && model->n_opset_import == 1; i++)
        if (lowered->nodes.items[i].proto->domain) add_opset(arena, model, ML_DOMAIN, ML_OPSET);
    model->n_metadata_props = (size_t) export->metadata.count;
    model->metadata_props =
        NEW_ARRAY(arena, Onnx__StringStringEntryProto *, model->n_metadata_props);
    for (int i = 0; i < export->metadata.count; i++)
        model->metadata_props[i] =
            new_entry(arena, export->metadata.items[i].key, export->metadata.items[i].value);
    Weights weights = {export->device, lowered->weights.items};
    return (OnnxContent){model, fetch, arena_copy(arena, &weights, sizeof weights),
                         export->external_data};
}
