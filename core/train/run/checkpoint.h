// A checkpoint file: a zip of stored entries that holds data only. docs/resuming.md describes it.
//
// Failures to read are ERROR_DATA and name the file.
#pragma once

#include "core/config/value.h"
#include "core/data/signature.h"
#include "core/formats/zipfile.h"

enum { CHECKPOINT_FORMAT_VERSION = 1 };

// In the manifest of one that `kiln checkpoint` wrote: what it did, as a list of texts.
#define EDITS_KEY "edits"

// The tensors of the averaged weights.
#define AVERAGE_ENTRY "ema"

// Where in its run a checkpoint stands.
typedef struct {
    int64_t step;
    bool logged;   // the step's validation, row and callbacks are done
    bool is_best;  // so far, by the monitored value
    bool finished; // nothing is left to train
} Milestone;

typedef struct {
    const char *path;
    Milestone milestone;
    bool too_new; // a later version of kiln wrote it
    json_t *manifest;

    // Private.
    Arena *mapping;
    ZipFile *zip;
} Checkpoint;

// Reads the manifest alone. Sets `*peeked` even if it fails. The file stays mapped until the
// checkpoint is closed or the arena, which holds it, is freed.
bool checkpoint_peek(Arena *arena, const char *path, Checkpoint **peeked, Error *error);
// Checks that every entry is there, and every checksum. Do this before reading anything below.
bool checkpoint_verify(const Checkpoint *checkpoint, Error *error);
// Both of those.
Checkpoint *checkpoint_open(Arena *arena, const char *path, Error *error);
// Leaves the path, the milestone and the manifest.
void checkpoint_close(Checkpoint *checkpoint);

// Why an edited one cannot be resumed; NULL if it can.
const char *checkpoint_obstacle(const Checkpoint *checkpoint);

// The NAME of each entry NAME.safetensors.
StringList checkpoint_tensor_entries(Arena *arena, const Checkpoint *checkpoint);
bool checkpoint_has_tensors(const Checkpoint *checkpoint, const char *name);
// The entry NAME.safetensors. The arrays are valid until the checkpoint is closed.
bool checkpoint_tensors(const Checkpoint *checkpoint, const char *name, ArrayList *arrays,
                        Error *error);
// Its values' source is named PATH/config.yaml, by which a plugin's entry leads back to the file.
Value *checkpoint_config(Arena *arena, const Checkpoint *checkpoint, Error *error);
// The entry assets/NAME, valid until the checkpoint is closed; false if it has no sound one.
bool checkpoint_asset(const Checkpoint *checkpoint, const char *name, Bytes *bytes);
// Without its tokenizer.
Signature *checkpoint_signature(Arena *arena, const Checkpoint *checkpoint, Error *error);
// That of a mode, where the run has several.
Signature *checkpoint_mode_signature(Arena *arena, const Checkpoint *checkpoint, const char *mode,
                                     Error *error);
// NULL, and no failure, if it has none.
const Tokenizer *checkpoint_tokenizer(Arena *arena, const Checkpoint *checkpoint, Error *error);

// A checkpoint under construction.
typedef struct {
    Arena *arena;
    json_t *manifest;
    ZipEntries entries;
} CheckpointDraft;

CheckpointDraft *checkpoint_draft(Arena *arena, Milestone milestone, const char *config_text,
                                  const Signature *signature);
// A copy of all but the tensors, for edited ones. Borrows from the checkpoint. `obstacle` may be
// NULL, which leaves an earlier one standing.
CheckpointDraft *checkpoint_redraft(Arena *arena, const Checkpoint *checkpoint, StringList edits,
                                    const char *obstacle, Error *error);
void checkpoint_add_mode(CheckpointDraft *draft, const char *mode, const Signature *signature);
// The entry NAME.safetensors. Borrows its content.
void checkpoint_add_tensors(CheckpointDraft *draft, const char *name, Pieces content);
// The entry assets/NAME. Borrows its content.
void checkpoint_add_asset(CheckpointDraft *draft, const char *name, Bytes content);
// Atomic and durable. Failures are ERROR_RUN.
bool checkpoint_write(const CheckpointDraft *draft, const char *path, Error *error);
