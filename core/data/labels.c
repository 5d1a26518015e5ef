// Counts, groups and checks labels.
#include "core/data/labels.h"

#include "core/base/log.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// Reading this many values takes some tenths of a second at most.
enum { MOST_SCANNED_VALUES = 1 << 24 };

static bool is_scannable(const Dataset *dataset, int field) {
    int64_t samples = 0;
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        if (dataset->splits[id]) samples += dataset->splits[id]->count;
    return samples <= MOST_SCANNED_VALUES / shape_count(dataset->signature.fields[field].shape);
}

// Reads a field of every sample, and finds its largest value other than `ignored`; -1 if none is
// larger, or if the field is not int32.
static bool scan(const Split *const *splits, const Signature *signature, int field, int64_t ignored,
                 int64_t *largest, Error *error) {
    Arena *arena = arena_new();
    int64_t length = shape_count(signature->fields[field].shape);
    int32_t *values = NEW_ARRAY(arena, int32_t, length); // no field's elements are larger
    bool are_labels = signature->fields[field].dtype == DTYPE_I32;
    bool read = true;
    *largest = -1;
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        for (int64_t index = 0; read && splits[id] && index < splits[id]->count; index++) {
            read = split_read_field(splits[id], index, field, values, error);
            for (int64_t i = 0; are_labels && i < length; i++)
                if (values[i] != ignored) *largest = max_i64(*largest, values[i]);
        }
    }
    arena_free(arena);
    return read;
}

bool labels_count_classes(Dataset *dataset, Error *error) {
    DataNeeds needs = dataset->options.needs;
    for (int i = 0; i < dataset->signature.count; i++) {
        SampleField *field = &dataset->signature.fields[i];
        if (field->class_names.count) field->num_classes = field->class_names.count;
        if (field->dtype != DTYPE_I32 || field->num_classes || !is_scannable(dataset, i)) continue;
        int64_t largest;
        int64_t ignored =
            needs.ignores_label && str_equal(field->name, "target") ? needs.ignored_label : -1;
        if (!scan(dataset->splits, &dataset->signature, i, ignored, &largest, error)) return false;
        field->num_classes = largest + 1;
    }
    return true;
}

typedef struct {
    Split split;
    const Split *inner;
    int field;
    int64_t length; // of the field
    LabelRange range;
    bool range_is_named; // the dataset names fewer classes than the model has
} CheckedSplit;

static bool refuse_label(const CheckedSplit *checked, int64_t index, int32_t value, Error *error) {
    Arena *arena = arena_new();
    LabelRange range = checked->range;
    fail(error, ERROR_DATA, "%s %s %" PRId32 ", but %s 0 to %" PRId64,
         checked->inner->locate(checked->inner, arena, index, checked->field),
         range.are_tokens       ? "holds the token"
         : checked->length == 1 ? "is the label"
                                : "holds the label",
         value,
         checked->range_is_named ? "the dataset names only the classes"
         : range.are_tokens      ? "the model's vocabulary is"
                                 : "the model's classes are",
         range.count - 1);
    arena_free(arena);
    if (value < 0 && range.has_ignore_index)
        return error_hint(error, "correct the data, or set the loss's ignore_index");
    if (checked->range_is_named) return error_hint(error, "correct the data or the class names");
    return error_hint(error, "correct the data, which counts from 0, or give the model more %s",
                      range.are_tokens ? "tokens" : "outputs");
}

static bool refuse_answer(const CheckedSplit *checked, int64_t index, double value, Error *error) {
    Arena *arena = arena_new();
    const SampleField *field = &checked->inner->signature->fields[checked->field];
    bool is_input = str_equal(field->name, "input");
    fail(error, ERROR_DATA, "%s %s %s%g, but a yes-or-no loss takes 0 to %g",
         checked->inner->locate(checked->inner, arena, index, checked->field),
         checked->length == 1 ? "is" : "holds",
         field->dtype == DTYPE_I32 && !is_input ? "the label " : "", value, checked->range.yes);
    arena_free(arena);
    if (is_input && value > 0)
        return error_hint(
            error, "mean and std do not reach such a loss: in their place, set dataset.scale to 1 "
                   "over the largest value, as 0.00392156 for 255; or set loss=mse");
    if (is_input)
        return error_hint(error, "mean and std do not reach such a loss: store the data from 0 to "
                                 "1, as (x + 1) / 2 for -1 to 1; or set loss=mse");
    if (checked->range.mask_key)
        return error_hint(error, "store no as 0 and yes as 1, or let %s leave this one out",
                          checked->range.mask_key);
    return error_hint(
        error, "store no as 0 and yes as 1; if this marks an unknown answer, leave those out with "
               "the loss `masked`: see `kiln help masked`");
}

// `mask` may be NULL. It has a value for each answer, or one for all.
static bool check_answers(const CheckedSplit *checked, int64_t index, const void *data,
                          const Array *mask, Error *error) {
    Array values = {checked->inner->signature->fields[checked->field].dtype, SHAPE(checked->length),
                    (void *)data};
    double yes = checked->range.yes, rounding = 1e-5 * yes;
    for (int64_t i = 0; i < checked->length; i++) {
        double value = array_get(values, i);
        if (value >= -rounding && value <= yes + rounding) continue;
        double kept = mask ? fabs(array_get(*mask, i % shape_count(mask->shape))) : 1;
        if (mask && checked->range.mask_inverted ? kept == 0 : kept > 0)
            return refuse_answer(checked, index, value, error);
    }
    return true;
}

// `data` may be NULL.
static bool check_sample(const CheckedSplit *checked, int64_t index, const void *data,
                         Error *error) {
    LabelRange range = checked->range;
    if (data && range.yes) return check_answers(checked, index, data, NULL, error);
    const int32_t *values = data;
    for (int64_t i = 0; values && i < checked->length; i++) {
        bool ignored = range.has_ignore_index && values[i] == range.ignore_index;
        if ((values[i] < 0 || values[i] >= range.count) && !ignored)
            return refuse_label(checked, index, values[i], error);
    }
    return true;
}

static bool checked_read(const Split *split, int64_t index, uint64_t key, void *const *fields,
                         Error *error) {
    const CheckedSplit *checked = (const CheckedSplit *)split;
    return checked->inner->read(checked->inner, index, key, fields, error) &&
           check_sample(checked, index, fields[checked->field], error);
}

static bool checked_fetch(const Split *split, const SampleRows *rows, Error *error) {
    const CheckedSplit *checked = (const CheckedSplit *)split;
    const char *values = rows->fields[checked->field];
    int64_t bytes = sample_field_bytes(&split->signature->fields[checked->field]);
    bool is_sound = checked->inner->fetch(checked->inner, rows, error);
    for (int64_t i = 0; is_sound && values && i < rows->count; i++)
        is_sound = check_sample(checked, rows->indices[i], values + i * bytes, error);
    return is_sound;
}

static char *checked_locate(const Split *split, Arena *arena, int64_t index, int field) {
    const Split *inner = ((const CheckedSplit *)split)->inner;
    return inner->locate(inner, arena, index, field);
}

static const Split *with_check(Arena *arena, const Split *inner, int field, LabelRange range) {
    const SampleField *labels = &inner->signature->fields[field];
    CheckedSplit *checked = NEW(arena, CheckedSplit);
    *checked = (CheckedSplit){*inner, inner, field, shape_count(labels->shape), range};
    checked->split.read = checked_read;
    checked->split.locate = checked_locate;
    if (inner->fetch) checked->split.fetch = checked_fetch;
    checked->range_is_named = labels->class_names.count && labels->class_names.count < range.count;
    if (checked->range_is_named) checked->range.count = labels->class_names.count;
    return &checked->split;
}

// Labels that count from 1 train without complaint, but give the model a class that never occurs.
static bool warn_if_no_zero(const Split *train, int field, LabelRange range, Error *error) {
    if (!train || !range.count || range.are_tokens ||
        (range.has_ignore_index && range.ignore_index == 0) ||
        shape_count(train->signature->fields[field].shape) != 1)
        return true;
    int32_t label = 1;
    for (int64_t index = 0; label != 0 && index < train->count; index++)
        if (!split_read_field(train, index, field, &label, error)) return false;
    if (label != 0)
        log_warning("no training sample has the label 0, the first of the model's %" PRId64
                    " classes; if the labels count from 1, subtract 1",
                    range.count);
    return true;
}

static bool check_kept_answers(const Dataset *dataset, int field, LabelRange range, Error *error) {
    const SampleField *fields = dataset->signature.fields;
    int mask_field = signature_index(&dataset->signature, range.mask_key);
    if (mask_field < 0 || fields[mask_field].normalization.channels ||
        !is_scannable(dataset, field))
        return true;
    int64_t length = shape_count(fields[mask_field].shape);
    if (length != 1 && length != shape_count(fields[field].shape)) return true;
    Arena *arena = arena_new();
    Array answers = array_new(arena, fields[field].dtype, fields[field].shape);
    Array mask = array_new(arena, fields[mask_field].dtype, fields[mask_field].shape);
    bool is_sound = true;
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        const Split *split = dataset->splits[id];
        CheckedSplit checked = {.inner = split, field, shape_count(answers.shape), range};
        for (int64_t index = 0; is_sound && split && index < split->count; index++)
            is_sound = split_read_field(split, index, field, answers.data, error) &&
                       split_read_field(split, index, mask_field, mask.data, error) &&
                       check_answers(&checked, index, answers.data, &mask, error);
    }
    arena_free(arena);
    return is_sound;
}

bool dataset_check_labels(Dataset *dataset, const char *name, LabelRange range, Error *error) {
    int field = signature_index(&dataset->signature, name);
    if (field < 0 || (dataset->signature.fields[field].dtype != DTYPE_I32 && !range.yes))
        return fail(error, ERROR_DATA, "the data needs integer %s as its %s",
                    range.are_tokens ? "tokens" : "labels", name);
    if (range.mask_key) return check_kept_answers(dataset, field, range, error);
    const Split *checked[SPLIT_COUNT] = {0};
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        if (dataset->splits[id])
            checked[id] = with_check(dataset->arena, dataset->splits[id], field, range);
    int64_t largest;
    bool scans = is_scannable(dataset, field);
    if (scans && !(scan(checked, &dataset->signature, field, -1, &largest, error) &&
                   warn_if_no_zero(dataset->splits[SPLIT_TRAIN], field, range, error)))
        return false;
    // Another process may later send labels that the scan has not seen.
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        if (checked[id] && (!scans || checked[id]->fetch)) dataset->splits[id] = checked[id];
    return true;
}

bool labels_are_classes(const Signature *signature) {
    const SampleField *target = signature_find(signature, "target");
    return target && target->dtype == DTYPE_I32 && shape_count(target->shape) == 1;
}

typedef struct {
    int32_t label;
    int64_t index;
} Labelled;

static int compare_labelled(const void *left, const void *right) {
    const Labelled *a = left, *b = right;
    if (a->label != b->label) return a->label < b->label ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static ClassGroups group_sorted(Arena *arena, const Labelled *samples, int64_t count) {
    int64_t classes = 1;
    for (int64_t i = 1; i < count; i++)
        classes += samples[i].label != samples[i - 1].label;
    ClassGroups groups = {0, NEW_ARRAY(arena, int64_t, classes + 1),
                          NEW_ARRAY(arena, int64_t, count)};
    for (int64_t i = 0; i < count; i++) {
        if (i == 0 || samples[i].label != samples[i - 1].label) groups.starts[groups.count++] = i;
        groups.members[i] = samples[i].index;
    }
    groups.starts[groups.count] = count;
    return groups;
}

bool labels_group(Arena *arena, const Split *split, ClassGroups *groups, Error *error) {
    Arena *scratch = arena_new();
    Labelled *samples = NEW_ARRAY(scratch, Labelled, split->count);
    int field = signature_index(split->signature, "target");
    bool read = true;
    for (int64_t index = 0; read && index < split->count; index++) {
        samples[index].index = index;
        read = split_read_field(split, index, field, &samples[index].label, error);
    }
    if (read) {
        qsort(samples, (size_t)split->count, sizeof *samples, compare_labelled);
        *groups = group_sorted(arena, samples, split->count);
    }
    arena_free(scratch);
    return read;
}
