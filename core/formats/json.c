// Conversions between jansson's values and kiln's.
#include "core/formats/json.h"

#include "core/base/utf8.h"
#include "core/config/scalar.h"
#include "core/formats/binary.h"

#include <math.h>
#include <stdlib.h>

static void release(void *value) {
    json_decref(value);
}

json_t *json_own(Arena *arena, json_t *value) {
    arena_defer(arena, release, value);
    return value;
}

bool json_check_size(Bytes text, Error *error) {
    enum { SURELY_SMALL = 1 << 18, VALUE_BYTES = 128 };
    if (text.size < SURELY_SMALL) return true;
    int64_t values = 0, depth = 0;
    bool in_string = false;
    for (size_t at = 0; at < text.size && values <= JSON_MOST_VALUES; at++) {
        uint8_t sign = text.data[at];
        in_string ^= sign == '"';
        at += sign == '\\';
        if (in_string) continue;
        depth += (sign == '[' || sign == '{') - (sign == ']' || sign == '}');
        values += sign == '[' || sign == '{' || sign == ',';
        if (values && depth <= 0) break;
    }
    return values <= JSON_MOST_VALUES
               ? content_fits((uint64_t)values * VALUE_BYTES, error)
               : fail(error, ERROR_DATA, "its JSON has more than %d values", JSON_MOST_VALUES);
}

// Returns a new reference.
static json_t *restore_integers(json_t *value) {
    double number = json_real_value(value);
    if (json_is_real(value) && number == floor(number) && fabs(number) < 0x1p53)
        return json_integer((json_int_t)number);
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(value, i, restore_integers(json_array_get(value, i)));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        json_object_iter_set_new(value, at, restore_integers(json_object_iter_value(at)));
    return json_incref(value);
}

// Python writes integers of any size, and jansson takes those only if it reads all as reals.
json_t *json_parse(Arena *arena, Bytes bytes, const char *name, Error *error) {
    if (!json_check_size(bytes, error)) {
        error_context(error, "%s", name);
        return NULL;
    }
    json_error_t problem;
    json_t *value =
        json_loadb((const char *)bytes.data, bytes.size, JSON_REJECT_DUPLICATES, &problem);
    if (!value && json_error_code(&problem) == json_error_numeric_overflow)
        value = restore_integers(json_own(
            arena, json_loadb((const char *)bytes.data, bytes.size,
                              JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &problem)));
    if (!value)
        fail(error, ERROR_DATA, "%s: bad JSON on line %d: %s", name, problem.line, problem.text);
    return json_own(arena, value);
}

json_t *json_read_file(Arena *arena, const char *path, Error *error) {
    Bytes bytes;
    return file_read(arena, path, &bytes, error) ? json_parse(arena, bytes, path, error) : NULL;
}

typedef struct {
    Text text;
    bool in_string;
} Dump;

// jansson hands over each number and each string's quotes by themselves. It writes reals with 17
// digits, as in 0.10000000000000001, so they are written again with as few as are exact.
static int append(const char *bytes, size_t size, void *context) {
    Dump *dump = context;
    char number[32] = "";
    if (size == 1 && bytes[0] == '"') dump->in_string = !dump->in_string;
    if (!dump->in_string && size < sizeof number) memcpy(number, bytes, size);
    if (strchr(number, '.'))
        text_append(&dump->text, float_text(strtod(number, NULL)).text);
    else
        text_append_n(&dump->text, bytes, size);
    return 0;
}

static char *dump(Arena *arena, const json_t *value, size_t flags) {
    Dump output = {.text.arena = arena};
    text_append(&output.text, "");
    json_dump_callback(value, append, &output, flags | JSON_ENCODE_ANY);
    return output.text.data;
}

char *json_line(Arena *arena, const json_t *value) {
    return dump(arena, value, JSON_COMPACT);
}

char *json_indented(Arena *arena, const json_t *value) {
    return dump(arena, value, JSON_INDENT(2));
}

bool json_write_file(const char *path, const json_t *value, Error *error) {
    Arena *arena = arena_new();
    const char *text = str_format(arena, "%s\n", json_indented(arena, value));
    bool written = file_write(path, text, strlen(text), error);
    arena_free(arena);
    return written;
}

json_t *json_from_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_from_numbers(const double *values, int count) {
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(array, json_from_number(values[i]));
    return array;
}

json_t *json_from_text(const char *text) {
    if (!text) return json_null();
    json_t *value = json_string(text);
    if (value) return value;
    Text mended = {.arena = arena_new()};
    text_append_mended(&mended, bytes_of_text(text));
    value = json_string(text_string(&mended));
    arena_free(mended.arena);
    return value;
}

json_t *json_from_strings(StringList strings) {
    json_t *array = json_array();
    for (int i = 0; i < strings.count; i++)
        json_array_append_new(array, json_from_text(strings.items[i]));
    return array;
}

json_t *json_from_shape(Shape shape) {
    json_t *array = json_array();
    for (int axis = 0; axis < shape.rank; axis++)
        json_array_append_new(array, json_integer(shape.dims[axis]));
    return array;
}

bool json_to_strings(Arena *arena, const json_t *value, StringList *strings) {
    *strings = (StringList){0};
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *text = json_string_value(json_array_get(value, i));
        if (!text) return false;
        PUSH(arena, strings, str_copy(arena, text));
    }
    return json_is_array(value);
}

bool json_to_shape(const json_t *value, Shape *shape) {
    if (!json_is_array(value) || json_array_size(value) > MAX_RANK) return false;
    *shape = (Shape){(int)json_array_size(value)};
    for (int axis = 0; axis < shape->rank; axis++) {
        const json_t *size = json_array_get(value, (size_t)axis);
        if (!json_is_integer(size) || json_integer_value(size) < 0) return false;
        shape->dims[axis] = json_integer_value(size);
    }
    return true;
}
