// kiln export: a model as files to deploy.
#include "cli/command.h"
#include "cli/export_language.h"
#include "cli/output.h"
#include "cli/processes/signals.h"
#include "core/base/log.h"
#include "core/models/onnx.h"
#include "core/train/export/fields.h"
#include "core/train/export/files.h"
#include "core/train/export/metadata.h"
#include "core/train/export/subject.h"
#include "core/train/task/weights.h"

#include <strings.h>
#include <unistd.h>

typedef enum { FORMAT_ONNX, FORMAT_SAFETENSORS, FORMAT_HUGGINGFACE } Format;

static const char *formats[] = {"onnx", "safetensors", "huggingface"};

static bool write_safetensors(const Trained *trained, const char *path, Error *error) {
    Arena *arena = trained->arena;
    json_t *metadata = export_weights_metadata(trained);
    VariableList variables = trained->task->models.items[0]->store->variables;
    if (!pieces_write(path, weights_encode(arena, trained->device, variables, metadata), error))
        return false;
    onnx_models_report_omissions(trained->config->registry);
    log_info("wrote %s", path);
    return true;
}

// A slip after -o must not cost a file of another kind, or give a file a misleading name.
static bool check_output(const char *output, const char *format, Error *error) {
    static const char *const others[] = {"onnx",  "safetensors", "pt",  "pth", "ckpt",
                                         "bin",   "pkl",         "npy", "npz", "h5",
                                         "keras", "tflite",      "gguf"};
    const char *dot = strrchr(path_name(output), '.'), *extension = dot ? dot + 1 : "";
    if (strcasecmp(extension, format) == 0) return true;
    if (path_is_file(output))
        fail(error, ERROR_CONFIG, "the output would overwrite %s, which is not named as a .%s file",
             output, format);
    for (int i = 0; i < COUNT_OF(others); i++)
        if (strcasecmp(extension, others[i]) == 0)
            fail(error, ERROR_CONFIG, "%s is named as a .%s file, but the format is %s", output,
                 others[i], format);
    bool is_weights = str_equal(format, formats[FORMAT_SAFETENSORS]);
    return !failed(error) ||
           error_hint(error, "give -o a name that ends in .%s%s", format,
                      is_weights ? "; PyTorch reads that with safetensors.torch.load_file" : "");
}

// Where the files go. Either may be NULL.
typedef struct {
    const char *folder; // as it was named
    const char *file;   // with its folder
} Destination;

static Destination destination_of(const Invocation *call, Format format) {
    Arena *arena = call->arena;
    const char *folder = option_value(call, "output-dir"), *file = option_value(call, "output");
    if (folder) folder = path_expand(arena, folder);
    if (file) file = path_join(arena, folder ? folder : "", path_expand(arena, file));
    if (file && (format == FORMAT_HUGGINGFACE || path_is_folder(file) || str_ends_with(file, "/")))
        return (Destination){file};
    return (Destination){folder || format != FORMAT_HUGGINGFACE ? folder : "model", file};
}

static StringList choose_paths(const Trained *trained, Format format, Destination to,
                               Error *error) {
    Arena *arena = trained->arena;
    InstanceList modules =
        format == FORMAT_ONNX ? settings_of(trained->config)->export.modules : (InstanceList){0};
    StringList paths = {0};
    if (to.file && modules.count > 1) {
        fail(error, ERROR_CONFIG, "-o names one file, but the export has %d modules",
             modules.count);
        error_hint(error, "give their folder with --output-dir");
    }
    for (int i = 0; i < max_i64(modules.count, 1); i++) {
        const char *name = modules.count ? module_filename(arena, modules.items[i]->self)
                                         : str_format(arena, "model.%s", formats[format]);
        PUSH(arena, &paths,
             format == FORMAT_HUGGINGFACE ? to.folder
             : to.file                    ? to.file
                                          : path_join(arena, to.folder ? to.folder : "", name));
    }
    return paths;
}

static bool check_inputs_survive(const Invocation *call, const Trained *trained, StringList paths,
                                 Error *error) {
    for (int i = 0; i < paths.count; i++)
        if (!output_check(call, run_inputs(trained), paths.items[i], error) ||
            (trained->checkpoint &&
             !output_spares(paths.items[i], trained->checkpoint->path, error)))
            return false;
    return true;
}

// What an export that fails or is interrupted takes back.
static struct {
    const char *folder; // of its files; NULL once it has ended
    StringList made;    // folders, the innermost first
} unfinished;

// Runs in a signal's handler too. A folder that holds anything stays.
static void take_back(void) {
    if (!unfinished.folder) return;
    atomic_abandon(unfinished.folder);
    for (int i = 0; i < unfinished.made.count; i++)
        rmdir(unfinished.made.items[i]);
}

static StringList missing_folders(Arena *arena, const char *folder) {
    StringList missing = {0};
    for (; folder && !path_is_folder(folder) && !strings_contain(missing, folder);
         folder = path_parent(arena, folder))
        PUSH(arena, &missing, folder);
    return missing;
}

// Files that belong together get their names with no signal in between.
static bool write_format(const Invocation *call, const Trained *trained, Format format,
                         StringList paths, Error *error) {
    if (format == FORMAT_SAFETENSORS) return write_safetensors(trained, paths.items[0], error);
    Arena *arena = arena_new();
    const ExportFiles *files =
        format == FORMAT_ONNX
            ? export_write_files(arena, trained, paths, call->host_backends[0], error)
            : NULL;
    signals_hold();
    bool written = format == FORMAT_ONNX ? files && export_keep_files(files, error)
                                         : export_huggingface(trained, paths.items[0], error);
    signals_release();
    arena_free(arena);
    return written;
}

static bool write_all(const Invocation *call, const Trained *trained, Format format,
                      StringList paths, Error *error) {
    const char *folder =
        format == FORMAT_HUGGINGFACE ? paths.items[0] : path_parent(call->arena, paths.items[0]);
    unfinished.made = missing_folders(call->arena, folder);
    unfinished.folder = path_parent(call->arena, paths.items[0]);
    signals_end_after(take_back);
    bool written = folder_make(folder, error) && write_format(call, trained, format, paths, error);
    if (!written) take_back();
    unfinished.folder = NULL;
    return written;
}

static bool run(Invocation *call, Error *error) {
    Arena *arena = call->arena;
    StringList known = {formats, COUNT_OF(formats)};
    Format format = (Format)strings_index(known, call->words.items[0]);
    Destination to = destination_of(call, format);
    if (format == FORMAT_HUGGINGFACE
            ? !output_check_folder(call, NULL, to.folder, export_is_earlier(arena, to.folder),
                                   error)
            : to.file && !check_output(to.file, formats[format], error))
        return false;

    SubjectRequest request = {.registry = call->registry,
                              .backends = call->host_backends,
                              .word = call->words.items[1],
                              .checkpoint = option_value(call, "checkpoint"),
                              .request = call_request(call),
                              .reads_export = format == FORMAT_ONNX,
                              .uses =
                                  format == FORMAT_HUGGINGFACE ? "chat_format" : "loss.coverage"};
    const Trained *trained = subject_open(arena, request, error);
    if (!trained) return false;
    bool needs_model =
        format != FORMAT_ONNX || export_needs_model(&settings_of(trained->config)->export);
    if (!needs_model)
        refuse_options(call, (const char *[]){"checkpoint", NULL},
                       "each module is a slice of a file", error);
    StringList paths = choose_paths(trained, format, to, error);
    return !failed(error) && check_inputs_survive(call, trained, paths, error) &&
           (!needs_model || trained_check_finite(trained, error)) &&
           write_all(call, trained, format, paths, error);
}

const Command export_command = {
    "export",
    "onnx|safetensors|huggingface RUN [-o PATH] [OVERRIDE...]",
    "write a model as files to deploy",
    RUN_HELP
    "An experiment, model or export config may stand in its place, with --checkpoint. Without a\n"
    "run or a checkpoint the weights are random.\n"
    "An ONNX model has the input `input` and the output `pred`, with dynamic batch and sequence\n"
    "axes. With export.preprocess=true it takes raw inputs, images as uint8 [N, H, W, C], and\n"
    "a table as one named input for each column. export.modules lists sub-modules, and slices of\n"
    "ONNX files; `kiln help settings` has it and the other options. Each file is run against the\n"
    "model before it is kept.\n"
    "A safetensors file is PyTorch's state_dict. Both hold the averaged weights if the run has\n"
    "them, unless use_ema=false, and have any adapters merged. For a language model,\n"
    "export.past=true adds past keys and values, and huggingface writes a folder that\n"
    "`transformers` loads.\n"
    "\n"
    "  kiln export onnx latest -o model.onnx export.preprocess=true\n"
    "  kiln export onnx export/encoder_decoder --checkpoint latest --output-dir deploy\n",
    .options = {{"output", "PATH", "where to write; model.onnx, model.safetensors or model/", 'o'},
                {"output-dir", "DIR", "the folder for the files, which is made if it is missing"},
                {"checkpoint", "WEIGHTS", "the weights for a config: a RUN, or a file of tensors"},
                TRUST_OPTION,
                CONFIG_DIR_OPTION},
    .least_words = 2,
    .most_words = 2,
    .takes_overrides = true,
    .run = run,
};
