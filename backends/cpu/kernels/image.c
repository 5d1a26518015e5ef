// Pooling and resampling, shared out by rows of the result.
#include "backends/cpu/kernel.h"

typedef struct {
    Kernel kernel;
    void (*row)(const Job *job, int64_t sample, int64_t y);
    Taps *taps[2];
} ImageKernel;

static int64_t row_count(const Kernel *kernel) {
    const int64_t *dims = instruction_results(kernel->instruction)->shape.dims;
    return dims[0] * dims[2];
}

static void run_part(void *context, int part, int parts) {
    const Job *job = context;
    Range rows = share_of(row_count(job->kernel), part, parts);
    int64_t height = instruction_results(job->kernel->instruction)->shape.dims[2];
    for (int64_t row = rows.first, sample = row / height; row < rows.end; sample++)
        for (; row < min_i64(rows.end, (sample + 1) * height); row++)
            ((const ImageKernel *)job->kernel)->row(job, sample, row - sample * height);
}

static void run_image(const Job *job) {
    const Kernel *kernel = job->kernel;
    const Instruction *instruction = kernel->instruction;
    int64_t touched = shape_count(instruction->views[0].shape) +
                      shape_count(instruction_results(instruction)->shape);
    job_share(job, parts_for(kernel->cpu, row_count(kernel), touched / 2), run_part);
}

static ImageKernel *image_new(const Cpu *cpu, Arena *arena, const Instruction *instruction,
                              void (*row)(const Job *, int64_t, int64_t)) {
    return arena_copy(arena, &(ImageKernel){{run_image, cpu, instruction}, row},
                      sizeof(ImageKernel));
}

static void max_pool_row(const Job *job, int64_t sample, int64_t y) {
    const Instruction *instruction = job->kernel->instruction;
    job->kernel->cpu->isa->image->max_pool(instruction->attributes, job->views, sample, y);
}

static Kernel *prepare_max_pool(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    return &image_new(cpu, arena, instruction, max_pool_row)->kernel;
}

static void max_pool_grad_row(const Job *job, int64_t sample, int64_t y) {
    const Instruction *instruction = job->kernel->instruction;
    const PoolGradient *gradient = instruction->attributes;
    job->kernel->cpu->isa->image->max_pool_grad(&gradient->pooling, job->views, sample, y);
}

static Kernel *prepare_max_pool_grad(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    return &image_new(cpu, arena, instruction, max_pool_grad_row)->kernel;
}

static void resample_row(const Job *job, int64_t sample, int64_t y) {
    const Instruction *instruction = job->kernel->instruction;
    const Resample *resample = instruction->attributes;
    const ImageLoops *loops = job->kernel->cpu->isa->image;
    (resample->transposed ? loops->resample_transposed : loops->resample)(
        ((const ImageKernel *)job->kernel)->taps, job->views, sample, y);
}

static Kernel *prepare_resample(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    const Resample *resample = instruction->attributes;
    ImageKernel *image = image_new(cpu, arena, instruction, resample_row);
    for (int axis = 0; axis < 2; axis++) {
        int64_t inputs = instruction->views[resample->transposed].shape.dims[2 + axis];
        int64_t outputs = instruction->views[!resample->transposed].shape.dims[2 + axis];
        image->taps[axis] = NEW_ARRAY(arena, Taps, outputs);
        for (int64_t i = 0; i < outputs; i++)
            image->taps[axis][i] = resample_taps(resample, axis, inputs, outputs, i);
    }
    return &image->kernel;
}

const Method max_pool_method = {NULL, cut_samples, prepare_max_pool};
const Method max_pool_grad_method = {NULL, cut_samples, prepare_max_pool_grad};
const Method resample_method = {NULL, cut_samples, prepare_resample};
