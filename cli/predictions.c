// Lays predictions out as CSV, JSON or arrays.
#include "cli/predictions.h"

#include "core/formats/csv_writer.h"
#include "core/formats/json.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const char *name;
    int result;
    int64_t offset, stride; // in elements: within a sample, and from one sample to the next
    bool is_class;
} Column;

typedef struct {
    LIST(Column) columns;
    StringList class_names;
    bool has_index;
} Layout;

static Layout lay_out(Arena *arena, ArrayList results, StringList class_names) {
    Layout layout = {.class_names = class_names};
    for (int r = 0; r < results.count; r++) {
        NamedArray result = results.items[r];
        int64_t width = shape_count(shape_tail(result.array.shape));
        bool is_prob = str_equal(result.name, "prob");
        for (int64_t i = 0; i < width; i++) {
            const char *name = result.name;
            if (is_prob && result.array.shape.rank == 2 && i < class_names.count)
                name = str_format(arena, "prob/%s", class_names.items[i]);
            else if (is_prob || width > 1)
                name = str_format(arena, "%s/%lld", name, (long long)i);
            PUSH(arena, &layout.columns,
                 (Column){name, r, i, width, result.array.dtype == DTYPE_I32});
        }
    }
    return layout;
}

static double value_at(const Predictions *file, Column column, int64_t row) {
    return array_get(file->results.items[column.result].array, row * column.stride + column.offset);
}

static const char *path_at(Arena *arena, const Predictions *file, int64_t row) {
    return file->photos.count ? photo_locate(arena, file->photos.items[row]) : file->path;
}

static void append_csv_row(CsvWriter *csv, const Layout *layout, const Predictions *file,
                           int64_t row) {
    csv_write_text(csv, path_at(csv->text.arena, file, row));
    if (layout->has_index) csv_write_integer(csv, file->photos.count ? 0 : row);
    for (int c = 0; c < layout->columns.count; c++) {
        double value = value_at(file, layout->columns.items[c], row);
        if (!layout->columns.items[c].is_class)
            csv_write_float(csv, (float)value);
        else if (value < layout->class_names.count)
            csv_write_text(csv, layout->class_names.items[(int)value]);
        else
            csv_write_integer(csv, (int64_t)value);
    }
    csv_end_row(csv);
}

// Nine digits are all that a float32 has.
static json_t *json_from_float(double value) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.9g", value);
    return json_from_number(strtod(digits, NULL));
}

static void append_json_row(Text *text, const Layout *layout, const Predictions *file,
                            int64_t row) {
    Arena *arena = arena_new();
    json_t *object =
        json_own(arena, json_pack("{s:o}", "path", json_from_text(path_at(arena, file, row))));
    if (layout->has_index)
        json_object_set_new(object, "index", json_integer(file->photos.count ? 0 : row));
    for (int c = 0; c < layout->columns.count; c++) {
        Column column = layout->columns.items[c];
        double value = value_at(file, column, row);
        json_object_set_new(object, column.name,
                            !column.is_class ? json_from_float(value)
                            : value < layout->class_names.count
                                ? json_from_text(layout->class_names.items[(int)value])
                                : json_integer((json_int_t)value));
    }
    text_append(text, json_line(arena, object));
    arena_free(arena);
}

Pieces predictions_as_rows(Arena *arena, PredictionsList all, StringList class_names,
                           RowFormat format) {
    Layout layout = lay_out(arena, all.items[0].results, class_names);
    for (int i = 0; i < all.count; i++)
        layout.has_index |= !all.items[i].photos.count;
    CsvWriter csv = {.text.arena = arena};
    Text *text = &csv.text;
    if (format == ROWS_CSV) {
        csv_write_text(&csv, "path");
        if (layout.has_index) csv_write_text(&csv, "index");
        for (int c = 0; c < layout.columns.count; c++)
            csv_write_text(&csv, layout.columns.items[c].name);
        csv_end_row(&csv);
    }
    for (const Predictions *file = all.items; file < all.items + all.count; file++) {
        for (int64_t row = 0; row < file->results.items[0].array.shape.dims[0]; row++) {
            if (format == ROWS_CSV) {
                append_csv_row(&csv, &layout, file, row);
                continue;
            }
            if (format == ROWS_JSON) text_append(text, text->length ? ",\n  " : "[\n  ");
            append_json_row(text, &layout, file, row);
            if (format == ROWS_JSON_LINES) text_append(text, "\n");
        }
    }
    if (format == ROWS_JSON) text_append(text, "\n]\n");
    return pieces_of(arena, text_string(text), text->length);
}

ArrayList predictions_as_arrays(Arena *arena, PredictionsList all) {
    if (all.count == 1) return all.items[0].results;
    ArrayList joined = {0};
    for (int r = 0; r < all.items[0].results.count; r++) {
        NamedArray first = all.items[0].results.items[r];
        Shape shape = first.array.shape;
        for (int f = 1; f < all.count; f++)
            shape.dims[0] += all.items[f].results.items[r].array.shape.dims[0];
        Array whole = array_new(arena, first.array.dtype, shape);
        char *end = whole.data;
        for (int f = 0; f < all.count; f++) {
            Array part = all.items[f].results.items[r].array;
            end = mempcpy(end, part.data, (size_t)array_bytes(part));
        }
        PUSH(arena, &joined, (NamedArray){first.name, whole});
    }
    return joined;
}
