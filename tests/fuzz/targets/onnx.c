// Fuzzes the import of ONNX models, as far as kiln's own graph.
#include "core/onnx/import/import.h"
#include "tests/fuzz/fuzzer.h"

// Dynamic axes get this size.
enum { ANY_SIZE = 2 };

static OnnxValue input_for(Graph *graph, const OnnxSocket *socket) {
    Variable *variable = NEW(graph->arena, Variable);
    *variable = (Variable){socket->name, dtype_is_float(socket->type) ? DTYPE_F32 : DTYPE_I32,
                           socket->shape};
    for (int axis = 0; axis < variable->shape.rank; axis++)
        if (variable->shape.dims[axis] < 0) variable->shape.dims[axis] = ANY_SIZE;
    return (OnnxValue){socket->type, variable->shape,
                       shape_count(variable->shape) ? k_read(graph, variable) : NULL};
}

bool fuzz_onnx(Arena *arena, Bytes input, Error *error) {
    const OnnxFile *file = onnx_parse(arena, input, "a.onnx", error);
    const OnnxModel *model = file ? onnx_model(arena, file, NULL, false, error) : NULL;
    if (!model) return false;
    Build build = {graph_new(arena), store_new(arena, 0)};
    OnnxValue *inputs = NEW_ARRAY(arena, OnnxValue, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++)
        inputs[i] = input_for(build.graph, &model->inputs.items[i]);
    onnx_import(model, (Scope){&build, ""}, (OnnxUse){.stray_indices = &(TensorList){0}}, inputs,
                NEW_ARRAY(arena, OnnxValue, model->outputs.count));
    return graph_check(build.graph, error) && onnx_outline(arena, file, &(Bytes){0}, error);
}
