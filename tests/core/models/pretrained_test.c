// What a published folder says of its model and inputs, and how its tensors get kiln's names.
#include "core/config/yaml.h"
#include "core/formats/array_file.h"
#include "core/models/family.h"
#include "core/models/pretrained.h"
#include "tests/support/workbench.h"

// JSON with single quotes, which need no escapes here.
static void write_json(const char *name, const char *text) {
    char *json = str_copy(test_arena, text);
    for (char *quote; (quote = strchr(json, '\''));)
        *quote = '"';
    test_write(path_join(test_arena, "folder", name), json);
}

// Array i is [1, 2, 1, 1], and starts with i.
static ArrayList arrays_named(const char *const *names) {
    ArrayList arrays = {0};
    for (int i = 0; names[i]; i++) {
        PUSH(test_arena, &arrays,
             (NamedArray){names[i], array_new(test_arena, DTYPE_F16, SHAPE(1, 2, 1, 1))});
        array_set(arrays.items[i].array, 0, i);
    }
    return arrays;
}

static void write_tensor(const char *path, const char *name) {
    ASSERT_OK(array_file_write(path, arrays_named((const char *[]){name, NULL}), test_error));
}

static const Pretrained *open_with(const char *file, const char *json) {
    write_json(file, json);
    write_tensor("folder/model.safetensors", "a");
    return pretrained_open(test_arena, "folder", false, test_error);
}

static const struct {
    const char *config, *model, *words;
} configs[] = {
    {"{'architecture': 'wide_resnet50_2'}", "{_target_: resnet, depth: 50, width_per_group: 128}"},
    {"{'architecture': 'vgg16_bn', 'model_args': {'num_classes': 7, 'global_pool': 'avg'}}",
     "{_target_: vgg, depth: 16, batch_norm: true}"},
    {"{'architecture': 'vit_small_patch32_384', 'global_pool': 'token'}",
     "{_target_: vit, num_layers: 12, num_heads: 6, hidden_dim: 384, patch_size: 32}"},
    {"{'model_type': 'resnet', 'layer_type': 'basic', 'depths': [3, 4, 6, 3]}",
     "{_target_: resnet, depth: 34}"},
    {"{'model_type': 'vit', 'num_attention_heads': 4, 'layer_norm_eps': 1e-5}",
     "{_target_: vit, patch_size: 16, num_layers: 12, num_heads: 4, hidden_dim: 768, "
     "mlp_dim: 3072, eps: 0.00001}"},
    {"{'architecture': 'resnet50d'}", .words = "kiln lacks: resnet50d"},
    {"{'architecture': 'vit_base_patch16_224', 'global_pool': 'avg'}", .words = "global_pool avg"},
    {"{'architecture': 'resnet18', 'model_args': {'act_layer': 'silu'}}", .words = "model_args"},
    {"{'model_type': 'resnet', 'depths': [1, 1]}", .words = "bottleneck stages [1,1]"},
    {"{'model_type': 'vit', 'hidden_act': 'relu'}", .words = "vit with hidden_act \"relu\""},
    {"{'model_type': 'vit', 'patch_size': [8, 4]}", .words = "vit with patch_size [8,4]"},
    {"{'model_type': 'nanochat', 'rms_norm_eps': 1e-5}", .words = "nanochat with rms_norm_eps"},
    {"{'model_type': 'nanochat', 'rms_norm_eps': 0.000001, 'tie_word_embeddings': true}",
     .words = "nanochat with tie_word_embeddings"},
    {"{}", .words = "the config names no model"},
};

TEST_EACH(a_published_config_names_a_model_or_what_kiln_lacks, configs) {
    const Pretrained *source = open_with("config.json", configs[_i].config);
    ASSERT_OK(source);
    const Value *model = pretrained_model(test_arena, source, test_error);
    if (configs[_i].words)
        ASSERT_FAILS(model, ERROR_CONFIG, configs[_i].words);
    else
        ASSERT_OK(model &&
                  value_equal(model, yaml_parse(test_arena, "", configs[_i].model, test_error)));
}

static const struct {
    const char *file, *json;
    int channels;            // -1 if it is refused
    double scale, mean, std; // of the last channel
} normalizations[] = {
    {"config.json", "{'pretrained_cfg': {'mean': [1, 2], 'std': [3, 4]}}", 2, 0, 2, 4},
    {"config.json", "{'pretrained_cfg': {'mean': [1, 2], 'std': [3]}}", -1},
    {"config.json", "{}", 0},
    {"preprocessor_config.json",
     "{'image_mean': 0.5, 'image_std': [1, 2, 3], 'rescale_factor': 0.00392156862745098}", 3, 0,
     0.5, 3},
    {"preprocessor_config.json", "{'image_mean': 1, 'image_std': 2, 'do_rescale': false}", 1, 1, 1,
     2},
    {"preprocessor_config.json", "{'do_normalize': false, 'rescale_factor': 0.5}", 1, 0.5, 0, 1},
    {"preprocessor_config.json", "{'image_mean': 1, 'image_std': 0}", -1},
};

TEST_EACH(a_published_folder_gives_its_normalisation, normalizations) {
    const Pretrained *source = open_with(normalizations[_i].file, normalizations[_i].json);
    int last = normalizations[_i].channels - 1;
    if (last < -1) {
        ASSERT_FAILS(source, ERROR_DATA, "a positive deviation for each channel");
        return;
    }
    ASSERT_OK(source && source->channels == last + 1 && source->scale == normalizations[_i].scale);
    ck_assert(last < 0 || (source->mean[last] == normalizations[_i].mean &&
                           source->std[last] == normalizations[_i].std));
}

static const struct {
    const char *file, *json, *words;
} folders[] = {
    {"model.safetensors.index.json",
     "{'weight_map': {'a': '1.safetensors', 'b': '2.safetensors', 'c': '1.safetensors'}}"},
    {"model.safetensors.index.json", "{'weight_map': {'a': '3.safetensors'}}",
     "has no 3.safetensors"},
    {"model.safetensors.index.json", "{'weight_map': {'a': '../1.safetensors'}}", "beside it"},
    {"model.safetensors.index.json", "{}", "has no weight_map"},
    {"pytorch_model.bin", "", "folder/pytorch_model.bin is empty"},
    {"pytorch_model.bin.index.json", "{'weight_map': {'a': '../1.bin'}}", "beside it"},
    {"config.json", "{}", "folder has no model.safetensors"},
    {"config.json", "{", "folder/config.json: bad JSON"},
};

TEST_EACH(published_shards_are_joined_and_bad_ones_refused, folders) {
    write_json(folders[_i].file, folders[_i].json);
    write_tensor("folder/1.safetensors", "a");
    write_tensor("folder/2.safetensors", "b");
    const Pretrained *source = pretrained_open(test_arena, "folder", false, test_error);
    if (folders[_i].words)
        ASSERT_FAILS(source, ERROR_DATA, folders[_i].words);
    else
        ASSERT_OK(source && source->arrays.count == 2);
}

#define VIT "{vit: {patch_size: 2, num_layers: 1, num_heads: 1, hidden_dim: 2}}"
#define ATTENTION "vit.encoder.layer.10.attention.attention."

static const struct {
    const char *model, *names[6], *last; // the last array afterwards
} renamings[] = {
    {"{resnet: {depth: 18}}",
     {"embedder.embedder.convolution.weight",
      "encoder.stages.2.layers.11.layer.1.normalization.bias"},
     "layer3.11.bn2.bias [1, 2, 1, 1] 1"},
    {"{vgg: {depth: 11}}",
     {"pre_logits.fc1.bias", "pre_logits.fc2.weight"},
     "classifier.3.weight [1, 2] 1"},
    {VIT,
     {"patch_embed.proj.bias", "blocks.3.norm2.bias"},
     "encoder.layers.encoder_layer_3.ln_2.bias [1, 2, 1, 1] 1"},
    {VIT,
     {"encoder.layers.encoder_layer_0.mlp.linear_1.bias"},
     "encoder.layers.encoder_layer_0.mlp.0.bias [1, 2, 1, 1] 0"},
    {VIT,
     {"vit.embeddings.patch_embeddings.projection.bias", ATTENTION "key.bias",
      ATTENTION "query.bias", ATTENTION "value.bias", "vit.pooler.dense.bias"},
     "encoder.layers.encoder_layer_10.self_attention.in_proj_bias [3, 2, 1, 1] 2"},
    {VIT,
     {"vit.embeddings.patch_embeddings.projection.bias", ATTENTION "query.bias"},
     ATTENTION "query.bias [1, 2, 1, 1] 1"},
    {"linear", {"patch_embed.proj.bias"}, "patch_embed.proj.bias [1, 2, 1, 1] 0"},
};

TEST_EACH(published_names_tell_their_library_and_become_torchvisions, renamings) {
    const void *type = make_component(&layer_kind, renamings[_i].model)->type;
    ArrayList arrays =
        rename_arrays(test_arena, arrays_named(renamings[_i].names), family_of(type)->names).arrays;
    NamedArray last = arrays.items[arrays.count - 1];
    ck_assert_str_eq(str_format(test_arena, "%s %s %g", last.name,
                                shape_text(last.array.shape).text, array_get(last.array, 0)),
                     renamings[_i].last);
}
