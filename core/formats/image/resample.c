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

// The pixels, of a copy at that scale, that a stretch of the picture touches.
typedef struct {
    double first, end;
} Span;

static Span span_of(double low, double high, double scale) {
    return (Span){floor(low * scale + 1e-6), ceil(high * scale - 1e-6)};
}

// The weights add up to 1 over the canvas, of which the picture may be only a part.
static Window window_at(Arena *arena, double centre, double width, bool bicubic, Span canvas,
                        Span picture) {
    double reach = (bicubic ? 2 : 1) * width, total = 0;
    Span taps = {fmax(canvas.first, floor(centre - reach + 0.5)),
                 fmin(canvas.end, floor(centre + reach + 0.5))};
    for (int j = (int)taps.first; j < (int)taps.end; j++)
        total += filter(bicubic, (j + 0.5 - centre) / width);
    int first = (int)fmax(taps.first, picture.first),
        count = (int)fmin(taps.end, picture.end) - first;
    if (count <= 0 || total <= 0) return (Window){0};
    float *weights = NEW_ARRAY(arena, float, count);
    for (int j = 0; j < count; j++)
        weights[j] = (float)(filter(bicubic, (first + j + 0.5 - centre) / width) / total);
    return (Window){first, count, weights};
}

static Window *windows_along(Arena *arena, const Frame *frame, int a, int length) {
    FrameAxis axis = frame->axes[a];
    double scale = (double)length / frame->source[a], width = fmax(1, axis.step * scale);
    Span picture = span_of(axis.low, axis.high, scale);
    Span canvas = picture = (Span){fmax(0, picture.first), fmin(length, picture.end)};
    if (axis.blends_padding)
        canvas = span_of(axis.low = axis.canvas[0], axis.high = axis.canvas[1], scale);
    Window *windows = NEW_ARRAY(arena, Window, axis.size);
    for (int i = 0; i < axis.size; i++) {
        double centre = centre_of(axis, frame->pad_mode, i) * scale;
        if (!isnan(centre))
            windows[i] = window_at(arena, centre, width, frame->bicubic, canvas, picture);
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

void frame_render_labels(Arena *scratch, const Frame *frame, Image mask, int32_t fill,
                         int32_t *to) {
    const int32_t *labels = (const int32_t *)mask.pixels;
    int64_t *columns = NEW_ARRAY(scratch, int64_t, frame->axes[1].size);
    for (int j = 0; j < frame->axes[1].size; j++)
        columns[j] = nearest(frame, 1, j, mask.width);
    for (int i = 0; i < frame->axes[0].size; i++) {
        int64_t y = nearest(frame, 0, i, mask.height);
        for (int j = 0; j < frame->axes[1].size; j++)
            *to++ = y < 0 || columns[j] < 0 ? fill : labels[y * mask.width + columns[j]];
    }
}
