// Runs an ONNX file on files of arrays.
#include "cli/prediction/predict_onnx.h"

#include "core/base/log.h"
#include "core/formats/array_file.h"
#include "core/onnx/import/run.h"
#include "core/train/settings/whereabouts.h"
#include "core/train/task/non_finite.h"

// The settings are a run's, but of those only the device's apply.
static Device *open_device(const Invocation *call, Error *error) {
    static const char *const read[] = {"device", "threads", "winograd", "tf32", "deterministic"};
    ConfigRequest request = call_request(call);
    request.saved = value_new(call->arena, VALUE_MAP, (Origin){0});
    const Config *config = settings_load(call->arena, call->registry, &request, error);
    for (int i = 0; config && i < config->composition.typed.count; i++) {
        const TypedOverride *typed = &config->composition.typed.items[i];
        if (strings_contain((StringList){(const char **)read, COUNT_OF(read)}, typed->path))
            continue;
        fail_at(error, typed->origin, "%s would do nothing, since an ONNX file is run as it is",
                typed->path);
        return NULL;
    }
    return config ? device_for(call->arena, call->backends, config->settings, (EarlierDevice){0},
                               error)
                  : NULL;
}

static bool check_results(const Predictions *own, const Predictions *first, bool needs_samples,
                          Error *error) {
    for (int i = 0; i < own->results.count; i++) {
        NamedArray result = own->results.items[i];
        Shape shape = result.array.shape;
        if (non_finite_index(result.array) >= 0)
            return fail(error, ERROR_RUN, "the output `%s` for %s is not finite", result.name,
                        own->path);
        if (!needs_samples ||
            (shape.rank && shape.dims[0] == own->results.items[0].array.shape.dims[0] &&
             shape_equal(shape_tail(shape), shape_tail(first->results.items[i].array.shape))))
            continue;
        fail(error, ERROR_DATA, "the output `%s` for %s is %s, which makes no rows like the others",
             result.name, own->path, shape_text(shape).text);
        return error_hint(error, "predict for one file at a time, with -o FILE.npz");
    }
    return true;
}

static bool predict_file(Arena *arena, const OnnxFile *file, Device *device, Predictions *own,
                         Error *error) {
    ArrayList inputs;
    if (array_file_read(arena, own->path, &inputs, error))
        return onnx_run(arena, file, device, inputs, &own->results, error);
    return !array_file_has_extension(own->path) &&
           error_rehint(
               error, "an ONNX file takes arrays; for photos or tables, name the run in its place");
}

bool predict_onnx(const Invocation *call, bool first_alone, bool as_rows, PredictionsList *all,
                  Error *error) {
    Arena *arena = call->arena;
    OnnxFile *file = onnx_read(arena, path_expand(arena, call->words.items[0]), error);
    Device *device = file ? open_device(call, error) : NULL;
    if (!device) return false;
    Onnx__GraphProto *graph = file->proto->graph;
    if (first_alone && graph->n_output > 1) {
        log_info("of the model's %zu outputs, this is `%s`; a .npz file would hold all",
                 graph->n_output, graph->output[0]->name);
        graph->n_output = 1;
    }
    for (int i = 1; i < call->words.count; i++) {
        PUSH(arena, all, (Predictions){path_expand(arena, call->words.items[i])});
        Predictions *own = &all->items[all->count - 1];
        if (!predict_file(arena, file, device, own, error) ||
            !check_results(own, all->items, as_rows || call->words.count > 2, error))
            return false;
    }
    return true;
}
