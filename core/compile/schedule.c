// The meaning of a map, and schedules as text.
#include "core/compile/schedule.h"

// Values are rounded to float32 after each step, as if it were a kernel of its own.
static void evaluate(const MapProgram *program, const View *inputs, Index index, double *values) {
    for (int i = 0; i < program->steps.count; i++) {
        const MapStep *step = &program->steps.items[i];
        double arguments[3] = {0};
        for (int j = 0; j < step->argument_count; j++)
            arguments[j] = values[step->arguments[j]];
        double value = step->op == &op_read       ? view_get(&inputs[step->arguments[0]], index)
                       : step->op == &op_constant ? step->constant
                       : step->op->kind == OP_REDUCTION ? arguments[0]
                                                        : step->op->scalar(arguments);
        values[i] = (float)value;
    }
}

static void map_reference(const void *attributes, const View *inputs, const View *results) {
    const MapProgram *program = attributes;
    Arena *arena = arena_new();
    View *totals = NEW_ARRAY(arena, View, program->results.count);
    for (int i = 0; i < program->results.count; i++) {
        const Op *op = program->steps.items[program->results.items[i]].op;
        totals[i] = results[i];
        if (op->kind != OP_REDUCTION) continue;
        totals[i].dtype = DTYPE_F64;
        totals[i].data = NEW_ARRAY(arena, double, view_span(&results[i]));
        view_fill(&totals[i], op->identity);
    }
    double *values = NEW_ARRAY(arena, double, program->steps.count);
    FOR_INDEX(index, results[0].shape) {
        evaluate(program, inputs, index, values);
        for (int i = 0; i < program->results.count; i++) {
            const Op *op = program->steps.items[program->results.items[i]].op;
            double value = values[program->results.items[i]];
            if (op->kind == OP_REDUCTION)
                value = op->scalar((double[]){view_get(&totals[i], index), value});
            view_set(&totals[i], index, value);
        }
    }
    for (int i = 0; i < program->results.count; i++)
        if (totals[i].dtype == DTYPE_F64)
            dtype_convert(results[i].data, DTYPE_F32, totals[i].data, DTYPE_F64,
                          view_span(&totals[i]));
    arena_free(arena);
}

const Op op_map = {"map", OP_KERNEL, sizeof(MapProgram), .reference = map_reference};

bool operands_overlap(const Instruction *instruction, int a, int b) {
    const Buffer *first = instruction->locations[a].buffer,
                 *second = instruction->locations[b].buffer;
    return first == second || (first->variable && first->variable == second->variable);
}

static void append_operand(Text *text, const Instruction *instruction, int index) {
    const Buffer *buffer = instruction->locations[index].buffer;
    if (!buffer) return;
    const View *view = &instruction->views[index];
    Shape strides = {view->shape.rank};
    memcpy(strides.dims, view->strides, sizeof strides.dims);
    text_printf(text, "    %s %s by %s in ", index < instruction->input_count ? "reads " : "writes",
                shape_text(view->shape).text, shape_text(strides).text);
    if (buffer->variable)
        text_printf(text, "%s\n", buffer->variable->name);
    else
        text_printf(text, "@%lld\n", (long long)buffer->offset);
}

const char *schedule_text(Arena *arena, Schedule schedule) {
    Text text = {.arena = arena};
    for (int i = 0; i < schedule.count; i++) {
        const Instruction *instruction = &schedule.items[i];
        text_printf(&text, "%d: %s", i, instruction->op->name);
        const MapProgram *program = instruction->attributes;
        for (int j = 0; instruction->op == &op_map && j < program->steps.count; j++)
            if (program->steps.items[j].argument_count)
                text_printf(&text, " %s", program->steps.items[j].op->name);
        Place place = instruction->place;
        if (place.path)
            text_printf(&text, "  # %s%s", place.path, place.backward ? " backward" : "");
        text_append(&text, "\n");
        for (int j = 0; j < instruction->input_count + instruction->result_count; j++)
            append_operand(&text, instruction, j);
    }
    return text_string(&text);
}
