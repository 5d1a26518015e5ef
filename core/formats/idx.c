// Reads IDX files.
#include "core/formats/idx.h"

#include "core/formats/binary.h"
#include "core/formats/gzip.h"

static const struct {
    uint8_t code;
    DType dtype;
} types[] = {
    {0x08, DTYPE_U8},  {0x09, DTYPE_I8},  {0x0b, DTYPE_I16},
    {0x0c, DTYPE_I32}, {0x0d, DTYPE_F32}, {0x0e, DTYPE_F64},
};

// The first four bytes are two zeros, the type and the rank.
static bool parse_magic(Bytes bytes, Array *array) {
    if (bytes.size < 4 || !bytes_start_with(bytes, "\0\0", 2) || bytes.data[3] > MAX_RANK)
        return false;
    for (int i = 0; i < COUNT_OF(types); i++) {
        if (types[i].code != bytes.data[2]) continue;
        *array = (Array){types[i].dtype, {bytes.data[3]}};
        return true;
    }
    return false;
}

bool idx_parse(Arena *arena, Bytes bytes, const char *name, Array *array, Error *error) {
    if (gzip_detect(bytes) && !gzip_inflate(arena, bytes, name, &bytes, error)) return false;
    if (!parse_magic(bytes, array)) return fail(error, ERROR_DATA, "%s: not an IDX file", name);
    size_t at = 4;
    for (int axis = 0; axis < array->shape.rank; axis++, at += 4) {
        if (bytes.size < at + 4)
            return fail(error, ERROR_DATA, "%s: the file is cut short inside its header", name);
        array->shape.dims[axis] = (int64_t)load_big_endian(bytes.data + at, 4);
    }
    return array_attach(arena, array, (Bytes){bytes.data + at, bytes.size - at}, true, error) ||
           error_context(error, "%s", name);
}
