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
    {"@(LSTM|GRU)", 1, "weight_ih", VARIABLE_PARAMETER},
    {"@(LSTM|GRU)", 2, "weight_hh", VARIABLE_PARAMETER},
    {"@(LSTM|GRU)", 3, "bias", VARIABLE_PARAMETER},
};

static bool is_made_up(const char *key) {
    return matches("@(onnx::*|val_+([0-9])|_v_+([0-9])|+([0-9])|/*|const_*)", key);
}

// One of a node's metadata, which are newer than the protobuf schema. NULL if it has none.
static ProtobufCMessageUnknownField *scopes_of(const Onnx__NodeProto *node) {
    static const char key[] = "pkg.torch.onnx.name_scopes";
    for (unsigned i = 0; i < node->base.n_unknown_fields; i++) {
        ProtobufCMessageUnknownField *field = &node->base.unknown_fields[i];
        if (memmem(field->data, field->len, key, strlen(key))) return field;
    }
    return NULL;
}

// In "['', 'layer1', 'layer1.0', 'conv2d_3']", the last is the op's own.
static const char *innermost_scope(Arena *arena, const ProtobufCMessageUnknownField *scopes) {
    const uint8_t *quotes[4], *end = scopes->data + scopes->len;
    for (int i = 0; i < COUNT_OF(quotes); i++)
        if (!(end = quotes[i] = memrchr(scopes->data, '\'', (size_t)(end - scopes->data))))
            return NULL;
    size_t length = (size_t)(quotes[2] - quotes[3] - 1);
    return length ? str_copy_n(arena, (const char *)quotes[3] + 1, length) : NULL;
}

const char *node_module(Arena *arena, const Onnx__NodeProto *node) {
    if (scopes_of(node)) return innermost_scope(arena, scopes_of(node));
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
    // What the tracing exporter stores under such a name, it has folded from a parameter.
    if (is_made_up(tensor->key) && !str_starts_with(tensor->key, "onnx::")) return false;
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

static void make_weight(Arena *arena, const Onnx__NodeProto *node, const char *name,
                        VariableRole role, StoredTensor *tensor) {
    const char *module = is_made_up(tensor->key) ? node_module(arena, node) : NULL;
    tensor->declaration.name = module ? str_format(arena, "%s.%s", module, name) : tensor->key;
    tensor->declaration.role = role;
    tensor->is_guess = false;
}

static bool holds_floats(const StoredTensor *tensor) {
    DType dtype = onnx_dtype(tensor->proto->data_type);
    return dtype != DTYPE_COUNT && dtype_is_float(dtype) && tensor->proto->n_dims &&
           *tensor->key != '/';
}

static void note_reader(Arena *arena, const OnnxFile *file, const Onnx__NodeProto *node,
                        size_t input, StoredTensor *tensor) {
    const char *op = node->op_type;
    Variable *own = &tensor->declaration;
    for (int i = 0; i < COUNT_OF(slots); i++) {
        if (slots[i].input != input || !matches(slots[i].ops, op)) continue;
        make_weight(arena, node, slots[i].name, slots[i].role, tensor);
        own->is_filter = input == 1 && matches("Conv*", op);
        own->is_hidden_matrix = input == 1 && tensor->proto->n_dims == 2;
        bool is_by_input = own->is_hidden_matrix && str_equal(op, "MatMul");
        tensor->is_transposed = is_by_input && is_made_up(tensor->key);
        own->inputs_first = is_by_input && !tensor->is_transposed;
    }
    bool computes =
        matches("@(Add|Sub|Mul|Div|Concat|MatMul|Gemm|Einsum|InstanceNormalization)", op) ||
        (!input && matches("@(Gather|Expand|Tile|Slice|Split|Transpose|Reshape|"
                           "Squeeze|Unsqueeze|Cast|Exp|Resize)",
                           op));
    if (own->role == VARIABLE_LITERAL && computes &&
        (lacks_elements(tensor->proto) || looks_learned(file, tensor))) {
        own->role = VARIABLE_PARAMETER;
        tensor->is_guess =
            !is_made_up(tensor->key) && !matches("*@(weight|bias)*([!.])", tensor->key);
    }
}

// PyTorch writes a group norm as these ops in turn, and folds its weight and bias. `stages` has,
// for each tensor of such a chain, how many are behind it.
static void follow_group_norm(Arena *arena, const Onnx__NodeProto *node, StoredTensors *stored,
                              ByteMap *stages) {
    static const char *const chain[] = {"InstanceNormalization", "Reshape", "Mul", "Add"};
    if (node->n_input < 2 || !node->n_output) return;
    const MapEntry *entry = byte_map_find(stages, bytes_of_text(node->input[0]));
    int stage = entry ? (int)entry->value : 0;
    if (stage == COUNT_OF(chain) || !str_equal(node->op_type, chain[stage])) return;
    byte_map_add(stages, bytes_of_text(node->output[0]), stage + 1);
    StoredTensor *tensor = stage > 1 ? (StoredTensor *)stored_get(stored, node->input[1]) : NULL;
    if (tensor && holds_floats(tensor))
        make_weight(arena, node, stage == 2 ? "weight" : "bias", VARIABLE_PARAMETER, tensor);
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
    ByteMap stages = {arena};
    for (size_t i = 0; i < graph->n_initializer; i++)
        add(arena, &stored, graph->initializer[i]->name, graph->initializer[i]);
    for (size_t i = 0; i < graph->n_node; i++) {
        const Onnx__NodeProto *node = graph->node[i];
        for (size_t k = 0; k < node->n_input; k++) {
            StoredTensor *tensor = (StoredTensor *)stored_get(&stored, node->input[k]);
            if (tensor && str_equal(node->op_type, "Identity") && node->n_output == 1)
                add(arena, &stored, node->output[0], tensor->proto);
            else if (tensor && holds_floats(tensor))
                note_reader(arena, file, node, k, tensor);
        }
        follow_group_norm(arena, node, &stored, &stages);
    }
    make_names_differ(arena, &stored);
    return stored;
}

int stored_count_folded(const StoredTensors *stored) {
    int count = 0;
    for (int i = 0; i < stored->tensors.count; i++) {
        const StoredTensor *tensor = &stored->tensors.items[i];
        count += tensor->declaration.role != VARIABLE_LITERAL && is_made_up(tensor->key);
    }
    return count;
}

bool stored_is_named_constant(const StoredTensor *tensor) {
    DType dtype = onnx_dtype(tensor->proto->data_type);
    return tensor->declaration.role == VARIABLE_LITERAL && dtype != DTYPE_COUNT &&
           dtype_is_float(dtype) && !is_made_up(tensor->key);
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
        graph.node[i]->base.unknown_fields = scopes_of(graph.node[i]);
        graph.node[i]->base.n_unknown_fields = graph.node[i]->base.unknown_fields != NULL;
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
