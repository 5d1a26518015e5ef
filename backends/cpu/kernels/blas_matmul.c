// Matrix products on OpenBLAS, for the shapes and processors where that is faster.
#include "backends/cpu/blas.h"
#include "backends/cpu/kernel.h"

#include <limits.h>

enum { A, B, BIAS, C };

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
    const View *views = ((const Job *)context)->views;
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

static void run_blas(const Job *job) {
    job_share(job, job->kernel->parts, blas_part);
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

static bool adopt(const Cpu *cpu, Arena *arena, Instruction instruction, Schedule *to) {
    if (!prefers_blas(cpu, instruction.views)) return false;
    PUSH(arena, to, instruction);
    return true;
}

static Kernel *prepare(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    return arena_copy(arena,
                      &(Kernel){run_blas, cpu, instruction, blas_parts(cpu, instruction->views)},
                      sizeof(Kernel));
}

const Method blas_method = {adopt, .prepare = prepare};
