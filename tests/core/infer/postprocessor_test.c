// What each post-processor makes of a batch.
#include "core/data/masks.h"
#include "core/infer/postprocessor.h"
#include "tests/support/workbench.h"

#define LN3 1.0986122886681098

static Tensor nothing_to_restore(const void *context, const char *key, Tensor x) {
    return NULL;
}

static const struct {
    const char *yaml;
    Shape shape;
    double values[6];
    const char *error;
} cases[] = {
    {"argmax", {3, {1, 1, 2}}, {1, 0}},
    {"{argmax: {dim: -1}}", {3, {1, 2, 1}}, {1, 1}},
    {"softmax", {4, {1, 2, 1, 2}}, {0.25, 0.5, 0.75, 0.5}},
    {"sigmoid", {4, {1, 2, 1, 2}}, {0.25, 0.75, 0.5, 0.75}},
    {"{threshold: {threshold: 0}}", {4, {1, 2, 1, 2}}, {0, 1, 0, 1}},
    {"{clamp: {min: -1, max: 0.5}}", {4, {1, 2, 1, 2}}, {-1, 0.5, 0, 0.5}},
    {"palette", {4, {1, 3, 1, 2}}, {128, 0, 0, 0, 0, 0}},
    {"{palette: {colors: ['#010203', '#ff8000']}}", {4, {1, 3, 1, 2}}, {255, 1, 128, 2, 0, 3}},
    {"{palette: {colors: ['#010203']}}", .error = "has 2 classes"},
    {"{palette: {colors: [red]}}", .error = "is not a colour"},
    {"clamp", .error = "needs min, max or both"},
    {"denormalize", .error = "would do nothing"},
    {"{sigmoid: {key: perd}}", .error = "did you mean pred"},
};

TEST_EACH(a_postprocessor_sets_the_entry_of_its_name, cases) {
    Graph *graph = graph_new(test_arena);
    Container batch = {graph};
    container_set(&batch, "pred",
                  given(graph, DTYPE_F32, SHAPE(1, 2, 1, 2), NUMBERS(-LN3, LN3, 0, LN3)));
    Instance *instance = try_component(&postprocessor_kind, cases[_i].yaml);
    if (instance) {
        instance->name = "mine";
        postprocessors_apply((InstanceList){&instance, 1}, &batch, (DataUnits){nothing_to_restore},
                             false);
    }
    if (cases[_i].error) {
        ASSERT_FAILS(instance && graph_check(graph, test_error), ERROR_CONFIG, cases[_i].error);
        return;
    }
    Array result = evaluate(container_get(&batch, "post_processed/mine"));
    ck_assert(shape_equal(result.shape, cases[_i].shape));
    expect_values(result, cases[_i].values);
}

TEST(a_palette_parts_probabilities_at_a_half) {
    Graph *graph = graph_new(test_arena);
    Container batch = {graph};
    container_set(&batch, "post_processed/chance",
                  given(graph, DTYPE_F32, SHAPE(1, 1, 1, 2), NUMBERS(0.25, 0.75)));
    Instance *instance =
        make_component(&postprocessor_kind, "{palette: {key: post_processed/chance}}");
    instance->name = "mine";
    postprocessors_apply((InstanceList){&instance, 1}, &batch, (DataUnits){nothing_to_restore},
                         false);
    expect_values(evaluate(container_get(&batch, "post_processed/mine")),
                  NUMBERS(0, 128, 0, 0, 0, 0));
}

TEST(the_usual_palette_is_that_of_pascal_voc) {
    ck_assert_int_eq(mask_color((IntList){0}, 15), 0xc08080);
    ck_assert_int_eq(mask_color((IntList){0}, 20), 0x004080);
    ck_assert_int_eq(mask_color((IntList){0}, 255), 0xe0e0c0);
}
