// Strided views of tensor memory, and the index arithmetic that reference kernels are written in.
#pragma once

#include "core/base/array.h"

typedef struct {
    void *data; // NULL for an input that is left out
    DType dtype;
    Shape shape;
    int64_t strides[MAX_RANK]; // in elements
} View;

typedef struct {
    int64_t at[MAX_RANK];
} Index;

#define AT(...) ((Index){{__VA_ARGS__}})

// Visits every index of a shape in row-major order.
#define FOR_INDEX(index, shape)                                     \
    for (Index index = {0}, *more_##index = &(index); more_##index; \
         more_##index = index_next(&(index), shape))

// Steps to the next index; NULL after the last.
Index *index_next(Index *index, Shape shape);

// The strides of a dense tensor whose axes lie in `order`, outermost first; NULL is row-major.
void strides_dense(Shape shape, const int *order, int64_t *strides);
// Whether two sets of strides address the same elements: those of axes of size 1 do not matter.
bool strides_equal(Shape shape, const int64_t *a, const int64_t *b);
// Sorts the axes from the largest stride to the smallest.
void strides_order(Shape shape, const int64_t *strides, int *order);

View view_of_array(Array array);
// The view stretched to `shape` by strides of 0.
View view_broadcast(View view, Shape shape);
double view_get(const View *view, Index index);
void view_set(const View *view, Index index, double value);
void view_add(const View *view, Index index, double value);
void view_fill(const View *view, double value);
// Between views of one type and shape.
void view_copy(const View *to, const View *from);
// The number of elements from the view's first to its last.
int64_t view_span(const View *view);
// Gives views of one shape a shorter one that visits the same elements together: the axes are
// sorted by `leading_strides`, and neighbours that lie evenly in every view are merged. The rank
// that is left is at least 2.
void views_coalesce(View *views, int count, const int64_t *leading_strides);
