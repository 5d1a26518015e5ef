// Reads and writes checkpoint files.
#include "core/train/run/checkpoint.h"

#include "core/config/yaml.h"
#include "core/formats/safetensors.h"
#include "core/formats/torch/torch_file.h"

#define FORMAT "kiln-checkpoint"
#define MANIFEST "manifest.json"
#define CONFIG "config.yaml"
#define SIGNATURE "assets/signature.json"
#define MODE_SIGNATURE "assets/modes/%s.json"
#define TOKENIZER "assets/" TOKENIZER_FILE
#define TOKENIZER_CONFIG "assets/" TOKENIZER_CONFIG_FILE
#define TENSORS ".safetensors"
#define OBSTACLE_KEY "cannot_resume"

static const char *tensor_entry(Arena *arena, const char *name) {
    return str_format(arena, "%s" TENSORS, name);
}

static bool is_tensor_entry(const char *entry) {
    return str_ends_with(entry, TENSORS) && !str_starts_with(entry, "assets/");
}

static const char *entry_label(const Checkpoint *checkpoint, const char *entry) {
    return str_format(checkpoint->mapping, "%s: %s", checkpoint->path, entry);
}

// checkpoint_verify has been through the checksums, so they are not computed again.
static bool read_entry(const Checkpoint *checkpoint, const char *entry, Bytes *bytes,
                       Error *error) {
    return zipfile_map(checkpoint->zip, entry, 0, bytes, error);
}

static bool read_manifest(Arena *arena, Checkpoint *checkpoint, Error *error) {
    const char *path = checkpoint->path;
    if (!zipfile_has(checkpoint->zip, MANIFEST))
        return fail(error, ERROR_DATA,
                    "%s has no " MANIFEST ": it is damaged, or not a kiln checkpoint", path);
    Bytes bytes;
    if (!zipfile_read(checkpoint->zip, MANIFEST, &bytes, error)) return false;
    checkpoint->manifest = json_parse(arena, bytes, entry_label(checkpoint, MANIFEST), error);
    if (!checkpoint->manifest) return false;

    const char *format;
    json_int_t version, step;
    int logged, is_best, finished;
    if (json_unpack(checkpoint->manifest, "{s:s, s:I}", "format", &format, "format_version",
                    &version) ||
        !str_equal(format, FORMAT))
        return fail(error, ERROR_DATA, "%s is not a kiln checkpoint", path);
    checkpoint->too_new = version > CHECKPOINT_FORMAT_VERSION;
    if (checkpoint->too_new) {
        fail(error, ERROR_DATA, "%s has format version %lld, from a newer kiln; this one reads %d",
             path, (long long)version, CHECKPOINT_FORMAT_VERSION);
        return error_hint(error, "upgrade kiln");
    }
    if (json_unpack(checkpoint->manifest, "{s:I, s:b, s:b, s:b}", "step", &step, "logged", &logged,
                    "is_best", &is_best, "finished", &finished) ||
        step < 0)
        return fail(error, ERROR_DATA,
                    "%s is damaged: its manifest does not say where in the run it stands", path);
    checkpoint->milestone = (Milestone){step, logged, is_best, finished};
    return true;
}

void checkpoint_close(Checkpoint *checkpoint) {
    arena_free(checkpoint->mapping);
    checkpoint->mapping = NULL;
    checkpoint->zip = NULL;
}

static void release(void *checkpoint) {
    checkpoint_close(checkpoint);
}

bool checkpoint_peek(Arena *arena, const char *path, Checkpoint **peeked, Error *error) {
    Checkpoint *checkpoint = *peeked = NEW(arena, Checkpoint);
    *checkpoint = (Checkpoint){.path = str_copy(arena, path), .mapping = arena_new()};
    arena_defer(arena, release, checkpoint);
    checkpoint->zip = zipfile_open(checkpoint->mapping, path, error);
    if (checkpoint->zip && read_manifest(arena, checkpoint, error)) return true;
    if (path_is_file(path) && torch_file_detect(path)) {
        *error = (Error){0};
        fail(error, ERROR_DATA, "%s is no kiln checkpoint: a PyTorch file holds no experiment",
             path);
        return error_hint(error, "start a run from its weights with load_checkpoint_path=%s", path);
    }
    if (path_is_file(path) && path_names_onnx(path)) {
        *error = (Error){0};
        fail(error, ERROR_DATA, "%s is an ONNX model, not a kiln checkpoint", path);
        return error_hint(error,
                          "`kiln predict %s INPUT` runs it, and a config with `model: {onnx: "
                          "{path: %s}}` trains or exports it",
                          path, path);
    }
    if (str_ends_with(path, ".ckpt")) return false;
    return error_hint(error,
                      "a RUN is a run's folder, a .ckpt file, an experiment's name or `latest`");
}

// No checksum covers an entry's name, so the manifest lists them.
bool checkpoint_verify(const Checkpoint *checkpoint, Error *error) {
    StringList entries;
    if (!json_to_strings(checkpoint->mapping, json_object_get(checkpoint->manifest, "entries"),
                         &entries))
        return fail(error, ERROR_DATA, "%s is damaged: its manifest lists no entries",
                    checkpoint->path);
    for (int i = 0; i < entries.count; i++)
        if (!zipfile_has(checkpoint->zip, entries.items[i]))
            return fail(error, ERROR_DATA, "%s is damaged: %s is missing", checkpoint->path,
                        entries.items[i]);
    return zipfile_verify(checkpoint->zip, error);
}

Checkpoint *checkpoint_open(Arena *arena, const char *path, Error *error) {
    Checkpoint *checkpoint;
    bool valid =
        checkpoint_peek(arena, path, &checkpoint, error) && checkpoint_verify(checkpoint, error);
    return valid ? checkpoint : NULL;
}

const char *checkpoint_obstacle(const Checkpoint *checkpoint) {
    return json_string_value(json_object_get(checkpoint->manifest, OBSTACLE_KEY));
}

StringList checkpoint_tensor_entries(Arena *arena, const Checkpoint *checkpoint) {
    StringList entries = zipfile_names(checkpoint->zip), names = {0};
    for (int i = 0; i < entries.count; i++)
        if (is_tensor_entry(entries.items[i]))
            PUSH(arena, &names,
                 str_copy_n(arena, entries.items[i], strlen(entries.items[i]) - strlen(TENSORS)));
    return names;
}

bool checkpoint_has_tensors(const Checkpoint *checkpoint, const char *name) {
    return zipfile_has(checkpoint->zip, tensor_entry(checkpoint->mapping, name));
}

bool checkpoint_tensors(const Checkpoint *checkpoint, const char *name, ArrayList *arrays,
                        Error *error) {
    const char *entry = tensor_entry(checkpoint->mapping, name);
    Bytes bytes;
    return read_entry(checkpoint, entry, &bytes, error) &&
           safetensors_parse(checkpoint->mapping, bytes, entry_label(checkpoint, entry), arrays,
                             error);
}

Value *checkpoint_config(Arena *arena, const Checkpoint *checkpoint, Error *error) {
    Bytes bytes;
    if (!read_entry(checkpoint, CONFIG, &bytes, error)) return NULL;
    const char *text = str_copy_n(checkpoint->mapping, (const char *)bytes.data, bytes.size);
    const char *name = str_format(arena, "%s/" CONFIG, checkpoint->path);
    Value *tree = yaml_parse(arena, name, text, error);
    if (tree && !value_is(tree, VALUE_MAP)) fail(error, ERROR_DATA, "%s is not a mapping", name);
    if (!failed(error)) return tree;
    error->kind = ERROR_DATA;
    return NULL;
}

bool checkpoint_asset(const Checkpoint *checkpoint, const char *name, Bytes *bytes) {
    return zipfile_read(checkpoint->zip, path_join(checkpoint->mapping, "assets", name), bytes,
                        &(Error){0});
}

static const json_t *read_json(Arena *arena, const Checkpoint *checkpoint, const char *entry,
                               Error *error) {
    Bytes bytes;
    return read_entry(checkpoint, entry, &bytes, error)
               ? json_parse(arena, bytes, entry_label(checkpoint, entry), error)
               : NULL;
}

const Tokenizer *checkpoint_tokenizer(Arena *arena, const Checkpoint *checkpoint, Error *error) {
    if (!zipfile_has(checkpoint->zip, TOKENIZER)) return NULL;
    Bytes definition;
    const json_t *config = read_json(arena, checkpoint, TOKENIZER_CONFIG, error);
    return config && read_entry(checkpoint, TOKENIZER, &definition, error)
               ? tokenizer_parse(arena, definition, config,
                                 str_format(arena, "the tokenizer of %s", checkpoint->path), error)
               : NULL;
}

Signature *checkpoint_mode_signature(Arena *arena, const Checkpoint *checkpoint, const char *mode,
                                     Error *error) {
    const char *entry = mode ? str_format(arena, MODE_SIGNATURE, mode) : SIGNATURE;
    const json_t *json = read_json(arena, checkpoint, entry, error);
    return json ? signature_from_json(arena, json, entry_label(checkpoint, entry), error) : NULL;
}

Signature *checkpoint_signature(Arena *arena, const Checkpoint *checkpoint, Error *error) {
    return checkpoint_mode_signature(arena, checkpoint, NULL, error);
}

static void add_entry(CheckpointDraft *draft, const char *name, Pieces content) {
    PUSH(draft->arena, &draft->entries, (ZipEntry){name, content});
    json_array_append_new(json_object_get(draft->manifest, "entries"), json_string(name));
}

static Pieces text_pieces(Arena *arena, const char *text) {
    return pieces_of(arena, text, strlen(text));
}

static void add_signature(CheckpointDraft *draft, const char *entry, const Signature *signature) {
    const json_t *json = json_own(draft->arena, signature_to_json(signature));
    add_entry(draft, entry, text_pieces(draft->arena, json_indented(draft->arena, json)));
}

void checkpoint_add_mode(CheckpointDraft *draft, const char *mode, const Signature *signature) {
    add_signature(draft, str_format(draft->arena, MODE_SIGNATURE, mode), signature);
}

CheckpointDraft *checkpoint_draft(Arena *arena, Milestone milestone, const char *config_text,
                                  const Signature *signature) {
    CheckpointDraft *draft = NEW(arena, CheckpointDraft);
    draft->arena = arena;
    draft->manifest = json_own(
        arena, json_pack("{s:s, s:i, s:s, s:I, s:b, s:b, s:b, s:[]}", "format", FORMAT,
                         "format_version", CHECKPOINT_FORMAT_VERSION, "kiln_version", KILN_VERSION,
                         "step", (json_int_t)milestone.step, "logged", milestone.logged, "is_best",
                         milestone.is_best, "finished", milestone.finished, "entries"));
    add_entry(draft, CONFIG, text_pieces(arena, config_text));
    add_signature(draft, SIGNATURE, signature);
    const Tokenizer *tokenizer = signature->tokenizer;
    if (!tokenizer) return draft;
    add_entry(draft, TOKENIZER,
              pieces_of(arena, tokenizer->definition.data, tokenizer->definition.size));
    add_entry(draft, TOKENIZER_CONFIG, text_pieces(arena, json_indented(arena, tokenizer->config)));
    return draft;
}

CheckpointDraft *checkpoint_redraft(Arena *arena, const Checkpoint *checkpoint, StringList edits,
                                    const char *obstacle, Error *error) {
    CheckpointDraft *draft = NEW(arena, CheckpointDraft);
    *draft = (CheckpointDraft){arena, json_own(arena, json_deep_copy(checkpoint->manifest))};
    json_object_set_new(draft->manifest, "entries", json_array());
    json_object_set_new(draft->manifest, EDITS_KEY, json_from_strings(edits));
    if (obstacle) json_object_set_new(draft->manifest, OBSTACLE_KEY, json_string(obstacle));
    // Nothing has measured these weights.
    json_object_set_new(draft->manifest, "is_best", json_false());
    json_object_del(draft->manifest, "best");
    StringList entries = zipfile_names(checkpoint->zip);
    for (int i = 0; i < entries.count; i++) {
        Bytes bytes;
        if (is_tensor_entry(entries.items[i]) || str_equal(entries.items[i], MANIFEST)) continue;
        if (!read_entry(checkpoint, entries.items[i], &bytes, error)) return NULL;
        add_entry(draft, entries.items[i], pieces_of(arena, bytes.data, bytes.size));
    }
    return draft;
}

void checkpoint_add_tensors(CheckpointDraft *draft, const char *name, Pieces content) {
    add_entry(draft, tensor_entry(draft->arena, name), content);
}

void checkpoint_add_asset(CheckpointDraft *draft, const char *name, Bytes content) {
    add_entry(draft, path_join(draft->arena, "assets", name),
              pieces_of(draft->arena, content.data, content.size));
}

bool checkpoint_write(const CheckpointDraft *draft, const char *path, Error *error) {
    Arena *arena = draft->arena;
    ZipEntries entries = {0};
    PUSH(arena, &entries,
         (ZipEntry){MANIFEST, text_pieces(arena, json_indented(arena, draft->manifest))});
    for (int i = 0; i < draft->entries.count; i++)
        PUSH(arena, &entries, draft->entries.items[i]);
    return zipfile_write(path, entries, error);
}
