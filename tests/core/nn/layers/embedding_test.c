// The range of ids, and the padding row.
#include "core/graph/autodiff.h"
#include "tests/support/workbench.h"

static Tensor embed(Build *build, const char *model) {
    return build_yaml(build, model, given(build->graph, DTYPE_I32, SHAPE(1, 3), NUMBERS(0, 2, 0)));
}

TEST(the_table_takes_its_rows_from_the_data_and_reports_them) {
    Build *build = new_build(NULL, true);
    build->vocabulary_size = 9;
    embed(build, "{embedding: {embedding_dim: 2}}");
    ck_assert(shape_equal(store_find(build->store, "weight")->shape, SHAPE(9, 2)));
    ck_assert_int_eq(build->token_count, 9);
}

TEST(the_padding_row_is_zero_and_gets_no_gradient) {
    Build *build = new_build(NULL, true);
    Tensor x = embed(build, "{embedding: {num_embeddings: 3, embedding_dim: 1, padding_idx: -1}}");
    Variable *weight = store_find(build->store, "weight");
    Tensor source = k_read(build->graph, weight), gradient;
    k_gradients(k_sum_all(x), &source, 1, &gradient);
    expect_values(evaluate(gradient), NUMBERS(2, 0, 0));
    ck_assert(array_get(value_of(weight), 1) != 0 && array_get(value_of(weight), 2) == 0);
}

TEST(a_padding_row_outside_the_table_is_refused) {
    Build *build = new_build(NULL, true);
    embed(build, "{embedding: {num_embeddings: 3, embedding_dim: 1, padding_idx: 3}}");
    ASSERT_FAILS(graph_check(build->graph, test_error), ERROR_CONFIG, "not one of its 3 rows");
}

TEST(each_column_is_held_to_its_own_table) {
    Build *build = new_build(NULL, false);
    Container container = {build->graph};
    build->container = &container;
    Tensor input = given(build->graph, DTYPE_I32, SHAPE(2, 2), NUMBERS(1, 8, 2, 8));
    container_set(&container, "input", input);
    Instance *small =
        make_component(&layer_kind, "{embedding: {num_embeddings: 2, embedding_dim: 1}}");
    Instance *large =
        make_component(&layer_kind, "{embedding: {num_embeddings: 9, embedding_dim: 1}}");
    nn_apply((Scope){build, "large"}, large, k_slice(input, 1, 1, 1));
    Array rows = evaluate(nn_apply((Scope){build, "small"}, small, k_slice(input, 1, 0, 1)));
    ck_assert_int_eq(build->token_count, 9);
    ck_assert(isfinite(array_get(rows, 0)) && isnan(array_get(rows, 1)));
}
