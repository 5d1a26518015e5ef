// Builds and runs the parts of one instruction.
#include "backends/cuda/module/routine.h"

enum { SCRATCH_ALIGNMENT = 256 };

Operand routine_operand(const Routine *routine, int slot) {
    const Instruction *instruction = routine->instruction;
    Operand operand = {instruction->views[slot], slot, .alignment = BUFFER_ALIGNMENT};
    int64_t start = instruction->locations[slot].offset * dtype_size(operand.view.dtype);
    while (start % operand.alignment)
        operand.alignment /= 2;
    return operand;
}

Operand routine_scratch(Routine *routine, DType dtype, Shape shape, const int *order) {
    Operand operand = {{NULL, dtype, shape}, IN_SCRATCH, routine->scratch_bytes, BUFFER_ALIGNMENT};
    strides_dense(shape, order, operand.view.strides);
    routine->scratch_bytes +=
        round_up(max_i64(array_bytes((Array){dtype, shape}), 1), SCRATCH_ALIGNMENT);
    return operand;
}

Operand routine_copy(Routine *routine, Operand x, DType dtype, const int *order) {
    Operand copy = routine_scratch(routine, dtype, x.view.shape, order);
    add_copy(routine, copy, x);
    return copy;
}

void routine_add(Routine *routine, Launch *launch, void *work, OperandList operands) {
    operands.items =
        arena_copy(routine->arena, operands.items, (size_t)operands.count * sizeof(Operand));
    PUSH(routine->arena, &routine->parts, (Part){launch, work, operands});
}

void routine_end(Routine *routine) {
    if (routine->scratch_bytes)
        routine->instruction->scratch.bytes = routine->scratch_bytes + SCRATCH_ALIGNMENT;
    routine->scratch = NULL;
}

void describe_operand(Text *text, Operand operand) {
    const View *view = &operand.view;
    text_printf(text, " %s@%d", dtype_name(view->dtype), operand.alignment);
    for (int axis = 0; axis < view->shape.rank; axis++)
        text_printf(text, ",%lld:%lld", (long long)view->shape.dims[axis],
                    (long long)view->strides[axis]);
}

static void *address_in(const Instruction *instruction, Operand operand) {
    if (operand.slot != IN_SCRATCH) return instruction->views[operand.slot].data;
    char *start = instruction->scratch_data;
    return start + -address_of(start) % SCRATCH_ALIGNMENT + operand.offset;
}

// Reference kernels add into their results, which a half type would round again and again.
static bool fetch(Gpu *gpu, Arena *arena, const View *remote, View *local, Error *error) {
    int64_t count = view_span(remote), bytes = count * dtype_size(remote->dtype);
    void *raw = arena_alloc(arena, (size_t)bytes);
    *local = *remote;
    local->data = raw;
    if (!gpu_download(gpu, raw, remote->data, bytes, error)) return false;
    if (remote->dtype != DTYPE_BF16 && remote->dtype != DTYPE_F16) return true;
    local->dtype = DTYPE_F32;
    local->data = NEW_ARRAY(arena, float, count);
    dtype_convert(local->data, DTYPE_F32, raw, remote->dtype, count);
    return true;
}

static bool hand_back(Gpu *gpu, Arena *arena, const View *remote, const View *local, Error *error) {
    int64_t count = view_span(remote), bytes = count * dtype_size(remote->dtype);
    void *raw = arena_alloc(arena, (size_t)bytes);
    dtype_convert(raw, remote->dtype, local->data, local->dtype, count);
    return gpu_upload(gpu, remote->data, raw, bytes, error);
}

static bool run_on_host(Gpu *gpu, const Instruction *instruction, Error *error) {
    if (!instruction->op->reference)
        return fail(error, ERROR_RUN, "a kernel of %s does not compile", instruction->op->name);
    Arena *arena = arena_new();
    View *views = NEW_ARRAY(arena, View, operand_count(instruction));
    for (int i = 0; i < operand_count(instruction) && !failed(error); i++)
        if (instruction->views[i].data) fetch(gpu, arena, &instruction->views[i], &views[i], error);
    if (!failed(error))
        instruction->op->reference(instruction->attributes, views,
                                   views + instruction->input_count);
    for (int i = instruction->input_count; i < operand_count(instruction) && !failed(error); i++)
        hand_back(gpu, arena, &instruction->views[i], &views[i], error);
    arena_free(arena);
    return !failed(error);
}

bool routine_run(const Routine *routine, Error *error) {
    if (routine->is_on_host) return run_on_host(routine->gpu, routine->instruction, error);
    void *addresses[MOST_PART_OPERANDS];
    for (int s = 0; s < routine->parts.count; s++) {
        const Part *part = &routine->parts.items[s];
        for (int i = 0; i < part->operands.count; i++)
            addresses[i] = address_in(routine->instruction, part->operands.items[i]);
        if (!part->launch(routine->gpu, part->work, addresses, error)) return false;
    }
    return true;
}
