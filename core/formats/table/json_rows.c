// Reads JSON objects as rows, in place: one after another, or in an array. A tree for each row, as
// records.c builds, would take ten times as long, and refuse the NaN that Python writes.
#include "core/base/byte_map.h"
#include "core/base/utf8.h"
#include "core/formats/json.h"
#include "core/formats/table/grid.h"

enum { MOST_NESTING = 32, LONGEST_PREFIX = 1000 };

typedef struct {
    Grid *grid;
    char *at;
    int64_t line;
    ByteMap columns; // by name; a nested object's keys follow its own, after a dot
    Text name;
    int next_column; // most rows have the keys of the last, in the same order
    bool has_flat_value;
} Reader;

static char peek(Reader *reader) {
    for (;; reader->at++) {
        char sign = *reader->at;
        if (sign != ' ' && sign != '\n' && sign != '\r' && sign != '\t') return sign;
        reader->line += sign == '\n';
    }
}

static bool take(Reader *reader, char sign) {
    bool is_next = peek(reader) == sign;
    reader->at += is_next;
    return is_next;
}

static bool refuse(const Reader *reader, const char *due) {
    Bytes rest = {(const uint8_t *)reader->at, (size_t)min_i64(strcspn(reader->at, "\r\n"), 20)};
    fail(reader->grid->error, ERROR_DATA, "%s:%lld: bad JSON: %s is due %s%.*s",
         reader->grid->table->name, (long long)reader->line, due, rest.size ? "at " : "at the end",
         (int)utf8_valid_length(rest), reader->at);
    return error_hint(reader->grid->error, "each line must be one JSON object");
}

// NULL if the line ends first.
static char *closing_quote(char *start, bool *has_escapes) {
    for (char *at = start + 1; *at && *at != '\n'; at++) {
        if (*at == '"') return at;
        if (*at != '\\' || !at[1]) continue;
        *has_escapes = true;
        at++;
    }
    return NULL;
}

static bool read_string(Reader *reader, Bytes *text) {
    bool has_escapes = false;
    char *start = reader->at, *end = *start == '"' ? closing_quote(start, &has_escapes) : NULL;
    if (!end) return refuse(reader, "a text in double quotes");
    *text = (Bytes){(const uint8_t *)start + 1, (size_t)(end - start - 1)};
    if (has_escapes) {
        json_t *plain = json_loadb(start, text->size + 2, JSON_DECODE_ANY, NULL);
        if (!plain) return refuse(reader, "a text with valid escapes");
        text->size = json_string_length(plain);
        memcpy(start + 1, json_string_value(plain), text->size);
        json_decref(plain);
    }
    start[1 + text->size] = '\0';
    reader->at = end + 1;
    return true;
}

// A list stays the text that it is.
static bool read_list(Reader *reader, TableCell *cell) {
    const char *start = reader->at;
    for (int64_t depth = 0; peek(reader); reader->at++) {
        char sign = *reader->at;
        char *end = sign == '"' ? closing_quote(reader->at, &(bool){0}) : reader->at;
        if (!end) break;
        reader->at = end;
        if ((depth += (sign == '[') - (sign == ']'))) continue;
        *cell = text_cell(str_copy_n(reader->grid->arena, start, (size_t)(++reader->at - start)));
        return true;
    }
    return refuse(reader, "the end of a list");
}

static bool read_scalar(Reader *reader, TableCell *cell) {
    static const struct {
        const char *word;
        TableCell cell;
    } words[] = {{"null"},
                 {"NaN"},
                 {"true", {CELL_BOOL, {1}}},
                 {"false", {CELL_BOOL, {0}}},
                 {"Infinity", {CELL_NUMBER, {INFINITY}}},
                 {"-Infinity", {CELL_NUMBER, {-INFINITY}}}};
    int traits;
    const char *end = number_scan(reader->at, '.', &cell->value.number, &traits);
    if (end) {
        size_t length = (size_t)(end - reader->at);
        bool may_be_id = !traits && fabs(cell->value.number) >= 0x1p53;
        cell->kind = CELL_NUMBER;
        if (may_be_id) *cell = text_cell(str_copy_n(reader->grid->arena, reader->at, length));
        reader->at += length;
        return true;
    }
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (!str_starts_with(reader->at, words[i].word)) continue;
        reader->at += strlen(words[i].word);
        *cell = words[i].cell;
        return true;
    }
    return refuse(reader, "a value");
}

static bool read_value(Reader *reader, TableCell *cell) {
    Bytes text = bytes_of_text("");
    if (*reader->at == '[') return read_list(reader, cell);
    reader->has_flat_value |= !reader->name.length;
    if (*reader->at != '"') return read_scalar(reader, cell);
    if (!read_string(reader, &text)) return false;
    *cell = text_cell((const char *)text.data);
    return true;
}

static bool put(Reader *reader, Bytes name, TableCell cell) {
    Grid *grid = reader->grid;
    ByteMap *columns = &reader->columns;
    int column = reader->next_column;
    Bytes likely =
        column < columns->entries.count ? columns->entries.items[column].key : (Bytes){0};
    if (!likely.data || likely.size != name.size || memcmp(likely.data, name.data, name.size) != 0)
        column = (int)byte_map_add(columns, name, columns->entries.count)->value;
    reader->next_column = column + 1;
    if (column == grid->columns.count && !grid_widen(grid, column + 1)) return false;
    if (grid->columns.items[column].kinds[grid->row_count] != CELL_EMPTY)
        return fail(grid->error, ERROR_DATA, "%s:%lld: the key \"%.*s\" is there twice",
                    grid->table->name, (long long)reader->line, (int)name.size, name.data);
    return grid_put(grid, column, cell);
}

static bool read_object(Reader *reader, int depth) {
    Text *name = &reader->name;
    size_t prefix = name->length;
    if (depth > MOST_NESTING)
        return fail(reader->grid->error, ERROR_DATA, "%s:%lld: objects nest more than %d deep",
                    reader->grid->table->name, (long long)reader->line, MOST_NESTING);
    if (prefix > LONGEST_PREFIX)
        return fail(reader->grid->error, ERROR_DATA,
                    "%s:%lld: the keys above an object have more than %d bytes",
                    reader->grid->table->name, (long long)reader->line, LONGEST_PREFIX);
    if (!take(reader, '{')) return refuse(reader, "an object");
    if (take(reader, '}')) return true;
    do {
        Bytes key = bytes_of_text("");
        TableCell cell = {0};
        peek(reader);
        if (!read_string(reader, &key)) return false;
        if (!take(reader, ':')) return refuse(reader, "a colon");
        bool is_nested = peek(reader) == '{';
        if (prefix || is_nested) {
            text_printf(name, "%s%s", key.data, is_nested ? "." : "");
            key = bytes_of_text(name->data);
        }
        if (is_nested ? !read_object(reader, depth + 1)
                      : !read_value(reader, &cell) || !put(reader, key, cell))
            return false;
        name->length = prefix;
    } while (take(reader, ','));
    return take(reader, '}') || refuse(reader, "a comma or a closing brace");
}

static bool read_rows(Reader *reader) {
    bool is_array = take(reader, '[');
    while (peek(reader) && !(is_array && *reader->at == ']')) {
        int64_t line = reader->line;
        reader->next_column = 0;
        if (!read_object(reader, 0)) return false;
        grid_end_row(reader->grid, line);
        if (is_array && !take(reader, ',')) break;
    }
    if (is_array && !take(reader, ']')) return refuse(reader, "a comma or a closing bracket");
    return !peek(reader) || refuse(reader, "the end of the file");
}

bool json_rows_detect(const char *text) {
    Reader reader = {.at = (char *)text};
    take(&reader, '[');
    return take(&reader, '{') && peek(&reader) == '"';
}

bool json_rows_read(Grid *grid, char *text, size_t length) {
    const char *name = grid->table->name;
    Reader reader = {grid, text, 1, {grid->arena}, {grid->arena}};
    if (!grid_start(grid, count_bytes((Bytes){(const uint8_t *)text, length}, '{'), length))
        return false;
    if (read_rows(&reader) && !grid->columns.count)
        return fail(grid->error, ERROR_DATA, "%s is empty", name);
    if (grid->row_count <= 1 && grid->columns.count && !reader.has_flat_value) {
        fail(grid->error, ERROR_DATA, "%s holds one object of lists or objects, not rows", name);
        error_hint(grid->error, "write an object for each row, as orient=\"records\" does");
    }
    if (failed(grid->error)) return false;
    StringList names = {0};
    for (int i = 0; i < reader.columns.entries.count; i++) {
        Bytes key = reader.columns.entries.items[i].key;
        PUSH(grid->arena, &names, str_copy_n(grid->arena, (const char *)key.data, key.size));
    }
    grid_finish(grid, 0, names);
    return true;
}
