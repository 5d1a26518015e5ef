// Matrix products, as contractions.
#include "backends/cpu/kernels/contraction.h"

enum { A, B, BIAS, C };

typedef struct {
    Kernel kernel;
    ContractionPlan *plan;
} Matmul;

static const Method packed_method;

static Contraction product_of(const Instruction *instruction) {
    const View *views = instruction->views;
    const int64_t *a = views[A].strides, *b = views[B].strides, *c = views[C].strides;
    const int64_t *sizes = views[C].shape.dims;
    int last = views[C].shape.rank - 1;
    Contraction product = {.columns = sizes[last],
                           .b_column_stride = b[last],
                           .fills_c = true,
                           .b_packed = instruction->method == &packed_method};
    for (int axis = 0; axis < last - 1; axis++)
        extent_add(&product.batch, sizes[axis], a[axis], b[axis], c[axis]);
    extent_add(&product.rows, sizes[last - 1], a[last - 1], 0, c[last - 1]);
    extent_add(&product.depth, views[A].shape.dims[last], a[last], b[last - 1], 0);
    return product;
}

static void run_matmul(const Job *job) {
    const View *views = job->views;
    contraction_run(((const Matmul *)job->kernel)->plan,
                    (Operands){views[A].data, views[B].data, views[BIAS].data, views[C].data,
                               job->scratch, job->adds});
}

static Kernel *prepare(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    Contraction product = product_of(instruction);
    Matmul matmul = {{run_matmul, cpu, instruction}, contraction_plan(cpu, arena, &product)};
    matmul.kernel.parts = matmul.plan->part_count;
    reserve_scratch(instruction, matmul.plan->scratch_bytes);
    return arena_copy(arena, &matmul, sizeof matmul);
}

// As in a weight's gradient, where the samples are the depth.
static bool depth_is_outermost(const Instruction *instruction) {
    const View *a = &instruction->views[A];
    return a->shape.rank == 2 && a->strides[0] == 1 && a->strides[1] >= a->shape.dims[0] &&
           a->shape.dims[1] > 1 && !instruction->locations[BIAS].buffer;
}

static void cut_matmul(const Cpu *cpu, const Instruction *instruction, RowCut *cut) {
    if (instruction->views[C].shape.rank > 2) {
        cut->axes[A] = cut->axes[B] = cut->axes[C] = 0;
    } else if (depth_is_outermost(instruction)) {
        cut->axes[A] = 1;
        cut->axes[B] = 0;
        cut->least_rows = contraction_least_rows(cpu, instruction->locations[C].buffer->bytes);
    } else {
        cut->axes[A] = cut->axes[C] = 0;
        int64_t bytes = shape_count(instruction->views[B].shape) * (int64_t)sizeof(float);
        cut->least_rows = instruction->method == &packed_method
                              ? contraction_least_rows(cpu, bytes)
                              : instruction->views[A].shape.dims[0];
    }
}

static void run_pack(const Job *job) {
    Contraction product = product_of(job->kernel->instruction->attributes);
    contraction_pack(job->kernel->cpu, &product, job->views[0].data, job->views[1].data);
}

static Kernel *prepare_pack(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    return arena_copy(arena, &(Kernel){run_pack, cpu, instruction}, sizeof(Kernel));
}

static bool adopt(const Cpu *cpu, Arena *arena, Instruction instruction, Schedule *to) {
    static const Method pack_method = {.prepare = prepare_pack};
    const View *a = &instruction.views[A];
    int64_t bytes = shape_count(instruction.views[B].shape) * (int64_t)sizeof(float);
    if (a->shape.rank == 2 && !depth_is_outermost(&instruction) &&
        a->shape.dims[0] >= 4 * contraction_least_rows(cpu, bytes)) {
        Contraction product = product_of(&instruction);
        instruction.method = &packed_method;
        PUSH(arena, to,
             stage_new(arena, &op_pack, &pack_method, &instruction, B,
                       contraction_packed_floats(cpu, &product)));
    }
    PUSH(arena, to, instruction);
    return true;
}

static const Method packed_method = {NULL, cut_matmul, prepare};
const Method matmul_method = {adopt, cut_matmul, prepare};
