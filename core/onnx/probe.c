// Finds sizes at which an unknown file runs, and keeps what it computes there.
#include "core/onnx/probe.h"

#include "core/base/random.h"
#include "core/onnx/dependence.h"
#include "core/onnx/subgraph.h"

enum { PROBING_COPIES = 5 }; // of the weights: the source's, a part's, and a runtime's of that

// A file does not say which sizes its dynamic axes take. These suit most pictures and sequences.
static const int64_t tried_sizes[][PROBE_RUNS] = {{64, 96}, {8, 16}, {224, 256}, {2, 3}, {1, 1}};
// An axis that the file crops has one size in all of those that are longer than the crop.
static const int64_t small_sizes[] = {1, 2, 4, 8, 16, 32};

Onnx__ModelProto *model_with_graph(Arena *arena, const OnnxFile *source, Onnx__GraphProto *graph) {
    enum { FREE_INITIALIZERS = 4 }; // before this IR version, each had to be an input as well
    Onnx__ModelProto *model = arena_copy(arena, source->proto, sizeof *model);
    model->graph = graph;
    model->ir_version = max_i64(model->ir_version, FREE_INITIALIZERS);
    model->producer_name = "kiln";
    model->producer_version = KILN_VERSION;
    model->n_metadata_props = model->n_training_info = 0;
    return model;
}

// Integers are 0 or 1, as ids and masks alike may be.
static Array random_input(Arena *arena, const Declaration *input, int64_t batch, int64_t size) {
    Array array = {input->type.dtype, input->type.shape};
    for (int axis = 0; axis < array.shape.rank; axis++)
        if (input->dim_names[axis]) array.shape.dims[axis] = axis ? size : batch;
    int64_t count = shape_count(array.shape);
    array.data = count < INT32_MAX ? arena_try_alloc(arena, (size_t)count * sizeof(double)) : NULL;
    uint64_t key = str_hash(input->name);
    for (int64_t i = 0; array.data && i < count; i++) {
        double draw = random_uniform(key, (uint64_t)i);
        if (array.dtype == DTYPE_TEXT)
            ((const char **)array.data)[i] = "";
        else if (dtype_is_float(array.dtype))
            array_set(array, i, random_normal(key, (uint64_t)i));
        else
            array_set(array, i, array.dtype == DTYPE_U8 ? 255 * draw : draw > 0.25);
    }
    return array;
}

// The inputs and then the tensors; empty if it fails.
static ArrayList run_at(Arena *arena, const Runner *runner, DeclarationList inputs,
                        StringList tensors, int64_t batch, int64_t size, Error *error) {
    Arena *scratch = arena_new();
    ArrayList values = {0}, outputs = {0};
    for (int i = 0; i < inputs.count && !failed(error); i++) {
        const Declaration *input = &inputs.items[i];
        PUSH(arena, &values, (NamedArray){input->name, random_input(arena, input, batch, size)});
        if (!values.items[i].array.data) fail(error, ERROR_RUN, "%s is too large", input->name);
    }
    if (!failed(error) && runner_run(scratch, runner, values, tensors, &outputs, error)) {
        for (int i = 0; i < outputs.count; i++) {
            Array array = outputs.items[i].array;
            array.data = arena_copy(arena, array.data, (size_t)array_bytes(array));
            PUSH(arena, &values, (NamedArray){tensors.items[i], array});
        }
    }
    arena_free(scratch);
    return failed(error) ? (ArrayList){0} : values;
}

static bool has_other_axes(DeclarationList inputs) {
    for (int i = 0; i < inputs.count; i++)
        for (int axis = 1; axis < inputs.items[i].type.shape.rank; axis++)
            if (inputs.items[i].dim_names[axis]) return true;
    return false;
}

// Of several failures, the first is told.
static void run_all(Arena *arena, const Runner *runner, Probe *probe, StringList tensors,
                    Error *error) {
    bool has_sizes = has_other_axes(probe->inputs);
    for (int i = 0; i < (has_sizes ? COUNT_OF(tried_sizes) : 1) && probe->runs < PROBE_RUNS; i++) {
        Error *problem = failed(error) ? NEW(arena, Error) : error;
        for (probe->runs = 0; probe->runs < PROBE_RUNS; probe->runs++) {
            int run = probe->runs;
            probe->values[run] = run_at(arena, runner, probe->inputs, tensors, 1 + run,
                                        tried_sizes[i][run], problem);
            if (failed(problem)) break;
        }
    }
    for (int i = 0; has_sizes && probe->runs && !probe->smallest.count && i < COUNT_OF(small_sizes);
         i++)
        probe->smallest =
            run_at(arena, runner, probe->inputs, tensors, 1, small_sizes[i], NEW(arena, Error));
}

bool probe_source(Arena *arena, const OnnxFile *source, StringList tensors, Verdict *verdict,
                  Probe *probe, Error *error) {
    *probe = (Probe){.graph = source->proto->graph};
    Onnx__GraphProto *graph =
        subgraph_between(arena, source->proto->graph, (StringList){0}, tensors);
    for (size_t i = 0; i < graph->n_input; i++) {
        PUSH(arena, &probe->inputs, (Declaration){0});
        if (declaration_of(arena, graph->input[i], &probe->inputs.items[i])) continue;
        verdict->skipped = str_format(arena, "%s gives no shape for its input %s",
                                      verdict->standard, graph->input[i]->name);
        return true;
    }
    if (!subgraph_own_weights(arena, source, graph, error)) return false;
    int64_t bytes = 0;
    for (size_t i = 0; i < graph->n_initializer; i++)
        bytes += (int64_t)graph->initializer[i]->raw_data.len;
    if (!verdict_affords(verdict, PROBING_COPIES * bytes)) return true;

    Arena *scratch = arena_new();
    Error *problem = NEW(scratch, Error);
    Runner runner;
    const OnnxDraft *draft = draft_write(
        scratch, (OnnxContent){model_with_graph(arena, source, graph)}, verdict->path, error);
    if (draft &&
        runner_open(scratch, verdict->checks, draft->readable, source->opset, &runner, problem))
        run_all(arena, &runner, probe, tensors, problem);
    if (draft && !probe->runs)
        verdict->skipped = str_format(arena, "%s cannot run %s: %s", runner.name, verdict->standard,
                                      problem->message);
    arena_free(scratch);
    return draft;
}

// The name of an input's axis that had these sizes; NULL if there is none, or more than one.
static const char *axis_with(const Probe *probe, int64_t first, int64_t second) {
    const char *name = NULL;
    for (int i = 0; i < probe->inputs.count; i++) {
        const Declaration *input = &probe->inputs.items[i];
        for (int axis = 0; axis < input->type.shape.rank; axis++) {
            if (probe->values[0].items[i].array.shape.dims[axis] != first ||
                probe->values[1].items[i].array.shape.dims[axis] != second)
                continue;
            if (name && !str_equal(name, input->dim_names[axis])) return NULL;
            name = input->dim_names[axis];
        }
    }
    return name;
}

static bool has_open_shape(Arena *arena, const Probe *probe, const char *name) {
    StringList inputs = {0};
    for (int i = 0; i < probe->inputs.count; i++)
        PUSH(arena, &inputs, probe->inputs.items[i].name);
    return dependence_of(probe->graph, inputs, (StringList){&name, 1}) & HAS_OPEN_SHAPE;
}

bool probe_declare(Arena *arena, const Probe *probe, const char *name, Declaration *declaration) {
    if (!probe->runs) return false;
    const Array *first = array_find(probe->values[0], name);
    const Array *second = array_find(probe->values[probe->runs - 1], name);
    const Array *smallest = array_find(probe->smallest, name);
    if (!first || !second || first->shape.rank != second->shape.rank) return false;
    if (!smallest || smallest->shape.rank != first->shape.rank) smallest = first;
    bool is_open = has_open_shape(arena, probe, name);
    *declaration = (Declaration){name, {first->dtype, first->shape}};
    for (int axis = 0; axis < first->shape.rank; axis++) {
        int64_t size = first->shape.dims[axis], other = second->shape.dims[axis];
        if (size == other && size == smallest->shape.dims[axis] && !is_open) continue;
        const char *own = size != other ? axis_with(probe, size, other) : NULL;
        declaration->dim_names[axis] = own ? own : str_format(arena, "%s_dim_%d", name, axis);
    }
    return true;
}
