// Fills tiles: from inputs of any type and strides, and with random numbers.
#include "backends/cpu/vector/vector.h"

INLINE float load_one(const void *from, DType dtype, int64_t index) {
    if (dtype == DTYPE_BF16)
        return (union {
                   uint32_t bits;
                   float value;
               }){(uint32_t)((const uint16_t *)from)[index] << 16}
            .value;
    return dtype == DTYPE_F32   ? ((const float *)from)[index]
           : dtype == DTYPE_I32 ? (float)((const int32_t *)from)[index]
                                : (float)((const uint8_t *)from)[index];
}

// `dtype` is a constant. A tile has room for a vector past its end.
INLINE void load_rows(float *restrict tile, const void *restrict from, DType dtype,
                      int64_t row_stride, int64_t column_stride, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++, tile += columns) {
        int64_t start = row * row_stride, n = 0;
        if (column_stride == 0) {
            for (Vec value = vec_splat(load_one(from, dtype, start)); n < columns; n += LANES)
                vec_store(tile + n, value);
        }
        for (; column_stride == 1 && n + LANES <= columns; n += LANES)
            for (int i = 0; i < LANES; i++)
                tile[n + i] = load_one(from, dtype, start + n + i);
        for (; n < columns; n++)
            tile[n] = load_one(from, dtype, start + n * column_stride);
    }
}

static void load(float *tile, const void *from, DType dtype, int64_t row_stride,
                 int64_t column_stride, int64_t rows, int64_t columns) {
    if (dtype == DTYPE_F32)
        load_rows(tile, from, DTYPE_F32, row_stride, column_stride, rows, columns);
    else if (dtype == DTYPE_I32)
        load_rows(tile, from, DTYPE_I32, row_stride, column_stride, rows, columns);
    else if (dtype == DTYPE_BF16)
        load_rows(tile, from, DTYPE_BF16, row_stride, column_stride, rows, columns);
    else
        load_rows(tile, from, DTYPE_U8, row_stride, column_stride, rows, columns);
}

static void random_loop(float *out, int64_t count, uint64_t key, uint64_t first, uint64_t step) {
    // The indices are 64 bits wide, and kept as two vectors of halves.
    Bits low = {0}, high = {0};
    for (int i = 0; i < LANES; i++) {
        low[i] = (uint32_t)(first + i * step);
        high[i] = (uint32_t)((key >> 32) + ((first + i * step) >> 32));
    }
    for (int64_t i = 0; i < count; i += LANES) {
        Bits bits = low;
        RANDOM_HASH(bits, (uint32_t)key, high);
        vec_store_some(out + i, __builtin_convertvector((Mask)(bits >> 8), Vec) * 0x1p-24F,
                       count - i);
        Bits next = low + (uint32_t)(LANES * step);
        high += (uint32_t)(LANES * step >> 32) - (Bits)(next < low);
        low = next;
    }
}

const SourceLoops FOR_ISA(source_loops) = {load, random_loop};
