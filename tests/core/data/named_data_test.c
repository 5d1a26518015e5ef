// Tests of finding published data sets. Their mirrors are local folders, or downloads are off.
#include "core/data/named_data.h"
#include "tests/support/data.h"

#include <stdlib.h>
#include <unistd.h>

#define ABC_SHA256 "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

static const char *find(bool may_download) {
    setenv("KILN_DATA", "cache", 1);
    const char *here = str_format(test_arena, "file://%s", path_absolute(test_arena, "mirror"));
    NamedData data = {"set",
                      "system",
                      "dataset-set",
                      {str_format(test_arena, "%s1/", here), str_format(test_arena, "%s2/", here)}};
    return named_data_find(test_arena, &data, "a.gz", ABC_SHA256, may_download, test_error);
}

TEST(the_cache_comes_before_the_system_folder) {
    test_write("system/a.gz", "");
    ck_assert(str_equal(find(false), "system/a.gz"));
    test_write("cache/set/a", "");
    ck_assert(str_equal(find(false), "cache/set/a"));
}

TEST(a_mirror_with_the_wrong_file_is_passed_over) {
    test_write("mirror1/a.gz", "abd");
    ASSERT_FAILS(find(true), ERROR_DATA, "as cache/set/a.gz, install the package dataset-set");
    test_write("mirror2/a.gz", "abc");
    ASSERT_FAILS(find(false), ERROR_DATA, "downloads are turned off");
    ASSERT_OK(find(true));
    ck_assert(str_equal((const char *)test_read("cache/set/a.gz").data, "abc"));
}

// Ten training and ten test images of 1 x 2 pixels, the ith with the label i.
static void write_mnist(const char *folder) {
    static const char images[] = "\0\0\x08\3\0\0\0\x0a\0\0\0\1\0\0\0\2aabbccddeeffgghhiijj";
    static const char labels[] = "\0\0\x08\1\0\0\0\x0a\0\1\2\3\4\5\6\7\x08\x09";
    ASSERT_OK(folder_make(folder, test_error));
    for (int i = 0; i < 2; i++) {
        const char *prefix = path_join(test_arena, folder, i ? "train" : "t10k");
        ASSERT_OK(file_write(str_format(test_arena, "%s-images-idx3-ubyte", prefix), images,
                             sizeof images - 1, test_error));
        ASSERT_OK(file_write(str_format(test_arena, "%s-labels-idx1-ubyte", prefix), labels,
                             sizeof labels - 1, test_error));
    }
}

static const struct {
    const char *folder, *config, *last_class;
} copies[] = {
    {"cache/mnist", "{mnist: {download: false}}", "9"},
    {"cache/fashion_mnist", "{fashion_mnist: {download: false}}", "Ankle boot"},
    {"mine", "{mnist: {path: mine, download: false}}", "9"},
    {"mine/FashionMNIST/raw", "{fashion_mnist: {path: mine, download: false}}", "Ankle boot"},
};

TEST_EACH(mnist_validates_on_training_data_and_keeps_its_test_split, copies) {
    setenv("KILN_DATA", "cache", 1);
    write_mnist(copies[_i].folder);
    const Dataset *dataset = test_open_dataset(copies[_i].config);
    ASSERT_OK(dataset);
    const Split *const *splits = dataset->splits;
    ck_assert(splits[SPLIT_TRAIN]->count == 9 && splits[SPLIT_VAL]->count == 1 &&
              splits[SPLIT_TEST]->count == 10);
    test_assert_same_array(test_sample(splits[SPLIT_TEST], 2, "input"),
                           (Array){DTYPE_U8, SHAPE(1, 1, 2), "cc"});
    ck_assert_int_eq(*(int32_t *)test_sample(splits[SPLIT_TEST], 2, "target").data, 2);
    ck_assert_str_eq(dataset->signature.fields[1].class_names.items[9], copies[_i].last_class);
}

TEST(a_missing_or_cut_mnist_file_is_named) {
    const char *config = "{mnist: {path: mine, download: false}}";
    ASSERT_FAILS(test_open_dataset(config), ERROR_DATA, "mine is not a folder");
    write_mnist("mine");
    ck_assert_int_eq(truncate("mine/t10k-labels-idx1-ubyte", 12), 0);
    ASSERT_FAILS(test_open_dataset(config), ERROR_DATA,
                 "mine/t10k-labels-idx1-ubyte: the data is cut short");
    ck_assert_int_eq(unlink("mine/train-labels-idx1-ubyte"), 0);
    ASSERT_FAILS(test_open_dataset(config), ERROR_DATA, "mine holds no train-labels-idx1-ubyte.gz");
}
