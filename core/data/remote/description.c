// Describes a dataset, and checks all of a description before anything relies on it.
#include "core/data/remote/description.h"

#include "core/config/yaml.h"
#include "core/data/remote/reading.h"
#include "core/registry/table.h"

// The loader multiplies a count by the epoch.
static const int64_t MOST_SAMPLES = INT64_C(1) << 48;

static json_t *augmentations_to_json(Arena *arena, InstanceList augmentations) {
    json_t *list = json_array();
    for (int i = 0; i < augmentations.count; i++) {
        const Instance *transform = augmentations.items[i];
        Value *value = value_copy(arena, transform->value);
        value_set(arena, value, TARGET_KEY,
                  value_string(arena, transform->component->name, (Origin){0}));
        json_array_append_new(list, json_from_text(yaml_format_inline(arena, value)));
    }
    return list;
}

static json_t *needs_to_json(DataNeeds needs) {
    return json_pack("{s:b, s:b, s:i, s:i, s:o}", "signed_pixels", needs.signed_pixels,
                     "ignores_label", needs.ignores_label, "ignored_label", needs.ignored_label,
                     "targets", needs.targets, "keys", json_from_strings(needs.keys));
}

static json_t *tokenizer_to_json(const Tokenizer *tokenizer) {
    if (!tokenizer) return json_null();
    return json_pack("{s:s%, s:O}", "definition", (const char *)tokenizer->definition.data,
                     tokenizer->definition.size, "config", tokenizer->config);
}

static bool would_inherit(const Dataset *dataset) {
    const Instance *instance = dataset->instance;
    bool is_stated = instance_has(instance, "scale") || instance_has(instance, "mean") ||
                     instance_has(instance, "std");
    return !dataset->options.needs.starts_from_weights &&
           (dataset->signature.fields[0].columns ||
            (table_find(NULL, instance->component, "mean") && !is_stated));
}

static bool fits_a_message(const Signature *signature) {
    int64_t bytes = 0;
    for (int i = 0; i < signature->count; i++)
        bytes += min_i64(sample_field_bytes(&signature->fields[i]), LARGEST_REPLY);
    return bytes <= LARGEST_SAMPLE;
}

bool description_encode(Arena *arena, const Dataset *dataset, Bytes *bytes, Error *error) {
    if (!fits_a_message(&dataset->signature))
        return instance_fail(dataset->instance, NULL, error,
                             "samples of more than %s cannot be served",
                             bytes_text(LARGEST_SAMPLE).text);
    const char *fingerprint = dataset_fingerprint(dataset, error);
    if (!fingerprint) return false;
    json_t *counts = json_array();
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        json_array_append_new(counts, json_integer(dataset_count(dataset, id)));
    const char *reading = yaml_format_inline(arena, reading_given(arena, dataset->instance));
    json_t *json = json_own(arena, json_object());
    json_object_set_new(json, "signature", signature_to_json(&dataset->signature));
    json_object_set_new(json, "tokenizer", tokenizer_to_json(dataset->signature.tokenizer));
    json_object_set_new(json, "counts", counts);
    json_object_set_new(json, "fingerprint", json_string(fingerprint));
    json_object_set_new(json, "balanced", json_boolean(dataset->sampler == SAMPLER_BALANCED));
    json_object_set_new(json, "augmentations",
                        augmentations_to_json(arena, dataset->pipeline.augmentations));
    json_object_set_new(json, "outside_label", json_integer(dataset->pipeline.outside_label));
    json_object_set_new(json, "needs", needs_to_json(dataset->options.needs));
    json_object_set_new(json, "would_inherit", json_boolean(would_inherit(dataset)));
    json_object_set_new(json, "reading", json_from_text(reading));
    *bytes = bytes_of_text(json_line(arena, json));
    return bytes->size <= LARGEST_SAMPLE ||
           instance_fail(
               dataset->instance, NULL, error,
               "its classes, columns or tokenizer take more than the %s that can be served",
               bytes_text(LARGEST_SAMPLE).text);
}

// Each function that takes a part fails unless it is sound, and may say why in `error`.
typedef struct {
    Arena *arena;
    const Registry *registry;
    Description *description;
    Error *error;
} Decoder;

static bool take_signature(const Decoder *decoder, json_t *json) {
    const Signature *signature = signature_from_json(decoder->arena, json, "it", decoder->error);
    if (signature) decoder->description->signature = *signature;
    return signature && fits_a_message(signature);
}

static bool take_tokenizer(const Decoder *decoder, json_t *json) {
    const char *text;
    json_t *config;
    Signature *signature = &decoder->description->signature;
    return json_is_null(json) ||
           (json_unpack(json, "{s:s, s:o}", "definition", &text, "config", &config) == 0 &&
            json_is_object(config) &&
            (signature->tokenizer = tokenizer_parse(decoder->arena, bytes_of_text(text), config,
                                                    "the server's tokenizer", decoder->error)));
}

static bool take_counts(const Decoder *decoder, json_t *json) {
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        const json_t *count = json_array_get(json, id);
        int64_t value = decoder->description->counts[id] = json_integer_value(count);
        if (!json_is_integer(count) || value < 0 || value > MOST_SAMPLES) return false;
    }
    return true;
}

static bool take_fingerprint(const Decoder *decoder, json_t *json) {
    const char *text = decoder->description->fingerprint = json_string_value(json);
    return text && *text && !text[strspn(text, "0123456789abcdef")];
}

static Value *parse_yaml(const Decoder *decoder, const json_t *json) {
    const char *text = json_string_value(json);
    Value *value =
        text ? yaml_parse(decoder->arena, "the server's config", text, decoder->error) : NULL;
    return value_is(value, VALUE_MAP) ? value : NULL;
}

static bool take_augmentations(const Decoder *decoder, json_t *json) {
    const Signature *signature = &decoder->description->signature;
    InstanceList *augmentations = &decoder->description->pipeline.augmentations;
    for (size_t i = 0; i < json_array_size(json); i++) {
        const Value *value = parse_yaml(decoder, json_array_get(json, i));
        const char *path = str_format(decoder->arena, "dataset.transforms.%zu", i);
        Instance *transform = value ? instantiate(decoder->arena, decoder->registry,
                                                  &transform_kind, value, path, decoder->error)
                                    : NULL;
        if (!transform || !((const TransformType *)transform->type)->augment) return false;
        PUSH(decoder->arena, augmentations, transform);
    }
    if (!augmentations->count) return json_is_array(json);
    return signature->fields[0].is_image && signature_index(signature, "input") == 0 &&
           pipeline_check(&decoder->description->pipeline, augmentations->items[0], signature,
                          decoder->error);
}

static bool take_needs(const Decoder *decoder, json_t *json) {
    DataNeeds *needs = &decoder->description->needs;
    int signed_pixels, ignores_label, targets;
    json_t *keys;
    if (json_unpack(json, "{s:b, s:b, s:i, s:i, s:o}", "signed_pixels", &signed_pixels,
                    "ignores_label", &ignores_label, "ignored_label", &needs->ignored_label,
                    "targets", &targets, "keys", &keys) != 0 ||
        targets < TARGETS_AS_FOUND || targets > TARGETS_NUMBERS)
        return false;
    needs->signed_pixels = signed_pixels;
    needs->ignores_label = ignores_label;
    needs->targets = targets;
    return json_to_strings(decoder->arena, keys, &needs->keys);
}

// These values go into the client's config, so they must be those fields and no others.
static bool take_reading(const Decoder *decoder, json_t *json) {
    const Value *value = decoder->description->reading = parse_yaml(decoder, json);
    return value && !value_get(value, TARGET_KEY) &&
           instantiate_record(decoder->arena, decoder->registry, &reading_record, value, "dataset",
                              decoder->error);
}

static bool take_scalars(json_t *json, Description *description) {
    int is_balanced, inherits;
    if (json_unpack(json, "{s:b, s:b, s:i}", "balanced", &is_balanced, "would_inherit", &inherits,
                    "outside_label", &description->pipeline.outside_label) != 0)
        return false;
    description->sampler = is_balanced ? SAMPLER_BALANCED : SAMPLER_UNIFORM;
    description->would_inherit = inherits;
    return true;
}

const Description *description_decode(Arena *arena, const Registry *registry, Bytes bytes,
                                      Error *error) {
    static const struct {
        const char *key;
        bool (*take)(const Decoder *decoder, json_t *json);
    } parts[] = {
        {"signature", take_signature},
        {"tokenizer", take_tokenizer},
        {"counts", take_counts},
        {"fingerprint", take_fingerprint},
        {"augmentations", take_augmentations},
        {"needs", take_needs},
        {"reading", take_reading},
    };
    Decoder decoder = {arena, registry, NEW(arena, Description), NEW(arena, Error)};
    json_t *json = json_parse(arena, bytes, "it", decoder.error);
    const char *flaw = take_scalars(json, decoder.description) ? NULL : "form";
    for (int i = 0; !flaw && i < COUNT_OF(parts); i++)
        if (!parts[i].take(&decoder, json_object_get(json, parts[i].key))) flaw = parts[i].key;
    if (!flaw) return decoder.description;
    fail(error, ERROR_DATA, "the description of the data is malformed in its %s%s%s", flaw,
         failed(decoder.error) ? ": " : "",
         message_text(arena, bytes_of_text(decoder.error->message)));
    error_hint(error, "run the same kiln at both ends");
    return NULL;
}
