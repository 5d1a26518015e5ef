// One cell of a table, and numbers and dates as people write them.
#pragma once

#include "core/base/str.h"

typedef enum {
    CELL_EMPTY,
    CELL_TEXT, // every other cell of a CSV file
    CELL_NUMBER,
    CELL_FLOAT,   // a number that has the digits of a float32
    CELL_BOOL,    // 0 or 1
    CELL_DAY,     // seconds since 1970, shown without a time
    CELL_MOMENT,  // the same, shown with one
    CELL_UNSAVED, // a formula whose value the workbook lacks
} CellKind;

typedef union {
    double number;
    const char *text;
} CellValue;

typedef struct {
    CellKind kind;
    CellValue value;
} TableCell;

enum { DAY_SECONDS = 86400 };

static inline TableCell text_cell(const char *text) {
    return (TableCell){*text ? CELL_TEXT : CELL_EMPTY, {.text = text}};
}

static inline TableCell number_cell(CellKind kind, double number) {
    return (TableCell){kind, {number}};
}

// The fewest digits that read back as the same float32.
ShortText float32_text(float value);
// As a spreadsheet shows it: "12", "0.5", "true", "2024-01-31".
const char *cell_text(Arena *arena, TableCell cell);
// Whether it is a number or a date in any notation, for a reader that does not know its column yet.
bool cell_value(TableCell cell, double *value);
// What two spellings of a category or class have in common. "True" and "TRUE" have one key, as do
// "12.0" and "12", and the two ways to store an accent; "007" and "7" do not.
const char *cell_key(Arena *arena, const char *text);

// What a number's text has beside digits and a minus.
enum { HAS_MARK = 1, HAS_LEADING_ZERO = 2, HAS_ORNAMENT = 4, HAS_PERCENT = 8 };

// Reads the longest start of the form -12.5e3, correctly rounded, and returns its end; NULL if
// there is none. `mark` is the decimal mark. Sets `*traits`.
const char *number_scan(const char *text, char mark, double *number, int *traits);
// Reads a whole text, which may also be "1,234.5", "$12", "(12)", "12-", "$-" (0), "5%" (0.05) or
// "inf".
bool number_parse(const char *text, char mark, double *number, int *traits);
// An integer with more digits than a double is sure to keep, such as an id.
bool number_is_too_long(const char *text);

typedef enum { DAY_UNKNOWN = -1, MONTH_FIRST, DAY_FIRST } DayOrder;

// Reads "2024-01-31T12:00:00+01:00", "31.01.2024", "1/31/24 1:30 PM", "31 Jan 2024" and the like as
// seconds since 1970. A time without a zone counts as UTC. A period, such as "Jan-24", "2024Q1" or
// "2024-W05", stands for its start.
bool date_parse(const char *text, DayOrder order, double *seconds);
// Whether such a text has a zone. Sets the minutes that it is ahead of UTC, or else 0.
bool date_offset(const char *text, int *minutes);
// Reads the digits of 202401, 20240131, 2024013112 and so on, down to seconds.
bool date_of_digits(double number, double *seconds);
// "2024-01-31", or "2024-01-31 12:00:00" with any fraction of a second.
ShortText date_text(double seconds, bool with_time);
// "2024-01-31 13:00:00+01:00", for a zone so many minutes ahead of UTC.
ShortText date_text_at(double seconds, int minutes);
// "12:00:00"
ShortText time_text(double seconds);
