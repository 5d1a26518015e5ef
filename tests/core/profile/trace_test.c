// The events of a trace, on a timeline whose figures are known.
#include "core/formats/json.h"
#include "core/profile/trace.h"
#include "tests/core/profile/made_up.h"
#include "tests/support/test.h"

static const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

// Those of the first step, as "NAME FROM-TO" in seconds.
static const char *slices_on(const json_t *events, const char *track) {
    const json_t *thread = NULL, *event;
    size_t i;
    json_array_foreach(events, i, event) {
        if (str_equal(text_at(json_object_get(event, "args"), "name"), track))
            thread = json_object_get(event, "tid");
    }
    StringList slices = {0};
    json_array_foreach(events, i, event) {
        double from = json_number_value(json_object_get(event, "ts")) / 1e6;
        double to = from + json_number_value(json_object_get(event, "dur")) / 1e6;
        if (str_equal(text_at(event, "ph"), "X") && to <= 11 &&
            json_equal(json_object_get(event, "tid"), thread))
            PUSH(test_arena, &slices,
                 str_format(test_arena, "%s %g-%g", text_at(event, "name"), from, to));
    }
    return str_join(test_arena, slices, ", ");
}

static const struct {
    const char *name, *slices;
} tracks[] = {
    {"steps", "step 4 0-10, data_wait 0-1, between steps 10-11"},
    {"stages", "forward 1-7, backward 7-9"},
    {"all threads", "pack 1-2, matmul 7-9"},
    {"thread 0", "matmul 2-6"},
    {"thread 1", "matmul 2-4, matmul 5-7"},
};

TEST_EACH(a_span_lies_on_the_track_of_its_thread, tracks) {
    ASSERT_OK(trace_write("trace.json", made_up_recording(), test_error));
    const json_t *trace = json_read_file(test_arena, "trace.json", test_error);
    ASSERT_OK(trace);
    ck_assert_str_eq(slices_on(json_object_get(trace, "traceEvents"), tracks[_i].name),
                     tracks[_i].slices);
}

TEST(a_trace_that_cannot_be_written_is_an_error) {
    ASSERT_FAILS(trace_write("missing/trace.json", made_up_recording(), test_error), ERROR_RUN,
                 "missing/trace.json");
}
