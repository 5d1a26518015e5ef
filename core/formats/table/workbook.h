// What the sheets of an xlsx file share: its strings, number formats and calendar (ECMA-376);
// private to this folder. Failures are ERROR_DATA.
#pragma once

#include "core/formats/xml.h"
#include "core/formats/zipfile.h"

enum { SHEET_ROWS = 1 << 20, SHEET_COLUMNS = 1 << 14, DAYS_1900_TO_1970 = 25569 };

// What a number format shows.
typedef enum { SHOWS_NUMBER = 0, SHOWS_DAY = 1, SHOWS_TIME = 2, SHOWS_BOTH = 3 } Shown;

typedef struct {
    const char *name, *part;
    bool is_hidden;
} SheetEntry;

typedef struct {
    Arena *arena;
    ZipFile *zip;
    const char *name;
    LIST(SheetEntry) sheets; // those that have cells
    StringList strings;
    LIST(Shown) styles;
    bool counts_from_1904;
} Workbook;

bool workbook_open(Workbook *book, Error *error);
// Failures of the walk get the names of the file and the part.
bool workbook_walk(const Workbook *book, const char *part, Bytes document, XmlWalk *walk);

// For the visitors of an element that holds a string: in runs, and with a phonetic guide to skip.
void string_enter(XmlWalk *walk, const char *name, bool *is_in_guide);
void string_leave(XmlWalk *walk, const char *name, bool *is_in_guide);
// The gathered text, with escapes such as _x000D_ undone; empty if it is only space.
const char *string_take(Arena *arena, XmlWalk *walk);
