// The dataset of a user's time series, in a table with a row for each moment.
#include "core/data/series/time_series.h"

#include "core/base/log.h"
#include "core/data/remote/reading.h"
#include "core/data/series/gaps.h"

typedef struct {
    const char *path, *time, *series, *site;
    StringList target, features;
    WindowFields windows;
    GapRule gaps;
    int64_t fill_limit;
    TableOptions table;
} TimeSeries;

static const Field fields[] = {
    FIELD_PATH(TimeSeries, path, REQUIRED, "a CSV, xlsx, JSON Lines or Parquet file"),
    FIELD_STRING(
        TimeSeries, time, auto,
        "the column of dates or numbers that orders the rows; auto is a column of dates, else "
        "one of numbers with a name such as time, else the rows' own order"),
    FIELD_STRINGS(TimeSeries, target, auto,
                  "the columns to forecast; auto is all that hold numbers"),
    FIELD_STRINGS(
        TimeSeries, features, auto,
        "further columns whose past the model sees; auto is all others that hold numbers"),
    FIELD_STRING(TimeSeries, series, null, "a column that tells independent series apart"),
    FIELD_STRING(TimeSeries, site, null,
                 "a column that tells apart places that are forecast together, as an axis of the "
                 "samples"),
    FIELD_INCLUDE(TimeSeries, windows, series_window_fields),
    FIELD_CHOICE(TimeSeries, gaps, "skip",
                 "skip leaves out the windows that touch a missing step or number; ignore takes "
                 "rows as neighbours however far apart",
                 WORDS("skip", "error", "ignore")),
    FIELD_INT(TimeSeries, fill_limit, 0, "gaps of up to this many steps repeat the last number",
              .min = 0, .max = 1 << 16),
    FIELD_INCLUDE(TimeSeries, table, table_option_fields),
    {0},
};

// Which of a table's columns have a role.
typedef struct {
    const Dataset *dataset;
    const DataTable *table;
    bool *is_taken;
    Error *error;
} Roles;

// Returns the table's own spelling; NULL if the field is, or on failure.
static const char *take(const Roles *roles, const char *field, const char *name) {
    int index =
        name && !failed(roles->error) ? table_require(roles->table, name, roles->error) : -1;
    if (index < 0) return NULL;
    if (roles->is_taken[index])
        instance_fail(roles->dataset->instance, field, roles->error,
                      "the column \"%s\" is named twice", name);
    roles->is_taken[index] = true;
    return roles->table->names.items[index];
}

static bool holds_dates(const DataTable *table, int column) {
    Arena *scratch = arena_new();
    bool holds = table_try(scratch, table, column, COLUMN_DATE, &(TableColumn){0});
    arena_free(scratch);
    return holds;
}

// Dates come before a name, since `T` may be a temperature.
static const char *find_time(const Roles *roles) {
    static const char *const usual[] = {"timestamp", "datetime", "date", "time", "ds", "t", "step"};
    const DataTable *table = roles->table;
    const char *numbered = NULL;
    for (int i = 0; i < COUNT_OF(usual); i++) {
        int index = table_index(table, usual[i]);
        if (index < 0 || roles->is_taken[index]) continue;
        if (holds_dates(table, index)) return table->names.items[index];
        if (!numbered) numbered = table->names.items[index];
    }
    for (int index = 0; index < table->names.count; index++)
        if (!roles->is_taken[index] && holds_dates(table, index)) return table->names.items[index];
    if (numbered) {
        log_info(
            "%s: the numbers in \"%s\" are taken as the time; dataset.time names another column",
            table->name, numbered);
        return numbered;
    }
    log_warning("%s shows no column of times, so its rows count as even steps in their order; "
                "dataset.time names one",
                table->name);
    return NULL;
}

// Adds the columns of numbers that have no role yet.
static bool take_the_rest(const Roles *roles, StringList *columns) {
    Arena *arena = roles->dataset->arena;
    const DataTable *table = roles->table;
    StringList others = {0};
    for (int i = 0; i < table->names.count && !failed(roles->error); i++) {
        if (roles->is_taken[i]) continue;
        Arena *scratch = arena_new();
        TableColumn column;
        bool has_numbers = !table_is_row_index(table, i) &&
                           table_take(scratch, table, i, COLUMN_AUTO, &column, roles->error) &&
                           column.type == COLUMN_NUMBER && column.missing < table->row_count;
        arena_free(scratch);
        PUSH(arena, has_numbers ? columns : &others, table->names.items[i]);
    }
    if (others.count && !failed(roles->error))
        log_info("%s: left out the columns that are no series of numbers: %s", table->name,
                 str_join(arena, others, ", "));
    return !failed(roles->error);
}

static bool find_layout(const Dataset *dataset, const DataTable *table, SeriesLayout *layout,
                        Error *error) {
    Arena *arena = dataset->arena;
    const TimeSeries *config = dataset->instance->self;
    Roles roles = {dataset, table, NEW_ARRAY(arena, bool, table->names.count), error};
    *layout = (SeriesLayout){.step = 1};
    layout->series = take(&roles, "series", config->series);
    layout->site = take(&roles, "site", config->site);
    layout->time = take(&roles, "time", config->time);
    for (int i = 0; i < config->target.count; i++)
        PUSH(arena, &layout->columns, take(&roles, "target", config->target.items[i]));
    StringList features = {0};
    for (int i = 0; i < config->features.count; i++)
        PUSH(arena, &features, take(&roles, "features", config->features.items[i]));
    if (failed(error)) return false;
    if (!config->time) layout->time = take(&roles, "time", find_time(&roles));
    if ((!config->target.count || !instance_has(dataset->instance, "features")) &&
        !take_the_rest(&roles, &layout->columns))
        return false;
    layout->target_count = config->target.count ? config->target.count : layout->columns.count;
    for (int i = 0; i < features.count; i++)
        PUSH(arena, &layout->columns, features.items[i]);
    return layout->target_count ||
           fail(error, ERROR_DATA, "%s has no column of numbers to forecast", table->name);
}

extern const DatasetType time_series_dataset;

TableOptions time_series_options(const Instance *dataset) {
    bool is_one = dataset && dataset->type == &time_series_dataset;
    return is_one ? ((const TimeSeries *)dataset->self)->table : reading_of_remote(dataset).table;
}

static void treat_gaps(const Instance *dataset, SeriesLayout *layout) {
    bool is_one = dataset && dataset->type == &time_series_dataset;
    const TimeSeries *config = is_one ? dataset->self : NULL;
    Reading served = reading_of_remote(dataset);
    if (config || dataset_is_remote(dataset))
        layout->fill_limit = config ? config->fill_limit : served.fill_limit;
    if ((config ? config->gaps : served.gaps) == GAPS_IGNORE) layout->step = layout->months = 0;
}

const LastWindows *time_series_last(Arena *arena, const char *path, TableOptions options,
                                    const Instance *dataset, const Signature *inputs,
                                    Error *error) {
    SeriesLayout layout = *inputs->fields[0].series;
    treat_gaps(dataset, &layout);
    options.known_column = layout.columns.items[0];
    const DataTable *table = table_read(arena, path, options, error);
    const Moments *data = table ? moments_read(arena, table, layout, false, error) : NULL;
    return data ? series_last_windows(arena, data, inputs, error) : NULL;
}

// A trained model's layout holds for other files too, but for how their gaps are treated.
static bool open_series(Dataset *dataset, Error *error) {
    const TimeSeries *config = dataset->instance->self;
    const Signature *trained = dataset->options.trained;
    bool fresh = !trained || !trained->fields[0].series;
    TableOptions options = config->table;
    options.known_column = config->target.count ? config->target.items[0] : config->time;
    const DataTable *table = table_read(dataset->arena, config->path, options, error);
    SeriesLayout layout = fresh ? (SeriesLayout){0} : *trained->fields[0].series;
    if (!table || (fresh && !find_layout(dataset, table, &layout, error))) return false;
    treat_gaps(dataset->instance, &layout);
    const Moments *data = moments_read(dataset->arena, table, layout, fresh, error);
    return data && gaps_report(dataset->arena, data, config->gaps == GAPS_ERROR, error) &&
           series_cut_windows(dataset, &config->windows, data, error);
}

const DatasetType time_series_dataset = {
    COMPONENT("time_series", TimeSeries, fields,
              "sliding windows over the rows of a table, split by time"),
    .val_fraction = 0.1,
    .open = open_series,
    .is_table = true,
};
