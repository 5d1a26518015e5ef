// What was typed to make a run's config. Checkpoints and summary.json keep it, so that a resume can
// tell new overrides from repeated ones, and notice edits to the files.
#pragma once

#include "core/formats/json.h"
#include "core/train/settings/settings.h"

typedef struct {
    const char *experiment, *config_name; // a file by its absolute path; both NULL if unknown
    StringList config_dirs;
    StringList overrides;       // at the start
    StringList later_overrides; // when it was resumed
    Occasion occasion;
    const char *started_in; // the working folder; NULL if unknown
} Recipe;

// `file` is the experiment's, or NULL.
Recipe recipe_new(Arena *arena, const ConfigRequest *request, const char *file);
// What was asked for at the start.
ConfigRequest recipe_request(const Recipe *recipe, const BuiltinFile *builtins);
// A new reference.
json_t *recipe_to_json(const Recipe *recipe);
// What is missing or malformed is left empty.
Recipe recipe_from_json(Arena *arena, const json_t *json);

// All its overrides, in the order in which they apply.
StringList recipe_overrides(Arena *arena, const Recipe *recipe);
// Whether the run was started with these overrides, in any order.
bool recipe_started_with(const Recipe *recipe, StringList overrides);
// Whether both come from one start, whatever has become of it since.
bool recipe_is_of_same_run(const Recipe *first, const Recipe *second);
// Whether the run already has all that the overrides `typed` say of `key`, or of a key above it.
bool recipe_has_applied(Arena *arena, const Recipe *recipe, StringList typed, const char *key);
// Logs each setting for which the files, as they are now, no longer give `in_effect`. The
// plugins that they name are not loaded.
void recipe_report_edits(const Recipe *recipe, const BuiltinFile *builtins,
                         const Config *in_effect);
// What a relative path does not find from here is looked for where the run was started: the data, a
// loss's weights, and if it `starts` without a checkpoint, its first weights and tokenizer. The
// tree, which is what gets saved, keeps the path.
void recipe_find_files(Arena *arena, const Recipe *recipe, const Config *config, bool starts);
// "lr: 0.1 -> 0.01"
const char *change_text(Arena *arena, Change change);
