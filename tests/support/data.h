// Small arrays, files and datasets for tests.
#pragma once

#include "core/data/dataset.h"
#include "core/formats/pieces.h"
#include "tests/support/test.h"

// Holds 0, 1, 2, ... in row-major order, modulo 251 if it is of bytes.
Array test_ramp(DType dtype, Shape shape);
// A vector: TEST_VECTOR(DTYPE_I64, 3, 1, 4).
#define TEST_VECTOR(dtype, ...) \
    test_vector(dtype, (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))
Array test_vector(DType dtype, const double *values, int count);
void test_assert_same_array(Array got, Array want);

// The pieces in one buffer of exactly their size, which the test may change.
Bytes test_join(Pieces pieces);
Bytes test_read(const char *path);
// A copy in a buffer of its own, so that a sanitizer sees reads past the cut.
Bytes test_cut(Bytes bytes, size_t size);
Bytes test_flip(Bytes bytes, size_t bit);

// Writes the arrays `input` and, if it has data, `target`, in the format of the extension.
void test_write_samples(const char *path, Array input, Array target);
// Opens a dataset from YAML such as "{arrays: {train: a.npz}}"; NULL fills `test_error`.
Dataset *test_open_dataset(const char *yaml);
// One field of one sample.
Array test_sample(const Split *split, int64_t index, const char *field);
