// Matches arrays to a model's inputs, and runs it on them a batch at a time.
#include "core/onnx/import/run.h"

#include "core/onnx/import/import.h"
#include "core/onnx/import/known.h"

#include <fnmatch.h>
#include <math.h>

enum { USUAL_BATCH = 16 };

typedef struct {
    Arena *arena;
    const OnnxModel *model;
    Device *device;
    Store *weights;
    Error *error;

    // For the latest batch.
    Plan *plan; // NULL if the next needs its own
    Variable *inputs, *outputs;
    OnnxValue *results;
    TensorList strays;
    Variable *stray_counts;
} Runner;

static bool check_integers(const Runner *runner, const OnnxSocket *socket, Array array,
                           int64_t least, int64_t most) {
    for (int64_t i = 0; i < shape_count(array.shape); i++) {
        double value = array_get(array, i);
        if (value != floor(value) || value < (double)least || value > (double)most)
            return fail(
                runner->error, ERROR_DATA,
                "the input \"%s\" takes whole numbers from %lld to %lld, and is given %.15g",
                socket->name, (long long)least, (long long)most, value);
    }
    return true;
}

static bool find_input(const Runner *runner, ArrayList given, const OnnxSocket *socket,
                       Array *found) {
    Arena *arena = runner->arena;
    OnnxSockets sockets = runner->model->inputs;
    const Array *array = array_find(given, socket->name);
    if (!array && given.count == 1 && sockets.count == 1) array = &given.items[0].array;
    if (!array) {
        StringList names = {0};
        for (int i = 0; i < sockets.count; i++)
            PUSH(arena, &names, sockets.items[i].name);
        fail(runner->error, ERROR_DATA, "no array is given for the input \"%s\"", socket->name);
        return error_hint(runner->error, "give a .npz file with the arrays %s",
                          str_join(arena, names, ", "));
    }
    *found = *array;
    if (!onnx_socket_fits(socket, array->shape))
        return fail(runner->error, ERROR_DATA, "the input \"%s\" is %s, and is given %s",
                    socket->name, onnx_socket_text(arena, socket), shape_text(array->shape).text);
    if (socket->type == DTYPE_BOOL || socket->type == DTYPE_U8)
        return check_integers(runner, socket, *array, 0, socket->type == DTYPE_U8 ? 255 : 1);
    return dtype_is_float(socket->type) ||
           check_integers(runner, socket, *array, -(1 << 24), 1 << 24);
}

static bool has_first_axis(OnnxSockets sockets, const OnnxSocket *like) {
    for (const OnnxSocket *own = sockets.items; own < sockets.items + sockets.count; own++)
        if (!own->shape.rank || own->shape.dims[0] != like->shape.dims[0] ||
            !str_equal(own->first_axis, like->first_axis))
            return false;
    return true;
}

// The samples of a batch; 0 if the arrays go in as they are.
static int64_t batch_size(const Runner *runner, const Array *arrays) {
    const OnnxModel *model = runner->model;
    const OnnxSocket *first = model->inputs.items;
    bool is_shared = model->inputs.count && has_first_axis(model->inputs, first) &&
                     has_first_axis(model->outputs, first);
    for (int i = 0; is_shared && i < model->inputs.count; i++)
        is_shared = arrays[i].shape.dims[0] == arrays[0].shape.dims[0];
    int64_t size = !is_shared                 ? 0
                   : first->shape.dims[0] > 0 ? first->shape.dims[0]
                   : fnmatch("@(*batch*|n|b)", first->first_axis, FNM_EXTMATCH | FNM_CASEFOLD)
                       ? 0
                       : USUAL_BATCH;
    if (size && arrays[0].shape.dims[0] > size &&
        (first->shape.dims[0] < 0 || arrays[0].shape.dims[0] % size == 0))
        return size;
    for (int i = 0; i < model->inputs.count; i++) {
        const OnnxSocket *socket = &model->inputs.items[i];
        if (socket->shape.rank && socket->shape.dims[0] >= 0 &&
            socket->shape.dims[0] != arrays[i].shape.dims[0])
            fail(runner->error, ERROR_DATA, "the input \"%s\" is %s, and is given %s", socket->name,
                 onnx_socket_text(runner->arena, socket), shape_text(arrays[i].shape).text);
    }
    return 0;
}

static bool compile(Runner *runner, const Array *arrays, bool *used_inputs) {
    Arena *arena = runner->arena;
    const OnnxModel *model = runner->model;
    Graph *graph = graph_new(arena);
    OnnxValue *inputs = NEW_ARRAY(arena, OnnxValue, model->inputs.count);
    runner->inputs = NEW_ARRAY(arena, Variable, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++) {
        const OnnxSocket *socket = &model->inputs.items[i];
        runner->inputs[i] =
            (Variable){socket->name, dtype_is_float(socket->type) ? DTYPE_F32 : DTYPE_I32,
                       arrays[i].shape, .init = init_array(&arrays[i])};
        inputs[i] =
            (OnnxValue){socket->type, arrays[i].shape,
                        shape_count(arrays[i].shape) ? k_read(graph, &runner->inputs[i]) : NULL};
    }
    Build build = {graph, runner->weights};
    runner->strays = (TensorList){0};
    onnx_import(model, (Scope){&build, ""},
                (OnnxUse){.knows_inputs = true, used_inputs, &runner->strays}, inputs,
                runner->results);
    runner->outputs = NEW_ARRAY(arena, Variable, model->outputs.count);
    for (int i = 0; i < model->outputs.count; i++) {
        Tensor result = runner->results[i].tensor;
        if (!result) continue;
        runner->outputs[i] = (Variable){model->outputs.items[i].name, result->dtype, result->shape};
        k_write(&runner->outputs[i], result);
    }
    if (runner->strays.count)
        runner->stray_counts = k_output(store_new(arena, 0), "strays",
                                        k_concat(runner->strays.items, runner->strays.count, 0));
    if (graph->error.kind == ERROR_CONFIG) graph->error.kind = ERROR_DATA;
    runner->plan = plan_compile(arena, runner->device, graph, runner->error);
    return runner->plan;
}

static bool check_indices(const Runner *runner) {
    Array counts;
    if (!runner->strays.count) return true;
    if (!device_fetch(runner->device, runner->arena, runner->stray_counts, &counts, runner->error))
        return false;
    for (int i = 0; i < runner->strays.count; i++)
        if (array_get(counts, i) > 0)
            return fail(runner->error, ERROR_DATA, "layer %s: an index is out of range",
                        runner->strays.items[i]->place.path);
    return true;
}

static bool run_batch(Runner *runner, const Array *arrays) {
    OnnxSockets sockets = runner->model->inputs;
    bool used_inputs = false;
    bool fits = runner->plan && shape_equal(runner->inputs[0].shape, arrays[0].shape);
    if (!fits && !compile(runner, arrays, &used_inputs)) return false;
    for (int i = 0; i < sockets.count; i++)
        if (shape_count(arrays[i].shape) &&
            !device_upload(runner->device, &runner->inputs[i], arrays[i], runner->error))
            return false;
    if (!plan_run(runner->plan, runner->error) || !check_indices(runner)) return false;
    if (used_inputs) runner->plan = NULL;
    return true;
}

// `total` is the samples of all the batches, or 0 if there is just this one.
static bool collect(Runner *runner, int index, int64_t first, int64_t total, NamedArray *output) {
    const OnnxValue *result = &runner->results[index];
    Array *all = &output->array;
    if (!first) {
        *output =
            (NamedArray){runner->model->outputs.items[index].name, {result->type, result->shape}};
        if (total) all->shape.dims[0] = total;
        all->data = arena_try_alloc(runner->arena, (size_t)array_bytes(*all));
    }
    Array rows =
        total && all->shape.rank ? array_rows(*all, first, runner->inputs[0].shape.dims[0]) : *all;
    if (!all->data || !shape_equal(rows.shape, result->shape))
        return fail(runner->error, ERROR_DATA, "the output \"%s\", %s, %s", output->name,
                    shape_text(result->shape).text,
                    all->data ? "has not one row for each sample" : "is too large for the memory");
    Arena *scratch = arena_new();
    Array own;
    if (result->tensor &&
        device_fetch(runner->device, scratch, &runner->outputs[index], &own, runner->error))
        dtype_convert(rows.data, rows.dtype, own.data, own.dtype, shape_count(own.shape));
    arena_free(scratch);
    return !failed(runner->error);
}

static bool run_all(Runner *runner, ArrayList given, ArrayList *outputs) {
    Arena *arena = runner->arena;
    OnnxSockets sockets = runner->model->inputs;
    Array *arrays = NEW_ARRAY(arena, Array, sockets.count);
    for (int i = 0; i < sockets.count; i++)
        if (!find_input(runner, given, &sockets.items[i], &arrays[i])) return false;
    int64_t size = batch_size(runner, arrays), total = size ? arrays[0].shape.dims[0] : 0,
            first = 0;
    int count = runner->model->outputs.count;
    *outputs = (ArrayList){NEW_ARRAY(arena, NamedArray, count), count, count};
    runner->results = NEW_ARRAY(arena, OnnxValue, count);
    do {
        Array *batch = arena_copy(arena, arrays, (size_t)sockets.count * sizeof *arrays);
        for (int i = 0; size && i < sockets.count; i++)
            batch[i] = array_rows(arrays[i], first, min_i64(size, total - first));
        if (failed(runner->error) || !run_batch(runner, batch)) return false;
        for (int i = 0; i < count; i++)
            if (!collect(runner, i, first, total, &outputs->items[i])) return false;
    } while ((first += size) < total);
    return true;
}

bool onnx_run(Arena *arena, const OnnxFile *file, Device *device, ArrayList inputs,
              ArrayList *outputs, Error *error) {
    Runner runner = {arena, onnx_model(arena, file, NULL, false, error), device,
                     store_new(arena, 0), error};
    if (!runner.model) return false;
    return run_all(&runner, inputs, outputs) || error_context(error, "%s", path_name(file->path));
}
