// Writing a journal, cutting it back to a checkpoint, and reading it.
#include "core/train/journal/journal.h"

#include "core/base/system.h"
#include "core/train/journal/cut.h"
#include "core/train/journal/reader.h"
#include "core/train/journal/tail.h"
#include "tests/support/test.h"

#include <unistd.h>

#define ONE "{\"step\":1}\n"
#define TWO "{\"step\":2}\n"
#define USE(step) "{\"step\":" #step ",\"kind\":\"system\"}\n"
#define NEW_KIND(step) "{\"step\":" #step ",\"kind\":\"sound\"}\n"
#define START(step) "{\"step\":" #step ",\"kind\":\"start\"}\n"
#define TEXT(file) "{\"step\":1,\"kind\":\"text\",\"key\":\"k\",\"file\":\"" file "\"}\n"

static const char *text_of(const char *path) {
    Bytes bytes;
    ASSERT_OK(file_read(test_arena, path, &bytes, test_error));
    return (const char *)bytes.data;
}

static const struct {
    const char *name, *before;
    Milestone from;
    const char *after;
} cuts[] = {
    {RUN_METRICS, ONE TWO, {2, .logged = true}, ONE TWO},
    {RUN_METRICS, ONE TWO, {2, .logged = false}, ONE},
    {RUN_METRICS, ONE TWO, {0, .logged = true}, ""},
    {RUN_METRICS, ONE "{\"step\":2", {2, .logged = true}, ONE},
    {RUN_METRICS, ONE "{\"step\":2}", {2, .logged = true}, ONE TWO},
    {RUN_METRICS, ONE "a\n" TWO "b\n", {5, .logged = true}, ONE "a\n" TWO "b\n"},
    {RUN_METRICS, ONE "a\n" TWO "b\n" TWO "c", {1, .logged = true}, ONE "a\nb\n"},
    {RUN_METRICS, "a\nb\n", {5, .logged = true}, "a\nb\n"},
    {RUN_METRICS, "a\n" ONE "b\n", {0, .logged = true}, ""},
    {RUN_METRICS, "{\"step\":1.0}\n{\"step\":2e0}\n", {1, .logged = true}, "{\"step\":1.0}\n"},
    {RUN_RECORDS, NEW_KIND(1) NEW_KIND(2), {1, .logged = true}, NEW_KIND(1)},
    {RUN_RECORDS, START(1) USE(2) START(3) USE(3), {2, .logged = true}, START(1) USE(2)},
    {RUN_RECORDS, START(1) USE(2) START(2) USE(2) USE(3), {2, .logged = false}, START(1) USE(2)},
    {RUN_RECORDS, USE(2) START(2) USE(2) USE(3), {2, .logged = true}, USE(2) START(2) USE(2)},
};

TEST_EACH(what_will_be_logged_again_and_torn_ends_are_cut_off, cuts) {
    test_write(cuts[_i].name, cuts[_i].before);
    ASSERT_OK(folder_make("branch", test_error));
    ASSERT_OK(journal_cut("branch", ".", cuts[_i].from, test_error));
    ck_assert_str_eq(text_of(path_join(test_arena, "branch", cuts[_i].name)), cuts[_i].after);
    ASSERT_OK(journal_cut(".", ".", cuts[_i].from, test_error));
    ck_assert_str_eq(text_of(cuts[_i].name), cuts[_i].after);
}

static void log_every_kind(const char *folder) {
    ASSERT_OK(folder_make(folder, test_error));
    Arena *arena = arena_new();
    Journal *journal =
        journal_open(arena, folder, NULL, (Milestone){.logged = true}, NULL, test_error);
    ASSERT_OK(journal);
    float values[] = {0, 1, 1, NAN, 4, 2};
    journal_add(journal,
                (LogEntry){ENTRY_HISTOGRAM, 1, .key = "h", .histogram = histogram_of(values, 5)});
    journal_add(journal, (LogEntry){ENTRY_SCALARS, 1, 1, 100,
                                    .scalars = {(Scalar[]){{"a", 0.1}, {"b", NAN}}, 2}});
    journal_add(journal, (LogEntry){ENTRY_TEXT, 2, .key = "samples/text", .text = "words"});
    journal_add(journal,
                (LogEntry){ENTRY_IMAGE, 2, .key = "../a b", .image = {1, 2, 1, (uint8_t[]){0, 9}}});
    journal_add(journal, (LogEntry){ENTRY_POINTS, 3, .key = "p/q",
                                    .points = {DTYPE_F32, SHAPE(1, 6), values}});
    journal_add(journal, (LogEntry){ENTRY_NOTE, 3, .text = "phase \"tune\""});
    arena_free(arena);
}

TEST(every_kind_is_read_back_in_the_order_of_steps) {
    log_every_kind("run");
    JournalReader *reader = journal_read(test_arena, "run", (JournalPlace){0});
    const LogEntry *entry = journal_next(reader);
    ck_assert(entry->kind == ENTRY_SCALARS && entry->scalars.count == 2);
    ck_assert(entry->scalars.items[0].value == 0.1 && isnan(entry->scalars.items[1].value));
    ck_assert_double_eq_tol(entry->date, system_date() + 100, 50);

    reader = journal_read(test_arena, "run", journal_place(reader));
    Histogram histogram = journal_next(reader)->histogram;
    ck_assert(histogram.count == 4 && histogram.sum == 6 && histogram.sum_of_squares == 18);
    ck_assert(histogram.counts[0] == 1 && histogram.counts[16] == 2 && histogram.counts[63] == 1);
    ck_assert(row_find(journal_next(reader)->scalars, "system/memory_mib")->value > 0);
    ck_assert_str_eq(journal_next(reader)->file, "samples/step-000002-text.txt");
    ck_assert_str_eq(text_of("run/samples/step-000002-text.txt"), "words");
    entry = journal_next(reader);
    ck_assert(str_equal(entry->key, "../a b") && entry->image.width == 2);
    ck_assert_str_eq(text_of(path_join(test_arena, "run", journal_next(reader)->file)),
                     "[[0,1,1,0,4,2]]\n");
    entry = journal_next(reader);
    ck_assert(entry->kind == ENTRY_NOTE && str_equal(entry->text, "phase \"tune\""));
    ck_assert_ptr_null(journal_next(reader));
}

TEST(a_branch_gets_the_samples_up_to_its_step) {
    log_every_kind("run");
    ASSERT_OK(folder_make("branch", test_error));
    ASSERT_OK(journal_cut("branch", "run", (Milestone){2, .logged = true}, test_error));
    ck_assert_int_eq(folder_list(test_arena, "branch/samples").count, 2);
    ck_assert_str_eq(text_of("branch/" RUN_METRICS), text_of("run/" RUN_METRICS));
}

TEST(no_entry_leads_out_of_the_samples_folder) {
    ASSERT_OK(folder_make("samples", test_error));
    test_write("secret", "");
    test_write("samples/own", "");
    ck_assert_int_eq(symlink("../secret", "samples/link"), 0);
    test_write(RUN_RECORDS, TEXT("secret") TEXT("samples/../secret") TEXT("samples/link")
                                TEXT("samples/..") TEXT("samples/gone") TEXT("samples/own"));
    JournalReader *reader = journal_read(test_arena, ".", (JournalPlace){0});
    ck_assert_str_eq(journal_next(reader)->file, "samples/own");
    ck_assert_ptr_null(journal_next(reader));
}

TEST(a_line_that_is_half_written_is_read_once_it_is_whole) {
    test_write(RUN_METRICS, ONE "{\"step\":2");
    JournalReader *reader = journal_read(test_arena, ".", (JournalPlace){0});
    ck_assert(journal_next(reader) && !journal_next(reader));
    test_write(RUN_METRICS, ONE TWO);
    ck_assert_int_eq(journal_next(journal_read(test_arena, ".", journal_place(reader)))->step, 2);
}

static const struct {
    const char *rows, *steps;
    int damaged;
} readings[] = {
    {ONE "{\"step\":2}", "1 2 ", 0},
    {ONE "\r\n{\"step\":2.0}\r\n{\"step\":", "1 2 ", 0},
    {ONE "{\"step\":1.5}\n{\"step\":\"2\"}\n[]\n{\"step\":1e300}\n", "1 ", 4},
    {ONE "{\"step\":9000000}\n" TWO, "1 2 ", 1},
    {"{\"step\":9000000}\n" ONE TWO, "1 2 ", 1},
    {ONE "{\"step\":2,\"time\":1e305}\n{\"step\":3,\"time\":-1}\n", "1 ", 2},
};

TEST_EACH(a_damaged_row_is_counted_and_costs_no_other, readings) {
    test_write(RUN_METRICS, readings[_i].rows);
    JournalReader *reader = journal_read(test_arena, ".", (JournalPlace){0});
    Text steps = {.arena = test_arena};
    int64_t last = 0;
    for (const LogEntry *entry; (entry = journal_next(reader)); last = entry->step)
        text_printf(&steps, "%d ", (int)entry->step);
    ck_assert_str_eq(steps.data, readings[_i].steps);
    ck_assert_int_eq(journal_damage(reader).rows, readings[_i].damaged);
    const json_t *row = journal_row_up_to(test_arena, ".", INT64_MAX);
    ck_assert_int_eq(json_integer_value(json_object_get(row, "step")), last);
}

TEST(a_line_past_the_limit_is_damage_for_every_reader) {
    test_write(RUN_METRICS, str_format(test_arena, ONE "{\"step\":2%*s}\n{\"step\":3}\n",
                                       LONGEST_JOURNAL_LINE, ""));
    JournalReader *reader = journal_read(test_arena, ".", (JournalPlace){0});
    ck_assert_int_eq(journal_next(reader)->step, 1);
    ck_assert_int_eq(journal_next(reader)->step, 3);
    ck_assert_int_eq(journal_damage(reader).rows, 1);
    ck_assert_int_eq(log_step_in(journal_row_up_to(test_arena, ".", 2)), 1);
}

TEST(a_time_that_no_run_has_is_not_carried_on) {
    test_write(RUN_METRICS, "{\"step\":1,\"time\":3}\n{\"step\":2,\"time\":1e305}\n");
    Journal *journal = journal_open(test_arena, ".", ".", (Milestone){2, true}, NULL, test_error);
    ASSERT_OK(journal);
    ck_assert_double_eq(journal_time_so_far(journal), 3);
}

TEST(rows_without_records_are_dated_by_the_summary_or_else_their_file) {
    test_write(RUN_METRICS, "{\"step\":1,\"time\":10}\n{\"step\":2,\"time\":1010}\n");
    double date = journal_next(journal_read(test_arena, ".", (JournalPlace){0}))->date;
    ck_assert_double_eq_tol(date, system_date() - 1000, 100);
    test_write(RUN_SUMMARY, "{\"recipe\": {\"start_time_us\": 1700000000000000}}");
    date = journal_next(journal_read(test_arena, ".", (JournalPlace){0}))->date;
    ck_assert_double_eq_tol(date, 1700000010, 1e-3);
}
