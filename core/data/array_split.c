// Delivers rows of arrays in the types and layout that graphs take.
#include "core/data/array_split.h"

#include "core/base/file.h"
#include "core/base/system.h"

#include <inttypes.h>
#include <math.h>

static bool is_usual_name(const char *name) {
    return str_equal(name, "input") || str_equal(name, "target");
}

bool column_find(Arena *arena, const char *path, ArrayList arrays, const char *name, Column *column,
                 Error *error) {
    StringList names = {0};
    for (int i = 0; i < arrays.count; i++) {
        NamedArray item = arrays.items[i];
        bool stands_in = arrays.count == 1 && is_usual_name(name) && !is_usual_name(item.name);
        if (!item.name[0] || stands_in || str_equal(item.name, name)) {
            const char *place = item.name[0] ? str_format(arena, "%s: %s", path, item.name) : path;
            *column = (Column){item.array, place};
            return true;
        }
        PUSH(arena, &names, item.name);
    }
    return fail(error, ERROR_DATA, "%s has no array named %s; it holds %s", path, name,
                names.count ? str_join(arena, names, ", ") : "none");
}

bool column_check(const Column *column, Error *error) {
    Shape shape = column->array.shape;
    if (shape.rank && shape_count(shape)) return true;
    fail(error, ERROR_DATA, "%s has the shape %s, so it holds no samples", column->place,
         shape_text(shape).text);
    return error_hint(error, "the first axis counts the samples");
}

Shape column_image_shape(const Column *column) {
    Shape row = shape_tail(column->array.shape);
    if (row.rank == 2) return shape_prepend(1, row);
    return column->channels_last ? SHAPE(row.dims[2], row.dims[0], row.dims[1]) : row;
}

static bool type_fits(Array array, const SampleField *field) {
    if (field->dtype == DTYPE_U8) return array.dtype == DTYPE_U8;
    if (field->dtype == DTYPE_I32) return !dtype_is_float(array.dtype);
    // Raw pixels are not on the scale of whatever floats were made from them.
    return array.dtype != DTYPE_U8 || field->shape.rank < 2;
}

bool column_fit(Column *column, SampleField *field, bool any_size, const char *owner,
                Error *error) {
    SampleField row = {.dtype = column->array.dtype, .shape = shape_tail(column->array.shape)};
    Shape shape = row.shape, wanted = field->shape;
    bool fits = type_fits(column->array, field);
    if (field->is_image && (shape.rank == 2 || shape.rank == 3)) {
        if (shape.rank == 3 && shape.dims[0] != wanted.dims[0]) column->channels_last = true;
        shape = column_image_shape(column);
        fits = fits && shape.dims[0] == wanted.dims[0];
    }
    if (fits && (any_size ? shape.rank == wanted.rank : shape_equal(shape, wanted))) {
        field->shape = shape;
        return true;
    }
    return fail(error, ERROR_DATA, "%s: each sample is %s, but %s %s", column->place,
                sample_field_text(&row).text, owner, sample_field_text(field).text);
}

typedef struct {
    Column column;
    int64_t row_length, row_bytes;
    const float *half_values; // the value of every 16-bit pattern, if the array holds such floats
} Rows;

typedef struct {
    Split split;
    Rows fields[MAX_SAMPLE_FIELDS];
} ArraySplit;

static void read_channels_last(uint8_t *to, const uint8_t *from, Shape image) {
    int64_t channels = image.dims[0], pixels = image.dims[1] * image.dims[2];
    for (int64_t channel = 0; channel < channels; channel++)
        for (int64_t pixel = 0; pixel < pixels; pixel++)
            *to++ = from[pixel * channels + channel];
}

static void read_halves(float *to, const uint8_t *from, const Rows *rows) {
    for (int64_t i = 0; i < rows->row_length; i++)
        to[i] = rows->half_values[from[2 * i] | from[2 * i + 1] << 8];
}

// Conversion saturates, so only an element that came out at its type's limit may not have fitted.
// Returns the first that did not, or -1.
static int64_t find_overflow(Array row, const void *converted, DType dtype, int64_t length) {
    for (int64_t i = 0; i < length; i++) {
        if (dtype == DTYPE_F32) {
            if (isinf(((const float *)converted)[i]) && !isinf(array_get(row, i))) return i;
        } else {
            int32_t value = ((const int32_t *)converted)[i];
            if ((value == INT32_MAX || value == INT32_MIN) && array_get(row, i) != value) return i;
        }
    }
    return -1;
}

static bool read_row(const Rows *rows, const SampleField *field, int64_t index, void *to,
                     Error *error) {
    DType stored = rows->column.array.dtype;
    uint8_t *from = (uint8_t *)rows->column.array.data + index * rows->row_bytes;
    if (rows->column.channels_last) {
        read_channels_last(to, from, field->shape);
    } else if (rows->half_values) {
        read_halves(to, from, rows);
    } else if (stored == field->dtype) {
        memcpy(to, from, (size_t)rows->row_bytes);
    } else {
        dtype_convert(to, field->dtype, from, stored, rows->row_length);
        Array row = {stored, .data = from};
        int64_t at = find_overflow(row, to, field->dtype, rows->row_length);
        if (at >= 0)
            return fail(error, ERROR_DATA, "%s[%" PRId64 "] holds %.15g, which does not fit in %s",
                        rows->column.place, index, array_get(row, at), dtype_name(field->dtype));
    }
    return true;
}

static bool read_sample(const Split *split, int64_t index, uint64_t key, void *const *fields,
                        Error *error) {
    const ArraySplit *arrays = (const ArraySplit *)split;
    for (int i = 0; i < split->signature->count; i++)
        if (fields[i] &&
            !read_row(&arrays->fields[i], &split->signature->fields[i], index, fields[i], error))
            return false;
    return true;
}

static char *locate(const Split *split, Arena *arena, int64_t index, int field) {
    const ArraySplit *arrays = (const ArraySplit *)split;
    return str_format(arena, "%s[%" PRId64 "]", arrays->fields[field].column.place, index);
}

static const float *tabulate_halves(Arena *arena, DType dtype) {
    if (dtype != DTYPE_F16 && dtype != DTYPE_BF16) return NULL;
    float *values = NEW_ARRAY(arena, float, UINT16_MAX + 1);
    for (int bits = 0; bits <= UINT16_MAX; bits++)
        dtype_convert(&values[bits], DTYPE_F32, &(uint16_t){(uint16_t)bits}, dtype, 1);
    return values;
}

Split *array_split_new(Arena *arena, const Signature *signature, const Column *columns,
                       Error *error) {
    ArraySplit *arrays = NEW(arena, ArraySplit);
    int64_t count = columns[0].array.shape.dims[0];
    Footprint bytes = {0};
    for (int i = 0; i < signature->count; i++) {
        Array array = columns[i].array;
        if (array.shape.dims[0] != count) {
            fail(error, ERROR_DATA, "%s has %" PRId64 " samples, but %s has %" PRId64,
                 columns[i].place, array.shape.dims[0], columns[0].place, count);
            return NULL;
        }
        arrays->fields[i] = (Rows){columns[i], shape_count(array.shape) / count,
                                   array_bytes(array) / count, tabulate_halves(arena, array.dtype)};
        file_watch(array.data);
        *(file_is_mapped(array.data) ? &bytes.mapped : &bytes.resident) += array_bytes(array);
    }
    // Arrays that cannot stay in the page cache are read from the disk, which is worth a worker.
    bool is_cheap = bytes.resident + bytes.mapped < system_memory() / 2;
    arrays->split = (Split){count, signature, is_cheap, read_sample, locate, bytes};
    return &arrays->split;
}
