// Tests of opening files for prediction.
#include "core/data/input_file.h"
#include "tests/support/data.h"

static const SampleField grey = {"input", DTYPE_U8, {3, {1, 5, 6}}, true};
static const SampleField colour = {"input", DTYPE_U8, {3, {3, 5, 6}}, true};
static const SampleField vector = {"input", DTYPE_F32, {1, {4}}};
static const SampleField floats = {"input", DTYPE_F32, {3, {1, 5, 6}}};
static const SampleField tokens = {"input", DTYPE_I32, {1, {4}}};

static const struct {
    const SampleField *trained;
    DType dtype;
    Shape shape;
    int count; // 0 if the file is refused
    bool any_size;
} files[] = {
    {&grey, DTYPE_U8, {4, {2, 1, 5, 6}}, 2},    {&grey, DTYPE_U8, {4, {2, 5, 6, 1}}, 2},
    {&grey, DTYPE_U8, {3, {2, 5, 6}}, 2},       {&grey, DTYPE_U8, {3, {5, 6, 1}}, 1},
    {&grey, DTYPE_U8, {2, {5, 6}}, 1},          {&grey, DTYPE_U8, {3, {2, 6, 5}}},
    {&grey, DTYPE_F32, {4, {2, 1, 5, 6}}},      {&colour, DTYPE_U8, {4, {2, 5, 6, 3}}, 2},
    {&colour, DTYPE_U8, {3, {3, 5, 6}}, 1},     {&colour, DTYPE_U8, {4, {2, 5, 6, 4}}, 0, true},
    {&floats, DTYPE_U8, {4, {2, 1, 5, 6}}},     {&vector, DTYPE_I64, {2, {3, 4}}, 3},
    {&vector, DTYPE_F64, {1, {4}}, 1},          {&vector, DTYPE_F32, {2, {3, 5}}},
    {&tokens, DTYPE_I64, {2, {3, 9}}, 3, true}, {&tokens, DTYPE_F32, {2, {3, 4}}},
};

TEST_EACH(an_input_file_is_fitted_to_the_model_or_refused, files) {
    test_write_samples("x.npy", test_ramp(files[_i].dtype, files[_i].shape), (Array){0});
    Signature trained = {1, {*files[_i].trained}};
    const Split *split =
        input_file_open(test_arena, "x.npy", &trained, files[_i].any_size, test_error);
    if (!files[_i].count) {
        ASSERT_FAILS(split, ERROR_DATA, "but the model takes");
        return;
    }
    ASSERT_OK(split);
    ck_assert(split->count == files[_i].count && split->signature->count == 1);
    Array last = test_sample(split, split->count - 1, "input");
    ck_assert(last.dtype == trained.fields[0].dtype);
    ck_assert(shape_equal(last.shape, files[_i].any_size ? shape_tail(files[_i].shape)
                                                         : trained.fields[0].shape));
    ck_assert_double_eq(array_get(last, shape_count(last.shape) - 1),
                        (double)(shape_count(files[_i].shape) - 1));
}
