// A plugin's files: a shared library, or a C file and those that it includes in quotes. They are
// read once, so what is hashed is what is compiled and what a run keeps.
#pragma once

#include "core/registry/load.h"

typedef struct {
    const char *path; // where the first file is, or was; absolute
    bool is_library;
    bool is_copy;   // it was read from a run folder or a checkpoint
    bool is_edited; // and the file at `path` is another by now
    // The first file's SHA-256, with the others' bytes added.
    const char *digest;
    // Named from the deepest folder that holds them all. A library that is too large to keep with
    // each checkpoint has none.
    AttachmentList files;
} Bundle;

// Finds the bytes of the file at an absolute path, if there is one.
typedef bool FileFinder(void *context, Arena *arena, const char *path, Bytes *bytes);

// Failures are ERROR_CONFIG.
bool bundle_read(Arena *arena, const char *path, Bundle *bundle, Error *error);
// From a copy, in which "/" stands for the folder that the files are named from. False unless it is
// there and has the digest.
bool bundle_read_copy(Arena *arena, const char *path, const char *digest, FileFinder *find,
                      void *context, Bundle *bundle);
// Where a run folder or a checkpoint's assets keep its files.
const char *bundle_folder(Arena *arena, const char *digest);

// The FileFinder of the files in the folder that `context` names; "" is the root.
FileFinder find_in_folder;
