// Tests of the table with blocks, and of demonstrations. The classic environments are held to
// Gymnasium's in tests/peers.
#include "cli/command.h"
#include "core/data/environments/environment.h"
#include "core/formats/array_file.h"
#include "tests/support/data.h"

static Dataset *open_for(const char *yaml, DataNeeds needs) {
    const Registry *registry = builtin_registry(test_arena);
    const Instance *instance =
        instantiate_text(test_arena, registry, &dataset_kind, yaml, test_error);
    ASSERT_OK(instance);
    return dataset_open(test_arena, instance, (DatasetOptions){registry, .needs = needs},
                        test_error);
}

static Environments *tables(const char *fields, int64_t count) {
    const Dataset *dataset = open_for(str_format(test_arena, "{push_blocks: {%s}}", fields),
                                      (DataNeeds){.form = NEEDS_EPISODES});
    ASSERT_OK(dataset);
    Environments *all = dataset->world->make(dataset->world, test_arena, count, false);
    ASSERT_OK(all->reset(all, 1, test_error));
    return all;
}

static const char *instruction(const Environments *all, int64_t index) {
    Array bytes = array_rows(all->seen[1], index, 1),
          text = array_new(test_arena, DTYPE_U8, bytes.shape);
    dtype_convert(text.data, DTYPE_U8, bytes.data, DTYPE_I32, shape_count(bytes.shape));
    return text.data;
}

TEST_CASES(the_expert_pushes_the_right_block_and_standing_still_runs_out_of_time, 2) {
    Environments *one = tables("", 1);
    Array action = array_new(test_arena, DTYPE_F32, SHAPE(1, 2));
    double rewards = 0;
    for (int episodes = 0; episodes < 500; episodes += one->effects->ending != EPISODE_GOES_ON) {
        if (_i) one->advise(one, action);
        ASSERT_OK(one->step(one, action, &(bool){true}, test_error));
        rewards += one->effects->reward;
        ck_assert_int_ne(one->effects->ending, _i ? EPISODE_TRUNCATED : EPISODE_TERMINATED);
    }
    ck_assert_double_eq(rewards, _i ? 500 : 0);
}

TEST(swapping_changes_the_colour_that_is_named_and_nothing_else) {
    const Environments *plain = tables("", 20), *swapped = tables("swap_instructions: true", 20);
    test_assert_same_array(swapped->seen[0], plain->seen[0]);
    for (int i = 0; i < 20; i++) {
        ck_assert(str_starts_with(instruction(plain, i), "push the "));
        ck_assert_str_ne(instruction(plain, i), instruction(swapped, i));
        ck_assert_str_eq(strstr(instruction(plain, i), " block "),
                         strstr(instruction(swapped, i), " block "));
    }
}

static Dataset *open_demonstrations(Array actions, const char *fields) {
    NamedArray arrays[] = {{"input", test_ramp(DTYPE_F64, SHAPE(5, 2))},
                           {"action", actions},
                           {"episode", TEST_VECTOR(DTYPE_I64, 7, 7, 7, 3, 3)}};
    ASSERT_OK(array_file_write("a.npz", (ArrayList){arrays, 3}, test_error));
    return open_for(str_format(test_arena, "{mountain_car: {demonstrations: a.npz, %s}}", fields),
                    (DataNeeds){.form = NEEDS_DEMONSTRATIONS, .horizon = 3});
}

TEST(a_chunk_of_actions_stays_within_its_episode) {
    const Dataset *dataset =
        open_demonstrations(TEST_VECTOR(DTYPE_I64, 0, 1, 2, 0, 1), "val_fraction: 0");
    ASSERT_OK(dataset);
    const Split *train = dataset->splits[SPLIT_TRAIN];
    test_assert_same_array(test_sample(train, 0, "target"), TEST_VECTOR(DTYPE_F32, 0, 1, 2));
    test_assert_same_array(test_sample(train, 1, "target"), TEST_VECTOR(DTYPE_F32, 1, 2, 2));
    test_assert_same_array(test_sample(train, 3, "target"), TEST_VECTOR(DTYPE_F32, 0, 1, 1));
}

TEST(whole_episodes_are_held_out) {
    const Dataset *dataset = open_demonstrations(TEST_VECTOR(DTYPE_I64, 2, 2, 2, 0, 0), "");
    ASSERT_OK(dataset);
    const Split *val = dataset->splits[SPLIT_VAL];
    ck_assert_int_eq(val->count, array_get(test_sample(val, 0, "action"), 0) == 2 ? 3 : 2);
    ck_assert_int_eq(dataset->splits[SPLIT_TRAIN]->count, 5 - val->count);
}

TEST(demonstrations_that_the_environment_could_not_have_given_are_named) {
    ASSERT_FAILS(open_demonstrations(TEST_VECTOR(DTYPE_I64, 0, 1, 3, 0, 1), ""), ERROR_DATA,
                 "a.npz: action[2] holds 3");
    ASSERT_FAILS(open_demonstrations(TEST_VECTOR(DTYPE_I64, 0, 1), ""), ERROR_DATA,
                 "another number of rows");
    ASSERT_FAILS(open_demonstrations(test_ramp(DTYPE_I64, SHAPE(5, 2)), ""), ERROR_DATA,
                 "but the environment has int32 []");
}
