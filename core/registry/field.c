// Checks a config value against a plain field, and stores it in the field's member.
#include "core/base/file.h"
#include "core/base/url.h"
#include "core/config/scalar.h"
#include "core/registry/table.h"

#include <float.h>
#include <limits.h>

typedef struct {
    Arena *arena;
    const Field *field;
    const char *path;
    Error *error;
} Place;

static bool fail_type(Place place, const Value *value, const char *expected) {
    const Field *field = place.field;
    fail_at(place.error, value->origin, "%s: expected %s%s%s, but got %s", place.path, expected,
            field_takes_auto(field) ? " or auto" : "", field_takes_null(field) ? " or null" : "",
            value_describe(value).text);
    if (value->type != VALUE_STRING || !*value->text) return false;
    // An override, which has no lines, reads fewer words as bools and numbers than a file does.
    ValueType bare = (value->origin.line ? scalar_type : scalar_word_type)(value->text);
    if (bare != VALUE_STRING) return error_hint(place.error, "write it without quotes");
    if (field->type == FIELD_TYPE_BOOL && scalar_type(value->text) == VALUE_BOOL)
        error_hint(place.error, "on the command line, write true or false");
    return false;
}

static bool check_range(Place place, const Value *value) {
    const Field *field = place.field;
    double number = value->number;
    if (number < field->min || number > field->max || number <= field->above ||
        number >= field->below)
        return fail_at(place.error, value->origin, "%s: must be %s, but is %s", place.path,
                       field_range(place.arena, field), value->text);
    return true;
}

// 1e5 counts as an integer.
static bool read_int(Place place, const Value *value, int64_t *result) {
    bool whole = value->type == VALUE_FLOAT && value->number == floor(value->number) &&
                 fabs(value->number) <= 0x1p53;
    if (value->type != VALUE_INT && !whole) return fail_type(place, value, "an integer");
    *result = whole ? (int64_t)value->number : value->integer;
    return check_range(place, value);
}

static bool read_float(Place place, const Value *value, double *result) {
    if (!value_is_number(value)) return fail_type(place, value, "a number");
    double number = *result = value->number;
    if (!isfinite(number) && number != place.field->max && number != place.field->min)
        return fail_type(place, value, "a finite number");
    return check_range(place, value);
}

static int word_index(const Field *field, const Value *value) {
    for (int i = 0; field->words && value->text && field->words[i]; i++)
        if (str_equal(field->words[i], value->text)) return i;
    return -1;
}

static bool fail_choice(Place place, const Value *value) {
    StringList words = field_words(place.arena, place.field);
    fail_type(place, value,
              str_format(place.arena, "one of %s", str_join(place.arena, words, ", ")));
    return value->text && hint_nearest(place.error, value->text, words);
}

static bool check_scheme(Place place, const Value *value) {
    for (int i = 0; i < value->children.count; i++)
        if (!check_scheme(place, value->children.items[i])) return false;
    int length = value->text ? (int)url_other_scheme_length(value->text) : 0;
    if (!length || str_starts_with(value->text, "hf://")) return true;
    fail_at(place.error, value->origin, "%s: kiln cannot reach %.*s://", place.path, length,
            value->text);
    return error_hint(place.error, "write a path, or a URL that starts with https://, s3:// or "
                                   "sftp://; AWS_ENDPOINT_URL names other object stores");
}

static bool read_string(Place place, const Value *value, const char **result) {
    if (value_is_null(value) || value_is_container(value)) return fail_type(place, value, "text");
    if (place.field->words && word_index(place.field, value) < 0) return fail_choice(place, value);
    *result = value->text;
    if (place.field->type == FIELD_TYPE_PATH) {
        if (!check_scheme(place, value)) return false;
        *result = path_expand(place.arena, value->text);
    }
    if (!place.field->is_local || !is_url(value->text)) return true;
    fail_at(place.error, value->origin, "%s: takes a local path, not a URL", place.path);
    return str_ends_with(place.path, "_dir") &&
           error_hint(place.error, "remote_backup.destination=URL copies a run to a server");
}

static bool read_pair(Place place, const Value *value, IntPair *pair) {
    int word = word_index(place.field, value);
    if (word >= 0) {
        pair->word = place.field->words[word];
        return true;
    }
    if (value_is_number(value))
        return read_int(place, value, &pair->height) && read_int(place, value, &pair->width);
    if (value->type == VALUE_LIST && value->children.count == 2)
        return read_int(place, value->children.items[0], &pair->height) &&
               read_int(place, value->children.items[1], &pair->width);
    StringList forms = field_words(place.arena, place.field);
    PUSH(place.arena, &forms, "an integer or a list of two");
    return fail_type(place, value, str_join(place.arena, forms, ", "));
}

static bool read_item(Place place, const Value *item, void *member) {
    if (place.field->type == FIELD_TYPE_INTS) {
        IntList *list = member;
        PUSH(place.arena, list, 0);
        return read_int(place, item, &list->items[list->count - 1]);
    }
    if (place.field->type == FIELD_TYPE_FLOATS) {
        FloatList *list = member;
        PUSH(place.arena, list, 0);
        return read_float(place, item, &list->items[list->count - 1]);
    }
    StringList *list = member;
    PUSH(place.arena, list, NULL);
    return read_string(place, item, &list->items[list->count - 1]);
}

static bool read_list(Place place, const Value *value, void *member) {
    if (value->type == VALUE_NULL && field_null_is_empty(place.field)) return true;
    if (value->type == VALUE_MAP || value->type == VALUE_NULL)
        return fail_type(place, value, "a list");
    int count = value->type == VALUE_LIST ? value->children.count : 1;
    if (place.field->length && count != place.field->length)
        return fail_at(place.error, value->origin, "%s: expected %d values, but got %d", place.path,
                       place.field->length, count);
    if (value->type != VALUE_LIST) return read_item(place, value, member);
    for (int i = 0; i < count; i++) {
        Place item = place;
        item.path = str_format(place.arena, "%s.%d", place.path, i);
        if (!read_item(item, value->children.items[i], member)) return false;
    }
    return true;
}

static void put_int(const Field *field, void *member, int64_t integer) {
    if (field->size == sizeof(bool)) {
        *(bool *)member = integer != 0;
    } else if (field->size == sizeof(int)) {
        *(int *)member = (int)integer;
    } else {
        *(int64_t *)member = integer;
    }
}

static void put_float(const Field *field, void *member, double number) {
    if (field->size == sizeof(float)) {
        *(float *)member = (float)number;
    } else {
        *(double *)member = number;
    }
}

static void put_unset(const Field *field, void *member) {
    switch (field->type) {
    case FIELD_TYPE_BOOL:
    case FIELD_TYPE_INT:
    case FIELD_TYPE_CHOICE: put_int(field, member, (int64_t)field->unset); break;
    case FIELD_TYPE_FLOAT: put_float(field, member, field->unset); break;
    case FIELD_TYPE_PAIR:
        *(IntPair *)member = (IntPair){(int64_t)field->unset, (int64_t)field->unset};
        break;
    default: break;
    }
}

static bool store_number(Place place, const Value *value, void *member) {
    const Field *field = place.field;
    int64_t integer = 0;
    double number = 0;
    bool is_int = field->type == FIELD_TYPE_INT;
    if (is_int ? !read_int(place, value, &integer) : !read_float(place, value, &number))
        return false;
    double largest = field->size == sizeof(double) ? DBL_MAX : is_int ? (double)INT_MAX : FLT_MAX;
    if (isfinite(value->number) && fabs(value->number) > largest)
        return fail_at(place.error, value->origin, "%s: %s is too large; the limit is %.10g",
                       place.path, value->text, largest);
    if (is_int) {
        put_int(field, member, integer);
    } else {
        put_float(field, member, number);
    }
    return true;
}

bool field_store(Arena *arena, const Field *field, const Value *value, const char *path,
                 void *member, Error *error) {
    Place place = {arena, field, path, error};
    int word = word_index(field, value);
    if ((value->type == VALUE_NULL && field_takes_null(field)) ||
        (value_is_text(value, "auto") && field_takes_auto(field) && word < 0)) {
        put_unset(field, member);
        return true;
    }
    switch (field->type) {
    case FIELD_TYPE_BOOL:
        put_int(field, member, value->boolean);
        return value->type == VALUE_BOOL || fail_type(place, value, "true or false");
    case FIELD_TYPE_CHOICE:
        put_int(field, member, word);
        return word >= 0 || fail_choice(place, value);
    case FIELD_TYPE_INT:
    case FIELD_TYPE_FLOAT: return store_number(place, value, member);
    case FIELD_TYPE_STRING:
    case FIELD_TYPE_PATH: return read_string(place, value, member);
    case FIELD_TYPE_PAIR: return read_pair(place, value, member);
    case FIELD_TYPE_VALUE:
        *(const Value **)member = field->holds_paths ? value_copy(arena, value) : value;
        return !field->holds_paths || check_scheme(place, value);
    default: return read_list(place, value, member);
    }
}
