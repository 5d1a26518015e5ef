// Looks up, compares, saves and reads signatures.
#include "core/data/signature.h"

#include "core/data/series/layout.h"
#include "core/formats/table/encoding.h"

#include <stdio.h>

enum { SIGNATURE_VERSION = 1 };

int signature_index(const Signature *signature, const char *name) {
    for (int i = 0; i < signature->count; i++)
        if (str_equal(signature->fields[i].name, name)) return i;
    return -1;
}

const SampleField *signature_find(const Signature *signature, const char *name) {
    int index = signature_index(signature, name);
    return index < 0 ? NULL : &signature->fields[index];
}

int64_t sample_field_bytes(const SampleField *field) {
    return array_bytes((Array){field->dtype, field->shape});
}

ShortText sample_field_text(const SampleField *field) {
    ShortText result;
    snprintf(result.text, sizeof result.text, "%.10s %.80s", dtype_name(field->dtype),
             shape_text(field->shape).text);
    return result;
}

typedef struct {
    double low, high;
} Bounds;

static Bounds bounds_at(const SampleField *field, int64_t index) {
    if (field->is_text) return (Bounds){0, UINT8_MAX};
    if (!field->low) return (Bounds){-INFINITY, INFINITY};
    index %= shape_count(field->shape);
    return (Bounds){field->low[index], field->high[index]};
}

int64_t sample_field_misfit(const SampleField *field, Array batch) {
    for (int64_t i = 0, count = field->dtype == DTYPE_U8 ? 0 : shape_count(batch.shape); i < count;
         i++) {
        float value = (float)array_get(batch, i);
        Bounds bounds = bounds_at(field, i);
        if (!isfinite(value) || value < (float)bounds.low || value > (float)bounds.high) return i;
    }
    return -1;
}

ShortText sample_field_misfit_text(const SampleField *field, Array batch, int64_t index) {
    ShortText result;
    double value = array_get(batch, index);
    Bounds bounds = bounds_at(field, index);
    if (isfinite((float)value))
        snprintf(result.text, sizeof result.text, "%g, outside the range from %g to %g", value,
                 bounds.low, bounds.high);
    else
        snprintf(result.text, sizeof result.text, "%g, which is not finite in float32", value);
    return result;
}

static json_t *field_to_json(const SampleField *field) {
    json_t *json = json_pack("{s:o, s:s, s:o, s:b}", "name", json_from_text(field->name), "dtype",
                             dtype_name(field->dtype), "shape", json_from_shape(field->shape),
                             "image", field->is_image);
    Normalization normalization = field->normalization;
    if (normalization.channels)
        json_object_set_new(
            json, "normalization",
            json_pack("{s:f, s:o, s:o}", "scale", normalization.scale, "mean",
                      json_from_numbers(normalization.mean, normalization.channels), "std",
                      json_from_numbers(normalization.std, normalization.channels)));
    if (normalization.along_last)
        json_object_set_new(json_object_get(json, "normalization"), "axis", json_integer(-1));
    if (field->series) json_object_set_new(json, "series", series_layout_to_json(field->series));
    if (field->framing) json_object_set_new(json, "framing", framing_to_json(field->framing));
    if (field->columns) json_object_set_new(json, "columns", encodings_to_json(field->columns));
    if (field->is_text) json_object_set_new(json, "text", json_true());
    if (field->low) {
        int count = (int)shape_count(field->shape);
        json_object_set_new(json, "low", json_from_numbers(field->low, count));
        json_object_set_new(json, "high", json_from_numbers(field->high, count));
    }
    if (field->num_classes)
        json_object_set_new(json, "num_classes", json_integer(field->num_classes));
    if (field->class_names.count)
        json_object_set_new(json, "class_names", json_from_strings(field->class_names));
    json_t *colors = field->class_colors.count ? json_array() : NULL;
    for (int i = 0; i < field->class_colors.count; i++)
        json_array_append_new(colors, json_integer(field->class_colors.items[i]));
    if (colors) json_object_set_new(json, "class_colors", colors);
    return json;
}

json_t *signature_to_json(const Signature *signature) {
    json_t *fields = json_array();
    for (int i = 0; i < signature->count; i++)
        json_array_append_new(fields, field_to_json(&signature->fields[i]));
    return json_pack("{s:i, s:o}", "format_version", SIGNATURE_VERSION, "fields", fields);
}

// NULL unless the array holds `count` numbers.
static const double *reals_from_json(Arena *arena, const json_t *array, int count) {
    if (json_array_size(array) != (size_t)count) return NULL;
    double *values = NEW_ARRAY(arena, double, count);
    for (int i = 0; i < count; i++) {
        const json_t *value = json_array_get(array, (size_t)i);
        if (!json_is_number(value)) return NULL;
        values[i] = json_number_value(value);
    }
    return values;
}

// null stands for `infinity`. NULL unless there is a bound for each of the field's elements.
static const double *bounds_from_json(Arena *arena, const json_t *array, const SampleField *field,
                                      double infinity) {
    size_t count = json_array_size(array);
    if ((int64_t)count != shape_count(field->shape)) return NULL;
    double *values = NEW_ARRAY(arena, double, count);
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_array_get(array, i);
        values[i] = json_is_number(value) ? json_number_value(value) : infinity;
    }
    return values;
}

static bool take_bounds(Arena *arena, const json_t *json, SampleField *field) {
    field->low = bounds_from_json(arena, json_object_get(json, "low"), field, -INFINITY);
    field->high = bounds_from_json(arena, json_object_get(json, "high"), field, INFINITY);
    bool valid = field->low && field->high;
    for (int64_t i = 0; valid && i < shape_count(field->shape); i++)
        valid = field->low[i] <= field->high[i] &&
                (field->dtype == DTYPE_F32 ||
                 (fabs(field->low[i]) < 0x1p24 && fabs(field->high[i]) < 0x1p24));
    return valid;
}

static bool normalization_from_json(Arena *arena, json_t *json, SampleField *field) {
    double scale;
    json_t *mean, *std;
    if (json_unpack(json, "{s:F, s:o, s:o}", "scale", &scale, "mean", &mean, "std", &std) != 0)
        return false;
    int channels = (int)json_array_size(mean);
    field->normalization = (Normalization){channels, scale, reals_from_json(arena, mean, channels),
                                           reals_from_json(arena, std, channels),
                                           json_integer_value(json_object_get(json, "axis")) == -1};
    int axis = field->normalization.along_last ? field->shape.rank - 1 : 0;
    return field->normalization.mean && field->normalization.std &&
           (channels == 1 ||
            (channels && field->shape.rank && channels == field->shape.dims[axis]));
}

static bool dtype_from_name(const char *name, DType *dtype) {
    static const DType delivered[] = {DTYPE_F32, DTYPE_I32, DTYPE_U8};
    for (int i = 0; i < COUNT_OF(delivered); i++) {
        *dtype = delivered[i];
        if (str_equal(dtype_name(*dtype), name)) return true;
    }
    return false;
}

static bool take_framing(Arena *arena, const json_t *json, SampleField *field) {
    Framing *framing = NEW(arena, Framing);
    if (!framing_from_json(json, framing) || !framing->count || !field->is_image) return false;
    FrameStep last = framing->steps[framing->count - 1];
    field->framing = framing;
    return last.type != FRAME_COVER && last.size[0] == field->shape.dims[1] &&
           last.size[1] == field->shape.dims[2];
}

// The input has their stretches. A target has its one column of classes, or a number for each.
static bool take_columns(Arena *arena, const json_t *json, SampleField *field) {
    const ColumnEncodings *columns = field->columns = encodings_from_json(arena, json);
    if (!columns) return false;
    if (field->dtype == DTYPE_I32)
        return str_equal(field->name, "target") && !field->shape.rank && columns->count == 1 &&
               columns->items->type == COLUMN_TEXT;
    bool is_input = str_equal(field->name, "input");
    for (int i = 0; i < columns->count && !is_input; i++)
        if (columns->items[i].type != COLUMN_NUMBER) return false;
    return field->dtype == DTYPE_F32 &&
           shape_equal(field->shape, SHAPE(is_input ? encodings_width(columns) : columns->count));
}

// A table gives its features and then any targets, and nothing else.
static bool has_whole_table(const Signature *signature) {
    const SampleField *fields = signature->fields;
    return !fields[0].columns ||
           (str_equal(fields[0].name, "input") &&
            (signature->count == 1 ||
             (signature->count == 2 && fields[1].columns && str_equal(fields[1].name, "target"))));
}

// A window is followed by the steps of its targets, and by nothing else.
static bool has_whole_series(const Signature *signature) {
    const SampleField *fields = signature->fields;
    for (int i = 0; i < 2 && fields->series; i++)
        if (signature->count != 2 || fields[i].dtype != DTYPE_F32 ||
            !shape_equal(fields[i].shape, series_shape(fields->series, fields[i].shape.dims[0], i)))
            return false;
    return true;
}

static bool field_from_json(Arena *arena, json_t *json, SampleField *field) {
    const char *name, *dtype;
    json_t *shape, *normalization = NULL, *names = NULL;
    json_int_t num_classes = 0;
    int is_image;
    if (json_unpack(json, "{s:s, s:s, s:o, s:b, s?o, s?I, s?o}", "name", &name, "dtype", &dtype,
                    "shape", &shape, "image", &is_image, "normalization", &normalization,
                    "num_classes", &num_classes, "class_names", &names) != 0)
        return false;
    *field = (SampleField){str_copy(arena, name), .is_image = is_image, .num_classes = num_classes};
    if (!dtype_from_name(dtype, &field->dtype) || !json_to_shape(shape, &field->shape) ||
        (normalization && !normalization_from_json(arena, normalization, field)) ||
        (json_object_get(json, "low") && !take_bounds(arena, json, field)) ||
        (json_object_get(json, "framing") &&
         !take_framing(arena, json_object_get(json, "framing"), field)) ||
        (json_object_get(json, "columns") &&
         !take_columns(arena, json_object_get(json, "columns"), field)) ||
        (json_object_get(json, "series") &&
         !(field->series = series_layout_from_json(arena, json_object_get(json, "series")))) ||
        (names && !json_to_strings(arena, names, &field->class_names)))
        return false;
    field->is_text = json_is_true(json_object_get(json, "text"));
    const json_t *colors = json_object_get(json, "class_colors");
    for (size_t i = 0; i < json_array_size(colors); i++)
        PUSH(arena, &field->class_colors, json_integer_value(json_array_get(colors, i)) & 0xffffff);
    int64_t bytes = sample_field_bytes(field);
    return field->shape.rank < MAX_RANK && bytes > 0 && bytes < INT64_MAX && num_classes >= 0 &&
           (!names || field->class_names.count == num_classes) &&
           (!is_image || (field->dtype == DTYPE_U8 && field->shape.rank == 3 && normalization));
}

Signature *signature_from_json(Arena *arena, const json_t *json, const char *name, Error *error) {
    json_int_t version = json_integer_value(json_object_get(json, "format_version"));
    if (version > SIGNATURE_VERSION) {
        fail(error, ERROR_DATA, "%s: the input signature has version %lld, and this kiln reads %d",
             name, (long long)version, SIGNATURE_VERSION);
        error_hint(error, "use a newer kiln");
        return NULL;
    }
    const json_t *fields = json_object_get(json, "fields");
    bool valid = version > 0 && json_array_size(fields) <= MAX_SAMPLE_FIELDS;
    Signature *signature = NEW(arena, Signature);
    for (size_t i = 0; valid && i < json_array_size(fields); i++)
        valid = field_from_json(arena, json_array_get(fields, i),
                                &signature->fields[signature->count++]);
    if (valid && signature->count && has_whole_table(signature) && has_whole_series(signature) &&
        str_starts_with(signature->fields[0].name, "input"))
        return signature;
    fail(error, ERROR_DATA, "%s: the input signature is damaged", name);
    return NULL;
}

static bool check_class_names(StringList trained, StringList given, const char *name,
                              Error *error) {
    for (int i = 0; i < trained.count && i < given.count; i++)
        if (!str_equal(trained.items[i], given.items[i]))
            return fail(error, ERROR_DATA,
                        "%s: class %d is \"%s\", but the model knows it as \"%s\"", name, i,
                        given.items[i], trained.items[i]);
    return !trained.count || given.count <= trained.count ||
           fail(error, ERROR_DATA, "%s: the model does not know the class \"%s\"", name,
                given.items[trained.count]);
}

bool signature_accepts(const Signature *trained, const Signature *given, bool any_size,
                       const char *name, Error *error) {
    for (int i = 0; i < given->count; i++) {
        const SampleField *have = &given->fields[i], *want = signature_find(trained, have->name);
        if (!want) continue;
        bool fits =
            any_size ? have->shape.rank == want->shape.rank : shape_equal(have->shape, want->shape);
        if (!fits || have->dtype != want->dtype)
            return fail(error, ERROR_DATA, "%s: each %s is %s, but the model was trained on %s",
                        name, have->name, sample_field_text(have).text,
                        sample_field_text(want).text);
        if (!check_class_names(want->class_names, have->class_names, name, error)) return false;
    }
    return true;
}
