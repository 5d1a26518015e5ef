// Tests of the safetensors reader and writer.
#include "core/formats/safetensors.h"
#include "tests/support/data.h"

static ArrayList one_of_each_type(void) {
    ArrayList arrays = {0};
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++)
        PUSH(test_arena, &arrays, (NamedArray){dtype_name(dtype), test_ramp(dtype, SHAPE(1, 3))});
    PUSH(test_arena, &arrays, (NamedArray){"scalar", test_ramp(DTYPE_F32, (Shape){0})});
    PUSH(test_arena, &arrays, (NamedArray){"empty \"ü\"", test_ramp(DTYPE_F64, SHAPE(2, 0))});
    return arrays;
}

TEST(safetensors_come_back_in_order_and_aligned) {
    ArrayList arrays = one_of_each_type(), read;
    const json_t *metadata = json_own(test_arena, json_pack("{s:s}", "format", "pt"));
    Bytes bytes = test_join(safetensors_encode(test_arena, arrays, metadata));
    ASSERT_OK(safetensors_parse(test_arena, bytes, "a", &read, test_error));
    ck_assert_int_eq(read.count, arrays.count);
    for (int i = 0; i < arrays.count; i++) {
        Array array = read.items[i].array;
        ck_assert_str_eq(read.items[i].name, arrays.items[i].name);
        test_assert_same_array(array, arrays.items[i].array);
        ck_assert_int_eq(((const uint8_t *)array.data - bytes.data) % dtype_size(array.dtype), 0);
    }
}

TEST(safetensors_are_a_padded_header_and_the_borrowed_data) {
    NamedArray array = {"w", test_ramp(DTYPE_F32, SHAPE(2))};
    Pieces pieces = safetensors_encode(test_arena, (ArrayList){&array, 1}, NULL);
    static const char header[] =
        "\x38\0\0\0\0\0\0\0"
        "{\"w\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[0,8]}}  ";
    ck_assert_int_eq(pieces.count, 2);
    ck_assert_uint_eq(pieces.items[0].size, sizeof header - 1);
    ck_assert_mem_eq(pieces.items[0].data, header, sizeof header - 1);
    ck_assert_ptr_eq(pieces.items[1].data, array.array.data);
}

TEST(safetensors_cut_anywhere_are_refused) {
    Bytes bytes = test_join(safetensors_encode(test_arena, one_of_each_type(), NULL));
    ArrayList read;
    for (size_t size = 0; size < bytes.size; size++)
        ASSERT_FAILS(safetensors_parse(test_arena, test_cut(bytes, size), "a", &read, test_error),
                     ERROR_DATA, size > 8 ? "cut short" : "a: not a safetensors file");
}

#define TENSOR(name, dtype, shape, offsets) \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

// Each is followed by 8 bytes of data.
static const struct {
    const char *header, *words;
} bad_headers[] = {
    {"{\"w\":", "a: damaged header: bad JSON"},
    {"{\"w\":3}", "tensor w: its entry lacks"},
    {"{" TENSOR("w", "F8_E4M3", "[8]", "[0,8]") "}", "does not read the type F8_E4M3"},
    {"{" TENSOR("w", "F32", "[-2]", "[0,8]") "}", "its shape"},
    {"{" TENSOR("w", "F32", "[1,1,1,1,1,1,1,1,2]", "[0,8]") "}", "at most 8"},
    {"{" TENSOR("w", "F32", "[3]", "[0,8]") "}", "takes 12 bytes, but there are 8"},
    {"{" TENSOR("w", "F32", "[4611686018427387906]", "[0,8]") "}", "cut short"},
    {"{" TENSOR("w", "F32", "[2]", "[8,0]") "}", "its entry lacks"},
    {"{" TENSOR("w", "F32", "[2]", "[-8,0]") "}", "its entry lacks"},
    {"{" TENSOR("w", "F32", "[1]", "[0,4]") "}", "leave bytes over"},
    {"{" TENSOR("w", "F32", "[2]", "[0,8]") "," TENSOR("b", "F32", "[1]", "[4,8]") "}", "overlap"},
    {"{" TENSOR("w", "F32", "[1]", "[0,4]") "," TENSOR("w", "F32", "[1]", "[4,8]") "}",
     "duplicate"},
};

TEST_EACH(a_bad_safetensors_header_is_named, bad_headers) {
    uint64_t size = strlen(bad_headers[_i].header);
    Pieces pieces = pieces_of(test_arena, &size, sizeof size);
    PUSH(test_arena, &pieces, (Bytes){(const uint8_t *)bad_headers[_i].header, size});
    PUSH(test_arena, &pieces, (Bytes){(const uint8_t *)"12345678", 8});
    ArrayList read;
    ASSERT_FAILS(safetensors_parse(test_arena, test_join(pieces), "a", &read, test_error),
                 ERROR_DATA, bad_headers[_i].words);
}
