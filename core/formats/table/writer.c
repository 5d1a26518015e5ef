// Passes each cell to the writer of its format, and is that of JSON.
#include "core/formats/table/writer.h"

#include "core/formats/csv_writer.h"
#include "core/formats/json.h"
#include "core/formats/table/xlsx_writer.h"

#include <math.h>

const char *const table_extensions[] = {".csv", ".tsv", ".xlsx", ".json", ".jsonl"};

struct TableWriter {
    TableFormat format;
    StringList names; // in JSON, quoted
    int column;
    Arena *row; // holds the texts of one row's cells
    CsvWriter csv;
    XlsxWriter xlsx;
    Text json;
};

static const char *quoted(Arena *arena, const char *text) {
    json_t *list = json_own(arena, json_pack("[o]", json_from_text(text)));
    const char *line = json_line(arena, list);
    return str_copy_n(arena, line + 1, strlen(line) - 2);
}

static void write_json(TableWriter *writer, TableCell cell) {
    Text *json = &writer->json;
    bool is_array = writer->format == TABLE_JSON;
    const char *text = cell_text(writer->row, cell);
    if (cell.kind == CELL_TEXT || cell.kind == CELL_DAY || cell.kind == CELL_MOMENT)
        text = quoted(writer->row, text);
    else if (!*text || !isfinite(cell.value.number))
        text = "null";
    if (is_array && !writer->column) text_append(json, json->length ? ",\n  " : "[\n  ");
    text_printf(json, "%s%s:%s", writer->column ? "," : "{", writer->names.items[writer->column],
                text);
    if (writer->column + 1 == writer->names.count) text_append(json, is_array ? "}" : "}\n");
}

static void write_csv(TableWriter *writer, TableCell cell) {
    bool is_float = cell.kind == CELL_FLOAT, is_last = writer->column + 1 == writer->names.count;
    const char *text = is_float ? "" : cell_text(writer->row, cell);
    if (is_float)
        csv_write_float(&writer->csv, (float)cell.value.number);
    else if (*text || writer->names.count == 1)
        csv_write_text(&writer->csv, text);
    else
        csv_write_empty(&writer->csv);
    if (is_last) csv_end_row(&writer->csv);
}

void table_write(TableWriter *writer, TableCell cell) {
    if (writer->format == TABLE_XLSX)
        xlsx_write(&writer->xlsx, writer->row, cell);
    else
        (writer->format < TABLE_XLSX ? write_csv : write_json)(writer, cell);
    if (++writer->column < writer->names.count) return;
    writer->column = 0;
    arena_free(writer->row);
    writer->row = arena_new();
}

static void release(void *writer) {
    arena_free(((TableWriter *)writer)->row);
}

TableWriter *table_writer_new(Arena *arena, TableFormat format, StringList names) {
    TableWriter *writer = NEW(arena, TableWriter);
    *writer =
        (TableWriter){format, .row = arena_new(), .csv = {{arena}, .has_tabs = format == TABLE_TSV},
                      .xlsx = {{arena}, names.count}, .json = {arena}};
    arena_defer(arena, release, writer);
    for (int i = 0; i < names.count; i++)
        PUSH(arena, &writer->names, quoted(arena, names.items[i]));
    for (int i = 0; i < names.count && format <= TABLE_XLSX; i++)
        table_write(writer, text_cell(names.items[i]));
    return writer;
}

Bytes table_writer_text(TableWriter *writer) {
    Text *text = writer->format < TABLE_XLSX ? &writer->csv.text : &writer->json;
    if (writer->format == TABLE_JSON) text_append(text, text->length ? "\n]\n" : "[]\n");
    return (Bytes){(const uint8_t *)text_string(text), text->length};
}

bool table_writer_save(TableWriter *writer, const char *path, Error *error) {
    if (writer->format == TABLE_XLSX) return xlsx_save(&writer->xlsx, path, error);
    Bytes text = table_writer_text(writer);
    return file_write(path, text.data, text.size, error);
}
