// Lays JSON values out as text.
#include "cli/display/table.h"

#include "cli/display/terminal.h"

#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { NARROWEST_COLUMN = 24 }; // of those that are cut to fit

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

ShortText figure_text(double number) {
    ShortText result;
    double size = fabs(number);
    snprintf(result.text, sizeof result.text, size >= 0.01 && size < 1e9 ? "%.4f" : "%.4g", number);
    return result;
}

ShortText span_text(double seconds) {
    ShortText result;
    char *text = result.text;
    long long whole = (long long)fmin(fmax(seconds, 0) + 0.5, 1e12), hours = whole / 3600;
    if (whole < 60)
        snprintf(text, sizeof result.text, "%.*fs", seconds < 9.95, fmax(seconds, 0));
    else if (!hours)
        snprintf(text, sizeof result.text, "%lldm%02llds", whole / 60, whole % 60);
    else if (hours < 48)
        snprintf(text, sizeof result.text, "%lldh%02lldm", hours, whole / 60 % 60);
    else
        snprintf(text, sizeof result.text, "%lldd%02lldh", hours / 24, hours % 24);
    return result;
}

const char *value_text(Arena *arena, const json_t *value) {
    if (json_is_string(value)) return json_string_value(value);
    return value ? json_line(arena, value) : "null";
}

bool is_detail_key(const char *key) {
    static const char *const prefixes[] = {"weights/", "gradients/", "updates/", "tensors/",
                                           "trend/"};
    for (int i = 0; i < COUNT_OF(prefixes); i++)
        if (str_starts_with(key, prefixes[i])) return true;
    return str_ends_with(key, "/grad_norm");
}

int stdout_width(void) {
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

static const char *cell_text(Arena *arena, const json_t *value) {
    if (json_is_string(value)) return terminal_safe(arena, json_string_value(value), "");
    if (json_is_integer(value)) return str_copy(arena, count_text(json_integer_value(value)).text);
    if (json_is_real(value)) return str_copy(arena, figure_text(json_real_value(value)).text);
    if (json_is_boolean(value)) return json_is_true(value) ? "yes" : "no";
    if (!json_is_array(value)) return "-";
    StringList items = {0};
    for (size_t i = 0; i < json_array_size(value); i++)
        PUSH(arena, &items, json_line(arena, json_array_get(value, i)));
    return terminal_safe(arena, str_format(arena, "[%s]", str_join(arena, items, ", ")), "");
}

// In characters.
static int text_width(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xC0) != 0x80;
    return width;
}

// JSON lets the control characters from U+0080 on stand as they are, and some terminals obey them.
void print_json(Arena *arena, const json_t *value) {
    const char *text = json_indented(arena, value);
    for (const char *c = text; *c; c++)
        if (is_high_control(c))
            printf("\\u%04X", (unsigned char)*++c);
        else
            putchar(*c);
    if (!str_ends_with(text, "\n")) putchar('\n');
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

static const char *cut_to(Arena *arena, const char *text, int width) {
    if (text_width(text) <= width) return text;
    const char *end = text;
    for (int kept = 0; (kept += (*end & 0xC0) != 0x80) <= width - 3;)
        end++;
    return str_format(arena, "%.*s...", (int)(end - text), text);
}

// With a `width`, the last column is cut to end there.
static void print_columns(Arena *arena, const json_t *rows, int first, int count, int width) {
    LIST(Column) columns = {0};
    const char *key;
    json_t *value;
    int room = width;
    json_object_foreach(json_array_get(rows, 0), key, value) {
        bool is_figure = columns.count >= first && columns.count < first + count;
        Column column = {key, text_width(key), is_figure || json_is_number(value)};
        for (size_t i = 0; i < json_array_size(rows); i++) {
            const char *text = cell_text(arena, json_object_get(json_array_get(rows, i), key));
            column.width = (int)max_i64(column.width, text_width(text));
        }
        if (columns.count) room -= columns.items[columns.count - 1].width + 2;
        PUSH(arena, &columns, column);
    }
    for (int c = 0; c < columns.count; c++)
        print_cell(columns.items[c], terminal_safe(arena, columns.items[c].key, ""),
                   c == columns.count - 1);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        for (int c = 0; c < columns.count; c++) {
            const char *text =
                cell_text(arena, json_object_get(json_array_get(rows, i), columns.items[c].key));
            bool last = c == columns.count - 1;
            if (last && width) text = cut_to(arena, text, (int)max_i64(room, NARROWEST_COLUMN));
            print_cell(columns.items[c], text, last);
        }
    }
}

void print_table(Arena *arena, const json_t *rows) {
    print_columns(arena, rows, 0, 0, 0);
}

void print_figures(Arena *arena, const json_t *rows, int first, int count) {
    print_columns(arena, rows, first, count, 0);
}

void print_fitted(Arena *arena, const json_t *rows, int first, int count) {
    print_columns(arena, rows, first, count, stdout_width());
}

void print_pairs(Arena *arena, const json_t *object) {
    Column names = {0};
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value) {
        names.width = (int)max_i64(names.width, text_width(key));
    }
    json_object_foreach((json_t *)object, key, value) {
        print_cell(names, terminal_safe(arena, key, ""), false);
        puts(cell_text(arena, value));
    }
}
