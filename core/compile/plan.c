// Runs the passes to make a plan, and runs plans.
#include "core/base/log.h"
#include "core/compile/device_private.h"
#include "core/compile/passes.h"
#include "core/graph/rewrite.h"

struct Plan {
    Device *device;
    Schedule schedule;
    void *prepared;
    int64_t workspace_bytes;
    bool bound;
    const void *bound_workspace;
};

static void dump(const char *pass, const char *text) {
    log_info("after %s:", pass);
    for (size_t length; *text; text += length + 1) {
        length = strcspn(text, "\n");
        log_info("  %.*s", (int)length, text);
    }
}

static const Graph *dumped(const Device *device, const char *pass, const Graph *graph) {
    if (device->dumps_passes) dump(pass, graph_text(graph->arena, graph));
    return graph;
}

// How hard a plan tries to be small.
typedef struct {
    bool recompute;
    unsigned skipped_passes;
    VariableList summed; // see PlanOptions
} Way;

static bool is_kept(void *context, Tensor node) {
    const Device *device = context;
    if (node->op->prefers_kernel) return true;
    return !precision_splits(device->precision, node) &&
           device->backend->supports(device->opened.self, node,
                                     precision_of(device->precision, node));
}

// The last graph is kept, and the expanded one, whose arena has any literals that expansions made.
static const Graph *rewrite(Arena *arena, Device *device, const Graph *graph, unsigned passes,
                            bool recompute) {
    Arena *scratch = arena_new();
    if (passes & PASS_SIMPLIFY)
        graph = dumped(device, "fold norms", pass_fold_norms(scratch, graph));
    graph = dumped(device, "expand", graph_expand(arena, graph, is_kept, device));
    if (passes & PASS_SIMPLIFY) graph = dumped(device, "simplify", pass_simplify(scratch, graph));
    if (device->precision.dtype != DTYPE_F32)
        graph = dumped(device, "precision", pass_precision(scratch, graph, device->precision));
    if (passes & PASS_FUSE) graph = dumped(device, "repeat", pass_repeat(scratch, graph));
    if (recompute) graph = dumped(device, "recompute", pass_recompute(scratch, graph));
    Graph *laid_out = pass_layout(arena, graph, device->backend);
    if (device->backend->stores_halves) pass_narrow(laid_out);
    arena_free(scratch);
    return dumped(device, "layout", laid_out);
}

static Plan *compile(Arena *arena, Device *device, const Graph *source, Way way, Error *error) {
    const Backend *backend = device->backend;
    unsigned passes = ~(device->skipped_passes | way.skipped_passes);
    const Graph *graph = rewrite(arena, device, source, passes, way.recompute);
    if (!graph_check(graph, error)) return NULL;

    Plan *plan = NEW(arena, Plan);
    plan->device = device;
    GroupList groups = pass_fuse(arena, graph, passes & PASS_FUSE);
    if (backend->stages_maps && passes & PASS_FUSE) groups = pass_stage(arena, graph, groups);
    plan->schedule = pass_lower(arena, graph, groups);
    if (backend->choose)
        plan->schedule = backend->choose(device->opened.self, arena, plan->schedule);
    if (backend->cut && passes & PASS_CHAIN)
        plan->schedule = pass_link(arena, plan->schedule, backend, device->opened);
    if (way.summed.count) plan->schedule = pass_exchange(arena, plan->schedule, way.summed);
    if (passes & PASS_REUSE_MEMORY) pass_reuse_inputs(plan->schedule);
    plan->prepared = backend->prepare(device->opened.self, arena, plan->schedule, error);
    if (!plan->prepared) return failed(error) ? NULL : compile(arena, device, source, way, error);
    plan->workspace_bytes = pass_plan_memory(plan->schedule, passes & PASS_REUSE_MEMORY);
    if (device->dumps_passes) dump("fuse and plan memory", schedule_text(arena, plan->schedule));
    return plan;
}

Plan *plan_compile(Arena *arena, Device *device, const Graph *graph, Error *error) {
    return compile(arena, device, graph, (Way){0}, error);
}

// Chains and recomputing both save activations, and each can be in the other's way: a chain holds
// copies of its sums, and recomputing makes chains longer.
static Way smallest_way(Device *device, const Graph *graph) {
    static const Way ways[] = {{false}, {true}, {true, PASS_CHAIN}};
    Way best = ways[0];
    int64_t least = INT64_MAX;
    for (int i = 0; i < COUNT_OF(ways); i++) {
        Arena *arena = arena_new();
        const Plan *plan = compile(arena, device, graph, ways[i], NEW(arena, Error));
        if (plan && plan->workspace_bytes < least) {
            least = plan->workspace_bytes;
            best = ways[i];
        }
        arena_free(arena);
    }
    return best;
}

Plan *plan_compile_with(Arena *arena, Device *device, const Graph *graph, PlanOptions options,
                        Error *error) {
    Way way = options.recompute ? smallest_way(device, graph) : (Way){0};
    way.summed = options.summed;
    return compile(arena, device, graph, way, error);
}

int64_t plan_workspace_bytes(const Plan *plan) {
    return plan->workspace_bytes;
}

static bool bind_instruction(Device *device, Instruction *instruction, Error *error) {
    char *workspace = device->workspace.memory;
    for (int i = 0; i < instruction->input_count + instruction->result_count; i++) {
        Location at = instruction->locations[i];
        if (!at.buffer) continue;
        Variable *variable = at.buffer->variable;
        if (variable && !device_materialize(device, variable, error)) return false;
        char *start = variable ? variable->memory : workspace + at.buffer->offset;
        instruction->views[i].data = start + at.offset * dtype_size(instruction->views[i].dtype);
    }
    if (instruction->scratch.bytes)
        instruction->scratch_data = workspace + instruction->scratch.offset;
    return true;
}

static bool bind_memory(Plan *plan, Error *error) {
    Device *device = plan->device;
    if (!device_reserve_workspace(device, plan->workspace_bytes, error)) return false;
    if (plan->bound && plan->bound_workspace == device->workspace.memory) return true;
    plan->bound = false;
    for (int i = 0; i < plan->schedule.count; i++)
        if (!bind_instruction(device, &plan->schedule.items[i], error)) return false;
    plan->bound = true;
    plan->bound_workspace = device->workspace.memory;
    return true;
}

static bool check_kernels(Schedule schedule, Error *error) {
    for (int i = 0; i < schedule.count; i++) {
        const Op *op = schedule.items[i].op;
        if (op->check_run && !op->check_run(error)) return false;
    }
    return true;
}

bool plan_run(Plan *plan, Error *error) {
    const Device *device = plan->device;
    bool has_run =
        bind_memory(plan, error) && device->backend->run(device->opened.self, plan->prepared,
                                                         plan->schedule, device->timeline, error);
    return check_kernels(plan->schedule, error) && has_run;
}
