// Has attention store its gradients where they are needed. Those of queries, keys and values are
// usually joined at once, for the one layer that made all three.
#include "backends/cuda/module/routine.h"
#include "core/compile/passes.h"

// The result of `writer` that the copy alone reads, and reads as it was written; or -1.
static int copied_result(const Instruction *writer, const Instruction *copy) {
    const View *from = &copy->views[0];
    for (int i = writer->input_count; i < operand_count(writer); i++) {
        const View *result = &writer->views[i];
        const Buffer *buffer = writer->locations[i].buffer;
        if (buffer == copy->locations[0].buffer && buffer->uses == 2 && !buffer->variable &&
            shape_equal(from->shape, result->shape) && from->dtype == copy->views[1].dtype &&
            strides_equal(from->shape, from->strides, result->strides))
            return i;
    }
    return -1;
}

static bool elide(Schedule schedule, Instruction *copy) {
    if (copy->op != &op_copy || copy->locations[1].buffer->variable) return false;
    Instruction *writer = &schedule.items[copy->locations[0].buffer->first];
    int result = writer->op == &op_attention_grad ? copied_result(writer, copy) : -1;
    if (result < 0 || !attention_takes(routine_operand(&(Routine){.instruction = copy}, 1)))
        return false;
    writer->views[result] = copy->views[1];
    writer->locations[result] = copy->locations[1];
    return true;
}

Schedule gpu_choose(void *self, Arena *arena, Schedule schedule) {
    schedule_find_lifetimes(schedule);
    bool *is_idle = NEW_ARRAY(arena, bool, schedule.count);
    for (int i = 0; i < schedule.count; i++)
        is_idle[i] = elide(schedule, &schedule.items[i]);
    Schedule kept = {0};
    for (int i = 0; i < schedule.count; i++)
        if (!is_idle[i]) PUSH(arena, &kept, schedule.items[i]);
    return kept;
}
