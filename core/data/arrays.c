// The `arrays` dataset: samples that are the rows of arrays in npz, npy or safetensors files.
#include "core/base/log.h"
#include "core/data/array_split.h"
#include "core/data/dataset.h"
#include "core/data/normalization.h"
#include "core/formats/array_file.h"

typedef enum { LAYOUT_AUTO = -1, LAYOUT_CHW, LAYOUT_HWC, LAYOUT_NONE } ImageLayout;

enum { INPUT, TARGET, MOST_CHANNELS = 4 };

typedef struct {
    const Value *splits[SPLIT_COUNT];
    const char *keys[2];
    StringList class_names;
    int image_layout;
    NormalizationConfig normalization;
} Arrays;

static const char *field_names[] = {[INPUT] = "input", [TARGET] = "target"};

static const Field fields[] = {
    FIELD_VALUE(Arrays, splits[SPLIT_TRAIN], null,
                "a .npz or .safetensors file, or a file per array: {input: x.npy, target: y.npy}",
                .name = "train", .holds_paths = true),
    FIELD_VALUE(Arrays, splits[SPLIT_VAL], null, "validation data, likewise", .name = "val",
                .holds_paths = true),
    FIELD_VALUE(Arrays, splits[SPLIT_TEST], null, "test data, likewise", .name = "test",
                .holds_paths = true),
    FIELD_STRING(Arrays, keys[INPUT], input, "the name of the inputs' array in a file",
                 .name = "input_key"),
    FIELD_STRING(Arrays, keys[TARGET], target, "the name of the targets' array, if there is one",
                 .name = "target_key"),
    FIELD_STRINGS(Arrays, class_names, null,
                  "the names of the labels 0, 1, ..., or of the columns of yes-or-no targets"),
    FIELD_CHOICE(Arrays, image_layout, auto,
                 "the axes of uint8 images; none reads uint8 inputs as plain integers",
                 WORDS("chw", "hwc", "none"), .unset = LAYOUT_AUTO),
    FIELD_INCLUDE(Arrays, normalization, normalization_fields),
    {0},
};

static bool is_path(const Value *value) {
    return value_is(value, VALUE_STRING) && value->text[0];
}

static bool check_files(const Instance *instance, const char *split, const Value *files,
                        Error *error) {
    if (is_path(files)) return true;
    for (int i = 0; value_is(files, VALUE_MAP) && i < files->children.count; i++) {
        const Value *file = files->children.items[i];
        bool is_further =
            str_starts_with(file->key, "input/") || str_starts_with(file->key, "target/");
        if (is_further && !is_path(file))
            return instance_fail(instance, split, error, "%s needs a file's path", file->key);
        if (!is_further && !str_equal(file->key, "input") && !str_equal(file->key, "target")) {
            fail_at(error, file->key_origin, "%s.%s.%s: a split has no such array", instance->path,
                    split, file->key);
            return hint_nearest(error, file->key, (StringList){field_names, 2});
        }
    }
    const Value *target = value_get(files, "target");
    return (is_path(value_get(files, "input")) && (value_is_null(target) || is_path(target))) ||
           instance_fail(instance, split, error,
                         "needs a file's path, or paths such as {input: x.npy, target: y.npy}");
}

static bool check(const Instance *instance, Error *error) {
    const Arrays *arrays = instance->self;
    bool any = false;
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        if (value_is_null(arrays->splits[id])) continue;
        if (!check_files(instance, split_names[id], arrays->splits[id], error)) return false;
        any = true;
    }
    StringList names = arrays->class_names;
    for (int i = 0; i < names.count; i++)
        for (int j = 0; j < i; j++)
            if (str_equal(names.items[i], names.items[j]))
                return instance_fail(instance, "class_names", error, "names \"%s\" twice",
                                     names.items[i]);
    return any || instance_fail(instance, NULL, error, "arrays needs a file: set `train`");
}

// The array of the key `input/mask` has that name, or is named `mask`.
static StringList further_names(const Dataset *dataset) {
    StringList keys = dataset->options.needs.keys, names = {0};
    for (int i = 0; i < keys.count; i++) {
        PUSH(dataset->arena, &names, keys.items[i]);
        PUSH(dataset->arena, &names, strchr(keys.items[i], '/') + 1);
    }
    return names;
}

static void report_unused(Arena *arena, const char *path, ArrayList found, const Dataset *dataset) {
    const Arrays *arrays = dataset->instance->self;
    StringList further = further_names(dataset);
    StringList unused = {0};
    for (int i = 0; i < found.count && found.count > 1; i++) {
        const char *name = found.items[i].name;
        if (!str_equal(name, arrays->keys[INPUT]) && !str_equal(name, arrays->keys[TARGET]) &&
            !strings_contain(further, name))
            PUSH(arena, &unused, name);
    }
    if (unused.count)
        log_info("%s: not using %s; input_key and target_key choose the arrays", path,
                 str_join(arena, unused, ", "));
}

// Fills the columns from `first` to `last` from one file. A target that nobody asked for by name
// may be absent, which leaves its column zeroed.
static bool read_file(const Dataset *dataset, const Value *file, int first, int last,
                      Column *columns, Error *error) {
    Arrays *arrays = dataset->instance->self;
    const char *path = path_expand(dataset->arena, file->text);
    StringList wanted = {arrays->keys + first, last - first + 1};
    ArrayList found;
    if (!array_file_read_some(dataset->arena, path, wanted, &found, error)) return false;
    for (int i = first; i <= last; i++) {
        if (i > first && (found.count == 1 || !array_find(found, arrays->keys[i]))) {
            if (str_equal(arrays->keys[i], field_names[i])) continue;
            return fail(error, ERROR_DATA, "%s has no array of targets named %s", path,
                        arrays->keys[i]);
        }
        if (!column_find(dataset->arena, path, found, arrays->keys[i], &columns[i], error))
            return error_hint(error, "name the array with %s.%s_key", dataset->instance->path,
                              field_names[i]);
        if (!column_check(&columns[i], error)) return false;
    }
    if (last > first) report_unused(dataset->arena, path, found, dataset);
    return true;
}

static bool read_columns(const Dataset *dataset, const Value *files, Column *columns,
                         Error *error) {
    if (is_path(files)) return read_file(dataset, files, INPUT, TARGET, columns, error);
    const Value *target = value_get(files, "target");
    return read_file(dataset, value_get(files, "input"), INPUT, INPUT, columns, error) &&
           (value_is_null(target) || read_file(dataset, target, TARGET, TARGET, columns, error));
}

static SampleField plain_field(const char *name, Array array) {
    return (SampleField){name, dtype_is_float(array.dtype) ? DTYPE_F32 : DTYPE_I32,
                         shape_tail(array.shape)};
}

// Leaves the column zeroed if the split has no such array.
static bool read_further(const Dataset *dataset, const Value *files, const char *key,
                         Column *column, Error *error) {
    Arena *arena = dataset->arena;
    const Value *file = is_path(files) ? files : value_get(files, key);
    const char *names[] = {key, strchr(key, '/') + 1},
               *path = file ? path_expand(arena, file->text) : NULL;
    ArrayList found = {0};
    if (path && !array_file_read_some(arena, path, (StringList){names, 2}, &found, error))
        return false;
    const char *name = array_find(found, key) ? key : names[1];
    if (file == files ? !array_find(found, name) : !file) return true;
    return column_find(arena, path, found, name, column, error) && column_check(column, error);
}

// Appends the further fields: to the signature too, if this is its first split.
static bool add_further(Dataset *dataset, SplitId id, bool is_first, Column *columns,
                        Error *error) {
    const Value *files = ((const Arrays *)dataset->instance->self)->splits[id];
    Signature *signature = &dataset->signature;
    StringList keys = dataset->options.needs.keys;
    for (int i = 0; i < keys.count; i++) {
        Column column = {0};
        if (!is_first && !signature_find(signature, keys.items[i])) continue;
        if (!read_further(dataset, files, keys.items[i], &column, error)) return false;
        if (is_first && !column.place) continue;
        if (!column.place)
            return fail(error, ERROR_DATA, "the %s split (%s) has no array for %s", split_names[id],
                        columns->place, keys.items[i]);
        if (is_first && signature->count == MAX_SAMPLE_FIELDS)
            return fail(error, ERROR_DATA, "%s is past the limit of %d arrays", column.place,
                        MAX_SAMPLE_FIELDS);
        if (is_first)
            signature->fields[signature->count++] = plain_field(keys.items[i], column.array);
        int index = signature_index(signature, keys.items[i]);
        columns[index] = column;
        if (!column_fit(&columns[index], &signature->fields[index], false, "an earlier split has",
                        error))
            return false;
    }
    return true;
}

static bool looks_channels_last(Shape row) {
    return row.rank == 3 && row.dims[0] > MOST_CHANNELS && row.dims[2] <= MOST_CHANNELS;
}

static bool describe_input(const Instance *instance, Column *column, SampleField *field,
                           Error *error) {
    ImageLayout layout = ((const Arrays *)instance->self)->image_layout;
    *field = plain_field("input", column->array);
    Shape row = field->shape;
    bool could_be_image = column->array.dtype == DTYPE_U8 && (row.rank == 2 || row.rank == 3);
    if (layout == LAYOUT_AUTO && !could_be_image && looks_channels_last(row))
        log_warning("%s: each %s looks like [height, width, channels], but only uint8 images are "
                    "transposed; "
                    "save these as [N, C, H, W], or set image_layout=none to keep them",
                    column->place, shape_text(row).text);
    if (layout == LAYOUT_NONE || (layout == LAYOUT_AUTO && !could_be_image)) return true;
    if (!could_be_image)
        return instance_fail(instance, "image_layout", error,
                             "is for uint8 images, but %s is %s %s", column->place,
                             dtype_name(column->array.dtype), shape_text(column->array.shape).text);
    if (layout == LAYOUT_AUTO && looks_channels_last(row)) {
        column->channels_last = true;
        log_info("%s: reading each %s as an image of [height, width, channels]", column->place,
                 shape_text(row).text);
    }
    *field = (SampleField){"input", DTYPE_U8, column_image_shape(column), .is_image = true};
    return true;
}

static bool describe(Dataset *dataset, Column *columns, Error *error) {
    const Instance *instance = dataset->instance;
    const Arrays *arrays = instance->self;
    SampleField *input = &dataset->signature.fields[INPUT];
    SampleField *target = &dataset->signature.fields[TARGET];
    bool has_target = columns[TARGET].place != NULL;
    dataset->signature.count = 1 + has_target;
    if (has_target) *target = plain_field("target", columns[TARGET].array);
    if (arrays->class_names.count && !has_target)
        return instance_fail(instance, "class_names", error, "the data has no targets to name");
    target->class_names = arrays->class_names;
    return describe_input(instance, &columns[INPUT], input, error) &&
           normalization_apply(dataset->arena, instance, &arrays->normalization, 0, 1, input,
                               error);
}

// Holds a later split to the signature, which came from the split `first`.
static bool fit(Dataset *dataset, Column *columns, SplitId id, SplitId first, Error *error) {
    Signature *signature = &dataset->signature;
    bool has_target = columns[TARGET].place != NULL;
    if (has_target != (signature_find(signature, "target") != NULL))
        return fail(error, ERROR_DATA, "the %s split (%s) has %s, but the %s split has %s",
                    split_names[id], columns[INPUT].place, has_target ? "targets" : "no targets",
                    split_names[first], has_target ? "none" : "them");
    const char *owner = str_format(dataset->arena, "the %s split has", split_names[first]);
    for (int i = 0; i <= has_target; i++)
        if (!column_fit(&columns[i], &signature->fields[i], false, owner, error)) return false;
    return true;
}

static bool open_arrays(Dataset *dataset, Error *error) {
    const Arrays *arrays = dataset->instance->self;
    SplitId first = SPLIT_COUNT;
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        if (value_is_null(arrays->splits[id])) continue;
        Column *columns = NEW_ARRAY(dataset->arena, Column, MAX_SAMPLE_FIELDS);
        if (!read_columns(dataset, arrays->splits[id], columns, error)) return false;
        columns[INPUT].channels_last =
            arrays->image_layout == LAYOUT_HWC && columns[INPUT].array.shape.rank == 4;
        if (first == SPLIT_COUNT) first = id;
        if (!(id == first ? describe(dataset, columns, error)
                          : fit(dataset, columns, id, first, error)) ||
            !add_further(dataset, id, id == first, columns, error))
            return false;
        dataset->splits[id] = array_split_new(dataset->arena, &dataset->signature, columns, error);
        if (!dataset->splits[id]) return false;
    }
    return true;
}

const DatasetType arrays_dataset = {
    COMPONENT("arrays", Arrays, fields, "rows of arrays in npz, npy or safetensors files",
              .check = check),
    .open = open_arrays,
};
