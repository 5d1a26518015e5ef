// The search path: the folders, on disk or compiled in, where configs and groups are found.
#pragma once

#include "core/config/value.h"

// A list of these ends with {0}.
typedef struct {
    const char *path; // "configs/optimizer/sgd.yaml"
    const char *text;
} BuiltinFile;

// The files under configs/ and experiments/, which the build generates.
extern const BuiltinFile builtin_configs[];

typedef struct {
    const char *name;    // "classification/fashion_cnn"
    const char *summary; // the comment that opens the file; may be empty
    const char *file;    // NULL if it is built in
} ExperimentEntry;

typedef LIST(ExperimentEntry) ExperimentList;

// Those in ./experiments and the built-in ones, sorted by name.
ExperimentList experiments_list(Arena *arena, const BuiltinFile *builtins);
