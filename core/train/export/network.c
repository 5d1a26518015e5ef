// Gives a model's graph its inputs and outputs, and finds a sub-module in it by its layers' paths.
#include "core/train/export/network.h"

#include "core/train/export/example.h"
#include "core/train/task/ports.h"

static Tensor take_state(void *context, const char *path, Shape shape) {
    OnnxGraph *model = context;
    return onnx_input(model, str_format(model->graph->arena, "past.%s", path), DTYPE_F32, shape,
                      init_normal(0, 1));
}

static void add_bounds(OnnxGraph *model, const TaskPass *pass, StringList heads) {
    const SampleField *field = pass->task->output_field;
    Tensor lower = container_find(&pass->container, "pred/lower");
    Tensor upper = container_find(&pass->container, "pred/upper");
    if (!field || !lower || !upper || strings_contain(heads, "lower") ||
        strings_contain(heads, "upper"))
        return;
    onnx_output(model, "lower", task_denormalize(field, lower));
    onnx_output(model, "upper", task_denormalize(field, upper));
}

// `pred` goes by the name of the head that it is, if it is one.
static void add_outputs(OnnxGraph *model, TaskPass *pass, Tensor pred) {
    StringList names = ports_outputs(pass->task);
    bool is_named = false;
    for (int i = 0; i < names.count; i++)
        is_named |= ports_is_pred(pass, names.items[i]);
    if (!is_named) onnx_output(model, "pred", pred);
    for (int i = 0; i < names.count; i++)
        onnx_output(model, names.items[i],
                    ports_is_pred(pass, names.items[i]) ? pred
                                                        : ports_output(pass, names.items[i]));
    add_bounds(model, pass, names);
    for (int i = 0; i < pass->container.entries.count; i++) {
        ContainerEntry entry = pass->container.entries.items[i];
        if (str_starts_with(entry.key, STATE_PORT))
            onnx_output(
                model,
                str_format(model->graph->arena, "present.%s", entry.key + strlen(STATE_PORT)),
                entry.value);
    }
}

// Where the name is taken, by the logits or the like, the integers made of those are the class.
static void add_post_processed(OnnxGraph *model, TaskPass *pass) {
    Arena *arena = model->graph->arena;
    task_postprocess(pass, true);
    int before = model->outputs.count;
    for (int i = 0; i < pass->container.entries.count; i++) {
        ContainerEntry entry = pass->container.entries.items[i];
        if (!str_starts_with(entry.key, POST_PROCESSED)) continue;
        const char *name = entry.key + strlen(POST_PROCESSED);
        bool is_taken = str_equal(name, "pred"), is_given = false;
        for (int k = 0; k < before; k++) {
            is_taken |= str_equal(model->outputs.items[k].name, name);
            is_given |= model->outputs.items[k].tensor == entry.value;
        }
        if (is_given || (is_taken && entry.value->dtype == DTYPE_F32)) continue;
        if (is_taken)
            name = str_equal(name, "pred") ? "class" : str_format(arena, "%s_class", name);
        onnx_output(model, name, entry.value);
    }
    if (model->outputs.count == before)
        instance_fail(pass->task->root, "export.postprocess", &model->graph->error,
                      "would do nothing, since the task gives `pred` as it is, and "
                      "`postprocessors` lists none");
}

// Another input follows the first along an axis where it has the same size.
static Shape shape_beside(const Network *network, int index, Shape first) {
    Shape usual = network->inputs.fields[0].shape, own = network->inputs.fields[index].shape;
    for (int axis = 0; axis < own.rank && own.rank == usual.rank; axis++)
        if (own.dims[axis] == usual.dims[axis]) own.dims[axis] = first.dims[axis + 1];
    return shape_prepend(first.dims[0], own);
}

static Tensor run_whole(const Network *network, Shape shape, OnnxGraph *model, TaskPass *pass) {
    const Task *task = network->trained->task;
    Tensor inputs[MAX_SAMPLE_FIELDS];
    for (int i = 0; i < network->inputs.count; i++) {
        const SampleField *field = &network->inputs.fields[i];
        inputs[i] = onnx_input(model, field->name, field->dtype, shape_beside(network, i, shape),
                               example_of(field, task, network->takes_raw));
    }
    *pass = task_pass(task, model->graph, false);
    if (task->settings->export.past) pass->states = (StatePort){take_state, model};
    return trained_forward_in(pass, inputs, network->takes_raw);
}

// The first, if it runs several times. NULL if the pass did not get through it.
static const LayerRow *find_row(const TaskPass *pass, const char *path) {
    for (const LayerRow *row = pass->layers.items; row < pass->layers.items + pass->layers.count;
         row++)
        if (str_equal(row->path, path))
            return row->value != pass->container.graph->poison ? row : NULL;
    return NULL;
}

// A layer without nodes starts after the value that it passes on.
static int first_node(const LayerRow *row) {
    const Graph *graph = row->value->graph;
    for (int id = 0; id < graph->nodes.count; id++) {
        const char *path = graph->nodes.items[id]->place.path;
        if (path && (!*row->path || key_is_within(path, row->path))) return id;
    }
    return row->value->id + 1;
}

static OnnxPortList inputs_of(const OnnxGraph *model, const LayerRow *row) {
    OnnxGraph own = {model->graph, .sources = model->sources};
    onnx_output(&own, "pred", row->value);
    onnx_cut(&own, first_node(row));
    return own.inputs;
}

// A failure in a later layer is no concern of the module's.
static bool cut_layers(const Network *network, const TaskPass *pass, OnnxGraph *model) {
    Graph *graph = model->graph;
    const LayerRow *first = network->first ? find_row(pass, network->first) : NULL;
    const LayerRow *last = find_row(pass, network->before ? network->before : network->last);
    if (!last || (network->first && !first)) return false;
    if (!network->ends_model) {
        graph->error = (Error){0};
        OnnxPortList ends = network->before ? inputs_of(model, last) : (OnnxPortList){0};
        for (int i = 0; i < ends.count; i++)
            onnx_output(model, i ? str_format(graph->arena, "pred_%d", i) : "pred",
                        ends.items[i].tensor);
        if (!network->before) onnx_output(model, "pred", last->value);
    }
    if (!network->starts_model) onnx_cut(model, first ? first_node(first) : 0);
    return true;
}

// The model's own inputs that the module does not read are none of the file's.
static void drop_idle_inputs(OnnxGraph *model) {
    OnnxGraph read = *model;
    int sources_end = 0, kept = 0;
    for (int i = 0; i < model->inputs.count; i++)
        sources_end = (int)max_i64(sources_end, model->inputs.items[i].tensor->id + 1);
    read.inputs = (OnnxPortList){0};
    onnx_cut(&read, sources_end);
    for (int i = 0; i < model->inputs.count; i++) {
        bool is_read = i == 0;
        for (int k = 0; k < read.inputs.count; k++)
            is_read |= read.inputs.items[k].tensor == model->inputs.items[i].tensor;
        if (is_read) model->inputs.items[kept++] = model->inputs.items[i];
    }
    model->inputs.count = kept;
}

void network_build(const Network *network, Shape shape, OnnxGraph *model) {
    const ExportSettings *export = &network->trained->task->settings->export;
    TaskPass pass;
    Tensor pred = run_whole(network, shape, model, &pass);
    if (network->ends_model) {
        if (export->preprocess && !network->takes_raw) pred = task_output(&pass);
        if (network->first)
            onnx_output(model, "pred", pred);
        else
            add_outputs(model, &pass, pred);
        if (export->postprocess) add_post_processed(model, &pass);
    }
    if (!network->last && !network->before) return;
    if (!cut_layers(network, &pass, model))
        graph_fail(model->graph, "the module's layers do not run");
    else if (network->starts_model)
        drop_idle_inputs(model);
}

// A path may only group some layers, between and after which the model computes more. Returns
// whether it does.
static bool refuse_group(const TaskPass *pass, const Instance *module, const char *field,
                         const char *path, Error *error) {
    const LayerRow *row = pass->layers.items, *end = row + pass->layers.count;
    while (row < end && !key_is_within(row->path, path))
        row++;
    if (row == end) return false;
    const LayerRow *first = row, *last = row;
    for (; row < end && key_is_within(row->path, path); row++)
        if (row->depth == first->depth) last = row;
    instance_fail(module, field, error, "%s is no layer, but a name that several begin with", path);
    error_hint(error, "for all of them, write input_layer: %s and %s: %s", first->path,
               row < end ? "before_layer" : "output_layer", row < end ? row->path : last->path);
    return true;
}

// The config's own path of a layer, `model.layers.3`, is taken too.
static bool find_path(const TaskPass *pass, const Instance *module, const char *field,
                      const char *given, const char **path, Error *error) {
    static const char *const prefixes[] = {"model.", "", "model.layers."};
    if (!given) return true;
    for (int i = 0; i < COUNT_OF(prefixes); i++) {
        if (!str_starts_with(given, prefixes[i])) continue;
        *path =
            str_equal(given, "model") && !find_row(pass, given) ? "" : given + strlen(prefixes[i]);
        if (find_row(pass, *path)) return true;
    }
    for (int i = 0; i < COUNT_OF(prefixes); i++)
        if (str_starts_with(given, prefixes[i]) && given[strlen(prefixes[i])] &&
            refuse_group(pass, module, field, given + strlen(prefixes[i]), error))
            return false;
    Arena *arena = pass->container.graph->arena;
    StringList known = {0};
    for (int i = 0; i < pass->layers.count; i++) {
        const char *own = pass->layers.items[i].path;
        if (*own && str_starts_with(given, "model.")) own = key_join(arena, "model", own);
        if (*own && !strings_contain(known, own)) PUSH(arena, &known, own);
    }
    instance_fail(module, field, error, "the model has no layer %s", given);
    return hint_nearest(error, given, known);
}

static bool takes_input(const OnnxGraph *model, const TaskPass *pass, const LayerRow *row) {
    OnnxPortList inputs = inputs_of(model, row);
    return inputs.count && inputs.items[0].tensor == container_find(&pass->container, "input");
}

static bool find_layers(Network *network, const Instance *instance, OnnxGraph *model,
                        Error *error) {
    const ExportModule *module = network->module;
    TaskPass pass;
    run_whole(network, shape_prepend(2, network->inputs.fields[0].shape), model, &pass);
    if (!graph_check(model->graph, error) ||
        !find_path(&pass, instance, "input_layer", module->input_layer, &network->first, error) ||
        !find_path(&pass, instance, "output_layer", module->output_layer, &network->last, error) ||
        !find_path(&pass, instance, "before_layer", module->before_layer, &network->before, error))
        return false;
    if (!network->last && !network->before) network->last = network->first;
    const LayerRow *first = network->first ? find_row(&pass, network->first) : NULL;
    const LayerRow *last = find_row(&pass, network->before ? network->before : network->last);
    if (first &&
        (network->before ? last <= first : last < first && last->value->id < first_node(first)))
        return instance_fail(instance, network->before ? "before_layer" : "output_layer", error,
                             "does not come after %s", module->input_layer);
    if (!first && network->before && takes_input(model, &pass, last) &&
        !network->trained->task->settings->export.preprocess)
        return instance_fail(instance, "before_layer", error,
                             "no layer comes before %s, so the module would be empty",
                             module->before_layer);
    network->starts_model = !first || takes_input(model, &pass, first);
    network->ends_model =
        !network->before && last->value == container_get_logits(&pass.container, "pred");
    return true;
}

bool network_open(const Trained *trained, const ExportModule *module, const Instance *instance,
                  Network *network, Error *error) {
    *network = (Network){trained, module, .starts_model = true, .ends_model = true,
                         .inputs = trained_inputs(trained, false)};
    if (module->input_layer || module->output_layer || module->before_layer) {
        Arena *arena = arena_new();
        find_layers(network, instance, &(OnnxGraph){graph_new(arena)}, error);
        arena_free(arena);
    }
    network->takes_raw = network->starts_model && trained->task->settings->export.preprocess;
    network->inputs = trained_inputs(trained, network->takes_raw);
    return !failed(error);
}
