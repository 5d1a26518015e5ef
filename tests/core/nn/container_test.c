// Looking up a batch's tensors by key.
#include "core/nn/container.h"
#include "tests/support/workbench.h"

static Container example(void) {
    Store *model = store_new(test_arena, 0);
    store_add(model, (Variable){"fc.weight", .shape = SHAPE(2), .init = init_constant(7)});
    Container container = {.graph = graph_new(test_arena), .model = model};
    container_set(&container, "pred", k_scalar(container.graph, 1));
    container_set(&container, "target", k_scalar(container.graph, 2));
    return container;
}

TEST(a_key_holds_what_was_set_last) {
    Container container = example();
    container_set(&container, "pred", k_scalar(container.graph, 3));
    expect_values(evaluate(container_get(&container, "pred")), NUMBERS(3));
    ck_assert_ptr_null(container_find(&container, "pred/mask"));
}

TEST(parameters_have_keys) {
    Container container = example();
    expect_values(evaluate(container_get(&container, "model/fc.weight")), NUMBERS(7, 7));
}

static const char *const slips[][2] = {{"taget", "target"}, {"model/fc.wieght", "model/fc.weight"}};

TEST_EACH(an_unknown_key_gets_the_nearest_spelling, slips) {
    Container container = example();
    container_get(&container, slips[_i][0]);
    ASSERT_FAILS(graph_check(container.graph, test_error), ERROR_CONFIG, slips[_i][1]);
}
