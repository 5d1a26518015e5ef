// Fills a frame from a picture: down the columns first, where the sums run over whole rows.
#include "core/formats/image/frame.h"

#include <math.h>

// One pixel of the result is a weighted sum of `count` neighbours. Constant padding has none.
typedef struct {
    int first, count;
    const float *weights;
} Window;

// Where the middle of a result's pixel lies in the picture; NaN in constant padding.
static double centre_of(FrameAxis axis, PadMode mode, int index) {
    int64_t before = llround((axis.low - axis.start) / axis.step);
    int64_t inside =
        pad_index(mode, index - before, max_i64(1, llround((axis.high - axis.low) / axis.step)));
    return inside < 0 || axis.high <= axis.low
               ? NAN
               : axis.start + ((double)(inside + before) + 0.5) * axis.step;
}

// A triangle, or Keys's cubic with a = -0.5.
static double filter(bool bicubic, double distance) {
    double x = fabs(distance);
    if (!bicubic) return fmax(0, 1 - x);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

static Window *windows_along(Arena *arena, const Frame *frame, int a, int length) {
    FrameAxis axis = frame->axes[a];
    double scale = (double)length / frame->source[a], width = fmax(1, axis.step * scale);
    double reach = (frame->bicubic ? 2 : 1) * width;
    double low = fmax(0, floor(axis.low * scale + 1e-6)),
           high = fmin(length, ceil(axis.high * scale - 1e-6));
    Window *windows = NEW_ARRAY(arena, Window, axis.size);
    for (int i = 0; i < axis.size; i++) {
        double centre = centre_of(axis, frame->pad_mode, i) * scale, total = 0;
        if (isnan(centre)) continue;
        int first = (int)fmax(low, floor(centre - reach + 0.5));
        int count = (int)fmax(0, fmin(high, floor(centre + reach + 0.5)) - first);
        float *weights = NEW_ARRAY(arena, float, count);
        for (int j = 0; j < count; j++)
            total += weights[j] = (float)filter(frame->bicubic, (first + j + 0.5 - centre) / width);
        for (int j = 0; j < count; j++)
            weights[j] /= (float)total;
        if (count && total > 0) windows[i] = (Window){first, count, weights};
    }
    return windows;
}

static void add_row(float *restrict sums, const uint8_t *restrict row, float weight,
                    int64_t count) {
    enum { BLOCK = 16 }; // a fixed count, so that the compiler vectorises it
    int64_t i = 0;
    for (; i + BLOCK <= count; i += BLOCK)
        for (int j = 0; j < BLOCK; j++)
            sums[i + j] += weight * (float)row[i + j];
    for (; i < count; i++)
        sums[i] += weight * (float)row[i];
}

static uint8_t weighted_sum(Window window, const float *values, int stride) {
    float sum = 0.5F;
    for (int j = 0; j < window.count; j++)
        sum += window.weights[j] * values[(int64_t)(window.first + j) * stride];
    return (uint8_t)(sum < 0 ? 0 : sum > 255 ? 255 : sum);
}

void frame_render(Arena *scratch, const Frame *frame, Image image, bool interleaved, uint8_t *to) {
    int64_t height = frame->axes[0].size, width = frame->axes[1].size, channels = image.channels;
    const Window *down = windows_along(scratch, frame, 0, image.height);
    const Window *across = windows_along(scratch, frame, 1, image.width);
    int64_t row = image.width * channels, first = row, end = 0;
    for (int64_t x = 0; x < width; x++) {
        if (!across[x].count) continue;
        first = min_i64(first, across[x].first * channels);
        end = max_i64(end, (across[x].first + across[x].count) * channels);
    }
    float *sums = NEW_ARRAY(scratch, float, row);
    int64_t pixel_stride = interleaved ? channels : 1,
            channel_stride = interleaved ? 1 : height * width;
    for (int64_t y = 0; y < height; y++) {
        memset(sums, 0, (size_t)row * sizeof *sums);
        for (int j = 0; j < down[y].count; j++)
            add_row(sums + first, image.pixels + (down[y].first + j) * row + first,
                    down[y].weights[j], end - first);
        for (int64_t c = 0; c < channels; c++)
            for (int64_t x = 0; x < width; x++)
                to[c * channel_stride + (y * width + x) * pixel_stride] =
                    weighted_sum(across[x], sums + c, image.channels);
    }
}

static int64_t nearest(const Frame *frame, int a, int index, int length) {
    double centre = centre_of(frame->axes[a], frame->pad_mode, index) * length / frame->source[a];
    return isnan(centre) ? -1 : pad_index(PAD_EDGE, (int64_t)centre, length);
}

void frame_render_labels(const Frame *frame, Image mask, int32_t fill, int32_t *to) {
    const int32_t *labels = (const int32_t *)mask.pixels;
    for (int j = 0, width = frame->axes[1].size; j < width; j++)
        to[j] = (int32_t)nearest(frame, 1, j, mask.width);
    // The first row holds the columns until its own turn comes.
    for (int64_t i = frame->axes[0].size - 1, width = frame->axes[1].size; i >= 0; i--) {
        int64_t y = nearest(frame, 0, (int)i, mask.height);
        for (int64_t j = 0; j < width; j++)
            to[i * width + j] = y < 0 || to[j] < 0 ? fill : labels[y * mask.width + to[j]];
    }
}
