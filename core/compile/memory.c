// Plans the workspace: the largest buffer first, each into the tightest gap among those that are in
// use at the same time.
#include "core/compile/passes.h"

#include <stdlib.h>

typedef LIST(Buffer *) BufferList;

static bool in_workspace(const Buffer *buffer) {
    return !buffer->variable && !buffer->outside;
}

void schedule_find_lifetimes(Schedule schedule) {
    for (int i = schedule.count - 1; i >= 0; i--) {
        for (int j = 0; j < operand_count(&schedule.items[i]); j++) {
            Buffer *buffer = schedule.items[i].locations[j].buffer;
            if (!buffer) continue;
            buffer->first = i;
            buffer->written = -1;
            buffer->uses = 0;
        }
    }
    for (int i = 0; i < schedule.count; i++) {
        for (int j = 0; j < operand_count(&schedule.items[i]); j++) {
            Buffer *buffer = schedule.items[i].locations[j].buffer;
            if (!buffer) continue;
            buffer->last = i;
            buffer->uses++;
            if (j >= schedule.items[i].input_count) buffer->written = i;
        }
        schedule.items[i].scratch.first = schedule.items[i].scratch.last = i;
    }
}

bool can_overwrite(const Instruction *instruction, int result, const Buffer *buffer) {
    if (instruction->op == &op_chain) return chain_can_overwrite(instruction, result, buffer);
    if (instruction->op->updates_in_place)
        return instruction->locations[0].buffer == buffer && !instruction->locations[0].offset &&
               instruction->locations[1].buffer != buffer;
    if (instruction->op != &op_map) return false;
    const MapProgram *program = instruction->attributes;
    int step = program->results.items[result - instruction->input_count];
    const View *written = &instruction->views[result];
    if (program->steps.items[step].op->kind == OP_REDUCTION || repeated_axes(written)) return false;
    for (int i = 0; i < operand_count(instruction); i++) {
        if (instruction->locations[i].buffer != buffer) continue;
        const View *read = &instruction->views[i];
        if (i >= instruction->input_count || instruction->locations[i].offset != 0 ||
            read->dtype != written->dtype ||
            !strides_equal(read->shape, read->strides, written->strides))
            return false;
    }
    return true;
}

static void replace_buffer(Schedule schedule, const Buffer *fresh, Buffer *old) {
    old->last = fresh->last;
    for (int i = fresh->first; i <= fresh->last; i++)
        for (int j = 0; j < operand_count(&schedule.items[i]); j++)
            if (schedule.items[i].locations[j].buffer == fresh)
                schedule.items[i].locations[j].buffer = old;
}

static void reuse_an_input(Schedule schedule, int index, int result) {
    const Instruction *instruction = &schedule.items[index];
    const Buffer *fresh = instruction->locations[result].buffer;
    if (!in_workspace(fresh) || fresh->first != index) return;
    for (int input = 0; input < instruction->input_count; input++) {
        Buffer *old = instruction->locations[input].buffer;
        if (old && in_workspace(old) && old->last == index && old->bytes == fresh->bytes &&
            can_overwrite(instruction, result, old)) {
            replace_buffer(schedule, fresh, old);
            return;
        }
    }
}

void pass_reuse_inputs(Schedule schedule) {
    schedule_find_lifetimes(schedule);
    for (int i = 0; i < schedule.count; i++)
        for (int j = schedule.items[i].input_count; j < operand_count(&schedule.items[i]); j++)
            reuse_an_input(schedule, i, j);
}

static BufferList workspace_buffers(Arena *arena, Schedule schedule) {
    BufferList buffers = {0};
    for (int i = 0; i < schedule.count; i++) {
        Instruction *instruction = &schedule.items[i];
        for (int j = instruction->input_count; j < operand_count(instruction); j++) {
            Buffer *buffer = instruction->locations[j].buffer;
            bool is_new = in_workspace(buffer) && buffer->first == i;
            for (int k = instruction->input_count; k < j; k++)
                is_new &= instruction->locations[k].buffer != buffer;
            if (is_new) PUSH(arena, &buffers, buffer);
        }
        if (instruction->scratch.bytes) PUSH(arena, &buffers, &instruction->scratch);
    }
    return buffers;
}

static int largest_first(const void *left, const void *right) {
    const Buffer *a = *(Buffer *const *)left, *b = *(Buffer *const *)right;
    if (a->bytes != b->bytes) return a->bytes > b->bytes ? -1 : 1;
    return a->first != b->first ? a->first - b->first : a->last - b->last;
}

// `placed` is sorted by offset.
static int64_t tightest_gap(Buffer *const *placed, int count, const Buffer *buffer, bool reuse) {
    int64_t end = 0, best = -1, best_size = INT64_MAX;
    for (int i = 0; i < count; i++) {
        const Buffer *other = placed[i];
        if (reuse && (other->last < buffer->first || other->first > buffer->last)) continue;
        int64_t gap = other->offset - end;
        if (gap >= buffer->bytes && gap < best_size) {
            best = end;
            best_size = gap;
        }
        end = max_i64(end, round_up(other->offset + other->bytes, BUFFER_ALIGNMENT));
    }
    return best >= 0 ? best : end;
}

int64_t pass_plan_memory(Schedule schedule, bool reuse) {
    schedule_find_lifetimes(schedule);
    Arena *arena = arena_new();
    BufferList buffers = workspace_buffers(arena, schedule);
    if (buffers.count) qsort(buffers.items, (size_t)buffers.count, sizeof(Buffer *), largest_first);
    int64_t size = 0;
    for (int i = 0; i < buffers.count; i++) {
        Buffer *buffer = buffers.items[i];
        buffer->offset = tightest_gap(buffers.items, i, buffer, reuse);
        size = max_i64(size, buffer->offset + buffer->bytes);
        int slot = i;
        for (; slot > 0 && buffers.items[slot - 1]->offset > buffer->offset; slot--)
            buffers.items[slot] = buffers.items[slot - 1];
        buffers.items[slot] = buffer;
    }
    arena_free(arena);
    return size;
}
