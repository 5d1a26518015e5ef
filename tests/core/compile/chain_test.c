#include "backends/cpu/cpu.h"
#include "core/compile/timeline.h"
#include "core/graph/autodiff.h"
#include "tests/support/test.h"

typedef struct {
    Graph *graph;
    Store *store;
    TensorList parameters;
} Net;

static Net net_new(void) {
    return (Net){graph_new(test_arena), store_new(test_arena, 0)};
}

static Tensor input(Net *net, DType dtype, Shape shape) {
    const char *name = str_format(test_arena, "v%d", net->store->variables.count);
    Init init = dtype == DTYPE_F32 ? init_normal(0, 0.3) : (Init){0};
    return k_read(net->graph, store_add(net->store, (Variable){name, dtype, shape, .init = init}));
}

static Tensor parameter(Net *net, Shape shape) {
    PUSH(test_arena, &net->parameters, input(net, DTYPE_F32, shape));
    return net->parameters.items[net->parameters.count - 1];
}

// As the trainer does it: a sum, over a count that the plan reads.
static Plan *compile(Net *net, Tensor losses, DeviceOptions options, Device **device) {
    Tensor scale = k_div(k_scalar(net->graph, 1), input(net, DTYPE_F32, (Shape){0}));
    Tensor loss = k_mul(k_sum_all(losses), scale);
    k_output(net->store, "loss", loss);
    Tensor *gradients = NEW_ARRAY(test_arena, Tensor, net->parameters.count);
    k_gradients(loss, net->parameters.items, net->parameters.count, gradients);
    for (int i = 0; i < net->parameters.count; i++)
        k_output(net->store, str_format(test_arena, "gradient %d", i), gradients[i]);
    *device = device_open(test_arena, &cpu_backend, options, test_error);
    Plan *plan = plan_compile(test_arena, *device, net->graph, test_error);
    ASSERT_OK(plan);
    return plan;
}

static Tensor language_head(Net *net, int64_t tokens, int64_t width, int64_t classes) {
    Tensor x = k_layer_norm(parameter(net, SHAPE(tokens, width)), 1, NULL, NULL, 1e-5);
    Tensor logits = k_linear(x, parameter(net, SHAPE(classes, width)), NULL);
    return k_cross_entropy(logits, input(net, DTYPE_I32, SHAPE(tokens)), -1);
}

static const int thread_counts[] = {1, 2, 3, 4, 7, 11, 16, 64};

TEST_EACH(the_logits_of_a_last_projection_are_never_stored_whole, thread_counts) {
    enum { TOKENS = 8192, CLASSES = 50257 };
    Net net = net_new();
    Device *device;
    Plan *plan = compile(&net, language_head(&net, TOKENS, 256, CLASSES),
                         (DeviceOptions){thread_counts[_i]}, &device);
    ck_assert_int_lt(plan_workspace_bytes(plan), (int64_t)TOKENS * CLASSES * 4 / 4);
}

static Array gradient_with(DeviceOptions options, int runs, Timeline *timeline) {
    Net net = net_new();
    Device *device;
    Plan *plan = compile(&net, language_head(&net, 1531, 64, 251), options, &device);
    device_record(device, timeline);
    for (int i = 0; i < runs; i++)
        ASSERT_OK(plan_run(plan, test_error));
    Array gradient;
    ASSERT_OK(device_fetch(device, test_arena, store_find(net.store, "gradient 1"), &gradient,
                           test_error));
    return gradient;
}

TEST(the_sums_of_a_chain_do_not_depend_on_which_thread_took_which_piece) {
    Array first = gradient_with((DeviceOptions){3}, 1, NULL);
    for (int runs = 2; runs < 8; runs++)
        ck_assert_mem_eq(first.data, gradient_with((DeviceOptions){3}, runs, NULL).data,
                         (size_t)array_bytes(first));
}

TEST(the_pieces_on_a_timeline_add_up_to_whole_instructions) {
    Timeline timeline = {test_arena};
    gradient_with((DeviceOptions){2}, 1, &timeline);
    double flops = 0;
    int pieces = 0;
    for (int i = 0; i < timeline.spans.count; i++) {
        Span span = timeline.spans.items[i];
        flops += span.share * (double)span.instruction->flops;
        pieces += span.thread != ALL_THREADS;
        ck_assert(span.thread < 2 && span.ended >= span.began);
    }
    ck_assert_int_gt(pieces, 0);
    ck_assert_double_eq_tol(flops, 3 * 2.0 * 1531 * 64 * 251, 1);
}
