#include "backends/cpu/cpu.h"
#include "tests/backends/op_cases.h"
#include "tests/support/test.h"

#include <math.h>

static Tensor convolve(const OpCase *c, const Tensor *x) {
    int pad = (int)k_dim(x[1], 2) / 2;
    return k_conv2d(x[0], x[1], NULL,
                    (Convolution){.pad_before = {pad, pad}, .pad_after = {pad, pad}});
}

// Batch, channels, and the sizes of the image and the filter.
static const int shapes[][4] = {
    {4, 64, 28, 3}, {16, 128, 14, 3}, {128, 64, 2, 3}, {4, 256, 7, 3}, {4, 64, 14, 5}};

static double relative_error(Array got, Array want) {
    double errors = 0, squares = 0;
    for (int64_t i = 0; i < shape_count(want.shape); i++) {
        errors += pow(array_get(got, i) - array_get(want, i), 2);
        squares += pow(array_get(want, i), 2);
    }
    return sqrt(errors / squares);
}

// An error of 0 would mean that one method ran twice.
TEST_EACH(winograd_can_be_switched_off_and_is_within_three_millionths_in_each_direction, shapes) {
    int batch = shapes[_i][0], channels = shapes[_i][1], size = shapes[_i][2];
    OpCase c = {"conv",
                convolve,
                {{CHANNELS_LAST, SHAPE(batch, channels, size, size)},
                 {FILTER, SHAPE(channels, channels, shapes[_i][3], shapes[_i][3])}}};
    Array results[2][3];
    for (int direct = 0; direct < 2; direct++) {
        DeviceOptions options = {2, .direct_convolution = direct};
        Trial trial =
            trial_new(&c, device_open(test_arena, &cpu_backend, options, test_error), true);
        for (int i = 0; i < 3; i++)
            results[direct][i] = trial_fetch(&trial, i < 2 ? trial.gradients[i] : trial.output);
    }
    for (int i = 0; i < 3; i++) {
        double error = relative_error(results[0][i], results[1][i]);
        ck_assert_msg(error > 0 && error < 3e-6, "direction %d: %g", i, error);
    }
}
