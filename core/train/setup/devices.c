// Settles `device: auto` and `dtype: auto`.
#include "core/train/setup/devices.h"

#include "core/base/log.h"
#include "core/compile/backend.h"

#include <stdlib.h>

static const Backend *backend_named(Backends backends, const char *name) {
    for (size_t length = strcspn(name, ":"); *backends; backends++)
        if (strlen((*backends)->name) == length && str_starts_with(name, (*backends)->name))
            return *backends;
    return NULL;
}

// Hardware that is there but cannot be used is worth a warning; hardware that is absent is not.
static Device *open_best(Arena *arena, Backends backends, DeviceOptions options, Error *error) {
    for (; backends[1]; backends++) {
        if (!(*backends)->is_present()) continue;
        Error *problem = NEW(arena, Error);
        Device *device = device_open(arena, *backends, options, problem);
        if (device) return device;
        log_warning("not using %s: %s; `kiln doctor` says more", (*backends)->name,
                    problem->message);
    }
    return device_open(arena, *backends, options, error);
}

Device *device_for(Arena *arena, Backends backends, const Instance *root, EarlierDevice earlier,
                   Error *error) {
    const Settings *settings = root->self;
    const char *name = settings->device, *colon = name ? strchr(name, ':') : NULL;
    DeviceOptions options = {
        settings->threads ? settings->threads : earlier.threads,
        .direct_convolution = !settings->winograd,
        .index = colon ? (int)strtol(colon + 1, NULL, 10) : ANY_DEVICE,
        .tf32 = settings->tf32,
        .any_order = !settings->deterministic,
    };
    while (!name && earlier.device && backends[1] && !str_equal((*backends)->name, earlier.device))
        backends++;
    if (!name) return open_best(arena, backends, options, error);
    const Backend *backend = backend_named(backends, name);
    if (!backend) {
        instance_fail(root, "device", error, "this command does not run on %s", name);
        return NULL;
    }
    Error *problem = NEW(arena, Error);
    Device *device = device_open(arena, backend, options, backend->is_present ? problem : error);
    if (!failed(problem)) return device;
    instance_fail(root, "device", error, "%s", problem->message);
    error_hint(error, "%s%sdevice=cpu does without", problem->hint, problem->hint[0] ? "; " : "");
    return NULL;
}

static bool check_layer(const Task *task, const char *pattern, Error *error) {
    StringList paths = {0};
    for (int m = 0; m < task->models.count; m++) {
        LayerTable table = task->models.items[m]->table;
        for (int i = 0; i < table.count; i++) {
            if (str_picks_path(pattern, table.items[i].path)) return true;
            if (*table.items[i].path) PUSH(task->arena, &paths, table.items[i].path);
        }
    }
    instance_fail(task->root, "float32_layers", error, "%s matches no layer", pattern);
    return hint_nearest(error, pattern, paths);
}

// A number to predict may be large beside its spread, and bfloat16 has under three digits. NULL for
// labels and pictures.
static const char *layer_that_gives_numbers(const Task *task) {
    const SampleField *target = task->target_field;
    if (!target || target->is_image || !dtype_is_float(target->dtype)) return NULL;
    LayerTable table = task->models.items[0]->table;
    for (int i = table.count - 1; i >= 0; i--)
        if (table.items[i].flops) return table.items[i].path;
    return NULL;
}

bool device_take_precision(Device *device, const Task *task, DType automatic, Error *error) {
    const Settings *settings = task->settings;
    StringList exempt = {0};
    for (int i = 0; i < settings->float32_layers.count; i++) {
        if (!check_layer(task, settings->float32_layers.items[i], error)) return false;
        PUSH(task->arena, &exempt, settings->float32_layers.items[i]);
    }
    const char *last = layer_that_gives_numbers(task);
    if (last) PUSH(task->arena, &exempt, last);
    DType dtype = settings->dtype ? training_dtype_named(settings->dtype) : automatic;
    device_set_precision(device, (Precision){dtype, exempt});
    return true;
}
