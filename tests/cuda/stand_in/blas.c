// cuBLASLt, as plain loops over column-major matrices. It holds each call to what the heuristic was
// told.
#include "tests/cuda/stand_in/stand_in.h"

#include <stdlib.h>

enum { WORKSPACE_BYTES = 1 << 10, BEST_ALIGNMENT = 256 };

typedef struct {
    DType dtype;
    int64_t rows, columns, leading, batch_stride;
    int32_t count;
} Layout;

typedef struct {
    cublasComputeType_t compute;
    int32_t operations[2];
    uint32_t epilogue;
    const void *bias;
} Description;

// It also serves as the algorithm.
typedef struct {
    uint64_t workspace;
    uint32_t schemes, alignments[4], bias_alignment;
} Preference;

static cublasStatus_t set(void *member, size_t member_size, const void *value, size_t size) {
    REQUIRE(size == member_size, "an attribute of %zu bytes is given %zu", member_size, size);
    memcpy(member, value, size);
    return CUBLAS_STATUS_SUCCESS;
}

#define SET(member) set(&(member), sizeof(member), value, size)

static cublasStatus_t make(void *handle, const void *first, size_t size) {
    *(void **)handle = memcpy(malloc(size), first, size);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy(void *object) {
    free(object);
    return CUBLAS_STATUS_SUCCESS;
}

size_t cublasLtGetVersion(void) {
    return CUBLAS_VERSION;
}

const char *cublasLtGetStatusString(cublasStatus_t status) {
    return "the stand-in says no";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    return make(handle, "", 1);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
    return destroy(handle);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *description,
                                        cublasComputeType_t compute, cudaDataType_t scale) {
    REQUIRE(scale == CUDA_R_32F &&
                (compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_FAST_TF32),
            "sums are not in float32");
    return make(description, &(Description){compute, .epilogue = CUBLASLT_EPILOGUE_DEFAULT},
                sizeof(Description));
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t description) {
    return destroy(description);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t description,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void *value, size_t size) {
    Description *self = (Description *)description;
    switch (name) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return SET(self->operations[0]);
    case CUBLASLT_MATMUL_DESC_TRANSB: return SET(self->operations[1]);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return SET(self->epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return SET(self->bias);
    default: violation("it lacks the matmul attribute %d", name);
    }
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
    REQUIRE(leading >= (int64_t)rows, "a leading dimension is less than the rows");
    DType dtype = type == CUDA_R_16BF ? DTYPE_BF16 : type == CUDA_R_16F ? DTYPE_F16 : DTYPE_F32;
    return make(layout, &(Layout){dtype, (int64_t)rows, (int64_t)columns, leading, 0, 1},
                sizeof(Layout));
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
    return destroy(layout);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void *value, size_t size) {
    Layout *self = (Layout *)layout;
    switch (name) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return SET(self->count);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return SET(self->batch_stride);
    default: violation("it lacks the layout attribute %d", name);
    }
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
    Preference usual = {0,
                        CUBLASLT_REDUCTION_SCHEME_MASK,
                        {BEST_ALIGNMENT, BEST_ALIGNMENT, BEST_ALIGNMENT, BEST_ALIGNMENT}};
    return make(preference, &usual, sizeof usual);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
    return destroy(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void *value, size_t size) {
    Preference *self = (Preference *)preference;
    switch (name) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return SET(self->workspace);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return SET(self->schemes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return SET(self->alignments[0]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return SET(self->alignments[1]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return SET(self->alignments[2]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return SET(self->alignments[3]);
    default: violation("it lacks the preference %d", name);
    }
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t description,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int *count) {
    const Description *self = (Description *)description;
    Preference chosen = *(Preference *)preference;
    REQUIRE(chosen.schemes == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE,
            "partial sums may be rounded");
    uintptr_t bias = (uintptr_t)self->bias | BEST_ALIGNMENT;
    chosen.bias_alignment = (uint32_t)(bias & -bias);
    *count = !option("no_algorithm") &&
             !(option("no_epilogue") && self->epilogue != CUBLASLT_EPILOGUE_DEFAULT);
    if (!*count) return CUBLAS_STATUS_NOT_SUPPORTED;
    results[0] =
        (cublasLtMatmulHeuristicResult_t){.workspaceSize = chosen.workspace ? WORKSPACE_BYTES : 0};
    memcpy(&results[0].algo, &chosen, sizeof chosen);
    return CUBLAS_STATUS_SUCCESS;
}

typedef struct {
    View a, b, d, bias; // [batch, rows, columns], after their operations
    bool is_tf32;
    void *workspace;
} Product;

static void multiply(void *arguments) {
    const Product *self = arguments;
    if (option("dry")) return;
    Arena *arena = arena_new();
    memset(reach(self->workspace, WORKSPACE_BYTES), 0xff, WORKSPACE_BYTES);
    View a = floats_from(arena, self->a), b = floats_from(arena, self->b);
    View d = floats_from(arena, self->d), bias = floats_from(arena, self->bias);
    if (self->is_tf32) floats_to_tf32(&a);
    if (self->is_tf32) floats_to_tf32(&b);
    FOR_INDEX(index, d.shape) {
        const float *row =
            (float *)a.data + index.at[0] * a.strides[0] + index.at[1] * a.strides[1];
        const float *column =
            (float *)b.data + index.at[0] * b.strides[0] + index.at[2] * b.strides[2];
        double sum = ((float *)bias.data)[index.at[1]];
        for (int64_t k = 0; k < a.shape.dims[2]; k++)
            sum += (double)row[k * a.strides[2]] * column[k * b.strides[1]];
        view_set(&d, index, sum);
    }
    floats_to(self->d, &d);
    arena_free(arena);
}

static View view_of(const void *data, cublasLtMatrixLayout_t layout, int32_t operation,
                    uint32_t alignment) {
    const Layout *self = (Layout *)layout;
    REQUIRE((uintptr_t)data % alignment == 0,
            "a matrix is less aligned than the heuristic was told");
    View view = {(void *)data,
                 self->dtype,
                 SHAPE(self->count, self->rows, self->columns),
                 {self->batch_stride, 1, self->leading}};
    if (operation == CUBLAS_OP_N) return view;
    return (View){view.data,
                  view.dtype,
                  SHAPE(self->count, self->columns, self->rows),
                  {self->batch_stride, self->leading, 1}};
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t description,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
    const Description *self = (Description *)description;
    Preference told;
    memcpy(&told, algorithm, sizeof told);
    Product product = {view_of(a, a_layout, self->operations[0], told.alignments[0]),
                       view_of(b, b_layout, self->operations[1], told.alignments[1]),
                       view_of(d, d_layout, CUBLAS_OP_N, told.alignments[3]),
                       .is_tf32 = self->compute == CUBLAS_COMPUTE_32F_FAST_TF32, workspace};
    const int64_t *left = product.a.shape.dims, *right = product.b.shape.dims;
    bool has_bias = self->epilogue == CUBLASLT_EPILOGUE_BIAS;
    product.bias =
        (View){has_bias ? (void *)self->bias : NULL, product.d.dtype, SHAPE(left[1]), {1}};
    REQUIRE(left[0] == right[0] && left[2] == right[1] &&
                shape_equal(product.d.shape, SHAPE(left[0], left[1], right[2])),
            "the matrices do not fit");
    REQUIRE(product.a.dtype == product.b.dtype &&
                (product.a.dtype == product.d.dtype || product.d.dtype == DTYPE_F32),
            "the matrices differ in type");
    REQUIRE(!product.is_tf32 || product.a.dtype == DTYPE_F32, "TF32 is for float32");
    REQUIRE(*(const float *)alpha == 1 && *(const float *)beta == 0 && c == d,
            "it lacks other factors");
    REQUIRE((uintptr_t)product.bias.data % told.bias_alignment == 0,
            "the bias is less aligned than the heuristic was told");
    REQUIRE((uintptr_t)workspace % BEST_ALIGNMENT == 0 && workspace_bytes >= told.workspace,
            "the workspace does not fit");
    count_up(COUNT_LAUNCHES, 1);
    enqueue(stream, multiply, &product, sizeof product);
    return CUBLAS_STATUS_SUCCESS;
}
