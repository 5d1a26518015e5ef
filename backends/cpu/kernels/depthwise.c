// Convolutions with one input and one output in each group, in all three directions. A task copies
// one vector of channels of some rows of an image to a padded plane, which is aligned and stays in
// the cache.
#include "backends/cpu/kernel.h"

typedef struct {
    Kernel kernel;
    int image, filter, response; // operands; a transposed convolution's result is the image
    Plane plane;                 // without its memory
    int64_t plane_floats, samples, vectors;
    int64_t bands; // of the rows of a sample; each has its own sums for the filter's gradient
    int64_t filter_offset, thread_bytes, sums_offset;
} Depthwise;

static void copy_taps(float *to, int64_t to_step, const float *from, int64_t from_step,
                      const Plane *plane) {
    for (int64_t tap = 0; tap < plane->tap_count; tap++)
        memcpy(to + tap * to_step, from + tap * from_step, (size_t)plane->lanes * sizeof *to);
}

// A filter that the graph computes, or gives as a literal, need not have its channels innermost.
static void load_taps(const Plane *plane, int64_t lanes, const View *filter, int64_t channel) {
    const int64_t *strides = filter->strides, width = filter->shape.dims[3];
    for (int64_t tap = 0; tap < plane->tap_count; tap++) {
        const float *from = (const float *)filter->data + channel * strides[0] +
                            tap / width * strides[2] + tap % width * strides[3];
        float *to = plane->filter + tap * lanes;
        if (strides[0] == 1) memcpy(to, from, (size_t)plane->lanes * sizeof *to);
        for (int64_t lane = 0; strides[0] != 1 && lane < plane->lanes; lane++)
            to[lane] = from[lane * strides[0]];
    }
}

static float *sums_of(const Job *job, int64_t band) {
    const Depthwise *d = (const Depthwise *)job->kernel;
    return (float *)(job->scratch + d->sums_offset) + band * d->plane.tap_count * d->plane.channels;
}

static Range clamped(Range range, int64_t count) {
    return (Range){min_i64(max_i64(range.first, 0), count), min_i64(max_i64(range.end, 0), count)};
}

// A band's share of the rows that are written, and the rows of the other side that those involve.
static void rows_of_band(const Depthwise *d, int64_t band, Range *image, Range *response) {
    const Instruction *instruction = d->kernel.instruction;
    const Convolution *geometry = instruction->attributes;
    int64_t stride = geometry->stride[0], above = geometry->pad_before[0];
    int64_t reach = (instruction->views[d->filter].shape.dims[2] - 1) * geometry->dilation[0];
    int64_t responses = instruction->views[d->response].shape.dims[2];
    if (instruction->op == &op_conv_transpose) {
        *image = share_of(d->plane.height, band, d->bands);
        *response = clamped(
            (Range){(image->first + above - reach) / stride, (image->end - 1 + above) / stride + 1},
            responses);
    } else {
        *response = share_of(responses, band, d->bands);
        *image = clamped((Range){response->first * stride - above,
                                 (response->end - 1) * stride - above + reach + 1},
                         d->plane.height);
    }
}

static void run_band(const Job *job, Plane plane, int64_t sample, int64_t band, int64_t channel) {
    const Depthwise *d = (const Depthwise *)job->kernel;
    const Instruction *instruction = job->kernel->instruction;
    const DepthwiseLoops *loops = job->kernel->cpu->isa->depthwise;
    const View *x = &job->views[d->image], *y = &job->views[d->response];
    const Convolution *geometry = instruction->attributes;
    Range of_x, of_y;
    rows_of_band(d, band, &of_x, &of_y);
    int64_t width = y->shape.dims[3];
    float *image = (float *)x->data + sample * x->strides[0] +
                   of_x.first * plane.width * plane.channels + channel;
    float *response =
        (float *)y->data + sample * y->strides[0] + of_y.first * width * plane.channels + channel;
    plane.origin += (of_x.first - of_y.first * geometry->stride[0]) * plane.row_length;
    plane.height = of_x.end - of_x.first;
    plane.pixels = (of_y.end - of_y.first) * width;
    const float *bias = instruction->input_count > 2 ? job->views[2].data : NULL;
    if (instruction->op == &op_conv_transpose) {
        loops->scatter(&plane, response);
        loops->empty(&plane, image, bias ? bias + channel : NULL);
        return;
    }
    loops->fill(&plane, image);
    if (instruction->op == &op_conv)
        loops->gather(&plane, response, bias ? bias + channel : NULL);
    else
        loops->correlate(&plane, response);
}

static void run_part(void *context, int part, int parts) {
    const Job *job = context;
    const Depthwise *d = (const Depthwise *)job->kernel;
    bool makes_filter = job->kernel->instruction->op == &op_conv_filter_grad;
    int64_t lanes = job->kernel->cpu->isa->matrix->lanes;
    char *own = job->scratch + cpu_thread(job->kernel->cpu) * d->thread_bytes;
    Plane plane = d->plane;
    plane.values = (float *)own;
    plane.filter = memset(own + d->filter_offset, 0, (size_t)(d->thread_bytes - d->filter_offset));
    bool scatters = job->kernel->instruction->op == &op_conv_transpose;
    Range tasks = share_of(d->samples * d->bands * d->vectors, part, parts);
    for (int64_t task = tasks.first; task < tasks.end; task++) {
        int64_t channel = task % d->vectors * lanes, band = task / d->vectors;
        plane.lanes = min_i64(lanes, plane.channels - channel);
        // The padding lies elsewhere in another band.
        if (scatters || task == tasks.first || (channel == 0 && d->bands > 1))
            memset(plane.values, 0, (size_t)d->filter_offset);
        if (makes_filter)
            memset(plane.filter, 0, (size_t)(plane.tap_count * lanes) * sizeof(float));
        else
            load_taps(&plane, lanes, &job->views[d->filter], channel);
        run_band(job, plane, band / d->bands, band % d->bands, channel);
        if (makes_filter)
            copy_taps(sums_of(job, band) + channel, plane.channels, plane.filter, lanes, &plane);
    }
}

static void run_depthwise(const Job *job) {
    const Depthwise *d = (const Depthwise *)job->kernel;
    job_share(job, d->kernel.parts, run_part);
    if (job->kernel->instruction->op != &op_conv_filter_grad) return;
    float *filter = job->views[d->filter].data;
    int64_t count = d->plane.tap_count * d->plane.channels;
    if (!job->adds) memset(filter, 0, (size_t)count * sizeof *filter);
    for (int64_t band = 0; band < d->samples * d->bands; band++)
        add_floats(job->kernel->cpu, filter, sums_of(job, band), count);
}

// A grid of `counts` positions, `steps` apart, as offsets in the plane. The last is repeated to
// fill a group.
static const int64_t *grid_offsets(Arena *arena, const int64_t *counts, const int *steps,
                                   int64_t row_length, int64_t lanes) {
    int64_t count = counts[0] * counts[1],
            *offsets = NEW_ARRAY(arena, int64_t, count + PIXEL_GROUP);
    for (int64_t i = 0; i < count + PIXEL_GROUP; i++) {
        int64_t at = min_i64(i, count - 1);
        offsets[i] = at / counts[1] * steps[0] * row_length + at % counts[1] * steps[1] * lanes;
    }
    return offsets;
}

// The plane holds the tallest band, from the top of its first window on.
static void lay_out_plane(Depthwise *d, Arena *arena) {
    const Instruction *instruction = d->kernel.instruction;
    const Convolution *geometry = instruction->attributes; // a FilterGradient begins with one
    const int64_t *taps = instruction->views[d->filter].shape.dims + 2;
    int64_t windows[] = {1, instruction->views[d->response].shape.dims[3]};
    int64_t size[] = {0, geometry->pad_before[1] + d->plane.width};
    for (int64_t band = 0; band < d->bands; band++) {
        Range image, response;
        rows_of_band(d, band, &image, &response);
        windows[0] = max_i64(windows[0], response.end - response.first);
        size[0] = max_i64(size[0], geometry->pad_before[0] + image.end -
                                       response.first * geometry->stride[0]);
    }
    for (int i = 0; i < 2; i++)
        size[i] = max_i64(size[i], (windows[i] - 1) * geometry->stride[i] +
                                       (taps[i] - 1) * geometry->dilation[i] + 1);
    int64_t lanes = d->kernel.cpu->isa->matrix->lanes, row_length = size[1] * lanes;
    d->plane_floats = size[0] * row_length;
    d->plane.row_length = row_length;
    d->plane.origin = geometry->pad_before[0] * row_length + geometry->pad_before[1] * lanes;
    d->plane.windows = grid_offsets(arena, windows, geometry->stride, row_length, lanes);
    d->plane.tap_count = taps[0] * taps[1];
    d->plane.taps = grid_offsets(arena, taps, geometry->dilation, row_length, lanes);
}

// Enough for the threads, and for a band's channels to stay in the cache from plane to plane.
static int64_t choose_bands(const Depthwise *d) {
    enum { FEWEST_ROWS = 4 }; // or the rows that bands share would be most of the work
    const Cpu *cpu = d->kernel.cpu;
    int64_t bytes = d->plane.height * d->plane.width * d->plane.channels * (int64_t)sizeof(float);
    int64_t rows =
        min_i64(d->plane.height, d->kernel.instruction->views[d->response].shape.dims[2]);
    int64_t for_threads =
        cpu->threads > 1 ? ceil_div(2 * cpu->threads, d->samples * d->vectors) : 1;
    return min_i64(max_i64(for_threads, ceil_div(bytes, cpu->cache_bytes / 4)),
                   ceil_div(rows, FEWEST_ROWS));
}

static Kernel *prepare(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    bool makes_filter = instruction->op == &op_conv_filter_grad;
    int result = instruction->input_count, transposed = instruction->op == &op_conv_transpose;
    Depthwise *d = NEW(arena, Depthwise);
    *d = (Depthwise){{run_depthwise, cpu, instruction},
                     .image = transposed ? result : 0,
                     .filter = makes_filter ? result : 1,
                     .response = makes_filter ? 1
                                 : transposed ? 0
                                              : result,
                     .samples = instruction->views[0].shape.dims[0]};
    const int64_t *image = instruction->views[d->image].shape.dims;
    int64_t lanes = cpu->isa->matrix->lanes;
    d->plane = (Plane){.channels = image[1], .height = image[2], .width = image[3]};
    d->vectors = ceil_div(d->plane.channels, lanes);
    d->bands = choose_bands(d);
    lay_out_plane(d, arena);
    int64_t vectors = shape_count(instruction->views[d->response].shape) / lanes;
    d->kernel.parts =
        parts_for(cpu, d->samples * d->bands * d->vectors, vectors * (d->plane.tap_count + 8));
    reserve_floats(instruction, d->plane_floats);
    d->filter_offset = reserve_floats(instruction, d->plane.tap_count * lanes);
    d->thread_bytes = instruction->scratch.bytes;
    instruction->scratch.bytes *= cpu->threads;
    if (makes_filter)
        d->sums_offset = reserve_floats(instruction, d->samples * d->bands * d->plane.tap_count *
                                                         d->plane.channels);
    return &d->kernel;
}

static bool adopt(const Cpu *cpu, Arena *arena, Instruction instruction, Schedule *to) {
    int64_t groups = ((const Convolution *)instruction.attributes)->groups;
    int other = instruction.op == &op_conv_filter_grad ? 1 : instruction.input_count;
    if (groups == 1 || instruction.views[0].shape.dims[1] != groups ||
        instruction.views[other].shape.dims[1] != groups)
        return false;
    PUSH(arena, to, instruction);
    return true;
}

const Method depthwise_method = {adopt, cut_convolution, prepare};
