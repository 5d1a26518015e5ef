// Matrix products: on the micro-kernel, or on OpenBLAS where the processor has no tuned build.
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

static void blas_part(void *context, int part, int parts) {
    const View *views = ((const Kernel *)context)->instruction->views;
    Range rows = share_of(views[C].shape.dims[0], part, parts);
    int columns = (int)views[C].shape.dims[1];
    float *c = (float *)views[C].data + rows.first * columns;
    for (int64_t row = 0; row < rows.end - rows.first; row++) {
        if (views[BIAS].data)
            memcpy(c + row * columns, views[BIAS].data, (size_t)columns * sizeof *c);
        else
            memset(c + row * columns, 0, (size_t)columns * sizeof *c);
    }
    BlasMatrix a, b;
    as_blas_matrix(&views[A], &a);
    as_blas_matrix(&views[B], &b);
    a.data += rows.first * views[A].strides[0];
    blas_multiply_add((int)(rows.end - rows.first), columns, (int)views[A].shape.dims[1], a, b, c,
                      columns);
}

static int64_t product_count(const View *views) {
    return shape_count(views[C].shape) * views[A].shape.dims[1];
}

static void run_blas(Kernel *kernel) {
    const View *views = kernel->instruction->views;
    pool_run(kernel->cpu->pool,
             parts_for(kernel->cpu, views[C].shape.dims[0], product_count(views) / 16), blas_part,
             kernel);
}

static bool prefers_blas(const Cpu *cpu, const View *views) {
    BlasMatrix matrix;
    return !cpu->isa->tuned && as_blas_matrix(&views[A], &matrix) &&
           as_blas_matrix(&views[B], &matrix) && as_blas_matrix(&views[C], &matrix) &&
           product_count(views) >= INT64_C(32) * 32 * 32 && blas_available();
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
