// Finds how a CSV text parts its cells; private to this folder.
#pragma once

#include <stdbool.h>

typedef struct {
    char separator;     // a space stands for any number of them
    bool has_row_names; // the first line lacks the cell above them, as R writes it
} CsvDialect;

// `separator` is 0 unless it is known.
CsvDialect csv_find_dialect(const char *text, char separator);
// Behind the quote that closes the one at `at`; NULL if none does.
const char *past_quotes(const char *at);
