// Embedding look-ups, their gradient, argmax and warps. All operands are row-major.
#include "backends/cpu/kernel.h"

typedef struct {
    Kernel kernel;
    PoolTask *task;
} Shared;

static void run_shared(const Job *job) {
    const Shared *shared = (const Shared *)job->kernel;
    job_share(job, shared->kernel.parts, shared->task);
}

static Kernel *shared_new(const Cpu *cpu, Arena *arena, const Instruction *instruction,
                          PoolTask *task, int parts) {
    return arena_copy(arena, &(Shared){{run_shared, cpu, instruction, parts}, task},
                      sizeof(Shared));
}

// Each part is the reference kernel on its own indices, which already copies whole rows.
static void gather_part(void *context, int part, int parts) {
    const View *views = ((const Job *)context)->views;
    Range range = share_of(shape_count(views[1].shape), part, parts);
    if (range.first == range.end) return;
    int64_t row_bytes = shape_count(shape_tail(views[0].shape)) * dtype_size(views[0].dtype);
    View indices = {(int32_t *)views[1].data + range.first, DTYPE_I32,
                    SHAPE(range.end - range.first)};
    op_gather.reference(NULL, (View[]){views[0], indices},
                        &(View){(char *)views[2].data + range.first * row_bytes});
}

static Kernel *prepare_gather(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    const View *views = instruction->views;
    return shared_new(cpu, arena, instruction, gather_part,
                      parts_for(cpu, shape_count(views[1].shape), shape_count(views[2].shape) / 4));
}

// Each part owns some rows of the table, so no two write the same one.
static void scatter_add_part(void *context, int part, int parts) {
    const Job *job = context;
    const View *views = job->views;
    const float *values = views[0].data;
    const int32_t *indices = views[1].data;
    float *table = views[2].data;
    int64_t width = shape_count(shape_tail(views[2].shape));
    Range rows = share_of(views[2].shape.dims[0], part, parts);
    if (!job->adds)
        memset(table + rows.first * width, 0,
               (size_t)((rows.end - rows.first) * width) * sizeof *table);
    for (int64_t i = 0, count = shape_count(views[1].shape); i < count; i++)
        if (indices[i] >= rows.first && indices[i] < rows.end)
            add_floats(job->kernel->cpu, table + indices[i] * width, values + i * width, width);
}

static Kernel *prepare_scatter_add(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    const View *views = instruction->views;
    int64_t touched = shape_count(views[0].shape) + shape_count(views[2].shape);
    return shared_new(cpu, arena, instruction, scatter_add_part,
                      parts_for(cpu, views[2].shape.dims[0], touched / 4));
}

static void argmax_part(void *context, int part, int parts) {
    const Job *job = context;
    const View *views = job->views;
    int axis = *(const int *)job->kernel->instruction->attributes;
    int64_t length = views[0].shape.dims[axis], inner = 1;
    for (int later = axis + 1; later < views[0].shape.rank; later++)
        inner *= views[0].shape.dims[later];
    Range range = share_of(shape_count(views[1].shape), part, parts);
    for (int64_t i = range.first; i < range.end; i++) {
        const float *x = (const float *)views[0].data + i / inner * length * inner + i % inner;
        int64_t best = 0;
        for (int64_t j = 1; j < length; j++)
            if (x[j * inner] > x[best * inner]) best = j;
        ((int32_t *)views[1].data)[i] = (int32_t)best;
    }
}

static Kernel *prepare_argmax(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    const View *views = instruction->views;
    return shared_new(cpu, arena, instruction, argmax_part,
                      parts_for(cpu, shape_count(views[1].shape), shape_count(views[0].shape)));
}

// Each part is the reference kernel on its own samples.
static void warp_part(void *context, int part, int parts) {
    const Job *job = context;
    Range range = share_of(job->views[0].shape.dims[0], part, parts);
    View views[3];
    for (int i = 0; i < COUNT_OF(views); i++) {
        views[i] = job->views[i];
        views[i].data =
            (float *)views[i].data + range.first * shape_count(shape_tail(views[i].shape));
        views[i].shape.dims[0] = range.end - range.first;
    }
    op_warp.reference(job->kernel->instruction->attributes, views, views + 2);
}

static Kernel *prepare_warp(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    Shape shape = instruction->views[0].shape;
    return shared_new(cpu, arena, instruction, warp_part,
                      parts_for(cpu, shape.dims[0], 8 * shape_count(shape)));
}

static void cut_gather(const Cpu *cpu, const Instruction *instruction, RowCut *cut) {
    if (instruction->views[1].shape.rank) cut->axes[1] = cut->axes[2] = 0;
}

static void cut_scatter_add(const Cpu *cpu, const Instruction *instruction, RowCut *cut) {
    if (instruction->views[1].shape.rank) cut->axes[0] = cut->axes[1] = 0;
}

static void cut_argmax(const Cpu *cpu, const Instruction *instruction, RowCut *cut) {
    if (*(const int *)instruction->attributes) cut_samples(cpu, instruction, cut);
}

const Method gather_method = {NULL, cut_gather, prepare_gather};
const Method scatter_add_method = {NULL, cut_scatter_add, prepare_scatter_add};
const Method argmax_method = {NULL, cut_argmax, prepare_argmax};
const Method warp_method = {NULL, cut_samples, prepare_warp};
