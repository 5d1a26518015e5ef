// Tests of what every dataset gets: a held-out split, checked labels and a fingerprint.
#include "core/formats/npy.h"
#include "tests/support/data.h"

#include <stdlib.h>
#include <unistd.h>

// Each sample's input is its index.
static void write_labelled(const char *path, Array labels) {
    test_write_samples(path, test_ramp(DTYPE_F32, SHAPE(labels.shape.dims[0])), labels);
}

static Dataset *open_arrays(const char *fields) {
    Dataset *dataset = test_open_dataset(str_format(test_arena, "{arrays: {%s}}", fields));
    ASSERT_OK(dataset);
    return dataset;
}

static int value_of(const Split *split, int64_t index, const char *field) {
    return (int)array_get(test_sample(split, index, field), 0);
}

// 70, 20, 9 and 1 samples of four classes, interleaved.
static Array skewed_labels(void) {
    Array labels = array_new(test_arena, DTYPE_I64, SHAPE(100));
    for (int i = 0; i < 100; i++)
        array_set(labels, i * 37 % 100, (i >= 70) + (i >= 90) + (i >= 99));
    return labels;
}

static const struct {
    const char *fraction;
    int held[4];
} shares[] = {{"0.1", {7, 2, 1, 0}}, {"0.5", {36, 10, 5, 0}}, {"0.001", {1, 0, 0, 0}}};

TEST_EACH(each_class_gives_its_share_to_validation_and_keeps_a_sample, shares) {
    write_labelled("a.npz", skewed_labels());
    const Dataset *dataset =
        open_arrays(str_format(test_arena, "train: a.npz, val_fraction: %s", shares[_i].fraction));
    int seen[100] = {0}, held[4] = {0};
    for (SplitId id = SPLIT_TRAIN; id <= SPLIT_VAL; id++) {
        for (int64_t i = 0; i < dataset->splits[id]->count; i++) {
            seen[value_of(dataset->splits[id], i, "input")]++;
            held[value_of(dataset->splits[id], i, "target")] += id == SPLIT_VAL;
        }
    }
    for (int i = 0; i < 100; i++)
        ck_assert_int_eq(seen[i], 1);
    for (int label = 0; label < 4; label++)
        ck_assert_int_le(abs(held[label] - shares[_i].held[label]), label < 3);
    ck_assert_int_eq(dataset->splits[SPLIT_VAL]->count,
                     max_i64(1, llround(100 * strtod(shares[_i].fraction, NULL))));
}

static const DType measured[] = {DTYPE_F32, DTYPE_I64};

TEST_EACH(targets_that_are_not_classes_are_held_out_at_random, measured) {
    write_labelled("a.npz", test_ramp(measured[_i], SHAPE(50)));
    const Dataset *dataset = open_arrays("train: a.npz, val_fraction: 0.2");
    const Split *val = dataset->splits[SPLIT_VAL];
    ck_assert(val->count == 10 && dataset->splits[SPLIT_TRAIN]->count == 40);
    ck_assert_int_gt(value_of(val, 9, "input") - value_of(val, 0, "input"), 9);
}

static const struct {
    const char *fields;
    bool is_drawn;
} seeded[] = {
    {"", true},           {"val: a.csv, test_fraction: 0.25", true},
    {"val: a.csv"},       {"val_fraction: 0"},
    {"split: {time: x}"}, {"split: {column: part}"},
};

TEST_EACH(a_split_seed_is_refused_where_no_rows_are_drawn, seeded) {
    test_write("a.csv", "x,part\n1,train\n2,train\n3,train\n4,val\n");
    const Dataset *dataset = test_open_dataset(
        str_format(test_arena, "{table: {path: a.csv, split_seed: 1, %s}}", seeded[_i].fields));
    if (seeded[_i].is_drawn)
        ASSERT_OK(dataset);
    else
        ASSERT_FAILS(dataset, ERROR_CONFIG, "split_seed: would do nothing");
}

TEST(a_fingerprint_follows_the_samples_and_not_the_files) {
    Array labels = skewed_labels();
    write_labelled("a.npz", labels);
    write_labelled("same.safetensors", labels);
    array_set(labels, 57, array_get(labels, 57) == 0);
    write_labelled("changed.npz", labels);
    static const char *const configs[] = {
        "train: same.safetensors, test: changed.npz",
        "train: a.npz",
        "train: changed.npz",
        "train: a.npz, mean: 1",
        "train: a.npz, val: a.npz",
        "train: a.npz, val_fraction: 0.1",
        "train: a.npz, val_fraction: 0.1, split_seed: 1",
    };
    const char *prints[COUNT_OF(configs)];
    for (int i = 0; i < COUNT_OF(configs); i++) {
        prints[i] = dataset_fingerprint(open_arrays(configs[i]), test_error);
        for (int j = 0; j < i; j++)
            ck_assert_msg(str_equal(prints[i], prints[j]) == (i == 1), "%d and %d", i, j);
    }
}

static const struct {
    const char *fields;
    LabelRange range;
    const char *words;
} ranges[] = {
    {"train: a.npz", {8, true, -100}},
    {"train: a.npz", {8}, "a.npz: target[1] is the label -100, but the model's classes are 0 to 7"},
    {"train: a.npz", {7, true, -100}, "a.npz: target[3] is the label 7"},
    {"train: a.npz, val_fraction: 0.5", {7, true, -100}, "a.npz: target[3] is the label 7"},
    {"train: good.npz, test: a.npz", {7, true, -100}, "a.npz: target[3]"},
    {"train: a.npz", {7, true, -100, true}, "holds the token 7, but the model's vocabulary is"},
    {"train: good.npz, class_names: [a, b]", {10}, "the dataset names only the classes 0 to 1"},
};

TEST_EACH(a_label_outside_the_range_is_named_with_its_file_and_sample, ranges) {
    write_labelled("a.npz", TEST_VECTOR(DTYPE_I64, 0, -100, 1, 7));
    write_labelled("good.npz", TEST_VECTOR(DTYPE_I64, 0, 1, 2));
    bool valid = dataset_check_labels(open_arrays(ranges[_i].fields), "target", ranges[_i].range,
                                      test_error);
    if (ranges[_i].words)
        ASSERT_FAILS(valid, ERROR_DATA, ranges[_i].words);
    else
        ASSERT_OK(valid);
}

TEST(a_huge_file_is_not_read_through_but_checked_as_it_is_loaded) {
    // Only the first row is written; the rest of the gibibyte is a hole.
    Array tokens = {DTYPE_I32, SHAPE(1 << 18, 1 << 10), test_ramp(DTYPE_I32, SHAPE(1 << 10)).data};
    Pieces pieces = npy_encode(test_arena, tokens);
    size_t size = pieces_size(pieces);
    pieces.items[1].size = 4 << 10;
    ASSERT_OK(pieces_write("a.npy", pieces, test_error));
    ck_assert_int_eq(truncate("a.npy", (off_t)size), 0);

    Dataset *dataset = open_arrays("train: a.npy");
    ck_assert_int_eq(dataset->signature.fields[0].num_classes, 0);
    ASSERT_OK(
        dataset_check_labels(dataset, "input", (LabelRange){1000, .are_tokens = true}, test_error));
    const Split *train = dataset->splits[SPLIT_TRAIN];
    Array row = test_sample(train, train->count - 1, "input");
    ASSERT_FAILS(split_read_field(train, 0, 0, row.data, test_error), ERROR_DATA,
                 "a.npy[0] holds the token 1000");
}

TEST(a_missing_split_says_how_to_get_one) {
    write_labelled("a.npz", skewed_labels());
    const Dataset *dataset = open_arrays("test: a.npz");
    ck_assert_ptr_eq(dataset_split(dataset, "test", test_error), dataset->splits[SPLIT_TEST]);
    ASSERT_FAILS(dataset_split(dataset, "train", test_error), ERROR_CONFIG, "dataset.train=FILE");
    ASSERT_FAILS(dataset_split(dataset, "val", test_error), ERROR_CONFIG, "val_fraction=0.1");
    ASSERT_FAILS(dataset_split(dataset, "tset", test_error), ERROR_CONFIG, "test");
}
