// Names instructions, and counts the bytes of their operands.
#include "core/profile/describe.h"

const char *const stage_names[STAGE_COUNT] = {"batch",    "forward",   "loss",     "backward",
                                              "exchange", "grad_norm", "optimizer"};

int describe_stage(Place place) {
    switch (place.phase) {
    case PHASE_BATCH: return 0;
    case PHASE_LOSS: return 2;
    case PHASE_EXCHANGE: return 4;
    case PHASE_GRAD_NORM: return 5;
    case PHASE_OPTIMIZER: return 6;
    default: return place.backward ? 3 : 1;
    }
}

static int count_steps(const MapProgram *program, int end, const Op *op) {
    int count = 0;
    for (int i = 0; i < end; i++)
        count += program->steps.items[i].op == op;
    return count;
}

const char *describe_kernel(Arena *arena, const Instruction *instruction) {
    if (instruction->op != &op_map) return instruction->op->name;
    const MapProgram *program = instruction->attributes;
    Text text = {.arena = arena};
    text_append(&text, "map:");
    for (int i = 0; i < program->steps.count; i++) {
        const MapStep *step = &program->steps.items[i];
        if (!step->argument_count || count_steps(program, i, step->op)) continue;
        int count = count_steps(program, program->steps.count, step->op);
        text_printf(&text, " %s", step->op->name);
        if (count > 1) text_printf(&text, "*%d", count);
    }
    return text_string(&text);
}

static const char *operand_text(Arena *arena, const Instruction *instruction, int index) {
    const View *view = &instruction->views[index];
    int rank = view->shape.rank;
    Text text = {.arena = arena};
    for (int axis = 0; axis < rank; axis++)
        text_printf(&text, "%s%lld", axis ? "x" : "", (long long)view->shape.dims[axis]);
    if (instruction->op == &op_matmul && rank >= 2 && view->strides[rank - 2] == 1 &&
        view->strides[rank - 1] > 1)
        text_append(&text, "T");
    return rank ? text_string(&text) : "1";
}

static const char *operands_text(Arena *arena, const Instruction *instruction, int first, int end) {
    StringList all = {0}, runs = {0};
    for (int i = first; i < end; i++)
        if (instruction->locations[i].buffer)
            PUSH(arena, &all, operand_text(arena, instruction, i));
    for (int i = 0, count; i < all.count; i += count) {
        count = 1;
        while (i + count < all.count && str_equal(all.items[i + count], all.items[i]))
            count++;
        PUSH(arena, &runs,
             count > 1 ? str_format(arena, "%d*(%s)", count, all.items[i]) : all.items[i]);
    }
    return str_join(arena, runs, " ");
}

const char *describe_shapes(Arena *arena, const Instruction *instruction) {
    int inputs = instruction->input_count, results = instruction->result_count;
    if (instruction->op == &op_map)
        return str_format(arena, "%s, %d in, %d out", operand_text(arena, instruction, 0), inputs,
                          results);
    return str_format(arena, "%s%s-> %s", operands_text(arena, instruction, 0, inputs),
                      inputs ? " " : "",
                      operands_text(arena, instruction, inputs, inputs + results));
}

static int64_t operand_bytes(const Instruction *instruction, int index) {
    if (!instruction->locations[index].buffer) return 0;
    const View *view = &instruction->views[index];
    int64_t bytes = dtype_size(view->dtype);
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->strides[axis]) bytes *= view->shape.dims[axis];
    return bytes;
}

Traffic describe_traffic(const Instruction *instruction) {
    const Op *op = instruction->op;
    Traffic traffic = {0};
    for (int i = 0; i < instruction->result_count; i++)
        traffic.written += operand_bytes(instruction, instruction->input_count + i);
    for (int i = 0; i < instruction->input_count; i++) {
        int64_t bytes = operand_bytes(instruction, i);
        // Of their first input, these read some rows, or only the shape.
        if (i == 0 && (op == &op_gather || op == &op_rows)) bytes = min_i64(bytes, traffic.written);
        if (i == 0 && op == &op_random) bytes = 0;
        traffic.read += bytes;
    }
    return traffic;
}
