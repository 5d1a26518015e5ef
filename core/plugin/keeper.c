// Reads what a run folder or a checkpoint keeps beside its config.
#include "core/plugin/keeper.h"

#include "core/train/run/summary.h"

// A checkpoint's config is named as if the file were a folder.
const char *keeper_of(Arena *arena, const Value *value) {
    const Source *source = value ? value->origin.source : NULL;
    if (!source || !value->origin.line || !str_equal(path_name(source->name), RUN_CONFIG))
        return NULL;
    const char *parent = path_parent(arena, source->name);
    bool keeps = path_is_file(parent) || run_folder_exists(parent) ||
                 path_is_file(path_join(arena, parent, RUN_OVERRIDES)) ||
                 path_is_file(path_join(arena, parent, RUN_SUMMARY));
    return keeps ? parent : NULL;
}

int64_t keeper_start_time(const char *keeper) {
    Arena *arena = arena_new();
    Checkpoint *checkpoint;
    Recipe recipe = {0};
    if (path_is_folder(keeper))
        recipe = summary_recipe(arena, keeper);
    else if (checkpoint_peek(arena, keeper, &checkpoint, NEW(arena, Error)))
        recipe = recipe_from_json(arena, json_object_get(checkpoint->manifest, "recipe"));
    arena_free(arena);
    return recipe.occasion.now;
}

typedef struct {
    const Checkpoint *checkpoint;
    const char *folder;
} Assets;

static bool find_asset(void *context, Arena *arena, const char *path, Bytes *bytes) {
    const Assets *assets = context;
    return checkpoint_asset(assets->checkpoint, str_format(arena, "%s%s", assets->folder, path),
                            bytes);
}

bool keeper_read_bundle(Arena *arena, const char *keeper, const char *path, const char *digest,
                        Bundle *bundle) {
    const char *folder = bundle_folder(arena, digest);
    if (path_is_folder(keeper))
        return bundle_read_copy(arena, path, digest, find_in_folder,
                                path_join(arena, keeper, folder), bundle);
    Checkpoint *checkpoint;
    bool is_found =
        checkpoint_peek(arena, keeper, &checkpoint, NEW(arena, Error)) &&
        bundle_read_copy(arena, path, digest, find_asset, &(Assets){checkpoint, folder}, bundle);
    checkpoint_close(checkpoint);
    return is_found;
}

bool keeper_find_file(Arena *arena, const Value *value, const char *name, Bytes *bytes) {
    const char *keeper = keeper_of(arena, value);
    Checkpoint *checkpoint;
    Bytes asset;
    if (!keeper || !path_is_file(keeper)) return false;
    bool is_found = checkpoint_peek(arena, keeper, &checkpoint, NEW(arena, Error)) &&
                    checkpoint_asset(checkpoint, name, &asset);
    if (is_found) *bytes = (Bytes){arena_copy(arena, asset.data, asset.size), asset.size};
    checkpoint_close(checkpoint);
    return is_found;
}
