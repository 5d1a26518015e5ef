// Runs op cases and compares their results.
#include "tests/backends/op_cases.h"

#include "backends/cpu/cpu.h"
#include "backends/cpu/kernel.h"
#include "backends/reference/reference.h"
#include "core/base/random.h"
#include "core/graph/autodiff.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>

static void fill_whole_numbers(const Init *init, uint64_t key, Array array) {
    for (int64_t i = 0; i < shape_count(array.shape); i++)
        array_set(array, i, floor(init->a + (init->b + 1 - init->a) * random_uniform(key, i)));
}

static void fill_halves(const Init *init, uint64_t key, Array array) {
    for (int64_t i = 0; i < shape_count(array.shape); i++)
        array_set(array, i, 0.1 * random_normal(key, i));
}

static Variable *add_input(Store *store, int index, CaseInput input) {
    Variable variable = {str_format(test_arena, "x%d", index), DTYPE_F32, input.shape,
                         .init = init_normal(0, 1), .is_filter = input.kind == FILTER};
    const int64_t *dims = input.shape.dims;
    if (input.kind == CHANNELS_LAST) variable.shape = SHAPE(dims[0], dims[2], dims[3], dims[1]);
    if (input.kind == POSITIVE) variable.init = init_uniform(0.3, 3);
    if (input.kind == HALVES)
        variable = (Variable){variable.name, DTYPE_BF16, input.shape, .init = {fill_halves}};
    if (input.kind == INDICES || input.kind == PIXELS) {
        variable.dtype = input.kind == INDICES ? DTYPE_I32 : DTYPE_U8;
        variable.init = (Init){fill_whole_numbers, -1, input.kind == INDICES ? input.limit : 255};
    }
    return store_add(store, variable);
}

static void add_gradients(Trial *trial, Store *store, Tensor y) {
    Tensor sources[MOST_INPUTS], gradients[MOST_INPUTS];
    int owners[MOST_INPUTS], count = 0;
    for (int i = 0; i < MOST_INPUTS; i++) {
        if (!trial->inputs[i] || trial->inputs[i]->dtype != DTYPE_F32) continue;
        owners[count] = i;
        sources[count++] = k_read(y->graph, trial->inputs[i]);
    }
    k_gradients(k_mul(k_float(y), k_read(y->graph, trial->weights)), sources, count, gradients);
    for (int i = 0; i < count; i++) {
        if (!gradients[i]) continue;
        const char *name = str_format(test_arena, "gradient %d", owners[i]);
        trial->gradients[owners[i]] = store_add_like(store, name, trial->inputs[owners[i]]);
        k_write(trial->gradients[owners[i]], gradients[i]);
    }
}

Trial trial_new(const OpCase *op_case, Device *device, bool with_gradients) {
    ASSERT_OK(device);
    Trial trial = {device};
    Store *store = store_new(test_arena, str_hash(op_case->name));
    Graph *graph = graph_new(test_arena);
    Tensor x[MOST_INPUTS] = {0};
    for (int i = 0; i < MOST_INPUTS; i++) {
        if (op_case->inputs[i].kind == ABSENT) continue;
        trial.inputs[i] = add_input(store, i, op_case->inputs[i]);
        x[i] = k_read(graph, trial.inputs[i]);
        if (op_case->inputs[i].kind == CHANNELS_LAST) x[i] = k_permute(x[i], AXES(0, 3, 1, 2));
    }
    Place outer = graph_enter(graph, (Place){.phase = PHASE_MODEL, .path = "layer"});
    Tensor y = op_case->build(op_case, x);
    graph_enter(graph, outer);
    trial.output = k_output(store, "output", y);
    trial.weights =
        store_add(store, (Variable){"weights", DTYPE_F32, y->shape, .init = init_normal(0, 1)});
    if (with_gradients) add_gradients(&trial, store, y);
    trial.plan = plan_compile(test_arena, device, graph, test_error);
    ck_assert_msg(trial.plan, "%s: %s", op_case->name, test_error->message);
    ASSERT_OK(plan_run(trial.plan, test_error));
    return trial;
}

Array trial_fetch(const Trial *trial, Variable *variable) {
    Array array;
    ASSERT_OK(device_fetch(trial->device, test_arena, variable, &array, test_error));
    return array;
}

void assert_close(Array got, Array want, const char *what) {
    ck_assert_msg(shape_equal(got.shape, want.shape), "%s has another shape", what);
    int64_t count = shape_count(want.shape);
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(array_get(want, i))) squares += pow(array_get(want, i), 2);
    double typical = sqrt(squares / (double)count);
    for (int64_t i = 0; i < count; i++) {
        double a = array_get(got, i), b = array_get(want, i);
        if (a == b || (isnan(a) && isnan(b)) ||
            (isfinite(b) && fabs(a - b) <= 2e-5 * (typical + fabs(b)) + 1e-6))
            continue;
        ck_abort_msg("%s: element %lld is %.9g, not %.9g", what, (long long)i, a, b);
    }
}

// A sum that ends a little higher may round to the next half value, so single elements tell little.
static void assert_near_in_norm(Array got, Array want, double tolerance, const char *what) {
    double errors = 0, squares = 0;
    for (int64_t i = 0; i < shape_count(want.shape); i++) {
        double a = array_get(got, i), b = array_get(want, i);
        if (a != b && !(isnan(a) && isnan(b))) errors += (a - b) * (a - b);
        if (isfinite(b)) squares += b * b;
    }
    ck_assert_msg(sqrt(errors) <= tolerance * sqrt(squares) + 1e-5, "%s is off by %g of its norm",
                  what, sqrt(errors / squares));
}

void assert_device_matches(const OpCase *op_case, const Trial *want, Device *device, int runs) {
    Trial got = trial_new(op_case, device, true);
    for (int run = 1; run < runs; run++)
        ASSERT_OK(plan_run(got.plan, test_error));
    DType dtype = device_dtype(device);
    for (int i = -1; i < MOST_INPUTS; i++) {
        Variable *mine = i < 0 ? got.output : got.gradients[i];
        if (!mine) continue;
        Array ours = trial_fetch(&got, mine),
              theirs = trial_fetch(want, i < 0 ? want->output : want->gradients[i]);
        const char *what = str_format(test_arena, "%s, %s in %s on %s", op_case->name, mine->name,
                                      dtype_name(dtype), device_description(device));
        if (dtype == DTYPE_F32)
            assert_close(ours, theirs, what);
        else
            assert_near_in_norm(ours, theirs, dtype == DTYPE_BF16 ? 0x1p-5 : 0x1p-8, what);
    }
}

// A second run catches a kernel that counts on fresh, zeroed memory.
static void assert_matches(const OpCase *op_case, const Trial *want, const Backend *backend,
                           int threads) {
    Arena *arena = arena_new();
    Device *device = device_open(arena, backend, (DeviceOptions){threads}, test_error);
    assert_device_matches(op_case, want, device, backend == &reference_backend ? 1 : 2);
    arena_free(arena);
}

DEFINE_ISA(avx512_geometry, NULL, INT64_MAX);

static bool open_avx512_geometry(Arena *arena, DeviceOptions options, OpenedBackend *opened,
                                 Error *error) {
    return cpu_open_with(&isa_avx512_geometry, arena, options, opened, error);
}

static bool open_cramped(Arena *arena, DeviceOptions options, OpenedBackend *opened, Error *error) {
    if (!cpu_backend.open(arena, options, opened, error)) return false;
    ((Cpu *)opened->self)->cache_bytes = 8 << 10;
    opened->cache_bytes = 32;
    return true;
}

static void cut_finely(void *self, const Instruction *instruction, RowCut *cut) {
    cpu_backend.cut(self, instruction, cut);
    cut->least_rows = 1;
}

Backend cramped_cpu(void) {
    Backend cramped = cpu_backend;
    cramped.open = open_cramped;
    cramped.cut = cut_finely;
    return cramped;
}

void assert_back_ends_agree(const OpCase *op_case) {
    DeviceOptions plain = {.skipped_passes = PASS_SIMPLIFY | PASS_FUSE | PASS_REUSE_MEMORY};
    Trial want =
        trial_new(op_case, device_open(test_arena, &reference_backend, plain, test_error), true);
    assert_matches(op_case, &want, &reference_backend, 1);
    Backend wide = cpu_backend;
    wide.open = open_avx512_geometry;
    Backend cramped = cramped_cpu();
    StringList isas = cpu_instruction_sets(test_arena);
#ifdef __SANITIZE_ADDRESS__
    static const int thread_counts[] = {7}; // the most edges for a third of the time
#else
    static const int thread_counts[] = {1, 2, 7};
#endif
    for (int t = 0; t < COUNT_OF(thread_counts); t++) {
        assert_matches(op_case, &want, &wide, thread_counts[t]);
        for (int i = 0; i < isas.count; i++) {
            setenv("KILN_ISA", isas.items[i], 1);
            assert_matches(op_case, &want, &cpu_backend, thread_counts[t]);
        }
        unsetenv("KILN_ISA");
        assert_matches(op_case, &want, &cramped, thread_counts[t]);
    }
}
