// Builds by hand what the compiler and a back end would.
#include "tests/core/profile/made_up.h"

#include "tests/support/test.h"

Instruction *made_up_instruction(const Op *op, Place place, const Shape *shapes, int count) {
    Instruction *instruction = NEW(test_arena, Instruction);
    *instruction = (Instruction){.op = op,
                                 .place = place,
                                 .input_count = count - 1,
                                 .result_count = 1,
                                 .views = NEW_ARRAY(test_arena, View, count),
                                 .locations = NEW_ARRAY(test_arena, Location, count)};
    for (int i = 0; i < count; i++) {
        instruction->views[i] = view_of_array((Array){DTYPE_F32, shapes[i]});
        instruction->locations[i].buffer = NEW(test_arena, Buffer);
    }
    return instruction;
}

static const Instruction *matmul(Place place) {
    Shape shapes[] = {SHAPE(10, 3), SHAPE(3, 10), SHAPE(10, 10)};
    Instruction *instruction = made_up_instruction(&op_matmul, place, shapes, 3);
    instruction->flops = 600;
    return instruction;
}

Recording *made_up_recording(void) {
    static const Op op_private = {"pack"};
    const Instruction *a = matmul((Place){"a", "linear"}), *b = matmul((Place){"b", "linear"});
    const Instruction *gradient = matmul((Place){"a", "linear", .backward = true});
    const Instruction *pack = made_up_instruction(&op_private, (Place){"b", "linear"},
                                                  (Shape[]){SHAPE(3, 10), SHAPE(30)}, 2);
    Recording *recording = recording_new(test_arena, 2);
    for (int step = 0; step < 2; step++) {
        double zero = 100 + 11 * step;
        const Span spans[] = {
            {gradient, ALL_THREADS, 1, zero + 7, zero + 9},
            {b, 1, 0.25, zero + 2, zero + 4},
            {a, 1, 1, zero + 5, zero + 7},
            {b, 0, 0.75, zero + 2, zero + 6},
            {pack, ALL_THREADS, 1, zero + 1, zero + 2},
        };
        for (int i = 0; i < COUNT_OF(spans); i++)
            PUSH(test_arena, &recording->timeline->spans, spans[i]);
        recording_keep(recording, (RecordedStep){4 + step, 8, zero, zero + 1, zero + 10});
    }
    return recording;
}
