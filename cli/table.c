// Lays JSON values out as text.
#include "cli/table.h"

#include <math.h>
#include <stdio.h>

ShortText count_text(int64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%lld", (long long)count), used = 0;
    ShortText result = {0};
    for (int i = 0; i < length; i++) {
        if (i && digits[i - 1] != '-' && (length - i) % 3 == 0) result.text[used++] = ',';
        result.text[used++] = digits[i];
    }
    return result;
}

static const char *cell_text(Arena *arena, const json_t *value) {
    if (json_is_string(value)) return json_string_value(value);
    if (json_is_integer(value)) return str_copy(arena, count_text(json_integer_value(value)).text);
    if (json_is_real(value)) {
        double number = json_real_value(value), size = fabs(number);
        return str_format(arena, size >= 0.01 && size < 1e9 ? "%.4f" : "%.4g", number);
    }
    if (json_is_boolean(value)) return json_is_true(value) ? "yes" : "no";
    if (!json_is_array(value)) return "-";
    StringList items = {0};
    for (size_t i = 0; i < json_array_size(value); i++)
        PUSH(arena, &items, json_line(arena, json_array_get(value, i)));
    return str_format(arena, "[%s]", str_join(arena, items, ", "));
}

// In characters.
static int text_width(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xC0) != 0x80;
    return width;
}

void print_json(Arena *arena, const json_t *value) {
    const char *text = json_indented(arena, value);
    printf("%s%s", text, str_ends_with(text, "\n") ? "" : "\n");
}

json_t *json_from_value(const Value *value) {
    if (value_is_null(value)) return json_null();
    if (value->type == VALUE_BOOL) return json_boolean(value->boolean);
    if (value->type == VALUE_INT) return json_integer(value->integer);
    if (value->type == VALUE_FLOAT && isfinite(value->number)) return json_real(value->number);
    if (!value_is_container(value)) return json_from_text(value->text);
    json_t *json = value->type == VALUE_MAP ? json_object() : json_array();
    for (int i = 0; i < value->children.count; i++) {
        const Value *child = value->children.items[i];
        if (value->type == VALUE_MAP)
            json_object_set_new(json, child->key, json_from_value(child));
        else
            json_array_append_new(json, json_from_value(child));
    }
    return json;
}

typedef struct {
    const char *key;
    int width;
    bool is_numeric;
} Column;

static void print_cell(Column column, const char *text, bool last) {
    int padding = column.width - text_width(text);
    if (column.is_numeric)
        printf("%*s%s%s", padding, "", text, last ? "\n" : "  ");
    else
        printf("%s%*s%s", text, last ? 0 : padding, "", last ? "\n" : "  ");
}

void print_table(Arena *arena, const json_t *rows) {
    print_figures(arena, rows, 0, 0);
}

void print_figures(Arena *arena, const json_t *rows, int first, int count) {
    LIST(Column) columns = {0};
    const char *key;
    json_t *value;
    json_object_foreach(json_array_get(rows, 0), key, value) {
        bool is_figure = columns.count >= first && columns.count < first + count;
        Column column = {key, text_width(key), is_figure || json_is_number(value)};
        for (size_t i = 0; i < json_array_size(rows); i++) {
            const char *text = cell_text(arena, json_object_get(json_array_get(rows, i), key));
            column.width = (int)max_i64(column.width, text_width(text));
        }
        PUSH(arena, &columns, column);
    }
    for (int c = 0; c < columns.count; c++)
        print_cell(columns.items[c], columns.items[c].key, c == columns.count - 1);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        for (int c = 0; c < columns.count; c++) {
            value = json_object_get(json_array_get(rows, i), columns.items[c].key);
            print_cell(columns.items[c], cell_text(arena, value), c == columns.count - 1);
        }
    }
}

void print_pairs(Arena *arena, const json_t *object) {
    Column names = {0};
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value) {
        names.width = (int)max_i64(names.width, text_width(key));
    }
    json_object_foreach((json_t *)object, key, value) {
        print_cell(names, key, false);
        puts(cell_text(arena, value));
    }
}
