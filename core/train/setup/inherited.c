// Finds the signature of the run that another starts from.
#include "core/train/setup/inherited.h"

#include "core/models/pretrained.h"
#include "core/train/run/lookup.h"
#include "core/train/run/provenance.h"

// A resumed run has what it inherited in its own checkpoint, and its source may be gone.
const Signature *inherited_signature(Arena *arena, const Registry *registry, const Config *config,
                                     const Course *course, int mode, const Checkpoint *resumed,
                                     Error *error) {
    const Settings *settings = settings_of(config);
    const char *source = settings->load_checkpoint_path;
    const Instance *dataset = course->modes.items[mode].dataset;
    const char *name = course->modes.count > 1 ? course->modes.items[mode].name : NULL;
    bool is_table = dataset && ((const DatasetType *)dataset->type)->is_table;
    if (!source || !(is_table || dataset_is_remote(dataset))) return NULL;
    if (resumed) return checkpoint_mode_signature(arena, resumed, name, error);
    if (settings->resume_training) return NULL;
    if (pretrained_is_source(source))
        return name ? NULL : provenance_signature(arena, source, error);
    ConfigRequest where = {.saved = config->tree, .builtins = builtin_configs};
    Checkpoint *checkpoint = lookup_checkpoint(arena, registry, source, where, error);
    if (!checkpoint) return NULL;
    // One of several modes inherits only from a mode of its name.
    const Signature *signature =
        checkpoint_mode_signature(arena, checkpoint, name, name ? &(Error){0} : error);
    checkpoint_close(checkpoint);
    return signature;
}
