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

// See onnx_match_ports.
static const int *match_entries(Arena *arena, OnnxPortList ports, InstanceList entries) {
    StringList own = {0}, given = {0};
    for (int i = 0; i < ports.count; i++)
        PUSH(arena, &own, ports.items[i].name);
    for (int i = 0; i < entries.count; i++)
        PUSH(arena, &given, ((const ExportPort *)entries.items[i]->self)->name);
    return onnx_match_ports(arena, own, given);
}

static void rename_ports(Graph *graph, OnnxPortList ports, InstanceList entries) {
    const int *matches = match_entries(graph->arena, ports, entries);
    for (int i = 0; i < entries.count && !failed(&graph->error); i++) {
        const char *name = ((const ExportPort *)entries.items[i]->self)->name;
        if (matches[i] < 0)
            instance_fail(entries.items[i], NULL, &graph->error,
                          "is one too many: the module has %d", ports.count);
        else if (name)
            ports.items[matches[i]].name = name;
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

static bool check_ports(Arena *arena, OnnxPortList ports, InstanceList entries, Error *error) {
    const int *matches = match_entries(arena, ports, entries);
    for (int i = 0; i < entries.count; i++) {
        const ExportPort *entry = entries.items[i]->self;
        Tensor value = ports.items[matches[i]].tensor;
        const char *dtype = dtype_name(dtype_in_file(value->dtype));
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
    if (graph_check(model.graph, error) && check_ports(arena, model.inputs, module->inputs, error))
        check_ports(arena, model.outputs, module->outputs, error);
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
    return (OnnxChecks){.is_on = export->verify,
                        .backend = backend,
                        .threads = settings->threads ? settings->threads : system_core_count(),
                        .tolerance = export->tolerance,
                        .batch_sizes = export->verify_batch_sizes,
                        .memory_limit = settings_memory_limit(settings, 0)};
}

// The entry that gives the shape of the module's first input; NULL if none does.
static const Instance *sized_entry(const Network *network) {
    InstanceList entries = network->module->inputs;
    if (!entries.count) return NULL;
    Arena *arena = arena_new();
    OnnxGraph model = {graph_new(arena)};
    network_build(network, shape_prepend(2, network->inputs.fields[0].shape), &model);
    const int *matches = match_entries(arena, model.inputs, entries);
    const Instance *sized = NULL;
    for (int i = 0; i < entries.count; i++)
        if (matches[i] == 0 && instance_has(entries.items[i], "shape")) sized = entries.items[i];
    arena_free(arena);
    return sized;
}

static bool choose_axes(Job *job, Error *error) {
    const Network *network = &job->network;
    const Task *task = network->trained->task;
    const ExportSettings *settings = &task->settings->export;
    const Instance *sized = sized_entry(network);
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
    job->export = (OnnxExport){.build = build_job,
                               .context = job,
                               .device = trained->device,
                               .name = module->name,
                               .opset = settings->opset_version,
                               .half_weights = settings->weights_dtype == WEIGHTS_FLOAT16,
                               .folds_norms = settings->fold_batch_norm,
                               .external_data = settings->external_data,
                               .checks = checks_of(task->settings, backend)};
    if (!network_open(trained, module, instance, &job->network, error) || !choose_axes(job, error))
        return NULL;
    if (job->network.takes_raw) take_columns(task, &job->export);
    if (settings->metadata) add_metadata(job);
    return job;
}

// One file of the export: a job or a slice.
typedef struct {
    const char *path;
    Job *job;
    OnnxSlice slice;
    int source; // the earlier file that the slice is of; else -1
    const OnnxPending *pending;
} File;

struct ExportFiles {
    File *items;
    int count;
};

static SliceEnd slice_end(Arena *arena, StringList tensors, Origin origin, InstanceList entries) {
    SliceEnd end = {tensors, origin};
    for (int i = 0; i < entries.count; i++) {
        const ExportPort *port = entries.items[i]->self;
        PUSH(arena, &end.entries,
             (SliceEntry){entries.items[i]->origin, port->name, port->dtype, port->shape});
    }
    return end;
}

// Neither need exist yet.
static bool is_same_place(Arena *arena, const char *first, const char *second) {
    return path_is_same(first, second) ||
           (str_equal(path_name(first), path_name(second)) &&
            path_is_same(path_parent(arena, first), path_parent(arena, second)));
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

static bool plan_slice(const Trained *trained, StringList paths, int index, const Backend *backend,
                       File *file, Error *error) {
    Arena *arena = trained->arena;
    const Settings *settings = settings_of(trained->config);
    const Instance *instance = settings->export.modules.items[index];
    const ExportModule *module = instance->self;
    const char *source = find_source(arena, settings->export.modules, paths, index);
    file->slice = (OnnxSlice){
        .source = source,
        .inputs = slice_end(arena, module->input_tensor, instance_origin(instance, "input_tensor"),
                            module->inputs),
        .outputs = slice_end(arena, module->output_tensor,
                             instance_origin(instance, "output_tensor"), module->outputs),
        .external_data = settings->export.external_data,
        .checks = checks_of(settings, backend)};
    for (int i = 0; i < paths.count && file->source < 0; i++)
        if (is_same_place(arena, source, paths.items[i])) file->source = i;
    if (file->source == index)
        return instance_fail(instance, "source_onnx", error, "the slice would overwrite %s",
                             source);
    if (file->source > index) {
        instance_fail(instance, "source_onnx", error, "a later module writes %s", source);
        return error_hint(error, "put that module first, or give it another onnx_filename");
    }
    if (file->source >= 0 || path_is_file(source)) return true;
    instance_fail(instance, "source_onnx", error, "there is no file %s", source);
    error->kind = ERROR_DATA;
    return error_hint(error,
                      "give its path, or export the whole model first, as an earlier module "
                      "with `onnx_filename: %s`",
                      path_name(source));
}

// Refuses a setting that is typed, or stands in one file with the slices. A run's saved config
// lists every setting, so there it asks for nothing.
static void refuse_for_slices(const Trained *trained, const char *key, Error *error) {
    static const char reason[] = "a slice keeps what its source has";
    trained_refuse_setting(trained, key, reason, error);
    const Value *value = value_find(trained->config->tree, key);
    const Source *file = instance_origin(trained->config->settings, "export.modules").source;
    if (value && file && value->origin.source == file && key_is_within(key, "export") &&
        !(trained->checkpoint && str_starts_with(file->name, trained->checkpoint->path)))
        fail_at(error, value->origin, "%s would do nothing, since %s", key, reason);
}

// Refuses what would do nothing in any of the files.
static bool check_settings(const Trained *trained, const ExportFiles *files, Error *error) {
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
    for (const File *file = files->items; file < files->items + files->count; file++) {
        starts |= file->job && file->job->network.starts_model;
        ends |= file->job && file->job->network.ends_model;
    }
    for (int i = 0; i < COUNT_OF(of_model) && !export_needs_model(export); i++)
        refuse_for_slices(trained, of_model[i], error);
    if (!export->postprocess)
        trained_refuse_setting(trained, "postprocessors", "export.postprocess is false", error);
    if (!export->verify) {
        trained_refuse_setting(trained, "export.tolerance", "export.verify is false", error);
        trained_refuse_setting(trained, "export.verify_batch_sizes", "export.verify is false",
                               error);
    } else if (export->verify_batch_sizes.count && export_wish(export, AXIS_BATCH) == WISH_FIXED) {
        instance_fail(root, "export.verify_batch_sizes", error,
                      "would do nothing, since dynamic_axes fixes the batch size");
    }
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
    // Only a model without data takes the shape of its input from there.
    if (export->modules.count && export->inputs.count && !(task && task_is_bare(task)))
        instance_fail(root, "export.inputs", error,
                      "would do nothing, since each module has its own");
    return !failed(error);
}

ExportFiles *export_write_files(Arena *arena, const Trained *trained, StringList paths,
                                const Backend *backend, Error *error) {
    const Settings *settings = settings_of(trained->config);
    InstanceList modules = settings->export.modules;
    ExportModule *whole = NEW(arena, ExportModule);
    *whole = (ExportModule){.name = settings->experiment_name,
                            .inputs = settings->export.inputs,
                            .outputs = settings->export.outputs};
    ExportFiles *files = NEW(arena, ExportFiles);
    *files = (ExportFiles){NEW_ARRAY(arena, File, paths.count), paths.count};
    for (int i = 0; i < paths.count && !failed(error); i++) {
        const Instance *instance = modules.count ? modules.items[i] : NULL;
        const ExportModule *module = instance ? instance->self : whole;
        File *file = &files->items[i];
        *file = (File){paths.items[i], .source = -1};
        if (module->source_onnx)
            plan_slice(trained, paths, i, backend, file, error);
        else
            file->job = plan_job(trained, module, instance, backend, error);
    }
    if (failed(error) || !check_settings(trained, files, error)) return NULL;
    for (File *file = files->items; file < files->items + files->count; file++) {
        if (file->source >= 0) file->slice.pending = files->items[file->source].pending;
        file->pending = file->job
                            ? onnx_export_pending(arena, &file->job->export, file->path, error)
                            : onnx_slice(arena, &file->slice, file->path, error);
        if (!file->pending) return NULL;
    }
    return files;
}

static bool could_take_raw(const Network *network) {
    const SampleField *input = network->inputs.fields;
    return network->starts_model && !network->takes_raw &&
           (input->normalization.channels || input->columns);
}

bool export_keep_files(const ExportFiles *files, Error *error) {
    for (const File *file = files->items; file < files->items + files->count; file++) {
        if (!onnx_keep(file->pending, error)) return false;
        if (file->job && could_take_raw(&file->job->network))
            log_info("it takes normalised float32 inputs; with export.preprocess=true it takes raw "
                     "ones");
    }
    return true;
}
