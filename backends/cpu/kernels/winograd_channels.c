// Winograd's method for filters that are large beside the image, as in a network's last stages. A
// large round of tiles is transformed first. Each task then takes a block of the filter, whose
// points never leave its thread's cache.
#include "backends/cpu/kernels/winograd.h"

// The stored points are cut into groups of channels, each a matrix of [tiles, GROUP] at each point.
enum { GROUP = 64, MOST_TILES = 16 * SLIVER };
enum { MOST_STORED = 64 }; // caches of points in one round

typedef struct {
    Winograd w;
    int64_t round; // tiles; a job's `first_row` is its round's first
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

static int64_t tiles_in_round(const Job *job) {
    const ByChannels *k = (const ByChannels *)job->kernel;
    return min_i64(k->round, k->w.tiles - job->first_row);
}

static void transform_tiles(void *context, int part, int parts) {
    const Job *job = context;
    const ByChannels *k = (const ByChannels *)job->kernel;
    const Winograd *w = &k->w;
    Range tiles = share_of(tiles_in_round(job), part, parts);
    for (int64_t c = 0; c < w->inputs; c += GROUP)
        for (int64_t tile = tiles.first; tile < tiles.end; tile++)
            winograd_from_image(w, job->views, job->first_row + tile,
                                (Range){c, min_i64(c + GROUP, w->inputs)},
                                stored_points(job, k->image_points, tile, c));
    for (int64_t c = 0; w->makes_filter && c < w->outputs; c += GROUP)
        for (int64_t tile = tiles.first; tile < tiles.end; tile++)
            winograd_from_response(w, job->views, job->first_row + tile,
                                   (Range){c, min_i64(c + GROUP, w->outputs)},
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
        winograd_to_response(w, job->views, job->first_row + tiles.first + i, outputs,
                             (Points){sums + i * k->columns, k->sums_plane},
                             scratch_of(job, k->spare));
}

// The filter is dense, with its taps outermost. Later rounds add to it.
static void store_filter_row(const Job *job, int64_t input, Range outputs, Points points) {
    const Winograd *w = (const Winograd *)job->kernel;
    float *row = (float *)job->views[w->filter].data + input * w->outputs + outputs.first;
    float *taps[MOST_TAPS], more[MOST_TAPS][GROUP];
    int64_t count = outputs.end - outputs.first, stride = w->inputs * w->outputs;
    for (int64_t tap = 0; tap < w->taps; tap++)
        taps[tap] = job->first_row ? more[tap] : row + tap * stride;
    w->loops->to_filter(taps, count, &points, NULL);
    for (int64_t tap = 0; job->first_row && tap < w->taps; tap++)
        add_floats(job->kernel->cpu, row + tap * stride, more[tap], count);
}

static void correlate(const Job *job, Range inputs, Range outputs) {
    const ByChannels *k = (const ByChannels *)job->kernel;
    const Winograd *w = &k->w;
    const MatrixLoops *matrix = job->kernel->cpu->isa->matrix;
    float *sums = scratch_of(job, k->sums);
    const float *image = stored_points(job, k->image_points, 0, inputs.first).data;
    const float *response = stored_points(job, k->response_points, 0, outputs.first).data;
    Block product = {inputs.end - inputs.first,
                     outputs.end - outputs.first,
                     tiles_in_round(job),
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
    for (int64_t i = 0; i < product.rows; i++)
        store_filter_row(job, inputs.first + i, outputs,
                         (Points){sums + i * k->columns, k->sums_plane});
}

static void run_part(void *context, int part, int parts) {
    const Job *job = context;
    const ByChannels *k = (const ByChannels *)job->kernel;
    int64_t row_count = k->w.makes_filter ? k->w.inputs : tiles_in_round(job);
    Range tasks = share_of(k->tasks, part, parts);
    for (int64_t task = tasks.first; task < tasks.end; task++) {
        Range rows = block_of(task % k->row_blocks, k->rows, row_count);
        Range outputs = block_of(task / k->row_blocks, k->columns, k->w.outputs);
        if (rows.first < rows.end) (k->w.makes_filter ? correlate : convolve)(job, rows, outputs);
    }
}

static void run_by_channels(const Job *job) {
    const ByChannels *k = (const ByChannels *)job->kernel;
    const Cpu *cpu = job->kernel->cpu;
    int parts = parts_for(cpu, k->round, k->round * k->w.points * k->w.inputs / 2);
    for (Job round = *job; round.first_row < k->w.tiles; round.first_row += k->round) {
        job_share(&round, parts, transform_tiles);
        job_share(&round, job->kernel->parts, run_part);
    }
}

// Tasks shrink until the threads get even shares. Inputs and outputs stay within a group.
static void choose_tasks(ByChannels *k) {
    const Winograd *w = &k->w;
    int64_t threads = w->kernel.cpu->threads, lanes = w->kernel.cpu->isa->matrix->lanes;
    k->rows = w->makes_filter ? GROUP : even_block(k->round, MOST_TILES, 2);
    k->columns = GROUP;
    for (;;) {
        k->row_blocks = ceil_div(w->makes_filter ? w->inputs : k->round, k->rows);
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
    int64_t tile_bytes = w->points * (w->inputs + w->outputs) * (int64_t)sizeof(float);
    k->round =
        even_block(w->tiles, max_i64(MOST_STORED * cpu->cache_bytes / tile_bytes, SLIVER), 1);
    choose_tasks(k);
    k->w.kernel.parts =
        parts_for(cpu, k->tasks, k->round * w->points * w->inputs * w->outputs / 32);
    k->plane = plane_of(k->round * GROUP);
    k->sums_plane = plane_of(k->rows * k->columns);
    k->filter_plane = plane_of(GROUP * round_up(k->columns, cpu->isa->matrix->panel_width));
    k->dense = multiples(arena, 1, GROUP);
    k->by_group = multiples(arena, GROUP, k->round);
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
