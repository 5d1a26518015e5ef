// Runs layers, losses, metrics and optimizers on the reference back end.
#include "tests/support/workbench.h"

#include "backends/reference/reference.h"
#include "core/infer/postprocessor.h"
#include "core/metrics/metric.h"
#include "core/models/models.h"
#include "core/nn/flow/flow.h"
#include "core/optim/optimizer.h"
#include "core/optim/scheduler.h"

static Device *opened;

static void forget_device(void *unused) {
    opened = NULL;
}

static Device *device(void) {
    if (opened) return opened;
    ASSERT_OK(opened = device_open(test_arena, &reference_backend, (DeviceOptions){1}, test_error));
    arena_defer(test_arena, forget_device, NULL);
    return opened;
}

Instance *try_component(const Kind *kind, const char *yaml) {
    Registry *registry = registry_new(test_arena);
    registry_add(registry, &layer_kind, builtin_flows);
    registry_add(registry, &layer_kind, builtin_layers);
    registry_add(registry, &layer_kind, builtin_models);
    registry_add(registry, &loss_kind, builtin_losses);
    registry_add(registry, &metric_kind, builtin_metrics);
    registry_add(registry, &postprocessor_kind, builtin_postprocessors);
    registry_add(registry, &optimizer_kind, builtin_optimizers);
    registry_add(registry, &scheduler_kind, builtin_schedulers);
    return instantiate_text(test_arena, registry, kind, yaml, test_error);
}

Instance *make_component(const Kind *kind, const char *yaml) {
    Instance *instance = try_component(kind, yaml);
    ck_assert_msg(instance, "%s: %s", yaml, test_error->message);
    return instance;
}

Build *new_build(Store *store, bool training) {
    Build *build = NEW(test_arena, Build);
    build->graph = graph_new(test_arena);
    build->store = store ? store : store_new(test_arena, 0);
    build->training = training;
    build->random_counter = given(build->graph, DTYPE_I32, SHAPE(3), NULL);
    return build;
}

Tensor build_yaml(Build *build, const char *yaml, Tensor input) {
    return model_build(build, make_component(&layer_kind, yaml), input);
}

Tensor given(Graph *graph, DType dtype, Shape shape, const double *values) {
    Variable *variable = store_add(store_new(test_arena, 0), (Variable){"given", dtype, shape});
    if (values) {
        Array array = {DTYPE_F64, shape, (void *)values};
        ASSERT_OK(device_upload(device(), variable, array, test_error));
    }
    return k_read(graph, variable);
}

Array evaluate(Tensor x) {
    ASSERT_OK(graph_check(x->graph, test_error));
    Variable *output = k_output(store_new(test_arena, 0), "output", x);
    Plan *plan = plan_compile(test_arena, device(), x->graph, test_error);
    ASSERT_OK(plan && plan_run(plan, test_error));
    return value_of(output);
}

Array value_of(Variable *variable) {
    Array array;
    ck_assert_ptr_nonnull(variable);
    ASSERT_OK(device_fetch(device(), test_arena, variable, &array, test_error));
    return array;
}

void expect_values(Array got, const double *want) {
    for (int64_t i = 0; i < shape_count(got.shape); i++) {
        double value = array_get(got, i);
        ck_assert_msg(fabs(value - want[i]) <= 1e-5 * fabs(want[i]) + 1e-7,
                      "element %lld is %.9g, not %.9g", (long long)i, value, want[i]);
    }
}
