// Walks several strided axes as one.
#include "backends/cpu/kernels/contraction.h"

void extent_add(Extent *extent, int64_t size, int64_t a_stride, int64_t b_stride,
                int64_t c_stride) {
    if (size == 1) return;
    int64_t strides[] = {a_stride, b_stride, c_stride};
    bool merges = extent->rank > 0;
    for (int operand = 0; merges && operand < 3; operand++)
        merges = extent->strides[operand][extent->rank - 1] == size * strides[operand];
    if (!merges) extent->sizes[extent->rank++] = 1;
    extent->sizes[extent->rank - 1] *= size;
    for (int operand = 0; operand < 3; operand++)
        extent->strides[operand][extent->rank - 1] = strides[operand];
}

int64_t extent_count(const Extent *extent) {
    int64_t count = 1;
    for (int axis = 0; axis < extent->rank; axis++)
        count *= extent->sizes[axis];
    return count;
}

void extent_offsets(const Extent *extent, int operand, int64_t first, int64_t count,
                    int64_t *offsets) {
    const int64_t *sizes = extent->sizes, *strides = extent->strides[operand];
    int64_t at[MAX_RANK] = {0}, offset = 0;
    int last = extent->rank - 1;
    for (int axis = last; axis >= 0 && count; axis--) {
        at[axis] = first % sizes[axis];
        first /= sizes[axis];
        offset += at[axis] * strides[axis];
    }
    if (last < 0 && count) offsets[0] = 0;
    for (int64_t done = 0; done < count && last >= 0;) {
        int64_t run = min_i64(sizes[last] - at[last], count - done), stride = strides[last];
        for (int64_t i = 0; i < run; i++, offset += stride)
            offsets[done++] = offset;
        at[last] += run;
        for (int axis = last; axis > 0 && at[axis] == sizes[axis]; axis--) {
            offset += strides[axis - 1] - sizes[axis] * strides[axis];
            at[axis] = 0;
            at[axis - 1]++;
        }
    }
}
