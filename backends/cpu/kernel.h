// What the CPU back end's kernels have in common.
#pragma once

#include "backends/cpu/isa.h"
#include "backends/cpu/pool.h"
#include "core/compile/backend.h"

typedef struct {
    const Isa *isa;
    Pool *pool;
    int threads;
    int64_t cache_bytes; // of one core's second level
    bool winograd;
} Cpu;

// An instruction that is ready to run. Kernels' own structs begin with it.
typedef struct Kernel Kernel;
struct Kernel {
    void (*run)(Kernel *kernel);
    const Cpu *cpu;
    const Instruction *instruction;
};

// Decides all that shapes can decide, so that a run only computes. NULL declines.
typedef Kernel *Prepare(const Cpu *cpu, Arena *arena, Instruction *instruction);

Prepare prepare_map, prepare_copy, prepare_random;
Prepare prepare_matmul, prepare_conv, prepare_conv_transpose, prepare_conv_filter_grad;
Prepare prepare_winograd; // for a convolution in any direction, where it is the faster
Prepare prepare_max_pool, prepare_max_pool_grad, prepare_resample;
Prepare prepare_attention, prepare_attention_grad;
Prepare prepare_gather, prepare_scatter_add, prepare_argmax;

// Opens the back end on a given instruction set.
bool cpu_open_with(const Isa *isa, Arena *arena, DeviceOptions options, OpenedBackend *opened,
                   Error *error);

// Into how many parts to cut `items` that together take about `cycles` on one core. Starting and
// joining a part costs about a thousand. Long jobs get several for each thread, so that faster
// cores can take over from slower ones.
static inline int parts_for(const Cpu *cpu, int64_t items, int64_t cycles) {
    int64_t threads = max_i64(1, min_i64(min_i64(cpu->threads, items), cycles / 4000));
    int64_t each = min_i64(min_i64(items, cycles / 60000) / threads, PARTS_PER_THREAD);
    return (int)(threads > 1 ? threads * max_i64(each, 1) : 1);
}

// Adds to the instruction's scratch memory, and returns the offset of what was added.
static inline int64_t reserve_scratch(Instruction *instruction, int64_t bytes) {
    int64_t offset = instruction->scratch.bytes;
    instruction->scratch.bytes += round_up(bytes, BUFFER_ALIGNMENT);
    return offset;
}

static inline void *scratch_at(const Kernel *kernel, int64_t offset) {
    return (char *)kernel->instruction->scratch_data + offset;
}

// Fills a table of offsets with 0, stride, 2 * stride, ..., and moves `*room` past it.
static inline const int64_t *multiples(int64_t **room, int64_t stride, int64_t count) {
    int64_t *table = *room;
    for (int64_t i = 0; i < count; i++)
        table[i] = i * stride;
    *room += count;
    return table;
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
