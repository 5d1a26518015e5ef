// Lays forecasts out as rows.
#include "cli/prediction/forecasts.h"

#include "core/data/series/calendar.h"
#include "core/data/series/windows.h"
#include "core/net/remote.h"

bool are_forecasts(PredictionsList all) {
    for (int i = 0; i < all.count; i++)
        if (all.items[i].windows) return true;
    return false;
}

static bool has_times(const SeriesLayout *layout) {
    return layout->time && layout->step;
}

// A column of the user's own may be named as one of these.
static void add_name(Arena *arena, StringList *header, const char *name) {
    while (strings_contain(*header, name))
        name = str_format(arena, "%s_", name);
    PUSH(arena, header, name);
}

static StringList header_of(Arena *arena, PredictionsList all, const SeriesLayout *layout) {
    const char *keys[] = {all.count > 1 ? "path" : NULL, layout->series,
                          has_times(layout) ? layout->time : NULL, "steps_ahead", layout->site};
    StringList header = {0};
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (keys[i]) add_name(arena, &header, keys[i]);
    ArrayList results = all.items[0].results;
    for (int r = 0; r < results.count; r++)
        for (int i = 0; i < layout->target_count; i++)
            add_name(arena, &header,
                     layout->target_count == 1 ? results.items[r].name
                                               : str_format(arena, "%s/%s", results.items[r].name,
                                                            layout->columns.items[i]));
    return header;
}

static TableCell time_cell(Arena *arena, const Moments *data, int64_t last, int64_t ahead) {
    const SeriesLayout *layout = &data->layout;
    const SeriesMoment *moment = &data->moments[last];
    double time = calendar_time_after(data, last, ahead);
    if (data->has_offsets)
        return text_cell(str_copy(arena, moment_time_text(data, time, moment->offset).text));
    bool whole_days = fmod(moment->time, DAY_SECONDS) == 0 &&
                      (layout->months || fmod(layout->step, DAY_SECONDS) == 0);
    return number_cell(!layout->has_dates ? CELL_NUMBER
                       : whole_days       ? CELL_DAY
                                          : CELL_MOMENT,
                       time);
}

static void write_file(TableWriter *writer, const Predictions *file, int64_t horizon,
                       bool with_path) {
    const Moments *data = file->windows->data;
    const SeriesLayout *layout = &data->layout;
    int64_t sites = max_i64(layout->sites.count, 1), targets = layout->target_count;
    Arena *arena = arena_new();
    const char *path = remote_restore_urls(arena, file->path);
    for (int64_t row = 0; row < file->windows->inputs->count * horizon * sites; row++) {
        int64_t last = file->windows->lasts[row / sites / horizon],
                ahead = row / sites % horizon + 1;
        if (with_path) table_write(writer, text_cell(path));
        if (layout->series)
            table_write(writer, text_cell(data->series_names.items[data->moments[last].series]));
        if (has_times(layout)) table_write(writer, time_cell(arena, data, last, ahead));
        table_write(writer, number_cell(CELL_NUMBER, (double)ahead));
        if (layout->site) table_write(writer, text_cell(layout->sites.items[row % sites]));
        for (int r = 0; r < file->results.count; r++)
            for (int64_t i = row * targets; i < (row + 1) * targets; i++)
                table_write(writer,
                            number_cell(CELL_FLOAT, array_get(file->results.items[r].array, i)));
    }
    arena_free(arena);
}

TableWriter *forecasts_as_rows(Arena *arena, PredictionsList all, const SampleField *target,
                               TableFormat format, Error *error) {
    for (const Predictions *file = all.items; file < all.items + all.count; file++) {
        if (!file->windows) {
            fail(error, ERROR_CONFIG,
                 "the rows for %s, which holds arrays, would not suit those for "
                 "a table of series",
                 file->path);
            error_hint(error, "predict for each in a command of its own");
            return NULL;
        }
        for (const NamedArray *result = file->results.items;
             result < file->results.items + file->results.count; result++) {
            if (shape_count(shape_tail(result->array.shape)) == shape_count(target->shape))
                continue;
            fail(error, ERROR_CONFIG, "`%s` is %s for each series, and rows need the targets' %s",
                 result->name, shape_text(shape_tail(result->array.shape)).text,
                 shape_text(target->shape).text);
            error_hint(error, "write arrays with -o FILE.npz");
            return NULL;
        }
    }
    TableWriter *writer =
        table_writer_new(arena, format, header_of(arena, all, &all.items[0].windows->data->layout));
    for (int i = 0; i < all.count; i++)
        write_file(writer, &all.items[i], target->shape.dims[0], all.count > 1);
    return writer;
}
