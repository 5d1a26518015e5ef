#include "backends/cpu/cpu.h"
#include "core/graph/op_table.h"
#include "tests/support/test.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static const float special[] = {0,    1,       -1,      87,       88.7F,    89,        -86,
                                -104, FLT_MIN, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, NAN};

// Special values, then both signs of sizes from 1e-9 to 1e3.
static Array arguments(void) {
    Array x = array_new(test_arena, DTYPE_F32, SHAPE(20001));
    for (int i = 0; i < x.shape.dims[0]; i++)
        array_set(x, i,
                  i < COUNT_OF(special) ? special[i] : (i % 2 ? 1 : -1) * pow(10, i * 6e-4 - 9));
    return x;
}

static Array apply(const char *isa, Tensor (*build)(const Op *, Tensor), const Op *op, Array x) {
    setenv("KILN_ISA", isa, 1);
    Device *device = device_open(test_arena, &cpu_backend, (DeviceOptions){1}, test_error);
    Graph *graph = graph_new(test_arena);
    Variable *y = k_output(store_new(test_arena, 0), "y", build(op, k_array(graph, x)));
    Plan *plan = plan_compile(test_arena, device, graph, test_error);
    ASSERT_OK(plan && plan_run(plan, test_error) &&
              device_fetch(device, test_arena, y, &x, test_error));
    return x;
}

static Tensor of_one(const Op *op, Tensor x) {
    return K_OP(*op, NULL, x);
}

static const struct {
    const Op *op;
    double relative, absolute;
    double reach; // if not 0, larger finite arguments need only give a value from -1 to 1
} functions[] = {
    {&op_exp, 3e-7, 2e-38},  {&op_log, 4e-7, 0},      {&op_sigmoid, 4e-7, 2e-38},
    {&op_tanh, 6e-7, 0},     {&op_erf, 0, 2e-7},      {&op_sqrt, 1e-7, 0},
    {&op_relu, 0, 0},        {&op_sign, 0, 0},        {&op_floor, 0, 0},
    {&op_sin, 0, 2e-7, 3e4}, {&op_cos, 0, 2e-7, 3e4},
};

TEST_EACH(vector_functions_match_the_c_library_over_their_whole_range, functions) {
    StringList isas = cpu_instruction_sets(test_arena);
    const Op *op = functions[_i].op;
    Array x = arguments();
    for (int isa = 0; isa < isas.count; isa++) {
        Array y = apply(isas.items[isa], of_one, op, x);
        for (int64_t i = 0; i < x.shape.dims[0]; i++) {
            double at = array_get(x, i), got = array_get(y, i), want = (float)op->scalar(&at);
            if (got == want || (isnan(got) && isnan(want))) continue;
            if (functions[_i].reach && fabs(at) > functions[_i].reach && isfinite(at) &&
                !(fabs(got) > 1))
                continue;
            if (isfinite(want) &&
                fabs(got - want) <= functions[_i].relative * fabs(want) + functions[_i].absolute)
                continue;
            ck_abort_msg("%s(%.9g) on %s is %.9g, not %.9g", op->name, at, isas.items[isa], got,
                         want);
        }
    }
}

static Tensor nan_meets_op(const Op *op, Tensor x) {
    Tensor one = k_scalar(x->graph, 1), image = k_reshape(x, SHAPE(1, 1, 1, -1));
    Tensor y = op == &op_max        ? k_max(x, AXES(0))
               : op == &op_max_pool ? k_max_pool2d(image, (Pooling){{1, (int)k_dim(x, 0)}})
               : op == &op_maximum  ? k_maximum(x, one)
                                    : k_minimum(one, x);
    return k_sum_all(y);
}

static const Op *const choosers[] = {&op_max, &op_max_pool, &op_maximum, &op_minimum};

TEST_EACH(ops_that_choose_never_hide_a_nan, choosers) {
    StringList isas = cpu_instruction_sets(test_arena);
    for (int isa = 0; isa < isas.count; isa++) {
        for (int place = 0; place < 71; place += 5) {
            Array x = array_new(test_arena, DTYPE_F32, SHAPE(71));
            array_set(x, place, NAN);
            ck_assert(isnan(array_get(apply(isas.items[isa], nan_meets_op, choosers[_i], x), 0)));
        }
    }
}

static Tensor mean_of_many(const Op *op, Tensor x) {
    return k_mean(k_broadcast(x, SHAPE(3000017, 3)), AXES(0));
}

TEST(a_sum_of_millions_keeps_its_precision) {
    Array mean =
        apply("", mean_of_many, NULL, (Array){DTYPE_F32, SHAPE(3), (float[]){0.1F, 1.7F, 3}});
    ck_assert_double_eq_tol(array_get(mean, 0), 0.1, 1e-6);
}

TEST(an_unknown_instruction_set_is_refused_with_the_known_ones) {
    setenv("KILN_ISA", "avx1024", 1);
    ASSERT_FAILS(device_open(test_arena, &cpu_backend, (DeviceOptions){0}, test_error),
                 ERROR_CONFIG, "baseline");
}
