// Opens back ends, and moves variables between them and the host.
#include "core/base/ranks.h"
#include "core/base/system.h"
#include "core/compile/device_private.h"
#include "core/compile/passes.h"

#include <math.h>
#include <stdlib.h>

// The slack is for the gaps between a block's variables, and for literals and scalars.
enum { BLOCK_ALIGNMENT = 256, BLOCK_SLACK = 2 << 20 };

static bool read_skipped_passes(Arena *arena, unsigned *skipped, Error *error) {
    static const char *names[] = {"simplify", "fuse", "reuse_memory", "chain"}; // as in Pass
    const char *setting = getenv("KILN_SKIP_PASSES");
    char *rest = setting && setting[0] ? str_copy(arena, setting) : NULL;
    for (const char *name; (name = strsep(&rest, ","));) {
        int i = 0;
        while (i < COUNT_OF(names) && !str_equal(names[i], name))
            i++;
        if (i == COUNT_OF(names)) {
            fail(error, ERROR_CONFIG, "KILN_SKIP_PASSES: there is no pass named %s", name);
            return hint_nearest(error, name, (StringList){names, COUNT_OF(names)});
        }
        *skipped |= 1U << i;
    }
    return true;
}

static bool read_dumps_passes(bool *dumps, Error *error) {
    const char *setting = getenv("KILN_DUMP_PASSES");
    *dumps = setting && str_equal(setting, "1");
    if (*dumps || !setting || !setting[0] || str_equal(setting, "0")) return true;
    fail(error, ERROR_CONFIG, "KILN_DUMP_PASSES: expected 0 or 1, but got %s", setting);
    return error_hint(error, "1 prints the graph after every pass, under the pass's name");
}

static void release(const Device *device, Allocation *allocation) {
    if (allocation->memory)
        device->backend->free(device->opened.self, allocation->memory, allocation->bytes);
    *allocation = (Allocation){0};
}

static void release_all(void *resource) {
    Device *device = resource;
    if (device->owns_workspace) release(device, &device->workspace);
    for (int i = 0; i < device->owned.count; i++)
        release(device, &device->owned.items[i]);
}

Device *device_open(Arena *arena, const Backend *backend, DeviceOptions options, Error *error) {
    Device *device = NEW(arena, Device);
    *device = (Device){arena, backend, .skipped_passes = options.skipped_passes};
    if (!read_skipped_passes(arena, &device->skipped_passes, error) ||
        !read_dumps_passes(&device->dumps_passes, error) ||
        !backend->open(arena, options, &device->opened, error))
        return NULL;
    if (device->opened.module) device->backend = device->opened.module;
    arena_defer(arena, release_all, device);
    return device;
}

const char *device_description(const Device *device) {
    return device->opened.description;
}

const char *device_name(const Device *device) {
    return device->backend->name;
}

void device_set_precision(Device *device, Precision precision) {
    device->precision = precision;
}

DType device_dtype(const Device *device) {
    return device->precision.dtype;
}

DType device_best_dtype(const Device *device) {
    return device->opened.best_dtype;
}

int64_t device_own_memory(const Device *device) {
    return device->opened.own_memory;
}

int device_threads(const Device *device) {
    return device->opened.threads;
}

double device_peak_flops(Device *device) {
    return device->backend->peak_flops ? device->backend->peak_flops(device->opened.self) : 0;
}

DeviceUse device_use(Device *device) {
    const Backend *backend = device->backend;
    return backend->use ? backend->use(device->opened.self) : (DeviceUse){NAN, NAN};
}

void device_record(Device *device, Timeline *timeline) {
    device->timeline = timeline;
}

void device_begin_timing(Device *device) {
    if (device->timeline) return;
    device->timing = (Timeline){arena_new()};
    device->timeline = &device->timing;
    device->timing_began = system_seconds();
}

double device_end_timing(Device *device) {
    if (device->timeline != &device->timing) return 0;
    double seconds = system_seconds() - device->timing_began;
    for (int i = 0; i < device->timing.spans.count; i++) {
        Span span = device->timing.spans.items[i];
        if (span.instruction->op == &op_all_reduce) seconds -= span.ended - span.began;
    }
    arena_free(device->timing.arena);
    device->timeline = NULL;
    return seconds;
}

bool device_connect(Device *device, Error *error) {
    return ranks_count() == 1 || !device->backend->connect ||
           device->backend->connect(device->opened.self, error);
}

static bool out_of_memory(const char *purpose, int64_t bytes, Error *error) {
    fail(error, ERROR_RUN, "out of memory: cannot allocate %s for %s", bytes_text(bytes).text,
         purpose);
    return error_hint(error, "free some memory, or lower memory_limit or micro_batch_size");
}

static void *take_from_block(Device *device, int64_t bytes) {
    Allocation rest = device->block;
    bytes = round_up(bytes, BLOCK_ALIGNMENT);
    if (bytes > rest.bytes) return NULL;
    device->block = (Allocation){(char *)rest.memory + bytes, rest.bytes - bytes};
    return rest.memory;
}

static void *take_own(Device *device, int64_t bytes) {
    void *memory = device->backend->alloc(device->opened.self, bytes);
    if (memory) PUSH(device->arena, &device->owned, (Allocation){memory, bytes});
    return memory;
}

bool device_reserve(Device *device, int64_t workspace_bytes, int64_t variable_bytes) {
    int64_t bytes = workspace_bytes + variable_bytes + BLOCK_SLACK;
    void *memory = take_own(device, bytes);
    if (!memory) return false;
    device->block = (Allocation){memory, bytes};
    device->workspace = (Allocation){take_from_block(device, workspace_bytes), workspace_bytes};
    return true;
}

bool device_reserve_workspace(Device *device, int64_t bytes, Error *error) {
    if (bytes <= device->workspace.bytes) return true;
    if (device->owns_workspace) release(device, &device->workspace);
    void *memory = device->backend->alloc(device->opened.self, bytes);
    if (!memory) return out_of_memory("the workspace", bytes, error);
    device->workspace = (Allocation){memory, bytes};
    device->owns_workspace = true;
    return true;
}

static bool allocate(Device *device, Variable *variable, Error *error) {
    int64_t bytes = variable_bytes(variable);
    if (!variable->memory) variable->memory = take_from_block(device, bytes);
    if (!variable->memory) variable->memory = take_own(device, bytes);
    return variable->memory || out_of_memory(variable->name, bytes, error);
}

// Host memory for a copy of the variable.
static void *staging(Arena *arena, const Variable *variable, Error *error) {
    void *data = arena_try_alloc(arena, (size_t)variable_bytes(variable));
    if (!data) out_of_memory(variable->name, variable_bytes(variable), error);
    return data;
}

static View logical_view(const Variable *variable, void *data) {
    return view_of_array((Array){variable->dtype, variable->shape, data});
}

static View physical_view(const Device *device, const Variable *variable, void *data) {
    View view = logical_view(variable, data);
    variable_strides(device->backend, variable, view.strides);
    return view;
}

bool device_materialize(Device *device, Variable *variable, Error *error) {
    if (variable->memory || !variable->init.fill) return allocate(device, variable, error);
    Arena *arena = arena_new();
    void *data = staging(arena, variable, error);
    if (data) variable_fill(variable, data);
    bool done = data && device_upload(device, variable,
                                      (Array){variable->dtype, variable->shape, data}, error);
    arena_free(arena);
    return done;
}

static bool upload_physical(Device *device, Variable *variable, const void *data, Error *error) {
    return data && allocate(device, variable, error) &&
           device->backend->upload(device->opened.self, variable->memory, data,
                                   variable_bytes(variable), error);
}

// A filter is rearranged on the host, which needs a copy unless the device's memory is the host's.
static void *filter_on_host(Arena *arena, Device *device, Variable *variable, Error *error) {
    if (!device->backend->has_host_memory) return staging(arena, variable, error);
    return allocate(device, variable, error) ? variable->memory : NULL;
}

static bool upload_filter(Arena *arena, Device *device, Variable *variable, void *data,
                          Error *error) {
    View physical = physical_view(device, variable, filter_on_host(arena, device, variable, error));
    View logical = logical_view(variable, data);
    if (!physical.data) return false;
    view_copy(&physical, &logical);
    return physical.data == variable->memory ||
           upload_physical(device, variable, physical.data, error);
}

bool device_upload(Device *device, Variable *variable, Array array, Error *error) {
    int64_t count = shape_count(variable->shape);
    if (shape_count(array.shape) != count)
        return fail(error, ERROR_RUN, "cannot set %s, of shape %s, from an array of shape %s",
                    variable->name, shape_text(variable->shape).text, shape_text(array.shape).text);
    bool converts = array.dtype != variable->dtype;
    if (!converts && !variable->is_filter)
        return upload_physical(device, variable, array.data, error);
    Arena *arena = arena_new();
    void *data = converts ? staging(arena, variable, error) : array.data;
    if (data && converts) dtype_convert(data, variable->dtype, array.data, array.dtype, count);
    bool done = data && (variable->is_filter ? upload_filter(arena, device, variable, data, error)
                                             : upload_physical(device, variable, data, error));
    arena_free(arena);
    return done;
}

bool device_upload_rows(Device *device, Variable *variable, int64_t first, Array rows,
                        Error *error) {
    int64_t offset = variable_bytes(variable) / variable->shape.dims[0] * first;
    return allocate(device, variable, error) &&
           device->backend->upload(device->opened.self, (char *)variable->memory + offset,
                                   rows.data, array_bytes(rows), error);
}

static bool download_physical(Device *device, const Variable *variable, void *data, Error *error) {
    return data == variable->memory ||
           device->backend->download(device->opened.self, data, variable->memory,
                                     variable_bytes(variable), error);
}

bool device_download(Device *device, Variable *variable, void *data, Error *error) {
    if (!device_materialize(device, variable, error)) return false;
    if (!variable->is_filter) return download_physical(device, variable, data, error);
    Arena *arena = arena_new();
    View physical = physical_view(device, variable, filter_on_host(arena, device, variable, error));
    View logical = logical_view(variable, data);
    bool done = physical.data && download_physical(device, variable, physical.data, error);
    if (done) view_copy(&logical, &physical);
    arena_free(arena);
    return done;
}

bool device_fetch(Device *device, Arena *arena, Variable *variable, Array *array, Error *error) {
    *array = (Array){variable->dtype, variable->shape, staging(arena, variable, error)};
    return array->data && device_download(device, variable, array->data, error);
}

bool device_broadcast(Device *device, VariableList variables, Error *error) {
    for (int i = 0; i < variables.count && ranks_count() > 1 && !failed(error); i++) {
        Variable *variable = variables.items[i];
        Arena *arena = arena_new();
        Array array = {variable->dtype, variable->shape, staging(arena, variable, error)};
        if (array.data && (!ranks_lead() || device_download(device, variable, array.data, error)) &&
            ranks_broadcast(0, array.data, (size_t)array_bytes(array), error) && !ranks_lead())
            device_upload(device, variable, array, error);
        arena_free(arena);
    }
    return !failed(error);
}

bool device_send(Device *device, Variable *variable, Delivery *delivery, Error *error) {
    if (!device->backend->send) return device_download(device, variable, delivery->data, error);
    return device_materialize(device, variable, error) &&
           device->backend->send(device->opened.self, variable->memory, variable_bytes(variable),
                                 &delivery->ticket, error);
}

bool device_receive(Device *device, const Delivery *delivery, Error *error) {
    return !device->backend->receive ||
           device->backend->receive(device->opened.self, delivery->data, delivery->ticket, error);
}
