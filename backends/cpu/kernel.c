// Stages, and the usual cut.
#include "backends/cpu/kernel.h"

Instruction stage_new(Arena *arena, const Op *op, const Method *method, Instruction *served,
                      int operand, int64_t floats) {
    Instruction stage = {op,
                         arena_copy(arena, served, sizeof *served),
                         served->place,
                         .input_count = 1,
                         .result_count = 1,
                         .views = NEW_ARRAY(arena, View, 2),
                         .locations = NEW_ARRAY(arena, Location, 2),
                         .method = method};
    int plain = operand >= served->input_count;
    stage.views[plain] = served->views[operand];
    stage.locations[plain] = served->locations[operand];
    stage.views[!plain] = view_of_array((Array){DTYPE_F32, SHAPE(floats)});
    stage.locations[!plain].buffer = NEW(arena, Buffer);
    stage.locations[!plain].buffer->bytes = floats * (int64_t)sizeof(float);
    served->locations[operand] = stage.locations[!plain];
    return stage;
}

void cut_samples(const Cpu *cpu, const Instruction *instruction, RowCut *cut) {
    for (int i = 0; i < operand_count(instruction); i++)
        cut->axes[i] = 0;
}
