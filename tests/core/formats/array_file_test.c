// Tests of files of arrays, and of .npz among them.
#include "core/formats/array_file.h"
#include "core/formats/npy.h"
#include "core/formats/zipfile.h"
#include "tests/support/data.h"

#include <stdio.h>

static const char *const paths[] = {"a.npy", "a.NPZ", "a.safetensors"};

TEST_EACH(an_array_file_is_told_by_its_content, paths) {
    NamedArray array = {"x", test_ramp(DTYPE_I64, SHAPE(4, 2))};
    ASSERT_OK(array_file_write(paths[_i], (ArrayList){&array, 1}, test_error));
    ck_assert_int_eq(rename(paths[_i], "data.bin"), 0);
    ArrayList read;
    ASSERT_OK(array_file_read(test_arena, "data.bin", &read, test_error));
    ck_assert_int_eq(read.count, 1);
    ck_assert_str_eq(read.items[0].name, _i ? "x" : "");
    test_assert_same_array(read.items[0].array, array.array);
}

static const struct {
    const char *content, *words;
} strangers[] = {
    {"", "a.npz is empty"},
    {"a,b\n1,2\n3,4\n5,6\n7,8\n", "a.npz is not a .npy, .npz or .safetensors file"},
    {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
    {"\x1f\x8b\x08", "gunzip"},
    {"PK\3\4 and no more", "a.npz is cut short"},
};

TEST_EACH(a_file_that_holds_no_arrays_is_explained, strangers) {
    test_write("a.npz", strangers[_i].content);
    ArrayList read;
    ASSERT_FAILS(array_file_read(test_arena, "a.npz", &read, test_error), ERROR_DATA,
                 strangers[_i].words);
}

TEST(a_zip_without_arrays_is_explained) {
    ZipEntry entry = {"archive/data.pkl", pieces_of(test_arena, "x", 1)};
    ASSERT_OK(zipfile_write("a.pt", (ZipEntries){&entry, 1}, test_error));
    ArrayList read;
    ASSERT_FAILS(array_file_read(test_arena, "a.pt", &read, test_error), ERROR_DATA, "torch.save");
}

TEST(only_the_wanted_arrays_of_an_npz_are_decoded) {
    Array array = test_ramp(DTYPE_F32, SHAPE(3));
    ZipEntry entries[] = {{"notes.npy", pieces_of(test_arena, "junk", 4)},
                          {"x.npy", npy_encode(test_arena, array)}};
    ASSERT_OK(zipfile_write("a.npz", (ZipEntries){entries, 2}, test_error));
    ArrayList read;
    const char *wanted = "x";
    ASSERT_OK(
        array_file_read_some(test_arena, "a.npz", (StringList){&wanted, 1}, &read, test_error));
    ck_assert_ptr_null(array_find(read, "notes")->data);
    test_assert_same_array(*array_find(read, "x"), array);
    ASSERT_FAILS(array_file_read(test_arena, "a.npz", &read, test_error), ERROR_DATA,
                 "a.npz: notes: not a .npy file");
}

TEST(an_array_file_is_written_only_in_a_format_that_suits) {
    NamedArray arrays[] = {{"a", test_ramp(DTYPE_U8, SHAPE(1))},
                           {"b", test_ramp(DTYPE_U8, SHAPE(1))}};
    ASSERT_FAILS(array_file_write("a.npy", (ArrayList){arrays, 2}, test_error), ERROR_CONFIG,
                 "can hold one array");
    ASSERT_FAILS(array_file_write("a.txt", (ArrayList){arrays, 1}, test_error), ERROR_CONFIG,
                 "does not end in");
    ck_assert_int_eq(folder_list(test_arena, ".").count, 0);
}

// numpy.savez(x=uint8 [1, 2, 3]) gives the local header zip64 sizes, and the directory plain ones.
TEST(an_npz_from_numpy_is_mapped) {
    static const char file[] =
        "PK\3\4-\0\0\0\0\0\0\0!\0*\xe3\x8e\xb1\xff\xff\xff\xff\xff\xff\xff\xff\5\0\x14\0x.npy"
        "\1\0\x10\0\x83\0\0\0\0\0\0\0\x83\0\0\0\0\0\0\0"
        "\x93NUMPY\1\0v\0{'descr': '|u1', 'fortran_order': False, 'shape': (3,), }"
        "                                                            \n\1\2\3"
        "PK\1\2-\3-\0\0\0\0\0\0\0!\0*\xe3\x8e\xb1\x83\0\0\0\x83\0\0\0\5\0\0\0\0\0\0\0\0\0\0\0"
        "\x80\1\0\0\0\0x.npy"
        "PK\5\6\0\0\0\0\1\0\1\0\x33\0\0\0\xba\0\0\0\0\0";
    Bytes bytes = {(const uint8_t *)file, sizeof file - 1};
    ArrayList read;
    ASSERT_OK(npz_parse(test_arena, bytes, "a.npz", (StringList){0}, &read, test_error));
    test_assert_same_array(*array_find(read, "x"), TEST_VECTOR(DTYPE_U8, 1, 2, 3));
    ck_assert_ptr_eq(array_find(read, "x")->data, file + 183);
}
