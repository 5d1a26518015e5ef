#include "backends/cpu/cpu.h"
#include "core/base/log.h"
#include "core/base/random.h"
#include "core/graph/autodiff.h"
#include "core/graph/op.h"
#include "tests/backends/op_cases.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>

// A random chain of ops over tensors of one shape, in mixed layouts, each free to use any earlier.
static Tensor random_graph(const OpCase *c, const Tensor *x) {
    uint64_t draws = 0;
#define PICK(count) ((int)(random_uniform(c->number, draws++) * (count)))
    Tensor made[32] = {x[0], x[1], x[2]};
    for (int count = 3; count < COUNT_OF(made); count++) {
        Tensor a = made[count - 1 - PICK(3)], b = made[PICK(count)], y;
        Axes axes = {2, {PICK(4)}};
        axes.items[1] = PICK(4);
        switch (PICK(9)) {
        case 0: y = k_mul_scalar(k_add(a, b), 0.7); break;
        case 1: y = k_mul(a, k_sigmoid(b)); break;
        case 2: y = k_sub(a, k_mean(b, axes)); break;
        case 3: y = k_transpose(a, 2, 3); break;
        case 4: y = k_broadcast_like(k_mean(a, axes), a); break;
        case 5: y = k_reshape(k_tanh(k_flatten(a, 1, 2)), a->shape); break;
        case 6: y = k_concat((Tensor[]){k_slice(a, 1, 2, 3), k_slice(b, 1, 0, 2)}, 2, 1); break;
        case 7: y = k_avg_pool2d(a, (Pooling){{3, 3}, {1, 1}, {1, 1}}); break;
        default: y = k_mul_scalar(k_silu(a), 1);
        }
        made[count] = y;
    }
    return k_add(made[COUNT_OF(made) - 1], made[COUNT_OF(made) - 2]);
}

TEST_CASES(the_passes_do_not_change_what_a_random_graph_computes, 40) {
    Shape shape = SHAPE(2, 5, 9, 9);
    assert_back_ends_agree(&(OpCase){str_format(test_arena, "graph %d", _i),
                                     random_graph,
                                     {{NORMAL, shape}, {CHANNELS_LAST, shape}, {NORMAL, shape}},
                                     .number = _i});
}

typedef struct {
    Device *device;
    Store *store;
    Graph *graph;
} Bench;

static Bench bench_new(unsigned skipped_passes) {
    DeviceOptions options = {2, skipped_passes};
    return (Bench){device_open(test_arena, &cpu_backend, options, test_error),
                   store_new(test_arena, 0), graph_new(test_arena)};
}

static Variable *filled(Bench bench, const char *name, Shape shape, double value) {
    return store_add(bench.store, (Variable){name, DTYPE_F32, shape, .init = init_constant(value)});
}

static Plan *compiled(Bench bench) {
    Plan *plan = plan_compile(test_arena, bench.device, bench.graph, test_error);
    ASSERT_OK(plan);
    return plan;
}

static double element(Bench bench, Variable *variable, int64_t index) {
    Array array;
    ASSERT_OK(device_fetch(bench.device, test_arena, variable, &array, test_error));
    return array_get(array, index);
}

static const unsigned skipped[] = {0, PASS_SIMPLIFY, PASS_FUSE, PASS_REUSE_MEMORY};

TEST_EACH(reads_see_the_values_from_before_the_plan, skipped) {
    Bench bench = bench_new(skipped[_i]);
    Variable *v[6];
    Tensor old[6];
    for (int i = 0; i < 6; i++) {
        v[i] = filled(bench, str_format(test_arena, "v%d", i), SHAPE(40, 40), i + 1);
        old[i] = k_read(bench.graph, v[i]);
    }
    k_write(v[0], old[1]);
    k_write(v[1], old[0]);
    k_write(v[2], k_add(old[2], old[3]));
    k_write(v[3], k_mul(old[2], old[3]));
    k_write(v[4], k_matmul(old[4], old[4], NULL));
    k_write(v[5], k_add(old[5], k_sum(old[5], AXES(0))));
    ASSERT_OK(plan_run(compiled(bench), test_error));
    static const double want[] = {2, 1, 7, 12, 1000, 246};
    for (int i = 0; i < 6; i++)
        ck_assert_double_eq(element(bench, v[i], 1599), want[i]);
}

TEST(a_variable_can_be_replaced_by_a_function_of_its_transpose) {
    Bench bench = bench_new(0);
    Variable *v = store_add(bench.store,
                            (Variable){"v", DTYPE_F32, SHAPE(50, 50), .init = init_normal(0, 1)});
    double corner = element(bench, v, 49), opposite = element(bench, v, 2450);
    Tensor x = k_read(bench.graph, v);
    k_write(v, k_sub(x, k_transpose(x, 0, 1)));
    ASSERT_OK(plan_run(compiled(bench), test_error));
    ck_assert_double_eq(element(bench, v, 2450), (float)(opposite - corner));
}

TEST(one_value_can_go_to_several_variables) {
    Bench bench = bench_new(0);
    Tensor y = k_neg(k_read(bench.graph, filled(bench, "x", SHAPE(3), 2)));
    Variable *first = k_output(bench.store, "first", y),
             *second = k_output(bench.store, "second", y);
    Variable *constant = k_output(bench.store, "constant", k_scalar(bench.graph, 5));
    ASSERT_OK(plan_run(compiled(bench), test_error));
    ck_assert(element(bench, first, 2) == -2 && element(bench, second, 2) == -2);
    ck_assert_double_eq(element(bench, constant, 0), 5);
}

enum { MILLION = 1 << 20 };

TEST(an_optimizer_step_updates_in_place_with_no_tensor_in_the_workspace) {
    Bench bench = bench_new(0);
    Variable *weight = filled(bench, "weight", SHAPE(MILLION), 1),
             *velocity = filled(bench, "velocity", SHAPE(MILLION), 2);
    Tensor moved = k_add_scalar(k_mul_scalar(k_read(bench.graph, velocity), 0.5), 3);
    k_write(velocity, moved);
    k_write(weight, k_sub(k_read(bench.graph, weight), moved));
    Plan *plan = compiled(bench);
    ck_assert_int_lt(plan_workspace_bytes(plan), MILLION / 10);
    ASSERT_OK(plan_run(plan, test_error) && plan_run(plan, test_error));
    ck_assert_double_eq(element(bench, weight, MILLION - 1), -8);
}

TEST_CASES(guarded_writes_happen_if_and_only_if_the_flag_is_set, 2) {
    Bench bench = bench_new(0);
    Variable *a = filled(bench, "a", SHAPE(5003), 2), *b = filled(bench, "b", SHAPE(5003), 3);
    Tensor flag = k_read(bench.graph, filled(bench, "flag", (Shape){0}, _i));
    Tensor old_a = k_read(bench.graph, a), old_b = k_read(bench.graph, b),
           sum = k_add(old_a, old_b);
    k_write(a, k_where(flag, sum, old_a));
    k_write(b, k_where(flag, k_mul(sum, old_a), old_b));
    ASSERT_OK(plan_run(compiled(bench), test_error));
    ck_assert_double_eq(element(bench, a, 5002), _i ? 5 : 2);
    ck_assert_double_eq(element(bench, b, 5002), _i ? 10 : 3);
}

TEST(a_long_chain_needs_memory_for_two_links) {
    Bench bench = bench_new(0);
    Tensor x = k_read(bench.graph, filled(bench, "x", SHAPE(16, 16, 64, 64), 1));
    for (int i = 0; i < 20; i++)
        x = k_relu(k_avg_pool2d(x, (Pooling){{1, 1}}));
    k_output(bench.store, "y", k_sum_all(x));
    ck_assert_int_lt(plan_workspace_bytes(compiled(bench)), 2.1 * 4 * MILLION);
}

TEST(a_plan_survives_the_workspace_growing_for_another) {
    Bench bench = bench_new(0);
    Plan *plans[2];
    for (int i = 0; i < 2; i++) {
        bench.graph = graph_new(test_arena);
        Tensor x = k_broadcast(k_scalar(bench.graph, 1), SHAPE(i ? 2000 : 10, 500));
        k_output(bench.store, "y", k_sum_all(k_matmul(k_transpose(x, 0, 1), x, NULL)));
        plans[i] = compiled(bench);
    }
    ASSERT_OK(plan_run(plans[0], test_error) && plan_run(plans[1], test_error) &&
              plan_run(plans[0], test_error));
    ck_assert_double_eq(element(bench, store_find(bench.store, "y"), 0), 10 * 500 * 500);
}

TEST(compiling_allocates_no_tensor_memory) {
    Bench bench = bench_new(0);
    Variable *huge = filled(bench, "huge", SHAPE(MILLION, MILLION), 1);
    Tensor x = k_read(bench.graph, huge);
    k_output(bench.store, "y", k_sum_all(k_matmul(x, x, NULL)));
    ck_assert_int_ge(plan_workspace_bytes(compiled(bench)), variable_bytes(huge));
    ck_assert_ptr_null(huge->memory);
}

TEST(a_filter_keeps_its_logical_order_outside_the_device) {
    Bench bench = bench_new(0);
    Variable *filter = store_add(
        bench.store, (Variable){"filter", DTYPE_F32, SHAPE(3, 2, 2, 1), .is_filter = true});
    int64_t values[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    ASSERT_OK(
        device_upload(bench.device, filter, (Array){DTYPE_I64, SHAPE(12), values}, test_error));
    Variable *plain = k_output(bench.store, "plain", k_read(bench.graph, filter));
    ASSERT_OK(plan_run(compiled(bench), test_error));
    for (int i = 0; i < 12; i++)
        ck_assert(element(bench, filter, i) == i && element(bench, plain, i) == i);
}

TEST(the_first_node_that_is_not_finite_is_found_and_nothing_is_written) {
    Bench bench = bench_new(0);
    Variable *v = filled(bench, "v", SHAPE(7), -1);
    Tensor fine = k_maximum(k_read(bench.graph, v), k_scalar(bench.graph, -INFINITY)), culprit;
    k_write(v, fine);
    ASSERT_OK(device_find_non_finite(bench.device, bench.graph, &culprit, test_error));
    ck_assert_ptr_null(culprit);
    Tensor wrong = k_log(fine);
    k_write(v, k_neg(wrong));
    ASSERT_OK(device_find_non_finite(bench.device, bench.graph, &culprit, test_error));
    ck_assert_ptr_eq(culprit, wrong);
    ck_assert_double_eq(element(bench, v, 0), -1);
}

static void collect(void *text, LogLevel level, const char *message) {
    text_printf(text, "%s\n", message);
}

TEST(the_dump_shows_a_layer_norm_gradient_as_two_passes_over_the_data) {
    setenv("KILN_DUMP_PASSES", "1", 1);
    Bench bench = bench_new(0);
    Tensor inputs[3], gradients[3];
    for (int i = 0; i < 3; i++)
        inputs[i] = k_read(bench.graph, filled(bench, str_format(test_arena, "x%d", i),
                                               i ? SHAPE(31) : SHAPE(97, 31), 1));
    Tensor y = k_layer_norm(inputs[0], 1, inputs[1], inputs[2], 1e-5);
    k_gradients(k_matmul(k_transpose(y, 0, 1), y, NULL), inputs, 3, gradients);
    for (int i = 0; i < 3; i++)
        k_output(bench.store, str_format(test_arena, "gradient%d", i), gradients[i]);
    Text dump = {test_arena};
    log_set_sink(collect, &dump);
    compiled(bench);
    int passes = 0;
    for (const char *at = dump.data; (at = strstr(at, " in x0\n")); at++)
        passes++;
    ck_assert_msg(passes == 3 + 2, "%d passes, 3 of them forward:\n%.3000s", passes,
                  strstr(dump.data, "after fuse"));
}

static Array computed(Bench bench, Tensor value, bool recompute) {
    Variable *output = k_output(bench.store, "output", value);
    Plan *plan = plan_compile_with(test_arena, bench.device, bench.graph, (PlanOptions){recompute},
                                   test_error);
    Array array = {0};
    ASSERT_OK(plan && plan_run(plan, test_error) &&
              device_fetch(bench.device, test_arena, output, &array, test_error));
    return array;
}

TEST_CASES(recomputing_does_not_change_the_gradient_of_a_random_graph, 40) {
    Bench bench = bench_new(0);
    Variable *x = filled(bench, "x", SHAPE(2, 5, 9, 9), 0);
    x->init = init_normal(0, 1);
    Tensor input = k_read(bench.graph, x), y = input, gradient;
    for (int i = 0; i < 3; i++)
        y = random_graph(&(OpCase){.number = 3 * _i + i}, (Tensor[]){input, k_tanh(y), y});
    k_gradients(k_square(y), &input, 1, &gradient);
    Array results[] = {computed(bench, gradient, false), computed(bench, gradient, true)};
    double difference = 0, norm = 0;
    for (int64_t i = 0; i < shape_count(x->shape); i++) {
        difference = hypot(difference, array_get(results[0], i) - array_get(results[1], i));
        norm = hypot(norm, array_get(results[0], i));
    }
    ck_assert_double_le(difference, 1e-5 * norm);
}

static void drift(const void *attributes, const View *inputs, const View *results) {
    static int calls;
    calls++;
    FOR_INDEX(index, results[0].shape) {
        view_set(&results[0], index, view_get(&inputs[0], index) * (1 + calls * 0x1p-22));
    }
}

static void pass_on(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = seeds[0];
}

// As a product does that is cut up in another way, it rounds otherwise each time.
static const Op op_drift = {"drift", .infer = infer_same, .gradient = pass_on, .reference = drift};

TEST_CASES(a_maximum_keeps_its_gradient_when_its_input_is_recomputed, 2) {
    Bench bench = bench_new(0);
    Variable *x = filled(bench, "x", SHAPE(7, 301), 0);
    x->init = init_normal(0, 1);
    Tensor input = k_read(bench.graph, x), y = input, gradient;
    for (int layer = 0; layer < 12; layer++) {
        y = K_OP(op_drift, NULL, y);
        y = _i ? k_clamp(y, -9, 9) : k_add(y, k_mul_scalar(k_max(y, AXES(1)), 0.01));
    }
    k_gradients(y, &input, 1, &gradient);
    assert_close(computed(bench, gradient, true), computed(bench, gradient, false), "the gradient");
}

TEST(an_unknown_pass_is_refused) {
    setenv("KILN_SKIP_PASSES", "simplify,fuze", 1);
    ASSERT_FAILS(bench_new(0).device, ERROR_CONFIG, "did you mean fuse?");
}

TEST(the_dump_is_either_on_or_off) {
    setenv("KILN_DUMP_PASSES", "fuse", 1);
    ASSERT_FAILS(bench_new(0).device, ERROR_CONFIG, "expected 0 or 1, but got fuse");
}
