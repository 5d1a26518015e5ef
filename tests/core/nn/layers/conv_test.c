// What the padding modes put around an image.
#include "tests/support/workbench.h"

static const struct {
    const char *mode;
    double row[7];
} modes[] = {
    {"zeros", {0, 0, 1, 2, 3, 0, 0}},
    {"reflect", {3, 2, 1, 2, 3, 2, 1}},
    {"replicate", {1, 1, 1, 2, 3, 3, 3}},
    {"circular", {2, 3, 1, 2, 3, 1, 2}},
};

TEST_EACH(a_padding_mode_extends_the_edges, modes) {
    Build *build = new_build(NULL, false);
    store_add(build->store, (Variable){"weight", .shape = SHAPE(1, 1, 1, 1), .is_filter = true,
                                       .init = init_constant(1)});
    const char *model = str_format(test_arena,
                                   "{conv2d: {out_channels: 1, kernel_size: 1, bias: false, "
                                   "padding: [0, 2], padding_mode: %s}}",
                                   modes[_i].mode);
    Tensor image = given(build->graph, DTYPE_F32, SHAPE(1, 1, 1, 3), NUMBERS(1, 2, 3));
    Array output = evaluate(build_yaml(build, model, image));
    ck_assert(shape_equal(output.shape, SHAPE(1, 1, 1, 7)));
    expect_values(output, modes[_i].row);
}
