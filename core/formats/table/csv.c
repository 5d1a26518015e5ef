// Splits a CSV text into cells, in place, by RFC 4180's rules for quotes.
#include "core/base/log.h"
#include "core/formats/table/dialect.h"
#include "core/formats/table/grid.h"

typedef struct {
    Grid *grid;
    char *at;
    const char *end;
    int64_t line;
    char separator;
    int64_t first_column; // of the next line
    bool ends_cell[256];
} Reader;

// Excel's first line `sep=;` names it.
static void take_separator(Reader *reader) {
    static const char signs[] = {[SEPARATOR_COMMA] = ',',
                                 [SEPARATOR_SEMICOLON] = ';',
                                 [SEPARATOR_TAB] = '\t',
                                 [SEPARATOR_BAR] = '|',
                                 [SEPARATOR_SPACE] = ' '};
    char stated = signs[reader->grid->table->options.separator];
    const char *hint = reader->at + (*reader->at == '"');
    if (str_starts_with(hint, "sep=") && hint[4] && strchr("\"\r\n", hint[5])) {
        reader->separator = (char)(stated ? stated : hint[4]);
        reader->at += strcspn(reader->at, "\r\n");
    } else {
        CsvDialect dialect = csv_find_dialect(reader->at, stated);
        reader->separator = dialect.separator;
        reader->first_column = dialect.has_row_names;
        if (dialect.separator == ' ' && !stated)
            log_info("%s: spaces are taken to part the cells; if not, set dataset.separator",
                     reader->grid->table->name);
        if (dialect.has_row_names)
            log_warning(
                "%s: the header is one cell short, so each row's first is taken as its name",
                reader->grid->table->name);
    }
    for (const char *sign = (char[]){reader->separator, '\r', '\n', '\0'}; *sign; sign++)
        reader->ends_cell[(uint8_t)*sign] = true;
    reader->ends_cell[0] = true;
}

// Where a quoted cell ends, or NULL. Many writers of tabs quote nothing, so there it is no fault.
static char *end_of_quoted(const Reader *reader) {
    const char *name = reader->grid->table->name;
    Error *error = reader->grid->error;
    char *end = (char *)past_quotes(reader->at);
    while (end && *end == ' ' && reader->separator != ' ')
        end++;
    if (end && reader->ends_cell[(uint8_t)*end]) return end;
    if (reader->separator == '\t') return NULL;
    fail(error, ERROR_DATA, "%s:%lld: %s", name, (long long)reader->line,
         end ? "text follows a closing quote" : "a quote opens here and never closes");
    error_hint(error, "write a quote inside a quoted cell twice");
    return NULL;
}

// Moves the content to `to`, and returns its end.
static char *unquote(Reader *reader, char *to) {
    for (const char *at = to + 1; *at != '"' || *++at == '"'; at++) {
        reader->line += *at == '\n' || (*at == '\r' && at[1] != '\n');
        *to++ = *at;
    }
    return to;
}

// Skips, eight bytes at a time, to the first separator or control character. Cells differ in
// length, so a loop over bytes would end in a wrong guess of the processor's each time.
static char *end_of_plain(const Reader *reader, char *at) {
    const uint64_t ones = UINT64_MAX / 255, separators_word = ones * (uint8_t)reader->separator;
    for (uint64_t word, found = 0; !found && reader->end - at >= 8;) {
        memcpy(&word, at, sizeof word);
        uint64_t other = word ^ separators_word;
        found = (((other - ones) & ~other) | ((word - ones * ' ') & ~word)) & ones << 7;
        at += found ? __builtin_ctzll(found) / 8 : 8;
    }
    while (!reader->ends_cell[(uint8_t)*at])
        at++;
    return at;
}

// Returns the byte that ended the cell.
static char read_cell(Reader *reader, int64_t column) {
    while (*reader->at == ' ')
        reader->at++;
    char *start = reader->at, *end = *start == '"' ? end_of_quoted(reader) : NULL, *text_end;
    if (end) {
        text_end = unquote(reader, start);
    } else {
        end = end_of_plain(reader, start);
        for (text_end = end; text_end > start && text_end[-1] == ' ';)
            text_end--;
    }
    char ending = *end;
    reader->at = end + (ending != '\0') + (ending == '\r' && end[1] == '\n');
    *text_end = '\0';
    return grid_put(reader->grid, column, text_cell(start)) ? ending : '\0';
}

static int64_t most_lines(const char *text, size_t length) {
    int64_t count = 1 + count_bytes((Bytes){(const uint8_t *)text, length}, '\n');
    for (const char *at = text; (at = strchr(at, '\r')); at++)
        count += at[1] != '\n';
    return count;
}

// NumPy writes the names as a last comment, "# x y z".
static bool is_commented_header(const Reader *reader) {
    if (reader->separator != ' ' || !str_starts_with(reader->at, "# ")) return false;
    const char *end = reader->at + strcspn(reader->at, "\r\n");
    return end[strspn(end, "\r\n")] != '#';
}

bool csv_read(Grid *grid, char *text, size_t length) {
    Reader reader = {grid, text, text + length, 1};
    take_separator(&reader);
    grid->table->separator = reader.separator;
    if (!grid_start(grid, most_lines(text, length), length)) return false;
    grid->widths = NEW_ARRAY(grid->arena, int32_t, grid->capacity);
    for (; *reader.at && !failed(grid->error); reader.line++) {
        int64_t line = reader.line, column = reader.first_column;
        reader.first_column = 0;
        reader.at += is_commented_header(&reader);
        while (read_cell(&reader, column++) == reader.separator) {
        }
        grid->widths[grid->row_count] = (int32_t)min_i64(column, INT32_MAX);
        grid_end_row(grid, line);
    }
    return !failed(grid->error) && grid_finish_below_header(grid);
}
