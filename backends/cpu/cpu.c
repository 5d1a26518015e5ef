// Opens the CPU back end, and gives each instruction its kernel.
#include "backends/cpu/cpu.h"

#include "backends/cpu/kernel.h"
#include "core/base/system.h"

#include <math.h>
#include <unistd.h>

// An instruction gets the first kernel for its op that does not decline it.
static const struct {
    const Op *op;
    Prepare *prepare;
} kernels[] = {
    {&op_map, prepare_map},
    {&op_copy, prepare_copy},
    {&op_random, prepare_random},
    {&op_matmul, prepare_matmul},
    {&op_conv, prepare_winograd},
    {&op_conv_transpose, prepare_winograd},
    {&op_conv_filter_grad, prepare_winograd},
    {&op_conv, prepare_conv},
    {&op_conv_transpose, prepare_conv_transpose},
    {&op_conv_filter_grad, prepare_conv_filter_grad},
    {&op_max_pool, prepare_max_pool},
    {&op_max_pool_grad, prepare_max_pool_grad},
    {&op_resample, prepare_resample},
    {&op_attention, prepare_attention},
    {&op_attention_grad, prepare_attention_grad},
    {&op_gather, prepare_gather},
    {&op_scatter_add, prepare_scatter_add},
    {&op_argmax, prepare_argmax},
};

static int64_t second_level_cache(void) {
    int64_t bytes = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    return bytes > 0 ? min_i64(max_i64(bytes, 256 << 10), 1 << 20) : 512 << 10;
}

bool cpu_open_with(const Isa *isa, Arena *arena, DeviceOptions options, OpenedBackend *opened,
                   Error *error) {
    int threads = options.threads > 0 ? options.threads : system_core_count();
    Cpu *cpu = NEW(arena, Cpu);
    *cpu = (Cpu){isa, pool_new(arena, threads, error), threads, second_level_cache(),
                 !options.direct_convolution};
    *opened = (OpenedBackend){
        cpu, str_format(arena, "cpu (%s, %d thread%s)", isa->name, threads, threads > 1 ? "s" : ""),
        threads};
    return cpu->pool != NULL;
}

static bool open_cpu(Arena *arena, DeviceOptions options, OpenedBackend *opened, Error *error) {
    const Isa *isa = isa_choose(error);
    return isa && cpu_open_with(isa, arena, options, opened, error);
}

static bool supports(Tensor node) {
    for (int i = 0; i < COUNT_OF(kernels); i++)
        if (kernels[i].op == node->op) return true;
    return false;
}

static void run_reference(Kernel *kernel) {
    const Instruction *instruction = kernel->instruction;
    instruction->op->reference(instruction->attributes, instruction->views,
                               instruction_results(instruction));
}

static Kernel *choose_kernel(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    for (int i = 0; i < COUNT_OF(kernels); i++) {
        Kernel *kernel =
            kernels[i].op == instruction->op ? kernels[i].prepare(cpu, arena, instruction) : NULL;
        if (kernel) return kernel;
    }
    return arena_copy(arena, &(Kernel){run_reference, cpu, instruction}, sizeof(Kernel));
}

static void *prepare(void *self, Arena *arena, Schedule schedule, Error *error) {
    Kernel **prepared = NEW_ARRAY(arena, Kernel *, schedule.count);
    for (int i = 0; i < schedule.count; i++)
        prepared[i] = choose_kernel(self, arena, &schedule.items[i]);
    return prepared;
}

static bool run(void *self, void *prepared, Schedule schedule, Timeline *timeline, Error *error) {
    Kernel **list = prepared;
    uint64_t saved = denormals_flush();
    for (int i = 0; i < schedule.count; i++) {
        double began = timeline ? system_seconds() : 0;
        list[i]->run(list[i]);
        if (timeline)
            PUSH(timeline->arena, &timeline->spans,
                 (Span){&schedule.items[i], ALL_THREADS, 1, began, system_seconds()});
    }
    denormals_restore(saved);
    return true;
}

enum { PEAK_ROUNDS = 1 << 19 }; // a few milliseconds

static void multiply_in_registers(void *context, int part, int parts) {
    ((const Cpu *)context)->isa->matrix->spin(PEAK_ROUNDS);
}

static double peak_flops(void *self) {
    const Cpu *cpu = self;
    double best = INFINITY, start = system_seconds();
    for (double began = start; began < start + 0.1; began = system_seconds()) {
        pool_run(cpu->pool, cpu->threads, multiply_in_registers, self);
        best = fmin(best, system_seconds() - began);
    }
    return 2.0 * PEAK_ROUNDS * SLIVER * cpu->isa->matrix->panel_width * cpu->threads / best;
}

const Backend cpu_backend = {
    .name = "cpu",
    .filter_order = {2, 3, 1, 0}, // output channels innermost, as the micro-kernel's columns
    .open = open_cpu,
    .alloc = host_alloc,
    .free = host_free,
    .upload = host_copy,
    .download = host_copy,
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .peak_flops = peak_flops,
};
