// What the compiler hands a back end: kernels to run in order, on strided views of buffers.
#pragma once

#include "core/graph/op_table.h"

// A variable's memory, or a stretch of the workspace.
typedef struct {
    Variable *variable;
    int64_t bytes;
    int64_t offset;  // in the workspace
    int first, last; // the instructions between which it is in use
    int uses;        // as an operand
    int written;     // the last that writes it, or -1; all from `first` to that one do
    bool overwrites; // it replaces a value of its variable that earlier instructions read
    bool outside;    // in a piece of a chain: it is not the piece's to place
} Buffer;

typedef struct {
    Buffer *buffer; // NULL for an input that is left out
    int64_t offset; // in elements
} Location;

// A back end's way of running an instruction. Each back end defines it for itself.
typedef struct Method Method;

typedef struct {
    const Op *op;
    const void *attributes;
    Place place;
    int64_t flops; // see node_flops

    // The inputs, then the results. A view's `data` is set before each run, not before.
    int input_count, result_count;
    View *views;
    Location *locations;

    const Method *method;
    // A back end asks for scratch memory by setting `scratch.bytes` as it prepares.
    Buffer scratch;
    void *scratch_data;
} Instruction;

typedef LIST(Instruction) Schedule;

static inline int operand_count(const Instruction *instruction) {
    return instruction->input_count + instruction->result_count;
}

static inline const View *instruction_results(const Instruction *instruction) {
    return instruction->views + instruction->input_count;
}

// Every elementwise op and reduction reaches a back end inside a map: a short program that is run
// for each index of one shape. All of a map's views have that shape, with rank 2 or more, and their
// axes are arranged so that row-major order walks memory best. Inputs may have any type. A result
// may lie exactly on an input.
extern const Op op_map; // MapProgram

enum { MAX_MAP_NODES = 64, MAX_MAP_STEPS = 4 * MAX_MAP_NODES };

typedef struct {
    // op_read: the input `arguments[0]`. op_constant: `constant`. Otherwise an elementwise op of
    // earlier steps, or a reduction of one along the axes where its result's stride is 0.
    const Op *op;
    int argument_count, arguments[3];
    double constant;
} MapStep;

typedef struct {
    LIST(MapStep) steps;
    LIST(int) results; // the step that each result holds
    // Only for a back end that has `stages_maps`, and otherwise 0: a mask of axes, whose indices
    // make up a row. Later steps may read a reduction along these, and a result may then be the
    // same along them. Reductions along other axes are in the first stage, and no step reads them.
    unsigned staged_axes;
} MapProgram;

// By step: the most reductions that lie on a way to it.
int *map_stages(Arena *arena, const MapProgram *program);
// A mask of the axes along which the view stays on one element.
unsigned repeated_axes(const View *view);

// With views and locations of its own.
Instruction instruction_copy(Arena *arena, const Instruction *instruction);
// Whether operands `a` and `b` of an instruction lie in the same memory.
bool operands_overlap(const Instruction *instruction, int a, int b);
const char *schedule_text(Arena *arena, Schedule schedule);
