// Rotary positions, a token at a time. All operands are row-major.
#include "backends/cpu/kernel.h"

enum { X, COS, SIN, Y };

static void rotate_part(void *context, int part, int parts) {
    const Job *job = context;
    const View *views = job->views;
    const int64_t *dims = views[X].shape.dims;
    int64_t half = dims[3] / 2, width = dims[2] * dims[3];
    float sign = *(const bool *)job->kernel->instruction->attributes ? -1 : 1;
    Range tokens = share_of(dims[0] * dims[1], part, parts);
    for (int64_t t = tokens.first; t < tokens.end; t++)
        job->kernel->cpu->isa->rows->rotate(
            (float *)views[Y].data + t * width, (const float *)views[X].data + t * width,
            (const float *)views[COS].data + t * half, (const float *)views[SIN].data + t * half,
            sign, dims[2], half);
}

static void run_rotary(const Job *job) {
    job_share(job, job->kernel->parts, rotate_part);
}

static Kernel *prepare(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    Shape shape = instruction->views[X].shape;
    int parts = parts_for(cpu, shape.dims[0] * shape.dims[1], shape_count(shape) / 4);
    return arena_copy(arena, &(Kernel){run_rotary, cpu, instruction, parts}, sizeof(Kernel));
}

const Method rotary_method = {NULL, cut_samples, prepare};
