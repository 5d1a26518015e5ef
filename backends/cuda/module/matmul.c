// Matrix products on cuBLASLt. That is column-major, so D = A B is asked for as D^T = B^T A^T,
// which moves nothing.
#include "backends/cuda/module/routine.h"
#include "core/base/log.h"

enum { A, B, BIAS, D };

// Up to this many rows, reading the weights is all the work, and a map does that as fast.
enum { FEW_ROWS = 8 };

// A batch of matrices, as cuBLASLt sees them.
typedef struct {
    cublasOperation_t operation;
    int64_t rows, columns, leading, batch_stride; // as stored
    uint32_t alignment;
} Matrices;

typedef struct {
    cublasLtMatmulDesc_t description;
    cublasLtMatrixLayout_t layouts[3]; // B, A and D
    cublasLtMatmulAlgo_t algorithm;
    bool has_bias, is_refused;
} Product;

// False unless the matrices are evenly spaced, and each is dense along one of its axes.
static bool as_matrices(Operand operand, Matrices *matrices) {
    const View *view = &operand.view;
    int rank = view->shape.rank;
    int64_t height = view->shape.dims[rank - 2], width = view->shape.dims[rank - 1];
    int64_t down = view->strides[rank - 2], across = view->strides[rank - 1];
    if ((across == 1 || width == 1) && (down >= width || height == 1))
        *matrices = (Matrices){CUBLAS_OP_N, width, height, height == 1 ? width : down};
    else if ((down == 1 || height == 1) && (across >= height || width == 1))
        *matrices = (Matrices){CUBLAS_OP_T, height, width, width == 1 ? height : across};
    else
        return false;
    int64_t count = 1;
    for (int axis = rank - 3; axis >= 0; count *= view->shape.dims[axis--]) {
        if (view->shape.dims[axis] == 1) continue;
        if (count == 1) matrices->batch_stride = view->strides[axis];
        if (view->strides[axis] != matrices->batch_stride * count) return false;
    }
    matrices->alignment = (uint32_t)operand.alignment;
    while (matrices->batch_stride * dtype_size(view->dtype) % matrices->alignment)
        matrices->alignment /= 2;
    return true;
}

static cudaDataType_t library_type(DType dtype) {
    return dtype == DTYPE_BF16 ? CUDA_R_16BF : dtype == DTYPE_F16 ? CUDA_R_16F : CUDA_R_32F;
}

static void destroy_product(void *self) {
    const Product *product = self;
    for (int i = 0; i < COUNT_OF(product->layouts); i++)
        if (product->layouts[i]) api.cublasLtMatrixLayoutDestroy(product->layouts[i]);
    if (product->description) api.cublasLtMatmulDescDestroy(product->description);
}

#define SET(error, kind, object, name, value) \
    BLAS(error, cublasLt##kind##SetAttribute, object, CUBLASLT_##name, &(value), sizeof(value))

static bool lay_out(cublasLtMatrixLayout_t *layout, const View *view, Matrices matrices,
                    Error *error) {
    const int64_t *last = view->shape.dims + view->shape.rank - 1;
    int32_t count = (int32_t)(shape_count(view->shape) / (last[0] * last[-1]));
    return BLAS(error, cublasLtMatrixLayoutCreate, layout, library_type(view->dtype),
                (uint64_t)matrices.rows, (uint64_t)matrices.columns, matrices.leading) &&
           SET(error, MatrixLayout, *layout, MATRIX_LAYOUT_BATCH_COUNT, count) &&
           SET(error, MatrixLayout, *layout, MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
               matrices.batch_stride);
}

// The heuristic reads the bias's alignment from its address. Partial sums stay in float32.
static bool choose_algorithm(const Gpu *gpu, Product *product, const Matrices *matrices,
                             int bias_alignment, Error *error) {
    uintptr_t bias = (uintptr_t)bias_alignment;
    uint64_t workspace = BLAS_WORKSPACE_BYTES;
    uint32_t epilogue = CUBLASLT_EPILOGUE_BIAS, schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    if (product->has_bias &&
        (!SET(error, MatmulDesc, product->description, MATMUL_DESC_EPILOGUE, epilogue) ||
         !SET(error, MatmulDesc, product->description, MATMUL_DESC_BIAS_POINTER, bias)))
        return false;
    cublasLtMatmulPreference_t wishes;
    if (!BLAS(error, cublasLtMatmulPreferenceCreate, &wishes)) return false;
    SET(error, MatmulPreference, wishes, MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace);
    SET(error, MatmulPreference, wishes, MATMUL_PREF_REDUCTION_SCHEME_MASK, schemes);
    SET(error, MatmulPreference, wishes, MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, matrices[0].alignment);
    SET(error, MatmulPreference, wishes, MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, matrices[1].alignment);
    SET(error, MatmulPreference, wishes, MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, matrices[2].alignment);
    SET(error, MatmulPreference, wishes, MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, matrices[2].alignment);
    cublasLtMatmulHeuristicResult_t best = {0};
    const cublasLtMatrixLayout_t *layouts = product->layouts;
    int found = 0;
    BLAS(error, cublasLtMatmulAlgoGetHeuristic, gpu->blas, product->description, layouts[0],
         layouts[1], layouts[2], layouts[2], wishes, 1, &best, &found);
    api.cublasLtMatmulPreferenceDestroy(wishes);
    product->algorithm = best.algo;
    return found && !failed(error);
}

// `operands` are B, A and D, and then the bias if there is one.
static bool plan_product(const Gpu *gpu, Product *product, OperandList operands, Error *error) {
    Matrices matrices[3];
    for (int i = 0; i < COUNT_OF(matrices); i++)
        if (!as_matrices(operands.items[i], &matrices[i]) ||
            !lay_out(&product->layouts[i], &operands.items[i].view, matrices[i], error))
            return false;
    bool may_round = gpu->options.tf32 && operands.items[0].view.dtype == DTYPE_F32;
    product->has_bias = operands.count > COUNT_OF(matrices);
    return BLAS(error, cublasLtMatmulDescCreate, &product->description,
                may_round ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F) &&
           SET(error, MatmulDesc, product->description, MATMUL_DESC_TRANSA,
               matrices[0].operation) &&
           SET(error, MatmulDesc, product->description, MATMUL_DESC_TRANSB,
               matrices[1].operation) &&
           choose_algorithm(gpu, product, matrices, operands.items[operands.count - 1].alignment,
                            error);
}

static bool launch_product(Gpu *gpu, const void *work, void **addresses, Error *error) {
    static const float one = 1, zero = 0;
    const Product *product = work;
    const cublasLtMatrixLayout_t *layouts = product->layouts;
    return (!product->has_bias ||
            SET(error, MatmulDesc, product->description, MATMUL_DESC_BIAS_POINTER, addresses[3])) &&
           BLAS(error, cublasLtMatmul, gpu->blas, product->description, &one, addresses[0],
                layouts[0], addresses[1], layouts[1], &zero, addresses[2], layouts[2], addresses[2],
                layouts[2], &product->algorithm, gpu->blas_workspace, BLAS_WORKSPACE_BYTES,
                gpu->stream);
}

// False if cuBLASLt has no algorithm for it.
static bool add_product(Routine *routine, OperandList operands) {
    Gpu *gpu = routine->gpu;
    Text key = {.arena = routine->scratch};
    text_append(&key, "product");
    for (int i = 0; i < operands.count; i++)
        describe_operand(&key, operands.items[i]);
    Product *product = gpu_recall(gpu, key.data);
    if (!product) {
        product = gpu_keep(gpu, key.data, NEW(gpu->arena, Product));
        arena_defer(gpu->arena, destroy_product, product);
        product->is_refused = !plan_product(gpu, product, operands, NEW(routine->scratch, Error));
    }
    if (!product->is_refused) routine_add(routine, launch_product, product, operands);
    return !product->is_refused;
}

// The sum of a[..., m, k] b[..., k, n], as a map over [..., m, n, k].
static void add_product_as_map(Routine *routine, Operand a, Operand b, Operand d) {
    int k = d.view.shape.rank, n = k - 1, m = k - 2;
    Shape shape = d.view.shape;
    shape.dims[shape.rank++] = a.view.shape.dims[n];
    a.view.strides[k] = a.view.strides[n];
    b.view.strides[k] = b.view.strides[m];
    a.view.strides[n] = b.view.strides[m] = d.view.strides[k] = 0;
    a.view.shape = b.view.shape = d.view.shape = shape;
    int64_t leader[MAX_RANK];
    strides_dense(shape, NULL, leader);
    if (b.view.strides[n] == 1) {
        leader[n] = 1;
        leader[k] = shape.dims[n];
    }
    MapStep steps[] = {{&op_read, .arguments = {0}},
                       {&op_read, .arguments = {1}},
                       {&op_mul, 2, {0, 1}},
                       {&op_sum, 1, {2}}};
    MapProgram program = {{steps, COUNT_OF(steps)}, {&(int){COUNT_OF(steps) - 1}, 1}};
    add_loose_map(routine, &program, OPERANDS(a, b, d), leader);
}

static void add_bias(Routine *routine, Operand to, Operand from, Operand bias) {
    MapStep steps[] = {
        {&op_read, .arguments = {0}}, {&op_read, .arguments = {1}}, {&op_add, 2, {0, 1}}};
    MapProgram program = {{steps, COUNT_OF(steps)}, {&(int){COUNT_OF(steps) - 1}, 1}};
    bias.view = view_broadcast(bias.view, to.view.shape);
    add_loose_map(routine, &program, OPERANDS(from, bias, to), to.view.strides);
}

// The operand, or a copy that cuBLASLt can take.
static Operand usable(Routine *routine, Operand x, DType dtype) {
    return x.view.dtype == dtype && as_matrices(x, &(Matrices){0})
               ? x
               : routine_copy(routine, x, dtype, NULL);
}

bool lower_matmul(Routine *routine) {
    Operand a = routine_operand(routine, A), b = routine_operand(routine, B);
    Operand bias = routine_operand(routine, BIAS), d = routine_operand(routine, D);
    Shape shape = d.view.shape;
    bool has_bias = routine->instruction->locations[BIAS].buffer;
    bool is_reading = b.view.dtype != a.view.dtype && shape.dims[shape.rank - 2] <= FEW_ROWS;
    if (!is_reading) {
        a = usable(routine, a, a.view.dtype);
        b = usable(routine, b, a.view.dtype);
        if (has_bias && add_product(routine, OPERANDS(b, a, d, bias))) return true;
        if (add_product(routine, OPERANDS(b, a, d))) {
            if (has_bias) add_bias(routine, d, d, bias);
            return true;
        }
        if (gpu_is_news(routine->gpu, "refused product"))
            log_warning(
                "cuBLASLt refuses the product of %s and %s, so a slower kernel of kiln's runs",
                shape_text(a.view.shape).text, shape_text(b.view.shape).text);
    }
    routine->is_on_host = shape.rank == MAX_RANK; // the map needs one more axis
    if (routine->is_on_host) return true;
    Operand sums = has_bias ? routine_scratch(routine, DTYPE_F32, shape, NULL) : d;
    add_product_as_map(routine, a, b, sums);
    if (has_bias) add_bias(routine, d, sums, bias);
    return true;
}
