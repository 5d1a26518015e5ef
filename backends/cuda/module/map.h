// One kernel of a map: the results that it stores, and how its threads cover the shape.
#pragma once

#include "backends/cuda/module/kernel.h"

enum { WIDEST_ACCESS = 16 }; // bytes that a thread loads or stores at once

// The axes are either kept or reduced. A thread has one index of the kept ones, its row, and loops
// over its share of the reduced ones.
typedef struct {
    Shape shape;      // whose last axis counts groups of `lanes`
    int lanes;        // neighbours that a thread takes at once
    unsigned reduced; // a mask of axes
    int64_t kept_count, reduced_count;
    int across, along; // a block's threads, for kept and for reduced indices
    int64_t splits;    // blocks that share the reduced indices; each then stores partial results
    int unrolled;      // turns of the loop whose loads are under way together
} Tiling;

// What a kernel moves.
typedef struct {
    int operands;    // that it loads or stores
    int streams;     // inputs that differ along a row
    bool has_halves; // among the operands
} Traffic;

// tiling.c
Tiling tiling_choose(Shape shape, unsigned reduced, Traffic traffic, bool is_staged);

static inline bool varies_along(Operand operand, unsigned axes) {
    for (int axis = 0; axis < operand.view.shape.rank; axis++)
        if (axes >> axis & 1 && operand.view.strides[axis]) return true;
    return false;
}

static inline bool reduces_last_axis(const Tiling *tiling) {
    return tiling->reduced >> (tiling->shape.rank - 1) & 1;
}

typedef struct {
    int step;
    Operand operand;
    bool is_reduced;
} MapResult;

typedef struct {
    const MapProgram *program;
    const Operand *inputs;
    LIST(MapResult) results;
    const bool *is_needed;  // by step
    const char *value_type; // of the steps
    Tiling tiling;
} MapKernel;

// map_source.c
void map_print(Routine *routine, const MapKernel *kernel);
