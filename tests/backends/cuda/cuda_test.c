// These run on the stand-in libraries. With TEST_GPU set, those named `on_a_gpu` take a real one.
#include "backends/cpu/cpu.h"
#include "backends/cuda/cuda.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/compile/device_private.h"
#include "tests/backends/op_cases.h"
#include "tests/backends/random_model.h"
#include "tests/support/test.h"
#include "tests/support/twins.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static int warnings;

static void count_warning(void *context, LogLevel level, const char *message) {
    if (getenv("TEST_GPU")) fprintf(stderr, "%s\n", message);
    warnings += level == LOG_WARNING;
}

static void choose_libraries(void) {
    char program[PATH_MAX];
    ck_assert(realpath("/proc/self/exe", program));
    if (!getenv("TEST_GPU"))
        setenv("KILN_CUDA_PATH",
               path_join(test_arena, path_parent(test_arena, program), "stand_in"), 1);
    setenv("KILN_DATA", ".", 1);
    log_set_sink(count_warning, NULL);
}

static Device *open_in(const Backend *backend, DType dtype, DeviceOptions options) {
    choose_libraries();
    Device *device = device_open(test_arena, backend, options, test_error);
    ASSERT_OK(device);
    device_set_precision(device, (Precision){dtype});
    return device;
}

// The second run is that of a captured graph.
static void assert_agrees(const OpCase *op_case, DType dtype, DeviceOptions options) {
    Trial want = trial_new(
        op_case, open_in(&cpu_backend, dtype, (DeviceOptions){1, .direct_convolution = true}),
        true);
    assert_device_matches(op_case, &want, open_in(&cuda_backend, dtype, options), 2);
}

TEST_CASES(on_a_gpu_every_op_agrees_with_the_cpu_in_each_type, op_case_count) {
    static const DType dtypes[] = {DTYPE_F32, DTYPE_BF16, DTYPE_F16};
    for (int i = 0; i < COUNT_OF(dtypes); i++)
        assert_agrees(&op_cases[_i], dtypes[i], (DeviceOptions){0});
    // cuDNN has no output padding as large as the stride. A real GPU's refusals are printed.
    if (!getenv("TEST_GPU"))
        ck_assert_int_eq(warnings > 0, str_equal(op_cases[_i].name, "sparse transposed conv"));
}

TEST_CASES(on_a_gpu_a_random_model_trains_as_by_the_reference_kernels, 12) {
    choose_libraries();
    assert_alike(random_model_train(_i, &cuda_backend, (DeviceOptions){0}, _i % 2),
                 random_model_expect(_i), "on cuda");
}

static Tensor many_stages(const OpCase *op_case, const Tensor *x) {
    Tensor y = x[1];
    for (int i = 0; i < 24; i++)
        y = k_add(y, k_slice(x[0], 0, 2 * i, 2));
    for (int i = 0; i < 18; i++)
        y = k_sub(y, k_max(y, AXES(1)));
    return k_stop_gradient(y);
}

TEST(a_long_row_of_many_inputs_is_read_again_in_each_of_many_stages) {
    OpCase op_case = {
        "many stages", many_stages, {{NORMAL, SHAPE(48, 2000)}, {NORMAL, SHAPE(2, 2000)}}};
    assert_agrees(&op_case, DTYPE_F32, (DeviceOptions){0});
}

static const OpCase *case_named(const char *name) {
    for (int i = 0; i < op_case_count; i++)
        if (str_equal(op_cases[i].name, name)) return &op_cases[i];
    ck_abort_msg("there is no case %s", name);
    return NULL;
}

TEST(on_a_gpu_attention_agrees_when_its_sums_may_run_in_any_order) {
    assert_agrees(case_named("grouped attention that cuDNN fuses"), DTYPE_BF16,
                  (DeviceOptions){.any_order = true});
}

static const struct {
    const char *fault, *name;
    DType dtype;
    int warnings;
} faults[] = {
    {"no_epilogue", "matmul", DTYPE_BF16, 0},
    {"no_algorithm", "batched matmul", DTYPE_F32, 1},
    {"no_algorithm", "linear", DTYPE_F16, 1},
    {"no_first_plan", "conv", DTYPE_F32, 0},
    {"no_plan", "grouped conv", DTYPE_F32, 1},
    {"no_plan", "transposed depthwise conv", DTYPE_BF16, 1},
    {"no_plan", "causal attention that cuDNN fuses", DTYPE_BF16, 1},
    {"cudnn=91002", "causal attention that cuDNN fuses", DTYPE_F16, 1},
    {"broken=op_sum", "convolutional block of even sizes", DTYPE_BF16, 1},
    {"broken=gather", "gather", DTYPE_F32, 1},
    {"no_capture", "layer norm of even rows", DTYPE_F32, 1},
};

TEST_EACH(what_is_refused_is_done_another_way_and_said_once, faults) {
    setenv("STAND_IN", faults[_i].fault, 1);
    assert_agrees(case_named(faults[_i].name), faults[_i].dtype, (DeviceOptions){0});
    ck_assert_int_eq(warnings, faults[_i].warnings);
}

TEST(tf32_lets_the_libraries_round) {
    const OpCase *op_case = case_named("conv");
    Trial want = trial_new(op_case, open_in(&cpu_backend, DTYPE_F32, (DeviceOptions){1}), false);
    Trial got =
        trial_new(op_case, open_in(&cuda_backend, DTYPE_F32, (DeviceOptions){.tf32 = true}), false);
    double exact = array_get(trial_fetch(&want, want.output), 0);
    double error = fabs(array_get(trial_fetch(&got, got.output), 0) - exact);
    ck_assert(error > 1e-4 && error < 1e-1);
}

// Each round's sum needs that round's upload, and the host runs ahead by more than its buffers
// hold.
TEST(on_a_gpu_uploads_arrive_whole_and_in_order) {
    enum { COUNT = 6 << 20, ROUNDS = 7 };
    Device *device = open_in(&cuda_backend, DTYPE_F32, (DeviceOptions){0});
    Store *store = store_new(test_arena, 0);
    Graph *graph = graph_new(test_arena);
    Variable *x = store_add(store, (Variable){"x", DTYPE_F32, SHAPE(COUNT)}),
             *total = store_add(store, (Variable){"total"});
    Tensor last = k_sum_all(k_slice(k_read(graph, x), 0, COUNT - 1, 1));
    k_write(total, k_add(k_mul_scalar(k_read(graph, total), 10), last));
    Plan *plan = plan_compile(test_arena, device, graph, test_error);
    Array array = array_new(test_arena, DTYPE_F32, x->shape);
    for (int round = 1; round <= ROUNDS; round++) {
        array_set(array, COUNT - 1, round);
        ASSERT_OK(plan && device_upload(device, x, array, test_error) &&
                  plan_run(plan, test_error));
    }
    ASSERT_OK(device_fetch(device, test_arena, total, &array, test_error));
    ck_assert_double_eq(array_get(array, 0), 1234567);
}

// The sum runs outside the graphs, so both must use the same addresses.
TEST(the_graphs_around_a_sum_over_ranks_follow_a_workspace_that_outgrows_its_block) {
    join_twins(2);
    Device *device = open_in(&cuda_backend, DTYPE_F32, (DeviceOptions){0});
    bool is_connected = device_connect(device, test_error);
    if (strstr(test_error->message, "built without NCCL")) return;
    ASSERT_OK(is_connected);
    Store *store = store_new(test_arena, 0);
    Graph *graph = graph_new(test_arena);
    Variable *x = store_add(store, (Variable){"x"});
    Tensor sum = k_add_scalar(k_read(graph, x), 1);
    k_all_reduce(&sum, 1);
    k_write(x, k_add_scalar(sum, 1));
    Plan *plan = plan_compile(test_arena, device, graph, test_error);
    ASSERT_OK(plan && device_reserve(device, plan_workspace_bytes(plan), 0));
    ASSERT_OK(plan_run(plan, test_error) && plan_run(plan, test_error));
    ASSERT_OK(device_reserve_workspace(device, 1 << 20, test_error) && plan_run(plan, test_error));
    Array array;
    ASSERT_OK(device_fetch(device, test_arena, x, &array, test_error));
    ck_assert_double_eq(array_get(array, 0), 21);
}
