// Which layers keep a language model from being packed or cached.
#include "tests/support/workbench.h"

static const struct {
    const char *layer;
    bool mixes;
} layers[] = {
    {"layer_norm", false},
    {"{layer_norm: {normalized_shape: [4, 4]}}", true},
    {"{group_norm: {num_groups: 2}}", true},
    {"{softmax: {dim: -1}}", false},
    {"{softmax: {dim: 1}}", true},
    {"{softmax: {dim: -2}}", true},
    {"{self_attention: {num_heads: 2, causal: true}}", false},
    {"{self_attention: {num_heads: 2}}", true},
};

TEST_EACH(a_layer_that_keeps_the_shape_tells_whether_it_mixes_positions, layers) {
    Build *build = new_build(NULL, false);
    build->predicts_next = true;
    build_yaml(build, layers[_i].layer, given(build->graph, DTYPE_F32, SHAPE(2, 4, 4), NULL));
    ASSERT_OK(graph_check(build->graph, test_error));
    ck_assert_int_eq(build->time_mixing_layer != NULL, layers[_i].mixes);
}
