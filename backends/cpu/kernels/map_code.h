// A map's program as calls of vector loops on tiles.
#pragma once

#include "backends/cpu/kernel.h"

// Where a value of the current tile is. The first slots are the instruction's operands, in order.
typedef enum {
    SLOT_DIRECT,    // an operand whose tiles are dense floats, used where they lie
    SLOT_LOADED,    // an input that is converted or gathered into a tile of scratch memory
    SLOT_UNIFORM,   // an input with one value in each tile
    SLOT_CONSTANT,  // one value everywhere
    SLOT_TEMPORARY, // a tile of scratch memory
    SLOT_STAGED,    // a result that is computed in scratch memory and stored after the last call
    SLOT_TOTALS,    // the result of a reduction
} SlotKind;

typedef struct {
    SlotKind kind;
    float constant;
} Slot;

typedef struct {
    const Loop *loop;
    int arguments[MOST_ARGUMENTS], result; // slots
} Call;

typedef struct {
    LIST(Slot) slots;
    LIST(Call) calls;
    // If not negative, a scalar input. When it is 0, the map would leave its results as they are.
    int guard;
} MapCode;

// The loop that does the most steps of the program at once and ends with `step`; the arguments are
// steps. It has no loop if the op has none. `wanted` marks the steps that have a loop of their own.
Call map_match(const Isa *isa, const MapProgram *program, int step, const bool *wanted);

bool map_code_has_loops(const Isa *isa, const MapProgram *program);
// For tiles of that size.
void map_code_build(Arena *arena, const Isa *isa, const Instruction *map, int64_t rows,
                    int64_t columns, MapCode *code);
