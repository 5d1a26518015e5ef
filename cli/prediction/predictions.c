// Lays predictions out as rows or as arrays.
#include "cli/prediction/predictions.h"

#include "core/base/log.h"
#include "core/formats/table/encoding.h"
#include "core/net/remote.h"

typedef struct {
    int result;
    int64_t offset, stride; // in elements: within a sample, and from one sample to the next
    bool is_class;
    bool is_of_target; // and not of a further head, which has classes of its own
} ResultColumn;

typedef struct {
    TableFormat format;
    StringList echoed; // the names of the tables' columns
    bool has_path, has_index;
    StringList names; // of the results' columns
    LIST(ResultColumn) columns;
    StringList class_names;
} Layout;

static const char *column_name(Arena *arena, NamedArray result, int64_t index,
                               const SampleField *target) {
    int64_t width = shape_count(shape_tail(result.array.shape));
    bool is_prob = str_equal(result.name, "prob");
    StringList classes =
        target && result.array.shape.rank == 2 ? target->class_names : (StringList){0};
    bool is_by_class = width > 1 && classes.count == width && shape_count(target->shape) == width &&
                       result.array.dtype != DTYPE_I32;
    if (is_by_class || (is_prob && index < classes.count))
        return str_format(arena, "%s/%s", result.name, classes.items[index]);
    if (width > 1 && target && target->columns && target->columns->count == width)
        return str_format(arena, "%s/%s", result.name, target->columns->items[index].name);
    return is_prob || width > 1 ? str_format(arena, "%s/%lld", result.name, (long long)index)
                                : result.name;
}

static bool is_of_head(const char *name, StringList heads) {
    for (int i = 0; i < heads.count; i++) {
        if (!str_starts_with(name, heads.items[i])) continue;
        const char *rest = name + strlen(heads.items[i]);
        if (!*rest || str_equal(rest, "_prob")) return true;
    }
    return false;
}

static Layout lay_out(Arena *arena, PredictionsList all, const SampleField *target) {
    Layout layout = {.class_names = target ? target->class_names : (StringList){0}};
    ArrayList results = all.items[0].results;
    for (int r = 0; r < results.count; r++) {
        Array array = results.items[r].array;
        bool is_of_target = r == 0 || !is_of_head(results.items[r].name, all.items[0].heads);
        for (int64_t i = 0, width = shape_count(shape_tail(array.shape)); i < width; i++) {
            PUSH(arena, &layout.names,
                 column_name(arena, results.items[r], i, is_of_target ? target : NULL));
            PUSH(arena, &layout.columns,
                 (ResultColumn){r, i, width, array.dtype == DTYPE_I32, is_of_target});
        }
    }
    for (const Predictions *file = all.items; file < all.items + all.count; file++) {
        layout.has_path |= !file->table;
        layout.has_index |= !file->table && !file->photos.count;
        for (int i = 0; file->table && i < file->table->names.count; i++)
            if (!strings_contain(layout.echoed, file->table->names.items[i]))
                PUSH(arena, &layout.echoed, file->table->names.items[i]);
    }
    return layout;
}

// A table may hold earlier predictions, which are kept under other names.
static StringList header_of(Arena *arena, const Layout *layout, const DataTable *first) {
    StringList own = {0}, header = {0};
    if (layout->has_path) PUSH(arena, &own, "path");
    if (layout->has_index) PUSH(arena, &own, "index");
    for (int i = 0; i < layout->names.count; i++)
        PUSH(arena, &own, layout->names.items[i]);
    for (int i = 0; i < layout->echoed.count; i++) {
        const char *given = layout->echoed.items[i], *name = given;
        while (strings_contain(own, name) ||
               (name != given && strings_contain(layout->echoed, name)))
            name = str_format(arena, "input/%s", name);
        if (name != given) log_info("the table's own column %s is written as %s", given, name);
        bool is_unnamed = first && i < first->names.count && first->columns[i].is_unnamed;
        PUSH(arena, &header, is_unnamed && layout->format <= TABLE_XLSX ? "" : name);
    }
    for (int i = 0; i < own.count; i++)
        PUSH(arena, &header, own.items[i]);
    return header;
}

// One of a table's columns, as it goes back out.
typedef struct {
    int index;          // -1 if this table lacks it
    TableColumn values; // has a type if its texts are to be written as that
    CellKind kind;
} Echo;

// Formats that have types get numbers as numbers, and a workbook dates as dates. CSV keeps the
// user's text, except that all its numbers have one decimal mark.
static Echo echo_of(Arena *arena, const DataTable *table, const char *name, TableFormat format) {
    Echo echo = {strings_index(table->names, name), .kind = CELL_NUMBER};
    TableColumn values;
    if (echo.index < 0) return echo;
    if (table_try(arena, table, echo.index, COLUMN_NUMBER, &values)) {
        bool is_exact = format >= TABLE_XLSX || values.decimal_mark == ',';
        for (int64_t row = 0; is_exact && row < table->row_count; row++) {
            TableCell cell = table_cell(table, row, echo.index);
            is_exact = cell.kind != CELL_TEXT || !number_is_too_long(cell.value.text);
        }
        if (is_exact && (table->separator || values.decimal_mark == ',')) echo.values = values;
    } else if (format == TABLE_XLSX && table_try(arena, table, echo.index, COLUMN_DATE, &values)) {
        echo = (Echo){echo.index, values, CELL_DAY};
        for (int64_t row = 0; row < table->row_count; row++)
            if (fabs(fmod(values.numbers[row], DAY_SECONDS)) > 0) echo.kind = CELL_MOMENT;
    }
    return echo;
}

static TableCell echoed_cell(const DataTable *table, const Echo *echo, int64_t row) {
    if (!table || echo->index < 0) return (TableCell){CELL_EMPTY};
    TableCell cell = table_cell(table, row, echo->index);
    bool converts =
        cell.kind == CELL_TEXT && echo->values.type && !isnan(echo->values.numbers[row]);
    return converts ? number_cell(echo->kind, echo->values.numbers[row]) : cell;
}

static TableCell result_cell(const Layout *layout, const Predictions *file, ResultColumn column,
                             int64_t row) {
    Array array = file->results.items[column.result].array;
    double value = array_get(array, row * column.stride + column.offset);
    if (column.is_class && column.is_of_target && value >= 0 && value < layout->class_names.count)
        return text_cell(layout->class_names.items[(int)value]);
    return number_cell(column.is_class ? CELL_NUMBER : CELL_FLOAT, value);
}

static void write_file(Arena *arena, TableWriter *writer, const Layout *layout,
                       const Predictions *file) {
    Echo *echoes = NEW_ARRAY(arena, Echo, layout->echoed.count);
    for (int c = 0; file->table && c < layout->echoed.count; c++)
        echoes[c] = echo_of(arena, file->table, layout->echoed.items[c], layout->format);
    for (int64_t row = 0; row < file->results.items[0].array.shape.dims[0]; row++) {
        for (int c = 0; c < layout->echoed.count; c++)
            table_write(writer, echoed_cell(file->table, &echoes[c], row));
        const char *path =
            file->photos.count ? photo_locate(arena, file->photos.items[row]) : file->path;
        if (layout->has_path) table_write(writer, text_cell(remote_restore_urls(arena, path)));
        if (layout->has_index)
            table_write(writer, number_cell(CELL_NUMBER, file->photos.count ? 0 : (double)row));
        for (int c = 0; c < layout->columns.count; c++)
            table_write(writer, result_cell(layout, file, layout->columns.items[c], row));
    }
}

TableWriter *predictions_as_rows(Arena *arena, PredictionsList all, const SampleField *target,
                                 TableFormat format) {
    Layout layout = lay_out(arena, all, target);
    layout.format = format;
    TableWriter *writer =
        table_writer_new(arena, format, header_of(arena, &layout, all.items[0].table));
    for (int i = 0; i < all.count; i++)
        write_file(arena, writer, &layout, &all.items[i]);
    return writer;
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
