// Matrix products: on the micro-kernel, or on OpenBLAS for the shapes where that is faster.
#include "backends/cpu/blas.h"
#include "backends/cpu/kernels/contraction.h"

#include <limits.h>

enum { A, B, BIAS, C };

typedef struct {
    Kernel kernel;
    ContractionPlan *plan;
} Matmul;

static void run_matmul(Kernel *kernel) {
    const View *views = kernel->instruction->views;
    contraction_run(((Matmul *)kernel)->plan, views[A].data, views[B].data, views[BIAS].data,
                    views[C].data, scratch_at(kernel, 0));
}

// False if BLAS cannot describe the view.
static bool as_blas_matrix(const View *view, BlasMatrix *matrix) {
    bool transposed = view->strides[1] != 1;
    int64_t stride = view->strides[transposed];
    *matrix = (BlasMatrix){view->data, transposed, (int)stride};
    return view->shape.rank == 2 && view_span(view) < INT_MAX && view->strides[!transposed] == 1 &&
           stride >= view->shape.dims[!transposed];
}

// Each part packs the whole of one operand, so the parts share out the longer side of C.
static int shared_axis(const View *views) {
    return views[C].shape.dims[1] > views[C].shape.dims[0];
}

static void blas_part(void *context, int part, int parts) {
    const View *views = ((const Kernel *)context)->instruction->views;
    const int64_t *sizes = views[C].shape.dims;
    Range box[] = {{0, sizes[0]}, {0, sizes[1]}};
    box[shared_axis(views)] = share_of(sizes[shared_axis(views)], part, parts);
    int rows = (int)(box[0].end - box[0].first), columns = (int)(box[1].end - box[1].first);
    const float *bias = views[BIAS].data;
    float *c = (float *)views[C].data + box[0].first * sizes[1] + box[1].first;
    for (int64_t row = 0; bias && row < rows; row++)
        memcpy(c + row * sizes[1], bias + box[1].first, (size_t)columns * sizeof *c);
    BlasMatrix a, b;
    as_blas_matrix(&views[A], &a);
    as_blas_matrix(&views[B], &b);
    a.data += box[0].first * views[A].strides[0];
    b.data += box[1].first * views[B].strides[1];
    blas_multiply(rows, columns, (int)views[A].shape.dims[1], a, b, bias != NULL, c, (int)sizes[1]);
}

static int blas_parts(const Cpu *cpu, const View *views) {
    int64_t products = shape_count(views[C].shape) * views[A].shape.dims[1];
    int parts = parts_for(cpu, views[C].shape.dims[shared_axis(views)], products / 16);
    return (int)min_i64(parts, cpu->threads);
}

static void run_blas(Kernel *kernel) {
    pool_run(kernel->cpu->pool, blas_parts(kernel->cpu, kernel->instruction->views), blas_part,
             kernel);
}

// With many threads the shares get thin, and the contraction's boxes are the better cut.
static bool prefers_blas(const Cpu *cpu, const View *views) {
    enum { THINNEST_SHARE = 32 };
    BlasMatrix matrix;
    return shape_count(views[B].shape) >= cpu->isa->blas_from &&
           as_blas_matrix(&views[A], &matrix) && as_blas_matrix(&views[B], &matrix) &&
           as_blas_matrix(&views[C], &matrix) &&
           views[C].shape.dims[shared_axis(views)] / blas_parts(cpu, views) >= THINNEST_SHARE &&
           blas_available();
}

Kernel *prepare_matmul(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    const View *views = instruction->views;
    Matmul *matmul = NEW(arena, Matmul);
    matmul->kernel = (Kernel){prefers_blas(cpu, views) ? run_blas : run_matmul, cpu, instruction};
    if (matmul->kernel.run == run_blas) return &matmul->kernel;

    const int64_t *a = views[A].strides, *b = views[B].strides, *c = views[C].strides;
    const int64_t *sizes = views[C].shape.dims;
    int last = views[C].shape.rank - 1;
    Contraction product = {.columns = sizes[last], .b_column_stride = b[last], .fills_c = true};
    for (int axis = 0; axis < last - 1; axis++)
        extent_add(&product.batch, sizes[axis], a[axis], b[axis], c[axis]);
    extent_add(&product.rows, sizes[last - 1], a[last - 1], 0, c[last - 1]);
    extent_add(&product.depth, views[A].shape.dims[last], a[last], b[last - 1], 0);
    matmul->plan = contraction_plan(cpu, arena, &product);
    reserve_scratch(instruction, contraction_scratch_bytes(matmul->plan));
    return &matmul->kernel;
}
