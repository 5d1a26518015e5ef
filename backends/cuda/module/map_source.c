// Prints one kernel of a map. A step that is the same along a whole row is computed once, into the
// array rN. The others are computed in a loop over the row, one for each stage: xN holds what was
// loaded, vN one lane's value, and yN what will be stored. iA is the index along axis A.
#include "backends/cuda/module/map.h"

#include <inttypes.h>

typedef struct {
    Draft draft;
    Text *body;
    const MapKernel *kernel;
    const Tiling *tiling;
    const MapStep *steps;
    int count;
    int *stages;     // by step, as these
    bool *varies;    // along a row
    bool *is_loaded; // and kept for all the stages
} Printer;

static bool is_huge(Operand operand) {
    return shape_count(operand.view.shape) > INT32_MAX || view_span(&operand.view) > INT32_MAX;
}

// 32 bits divide much faster.
static const char *index_type(const MapKernel *kernel) {
    bool needs_more = false;
    for (int i = 0; i < kernel->program->steps.count; i++) {
        const MapStep *step = &kernel->program->steps.items[i];
        needs_more |= step->op == &op_read && is_huge(kernel->inputs[step->arguments[0]]);
    }
    for (int i = 0; i < kernel->results.count; i++)
        needs_more |= is_huge(kernel->results.items[i].operand);
    return needs_more ? "Long" : "unsigned";
}

// The indices along the axes in `mask`, from their joint index `name`, which is in range.
static void print_indices(const Printer *p, unsigned mask, const char *name) {
    int64_t inner = 1,
            all = mask == p->tiling->reduced ? p->tiling->reduced_count : p->tiling->kept_count;
    for (int axis = p->tiling->shape.rank - 1; axis >= 0; axis--) {
        int64_t size = p->tiling->shape.dims[axis];
        if (!(mask >> axis & 1) || size == 1) continue;
        text_printf(p->body, "const Index i%d = %s / %" PRId64, axis, name, inner);
        inner *= size;
        text_printf(p->body, inner == all ? ";\n" : " %% %" PRId64 ";\n", size);
    }
}

// Of the operand's element at the thread's indices.
static const char *offset(const Printer *p, Operand operand) {
    Text text = {.arena = p->body->arena};
    text_append(&text, "Index(0");
    for (int axis = 0, last = p->tiling->shape.rank - 1; axis <= last; axis++) {
        int64_t stride = operand.view.strides[axis] * (axis == last ? p->tiling->lanes : 1);
        if (stride && p->tiling->shape.dims[axis] > 1)
            text_printf(&text, " + i%d * %" PRId64, axis, stride);
    }
    text_append(&text, ")");
    return text.data;
}

static int row_lanes(const Printer *p) {
    return reduces_last_axis(p->tiling) ? 1 : p->tiling->lanes;
}

// The last argument of `load` or `store`. There is none if the lanes can be moved as one.
static const char *lane_stride(const Printer *p, Operand operand) {
    const View *view = &operand.view;
    int last = view->shape.rank - 1, lanes = p->tiling->lanes;
    bool is_packed =
        lanes > 1 && view->strides[last] == 1 &&
        operand.alignment % min_i64(lanes * dtype_size(view->dtype), WIDEST_ACCESS) == 0;
    for (int axis = 0; axis < last; axis++)
        is_packed &= view->shape.dims[axis] == 1 || view->strides[axis] % lanes == 0;
    return is_packed ? "" : str_format(p->body->arena, ", %" PRId64, view->strides[last]);
}

static void print_load(Printer *p, const char *to, int step) {
    Operand input = p->kernel->inputs[p->steps[step].arguments[0]];
    if (input.is_iota)
        text_printf(p->body, "count_up(%s, %s, %" PRId64 ");\n", to, offset(p, input),
                    input.view.strides[input.view.shape.rank - 1]);
    else
        text_printf(p->body, "load(%s, %s + %s%s);\n", to, draft_pointer(&p->draft, input),
                    offset(p, input), lane_stride(p, input));
}

static const char *value(const Printer *p, int step) {
    return str_format(p->body->arena,
                      p->varies[step]     ? "v%d"
                      : row_lanes(p) == 1 ? "r%d[0]"
                                          : "r%d[lane]",
                      step);
}

static void print_formula(const Printer *p, const MapStep *step) {
    if (step->op == &op_constant) {
        text_append(p->body, source_float(step->constant).text);
    } else if (step->op->kind == OP_REDUCTION) {
        text_append(p->body, p->tiling->reduced ? source_float(step->op->identity).text
                                                : value(p, step->arguments[0]));
    } else {
        text_printf(p->body, "op_%s", step->op->name);
        for (int i = 0; i < step->argument_count; i++)
            text_printf(p->body, "%s%s", i ? ", " : "(", value(p, step->arguments[i]));
        text_append(p->body, ")");
    }
    text_append(p->body, ";\n");
}

static void print_row_steps(Printer *p, int stage) {
    for (int i = 0; i < p->count; i++) {
        if (!p->kernel->is_needed[i] || p->varies[i] || p->stages[i] != stage) continue;
        text_printf(p->body, "Value r%d[%d];\n", i, row_lanes(p));
        if (p->steps[i].op == &op_read) {
            print_load(p, str_format(p->body->arena, "r%d", i), i);
            continue;
        }
        text_printf(p->body, "EACH(lane, %d) %s = ", row_lanes(p), value(p, i));
        print_formula(p, &p->steps[i]);
    }
}

static bool is_total(const Printer *p, int step, int stage) {
    return p->kernel->is_needed[step] && p->steps[step].op->kind == OP_REDUCTION &&
           p->stages[step] == stage && !p->varies[step];
}

static bool is_stored_in_loop(const Printer *p, const MapResult *result) {
    return varies_along(result->operand, p->tiling->reduced);
}

// By step: whether the stage's loop computes it. NULL if there is no loop.
static const bool *find_looped_steps(const Printer *p, int stage, bool stores) {
    bool *is_looped = NEW_ARRAY(p->body->arena, bool, p->count), has_loop = false;
    for (int i = 0; i < p->kernel->results.count && stores; i++)
        if (is_stored_in_loop(p, &p->kernel->results.items[i]))
            has_loop = is_looped[p->kernel->results.items[i].step] = true;
    for (int i = p->count - 1; i >= 0; i--) {
        is_looped[i] &= p->varies[i];
        has_loop |= is_total(p, i, stage);
        for (int a = 0; a < p->steps[i].argument_count; a++)
            is_looped[p->steps[i].arguments[a]] |= is_looped[i] || is_total(p, i, stage);
    }
    return has_loop ? is_looped : NULL;
}

static void open_turn(const Printer *p) {
    const Tiling *tiling = p->tiling;
    int64_t stride = tiling->along * tiling->splits;
    text_printf(p->body, "EACH(u, %d) {\nconst Index next = first + u * %" PRId64 ";\n",
                tiling->unrolled, stride);
    if (tiling->reduced_count % (stride * tiling->unrolled))
        text_printf(p->body,
                    "const bool counts = next < %" PRId64 ";\n"
                    "const Index turn = counts ? next : 0;\n",
                    tiling->reduced_count);
    else
        text_append(p->body, "const bool counts = true;\nconst Index turn = next;\n");
    print_indices(p, tiling->reduced, "turn");
}

// The loads of several turns come first, so that they are under way together, and before any
// store, since a result may lie on an input.
static void print_loads(Printer *p, const bool *is_looped, bool are_kept) {
    for (int i = 0; i < p->count; i++) {
        if (!is_looped[i] || p->steps[i].op != &op_read || p->is_loaded[i]) continue;
        text_printf(p->body, "Value x%d[%d][%d];\n", i, p->tiling->unrolled, p->tiling->lanes);
        open_turn(p);
        print_load(p, str_format(p->body->arena, "x%d[u]", i), i);
        text_append(p->body, "}\n");
        p->is_loaded[i] = are_kept;
    }
}

static void print_lanes(const Printer *p, const bool *is_looped, int stage) {
    for (int i = 0; i < p->count; i++) {
        const MapStep *step = &p->steps[i];
        if (is_total(p, i, stage)) {
            text_printf(p->body, "%s = op_%s(%s, %s);\n", value(p, i), step->op->name, value(p, i),
                        value(p, step->arguments[0]));
        } else if (is_looped[i] && step->op == &op_read) {
            text_printf(p->body, "const Value v%d = x%d[u][lane];\n", i, i);
        } else if (is_looped[i] && step->op->kind == OP_REDUCTION) {
            text_printf(p->body, "const Value v%d = %s;\n", i, value(p, step->arguments[0]));
        } else if (is_looped[i]) {
            text_printf(p->body, "const Value v%d = ", i);
            print_formula(p, step);
        }
    }
}

static void print_loop(Printer *p, int stage, bool stores) {
    const bool *is_looped = p->tiling->reduced ? find_looped_steps(p, stage, stores) : NULL;
    if (!is_looped) return;
    const Tiling *tiling = p->tiling;
    const MapResult *first = p->kernel->results.items,
                    *end = first + (stores ? p->kernel->results.count : 0);
    int64_t stride = tiling->along * tiling->splits * tiling->unrolled;
    bool repeats = stride < tiling->reduced_count;
    if (repeats)
        text_printf(p->body,
                    "LOOP (Index first = start; first < %" PRId64 "; first += %" PRId64 ") {\n",
                    tiling->reduced_count, stride);
    print_loads(p, is_looped, !repeats);
    open_turn(p);
    text_append(p->body, "if (!counts) continue;\n");
    for (const MapResult *result = first; result < end; result++)
        if (is_stored_in_loop(p, result))
            text_printf(p->body, "Value y%d[%d];\n", result->step, tiling->lanes);
    text_printf(p->body, "EACH(lane, %d) {\n", tiling->lanes);
    print_lanes(p, is_looped, stage);
    for (const MapResult *result = first; result < end; result++)
        if (is_stored_in_loop(p, result))
            text_printf(p->body, "y%d[lane] = %s;\n", result->step, value(p, result->step));
    text_append(p->body, "}\n");
    for (const MapResult *result = first; result < end; result++)
        if (is_stored_in_loop(p, result))
            text_printf(p->body, "if (has_row) store(%s + %s, y%d%s);\n",
                        draft_pointer(&p->draft, result->operand), offset(p, result->operand),
                        result->step, lane_stride(p, result->operand));
    text_append(p->body, repeats ? "}\n}\n" : "}\n");
}

static void print_totals(const Printer *p, int stage) {
    const Tiling *tiling = p->tiling;
    for (int i = 0; i < p->count && tiling->along > 1; i++)
        if (is_total(p, i, stage))
            text_printf(p->body, "reduce<op_%s, %d>(r%d, %d, %d);\n", p->steps[i].op->name,
                        tiling->across * tiling->along, i, tiling->along,
                        reduces_last_axis(tiling) ? 1 : tiling->across);
}

static void print_row_stores(Printer *p) {
    for (int i = 0; i < p->kernel->results.count; i++) {
        const MapResult *result = &p->kernel->results.items[i];
        if (is_stored_in_loop(p, result)) continue;
        text_printf(
            p->body, "if (has_row && !place) store(%s + %s + split * %" PRId64 ", r%d%s);\n",
            draft_pointer(&p->draft, result->operand), offset(p, result->operand),
            p->tiling->kept_count * row_lanes(p), result->step, lane_stride(p, result->operand));
    }
}

// A thread beyond the last row repeats the first, to come to the barriers, and stores nothing.
static void print_position(const Printer *p, int64_t blocks) {
    const Tiling *tiling = p->tiling;
    bool is_along_first = reduces_last_axis(tiling);
    int inner = is_along_first ? tiling->along : tiling->across;
    text_printf(p->body,
                "const Index place = threadIdx.x %s %d, split = blockIdx.x / %" PRId64
                " %% %" PRId64 ";\n"
                "const Index start = split * %d + place, first = start;\n"
                "const Index row = Index(blockIdx.x %% %" PRId64 ") * %d + threadIdx.x %s %d;\n",
                is_along_first ? "%" : "/", inner, blocks, tiling->splits, tiling->along, blocks,
                tiling->across, is_along_first ? "/" : "%", inner);
    if (tiling->kept_count % tiling->across)
        text_printf(p->body, "const bool has_row = row < %" PRId64 ";\n", tiling->kept_count);
    else
        text_append(p->body, "const bool has_row = true;\n");
    text_append(p->body, "const Index kept = has_row ? row : 0;\n");
    print_indices(p, ~tiling->reduced, "kept");
}

// A reduction along no axis at all is its argument, and is stored in the loop.
static void find_varying_steps(Printer *p) {
    for (int i = 0; i < p->count; i++) {
        const MapStep *step = &p->steps[i];
        if (step->op == &op_read)
            p->varies[i] = varies_along(p->kernel->inputs[step->arguments[0]], p->tiling->reduced);
        for (int a = 0; a < step->argument_count && step->op->kind != OP_REDUCTION; a++)
            p->varies[i] |= p->varies[step->arguments[a]];
    }
    for (int i = 0; i < p->kernel->results.count; i++) {
        const MapResult *result = &p->kernel->results.items[i];
        if (p->steps[result->step].op->kind == OP_REDUCTION)
            p->varies[result->step] = is_stored_in_loop(p, result);
    }
}

static int last_stage(const Printer *p) {
    int last = 0;
    for (int i = 0; i < p->kernel->results.count; i++)
        last = (int)max_i64(last, p->stages[p->kernel->results.items[i].step]);
    return last;
}

void map_print(Routine *routine, const MapKernel *kernel) {
    Arena *arena = routine->scratch;
    const Tiling *tiling = &kernel->tiling;
    int count = kernel->program->steps.count;
    Printer printer = {draft_begin(routine),
                       &printer.draft.body,
                       kernel,
                       tiling,
                       kernel->program->steps.items,
                       count,
                       map_stages(arena, kernel->program),
                       NEW_ARRAY(arena, bool, count),
                       NEW_ARRAY(arena, bool, count)};
    int64_t blocks = ceil_div(tiling->kept_count, tiling->across);
    text_printf(printer.body, "typedef %s Index;\ntypedef %s Value;\n", index_type(kernel),
                kernel->value_type);
    print_position(&printer, blocks);
    find_varying_steps(&printer);
    for (int stage = 0, last = last_stage(&printer); stage <= last; stage++) {
        print_row_steps(&printer, stage);
        print_loop(&printer, stage, stage == last);
        print_totals(&printer, stage);
    }
    print_row_stores(&printer);
    draft_end(&printer.draft, blocks * tiling->splits, tiling->across * tiling->along);
}
