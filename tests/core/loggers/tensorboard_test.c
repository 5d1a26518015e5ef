// The event file's care of its folder. tests/peers/test_tensorboard.py reads what it holds.
#include "core/loggers/loggers.h"
#include "core/loggers/tensorboard/event_file.h"
#include "core/train/run/run_folder.h"
#include "tests/support/test.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utime.h>

#define NAMED(date) "events.out.tfevents." #date ".kiln"
#define START "{\"step\":1,\"kind\":\"start\",\"date\":1700000000}\n"

static Bytes bytes_in(const char *path) {
    Bytes bytes;
    ASSERT_OK(file_read(test_arena, path, &bytes, test_error));
    return bytes;
}

static Logger logger_of(const char *folder) {
    return (Logger){.arena = test_arena,
                    .memory = arena_alloc(test_arena, tensorboard_logger.memory_size),
                    .folder = folder};
}

static Bytes events_in(const char *folder) {
    return bytes_in(path_join(test_arena, folder, folder_list(test_arena, folder).items[0]));
}

TEST(earlier_files_are_emptied_and_later_removed_and_those_of_others_stay) {
    test_write(NAMED(0000000001), "earlier");
    test_write(NAMED(9000000000), "from a clock that was ahead");
    test_write("events.out.tfevents.2.host.3.0", "PyTorch's");
    ck_assert(link(NAMED(0000000001), "copy") == 0);
    EventFile *file = event_file_create(test_arena, ".", test_error);
    ASSERT_OK(file);
    ck_assert_str_eq(file->path, "./" NAMED(9000000001));
    ck_assert(!bytes_in(NAMED(0000000001)).size && !bytes_in(NAMED(9000000000)).size);
    ck_assert(bytes_in("copy").size && bytes_in("events.out.tfevents.2.host.3.0").size);

    ck_assert(utime(NAMED(0000000001), &(struct utimbuf){1, 1}) == 0);
    event_files_sweep(".");
    ck_assert(!path_is_file(NAMED(0000000001)) && path_is_file(NAMED(9000000000)));
}

TEST(no_link_in_the_folder_is_followed) {
    test_write("outside/steps-1-1.json", "{\"device\": \"secret\"}");
    test_write("run/" RUN_METRICS, "{\"step\":1,\"loss\":2}\n");
    ck_assert(symlink("../outside/steps-1-1.json", "run/" NAMED(0000000001)) == 0 &&
              symlink("../outside/steps-1-1.json", "run/" RUN_CONFIG) == 0 &&
              symlink("../outside/new", "run/" NAMED(9000000000)) == 0 &&
              symlink("../outside", "run/profiler") == 0);
    Logger logger = logger_of("run");
    ASSERT_OK(tensorboard_logger.catch_up(&logger, test_error));
    Bytes events = bytes_in("run/" NAMED(9000000001));
    ck_assert(memmem(events.data, events.size, "loss", 4));
    ck_assert(!memmem(events.data, events.size, "secret", 6));
    ck_assert(bytes_in("outside/steps-1-1.json").size && !path_is_file("outside/new"));
}

static void limit_files(rlim_t bytes) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes ? bytes : limit.rlim_max;
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
}

// The rows fill three batches, and the limits fall within the first and the second.
TEST_CASES(after_a_full_disk_the_file_is_what_it_would_have_been, 2) {
    Text rows = {.arena = test_arena};
    for (int step = 1; step <= 30000; step++)
        text_printf(&rows, "{\"step\":%d,\"loss\":0.5}\n", step);
    Logger loggers[] = {logger_of("full"), logger_of("free")};
    for (int i = 0; i < COUNT_OF(loggers); i++) {
        test_write(path_join(test_arena, loggers[i].folder, RUN_METRICS), rows.data);
        test_write(path_join(test_arena, loggers[i].folder, RUN_RECORDS), START);
    }
    limit_files(_i ? 1500001 : 100001);
    for (int call = 0; call < 2; call++)
        ASSERT_FAILS(tensorboard_logger.catch_up(&loggers[0], test_error), ERROR_RUN,
                     "cannot write full/events.out.tfevents.");
    ck_assert_int_eq(events_in("full").size >> 20, _i);
    ck_assert_int_lt(events_in("full").size % (1 << 20), 200);

    limit_files(0);
    for (int i = 0; i < COUNT_OF(loggers); i++)
        ASSERT_OK(tensorboard_logger.catch_up(&loggers[i], test_error));
    Bytes got = events_in("full"), want = events_in("free");
    ck_assert(got.size == want.size && memcmp(got.data, want.data, want.size) == 0);
}
