// The meaning of a map, and schedules as text.
#include "core/compile/schedule.h"

#include "core/compile/chain.h"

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

Instruction instruction_copy(Arena *arena, const Instruction *instruction) {
    size_t count = (size_t)operand_count(instruction);
    Instruction copy = *instruction;
    copy.views = arena_copy(arena, copy.views, count * sizeof(View));
    copy.locations = arena_copy(arena, copy.locations, count * sizeof(Location));
    return copy;
}

bool operands_overlap(const Instruction *instruction, int a, int b) {
    const Buffer *first = instruction->locations[a].buffer,
                 *second = instruction->locations[b].buffer;
    return first == second || (first->variable && first->variable == second->variable);
}

// `buffer` is NULL for a value that stays inside a chain.
static void append_operand(Text *text, const Instruction *instruction, int index,
                           const Buffer *buffer) {
    const View *view = &instruction->views[index];
    Shape strides = {view->shape.rank};
    memcpy(strides.dims, view->strides, sizeof strides.dims);
    text_printf(text, "    %s %s by %s in ", index < instruction->input_count ? "reads " : "writes",
                shape_text(view->shape).text, shape_text(strides).text);
    if (!buffer)
        text_append(text, "the piece\n");
    else if (buffer->variable)
        text_printf(text, "%s\n", buffer->variable->name);
    else
        text_printf(text, "@%lld\n", (long long)buffer->offset);
}

static void append_heading(Text *text, const Instruction *instruction) {
    text_append(text, instruction->op->name);
    const MapProgram *program = instruction->attributes;
    for (int j = 0; instruction->op == &op_map && j < program->steps.count; j++)
        if (program->steps.items[j].argument_count)
            text_printf(text, " %s", program->steps.items[j].op->name);
    Place place = instruction->place;
    if (place.path) text_printf(text, "  # %s%s", place.path, place.backward ? " backward" : "");
    text_append(text, "\n");
}

static void append_chain(Text *text, const Instruction *instruction, int number) {
    const Chain *chain = instruction->attributes;
    text_printf(text, "chain of %lld units in %lld pieces, %s\n", (long long)chain->units,
                (long long)chain->pieces, chain->parallel ? "side by side" : "one after another");
    for (int i = 0; i < chain->links.count; i++) {
        const Link *link = &chain->links.items[i];
        text_printf(text, "%d.%d: ", number, i);
        append_heading(text, &link->instruction);
        for (int j = 0; j < operand_count(&link->instruction); j++) {
            int outer = link->operands[j];
            if (link->instruction.locations[j].buffer)
                append_operand(text, &link->instruction, j,
                               outer == INSIDE ? NULL : instruction->locations[outer].buffer);
        }
    }
}

const char *schedule_text(Arena *arena, Schedule schedule) {
    Text text = {.arena = arena};
    for (int i = 0; i < schedule.count; i++) {
        const Instruction *instruction = &schedule.items[i];
        text_printf(&text, "%d: ", i);
        if (instruction->op == &op_chain) {
            append_chain(&text, instruction, i);
            continue;
        }
        append_heading(&text, instruction);
        for (int j = 0; j < operand_count(instruction); j++)
            if (instruction->locations[j].buffer)
                append_operand(&text, instruction, j, instruction->locations[j].buffer);
    }
    return text_string(&text);
}
