// Products of a few rows with a large matrix, which memory bandwidth bounds: the threads share out
// its columns, and nothing is packed. It is also the kernel for weights in bfloat16.
#include "backends/cpu/kernel.h"

enum { A, B, BIAS, C };
enum { MOST_ROWS = 8, FEWEST_WEIGHTS = 1 << 12, ROW_BLOCK = 32 };

static bool is_along_depth(const View *views) {
    return views[B].strides[0] == 1;
}

static void multiply_part(void *context, int part, int parts) {
    const Job *job = context;
    const View *views = job->views;
    int64_t rows = views[C].shape.dims[0], columns = views[C].shape.dims[1];
    int64_t depth = views[A].shape.dims[1];
    Range vectors = share_of(ceil_div(columns, 2 * MOST_LANES), part, parts);
    int64_t first = vectors.first * 2 * MOST_LANES;
    const RowLoops *loops = job->kernel->cpu->isa->rows;
    for (int64_t row = 0; row < rows; row += ROW_BLOCK)
        (is_along_depth(views) ? loops->dot : loops->spread)(&(FewRows){
            .rows = min_i64(ROW_BLOCK, rows - row),
            .columns = min_i64(vectors.end * 2 * MOST_LANES, columns) - first,
            .depth = depth,
            .a = (const float *)views[A].data + row * depth,
            .b = (const char *)views[B].data +
                 first * views[B].strides[1] * dtype_size(views[B].dtype),
            .b_stride = views[B].strides[is_along_depth(views)],
            .is_half = views[B].dtype == DTYPE_BF16,
            .bias = views[BIAS].data ? (const float *)views[BIAS].data + first : NULL,
            .c = (float *)views[C].data + row * columns + first,
            .c_stride = columns,
        });
}

static void run_few_rows(const Job *job) {
    job_share(job, job->kernel->parts, multiply_part);
}

// Where B's rows lie along the columns, each further part makes the stretches of memory shorter.
static Kernel *prepare(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    const View *views = instruction->views;
    int parts = parts_for(cpu, ceil_div(views[C].shape.dims[1], 2 * MOST_LANES),
                          shape_count(views[B].shape) * ceil_div(views[C].shape.dims[0], 4) / 2);
    if (!is_along_depth(views)) parts = (int)min_i64(parts, cpu->threads);
    return arena_copy(arena, &(Kernel){run_few_rows, cpu, instruction, parts}, sizeof(Kernel));
}

static bool adopt(const Cpu *cpu, Arena *arena, Instruction instruction, Schedule *to) {
    const View *a = &instruction.views[A], *b = &instruction.views[B];
    if (a->shape.rank != 2 ||
        !strides_equal(a->shape, a->strides, (int64_t[]){a->shape.dims[1], 1}) ||
        (b->strides[0] != 1 && b->strides[1] != 1))
        return false;
    if (b->dtype == DTYPE_F32 &&
        (a->shape.dims[0] > MOST_ROWS || shape_count(b->shape) < FEWEST_WEIGHTS))
        return false;
    PUSH(arena, to, instruction);
    return true;
}

const Method few_rows_method = {adopt, .prepare = prepare};
