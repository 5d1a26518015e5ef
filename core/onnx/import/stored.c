// Tells weights from constants by their names and their readers.
#include "core/onnx/import/stored.h"

#include "core/base/utf8.h"

#include <fnmatch.h>
#include <math.h>

#define LEFT_OUT "its elements are in the checkpoint"

static bool matches(const char *pattern, const char *text) {
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static const struct {
    const char *ops;
    size_t input;
    const char *name;
    VariableRole role;
} slots[] = {
    {"@(Conv|ConvTranspose|Gemm|MatMul|PRelu|@(Batch|Layer|Group)Normalization)", 1, "weight",
     VARIABLE_PARAMETER},
    {"@(Conv|ConvTranspose|Gemm|@(Batch|Layer|Group)Normalization)", 2, "bias", VARIABLE_PARAMETER},
    {"BatchNormalization", 3, "running_mean", VARIABLE_BUFFER},
    {"BatchNormalization", 4, "running_var", VARIABLE_BUFFER},
    {"@(LSTM|GRU|RNN)", 1, "weight_ih", VARIABLE_PARAMETER},
    {"@(LSTM|GRU|RNN)", 2, "weight_hh", VARIABLE_PARAMETER},
    {"@(LSTM|GRU|RNN)", 3, "bias", VARIABLE_PARAMETER},
};

static bool is_made_up(const char *key) {
    return matches("@(onnx::*|val_+([0-9])|_v_+([0-9])|+([0-9])|/*|const_*)", key);
}

const char *node_module(Arena *arena, const Onnx__NodeProto *node) {
    if (!node->name || *node->name != '/') return NULL;
    // In "/layer1/layer1.0/conv1/Conv", an item of a list repeats the list's name.
    Text path = {arena};
    const char *before = "";
    size_t before_length = 0;
    for (const char *part = node->name + 1, *end; (end = strchr(part, '/')); part = end + 1) {
        bool repeats = before_length && strncmp(part, before, before_length) == 0 &&
                       part[before_length] == '.';
        const char *own = repeats ? part + before_length + 1 : part;
        text_printf(&path, "%s%.*s", path.length ? "." : "", (int)(end - own), own);
        before = part;
        before_length = (size_t)(end - part);
    }
    return path.length ? path.data : NULL;
}

const StoredTensor *stored_get(const StoredTensors *stored, const char *key) {
    const MapEntry *entry = byte_map_find(&stored->indices, bytes_of_text(key));
    return entry ? &stored->tensors.items[entry->value] : NULL;
}

static void add(Arena *arena, StoredTensors *stored, const char *key,
                const Onnx__TensorProto *proto) {
    byte_map_add(&stored->indices, bytes_of_text(key), stored->tensors.count);
    PUSH(arena, &stored->tensors, (StoredTensor){key, proto, {key, .role = VARIABLE_LITERAL}});
}

bool lacks_elements(const Onnx__TensorProto *tensor) {
    return tensor->doc_string && str_equal(tensor->doc_string, LEFT_OUT);
}

// A few numbers are more likely a normalisation's, and huge ones or a matrix of 0 and 1 a mask.
static bool looks_learned(const OnnxFile *file, const StoredTensor *tensor) {
    Array array;
    if (is_made_up(tensor->key)) return false;
    if (matches("*@(weight|bias)", tensor->key) && tensor->proto->n_dims == 1) return true;
    if (!onnx_tensor_array(file, tensor->proto, true, &array, &(Error){0})) return false;
    int64_t count = shape_count(array.shape), ones = 0, zeros = 0;
    for (int64_t i = 0; i < min_i64(count, 1 << 16); i++) {
        double value = array_get(array, i);
        if (!(fabs(value) < 1e4)) return false;
        ones += value == 1;
        zeros += value == 0;
    }
    return count > 4 && !(ones && zeros && ones + zeros == min_i64(count, 1 << 16));
}

static void note_reader(Arena *arena, const OnnxFile *file, const Onnx__NodeProto *node,
                        size_t input, StoredTensor *tensor) {
    const char *op = node->op_type;
    Variable *own = &tensor->declaration;
    DType dtype = onnx_dtype(tensor->proto->data_type);
    if (dtype == DTYPE_COUNT || !dtype_is_float(dtype) || !tensor->proto->n_dims ||
        *tensor->key == '/')
        return;
    for (int i = 0; i < COUNT_OF(slots); i++) {
        if (slots[i].input != input || !matches(slots[i].ops, op)) continue;
        const char *module = is_made_up(tensor->key) ? node_module(arena, node) : NULL;
        bool is_matrix = input == 1 && tensor->proto->n_dims == 2;
        *own = (Variable){module ? str_format(arena, "%s.%s", module, slots[i].name) : tensor->key,
                          .role = slots[i].role, .is_filter = input == 1 && matches("Conv*", op),
                          .is_hidden_matrix = is_matrix,
                          .inputs_first = is_matrix && str_equal(op, "MatMul")};
    }
    bool computes =
        matches("@(Add|Sub|Mul|Div|Concat|MatMul|Gemm|Einsum|InstanceNormalization)", op) ||
        (!input && matches("@(Gather|Expand|Tile|Slice|Split|Transpose|Reshape|"
                           "Squeeze|Unsqueeze|Cast|Exp|Resize)",
                           op));
    if (own->role == VARIABLE_LITERAL && computes &&
        (lacks_elements(tensor->proto) || looks_learned(file, tensor)))
        own->role = VARIABLE_PARAMETER;
}

// A module that is called twice, or has two products, would give two weights one name.
static void make_names_differ(Arena *arena, StoredTensors *stored) {
    ByteMap taken = {arena};
    for (int i = 0; i < stored->tensors.count; i++) {
        StoredTensor *tensor = &stored->tensors.items[i];
        const char *name = tensor->declaration.name;
        if (name == tensor->key) continue;
        int64_t earlier = byte_map_add(&taken, bytes_of_text(name), 0)->value++;
        if (earlier || stored_get(stored, name))
            tensor->declaration.name = str_format(arena, "%s_%lld", name, (long long)earlier + 1);
    }
}

StoredTensors stored_find(Arena *arena, const OnnxFile *file) {
    const Onnx__GraphProto *graph = file->proto->graph;
    StoredTensors stored = {.indices = {arena}};
    for (size_t i = 0; i < graph->n_initializer; i++)
        add(arena, &stored, graph->initializer[i]->name, graph->initializer[i]);
    for (size_t i = 0; i < graph->n_node; i++) {
        const Onnx__NodeProto *node = graph->node[i];
        for (size_t k = 0; k < node->n_input; k++) {
            StoredTensor *tensor = (StoredTensor *)stored_get(&stored, node->input[k]);
            if (tensor && str_equal(node->op_type, "Identity") && node->n_output == 1)
                add(arena, &stored, node->output[0], tensor->proto);
            else if (tensor)
                note_reader(arena, file, node, k, tensor);
        }
    }
    make_names_differ(arena, &stored);
    return stored;
}

// Elements may go only if no one reads them as a constant.
static bool *find_dispensable(Arena *arena, const OnnxFile *file) {
    const Onnx__GraphProto *graph = file->proto->graph;
    StoredTensors stored = stored_find(arena, file);
    bool *is_dispensable = NEW_ARRAY(arena, bool, graph->n_initializer);
    for (size_t i = 0; i < graph->n_initializer; i++)
        is_dispensable[i] = stored.tensors.items[i].declaration.role != VARIABLE_LITERAL;
    for (int i = (int)graph->n_initializer; i < stored.tensors.count; i++) {
        const StoredTensor *twin = &stored.tensors.items[i];
        is_dispensable[stored_get(&stored, twin->proto->name) - stored.tensors.items] &=
            twin->declaration.role != VARIABLE_LITERAL;
    }
    return is_dispensable;
}

static Onnx__TensorProto *outline_tensor(Arena *arena, const OnnxFile *file,
                                         const Onnx__TensorProto *tensor, bool is_dispensable,
                                         Error *error) {
    Onnx__TensorProto copy = ONNX__TENSOR_PROTO__INIT;
    if (is_dispensable) {
        copy.name = tensor->name;
        copy.n_dims = tensor->n_dims;
        copy.dims = tensor->dims;
        copy.has_data_type = true;
        copy.data_type = tensor->data_type;
        copy.doc_string = LEFT_OUT;
    } else {
        Bytes bytes = {0};
        onnx_tensor_bytes(file, tensor, &bytes, error);
        copy = *tensor;
        copy.has_raw_data = bytes.size;
        copy.raw_data = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
        copy.has_data_location = false;
        copy.n_external_data = 0;
    }
    return arena_copy(arena, &copy, sizeof copy);
}

bool onnx_outline(Arena *arena, const OnnxFile *file, Bytes *outline, Error *error) {
    Arena *scratch = arena_new();
    Onnx__ModelProto model = *file->proto;
    Onnx__GraphProto graph = *model.graph;
    const bool *is_dispensable = find_dispensable(scratch, file);
    graph.initializer = NEW_ARRAY(scratch, Onnx__TensorProto *, graph.n_initializer);
    for (size_t i = 0; i < graph.n_initializer; i++)
        graph.initializer[i] =
            outline_tensor(scratch, file, model.graph->initializer[i], is_dispensable[i], error);
    // Nodes come with the exporter's stack traces.
    graph.node = NEW_ARRAY(scratch, Onnx__NodeProto *, graph.n_node);
    for (size_t i = 0; i < graph.n_node; i++) {
        graph.node[i] = arena_copy(scratch, model.graph->node[i], sizeof **graph.node);
        graph.node[i]->doc_string = NULL;
        graph.node[i]->base.n_unknown_fields = 0;
    }
    graph.n_value_info = graph.base.n_unknown_fields = 0;
    model.graph = &graph;
    model.n_metadata_props = 0;
    size_t size = onnx__model_proto__get_packed_size(&model);
    uint8_t *bytes = arena_alloc(arena, size);
    *outline = (Bytes){bytes, onnx__model_proto__pack(&model, bytes)};
    arena_free(scratch);
    return !failed(error);
}
