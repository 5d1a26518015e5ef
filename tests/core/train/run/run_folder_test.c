// The names that a checkpoint gets, and what a kill between them leaves.
#include "core/formats/safetensors.h"
#include "core/train/run/lookup.h"
#include "tests/support/test.h"

#include <unistd.h>

static void save(const RunFolder *folder, Milestone milestone, int64_t numbers) {
    static const Signature signature = {1, {{"input", DTYPE_F32, {1, {1}}}}};
    CheckpointDraft *draft = checkpoint_draft(test_arena, milestone, "{}", &signature);
    NamedArray tensor = {"w", array_new(test_arena, DTYPE_F32, SHAPE(numbers))};
    checkpoint_add_tensors(draft, "model",
                           safetensors_encode(test_arena, (ArrayList){&tensor, 1}, NULL));
    ASSERT_OK(run_folder_save(folder, draft, milestone, 2, test_error));
}

static const char *names(void) {
    return str_join(test_arena, folder_list(test_arena, "run/checkpoints"), " ");
}

static int64_t step_in(const char *name) {
    const Checkpoint *checkpoint =
        checkpoint_open(test_arena, path_join(test_arena, "run/checkpoints", name), test_error);
    ASSERT_OK(checkpoint);
    return checkpoint->milestone.step;
}

TEST(a_large_checkpoint_is_written_once_and_a_small_one_is_copied) {
    const RunFolder *folder = run_folder_create(test_arena, "run", test_error);
    save(folder, (Milestone){1, true, .is_best = true}, 10);
    ck_assert(!path_is_same("run/checkpoints/best.ckpt", "run/checkpoints/last.ckpt"));
    save(folder, (Milestone){2, true, .is_best = true}, 5 << 20);
    ck_assert(path_is_same("run/checkpoints/best.ckpt", "run/checkpoints/last.ckpt"));
    save(folder, (Milestone){10, true}, 10);
    ck_assert_str_eq(names(), "best.ckpt last.ckpt step-10.ckpt step-2.ckpt");
    ck_assert_int_eq(step_in("best.ckpt"), 2);
    ck_assert_int_eq(step_in("last.ckpt"), 10);
}

TEST(a_checkpoint_that_got_only_its_first_name_is_found_and_given_the_others) {
    const RunFolder *folder = run_folder_create(test_arena, "run", test_error);
    save(folder, (Milestone){1, true}, 10);
    save(folder, (Milestone){2, true, .is_best = true}, 10);
    unlink("run/checkpoints/step-2.ckpt");
    unlink("run/checkpoints/last.ckpt");
    ck_assert_int_eq(link("run/checkpoints/step-1.ckpt", "run/checkpoints/last.ckpt"), 0);

    Checkpoint *newest;
    ASSERT_OK(lookup_newest(test_arena, "run", &newest, test_error));
    ck_assert_str_eq(newest->path, "run/checkpoints/best.ckpt");
    ASSERT_OK(run_folder_repair(folder, newest, test_error));
    ck_assert_int_eq(step_in("last.ckpt"), 2);
    ck_assert_int_eq(step_in("step-2.ckpt"), 2);
    ck_assert_int_eq(step_in("step-1.ckpt"), 1);
}

TEST(damaged_files_of_later_steps_do_not_push_good_ones_out) {
    const RunFolder *folder = run_folder_create(test_arena, "run", test_error);
    test_write("run/checkpoints/step-8.ckpt", "damaged");
    test_write("run/checkpoints/step-9.ckpt", "damaged");
    for (int step = 1; step <= 3; step++)
        save(folder, (Milestone){step, true}, 10);
    ck_assert_str_eq(names(), "last.ckpt step-2.ckpt step-3.ckpt step-8.ckpt step-9.ckpt");
}
