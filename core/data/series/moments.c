// Sorts a table's rows into moments.
#include "core/data/series/moments.h"

#include "core/data/series/calendar.h"
#include "core/data/series/gaps.h"

#include <stdlib.h>

typedef struct {
    int series, site;
    double time;
    int64_t row;
    int offset;
} Key;

typedef struct {
    Arena *arena;
    const DataTable *table;
    Moments shape; // without moments
    Key *keys;     // one for each row
    Error *error;
} Reader;

// A column that places rows, so that it can have no missing cell.
static bool take_key(const Reader *reader, const char *name, ColumnType type, TableColumn *column) {
    const DataTable *table = reader->table;
    int index = table_require(table, name, reader->error);
    if (index < 0 || !table_take(reader->arena, table, index, type, column, reader->error))
        return false;
    if (type == COLUMN_AUTO && column->type == COLUMN_TEXT)
        return take_key(reader, name, COLUMN_DATE, column);
    for (int64_t row = 0; row < table->row_count; row++)
        if (table_is_missing(column, row))
            return fail(reader->error, ERROR_DATA, "%s: the column \"%s\" has no value",
                        table_place(reader->arena, table, row), name);
    return true;
}

static bool take_series(Reader *reader) {
    TableColumn column;
    if (!take_key(reader, reader->shape.layout.series, COLUMN_TEXT, &column)) return false;
    reader->shape.series_names = column.texts;
    for (int64_t row = 0; row < reader->table->row_count; row++)
        reader->keys[row].series = column.codes[row];
    return true;
}

static bool take_sites(Reader *reader, bool fresh) {
    Arena *arena = reader->arena;
    SeriesLayout *layout = &reader->shape.layout;
    TableColumn column;
    if (!take_key(reader, layout->site, COLUMN_TEXT, &column)) return false;
    for (int i = 0; fresh && i < column.texts.count; i++)
        PUSH(arena, &layout->sites, column.texts.items[i]);
    if (fresh) strings_sort(layout->sites);
    StringList known = {0};
    for (int i = 0; i < layout->sites.count; i++)
        PUSH(arena, &known, cell_key(arena, layout->sites.items[i]));
    int *places = NEW_ARRAY(arena, int, column.texts.count);
    for (int i = 0; i < column.texts.count; i++)
        places[i] = strings_index(known, cell_key(arena, column.texts.items[i]));
    for (int64_t row = 0; row < reader->table->row_count; row++) {
        if ((reader->keys[row].site = places[column.codes[row]]) >= 0) continue;
        table_fail_cell(reader->table, row, table_index(reader->table, layout->site),
                        "which is no site that the model knows", reader->error);
        return hint_nearest(reader->error, column.texts.items[column.codes[row]], layout->sites);
    }
    return true;
}

static bool take_times(Reader *reader, bool fresh) {
    SeriesLayout *layout = &reader->shape.layout;
    TableColumn column;
    int index = table_index(reader->table, layout->time);
    // Among other columns 20240131 is a number, and here a day.
    if (fresh)
        layout->has_dates =
            index >= 0 && table_try(reader->arena, reader->table, index, COLUMN_DATE, &column);
    ColumnType type = layout->has_dates ? COLUMN_DATE : fresh ? COLUMN_AUTO : COLUMN_NUMBER;
    if (!take_key(reader, layout->time, type, &column)) return false;
    layout->has_dates = column.type == COLUMN_DATE;
    for (int64_t row = 0; row < reader->table->row_count; row++) {
        Key *key = &reader->keys[row];
        TableCell cell = table_cell(reader->table, row, index);
        key->time = column.numbers[row];
        if (layout->has_dates && cell.kind == CELL_TEXT)
            reader->shape.has_offsets |= date_offset(cell.value.text, &key->offset);
    }
    return true;
}

static int compare(double a, double b) {
    return (a > b) - (a < b);
}

static int compare_keys(const void *first, const void *second) {
    const Key *a = first, *b = second;
    if (a->series != b->series) return compare(a->series, b->series);
    if (a->time != b->time) return compare(a->time, b->time);
    return a->site != b->site ? compare(a->site, b->site) : compare((double)a->row, (double)b->row);
}

// Without times, each site of each series counts its own rows.
static void number_rows(const Reader *reader) {
    Key *keys = reader->keys;
    qsort(keys, (size_t)reader->table->row_count, sizeof *keys, compare_keys);
    for (int64_t i = 0; i < reader->table->row_count; i++) {
        bool same = i && keys[i].series == keys[i - 1].series && keys[i].site == keys[i - 1].site;
        keys[i].time = same ? keys[i - 1].time + 1 : 1;
    }
}

static bool starts_moment(const Key *keys, int64_t i) {
    return !i || keys[i].series != keys[i - 1].series || keys[i].time != keys[i - 1].time;
}

// 0 on failure.
static int64_t count_moments(const Reader *reader) {
    const Key *keys = reader->keys;
    int64_t count = 0;
    for (int64_t i = 0; i < reader->table->row_count; i++) {
        count += starts_moment(keys, i);
        if (starts_moment(keys, i) || keys[i].site != keys[i - 1].site) continue;
        fail(reader->error, ERROR_DATA, "%s: the time %s is that of %s too",
             table_place(reader->arena, reader->table, keys[i].row),
             moment_time_text(&reader->shape, keys[i].time, keys[i].offset).text,
             table_place(reader->arena, reader->table, keys[i - 1].row));
        error_hint(
            reader->error,
            "if a column tells several series apart, train with its name in dataset.series "
            "or dataset.site; if clocks went back, give the times their offsets, as in +01:00");
        return 0;
    }
    return count;
}

static bool take_column(const Reader *reader, int column, Moments *data) {
    const DataTable *table = reader->table;
    StringList names = data->layout.columns;
    int index = table_require(table, names.items[column], reader->error);
    Arena *scratch = arena_new();
    TableColumn taken;
    bool valid =
        index >= 0 && table_take(scratch, table, index, COLUMN_NUMBER, &taken, reader->error);
    for (int64_t i = 0, moment = -1; valid && i < table->row_count; i++) {
        Key key = reader->keys[i];
        moment += starts_moment(reader->keys, i);
        data->values[moment * data->width + key.site * names.count + column] =
            (float)taken.numbers[key.row];
    }
    arena_free(scratch);
    return valid;
}

Moments *moments_new(Arena *arena, Moments like, int64_t count, Error *error) {
    Shape shape = series_shape(&like.layout, count, false);
    int64_t bytes = array_bytes((Array){DTYPE_F32, shape});
    like.count = count;
    like.width = shape_count(shape_tail(shape));
    like.values = arena_try_alloc(arena, (size_t)bytes);
    like.moments =
        like.values ? arena_try_alloc(arena, (size_t)count * sizeof(SeriesMoment)) : NULL;
    if (!like.moments) {
        fail(error, ERROR_DATA, "%s: there is no memory for its numbers, %s", like.name,
             shape_text(shape).text);
        return NULL;
    }
    for (int64_t i = 0; i < count * like.width; i++)
        like.values[i] = NAN;
    return arena_copy(arena, &like, sizeof like);
}

Moments *moments_read(Arena *arena, const DataTable *table, SeriesLayout layout, bool fresh,
                      Error *error) {
    if (!table->row_count) {
        fail(error, ERROR_DATA, "%s has no rows", table->name);
        return NULL;
    }
    Key *keys = NEW_ARRAY(arena, Key, table->row_count);
    Reader reader = {arena, table, {table->name, layout}, keys, error};
    for (int64_t row = 0; row < table->row_count; row++)
        keys[row].row = row;
    if ((layout.series && !take_series(&reader)) || (layout.site && !take_sites(&reader, fresh)) ||
        (layout.time && !take_times(&reader, fresh)))
        return NULL;
    if (!layout.time) number_rows(&reader);
    qsort(keys, (size_t)table->row_count, sizeof *keys, compare_keys);
    int64_t count = count_moments(&reader);
    Moments *data = count ? moments_new(arena, reader.shape, count, error) : NULL;
    for (int64_t i = 0, moment = 0; data && i < table->row_count; i++)
        if (starts_moment(keys, i))
            data->moments[moment++] = (SeriesMoment){keys[i].time, .series = keys[i].series,
                                                     .offset = (int16_t)keys[i].offset};
    for (int column = 0; data && column < layout.columns.count; column++)
        if (!take_column(&reader, column, data)) return NULL;
    if (data && fresh && layout.step) calendar_find_step(data);
    return data ? gaps_mark(arena, data, error) : NULL;
}

ShortText moment_time_text(const Moments *data, double time, int offset) {
    return data->has_offsets ? date_text_at(time, offset) : series_time_text(&data->layout, time);
}

const char *moment_place(Arena *arena, const Moments *data, int64_t index) {
    const SeriesMoment *moment = &data->moments[index];
    const char *time = str_format(arena, "%s%s", data->layout.time ? "" : "row ",
                                  moment_time_text(data, moment->time, moment->offset).text);
    if (!data->series_names.count) return time;
    return str_format(arena, "%s of the series %s", time, data->series_names.items[moment->series]);
}
