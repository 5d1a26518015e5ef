// The meaning of a map, and schedules as text.
#include "core/compile/schedule.h"

#include "core/compile/chain.h"

int *map_stages(Arena *arena, const MapProgram *program) {
    int *stages = NEW_ARRAY(arena, int, program->steps.count);
    for (int i = 0; i < program->steps.count; i++) {
        const MapStep *step = &program->steps.items[i];
        for (const int *x = step->arguments; x < step->arguments + step->argument_count; x++)
            stages[i] = (int)max_i64(
                stages[i], stages[*x] + (program->steps.items[*x].op->kind == OP_REDUCTION));
    }
    return stages;
}

unsigned repeated_axes(const View *view) {
    unsigned mask = 0;
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->shape.dims[axis] > 1 && !view->strides[axis]) mask |= 1U << axis;
    return mask;
}

typedef struct {
    const MapProgram *program;
    const View *inputs;
    const int *stages;
    View *totals; // by step, in float64; of the reductions
    double *values;
} Evaluation;

// Values are rounded to float32 after each step, as if it were a kernel of its own.
static void evaluate(const Evaluation *self, Index index, int stage) {
    for (int i = 0; i < self->program->steps.count; i++) {
        const MapStep *step = &self->program->steps.items[i];
        const View *total = &self->totals[i];
        if (self->stages[i] > stage) continue;
        double arguments[3] = {0};
        for (int j = 0; j < step->argument_count; j++)
            arguments[j] = self->values[step->arguments[j]];
        if (total->data && self->stages[i] == stage)
            view_set(total, index,
                     step->op->scalar((double[]){view_get(total, index), arguments[0]}));
        double value = step->op == &op_read ? view_get(&self->inputs[step->arguments[0]], index)
                       : step->op == &op_constant ? step->constant
                       : total->data              ? view_get(total, index)
                                                  : step->op->scalar(arguments);
        self->values[i] = (float)value;
    }
}

static View total_of(Arena *arena, const MapProgram *program, const View *results, int step) {
    unsigned axes = program->staged_axes;
    for (int i = 0; i < program->results.count; i++)
        if (program->results.items[i] == step) axes = repeated_axes(&results[i]);
    View total = {NULL, DTYPE_F64, results->shape};
    for (int axis = 0; axis < total.shape.rank; axis++)
        if (axes >> axis & 1) total.shape.dims[axis] = 1;
    total.data = NEW_ARRAY(arena, double, max_i64(shape_count(total.shape), 1));
    strides_dense(total.shape, NULL, total.strides);
    view_fill(&total, program->steps.items[step].op->identity);
    return view_broadcast(total, results->shape);
}

// A total is stored again and again, and is whole the last time.
static void map_reference(const void *attributes, const View *inputs, const View *results) {
    const MapProgram *program = attributes;
    int count = program->steps.count, last = 0;
    Arena *arena = arena_new();
    Evaluation evaluation = {program, inputs, map_stages(arena, program),
                             NEW_ARRAY(arena, View, count), NEW_ARRAY(arena, double, count)};
    for (int i = 0; i < count; i++) {
        last = (int)max_i64(last, evaluation.stages[i]);
        if (program->steps.items[i].op->kind == OP_REDUCTION)
            evaluation.totals[i] = total_of(arena, program, results, i);
    }
    for (int stage = 0; stage <= last; stage++) {
        FOR_INDEX(index, results[0].shape) {
            evaluate(&evaluation, index, stage);
            for (int i = 0; i < program->results.count && stage == last; i++)
                view_set(&results[i], index, evaluation.values[program->results.items[i]]);
        }
    }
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
