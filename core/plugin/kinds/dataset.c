// A plugin's data set.
#include "core/plugin/adapter.h"

#include <inttypes.h>

typedef struct {
    const Instance *instance;
    const KilnDataset *described;
    void *own;
} Opening;

typedef struct {
    Split split;
    const Opening *opening;
    KilnSplit which;
} PluginSplit;

static const SplitId split_ids[] = {
    [KILN_SPLIT_TRAIN] = SPLIT_TRAIN, [KILN_SPLIT_VAL] = SPLIT_VAL, [KILN_SPLIT_TEST] = SPLIT_TEST};

static char *locate(const Split *split, Arena *arena, int64_t index, int field) {
    const PluginSplit *self = (const PluginSplit *)split;
    return str_format(arena, "the %s of %s sample %" PRId64, split->signature->fields[field].name,
                      split_names[split_ids[self->which]], index);
}

static bool read_sample(const Split *split, int64_t index, uint64_t key, void *const *fields,
                        Error *error) {
    const PluginSplit *self = (const PluginSplit *)split;
    const Opening *opening = self->opening;
    for (int i = 0; i < split->signature->count; i++) {
        if (!fields[i]) continue;
        memset(fields[i], 0, (size_t)sample_field_bytes(&split->signature->fields[i]));
        if ((i ? opening->described->target : opening->described->input)(
                opening->own, self->which, index, fields[i], error_for_plugin(error)))
            continue;
        Arena *arena = arena_new();
        adapter_blame(opening->instance, ERROR_DATA, error);
        error_context(error, "cannot read %s", locate(split, arena, index, i));
        arena_free(arena);
        return false;
    }
    return true;
}

static bool add_field(Dataset *dataset, const char *name, KilnType type, Error *error) {
    SampleField *field = &dataset->signature.fields[dataset->signature.count++];
    const char *lack = sample_field_from_plugin(name, type, field);
    if (lack) return instance_fail(dataset->instance, NULL, error, "its %s needs %s", name, lack);
    field->is_image = field->dtype == DTYPE_U8;
    const Adapted *self = dataset->instance->self;
    bool is_input = field == dataset->signature.fields;
    return !(is_input || field->is_image) ||
           normalization_apply(dataset->arena, dataset->instance, &self->normalization, 0, 1, field,
                               error);
}

static bool describe(Dataset *dataset, const Opening *opening, const KilnSamples *samples,
                     Error *error) {
    const Instance *instance = dataset->instance;
    if (!add_field(dataset, "input", samples->input, error) ||
        (samples->target.dtype && !add_field(dataset, "target", samples->target, error)))
        return false;
    if (samples->target.dtype && !opening->described->target)
        return instance_fail(instance, NULL, error, "it has targets, but no `target` to read them");
    if (samples->class_names && samples->target.dtype != KILN_DTYPE_INT32)
        return instance_fail(instance, NULL, error, "it names classes, but has no int32 targets");
    for (const char *const *name = samples->class_names; name && *name; name++)
        PUSH(dataset->arena, &dataset->signature.fields[1].class_names,
             str_copy(dataset->arena, *name));
    return true;
}

static bool add_splits(Dataset *dataset, const Opening *opening, const KilnSamples *samples,
                       Error *error) {
    bool has_any = false;
    for (KilnSplit which = KILN_SPLIT_TRAIN; which <= KILN_SPLIT_TEST; which++) {
        int64_t count = samples->counts[which];
        if (count < 0 || count > INT32_MAX)
            return instance_fail(dataset->instance, NULL, error,
                                 "a split cannot have %" PRId64 " samples", count);
        if (!count) continue;
        PluginSplit *split = NEW(dataset->arena, PluginSplit);
        *split = (PluginSplit){
            {count, &dataset->signature, .read = read_sample, .locate = locate}, opening, which};
        dataset->splits[split_ids[which]] = &split->split;
        has_any = true;
    }
    if (has_any) return true;
    fail(error, ERROR_DATA, "it has no samples");
    return adapter_blame(dataset->instance, ERROR_DATA, error);
}

static bool open_samples(Dataset *dataset, Error *error) {
    Arena *arena = dataset->arena;
    const Adapted *self = dataset->instance->self;
    const KilnDataset *described = self->described;
    Opening *opening = NEW(arena, Opening);
    *opening = (Opening){dataset->instance, described,
                         arena_copy(arena, self->own, described->component.size)};
    if (described->close) arena_defer(arena, described->close, opening->own);
    KilnSamples samples = {0};
    if (!described->open(opening->own, &samples, error_for_plugin(error)) || failed(error))
        return adapter_blame(dataset->instance, ERROR_DATA, error);
    return describe(dataset, opening, &samples, error) &&
           add_splits(dataset, opening, &samples, error);
}

void kiln_add_dataset(KilnPlugin *plugin, const KilnDataset *dataset) {
    static const DatasetType type = {.val_fraction = 0.1, .open = open_samples};
    adapter_add(plugin, &dataset->component,
                (Adaptation){&dataset_kind, &type, sizeof type, normalization_fields,
                             dataset->open && dataset->input ? NULL : "`open` and `input`"});
}
