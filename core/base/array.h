// Shapes, element types, and dense row-major arrays in host memory.
#pragma once

#include "core/base/str.h"

enum { MAX_RANK = 8 };

typedef struct {
    int rank;
    int64_t dims[MAX_RANK];
} Shape;

// SHAPE(2, 3) is [2, 3]. A scalar's shape is (Shape){0}.
#define SHAPE(...) \
    ((Shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

// The number of elements; INT64_MAX if it overflows.
int64_t shape_count(Shape shape);
bool shape_equal(Shape a, Shape b);
// [size, ...shape]; the shape's rank must be below MAX_RANK.
Shape shape_prepend(int64_t size, Shape shape);
// The shape without its first axis.
Shape shape_tail(Shape shape);
// "[128, 1, 28, 28]"
ShortText shape_text(Shape shape);

typedef enum {
    DTYPE_F32,
    DTYPE_F64,
    DTYPE_F16,
    DTYPE_BF16,
    DTYPE_I8,
    DTYPE_I16,
    DTYPE_I32,
    DTYPE_I64,
    DTYPE_U8,
    DTYPE_U16,
    DTYPE_U32,
    DTYPE_U64,
    DTYPE_BOOL,
    DTYPE_COUNT,
} DType;

int dtype_size(DType dtype);
// NumPy's name: "float32", "uint8".
const char *dtype_name(DType dtype);
bool dtype_is_float(DType dtype);

// Copies `count` elements between types. Floats round to nearest; integers saturate, and NaN
// becomes 0. Neither side needs to be aligned.
void dtype_convert(void *to, DType to_type, const void *from, DType from_type, int64_t count);

// Does not own its data, which may be unaligned when it lies in a mapped file.
typedef struct {
    DType dtype;
    Shape shape;
    void *data;
} Array;

typedef struct {
    const char *name;
    Array array;
} NamedArray;

typedef LIST(NamedArray) ArrayList;

// A zeroed array.
Array array_new(Arena *arena, DType dtype, Shape shape);
// INT64_MAX if it overflows.
int64_t array_bytes(Array array);
// `count` entries of the first axis, in place.
Array array_rows(Array array, int64_t first, int64_t count);
// The element at a row-major index.
double array_get(Array array, int64_t index);
void array_set(Array array, int64_t index, double value);
// Adds a zeroed array, and returns its data.
void *arrays_add(Arena *arena, ArrayList *list, const char *name, DType dtype, Shape shape);
// NULL if no array has that name.
const Array *array_find(ArrayList list, const char *name);

// In rising order; none may be NaN.
void doubles_sort(double *values, int64_t count);
