// Tests of batches, their order and the loader's position.
#include "core/data/loader.h"
#include "tests/support/data.h"

#include <stdatomic.h>

enum { SAMPLES = 23 };

// Sample i is [2i, 2i + 1], and only samples 0 and 1 have the label 1.
static Dataset *open_samples(const char *sampler) {
    Array labels = array_new(test_arena, DTYPE_I64, SHAPE(SAMPLES));
    array_set(labels, 0, 1);
    array_set(labels, 1, 1);
    test_write_samples("a.npz", test_ramp(DTYPE_F32, SHAPE(SAMPLES, 2)), labels);
    Dataset *dataset =
        test_open_dataset(str_format(test_arena, "{arrays: {train: a.npz, sampler: %s}}", sampler));
    ASSERT_OK(dataset);
    return dataset;
}

static Loader *new_loader(const Dataset *dataset, LoaderOptions options) {
    Loader *loader = loader_for_training(test_arena, dataset, options, test_error);
    ASSERT_OK(loader);
    return loader;
}

// Checks that the batch holds the samples that it names.
static const Batch *next(Loader *loader) {
    LoaderPosition position = loader_position(loader);
    const Batch *batch = loader_next(loader, test_error);
    ASSERT_OK(batch);
    ck_assert(batch->position.epoch == position.epoch && batch->position.batch == position.batch);
    ck_assert(shape_equal(batch->fields[0].shape, SHAPE(batch->size, 2)));
    ck_assert_uint_eq((uintptr_t)batch->fields[1].data % 64, 0);
    for (int64_t i = 0; i < batch->size; i++)
        ck_assert(array_get(batch->fields[0], 2 * i + 1) == (double)(2 * batch->ids[i] + 1) &&
                  array_get(batch->fields[1], i) == (batch->ids[i] < 2));
    return batch;
}

// The ids of the next batches, as "3 1|4 0|".
static const char *order(Loader *loader, int batches) {
    Text text = {.arena = test_arena};
    while (batches--) {
        const Batch *batch = next(loader);
        for (int64_t i = 0; i < batch->size; i++)
            text_printf(&text, "%d%c", (int)batch->ids[i], i + 1 < batch->size ? ' ' : '|');
    }
    return text_string(&text);
}

static const struct {
    LoaderOptions options;
    int batches, last_size;
} epochs[] = {
    {{5}, 5, 3},   {{5, true}, 5, 3},    {{5, true, true}, 4, 5},
    {{23}, 1, 23}, {{100, true}, 1, 23}, {{1, true, .num_workers = 2}, 23, 1},
};

TEST_EACH(an_epoch_gives_each_sample_at_most_once, epochs) {
    Loader *loader = new_loader(open_samples("uniform"), epochs[_i].options);
    ck_assert_int_eq(loader_batches_per_epoch(loader), epochs[_i].batches);
    for (int epoch = 0; epoch < 3; epoch++) {
        int seen[SAMPLES] = {0};
        for (int number = 1; number <= epochs[_i].batches; number++) {
            const Batch *batch = next(loader);
            ck_assert_int_eq(batch->position.epoch, epoch);
            ck_assert_int_eq(batch->size, number < epochs[_i].batches
                                              ? epochs[_i].options.batch_size
                                              : epochs[_i].last_size);
            for (int64_t i = 0; i < batch->size; i++)
                ck_assert_int_eq(++seen[batch->ids[i]], 1);
        }
    }
}

TEST(the_order_changes_with_seed_and_epoch) {
    const Dataset *dataset = open_samples("uniform");
    Loader *loader = new_loader(dataset, (LoaderOptions){8, true, .seed = 1});
    const char *first = order(loader, 3), *second = order(loader, 3);
    const char *other = order(new_loader(dataset, (LoaderOptions){8, true, .seed = 2}), 3);
    ck_assert(!str_equal(first, second) && !str_equal(first, other) && !str_equal(second, other));
}

TEST(evaluation_goes_in_order_whatever_the_sampler) {
    const Split *split = open_samples("balanced")->splits[SPLIT_TRAIN];
    Loader *loader = loader_for_evaluation(test_arena, split, 10, LOADER_AUTO_WORKERS, test_error);
    ck_assert_int_eq(loader_worker_count(loader), 0);
    const char *got = order(loader, 3);
    ck_assert_str_eq(got, "0 1 2 3 4 5 6 7 8 9|10 11 12 13 14 15 16 17 18 19|20 21 22|");
}

static const struct {
    const char *sampler;
    int workers;
} setups[] = {{"uniform", 0}, {"uniform", 1}, {"uniform", 7}, {"balanced", 0}, {"balanced", 3}};

TEST_EACH(neither_workers_nor_seeking_change_a_batch, setups) {
    const Dataset *dataset = open_samples(setups[_i].sampler);
    LoaderOptions options = {5, true, .seed = 3};
    Loader *plain = new_loader(dataset, options);
    options.num_workers = setups[_i].workers;
    Loader *straight = new_loader(dataset, options), *seeking = new_loader(dataset, options);
    const char *batches[40];
    for (int i = 0; i < 40; i++) {
        batches[i] = order(plain, 1);
        ck_assert(str_equal(order(straight, 1), batches[i]));
    }
    for (int i = 0; i < 200; i++) {
        int at = i * 17 % 39;
        loader_seek(seeking, (LoaderPosition){at / 5, at % 5});
        ck_assert(str_equal(order(seeking, 1), batches[at]));
        ck_assert(str_equal(order(seeking, 1), batches[at + 1]));
    }
    loader_seek(seeking, (LoaderPosition){2, 99});
    ck_assert(str_equal(order(seeking, 1), batches[15]));
    loader_seek(seeking, (LoaderPosition){1000000000000, 4});
    ck_assert_int_eq(next(seeking)->size, 3);
}

TEST_CASES(a_balanced_sampler_evens_out_classes_and_their_members, 2) {
    Loader *loader = new_loader(open_samples("balanced"), (LoaderOptions){SAMPLES, .shuffle = _i});
    int seen[SAMPLES] = {0};
    for (int epoch = 0; epoch < 84; epoch++) {
        const Batch *batch = next(loader);
        for (int i = 0; i < SAMPLES; i++)
            seen[batch->ids[i]]++;
    }
    for (int i = 0; i < SAMPLES; i++)
        ck_assert_int_eq(seen[i], 84 * SAMPLES / 2 / (i < 2 ? 2 : 21));
}

static int reads;

static bool count_read(const Split *split, int64_t index, uint64_t key, void *const *fields,
                       Error *error) {
    reads++;
    return true;
}

TEST(a_late_position_is_reached_without_reading_what_lies_before) {
    Dataset dataset = *open_samples("uniform");
    Split vast = {INT64_C(1) << 40, dataset.splits[SPLIT_TRAIN]->signature, .read = count_read};
    dataset.splits[SPLIT_TRAIN] = &vast;
    Loader *loader = new_loader(&dataset, (LoaderOptions){4, true});
    loader_seek(loader, (LoaderPosition){3, loader_batches_per_epoch(loader) - 1});
    ASSERT_OK(loader_next(loader, test_error));
    ck_assert_int_eq(reads, 4);
}

TEST(drop_last_may_not_drop_everything) {
    LoaderOptions options = {24, .drop_last = true};
    ASSERT_FAILS(loader_for_training(test_arena, open_samples("uniform"), options, test_error),
                 ERROR_CONFIG, "batch_size is 24, and there are 23 training samples");
}

static const Split *sound_split;
static atomic_bool is_broken = true;

static bool read_unless_broken(const Split *split, int64_t index, uint64_t key, void *const *fields,
                               Error *error) {
    if (index >= 12 && is_broken) return fail(error, ERROR_DATA, "sample %d", (int)index);
    return sound_split->read(sound_split, index, key, fields, error);
}

static const int worker_counts[] = {0, 4, LOADER_AUTO_WORKERS};

TEST_EACH(a_bad_sample_fails_its_own_batch_and_the_position_stays, worker_counts) {
    sound_split = open_samples("uniform")->splits[SPLIT_TRAIN];
    Split *split = NEW(test_arena, Split);
    *split = (Split){SAMPLES, sound_split->signature, .read = read_unless_broken};
    Loader *loader = loader_for_evaluation(test_arena, split, 5, worker_counts[_i], test_error);
    ck_assert((loader_worker_count(loader) > 0) == (worker_counts[_i] != 0));
    order(loader, 2);
    ASSERT_FAILS(loader_next(loader, test_error), ERROR_DATA, "sample 12");
    is_broken = false;
    ck_assert(str_equal(order(loader, 1), "10 11 12 13 14|"));
}
