// Measures, saves and reads the encodings of columns.
#include "core/formats/table/encoding.h"

const char *encoding_type_name(ColumnType type) {
    return type == COLUMN_NUMBER ? "number" : type == COLUMN_DATE ? "date" : "category";
}

int64_t encoding_width(const ColumnEncoding *encoding) {
    return encoding->marks_missing + (encoding->type == COLUMN_TEXT
                                          ? encoding->categories.count
                                          : 1 + 2 * (int64_t)encoding->periods.count);
}

int64_t encodings_width(const ColumnEncodings *encodings) {
    int64_t width = 0;
    for (int i = 0; i < encodings->count; i++)
        width += encoding_width(&encodings->items[i]);
    return width;
}

json_t *encodings_to_json(const ColumnEncodings *encodings) {
    json_t *list = json_array();
    for (int i = 0; i < encodings->count; i++) {
        const ColumnEncoding *own = &encodings->items[i];
        json_t *json =
            json_pack("{s:o, s:s, s:b}", "name", json_from_text(own->name), "type",
                      encoding_type_name(own->type), "marks_missing", own->marks_missing);
        if (own->type == COLUMN_TEXT) {
            json_object_set_new(json, "categories", json_from_strings(own->categories));
        } else {
            json_object_set_new(json, "mean", json_from_number(own->mean));
            json_object_set_new(json, "std", json_from_number(own->std));
        }
        if (own->type == COLUMN_DATE)
            json_object_set_new(json, "periods",
                                json_from_numbers(own->periods.items, own->periods.count));
        json_array_append_new(list, json);
    }
    return list;
}

static bool encoding_from_json(Arena *arena, json_t *json, ColumnEncoding *encoding) {
    const char *name, *type;
    int marks_missing;
    if (json_unpack(json, "{s:s, s:s, s:b, s?F, s?F}", "name", &name, "type", &type,
                    "marks_missing", &marks_missing, "mean", &encoding->mean, "std",
                    &encoding->std) != 0)
        return false;
    encoding->name = str_copy(arena, name);
    encoding->marks_missing = marks_missing;
    for (ColumnType known = COLUMN_NUMBER; known <= COLUMN_TEXT; known++)
        if (str_equal(type, encoding_type_name(known))) encoding->type = known;
    if (encoding->type == COLUMN_TEXT)
        return json_to_strings(arena, json_object_get(json, "categories"), &encoding->categories) &&
               encoding->categories.count;
    const json_t *periods = encoding->type == COLUMN_DATE ? json_object_get(json, "periods") : NULL;
    for (size_t i = 0; i < json_array_size(periods); i++) {
        double period = json_number_value(json_array_get(periods, i));
        if (period <= 0) return false;
        PUSH(arena, &encoding->periods, period);
    }
    return encoding->type != COLUMN_AUTO && encoding->std > 0;
}

ColumnEncodings *encodings_from_json(Arena *arena, const json_t *json) {
    ColumnEncodings *encodings = NEW(arena, ColumnEncodings);
    for (size_t i = 0; i < json_array_size(json); i++) {
        ColumnEncoding encoding = {0};
        if (!encoding_from_json(arena, json_array_get(json, i), &encoding)) return NULL;
        PUSH(arena, encodings, encoding);
    }
    return encodings->count ? encodings : NULL;
}
