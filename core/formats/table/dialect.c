// Tells a CSV text's dialect from its first lines.
#include "core/formats/table/dialect.h"

#include "core/formats/table/cell.h"

enum { LINES_SAMPLED = 100 };

// In the order in which they win a tie: a comma can also be a decimal mark.
static const char separators[] = "\t;|,";

typedef struct {
    const char *start;
    int separators;     // outside quotes
    bool ends_with_one; // so that its last cell is empty
    int numbers;
    int other_commas; // between spaces: outside quotes, and no decimal mark
} Line;

typedef struct {
    Line items[LINES_SAMPLED];
    int count;
} Lines;

const char *past_quotes(const char *at) {
    while ((at = strchr(at + 1, '"')))
        if (*++at != '"') return at;
    return NULL;
}

static bool ends_line(char sign) {
    return !sign || sign == '\n' || sign == '\r';
}

static bool is_number_cell(const char *at, char separator, char mark) {
    const char *end = number_scan(at, mark, &(double){0}, &(int){0});
    return end && (*end == separator || ends_line(*end));
}

static void count_word(Line *line, const char *word) {
    if (!is_number_cell(word, ' ', '.') && !is_number_cell(word, ' ', ',')) return;
    line->numbers++;
    line->other_commas -= word[strcspn(word, ", \r\n")] == ',';
}

// Moves to the next line.
static Line read_line(const char **text, char separator) {
    const char *at = *text + strspn(*text, separator == ' ' ? "# " : " ");
    Line line = {at};
    for (bool starts_cell = true; !ends_line(*at);) {
        const char *closed = starts_cell && *at == '"' ? past_quotes(at) : NULL;
        if (separator != ' ')
            line.numbers += starts_cell && is_number_cell(at, separator, '.');
        else if (at == line.start || at[-1] == ' ')
            count_word(&line, at);
        line.other_commas += *at == ',';
        line.ends_with_one =
            *at == separator && (*at != ' ' || !(at[1] == ' ' || ends_line(at[1])));
        line.separators += line.ends_with_one;
        starts_cell = strchr(separators, *at) || ((starts_cell || separator == ' ') && *at == ' ');
        at = closed ? closed : at + 1;
    }
    *text = at + strspn(at, "\r\n");
    return line;
}

static Lines read_lines(const char *text, char separator) {
    Lines lines = {0};
    while (*text && lines.count < LINES_SAMPLED)
        lines.items[lines.count++] = read_line(&text, separator);
    return lines;
}

// The most lines that are cut into the same number of cells.
static int lines_agreeing(const Lines *lines) {
    const Line *end = lines->items + lines->count;
    int best = 0;
    for (const Line *line = lines->items; line < end; line++) {
        int same = 0;
        for (const Line *other = lines->items; other < end; other++)
            same += line->separators && other->separators == line->separators;
        best = (int)max_i64(best, same);
    }
    return best;
}

// One name, above numbers that have decimal commas.
static bool is_lone_column(const char *text) {
    Lines lines = read_lines(text, ',');
    for (int i = 1; i < lines.count; i++)
        if (!is_number_cell(lines.items[i].start, '\n', ',')) return false;
    return !lines.items[0].separators;
}

// Unlike a lone column's "New York", "12 kg" or "3 237".
static bool looks_parted(Line line) {
    char text[64] = "";
    size_t length = strcspn(line.start, "\r\n");
    if (length < sizeof text) memcpy(text, line.start, length);
    if (*line.start == '"' || (line.numbers && memmem(line.start, length, " \"", 2)))
        return line.separators;
    return line.numbers && line.numbers + line.separators > 2 &&
           !number_parse(text, '.', &(double){0}, &(int){0}) &&
           !number_parse(text, ',', &(double){0}, &(int){0});
}

// Any other separator wins if it is in many lines, unless it is a comma and mostly a decimal mark.
// Even then it wins if it parts the header as it does all the rows.
static bool is_parted_by_spaces(const char *text, char rival, int rival_lines) {
    Lines lines = read_lines(text, ' ');
    int parted = 0, listing = 0;
    for (int i = 0; i < lines.count; i++) {
        parted += looks_parted(lines.items[i]);
        listing += lines.items[i].other_commas > 0;
    }
    bool commas_part =
        2 * listing > lines.count || (lines.items[0].other_commas && rival_lines == lines.count);
    bool is_rivalled = 2 * rival_lines >= lines.count && (rival != ',' || commas_part);
    return lines.items[0].separators && !is_rivalled &&
           2 * min_i64(lines_agreeing(&lines), parted) >= lines.count;
}

static char find_separator(const char *text) {
    char best = ',';
    int most = 0;
    for (const char *choice = separators; *choice; choice++) {
        Lines lines = read_lines(text, *choice);
        int agreeing = lines_agreeing(&lines);
        if (agreeing > most) best = *choice;
        most = (int)max_i64(most, agreeing);
    }
    if (best == ',' && is_lone_column(text)) return ';';
    return is_parted_by_spaces(text, best, most) ? ' ' : best;
}

// All lines but the first have one more cell, and start with a name of their own. Between commas
// those must be R's own, from "1", or else the cell too many may be the end of a number.
static bool has_row_names(const char *text, char separator) {
    Lines lines = read_lines(text, separator);
    const Line *header = lines.items, *end = header + lines.count;
    bool fills_last = false;
    for (const Line *line = header + 1; line < end; line++) {
        if (line->separators != header->separators + 1) return false;
        size_t length = strcspn(line->start, (char[]){separator, '\0'}) + 1;
        for (const Line *earlier = header + 1; earlier < line; earlier++)
            if (strncmp(earlier->start, line->start, length) == 0) return false;
        fills_last |= !line->ends_with_one;
    }
    if (!fills_last || !header->separators || header->numbers) return false;
    return str_starts_with(header[1].start, "\"1\"") || (separator != ',' && header[1].numbers);
}

CsvDialect csv_find_dialect(const char *text, char separator) {
    if (!separator) separator = find_separator(text);
    return (CsvDialect){separator, has_row_names(text, separator)};
}
