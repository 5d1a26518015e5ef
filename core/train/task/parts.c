// Loads the tensors under one path of a file into those under another path of the model.
#include "core/train/task/parts.h"

#include "core/base/log.h"
#include "core/base/url.h"
#include "core/config/scalar.h"
#include "core/models/pretrained.h"
#include "core/models/wrappers.h"
#include "core/train/run/lookup.h"
#include "core/train/task/weights.h"

bool parts_pin(Arena *arena, const Registry *registry, const ConfigRequest *request, Config *config,
               Error *error) {
    InstanceList parts = settings_of(config)->load_parts;
    for (int i = 0; i < parts.count; i++) {
        const char *source = ((const ModelPart *)parts.items[i]->self)->path;
        if (pretrained_is_file(source) || is_url(value_get(parts.items[i]->value, "path")->text))
            continue;
        Checkpoint *checkpoint = lookup_checkpoint(arena, registry, source, *request, error);
        if (!checkpoint) return error_context(error, "%s", parts.items[i]->path);
        checkpoint_close(checkpoint);
        Value *part = value_get(value_get(config->tree, "load_parts"), parts.items[i]->name);
        if (text_is_utf8(checkpoint->path))
            value_set(arena, part, "path",
                      value_string(arena, checkpoint->path, value_get(part, "path")->origin));
    }
    return true;
}

// What follows `path` in the name; NULL if it lies elsewhere.
static const char *beneath(const char *name, const char *path) {
    if (!*path) return name;
    return key_is_within(name, path) && name[strlen(path)] ? name + strlen(path) + 1 : NULL;
}

static bool refuse(Arena *arena, const Instance *part, const char *field, const char *path,
                   const char *owner, StringList names, Error *error) {
    StringList modules = {0};
    for (int i = 0; i < names.count; i++)
        for (const char *dot = strchr(names.items[i], '.'); dot; dot = strchr(dot + 1, '.')) {
            const char *module = str_copy_n(arena, names.items[i], (size_t)(dot - names.items[i]));
            if (!strings_contain(modules, module)) PUSH(arena, &modules, module);
        }
    instance_fail(part, field, error, "%s has no tensors under %s", owner, path);
    if (str_equal(field, "from") && !instance_has(part, "from") && !strings_contain(modules, path))
        error_hint(error, "say where they are there, as in from: %s; from: \"\" is the whole model",
                   modules.count ? modules.items[0] : "encoder");
    return hint_nearest(error, path, modules);
}

static bool read_source(Arena *arena, const Task *task, const char *source, ArrayList *arrays,
                        Error *error) {
    if (pretrained_is_file(source)) {
        const Pretrained *file = pretrained_open(arena, source, false, error);
        if (!file) return false;
        for (int i = 0; i < file->notes.count; i++)
            log_info("%s: %s", source, file->notes.items[i]);
        *arrays = file->arrays;
        return true;
    }
    const Checkpoint *checkpoint =
        lookup_checkpoint(arena, task->registry, source, (ConfigRequest){0}, error);
    return checkpoint && task_read_weights(arena, task, checkpoint, arrays, error);
}

// Wrappers' prefixes go only if that brings the part's tensors to light.
static ArrayList unwrap(Arena *arena, ArrayList all, const Store *own, const char *from,
                        const char *to) {
    StringList wanted = {0};
    for (int i = 0; i < own->variables.count; i++)
        PUSH(arena, &wanted, key_join(arena, from, beneath(own->variables.items[i]->name, to)));
    Unwrapped unwrapped = wrappers_remove(arena, all, wanted);
    if (unwrapped.fits && unwrapped.note) log_info("%s", unwrapped.note);
    return unwrapped.fits ? unwrapped.arrays : all;
}

static bool load_part(Arena *arena, const Task *task, Device *device, const Instance *instance,
                      Error *error) {
    const ModelPart *part = instance->self;
    const char *to = part->to ? part->to : instance->name, *from = part->from ? part->from : to;
    VariableList variables = task->models.items[0]->store->variables;
    VariableList chosen = {0};
    StringList names = {0};
    for (int i = 0; i < variables.count; i++) {
        PUSH(arena, &names, variables.items[i]->name);
        if (beneath(variables.items[i]->name, to)) PUSH(arena, &chosen, variables.items[i]);
    }
    if (!chosen.count) return refuse(arena, instance, "to", to, "the model", names, error);
    Store own = store_of(arena, chosen);

    ArrayList all, renamed = {0};
    if (!read_source(arena, task, part->path, &all, error)) return false;
    all = unwrap(arena, all, &own, from, to);
    names.count = 0;
    for (int i = 0; i < all.count; i++) {
        const char *rest = beneath(all.items[i].name, from);
        PUSH(arena, &names, all.items[i].name);
        if (rest)
            PUSH(arena, &renamed, (NamedArray){key_join(arena, to, rest), all.items[i].array});
    }
    if (!renamed.count) return refuse(arena, instance, "from", from, part->path, names, error);
    if (!weights_load(device, &own, renamed, part->path, task->settings->strict, error))
        return error_context(error, "%s", instance->path);
    log_info("%s has the weights of %s%s%s", *to ? to : "the model", from, *from ? " in " : "",
             part->path);
    return true;
}

bool parts_load(const Task *task, Device *device, Error *error) {
    InstanceList parts = task->settings->load_parts;
    for (int i = 0; i < parts.count && !failed(error); i++) {
        Arena *arena = arena_new();
        load_part(arena, task, device, parts.items[i], error);
        arena_free(arena);
    }
    return !failed(error);
}
