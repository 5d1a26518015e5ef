// Prints the calls of the kernels in indexing.cuh.
#include "backends/cuda/module/kernel.h"

#include <inttypes.h>

static int64_t count_of(Operand operand) {
    return shape_count(operand.view.shape);
}

bool lower_iota(Routine *routine) {
    Draft draft = draft_begin(routine);
    Operand result = routine_operand(routine, 0);
    text_printf(&draft.body, "%s[i] = float(i);", draft_pointer(&draft, result));
    draft_end_for_each(&draft, count_of(result));
    return true;
}

bool lower_int(Routine *routine) {
    Draft draft = draft_begin(routine);
    Operand x = routine_operand(routine, 0), result = routine_operand(routine, 1);
    const char *from = draft_pointer(&draft, x);
    text_printf(&draft.body, "%s[i] = int(%s[i]);", draft_pointer(&draft, result), from);
    draft_end_for_each(&draft, count_of(result));
    return true;
}

// The result is dense, in any order.
bool lower_random(Routine *routine) {
    Draft draft = draft_begin(routine);
    Operand result = routine_operand(routine, 2);
    Shape shape = result.view.shape;
    int64_t logical[MAX_RANK];
    strides_dense(shape, NULL, logical);
    const char *counter = draft_pointer_as(&draft, routine_operand(routine, 1), "unsigned");
    text_printf(&draft.body, "%s[i] = uniform(%s, %" PRIu64 "ULL, %" PRId64 ", 0",
                draft_pointer(&draft, result), counter, ATTRIBUTES(routine->instruction, uint64_t),
                shape_count(shape_tail(shape)));
    bool is_row_major = strides_equal(shape, logical, result.view.strides);
    for (int axis = 0; axis < shape.rank && !is_row_major; axis++)
        if (shape.dims[axis] > 1)
            text_printf(&draft.body, " + i / %" PRId64 " %% %" PRId64 " * %" PRId64,
                        result.view.strides[axis], shape.dims[axis], logical[axis]);
    text_append(&draft.body, is_row_major ? " + i);" : ");");
    draft_end_for_each(&draft, count_of(result));
    return true;
}

bool lower_argmax(Routine *routine) {
    enum { TURNS = 8 };
    Draft draft = draft_begin(routine);
    Operand x = routine_operand(routine, 0), result = routine_operand(routine, 1);
    int axis = ATTRIBUTES(routine->instruction, int);
    int64_t strides[MAX_RANK], length = x.view.shape.dims[axis], count = count_of(result);
    strides_dense(x.view.shape, NULL, strides);
    int width = strides[axis] == 1 ? power_of_two_for(length / TURNS, MOST_THREADS) : 1;
    int threads = power_of_two_for(count * width, MOST_THREADS);
    const char *from = draft_pointer(&draft, x);
    text_printf(&draft.body, "argmax(%s, %s, %" PRId64 ", %" PRId64 ", %" PRId64 ", %d);\n", from,
                draft_pointer(&draft, result), count, length, strides[axis], width);
    draft_end(&draft, ceil_div(count * width, threads), threads);
    return true;
}

// The rows of a tensor that is read and of one that is written.
typedef struct {
    const char *from, *to;
    int64_t width; // in words
} Rows;

static Rows rows_in_words(Draft *draft, Operand from, Operand to, Shape row) {
    int64_t bytes = array_bytes((Array){from.view.dtype, row});
    int word = 16;
    while (bytes % word || from.alignment % word || to.alignment % word)
        word /= 2;
    const char *type = word >= 4 ? str_format(draft->body.arena, "Pack<int, %d>", word / 4)
                                 : source_type(word == 2 ? DTYPE_U16 : DTYPE_U8);
    Rows rows = {draft_pointer_as(draft, from, type), .width = bytes / word};
    rows.to = draft_pointer_as(draft, to, type);
    return rows;
}

bool lower_rows(Routine *routine) {
    Draft draft = draft_begin(routine);
    Operand x = routine_operand(routine, 0), result = routine_operand(routine, 2);
    Rows rows = rows_in_words(&draft, x, result, shape_tail(x.view.shape));
    int64_t count = result.view.shape.dims[0];
    text_printf(&draft.body, "%s[i] = take_rows(i, %s, %s, %" PRId64 ", %" PRId64 ");", rows.to,
                rows.from, draft_pointer(&draft, routine_operand(routine, 1)),
                x.view.shape.dims[0] - count, rows.width);
    draft_end_for_each(&draft, count * rows.width);
    return true;
}

bool lower_gather(Routine *routine) {
    Draft draft = draft_begin(routine);
    Operand table = routine_operand(routine, 0), indices = routine_operand(routine, 1);
    Rows rows =
        rows_in_words(&draft, table, routine_operand(routine, 2), shape_tail(table.view.shape));
    text_printf(&draft.body, "%s[i] = gather(i, %s, %s, %" PRId64 ", %" PRId64 ");", rows.to,
                rows.from, draft_pointer(&draft, indices), table.view.shape.dims[0], rows.width);
    draft_end_for_each(&draft, count_of(indices) * rows.width);
    return true;
}

bool lower_put(Routine *routine) {
    Operand fresh = routine_operand(routine, 1), table = routine_operand(routine, 3);
    if (!operands_overlap(routine->instruction, 0, 3))
        add_copy(routine, table, routine_operand(routine, 0));
    Draft draft = draft_begin(routine);
    const int64_t *dims = fresh.view.shape.dims;
    Rows rows = rows_in_words(&draft, fresh, table, shape_tail(shape_tail(fresh.view.shape)));
    text_printf(&draft.body, "put(i, %s, %s, %s, %" PRId64 ", %" PRId64 ", %" PRId64 ");",
                rows.from, draft_pointer(&draft, routine_operand(routine, 2)), rows.to, dims[1],
                table.view.shape.dims[1], rows.width);
    draft_end_for_each(&draft, dims[0] * dims[1] * rows.width);
    return true;
}

bool lower_scatter_add(Routine *routine) {
    Operand values = routine_operand(routine, 0), indices = routine_operand(routine, 1);
    Operand table = routine_operand(routine, 2);
    MapProgram zeros = {{&(MapStep){&op_constant}, 1}, {&(int){0}, 1}};
    add_loose_map(routine, &zeros, OPERANDS(table), table.view.strides);

    Operand links = routine_scratch(routine, DTYPE_I32, SHAPE(count_of(indices), 2), NULL);
    Draft draft = draft_begin(routine);
    const char *chains = draft_pointer_as(&draft, links, "Link");
    text_printf(&draft.body, "link(%s, %" PRId64 ", %s);\n", draft_pointer(&draft, indices),
                count_of(indices), chains);
    draft_end(&draft, ceil_div(count_of(indices) * WARP, MOST_THREADS), MOST_THREADS);

    draft = draft_begin(routine);
    const char *from = draft_pointer(&draft, values), *rows = draft_pointer(&draft, indices);
    chains = draft_pointer_as(&draft, links, "Link");
    text_printf(&draft.body, "scatter_add(i, %s, %s, %s, %s, %" PRId64 ", %" PRId64 ");", from,
                rows, chains, draft_pointer(&draft, table), table.view.shape.dims[0],
                shape_count(shape_tail(table.view.shape)));
    draft_end_for_each(&draft, count_of(values));
    return true;
}
