// The arithmetic of a report, on a timeline whose figures are known.
#include "cli/display/profile.h"
#include "core/profile/report.h"
#include "tests/core/profile/made_up.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

static json_t *report_of(const Recording *recording, double peak_flops) {
    const char *order[] = {"", "a", "idle", "b"};
    return report_build(test_arena, recording,
                        (ReportFacts){"toy", peak_flops, .layers = {order, COUNT_OF(order)}});
}

static const json_t *find(const json_t *json, const char *path) {
    StringList keys = key_split(test_arena, path);
    for (int i = 0; i < keys.count; i++)
        json = json_is_array(json) ? json_array_get(json, strtoul(keys.items[i], NULL, 10))
                                   : json_object_get(json, keys.items[i]);
    return json;
}

static const struct {
    const char *path, *json;
} facts[] = {
    {"first_step", "4"},
    {"last_step", "5"},
    {"samples_per_sec", "0.8"},
    {"seconds_between_steps", "1.0"},
    {"step.seconds", "10.0"},
    {"step.flops", "1800"},
    {"stages.0.stage", "\"data_wait\""},
    {"stages.0.seconds", "1.0"},
    {"stages.2.stage", "\"forward\""},
    {"stages.2.seconds", "5.0"},
    {"stages.4.stage", "\"backward\""},
    {"stages.4.share_of_step", "0.2"},
    // A second after the last kernel, and one for which each thread was idle.
    {"stages.7.stage", "\"outside_kernels\""},
    {"stages.7.seconds", "2.0"},

    {"instructions.0.kernel", "\"pack\""},
    {"instructions.0.flops_per_sec", "null"},
    {"instructions.0.bytes_per_sec", "240.0"},
    {"instructions.1.layers", "[\"b\"]"},
    {"instructions.1.seconds", "3.0"},
    {"instructions.1.calls", "1.0"},
    {"instructions.1.flops", "600"},
    {"instructions.1.share_of_peak", "0.2"},
    {"instructions.1.bytes_read", "240"},
    {"instructions.1.bytes_written", "400"},
    {"instructions.2.seconds", "1.0"},
    {"instructions.3.stage", "\"backward\""},

    {"kernels.0.layers", "[\"b\",\"a\"]"},
    {"kernels.0.calls", "2.0"},
    {"kernels.0.flops_per_sec", "300.0"},
    {"kernels.1.stage", "\"backward\""},
    {"kernels.2.kernel", "\"pack\""},

    {"layers.0.layer", "\"a\""},
    {"layers.0.forward.seconds", "1.0"},
    {"layers.0.backward.seconds", "2.0"},
    {"layers.1.layer", "\"b\""},
    {"layers.1.seconds", "4.0"},
};

TEST_EACH(a_piece_counts_for_its_share_of_the_work_and_of_the_threads, facts) {
    const json_t *report = report_of(made_up_recording(), 1000);
    ck_assert_str_eq(json_line(test_arena, find(report, facts[_i].path)), facts[_i].json);
}

TEST(an_unknown_peak_gives_no_share_of_it) {
    const json_t *report = report_of(made_up_recording(), 0);
    ck_assert(json_is_null(find(report, "peak_flops_per_sec")));
    ck_assert(json_is_null(find(report, "step.share_of_peak")));
}

TEST(the_spans_of_an_unfinished_step_are_discarded) {
    Recording *recording = made_up_recording();
    const json_t *before = report_of(recording, 1000);
    PUSH(test_arena, &recording->timeline->spans, recording->timeline->spans.items[0]);
    recording_discard(recording);
    ck_assert(json_equal(before, report_of(recording, 1000)));
}

static const char *printed(double peak_flops, int64_t row_limit) {
    ProfilerSettings settings = {.tables = {(const char *[]){"instructions"}, 1},
                                 .row_limit = row_limit};
    ck_assert(freopen("tables.txt", "w", stdout));
    print_profile(report_of(made_up_recording(), peak_flops), &settings);
    fflush(stdout);
    Bytes text;
    ASSERT_OK(file_read(test_arena, "tables.txt", &text, test_error));
    return (const char *)text.data;
}

TEST(a_rate_above_the_peak_gets_a_footnote) {
    ck_assert(!strstr(printed(1000, 0), "Winograd"));
    const char *text = printed(400, 0);
    ck_assert(strstr(text, "*150") && strstr(text, "Winograd"));
}

TEST(a_row_limit_keeps_the_slowest_rows_and_sums_the_others) {
    const char *text = printed(1000, 2);
    ck_assert(strstr(text, "3000.000") && !strstr(text, "pack"));
    ck_assert(strstr(text, "and 2 more, with 20.0% of the step"));
}
