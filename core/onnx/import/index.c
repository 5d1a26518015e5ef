// ONNX's ops that pick, join and pad entries.
#include "core/onnx/import/call.h"

static Tensor concat(Call *call) {
    Tensor *parts = NEW_ARRAY(call->graph->arena, Tensor, call->input_count);
    int count = 0;
    for (int i = 0; i < call->input_count; i++)
        if (shape_count(input_shape(call, i))) parts[count++] = any_input(call, i);
    if (!count) return set_empty_output(call, 0, input_shape(call, 0));
    bool are_alike = true;
    for (int i = 1; i < count; i++)
        are_alike &= parts[i]->dtype == parts[0]->dtype;
    for (int i = 0; i < count && !are_alike; i++)
        parts[i] = k_float(parts[i]);
    return k_concat(parts, count, axis_attribute(call, parts[0]->shape.rank, 1));
}

static Tensor split(Call *call) {
    Shape whole = input_shape(call, 0);
    int axis = axis_attribute(call, whole.rank, 0), count = call->output_count;
    IntList given = given_ints(call, "split", 1);
    int64_t size = whole.dims[axis], usual = ceil_div(size, count), start = 0;
    bool is_even = size && usual * count == size && count <= MAX_RESULTS;
    for (int i = 0; i < count; i++)
        is_even &= int_at(given, i, usual) == usual;
    Tensor parts[MAX_RESULTS];
    if (is_even) k_split(any_input(call, 0), axis, count, parts);
    for (int i = 0; i < count; start += whole.dims[axis], i++) {
        whole.dims[axis] = int_at(given, i, min_i64(usual, size - start));
        if (!shape_count(whole))
            set_empty_output(call, i, whole);
        else
            set_output(call, i,
                       is_even ? parts[i]
                               : k_slice(any_input(call, 0), axis, start, whole.dims[axis]));
    }
    return call->outputs[0].tensor;
}

// As Python's slices, but going back, a start before the first entry stays at it.
static Tensor slice(Call *call) {
    Shape shape = input_shape(call, 0);
    IntList starts = given_ints(call, "starts", 1), ends = given_ints(call, "ends", 2);
    IntList steps = given_ints(call, NULL, 4);
    Axes axes = given_axes(call, 3, shape.rank);
    Tensor x = shape_count(shape) ? any_input(call, 0) : NULL;
    for (int i = 0; i < starts.count && i < shape.rank; i++) {
        int axis = i < axes.count ? axes.items[i] : i;
        int64_t size = shape.dims[axis], step = int_at(steps, i, 1), back = step < 0;
        int64_t start = starts.items[i], end = int_at(ends, i, size);
        if (!step) return graph_fail(call->graph, "its step is 0");
        start = min_i64(max_i64(start < 0 ? start + size : start, 0), size - back);
        end = min_i64(max_i64(end < 0 ? end + size : end, -back), size - back);
        shape.dims[axis] =
            ceil_div(max_i64(back ? start - end : end - start, 0), back ? -step : step);
        bool is_cut = starts.items[i] || int_at(ends, i, 0) < INT32_MAX;
        // A slice that just reaches the end may not at other sizes, which an export compares.
        if (shape_count(shape))
            x = step == 1 && is_cut ? k_slice(x, axis, start, shape.dims[axis])
                                    : k_take_every(x, axis, start, shape.dims[axis], step);
    }
    return shape_count(shape) ? x : set_empty_output(call, 0, shape);
}

static Tensor from_front(const Call *call, Tensor indices, int64_t size) {
    TensorList *strays = call->import->use.stray_indices;
    Tensor zero = k_scalar(call->graph, 0), x = k_float(indices);
    x = k_add(x, k_mul_scalar(k_less(x, zero), (double)size));
    Tensor is_stray = k_add(k_less(x, zero), k_less_equal(k_scalar(call->graph, (double)size), x));
    if (strays) PUSH(call->graph->arena, strays, k_unsqueeze(k_sum_all(is_stray), 0));
    return x;
}

// An index out of range would give zeros, so the data's token ids are held to the table's rows.
static Tensor gather(Call *call) {
    Build *build = call->import->scope.build;
    Tensor x = any_input(call, 0), indices = any_input(call, 1), source = indices;
    int axis = axis_attribute(call, x->shape.rank, 0);
    int64_t size = k_dim(x, axis);
    const Array *known = known_value(&call->import->constants, indices);
    for (int64_t i = 0; known && i < shape_count(known->shape); i++)
        if (!(array_get(*known, i) >= (double)-size && array_get(*known, i) < (double)size))
            return graph_fail(call->graph, "it takes entry %.0f of %lld, along axis %d of %s",
                              array_get(*known, i), (long long)size, axis,
                              shape_text(x->shape).text);
    if (known && !indices->shape.rank)
        return k_squeeze(k_slice(x, axis, (int64_t)array_get(*known, 0), 1), axis);
    while (source->op == &op_reshape)
        source = source->inputs[0];
    if (source == build->input)
        build->token_count = build->token_count ? min_i64(build->token_count, size) : size;
    return k_take(x, axis, from_front(call, indices, size));
}

// One step from places along the axes so far to those along one more.
static Tensor extend_place(Tensor place, Tensor along, int64_t size) {
    return place ? k_add(k_mul_scalar(place, (double)size), along) : along;
}

static Tensor take_flat(Tensor x, int axes, Tensor places) {
    x = k_reshape_axes(x, 0, axes, SHAPE(-1));
    if (k_dim(x, 0) > 1 << 24) return graph_fail(x->graph, "it picks among more than 2^24 entries");
    return k_gather(x, k_int(places));
}

static Tensor gather_elements(Call *call) {
    Tensor x = any_input(call, 0), indices = input(call, 1), place = NULL;
    int picked = axis_attribute(call, x->shape.rank, 0);
    for (int axis = 0; axis < x->shape.rank; axis++)
        place = extend_place(place,
                             axis == picked ? from_front(call, indices, k_dim(x, axis))
                                            : k_iota_like(indices, axis),
                             k_dim(x, axis));
    return place ? take_flat(x, x->shape.rank, place) : x;
}

// The rows that the last axis of `indices` names, among the first axes of `x`.
static Tensor row_places(const Call *call, Tensor x, Tensor indices, int shared) {
    Tensor place = NULL;
    for (int axis = 0; axis < shared + min_i64(k_dim(indices, -1), MAX_RANK + 1); axis++)
        place =
            extend_place(place,
                         axis < shared ? k_iota_like(indices, axis)
                                       : from_front(call, k_slice(indices, -1, axis - shared, 1),
                                                    k_dim(x, axis)),
                         k_dim(x, axis));
    return k_squeeze(place, -1);
}

static Tensor gather_rows(Call *call) {
    Tensor x = any_input(call, 0), indices = input(call, 1);
    int shared = (int)min_i64(max_i64(int_attribute(call, "batch_dims", 0), 0), MAX_RANK);
    return take_flat(x, shared + (int)k_dim(indices, -1), row_places(call, x, indices, shared));
}

// Each row gathers its update. Rows that have several get them in rounds.
static Tensor scatter_rows(Call *call) {
    static Tensor (*const joins[])(Tensor, Tensor) = {NULL, k_add, k_mul, k_maximum, k_minimum};
    enum { MOST_ROUNDS = 64, MOST_ROWS = 1 << 24 };
    int join = choice_attribute(call, "reduction", CHOICES("none", "add", "mul", "max", "min"));
    if (!shape_count(input_shape(call, 1))) return any_input(call, 0);
    Tensor x = input(call, 0), indices = input(call, 1);
    FloatList places = known_tensor(call, row_places(call, x, indices, 0), 1);
    Tensor rows = k_reshape_axes(x, 0, (int)k_dim(indices, -1), SHAPE(-1));
    rows = k_reshape(rows, SHAPE(k_dim(rows, 0), -1));
    Tensor updates = k_reshape(input(call, 2), SHAPE(places.count, k_dim(rows, 1)));
    int64_t count = k_dim(rows, 0);
    if (call_failed(call) || count > MOST_ROWS)
        return graph_fail(call->graph, "it has more than 2^24 rows");
    float *sources[MOST_ROUNDS] = {0}; // from 1
    for (int i = 0, round = 0; i < places.count; i++, round = 0) {
        double place = places.items[i];
        if (!(place >= 0 && place < (double)count))
            return graph_fail(call->graph, "an index is out of range");
        while (join && round < MOST_ROUNDS && sources[round] && sources[round][(int)place] > 0)
            round++;
        if (round == MOST_ROUNDS) return graph_fail(call->graph, "a row has more than 64 updates");
        if (!sources[round]) sources[round] = new_table(call, count);
        if (!sources[round]) return call->graph->poison;
        sources[round][(int)place] = (float)(i + 1);
    }
    for (int round = 0; round < MOST_ROUNDS && sources[round]; round++) {
        Tensor source = k_literal(call->graph, (Array){DTYPE_F32, SHAPE(count), sources[round]});
        Tensor update = k_take(updates, 0, k_relu(k_add_scalar(source, -1)));
        rows = k_where(k_unsqueeze(source, 1), join ? joins[join](rows, update) : update, rows);
    }
    return k_reshape(rows, x->shape);
}

static Tensor pad(Call *call) {
    enum { WIDEST_COPIED = 8192 }; // each entry that is copied is a node
    int mode = choice_attribute(call, "mode", CHOICES("constant", "reflect", "edge", "wrap"));
    Tensor x = input(call, 0), value = k_scalar(call->graph, float_attribute(call, "value", 0));
    if (has_input(call, 2) && shape_count(input_shape(call, 2)))
        value = k_reshape(input(call, 2), (Shape){0});
    IntList pads = given_ints(call, "pads", 1);
    Axes axes = has_input(call, 3) ? given_axes(call, 3, x->shape.rank) : k_axes_from(x, 0);
    if (pads.count != 2 * axes.count)
        return graph_fail(call->graph, "it needs two amounts for each axis");
    for (int i = 0; i < axes.count; i++) {
        int64_t before = pads.items[i], after = pads.items[axes.count + i];
        if (mode == PADDING_ZEROS) {
            x = k_pad(x, axes.items[i], before, after, value);
            continue;
        }
        if (max_i64(before, after) > WIDEST_COPIED)
            return graph_fail(call->graph, "its padding is too wide");
        x = k_pad(x, axes.items[i], min_i64(before, 0), min_i64(after, 0), value);
        x = nn_pad_axis(x, axes.items[i], (int)max_i64(before, 0), (int)max_i64(after, 0), mode);
    }
    return x;
}

static Tensor triangle(Call *call) {
    if (!shape_count(input_shape(call, 0))) return set_empty_output(call, 0, input_shape(call, 0));
    Tensor x = input(call, 0), zero = k_scalar(call->graph, 0);
    Tensor diagonal = k_sub(k_iota_like(x, -1), k_iota_like(x, -2));
    Tensor edge = has_input(call, 1) ? input(call, 1) : zero;
    bool is_upper = int_attribute(call, "upper", 1);
    return k_where(is_upper ? k_less_equal(edge, diagonal) : k_less_equal(diagonal, edge), x, zero);
}

const Translation index_translations[] = {
    {"Concat", concat},
    {"Split", split},
    {"Slice", slice},
    {"Gather", gather},
    {"GatherElements", gather_elements},
    {"GatherND", gather_rows},
    {"ScatterND", scatter_rows},
    {"Pad", pad},
    {"Trilu", triangle},
    {0},
};
