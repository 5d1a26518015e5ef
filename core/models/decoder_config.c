// Tells a language model from the config.json of transformers. kiln's fields have its keys' names.
#include "core/models/decoder.h"

static void append_field(Text *model, const char *name, const json_t *value) {
    if (value && !json_is_null(value))
        text_printf(model, ", %s: %s", name, json_line(model->arena, value));
}

static void append_fields(Text *model, const Field *fields, const json_t *config) {
    for (const Field *field = fields; field->type != FIELD_TYPE_END; field++)
        if (field->type != FIELD_TYPE_RECORD && !str_equal(field->name, "rope_theta"))
            append_field(model, field->name, json_object_get(config, field->name));
}

// Newer configs have `rope_parameters`, with the base among them.
static bool append_rotation(Text *model, const json_t *config, bool may_scale,
                            const char **lacking) {
    static const char *const keys[] = {"factor", "low_freq_factor", "high_freq_factor",
                                       "original_max_position_embeddings"};
    const json_t *rope = json_object_get(config, "rope_parameters");
    if (!json_is_object(rope)) rope = json_object_get(config, "rope_scaling");
    const json_t *theta = json_object_get(rope, "rope_theta");
    append_field(model, "rope_theta", theta ? theta : json_object_get(config, "rope_theta"));
    const char *type = json_string_value(json_object_get(rope, "rope_type"));
    if (!type) type = json_string_value(json_object_get(rope, "type"));
    if (!type || str_equal(type, "default")) return true;
    *lacking = str_format(model->arena, "%s with the rope type %s", *lacking, type);
    Text scaling = {.arena = model->arena};
    for (int i = 0; i < COUNT_OF(keys); i++)
        append_field(&scaling, keys[i], json_object_get(rope, keys[i]));
    if (scaling.data) text_printf(model, ", rope_scaling: {%s}", scaling.data + 2);
    return may_scale && str_equal(type, "llama3");
}

static int64_t number_at(const json_t *config, const char *key) {
    return json_integer_value(json_object_get(config, key));
}

static bool append_nanochat(Text *model, const json_t *config) {
    int64_t depth = max_i64(number_at(config, "num_hidden_layers"), 1);
    int64_t width = number_at(config, "hidden_size");
    text_printf(model, "nanochat, depth: %lld, width_per_layer: %lld, head_dim: %lld",
                (long long)depth, (long long)(width / depth),
                (long long)(width / max_i64(number_at(config, "num_attention_heads"), 1)));
    append_field(model, "vocab_size", json_object_get(config, "vocab_size"));
    append_field(model, "max_position_embeddings",
                 json_object_get(config, "max_position_embeddings"));
    append_field(model, "softcap", json_object_get(config, "final_logit_softcapping"));
    return !json_is_null(json_object_get(config, "final_logit_softcapping"));
}

const char *decoder_from_transformers(Arena *arena, const json_t *config, const char **lacking) {
    const char *type = *lacking;
    Text model = {.arena = arena};
    if (str_equal(type, "gpt2")) {
        text_append(&model, "gpt2");
        append_fields(&model, gpt2_model.component.fields, config);
        return model.data;
    }
    if (str_equal(type, "nanochat"))
        return append_nanochat(&model, config) && append_rotation(&model, config, false, lacking)
                   ? model.data
                   : NULL;
    if (!str_equal(type, "llama") && !str_equal(type, "qwen2") && !str_equal(type, "mistral"))
        return NULL;
    text_append(&model, str_equal(type, "qwen2") ? "llama, qkv_bias: true" : "llama");
    append_fields(&model, llama_model.component.fields, config);
    return append_rotation(&model, config, true, lacking) ? model.data : NULL;
}
