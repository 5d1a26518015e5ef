// An instruction as the GPU runs it: parts, each of which is a kernel or a call to a library.
#pragma once

#include "backends/cuda/module/gpu.h"

enum { IN_SCRATCH = -1, MOST_PART_OPERANDS = MAX_MAP_STEPS + MAX_MAP_NODES };

// A view whose address is not known yet.
typedef struct {
    View view;
    int slot;       // among the instruction's operands, or IN_SCRATCH
    int64_t offset; // in the scratch memory, in bytes
    int alignment;  // a power of two that its address will be a multiple of
    bool is_iota;   // each element holds its own offset, so a map need not load it
} Operand;

typedef LIST(Operand) OperandList;

#define OPERANDS(...)                        \
    ((OperandList){(Operand[]){__VA_ARGS__}, \
                   (int)(sizeof((Operand[]){__VA_ARGS__}) / sizeof(Operand))})

// Queues the work, given the address of each operand.
typedef bool Launch(Gpu *gpu, const void *work, void **addresses, Error *error);

typedef struct {
    Launch *launch;
    void *work;
    OperandList operands;
} Part;

typedef struct {
    Gpu *gpu;
    Arena *arena;   // of the plan
    Arena *scratch; // while it is built
    Instruction *instruction;
    Schedule schedule; // that it is part of, with its lifetimes
    LIST(Part) parts;
    int64_t scratch_bytes;
    bool is_on_host; // it has no kernel, so its reference kernel runs on copies
} Routine;

Operand routine_operand(const Routine *routine, int slot);
// A new tensor in scratch memory, whose axes lie in `order`; NULL is row-major.
Operand routine_scratch(Routine *routine, DType dtype, Shape shape, const int *order);
// A copy of `x` there.
Operand routine_copy(Routine *routine, Operand x, DType dtype, const int *order);
// Copies the list.
void routine_add(Routine *routine, Launch *launch, void *work, OperandList operands);
// Asks the planner for the scratch memory of all the parts.
void routine_end(Routine *routine);
bool routine_run(const Routine *routine, Error *error);

// Its type, shape, strides and alignment: all that a plan for it depends on.
void describe_operand(Text *text, Operand operand);

// map.c

// `operands` are the inputs and then the results, as a map's views are.
void add_map(Routine *routine, const MapProgram *program, OperandList operands);
// The same for operands of one shape with axes in any order. `leader` says which order is best.
void add_loose_map(Routine *routine, const MapProgram *program, OperandList operands,
                   const int64_t *leader);
// Converts too, if the types differ.
void add_copy(Routine *routine, Operand to, Operand from);

// Each adds all the parts of its op, and returns false if the op must be expanded after all.
typedef bool Lowering(Routine *routine);

Lowering lower_map, lower_copy;                                           // map.c
Lowering lower_iota, lower_int, lower_random, lower_argmax;               // indexing.c
Lowering lower_rows, lower_gather, lower_put, lower_scatter_add;          // likewise
Lowering lower_max_pool, lower_max_pool_grad, lower_resample, lower_warp; // images.c
Lowering lower_matmul;                                                    // matmul.c
Lowering lower_convolution;                                               // convolution.c
Lowering lower_attention;                                                 // attention.c
Lowering lower_all_reduce;                                                // collective.c
Lowering lower_given;                                                     // given.c

// False if the node needs a mask or a size that cuDNN lacks, or if one like it has been refused.
bool attention_may_fuse(Gpu *gpu, Tensor node);
// Whether cuDNN can use [batch, time, heads, depth] as it lies: every row must be aligned.
bool attention_takes(Operand x);
