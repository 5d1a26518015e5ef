// Pooling and resampling, shared out by rows of the result.
#include "backends/cpu/kernel.h"

typedef struct ImageKernel ImageKernel;
struct ImageKernel {
    Kernel kernel;
    void (*row)(const ImageKernel *image, int64_t row);
    Taps *taps[2];
};

static int64_t row_count(const Kernel *kernel) {
    const int64_t *dims = instruction_results(kernel->instruction)->shape.dims;
    return dims[0] * dims[2];
}

static void run_part(void *context, int part, int parts) {
    const ImageKernel *image = context;
    Range rows = share_of(row_count(&image->kernel), part, parts);
    for (int64_t row = rows.first; row < rows.end; row++)
        image->row(image, row);
}

static void run_image(Kernel *kernel) {
    const Instruction *instruction = kernel->instruction;
    int64_t touched = shape_count(instruction->views[0].shape) +
                      shape_count(instruction_results(instruction)->shape);
    pool_run(kernel->cpu->pool, parts_for(kernel->cpu, row_count(kernel), touched / 2), run_part,
             kernel);
}

static ImageKernel *image_new(const Cpu *cpu, Arena *arena, const Instruction *instruction,
                              void (*row)(const ImageKernel *, int64_t)) {
    return arena_copy(arena, &(ImageKernel){{run_image, cpu, instruction}, row},
                      sizeof(ImageKernel));
}

static void max_pool_row(const ImageKernel *image, int64_t row) {
    const Instruction *instruction = image->kernel.instruction;
    image->kernel.cpu->isa->image->max_pool(instruction->attributes, instruction->views, row);
}

Kernel *prepare_max_pool(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    return &image_new(cpu, arena, instruction, max_pool_row)->kernel;
}

static void max_pool_grad_row(const ImageKernel *image, int64_t row) {
    const Instruction *instruction = image->kernel.instruction;
    const PoolGradient *gradient = instruction->attributes;
    image->kernel.cpu->isa->image->max_pool_grad(&gradient->pooling, instruction->views, row);
}

Kernel *prepare_max_pool_grad(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    return &image_new(cpu, arena, instruction, max_pool_grad_row)->kernel;
}

static void resample_row(const ImageKernel *image, int64_t row) {
    const Instruction *instruction = image->kernel.instruction;
    const Resample *resample = instruction->attributes;
    const ImageLoops *loops = image->kernel.cpu->isa->image;
    (resample->transposed ? loops->resample_transposed : loops->resample)(image->taps,
                                                                          instruction->views, row);
}

Kernel *prepare_resample(const Cpu *cpu, Arena *arena, Instruction *instruction) {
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
