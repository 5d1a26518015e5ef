// A matrix product whose rows and depth each run over several strided axes. Matmul and the three
// directions of convolution are all of this form:
//
//     C[batch, row, column] = bias[batch, column] + sum of A[batch, row, depth] * B[batch, depth,
//     column]
#pragma once

#include "backends/cpu/kernel.h"

enum { OPERAND_A, OPERAND_B, OPERAND_C };

// Axes that are walked as one, in row-major order. A zeroed extent has one position.
typedef struct {
    int rank;
    int64_t sizes[MAX_RANK];
    int64_t strides[3][MAX_RANK]; // by operand
} Extent;

// Adds an innermost axis.
void extent_add(Extent *extent, int64_t size, int64_t a_stride, int64_t b_stride, int64_t c_stride);

typedef struct {
    Extent batch, rows, depth;
    int64_t columns, b_column_stride; // the columns of C are dense
    int64_t offsets[3];               // by operand
    int64_t bias_batch_stride;
    bool fills_c; // C is dense and all of it is computed, so threads may share the depth
} Contraction;

typedef struct ContractionPlan ContractionPlan;

// Chooses the blocks and each thread's share.
ContractionPlan *contraction_plan(const Cpu *cpu, Arena *arena, const Contraction *contraction);
int64_t contraction_scratch_bytes(const ContractionPlan *plan);
// `bias` may be NULL.
void contraction_run(const ContractionPlan *plan, const float *a, const float *b, const float *bias,
                     float *c, void *scratch);
