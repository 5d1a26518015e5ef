// Quotes and separates CSV cells.
#include "core/formats/csv_writer.h"

#include "core/config/scalar.h"
#include "core/formats/table/cell.h"

#include <inttypes.h>
#include <math.h>

static void start_cell(CsvWriter *csv) {
    if (csv->column++) text_append(&csv->text, csv->has_tabs ? "\t" : ",");
}

// A signed number, such as the class name "-1", is harmless and stays as it is.
static bool looks_like_formula(const char *text) {
    if (text[0] == '\t' || text[0] == '\r') return true;
    text += strspn(text, " \n");
    if (text[0] != '-' && text[0] != '+') return text[0] == '=' || text[0] == '@';
    double number;
    return text[1] && !(number_parse(text, '.', &number, &(int){0}) && isfinite(number));
}

void csv_write_text(CsvWriter *csv, const char *text) {
    start_cell(csv);
    // Some spreadsheets split at semicolons and tabs, and a bare first cell can be a blank line.
    bool quoted = (!text[0] && csv->column == 1) || strpbrk(text, ",;\t\"\r\n");
    if (quoted) text_append(&csv->text, "\"");
    if (looks_like_formula(text)) text_append(&csv->text, "'");
    for (; *text; text++) {
        if (*text == '"') text_append(&csv->text, "\"");
        text_append_n(&csv->text, text, 1);
    }
    if (quoted) text_append(&csv->text, "\"");
}

void csv_write_empty(CsvWriter *csv) {
    start_cell(csv);
}

void csv_write_float(CsvWriter *csv, float value) {
    start_cell(csv);
    text_append(&csv->text, float32_text(value).text);
}

void csv_write_double(CsvWriter *csv, double value) {
    start_cell(csv);
    text_append(&csv->text, float_text(value).text);
}

void csv_write_integer(CsvWriter *csv, int64_t value) {
    start_cell(csv);
    text_printf(&csv->text, "%" PRId64, value);
}

void csv_end_row(CsvWriter *csv) {
    text_append(&csv->text, "\n");
    csv->column = 0;
}
