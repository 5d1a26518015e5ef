// Orthogonal first weights (Saxe et al. 2014), distributed as those of torch.nn.init.orthogonal_.
#include "core/base/random.h"
#include "core/nn/nn.h"

// Several sums, so that each addition need not wait for the one before.
static double dot(const double *a, const double *b, int64_t length) {
    double sums[4] = {0};
    for (int64_t i = 0; i < length; i += 4)
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

// Gram-Schmidt on normal vectors: the weight's rows, or its columns if those are fewer.
static void fill(const Init *init, uint64_t key, Array weight) {
    int64_t rows = weight.shape.dims[0], columns = shape_count(weight.shape) / rows;
    int64_t count = min_i64(rows, columns), length = max_i64(rows, columns);
    int64_t padded = round_up(length, 4);
    Arena *arena = arena_new();
    double *basis = NEW_ARRAY(arena, double, padded *count);
    for (int64_t n = 0; n < count; n++) {
        double *vector = basis + n * padded;
        for (int64_t i = 0; i < length; i++)
            vector[i] = random_normal(key, (uint64_t)(n * length + i));
        for (const double *other = basis; other < vector; other += padded) {
            double shared = dot(vector, other, padded);
            for (int64_t i = 0; i < length; i++)
                vector[i] -= shared * other[i];
        }
        double norm = sqrt(dot(vector, vector, padded));
        for (int64_t i = 0; i < length; i++) {
            vector[i] /= norm;
            array_set(weight, rows <= columns ? n * columns + i : i * columns + n,
                      init->a * vector[i]);
        }
    }
    arena_free(arena);
}

void nn_start_orthogonal(Scope scope, Init *weight, Init *bias) {
    if (!scope.build->starts_orthogonal) return;
    if (!weight->fill) *weight = (Init){fill, M_SQRT2};
    if (!bias->fill) *bias = init_constant(0);
}

void nn_set_head_gain(Build *build, double gain) {
    if (!build->head_path) return;
    Variable *weight =
        store_find(build->store, child((Scope){build, build->head_path}, "weight").path);
    if (weight && weight->init.fill == fill) weight->init.a = gain;
}
