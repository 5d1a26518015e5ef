// OpenBLAS, loaded on first use and kept to one thread, since the pool owns the cores.
#pragma once

#include "core/base/common.h"

// A row-major matrix, or the transpose of one.
typedef struct {
    const float *data;
    bool transposed;
    int stride;
} BlasMatrix;

// False if it is not installed, or has no kernels of its own for this processor.
bool blas_available(void);
// c = a * b, or c += a * b, where c is [rows, columns]. Any thread may call it.
void blas_multiply(int rows, int columns, int depth, BlasMatrix a, BlasMatrix b, bool accumulate,
                   float *c, int c_stride);
