// Reads and writes safetensors.
#include "core/formats/safetensors.h"

#include "core/formats/binary.h"

#include <stdlib.h>

#define METADATA_KEY "__metadata__"

enum { LENGTH_SIZE = 8, MAX_HEADER_SIZE = 100000000 }; // the limit is the format's own

static const char *const type_names[DTYPE_COUNT] = {
    [DTYPE_F32] = "F32",   [DTYPE_F64] = "F64", [DTYPE_F16] = "F16", [DTYPE_BF16] = "BF16",
    [DTYPE_I8] = "I8",     [DTYPE_I16] = "I16", [DTYPE_I32] = "I32", [DTYPE_I64] = "I64",
    [DTYPE_U8] = "U8",     [DTYPE_U16] = "U16", [DTYPE_U32] = "U32", [DTYPE_U64] = "U64",
    [DTYPE_BOOL] = "BOOL",
};

bool safetensors_detect(Bytes bytes) {
    return bytes.size > LENGTH_SIZE && bytes.data[LENGTH_SIZE] == '{' &&
           load_little_endian(bytes.data, LENGTH_SIZE) <= MAX_HEADER_SIZE;
}

static bool parse_type(const char *name, DType *dtype, Error *error) {
    for (*dtype = 0; *dtype < DTYPE_COUNT; (*dtype)++)
        if (str_equal(type_names[*dtype], name)) return true;
    fail(error, ERROR_DATA, "kiln does not read the type %s", name);
    return error_hint(error, "convert the tensor to float32, float16 or bfloat16");
}

static bool parse_tensor(Arena *arena, json_t *entry, Bytes data, Array *array, Error *error) {
    const char *type;
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &begin, &end) != 0 ||
        begin < 0 || end < begin)
        return fail(error, ERROR_DATA, "its entry lacks a valid dtype, shape or data_offsets");
    if (!json_to_shape(shape, &array->shape))
        return fail(error, ERROR_DATA, "its shape is not a list of at most %d sizes", MAX_RANK);
    if ((uint64_t)end > data.size)
        return fail(error, ERROR_DATA, "the file is cut short, by at least %s",
                    bytes_text(end - (int64_t)data.size).text);
    Bytes content = {data.data + begin, (size_t)(end - begin)};
    return parse_type(type, &array->dtype, error) &&
           array_attach(arena, array, content, false, error);
}

static int compare_places(const void *left, const void *right) {
    const Array *a = &((const NamedArray *)left)->array, *b = &((const NamedArray *)right)->array;
    if (a->data != b->data) return (const char *)a->data < (const char *)b->data ? -1 : 1;
    return (array_bytes(*a) > 0) - (array_bytes(*b) > 0);
}

// The format has no checksum, but its tensors must fill the data exactly, which damage undoes.
static bool tensors_fill(Arena *arena, ArrayList arrays, Bytes data) {
    NamedArray *sorted = arena_copy(arena, arrays.items, (size_t)arrays.count * sizeof *sorted);
    qsort(sorted, (size_t)arrays.count, sizeof *sorted, compare_places);
    const uint8_t *next = data.data;
    for (int i = 0; i < arrays.count; i++) {
        if (sorted[i].array.data != next) return false;
        next += array_bytes(sorted[i].array);
    }
    return next == data.data + data.size;
}

static bool parse(Arena *arena, Arena *scratch, Bytes bytes, ArrayList *arrays, Error *error) {
    if (!safetensors_detect(bytes)) return fail(error, ERROR_DATA, "not a safetensors file");
    size_t header_size = load_little_endian(bytes.data, LENGTH_SIZE);
    if (header_size > bytes.size - LENGTH_SIZE)
        return fail(error, ERROR_DATA, "the file is cut short inside its header");
    Bytes text = {bytes.data + LENGTH_SIZE, header_size};
    Bytes data = {text.data + text.size, bytes.size - LENGTH_SIZE - text.size};
    json_t *header = json_parse(scratch, text, "damaged header", error), *entry;
    if (!header) return false;
    const char *key;
    json_object_foreach(header, key, entry) {
        if (str_equal(key, METADATA_KEY)) continue;
        NamedArray tensor = {str_copy(arena, key)};
        if (!parse_tensor(arena, entry, data, &tensor.array, error))
            return error_context(error, "tensor %s", key);
        PUSH(arena, arrays, tensor);
    }
    return tensors_fill(scratch, *arrays, data) ||
           fail(error, ERROR_DATA, "the file is damaged: its tensors overlap or leave bytes over");
}

bool safetensors_parse(Arena *arena, Bytes bytes, const char *name, ArrayList *arrays,
                       Error *error) {
    *arrays = (ArrayList){0};
    Arena *scratch = arena_new();
    bool parsed = parse(arena, scratch, bytes, arrays, error);
    arena_free(scratch);
    return parsed || error_context(error, "%s", name);
}

const json_t *safetensors_metadata(Arena *arena, Bytes bytes) {
    if (!safetensors_detect(bytes)) return NULL;
    Bytes text = {bytes.data + LENGTH_SIZE, load_little_endian(bytes.data, LENGTH_SIZE)};
    if (text.size > bytes.size - LENGTH_SIZE) return NULL;
    const json_t *metadata =
        json_object_get(json_parse(arena, text, "", NEW(arena, Error)), METADATA_KEY);
    return json_is_object(metadata) ? metadata : NULL;
}

// The length, then the JSON, padded with spaces so that the data is aligned.
static Bytes encode_header(Arena *arena, const json_t *header) {
    const char *json = json_line(arena, header);
    uint64_t size = (uint64_t)round_up((int64_t)strlen(json), 8);
    Text text = {.arena = arena};
    text_append_n(&text, (const char *)&size, LENGTH_SIZE);
    text_printf(&text, "%-*s", (int)size, json);
    return (Bytes){(const uint8_t *)text.data, text.length};
}

typedef struct {
    PieceSource arrays;
    int *array_of; // by piece
} Reordering;

static bool fetch_piece(const void *context, int index, void *to, Error *error) {
    const Reordering *order = context;
    return order->arrays.fetch(order->arrays.context, order->array_of[index], to, error);
}

Pieces safetensors_stream(Arena *arena, ArrayList arrays, const json_t *metadata,
                          PieceSource source) {
    json_t *header = json_object();
    if (metadata) json_object_set_new(header, METADATA_KEY, json_deep_copy(metadata));
    for (int i = 0; i < arrays.count; i++) {
        Array array = arrays.items[i].array;
        json_object_set_new(header, arrays.items[i].name,
                            json_pack("{s:s, s:o}", "dtype", type_names[array.dtype], "shape",
                                      json_from_shape(array.shape)));
    }
    // The widest types lie first, so that every tensor is aligned with no gaps between them.
    Pieces pieces = pieces_of(arena, NULL, 0);
    Reordering order = {source, NEW_ARRAY(arena, int, 1 + arrays.count)};
    pieces.source = (PieceSource){fetch_piece, arena_copy(arena, &order, sizeof order)};
    json_int_t offset = 0;
    for (int width = 8; width > 0; width /= 2) {
        for (int i = 0; i < arrays.count; i++) {
            Array array = arrays.items[i].array;
            if (dtype_size(array.dtype) != width) continue;
            json_int_t end = offset + array_bytes(array);
            json_object_set_new(json_object_get(header, arrays.items[i].name), "data_offsets",
                                json_pack("[II]", offset, end));
            order.array_of[pieces.count] = i;
            PUSH(arena, &pieces, (Bytes){array.data, (size_t)(end - offset)});
            offset = end;
        }
    }
    pieces.items[0] = encode_header(arena, header);
    json_decref(header);
    return pieces;
}

Pieces safetensors_encode(Arena *arena, ArrayList arrays, const json_t *metadata) {
    return safetensors_stream(arena, arrays, metadata, (PieceSource){0});
}
