// Asking whether a trainer holds a run's folder.
#include "core/base/system.h"
#include "core/train/run/run_folder.h"
#include "tests/support/test.h"

#include <stdatomic.h>

static void *keep_asking(void *is_done) {
    while (!*(atomic_bool *)is_done)
        run_folder_is_held(".");
    return NULL;
}

TEST(asking_about_a_folder_turns_no_trainer_away) {
    atomic_bool is_done = false;
    pthread_t asker;
    ASSERT_OK(thread_start(&asker, keep_asking, &is_done, test_error));
    for (int i = 0; i < 300; i++) {
        Arena *trainer = arena_new();
        ASSERT_OK(run_folder_lock(trainer, ".", test_error));
        ck_assert(run_folder_is_held("."));
        arena_free(trainer);
        ck_assert(!run_folder_is_held("."));
    }
    is_done = true;
    pthread_join(asker, NULL);
}
