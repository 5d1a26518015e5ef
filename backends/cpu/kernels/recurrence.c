// A recurrence and its gradient. A thread takes a block of samples through all the steps, so
// threads never wait for each other. Each step is one product with the packed weight, and one pass
// over the gates.
#include "core/graph/recurrence.h"
#include "backends/cpu/kernels/contraction.h"

enum { MOST_SAMPLES = 8 * SLIVER }; // of a block

typedef struct {
    Kernel kernel;
    Recurrence rule;
    bool is_gradient;
    int64_t samples, time, width, block;
    const ContractionPlan *plans[2]; // of a whole block, and of the last
    const float *zeros;
    int64_t passed, carried, product, thread_bytes; // in each thread's scratch memory
} Recur;

// What meets the weight: y, or going back the gradient of the state's share.
static int left_operand(const Instruction *instruction) {
    return instruction->op == &op_recurrence ? instruction->input_count
                                             : operand_count(instruction) - 1;
}

static Contraction product_of(const Instruction *instruction, int64_t samples) {
    const View *weight = &instruction->views[RECURRENCE_WEIGHT];
    int across = instruction->op == &op_recurrence ? 0 : 1, along = 1 - across;
    Contraction product = {.columns = weight->shape.dims[across],
                           .b_column_stride = weight->strides[across],
                           .b_packed = true};
    extent_add(&product.rows, samples, instruction->views[left_operand(instruction)].strides[0], 0,
               product.columns);
    extent_add(&product.depth, weight->shape.dims[along], 1, weight->strides[along], 0);
    return product;
}

static float *row_of(const Job *job, int operand, int64_t sample, int64_t step) {
    const Recur *recur = (const Recur *)job->kernel;
    const View *view = &job->views[operand];
    if (step < 0) return (float *)recur->zeros;
    int64_t position = recur->rule.reversed ? recur->time - 1 - step : step;
    return (float *)view->data + sample * view->strides[0] + position * view->strides[1];
}

static void run_gates(const Job *job, char *scratch, Range samples, int64_t step) {
    const Recur *recur = (const Recur *)job->kernel;
    const Instruction *instruction = recur->kernel.instruction;
    const CellLoops *loops = recur->kernel.cpu->isa->cell;
    CellLoop *loop = (recur->is_gradient ? loops->backward : loops->forward)[recur->rule.cell];
    int first_result = instruction->input_count;
    int y = recur->is_gradient ? RECURRENCE_Y : first_result, saved = y + 1;
    for (int64_t sample = samples.first, i = 0; sample < samples.end; sample++, i++)
        loop(&(CellStep){
            .width = recur->width,
            .given = row_of(job, 0, sample, step),
            .passed = (float *)(scratch + recur->passed) + i * recur->plans[0]->size.columns,
            .y_before = row_of(job, y, sample, step - 1),
            .saved_before = row_of(job, saved, sample, step - 1),
            .y = row_of(job, y, sample, step),
            .saved = row_of(job, saved, sample, step),
            .carried = (float *)(scratch + recur->carried) + i * recur->width,
            .of_input = row_of(job, first_result, sample, step),
            .of_state = row_of(job, left_operand(instruction), sample, step),
        });
}

static void run_block(const Job *job, char *scratch, Range samples) {
    const Recur *recur = (const Recur *)job->kernel;
    const ContractionPlan *plan = recur->plans[samples.end == recur->samples];
    Operands product = {.b = job->views[RECURRENCE_WEIGHT].data,
                        .bias = recur->is_gradient ? NULL : job->views[RECURRENCE_BIAS].data,
                        .c = (float *)(scratch + recur->passed),
                        .scratch = scratch + recur->product};
    memset(scratch, 0, (size_t)recur->product);
    for (int64_t i = 0, columns = plan->size.columns; product.bias && i < plan->size.rows; i++)
        memcpy(product.c + i * columns, product.bias, (size_t)columns * sizeof(float));
    for (int64_t done = 0; done < recur->time; done++) {
        if (done) contraction_run(plan, product);
        int64_t step = recur->is_gradient ? recur->time - 1 - done : done;
        run_gates(job, scratch, samples, step);
        product.a = row_of(job, left_operand(recur->kernel.instruction), samples.first, step);
    }
}

static void run_part(void *context, int part, int parts) {
    const Job *job = context;
    const Recur *recur = (const Recur *)job->kernel;
    char *scratch = job->scratch + cpu_thread(job->kernel->cpu) * recur->thread_bytes;
    Range blocks = share_of(ceil_div(recur->samples, recur->block), part, parts);
    for (int64_t i = blocks.first; i < blocks.end; i++)
        run_block(job, scratch,
                  (Range){i * recur->block, min_i64((i + 1) * recur->block, recur->samples)});
}

static void run_recurrence(const Job *job) {
    job_share(job, job->kernel->parts, run_part);
}

static Kernel *prepare(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    const int64_t *given = instruction->views[0].shape.dims;
    const int64_t *weight = instruction->views[RECURRENCE_WEIGHT].shape.dims;
    Recur *recur = NEW(arena, Recur);
    *recur = (Recur){{run_recurrence, cpu, instruction},
                     *(const Recurrence *)instruction->attributes,
                     instruction->op == &op_recurrence_grad,
                     given[0],
                     given[1],
                     weight[1],
                     .zeros = NEW_ARRAY(arena, float, weight[0] + weight[1])};
    recur->block = even_block(ceil_div(recur->samples, cpu->threads), MOST_SAMPLES, 2);
    int64_t blocks = ceil_div(recur->samples, recur->block);
    recur->kernel.parts =
        parts_for(cpu, blocks, given[0] * given[1] * weight[0] * (weight[1] / 16 + 1));

    Cpu *alone = arena_copy(arena, cpu, sizeof *cpu);
    alone->threads = 1;
    for (int last = 0; last < 2; last++) {
        Contraction product = product_of(
            instruction, last ? recur->samples - (blocks - 1) * recur->block : recur->block);
        recur->plans[last] = contraction_plan(alone, arena, &product);
    }
    recur->passed = reserve_floats(instruction, c_count(recur->plans[0]));
    recur->carried = reserve_floats(instruction, recur->block * recur->width);
    recur->product = reserve_scratch(
        instruction, max_i64(recur->plans[0]->scratch_bytes, recur->plans[1]->scratch_bytes));
    recur->thread_bytes = instruction->scratch.bytes;
    instruction->scratch.bytes *= cpu->threads;
    return &recur->kernel;
}

static void cut_recurrence(const Cpu *cpu, const Instruction *instruction, RowCut *cut) {
    cut_samples(cpu, instruction, cut);
    cut->axes[RECURRENCE_WEIGHT] = UNCUT;
    if (instruction->op == &op_recurrence) cut->axes[RECURRENCE_BIAS] = UNCUT;
    int64_t bytes =
        shape_count(instruction->views[RECURRENCE_WEIGHT].shape) * (int64_t)sizeof(float);
    cut->least_rows = contraction_least_rows(cpu, bytes) / 4;
}

static void run_pack(const Job *job) {
    Contraction product = product_of(job->kernel->instruction->attributes, 1);
    contraction_pack(job->kernel->cpu, &product, job->views[0].data, job->views[1].data);
}

static Kernel *prepare_pack(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    return arena_copy(arena, &(Kernel){run_pack, cpu, instruction}, sizeof(Kernel));
}

static bool adopt(const Cpu *cpu, Arena *arena, Instruction instruction, Schedule *to) {
    static const Method pack_method = {.prepare = prepare_pack};
    Contraction product = product_of(&instruction, 1);
    PUSH(arena, to,
         stage_new(arena, &op_pack, &pack_method, &instruction, RECURRENCE_WEIGHT,
                   contraction_packed_floats(cpu, &product)));
    PUSH(arena, to, instruction);
    return true;
}

const Method recurrence_method = {adopt, cut_recurrence, prepare};
