// Keeps count of the memory of a task's own plans.
#include "core/train/task/rollouts.h"

void workshop_count(Workshop *workshop, const Plan *plan, const Store *own) {
    if (plan)
        workshop->workspace_bytes = max_i64(workshop->workspace_bytes, plan_workspace_bytes(plan));
    workshop->variable_bytes += store_bytes(own);
}

Plan *workshop_compile(Workshop *workshop, const Graph *graph, const Store *own, Error *error) {
    Plan *plan = plan_compile(workshop->arena, workshop->device, graph, error);
    workshop_count(workshop, plan, own);
    return plan;
}
