// Finds the windows that cross no gap, series or split, and reads them.
#include "core/data/series/windows.h"

#include "core/base/log.h"
#include "core/data/series/gaps.h"
#include "core/data/series/periods.h"

#include <inttypes.h>

const Field series_window_fields[] = {
    FIELD_INT(WindowFields, input_length, REQUIRED, "the steps that the model sees", .min = 1,
              .max = 1 << 20),
    FIELD_INT(WindowFields, horizon, REQUIRED, "the steps after those that it forecasts", .min = 1,
              .max = 1 << 15),
    FIELD_INT(WindowFields, stride, 1, "the steps from one window to the next", .min = 1,
              .max = 1 << 20),
    FIELD_FLOAT(WindowFields, test_fraction, auto,
                "the share at the end that is the test split, after val_fraction's; auto is 0",
                .min = 0, .below = 1),
    FIELD_STRING(WindowFields, val_start, null, "the time at which validation starts, instead"),
    FIELD_STRING(WindowFields, test_start, null,
                 "the time at which the test split starts, instead"),
    FIELD_STRING(WindowFields, end, null, "the time from which rows are left out"),
    FIELD_BOOL(WindowFields, look_back, false,
               "whether inputs may start in an earlier split; targets never cross"),
    {0},
};

typedef struct {
    Split split;
    const Moments *data;
    const int64_t *starts;
} WindowSplit;

static bool read_window(const Split *split, int64_t index, uint64_t key, void *const *fields,
                        Error *error) {
    const WindowSplit *windows = (const WindowSplit *)split;
    const Moments *data = windows->data;
    const SampleField *input = split->signature->fields, *target = input + 1;
    const float *from = data->values + windows->starts[index] * data->width;
    if (fields[0]) memcpy(fields[0], from, (size_t)sample_field_bytes(input));
    if (split->signature->count == 1 || !fields[1]) return true;
    from += shape_count(input->shape);
    int64_t targets = data->layout.target_count, rows = shape_count(target->shape) / targets;
    for (int64_t row = 0; row < rows; row++)
        memcpy((float *)fields[1] + row * targets, from + row * data->layout.columns.count,
               (size_t)targets * sizeof(float));
    return true;
}

static char *locate_window(const Split *split, Arena *arena, int64_t index, int field) {
    const WindowSplit *windows = (const WindowSplit *)split;
    return str_format(arena, "%s: the window from %s", windows->data->name,
                      moment_place(arena, windows->data, windows->starts[index]));
}

static Split *split_of(Arena *arena, const Signature *signature, const Moments *data,
                       IntList starts) {
    if (!starts.count) return NULL;
    WindowSplit windows = {{starts.count,
                            signature,
                            true,
                            read_window,
                            locate_window,
                            {starts.count * (int64_t)sizeof(int64_t)}},
                           data,
                           starts.items};
    return arena_copy(arena, &windows, sizeof windows);
}

// The windows whose targets lie in [from, until).
static Split *cut(Dataset *dataset, const WindowFields *fields, const Moments *data, double from,
                  double until) {
    IntList starts = {0};
    int64_t length = fields->input_length + fields->horizon;
    for (int64_t last = 0, unbroken = 0, next = 0; last < data->count; last++) {
        unbroken = moment_continues(data, last) ? unbroken + 1 : 1;
        if (unbroken == 1) next = 0;
        int64_t first = last - length + 1;
        if (unbroken < length || first < next || data->moments[last].time >= until ||
            data->moments[first + (fields->look_back ? fields->input_length : 0)].time < from)
            continue;
        PUSH(dataset->arena, &starts, first);
        next = first + fields->stride;
    }
    return split_of(dataset->arena, &dataset->signature, data, starts);
}

// Each column's, over the sites and series, of the moments before `until`.
static Normalization standardization(Arena *arena, const Moments *data, double until) {
    int columns = data->layout.columns.count;
    double *mean = NEW_ARRAY(arena, double, columns), *std = NEW_ARRAY(arena, double, columns);
    double *counts = NEW_ARRAY(arena, double, columns);
    for (int64_t i = 0; i < data->count * data->width; i++) { // Welford's method
        if (data->moments[i / data->width].time >= until || isnan(data->values[i])) continue;
        int64_t column = i % columns;
        double distance = data->values[i] - mean[column];
        mean[column] += distance / ++counts[column];
        std[column] += distance * (data->values[i] - mean[column]);
    }
    for (int i = 0; i < columns; i++) {
        std[i] = std[i] > 0 ? sqrt(std[i] / counts[i]) : 1;
        if (std[i] < 1e-5 * fabs(mean[i]))
            log_warning(
                "%s: the column \"%s\" varies too little around %g for float32; subtract that",
                data->name, data->layout.columns.items[i], mean[i]);
    }
    return (Normalization){columns, 1, mean, std, .along_last = true};
}

// That of the model which is evaluated or fine-tuned, if it has the same columns: its weights were
// made for its own scaling.
static const SampleField *earlier_input(const Dataset *dataset, const SeriesLayout *layout) {
    const DatasetOptions *options = &dataset->options;
    const Signature *earlier = options->trained ? options->trained : options->inherited;
    const SeriesLayout *known = earlier ? earlier->fields[0].series : NULL;
    if (!known || known->columns.count != layout->columns.count) return NULL;
    for (int i = 0; i < known->columns.count; i++)
        if (!str_equal(known->columns.items[i], layout->columns.items[i])) return NULL;
    return earlier->fields;
}

static bool fail_empty(const Dataset *dataset, const WindowFields *fields, const Moments *data,
                       SplitId id, const double *starts, Error *error) {
    int64_t moments = 0, longest = 0;
    bool has_gaps = false;
    for (int64_t i = 0, unbroken = 0; i < data->count; i++) {
        const SeriesMoment *moment = &data->moments[i];
        bool inside = moment->time >= starts[id] && moment->time < starts[id + 1];
        has_gaps |=
            unbroken && inside && moment[-1].series == moment->series && !moment_continues(data, i);
        unbroken = !inside ? 0 : moment_continues(data, i) ? unbroken + 1 : 1;
        moments += inside;
        longest = max_i64(longest, unbroken);
    }
    bool looks_back = id != SPLIT_TRAIN && fields->look_back;
    fail(error, ERROR_DATA,
         "%s: the %s split has no window: it has %" PRId64 " step%s, with at most %" PRId64
         " in a row, and %s %" PRId64,
         data->name, split_names[id], moments, moments == 1 ? "" : "s", longest,
         looks_back ? "the horizon, after a whole input, takes" : "input_length and horizon take",
         fields->horizon + (looks_back ? 0 : fields->input_length));
    if (has_gaps) return error_hint(error, "%s", gaps_hint);
    return error_hint(error, "shorten the windows, or lengthen the split%s",
                      id == SPLIT_TRAIN || looks_back
                          ? ""
                          : "; dataset.look_back=true lets its inputs start before it");
}

// One number of the moments, in the series that is [begin, end); 0 if it has none.
static double range_of(const Moments *data, int64_t begin, int64_t end, int64_t number) {
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = begin; i < end; i++) {
        low = fmin(low, data->values[i * data->width + number]);
        high = fmax(high, data->values[i * data->width + number]);
    }
    return fmax(high - low, 0);
}

// Standardised with the others, what such a target does is lost in float32's rounding.
static void report_faint_series(const Moments *data, const Normalization *scaling) {
    const SeriesLayout *layout = &data->layout;
    for (int64_t begin = 0, end = 0; begin < data->count; begin = end) {
        while (end < data->count && data->moments[end].series == data->moments[begin].series)
            end++;
        for (int64_t i = 0; i < data->width; i++) {
            int64_t column = i % layout->columns.count;
            double range = column < layout->target_count ? range_of(data, begin, end, i) : 0;
            if (!range || range >= 1e-5 * scaling->std[column]) continue;
            log_warning("%s: \"%s\"%s%s%s%s varies by %.3g, which float32 loses beside the "
                        "column's deviation of %.3g; rescale it, or train on it apart",
                        data->name, layout->columns.items[column],
                        layout->series ? " of the series " : "",
                        layout->series ? data->series_names.items[data->moments[begin].series] : "",
                        layout->site ? " at the site " : "",
                        layout->site ? layout->sites.items[i / layout->columns.count] : "", range,
                        scaling->std[column]);
            return;
        }
    }
}

static void report_short_series(const WindowFields *fields, const Moments *data) {
    int64_t length = fields->input_length + fields->horizon, count = 0;
    const char *first = NULL;
    for (int64_t begin = 0, end = 0; data->series_names.count && begin < data->count; begin = end) {
        while (end < data->count && data->moments[end].series == data->moments[begin].series)
            end++;
        if (end - begin < length && !count++)
            first = data->series_names.items[data->moments[begin].series];
    }
    if (count)
        log_warning("%s: %" PRId64 " series, such as %s, %s fewer than the %" PRId64
                    " steps of a window, and cannot be used",
                    data->name, count, first, count == 1 ? "has" : "have", length);
}

bool series_cut_windows(Dataset *dataset, const WindowFields *fields, const Moments *data,
                        Error *error) {
    Periods periods;
    if (!periods_find(dataset, fields, data, &periods, error)) return false;
    const SeriesLayout *layout = &data->layout;
    const double *starts = periods.starts;
    const SampleField *earlier = earlier_input(dataset, layout);
    Normalization of_inputs =
        earlier ? earlier->normalization : standardization(dataset->arena, data, starts[SPLIT_VAL]);
    Normalization of_targets = of_inputs;
    of_targets.channels = layout->target_count;
    dataset->signature =
        (Signature){2,
                    {{"input", DTYPE_F32, series_shape(layout, fields->input_length, false),
                      .normalization = of_inputs, .series = layout},
                     {"target", DTYPE_F32, series_shape(layout, fields->horizon, true),
                      .normalization = of_targets}}};
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        Split *split = cut(dataset, fields, data, starts[id], starts[id + 1]);
        dataset->splits[id] = split;
        if (split && id == SPLIT_TRAIN)
            split->footprint.resident += data->count * (data->width * (int64_t)sizeof(float) +
                                                        (int64_t)sizeof(SeriesMoment));
        if (!split && periods.is_wanted[id] && !dataset->options.trained)
            return fail_empty(dataset, fields, data, id, starts, error);
    }
    report_short_series(fields, data);
    report_faint_series(data, &dataset->signature.fields[0].normalization);
    if (!dataset->options.trained) return true;
    double all[] = {-INFINITY, INFINITY};
    dataset->undivided = cut(dataset, fields, data, all[0], all[1]);
    return dataset->undivided || fail_empty(dataset, fields, data, SPLIT_TRAIN, all, error);
}

static bool lacks_targets(const Moments *data, int64_t index) {
    for (int64_t i = 0; i < data->width; i++)
        if (i % data->layout.columns.count < data->layout.target_count &&
            !isnan(data->values[index * data->width + i]))
            return false;
    return true;
}

static bool check_window(Arena *arena, const Moments *data, int64_t begin, int64_t last,
                         int64_t length, Error *error) {
    if (last - begin + 1 < length)
        return fail(error, ERROR_DATA,
                    "%s: the model forecasts from %" PRId64 " steps, and there are %" PRId64
                    " up to %s",
                    data->name, length, last - begin + 1, moment_place(arena, data, last));
    for (int64_t i = last; i > last - length; i--) {
        if (i == last - length + 1 ? data->moments[i].is_whole : moment_continues(data, i))
            continue;
        fail(error, ERROR_DATA,
             "%s: the model forecasts from the last %" PRId64 " steps%s%s, but %s", data->name,
             length, data->layout.step ? " of " : "",
             data->layout.step ? series_step_text(&data->layout).text : "",
             gap_text(arena, data, i));
        return error_hint(error, "complete the series; dataset.fill_limit=N repeats the last "
                                 "number over gaps of up to N steps");
    }
    return true;
}

const LastWindows *series_last_windows(Arena *arena, const Moments *data, const Signature *inputs,
                                       Error *error) {
    int64_t length = inputs->fields[0].shape.dims[0];
    IntList starts = {0}, lasts = {0};
    for (int64_t begin = 0, end = 0; begin < data->count; begin = end) {
        while (end < data->count && data->moments[end].series == data->moments[begin].series)
            end++;
        int64_t last = end - 1;
        while (last > begin && lacks_targets(data, last))
            last--;
        if (!check_window(arena, data, begin, last, length, error)) return NULL;
        PUSH(arena, &starts, last - length + 1);
        PUSH(arena, &lasts, last);
    }
    LastWindows windows = {split_of(arena, inputs, data, starts), data, lasts.items};
    return arena_copy(arena, &windows, sizeof windows);
}
