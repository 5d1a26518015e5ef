// Merges adapters into their layers.
#include "core/train/task/adapters.h"

#include "core/base/file.h"
#include "core/base/system.h"

// weight += left @ right
typedef struct {
    float *weight;
    const float *left, *right;
    int64_t rank, columns;
} Product;

static void add_to_row(void *context, int64_t row) {
    const Product *product = context;
    float *restrict weights = product->weight + row * product->columns;
    for (int64_t k = 0; k < product->rank; k++) {
        const float *restrict right = product->right + k * product->columns;
        float factor = product->left[row * product->rank + k];
        for (int64_t n = 0; n < product->columns; n++)
            weights[n] += factor * right[n];
    }
}

static float *as_floats(Arena *arena, Array matrix, bool transposed, double scale) {
    int64_t rows = matrix.shape.dims[0], columns = matrix.shape.dims[1];
    float *values = NEW_ARRAY(arena, float, rows *columns);
    for (int64_t i = 0; i < rows * columns; i++)
        values[transposed ? i % columns * rows + i / columns : i] =
            (float)(scale * array_get(matrix, i));
    return values;
}

// What does not fit is left as it is, for the loader to refuse.
static bool merge(Arena *arena, Array *weight, bool inputs_first, const Array *down,
                  const Array *up, double scale) {
    const int64_t *dims = weight->shape.dims, rank = down ? down->shape.dims[0] : 0;
    if (!down || !up || weight->shape.rank != 2 ||
        !shape_equal(down->shape, SHAPE(rank, dims[!inputs_first])) ||
        !shape_equal(up->shape, SHAPE(dims[inputs_first], rank)))
        return false;
    Array merged = array_new(arena, DTYPE_F32, weight->shape);
    dtype_convert(merged.data, DTYPE_F32, weight->data, weight->dtype, shape_count(merged.shape));
    file_release((Bytes){weight->data, (size_t)array_bytes(*weight)});
    Product product = {
        merged.data, as_floats(arena, inputs_first ? *down : *up, inputs_first, scale),
        as_floats(arena, inputs_first ? *up : *down, inputs_first, 1), rank, dims[1]};
    threads_for_each(dims[0], add_to_row, &product);
    *weight = merged;
    return true;
}

ArrayList adapters_merge(Arena *arena, ArrayList arrays, const Store *store, double scale) {
    ArrayList merged = {0}, kept = {0};
    StringList used = {0};
    for (int i = 0; i < arrays.count; i++) {
        NamedArray entry = arrays.items[i];
        const Variable *weight =
            str_ends_with(entry.name, "weight") ? store_find(store, entry.name) : NULL;
        int length = weight ? (int)(strlen(entry.name) - strlen("weight")) : 0;
        const char *down = str_format(arena, "%.*s" ADAPTER_DOWN, length, entry.name);
        const char *up = str_format(arena, "%.*s" ADAPTER_UP, length, entry.name);
        if (weight && merge(arena, &entry.array, weight->inputs_first, array_find(arrays, down),
                            array_find(arrays, up), scale)) {
            PUSH(arena, &used, down);
            PUSH(arena, &used, up);
        }
        PUSH(arena, &merged, entry);
    }
    for (int i = 0; i < merged.count; i++)
        if (!strings_contain(used, merged.items[i].name)) PUSH(arena, &kept, merged.items[i]);
    return kept;
}
