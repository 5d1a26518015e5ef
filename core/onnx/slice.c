// Checks the names of a slice's tensors, declares them, and holds the slice to its source.
#include "core/onnx/slice.h"

#include "core/base/log.h"
#include "core/onnx/probe.h"
#include "core/onnx/subgraph.h"

typedef struct {
    Arena *arena;
    const OnnxSlice *slice;
    const OnnxFile *source;
    Onnx__GraphProto *part;
    SlicePortList inputs, outputs; // all that the part has, each with a name
    Probe probe;
    Verdict verdict;
} Slicer;

// Those that begin as the name does, for as long as any do, come before mere misspellings.
static bool hint_tensors(Arena *arena, const char *name, StringList known, Error *error) {
    StringList near = {0};
    for (size_t length = strlen(name); length > 1 && !near.count; length--)
        for (int i = 0; name[length - 1] == '/' && i < known.count; i++)
            if (strncmp(known.items[i], name, length) == 0) PUSH(arena, &near, known.items[i]);
    return hint_nearest(error, name, near.count ? near : known);
}

static bool find_tensors(const Slicer *slicer, SlicePortList ports, StringList *names,
                         Error *error) {
    StringList known = subgraph_tensors(slicer->arena, slicer->source->proto->graph);
    for (const SlicePort *port = ports.items; port < ports.items + ports.count; port++) {
        if (strings_contain(*names, port->tensor))
            return fail_at(error, port->origin, "the tensor %s is listed twice", port->tensor);
        PUSH(slicer->arena, names, port->tensor);
        if (strings_contain(known, port->tensor)) continue;
        fail_at(error, port->origin, "%s has no tensor named %s", slicer->source->path,
                port->tensor);
        return hint_tensors(slicer->arena, port->tensor, known, error);
    }
    return true;
}

static SlicePortList complete_ports(Arena *arena, SlicePortList given, Onnx__ValueInfoProto **infos,
                                    size_t count) {
    SlicePortList all = {0};
    for (int i = 0; i < (int)count; i++) {
        SlicePort port = i < given.count ? given.items[i] : (SlicePort){infos[i]->name};
        if (!port.name) port.name = port.tensor;
        PUSH(arena, &all, port);
    }
    return all;
}

static bool cut(Slicer *slicer, Error *error) {
    Arena *arena = slicer->arena;
    const OnnxSlice *slice = slicer->slice;
    const Onnx__GraphProto *graph = slicer->source->proto->graph;
    StringList inputs = {0}, outputs = {0};
    if (!find_tensors(slicer, slice->inputs, &inputs, error) ||
        !find_tensors(slicer, slice->outputs, &outputs, error))
        return false;
    for (size_t i = 0; i < graph->n_output && !slice->outputs.count; i++)
        if (graph->output[i]->name) PUSH(arena, &outputs, graph->output[i]->name);
    Onnx__GraphProto *part = slicer->part = subgraph_between(arena, graph, inputs, outputs);
    slicer->inputs = complete_ports(arena, slice->inputs, part->input, part->n_input);
    slicer->outputs = complete_ports(arena, slice->outputs, part->output, part->n_output);
    for (int i = 0; i < inputs.count; i++)
        if (!subgraph_reads(arena, part, inputs.items[i]) ||
            strings_contain(outputs, inputs.items[i]))
            return fail_at(error, slice->inputs.items[i].origin,
                           "in %s, %s is not computed from %s", slice->source,
                           str_join(arena, outputs, " or "), inputs.items[i]);
    for (int i = inputs.count; inputs.count && i < slicer->inputs.count; i++)
        log_warning("the slice also needs the input %s of %s, and takes it too",
                    slicer->inputs.items[i].tensor, slice->source);
    return true;
}

static bool fits(const SlicePort *port, const Declaration *found) {
    const TensorType *type = &found->type;
    if (port->dtype &&
        (type->dtype == DTYPE_TEXT || !str_equal(port->dtype, dtype_name(type->dtype))))
        return false;
    if (port->shape.count && port->shape.count != type->shape.rank) return false;
    for (int axis = 0; axis < port->shape.count; axis++)
        if (!found->dim_names[axis] && port->shape.items[axis] != type->shape.dims[axis])
            return false;
    return true;
}

static Declaration declare_as_given(const SlicePort *port) {
    Declaration declaration = {port->tensor, {DTYPE_F32, {port->shape.count}}};
    for (DType dtype = 0; port->dtype && dtype < DTYPE_COUNT; dtype++)
        if (str_equal(port->dtype, dtype_name(dtype))) declaration.type.dtype = dtype;
    memcpy(declaration.type.shape.dims, port->shape.items,
           (size_t)port->shape.count * sizeof(int64_t));
    return declaration;
}

// By the source's own word, else by a run of it, else by the user's.
static bool declare(const Slicer *slicer, const SlicePort *port, Onnx__ValueInfoProto **info,
                    Error *error) {
    Arena *arena = slicer->arena;
    Declaration found;
    bool is_stated = declaration_of(arena, *info, &found);
    if (!is_stated && !probe_declare(arena, &slicer->probe, port->tensor, &found)) {
        if (!port->shape.count) {
            fail_at(error, port->origin, "%s does not give the shape of %s, and %s",
                    slicer->slice->source, port->tensor,
                    slicer->verdict.skipped ? slicer->verdict.skipped : "it was not run");
            return error_hint(error, "give its shape and dtype under `inputs` or `outputs`");
        }
        found = declare_as_given(port);
    }
    if (!is_stated) *info = new_value_info(arena, &found);
    return fits(port, &found) ||
           fail_at(error, port->origin,
                   "%s is %s, which is not the shape or dtype that is given for it", port->tensor,
                   declaration_text(arena, &found));
}

static bool name_ports(const Slicer *slicer, SlicePortList ports, Onnx__ValueInfoProto **infos,
                       Error *error) {
    for (int i = 0; i < ports.count; i++) {
        const SlicePort *port = &ports.items[i];
        if (!declare(slicer, port, &infos[i], error)) return false;
        if (str_equal(port->name, port->tensor)) continue;
        if (subgraph_reads(slicer->arena, slicer->part, port->name) ||
            strings_contain(subgraph_tensors(slicer->arena, slicer->part), port->name))
            return fail_at(error, port->origin, "the slice has a tensor named %s already",
                           port->name);
        subgraph_rename(slicer->part, port->tensor, port->name);
    }
    return true;
}

static ArrayList values_at(Arena *arena, ArrayList values, SlicePortList ports, StringList *names) {
    ArrayList found = {0};
    for (int i = 0; i < ports.count; i++) {
        PUSH(arena, &found,
             (NamedArray){ports.items[i].name, *array_find(values, ports.items[i].tensor)});
        if (names) PUSH(arena, names, ports.items[i].name);
    }
    return found;
}

static bool verify(Slicer *slicer, const OnnxDraft *draft, Error *error) {
    Verdict *verdict = &slicer->verdict;
    if (!verdict->checks->is_on) verdict->skipped = NULL;
    if (!verdict->checks->is_on || !slicer->probe.runs) return true;
    Runner runner;
    Error *problem = NEW(slicer->arena, Error);
    runner_open(slicer->arena, verdict->checks, draft->readable, slicer->source->opset, &runner,
                problem);
    verdict->runner = runner.name;
    for (int run = 0; run < slicer->probe.runs && !failed(problem) && !failed(error); run++) {
        Arena *arena = arena_new();
        StringList names = {0};
        ArrayList got, inputs = values_at(arena, slicer->probe.values[run], slicer->inputs, NULL);
        ArrayList want = values_at(arena, slicer->probe.values[run], slicer->outputs, &names);
        if (runner_run(arena, &runner, inputs, names, &got, problem))
            verdict_compare(verdict, inputs, got, want, error);
        arena_free(arena);
    }
    if (failed(problem) && runner.file)
        verdict->skipped =
            str_format(slicer->arena, "%s cannot run it: %s", runner.name, problem->message);
    else if (failed(problem))
        fail(error, ERROR_RUN, "%s is not kept, since %s cannot run it: %s", verdict->path,
             runner.name, problem->message);
    return !failed(error);
}

// The source's own inputs are given to it, so it need not give them back.
static StringList computed_ports(const Slicer *slicer) {
    const Onnx__GraphProto *graph = slicer->source->proto->graph;
    StringList own = {0}, names = {0};
    for (size_t i = 0; i < graph->n_input; i++)
        if (graph->input[i]->name) PUSH(slicer->arena, &own, graph->input[i]->name);
    for (int i = 0; i < slicer->inputs.count; i++)
        if (!strings_contain(own, slicer->inputs.items[i].tensor))
            PUSH(slicer->arena, &names, slicer->inputs.items[i].tensor);
    for (int i = 0; i < slicer->outputs.count; i++)
        PUSH(slicer->arena, &names, slicer->outputs.items[i].tensor);
    return names;
}

static bool states_all(Arena *arena, const Onnx__GraphProto *part) {
    Declaration unused;
    for (size_t i = 0; i < part->n_input + part->n_output; i++)
        if (!declaration_of(arena,
                            i < part->n_input ? part->input[i] : part->output[i - part->n_input],
                            &unused))
            return false;
    return true;
}

static bool slice_in(Arena *arena, const OnnxSlice *slice, const char *path, Error *error) {
    Slicer slicer = {arena, slice, onnx_read(arena, slice->source, error),
                     .verdict = {arena, &slice->checks, path, slice->source, .may_jump = true}};
    if (!slicer.source || !cut(&slicer, error)) return false;
    if ((slice->checks.is_on || !states_all(arena, slicer.part)) &&
        !probe_source(arena, slicer.source, computed_ports(&slicer), &slicer.verdict, &slicer.probe,
                      error))
        return false;
    if (!name_ports(&slicer, slicer.inputs, slicer.part->input, error) ||
        !name_ports(&slicer, slicer.outputs, slicer.part->output, error) ||
        !subgraph_own_weights(arena, slicer.source, slicer.part, error))
        return false;
    OnnxContent content = {model_with_graph(arena, slicer.source, slicer.part),
                           .largest_file = slice->largest_file};
    OnnxDraft *draft = draft_write(arena, content, path, error);
    return draft && verify(&slicer, draft, error) && verdict_keep(&slicer.verdict, draft, error);
}

bool onnx_slice(const OnnxSlice *slice, const char *path, Error *error) {
    Arena *arena = arena_new();
    bool written = slice_in(arena, slice, path, error);
    arena_free(arena);
    return written;
}
