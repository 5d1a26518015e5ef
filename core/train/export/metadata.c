// Describes a model's labels, encodings, tokenizer and normalisation.
#include "core/train/export/metadata.h"

#include "core/data/series/layout.h"
#include "core/formats/table/encoding.h"

static void set_as_text(Arena *arena, json_t *object, const char *key, json_t *value) {
    json_object_set_new(object, key, json_string(json_line(arena, json_own(arena, value))));
}

json_t *export_metadata(const Trained *trained, bool normalized_in_graph) {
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
