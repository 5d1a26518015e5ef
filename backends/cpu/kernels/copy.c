// Copies between layouts, and fills any layout with random numbers. Both walk the result in memory
// order.
#include "backends/cpu/kernel.h"

enum { LEAST_PATCH = 1024, CHUNK = 1 << 14 };

typedef struct {
    Kernel kernel;
    View to, from; // coalesced, without their data
    int64_t band, row_bands, column_chunks, tasks;
} Walk;

typedef struct {
    int64_t to, from; // offsets
    int64_t rows, columns;
} Patch;

static void swap_axes(View *view, int a, int b) {
    View old = *view;
    view->shape.dims[a] = old.shape.dims[b];
    view->shape.dims[b] = old.shape.dims[a];
    view->strides[a] = old.strides[b];
    view->strides[b] = old.strides[a];
}

// The work is cut into patches of the last two axes: the result's innermost, and the source's.
static Walk *walk_new(Kernel kernel, Arena *arena, View to, View from) {
    View views[] = {to, from};
    views_coalesce(views, 2, to.strides);
    int rows = views[0].shape.rank - 2;
    for (int axis = 0; axis < rows; axis++) {
        if (views[1].strides[axis] != 1) continue;
        swap_axes(&views[0], axis, rows);
        swap_axes(&views[1], axis, rows);
    }
    Walk *walk = NEW(arena, Walk);
    const int64_t *dims = views[0].shape.dims + rows;
    int64_t band = round_up(ceil_div(LEAST_PATCH, dims[1]), MOST_LANES);
    *walk =
        (Walk){kernel, views[0], views[1], band, ceil_div(dims[0], band), ceil_div(dims[1], CHUNK)};
    walk->tasks =
        shape_count(to.shape) / (dims[0] * dims[1]) * walk->row_bands * walk->column_chunks;
    return walk;
}

static Patch patch_of(const Walk *walk, int64_t task) {
    int axis = walk->to.shape.rank - 2;
    int64_t column = task % walk->column_chunks * CHUNK, band = task / walk->column_chunks;
    int64_t row = band % walk->row_bands * walk->band, plane = band / walk->row_bands;
    const int64_t *to = walk->to.strides + axis, *from = walk->from.strides + axis;
    return (Patch){leading_offset(&walk->to, axis, plane) + row * to[0] + column * to[1],
                   leading_offset(&walk->from, axis, plane) + row * from[0] + column * from[1],
                   min_i64(walk->band, walk->to.shape.dims[axis] - row),
                   min_i64(CHUNK, walk->to.shape.dims[axis + 1] - column)};
}

static void run_walk(const Job *job, PoolTask *task) {
    const Walk *walk = (const Walk *)job->kernel;
    job_share(job, parts_for(job->kernel->cpu, walk->tasks, shape_count(walk->to.shape) / 2), task);
}

static void copy_patch(const Walk *walk, const View *views, Patch patch) {
    int axis = walk->to.shape.rank - 2;
    const int64_t *to_steps = walk->to.strides + axis, *from_steps = walk->from.strides + axis;
    int64_t size = dtype_size(walk->to.dtype);
    char *to = (char *)views[1].data + patch.to * size,
         *from = (char *)views[0].data + patch.from * size;
    if (to_steps[1] == 1 && from_steps[1] == 1) {
        for (int64_t row = 0; row < patch.rows; row++)
            memcpy(to + row * to_steps[0] * size, from + row * from_steps[0] * size,
                   (size_t)(patch.columns * size));
    } else if (to_steps[1] == 1 && from_steps[0] == 1 && size == sizeof(float)) {
        walk->kernel.cpu->isa->pack->transpose((float *)to, to_steps[0], (float *)from,
                                               from_steps[1], patch.columns, patch.rows);
    } else {
        Shape shape = SHAPE(patch.rows, patch.columns);
        view_copy(&(View){to, walk->to.dtype, shape, {to_steps[0], to_steps[1]}},
                  &(View){from, walk->to.dtype, shape, {from_steps[0], from_steps[1]}});
    }
}

static void copy_part(void *context, int part, int parts) {
    const Job *job = context;
    const Walk *walk = (const Walk *)job->kernel;
    Range tasks = share_of(walk->tasks, part, parts);
    for (int64_t task = tasks.first; task < tasks.end; task++)
        copy_patch(walk, job->views, patch_of(walk, task));
}

static void run_copy(const Job *job) {
    run_walk(job, copy_part);
}

static Kernel *prepare_copy(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    Kernel kernel = {run_copy, cpu, instruction};
    return &walk_new(kernel, arena, instruction->views[1], instruction->views[0])->kernel;
}

static void random_part(void *context, int part, int parts) {
    const Job *job = context;
    const Walk *walk = (const Walk *)job->kernel;
    const Instruction *instruction = walk->kernel.instruction;
    const View *result = &job->views[instruction->input_count];
    const int32_t *counter = job->views[1].data;
    uint64_t key = random_stream_key(counter, *(const uint64_t *)instruction->attributes);
    uint64_t first =
        (uint64_t)(counter[2] + job->first_row) * (uint64_t)shape_count(shape_tail(result->shape));
    int axis = walk->to.shape.rank - 2;
    Range tasks = share_of(walk->tasks, part, parts);
    for (int64_t task = tasks.first; task < tasks.end; task++) {
        Patch patch = patch_of(walk, task);
        for (int64_t row = 0; row < patch.rows; row++)
            walk->kernel.cpu->isa->source->random(
                (float *)result->data + patch.to + row * walk->to.strides[axis], patch.columns, key,
                first + (uint64_t)(patch.from + row * walk->from.strides[axis]),
                (uint64_t)walk->from.strides[axis + 1]);
    }
}

static void run_random(const Job *job) {
    run_walk(job, random_part);
}

// The source is the row-major numbering of the elements.
static Kernel *prepare_random(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    View result = *instruction_results(instruction);
    View numbering = view_of_array((Array){DTYPE_F32, result.shape});
    return &walk_new((Kernel){run_random, cpu, instruction}, arena, result, numbering)->kernel;
}

static void cut_copy(const Cpu *cpu, const Instruction *instruction, RowCut *cut) {
    if (instruction->views[0].shape.rank) cut_samples(cpu, instruction, cut);
}

static void cut_random(const Cpu *cpu, const Instruction *instruction, RowCut *cut) {
    cut_copy(cpu, instruction, cut);
    cut->axes[1] = UNCUT;
}

const Method copy_method = {NULL, cut_copy, prepare_copy};
const Method random_method = {NULL, cut_random, prepare_random};
