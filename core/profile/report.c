// Groups the instructions' tallies, and writes the groups as JSON.
#include "core/profile/report.h"

#include "core/profile/describe.h"
#include "core/profile/tally.h"

#include <math.h>
#include <stdlib.h>

enum { PROFILE_FORMAT_VERSION = 1 };

typedef struct {
    Arena *arena;
    TallyList tallies;
    double step_seconds, peak_flops;
} Report;

static json_t *ratio(double numerator, double denominator) {
    return numerator > 0 ? json_from_number(numerator / denominator) : json_null();
}

// Adds the figures to `row`, and returns it.
static json_t *with_work(const Report *report, json_t *row, Work work) {
    double bytes = work.bytes_read + work.bytes_written;
    json_t *figures = json_pack(
        "{s:o, s:o, s:o, s:I, s:o, s:o, s:I, s:I, s:o}", "seconds", json_from_number(work.seconds),
        "share_of_step", json_from_number(work.seconds / report->step_seconds), "calls",
        json_from_number(round(work.calls * 1e6) / 1e6), "flops", (json_int_t)llround(work.flops),
        "flops_per_sec", ratio(work.flops, work.seconds), "share_of_peak",
        ratio(work.flops, work.seconds * report->peak_flops), "bytes_read",
        (json_int_t)llround(work.bytes_read), "bytes_written",
        (json_int_t)llround(work.bytes_written), "bytes_per_sec", ratio(bytes, work.seconds));
    json_object_update(row, json_own(report->arena, figures));
    return row;
}

static json_t *stage_row(const Report *report, const char *name, Work work) {
    return with_work(report, json_pack("{s:s}", "stage", name), work);
}

static json_t *stage_rows(const Report *report, double waiting) {
    Work stages[STAGE_COUNT] = {0};
    for (int i = 0; i < report->tallies.count; i++) {
        const Tally *tally = &report->tallies.items[i];
        work_add(&stages[describe_stage(tally->instruction->place)], tally->work);
    }
    json_t *rows = json_array();
    json_array_append_new(rows, stage_row(report, "data_wait", (Work){waiting}));
    double rest = report->step_seconds - waiting;
    for (int i = 0; i < STAGE_COUNT; i++) {
        if (i != describe_stage((Place){.phase = PHASE_EXCHANGE}) || stages[i].seconds)
            json_array_append_new(rows, stage_row(report, stage_names[i], stages[i]));
        rest -= stages[i].seconds;
    }
    json_array_append_new(rows, stage_row(report, "outside_kernels", (Work){fmax(rest, 0)}));
    return rows;
}

// The tallies that have one key.
typedef struct {
    const Tally *first; // NULL if there are none
    Work work, forward, backward;
    StringList paths;
} Group;

typedef struct {
    Arena *arena;
    json_t *indices; // by key
    LIST(Group) list;
} Groups;

static Group *group_of(Groups *groups, const char *key) {
    if (!groups->indices) groups->indices = json_own(groups->arena, json_object());
    if (!json_object_get(groups->indices, key)) {
        json_object_set_new_nocheck(groups->indices, key, json_integer(groups->list.count));
        PUSH(groups->arena, &groups->list, (Group){0});
    }
    return &groups->list.items[json_integer_value(json_object_get(groups->indices, key))];
}

static void group_add(Groups *groups, const char *key, const Tally *tally) {
    Group *group = group_of(groups, key);
    Place place = tally->instruction->place;
    if (!group->first) group->first = tally;
    work_add(&group->work, tally->work);
    work_add(place.backward ? &group->backward : &group->forward, tally->work);
    bool listed = !place.path;
    for (int i = 0; i < group->paths.count && !listed; i++)
        listed = str_equal(group->paths.items[i], place.path);
    if (!listed) PUSH(groups->arena, &group->paths, place.path);
}

static json_t *layer_rows(const Report *report, StringList order) {
    Groups groups = {report->arena};
    for (int i = 0; i < order.count; i++)
        group_of(&groups, order.items[i]);
    for (int i = 0; i < report->tallies.count; i++) {
        Place place = report->tallies.items[i].instruction->place;
        // No path is a lone dot, so that stands for what the task computes outside all layers.
        if (place.phase == PHASE_MODEL)
            group_add(&groups, place.path ? place.path : ".", &report->tallies.items[i]);
    }
    json_t *rows = json_array();
    for (int i = 0; i < groups.list.count; i++) {
        const Group *group = &groups.list.items[i];
        if (!group->first) continue;
        Place place = group->first->instruction->place;
        json_t *row = with_work(report,
                                json_pack("{s:o, s:o}", "layer", json_from_text(place.path), "type",
                                          json_from_text(place.type)),
                                group->work);
        json_object_set_new(row, "forward", with_work(report, json_object(), group->forward));
        json_object_set_new(row, "backward", with_work(report, json_object(), group->backward));
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *kernel_row(const Report *report, const Tally *tally, StringList paths, Work work) {
    Place place = tally->instruction->place;
    return with_work(report,
                     json_pack("{s:s, s:s, s:s, s:o, s:o}", "kernel", tally->kernel, "shapes",
                               tally->shapes, "stage", stage_names[describe_stage(place)], "type",
                               json_from_text(place.type), "layers", json_from_strings(paths)),
                     work);
}

static int slowest_first(const void *a, const void *b) {
    double first = ((const Group *)a)->work.seconds, second = ((const Group *)b)->work.seconds;
    return (first < second) - (first > second);
}

static json_t *kernel_rows(const Report *report) {
    Groups groups = {report->arena};
    for (int i = 0; i < report->tallies.count; i++) {
        const Tally *tally = &report->tallies.items[i];
        Place place = tally->instruction->place;
        group_add(&groups,
                  str_format(report->arena, "%s/%s/%d/%s", tally->kernel, tally->shapes,
                             describe_stage(place), place.type ? place.type : ""),
                  tally);
    }
    if (groups.list.count)
        qsort(groups.list.items, (size_t)groups.list.count, sizeof(Group), slowest_first);
    json_t *rows = json_array();
    for (int i = 0; i < groups.list.count; i++) {
        const Group *group = &groups.list.items[i];
        json_array_append_new(rows, kernel_row(report, group->first, group->paths, group->work));
    }
    return rows;
}

static json_t *instruction_rows(const Report *report) {
    json_t *rows = json_array();
    for (int i = 0; i < report->tallies.count; i++) {
        const Tally *tally = &report->tallies.items[i];
        const char *path = tally->instruction->place.path;
        json_array_append_new(
            rows, kernel_row(report, tally, (StringList){&path, path != NULL}, tally->work));
    }
    return rows;
}

json_t *report_build(Arena *arena, const Recording *recording, ReportFacts facts) {
    int count = recording->steps.count;
    const RecordedStep *steps = recording->steps.items;
    Report report = {arena, tally_instructions(arena, recording), .peak_flops = facts.peak_flops};
    double waiting = 0, between = 0, samples = 0;
    for (int i = 0; i < count; i++) {
        report.step_seconds += (steps[i].ended - steps[i].began) / count;
        waiting += (steps[i].fed - steps[i].began) / count;
        between += i ? (steps[i].began - steps[i - 1].ended) / (count - 1) : 0;
        samples += (double)steps[i].samples / count;
    }
    Work whole = {0};
    for (int i = 0; i < report.tallies.count; i++)
        work_add(&whole, report.tallies.items[i].work);
    whole.seconds = report.step_seconds;

    json_t *json =
        json_pack("{s:i, s:s, s:i, s:o, s:I, s:I, s:o, s:o, s:{s:I, s:I}}", "format_version",
                  PROFILE_FORMAT_VERSION, "device", facts.device, "threads", recording->threads,
                  "peak_flops_per_sec", ratio(facts.peak_flops, 1), "first_step",
                  (json_int_t)steps[0].number, "last_step", (json_int_t)steps[count - 1].number,
                  "samples_per_sec", ratio(samples, whole.seconds), "seconds_between_steps",
                  ratio(between, 1), "memory", "planned_bytes", (json_int_t)facts.planned_bytes,
                  "peak_bytes", (json_int_t)facts.peak_bytes);
    json_object_set_new(json, "step", with_work(&report, json_object(), whole));
    json_object_set_new(json, "stages", stage_rows(&report, waiting));
    json_object_set_new(json, "layers", layer_rows(&report, facts.layers));
    json_object_set_new(json, "kernels", kernel_rows(&report));
    json_object_set_new(json, "instructions", instruction_rows(&report));
    return json_own(arena, json);
}
