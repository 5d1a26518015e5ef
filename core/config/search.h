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

// One config. Its name is its path from a root of the search path, without the extension.
typedef struct {
    const char *path; // as errors show it
    bool built_in;
    bool is_experiment;    // it lies under a folder of experiments
    const Value *body;     // without the defaults list
    const Value *defaults; // NULL if it has none
    const char *package;   // from a `# @package` header; else NULL
    int64_t count;         // of values
} ConfigFile;

typedef struct {
    const char *folder;
    bool built_in, holds_experiments;
    bool is_extra; // it comes from `hydra.searchpath`
} SearchRoot;

typedef struct {
    Arena *arena;
    const BuiltinFile *builtins; // may be NULL
    LIST(SearchRoot) roots;
    LIST(ConfigFile *) read; // each file is read once
    bool plain; // files are found and read just as by Hydra, which has no .yml, for one
} SearchPath;

// Appends ./configs and ./experiments, then the built-in folders.
void search_add_usual_roots(SearchPath *search);
// Finds the first root that has a config of this name, and gives the file's path within the root's
// file system.
const SearchRoot *search_locate(const SearchPath *search, const char *name, const char **path);
// `root` says where `path` lies.
const ConfigFile *search_read(SearchPath *search, SearchRoot root, const char *path, Error *error);
bool search_has_group(const SearchPath *search, const char *group);
// The sorted names of the configs directly in a group; "" is the top.
StringList search_options(const SearchPath *search, const char *group);
// The sorted groups directly in `parent` that hold configs, as PARENT/NAME; "" is the top.
StringList search_groups(const SearchPath *search, const char *parent);
// The names of all experiments under the roots that hold them, and in the group `experiment`.
StringList search_experiments(const SearchPath *search);
// The name without ".yaml" or ".yml".
const char *config_stem(Arena *arena, const char *name);

typedef struct {
    const char *name;    // "classification/fashion_cnn"
    const char *summary; // the comment that opens the file; may be empty
    const char *file;    // NULL if it is built in
} ExperimentEntry;

typedef LIST(ExperimentEntry) ExperimentList;

// Those in ./experiments and the built-in ones, sorted by name.
ExperimentList experiments_list(Arena *arena, const BuiltinFile *builtins);
// The same for the options of a group, in ./configs and built in.
ExperimentList options_list(Arena *arena, const BuiltinFile *builtins, const char *group);
