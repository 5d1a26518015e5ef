// Tells kiln's model from the config.json of timm or transformers.
#include "core/config/yaml.h"
#include "core/models/decoder.h"
#include "core/models/pretrained.h"
#include "core/models/renaming.h"

#define VIT(layers, heads, width) \
    "vit, num_layers: " #layers ", num_heads: " #heads ", hidden_dim: " #width

// A `#` in a name is a number: the first is the patch size, and the second that of the images.
static const struct {
    const char *name, *model;
} timm_models[] = {
    {"resnet18", "resnet, depth: 18"},
    {"resnet34", "resnet, depth: 34"},
    {"resnet50", "resnet, depth: 50"},
    {"resnet101", "resnet, depth: 101"},
    {"resnet152", "resnet, depth: 152"},
    {"resnext50_32x4d", "resnet, depth: 50, groups: 32, width_per_group: 4"},
    {"resnext101_32x4d", "resnet, depth: 101, groups: 32, width_per_group: 4"},
    {"resnext101_32x8d", "resnet, depth: 101, groups: 32, width_per_group: 8"},
    {"resnext101_64x4d", "resnet, depth: 101, groups: 64, width_per_group: 4"},
    {"wide_resnet50_2", "resnet, depth: 50, width_per_group: 128"},
    {"wide_resnet101_2", "resnet, depth: 101, width_per_group: 128"},
    {"vgg11", "vgg, depth: 11"},
    {"vgg13", "vgg, depth: 13"},
    {"vgg16", "vgg, depth: 16"},
    {"vgg19", "vgg, depth: 19"},
    {"vgg11_bn", "vgg, depth: 11, batch_norm: true"},
    {"vgg13_bn", "vgg, depth: 13, batch_norm: true"},
    {"vgg16_bn", "vgg, depth: 16, batch_norm: true"},
    {"vgg19_bn", "vgg, depth: 19, batch_norm: true"},
    {"vit_tiny_patch#_#", VIT(12, 3, 192)},
    {"vit_small_patch#_#", VIT(12, 6, 384)},
    {"vit_base_patch#_#", VIT(12, 12, 768)},
    {"vit_large_patch#_#", VIT(24, 16, 1024)},
    {"vit_huge_patch#_#", VIT(32, 16, 1280)},
    {"deit_tiny_patch#_#", VIT(12, 3, 192)},
    {"deit_small_patch#_#", VIT(12, 6, 384)},
    {"deit_base_patch#_#", VIT(12, 12, 768)},
};

static const struct {
    const char *layer_type, *depths;
    int depth;
} transformers_resnets[] = {
    {"basic", "[2,2,2,2]", 18},        {"basic", "[3,4,6,3]", 34},
    {"bottleneck", "[3,4,6,3]", 50},   {"bottleneck", "[3,4,23,3]", 101},
    {"bottleneck", "[3,8,36,3]", 152},
};

// Options that change the result and leave the tensors' shapes alone, at the one value that kiln's
// models have.
static const struct {
    const char *type, *key, *value;
} fixed_options[] = {
    {"resnet", "hidden_act", "\"relu\""},
    {"resnet", "downsample_in_first_stage", "false"},
    {"resnet", "downsample_in_bottleneck", "false"},
    {"vit", "hidden_act", "\"gelu\""},
    {"vit", "qkv_bias", "true"},
    {"gpt2", "scale_attn_weights", "true"},
    {"gpt2", "scale_attn_by_inverse_layer_idx", "false"},
    {"llama", "hidden_act", "\"silu\""},
    {"qwen2", "hidden_act", "\"silu\""},
    {"qwen2", "use_sliding_window", "false"},
    {"mistral", "hidden_act", "\"silu\""},
    {"mistral", "sliding_window", "null"},
    {"nanochat", "hidden_act", "\"relu2\""},
    {"nanochat", "rms_norm_eps", "1e-06"},
    {"nanochat", "tie_word_embeddings", "false"},
};

static const struct {
    const char *key, *field, *usual;
} vit_fields[] = {
    {"patch_size", "patch_size", "16"},         {"num_hidden_layers", "num_layers", "12"},
    {"num_attention_heads", "num_heads", "12"}, {"hidden_size", "hidden_dim", "768"},
    {"intermediate_size", "mlp_dim", "3072"},   {"layer_norm_eps", "eps", "1.0e-12"},
};

static const char *text_at(const json_t *config, const char *key, const char *usual) {
    const char *text = json_string_value(json_object_get(config, key));
    return text ? text : usual;
}

// Sizes come from the data, rates matter in training alone, and the pooling has a check of its own.
static const char *unknown_argument(json_t *arguments) {
    static const char *harmless[] = {"num_classes", "in_chans",       "img_size",
                                     "drop_rate",   "drop_path_rate", "global_pool"};
    const char *key;
    json_t *value;
    json_object_foreach(arguments, key, value) {
        if (!strings_contain((StringList){harmless, COUNT_OF(harmless)}, key)) return key;
    }
    return NULL;
}

// The functions below return what follows `_target_: `, or NULL and what kiln lacks.

static const char *from_timm(Arena *arena, const json_t *config, const char **lacking) {
    const char *name = *lacking = text_at(config, "architecture", "");
    json_t *arguments = json_object_get(config, "model_args");
    const char *pool = text_at(arguments, "global_pool", text_at(config, "global_pool", NULL));
    const char *argument = unknown_argument(arguments);
    if (argument) {
        *lacking = str_format(arena, "%s with model_args.%s", name, argument);
        return NULL;
    }
    for (int i = 0; i < COUNT_OF(timm_models); i++) {
        Numbers numbers;
        size_t length = name_match(timm_models[i].name, name, &numbers);
        if (!length || name[length]) continue;
        if (pool && !str_equal(pool, numbers.count ? "token" : "avg")) {
            *lacking = str_format(arena, "%s with global_pool %s", name, pool);
            return NULL;
        }
        if (!numbers.count) return timm_models[i].model;
        return str_format(arena, "%s, patch_size: %ld", timm_models[i].model, numbers.items[0]);
    }
    return NULL;
}

static const char *resnet_from_transformers(Arena *arena, const json_t *config,
                                            const char **lacking) {
    const json_t *given = json_object_get(config, "depths");
    const char *depths = given ? json_line(arena, given) : "[3,4,6,3]";
    const char *layer_type = text_at(config, "layer_type", "bottleneck");
    for (int i = 0; i < COUNT_OF(transformers_resnets); i++)
        if (str_equal(transformers_resnets[i].layer_type, layer_type) &&
            str_equal(transformers_resnets[i].depths, depths))
            return str_format(arena, "resnet, depth: %d", transformers_resnets[i].depth);
    *lacking = str_format(arena, "resnet with the %s stages %s", layer_type, depths);
    return NULL;
}

static const char *vit_from_transformers(Arena *arena, const json_t *config, const char **lacking) {
    const char *model = "vit";
    for (int i = 0; i < COUNT_OF(vit_fields); i++) {
        const json_t *value = json_object_get(config, vit_fields[i].key);
        const char *text = value ? json_line(arena, value) : vit_fields[i].usual;
        if (value && !json_is_number(value)) {
            *lacking = str_format(arena, "vit with %s %s", vit_fields[i].key, text);
            return NULL;
        }
        model = str_format(arena, "%s, %s: %s", model, vit_fields[i].field, text);
    }
    return model;
}

static const char *from_transformers(Arena *arena, const json_t *config, const char **lacking) {
    const char *type = *lacking = text_at(config, "model_type", "");
    for (int i = 0; i < COUNT_OF(fixed_options); i++) {
        const json_t *value = json_object_get(config, fixed_options[i].key);
        if (!value || !str_equal(type, fixed_options[i].type) ||
            json_equal(value,
                       json_own(arena, json_loads(fixed_options[i].value, JSON_DECODE_ANY, NULL))))
            continue;
        *lacking =
            str_format(arena, "%s with %s %s", type, fixed_options[i].key, json_line(arena, value));
        return NULL;
    }
    if (str_equal(type, "resnet")) return resnet_from_transformers(arena, config, lacking);
    if (str_equal(type, "vit")) return vit_from_transformers(arena, config, lacking);
    if (!json_object_get(config, "quantization_config"))
        return decoder_from_transformers(arena, config, lacking);
    *lacking = str_format(arena, "%s with quantized weights", type);
    return NULL;
}

Value *pretrained_model(Arena *arena, const Pretrained *source, Error *error) {
    const char *lacking;
    const char *model = json_object_get(source->config, "architecture")
                            ? from_timm(arena, source->config, &lacking)
                            : from_transformers(arena, source->config, &lacking);
    if (model)
        return yaml_parse(arena, source->name, str_format(arena, "{_target_: %s}", model), error);
    if (*lacking)
        fail(error, ERROR_CONFIG, "%s is a model that kiln lacks: %s", source->name, lacking);
    else
        fail(error, ERROR_CONFIG, "the config names no model, and neither does %s", source->name);
    error_hint(error, "kiln knows the usual ResNets, VGGs and ViTs, GPT-2, Llama, Qwen2 and "
                      "Mistral; write any other under `model:`");
    return NULL;
}
