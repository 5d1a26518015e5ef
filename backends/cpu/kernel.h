// What the CPU back end's kernels have in common.
#pragma once

#include "backends/cpu/isa.h"
#include "backends/cpu/pool.h"
#include "core/compile/backend.h"

// A kernel that runs on one thread's piece of a chain gets a Cpu of one thread.
typedef struct {
    const Isa *isa;
    Pool *pool;
    int threads;
    int64_t cache_bytes; // of one core's second level
    bool winograd;
} Cpu;

typedef struct Kernel Kernel;

// One run of a kernel.
typedef struct {
    const Kernel *kernel;
    const View *views; // the instruction's, with their data
    char *scratch;
    // In a chain: the link, where the piece starts, and whether the uncut results hold the sums
    // of earlier pieces.
    const Link *link;
    int64_t first_row;
    bool adds;
    Timeline *timeline; // for a chain to fill; may be NULL
} Job;

// An instruction that is ready to run. Kernels' own structs begin with it. A run never changes it,
// so several threads can run one kernel on different pieces.
struct Kernel {
    void (*run)(const Job *job);
    const Cpu *cpu;
    const Instruction *instruction;
    int parts; // even ones, that its main work is cut into; light kernels decide as they run
};

struct Method {
    // Adds the instruction to `to`, with any stages that it needs, or declines. If this is NULL,
    // the method takes every instruction as it is.
    bool (*adopt)(const Cpu *cpu, Arena *arena, Instruction instruction, Schedule *to);
    // NULL if the method cannot run in pieces.
    void (*cut)(const Cpu *cpu, const Instruction *instruction, RowCut *cut);
    // Decides all that shapes can decide, so that a run only computes.
    Kernel *(*prepare)(const Cpu *cpu, Arena *arena, Instruction *instruction);
};

extern const Method map_method, copy_method, random_method, chain_method;
extern const Method few_rows_method, blas_method, matmul_method;
extern const Method winograd_method; // for a convolution in any direction, where it is the faster
extern const Method depthwise_method, conv_method, conv_transpose_method, conv_filter_grad_method;
extern const Method max_pool_method, max_pool_grad_method, resample_method;
extern const Method attention_method, rotary_method, recurrence_method;
extern const Method gather_method, scatter_add_method, argmax_method, warp_method;

// Opens the back end on a given instruction set.
bool cpu_open_with(const Isa *isa, Arena *arena, DeviceOptions options, OpenedBackend *opened,
                   Error *error);

// A stage is an instruction that turns an operand into the form in which a kernel wants it, such as
// packed weights, or turns a result back. Since it stands by itself, it runs once however many
// pieces and threads there are. `served` keeps its view of the operand, for its shape, but gets a
// buffer of that many floats there. `op` only names the stage.
//
// The stage's operand 0 is what it reads, and 1 what it writes; `attributes` points at `served`.
Instruction stage_new(Arena *arena, const Op *op, const Method *method, Instruction *served,
                      int operand, int64_t floats);

// A cut of the first axis of every operand.
void cut_samples(const Cpu *cpu, const Instruction *instruction, RowCut *cut);
// The same but for the filter and the bias, in any of the three directions.
void cut_convolution(const Cpu *cpu, const Instruction *instruction, RowCut *cut);

// Into how many parts to cut `items` that together take about `cycles` on one core. Starting and
// joining a part costs about a thousand. Long jobs get several for each thread, so that faster
// cores can take over from slower ones.
static inline int parts_for(const Cpu *cpu, int64_t items, int64_t cycles) {
    int64_t threads = max_i64(1, min_i64(min_i64(cpu->threads, items), cycles / 4000));
    int64_t each = min_i64(min_i64(items, cycles / 60000) / threads, PARTS_PER_THREAD);
    return (int)(threads > 1 ? threads * max_i64(each, 1) : 1);
}

// Runs `task` with the job as its context.
static inline void job_share(const Job *job, int parts, PoolTask *task) {
    pool_run(job->kernel->cpu->pool, parts, task, (void *)job);
}

// Which of the Cpu's threads this is, for memory that a task uses in passing.
static inline int cpu_thread(const Cpu *cpu) {
    return cpu->threads > 1 ? pool_thread() : 0;
}

// Adds to the instruction's scratch memory, and returns the offset of what was added.
static inline int64_t reserve_scratch(Instruction *instruction, int64_t bytes) {
    int64_t offset = instruction->scratch.bytes;
    instruction->scratch.bytes += round_up(bytes, BUFFER_ALIGNMENT);
    return offset;
}

static inline int64_t reserve_floats(Instruction *instruction, int64_t count) {
    return reserve_scratch(instruction, count * (int64_t)sizeof(float));
}

// A table of offsets: 0, stride, 2 * stride, ...
static inline const int64_t *multiples(Arena *arena, int64_t stride, int64_t count) {
    int64_t *table = NEW_ARRAY(arena, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        table[i] = i * stride;
    return table;
}

// The size of the fewest equal blocks, of at most `most`, that cover `total`.
static inline int64_t even_block(int64_t total, int64_t most, int64_t multiple) {
    total = max_i64(total, 1);
    return round_up(ceil_div(total, ceil_div(total, max_i64(most, 1))), multiple);
}

// The offset, in elements, of position `index` in row-major order over a view's first `rank` axes.
static inline int64_t leading_offset(const View *view, int rank, int64_t index) {
    int64_t offset = 0;
    for (int axis = rank - 1; axis >= 0 && index; axis--) {
        offset += index % view->shape.dims[axis] * view->strides[axis];
        index /= view->shape.dims[axis];
    }
    return offset;
}

// to += from
static inline void add_floats(const Cpu *cpu, float *to, const float *from, int64_t count) {
    cpu->isa->element->add(to, (Stream[]){{to, 1}, {from, 1}}, count);
}
