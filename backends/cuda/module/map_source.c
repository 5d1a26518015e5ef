// Prints one kernel of a map. For step N, xN holds what was loaded, vN one lane's value, and yN
// what will be stored; iA is the index along axis A.
#include "backends/cuda/module/map.h"

#include <inttypes.h>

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

// The indices along the axes in `mask`, from their joint index `name`.
static void print_indices(Text *body, const Tiling *tiling, unsigned mask, const char *name) {
    int64_t inner = 1;
    for (int axis = tiling->shape.rank - 1; axis >= 0; axis--) {
        int64_t size = tiling->shape.dims[axis];
        if (!(mask >> axis & 1) || size == 1) continue;
        text_printf(body, "const Index i%d = %s / %" PRId64 " %% %" PRId64 ";\n", axis, name, inner,
                    size);
        inner *= size;
    }
}

// The operand's pointer at the thread's indices.
static const char *element(Draft *draft, const Tiling *tiling, Operand operand) {
    Text text = {.arena = draft->body.arena};
    text_printf(&text, "%s + (0", draft_pointer(draft, operand));
    for (int axis = 0, last = tiling->shape.rank - 1; axis <= last; axis++) {
        int64_t stride = operand.view.strides[axis] * (axis == last ? tiling->lanes : 1);
        if (stride && tiling->shape.dims[axis] > 1)
            text_printf(&text, " + i%d * %" PRId64, axis, stride);
    }
    text_append(&text, ")");
    return text.data;
}

// The last argument of `load` or `store`. There is none if the lanes can be moved as one.
static const char *lane_stride(Draft *draft, const Tiling *tiling, Operand operand) {
    const View *view = &operand.view;
    int last = view->shape.rank - 1;
    bool is_packed = tiling->lanes > 1 && view->strides[last] == 1 &&
                     operand.alignment % (tiling->lanes * dtype_size(view->dtype)) == 0;
    for (int axis = 0; axis < last; axis++)
        is_packed &= view->shape.dims[axis] == 1 || view->strides[axis] % tiling->lanes == 0;
    return is_packed ? "" : str_format(draft->body.arena, ", %" PRId64, view->strides[last]);
}

static void print_step(Text *body, const MapStep *step, int number) {
    text_printf(body, "const Value v%d = ", number);
    if (step->op == &op_read) {
        text_printf(body, "x%d[lane]", number);
    } else if (step->op == &op_constant) {
        text_append(body, source_float(step->constant).text);
    } else if (step->op->kind == OP_REDUCTION) {
        text_printf(body, "v%d", step->arguments[0]);
    } else {
        text_printf(body, "op_%s", step->op->name);
        for (int i = 0; i < step->argument_count; i++)
            text_printf(body, "%sv%d", i ? ", " : "(", step->arguments[i]);
        text_append(body, ")");
    }
    text_append(body, ";\n");
}

static const Op *op_of(const MapKernel *kernel, const MapResult *result) {
    return kernel->program->steps.items[result->step].op;
}

// All loads come before any store, since a result may lie on an input.
static void print_loop_body(Draft *draft, const MapKernel *kernel) {
    const Tiling *tiling = &kernel->tiling;
    const MapStep *steps = kernel->program->steps.items;
    const MapResult *first = kernel->results.items, *end = first + kernel->results.count;
    Text *body = &draft->body;
    for (int i = 0; i < kernel->program->steps.count; i++) {
        if (!kernel->is_needed[i] || steps[i].op != &op_read) continue;
        Operand input = kernel->inputs[steps[i].arguments[0]];
        text_printf(body, "Value x%d[%d];\nload(x%d, %s%s);\n", i, tiling->lanes, i,
                    element(draft, tiling, input), lane_stride(draft, tiling, input));
    }
    text_printf(body, "#pragma unroll\nfor (int lane = 0; lane < %d; lane++) {\n", tiling->lanes);
    for (int i = 0; i < kernel->program->steps.count; i++)
        if (kernel->is_needed[i]) print_step(body, &steps[i], i);
    for (const MapResult *result = first; result < end; result++) {
        const char *lane = result->is_reduced && reduces_last_axis(tiling) ? "0" : "lane";
        int n = result->step;
        if (result->is_reduced)
            text_printf(body, "y%d[%s] = op_%s(y%d[%s], v%d);\n", n, lane,
                        op_of(kernel, result)->name, n, lane, n);
        else
            text_printf(body, "y%d[lane] = v%d;\n", n, n);
    }
    text_append(body, "}\n");
    for (const MapResult *result = first; result < end; result++)
        if (!result->is_reduced)
            text_printf(body, "store(%s, y%d%s);\n", element(draft, tiling, result->operand),
                        result->step, lane_stride(draft, tiling, result->operand));
}

static int total_lanes(const Tiling *tiling) {
    return reduces_last_axis(tiling) ? 1 : tiling->lanes;
}

static void declare_result(Text *body, const MapKernel *kernel, const MapResult *result) {
    int lanes = result->is_reduced ? total_lanes(&kernel->tiling) : kernel->tiling.lanes;
    text_printf(body, "Value y%d[%d]", result->step, lanes);
    for (int lane = 0; lane < lanes && result->is_reduced; lane++)
        text_printf(body, "%s%s", lane ? ", " : " = {",
                    source_float(op_of(kernel, result)->identity).text);
    text_append(body, result->is_reduced ? "};\n" : ";\n");
}

static void store_total(Draft *draft, const MapKernel *kernel, const MapResult *result) {
    const Tiling *tiling = &kernel->tiling;
    if (tiling->along > 1)
        text_printf(&draft->body, "reduce<op_%s>(y%d, place, %d, %d);\n",
                    op_of(kernel, result)->name, result->step, tiling->along,
                    reduces_last_axis(tiling) ? 1 : tiling->across);
    text_printf(&draft->body,
                "if (kept < %" PRId64 " && !place) store(%s + split * %" PRId64 ", y%d%s);\n",
                tiling->kept_count, element(draft, tiling, result->operand),
                tiling->kept_count * total_lanes(tiling), result->step,
                lane_stride(draft, tiling, result->operand));
}

void map_print(Routine *routine, const MapKernel *kernel) {
    const Tiling *tiling = &kernel->tiling;
    Draft draft = draft_begin(routine);
    Text *body = &draft.body;
    bool is_along_first = reduces_last_axis(tiling);
    int inner = is_along_first ? tiling->along : tiling->across;
    text_printf(body, "typedef %s Index;\ntypedef %s Value;\n", index_type(kernel),
                kernel->value_type);
    text_printf(body, "const Index place = threadIdx.x %s %d, split = blockIdx.x %% %" PRId64 ";\n",
                is_along_first ? "%" : "/", inner, tiling->splits);
    text_printf(body,
                "const Index kept = Index(blockIdx.x / %" PRId64 ") * %d + threadIdx.x %s %d;\n",
                tiling->splits, tiling->across, is_along_first ? "/" : "%", inner);
    print_indices(body, tiling, ~tiling->reduced, "kept");
    for (int i = 0; i < kernel->results.count; i++)
        declare_result(body, kernel, &kernel->results.items[i]);

    text_printf(body, "if (kept < %" PRId64 ")\n", tiling->kept_count);
    if (tiling->reduced)
        text_printf(body,
                    "for (Index turn = split * %d + place; turn < %" PRId64 "; turn += %" PRId64
                    ")\n",
                    tiling->along, tiling->reduced_count, tiling->along * tiling->splits);
    text_append(body, "{\n");
    print_indices(body, tiling, tiling->reduced, "turn");
    print_loop_body(&draft, kernel);
    text_append(body, "}\n");

    for (int i = 0; i < kernel->results.count; i++)
        if (kernel->results.items[i].is_reduced)
            store_total(&draft, kernel, &kernel->results.items[i]);
    draft_end(&draft, ceil_div(tiling->kept_count, tiling->across) * tiling->splits,
              tiling->across * tiling->along);
}
