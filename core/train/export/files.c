// Turns each module of an export config into a request to core/onnx.
#include "core/train/export/files.h"

#include "core/base/log.h"
#include "core/base/system.h"
#include "core/data/table/rows.h"
#include "core/onnx/slice.h"
#include "core/train/export/metadata.h"
#include "core/train/export/past.h"
#include "core/train/export/sizes.h"

// One file that is made from the model.
typedef struct {
    Network network;
    Sizing sizing;
    bool has_past;
    OnnxExport export;
} Job;

// An entry that has a port's own name is that port's; any other, that of the port in its place.
static int port_index(OnnxPortList ports, InstanceList entries, int entry) {
    const char *name = ((const ExportPort *)entries.items[entry]->self)->name;
    for (int i = 0; name && i < ports.count; i++)
        if (str_equal(ports.items[i].name, name)) return i;
    return entry;
}

static void rename_ports(Graph *graph, OnnxPortList ports, InstanceList entries) {
    OnnxPortList before = {
        arena_copy(graph->arena, ports.items, (size_t)ports.count * sizeof *ports.items),
        ports.count};
    for (int i = 0; i < entries.count && !failed(&graph->error); i++) {
        const char *name = ((const ExportPort *)entries.items[i]->self)->name;
        int index = port_index(before, entries, i);
        if (index >= ports.count)
            instance_fail(entries.items[i], NULL, &graph->error,
                          "is one too many: the module has %d", ports.count);
        else if (name)
            ports.items[index].name = name;
    }
}

static void build_job(void *context, OnnxGraph *model, const int64_t *sizes) {
    const Job *job = context;
    Shape shape = job->sizing.shape;
    for (int i = 0; sizes && !job->has_past && i < job->export.axes.count; i++)
        shape.dims[job->sizing.dims[i]] = sizes[i];
    if (job->has_past)
        past_build(job->network.trained->task, model, sizes);
    else
        network_build(&job->network, shape, model);
    rename_ports(model->graph, model->inputs, job->network.module->inputs);
    rename_ports(model->graph, model->outputs, job->network.module->outputs);
}

static bool check_ports(OnnxPortList ports, InstanceList entries, Error *error) {
    for (int i = 0; i < entries.count; i++) {
        const ExportPort *entry = entries.items[i]->self;
        Tensor value = ports.items[port_index(ports, entries, i)].tensor;
        const char *dtype = dtype_name(value->dtype == DTYPE_I32 ? DTYPE_I64 : value->dtype);
        if (entry->dtype && !str_equal(entry->dtype, dtype))
            return instance_fail(entries.items[i], "dtype", error, "it is %s, not %s", dtype,
                                 entry->dtype);
        bool fits = entry->shape.count == value->shape.rank;
        for (int axis = 0; fits && axis < entry->shape.count; axis++)
            fits = entry->shape.items[axis] == value->shape.dims[axis];
        if (entry->shape.count && !fits) {
            instance_fail(entries.items[i], "shape", error, "the model gives it the shape %s",
                          shape_text(value->shape).text);
            return error_hint(
                error, "only the batch, and the size of pictures and sequences, can be chosen");
        }
    }
    return true;
}

// At the sizes that the config gives, which need not be those of a dynamic axis's builds.
static bool check_job(Job *job, const Instance *sized, Error *error) {
    const ExportModule *module = job->network.module;
    Arena *arena = arena_new();
    OnnxGraph model = {graph_new(arena)};
    if (module->inputs.count || module->outputs.count)
        build_job(job, &model, job->has_past ? (int64_t[]){1, 1, 1} : NULL);
    if (graph_check(model.graph, error) && check_ports(model.inputs, module->inputs, error))
        check_ports(model.outputs, module->outputs, error);
    else if (sized && failed(&model.graph->error))
        error_context(error, "with the shape of %s", sized->path);
    arena_free(arena);
    return !failed(error);
}

// A sub-module has what describes the ends of the model that it holds.
static void add_metadata(Job *job) {
    static const char *of_input[] = {"preprocessing", "columns", "series"},
                      *of_output[] = {"labels", "targets"};
    const Network *network = &job->network;
    const Trained *trained = network->trained;
    const char *key;
    json_t *metadata = export_metadata(trained, network->takes_raw), *value;
    json_object_foreach(metadata, key, value) {
        if ((network->starts_model ||
             !strings_contain((StringList){of_input, COUNT_OF(of_input)}, key)) &&
            (network->ends_model ||
             !strings_contain((StringList){of_output, COUNT_OF(of_output)}, key)))
            PUSH(trained->arena, &job->export.metadata,
                 (OnnxProperty){key, json_string_value(value)});
    }
    PUSH(trained->arena, &job->export.metadata,
         (OnnxProperty){"config", config_format(trained->arena, trained->config->tree)});
}

static void take_columns(const Task *task, OnnxExport *export) {
    export->columns = task->inputs.fields[0].columns;
    StringList words = table_dataset_options(task->dataset).missing_values;
    double number;
    for (int i = 0; i < words.count; i++)
        if (number_parse(words.items[i], '.', &number, &(int){0}))
            PUSH(task->arena, &export->missing_numbers, number);
}

static OnnxChecks checks_of(const Settings *settings, const Backend *backend) {
    const ExportSettings *export = &settings->export;
    return (OnnxChecks){export->verify,
                        backend,
                        settings->threads ? settings->threads : system_core_count(),
                        export->tolerance,
                        export->verify_batch_sizes,
                        settings_memory_limit(settings, 0)};
}

static bool choose_axes(Job *job, Error *error) {
    const Network *network = &job->network;
    const Task *task = network->trained->task;
    const ExportSettings *settings = &task->settings->export;
    InstanceList inputs = network->module->inputs;
    const Instance *sized =
        inputs.count && instance_has(inputs.items[0], "shape") ? inputs.items[0] : NULL;
    if (settings->past && (network->last || network->before))
        return instance_fail(task->root, "export.past", error, "is for the whole model");
    job->has_past = settings->past && !task->models.items[0]->carries_state;
    if (job->has_past &&
        (settings->postprocess || export_wish(settings, AXIS_BATCH) == WISH_FIXED ||
         export_wish(settings, AXIS_SEQUENCE) == WISH_FIXED))
        return instance_fail(task->root, "export.past", error,
                             "needs dynamic axes, and gives the logits alone");
    IntList wanted = sized ? ((const ExportPort *)sized->self)->shape : (IntList){0};
    return (job->has_past ? past_add_axes(task, &job->export, error)
                          : sizes_choose(network, wanted, &job->sizing, &job->export, error)) &&
           check_job(job, sized, error);
}

// `instance` is NULL for the whole model of a config without modules.
static Job *plan_job(const Trained *trained, const ExportModule *module, const Instance *instance,
                     const Backend *backend, Error *error) {
    const Task *task = trained->task;
    const ExportSettings *settings = &task->settings->export;
    Job *job = NEW(trained->arena, Job);
    job->export = (OnnxExport){build_job,
                               job,
                               .device = trained->device,
                               .name = module->name,
                               .opset = settings->opset_version,
                               .half_weights = settings->weights_dtype == WEIGHTS_FLOAT16,
                               .folds_norms = settings->fold_batch_norm,
                               .largest_file = settings->external_data,
                               .checks = checks_of(task->settings, backend)};
    if (!network_open(trained, module, instance, &job->network, error) || !choose_axes(job, error))
        return NULL;
    if (job->network.takes_raw) take_columns(task, &job->export);
    if (settings->metadata) add_metadata(job);
    return job;
}

static bool write_job(const Job *job, const char *path, Error *error) {
    const SampleField *input = job->network.inputs.fields;
    if (!onnx_export(&job->export, path, error)) return false;
    if (job->network.starts_model && !job->network.takes_raw &&
        (input->normalization.channels || input->columns))
        log_info(
            "it takes normalised float32 inputs; with export.preprocess=true it takes raw ones");
    return true;
}

static bool slice_ports(Arena *arena, const Instance *module, const char *field, StringList tensors,
                        InstanceList entries, SlicePortList *ports, Error *error) {
    if (entries.count > tensors.count)
        return instance_fail(entries.items[tensors.count], NULL, error, "has no %s to describe",
                             field);
    for (int i = 0; i < tensors.count; i++) {
        ExportPort entry =
            i < entries.count ? *(const ExportPort *)entries.items[i]->self : (ExportPort){0};
        PUSH(arena, ports,
             (SlicePort){tensors.items[i], instance_origin(module, field), entry.name, entry.dtype,
                         entry.shape});
    }
    return true;
}

// The file of an earlier module comes first, then the path as it is, and then the output's folder.
static const char *find_source(Arena *arena, InstanceList modules, StringList paths, int index) {
    const char *source = ((const ExportModule *)modules.items[index]->self)->source_onnx;
    for (int i = 0; i < index; i++)
        if (str_equal(module_filename(arena, modules.items[i]->self), source))
            return paths.items[i];
    const char *beside = path_join(arena, path_parent(arena, paths.items[index]), source);
    return !path_is_file(source) && path_is_file(beside) ? beside : source;
}

static bool write_slice(const Trained *trained, StringList paths, int index, const Backend *backend,
                        Error *error) {
    Arena *arena = trained->arena;
    const Settings *settings = settings_of(trained->config);
    const Instance *instance = settings->export.modules.items[index];
    const ExportModule *module = instance->self;
    OnnxSlice slice = {find_source(arena, settings->export.modules, paths, index),
                       .largest_file = settings->export.external_data,
                       checks_of(settings, backend)};
    if (path_is_same(slice.source, paths.items[index]))
        return instance_fail(instance, "source_onnx", error, "the slice would overwrite %s",
                             slice.source);
    return slice_ports(arena, instance, "input_tensor", module->input_tensor, module->inputs,
                       &slice.inputs, error) &&
           slice_ports(arena, instance, "output_tensor", module->output_tensor, module->outputs,
                       &slice.outputs, error) &&
           onnx_slice(&slice, paths.items[index], error);
}

// Refuses what would do nothing in any of the files.
static bool check_settings(const Trained *trained, Job *const *jobs, int count, Error *error) {
    static const char *const of_model[] = {"export.opset_version",
                                           "export.dynamic_axes",
                                           "export.past",
                                           "export.fold_batch_norm",
                                           "export.weights_dtype",
                                           "export.metadata",
                                           "export.verify_batch_sizes",
                                           "use_ema",
                                           "model"};
    const Instance *root = trained->config->settings;
    const ExportSettings *export = &settings_of(trained->config)->export;
    bool starts = false, ends = false;
    for (int i = 0; i < count; i++) {
        starts |= jobs[i] && jobs[i]->network.starts_model;
        ends |= jobs[i] && jobs[i]->network.ends_model;
    }
    for (int i = 0; i < COUNT_OF(of_model) && !export_needs_model(export); i++)
        trained_refuse_setting(trained, of_model[i], "a slice keeps what its source has", error);
    if (!export->postprocess)
        trained_refuse_setting(trained, "postprocessors", "export.postprocess is false", error);
    for (int i = 0; i < 2 && !export->verify; i++)
        trained_refuse_setting(trained, i ? "export.tolerance" : "export.verify_batch_sizes",
                               "export.verify is false", error);
    if (export->preprocess && !starts && !ends)
        instance_fail(root, "export.preprocess", error,
                      "would do nothing, since no module starts or ends the model");
    if (export->postprocess && !ends)
        instance_fail(root, "export.postprocess", error,
                      "would do nothing, since no module ends the model");
    const Task *task = trained->task;
    if (task && export->preprocess && task->generated_field && !task->output_field)
        instance_fail(root, "export.preprocess", error,
                      "a diffusion's input is noisy, and has no raw form");
    if (export->modules.count && export->inputs.count &&
        (!task || task->signature != &task->inputs))
        instance_fail(root, "export.inputs", error,
                      "would do nothing, since each module has its own");
    return !failed(error);
}

bool export_files(const Trained *trained, StringList paths, const Backend *backend, Error *error) {
    const Settings *settings = settings_of(trained->config);
    InstanceList modules = settings->export.modules;
    ExportModule whole = {settings->experiment_name, .inputs = settings->export.inputs,
                          settings->export.outputs};
    Job **jobs = NEW_ARRAY(trained->arena, Job *, paths.count);
    for (int i = 0; i < paths.count; i++) {
        const Instance *instance = modules.count ? modules.items[i] : NULL;
        const ExportModule *module = instance ? instance->self : &whole;
        if (!module->source_onnx &&
            !(jobs[i] = plan_job(trained, module, instance, backend, error)))
            return false;
    }
    if (!check_settings(trained, jobs, paths.count, error)) return false;
    for (int i = 0; i < paths.count; i++)
        if (jobs[i] ? !write_job(jobs[i], paths.items[i], error)
                    : !write_slice(trained, paths, i, backend, error))
            return false;
    return true;
}
