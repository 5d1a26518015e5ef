// What the profiler says of an instruction, apart from its time.
#pragma once

#include "core/base/str.h"
#include "core/compile/schedule.h"

// The parts of a step that kernels run in, in their order.
enum { STAGE_COUNT = 7 };
extern const char *const stage_names[STAGE_COUNT];
// As Place.phase, but with the model's forward and backward passes apart.
int describe_stage(Place place);

// The op's name. A map also lists its ops, with a count for those that repeat: "map: mul*2 add".
const char *describe_kernel(Arena *arena, const Instruction *instruction);
// "64x32 10x32T 10 -> 64x10", where T marks a matrix that lies by columns, and "3*(8x4)" stands for
// equal neighbours. A map has one shape: "2048x32, 3 in, 1 out".
const char *describe_shapes(Arena *arena, const Instruction *instruction);

typedef struct {
    int64_t read, written;
} Traffic;

// The bytes of the operands, each element counted once: the least that a kernel has to move.
Traffic describe_traffic(const Instruction *instruction);
