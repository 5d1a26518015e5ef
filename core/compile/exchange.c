// Adds the sums over the ranks to a schedule, in buckets that travel while the rest is computed.
//
// Ranks with other shares of a batch have other schedules, and must still make the same calls in
// the same order. So the buckets follow from the list of variables alone, and come after every sum
// that the graph itself has.
#include "core/base/ranks.h"
#include "core/compile/passes.h"

enum { BUCKET_BYTES = 16 << 20, MOST_IN_A_BUCKET = 64 };

static Instruction bucket_of(Arena *arena, Variable *const *variables, int count, bool waits) {
    Instruction bucket = {&op_all_reduce,
                          arena_copy(arena, &waits, sizeof waits),
                          {.phase = PHASE_EXCHANGE},
                          .input_count = count,
                          .result_count = count,
                          .views = NEW_ARRAY(arena, View, 2 * count),
                          .locations = NEW_ARRAY(arena, Location, 2 * count)};
    for (int i = 0; i < count; i++) {
        Buffer *buffer = arena_copy(arena, &(Buffer){variables[i], variable_bytes(variables[i])},
                                    sizeof *buffer);
        bucket.locations[i].buffer = bucket.locations[count + i].buffer = buffer;
        bucket.views[i] = bucket.views[count + i] =
            view_of_array((Array){DTYPE_F32, SHAPE(shape_count(variables[i]->shape))});
    }
    return bucket;
}

static bool must_precede(const Instruction *instruction, Variable *const *variables, int count) {
    for (int i = 0; i < operand_count(instruction); i++) {
        const Buffer *buffer = instruction->locations[i].buffer;
        for (int j = 0; buffer && buffer->variable && j < count; j++)
            if (buffer->variable == variables[j]) return true;
    }
    return instruction->op == &op_all_reduce;
}

Schedule pass_exchange(Arena *arena, Schedule schedule, VariableList summed) {
    Schedule result = {0};
    int taken = 0;
    for (int first = 0, end = 0; first < summed.count; first = end) {
        for (int64_t bytes = 0;
             end < summed.count && bytes < BUCKET_BYTES && end - first < MOST_IN_A_BUCKET; end++)
            bytes += variable_bytes(summed.items[end]);
        int ready = schedule.count;
        while (end < summed.count && ready > taken &&
               !must_precede(&schedule.items[ready - 1], summed.items + first, end - first))
            ready--;
        while (taken < ready)
            PUSH(arena, &result, schedule.items[taken++]);
        PUSH(arena, &result,
             bucket_of(arena, summed.items + first, end - first, end == summed.count));
    }
    return result;
}

bool host_all_reduce(const Instruction *instruction, Error *error) {
    Summand summands[MOST_IN_A_BUCKET];
    for (int i = 0; i < instruction->input_count; i++) {
        const View *input = &instruction->views[i], *result = &instruction_results(instruction)[i];
        if (result->data != input->data) view_copy(result, input);
        summands[i] = (Summand){result->data, shape_count(result->shape)};
    }
    return ranks_start_sums(summands, instruction->input_count, error) &&
           (!ATTRIBUTES(instruction, bool) || ranks_finish_sums(error));
}
