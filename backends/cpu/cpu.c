// Opens the CPU back end, and gives each instruction its kernel.
#include "backends/cpu/cpu.h"

#include "backends/cpu/kernel.h"
#include "core/base/ranks.h"
#include "core/base/system.h"
#include "core/graph/recurrence.h"

#include <math.h>

// An instruction gets the first method for its op that does not decline it.
static const struct {
    const Op *op;
    const Method *methods[3];
} kernels[] = {
    {&op_map, {&map_method}},
    {&op_copy, {&copy_method}},
    {&op_random, {&random_method}},
    {&op_matmul, {&few_rows_method, &blas_method, &matmul_method}},
    {&op_matmul_half, {&few_rows_method}},
    {&op_rotary, {&rotary_method}},
    {&op_conv, {&depthwise_method, &winograd_method, &conv_method}},
    {&op_conv_transpose, {&depthwise_method, &winograd_method, &conv_transpose_method}},
    {&op_conv_filter_grad, {&depthwise_method, &winograd_method, &conv_filter_grad_method}},
    {&op_max_pool, {&max_pool_method}},
    {&op_max_pool_grad, {&max_pool_grad_method}},
    {&op_resample, {&resample_method}},
    {&op_attention, {&attention_method}},
    {&op_attention_grad, {&attention_method}},
    {&op_recurrence, {&recurrence_method}},
    {&op_recurrence_grad, {&recurrence_method}},
    {&op_gather, {&gather_method}},
    {&op_scatter_add, {&scatter_add_method}},
    {&op_warp, {&warp_method}},
    {&op_argmax, {&argmax_method}},
};

// Larger caches are shared, or too slow to plan for.
static int64_t second_level_cache(void) {
    int64_t bytes = system_second_level_cache();
    return bytes ? min_i64(max_i64(bytes, 256 << 10), 1 << 20) : 512 << 10;
}

bool cpu_open_with(const Isa *isa, Arena *arena, DeviceOptions options, OpenedBackend *opened,
                   Error *error) {
    int threads = options.threads > 0 ? options.threads : system_core_count();
    Cpu *cpu = NEW(arena, Cpu);
    *cpu = (Cpu){isa, pool_new(arena, threads, error), threads, second_level_cache(),
                 !options.direct_convolution};
    *opened = (OpenedBackend){
        cpu, str_format(arena, "cpu (%s, %d thread%s)", isa->name, threads, threads > 1 ? "s" : ""),
        threads, cpu->cache_bytes};
    return cpu->pool != NULL;
}

static bool open_cpu(Arena *arena, DeviceOptions options, OpenedBackend *opened, Error *error) {
    const Isa *isa = isa_choose(error);
    return isa && cpu_open_with(isa, arena, options, opened, error);
}

typedef struct {
    char *to;
    const char *from;
    int64_t bytes;
} Transfer;

static void transfer_part(void *context, int part, int parts) {
    const Transfer *transfer = context;
    Range range = share_of(transfer->bytes, part, parts);
    memcpy(transfer->to + range.first, transfer->from + range.first,
           (size_t)(range.end - range.first));
}

// Each thread copies the samples that it is likely to work on next.
static bool upload(void *self, void *to, const void *from, int64_t bytes, Error *error) {
    const Cpu *cpu = self;
    pool_run(cpu->pool, parts_for(cpu, bytes, bytes / 16), transfer_part,
             &(Transfer){to, from, bytes});
    return true;
}

static bool supports(void *self, Tensor node, DType dtype) {
    for (int i = 0; i < COUNT_OF(kernels); i++)
        if (kernels[i].op == node->op) return true;
    return false;
}

static void run_reference(const Job *job) {
    const Instruction *instruction = job->kernel->instruction;
    instruction->op->reference(instruction->attributes, job->views,
                               job->views + instruction->input_count);
}

static Kernel *prepare_reference(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    return arena_copy(arena, &(Kernel){run_reference, cpu, instruction}, sizeof(Kernel));
}

static void choose_method(const Cpu *cpu, Arena *arena, Instruction instruction, Schedule *to) {
    static const Method reference_method = {.prepare = prepare_reference};
    for (int i = 0; i < COUNT_OF(kernels); i++) {
        if (kernels[i].op != instruction.op) continue;
        for (int j = 0; j < COUNT_OF(kernels[i].methods) && kernels[i].methods[j]; j++) {
            instruction.method = kernels[i].methods[j];
            if (!instruction.method->adopt) PUSH(arena, to, instruction);
            if (!instruction.method->adopt ||
                instruction.method->adopt(cpu, arena, instruction, to))
                return;
        }
    }
    instruction.method = &reference_method;
    PUSH(arena, to, instruction);
}

static Schedule choose(void *self, Arena *arena, Schedule schedule) {
    Schedule chosen = {0};
    for (int i = 0; i < schedule.count; i++)
        choose_method(self, arena, schedule.items[i], &chosen);
    return chosen;
}

static void cut_by_method(void *self, const Instruction *instruction, RowCut *cut) {
    if (instruction->method->cut) instruction->method->cut(self, instruction, cut);
}

static void *prepare(void *self, Arena *arena, Schedule schedule, Error *error) {
    Kernel **prepared = NEW_ARRAY(arena, Kernel *, schedule.count);
    for (int i = 0; i < schedule.count; i++) {
        Instruction *instruction = &schedule.items[i];
        if (instruction->op == &op_chain) instruction->method = &chain_method;
        if (instruction->op != &op_all_reduce)
            prepared[i] = instruction->method->prepare(self, arena, instruction);
    }
    return prepared;
}

static bool run(void *self, void *prepared, Schedule schedule, Timeline *timeline, Error *error) {
    Kernel **list = prepared;
    uint64_t saved = denormals_flush();
    bool goes_on = true;
    for (int i = 0; i < schedule.count && goes_on; i++) {
        const Instruction *instruction = &schedule.items[i];
        double began = timeline ? system_seconds() : 0;
        if (instruction->op == &op_all_reduce)
            goes_on = host_all_reduce(instruction, error);
        else
            list[i]->run(&(Job){list[i], instruction->views, instruction->scratch_data,
                                .timeline = timeline});
        ranks_advance_sums();
        if (timeline && instruction->op != &op_chain)
            PUSH(timeline->arena, &timeline->spans,
                 (Span){instruction, ALL_THREADS, 1, began, system_seconds()});
    }
    denormals_restore(saved);
    return goes_on;
}

enum { PEAK_ROUNDS = 1 << 19 }; // a few milliseconds

static void multiply_in_registers(void *context, int part, int parts) {
    ((const Cpu *)context)->isa->matrix->spin(PEAK_ROUNDS);
}

static double peak_flops(void *self) {
    const Cpu *cpu = self;
    double best = INFINITY, deadline = system_seconds() + 0.1;
    while (system_seconds() < deadline) {
        double began = system_seconds();
        pool_run(cpu->pool, cpu->threads, multiply_in_registers, self);
        best = fmin(best, system_seconds() - began);
    }
    return 2.0 * PEAK_ROUNDS * SLIVER * cpu->isa->matrix->panel_width * cpu->threads / best;
}

const Backend cpu_backend = {
    .name = "cpu",
    .filter_order = {2, 3, 1, 0}, // output channels innermost, as the micro-kernel's columns
    .has_host_memory = true,
    .open = open_cpu,
    .alloc = host_alloc,
    .free = host_free,
    .upload = upload,
    .download = host_copy,
    .supports = supports,
    .choose = choose,
    .cut = cut_by_method,
    .prepare = prepare,
    .run = run,
    .peak_flops = peak_flops,
};
