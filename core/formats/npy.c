// Reads and writes .npy: a magic number, a header that is a Python dict, then the elements.
#include "core/formats/npy.h"

#include "core/formats/binary.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define MAGIC "\x93NUMPY"

enum { MAGIC_SIZE = 6, VERSION_END = 8, MAX_HEADER_SIZE = 1 << 20 };

static const char *const type_codes[DTYPE_COUNT] = {
    [DTYPE_F32] = "f4", [DTYPE_F64] = "f8", [DTYPE_F16] = "f2", [DTYPE_I8] = "i1",
    [DTYPE_I16] = "i2", [DTYPE_I32] = "i4", [DTYPE_I64] = "i8", [DTYPE_U8] = "u1",
    [DTYPE_U16] = "u2", [DTYPE_U32] = "u4", [DTYPE_U64] = "u8", [DTYPE_BOOL] = "b1",
};

typedef struct {
    const char *type; // as "<f4"
    bool fortran_order;
    Shape shape;
} Header;

bool npy_detect(Bytes bytes) {
    return bytes_start_with(bytes, MAGIC, MAGIC_SIZE);
}

// Steps over white space, and over `token` if it comes next.
static bool accept(const char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    if (!str_starts_with(*at, token)) return false;
    *at += strlen(token);
    return true;
}

static const char *parse_string(Arena *arena, const char **at) {
    if (!accept(at, "'") && !accept(at, "\"")) return NULL;
    const char *start = *at, *end = strchr(start, start[-1]);
    if (!end) return NULL;
    *at = end + 1;
    return str_copy_n(arena, start, (size_t)(end - start));
}

static bool parse_shape(const char **at, Shape *shape, Error *error) {
    if (!accept(at, "(")) return false;
    for (shape->rank = 0; !accept(at, ")"); shape->rank++) {
        if (!isdigit((unsigned char)**at)) return false;
        if (shape->rank == MAX_RANK)
            return fail(error, ERROR_DATA, "the array has more than %d axes", MAX_RANK);
        char *end;
        errno = 0;
        shape->dims[shape->rank] = strtoll(*at, &end, 10);
        if (errno) return false;
        *at = end;
        accept(at, "L"); // Python 2 wrote long integers so
        if (!accept(at, ",") && **at != ')') return false;
    }
    return true;
}

static bool refuse_type(const char *what, Error *error) {
    fail(error, ERROR_DATA, "the array holds %s, not plain numbers", what);
    return error_hint(error, "save an array of floats or integers, as with x.astype('float32')");
}

// Fills `error` only where there is more to say than that the header is damaged.
static bool parse_header(Arena *arena, const char *at, Header *header, Error *error) {
    bool has_type = false, has_order = false, has_shape = false;
    if (!accept(&at, "{")) return false;
    while (!accept(&at, "}")) {
        const char *key = parse_string(arena, &at);
        if (!key || !accept(&at, ":")) return false;
        bool parsed = false;
        if (str_equal(key, "descr")) {
            if (accept(&at, "[")) return refuse_type("records with named fields", error);
            const char *type = parse_string(arena, &at);
            if (type) header->type = type;
            parsed = has_type = type != NULL;
        } else if (str_equal(key, "fortran_order")) {
            header->fortran_order = accept(&at, "True");
            parsed = has_order = header->fortran_order || accept(&at, "False");
        } else if (str_equal(key, "shape")) {
            parsed = has_shape = parse_shape(&at, &header->shape, error);
        }
        if (!parsed || (!accept(&at, ",") && *at != '}')) return false;
    }
    return has_type && has_order && has_shape;
}

static bool parse_type(Arena *arena, const char *type, DType *dtype, Error *error) {
    const char *code = type + (type[0] && strchr("<>|=", type[0]));
    for (*dtype = 0; *dtype < DTYPE_COUNT; (*dtype)++)
        if (type_codes[*dtype] && str_equal(type_codes[*dtype], code)) return true;
    switch (code[0]) {
    case 'O': return refuse_type("pickled Python objects (dtype object)", error);
    case 'S':
    case 'U': return refuse_type("text", error);
    case 'c': return refuse_type("complex numbers", error);
    case 'm':
    case 'M': return refuse_type("dates or times", error);
    default: return refuse_type(str_format(arena, "the type '%.20s'", type), error);
    }
}

// In Fortran order the first axis moves fastest.
static bool reorder_from_fortran(Arena *arena, Array *array, Error *error) {
    Shape shape = array->shape;
    int64_t count = shape_count(shape), size = dtype_size(array->dtype);
    if (!count || shape.rank < 2) return true;
    char *to = content_alloc(arena, (uint64_t)array_bytes(*array), error);
    if (!to) return false;
    int64_t strides[MAX_RANK] = {size}, index[MAX_RANK] = {0}, offset = 0;
    for (int axis = 1; axis < shape.rank; axis++)
        strides[axis] = strides[axis - 1] * shape.dims[axis - 1];
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * size, (const char *)array->data + offset, (size_t)size);
        for (int axis = shape.rank - 1; axis >= 0; axis--) {
            offset += strides[axis];
            if (++index[axis] < shape.dims[axis]) break;
            offset -= strides[axis] * shape.dims[axis];
            index[axis] = 0;
        }
    }
    array->data = to;
    return true;
}

static bool parse(Arena *arena, Bytes bytes, Array *array, Error *error) {
    if (!npy_detect(bytes)) return fail(error, ERROR_DATA, "not a .npy file");
    if (bytes.size < VERSION_END + 4)
        return fail(error, ERROR_DATA, "the file is cut short inside its header");
    int version = bytes.data[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return fail(error, ERROR_DATA, "it has .npy version %d, and kiln reads 1 to 3", version);
    int length_size = version == 1 ? 2 : 4;
    size_t start = VERSION_END + (size_t)length_size;
    size_t length = load_little_endian(bytes.data + VERSION_END, length_size);
    if (length > bytes.size - start)
        return fail(error, ERROR_DATA, "the file is cut short inside its header");

    Header header = {.type = ""};
    const char *text = (const char *)bytes.data + start;
    if (length > MAX_HEADER_SIZE ||
        !parse_header(arena, str_copy_n(arena, text, length), &header, error))
        return fail(error, ERROR_DATA, "the .npy header is damaged");
    array->shape = header.shape;
    Bytes content = {bytes.data + start + length, bytes.size - start - length};
    return parse_type(arena, header.type, &array->dtype, error) &&
           array_attach(arena, array, content, header.type[0] == '>', error) &&
           (!header.fortran_order || reorder_from_fortran(arena, array, error));
}

bool npy_parse(Arena *arena, Bytes bytes, const char *name, Array *array, Error *error) {
    return parse(arena, bytes, array, error) || error_context(error, "%s", name);
}

Pieces npy_encode(Arena *arena, Array array) {
    if (!type_codes[array.dtype]) {
        Array wider = array_new(arena, DTYPE_F32, array.shape);
        dtype_convert(wider.data, wider.dtype, array.data, array.dtype, shape_count(array.shape));
        array = wider;
    }
    Text header = {.arena = arena};
    text_append_n(&header, MAGIC "\1\0\0\0", VERSION_END + 2);
    text_printf(&header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                dtype_size(array.dtype) == 1 ? '|' : '<', type_codes[array.dtype]);
    for (int axis = 0; axis < array.shape.rank; axis++)
        text_printf(&header, "%s%" PRId64, axis ? ", " : "", array.shape.dims[axis]);
    text_append(&header, array.shape.rank == 1 ? ",), }" : "), }");
    while ((header.length + 1) % 64)
        text_append(&header, " ");
    text_append(&header, "\n");
    uint16_t length = (uint16_t)(header.length - VERSION_END - sizeof length);
    memcpy(header.data + VERSION_END, &length, sizeof length);

    Pieces pieces = pieces_of(arena, header.data, header.length);
    PUSH(arena, &pieces, (Bytes){array.data, (size_t)array_bytes(array)});
    return pieces;
}
