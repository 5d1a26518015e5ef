// Finds where a graph first goes wrong, by running a copy of it that tests every node.
#include "core/compile/device.h"
#include "core/graph/op_table.h"
#include "core/graph/rewrite.h"

typedef struct {
    Arena *arena;
    TensorList tested, sums;
} Probe;

// x * 0 is NaN where x is not finite and 0 elsewhere, so its sum tells. Constants and their views
// may be infinite on purpose.
static void copy_and_test(void *context, Graph *to, Tensor node, const Tensor *inputs,
                          Tensor *results) {
    Probe *probe = context;
    rewrite_copy(NULL, to, node, inputs, results);
    if (node->dtype != DTYPE_F32 || node->op == &op_constant || node->op->kind == OP_VIEW) return;
    PUSH(probe->arena, &probe->tested, node);
    PUSH(probe->arena, &probe->sums, k_unsqueeze(k_sum_all(k_mul_scalar(results[0], 0)), 0));
}

static bool find(Arena *arena, Device *device, const Graph *graph, Tensor *culprit, Error *error) {
    Probe probe = {arena};
    Graph *copy = graph_rewrite(arena, graph, copy_and_test, &probe);
    if (!probe.sums.count) return graph_check(copy, error);
    copy->writes.count = 0;
    Variable *output =
        k_output(store_new(arena, 0), "tests", k_concat(probe.sums.items, probe.sums.count, 0));
    Plan *plan = plan_compile(arena, device, copy, error);
    Array sums;
    if (!plan || !plan_run(plan, error) || !device_fetch(device, arena, output, &sums, error))
        return false;
    for (int i = 0; i < probe.tested.count && !*culprit; i++)
        if (array_get(sums, i) != 0) *culprit = probe.tested.items[i];
    return true;
}

bool device_find_non_finite(Device *device, const Graph *graph, Tensor *culprit, Error *error) {
    *culprit = NULL;
    Arena *arena = arena_new();
    bool done = find(arena, device, graph, culprit, error);
    arena_free(arena);
    return done;
}
