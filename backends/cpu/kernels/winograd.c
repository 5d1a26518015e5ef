// Decides where Winograd's method pays, and finds the pixels and taps that its transforms work on.
#include "backends/cpu/kernels/winograd.h"

enum { FEWEST_CHANNELS = 16 };

Winograd winograd_of(const Cpu *cpu, Arena *arena, const Instruction *instruction,
                     const WinogradLoops *loops) {
    bool makes_filter = instruction->op == &op_conv_filter_grad;
    Winograd w = {
        {NULL, cpu, instruction},
        loops,
        .mirrored = instruction->op == &op_conv_transpose,
        .makes_filter = makes_filter,
        .filter = makes_filter ? instruction->input_count : 1,
        .response = makes_filter ? 1 : instruction->input_count,
        .inputs = instruction->views[0].shape.dims[1],
        .points = (loops->tile + loops->kernel - 1) * (loops->tile + loops->kernel - 1),
        .taps = loops->kernel * loops->kernel,
    };
    const Convolution *geometry = instruction->attributes; // a FilterGradient begins with one
    const int64_t *response = instruction->views[w.response].shape.dims;
    for (int axis = 0; axis < 2; axis++) {
        w.padding[axis] = w.mirrored ? loops->kernel - 1 - geometry->pad_before[axis]
                                     : geometry->pad_before[axis];
        w.grid[axis] = ceil_div(response[2 + axis], loops->tile);
    }
    w.outputs = response[1];
    w.tiles = response[0] * w.grid[0] * w.grid[1];
    w.zeros = NEW_ARRAY(arena, float, max_i64(w.inputs, w.outputs));
    return w;
}

// The pixels of a tile in the response, or with a `border` those of its patch in the image.
static void find_pixels(const Winograd *w, const View *view, int64_t border, int64_t tile,
                        int64_t channel, const float *outside, float **pixels) {
    int64_t size = w->loops->tile, side = size + border;
    uint32_t row = (uint32_t)tile / (uint32_t)w->grid[1], sample = row / (uint32_t)w->grid[0];
    int64_t top = (row - sample * w->grid[0]) * size - (border ? w->padding[0] : 0);
    int64_t left = (tile - row * w->grid[1]) * size - (border ? w->padding[1] : 0);
    int64_t height = view->shape.dims[2], width = view->shape.dims[3], step = view->strides[3];
    float *data = view->data;
    for (int64_t y = top; y < top + side; y++) {
        int64_t at = sample * view->strides[0] + y * view->strides[2] + left * step + channel;
        uint64_t inside = y >= 0 && y < height ? (uint64_t)width : 0;
        for (int64_t x = left; x < left + side; x++, at += step)
            *pixels++ = (uint64_t)x < inside ? data + at : (float *)outside;
    }
}

void winograd_from_image(const Winograd *w, const View *views, int64_t tile, Range channels,
                         Points points) {
    float *pixels[MOST_POINTS];
    find_pixels(w, &views[0], w->loops->kernel - 1, tile, channels.first, w->zeros, pixels);
    w->loops->from_image(pixels, channels.end - channels.first, &points, NULL);
}

void winograd_from_response(const Winograd *w, const View *views, int64_t tile, Range channels,
                            Points points) {
    float *pixels[MOST_POINTS];
    find_pixels(w, &views[w->response], 0, tile, channels.first, w->zeros, pixels);
    w->loops->from_result(pixels, channels.end - channels.first, &points, NULL);
}

void winograd_to_response(const Winograd *w, const View *views, int64_t tile, Range channels,
                          Points points, float *spare) {
    float *pixels[MOST_POINTS];
    const float *bias = views[2].data;
    find_pixels(w, &views[w->response], 0, tile, channels.first, spare, pixels);
    w->loops->to_result(pixels, channels.end - channels.first, &points,
                        bias ? bias + channels.first : NULL);
}

int64_t winograd_spare_floats(const Winograd *w) {
    return max_i64(w->taps * (FILTER_ROWS + 1) * w->kernel.cpu->isa->matrix->panel_width,
                   w->outputs);
}

void winograd_from_filter(const Winograd *w, const View *filter, Range inputs, Range outputs,
                          Points points, float *spare) {
    const MatrixLoops *matrix = w->kernel.cpu->isa->matrix;
    const int64_t *strides = filter->strides;
    int64_t rows[FILTER_ROWS], side = w->loops->kernel, panel = matrix->panel_width;
    Unpacked tap = {NULL, rows, inputs.end - inputs.first, outputs.end - outputs.first,
                    strides[w->mirrored]};
    for (int64_t i = 0; i < tap.depth; i++)
        rows[i] = (inputs.first + i) * strides[!w->mirrored];
    float *taps[MOST_TAPS];
    for (int64_t i = 0; i < w->taps; i++) {
        int64_t source = w->mirrored ? w->taps - 1 - i : i;
        tap.data = (const float *)filter->data + source / side * strides[2] +
                   source % side * strides[3] + outputs.first * tap.column_stride;
        taps[i] = spare + i * (FILTER_ROWS + 1) * panel;
        w->kernel.cpu->isa->pack->pack_b(taps[i], &tap);
    }
    w->loops->from_filter(taps, tap.depth * panel, &points, NULL);
}

static bool applies(const Winograd *w, const Convolution *geometry) {
    const View *filter = &w->kernel.instruction->views[w->filter];
    for (int axis = 0; axis < 2; axis++)
        if (filter->shape.dims[2 + axis] != w->loops->kernel || geometry->stride[axis] != 1 ||
            geometry->dilation[axis] != 1)
            return false;
    return w->kernel.cpu->winograd && geometry->groups == 1 &&
           min_i64(w->inputs, w->outputs) >= FEWEST_CHANNELS && w->tiles <= UINT32_MAX;
}

// In the time of one product of the direct method: for each point, the products, the transforms of
// the tiles and that of the filter. The factors are rough measurements.
static double cost(const Winograd *w) {
    double filter = (double)(w->inputs * w->outputs), channels = (double)(w->inputs + w->outputs);
    return (double)w->points * ((double)w->tiles * (1.15 * filter + 12 * channels) + 25 * filter);
}

// Every thread passes over all of the filter's points, or over its share of the image's. A
// gradient's points are written, read again and summed, and so count twice.
static bool filter_is_larger(const Winograd *w) {
    int64_t filter = w->inputs * w->outputs, threads = w->kernel.cpu->threads;
    return w->points * filter * (int64_t)sizeof(float) > w->kernel.cpu->cache_bytes &&
           w->tiles * (w->inputs + w->outputs) * 10 <=
               (w->makes_filter ? 25 : 12) * threads * filter;
}

static bool adopt(const Cpu *cpu, Arena *arena, Instruction instruction, Schedule *to) {
    Winograd best = {0}, *w = &best;
    for (int i = 0; i < WINOGRAD_FORMS; i++) {
        Winograd form = winograd_of(cpu, arena, &instruction, &cpu->isa->winograd[i]);
        if (applies(&form, instruction.attributes) && (!best.loops || cost(&form) < cost(&best)))
            best = form;
    }
    if (!best.loops) return false;
    double direct =
        (double)shape_count(instruction.views[w->response].shape) * (double)(w->inputs * w->taps);
    if (cost(w) > 1.1 * direct) return false;
    (filter_is_larger(w) ? winograd_adopt_by_channels : winograd_adopt_by_tiles)(w, arena,
                                                                                 instruction, to);
    return true;
}

const Method winograd_method = {adopt};
