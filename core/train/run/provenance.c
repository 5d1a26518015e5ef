// Writes labels, encodings, tokenizer and normalisation as metadata, and reads them back.
#include "core/train/run/provenance.h"

#include "core/data/series/layout.h"
#include "core/formats/safetensors.h"
#include "core/formats/table/encoding.h"

static void set_as_text(Arena *arena, json_t *object, const char *key, json_t *value) {
    json_object_set_new(object, key, json_string(json_line(arena, json_own(arena, value))));
}

static json_t *preprocessing_of(const SampleField *input, bool in_graph) {
    const Normalization *steps = &input->normalization;
    json_t *preprocessing =
        json_pack("{s:s, s:f, s:o, s:o, s:b}", "formula", "(x * scale - mean) / std", "scale",
                  steps->scale, "mean", json_from_numbers(steps->mean, steps->channels), "std",
                  json_from_numbers(steps->std, steps->channels), "in_graph", in_graph);
    if (steps->along_last) json_object_set_new(preprocessing, "axis", json_integer(-1));
    if (input->framing)
        json_object_set_new(preprocessing, "framing", framing_to_json(input->framing));
    return preprocessing;
}

void provenance_describe(Arena *arena, json_t *metadata, const Signature *signature,
                         const SampleField *input, const SampleField *target, bool in_graph) {
    if (target && target->class_names.count)
        set_as_text(arena, metadata, "labels", json_from_strings(target->class_names));
    for (int i = 0; i < signature->count; i++)
        if (signature->fields[i].columns)
            set_as_text(arena, metadata, i ? "targets" : "columns",
                        encodings_to_json(signature->fields[i].columns));
    if (input && input->series)
        set_as_text(arena, metadata, "series", series_layout_to_json(input->series));
    const Tokenizer *tokenizer = signature->tokenizer;
    if (tokenizer) {
        json_object_set_new(
            metadata, "tokenizer",
            json_stringn((const char *)tokenizer->definition.data, tokenizer->definition.size));
        set_as_text(arena, metadata, "tokenizer_config", json_incref(tokenizer->config));
    }
    if (input && input->normalization.channels)
        set_as_text(arena, metadata, "preprocessing", preprocessing_of(input, in_graph));
}

void provenance_sign(Arena *arena, json_t *metadata, const Signature *signature) {
    set_as_text(arena, metadata, SIGNATURE_KEY, signature_to_json(signature));
}

static const char *text_under(const json_t *metadata, const char *key) {
    return json_string_value(json_object_get(metadata, key));
}

const json_t *provenance_metadata(Arena *arena, const char *path) {
    Bytes bytes;
    if (!path || !path_is_file(path) || !file_map(arena, path, &bytes, NEW(arena, Error)))
        return NULL;
    const json_t *metadata = safetensors_metadata(arena, bytes);
    return text_under(metadata, "kiln_version") && text_under(metadata, SIGNATURE_KEY) ? metadata
                                                                                       : NULL;
}

Signature *provenance_signature(Arena *arena, const char *path, Error *error) {
    const char *text = text_under(provenance_metadata(arena, path), SIGNATURE_KEY);
    if (!text) return NULL;
    const char *name = str_format(arena, "the signature in %s", path);
    const json_t *json = json_parse(arena, bytes_of_text(text), name, error);
    return json ? signature_from_json(arena, json, name, error) : NULL;
}

const Tokenizer *provenance_tokenizer(Arena *arena, const char *path, Error *error) {
    const json_t *metadata = provenance_metadata(arena, path);
    const char *definition = text_under(metadata, "tokenizer"),
               *text = text_under(metadata, "tokenizer_config");
    if (!definition) return NULL;
    const char *name = str_format(arena, "the tokenizer of %s", path);
    const json_t *config = text ? json_parse(arena, bytes_of_text(text), name, error) : NULL;
    return failed(error) ? NULL
                         : tokenizer_parse(arena, bytes_of_text(definition), config, name, error);
}
