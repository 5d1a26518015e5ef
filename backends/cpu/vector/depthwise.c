// Depthwise convolution on a plane: one vector of channels of one padded image.
#include "backends/cpu/vector/vector.h"

static void fill_plane(const Plane *plane, const float *image) {
    const Plane p = *plane;
    for (int64_t y = 0; y < p.height; y++) {
        float *to = p.values + (p.origin + y * p.row_length);
        for (int64_t x = 0; x < p.width; x++, image += p.channels, to += LANES) {
            __builtin_prefetch(image + 2 * LANES, 0, 2); // for the next plane
            vec_store(to, vec_load_some(image, p.lanes));
        }
    }
}

static void empty_plane(const Plane *plane, float *image, const float *bias) {
    const Plane p = *plane;
    Vec start = bias ? vec_load_some(bias, p.lanes) : (Vec){0};
    for (int64_t y = 0; y < p.height; y++) {
        const float *from = p.values + (p.origin + y * p.row_length);
        for (int64_t x = 0; x < p.width; x++, image += p.channels, from += LANES) {
            __builtin_prefetch(image + 2 * LANES, 1, 2);
            vec_store_some(image, vec_load(from) + start, p.lanes);
        }
    }
}

INLINE void find_windows(const Plane *p, int64_t first, float **windows) {
    UNROLL
    for (int i = 0; i < PIXEL_GROUP; i++)
        windows[i] = p->values + p->windows[first + i];
}

INLINE void load_group(const Plane *p, int64_t first, const float *response, Vec *values) {
    UNROLL
    for (int i = 0; i < PIXEL_GROUP; i++) {
        const float *at = response + (first + i) * p->channels;
        __builtin_prefetch(at + 2 * LANES, 0, 2);
        values[i] = first + i < p->pixels ? vec_load_some(at, p->lanes) : (Vec){0};
    }
}

static void gather(const Plane *plane, float *response, const float *bias) {
    const Plane p = *plane;
    Vec start = bias ? vec_load_some(bias, p.lanes) : (Vec){0}, sums[PIXEL_GROUP];
    for (int64_t first = 0; first < p.pixels; first += PIXEL_GROUP) {
        float *windows[PIXEL_GROUP];
        find_windows(&p, first, windows);
        UNROLL
        for (int i = 0; i < PIXEL_GROUP; i++)
            sums[i] = start;
        for (int64_t tap = 0; tap < p.tap_count; tap++) {
            Vec weight = vec_load(p.filter + tap * LANES);
            UNROLL
            for (int i = 0; i < PIXEL_GROUP; i++)
                sums[i] = vec_fma(weight, vec_load(windows[i] + p.taps[tap]), sums[i]);
        }
        UNROLL
        for (int i = 0; i < PIXEL_GROUP; i++) {
            float *at = response + (first + i) * p.channels;
            __builtin_prefetch(at + 2 * LANES, 1, 2);
            if (first + i < p.pixels) vec_store_some(at, sums[i], p.lanes);
        }
    }
}

static void scatter(const Plane *plane, const float *response) {
    const Plane p = *plane;
    for (int64_t first = 0; first < p.pixels; first += PIXEL_GROUP) {
        float *windows[PIXEL_GROUP];
        Vec values[PIXEL_GROUP];
        find_windows(&p, first, windows);
        load_group(&p, first, response, values);
        for (int64_t tap = 0; tap < p.tap_count; tap++) {
            Vec weight = vec_load(p.filter + tap * LANES);
            int64_t offset = p.taps[tap];
            UNROLL
            for (int i = 0; i < PIXEL_GROUP; i++)
                vec_store(windows[i] + offset,
                          vec_fma(weight, values[i], vec_load(windows[i] + offset)));
        }
    }
}

static void correlate(const Plane *plane, const float *response) {
    const Plane p = *plane;
    for (int64_t first = 0; first < p.pixels; first += PIXEL_GROUP) {
        float *windows[PIXEL_GROUP];
        Vec values[PIXEL_GROUP];
        find_windows(&p, first, windows);
        load_group(&p, first, response, values);
        for (int64_t tap = 0; tap < p.tap_count; tap++) {
            Vec sums[2] = {vec_load(p.filter + tap * LANES)};
            UNROLL
            for (int i = 0; i < PIXEL_GROUP; i++)
                sums[i % 2] = vec_fma(values[i], vec_load(windows[i] + p.taps[tap]), sums[i % 2]);
            vec_store(p.filter + tap * LANES, sums[0] + sums[1]);
        }
    }
}

const DepthwiseLoops FOR_ISA(depthwise_loops) = {fill_plane, empty_plane, gather, scatter,
                                                 correlate};
