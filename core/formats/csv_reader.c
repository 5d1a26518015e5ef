// Splits a CSV text into cells, by RFC 4180's rules for quotes.
#include "core/formats/csv_reader.h"

#include "core/base/encoding.h"
#include "core/base/log.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    Arena *arena;
    const CsvTable *table;
    const char *at;
    int line;
    Error *error;
} Reader;

enum { MOST_TITLE_ROWS = 10, LINES_SAMPLED = 50 };

// How many of the first lines have it outside quotes.
static int lines_with(const char *text, char separator) {
    int lines = 0, found = 0;
    for (bool quoted = false, seen = false; *text && lines < LINES_SAMPLED; text++) {
        quoted ^= *text == '"';
        if (quoted) continue;
        found += *text == separator && !seen;
        seen = (seen || *text == separator) && !strchr("\r\n", *text);
        lines += *text == '\n';
    }
    return found;
}

// A comma must be on more lines than the others, since it can also be a decimal mark.
static char find_separator(const char *text) {
    char best = ',';
    for (const char *choice = ";\t"; *choice; choice++)
        if (lines_with(text, *choice) >= max_i64(1, lines_with(text, best))) best = *choice;
    return best;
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

// Titles are the first rows, if each has one cell and the next has more.
static void take_header(CsvTable *table) {
    int titles = 0;
    while (titles < table->rows.count && table->rows.items[titles].cells.count == 1)
        titles++;
    if (titles == table->rows.count || titles > MOST_TITLE_ROWS) titles = 0;
    if (titles)
        log_info("%s: the header is on line %d, below a title", table->name,
                 table->rows.items[titles].line);
    table->header = table->rows.items[titles].cells;
    table->rows.items += titles + 1;
    table->rows.capacity = table->rows.count -= titles + 1;
}

static bool has_decimal_comma(const char *cell) {
    return strchr(cell, ',') && strpbrk(cell, "0123456789") &&
           !cell[strspn(cell, "+-.,0123456789")];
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
        if (row.cells.count) PUSH(arena, &table->rows, row);
    }
    if (failed(error) || !table->rows.count) return fail(error, ERROR_DATA, "%s is empty", name);
    take_header(table);
    for (CsvRow *row = table->rows.items; row < table->rows.items + table->rows.count; row++) {
        if (row->cells.count > table->header.count)
            return fail(error, ERROR_DATA, "%s:%d: the row has %d cells, and the header %d", name,
                        row->line, row->cells.count, table->header.count);
        for (int i = 0; i < row->cells.count; i++)
            table->has_decimal_commas |=
                table->separator != ',' && has_decimal_comma(row->cells.items[i]);
        while (row->cells.count < table->header.count)
            PUSH(arena, &row->cells, "");
    }
    return true;
}

int csv_column(const CsvTable *table, const char *name) {
    return strings_index(table->header, name);
}

bool csv_number(const CsvTable *table, const char *cell, double *number) {
    ShortText copy = {0};
    if (!*cell || strlen(cell) >= sizeof copy.text ||
        strchr(cell, table->has_decimal_commas ? '.' : ','))
        return false;
    memcpy(copy.text, cell, strlen(cell));
    char *comma = strchr(copy.text, ','), *end;
    if (comma) *comma = '.';
    *number = strtod(copy.text, &end);
    return !*end && isfinite(*number);
}
