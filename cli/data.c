// kiln data: what a dataset holds, what is wrong with it, and what training sees of it.
#include "cli/data_server.h"
#include "cli/data_text.h"
#include "cli/display/table.h"
#include "cli/output.h"
#include "cli/subject.h"
#include "core/base/log.h"
#include "core/data/environments/environment.h"
#include "core/data/labels.h"
#include "core/data/photos.h"
#include "core/formats/archive.h"
#include "core/formats/array_file.h"
#include "core/formats/image/image.h"
#include "core/formats/table/table.h"
#include "core/net/remote.h"
#include "core/train/settings/whereabouts.h"
#include "core/train/setup/run_tokenizer.h"
#include "core/train/setup/setup.h"
#include "core/train/views/pictures.h"
#include "core/train/views/preview.h"

#include <stdio.h>

enum { PREVIEWED = 48, COMMONEST_SIZES = 8, MOST_CLASSES = 100000 };

static bool names_data(const char *path) {
    bool is_config = str_ends_with(path, ".yaml") || str_ends_with(path, ".yml");
    return !is_config && (path_is_folder(path) || path_is_file(path));
}

// The dataset that a path stands for.
static const char *dataset_of(const char *path) {
    if (!path_is_file(path)) return "image_folder";
    if (array_file_has_extension(path)) return "arrays";
    bool has_photos = archive_has_extension(path) || image_has_extension(path);
    return has_photos && !table_has_extension(path) ? "image_folder" : "table";
}

static bool names_table(const char *path) {
    return names_data(path) && str_equal(dataset_of(path), "table");
}

static bool make_request(const Invocation *call, ConfigRequest *request, Error *error) {
    Arena *arena = call->arena;
    if (!call_experiment(call, true, request, error)) return false;
    const char *path = request->experiment ? path_expand(arena, request->experiment) : "";
    if (!names_data(path) || word_names_run(path))
        return refuse_run_as_experiment(call, request, error);
    if (str_equal(call->words.items[0], "prepare")) {
        fail(error, ERROR_CONFIG, "prepare takes an experiment, for its tokenizer, and %s is none",
             path);
        return error_hint(error, "name one, and add dataset.path=%s", shell_word(arena, path));
    }
    const char *dataset = dataset_of(path);
    Value *tree = value_new(arena, VALUE_MAP, (Origin){0});
    value_set_path(arena, tree, "dataset._target_", value_string(arena, dataset, (Origin){0}));
    value_set_path(arena, tree, str_equal(dataset, "arrays") ? "dataset.train" : "dataset.path",
                   value_string(arena, resolve_escape_text(arena, path), (Origin){0}));
    value_set(arena, tree, "experiment_name", value_string(arena, "data", (Origin){0}));
    request->experiment = NULL;
    request->saved = tree;
    return true;
}

// Adds 1 for each class that a sample has, or shows in its mask.
static bool count_classes(Arena *arena, const Split *split, int64_t classes, int64_t *counts,
                          Error *error) {
    int field = signature_index(split->signature, "target");
    int64_t length = shape_count(split->signature->fields[field].shape);
    int64_t *seen_in = NEW_ARRAY(arena, int64_t, classes);
    int32_t *labels = NEW_ARRAY(arena, int32_t, length);
    for (int64_t i = 0; i < split->count; i++) {
        if (!split_read_field(split, i, field, labels, error)) return false;
        for (const int32_t *label = labels; label < labels + length; label++) {
            if (*label < 0 || *label >= classes || seen_in[*label] > i) continue;
            seen_in[*label] = i + 1;
            counts[*label]++;
        }
    }
    return true;
}

// A row for each class, and one for all samples, with its count in each split.
static json_t *count_samples(Arena *arena, const Dataset *dataset, Error *error) {
    const SampleField *target = signature_find(&dataset->signature, "target");
    bool has_classes = labels_are_classes(&dataset->signature) || field_is_pictorial(target);
    int64_t classes = has_classes && target->num_classes <= MOST_CLASSES ? target->num_classes : 0;
    json_t *rows = json_own(arena, json_array());
    for (int64_t c = 0; c <= classes; c++) {
        const char *name = c == classes ? "(all)"
                           : c < target->class_names.count
                               ? target->class_names.items[c]
                               : str_format(arena, "%lld", (long long)c);
        json_array_append_new(rows, json_pack("{s:o}", "class", json_from_text(name)));
    }
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        const Split *split = dataset->splits[id];
        if (!split) continue;
        int64_t *counts = NEW_ARRAY(arena, int64_t, classes + 1);
        counts[classes] = split->count;
        if (classes && !count_classes(arena, split, classes, counts, error)) return NULL;
        for (int64_t c = 0; c <= classes; c++)
            json_object_set_new(json_array_get(rows, (size_t)c), split_names[id],
                                json_integer(counts[c]));
    }
    return rows;
}

// The commonest first, and all past `most` in one row.
static void print_tally(Arena *arena, const char *heading, json_t *counts, size_t most) {
    json_t *rows = json_own(arena, json_array()), *rest = json_own(arena, json_copy(counts)),
           *count;
    json_int_t others = 0;
    const char *key;
    while (json_object_size(rest) && json_array_size(rows) < most) {
        const char *top = NULL;
        json_object_foreach(rest, key, count) {
            if (!top || json_integer_value(count) > json_integer_value(json_object_get(rest, top)))
                top = key;
        }
        json_array_append_new(
            rows, json_pack("{s:s, s:O}", heading, top, "photos", json_object_get(rest, top)));
        json_object_del(rest, top);
    }
    json_object_foreach(rest, key, count) others += json_integer_value(count);
    if (others)
        json_array_append_new(rows,
                              json_pack("{s:s, s:I}", heading,
                                        str_format(arena, "%zu others", json_object_size(rest)),
                                        "photos", others));
    if (json_array_size(rows)) puts("");
    print_table(arena, rows);
}

// For data that has no classes.
static json_t *rows_of_splits(Arena *arena, const json_t *samples) {
    json_t *rows = json_own(arena, json_array());
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        json_t *count = json_object_get(samples, split_names[id]);
        if (json_integer_value(count))
            json_array_append_new(
                rows, json_pack("{s:s, s:O}", "split", split_names[id], "samples", count));
    }
    return rows;
}

static void print_report(Arena *arena, json_t *report, const json_t *counts) {
    if (json_object_get(report, "columns")) {
        print_table(arena, json_object_get(report, "columns"));
        puts("");
    }
    print_table(arena, json_object_get(report, "classes")
                           ? counts
                           : rows_of_splits(arena, json_object_get(report, "samples")));
    print_tally(arena, "format", json_object_get(report, "formats"), SIZE_MAX);
    print_tally(arena, "width x height", json_object_get(report, "sizes"), COMMONEST_SIZES);
    json_t *bad = json_object_get(report, "bad_files");
    if (json_array_size(bad)) puts("\nbad files");
    for (size_t i = 0; i < json_array_size(bad); i++)
        puts(json_string_value(json_array_get(bad, i)));
}

static json_t *bounds_of(Arena *arena, const SampleField *field, const double *bounds) {
    Text text = {arena};
    for (int64_t i = 0; bounds && i < shape_count(field->shape); i++)
        text_printf(&text, "%s%g", i ? " " : "", bounds[i]);
    return json_from_text(text.data);
}

static void print_spaces(const Invocation *call, const Dataset *dataset) {
    Arena *arena = call->arena;
    const Signature *signature = &dataset->signature;
    json_t *rows = json_own(arena, json_array());
    for (const SampleField *field = signature->fields;
         field <= signature->fields + observation_count(signature); field++)
        json_array_append_new(rows, json_pack("{s:o, s:s, s:o, s:o, s:o}", "array",
                                              json_from_text(observation_key(field)), "dtype",
                                              field->is_text ? "text" : dtype_name(field->dtype),
                                              "shape", json_from_shape(field->shape), "low",
                                              bounds_of(arena, field, field->low), "high",
                                              bounds_of(arena, field, field->high)));
    if (option_given(call, "json"))
        print_json(arena, json_own(arena, json_pack("{s:o, s:O}", "samples",
                                                    samples_to_json(dataset), "spaces", rows)));
    else
        print_table(arena, rows);
}

static bool write_sheet(const Invocation *call, const Config *config, const Dataset *dataset,
                        Error *error) {
    Arena *arena = call->arena;
    const char *output = option_value(call, "output");
    bool has_samples =
        dataset->splits[SPLIT_TRAIN] || dataset->splits[SPLIT_VAL] || dataset->splits[SPLIT_TEST];
    if (!dataset->signature.fields[0].is_image || !has_samples)
        return !output ||
               fail(error, ERROR_CONFIG, "-o names a sheet of pictures, and the data has none");
    output = output ? path_expand(arena, output) : CONTACT_SHEET;
    if (!str_ends_with(output, ".png"))
        return fail(error, ERROR_CONFIG, "-o names a PNG file, but got %s", output);
    // No dataset reads a file of the usual name, so that may lie among the photos.
    if (!str_equal(path_name(output), CONTACT_SHEET) &&
        !output_check(call, config_inputs(arena, config), output, error))
        return false;
    if (!folder_make(path_parent(arena, output), error)) return false;
    Device *device = device_open(arena, call->host_backends[0],
                                 (DeviceOptions){settings_of(config)->threads}, error);
    Image sheet;
    if (!device ||
        !preview_samples(arena, dataset, device, (uint64_t)settings_of(config)->seed, PREVIEWED,
                         &sheet, error) ||
        !image_write_png(output, sheet, error))
        return false;
    log_info("wrote %s", output);
    return true;
}

static bool inspect(const Invocation *call, const Config *config, DatasetOptions options,
                    Error *error) {
    Arena *arena = call->arena;
    json_t *report = options.report =
        json_own(arena, json_pack("{s:n, s:[]}", "samples", "bad_files"));
    // A table by itself has no task to say what its target must be.
    bool is_bare = call->words.count > 1 && names_table(path_expand(arena, call->words.items[1])) &&
                   !composition_typed(&config->composition, "task") && settings_of(config)->dataset;
    const Dataset *dataset = is_bare
                                 ? dataset_open(arena, settings_of(config)->dataset, options, error)
                                 : setup_dataset(arena, config, options, error);
    if (dataset && dataset->files.count)
        return write_sheet(call, config, dataset, error) &&
               print_text_data(call, dataset, true, error);
    if (dataset && dataset->world) {
        print_spaces(call, dataset);
        return write_sheet(call, config, dataset, error);
    }
    json_t *counts = dataset ? count_samples(arena, dataset, error) : NULL;
    if (!counts) return false;
    json_t *classes = json_own(arena, json_copy(counts));
    json_array_remove(classes, json_array_size(classes) - 1);
    json_object_set_new(report, "samples", samples_to_json(dataset));
    if (json_array_size(classes)) json_object_set(report, "classes", classes);
    json_t *faults = json_object_get(report, "bad_files");
    for (size_t i = 0; i < json_array_size(faults); i++) {
        const char *fault = json_string_value(json_array_get(faults, i));
        json_array_set_new(faults, i, json_from_text(remote_restore_urls(arena, fault)));
    }
    if (option_given(call, "json"))
        print_json(arena, report);
    else
        print_report(arena, report, counts);
    fflush(stdout);
    size_t bad = json_array_size(faults);
    if (!write_sheet(call, config, dataset, error) || !bad) return !failed(error);
    fail(error, ERROR_DATA, "%zu file%s cannot be read", bad, bad == 1 ? "" : "s");
    return error_hint(error, "mend or remove them; dataset.skip_bad=true trains without them");
}

static bool check_options(const Invocation *call, const char *action, Error *error) {
    static const char *const of_serve[] = {"bind", "keys", NULL}, *const of_keys[] = {"client",
                                                                                      NULL};
    static const char *const of_reports[] = {"output", "json", NULL};
    static const char *const of_configs[] = {"config-dir", "config-name", "trust", NULL};
    const char *reason = str_format(call->arena, "the action is %s", action);
    bool serves = str_equal(action, "serve"), makes_keys = str_equal(action, "keys");
    return (serves || refuse_options(call, of_serve, reason, error)) &&
           refuse_options(call, makes_keys ? of_configs : of_keys, reason, error) &&
           (!(serves || makes_keys) || refuse_options(call, of_reports, reason, error));
}

static bool run(Invocation *call, Error *error) {
    static const char *const of_inspect[] = {DATA_KEYS, "seed", "threads", NULL};
    static const char *const of_prepare[] = {DATA_KEYS, NULL};
    const char *action = call->words.items[0];
    if (!check_options(call, action, error)) return false;
    if (str_equal(action, "keys")) return data_keys(call, call->words.items[1], error);
    ConfigRequest request;
    if (!make_request(call, &request, error)) return false;
    if (str_equal(action, "serve")) return data_serve(call, &request, error);
    const Config *config = settings_load(call->arena, call->registry, &request, error);
    bool inspects = str_equal(action, "inspect");
    if (!config || !refuse_unread(config, inspects ? of_inspect : of_prepare, error)) return false;
    DatasetOptions options = {
        call->registry, .tokenizer = tokenizer_source(call->arena, call->registry, config, true)};
    return (inspects ? inspect : data_prepare)(call, config, options, error);
}

const Command data_command = {
    "data",
    "inspect|prepare|serve|keys EXPERIMENT [OVERRIDE...] [-o PATH]",
    "count a dataset's samples and show what training sees, turn text into tokens, or serve them",
    "In place of an experiment, give a table, whose columns it lists with their types; a file of\n"
    "arrays; or a folder or archive of photos. Every photo is read to its end, and the exit code\n"
    "is 3 if any is bad. The contact sheet has a training batch after its transforms, with any\n"
    "masks beside their photos. Of text, it shows a sample's trained tokens.\n"
    "Of an environment, it lists the arrays of the observation and the action.\n"
    "prepare writes token shards to the cache, as `kiln train` would, or to a folder that\n"
    "dataset.path can name.\n"
    "serve answers runs whose dataset is `remote`, until Ctrl-C, and prints its address. Beyond\n"
    "loopback it needs --keys. keys takes a folder in place of the experiment, and adds a "
    "client's\n"
    "key to it, after the server's own; the client names its file in KILN_KEY_FILE.\n"
    "\n"
    "  kiln data inspect ~/photos dataset.transforms=strong\n"
    "  kiln data prepare nanochat/pretrain dataset.path=books/ -o shards\n"
    "  kiln data keys ~/keys && kiln data serve my.yaml --bind 'tcp://*:5560' --keys ~/keys\n",
    .options = {{"output", "PATH",
                 "the contact sheet, in place of contact-sheet.png; or the shards' folder", 'o'},
                {"bind", "ADDRESS", "where to serve, in place of " DATA_SERVER_ADDRESS},
                {"keys", "DIR", "encrypt, and serve only the clients of this folder"},
                {"client", "NAME", "whom the new key is for, in place of client"},
                TRUST_OPTION,
                CONFIG_DIR_OPTION,
                CONFIG_NAME_OPTION,
                JSON_OPTION},
    .least_words = 2,
    .most_words = 2,
    .takes_overrides = true,
    .run = run,
};
