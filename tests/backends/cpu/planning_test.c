// How work is cut and which loops do it. Few machines that run the tests have 64 cores to time.
#include "backends/cpu/cpu.h"
#include "backends/cpu/kernel.h"
#include "backends/cpu/kernels/map_code.h"
#include "core/graph/autodiff.h"
#include "tests/support/test.h"

enum { THREADS = 64 };

static Schedule planned;
static Kernel **kernels;
static int64_t workspace;

static void *prepare_and_watch(void *self, Arena *arena, Schedule schedule, Error *error) {
    planned = schedule;
    return kernels = cpu_backend.prepare(self, arena, schedule, error);
}

static Tensor input(Graph *graph, Shape shape, bool is_filter) {
    Variable variable = {"x", DTYPE_F32, shape, .is_filter = is_filter};
    return k_read(graph, store_add(store_new(test_arena, 0), variable));
}

// Plans y and its gradients, as instructions that stand by themselves.
static void plan(Tensor y, bool with_y, const Tensor *sources, int count) {
    Tensor results[4] = {y};
    k_gradients(k_mul(y, input(y->graph, y->shape, false)), sources, count, results + 1);
    for (int i = !with_y; i <= count; i++)
        k_output(store_new(test_arena, 0), "y", results[i]);
    Backend *watched = arena_copy(test_arena, &cpu_backend, sizeof cpu_backend);
    watched->prepare = prepare_and_watch;
    Device *device =
        device_open(test_arena, watched, (DeviceOptions){THREADS, PASS_CHAIN}, test_error);
    Plan *compiled = plan_compile(test_arena, device, y->graph, test_error);
    ASSERT_OK(compiled);
    workspace = plan_workspace_bytes(compiled);
}

static void assert_all_threads_work(int heavy_kernels) {
    for (int i = 0; i < planned.count; i++) {
        if (!planned.items[i].flops) continue;
        heavy_kernels--;
        ck_assert_msg(kernels[i]->parts >= THREADS, "%d: %s has %d parts", i,
                      planned.items[i].op->name, kernels[i]->parts);
    }
    ck_assert_int_eq(heavy_kernels, 0);
}

static const struct {
    int batch, inputs, size, outputs, kernel, stride, groups;
} convolutions[] = {
    {2, 3, 224, 64, 7, 2, 1},     {2, 64, 56, 64, 3, 1, 1},     {2, 64, 56, 128, 3, 2, 1},
    {2, 128, 28, 128, 3, 1, 1},   {2, 256, 14, 256, 3, 1, 1},   {2, 512, 7, 512, 3, 1, 1},
    {2, 1024, 14, 256, 1, 1, 1},  {2, 144, 56, 144, 3, 1, 144}, {2, 128, 28, 128, 3, 1, 32},
    {1, 64, 256, 3, 3, 1, 1},     {3, 75, 23, 51, 5, 1, 1},     {1, 16, 1024, 16, 3, 1, 16},
    {256, 512, 14, 512, 3, 1, 1},
};

TEST_EACH(convolutions_have_work_for_64_threads_in_little_memory, convolutions) {
    __typeof__(*convolutions) c = convolutions[_i];
    Graph *graph = graph_new(test_arena);
    Tensor x[] = {input(graph, SHAPE(c.batch, c.inputs, c.size, c.size), false),
                  input(graph, SHAPE(c.outputs, c.inputs / c.groups, c.kernel, c.kernel), true)};
    int pad = c.kernel / 2;
    plan(k_conv2d(x[0], x[1], NULL,
                  (Convolution){
                      {c.stride, c.stride}, {1, 1}, {pad, pad}, {pad, pad}, .groups = c.groups}),
         true, x, 2);
    assert_all_threads_work(3);
    int64_t bytes = 4 * shape_count(x[0]->shape) * (c.inputs + c.outputs) / c.inputs;
    ck_assert_int_lt(workspace, 2 * bytes + THREADS * (3 << 20));
}

// Rows, inputs and outputs.
static const int linears[][3] = {
    {4096, 256, 1024}, {8, 4096, 4096}, {65536, 64, 64}, {251, 509, 1021}};

TEST_EACH(linear_layers_have_work_for_64_threads, linears) {
    Graph *graph = graph_new(test_arena);
    Tensor x[] = {input(graph, SHAPE(linears[_i][0], linears[_i][1]), false),
                  input(graph, SHAPE(linears[_i][2], linears[_i][1]), false)};
    plan(k_linear(x[0], x[1], NULL), true, x, 2);
    assert_all_threads_work(3);
}

// Batch, time, heads and key heads.
static const int attentions[][4] = {
    {16, 256, 4, 4}, {1, 1024, 12, 12}, {1, 2048, 8, 1}, {13, 149, 5, 5}};

TEST_EACH(attention_has_work_for_64_threads, attentions) {
    const int *a = attentions[_i];
    Graph *graph = graph_new(test_arena);
    Tensor x[3];
    for (int i = 0; i < 3; i++)
        x[i] = input(graph, SHAPE(a[0], a[1], a[i ? 3 : 2], 64), false);
    plan(k_attention(x[0], x[1], x[2], (Attention){.causal = true}), true, x, 3);
    assert_all_threads_work(2);
}

static Tensor gelu_erf(Tensor x) {
    return k_gelu(x, false);
}

static Tensor gelu_tanh(Tensor x) {
    return k_gelu(x, true);
}

static Tensor (*const activations[])(Tensor) = {k_silu, gelu_erf, gelu_tanh};

// A change to an activation's graph code would otherwise lose it its loops, and nobody would
// notice.
TEST_EACH(an_activation_and_its_gradient_are_one_loop_each, activations) {
    for (int backward = 0; backward < 2; backward++) {
        Tensor x = input(graph_new(test_arena), SHAPE(4096), false);
        plan(activations[_i](x), !backward, &x, backward);
        ck_assert_int_eq(planned.count, 1);
        MapCode code = {0};
        map_code_build(test_arena, kernels[0]->cpu->isa, planned.items, 1, 1024, &code);
        ck_assert_int_eq(code.calls.count, 1);
    }
}
