// A matrix product whose rows and depth each run over several strided axes. Matmul and the three
// directions of convolution are all of this form:
//
//     C[batch, row, column] = bias[batch, column] +
//                             sum over depth of A[batch, row, depth] * B[batch, depth, column]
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
int64_t extent_count(const Extent *extent);
// The operand's offset at each of `count` positions from `first`.
void extent_offsets(const Extent *extent, int operand, int64_t first, int64_t count,
                    int64_t *offsets);

typedef struct {
    Extent batch, rows, depth;
    int64_t columns, b_column_stride; // the columns of C are dense
    int64_t offsets[3];               // by operand
    int64_t bias_batch_stride;
    bool fills_c;  // C is dense and all of it is computed, so threads may share the depth
    bool b_packed; // B comes as contraction_pack lays it out
} Contraction;

typedef struct {
    int64_t batch, rows, columns, depth;
} Box;

// How the micro-kernel gets B.
typedef enum { B_PACKED, B_IN_PLACE, B_BY_BLOCKS } BSource;

typedef struct {
    const Cpu *cpu;
    Contraction of;
    Box size, parts, block;
    int part_count;
    BSource b_source;
    int64_t b_step; // from each step of B to the next, or 0 if that varies
    bool packs_a;
    int64_t packed_depth;
    const int64_t *packed_rows, *packed_steps; // of A
    int64_t packed_a_offset, thread_bytes;     // in each thread's scratch memory
    int64_t scratch_bytes;
} ContractionPlan;

enum { MOST_BLOCK_ROWS = 16 * SLIVER };

static inline int64_t c_count(const ContractionPlan *plan) {
    return plan->size.batch * plan->size.rows * plan->size.columns;
}

// Chooses the blocks and each thread's share.
ContractionPlan *contraction_plan(const Cpu *cpu, Arena *arena, const Contraction *contraction);

typedef struct {
    const float *a, *b, *bias; // `bias` may be NULL
    float *c;
    char *scratch;
    bool adds; // to what C holds
} Operands;

void contraction_run(const ContractionPlan *plan, Operands operands);

// Names the stage that calls contraction_pack.
extern const Op op_pack;

// Packing B beforehand pays when many rows use it. The layout does not depend on the rows.
int64_t contraction_packed_floats(const Cpu *cpu, const Contraction *contraction);
void contraction_pack(const Cpu *cpu, const Contraction *contraction, const float *b, float *to);
// The rows that repay a pass over a B that is packed, or the depth that repays one over C.
int64_t contraction_least_rows(const Cpu *cpu, int64_t bytes_passed);
