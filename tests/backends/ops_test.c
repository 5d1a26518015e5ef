#include "backends/cpu/cpu.h"
#include "core/base/random.h"
#include "tests/backends/op_cases.h"
#include "tests/support/test.h"

#include <math.h>

TEST_CASES(every_back_end_agrees_with_the_reference_kernels, op_case_count) {
    assert_back_ends_agree(&op_cases[_i]);
}

// sum(output * weights), with one element of an input moved.
static double loss_at(const Trial *trial, int input, int64_t element, double shift) {
    Array x = trial_fetch(trial, trial->inputs[input]);
    double before = array_get(x, element), loss = 0;
    array_set(x, element, before + shift);
    ASSERT_OK(device_upload(trial->device, trial->inputs[input], x, test_error) &&
              plan_run(trial->plan, test_error));
    array_set(x, element, before);
    ASSERT_OK(device_upload(trial->device, trial->inputs[input], x, test_error));
    Array y = trial_fetch(trial, trial->output), weights = trial_fetch(trial, trial->weights);
    for (int64_t i = 0; i < shape_count(y.shape); i++)
        loss += array_get(y, i) * array_get(weights, i);
    return loss;
}

TEST_CASES(every_gradient_agrees_with_finite_differences, op_case_count) {
    const OpCase *op_case = &op_cases[_i];
    Device *device = device_open(test_arena, &cpu_backend, (DeviceOptions){1}, test_error);
    Trial analytic = trial_new(op_case, device, true), numeric = trial_new(op_case, device, false);
    for (int input = 0; input < MOST_INPUTS; input++) {
        if (!analytic.gradients[input]) continue;
        Array gradient = trial_fetch(&analytic, analytic.gradients[input]);
        int64_t count = shape_count(gradient.shape), largest = 0;
        for (int64_t i = 0; i < count; i++)
            if (fabs(array_get(gradient, i)) > fabs(array_get(gradient, largest))) largest = i;
        double tolerance = 3e-3 * fabs(array_get(gradient, largest)), step = 1.0 / 256;
        for (int64_t probe = 0; probe < min_i64(count, 8); probe++) {
            int64_t i = probe ? random_permute(input, probe, count) : largest;
            double slope =
                (loss_at(&numeric, input, i, step) - loss_at(&numeric, input, i, -step)) /
                (2 * step);
            ck_assert_msg(fabs(slope - array_get(gradient, i)) <= tolerance,
                          "%s, input %d, element %lld: the rule gives %g, differences %g",
                          op_case->name, input, (long long)i, array_get(gradient, i), slope);
        }
    }
}

static Tensor random_convolution(const OpCase *c, const Tensor *x) {
    return (c->number ? k_conv_transpose2d : k_conv2d)(x[0], x[1], x[2], c->convolution);
}

TEST_CASES(convolutions_of_any_geometry_agree_with_the_reference_kernels, 48) {
    uint64_t draws = 0;
#define DRAW(least, most) ((least) + (int)(random_uniform(_i, draws++) * ((most) - (least) + 1)))
    OpCase c = {str_format(test_arena, "geometry %d", _i), random_convolution, .number = _i % 2};
    Convolution *conv = &c.convolution;
    conv->groups = DRAW(1, 3);
    int64_t inputs = _i % 3 ? DRAW(1, 9) : 1, outputs = _i % 3 ? DRAW(1, 19) : 1;
    Shape image = SHAPE(2, inputs * conv->groups, 0, 0);
    Shape filter = c.number ? SHAPE(inputs * conv->groups, outputs, 0, 0)
                            : SHAPE(outputs * conv->groups, inputs, 0, 0);
    for (int axis = 0; axis < 2; axis++) {
        filter.dims[2 + axis] = DRAW(1, 4);
        conv->stride[axis] = DRAW(1, 4);
        conv->dilation[axis] = DRAW(1, 3);
        conv->pad_before[axis] = DRAW(0, 3);
        conv->pad_after[axis] = DRAW(0, 3);
        if (c.number)
            conv->output_padding[axis] =
                DRAW(0, (int)max_i64(conv->stride[axis], conv->dilation[axis]) - 1);
        image.dims[2 + axis] =
            DRAW(0, _i % 3 ? 4 : 19) +
            (c.number ? 7 : (filter.dims[2 + axis] - 1) * conv->dilation[axis] + 1);
    }
    c.inputs[0] = (CaseInput){DRAW(0, 1) ? NORMAL : CHANNELS_LAST, image};
    c.inputs[1] = (CaseInput){FILTER, filter};
    c.inputs[2] = (CaseInput){NORMAL, SHAPE(outputs * conv->groups)};
    assert_back_ends_agree(&c);
}
