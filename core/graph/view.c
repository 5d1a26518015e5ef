// Element access through strides.
#include "core/graph/view.h"

Index *index_next(Index *index, Shape shape) {
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        if (++index->at[axis] < shape.dims[axis]) return index;
        index->at[axis] = 0;
    }
    return NULL;
}

void strides_dense(Shape shape, const int *order, int64_t *strides) {
    int64_t stride = 1;
    for (int i = shape.rank - 1; i >= 0; i--) {
        int axis = order ? order[i] : i;
        strides[axis] = stride;
        stride *= shape.dims[axis];
    }
}

bool strides_equal(Shape shape, const int64_t *a, const int64_t *b) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] > 1 && a[axis] != b[axis]) return false;
    return true;
}

void strides_order(Shape shape, const int64_t *strides, int *order) {
    for (int axis = 0; axis < shape.rank; axis++) {
        int i = axis;
        for (; i > 0 && strides[order[i - 1]] < strides[axis]; i--)
            order[i] = order[i - 1];
        order[i] = axis;
    }
}

View view_of_array(Array array) {
    View view = {array.data, array.dtype, array.shape};
    strides_dense(array.shape, NULL, view.strides);
    return view;
}

View view_broadcast(View view, Shape shape) {
    View wide = {view.data, view.dtype, shape};
    int added = shape.rank - view.shape.rank;
    for (int axis = 0; axis < view.shape.rank; axis++)
        wide.strides[added + axis] = view.shape.dims[axis] == 1 ? 0 : view.strides[axis];
    return wide;
}

static int64_t offset_of(const View *view, const Index *index) {
    int64_t offset = 0;
    for (int axis = 0; axis < view->shape.rank; axis++)
        offset += index->at[axis] * view->strides[axis];
    return offset;
}

double view_get(const View *view, Index index) {
    int64_t offset = offset_of(view, &index);
    if (view->dtype == DTYPE_F32) return ((const float *)view->data)[offset];
    return array_get((Array){view->dtype, .data = view->data}, offset);
}

void view_set(const View *view, Index index, double value) {
    int64_t offset = offset_of(view, &index);
    if (view->dtype == DTYPE_F32)
        ((float *)view->data)[offset] = (float)value;
    else
        array_set((Array){view->dtype, .data = view->data}, offset, value);
}

void view_add(const View *view, Index index, double value) {
    view_set(view, index, view_get(view, index) + value);
}

void view_fill(const View *view, double value) {
    FOR_INDEX(index, view->shape) {
        view_set(view, index, value);
    }
}

// Along one axis at a time.
static void copy_box(const View *to, const View *from, int axis) {
    Shape others = to->shape;
    int64_t size = dtype_size(to->dtype), length = others.dims[axis];
    int64_t to_step = to->strides[axis] * size, from_step = from->strides[axis] * size;
    others.dims[axis] = 1;
    FOR_INDEX(start, others) {
        char *target = (char *)to->data + offset_of(to, &start) * size;
        const char *source = (const char *)from->data + offset_of(from, &start) * size;
        for (int64_t i = 0; i < length; i++) {
            if (size == 4) // a copy of a known size needs no call
                memcpy(target + i * to_step, source + i * from_step, 4);
            else
                memcpy(target + i * to_step, source + i * from_step, (size_t)size);
        }
    }
}

// Halves the longest axis until a box fits in the cache, whatever the two layouts are.
void view_copy(const View *to, const View *from) {
    enum { LARGEST_BOX = 4096 };
    View parts[] = {*to, *from};
    views_coalesce(parts, 2, to->strides);
    Shape shape = parts[0].shape;
    int longest = 0;
    for (int axis = 1; axis < shape.rank; axis++)
        if (shape.dims[axis] >= shape.dims[longest]) longest = axis;
    if (shape_count(shape) <= LARGEST_BOX) {
        copy_box(&parts[0], &parts[1], longest);
        return;
    }
    int64_t half = shape.dims[longest] / 2;
    parts[0].shape.dims[longest] = parts[1].shape.dims[longest] = half;
    view_copy(&parts[0], &parts[1]);
    for (int i = 0; i < 2; i++) {
        parts[i].shape.dims[longest] = shape.dims[longest] - half;
        parts[i].data =
            (char *)parts[i].data + half * parts[i].strides[longest] * dtype_size(to->dtype);
    }
    view_copy(&parts[0], &parts[1]);
}

int64_t view_span(const View *view) {
    int64_t span = 1;
    for (int axis = 0; axis < view->shape.rank; axis++)
        span += (view->shape.dims[axis] - 1) * view->strides[axis];
    return span;
}

void views_coalesce(View *views, int count, const int64_t *leading_strides) {
    Shape from = views[0].shape, shape = {0};
    int order[MAX_RANK], innermost[MAX_RANK]; // of the old axes in each new one
    strides_order(from, leading_strides, order);
    for (int i = 0; i < from.rank; i++) {
        int axis = order[i];
        if (from.dims[axis] == 1) continue;
        bool merges = shape.rank > 0;
        for (int v = 0; merges && v < count; v++)
            merges = views[v].strides[innermost[shape.rank - 1]] ==
                     views[v].strides[axis] * from.dims[axis];
        if (!merges) shape.dims[shape.rank++] = 1;
        shape.dims[shape.rank - 1] *= from.dims[axis];
        innermost[shape.rank - 1] = axis;
    }
    int kept = shape.rank;
    while (shape.rank < 2)
        shape = shape_prepend(1, shape);
    for (int v = 0; v < count; v++) {
        View view = {views[v].data, views[v].dtype, shape};
        for (int axis = 0; axis < kept; axis++)
            view.strides[shape.rank - kept + axis] = views[v].strides[innermost[axis]];
        views[v] = view;
    }
}
