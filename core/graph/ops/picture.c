// Affine warps, and a loader's resizing and cropping.
#include "core/graph/op_table.h"

static int warp_infer(Tensor node, TensorType *results) {
    Tensor x = node->inputs[0];
    if (require_rank(node, x, 4, "[batch, channels, height, width]"))
        require_type(node, node->inputs[1], "maps", DTYPE_F32, SHAPE(k_dim(x, 0), 6));
    if (x->dtype != DTYPE_I32 || ATTRIBUTES(node, Warp).bilinear) require_dtype(node, x, DTYPE_F32);
    return infer_same(node, results);
}

// A pixel's offset in its plane; negative in constant padding.
static int64_t offset_of(const Warp *warp, const int64_t *size, int64_t y, int64_t x) {
    y = pad_index(warp->pad_mode, y, size[0]);
    x = pad_index(warp->pad_mode, x, size[1]);
    return y < 0 || x < 0 ? -1 : y * size[1] + x;
}

// Far outside, NaN included, is as good as just outside, and fits an integer.
static int64_t whole_below(double x) {
    enum { FAR = 1 << 30 };
    return x > -FAR && x < FAR ? (int64_t)(x + FAR) - FAR : FAR;
}

// `dims` are the channels, the height and the width. Either type's elements have four bytes.
static void take_nearest(const Warp *warp, const int64_t *dims, const int32_t *from,
                         const double *at, int32_t fill, int32_t *to) {
    int64_t offset = offset_of(warp, dims + 1, whole_below(at[0] + 0.5), whole_below(at[1] + 0.5));
    for (int64_t c = 0, plane = dims[1] * dims[2]; c < dims[0]; c++)
        memcpy(to + c * plane, offset < 0 ? &fill : from + c * plane + offset, sizeof *to);
}

static void interpolate(const Warp *warp, const int64_t *dims, const float *from, const double *at,
                        float *to) {
    int64_t top = whole_below(at[0]), left = whole_below(at[1]), offsets[4];
    float down = (float)(at[0] - (double)top), across = (float)(at[1] - (double)left), weights[4];
    for (int i = 0; i < 4; i++) {
        offsets[i] = offset_of(warp, dims + 1, top + i / 2, left + i % 2);
        weights[i] = (i / 2 ? down : 1 - down) * (i % 2 ? across : 1 - across);
    }
    for (int64_t c = 0, plane = dims[1] * dims[2]; c < dims[0]; c++) {
        float sum = 0;
        for (int i = 0; i < 4; i++)
            sum += weights[i] * (offsets[i] < 0 ? (float)warp->fill : from[c * plane + offsets[i]]);
        to[c * plane] = sum;
    }
}

static void warp_reference(const void *attributes, const View *inputs, const View *results) {
    const Warp *warp = attributes;
    const int64_t *dims = inputs[0].shape.dims + 1;
    double middle[] = {(double)(dims[1] - 1) / 2, (double)(dims[2] - 1) / 2};
    int32_t fill;
    dtype_convert(&fill, inputs[0].dtype, &warp->fill, DTYPE_F64, 1);
    for (int64_t n = 0, size = dims[0] * dims[1] * dims[2]; n < inputs[0].shape.dims[0]; n++) {
        const float *m = (const float *)inputs[1].data + 6 * n,
                    *from = (const float *)inputs[0].data + n * size;
        float *to = (float *)results[0].data + n * size;
        for (int64_t row = 0; row < dims[1]; row++) {
            for (int64_t column = 0; column < dims[2]; column++, to++) {
                double y = (double)row - middle[0], x = (double)column - middle[1];
                double at[] = {m[3] * x + m[4] * y + m[5] + middle[0],
                               m[0] * x + m[1] * y + m[2] + middle[1]};
                if (warp->bilinear)
                    interpolate(warp, dims, from, at, to);
                else
                    take_nearest(warp, dims, (const int32_t *)from, at, fill, (int32_t *)to);
            }
        }
    }
}

const Op op_warp = {"warp",
                    OP_KERNEL,
                    sizeof(Warp),
                    ORDER_ROW_MAJOR,
                    ORDER_ROW_MAJOR,
                    .infer = warp_infer,
                    .reference = warp_reference};

Tensor k_warp(Tensor x, Tensor maps, Warp warp) {
    return K_OP(op_warp, &warp, x, maps);
}

static int frame_infer(Tensor node, TensorType *results) {
    Tensor x = node->inputs[0];
    if (!require_rank(node, x, 4, "[batch, height, width, channels]") ||
        !require_dtype(node, x, DTYPE_U8))
        return 1;
    Frame frame = frame_place(node->attributes, (int)k_dim(x, 1), (int)k_dim(x, 2), 0);
    results[0].shape = SHAPE(k_dim(x, 0), k_dim(x, 3), frame.axes[0].size, frame.axes[1].size);
    return 1;
}

static void frame_reference(const void *attributes, const View *inputs, const View *results) {
    const int64_t *dims = inputs[0].shape.dims;
    Frame frame = frame_place(attributes, (int)dims[1], (int)dims[2], 0);
    int64_t size = shape_count(shape_tail(results[0].shape));
    for (int64_t n = 0; n < dims[0]; n++) {
        Arena *scratch = arena_new();
        Image image = {(int)dims[1], (int)dims[2], (int)dims[3],
                       (uint8_t *)inputs[0].data + n * inputs[0].strides[0]};
        uint8_t *framed = arena_alloc(scratch, (size_t)size);
        frame_render(scratch, &frame, image, false, framed);
        dtype_convert((float *)results[0].data + n * size, DTYPE_F32, framed, DTYPE_U8, size);
        arena_free(scratch);
    }
}

const Op op_frame = {"frame",
                     OP_KERNEL,
                     sizeof(Framing),
                     ORDER_ROW_MAJOR,
                     ORDER_ROW_MAJOR,
                     .infer = frame_infer,
                     .reference = frame_reference};

Tensor k_frame(Tensor x, const Framing *framing) {
    return K_OP(op_frame, framing, x);
}
