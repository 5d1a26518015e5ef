// Opens any file of weights, and knows what a checkpoint's entries are for.
#include "core/train/surgery/weight_file.h"

#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/formats/array_file.h"
#include "core/formats/safetensors.h"
#include "core/models/pretrained.h"
#include "core/train/run/lookup.h"
#include "core/train/run/provenance.h"

#define MODEL "model"

static bool open_checkpoint(Arena *arena, WeightFile *file, const Checkpoint *checkpoint,
                            Error *error) {
    *file = (WeightFile){checkpoint->path, "kiln", .checkpoint = checkpoint};
    StringList names = checkpoint_tensor_entries(arena, checkpoint);
    PUSH(arena, &file->entries, (ArrayGroup){MODEL});
    for (int i = 0; i < names.count; i++)
        if (!str_equal(names.items[i], MODEL))
            PUSH(arena, &file->entries, (ArrayGroup){names.items[i]});
    for (int i = 0; i < file->entries.count; i++)
        if (!checkpoint_tensors(checkpoint, file->entries.items[i].name,
                                &file->entries.items[i].arrays, error))
            return false;
    return true;
}

static bool open_torch(Arena *arena, WeightFile *file, bool skips_code, Error *error) {
    TorchFile torch;
    if (!torch_file_read(arena, file->path, (TorchOptions){.skips_code = skips_code}, &torch,
                         error))
        return false;
    for (int i = 0; i < torch.notes.count; i++)
        log_info("%s: %s", file->path, torch.notes.items[i]);
    file->format = "pytorch";
    file->entries = torch.groups;
    return true;
}

static bool open_published(Arena *arena, WeightFile *file, Error *error) {
    const Pretrained *source = pretrained_open(arena, file->path, true, error);
    if (!source) return false;
    Bytes bytes;
    if (pretrained_is_repository(file->path)) {
        file->format = "huggingface";
    } else if (file_map(arena, file->path, &bytes, error)) {
        file->format = safetensors_detect(bytes) ? "safetensors" : "numpy";
        file->metadata = safetensors_metadata(arena, bytes);
    }
    if (source->arrays.count == 1 && !*source->arrays.items[0].name)
        source->arrays.items[0].name = "array";
    PUSH(arena, &file->entries, (ArrayGroup){MODEL, source->arrays});
    return !failed(error);
}

WeightFile *weight_file_open(Arena *arena, const Registry *registry, const char *source,
                             ConfigRequest request, bool skips_code, Error *error) {
    WeightFile *file = NEW(arena, WeightFile);
    file->path = path_expand(arena, source);
    if (torch_file_detect(file->path))
        return open_torch(arena, file, skips_code, error) ? file : NULL;
    if (pretrained_is_source(file->path)) return open_published(arena, file, error) ? file : NULL;
    const Checkpoint *checkpoint = lookup_checkpoint(arena, registry, source, request, error);
    if (checkpoint && !path_is_file(file->path))
        log_info("%s is %s (step %lld)", source, checkpoint->path,
                 (long long)checkpoint->milestone.step);
    return checkpoint && open_checkpoint(arena, file, checkpoint, error) ? file : NULL;
}

const ArrayGroup *weight_file_find(const WeightFile *file, const char *name) {
    for (int i = 0; i < file->entries.count; i++)
        if (str_equal(file->entries.items[i].name, name)) return &file->entries.items[i];
    return NULL;
}

const ArrayGroup *weight_file_entry(const WeightFile *file, const char *name, Error *error) {
    const ArrayGroup *entry = name ? weight_file_find(file, name) : file->entries.items;
    if (entry || !name) return entry;
    Arena *arena = arena_new();
    StringList known = {0};
    for (int i = 0; i < file->entries.count; i++)
        PUSH(arena, &known, file->entries.items[i].name);
    fail(error, ERROR_CONFIG, "%s has no entry %s", file->path, name);
    hint_nearest(error, name, known);
    arena_free(arena);
    return NULL;
}

static bool is_of_kind(const char *entry, const char *kind) {
    size_t before = strlen(entry) - strlen(kind);
    return str_ends_with(entry, kind) && (!before || entry[before - 1] == '_');
}

// docs/resuming.md lists the entries.
EntryRole weight_file_role(const WeightFile *file, const char *entry) {
    static const char *training[] = {"rollout", "turns", "environments"};
    if (!file->checkpoint) return (EntryRole){ENTRY_MODEL, entry};
    if (str_equal(entry, "ema")) return (EntryRole){ENTRY_AVERAGE, MODEL};
    if (str_equal(entry, "reference")) return (EntryRole){ENTRY_REFERENCE, MODEL};
    if (strings_contain((StringList){training, COUNT_OF(training)}, entry) ||
        is_of_kind(entry, "log_variance"))
        return (EntryRole){ENTRY_TRAINING};
    if (!is_of_kind(entry, "optimizer")) return (EntryRole){ENTRY_MODEL, entry};
    // NAME_optimizer is that of a further model, or else of a graph's node.
    for (int i = 0; i < file->entries.count; i++) {
        const char *owner = file->entries.items[i].name;
        if (!str_starts_with(entry, owner) || !str_equal(entry + strlen(owner), "_optimizer"))
            continue;
        EntryRole role = weight_file_role(file, owner);
        return role.model ? (EntryRole){ENTRY_OPTIMIZER, role.model} : role;
    }
    return (EntryRole){ENTRY_OPTIMIZER, MODEL};
}

json_t *weight_file_metadata(Arena *arena, const WeightFile *file, const char *entry,
                             Error *error) {
    json_t *metadata =
        json_own(arena, file->metadata ? json_deep_copy(file->metadata) : json_object());
    EntryRole role = weight_file_role(file, entry);
    if (!file->checkpoint || !role_is_weights(role) || !str_equal(role.model, MODEL))
        return metadata;
    Signature *signature = checkpoint_signature(arena, file->checkpoint, error);
    if (signature) signature->tokenizer = checkpoint_tokenizer(arena, file->checkpoint, error);
    if (!signature || failed(error)) return NULL;
    json_object_set_new(metadata, "kiln_version", json_string(KILN_VERSION));
    provenance_describe(arena, metadata, signature, signature->fields,
                        signature_find(signature, "target"), false);
    provenance_sign(arena, metadata, signature);
    return metadata;
}

int64_t array_widen(double *to, Array array, int64_t first, int64_t most) {
    int64_t count = min_i64(most, shape_count(array.shape) - first);
    dtype_convert(to, DTYPE_F64, (const char *)array.data + first * dtype_size(array.dtype),
                  array.dtype, count);
    return count;
}

StringList arrays_names(Arena *arena, ArrayList arrays) {
    StringList names = {0};
    for (int i = 0; i < arrays.count; i++)
        PUSH(arena, &names, arrays.items[i].name);
    return names;
}

ByteMap names_index(Arena *arena, StringList names) {
    ByteMap index = {arena};
    for (int i = 0; i < names.count; i++)
        byte_map_add(&index, bytes_of_text(names.items[i]), i);
    return index;
}

int names_find(const ByteMap *index, const char *name) {
    const MapEntry *entry = byte_map_find(index, bytes_of_text(name));
    return entry ? (int)entry->value : -1;
}
