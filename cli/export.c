// kiln export: a trained model as a file to deploy.
#include "core/onnx/export.h"
#include "cli/command.h"
#include "cli/export_language.h"
#include "cli/signals.h"
#include "core/base/log.h"
#include "core/data/series/layout.h"
#include "core/formats/table/encoding.h"
#include "core/train/ports.h"
#include "core/train/trained.h"
#include "core/train/weights.h"

#include <strings.h>

static const char *formats[] = {"onnx", "safetensors", "huggingface"};

static void set_as_text(Arena *arena, json_t *object, const char *key, json_t *value) {
    json_object_set_new(object, key, json_string(json_line(arena, json_own(arena, value))));
}

// What a user of the file needs beside the model, as an object of strings.
static json_t *describe(const Trained *trained, bool normalized_in_graph) {
    Arena *arena = trained->arena;
    const Task *task = trained->task;
    json_t *metadata = json_own(arena, json_pack("{s:s, s:s}", "kiln_version", KILN_VERSION, "task",
                                                 task->type->component.name));
    if (task->target_field && task->target_field->class_names.count)
        set_as_text(arena, metadata, "labels", json_from_strings(task->target_field->class_names));
    for (int i = 0; i < task->signature->count; i++)
        if (task->signature->fields[i].columns)
            set_as_text(arena, metadata, i ? "targets" : "columns",
                        encodings_to_json(task->signature->fields[i].columns));
    if (task->inputs.fields[0].series)
        set_as_text(arena, metadata, "series",
                    series_layout_to_json(task->inputs.fields[0].series));
    const Tokenizer *tokenizer = task->signature->tokenizer;
    if (tokenizer) {
        json_object_set_new(
            metadata, "tokenizer",
            json_stringn((const char *)tokenizer->definition.data, tokenizer->definition.size));
        set_as_text(arena, metadata, "tokenizer_config", json_incref(tokenizer->config));
    }
    // A diffusion's input is a noisy sample, whose units are known all the same.
    const SampleField *input =
        task->output_field || !task->generated_field ? task->inputs.fields : task->generated_field;
    const Normalization *steps = &input->normalization;
    if (!steps->channels) return metadata;
    json_t *preprocessing =
        json_pack("{s:s, s:f, s:o, s:o, s:b}", "formula", "(x * scale - mean) / std", "scale",
                  steps->scale, "mean", json_from_numbers(steps->mean, steps->channels), "std",
                  json_from_numbers(steps->std, steps->channels), "in_graph", normalized_in_graph);
    if (steps->along_last) json_object_set_new(preprocessing, "axis", json_integer(-1));
    if (input->framing)
        json_object_set_new(preprocessing, "framing", framing_to_json(input->framing));
    set_as_text(arena, metadata, "preprocessing", preprocessing);
    return metadata;
}

typedef struct {
    const Trained *trained;
    bool raw, has_length, has_any_size;
} Deployment;

static Tensor take_state(void *context, const char *path, Shape shape) {
    OnnxGraph *model = context;
    return onnx_input(model, str_format(model->graph->arena, "past.%s", path), DTYPE_F32, shape);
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

// `sizes` are the batch's, and then the length's or the picture's, if those vary.
static void build_model(void *context, OnnxGraph *model, const int64_t *sizes) {
    const Deployment *deployment = context;
    Signature signature = trained_inputs(deployment->trained, deployment->raw);
    Shape *shape = &signature.fields[0].shape;
    if (deployment->has_length) shape->dims[0] = sizes[1];
    if (deployment->has_any_size) *shape = SHAPE(sizes[1], sizes[2], shape->dims[2]);
    Tensor inputs[MAX_SAMPLE_FIELDS];
    for (int i = 0; i < signature.count; i++) {
        SampleField field = signature.fields[i];
        inputs[i] =
            onnx_input(model, field.name, field.dtype, shape_prepend(sizes[0], field.shape));
    }
    TaskPass pass = task_pass(deployment->trained->task, model->graph, false);
    if (pass.task->settings->export.past) pass.states = (StatePort){take_state, model};
    add_outputs(model, &pass, trained_forward_in(&pass, inputs, deployment->raw));
}

static bool write_onnx(const Trained *trained, const char *path, Error *error) {
    Arena *arena = trained->arena;
    const Task *task = trained->task;
    int64_t length = task->input_shape.dims[0];
    if (task->settings->export.preprocess && task->generated_field && !task->output_field)
        return instance_fail(task->root, "export.preprocess", error,
                             "a diffusion's input is noisy, and has no raw form");
    Deployment deployment = {trained, task->settings->export.preprocess,
                             task->type->any_length && length > 2};
    deployment.has_any_size = deployment.raw && task->inputs.fields[0].framing;
    OnnxExport export = {build_model, &deployment, .device = trained->device,
                         .name = task->settings->experiment_name};
    if (deployment.raw) export.columns = task->inputs.fields[0].columns;
    PUSH(arena, &export.axes, (OnnxAxis){"batch", {2, 3}});
    if (deployment.has_length)
        PUSH(arena, &export.axes, (OnnxAxis){"sequence", {length, length - 1}, .optional = true});
    if (deployment.has_any_size) {
        PUSH(arena, &export.axes, (OnnxAxis){"height", {300, 301}});
        PUSH(arena, &export.axes, (OnnxAxis){"width", {400, 401}});
    }
    if (task->settings->export.past && !task->models.items[0]->carries_state &&
        !export_with_past(trained, &export, error))
        return false;
    const char *key;
    json_t *metadata = describe(trained, deployment.raw), *value;
    json_object_foreach(metadata, key, value) {
        PUSH(arena, &export.metadata, (OnnxProperty){key, json_string_value(value)});
    }
    if (!onnx_export(&export, path, error)) return false;
    log_info("wrote %s", path);
    if (!deployment.raw &&
        (task->inputs.fields[0].normalization.channels || task->inputs.fields[0].columns))
        log_info("it takes normalised float32 inputs, as its metadata says; with "
                 "export.preprocess=true it takes raw ones");
    return true;
}

static bool write_safetensors(const Trained *trained, const char *path, Error *error) {
    Arena *arena = trained->arena;
    json_t *metadata = describe(trained, false);
    json_object_set_new(metadata, "format", json_string("pt"));
    VariableList variables = trained->task->models.items[0]->store->variables;
    if (!pieces_write(path, weights_encode(arena, trained->device, variables, metadata), error))
        return false;
    log_info("wrote %s", path);
    return true;
}

// A slip after -o must not cost a file of another kind, or give a file a misleading name.
static bool check_output(const char *output, const char *format, Error *error) {
    const char *dot = strrchr(path_name(output), '.'), *extension = dot ? dot + 1 : format;
    if (strcasecmp(extension, format) == 0) return true;
    if (path_is_file(output))
        fail(error, ERROR_CONFIG, "the output would overwrite %s, which is not named as a .%s file",
             output, format);
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(extension, formats[i]) == 0)
            fail(error, ERROR_CONFIG, "%s is named as a .%s file, but the format is %s", output,
                 formats[i], format);
    return !failed(error) || error_hint(error, "give -o a name that ends in .%s", format);
}

static bool write_folder(Invocation *call, const char *output, Error *error) {
    const char *folder = output ? path_expand(call->arena, output) : "model";
    if (!export_check_folder(call->arena, folder, error)) return false;
    const Trained *trained =
        trained_open(call->arena, call->registry, call->host_backends, call->words.items[1],
                     call_request(call), (const char *[]){"chat_format", NULL}, error);
    if (!trained || !check_not_overwritten(folder, trained->checkpoint->path, error) ||
        !trained_check_finite(trained, error))
        return false;
    signals_hold();
    bool written = export_huggingface(trained, folder, error);
    signals_release();
    return written;
}

static bool run(Invocation *call, Error *error) {
    Arena *arena = call->arena;
    const char *format = call->words.items[0], *output = option_value(call, "output");
    bool onnx = str_equal(format, formats[0]);
    if (str_equal(format, formats[2])) return write_folder(call, output, error);
    if (!onnx && !str_equal(format, formats[1])) {
        fail(error, ERROR_CONFIG, "there is no export format %s", format);
        return hint_nearest(error, format, (StringList){formats, COUNT_OF(formats)});
    }
    const char *name = str_format(arena, "model.%s", format);
    output = output ? path_expand(arena, output) : name;
    if (path_is_folder(output) || str_ends_with(output, "/"))
        output = path_join(arena, output, name);
    if (!check_output(output, format, error)) return false;

    const char *uses[] = {onnx ? "export" : NULL, "loss.interval", NULL};
    const Trained *trained = trained_open(arena, call->registry, call->host_backends,
                                          call->words.items[1], call_request(call), uses, error);
    if (!trained || !check_not_overwritten(output, trained->checkpoint->path, error) ||
        !check_data_not_overwritten(arena, output, course_data(arena, trained->task->root),
                                    error) ||
        !trained_check_finite(trained, error))
        return false;
    signals_hold();
    bool written = (onnx ? write_onnx : write_safetensors)(trained, output, error);
    signals_release();
    return written;
}

const Command export_command = {
    "export",
    "onnx|safetensors|huggingface RUN [-o PATH] [OVERRIDE...]",
    "write a trained model as a file to deploy",
    RUN_HELP
    "An ONNX model has the input `input` and the output `pred`, with dynamic batch and sequence\n"
    "axes. With export.preprocess=true it takes raw inputs, images as uint8 [N, H, W, C], and\n"
    "a table as one named input for each column.\n"
    "A safetensors file is PyTorch's state_dict. Both hold the averaged weights if the run has\n"
    "them, unless use_ema=false, and have any adapters merged. For a language model,\n"
    "export.past=true adds past keys and values, and huggingface writes a folder that\n"
    "`transformers` loads.\n"
    "\n"
    "  kiln export onnx latest -o model.onnx export.preprocess=true\n",
    .options = {{"output", "PATH", "where to write; model.onnx, model.safetensors or model/", 'o'},
                TRUST_OPTION,
                CONFIG_DIR_OPTION},
    .least_words = 2,
    .most_words = 2,
    .takes_overrides = true,
    .run = run,
};
