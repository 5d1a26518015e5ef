// Shapes and conversions between element types.
#include "core/base/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static int64_t saturating_product(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

int64_t shape_count(Shape shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count = saturating_product(count, shape.dims[axis]);
    return count;
}

bool shape_equal(Shape a, Shape b) {
    return a.rank == b.rank && memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims) == 0;
}

Shape shape_prepend(int64_t size, Shape shape) {
    Shape longer = {shape.rank + 1, {size}};
    memcpy(longer.dims + 1, shape.dims, (size_t)shape.rank * sizeof *shape.dims);
    return longer;
}

Shape shape_tail(Shape shape) {
    Shape tail = {0};
    for (int axis = 1; axis < shape.rank; axis++)
        tail.dims[tail.rank++] = shape.dims[axis];
    return tail;
}

ShortText shape_text(Shape shape) {
    ShortText result = {"["};
    for (int axis = 0; axis < shape.rank; axis++) {
        size_t used = strlen(result.text);
        snprintf(result.text + used, sizeof result.text - used - 1, "%s%" PRId64, axis ? ", " : "",
                 shape.dims[axis]);
    }
    result.text[strlen(result.text)] = ']';
    return result;
}

static const struct {
    const char *name;
    int size;
    double least, most; // of integers; 64-bit limits are the nearest doubles inside the range
} dtypes[DTYPE_COUNT] = {
    [DTYPE_F32] = {"float32", 4, 0, 0},
    [DTYPE_F64] = {"float64", 8, 0, 0},
    [DTYPE_F16] = {"float16", 2, 0, 0},
    [DTYPE_BF16] = {"bfloat16", 2, 0, 0},
    [DTYPE_I8] = {"int8", 1, INT8_MIN, INT8_MAX},
    [DTYPE_I16] = {"int16", 2, INT16_MIN, INT16_MAX},
    [DTYPE_I32] = {"int32", 4, INT32_MIN, INT32_MAX},
    [DTYPE_I64] = {"int64", 8, -0x1p63, 0x1.fffffffffffffp62},
    [DTYPE_U8] = {"uint8", 1, 0, UINT8_MAX},
    [DTYPE_U16] = {"uint16", 2, 0, UINT16_MAX},
    [DTYPE_U32] = {"uint32", 4, 0, UINT32_MAX},
    [DTYPE_U64] = {"uint64", 8, 0, 0x1.fffffffffffffp63},
    [DTYPE_BOOL] = {"bool", 1, 0, 1},
};

int dtype_size(DType dtype) {
    return dtypes[dtype].size;
}

const char *dtype_name(DType dtype) {
    return dtypes[dtype].name;
}

bool dtype_is_float(DType dtype) {
    return dtypes[dtype].most == 0;
}

// A 16-bit float with `fraction_bits` bits after the point: 10 in float16, 7 in bfloat16.
static double decode_half(uint16_t bits, int fraction_bits) {
    int top = (1 << (15 - fraction_bits)) - 1, one = 1 << fraction_bits;
    int exponent = (bits >> fraction_bits) & top, fraction = bits & (one - 1);
    double size = exponent == top ? (fraction ? NAN : INFINITY)
                  : exponent      ? ldexp(one + fraction, exponent - top / 2 - fraction_bits)
                                  : ldexp(fraction, 1 - top / 2 - fraction_bits);
    return bits >> 15 ? -size : size;
}

static uint16_t encode_half(double value, int fraction_bits) {
    int top = (1 << (15 - fraction_bits)) - 1, infinity = top << fraction_bits;
    int sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value)) return (uint16_t)(sign | infinity | (isnan(value) ? 0x7f : 0));
    int64_t exponent = value == 0 ? 1 : max_i64(ilogb(value) + top / 2, 1);
    // The leading 1 of a normal number, and a carry out of rounding, both add to the exponent.
    int64_t digits = llrint(ldexp(fabs(value), fraction_bits + top / 2 - (int)exponent));
    return (uint16_t)(sign | min_i64(((exponent - 1) << fraction_bits) + digits, infinity));
}

#define EACH_PLAIN_TYPE(X) \
    X(DTYPE_F32, float)    \
    X(DTYPE_F64, double)   \
    X(DTYPE_I8, int8_t)    \
    X(DTYPE_I16, int16_t)  \
    X(DTYPE_I32, int32_t)  \
    X(DTYPE_I64, int64_t)  \
    X(DTYPE_U8, uint8_t)   \
    X(DTYPE_U16, uint16_t) \
    X(DTYPE_U32, uint32_t) \
    X(DTYPE_U64, uint64_t) \
    X(DTYPE_BOOL, uint8_t)

static void widen(double *to, const char *from, DType dtype, int64_t count) {
#define WIDEN(tag, Type)                                           \
    if (dtype == (tag)) {                                          \
        for (int64_t i = 0; i < count; i++) {                      \
            Type value;                                            \
            memcpy(&value, from + i * sizeof value, sizeof value); \
            to[i] = (double)value;                                 \
        }                                                          \
        return;                                                    \
    }
    EACH_PLAIN_TYPE(WIDEN)
    for (int64_t i = 0; i < count; i++) {
        uint16_t bits;
        memcpy(&bits, from + i * sizeof bits, sizeof bits);
        to[i] = decode_half(bits, dtype == DTYPE_F16 ? 10 : 7);
    }
}

static void narrow(char *to, DType dtype, double *from, int64_t count) {
    double least = dtypes[dtype].least, most = dtypes[dtype].most;
    for (int64_t i = 0; i < count && !dtype_is_float(dtype); i++)
        from[i] = isnan(from[i]) ? 0 : from[i] < least ? least : from[i] > most ? most : from[i];
#define NARROW(tag, Type)                                        \
    if (dtype == (tag)) {                                        \
        for (int64_t i = 0; i < count; i++) {                    \
            Type value = (Type)from[i];                          \
            memcpy(to + i * sizeof value, &value, sizeof value); \
        }                                                        \
        return;                                                  \
    }
    EACH_PLAIN_TYPE(NARROW)
    for (int64_t i = 0; i < count; i++) {
        uint16_t bits = encode_half(from[i], dtype == DTYPE_F16 ? 10 : 7);
        memcpy(to + i * sizeof bits, &bits, sizeof bits);
    }
}

void dtype_convert(void *to, DType to_type, const void *from, DType from_type, int64_t count) {
    if (to_type == from_type) {
        if (count) memcpy(to, from, (size_t)count * dtype_size(to_type));
        return;
    }
    double chunk[256];
    for (int64_t done = 0; done < count; done += COUNT_OF(chunk)) {
        int64_t length = min_i64(COUNT_OF(chunk), count - done);
        widen(chunk, (const char *)from + done * dtype_size(from_type), from_type, length);
        narrow((char *)to + done * dtype_size(to_type), to_type, chunk, length);
    }
}

Array array_new(Arena *arena, DType dtype, Shape shape) {
    Array array = {dtype, shape, NULL};
    array.data = arena_alloc(arena, (size_t)array_bytes(array));
    return array;
}

int64_t array_bytes(Array array) {
    return saturating_product(shape_count(array.shape), dtype_size(array.dtype));
}

Array array_rows(Array array, int64_t first, int64_t count) {
    array.data =
        (char *)array.data + first * array_bytes((Array){array.dtype, shape_tail(array.shape)});
    array.shape.dims[0] = count;
    return array;
}

double array_get(Array array, int64_t index) {
    double value;
    widen(&value, (const char *)array.data + index * dtype_size(array.dtype), array.dtype, 1);
    return value;
}

void array_set(Array array, int64_t index, double value) {
    narrow((char *)array.data + index * dtype_size(array.dtype), array.dtype, &value, 1);
}

void *arrays_add(Arena *arena, ArrayList *list, const char *name, DType dtype, Shape shape) {
    PUSH(arena, list, (NamedArray){name, array_new(arena, dtype, shape)});
    return list->items[list->count - 1].array.data;
}

const Array *array_find(ArrayList list, const char *name) {
    for (int i = 0; i < list.count; i++)
        if (str_equal(list.items[i].name, name)) return &list.items[i].array;
    return NULL;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void doubles_sort(double *values, int64_t count) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
}
