// What transforms and normalisation make of pictures and their masks.
#include "core/formats/image/image.h"
#include "tests/support/data.h"
#include "tests/support/workbench.h"

static const struct {
    const char *transforms;
    double corner; // of what evaluation sees of a picture whose pixels count from 0 to 15
} framings[] = {
    {"{random_crop: {padding: 1}}", 0},
    {"random_resized_crop", 0},
    {"{resize: {size: 8}}, {center_crop: {size: 4}}", 4},
    {"{resize: {size: 8}}, {random_crop: {size: 4}}", 4},
};

TEST_EACH(evaluation_zooms_into_a_stored_picture_as_training_does, framings) {
    test_write_samples("a.npz", test_ramp(DTYPE_U8, SHAPE(1, 4, 4)), (Array){0});
    const Dataset *dataset = test_open_dataset(str_format(
        test_arena, "{arrays: {train: a.npz, transforms: [%s]}}", framings[_i].transforms));
    ASSERT_OK(dataset);
    ck_assert_double_eq(array_get(test_sample(dataset->splits[SPLIT_TRAIN], 0, "input"), 0),
                        framings[_i].corner);
}

static const struct {
    DType dtype;
    Shape shape;
} masks[] = {
    {DTYPE_F32, {3, {1, 8, 8}}}, {DTYPE_F32, {4, {1, 2, 8, 8}}}, {DTYPE_I32, {4, {1, 2, 8, 8}}}};

TEST_EACH(the_shade_that_fills_a_turned_picture_stays_out_of_its_target, masks) {
    test_write_samples("a.npz", array_new(test_arena, DTYPE_U8, SHAPE(1, 8, 8)),
                       array_new(test_arena, masks[_i].dtype, masks[_i].shape));
    const Dataset *dataset =
        test_open_dataset("{arrays: {train: a.npz, transforms: [{random_rotation: {degrees: [45, "
                          "45], fill: 128}}]}}");
    ASSERT_OK(dataset);
    for (int field = 0; field < 2; field++) {
        Build *build = new_build(NULL, true);
        Augmenter batch = {&dataset->signature,
                           {given(build->graph, DTYPE_F32, SHAPE(1, 1, 8, 8), NULL),
                            given(build->graph, masks[_i].dtype, masks[_i].shape, NULL)},
                           build->random_counter};
        pipeline_augment(&dataset->pipeline, &batch);
        ck_assert_double_eq(array_get(evaluate(batch.fields[field]), 0), field ? 0 : 128);
    }
}

static const struct {
    const char *fields;
    double mean, std; // of the last channel
} scalings[] = {
    {"", 0.406, 0.225},
    {"mean: 0.5", 0.5, 0.225},
    {"std: [1, 2, 3]", 0.406, 3},
    {"channels: 1, std: 2", 0.449, 2},
};

TEST_EACH(photos_keep_the_usual_mean_or_deviation_when_only_the_other_is_given, scalings) {
    ASSERT_OK(folder_make("photos", test_error) &&
              image_write_png("photos/a.png", (Image){1, 1, 3, (uint8_t[3]){0}}, test_error));
    const Dataset *dataset = test_open_dataset(str_format(
        test_arena, "{image_folder: {path: photos, val_fraction: 0, %s}}", scalings[_i].fields));
    ASSERT_OK(dataset);
    Normalization steps = dataset->signature.fields[0].normalization;
    ck_assert_double_eq(steps.mean[steps.channels - 1], scalings[_i].mean);
    ck_assert_double_eq(steps.std[steps.channels - 1], scalings[_i].std);
}
