// Splits a CSV text into cells, in place, by RFC 4180's rules for quotes.
#include "core/formats/table/grid.h"

enum { LINES_SAMPLED = 100 };

// In the order in which they win a tie: a comma can also be a decimal mark.
static const char separators[] = "\t;,|";

typedef struct {
    Grid *grid;
    char *at;
    const char *end;
    int64_t line;
    char separator;
    bool ends_cell[256];
} Reader;

// Behind the quote that closes the one at `at`; NULL if none does.
static const char *past_quotes(const char *at) {
    while ((at = strchr(at + 1, '"')))
        if (*++at != '"') return at;
    return NULL;
}

// Counts the separators outside quotes, and moves to the next line.
static int count_in_line(const char **text, char separator) {
    int count = 0;
    const char *at = *text;
    for (bool starts_cell = true; *at && *at != '\n' && *at != '\r';) {
        const char *closed = starts_cell && *at == '"' ? past_quotes(at) : NULL;
        count += *at == separator;
        starts_cell = strchr(separators, *at) || (starts_cell && *at == ' ');
        at = closed ? closed : at + 1;
    }
    *text = at + strspn(at, "\r\n");
    return count;
}

// The most lines that it cuts into the same number of cells.
static int lines_agreeing(const char *text, char separator) {
    int counts[LINES_SAMPLED], lines = 0, best = 0;
    while (*text && lines < LINES_SAMPLED)
        counts[lines++] = count_in_line(&text, separator);
    for (int i = 0; i < lines; i++) {
        int same = 0;
        for (int j = 0; j < lines; j++)
            same += counts[i] && counts[j] == counts[i];
        best = (int)max_i64(best, same);
    }
    return best;
}

// One name, above numbers that have decimal commas.
static bool is_lone_column(const char *text) {
    if (count_in_line(&text, ',')) return false;
    for (int line = 0; *text && line < LINES_SAMPLED; line++) {
        const char *end = number_scan(text, ',', &(double){0}, &(int){0});
        if (!end || !strchr("\r\n", *end)) return false;
        count_in_line(&text, ',');
    }
    return true;
}

static char find_separator(const char *text) {
    char best = ',';
    int most = 0;
    for (const char *choice = separators; *choice; choice++) {
        int lines = lines_agreeing(text, *choice);
        if (lines > most) best = *choice;
        most = (int)max_i64(most, lines);
    }
    return best == ',' && is_lone_column(text) ? ';' : best;
}

// Excel's first line `sep=;` names it.
static void take_separator(Reader *reader) {
    const char *hint = reader->at + (*reader->at == '"');
    if (str_starts_with(hint, "sep=") && hint[4] && strchr("\"\r\n", hint[5])) {
        reader->separator = hint[4];
        reader->at += strcspn(reader->at, "\r\n");
    } else {
        reader->separator = find_separator(reader->at);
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
    while (*reader->at == ' ' && reader->separator != ' ')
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

bool csv_read(Grid *grid, char *text, size_t length) {
    Reader reader = {grid, text, text + length, 1};
    take_separator(&reader);
    grid->table->separator = reader.separator;
    if (!grid_start(grid, most_lines(text, length))) return false;
    grid->widths = NEW_ARRAY(grid->arena, int32_t, grid->capacity);
    for (; *reader.at && !failed(grid->error); reader.line++) {
        int64_t line = reader.line, column = 0;
        while (read_cell(&reader, column++) == reader.separator) {
        }
        grid->widths[grid->row_count] = (int32_t)min_i64(column, INT32_MAX);
        grid_end_row(grid, line);
    }
    return !failed(grid->error) && grid_finish_below_header(grid);
}
