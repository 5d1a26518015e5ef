// Cuts a map into kernels: one for each set of axes that it reduces, with all its stages. Sums run
// in an order that depends on the shape alone, so every run and every GPU gives the same result.
#include "backends/cuda/module/map.h"

// 0 for a result that is stored for each index.
static unsigned reduced_axes(const MapProgram *program, int result, const View *view) {
    bool is_total = program->steps.items[program->results.items[result]].op->kind == OP_REDUCTION;
    return is_total ? repeated_axes(view) : 0;
}

static void count_operand(Traffic *traffic, Operand operand) {
    traffic->operands++;
    traffic->has_halves |= dtype_size(operand.view.dtype) == 2;
}

static Traffic find_needed_steps(Arena *arena, MapKernel *kernel, unsigned reduced) {
    const MapProgram *program = kernel->program;
    bool *is_needed = NEW_ARRAY(arena, bool, program->steps.count);
    Traffic traffic = {0};
    for (int i = 0; i < kernel->results.count; i++) {
        is_needed[kernel->results.items[i].step] = true;
        count_operand(&traffic, kernel->results.items[i].operand);
    }
    for (int i = program->steps.count - 1; i >= 0; i--) {
        const MapStep *step = &program->steps.items[i];
        for (int a = 0; is_needed[i] && a < step->argument_count; a++)
            is_needed[step->arguments[a]] = true;
        if (!is_needed[i] || step->op != &op_read) continue;
        Operand input = kernel->inputs[step->arguments[0]];
        count_operand(&traffic, input);
        traffic.streams += varies_along(input, reduced) && !input.is_iota;
    }
    kernel->is_needed = is_needed;
    return traffic;
}

// [splits, the kept axes...], as a view in which the splits are reduced.
static Operand across_splits(Operand result, const Tiling *tiling) {
    View *view = &result.view, whole = result.view;
    *view = (View){NULL, whole.dtype, SHAPE(tiling->splits)};
    for (int axis = 0; axis < whole.shape.rank; axis++) {
        if (tiling->reduced >> axis & 1 || whole.shape.dims[axis] == 1) continue;
        view->strides[view->shape.rank] = whole.strides[axis];
        view->shape.dims[view->shape.rank++] = whole.shape.dims[axis];
    }
    return result;
}

// Has the kernel store partial results, and adds a map that joins them.
static void add_split_kernel(Routine *routine, MapKernel *kernel) {
    Arena *arena = routine->scratch;
    MapProgram joining = {0};
    OperandList operands = {0}, totals = {0};
    for (int i = 0; i < kernel->results.count; i++) {
        MapResult *result = &kernel->results.items[i];
        if (!result->is_reduced) continue;
        Operand total = across_splits(result->operand, &kernel->tiling);
        Operand parts = routine_scratch(routine, DTYPE_F32, total.view.shape, NULL);
        int read = joining.steps.count;
        PUSH(arena, &joining.steps, (MapStep){&op_read, .arguments = {operands.count}});
        PUSH(arena, &joining.steps,
             (MapStep){kernel->program->steps.items[result->step].op, 1, {read}});
        PUSH(arena, &joining.results, read + 1);
        PUSH(arena, &operands, parts);
        PUSH(arena, &totals, total);

        Shape shape = result->operand.view.shape, kept = shape;
        for (int axis = 0; axis < shape.rank; axis++)
            if (kernel->tiling.reduced >> axis & 1) kept.dims[axis] = 1;
        parts.view.shape = kept;
        strides_dense(kept, NULL, parts.view.strides);
        parts.view = view_broadcast(parts.view, shape);
        result->operand = parts;
    }
    map_print(routine, kernel);
    for (int i = 0; i < totals.count; i++)
        PUSH(arena, &operands, totals.items[i]);
    add_map(routine, &joining, operands);
}

static void add_kernel(Routine *routine, MapKernel *kernel, unsigned reduced) {
    Traffic traffic = find_needed_steps(routine->scratch, kernel, reduced);
    kernel->tiling = tiling_choose(kernel->inputs[0].view.shape, reduced, traffic,
                                   reduced && reduced == kernel->program->staged_axes);
    if (kernel->tiling.splits > 1)
        add_split_kernel(routine, kernel);
    else
        map_print(routine, kernel);
}

// A map that only reads is a copy, which keeps integers exact.
static const char *value_type(const MapProgram *program, OperandList operands) {
    DType dtype = operands.items[0].view.dtype;
    bool is_copy = program->steps.count == 1 && program->steps.items[0].op == &op_read;
    return source_type(is_copy && operands.items[1].view.dtype == dtype ? dtype : DTYPE_F32);
}

// Adds a kernel for the results that are reduced along `axes`, if there is anything to store.
static void add_results(Routine *routine, const MapProgram *program, OperandList operands,
                        unsigned axes, bool with_unreduced) {
    const Operand *results = operands.items + operands.count - program->results.count;
    MapKernel kernel = {program, operands.items, .value_type = value_type(program, operands)};
    for (int i = 0; i < program->results.count; i++) {
        unsigned own = reduced_axes(program, i, &results[i].view);
        if (own ? own == axes : with_unreduced)
            PUSH(routine->scratch, &kernel.results,
                 (MapResult){program->results.items[i], results[i], own != 0});
    }
    if (kernel.results.count) add_kernel(routine, &kernel, axes);
}

// Results that are not reduced may lie on an input, so the last kernel stores them.
void add_map(Routine *routine, const MapProgram *program, OperandList operands) {
    if (!operands.count) return;
    const Operand *results = operands.items + operands.count - program->results.count;
    unsigned last = program->staged_axes;
    for (int i = 0; i < program->results.count && !last; i++)
        last = reduced_axes(program, i, &results[i].view);
    for (unsigned axes = 1; axes < 1U << results->view.shape.rank; axes++)
        if (axes != last) add_results(routine, program, operands, axes, false);
    add_results(routine, program, operands, last, true);
}

void add_loose_map(Routine *routine, const MapProgram *program, OperandList operands,
                   const int64_t *leader) {
    View *views = NEW_ARRAY(routine->scratch, View, operands.count);
    Operand *coalesced = NEW_ARRAY(routine->scratch, Operand, operands.count);
    for (int i = 0; i < operands.count; i++)
        views[i] = operands.items[i].view;
    views_coalesce(views, operands.count, leader);
    for (int i = 0; i < operands.count; i++) {
        coalesced[i] = operands.items[i];
        coalesced[i].view = views[i];
    }
    add_map(routine, program, (OperandList){coalesced, operands.count});
}

void add_copy(Routine *routine, Operand to, Operand from) {
    MapProgram copy = {{&(MapStep){&op_read}, 1}, {&(int){0}, 1}};
    add_loose_map(routine, &copy, OPERANDS(from, to), to.view.strides);
}

static bool is_iota(Schedule schedule, Location at) {
    return !at.offset && at.buffer->written == at.buffer->first &&
           schedule.items[at.buffer->first].op == &op_iota;
}

bool lower_map(Routine *routine) {
    OperandList operands = {0};
    for (int i = 0; i < operand_count(routine->instruction); i++) {
        Operand operand = routine_operand(routine, i);
        operand.is_iota = is_iota(routine->schedule, routine->instruction->locations[i]);
        PUSH(routine->scratch, &operands, operand);
    }
    add_map(routine, routine->instruction->attributes, operands);
    return true;
}

bool lower_copy(Routine *routine) {
    add_copy(routine, routine_operand(routine, 1), routine_operand(routine, 0));
    return true;
}
