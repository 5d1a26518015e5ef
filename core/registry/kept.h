// Files that a component is made of. A checkpoint alone must be enough to rebuild its model, so it
// keeps a form of each, which a config that is read from there gets in place of the file.
#pragma once

#include "core/base/file.h"
#include "core/registry/registry.h"

// All the instances that one config makes of a path share one.
struct KeptFile {
    const char *path;
    const Value *value; // where the config has that
    const char *name;   // among a checkpoint's assets
    Arena *arena;
    // What checkpoints keep. Unless it has come from one, the component sets it as it reads the
    // file.
    Bytes kept;
    void *opened; // the component's own
};

typedef LIST(KeptFile *) KeptFiles;

// Finds the asset of that name in the checkpoint that `value` was read from, if it was.
typedef bool KeptFinder(Arena *arena, const Value *value, const char *name, Bytes *bytes);

// Copies of the registry have the finder too, and files of their own.
void registry_set_finder(Registry *registry, KeptFinder *find);
KeptFile *registry_keep(const Registry *registry, const char *path, const Value *value);
KeptFiles registry_kept_files(const Registry *registry);
