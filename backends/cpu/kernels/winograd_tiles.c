// Winograd's method for filters that are small beside the image. A stage transforms the filter, or
// its gradient back. Each thread transforms, multiplies and transforms back a block of tiles at a
// time, so that their points stay in its cache.
#include "backends/cpu/kernels/winograd.h"

enum { MOST_SLIVERS = 8 }; // of tiles in a block

typedef struct {
    Winograd w;
    int64_t block;                       // tiles
    int64_t image_plane, response_plane; // floats from one point to the next
    Block product;                       // at one point, but for its addresses
    // Offsets in each thread's scratch memory. Then come the parts' copies of a gradient's points.
    int64_t image_points, response_points, spare, thread_bytes;
} ByTiles;

static int64_t padded_outputs(const Winograd *w) {
    return round_up(w->outputs, w->kernel.cpu->isa->matrix->panel_width);
}

// A point has a packed matrix of [inputs, outputs], or a plain one of the gradient.
static int64_t filter_plane(const Winograd *w) {
    return plane_of(w->inputs * (w->makes_filter ? w->outputs : padded_outputs(w)));
}

static float *scratch_of(const Job *job, int64_t offset) {
    const ByTiles *k = (const ByTiles *)job->kernel;
    return (float *)(job->scratch + cpu_thread(job->kernel->cpu) * k->thread_bytes + offset);
}

static float *filter_points(const Job *job, int part) {
    const ByTiles *k = (const ByTiles *)job->kernel;
    if (part == 0) return job->views[k->w.filter].data;
    return (float *)(job->scratch + job->kernel->cpu->threads * k->thread_bytes) +
           (part - 1) * k->w.points * filter_plane(&k->w);
}

// A part's next block of tiles; start with a zeroed one. Empty after the last.
static Range next_block(const ByTiles *k, int part, Range block) {
    Range all = share_of(k->w.tiles, part, k->w.kernel.parts);
    int64_t first = max_i64(block.end, all.first);
    return (Range){first, min_i64(first + k->block, all.end)};
}

// Each point gets a matrix of [tiles, inputs].
static float *transform_image(const Job *job, Range tiles) {
    const ByTiles *k = (const ByTiles *)job->kernel;
    float *points = scratch_of(job, k->image_points);
    for (int64_t i = 0; i < tiles.end - tiles.first; i++)
        winograd_from_image(
            &k->w, job->views, tiles.first + i, (Range){0, k->w.inputs},
            (Points){points + i * round_up(k->w.inputs, MOST_LANES), k->image_plane});
    return points;
}

static void convolve_part(void *context, int part, int parts) {
    const Job *job = context;
    const ByTiles *k = (const ByTiles *)job->kernel;
    const Winograd *w = &k->w;
    float *sums = scratch_of(job, k->response_points);
    int64_t plane = filter_plane(w);
    Block product = k->product;
    for (Range tiles = {0}; tiles = next_block(k, part, tiles), tiles.first < tiles.end;) {
        const float *image = transform_image(job, tiles);
        product.rows = tiles.end - tiles.first;
        for (int64_t point = 0; point < w->points; point++) {
            product.a = image + point * k->image_plane;
            product.b = filter_points(job, 0) + point * plane;
            product.wanted_next = filter_points(job, 0) + (point + 1) % w->points * plane;
            product.c = sums + point * k->response_plane;
            job->kernel->cpu->isa->matrix->multiply(&product);
        }
        for (int64_t i = 0; i < product.rows; i++)
            winograd_to_response(w, job->views, tiles.first + i, (Range){0, w->outputs},
                                 (Points){sums + product.c_rows[i], k->response_plane},
                                 scratch_of(job, k->spare));
    }
}

// The same steps transposed: each part sums image' * response over its tiles, at each point.
static void correlate_part(void *context, int part, int parts) {
    const Job *job = context;
    const ByTiles *k = (const ByTiles *)job->kernel;
    const Winograd *w = &k->w;
    float *packed = scratch_of(job, k->response_points);
    int64_t plane = filter_plane(w);
    Block product = k->product;
    product.accumulate = job->adds && part == 0;
    for (Range tiles = {0}; tiles = next_block(k, part, tiles), tiles.first < tiles.end;) {
        const float *image = transform_image(job, tiles);
        product.depth = tiles.end - tiles.first;
        for (int64_t i = 0; i < product.depth; i++)
            winograd_from_response(w, job->views, tiles.first + i, (Range){0, w->outputs},
                                   (Points){packed + i * product.b_step, k->response_plane,
                                            product.b_step, product.b_panel});
        for (int64_t point = 0; point < w->points; point++) {
            product.a = image + point * k->image_plane;
            product.b = packed + point * k->response_plane;
            product.c = filter_points(job, part) + point * plane;
            product.wanted_next = product.c + plane;
            job->kernel->cpu->isa->matrix->multiply(&product);
        }
        product.accumulate = true;
    }
}

static void sum_copies(void *context, int part, int parts) {
    const Job *job = context;
    const ByTiles *k = (const ByTiles *)job->kernel;
    Range range = share_of(k->w.points * filter_plane(&k->w), part, parts);
    for (int other = 1; other < k->w.kernel.parts; other++)
        add_floats(job->kernel->cpu, filter_points(job, 0) + range.first,
                   filter_points(job, other) + range.first, range.end - range.first);
}

static void run_by_tiles(const Job *job) {
    const ByTiles *k = (const ByTiles *)job->kernel;
    job_share(job, k->w.kernel.parts, k->w.makes_filter ? correlate_part : convolve_part);
    if (k->w.makes_filter && k->w.kernel.parts > 1) job_share(job, k->w.kernel.parts, sum_copies);
}

// Each block takes a pass over the filter's points, so a filter that is too large for the cache
// wants large blocks.
static int64_t wanted_block(const Winograd *w) {
    int64_t floats = w->kernel.cpu->cache_bytes / (int64_t)sizeof(float) / w->points;
    int64_t room = floats * 7 / 8 - filter_plane(w),
            fitting = room / (w->inputs + w->outputs) / SLIVER;
    int64_t slivers = w->makes_filter ? 4 : 2; // the fewest that are efficient
    if (room <= 0 || (!w->makes_filter && fitting < slivers)) slivers *= 2;
    return min_i64(max_i64(fitting, slivers), MOST_SLIVERS) * SLIVER;
}

static Block product_at_a_point(const ByTiles *k, Arena *arena) {
    const Winograd *w = &k->w;
    int64_t panel = w->kernel.cpu->isa->matrix->panel_width;
    const int64_t *by_tile = multiples(arena, round_up(w->inputs, MOST_LANES), k->block),
                  *by_input = multiples(arena, 1, w->inputs);
    if (w->makes_filter)
        return (Block){.rows = w->inputs,
                       .columns = w->outputs,
                       .a_rows = by_input,
                       .a_steps = by_tile,
                       .b_step = panel,
                       .b_panel = k->block * panel,
                       .c_rows = multiples(arena, w->outputs, w->inputs)};
    return (Block){.columns = w->outputs,
                   .depth = w->inputs,
                   .a_rows = by_tile,
                   .a_steps = by_input,
                   .b_step = panel,
                   .b_panel = w->inputs * panel,
                   .c_rows = multiples(arena, round_up(w->outputs, MOST_LANES), k->block),
                   .a_in_fours = true,
                   .c_is_cached = true};
}

static Winograd winograd_for(const Cpu *cpu, Arena *arena, const Instruction *instruction) {
    return winograd_of(cpu, arena, instruction,
                       ((const WinogradMethod *)instruction->method)->loops);
}

static Kernel *prepare(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    ByTiles *k = NEW(arena, ByTiles);
    const Winograd *w = &k->w;
    k->w = winograd_for(cpu, arena, instruction);
    k->w.kernel.run = run_by_tiles;
    // A part is at least one block, and enough work to repay its own copy of a gradient.
    int64_t threads = min_i64(cpu->threads, ceil_div(w->tiles, SLIVER)), wanted = wanted_block(w);
    int64_t each = w->tiles / threads / (w->makes_filter ? 512 : wanted);
    k->w.kernel.parts =
        (int)(threads * (threads > 1 ? max_i64(1, min_i64(each, PARTS_PER_THREAD)) : 1));
    k->block = even_block(ceil_div(w->tiles, k->w.kernel.parts), wanted + wanted / 8,
                          w->makes_filter ? 1 : SLIVER);
    k->image_plane = plane_of(k->block * round_up(w->inputs, MOST_LANES));
    k->response_plane = plane_of(k->block * round_up(padded_outputs(w), MOST_LANES));
    k->product = product_at_a_point(k, arena);
    k->image_points = reserve_floats(instruction, w->points * k->image_plane);
    k->response_points = reserve_floats(instruction, w->points * k->response_plane);
    k->spare = reserve_floats(instruction, w->outputs);
    k->thread_bytes = instruction->scratch.bytes;
    instruction->scratch.bytes *= cpu->threads;
    if (w->makes_filter)
        reserve_floats(instruction, (k->w.kernel.parts - 1) * w->points * filter_plane(w));
    return &k->w.kernel;
}

static void cut_tiles(const Cpu *cpu, const Instruction *instruction, RowCut *cut) {
    Arena *arena = arena_new();
    Winograd w = winograd_for(cpu, arena, instruction);
    cut->axes[0] = cut->axes[w.response] = 0;
    cut->least_rows = ceil_div(w.makes_filter ? 8 * SLIVER : 4 * SLIVER, w.grid[0] * w.grid[1]);
    arena_free(arena);
}

static void transform_filter(void *context, int part, int parts) {
    const Job *job = context;
    const Winograd *w = (const Winograd *)job->kernel;
    int64_t panel = job->kernel->cpu->isa->matrix->panel_width, panels = padded_outputs(w) / panel;
    float *spare = (float *)job->scratch +
                   cpu_thread(job->kernel->cpu) * round_up(winograd_spare_floats(w), MOST_LANES);
    Range tasks = share_of(ceil_div(w->inputs, FILTER_ROWS) * panels, part, parts);
    for (int64_t task = tasks.first; task < tasks.end; task++) {
        int64_t row = task / panels * FILTER_ROWS, column = task % panels * panel;
        float *to = (float *)job->views[1].data + column * w->inputs + row * panel;
        winograd_from_filter(w, &job->views[0], (Range){row, min_i64(row + FILTER_ROWS, w->inputs)},
                             (Range){column, min_i64(column + panel, w->outputs)},
                             (Points){to, filter_plane(w)}, spare);
    }
}

// The filter is dense, with its taps outermost.
static void restore_filter(void *context, int part, int parts) {
    const Job *job = context;
    const Winograd *w = (const Winograd *)job->kernel;
    int64_t count = w->inputs * w->outputs;
    Range vectors = share_of(ceil_div(count, MOST_LANES), part, parts);
    int64_t first = vectors.first * MOST_LANES, end = min_i64(vectors.end * MOST_LANES, count);
    float *taps[MOST_TAPS];
    for (int64_t tap = 0; tap < w->taps; tap++)
        taps[tap] = (float *)job->views[1].data + tap * count + first;
    w->loops->to_filter(taps, end - first,
                        &(Points){(float *)job->views[0].data + first, filter_plane(w)}, NULL);
}

static void run_stage(const Job *job) {
    const Winograd *w = (const Winograd *)job->kernel;
    int64_t count = w->inputs * w->outputs;
    job_share(job, parts_for(job->kernel->cpu, count / MOST_LANES, count * w->points / 2),
              w->makes_filter ? restore_filter : transform_filter);
}

static Kernel *prepare_stage(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    Winograd w = winograd_for(cpu, arena, instruction->attributes);
    w.kernel = (Kernel){run_stage, cpu, instruction};
    reserve_floats(instruction, cpu->threads * round_up(winograd_spare_floats(&w), MOST_LANES));
    return arena_copy(arena, &w, sizeof w);
}

void winograd_adopt_by_tiles(const Winograd *w, Arena *arena, Instruction instruction,
                             Schedule *to) {
    static const Op op_stage = {"winograd_filter", OP_BUILT_IN};
    static const Method stage_method = {.prepare = prepare_stage};
    WinogradMethod method = {{NULL, cut_tiles, prepare}, w->loops};
    instruction.method = arena_copy(arena, &method, sizeof method);
    Instruction stage = stage_new(arena, &op_stage, &stage_method, &instruction, w->filter,
                                  w->points * filter_plane(w));
    PUSH(arena, to, w->makes_filter ? instruction : stage);
    PUSH(arena, to, w->makes_filter ? stage : instruction);
}
