// Cuts a map into kernels: one for each set of axes that it reduces. Sums run in an order that
// depends on the shape alone, so every run and every GPU gives the same result.
#include "backends/cuda/module/map.h"

enum {
    LANES = 4,
    MOST_OPERANDS_IN_LANES = 16, // more would not fit in registers
    WARP = 32,
    ENOUGH_BLOCKS = 512,        // to fill the largest GPUs
    LEAST_TURNS = 4,            // of a thread's loop, to be worth a thread
    LEAST_TURNS_PER_SPLIT = 16, // and to be worth a second kernel
};

// 0 for a result that is stored for each index.
static unsigned reduced_axes(const MapProgram *program, int result, const View *view) {
    unsigned mask = 0;
    if (program->steps.items[program->results.items[result]].op->kind != OP_REDUCTION) return 0;
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->shape.dims[axis] > 1 && !view->strides[axis]) mask |= 1U << axis;
    return mask;
}

// Returns the number of inputs among them.
static int find_needed_steps(Arena *arena, MapKernel *kernel) {
    const MapProgram *program = kernel->program;
    bool *is_needed = NEW_ARRAY(arena, bool, program->steps.count);
    int inputs = 0;
    for (int i = 0; i < kernel->results.count; i++)
        is_needed[kernel->results.items[i].step] = true;
    for (int i = program->steps.count - 1; i >= 0; i--) {
        const MapStep *step = &program->steps.items[i];
        inputs += is_needed[i] && step->op == &op_read;
        for (int a = 0; is_needed[i] && a < step->argument_count; a++)
            is_needed[step->arguments[a]] = true;
    }
    kernel->is_needed = is_needed;
    return inputs;
}

// Neighbouring threads take neighbours along the last axis, whichever kind it is.
static Tiling choose_tiling(Shape shape, unsigned reduced, int operands) {
    int64_t *last = &shape.dims[shape.rank - 1];
    int lanes = *last % LANES == 0 && operands <= MOST_OPERANDS_IN_LANES ? LANES : 1;
    *last /= lanes;
    Tiling tiling = {shape, lanes, reduced, 1, 1};
    for (int axis = 0; axis < shape.rank; axis++)
        *(reduced >> axis & 1 ? &tiling.reduced_count : &tiling.kept_count) *= shape.dims[axis];
    int64_t worthwhile = ceil_div(tiling.reduced_count, LEAST_TURNS);
    tiling.along = reduces_last_axis(&tiling)
                       ? power_of_two_for(max_i64(worthwhile, min_i64(tiling.reduced_count, WARP)),
                                          MOST_THREADS)
                       : power_of_two_for(worthwhile,
                                          MOST_THREADS / power_of_two_for(tiling.kept_count, WARP));
    tiling.across = power_of_two_for(tiling.kept_count, MOST_THREADS / tiling.along);
    int64_t blocks = max_i64(ceil_div(tiling.kept_count, tiling.across), 1);
    int64_t most = tiling.reduced_count / ((int64_t)tiling.along * LEAST_TURNS_PER_SPLIT);
    tiling.splits = max_i64(min_i64(ENOUGH_BLOCKS / blocks, most), 1);
    return tiling;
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
    int operands = find_needed_steps(routine->scratch, kernel) + kernel->results.count;
    kernel->tiling = choose_tiling(kernel->inputs[0].view.shape, reduced, operands);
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

// Results that are not reduced may lie on an input, so the last kernel stores them.
void add_map(Routine *routine, const MapProgram *program, OperandList operands) {
    if (!operands.count) return;
    int count = program->results.count, left = 0;
    const Operand *results = operands.items + operands.count - count;
    unsigned *masks = NEW_ARRAY(routine->scratch, unsigned, count);
    bool *is_done = NEW_ARRAY(routine->scratch, bool, count);
    for (int i = 0; i < count; i++) {
        masks[i] = reduced_axes(program, i, &results[i].view);
        left += masks[i] != 0;
    }
    do {
        MapKernel kernel = {program, operands.items, .value_type = value_type(program, operands)};
        unsigned reduced = 0;
        for (int i = 0; i < count; i++) {
            if (!reduced && !is_done[i]) reduced = masks[i];
            if (!reduced || masks[i] != reduced) continue;
            PUSH(routine->scratch, &kernel.results,
                 (MapResult){program->results.items[i], results[i], true});
            is_done[i] = true;
            left--;
        }
        for (int i = 0; i < count && !left; i++)
            if (!masks[i])
                PUSH(routine->scratch, &kernel.results,
                     (MapResult){program->results.items[i], results[i]});
        add_kernel(routine, &kernel, reduced);
    } while (left);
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

bool lower_map(Routine *routine) {
    OperandList operands = {0};
    for (int i = 0; i < operand_count(routine->instruction); i++)
        PUSH(routine->scratch, &operands, routine_operand(routine, i));
    add_map(routine, routine->instruction->attributes, operands);
    return true;
}

bool lower_copy(Routine *routine) {
    add_copy(routine, routine_operand(routine, 1), routine_operand(routine, 0));
    return true;
}
