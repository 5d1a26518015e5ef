// 3x3 convolutions of stride 1 by Winograd's method, which needs up to four times fewer products.
//
// The result is cut into tiles of 2x2 or 4x4 pixels. Transformed, a tile has 16 or 36 points, and
// at each point the convolution is one matrix product over channels. A thread transforms,
// multiplies and transforms back a block of tiles at a time, so that the points stay in its cache.
#include "backends/cpu/kernel.h"

enum {
    MOST_BLOCK = 16 * SLIVER,
    TAPS = 9,
    FILTER_ROWS = 32, // transformed at a time
    FEWEST_CHANNELS = 16,
};

typedef struct {
    Kernel kernel;
    const WinogradLoops *loops;
    // A transposed convolution is a plain one by the mirrored filter, with its channels swapped.
    bool mirrored, computes_filter;
    const View *image, *filter, *response;
    int64_t inputs, outputs; // channels of the image and of the response
    int64_t padded_outputs;  // to whole panels
    int64_t padding[2], grid[2], tiles, points, block;
    int threads, parts;
    // Floats from one point to the next.
    int64_t image_plane, response_plane, filter_plane;
    // Offsets in each thread's scratch memory. The filter's points follow that of all threads.
    int64_t image_points, response_points, outside, taps, tables, thread_bytes;
} Winograd;

static float *scratch_of(const Winograd *w, int64_t offset) {
    return scratch_at(&w->kernel, pool_thread() * w->thread_bytes + offset);
}

// While the filter is computed, each part has its own.
static float *filter_points(const Winograd *w, int part) {
    float *first = scratch_at(&w->kernel, w->kernel.cpu->threads * w->thread_bytes);
    return first + part * w->points * w->filter_plane;
}

static void point_addresses(const Winograd *w, float *first, int64_t plane, float **addresses) {
    for (int64_t point = 0; point < w->points; point++)
        addresses[point] = first + point * plane;
}

// The pixels of a tile in the response, or of its patch in the image. Those beyond the edge are
// `outside`: zeros to read, or a place to write what is not wanted.
static void pixel_addresses(const Winograd *w, const View *view, int64_t tile, float *outside,
                            float **addresses) {
    int64_t size = w->loops->tile, side = view == w->image ? size + 2 : size;
    int64_t top = tile / w->grid[1] % w->grid[0] * size, left = tile % w->grid[1] * size;
    if (view == w->image) {
        top -= w->padding[0];
        left -= w->padding[1];
    }
    float *sample = (float *)view->data + tile / w->grid[1] / w->grid[0] * view->strides[0];
    for (int64_t y = top; y < top + side; y++) {
        int64_t width = y >= 0 && y < view->shape.dims[2] ? view->shape.dims[3] : 0;
        for (int64_t x = left; x < left + side; x++)
            *addresses++ = x >= 0 && x < width
                               ? sample + y * view->strides[2] + x * view->strides[3]
                               : outside;
    }
}

static float *zeros(const Winograd *w) {
    return memset(scratch_of(w, w->outside), 0,
                  (size_t)max_i64(w->inputs, w->outputs) * sizeof(float));
}

// Each point gets a matrix of [tiles, inputs].
static void transform_image(const Winograd *w, Range tiles) {
    Patches patches = {.channels = w->inputs};
    float *outside = zeros(w), *to = scratch_of(w, w->image_points);
    for (int64_t tile = tiles.first; tile < tiles.end; tile++, to += w->inputs) {
        pixel_addresses(w, w->image, tile, outside, patches.from);
        point_addresses(w, to, w->image_plane, patches.to);
        w->loops->from_image(&patches);
    }
}

// Each point gets a packed matrix of [inputs, outputs].
static void transform_filter(void *context, int part, int parts) {
    const Winograd *w = context;
    const MatrixLoops *matrix = w->kernel.cpu->isa->matrix;
    const int64_t *strides = w->filter->strides;
    int64_t panel = matrix->panel_width, panels = w->padded_outputs / panel;
    int64_t *room = (int64_t *)scratch_of(w, w->tables);
    const int64_t *rows = multiples(&room, strides[!w->mirrored], w->inputs);
    Range tasks = share_of(ceil_div(w->inputs, FILTER_ROWS) * panels, part, parts);
    for (int64_t task = tasks.first; task < tasks.end; task++) {
        int64_t row = task / panels * FILTER_ROWS, column = task % panels * panel;
        Unpacked tap = {NULL, rows + row, min_i64(FILTER_ROWS, w->inputs - row),
                        min_i64(panel, w->outputs - column), strides[w->mirrored]};
        Patches patches = {.channels = tap.depth * panel};
        for (int64_t i = 0; i < TAPS; i++) {
            int64_t source = w->mirrored ? TAPS - 1 - i : i;
            tap.data = (const float *)w->filter->data + source / 3 * strides[2] +
                       source % 3 * strides[3] + column * tap.column_stride;
            patches.from[i] = scratch_of(w, w->taps) + i * (FILTER_ROWS + 1) * panel;
            matrix->pack_b(patches.from[i], &tap);
        }
        point_addresses(w, filter_points(w, 0) + column * w->inputs + row * panel, w->filter_plane,
                        patches.to);
        w->loops->from_filter(&patches);
    }
}

// A part's next block of tiles; start with a zeroed one. Empty after the last.
static Range next_block(const Winograd *w, int part, Range block) {
    Range all = share_of(w->tiles, part, w->parts);
    int64_t first = max_i64(block.end, all.first);
    return (Range){first, min_i64(first + w->block, all.end)};
}

static void convolve_part(void *context, int part, int parts) {
    const Winograd *w = context;
    const MatrixLoops *matrix = w->kernel.cpu->isa->matrix;
    float *sums = scratch_of(w, w->response_points);
    int64_t *room = (int64_t *)scratch_of(w, w->tables);
    Block product = {
        .columns = w->outputs, .depth = w->inputs, .b_panel = w->inputs * matrix->panel_width};
    product.a_rows = multiples(&room, w->inputs, w->block);
    product.a_steps = multiples(&room, 1, w->inputs);
    product.c_rows = multiples(&room, w->padded_outputs, w->block);
    Patches patches = {.channels = w->outputs, .bias = w->kernel.instruction->views[2].data};
    for (Range tiles = {0}; tiles = next_block(w, part, tiles), tiles.first < tiles.end;) {
        transform_image(w, tiles);
        product.rows = tiles.end - tiles.first;
        for (int64_t point = 0; point < w->points; point++) {
            product.a = scratch_of(w, w->image_points) + point * w->image_plane;
            product.b = filter_points(w, 0) + point * w->filter_plane;
            product.c = sums + point * w->response_plane;
            matrix->multiply(&product);
        }
        for (int64_t i = 0; i < product.rows; i++) {
            point_addresses(w, sums + product.c_rows[i], w->response_plane, patches.from);
            pixel_addresses(w, w->response, tiles.first + i, scratch_of(w, w->outside), patches.to);
            w->loops->to_result(&patches);
        }
    }
}

static void run_convolution(Kernel *kernel) {
    const Winograd *w = (Winograd *)kernel;
    pool_run(kernel->cpu->pool, w->parts, transform_filter, kernel);
    pool_run(kernel->cpu->pool, w->parts, convolve_part, kernel);
}

// The same steps transposed: each part sums image' * response over its tiles, at each point.
static void correlate_part(void *context, int part, int parts) {
    const Winograd *w = context;
    const MatrixLoops *matrix = w->kernel.cpu->isa->matrix;
    float *packed = scratch_of(w, w->response_points);
    int64_t *room = (int64_t *)scratch_of(w, w->tables);
    Block product = {
        .rows = w->inputs, .columns = w->outputs, .b_panel = w->block * matrix->panel_width};
    product.a_rows = multiples(&room, 1, w->inputs);
    product.a_steps = multiples(&room, w->inputs, w->block);
    product.c_rows = multiples(&room, w->outputs, w->inputs);
    Patches patches = {.channels = w->outputs, .to_panel = product.b_panel};
    for (Range tiles = {0}; tiles = next_block(w, part, tiles), tiles.first < tiles.end;) {
        transform_image(w, tiles);
        product.depth = tiles.end - tiles.first;
        for (int64_t i = 0; i < product.depth; i++) {
            pixel_addresses(w, w->response, tiles.first + i, scratch_of(w, w->outside),
                            patches.from);
            point_addresses(w, packed + i * matrix->panel_width, w->response_plane, patches.to);
            w->loops->from_result(&patches);
        }
        for (int64_t point = 0; point < w->points; point++) {
            product.a = scratch_of(w, w->image_points) + point * w->image_plane;
            product.b = packed + point * w->response_plane;
            product.c = filter_points(w, part) + point * w->filter_plane;
            matrix->multiply(&product);
        }
        product.accumulate = true;
    }
}

// The filter is dense, with its taps outermost.
static void finish_filter(void *context, int part, int parts) {
    enum { PIECE = 512 };
    const Winograd *w = context;
    ElementLoop *add = w->kernel.cpu->isa->element->element_loop(&op_add);
    int64_t count = w->inputs * w->outputs;
    Range pieces = share_of(ceil_div(count, PIECE), part, parts);
    for (int64_t first = pieces.first * PIECE; first < pieces.end * PIECE; first += PIECE) {
        Patches patches = {.channels = min_i64(PIECE, count - first)};
        point_addresses(w, filter_points(w, 0) + first, w->filter_plane, patches.from);
        for (int other = 1; other < w->parts; other++) {
            for (int64_t point = 0; point < w->points; point++) {
                const float *more = filter_points(w, other) + first + point * w->filter_plane;
                add(patches.from[point], (Stream[]){{patches.from[point], 1}, {more, 1}},
                    patches.channels);
            }
        }
        for (int64_t tap = 0; tap < TAPS; tap++)
            patches.to[tap] = (float *)w->filter->data + tap * count + first;
        w->loops->to_filter(&patches);
    }
}

static void run_filter_gradient(Kernel *kernel) {
    const Winograd *w = (Winograd *)kernel;
    pool_run(kernel->cpu->pool, w->parts, correlate_part, kernel);
    pool_run(kernel->cpu->pool, w->parts, finish_filter, kernel);
}

// An odd number of cache lines, so that the points of a tile fall into different sets.
static int64_t plane_of(int64_t floats) {
    return (ceil_div(floats, 16) | 1) * 16;
}

static Winograd with_tile(Winograd w, const WinogradLoops *loops) {
    const Cpu *cpu = w.kernel.cpu;
    w.loops = loops;
    w.points = (loops->tile + 2) * (loops->tile + 2);
    for (int axis = 0; axis < 2; axis++)
        w.grid[axis] = ceil_div(w.response->shape.dims[2 + axis], loops->tile);
    w.tiles = w.response->shape.dims[0] * w.grid[0] * w.grid[1];
    w.threads = (int)min_i64(cpu->threads, ceil_div(w.tiles, SLIVER));
    // Each block takes a pass over the filter's points, so a large filter wants large blocks.
    int64_t fitting = cpu->cache_bytes / 2 / (w.points * (w.inputs + w.outputs) * 4);
    int64_t wanted = max_i64(fitting, w.computes_filter ? 72 : 36 + w.inputs * w.outputs / 2048);
    // A part is at least one block, and enough work to repay its own copy of the filter.
    int64_t each = w.tiles / w.threads / (w.computes_filter ? 256 : min_i64(wanted, MOST_BLOCK));
    w.parts = w.threads * (w.threads > 1 ? (int)max_i64(1, min_i64(each, PARTS_PER_THREAD)) : 1);
    int64_t share = ceil_div(w.tiles, w.parts);
    w.block = round_up(ceil_div(share, ceil_div(share, min_i64(wanted, MOST_BLOCK))), SLIVER);
    w.image_plane = plane_of(w.block * w.inputs);
    w.response_plane = plane_of(w.block * w.padded_outputs);
    w.filter_plane = plane_of(w.inputs * w.padded_outputs);
    return w;
}

// In the time of one product of the micro-kernel, on the thread that has most to do.
static double cost(const Winograd *w) {
    double filter = (double)(w->inputs * w->padded_outputs),
           channels = (double)(w->inputs + w->outputs);
    double tiles = (double)ceil_div(w->tiles, w->threads);
    double on_filter = w->computes_filter ? 30 : 40.0 / w->threads + 5;
    return (double)w->points * (tiles * (1.15 * filter + 12 * channels) + on_filter * filter);
}

static void reserve(Winograd *w, Instruction *instruction) {
    int64_t word = sizeof(float), panel = w->kernel.cpu->isa->matrix->panel_width;
    w->image_points = reserve_scratch(instruction, w->points * w->image_plane * word);
    w->response_points = reserve_scratch(instruction, w->points * w->response_plane * word);
    w->outside = reserve_scratch(instruction, max_i64(w->inputs, w->outputs) * word);
    w->tables = reserve_scratch(instruction, 2 * (w->inputs + w->block) * (int64_t)sizeof(int64_t));
    if (!w->computes_filter)
        w->taps = reserve_scratch(instruction, TAPS * (FILTER_ROWS + 1) * panel * word);
    w->thread_bytes = instruction->scratch.bytes;
    instruction->scratch.bytes *= w->kernel.cpu->threads;
    reserve_scratch(instruction,
                    (w->computes_filter ? w->parts : 1) * w->points * w->filter_plane * word);
}

static bool applies(const Winograd *w, const Convolution *geometry) {
    for (int axis = 0; axis < 2; axis++)
        if (w->filter->shape.dims[2 + axis] != 3 || geometry->stride[axis] != 1 ||
            geometry->dilation[axis] != 1)
            return false;
    return w->kernel.cpu->winograd && geometry->groups == 1 &&
           min_i64(w->inputs, w->outputs) >= FEWEST_CHANNELS;
}

Kernel *prepare_winograd(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    bool computes_filter = instruction->op == &op_conv_filter_grad;
    const View *second = &instruction->views[1], *result = instruction_results(instruction);
    Winograd w = {
        {computes_filter ? run_filter_gradient : run_convolution, cpu, instruction},
        .mirrored = instruction->op == &op_conv_transpose,
        .computes_filter = computes_filter,
        .image = &instruction->views[0],
        .filter = computes_filter ? result : second,
        .response = computes_filter ? second : result,
    };
    w.inputs = w.image->shape.dims[1];
    w.outputs = w.response->shape.dims[1];
    w.padded_outputs = round_up(w.outputs, cpu->isa->matrix->panel_width);
    const Convolution *geometry = instruction->attributes; // a FilterGradient begins with one
    if (!applies(&w, geometry)) return NULL;
    for (int axis = 0; axis < 2; axis++)
        w.padding[axis] = w.mirrored ? 2 - geometry->pad_before[axis] : geometry->pad_before[axis];

    Winograd small = with_tile(w, &cpu->isa->winograd[0]),
             large = with_tile(w, &cpu->isa->winograd[1]);
    w = cost(&small) < cost(&large) ? small : large;
    double direct = (double)(shape_count(w.response->shape) * w.inputs) * TAPS * 1.1 / cpu->threads;
    if (cost(&w) > direct) return NULL;
    reserve(&w, instruction);
    return arena_copy(arena, &w, sizeof w);
}
