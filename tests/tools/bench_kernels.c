// Times the CPU back end's kernels, best of many runs: bench_kernels [--threads N] [WORD]
//
// Products are in GFLOP/s and as a share of the measured peak. Passes over memory are in GB/s of
// the inputs and results, each counted once. WORD picks the rows whose names hold it.
#include "backends/cpu/blas.h"
#include "backends/cpu/cpu.h"
#include "core/base/system.h"
#include "core/graph/autodiff.h"
#include "core/optim/optimizer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double SECONDS_EACH = 0.25;

// The form says which operands are transposed.
static const struct {
    int rows, columns, depth;
    const char *form;
} matmuls[] = {
    {128, 256, 784, "NT"},   {256, 784, 128, "TN"},   {768, 512, 128, "NT"},
    {4096, 1024, 256, "NT"}, {4096, 256, 1024, "NN"}, {1024, 256, 4096, "TN"},
    {2048, 2048, 768, "NT"}, {251, 1021, 509, "NT"},  {1937, 215, 851, "NN"},
    {851, 215, 1937, "TN"},  {1, 4096, 1024, "NT"},   {8, 4096, 1024, "NT"},
    {1, 1024, 4096, "NN"},
};

static const struct {
    int batch, inputs, size, outputs, kernel, stride, groups;
    bool transposed;
} convolutions[] = {
    {64, 1, 28, 32, 3, 1, 1},         {64, 32, 14, 64, 3, 1, 1},
    {8, 3, 224, 64, 7, 2, 1},         {8, 64, 56, 64, 3, 1, 1},
    {8, 64, 56, 128, 3, 2, 1},        {8, 128, 28, 128, 3, 1, 1},
    {8, 256, 14, 256, 3, 1, 1},       {8, 512, 7, 512, 3, 1, 1},
    {8, 256, 28, 64, 1, 1, 1},        {8, 64, 56, 128, 1, 2, 1},
    {23, 27, 25, 107, 1, 1, 1},       {21, 51, 21, 51, 5, 1, 1},
    {21, 37, 21, 75, 5, 2, 1},        {32, 64, 32, 3, 3, 1, 1},
    {21, 29, 41, 3, 5, 1, 1},         {8, 128, 28, 128, 3, 1, 4},
    {8, 128, 28, 128, 3, 1, 32},      {8, 96, 28, 96, 3, 1, 96},
    {23, 75, 47, 75, 3, 2, 75},       {23, 171, 13, 171, 5, 1, 171},
    {32, 128, 16, 64, 4, 2, 1, true}, {21, 75, 11, 51, 5, 2, 1, true},
    {32, 64, 16, 3, 4, 2, 1, true},
};

static const struct {
    int batch, length, heads, depth;
    bool causal;
} attentions[] = {
    {12, 64, 4, 32, true},  {16, 256, 4, 64, true}, {13, 149, 5, 43, true},
    {1, 1024, 8, 64, true}, {8, 197, 6, 64, false},
};

static const char *const optimizers[] = {"sgd", "{sgd: {momentum: 0.9}}", "adamw", "rmsprop"};

static struct {
    const char *word;
    int threads, rows;
    double peak;
} bench = {"", 1};

// These last for one row.
static Arena *arena;
static Device *device;
static Graph *graph;
static Error error;

static void require(bool ok) {
    if (ok) return;
    fprintf(stderr, "error: %s\n", error.message);
    exit(1);
}

static void start_afresh(void) {
    if (arena) arena_free(arena);
    arena = arena_new();
    device = device_open(arena, &cpu_backend, (DeviceOptions){bench.threads}, &error);
    require(device);
    graph = graph_new(arena);
}

// False if the row is not wanted. A table's heading comes with its first row.
static bool begin_row(const char *title, const char *columns, const char *name) {
    static const char *last_title = "";
    if (!strstr(name, bench.word)) return false;
    if (!str_equal(title, last_title)) printf("\n%-52s%s\n", title, columns);
    last_title = title;
    bench.rows++;
    printf("%-52s", name);
    return true;
}

static void end_row(void) {
    putchar('\n');
    fflush(stdout);
    start_afresh();
}

static void print_flops(int64_t flops, double seconds) {
    double rate = (double)flops / seconds;
    printf(" %7.1f %4.0f%%", 1e-9 * rate, 100 * rate / bench.peak);
}

static Variable *random_variable(Shape shape, bool is_filter) {
    return store_add(
        store_new(arena, graph->nodes.count),
        (Variable){"x", DTYPE_F32, shape, .init = init_uniform(-1, 1), .is_filter = is_filter});
}

static Tensor input(Shape shape) {
    return k_read(graph, random_variable(shape, false));
}

// As a layer inside a model gets it: an image has its channels last.
static Tensor activation(Shape shape) {
    if (shape.rank != 4) return input(shape);
    const int64_t *dims = shape.dims;
    return k_permute(input(SHAPE(dims[0], dims[2], dims[3], dims[1])), AXES(0, 3, 1, 2));
}

static void write_result(Tensor y, bool is_filter) {
    k_write(random_variable(y->shape, is_filter), y);
}

static void write_activation(Tensor y) {
    write_result(y->shape.rank == 4 ? k_permute(y, AXES(0, 2, 3, 1)) : y, false);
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
    require(plan && plan_run(plan, &error));
}

// Times the writes that were made since the last call.
static double time_writes(void) {
    double seconds = best_seconds(run_plan, plan_compile(arena, device, graph, &error));
    graph->writes.count = 0;
    return seconds;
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

static Tensor matrix(int rows, int columns, bool transposed, BlasMatrix *same) {
    Variable *x = random_variable(transposed ? SHAPE(columns, rows) : SHAPE(rows, columns), false);
    Array values;
    require(device_fetch(device, arena, x, &values, &error));
    *same = (BlasMatrix){values.data, transposed, transposed ? rows : columns};
    return transposed ? k_transpose(k_read(graph, x), 0, 1) : k_read(graph, x);
}

static void bench_matmul(int i) {
    BlasCall call = {matmuls[i].rows, matmuls[i].columns, matmuls[i].depth};
    const char *form = matmuls[i].form;
    bool with_blas = bench.threads == 1 && blas_available();
    if (!begin_row(
            "GFLOP/s: M x N x K", with_blas ? "          kiln      OpenBLAS" : "          kiln",
            str_format(arena, "matmul %dx%dx%d %s", call.rows, call.columns, call.depth, form)))
        return;
    Tensor a = matrix(call.rows, call.depth, form[0] == 'T', &call.a);
    Tensor y = k_matmul(a, matrix(call.depth, call.columns, form[1] == 'T', &call.b), NULL);
    call.c = NEW_ARRAY(arena, float, shape_count(y->shape));
    write_result(y, false);
    print_flops(node_flops(y), time_writes());
    if (with_blas) print_flops(node_flops(y), best_seconds(run_blas, &call));
    end_row();
}

static const char *convolution_name(int i) {
    __typeof__(*convolutions) c = convolutions[i];
    Text name = {.arena = arena};
    text_printf(&name, "conv %dx%d %dx%dx%dx%d to %d", c.kernel, c.kernel, c.batch, c.inputs,
                c.size, c.size, c.outputs);
    if (c.stride > 1) text_printf(&name, " stride %d", c.stride);
    if (c.groups > 1 && c.groups == c.inputs)
        text_append(&name, " depthwise");
    else if (c.groups > 1)
        text_printf(&name, " groups %d", c.groups);
    if (c.transposed) text_append(&name, " transposed");
    return name.data;
}

static void bench_convolution(int i) {
    if (!begin_row("GFLOP/s of the direct method: kernel, input, outputs",
                   "       forward          data        weight", convolution_name(i)))
        return;
    __typeof__(*convolutions) c = convolutions[i];
    Shape filter = c.transposed ? SHAPE(c.inputs, c.outputs / c.groups, c.kernel, c.kernel)
                                : SHAPE(c.outputs, c.inputs / c.groups, c.kernel, c.kernel);
    Tensor sources[] = {activation(SHAPE(c.batch, c.inputs, c.size, c.size)),
                        k_read(graph, random_variable(filter, true))};
    int pad = (c.kernel - 1) / 2;
    Tensor y = (c.transposed ? k_conv_transpose2d : k_conv2d)(
        sources[0], sources[1], NULL,
        (Convolution){{c.stride, c.stride}, {1, 1}, {pad, pad}, {pad, pad}, .groups = c.groups});
    Tensor gradients[2];
    k_gradients(k_mul(y, activation(y->shape)), sources, 2, gradients);
    write_activation(y);
    print_flops(node_flops(y), time_writes());
    write_activation(gradients[0]);
    print_flops(node_flops(y), time_writes());
    write_result(gradients[1], true);
    print_flops(node_flops(y), time_writes());
    end_row();
}

static void bench_attention(int i) {
    __typeof__(*attentions) a = attentions[i];
    if (!begin_row("GFLOP/s: batch x length x heads x depth", "       forward with backward",
                   str_format(arena, "attention %dx%dx%dx%d%s", a.batch, a.length, a.heads, a.depth,
                              a.causal ? " causal" : "")))
        return;
    Tensor all = input(SHAPE(a.batch, a.length, 3 * a.heads, a.depth)), qkv[3], gradient;
    k_split(all, 2, 3, qkv);
    Tensor y = k_attention(qkv[0], qkv[1], qkv[2], (Attention){.causal = a.causal});
    k_gradients(k_mul(y, input(y->shape)), &all, 1, &gradient);
    write_result(y, false);
    print_flops(node_flops(y), time_writes());
    write_result(y, false);
    write_result(gradient, false);
    print_flops(3 * node_flops(y), time_writes()); // two products forward, and four backward
    end_row();
}

// `x` is an input, and a weight and a bias for each of its channels.
typedef Tensor PassFunction(const Tensor *x);

static Tensor scale(const Tensor *x) {
    return k_mul_scalar(x[0], 2);
}

static Tensor relu(const Tensor *x) {
    return k_relu(x[0]);
}

static Tensor silu(const Tensor *x) {
    return k_silu(x[0]);
}

static Tensor gelu(const Tensor *x) {
    return k_gelu(x[0], false);
}

static Tensor gelu_tanh(const Tensor *x) {
    return k_gelu(x[0], true);
}

static Tensor softmax(const Tensor *x) {
    return k_softmax(x[0], 1);
}

static Tensor layer_norm(const Tensor *x) {
    return k_layer_norm(x[0], 1, x[1], x[2], 1e-5);
}

static Tensor batch_norm_relu(const Tensor *x) {
    return k_relu(k_batch_norm(x[0], x[1], x[2], 1e-5));
}

static Tensor group_norm_silu(const Tensor *x) {
    return k_silu(k_group_norm(x[0], 8, x[1], x[2], 1e-5));
}

static Tensor max_pool_2(const Tensor *x) {
    return k_max_pool2d(x[0], (Pooling){{2, 2}});
}

static Tensor max_pool_3(const Tensor *x) {
    return k_max_pool2d(x[0], (Pooling){{3, 3}, {2, 2}, {1, 1}});
}

static Tensor avg_pool_2(const Tensor *x) {
    return k_avg_pool2d(x[0], (Pooling){{2, 2}});
}

// The first does next to no arithmetic, so it shows what the memory allows.
static const struct {
    const char *name;
    PassFunction *function;
    Shape shape;
} passes[] = {
    {"scale", scale, {2, {4096, 1024}}},
    {"relu", relu, {2, {4096, 1024}}},
    {"silu", silu, {2, {4096, 1024}}},
    {"gelu", gelu, {2, {4096, 1024}}},
    {"gelu tanh", gelu_tanh, {2, {4096, 1024}}},
    {"softmax", softmax, {2, {1024, 4096}}},
    {"layer_norm", layer_norm, {2, {4096, 256}}},
    {"layer_norm", layer_norm, {2, {1937, 215}}},
    {"batch_norm relu", batch_norm_relu, {4, {16, 64, 56, 56}}},
    {"batch_norm relu", batch_norm_relu, {4, {23, 107, 26, 22}}},
    {"batch_norm relu", batch_norm_relu, {2, {251, 509}}},
    {"group_norm silu", group_norm_silu, {4, {32, 64, 32, 32}}},
    {"max_pool 2x2", max_pool_2, {4, {128, 32, 28, 28}}},
    {"max_pool 3x3 stride 2", max_pool_3, {4, {8, 64, 112, 112}}},
    {"avg_pool 2x2", avg_pool_2, {4, {128, 32, 28, 28}}},
};

static void print_bandwidth(void) {
    const bool *live = graph_live_nodes(arena, graph);
    int64_t bytes = 0;
    for (int i = 0; i < graph->reads.count; i++)
        if (live[graph->reads.items[i].value->id])
            bytes += variable_bytes(graph->reads.items[i].variable);
    for (int i = 0; i < graph->writes.count; i++)
        bytes += variable_bytes(graph->writes.items[i].variable);
    printf(" %13.1f", 1e-9 * (double)bytes / time_writes());
}

static void bench_pass(int i) {
    Shape shape = passes[i].shape;
    if (!begin_row("GB/s: input", "       forward with backward",
                   str_format(arena, "pass %s %s", passes[i].name, shape_text(shape).text)))
        return;
    Tensor x[] = {activation(shape), input(SHAPE(shape.dims[1])), input(SHAPE(shape.dims[1]))};
    Tensor y = passes[i].function(x), gradients[COUNT_OF(x)];
    k_gradients(k_mul(y, activation(y->shape)), x, COUNT_OF(x), gradients);
    write_activation(y);
    print_bandwidth();
    write_activation(y);
    for (int j = 0; j < COUNT_OF(x); j++)
        if (gradients[j]) write_activation(gradients[j]);
    print_bandwidth();
    end_row();
}

static void bench_optimizer(int i) {
    Shape shape = SHAPE(4096, 1024);
    if (!begin_row("GB/s: parameters", "          step",
                   str_format(arena, "optimizer %s %s", optimizers[i], shape_text(shape).text)))
        return;
    Registry *registry = registry_new(arena);
    registry_add(registry, &optimizer_kind, builtin_optimizers);
    Instance *optimizer = instantiate_text(arena, registry, &optimizer_kind, optimizers[i], &error);
    require(optimizer);
    ParameterGradient entry = {random_variable(shape, false), input(shape), 1, NAN};
    BindingList results =
        optimizer_step(optimizer, store_new(arena, 0), &entry, 1, k_scalar(graph, 1e-3), NULL);
    for (int j = 0; j < results.count; j++)
        k_write(results.items[j].variable, results.items[j].value);
    print_bandwidth();
    end_row();
}

static bool parse_arguments(int count, char **words) {
    if (count >= 2 && str_equal(words[0], "--threads")) {
        char *end;
        long threads = strtol(words[1], &end, 10);
        if (*end || threads < 1 || threads > 1024) return false;
        bench.threads = (int)threads;
        count -= 2, words += 2;
    }
    if (count > 0) bench.word = words[0];
    return count <= 1 && bench.word[0] != '-';
}

int main(int argc, char **argv) {
    if (!parse_arguments(argc - 1, argv + 1)) {
        fputs("usage: bench_kernels [--threads N] [WORD], with N from 1 to 1024\n", stderr);
        return 2;
    }
    start_afresh();
    for (int i = 0; i < 5; i++) // a neighbour on the core can spoil one measurement
        bench.peak = fmax(bench.peak, device_peak_flops(device));
    printf("%s on %s: the peak is %.1f GFLOP/s\n", device_description(device),
           system_cpu_name().text, 1e-9 * bench.peak);
    for (int i = 0; i < COUNT_OF(matmuls); i++)
        bench_matmul(i);
    for (int i = 0; i < COUNT_OF(convolutions); i++)
        bench_convolution(i);
    for (int i = 0; i < COUNT_OF(attentions); i++)
        bench_attention(i);
    for (int i = 0; i < COUNT_OF(passes); i++)
        bench_pass(i);
    for (int i = 0; i < COUNT_OF(optimizers); i++)
        bench_optimizer(i);
    arena_free(arena);
    if (bench.rows > 0) return 0;
    fprintf(stderr,
            "error: no row's name holds '%s'; try matmul, conv, attention, pass or optimizer\n",
            bench.word);
    return 2;
}
