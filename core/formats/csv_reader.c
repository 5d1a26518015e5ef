// Splits a CSV text into cells, by RFC 4180's rules for quotes.
#include "core/formats/csv_reader.h"

#include "core/base/encoding.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    Arena *arena;
    const CsvTable *table;
    const char *at;
    int line;
    Error *error;
} Reader;

// The commonest in the first line that has anything, outside quotes.
static char find_separator(const char *text) {
    static const char choices[] = ",;\t";
    int counts[sizeof choices] = {0}, best = 0;
    bool quoted = false;
    for (text += strspn(text, "\r\n"); *text && (quoted || !strchr("\r\n", *text)); text++) {
        quoted ^= *text == '"';
        if (!quoted && strchr(choices, *text)) counts[strchr(choices, *text) - choices]++;
    }
    for (int i = 1; choices[i]; i++)
        if (counts[i] > counts[best]) best = i;
    return choices[best];
}

static bool ends_line(const char *at) {
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

static const char *read_quoted(Reader *reader) {
    Text cell = {.arena = reader->arena};
    int first_line = reader->line;
    for (reader->at++; *reader->at != '"' || *++reader->at == '"'; reader->at++) {
        if (!*reader->at) {
            fail(reader->error, ERROR_DATA, "%s:%d: a quote opens here and never closes",
                 reader->table->name, first_line);
            return "";
        }
        reader->line += ends_line(reader->at);
        text_append_n(&cell, reader->at, 1);
    }
    reader->at += strspn(reader->at, " ");
    if (*reader->at != reader->table->separator && !strchr("\r\n", *reader->at)) {
        fail(reader->error, ERROR_DATA, "%s:%d: text follows a closing quote", reader->table->name,
             reader->line);
        error_hint(reader->error, "write a quote inside a quoted cell twice");
    }
    return text_string(&cell);
}

static const char *read_cell(Reader *reader) {
    reader->at += strspn(reader->at, " ");
    if (*reader->at == '"') return read_quoted(reader);
    const char *start = reader->at;
    size_t length = strcspn(start, (char[]){reader->table->separator, '\r', '\n', '\0'});
    reader->at += length;
    while (length && start[length - 1] == ' ')
        length--;
    return str_copy_n(reader->arena, start, length);
}

// Without the empty cells at its end.
static CsvRow read_row(Reader *reader) {
    CsvRow row = {.line = reader->line};
    for (bool more = true; more; reader->at += *reader->at != '\0') {
        PUSH(reader->arena, &row.cells, read_cell(reader));
        reader->at += str_starts_with(reader->at, "\r\n");
        more = *reader->at == reader->table->separator;
    }
    reader->line++;
    while (row.cells.count && !*row.cells.items[row.cells.count - 1])
        row.cells.count--;
    return row;
}

bool csv_parse(Arena *arena, Bytes bytes, const char *name, CsvTable *table, Error *error) {
    const char *text = encoding_to_utf8(arena, bytes);
    if (!text) {
        fail(error, ERROR_DATA, "%s is not text", name);
        return error_hint(error, "save it as CSV");
    }
    *table = (CsvTable){name, find_separator(text)};
    Reader reader = {arena, table, text, 1, error};
    while (*reader.at && !failed(error)) {
        CsvRow row = read_row(&reader);
        if (!table->header.count) table->header = row.cells;
        if (!row.cells.count || row.cells.items == table->header.items) continue;
        if (row.cells.count > table->header.count)
            fail(error, ERROR_DATA, "%s:%d: the row has %d cells, and the header %d", name,
                 row.line, row.cells.count, table->header.count);
        while (row.cells.count < table->header.count)
            PUSH(arena, &row.cells, "");
        PUSH(arena, &table->rows, row);
    }
    return !failed(error) && (table->header.count || fail(error, ERROR_DATA, "%s is empty", name));
}

int csv_column(const CsvTable *table, const char *name) {
    return strings_index(table->header, name);
}

bool csv_number(const CsvTable *table, const char *cell, double *number) {
    ShortText copy = {0};
    if (!*cell || strlen(cell) >= sizeof copy.text) return false;
    memcpy(copy.text, cell, strlen(cell));
    char *comma = table->separator == ',' ? NULL : strchr(copy.text, ','), *end;
    if (comma) *comma = '.';
    *number = strtod(copy.text, &end);
    return !*end && isfinite(*number);
}
