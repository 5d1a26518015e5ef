// The sizes of the models, against the figures that torchvision publishes.
#include "tests/support/workbench.h"

static const struct {
    const char *model;
    int64_t parameters;
    double giga_multiplications;
} published[] = {
    {"{resnet: {depth: 18}}", 11689512, 1.81},
    {"{resnet: {depth: 34}}", 21797672, 3.66},
    {"{resnet: {depth: 50}}", 25557032, 4.09},
    {"{resnet: {depth: 101}}", 44549160, 7.80},
    {"{resnet: {depth: 152}}", 60192808, 11.51},
    {"{resnet: {depth: 50, groups: 32, width_per_group: 4}}", 25028904, 4.23},
    {"{vgg: {depth: 11}}", 132863336, 7.61},
    {"{vgg: {depth: 13, batch_norm: true}}", 133053736, 11.31},
    {"{vgg: {depth: 16}}", 138357544, 15.47},
    {"{vgg: {depth: 19, batch_norm: true}}", 143678248, 19.63},
    {"{vit: {patch_size: 16, num_layers: 12, num_heads: 12, hidden_dim: 768}}", 86567656, 17.56},
};

TEST_EACH(a_model_has_the_published_size, published) {
    Build *build = new_build(NULL, false);
    build->output_size = 1000;
    Tensor image = given(build->graph, DTYPE_F32, SHAPE(1, 3, 224, 224), NULL);
    Tensor logits = build_yaml(build, published[_i].model, image);
    ASSERT_OK(graph_check(build->graph, test_error));
    ck_assert(shape_equal(logits->shape, SHAPE(1, 1000)));
    LayerRow total = build->table.items[0];
    ck_assert_int_eq(total.parameters, published[_i].parameters);
    ck_assert_double_eq_tol((double)total.flops / 2e9, published[_i].giga_multiplications, 0.01);
}

TEST(a_model_that_torchvision_lacks_is_refused) {
    ASSERT_FAILS(try_component(&layer_kind, "{resnet: {depth: 20}}"), ERROR_CONFIG, "18, 34, 50");
    ASSERT_FAILS(try_component(&layer_kind, "{resnet: {depth: 18, groups: 2}}"), ERROR_CONFIG,
                 "depth of 50");
    ASSERT_FAILS(try_component(&layer_kind, "{vgg: {depth: 12}}"), ERROR_CONFIG, "11, 13, 16");
}

TEST(heads_without_attention_are_refused) {
    ASSERT_FAILS(try_component(&layer_kind, "{unet: {num_heads: 2}}"), ERROR_CONFIG,
                 "no level has attention");
}
