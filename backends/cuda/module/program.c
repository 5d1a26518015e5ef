// A plan on the GPU. Its first run compiles the kernels and warms up the libraries. Its second is
// captured as a CUDA graph, and from then on a run is one launch.
//
// A sum over the ranks stays outside, between two graphs: NCCL would need all ranks to capture it
// at the same time, and each has its own plans, profiler and fallbacks.
#include "backends/cuda/module/kernel.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/compile/passes.h"

static const struct {
    const Op *op;
    Lowering *lower;
} lowerings[] = {
    {&op_map, lower_map},
    {&op_copy, lower_copy},
    {&op_iota, lower_iota},
    {&op_int, lower_int},
    {&op_random, lower_random},
    {&op_argmax, lower_argmax},
    {&op_rows, lower_rows},
    {&op_gather, lower_gather},
    {&op_put, lower_put},
    {&op_scatter_add, lower_scatter_add},
    {&op_max_pool, lower_max_pool},
    {&op_max_pool_grad, lower_max_pool_grad},
    {&op_resample, lower_resample},
    {&op_warp, lower_warp},
    {&op_matmul, lower_matmul},
    {&op_matmul_half, lower_matmul},
    {&op_conv, lower_convolution},
    {&op_conv_transpose, lower_convolution},
    {&op_conv_filter_grad, lower_convolution},
    {&op_attention, lower_attention},
    {&op_attention_grad, lower_attention},
    {&op_all_reduce, lower_all_reduce},
};

// It lies in the GPU's arena, which may be freed before the plan's.
typedef struct {
    CUgraphExec graph;
    int64_t allocations; // the GPU's, at the capture
} Capture;

typedef struct {
    LIST(Routine) routines;
    bool has_run, can_capture;
    Capture *captures; // by the routine that a graph starts with
} Program;

// A convolution's bias is better added by the map that follows. cuDNN has no backward pass of
// attention in float32.
bool gpu_supports(void *self, Tensor node, DType dtype) {
    if (node->op == &op_conv || node->op == &op_conv_transpose) return !node->inputs[2];
    return (node->op == &op_attention || node->op == &op_attention_grad) && dtype != DTYPE_F32 &&
           attention_may_fuse(self, node);
}

static bool lower(Routine *routine) {
    for (int i = 0; i < COUNT_OF(lowerings); i++)
        if (lowerings[i].op == routine->instruction->op) return lowerings[i].lower(routine);
    if (routine->instruction->op->element_source) return lower_given(routine);
    routine->is_on_host = true;
    return true;
}

void *gpu_prepare(void *self, Arena *arena, Schedule schedule, Error *error) {
    Program *program = NEW(arena, Program);
    bool is_whole = true;
    schedule_find_lifetimes(schedule);
    for (int i = 0; i < schedule.count; i++) {
        Arena *scratch = arena_new();
        Routine routine = {self, arena, scratch, &schedule.items[i], schedule};
        is_whole &= lower(&routine);
        routine_end(&routine);
        PUSH(arena, &program->routines, routine);
        arena_free(scratch);
    }
    return is_whole ? program : NULL;
}

static void queue_new_kernels(Arena *arena, const Routine *routine, KernelList *queue) {
    for (int i = 0; i < routine->parts.count; i++) {
        Kernel *kernel = part_kernel(&routine->parts.items[i]);
        if (!kernel || kernel->state != KERNEL_NEW) continue;
        kernel->state = KERNEL_QUEUED;
        PUSH(arena, queue, kernel);
    }
}

static bool has_broken_kernel(const Routine *routine) {
    for (int i = 0; i < routine->parts.count; i++) {
        const Kernel *kernel = part_kernel(&routine->parts.items[i]);
        if (kernel && kernel->state == KERNEL_BROKEN) return true;
    }
    return false;
}

static void compile(Gpu *gpu, Program *program) {
    Arena *arena = arena_new();
    KernelList queue = {0};
    for (int i = 0; i < program->routines.count; i++)
        queue_new_kernels(arena, &program->routines.items[i], &queue);
    kernels_compile(gpu, queue);
    arena_free(arena);
    program->can_capture = program->routines.count;
    for (int i = 0; i < program->routines.count; i++) {
        Routine *routine = &program->routines.items[i];
        routine->is_on_host |= has_broken_kernel(routine);
        program->can_capture &= !routine->is_on_host;
    }
}

static bool launch_each(const Program *program, int first, int end, Error *error) {
    for (int i = first; i < end; i++)
        if (!routine_run(&program->routines.items[i], error)) return false;
    return true;
}

static void forget(void *self) {
    Capture *capture = self;
    if (capture->graph) api.cuGraphExecDestroy(capture->graph);
    capture->graph = NULL;
}

static bool record(Gpu *gpu, const Program *program, int first, int end, CUgraphExec *executable,
                   Error *error) {
    CUgraph graph = NULL;
    if (!DRIVER(error, cuStreamBeginCapture, gpu->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
        return false;
    launch_each(program, first, end, error);
    DRIVER(error, cuStreamEndCapture, gpu->stream, &graph);
    if (!failed(error)) DRIVER(error, cuGraphInstantiate, executable, graph, 0);
    if (graph) api.cuGraphDestroy(graph);
    return !failed(error);
}

// Returns whether those routines have a graph that is up to date.
static bool capture(Gpu *gpu, Program *program, int first, int end) {
    if (!program->captures)
        program->captures = NEW_ARRAY(gpu->arena, Capture, program->routines.count);
    Capture *kept = &program->captures[first];
    if (kept->graph && kept->allocations == gpu->allocations) return true;
    if (!kept->graph) arena_defer(gpu->arena, forget, kept);
    forget(kept);
    kept->allocations = gpu->allocations;
    Error problem = {0};
    if (record(gpu, program, first, end, &kept->graph, &problem)) return true;
    kept->graph = NULL;
    program->can_capture = false;
    if (gpu_is_news(gpu, "no capture"))
        log_warning(
            "a step cannot be captured as a CUDA graph, so its kernels start one by one: %s",
            problem.message);
    return false;
}

static bool mark(Gpu *gpu, int index, Error *error) {
    CUevent event;
    if (index == gpu->marks.count) {
        if (!gpu_new_event(gpu, CU_EVENT_DEFAULT, &event, error)) return false;
        PUSH(gpu->arena, &gpu->marks, event);
    }
    return DRIVER(error, cuEventRecord, gpu->marks.items[index], gpu->stream);
}

// The GPU's times are counted back from the moment at which the host sees the end.
static bool launch_timed(Gpu *gpu, const Program *program, Timeline *timeline, Error *error) {
    int count = program->routines.count;
    for (int i = 0; i < count; i++)
        if (!mark(gpu, i, error) || !routine_run(&program->routines.items[i], error)) return false;
    if (!mark(gpu, count, error) || !gpu_wait(gpu, NULL, error)) return false;
    double end = system_seconds(), began = 0;
    for (int i = 0; i <= count; i++) {
        float milliseconds;
        if (!DRIVER(error, cuEventElapsedTime, &milliseconds, gpu->marks.items[i],
                    gpu->marks.items[count]))
            return false;
        double ended = end - milliseconds / 1e3;
        if (i)
            PUSH(timeline->arena, &timeline->spans,
                 (Span){program->routines.items[i - 1].instruction, ALL_THREADS, 1, began, ended});
        began = ended;
    }
    return true;
}

static bool launch_graphs(Gpu *gpu, Program *program, Error *error) {
    const Routine *routines = program->routines.items;
    for (int first = 0, end = 0; first < program->routines.count; first = ++end) {
        while (end < program->routines.count && routines[end].instruction->op != &op_all_reduce)
            end++;
        bool done = end > first && program->can_capture && capture(gpu, program, first, end)
                        ? DRIVER(error, cuGraphLaunch, program->captures[first].graph, gpu->stream)
                        : launch_each(program, first, end, error);
        if (!done || (end < program->routines.count && !routine_run(&routines[end], error)))
            return false;
    }
    return true;
}

bool gpu_run(void *self, void *prepared, Schedule schedule, Timeline *timeline, Error *error) {
    Gpu *gpu = self;
    Program *program = prepared;
    bool is_first = !program->has_run;
    program->has_run = true;
    if (is_first) compile(gpu, program);
    if (timeline) return launch_timed(gpu, program, timeline, error);
    return is_first ? launch_each(program, 0, program->routines.count, error)
                    : launch_graphs(gpu, program, error);
}
