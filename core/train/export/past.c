// Makes attention's past keys and values inputs, and the present ones outputs.
#include "core/train/export/past.h"

#include "core/train/export/example.h"

typedef struct {
    OnnxGraph *model;
    int64_t past;
    int tables;
    OnnxPortList presents;
} Growth;

// The names and the layout, [batch, heads, time, depth], are those of Optimum's exports.
static Tensor extend(void *context, Tensor fresh, Tensor starts) {
    Growth *growth = context;
    Arena *arena = fresh->graph->arena;
    const char *name =
        str_format(arena, "%d.%s", growth->tables / 2, growth->tables % 2 ? "value" : "key");
    growth->tables++;
    Shape shape = SHAPE(k_dim(fresh, 0), k_dim(fresh, 2), growth->past, k_dim(fresh, 3));
    Tensor parts[] = {onnx_input(growth->model, str_format(arena, "past_key_values.%s", name),
                                 DTYPE_F32, shape, init_normal(0, 1)),
                      k_transpose(fresh, 1, 2)};
    Tensor all = k_concat(parts, 2, 2);
    PUSH(arena, &growth->presents, (OnnxPort){str_format(arena, "present.%s", name), all});
    return k_transpose(all, 1, 2);
}

// From `a` on, but below `b` unless that is 0.
static void fill_positions(const Init *init, uint64_t key, Array array) {
    for (int64_t i = 0; i < shape_count(array.shape); i++) {
        double position = init->a + (double)(i % array.shape.dims[1]);
        array_set(array, i, init->b > 0 ? fmin(position, init->b - 1) : position);
    }
}

void past_build(const Task *task, OnnxGraph *model, const int64_t *sizes) {
    Growth growth = {model, sizes[2]};
    Shape shape = SHAPE(sizes[0], sizes[1]);
    Init positions = {fill_positions, .a = (double)sizes[2],
                      .b = (double)task->models.items[0]->max_positions};
    TaskPass pass = task_pass(task, model->graph, false);
    pass.cache = (KeyCache){extend, &growth};
    container_set(&pass.container, "input",
                  onnx_input(model, "input", DTYPE_I32, shape,
                             example_of(&task->inputs.fields[0], task, false)));
    container_set(&pass.container, POSITION_KEY,
                  onnx_input(model, "position_ids", DTYPE_I32, shape, positions));
    task_forward(&pass, NULL);
    onnx_output(model, "pred", task_output(&pass));
    for (int i = 0; i < growth.presents.count; i++)
        onnx_output(model, growth.presents.items[i].name, growth.presents.items[i].tensor);
}

bool past_add_axes(const Task *task, OnnxExport *export, Error *error) {
    const Model *model = task->models.items[0];
    if (!model->predicts_next)
        return instance_fail(task->root, "export.past", error,
                             "is for language models, and those with a state in a scan");
    if (model->time_mixing_layer)
        return instance_fail(task->root, "export.past", error,
                             "the layer %s joins positions other than by causal attention",
                             model->time_mixing_layer);
    PUSH(task->arena, &export->axes, (OnnxAxis){"batch", {5, 7}});
    PUSH(task->arena, &export->axes, (OnnxAxis){"sequence", {2, 3}, .trials = {1, 4, 2}});
    PUSH(task->arena, &export->axes, (OnnxAxis){"past", {11, 13}, .trials = {3, 1, 6}});
    return true;
}
