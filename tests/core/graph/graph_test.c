#include "core/graph/autodiff.h"
#include "core/graph/ops.h"
#include "tests/support/workbench.h"

static Tensor input(Graph *graph, Shape shape) {
    return k_read(graph, store_add(store_new(test_arena, 0), (Variable){"x", DTYPE_F32, shape}));
}

static Tensor misfit(Tensor image, int which) {
    Graph *graph = image->graph; // image: [2, 3, 5, 7]
    switch (which) {
    case 0: return k_add(image, input(graph, SHAPE(5)));
    case 1: return k_conv2d(image, input(graph, SHAPE(4, 3, 7, 7)), NULL, (Convolution){0});
    case 2: return k_conv2d(image, input(graph, SHAPE(4, 2, 1, 1)), NULL, (Convolution){0});
    case 3: return k_max_pool2d(image, (Pooling){{6, 6}});
    case 4: return k_avg_pool2d(k_flatten(image, 1, -1), (Pooling){{2, 2}});
    case 5: return k_linear(image, input(graph, SHAPE(4, 8)), NULL);
    case 6: return k_unflatten(image, 3, SHAPE(2, -1));
    case 7: return k_sum(image, AXES(4));
    case 8: return k_group_norm(image, 2, NULL, NULL, 1e-5);
    case 9: return k_slice(image, 2, 3, 3);
    case 10: return k_gather(image, image);
    case 11: return k_resize(image, (Resizing){.scale = {0.1, 1}});
    default: return k_broadcast(image, SHAPE(INT64_C(1) << 62, 2, 3, 5, 7));
    }
}

static const char *const complaints[] = {
    "[2, 3, 5, 7] and [5] do not match",
    "the kernel covers 7x7, which is larger than its image, 5x7",
    "[4, 2, 1, 1] in 1 groups does not fit the input [2, 3, 5, 7]",
    "the kernel covers 6x6",
    "takes [batch, channels, height, width], but got [2, 105]",
    "must be float32 [4, 7], but is float32 [4, 8]",
    "cannot reshape the axes [7]",
    "has no axis 4",
    "3 channels cannot be divided into 2 groups",
    "cannot take 3 entries",
    "takes int32, but got float32",
    "[2, 3, 0, 7] is empty",
    "too large",
};

TEST_EACH(a_misfit_is_reported_with_its_layer_and_later_calls_are_harmless, complaints) {
    Graph *graph = graph_new(test_arena);
    Tensor image = input(graph, SHAPE(2, 3, 5, 7)), parts[3], gradient;
    Source source = {"net.yaml", "first\nsecond\n"};
    graph_enter(graph, (Place){"body.1", "thing", {&source, 2, 1}});
    Tensor y = misfit(image, _i);
    graph_enter(graph, (Place){"body.2", "other"});
    k_split(k_batch_norm(k_transpose(y, 1, 2), y, y, 1e-5), 1, 3, parts);
    y = k_attention(parts[0], k_concat(parts, 3, -1), k_flatten(parts[2], 1, -1), (Attention){0});
    k_gradients(k_sum_all(k_cross_entropy(y, y, -1)), &image, 1, &gradient);
    ck_assert(gradient == graph->poison && !graph_check(graph, test_error));
    ck_assert(str_starts_with(test_error->message, "layer body.1 (thing): "));
    ck_assert_str_eq(test_error->excerpt, "second");
    test_expect_error(ERROR_CONFIG, complaints[_i], __FILE__, __LINE__);
}

TEST(a_read_after_a_write_gives_what_was_written) {
    Graph *graph = graph_new(test_arena);
    Variable *v = store_add(store_new(test_arena, 0), (Variable){"v"});
    Tensor next = k_add_scalar(k_read(graph, v), 1);
    k_write(v, next);
    ck_assert_ptr_eq(k_read(graph, v), next);
}

TEST(no_gradient_passes_a_stop_or_a_comparison) {
    Graph *graph = graph_new(test_arena);
    Tensor sources[] = {input(graph, SHAPE(3)), input(graph, SHAPE(3)), input(graph, SHAPE(3))},
           gradients[3];
    Tensor loss = k_where(k_less(sources[0], sources[2]), k_stop_gradient(sources[1]), sources[2]);
    k_gradients(loss, sources, 3, gradients);
    ck_assert(!gradients[0] && !gradients[1] && gradients[2]);
}

TEST(a_clamp_passes_the_whole_gradient_at_a_bound_as_pytorchs_does) {
    Graph *graph = new_build(NULL, true)->graph;
    Tensor x = given(graph, DTYPE_F32, SHAPE(6), NUMBERS(-2, -0.1, 0, 0.3, 3, NAN)), gradient;
    k_gradients(k_sum_all(k_clamp(x, -0.1, 0.3)), &x, 1, &gradient);
    expect_values(evaluate(gradient), NUMBERS(0, 1, 1, 1, 0, 0));
}

TEST(initial_values_depend_on_the_seed_and_the_name_alone) {
    float values[4];
    for (int i = 0; i < 4; i++) {
        Store *store = store_new(test_arena, i == 2);
        if (i == 1) store_add(store, (Variable){"earlier"});
        variable_fill(store_add(store, (Variable){i == 3 ? "b" : "a", .init = init_normal(0, 1)}),
                      &values[i]);
    }
    ck_assert(values[0] == values[1] && values[0] != values[2] && values[0] != values[3]);
}

// By searching lists, this would take minutes.
TEST(a_variable_is_found_at_once_among_very_many) {
    enum { COUNT = 200000 };
    Store *store = store_new(test_arena, 0);
    Graph *graph = graph_new(test_arena);
    Tensor zero = k_scalar(graph, 0);
    for (int i = 0; i < COUNT; i++)
        k_output(store, str_format(test_arena, "v%d", i), zero);
    ck_assert_int_eq(graph->writes.count, COUNT);
    ck_assert(k_read(graph, store_find(store, "v7")) == zero);
}

TEST(a_read_is_found_under_its_present_variable_alone) {
    Store *store = store_new(test_arena, 0);
    Graph *graph = graph_new(test_arena);
    Variable *dropped = store_add(store, (Variable){"dropped"}),
             *kept = store_add(store, (Variable){"kept"}),
             *twin = store_add(store, (Variable){"twin"});
    k_read(graph, dropped);
    Tensor read = k_read(graph, kept);
    graph_drop_unused(graph, 0, (TensorList){&read, 1});
    ck_assert(!graph_find_read(graph, dropped) && k_read(graph, kept) == read);
    graph_redirect_reads(graph, kept, twin);
    ck_assert(!graph_find_read(graph, kept) && k_read(graph, twin) == read);
}
