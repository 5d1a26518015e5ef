// Winograd's method for filters that are large beside the image, as in a network's last stages. All
// the tiles are transformed first. Each task then takes a block of the filter, whose points never
// leave its thread's cache.
#include "backends/cpu/kernels/winograd.h"

// The stored points are cut into groups of channels, each a matrix of [tiles, GROUP] at each point.
enum { GROUP = 64, MOST_TILES = 16 * SLIVER };

typedef struct {
    Winograd w;
    int64_t plane; // of the stored points
    // A task has `rows` tiles, or inputs for a gradient, by `columns` outputs.
    int64_t rows, columns, row_blocks, tasks;
    int64_t sums_plane, filter_plane;
    const int64_t *dense, *by_group, *by_columns; // tables
    // Offsets in each thread's scratch memory, and then in what they share.
    int64_t sums, filter_points, spare, thread_bytes, image_points, response_points;
} ByChannels;

static float *scratch_of(const Job *job, int64_t offset) {
    const ByChannels *k = (const ByChannels *)job->kernel;
    return (float *)(job->scratch + cpu_thread(job->kernel->cpu) * k->thread_bytes + offset);
}

static Points stored_points(const Job *job, int64_t offset, int64_t tile, int64_t channel) {
    const ByChannels *k = (const ByChannels *)job->kernel;
    int64_t group_stride = k->w.points * k->plane;
    float *data =
        (float *)(job->scratch + offset) + channel / GROUP * group_stride + channel % GROUP;
    return (Points){data + tile * GROUP, k->plane, GROUP, group_stride};
}

static void transform_tiles(void *context, int part, int parts) {
    const Job *job = context;
    const ByChannels *k = (const ByChannels *)job->kernel;
    const Winograd *w = &k->w;
    Range tiles = share_of(w->tiles, part, parts);
    for (int64_t c = 0; c < w->inputs; c += GROUP)
        for (int64_t tile = tiles.first; tile < tiles.end; tile++)
            winograd_from_image(w, job->views, tile, (Range){c, min_i64(c + GROUP, w->inputs)},
                                stored_points(job, k->image_points, tile, c));
    for (int64_t c = 0; w->makes_filter && c < w->outputs; c += GROUP)
        for (int64_t tile = tiles.first; tile < tiles.end; tile++)
            winograd_from_response(w, job->views, tile, (Range){c, min_i64(c + GROUP, w->outputs)},
                                   stored_points(job, k->response_points, tile, c));
}

static Range block_of(int64_t index, int64_t size, int64_t count) {
    return (Range){index * size, min_i64((index + 1) * size, count)};
}

// Each point gets a packed matrix of [inputs, outputs].
static void transform_filter(const Job *job, Range inputs, Range outputs) {
    const ByChannels *k = (const ByChannels *)job->kernel;
    int64_t panel = job->kernel->cpu->isa->matrix->panel_width;
    for (int64_t n = outputs.first; n < outputs.end; n += panel) {
        for (int64_t i = inputs.first; i < inputs.end; i += FILTER_ROWS) {
            float *to = scratch_of(job, k->filter_points) + (n - outputs.first) * GROUP +
                        (i - inputs.first) * panel;
            winograd_from_filter(&k->w, &job->views[k->w.filter],
                                 (Range){i, min_i64(i + FILTER_ROWS, inputs.end)},
                                 (Range){n, min_i64(n + panel, outputs.end)},
                                 (Points){to, k->filter_plane}, scratch_of(job, k->spare));
        }
    }
}

static void convolve(const Job *job, Range tiles, Range outputs) {
    const ByChannels *k = (const ByChannels *)job->kernel;
    const Winograd *w = &k->w;
    const MatrixLoops *matrix = job->kernel->cpu->isa->matrix;
    float *sums = scratch_of(job, k->sums);
    Block product = {tiles.end - tiles.first,       outputs.end - outputs.first,
                     .a_rows = k->by_group,         .a_steps = k->dense,
                     .b_step = matrix->panel_width, .b_panel = GROUP * matrix->panel_width,
                     .c_rows = k->by_columns,       .a_in_fours = true};
    for (int64_t group = 0; group * GROUP < w->inputs; group++, product.accumulate = true) {
        Range inputs = block_of(group, GROUP, w->inputs);
        transform_filter(job, inputs, outputs);
        const float *image = stored_points(job, k->image_points, tiles.first, inputs.first).data;
        product.depth = inputs.end - inputs.first;
        for (int64_t point = 0; point < w->points; point++) {
            product.a = image + point * k->plane;
            product.b = scratch_of(job, k->filter_points) + point * k->filter_plane;
            product.wanted_next = product.a + k->plane;
            product.c = sums + point * k->sums_plane;
            matrix->multiply(&product);
        }
    }
    for (int64_t i = 0; i < product.rows; i++)
        winograd_to_response(w, job->views, tiles.first + i, outputs,
                             (Points){sums + i * k->columns, k->sums_plane},
                             scratch_of(job, k->spare));
}

// The filter is dense, with its taps outermost.
static void correlate(const Job *job, Range inputs, Range outputs) {
    const ByChannels *k = (const ByChannels *)job->kernel;
    const Winograd *w = &k->w;
    const MatrixLoops *matrix = job->kernel->cpu->isa->matrix;
    float *sums = scratch_of(job, k->sums), *taps[MOST_TAPS];
    const float *image = stored_points(job, k->image_points, 0, inputs.first).data;
    const float *response = stored_points(job, k->response_points, 0, outputs.first).data;
    Block product = {inputs.end - inputs.first,
                     outputs.end - outputs.first,
                     w->tiles,
                     .a_rows = k->dense,
                     .a_steps = k->by_group,
                     .b_step = GROUP,
                     .b_panel = matrix->panel_width,
                     .c_rows = k->by_columns};
    for (int64_t point = 0; point < w->points; point++) {
        product.a = image + point * k->plane;
        product.b = response + point * k->plane;
        product.wanted_next = product.a + k->plane;
        product.c = sums + point * k->sums_plane;
        matrix->multiply(&product);
    }
    for (int64_t i = 0; i < product.rows; i++) {
        for (int64_t tap = 0; tap < w->taps; tap++)
            taps[tap] = (float *)job->views[w->filter].data +
                        (tap * w->inputs + inputs.first + i) * w->outputs + outputs.first;
        w->loops->to_filter(taps, product.columns, &(Points){sums + i * k->columns, k->sums_plane},
                            NULL);
    }
}

static int64_t row_count(const Winograd *w) {
    return w->makes_filter ? w->inputs : w->tiles;
}

static void run_part(void *context, int part, int parts) {
    const Job *job = context;
    const ByChannels *k = (const ByChannels *)job->kernel;
    Range tasks = share_of(k->tasks, part, parts);
    for (int64_t task = tasks.first; task < tasks.end; task++)
        (k->w.makes_filter ? correlate : convolve)(
            job, block_of(task % k->row_blocks, k->rows, row_count(&k->w)),
            block_of(task / k->row_blocks, k->columns, k->w.outputs));
}

static void run_by_channels(const Job *job) {
    const ByChannels *k = (const ByChannels *)job->kernel;
    const Cpu *cpu = job->kernel->cpu;
    job_share(job, parts_for(cpu, k->w.tiles, k->w.tiles * k->w.points * k->w.inputs / 2),
              transform_tiles);
    job_share(job, k->w.kernel.parts, run_part);
}

// Tasks shrink until the threads get even shares. Inputs and outputs stay within a group.
static void choose_tasks(ByChannels *k) {
    const Winograd *w = &k->w;
    int64_t threads = w->kernel.cpu->threads, lanes = w->kernel.cpu->isa->matrix->lanes;
    k->rows = w->makes_filter ? GROUP : even_block(w->tiles, MOST_TILES, 2);
    k->columns = GROUP;
    for (;;) {
        k->row_blocks = ceil_div(row_count(w), k->rows);
        k->tasks = k->row_blocks * ceil_div(w->outputs, k->columns);
        if (k->tasks % threads == 0 || k->tasks >= 4 * threads) return;
        if (k->columns > lanes && (k->columns >= k->rows || k->rows <= 16))
            k->columns /= 2;
        else if (k->rows > 8)
            k->rows = round_up(ceil_div(k->rows, 2), 2);
        else
            return;
    }
}

static Kernel *prepare(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    ByChannels *k = NEW(arena, ByChannels);
    const Winograd *w = &k->w;
    k->w =
        winograd_of(cpu, arena, instruction, ((const WinogradMethod *)instruction->method)->loops);
    k->w.kernel.run = run_by_channels;
    choose_tasks(k);
    k->w.kernel.parts =
        parts_for(cpu, k->tasks, w->tiles * w->points * w->inputs * w->outputs / 32);
    k->plane = plane_of(w->tiles * GROUP);
    k->sums_plane = plane_of(k->rows * k->columns);
    k->filter_plane = plane_of(GROUP * round_up(k->columns, cpu->isa->matrix->panel_width));
    k->dense = multiples(arena, 1, GROUP);
    k->by_group = multiples(arena, GROUP, w->tiles);
    k->by_columns = multiples(arena, k->columns, k->rows);
    k->sums = reserve_floats(instruction, w->points * k->sums_plane);
    if (!w->makes_filter) {
        k->filter_points = reserve_floats(instruction, w->points * k->filter_plane);
        k->spare = reserve_floats(instruction, winograd_spare_floats(w));
    }
    k->thread_bytes = instruction->scratch.bytes;
    instruction->scratch.bytes *= cpu->threads;
    k->image_points =
        reserve_floats(instruction, ceil_div(w->inputs, GROUP) * w->points * k->plane);
    if (w->makes_filter)
        k->response_points =
            reserve_floats(instruction, ceil_div(w->outputs, GROUP) * w->points * k->plane);
    return &k->w.kernel;
}

void winograd_adopt_by_channels(const Winograd *w, Arena *arena, Instruction instruction,
                                Schedule *to) {
    WinogradMethod method = {{.prepare = prepare}, w->loops};
    instruction.method = arena_copy(arena, &method, sizeof method);
    PUSH(arena, to, instruction);
}
