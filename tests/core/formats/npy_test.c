// Tests of the .npy reader and writer.
#include "core/formats/npy.h"
#include "tests/support/data.h"

static Bytes npy_file(uint8_t version, const char *header, const char *data, size_t size) {
    uint32_t length = (uint32_t)strlen(header);
    Pieces pieces = pieces_of(test_arena, "\x93NUMPY", 6);
    const uint8_t versions[] = {version, 0};
    PUSH(test_arena, &pieces, (Bytes){versions, 2});
    PUSH(test_arena, &pieces, (Bytes){(const uint8_t *)&length, version == 1 ? 2 : 4});
    PUSH(test_arena, &pieces, (Bytes){(const uint8_t *)header, length});
    PUSH(test_arena, &pieces, (Bytes){(const uint8_t *)data, size});
    return test_join(pieces);
}

TEST_CASES(every_type_survives_npy, DTYPE_COUNT) {
    const Shape shapes[] = {{0}, SHAPE(5), SHAPE(0, 2), SHAPE(2, 3, 4)};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        Pieces pieces = npy_encode(test_arena, test_ramp((DType)_i, shapes[i]));
        ck_assert_uint_eq(pieces.items[0].size % 64, 0);
        Array read;
        ASSERT_OK(npy_parse(test_arena, test_join(pieces), "a", &read, test_error));
        test_assert_same_array(read,
                               test_ramp(_i == DTYPE_BF16 ? DTYPE_F32 : (DType)_i, shapes[i]));
    }
}

// Each holds int16 [[0, 1, 2], [3, 4, 5]].
static const struct {
    uint8_t version;
    const char *header, *data;
} spellings[] = {
    {1, "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }  \n",
     "\0\0\1\0\2\0\3\0\4\0\5\0"},
    {2, "{\"shape\":(2L,3L,),\"fortran_order\":False,\"descr\":\"=i2\"}",
     "\0\0\1\0\2\0\3\0\4\0\5\0"},
    {3, "{'descr': '>i2', 'fortran_order': False, 'shape': (2, 3)}", "\0\0\0\1\0\2\0\3\0\4\0\5"},
    {1, "{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3)}", "\0\0\3\0\1\0\4\0\2\0\5\0"},
    {1, "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3)}", "\0\0\0\3\0\1\0\4\0\2\0\5"},
};

TEST_EACH(npy_is_read_in_any_version_and_order, spellings) {
    Bytes bytes = npy_file(spellings[_i].version, spellings[_i].header, spellings[_i].data, 12);
    Array read;
    ASSERT_OK(npy_parse(test_arena, bytes, "a", &read, test_error));
    test_assert_same_array(read, test_ramp(DTYPE_I16, SHAPE(2, 3)));
}

TEST(fortran_order_reverses_all_axes) {
    Bytes bytes = npy_file(1, "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 2, 3)}",
                           "\0\6\3\11\1\7\4\12\2\10\5\13", 12);
    Array read;
    ASSERT_OK(npy_parse(test_arena, bytes, "a", &read, test_error));
    test_assert_same_array(read, test_ramp(DTYPE_U8, SHAPE(2, 2, 3)));
}

#define HEADER(type, shape) "{'descr': " type ", 'fortran_order': False, 'shape': " shape "}"

// Each is followed by 8 bytes of data.
static const struct {
    const char *header, *words;
} refused[] = {
    {HEADER("'|O'", "(1,)"), "a.npy: the array holds pickled Python objects"},
    {HEADER("'<U2'", "(1,)"), "holds text"},
    {HEADER("'<c8'", "(1,)"), "complex"},
    {HEADER("'<M8[ns]'", "(1,)"), "dates"},
    {HEADER("'<f16'", "(1,)"), "the type '<f16'"},
    {HEADER("''", "(1,)"), "the type ''"},
    {HEADER("[('a', '<f8')]", "(1,)"), "records"},
    {HEADER("'<f8'", "(2,)"), "cut short: float64 [2] takes 16 bytes, but there are 8"},
    {HEADER("'<f4'", "(1,)"), "too much data"},
    {HEADER("'<f8'", "(2305843009213693953,)"), "cut short"},
    {HEADER("'<f8'", "(99999999999999999999,)"), "header is damaged"},
    {HEADER("'<f8'", "(-1,)"), "header is damaged"},
    {HEADER("'<f8'", "(1,1,1,1,1,1,1,1,1)"), "more than 8 axes"},
    {"{'descr': '<f8', 'shape': (1,)}", "header is damaged"},
    {"{'descr': '<f8", "header is damaged"},
};

TEST_EACH(npy_that_is_not_plain_numbers_is_refused_by_name, refused) {
    Array read;
    Bytes bytes = npy_file(1, refused[_i].header, "12345678", 8);
    ASSERT_FAILS(npy_parse(test_arena, bytes, "a.npy", &read, test_error), ERROR_DATA,
                 refused[_i].words);
}

TEST(npy_cut_anywhere_is_refused) {
    Bytes bytes = test_join(npy_encode(test_arena, test_ramp(DTYPE_F32, SHAPE(2, 3))));
    Array read;
    for (size_t size = 0; size < bytes.size; size++)
        ASSERT_FAILS(npy_parse(test_arena, test_cut(bytes, size), "a", &read, test_error),
                     ERROR_DATA, size < 6 ? "not a .npy file" : "cut short");
}

TEST(npy_with_a_flipped_bit_is_refused_or_stays_inside_the_file) {
    Bytes bytes = test_join(npy_encode(test_arena, test_ramp(DTYPE_F32, SHAPE(2, 3))));
    for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
        Array read;
        if (npy_parse(test_arena, test_flip(bytes, bit), "a", &read, test_error))
            ck_assert_int_le(array_bytes(read), (int64_t)bytes.size);
        else
            test_expect_error(ERROR_DATA, "a: ", __FILE__, __LINE__);
    }
}
