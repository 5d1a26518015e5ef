// Ops whose rows are chosen by the values of another tensor. They all work on row-major memory.
#include "core/graph/op_table.h"

#include <inttypes.h>

static int64_t row_bytes(const View *table) {
    return shape_count(shape_tail(table->shape)) * dtype_size(table->dtype);
}

static int rows_infer(Tensor node, TensorType *results) {
    Tensor x = node->inputs[0];
    int64_t count = ATTRIBUTES(node, int64_t);
    require_type(node, node->inputs[1], "start", DTYPE_I32, (Shape){0});
    if (count > k_dim(x, 0))
        graph_fail(node->graph, "%s has no %" PRId64 " rows", shape_text(x->shape).text, count);
    results[0] = (TensorType){x->dtype, shape_prepend(count, shape_tail(x->shape))};
    return 1;
}

static void rows_reference(const void *attributes, const View *inputs, const View *results) {
    int64_t count = results[0].shape.dims[0], size = row_bytes(&inputs[0]);
    int64_t start =
        min_i64(max_i64(*(int32_t *)inputs[1].data, 0), inputs[0].shape.dims[0] - count);
    memcpy(results[0].data, (const char *)inputs[0].data + start * size, (size_t)(count * size));
}

const Op op_rows = {"rows",
                    OP_KERNEL,
                    sizeof(int64_t),
                    ORDER_ROW_MAJOR,
                    ORDER_ROW_MAJOR,
                    .infer = rows_infer,
                    .reference = rows_reference};

Tensor k_rows(Tensor x, Tensor start, int64_t count) {
    return K_OP(op_rows, &count, x, start);
}

static int int_infer(Tensor node, TensorType *results) {
    require_dtype(node, node->inputs[0], DTYPE_F32);
    results[0] = (TensorType){DTYPE_I32, node->inputs[0]->shape};
    return 1;
}

static void int_reference(const void *attributes, const View *inputs, const View *results) {
    dtype_convert(results[0].data, DTYPE_I32, inputs[0].data, inputs[0].dtype,
                  shape_count(inputs[0].shape));
}

const Op op_int = {"int",
                   OP_KERNEL,
                   0,
                   ORDER_ROW_MAJOR,
                   ORDER_ROW_MAJOR,
                   .infer = int_infer,
                   .reference = int_reference};

Tensor k_int(Tensor x) {
    if (x->op == &op_float && x->inputs[0]->dtype == DTYPE_I32) return x->inputs[0];
    return x->dtype == DTYPE_I32 ? x : K_OP(op_int, NULL, x);
}

static int gather_infer(Tensor node, TensorType *results) {
    Tensor table = node->inputs[0], indices = node->inputs[1];
    require_dtype(node, indices, DTYPE_I32);
    if (table->shape.rank < 1 || table->shape.rank - 1 + indices->shape.rank > MAX_RANK) {
        graph_fail(node->graph, "cannot index a table of shape %s by %s",
                   shape_text(table->shape).text, shape_text(indices->shape).text);
        return 1;
    }
    results[0] = (TensorType){table->dtype, shape_tail(table->shape)};
    for (int axis = indices->shape.rank - 1; axis >= 0; axis--)
        results[0].shape = shape_prepend(indices->shape.dims[axis], results[0].shape);
    return 1;
}

static void gather_reference(const void *attributes, const View *inputs, const View *results) {
    const int32_t *indices = inputs[1].data;
    int64_t size = row_bytes(&inputs[0]);
    for (int64_t i = 0, count = shape_count(inputs[1].shape); i < count; i++) {
        char *row = (char *)results[0].data + i * size;
        if (indices[i] >= 0 && indices[i] < inputs[0].shape.dims[0])
            memcpy(row, (const char *)inputs[0].data + indices[i] * size, (size_t)size);
        else
            memset(row, 0, (size_t)size);
    }
}

static void gather_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = K_OP(op_scatter_add, &node->inputs[0]->shape.dims[0], seeds[0], node->inputs[1]);
}

const Op op_gather = {"gather",
                      OP_KERNEL,
                      0,
                      ORDER_ROW_MAJOR,
                      ORDER_ROW_MAJOR,
                      .infer = gather_infer,
                      .gradient = gather_gradient,
                      .reference = gather_reference};

Tensor k_gather(Tensor table, Tensor indices) {
    return K_OP(op_gather, NULL, table, indices);
}

static int scatter_add_infer(Tensor node, TensorType *results) {
    Shape row = node->inputs[0]->shape;
    for (int axis = 0; axis < node->inputs[1]->shape.rank; axis++)
        row = shape_tail(row);
    results[0].shape = shape_prepend(ATTRIBUTES(node, int64_t), row);
    return 1;
}

static void scatter_add_reference(const void *attributes, const View *inputs, const View *results) {
    const float *values = inputs[0].data;
    const int32_t *indices = inputs[1].data;
    float *table = results[0].data;
    int64_t rows = results[0].shape.dims[0], width = shape_count(shape_tail(results[0].shape));
    memset(table, 0, (size_t)(rows * width) * sizeof *table);
    for (int64_t i = 0, count = shape_count(inputs[1].shape); i < count; i++)
        for (int64_t j = 0; j < width && indices[i] >= 0 && indices[i] < rows; j++)
            table[indices[i] * width + j] += values[i * width + j];
}

const Op op_scatter_add = {"scatter_add",
                           OP_KERNEL,
                           sizeof(int64_t),
                           ORDER_ROW_MAJOR,
                           ORDER_ROW_MAJOR,
                           .infer = scatter_add_infer,
                           .reference = scatter_add_reference};

static int put_infer(Tensor node, TensorType *results) {
    Tensor table = node->inputs[0], rows = node->inputs[1];
    Shape fitting = table->shape;
    fitting.dims[axis_of(table, 1)] = k_dim(rows, 1);
    require_type(node, rows, "rows", table->dtype, fitting);
    require_type(node, node->inputs[2], "starts", DTYPE_I32, SHAPE(k_dim(table, 0)));
    return infer_same(node, results);
}

static void put_reference(const void *attributes, const View *inputs, const View *results) {
    int64_t capacity = inputs[0].shape.dims[1], count = inputs[1].shape.dims[1];
    int64_t samples = inputs[0].shape.dims[0], size = row_bytes(&inputs[0]) / capacity;
    char *table = results[0].data;
    if (table != inputs[0].data) memcpy(table, inputs[0].data, (size_t)(samples * capacity * size));
    for (int64_t sample = 0; sample < samples; sample++) {
        int64_t start = ((const int32_t *)inputs[2].data)[sample];
        if (start >= 0 && start < capacity)
            memcpy(table + (sample * capacity + start) * size,
                   (const char *)inputs[1].data + sample * count * size,
                   (size_t)(min_i64(count, capacity - start) * size));
    }
}

const Op op_put = {"put",
                   OP_KERNEL,
                   0,
                   ORDER_ROW_MAJOR,
                   ORDER_ROW_MAJOR,
                   .updates_in_place = true,
                   .infer = put_infer,
                   .reference = put_reference};

Tensor k_put(Tensor table, Tensor rows, Tensor starts) {
    return K_OP(op_put, NULL, table, rows, starts);
}
