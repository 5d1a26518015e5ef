// Reads a published model's weights and normalisation, from a folder or from the Hub.
#include "core/models/pretrained.h"

#include "core/formats/array_file.h"
#include "core/formats/safetensors.h"
#include "core/formats/torch/torch_file.h"
#include "core/net/repository.h"

#define CONFIG "config.json"

// Where a repository keeps its weights, in the order of preference.
static const struct {
    const char *whole, *index, *extension;
} layouts[] = {{"model.safetensors", "model.safetensors.index.json", ".safetensors"},
               {"pytorch_model.bin", "pytorch_model.bin.index.json", ".bin"}};

static bool folder_has(const char *folder, const char *name) {
    Arena *arena = arena_new();
    bool found = path_is_file(path_join(arena, folder, name));
    arena_free(arena);
    return found;
}

// A run's folder may hold an export, too.
bool pretrained_is_repository(const char *source) {
    if (hub_is_address(source)) return true;
    if (folder_has(source, "config.yaml") && folder_has(source, "summary.json")) return false;
    for (int i = 0; i < COUNT_OF(layouts); i++)
        if (folder_has(source, layouts[i].whole) || folder_has(source, layouts[i].index))
            return true;
    return folder_has(source, CONFIG);
}

bool pretrained_is_file(const char *source) {
    if (hub_is_address(source)) return false;
    Arena *arena = arena_new();
    Bytes bytes;
    bool is_file = array_file_has_extension(source) || torch_file_detect(source) ||
                   (path_is_file(source) && file_map(arena, source, &bytes, NEW(arena, Error)) &&
                    safetensors_detect(bytes));
    arena_free(arena);
    return is_file;
}

bool pretrained_is_source(const char *source) {
    return pretrained_is_file(source) || pretrained_is_repository(source);
}

// Adds to the arrays that have been found.
static bool read_file(Arena *arena, const char *path, bool is_torch, Pretrained *found,
                      Error *error) {
    ArrayList arrays;
    TorchFile file;
    if (!(is_torch
              ? torch_file_read(arena, path, (TorchOptions){.weights_only = true}, &file, error)
              : array_file_read(arena, path, &arrays, error)))
        return false;
    if (is_torch) {
        arrays = file.groups.items[0].arrays;
        found->notes = file.notes;
    }
    for (int i = 0; i < arrays.count; i++)
        PUSH(arena, &found->arrays, arrays.items[i]);
    return true;
}

static bool read_shard(const Repository *repository, const char *name, Pretrained *found) {
    const char *path = repository_file(repository, name);
    if (!path) return repository_fail_missing(repository, name);
    return read_file(repository->arena, path, str_ends_with(name, ".bin"), found,
                     repository->error);
}

static bool read_shards(const Repository *repository, int layout, json_t *index,
                        Pretrained *found) {
    json_t *map = json_object_get(index, "weight_map"), *value;
    const char *tensor, *source = repository->source, *index_name = layouts[layout].index;
    StringList shards = {0};
    json_object_foreach(map, tensor, value) {
        const char *name = json_string_value(value);
        if (!name || strchr(name, '/') || !str_ends_with(name, layouts[layout].extension))
            return fail(repository->error, ERROR_DATA,
                        "%s: %s does not put %s in a %s file beside it", source, index_name, tensor,
                        layouts[layout].extension);
        if (strings_contain(shards, name)) continue;
        PUSH(repository->arena, &shards, name);
        if (!read_shard(repository, name, found)) return false;
    }
    return shards.count ||
           fail(repository->error, ERROR_DATA, "%s: %s has no weight_map", source, index_name);
}

static bool read_weights(const Repository *repository, Pretrained *found) {
    for (int i = 0; i < COUNT_OF(layouts); i++) {
        bool known_sharded = repository_file_at_hand(repository, layouts[i].index) &&
                             !repository_file_at_hand(repository, layouts[i].whole);
        if (!known_sharded && repository_file(repository, layouts[i].whole))
            return read_shard(repository, layouts[i].whole, found);
        json_t *index = repository_json(repository, layouts[i].index);
        if (failed(repository->error)) return false;
        if (index) return read_shards(repository, i, index, found);
    }
    return repository_fail_missing(repository, layouts[0].whole);
}

// A lone number serves every channel. NULL unless all are above `floor`.
static const double *per_channel(Arena *arena, const json_t *json, int channels, double floor) {
    double *numbers = NEW_ARRAY(arena, double, channels);
    for (int i = 0; i < channels; i++) {
        const json_t *item = json_is_array(json) ? json_array_get(json, (size_t)i) : json;
        numbers[i] = json_number_value(item);
        if (!json_is_number(item) || numbers[i] <= floor) return NULL;
    }
    return numbers;
}

static bool take_statistics(const Repository *repository, const json_t *mean, const json_t *std,
                            Pretrained *found) {
    if (!mean && !std) return true;
    found->channels = (int)max_i64(1, (int64_t)json_array_size(json_is_array(mean) ? mean : std));
    found->mean = per_channel(repository->arena, mean, found->channels, -INFINITY);
    found->std = per_channel(repository->arena, std, found->channels, 0);
    return (found->mean && found->std) ||
           fail(repository->error, ERROR_DATA,
                "%s does not give a mean and a positive deviation for each channel",
                repository->source);
}

static bool read_normalization(const Repository *repository, Pretrained *found) {
    const json_t *timm = json_object_get(found->config, "pretrained_cfg");
    if (timm)
        return take_statistics(repository, json_object_get(timm, "mean"),
                               json_object_get(timm, "std"), found);
    const json_t *steps = repository_json(repository, "preprocessor_config.json");
    if (!steps) return !failed(repository->error);
    double factor = json_number_value(json_object_get(steps, "rescale_factor"));
    if (fabs(factor * 255 - 1) > 1e-6) found->scale = factor;
    if (json_is_false(json_object_get(steps, "do_rescale"))) found->scale = 1;
    if (json_is_false(json_object_get(steps, "do_normalize")))
        return take_statistics(repository, json_own(repository->arena, json_integer(0)),
                               json_own(repository->arena, json_integer(1)), found);
    return take_statistics(repository, json_object_get(steps, "image_mean"),
                           json_object_get(steps, "image_std"), found);
}

bool pretrained_check_model(Arena *arena, const char *source, bool may_download, Error *error) {
    Repository repository = repository_open(arena, source, may_download, error);
    Pretrained described = {source, .config = repository_json(&repository, CONFIG)};
    if (described.config) pretrained_model(arena, &described, error);
    return !failed(error);
}

Pretrained *pretrained_open(Arena *arena, const char *source, bool may_download, Error *error) {
    Pretrained *found = NEW(arena, Pretrained);
    found->name = source;
    if (!pretrained_is_repository(source))
        return read_file(arena, source, torch_file_detect(source), found, error) ? found : NULL;
    Repository repository = repository_open(arena, source, may_download, error);
    found->config = repository_json(&repository, CONFIG);
    if (failed(error) || !read_weights(&repository, found) ||
        !read_normalization(&repository, found))
        return NULL;
    found->name = repository_pin(&repository);
    return found;
}
