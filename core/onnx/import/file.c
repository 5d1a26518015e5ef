// Unpacks a model within limits, and finds its tensors' data.
#include "core/onnx/import/file.h"

#include <limits.h>
#include <stdlib.h>

// Each `If` inside another takes three levels.
enum { MOST_DEPTH = 64, MOST_MESSAGES = 1 << 22 };

typedef struct SideFile SideFile;

struct SideFile {
    SideFile *next;
    const char *name;   // NULL in the list's head
    const char *folder; // in the head: where the others lie, if anywhere
    Bytes bytes;
};

static bool take_varint(Bytes *rest, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && rest->size; shift += 7) {
        uint8_t byte = *rest->data++;
        rest->size--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

// protobuf-c unpacks by recursion, and without limits. Returns what is wrong, or NULL.
static const char *survey(Bytes rest, const ProtobufCMessageDescriptor *type, int depth,
                          int64_t *messages) {
    static const char damaged[] = "is cut short, or is no ONNX model";
    if (depth > MOST_DEPTH) return "is nested more than 64 deep";
    if (++*messages > MOST_MESSAGES) return "has more than 4 million parts";
    while (rest.size) {
        uint64_t key, size = 0;
        if (!take_varint(&rest, &key)) return damaged;
        ProtobufCWireType wire = key & 7;
        if (wire == PROTOBUF_C_WIRE_TYPE_64BIT || wire == PROTOBUF_C_WIRE_TYPE_32BIT)
            size = wire == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4;
        else if (wire > PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED || !take_varint(&rest, &size))
            return damaged;
        if (wire == PROTOBUF_C_WIRE_TYPE_VARINT) continue;
        if (size > rest.size) return damaged;
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)(key >> 3));
        const char *fault =
            field && field->type == PROTOBUF_C_TYPE_MESSAGE
                ? survey((Bytes){rest.data, size}, field->descriptor, depth + 1, messages)
                : NULL;
        if (fault) return fault;
        rest = (Bytes){rest.data + size, rest.size - size};
    }
    return NULL;
}

static void *allocate(void *arena, size_t size) {
    return arena_try_alloc(arena, size);
}

static void leave_to_arena(void *arena, void *memory) {
}

static void name_if_absent(char **name) {
    if (!*name) *name = "";
}

static void complete_names(Onnx__GraphProto *graph) {
    for (size_t i = 0; i < graph->n_input; i++)
        name_if_absent(&graph->input[i]->name);
    for (size_t i = 0; i < graph->n_output; i++)
        name_if_absent(&graph->output[i]->name);
    for (size_t i = 0; i < graph->n_value_info; i++)
        name_if_absent(&graph->value_info[i]->name);
    for (size_t i = 0; i < graph->n_initializer; i++)
        name_if_absent(&graph->initializer[i]->name);
    for (size_t i = 0; i < graph->n_node; i++) {
        Onnx__NodeProto *node = graph->node[i];
        name_if_absent(&node->op_type);
        for (size_t k = 0; k < node->n_attribute; k++) {
            name_if_absent(&node->attribute[k]->name);
            if (node->attribute[k]->g) complete_names(node->attribute[k]->g);
        }
    }
}

static int standard_opset(const Onnx__ModelProto *model) {
    for (size_t i = 0; i < model->n_opset_import; i++) {
        const char *domain = model->opset_import[i]->domain;
        if (!domain || !*domain || str_equal(domain, "ai.onnx"))
            return (int)min_i64(max_i64(model->opset_import[i]->version, 1), INT_MAX);
    }
    return 1;
}

OnnxFile *onnx_parse(Arena *arena, Bytes bytes, const char *name, Error *error) {
    const char *fault =
        bytes.size ? survey(bytes, &onnx__model_proto__descriptor, 0, &(int64_t){0}) : "is empty";
    ProtobufCAllocator allocator = {allocate, leave_to_arena, arena};
    Onnx__ModelProto *model =
        fault ? NULL : onnx__model_proto__unpack(&allocator, bytes.size, bytes.data);
    if (!model || !model->graph || !model->graph->n_output || !model->n_opset_import) {
        fail(error, ERROR_DATA, "%s %s", name, fault ? fault : "is cut short, or is no ONNX model");
        if (memmem(bytes.data, (size_t)min_i64((int64_t)bytes.size, 64), "git-lfs", 7))
            error_hint(error, "it only points to the model: run `git lfs pull`");
        return NULL;
    }
    complete_names(model->graph);
    OnnxFile file = {str_copy(arena, name), model, standard_opset(model), arena,
                     NEW(arena, SideFile)};
    return arena_copy(arena, &file, sizeof file);
}

OnnxFile *onnx_read(Arena *arena, const char *path, Error *error) {
    Arena *mapping = arena_new();
    Bytes bytes;
    OnnxFile *file =
        file_map(mapping, path, &bytes, error) ? onnx_parse(arena, bytes, path, error) : NULL;
    if (file) file->side_files->folder = path_parent(arena, path);
    arena_free(mapping);
    return file;
}

static const char *real_folder(Arena *arena, const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) ? path_parent(arena, real) : "";
}

// A link counts if it leads to the model's folder, or to where the model's own leads, as in Hugging
// Face's cache.
static bool lies_beside(const OnnxFile *file, const char *name) {
    const char *folder = file->side_files->folder;
    if (!folder || !*name || strchr(name, '/')) return false;
    const char *target = real_folder(file->arena, path_join(file->arena, folder, name));
    return !*target || path_is_same(target, folder) ||
           path_is_same(target, real_folder(file->arena, file->path));
}

static const SideFile *side_file(const OnnxFile *file, const char *name, Error *error) {
    SideFile *head = file->side_files, *side = head->next;
    while (side && !str_equal(side->name, name))
        side = side->next;
    if (side) return side;
    if (!lies_beside(file, name)) {
        fail(error, ERROR_DATA, "%s has weights in \"%s\", which does not lie beside it",
             file->path, name);
        error_hint(error, "save the model with its external data in its own folder");
        return NULL;
    }
    side = arena_copy(file->arena, &(SideFile){head->next, name}, sizeof *side);
    if (file_map(file->arena, path_join(file->arena, head->folder, name), &side->bytes, error))
        return head->next = side;
    error_context(error, "the weights of %s", file->path);
    return NULL;
}

static const char *external_entry(const Onnx__TensorProto *tensor, const char *key) {
    for (size_t i = 0; i < tensor->n_external_data; i++) {
        const Onnx__StringStringEntryProto *entry = tensor->external_data[i];
        if (entry->key && entry->value && str_equal(entry->key, key)) return entry->value;
    }
    return "";
}

static bool fail_tensor(const OnnxFile *file, const Onnx__TensorProto *tensor, const char *fault,
                        Error *error) {
    return fail(error, ERROR_DATA, "%s: the tensor \"%s\" %s", file->path,
                tensor->name ? tensor->name : "", fault);
}

bool onnx_tensor_bytes(const OnnxFile *file, const Onnx__TensorProto *tensor, Bytes *bytes,
                       Error *error) {
    *bytes = (Bytes){tensor->raw_data.data, tensor->raw_data.len};
    if (tensor->data_location != ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL) return true;
    const SideFile *side = side_file(file, external_entry(tensor, "location"), error);
    if (!side) return false;
    const char *length = external_entry(tensor, "length");
    size_t whole = side->bytes.size, offset = strtoull(external_entry(tensor, "offset"), NULL, 10);
    size_t size = *length ? strtoull(length, NULL, 10) : whole - offset;
    if (offset > whole || size > whole - offset)
        return fail_tensor(file, tensor,
                           str_format(file->arena, "lies past the end of %s", side->name), error);
    *bytes = (Bytes){side->bytes.data + offset, size};
    return true;
}

// Narrow types are listed one to an int32, the floats among them by their bits.
static Bytes listed_elements(Arena *arena, const Onnx__TensorProto *tensor, DType dtype) {
    const void *items = tensor->int32_data;
    size_t count = tensor->n_int32_data, width = sizeof(int32_t), size = (size_t)dtype_size(dtype);
    if (dtype == DTYPE_F32) return (Bytes){(void *)tensor->float_data, size * tensor->n_float_data};
    if (dtype == DTYPE_F64)
        return (Bytes){(void *)tensor->double_data, size * tensor->n_double_data};
    if (dtype == DTYPE_I64) return (Bytes){(void *)tensor->int64_data, size * tensor->n_int64_data};
    if (dtype == DTYPE_U32 || dtype == DTYPE_U64) {
        items = tensor->uint64_data;
        count = tensor->n_uint64_data;
        width = sizeof(uint64_t);
    }
    uint8_t *packed = arena_alloc(arena, size * count);
    for (size_t i = 0; i < count; i++)
        memcpy(packed + i * size, (const char *)items + i * width, size);
    return (Bytes){packed, size * count};
}

bool onnx_tensor_array(const OnnxFile *file, const Onnx__TensorProto *tensor, bool has_data,
                       Array *array, Error *error) {
    *array = (Array){onnx_dtype(tensor->data_type)};
    if (array->dtype == DTYPE_COUNT)
        return fail_tensor(file, tensor,
                           str_format(file->arena, "has the type %s, which kiln does not import",
                                      onnx_type_name(tensor->data_type)),
                           error);
    if (tensor->n_dims > MAX_RANK) return fail_tensor(file, tensor, "has more than 8 axes", error);
    for (size_t i = 0; i < tensor->n_dims; i++)
        if ((array->shape.dims[array->shape.rank++] = tensor->dims[i]) < 0)
            return fail_tensor(file, tensor, "has a negative size", error);
    Bytes bytes;
    if (!has_data) return true;
    if (!onnx_tensor_bytes(file, tensor, &bytes, error)) return false;
    if (!bytes.size) bytes = listed_elements(file->arena, tensor, array->dtype);
    array->data = (void *)bytes.data;
    return (int64_t)bytes.size == array_bytes(*array) ||
           fail_tensor(file, tensor, "has not as many elements as its shape says", error);
}

// In the order of TensorProto.DataType.
static const struct {
    DType dtype;
    const char *name;
} types[] = {
    {DTYPE_COUNT, "undefined"},
    {DTYPE_F32},
    {DTYPE_U8},
    {DTYPE_I8},
    {DTYPE_U16},
    {DTYPE_I16},
    {DTYPE_I32},
    {DTYPE_I64},
    {DTYPE_COUNT, "string"},
    {DTYPE_BOOL},
    {DTYPE_F16},
    {DTYPE_F64},
    {DTYPE_U32},
    {DTYPE_U64},
    {DTYPE_COUNT, "complex64"},
    {DTYPE_COUNT, "complex128"},
    {DTYPE_BF16},
};

DType onnx_dtype(int64_t element_type) {
    return element_type > 0 && element_type < COUNT_OF(types) ? types[element_type].dtype
                                                              : DTYPE_COUNT;
}

const char *onnx_type_name(int64_t element_type) {
    if (element_type >= COUNT_OF(types)) return "of 8 bits or fewer";
    DType dtype = onnx_dtype(element_type);
    return dtype == DTYPE_COUNT ? types[max_i64(element_type, 0)].name : dtype_name(dtype);
}
