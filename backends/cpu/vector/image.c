// Pooling and resampling, one row of a channels-last image at a time, vectorised over channels.
#include "backends/cpu/vector/vector.h"

typedef struct {
    float *data; // of one image: [height, width, channels]
    int64_t channels, height, width;
} Sample;

INLINE Sample image_of(const View *view, int64_t sample) {
    const int64_t *dims = view->shape.dims;
    return (Sample){(float *)view->data + sample * dims[1] * dims[2] * dims[3], dims[1], dims[2],
                    dims[3]};
}

INLINE float *pixel(Sample image, int64_t y, int64_t x) {
    return image.data + (y * image.width + x) * image.channels;
}

INLINE void clear_row(Sample image, int64_t y) {
    memset(pixel(image, y, 0), 0, (size_t)(image.width * image.channels) * sizeof(float));
}

// The taps of one window that fall inside the image.
typedef struct {
    int64_t origin; // where tap 0 would be
    int first, end;
} Window;

INLINE Window window_of(const Pooling *pooling, int axis, int64_t output, int64_t size) {
    Window window = {output * pooling->stride[axis] - pooling->padding[axis], 0,
                     pooling->kernel[axis]};
    int64_t dilation = pooling->dilation[axis];
    while (window.origin + window.first * dilation < 0)
        window.first++;
    while (window.origin + (window.end - 1) * dilation >= size)
        window.end--;
    return window;
}

// The outputs of a row whose windows lie wholly inside it.
INLINE Range inner_outputs(const Pooling *pooling, int64_t width, int64_t outputs) {
    int64_t reach = (pooling->kernel[1] - 1) * pooling->dilation[1], stride = pooling->stride[1];
    int64_t room = width + pooling->padding[1] - reach;
    return (Range){ceil_div(pooling->padding[1], stride),
                   room > 0 ? min_i64(ceil_div(room, stride), outputs) : 0};
}

INLINE Window window_across(const Pooling *pooling, Range inner, int64_t x, int64_t width) {
    if (x < inner.first || x >= inner.end) return window_of(pooling, 1, x, width);
    return (Window){x * pooling->stride[1] - pooling->padding[1], 0, pooling->kernel[1]};
}

// One or two vectors of channels of one window, whose tap 0 would be at `origin`.
INLINE void pool_window(const Pooling *pooling, Sample in, int64_t origin, Window down,
                        Window across, int vectors, int64_t count, float *out, float *winners) {
    int64_t step = pooling->dilation[1] * in.channels,
            row_step = pooling->dilation[0] * in.width * in.channels;
    Vec best[] = {vec_splat(-INFINITY), vec_splat(-INFINITY)};
    Mask winner[] = {(Mask){0} - 1, (Mask){0} - 1};
    for (int i = down.first; i < down.end; i++) {
        const float *at = in.data + (origin + i * row_step + across.first * step);
        Mask tap = (Mask){0} + (i * pooling->kernel[1] + across.first);
        for (int j = across.first; j < across.end; j++, at += step, tap += 1) {
            UNROLL
            for (int v = 0; v < vectors; v++) {
                Vec value = vec_load_some(at + v * LANES, count);
                Mask wins = (value > best[v]) | vec_is_nan(value);
                best[v] = vec_blend(wins, value, best[v]);
                winner[v] = (Mask)vec_blend(wins, (Vec)tap, (Vec)winner[v]);
            }
        }
    }
    UNROLL
    for (int v = 0; v < vectors; v++) {
        vec_store_some(out + v * LANES, best[v], count);
        vec_store_some(winners + v * LANES, (Vec)winner[v], count);
    }
}

static void max_pool(const Pooling *shared, const View *views, int64_t sample, int64_t y) {
    const Pooling pooling = *shared;
    Sample in = image_of(&views[0], sample), out = image_of(&views[1], sample);
    float *to = pixel(out, y, 0), *winners = pixel(image_of(&views[2], sample), y, 0);
    Window down = window_of(&pooling, 0, y, in.height);
    Range inner = inner_outputs(&pooling, in.width, out.width);
    for (int64_t x = 0; x < out.width; x++, to += in.channels, winners += in.channels) {
        Window across = window_across(&pooling, inner, x, in.width);
        int64_t origin = (down.origin * in.width + across.origin) * in.channels, c = 0;
        for (; c + 2 * LANES <= in.channels; c += 2 * LANES)
            pool_window(&pooling, in, origin + c, down, across, 2, LANES, to + c, winners + c);
        for (; c < in.channels; c += LANES)
            pool_window(&pooling, in, origin + c, down, across, 1, in.channels - c, to + c,
                        winners + c);
    }
}

INLINE void unpool_lanes(bool adds, float *to, int64_t step, const float *seeds,
                         const float *winners, int tap, int64_t count, int64_t channels,
                         int64_t lanes) {
    for (int64_t from = 0; from < count * channels; from += channels, to += step) {
        Mask won = (Mask)vec_load_some(winners + from, lanes) == tap;
        Vec share = (Vec)(won & (Mask)vec_load_some(seeds + from, lanes));
        vec_store_some(to, adds ? vec_load_some(to, lanes) + share : share, lanes);
    }
}

// Gives one tap of each of `count` windows the gradient where it won. The windows are `step` apart.
INLINE void unpool_tap(bool adds, float *to, int64_t step, const float *seeds, const float *winners,
                       int tap, int64_t count, int64_t channels) {
    int64_t c = 0;
    for (; c + LANES <= channels; c += LANES)
        unpool_lanes(adds, to + c, step, seeds + c, winners + c, tap, count, channels, LANES);
    if (c < channels)
        unpool_lanes(adds, to + c, step, seeds + c, winners + c, tap, count, channels,
                     channels % LANES);
}

// Where windows tile the image, each pixel is written once, and needs no clearing.
static bool tiles_image(const Pooling *pooling, Sample seed, Sample out) {
    for (int axis = 0; axis < 2; axis++)
        if (pooling->kernel[axis] != pooling->stride[axis] || pooling->padding[axis] ||
            pooling->dilation[axis] != 1)
            return false;
    return seed.height * pooling->stride[0] == out.height &&
           seed.width * pooling->stride[1] == out.width;
}

static void max_pool_grad(const Pooling *pooling, const View *views, int64_t sample, int64_t y) {
    Sample seed = image_of(&views[0], sample), winners = image_of(&views[1], sample);
    Sample out = image_of(&views[2], sample);
    bool adds = !tiles_image(pooling, seed, out);
    if (adds) clear_row(out, y);
    int stride = pooling->stride[1];
    for (int i = 0; i < pooling->kernel[0]; i++) {
        int start = (int)y + pooling->padding[0] - i * pooling->dilation[0],
            from = start / pooling->stride[0];
        if (start < 0 || start % pooling->stride[0] || from >= seed.height) continue;
        for (int j = 0; j < pooling->kernel[1]; j++) {
            int shift = j * pooling->dilation[1] - pooling->padding[1],
                tap = i * pooling->kernel[1] + j;
            int64_t first = shift < 0 ? (stride - 1 - shift) / stride : 0;
            int64_t end = min_i64(seed.width, ((int)out.width - shift + stride - 1) / stride);
            if (end <= first) continue;
            float *to = pixel(out, y, first * stride + shift);
            const float *seeds = pixel(seed, from, first), *won = pixel(winners, from, first);
            if (adds)
                unpool_tap(true, to, stride * out.channels, seeds, won, tap, end - first,
                           out.channels);
            else
                unpool_tap(false, to, stride * out.channels, seeds, won, tap, end - first,
                           out.channels);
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

static void resample(Taps *const *taps, const View *views, int64_t sample, int64_t y) {
    Sample in = image_of(&views[0], sample), out = image_of(&views[1], sample);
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

static void resample_transposed(Taps *const *taps, const View *views, int64_t sample, int64_t y) {
    Sample in = image_of(&views[0], sample), out = image_of(&views[1], sample);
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
