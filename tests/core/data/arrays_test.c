// Tests of the `arrays` dataset.
#include "core/formats/array_file.h"
#include "tests/support/data.h"

static const Array none;

static const char *const ways_to_give_files[] = {
    "{arrays: {train: a.npz}}",
    "{arrays: {train: a.safetensors}}",
    "{arrays: {train: {input: x.npy, target: y.npy}}}",
    "{arrays: {train: {input: a.npz, target: a.safetensors}}}",
    "{arrays: {train: xy.npz, input_key: x, target_key: y}}",
};

TEST_EACH(arrays_are_delivered_as_float32_and_int32, ways_to_give_files) {
    Array input = test_ramp(DTYPE_F64, SHAPE(3, 2)), target = TEST_VECTOR(DTYPE_I64, 4, 0, 2);
    test_write_samples("a.npz", input, target);
    test_write_samples("a.safetensors", input, target);
    test_write_samples("x.npy", input, none);
    test_write_samples("y.npy", target, none);
    NamedArray renamed[] = {{"y", target}, {"x", input}};
    ASSERT_OK(array_file_write("xy.npz", (ArrayList){renamed, 2}, test_error));

    const Dataset *dataset = test_open_dataset(ways_to_give_files[_i]);
    ASSERT_OK(dataset);
    const Split *train = dataset->splits[SPLIT_TRAIN];
    ck_assert(train->count == 3 && !dataset->splits[SPLIT_VAL] && !dataset->splits[SPLIT_TEST]);
    test_assert_same_array(test_sample(train, 2, "input"), TEST_VECTOR(DTYPE_F32, 4, 5));
    ck_assert_int_eq(*(int32_t *)test_sample(train, 2, "target").data, 2);
    ck_assert_int_eq(signature_find(&dataset->signature, "target")->num_classes, 5);
    ck_assert_int_eq(signature_find(&dataset->signature, "input")->normalization.channels, 0);
}

TEST_CASES(every_stored_type_keeps_its_values, DTYPE_COUNT) {
    test_write_samples("a.safetensors", test_ramp((DType)_i, SHAPE(2, 2)), none);
    const Dataset *dataset = test_open_dataset("{arrays: {train: a.safetensors}}");
    ASSERT_OK(dataset);
    ck_assert_int_eq(dataset->signature.count, 1);
    DType delivered = dtype_is_float((DType)_i) ? DTYPE_F32 : DTYPE_I32;
    test_assert_same_array(test_sample(dataset->splits[SPLIT_TRAIN], 1, "input"),
                           _i == DTYPE_BOOL ? TEST_VECTOR(delivered, 1, 1)
                                            : TEST_VECTOR(delivered, 2, 3));
}

TEST(a_value_that_does_not_fit_is_named) {
    test_write_samples("a.npz", TEST_VECTOR(DTYPE_F64, INFINITY, 1e39),
                       TEST_VECTOR(DTYPE_I64, INT32_MIN, INT32_MAX));
    const Dataset *dataset = test_open_dataset("{arrays: {train: a.npz}}");
    ASSERT_OK(dataset);
    const Split *train = dataset->splits[SPLIT_TRAIN];
    float value;
    ASSERT_OK(split_read_field(train, 0, 0, &value, test_error));
    ASSERT_FAILS(split_read_field(train, 1, 0, &value, test_error), ERROR_DATA,
                 "a.npz: input[1] holds 1e+39, which does not fit in float32");
    test_write_samples("b.npy", TEST_VECTOR(DTYPE_I64, 0, 0x1p31), none);
    ASSERT_FAILS(test_open_dataset("{arrays: {train: b.npy}}"), ERROR_DATA,
                 "b.npy[1] holds 2147483648, which does not fit in int32");
}

static const struct {
    Shape stored;
    const char *layout, *field;
    int second_element; // of the first sample
} layouts[] = {
    {{4, {2, 3, 5, 6}}, "auto", "uint8 [3, 5, 6]", 1},
    {{4, {2, 5, 6, 3}}, "auto", "uint8 [3, 5, 6]", 3},
    {{3, {2, 5, 6}}, "auto", "uint8 [1, 5, 6]", 1},
    {{4, {2, 3, 6, 2}}, "hwc", "uint8 [2, 3, 6]", 2},
    {{4, {2, 5, 6, 3}}, "chw", "uint8 [5, 6, 3]", 1},
    {{3, {2, 5, 6}}, "none", "int32 [5, 6]", 1},
    {{2, {2, 5}}, "auto", "int32 [5]", 1},
};

TEST_EACH(uint8_images_come_with_channels_first, layouts) {
    test_write_samples("a.npy", test_ramp(DTYPE_U8, layouts[_i].stored), none);
    const Dataset *dataset = test_open_dataset(str_format(
        test_arena, "{arrays: {train: a.npy, val: a.npy, image_layout: %s}}", layouts[_i].layout));
    ASSERT_OK(dataset);
    const SampleField *input = &dataset->signature.fields[0];
    ck_assert_msg(str_equal(sample_field_text(input).text, layouts[_i].field), "got %s",
                  sample_field_text(input).text);
    ck_assert(input->is_image == (input->dtype == DTYPE_U8));
    ck_assert_double_eq(input->normalization.scale, input->is_image ? 1.0 / 255 : 0);
    for (SplitId id = SPLIT_TRAIN; id <= SPLIT_VAL; id++)
        ck_assert_double_eq(array_get(test_sample(dataset->splits[id], 0, "input"), 1),
                            layouts[_i].second_element);
}

TEST(one_deviation_serves_every_channel) {
    test_write_samples("a.npy", test_ramp(DTYPE_F32, SHAPE(2, 3, 4)), none);
    const Dataset *dataset = test_open_dataset("{arrays: {train: a.npy, mean: [1, 2, 3], std: 5}}");
    ASSERT_OK(dataset);
    Normalization got = dataset->signature.fields[0].normalization;
    ck_assert(got.channels == 3 && got.scale == 1 && got.mean[2] == 3 && got.std[2] == 5);
}

static const struct {
    const char *fields;
    ErrorKind kind;
    const char *words;
} mistakes[] = {
    {"", ERROR_CONFIG, "set `train`"},
    {"train: 3", ERROR_CONFIG, "dataset.train: needs a file's path"},
    {"train: {target: a.npz}", ERROR_CONFIG, "needs a file's path"},
    {"train: {input: a.npz, targte: a.npz}", ERROR_CONFIG, "did you mean target?"},
    {"train: gone.npz", ERROR_DATA, "cannot open gone.npz"},
    {"train: a.npz, input_key: x", ERROR_DATA, "no array named x; it holds input, target"},
    {"train: a.npz, target_key: y", ERROR_DATA, "a.npz has no array of targets named y"},
    {"train: uneven.npz", ERROR_DATA,
     "uneven.npz: target has 3 samples, but uneven.npz: input has 4"},
    {"train: empty.npy", ERROR_DATA, "empty.npy has the shape [0, 2], so it holds no samples"},
    {"train: scalar.npy", ERROR_DATA, "holds no samples"},
    {"train: a.npz, val: wide.npz", ERROR_DATA,
     "wide.npz: input: each sample is float32 [3], but the train split has float32 [2]"},
    {"train: a.npz, test: floats.npz", ERROR_DATA, "floats.npz: target: each sample is float32 []"},
    {"train: a.npz, val: {input: a.npz}", ERROR_DATA,
     "has no targets, but the train split has them"},
    {"train: {input: a.npz, target: only_input.npz}", ERROR_DATA, "no array named target"},
    {"train: a.npz, val: a.npz, val_fraction: 0.5", ERROR_CONFIG, "a validation split already"},
    {"train: a.npz, val_fraction: 0.9", ERROR_CONFIG, "leaves none to train on"},
    {"train: only_input.npz, class_names: [a]", ERROR_CONFIG, "no targets to name"},
    {"train: a.npz, class_names: [a, b, a]", ERROR_CONFIG, "names \"a\" twice"},
    {"train: floats.npz, sampler: balanced", ERROR_CONFIG, "balanced needs one integer label"},
    {"train: a.npz, image_layout: hwc", ERROR_CONFIG, "is for uint8 images"},
    {"train: a.npz, std: [1, 2, 3]", ERROR_CONFIG, "dataset.std: has 3 numbers"},
};

TEST_EACH(a_mistake_in_arrays_is_named, mistakes) {
    Array input = test_ramp(DTYPE_F32, SHAPE(4, 2)), target = test_ramp(DTYPE_I64, SHAPE(4));
    test_write_samples("a.npz", input, target);
    test_write_samples("only_input.npz", input, none);
    test_write_samples("uneven.npz", input, test_ramp(DTYPE_I64, SHAPE(3)));
    test_write_samples("wide.npz", test_ramp(DTYPE_F32, SHAPE(4, 3)), target);
    test_write_samples("floats.npz", input, test_ramp(DTYPE_F32, SHAPE(4)));
    test_write_samples("empty.npy", test_ramp(DTYPE_F32, SHAPE(0, 2)), none);
    test_write_samples("scalar.npy", test_ramp(DTYPE_F32, (Shape){0}), none);
    ASSERT_FAILS(test_open_dataset(str_format(test_arena, "{arrays: {%s}}", mistakes[_i].fields)),
                 mistakes[_i].kind, mistakes[_i].words);
}
