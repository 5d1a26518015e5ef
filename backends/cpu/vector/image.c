// Pooling and resampling, one row of a channels-last image at a time, vectorised over channels.
#include "backends/cpu/vector/vector.h"

typedef struct {
    float *data; // of one image: [height, width, channels]
    int64_t channels, height, width;
} Image;

INLINE Image image_of(const View *view, int64_t sample) {
    const int64_t *dims = view->shape.dims;
    return (Image){(float *)view->data + sample * dims[1] * dims[2] * dims[3], dims[1], dims[2],
                   dims[3]};
}

INLINE float *pixel(Image image, int64_t y, int64_t x) {
    return image.data + (y * image.width + x) * image.channels;
}

INLINE void clear_row(Image image, int64_t y) {
    memset(pixel(image, y, 0), 0, (size_t)(image.width * image.channels) * sizeof(float));
}

// The taps of one window that fall inside the image.
typedef struct {
    int64_t origin; // where tap 0 would be
    int first, end;
} Span;

INLINE Span span_of(const Pooling *pooling, int axis, int64_t output, int64_t size) {
    Span span = {output * pooling->stride[axis] - pooling->padding[axis], 0, pooling->kernel[axis]};
    int64_t dilation = pooling->dilation[axis];
    while (span.origin + span.first * dilation < 0)
        span.first++;
    while (span.origin + (span.end - 1) * dilation >= size)
        span.end--;
    return span;
}

static void max_pool(const Pooling *shared, const View *views, int64_t row) {
    const Pooling pooling = *shared;
    int64_t sample = row / views[1].shape.dims[2], y = row % views[1].shape.dims[2];
    Image in = image_of(&views[0], sample), out = image_of(&views[1], sample);
    Image winners = image_of(&views[2], sample);
    Span down = span_of(&pooling, 0, y, in.height);
    for (int64_t x = 0; x < out.width; x++) {
        Span across = span_of(&pooling, 1, x, in.width);
        for (int64_t c = 0; c < in.channels; c += LANES) {
            Vec best = vec_splat(-INFINITY);
            Mask winner = (Mask){0} - 1;
            for (int64_t i = down.first; i < down.end; i++) {
                for (int64_t j = across.first; j < across.end; j++) {
                    const float *at = pixel(in, down.origin + i * pooling.dilation[0],
                                            across.origin + j * pooling.dilation[1]);
                    Vec value = vec_load_some(at + c, in.channels - c);
                    Mask wins = (value > best) | vec_is_nan(value),
                         tap = (Mask){0} + (int)(i * pooling.kernel[1] + j);
                    best = vec_blend(wins, value, best);
                    winner = (Mask)vec_blend(wins, (Vec)tap, (Vec)winner);
                }
            }
            vec_store_some(pixel(out, y, x) + c, best, in.channels - c);
            vec_store_some(pixel(winners, y, x) + c, (Vec)winner, in.channels - c);
        }
    }
}

INLINE void add_where_won(float *to, const float *gradient, const float *winners, int tap,
                          int64_t channels) {
    for (int64_t c = 0; c < channels; c += LANES) {
        int64_t count = channels - c;
        Mask won = (Mask)vec_load_some(winners + c, count) == tap;
        Vec share = (Vec)(won & (Mask)vec_load_some(gradient + c, count));
        vec_store_some(to + c, vec_load_some(to + c, count) + share, count);
    }
}

static void max_pool_grad(const Pooling *shared, const View *views, int64_t row) {
    const Pooling pooling = *shared;
    int64_t sample = row / views[2].shape.dims[2], y = row % views[2].shape.dims[2];
    Image seed = image_of(&views[0], sample), winners = image_of(&views[1], sample);
    Image out = image_of(&views[2], sample);
    clear_row(out, y);
    for (int i = 0; i < pooling.kernel[0]; i++) {
        int64_t start = y + pooling.padding[0] - (int64_t)i * pooling.dilation[0];
        int64_t from = start / pooling.stride[0];
        if (start < 0 || start % pooling.stride[0] || from >= seed.height) continue;
        for (int64_t x = 0; x < seed.width; x++) {
            Span across = span_of(&pooling, 1, x, out.width);
            for (int j = across.first; j < across.end; j++)
                add_where_won(pixel(out, y, across.origin + (int64_t)j * pooling.dilation[1]),
                              pixel(seed, from, x), pixel(winners, from, x),
                              i * pooling.kernel[1] + j, out.channels);
        }
    }
}

INLINE float tap_weight(Taps taps, int64_t i) {
    return (float)(i ? taps.weight : taps.first_weight);
}

INLINE void add_scaled(float *to, const float *from, float weight, int64_t count) {
    for (; count > 0; count -= LANES, to += LANES, from += LANES)
        vec_store_some(
            to, vec_fma(vec_splat(weight), vec_load_some(from, count), vec_load_some(to, count)),
            count);
}

static void resample(Taps *const *taps, const View *views, int64_t row) {
    int64_t sample = row / views[1].shape.dims[2], y = row % views[1].shape.dims[2];
    Image in = image_of(&views[0], sample), out = image_of(&views[1], sample);
    clear_row(out, y);
    Taps down = taps[0][y];
    for (int64_t i = 0; i < down.count; i++) {
        for (int64_t x = 0; x < out.width; x++) {
            Taps across = taps[1][x];
            for (int64_t j = 0; j < across.count; j++)
                add_scaled(pixel(out, y, x), pixel(in, down.first + i, across.first + j),
                           tap_weight(down, i) * tap_weight(across, j), in.channels);
        }
    }
}

static void resample_transposed(Taps *const *taps, const View *views, int64_t row) {
    int64_t sample = row / views[1].shape.dims[2], y = row % views[1].shape.dims[2];
    Image in = image_of(&views[0], sample), out = image_of(&views[1], sample);
    clear_row(out, y);
    for (int64_t from = 0; from < in.height; from++) {
        Taps down = taps[0][from];
        if (y < down.first || y >= down.first + down.count) continue;
        for (int64_t x = 0; x < in.width; x++) {
            Taps across = taps[1][x];
            for (int64_t j = 0; j < across.count; j++)
                add_scaled(pixel(out, y, across.first + j), pixel(in, from, x),
                           tap_weight(down, y - down.first) * tap_weight(across, j), in.channels);
        }
    }
}

const ImageLoops FOR_ISA(image_loops) = {max_pool, max_pool_grad, resample, resample_transposed};
