// Chooses the sizes at which an export is verified, and computes the model's own answers. A part of
// a model gets the inputs that it has inside the whole.
#include "core/onnx/trial.h"

#include "core/onnx/columns.h"
#include "core/onnx/lower.h"
#include "core/onnx/ports.h"
#include "core/onnx/subgraph.h"

enum {
    LOADING_COPIES = 3, // of the weights, while a runtime loads them, beside the model's own
    TENSOR_COPIES = 5,  // of the largest tensor, in the model's workspace and the runtime's
    SECOND_BATCH = 5,
};

// A model that needs more for one sample is run once, unless the batch sizes are given.
#define SMALL_MODEL_FLOPS INT64_C(1000000000)

typedef struct {
    const Candidate *candidate;
    const OnnxDraft *draft;
    Verdict *verdict;
    Arena *arena; // of the runner
    Runner runner;
    int64_t flops; // of the last trial
} Trials;

static OnnxGraph build_trial(Arena *arena, const Candidate *candidate, int index, int64_t batch) {
    const OnnxExport *export = candidate->export;
    int64_t *sizes = NEW_ARRAY(arena, int64_t, export->axes.count);
    OnnxGraph model;
    // If the model does not take those sizes, it gets the first of the other axes, and then of all.
    for (int retreat = 0; retreat < 3; retreat++) {
        for (int i = 0; i < export->axes.count; i++) {
            const OnnxAxis *axis = &export->axes.items[i];
            bool is_batch = str_equal(axis->name, "batch");
            int64_t size = is_batch ? batch : axis->trials[index % AXIS_TRIALS];
            sizes[i] =
                size && candidate->is_dynamic[i] && retreat <= is_batch ? size : axis->sizes[0];
        }
        model = ports_build(arena, export, sizes);
        if (!failed(&model.graph->error)) break;
    }
    return model;
}

static bool may_jump(const Graph *graph, const bool *live) {
    const Op *const steps[] = {&op_argmax, &op_floor,      &op_sign,
                               &op_less,   &op_less_equal, &op_equal};
    for (int id = 0; id < graph->nodes.count; id++)
        for (int i = 0; live[id] && i < COUNT_OF(steps); i++)
            if (graph->nodes.items[id]->op == steps[i]) return true;
    return false;
}

// A runtime holds what kiln's fused ops never write out, such as attention's scores.
static int64_t bytes_needed(Arena *arena, const Trials *trials, OnnxGraph model) {
    const Graph *expanded = lower_prepare(arena, model).graph;
    int64_t largest = 0;
    for (int id = 0; id < expanded->nodes.count; id++) {
        Tensor node = expanded->nodes.items[id];
        if (node->op != &op_read)
            largest = max_i64(largest, array_bytes((Array){node->dtype, node->shape}));
    }
    int widening = trials->candidate->export->half_weights ? 2 : 1;
    return (1 + LOADING_COPIES) * (widening * trials->draft->weight_bytes) +
           TENSOR_COPIES * largest;
}

static bool fetch_ports(Arena *arena, Device *device, const OnnxGraph *model, bool are_inputs,
                        ArrayList *arrays, Error *error) {
    OnnxPortList ports = are_inputs ? model->inputs : model->outputs;
    for (int i = 0; i < ports.count; i++) {
        Array array;
        if (!device_fetch(device, arena, port_variable(model, are_inputs, i), &array, error))
            return false;
        Array stored = array;
        if (array.dtype != dtype_in_file(array.dtype)) {
            stored = array_new(arena, dtype_in_file(array.dtype), array.shape);
            dtype_convert(stored.data, stored.dtype, array.data, array.dtype,
                          shape_count(array.shape));
        }
        PUSH(arena, arrays, (NamedArray){ports.items[i].name, stored});
    }
    return true;
}

static bool run_model(Arena *arena, Device *device, const OnnxGraph *model, ArrayList *outputs,
                      Error *error) {
    Plan *plan = plan_compile(arena, device, model->graph, error);
    return plan && plan_run(plan, error) &&
           fetch_ports(arena, device, model, false, outputs, error);
}

// The file is held to the model with the same rounded weights, and what rounding costs is told
// apart.
static bool run_rounded(Arena *arena, const Trials *trials, OnnxGraph *model, ArrayList *want,
                        Error *error) {
    const OnnxExport *export = trials->candidate->export;
    if (export->folds_norms) *model = weights_fold_norms(arena, trials->candidate->folder, *model);
    *model = weights_round(arena, *model);
    ArrayList rounded = {0};
    if (!run_model(arena, export->device, model, &rounded, error)) return false;
    for (int i = 0; i < rounded.count && i < want->count; i++)
        if (dtype_is_float(want->items[i].array.dtype))
            trials->verdict->rounding =
                fmax(trials->verdict->rounding,
                     relative_difference(rounded.items[i].array, want->items[i].array));
    *want = rounded;
    return true;
}

static bool open_runner(Trials *trials, Error *error) {
    const Candidate *candidate = trials->candidate;
    Verdict *verdict = trials->verdict;
    bool is_open = runner_open(trials->arena, verdict->checks, trials->draft->readable,
                               candidate->opset, &trials->runner, error);
    verdict->runner = str_copy(verdict->arena, trials->runner.name);
    if (!is_open || !trials->runner.file || !candidate->export->columns) return is_open;
    verdict->unchecked = "the encodings of its columns were not run: that takes ONNX Runtime";
    Onnx__GraphProto **graph = &trials->runner.file->proto->graph;
    StringList outputs = {0};
    for (size_t i = 0; i < (*graph)->n_output; i++)
        PUSH(trials->arena, &outputs, (*graph)->output[i]->name);
    const char *encoded = candidate->encoded.name;
    *graph = subgraph_between(trials->arena, *graph, (StringList){&encoded, 1}, outputs);
    (*graph)->input[0] = new_value_info(trials->arena, &candidate->encoded);
    return true;
}

// The importer may lack what a sound file holds, but ONNX Runtime does not.
static bool run_file(Arena *arena, Trials *trials, ArrayList inputs, ArrayList want, Error *error) {
    Verdict *verdict = trials->verdict;
    StringList names = {0};
    for (int i = 0; i < want.count; i++)
        PUSH(arena, &names, want.items[i].name);
    Error *problem = NEW(arena, Error);
    ArrayList got;
    if (runner_run(arena, &trials->runner, inputs, names, &got, problem))
        return verdict_compare(verdict, inputs, got, want, error);
    if (trials->runner.session)
        return fail(error, ERROR_RUN, "%s is not kept, since %s cannot run it: %s", verdict->path,
                    verdict->runner, problem->message);
    verdict->skipped =
        str_format(verdict->arena, "%s cannot run it: %s", verdict->runner, problem->message);
    return true;
}

static bool run_trial(Arena *arena, Trials *trials, int index, int64_t batch, Error *error) {
    const Candidate *candidate = trials->candidate;
    const OnnxExport *export = candidate->export;
    Verdict *verdict = trials->verdict;
    OnnxGraph model = build_trial(arena, candidate, index, batch);
    if (!graph_check(model.graph, error)) return false;
    if (!verdict_affords(verdict, bytes_needed(arena, trials, model))) return true;
    trials->flops = graph_flops(model.graph);
    verdict->may_jump = may_jump(model.graph, graph_live_nodes(arena, model.graph));
    if (!trials->runner.name && !open_runner(trials, error))
        return error_context(error, "%s is not kept, since %s cannot read it", verdict->path,
                             verdict->runner);

    ArrayList columns = {0}, inputs = {0}, want = {0};
    if (export->columns) {
        Array encoded = array_new(arena, DTYPE_F32, model.sources.items[0]->shape);
        columns = columns_example(arena, export, encoded);
        if (!device_upload(export->device, model.sources.items[0], encoded, error)) return false;
    }
    if (!run_model(arena, export->device, &model, &want, error) ||
        (export->half_weights && !run_rounded(arena, trials, &model, &want, error)) ||
        !fetch_ports(arena, export->device, &model, true, &inputs, error))
        return false;
    if (!export->columns) return run_file(arena, trials, inputs, want, error);
    inputs.items[0].name = candidate->encoded.name;
    for (int i = 1; i < inputs.count; i++)
        PUSH(arena, &columns, inputs.items[i]);
    return run_file(arena, trials, trials->runner.file ? inputs : columns, want, error);
}

bool trials_run(const Candidate *candidate, const OnnxDraft *draft, Verdict *verdict,
                Error *error) {
    if (!verdict->checks->is_on) return true;
    Trials trials = {candidate, draft, verdict, arena_new()};
    IntList given = verdict->checks->batch_sizes;
    IntList batches = given.count ? given : (IntList){(int64_t[]){1, SECOND_BATCH}, 2};
    for (int i = 0; i < batches.count && !failed(error) && !verdict->skipped; i++) {
        if (!given.count && trials.flops > SMALL_MODEL_FLOPS) break;
        Arena *arena = arena_new();
        run_trial(arena, &trials, i, batches.items[i], error);
        arena_free(arena);
    }
    arena_free(trials.arena);
    return !failed(error) || error_hint(error, "export.verify=false keeps it unchecked");
}
