// Prints the GFLOP/s of matmuls, beside OpenBLAS, and of convolutions, on one thread: best of many.
#include "backends/cpu/blas.h"
#include "backends/cpu/cpu.h"
#include "core/base/system.h"
#include "core/graph/autodiff.h"
#include "core/graph/ops.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double SECONDS_EACH = 0.25;

static const struct {
    int rows, columns, depth;
    bool transpose_a, transpose_b;
} matmuls[] = {
    {128, 256, 784, false, true},   {256, 784, 128, true, false},    {768, 512, 128, false, true},
    {4096, 1024, 256, false, true}, {4096, 256, 1024, false, false}, {1024, 256, 4096, true, false},
    {2048, 2048, 768, false, true}, {1, 4096, 1024, false, true},    {8, 4096, 1024, false, true},
    {1, 1024, 4096, false, false},
};

static const struct {
    int batch, inputs, size, outputs, kernel, stride, groups;
} convolutions[] = {
    {64, 1, 28, 32, 3, 1, 1},   {64, 32, 14, 64, 3, 1, 1}, {8, 3, 224, 64, 7, 2, 1},
    {8, 64, 56, 64, 3, 1, 1},   {8, 64, 56, 128, 3, 2, 1}, {8, 128, 28, 128, 3, 1, 1},
    {8, 256, 14, 256, 3, 1, 1}, {8, 512, 7, 512, 3, 1, 1}, {8, 256, 28, 64, 1, 1, 1},
    {8, 96, 28, 96, 3, 1, 96},
};

static Arena *arena;
static Device *device;

static Tensor input(Graph *graph, Shape shape, bool is_filter) {
    Variable variable = {"x", DTYPE_F32, shape, .init = init_uniform(-1, 1),
                         .is_filter = is_filter};
    return k_read(graph, store_add(store_new(arena, 0), variable));
}

static double best_seconds(void (*run)(void *), void *context) {
    double best = INFINITY, start = system_seconds();
    for (int i = 0; i < 3 || system_seconds() < start + SECONDS_EACH; i++) {
        double before = system_seconds();
        run(context);
        best = fmin(best, system_seconds() - before);
    }
    return best;
}

static void run_plan(void *plan) {
    Error error = {0};
    if (!plan || !plan_run(plan, &error)) abort();
}

static double seconds_for(Tensor y, bool is_filter) {
    Error error = {0};
    y->graph->writes.count = 0;
    k_write(store_add(store_new(arena, 0),
                      (Variable){"y", DTYPE_F32, y->shape, .is_filter = is_filter}),
            y);
    return best_seconds(run_plan, plan_compile(arena, device, y->graph, &error));
}

typedef struct {
    int rows, columns, depth;
    BlasMatrix a, b;
    float *c;
} BlasCall;

static void run_blas(void *context) {
    const BlasCall *call = context;
    blas_multiply(call->rows, call->columns, call->depth, call->a, call->b, false, call->c,
                  call->columns);
}

static Tensor matrix(Graph *graph, int rows, int columns, bool transposed, BlasMatrix *same) {
    Tensor x = input(graph, transposed ? SHAPE(columns, rows) : SHAPE(rows, columns), false);
    Error error = {0};
    Array values;
    if (!device_fetch(device, arena, graph->reads.items[graph->reads.count - 1].variable, &values,
                      &error))
        abort();
    *same = (BlasMatrix){values.data, transposed, transposed ? rows : columns};
    return transposed ? k_transpose(x, 0, 1) : x;
}

static void bench_matmul(int i) {
    BlasCall call = {matmuls[i].rows, matmuls[i].columns, matmuls[i].depth};
    Graph *graph = graph_new(arena);
    Tensor a = matrix(graph, call.rows, call.depth, matmuls[i].transpose_a, &call.a);
    Tensor y =
        k_matmul(a, matrix(graph, call.depth, call.columns, matmuls[i].transpose_b, &call.b), NULL);
    call.c = NEW_ARRAY(arena, float, shape_count(y->shape));
    double work = 1e-9 * (double)node_flops(y), own = seconds_for(y, false);
    printf("%5d %5d %5d  %c%c %8.1f %8.1f\n", call.rows, call.columns, call.depth,
           "NT"[call.a.transposed], "NT"[call.b.transposed], work / own,
           blas_available() ? work / best_seconds(run_blas, &call) : NAN);
}

static Tensor image(Graph *graph, Shape shape) {
    const int64_t *dims = shape.dims;
    return k_permute(input(graph, SHAPE(dims[0], dims[2], dims[3], dims[1]), false),
                     AXES(0, 3, 1, 2));
}

static void bench_convolution(int i) {
    __typeof__(*convolutions) c = convolutions[i];
    Graph *graph = graph_new(arena);
    Tensor sources[] = {
        image(graph, SHAPE(c.batch, c.inputs, c.size, c.size)),
        input(graph, SHAPE(c.outputs, c.inputs / c.groups, c.kernel, c.kernel), true)};
    int pad = c.kernel / 2;
    Tensor y = k_conv2d(
        sources[0], sources[1], NULL,
        (Convolution){{c.stride, c.stride}, {1, 1}, {pad, pad}, {pad, pad}, .groups = c.groups});
    Tensor gradients[2];
    k_gradients(k_mul(y, image(graph, y->shape)), sources, 2, gradients);
    double work = 1e-9 * (double)node_flops(y),
           forward = seconds_for(k_permute(y, AXES(0, 2, 3, 1)), false);
    double data = seconds_for(k_permute(gradients[0], AXES(0, 2, 3, 1)), false);
    printf("%5d %6d %4d %7d %6d %6d %6d %8.1f %8.1f %8.1f\n", c.batch, c.inputs, c.size, c.outputs,
           c.kernel, c.stride, c.groups, work / forward, work / data,
           work / seconds_for(gradients[1], true));
}

int main(void) {
    Error error = {0};
    arena = arena_new();
    device = device_open(arena, &cpu_backend, (DeviceOptions){1}, &error);
    if (!device) {
        fprintf(stderr, "error: %s\n", error.message);
        return 1;
    }
    printf("%s on %s\n\n    M     N     K  AB     kiln OpenBLAS\n", device_description(device),
           system_cpu_name().text);
    for (int i = 0; i < COUNT_OF(matmuls); i++)
        bench_matmul(i);
    printf("\nbatch inputs size outputs kernel stride groups  forward     data   weight\n");
    for (int i = 0; i < COUNT_OF(convolutions); i++)
        bench_convolution(i);
    arena_free(arena);
    return 0;
}
