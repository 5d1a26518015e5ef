// Describes a model's labels, encodings, tokenizer and normalisation.
#include "core/train/export/metadata.h"

#include "core/data/series/layout.h"
#include "core/formats/safetensors.h"
#include "core/formats/table/encoding.h"

// What weights mean nothing without.
static const struct {
    const char *key, *meaning;
} ties[] = {{"labels", "labels"},
            {"preprocessing", "normalisation"},
            {"columns", "column encodings"},
            {"targets", "target encodings"},
            {"series", "series layout"},
            {"tokenizer", "tokenizer"}};

// NULL unless `kiln export safetensors` wrote the file, of a model that had data.
static const json_t *metadata_in(Arena *arena, const char *path) {
    Bytes bytes;
    if (!path || !path_is_file(path) || !file_map(arena, path, &bytes, NEW(arena, Error)))
        return NULL;
    const json_t *metadata = safetensors_metadata(arena, bytes);
    const char *task = json_string_value(json_object_get(metadata, "task"));
    return json_object_get(metadata, "kiln_version") && task && !str_equal(task, "none") ? metadata
                                                                                         : NULL;
}

// A model without data has nothing of its own, and passes on what came with its weights. Unless
// all of those were loaded, it may be another model.
static void pass_on(const Trained *trained, json_t *metadata) {
    const json_t *theirs =
        metadata_in(trained->arena, trained->task->settings->load_checkpoint_path);
    for (int i = 0; i < COUNT_OF(ties); i++) {
        json_t *value = json_object_get(theirs, ties[i].key);
        if (json_is_string(value)) json_object_set(metadata, ties[i].key, value);
    }
}

static void set_as_text(Arena *arena, json_t *object, const char *key, json_t *value) {
    json_object_set_new(object, key, json_string(json_line(arena, json_own(arena, value))));
}

json_t *export_metadata(const Trained *trained, bool normalized_in_graph) {
    Arena *arena = trained->arena;
    const Task *task = trained->task;
    json_t *metadata = json_own(arena, json_pack("{s:s, s:s}", "kiln_version", KILN_VERSION, "task",
                                                 task->type->component.name));
    if (task_is_bare(task) && task->settings->strict) pass_on(trained, metadata);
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

static StringList differing_ties(Arena *arena, const json_t *ours, const json_t *theirs) {
    StringList differing = {0};
    for (int i = 0; i < COUNT_OF(ties); i++) {
        const json_t *a = json_object_get(ours, ties[i].key),
                     *b = json_object_get(theirs, ties[i].key);
        if ((a || b) && !json_equal(a, b)) PUSH(arena, &differing, ties[i].meaning);
    }
    return differing;
}

bool export_check_weights(const Trained *trained, const char *path, Error *error) {
    Arena *arena = trained->arena;
    const json_t *theirs = metadata_in(arena, path);
    if (!theirs) return true;
    if (!task_is_bare(trained->task)) {
        StringList differing = differing_ties(arena, export_metadata(trained, false), theirs);
        if (differing.count)
            fail(error, ERROR_CONFIG,
                 "%s was trained on other data than this model's: they differ in the %s", path,
                 str_join(arena, differing, " and "));
    } else if (trained->task->settings->export.preprocess &&
               (json_object_get(theirs, "preprocessing") || json_object_get(theirs, "columns"))) {
        fail(error, ERROR_CONFIG, "export.preprocess needs the data that %s was trained on", path);
    }
    return !failed(error) ||
           error_hint(error, "give --checkpoint the run that it was exported from");
}
