// Loads what a new run starts from.
#include "core/base/log.h"
#include "core/train/run/lookup.h"
#include "core/train/run/provenance.h"
#include "core/train/setup/setup.h"
#include "core/train/task/parts.h"
#include "core/train/task/published.h"

// As many classes keep the head. Other names are a new job for it, but the same name in another
// place is more likely a slip.
static void warn_of_moved_classes(const Setup *setup, const Signature *source) {
    const SampleField *ours = setup->task->target_field,
                      *theirs = ours && source ? signature_find(source, ours->name) : NULL;
    if (!theirs || theirs->class_names.count != ours->class_names.count) return;
    for (int i = 0; i < ours->class_names.count; i++) {
        const char *name = ours->class_names.items[i];
        if (str_equal(name, theirs->class_names.items[i])) continue;
        int earlier = strings_index(theirs->class_names, name);
        if (earlier < 0) continue;
        log_warning("\"%s\" is class %d here, but class %d in %s, so the outputs start out with "
                    "the wrong names; to keep what they learned, give the classes that order",
                    name, i, earlier, setup->settings->load_checkpoint_path);
        return;
    }
}

// The config may be a saved one, and someone else's, so this takes from the cache alone.
static bool load_published(Arena *arena, const Setup *setup, Error *error) {
    const Pretrained *source =
        pretrained_open(arena, setup->settings->load_checkpoint_path, false, error);
    if (!source || !published_load(arena, setup->task, setup->device, source, error)) return false;
    warn_of_moved_classes(setup, provenance_signature(arena, source->name, error));
    return !failed(error);
}

static bool load_initial_weights(Arena *arena, const Setup *setup, Error *error) {
    const Settings *settings = setup->settings;
    const Task *task = setup->task;
    const char *source = settings->load_checkpoint_path;
    if (pretrained_is_source(source)) return load_published(arena, setup, error);
    ConfigRequest request = {.saved = setup->config->tree, .builtins = builtin_configs};
    const Checkpoint *checkpoint = lookup_checkpoint(arena, task->registry, source, request, error);
    if (!checkpoint || !task_load_weights(task, setup->device, checkpoint, settings->strict, error))
        return false;
    warn_of_moved_classes(setup, checkpoint_signature(arena, checkpoint, error));
    return !failed(error);
}

bool setup_first_weights(const Setup *setup, Error *error) {
    const Settings *settings = setup->settings;
    if (settings->load_checkpoint_path && !settings->resume_training) {
        Arena *arena = arena_new();
        if (!load_initial_weights(arena, setup, error) && error->kind == ERROR_CONFIG &&
            settings->strict)
            error_hint(error, composition_typed(&setup->config->composition, "model") &&
                                      !composition_typed(&setup->config->composition,
                                                         "load_checkpoint_path")
                                  ? "give load_checkpoint_path the weights of the model that you "
                                    "chose, or null for none; strict=false loads what fits"
                                  : "strict=false loads what fits, and leaves the rest fresh");
        arena_free(arena);
    }
    const Task *task = setup->task;
    if (!failed(error) && !settings->resume_training) parts_load(task, setup->device, error);
    if (task->type->begin && !failed(error))
        task->type->begin(task, setup->dataset, setup->device, error);
    return !failed(error) && task_reset_average(task, setup->device, error);
}
