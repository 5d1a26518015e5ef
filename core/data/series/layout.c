// Saves, reads and describes layouts.
#include "core/data/series/layout.h"

#include "core/formats/table/cell.h"

#include <math.h>
#include <stdio.h>

json_t *series_layout_to_json(const SeriesLayout *layout) {
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:i, s:b, s:f, s:i}", "time",
                     json_from_text(layout->time), "series", json_from_text(layout->series), "site",
                     json_from_text(layout->site), "sites", json_from_strings(layout->sites),
                     "columns", json_from_strings(layout->columns), "target_count",
                     layout->target_count, "has_dates", layout->has_dates, "step", layout->step,
                     "months", layout->months);
}

static const char *name_under(Arena *arena, const json_t *json, const char *key) {
    const char *name = json_string_value(json_object_get(json, key));
    return name ? str_copy(arena, name) : NULL;
}

const SeriesLayout *series_layout_from_json(Arena *arena, json_t *json) {
    SeriesLayout layout = {name_under(arena, json, "time"), name_under(arena, json, "series"),
                           name_under(arena, json, "site")};
    int has_dates;
    if (json_unpack(json, "{s:i, s:b, s:F, s:i}", "target_count", &layout.target_count, "has_dates",
                    &has_dates, "step", &layout.step, "months", &layout.months) != 0 ||
        !json_to_strings(arena, json_object_get(json, "sites"), &layout.sites) ||
        !json_to_strings(arena, json_object_get(json, "columns"), &layout.columns))
        return NULL;
    layout.has_dates = has_dates;
    bool valid = layout.target_count >= 1 && layout.target_count <= layout.columns.count &&
                 !layout.site == !layout.sites.count && layout.step >= 0 && layout.months >= 0 &&
                 layout.months <= 12000;
    return valid ? arena_copy(arena, &layout, sizeof layout) : NULL;
}

Shape series_shape(const SeriesLayout *layout, int64_t steps, bool targets_only) {
    int64_t columns = targets_only ? layout->target_count : layout->columns.count;
    return layout->site ? SHAPE(steps, layout->sites.count, columns) : SHAPE(steps, columns);
}

ShortText series_time_text(const SeriesLayout *layout, double time) {
    if (layout->has_dates) return date_text(time, fmod(time, DAY_SECONDS) != 0);
    ShortText result;
    snprintf(result.text, sizeof result.text, "%.15g", time);
    return result;
}

ShortText series_step_text(const SeriesLayout *layout) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"day", DAY_SECONDS}, {"hour", 3600}, {"minute", 60}, {"second", 1}};
    if (!layout->has_dates) return series_time_text(layout, layout->step);
    int unit = 0;
    while (unit < COUNT_OF(units) - 1 && fmod(layout->step, units[unit].seconds) != 0)
        unit++;
    double count = layout->months ? layout->months : layout->step / units[unit].seconds;
    ShortText result;
    snprintf(result.text, sizeof result.text, "%g %s%s", count,
             layout->months ? "month" : units[unit].name, count == 1 ? "" : "s");
    return result;
}
