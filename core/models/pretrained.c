// Reads a published model's weights and normalisation, from a folder or from the Hub.
#include "core/models/pretrained.h"

#include "core/formats/array_file.h"
#include "core/net/repository.h"

#define CONFIG "config.json"
#define WEIGHTS "model.safetensors"
#define SHARD_INDEX "model.safetensors.index.json"

static const char *const pickles[] = {"pytorch_model.bin", "pytorch_model.bin.index.json"};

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
    return folder_has(source, CONFIG) || folder_has(source, WEIGHTS) ||
           folder_has(source, SHARD_INDEX) || folder_has(source, pickles[0]);
}

bool pretrained_is_source(const char *source) {
    return array_file_has_extension(source) || pretrained_is_repository(source);
}

static bool fail_without_weights(const Repository *repository) {
    for (int i = 0; i < COUNT_OF(pickles); i++) {
        if (repository->hub ? !hub_has_file(repository->hub, pickles[i])
                            : !repository_file_at_hand(repository, pickles[i]))
            continue;
        fail(repository->error, ERROR_DATA,
             "%s has its weights only as a pickle (%s), which could run code when it is read",
             repository->source, pickles[i]);
        return error_hint(repository->error,
                          "if you trust it, load it in Python and write it with save_pretrained or "
                          "safetensors.torch.save_file");
    }
    return repository_fail_missing(repository, WEIGHTS);
}

static bool read_shard(const Repository *repository, const char *name, ArrayList *arrays) {
    const char *path = repository_file(repository, name);
    ArrayList shard;
    if (!path) return repository_fail_missing(repository, name);
    if (!array_file_read(repository->arena, path, &shard, repository->error)) return false;
    for (int i = 0; i < shard.count; i++)
        PUSH(repository->arena, arrays, shard.items[i]);
    return true;
}

static bool read_shards(const Repository *repository, json_t *index, ArrayList *arrays) {
    json_t *map = json_object_get(index, "weight_map"), *value;
    const char *tensor, *source = repository->source;
    StringList shards = {0};
    json_object_foreach(map, tensor, value) {
        const char *name = json_string_value(value);
        if (!name || strchr(name, '/') || !str_ends_with(name, ".safetensors"))
            return fail(repository->error, ERROR_DATA,
                        "%s: " SHARD_INDEX " does not put %s in a safetensors file beside it",
                        source, tensor);
        if (strings_contain(shards, name)) continue;
        PUSH(repository->arena, &shards, name);
        if (!read_shard(repository, name, arrays)) return false;
    }
    return shards.count ||
           fail(repository->error, ERROR_DATA, "%s: " SHARD_INDEX " has no weight_map", source);
}

static bool read_weights(const Repository *repository, ArrayList *arrays) {
    bool known_sharded = repository_file_at_hand(repository, SHARD_INDEX) &&
                         !repository_file_at_hand(repository, WEIGHTS);
    if (!known_sharded && repository_file(repository, WEIGHTS))
        return read_shard(repository, WEIGHTS, arrays);
    json_t *index = repository_json(repository, SHARD_INDEX);
    if (failed(repository->error)) return false;
    return index ? read_shards(repository, index, arrays) : fail_without_weights(repository);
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
        return array_file_read(arena, source, &found->arrays, error) ? found : NULL;
    Repository repository = repository_open(arena, source, may_download, error);
    found->config = repository_json(&repository, CONFIG);
    if (failed(error) || !read_weights(&repository, &found->arrays) ||
        !read_normalization(&repository, found))
        return NULL;
    found->name = repository_pin(&repository);
    return found;
}
