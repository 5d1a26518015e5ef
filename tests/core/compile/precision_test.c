#include "backends/cpu/cpu.h"
#include "backends/reference/reference.h"
#include "core/graph/autodiff.h"
#include "core/graph/ops.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>

static const DType halves[] = {DTYPE_BF16, DTYPE_F16};

static Array run(Device *device, Tensor y) {
    Variable *output = k_output(store_new(test_arena, 0), "y", y);
    Plan *plan = plan_compile(test_arena, device, y->graph, test_error);
    Array array;
    ASSERT_OK(plan && plan_run(plan, test_error) &&
              device_fetch(device, test_arena, output, &array, test_error));
    return array;
}

// Each value of the half type, the tie above it, and the floats on both sides of that.
TEST_EACH(the_cpu_rounds_as_a_conversion_does, halves) {
    enum { VALUES = 1 << 16 };
    Array x = array_new(test_arena, DTYPE_F32, SHAPE(VALUES, 4));
    for (int i = 0; i < VALUES; i++) {
        Array pair = {halves[_i], .data = (uint16_t[]){(uint16_t)i, (uint16_t)(i + 1)}};
        double next = array_get(pair, 1), own = array_get(pair, 0);
        float tie = (float)((own + (isinf(next) ? copysign(65536, own) : next)) / 2);
        float values[] = {(float)own, tie, nextafterf(tie, 0), nextafterf(tie, 2 * tie)};
        for (int k = 0; k < 4; k++)
            array_set(x, 4 * i + k, fpclassify(values[k]) == FP_SUBNORMAL ? 0 : values[k]);
    }
    Array want = array_new(test_arena, halves[_i], x.shape);
    dtype_convert(want.data, want.dtype, x.data, x.dtype, shape_count(x.shape));
    StringList isas = cpu_instruction_sets(test_arena);
    for (int isa = 0; isa < isas.count; isa++) {
        setenv("KILN_ISA", isas.items[isa], 1);
        Device *device = device_open(test_arena, &cpu_backend, (DeviceOptions){1}, test_error);
        Array got = run(device, k_round(k_array(graph_new(test_arena), x), halves[_i]));
        for (int64_t i = 0; i < shape_count(x.shape); i++)
            if (array_get(got, i) != array_get(want, i) &&
                !(isnan(array_get(got, i)) && isnan(array_get(want, i))))
                ck_abort_msg("%a becomes %a, not %a", array_get(x, i), array_get(got, i),
                             array_get(want, i));
    }
}

// x is 1 + 2^-12, which neither half type holds. The sum of 4097 ones needs 13 bits.
static const struct {
    DType dtype;
    StepPhase phase;
    const char *exempt;
    double result;
} products[] = {
    {DTYPE_F32, PHASE_MODEL, NULL, 4098},      {DTYPE_BF16, PHASE_MODEL, NULL, 4096},
    {DTYPE_F16, PHASE_MODEL, NULL, 4096},      {DTYPE_BF16, PHASE_MODEL, "other", 4096},
    {DTYPE_BF16, PHASE_MODEL, "block", 4098},  {DTYPE_BF16, PHASE_MODEL, "*.linear", 4098},
    {DTYPE_BF16, PHASE_OPTIMIZER, NULL, 4098},
};

TEST_EACH(a_layers_product_sums_in_float32_and_is_rounded_unless_exempt, products) {
    Device *device = device_open(test_arena, &reference_backend, (DeviceOptions){0}, test_error);
    const char *exempt = products[_i].exempt;
    device_set_precision(device, (Precision){products[_i].dtype, {&exempt, exempt != NULL}});
    Graph *graph = graph_new(test_arena);
    Store *store = store_new(test_arena, 0);
    Variable *x = store_add(
        store, (Variable){"x", DTYPE_F32, SHAPE(1, 4097), .init = init_constant(1 + 0x1p-12)});
    Variable *w =
        store_add(store, (Variable){"w", DTYPE_F32, SHAPE(1, 4097), .init = init_constant(1)});
    graph_enter(graph, (Place){"block.linear", .phase = products[_i].phase});
    Array y = run(device, k_linear(k_read(graph, x), k_read(graph, w), NULL));
    ck_assert_double_eq_tol(array_get(y, 0), products[_i].result, 0.01);
}

static Device *in_bfloat16(const char **exempt) {
    Device *device = device_open(test_arena, &reference_backend, (DeviceOptions){0}, test_error);
    device_set_precision(device, (Precision){DTYPE_BF16, {exempt, exempt != NULL}});
    return device;
}

static Tensor pixel(Graph *graph, double value) {
    Variable variable = {"x", DTYPE_F32, SHAPE(1, 1, 1, 1), .init = init_constant(value)};
    return k_read(graph, store_add(store_new(test_arena, 0), variable));
}

static Tensor convolved(Tensor x) {
    graph_enter(x->graph, (Place){"conv"});
    return k_conv2d(x, pixel(x->graph, 1), NULL, (Convolution){0});
}

// Near 1000, bfloat16 has only the multiples of 4.
TEST(the_gradient_of_earlier_micro_batches_is_not_rounded) {
    Graph *graph = graph_new(test_arena);
    Tensor x = pixel(graph, 1), total = pixel(graph, 1001), first = convolved(x);
    k_add_gradients(k_sum_all(k_add(first, convolved(x))), &x, 1, &total);
    ck_assert_double_eq(array_get(run(in_bfloat16(NULL), total), 0), 1003);
}

TEST(a_float32_layer_adds_to_a_convolution_without_rounding) {
    Graph *graph = graph_new(test_arena);
    Tensor y = convolved(pixel(graph, 1));
    graph_enter(graph, (Place){"exact"});
    y = k_mul_scalar(k_add(y, pixel(graph, 1001)), 2);
    ck_assert_double_eq(array_get(run(in_bfloat16(&(const char *){"exact"}), y), 0), 2004);
}
