// Checks the names of a slice's tensors, declares them, and holds the slice to its source.
#include "core/onnx/slice.h"

#include "core/base/log.h"
#include "core/onnx/dependence.h"
#include "core/onnx/export.h"
#include "core/onnx/probe.h"
#include "core/onnx/subgraph.h"

typedef struct {
    const char *tensor; // in the source
    SliceEntry entry;   // with a name
} SlicePort;

typedef LIST(SlicePort) SlicePortList;

typedef struct {
    Arena *arena;
    const OnnxSlice *slice;
    const OnnxFile *source;
    Onnx__GraphProto *part;
    SlicePortList inputs, outputs; // all that the part has
    Probe probe;
    Verdict verdict;
} Slicer;

// kiln names a node /encoder.0/Conv, and PyTorch /encoder/encoder.0/Conv.
static bool lies_in(const char *name, const char *layer) {
    if (!name || *name != '/' || !str_starts_with(name + 1, layer)) return false;
    char next = name[1 + strlen(layer)];
    return next == '/' || next == '.';
}

// NULL if the graph has no such layer.
static const char *layer_output(const Onnx__GraphProto *graph, const char *layer) {
    for (size_t i = graph->n_node; i-- > 0;) {
        const Onnx__NodeProto *node = graph->node[i];
        if (node->n_output && (lies_in(node->name, layer) || lies_in(node->output[0], layer)))
            return node->output[0];
    }
    return NULL;
}

// The innermost layer that the name lies in, or is the path of, comes before mere misspellings.
static bool hint_tensors(const Slicer *slicer, const char *name, StringList known, Error *error) {
    Arena *arena = slicer->arena;
    const char *prefix = str_starts_with(name, "model.") ? "model." : *name == '/' ? "/" : "";
    char *layer = str_copy(arena, name + strlen(prefix));
    const char *output;
    while (!(output = layer_output(slicer->source->proto->graph, layer))) {
        char *slash = strrchr(layer, '/');
        if (!slash) return hint_nearest(error, name, known);
        *slash = '\0';
    }
    StringList within = {0};
    for (int i = 0; i < known.count; i++)
        if (lies_in(known.items[i], layer)) PUSH(arena, &within, known.items[i]);
    Error *others = NEW(arena, Error);
    fail(others, ERROR_CONFIG, "%s", name);
    if (within.count > 1) hint_nearest(others, name, within);
    return error_hint(error, "the output of the layer %s is %s%s%s", layer, output,
                      *others->hint ? "; or " : "", others->hint);
}

static bool check_tensors(const Slicer *slicer, const SliceEnd *end, Error *error) {
    StringList known = subgraph_tensors(slicer->arena, slicer->source->proto->graph);
    for (int i = 0; i < end->tensors.count; i++) {
        const char *name = end->tensors.items[i];
        if (strings_index(end->tensors, name) < i)
            return fail_at(error, end->origin, "the tensor %s is listed twice", name);
        if (strings_contain(known, name)) continue;
        fail_at(error, end->origin, "%s has no tensor named %s", slicer->slice->source, name);
        return hint_tensors(slicer, name, known, error);
    }
    return true;
}

static StringList names_of(Arena *arena, Onnx__ValueInfoProto *const *infos, size_t count) {
    StringList names = {0};
    for (size_t i = 0; i < count; i++)
        if (infos[i]->name) PUSH(arena, &names, infos[i]->name);
    return names;
}

static bool make_ports(Arena *arena, const SliceEnd *end, StringList tensors, SlicePortList *ports,
                       Error *error) {
    for (int i = 0; i < tensors.count; i++)
        PUSH(arena, ports, (SlicePort){tensors.items[i], {end->origin, tensors.items[i]}});
    StringList names = {0};
    for (int i = 0; i < end->entries.count; i++)
        PUSH(arena, &names, end->entries.items[i].name);
    const int *matches = onnx_match_ports(arena, tensors, names);
    for (int i = 0; i < end->entries.count; i++) {
        SliceEntry entry = end->entries.items[i];
        if (matches[i] < 0 || !ports->count)
            return fail_at(error, entry.origin, "an entry is one too many: the slice has only %s",
                           str_join(arena, tensors, " and "));
        if (!entry.name) entry.name = tensors.items[matches[i]];
        ports->items[matches[i]].entry = entry;
    }
    return true;
}

// In a file of kiln's, the outermost layer that first reads the tensor; else NULL.
static const char *layer_after(const Slicer *slicer, const char *tensor) {
    const char *producer = slicer->source->proto->producer_name;
    for (size_t i = 0; producer && str_equal(producer, "kiln") && i < slicer->part->n_node; i++) {
        const Onnx__NodeProto *node = slicer->part->node[i];
        if (node->n_input && str_equal(node->input[0], tensor) && node->name &&
            *node->name == '/' && strchr(node->name + 1, '/'))
            return str_copy_n(slicer->arena, node->name + 1, strcspn(node->name + 1, "./"));
    }
    return NULL;
}

static void warn_of_input(const Slicer *slicer, const char *input, StringList outputs) {
    const char *source = slicer->slice->source, *path = slicer->verdict.path;
    if (dependence_of(slicer->part, (StringList){&input, 1}, outputs) & DEPENDS_ON_VALUES) {
        log_warning("%s also needs the input %s of %s, and takes it too", path, input, source);
        return;
    }
    const char *layer = layer_after(slicer, slicer->part->input[0]->name);
    log_warning("%s also needs the input %s of %s, for its size alone, and takes it too. To do "
                "without, slice a source of fixed size%s",
                path, input, source,
                layer ? str_format(slicer->arena,
                                   " (dynamic_axes: [batch]), or export the layers "
                                   "themselves (input_layer: model.%s)",
                                   layer)
                      : "");
}

// Those that are given, else the source's own but for any at which the slice starts.
static bool choose_outputs(const Slicer *slicer, StringList *outputs, Error *error) {
    const OnnxSlice *slice = slicer->slice;
    const Onnx__GraphProto *graph = slicer->source->proto->graph;
    StringList given = slice->outputs.tensors;
    StringList ends = given.count ? given : names_of(slicer->arena, graph->output, graph->n_output);
    for (int i = 0; i < ends.count; i++)
        if (!strings_contain(slice->inputs.tensors, ends.items[i]))
            PUSH(slicer->arena, outputs, ends.items[i]);
        else if (given.count)
            return fail_at(error, slice->inputs.origin, "the slice would both start and end at %s",
                           ends.items[i]);
    return outputs->count || fail_at(error, slice->inputs.origin,
                                     "no output of %s is left to compute", slice->source);
}

static bool cut(Slicer *slicer, Error *error) {
    Arena *arena = slicer->arena;
    const OnnxSlice *slice = slicer->slice;
    const Onnx__GraphProto *graph = slicer->source->proto->graph;
    if (!check_tensors(slicer, &slice->inputs, error) ||
        !check_tensors(slicer, &slice->outputs, error))
        return false;
    StringList starts = slice->inputs.tensors, outputs = {0};
    if (!choose_outputs(slicer, &outputs, error)) return false;
    Onnx__GraphProto *part = slicer->part = subgraph_between(arena, graph, starts, outputs);
    for (int i = 0; i < starts.count; i++)
        if (!subgraph_reads(arena, part, starts.items[i]))
            return fail_at(error, slice->inputs.origin, "in %s, %s is not computed from %s",
                           slice->source, str_join(arena, outputs, " or "), starts.items[i]);
    StringList inputs = names_of(arena, part->input, part->n_input);
    if (!make_ports(arena, &slice->inputs, inputs, &slicer->inputs, error) ||
        !make_ports(arena, &slice->outputs, outputs, &slicer->outputs, error))
        return false;
    for (int i = 0; starts.count && i < inputs.count; i++)
        if (!strings_contain(starts, inputs.items[i]))
            warn_of_input(slicer, inputs.items[i], outputs);
    slicer->verdict.may_jump = dependence_of(part, inputs, outputs) & MAY_JUMP;
    return true;
}

static bool fits(const SliceEntry *entry, const Declaration *found) {
    const TensorType *type = &found->type;
    if (entry->dtype &&
        (type->dtype == DTYPE_TEXT || !str_equal(entry->dtype, dtype_name(type->dtype))))
        return false;
    if (entry->shape.count && entry->shape.count != type->shape.rank) return false;
    for (int axis = 0; axis < entry->shape.count; axis++)
        if (!found->dim_names[axis] && entry->shape.items[axis] != ANY_SIZE &&
            entry->shape.items[axis] != type->shape.dims[axis])
            return false;
    return true;
}

static Declaration declare_as_given(const SlicePort *port) {
    const SliceEntry *entry = &port->entry;
    Declaration declaration = {port->tensor, {DTYPE_F32, {entry->shape.count}}};
    for (DType dtype = 0; entry->dtype && dtype < DTYPE_COUNT; dtype++)
        if (str_equal(entry->dtype, dtype_name(dtype))) declaration.type.dtype = dtype;
    memcpy(declaration.type.shape.dims, entry->shape.items,
           (size_t)entry->shape.count * sizeof(int64_t));
    return declaration;
}

// By the source's own word, else by runs of it, else by the user's.
static bool declare(const Slicer *slicer, const SlicePort *port, Onnx__ValueInfoProto **info,
                    Error *error) {
    Arena *arena = slicer->arena;
    const SliceEntry *entry = &port->entry;
    Declaration found;
    bool is_stated = declaration_of(arena, *info, &found);
    if (!is_stated && !probe_declare(arena, &slicer->probe, port->tensor, &found)) {
        if (!entry->shape.count) {
            fail_at(error, entry->origin, "%s does not give the shape of %s, and %s",
                    slicer->slice->source, port->tensor,
                    slicer->verdict.skipped ? slicer->verdict.skipped : "it was not run");
            return error_hint(error, "give its shape and dtype under `inputs` or `outputs`");
        }
        found = declare_as_given(port);
    }
    if (!fits(entry, &found)) {
        fail_at(error, entry->origin,
                "%s is %s, which is not the shape or dtype that is given for it", port->tensor,
                declaration_text(arena, &found));
        return error_hint(error, "a size of %d makes an axis dynamic", ANY_SIZE);
    }
    for (int axis = 0; axis < entry->shape.count; axis++) {
        if (entry->shape.items[axis] != ANY_SIZE || found.dim_names[axis]) continue;
        found.dim_names[axis] = str_format(arena, "%s_dim_%d", entry->name, axis);
        is_stated = false;
    }
    if (!is_stated) *info = new_value_info(arena, &found);
    return true;
}

static bool name_ports(const Slicer *slicer, SlicePortList ports, Onnx__ValueInfoProto **infos,
                       Error *error) {
    for (int i = 0; i < ports.count; i++) {
        const SlicePort *port = &ports.items[i];
        const char *name = port->entry.name;
        if (!declare(slicer, port, &infos[i], error)) return false;
        if (str_equal(name, port->tensor)) continue;
        if (!*name) return fail_at(error, port->entry.origin, "a name cannot be empty");
        if (subgraph_reads(slicer->arena, slicer->part, name) ||
            strings_contain(subgraph_tensors(slicer->arena, slicer->part), name))
            return fail_at(error, port->entry.origin, "the slice has a tensor named %s already",
                           name);
        subgraph_rename(slicer->part, port->tensor, name);
    }
    return true;
}

static ArrayList values_at(Arena *arena, ArrayList values, SlicePortList ports, StringList *names) {
    ArrayList found = {0};
    for (int i = 0; i < ports.count; i++) {
        PUSH(arena, &found,
             (NamedArray){ports.items[i].entry.name, *array_find(values, ports.items[i].tensor)});
        if (names) PUSH(arena, names, ports.items[i].entry.name);
    }
    return found;
}

static bool verify(Slicer *slicer, const OnnxDraft *draft, Error *error) {
    Verdict *verdict = &slicer->verdict;
    if (!verdict->checks->is_on) verdict->skipped = NULL;
    if (!verdict->checks->is_on || !slicer->probe.runs) return true;
    Runner runner;
    Arena *scratch = arena_new();
    Error *problem = NEW(scratch, Error);
    runner_open(scratch, verdict->checks, draft->readable, slicer->source->opset, &runner, problem);
    verdict->runner = str_copy(slicer->arena, runner.name);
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
    arena_free(scratch);
    return !failed(error);
}

// The source's own inputs are given to it, so it need not give them back.
static StringList computed_ports(const Slicer *slicer) {
    const Onnx__GraphProto *graph = slicer->source->proto->graph;
    StringList own = names_of(slicer->arena, graph->input, graph->n_input), names = {0};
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

OnnxPending *onnx_slice(Arena *arena, const OnnxSlice *slice, const char *path, Error *error) {
    const char *source = slice->pending ? onnx_pending_path(slice->pending) : slice->source;
    Slicer slicer = {.arena = arena,
                     .slice = slice,
                     .source = onnx_read(arena, source, error),
                     .verdict = {arena, &slice->checks, path, .standard = slice->source}};
    if (slicer.source) cut(&slicer, error);
    if (!slicer.part || failed(error)) return NULL;
    if ((slice->checks.is_on || !states_all(arena, slicer.part)) &&
        !probe_source(arena, slicer.source, computed_ports(&slicer), &slicer.verdict, &slicer.probe,
                      error))
        return NULL;
    if (!name_ports(&slicer, slicer.inputs, slicer.part->input, error) ||
        !name_ports(&slicer, slicer.outputs, slicer.part->output, error) ||
        !subgraph_own_weights(arena, slicer.source, slicer.part, error))
        return NULL;
    OnnxContent content = {model_with_graph(arena, slicer.source, slicer.part),
                           .external_data = slice->external_data};
    OnnxDraft *draft = draft_write(arena, content, path, error);
    if (!draft || !verify(&slicer, draft, error)) return NULL;
    return arena_copy(arena, &(OnnxPending){draft, slicer.verdict}, sizeof(OnnxPending));
}
