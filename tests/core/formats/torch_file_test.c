// PyTorch's files, written out by hand. tests/peers has those of torch.save itself.
#include "core/formats/torch/torch_file.h"
#include "core/formats/zipfile.h"
#include "tests/support/data.h"

#define BYTES(literal) \
    { (const uint8_t *)(literal), sizeof(literal) - 1 }

// A view of the storage "0", which holds the floats 0 to 5.
#define VIEW(offset, sizes, strides)        \
    "ctorch._utils\n_rebuild_tensor_v2\n((" \
    "U\7storagectorch\nFloatStorage\nU\0010U\3cpuK\6NtQ" offset "(" sizes "t(" strides "t\x89NtR"
#define PLAIN VIEW("K\0", "K\2K\3", "K\3K\1")
#define DICT(items) "\x80\2}(" items "u."
#define WITH_WEIGHTS(other) DICT("U\5model}U\1w" PLAIN "sU\5other" other)

static const float storage[] = {0, 1, 2, 3, 4, 5};

static Bytes legacy_file(Bytes pickle) {
    static const Bytes start =
        BYTES("\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\2M\xe9\3.\x80\2}.");
    static const Bytes keys = BYTES("\x80\2]U\0010a.\6\0\0\0\0\0\0\0");
    Bytes parts[] = {start, pickle, keys, {(const uint8_t *)storage, sizeof storage}};
    return test_join((Pieces){parts, COUNT_OF(parts)});
}

static Bytes zip_file(Bytes pickle) {
    ZipEntry entries[] = {{"a/data.pkl", pieces_of(test_arena, pickle.data, pickle.size)},
                          {"a/data/0", pieces_of(test_arena, storage, sizeof storage)}};
    ASSERT_OK(zipfile_write("a.pt", (ZipEntries){entries, COUNT_OF(entries)}, test_error));
    return test_read("a.pt");
}

// "NAME VALUE...; " for each of the weights; NULL if the file is refused.
static const char *read_weights(Arena *arena, Bytes bytes, bool skips_code) {
    TorchFile file;
    if (!torch_file_parse(arena, bytes, "a.pt", (TorchOptions){.skips_code = skips_code}, &file,
                          test_error))
        return NULL;
    Text text = {.arena = arena};
    ArrayList arrays = file.groups.items[0].arrays;
    for (int i = 0; i < arrays.count; i++) {
        text_append(&text, arrays.items[i].name);
        for (int64_t j = 0; j < shape_count(arrays.items[i].array.shape); j++)
            text_printf(&text, " %g", array_get(arrays.items[i].array, j));
        text_append(&text, "; ");
    }
    return text_string(&text);
}

static const struct {
    Bytes pickle;
    const char *weights;
} good[] = {
    {BYTES(DICT("U\1w" PLAIN)), "w 0 1 2 3 4 5; "},
    {BYTES(DICT("U\1w" VIEW("K\0", "K\3K\2", "K\1K\3"))), "w 0 3 1 4 2 5; "},
    {BYTES(DICT("U\1w" VIEW("K\1", "K\2K\2", "K\0K\4"))), "w 1 5 1 5; "},
    {BYTES(DICT("U\1w" VIEW("K\5", "", "") "K\7](" VIEW("K\11", "K\0", "K\1") "e")), "w 5; 7.0; "},
    {BYTES(DICT("U\3a\n\xff" VIEW("K\2", "K\1", "K\11"))), "a?\xef\xbf\xbd 2; "},
    {BYTES(WITH_WEIGHTS("cargparse\nNamespace\n)\x81}b")), "w 0 1 2 3 4 5; "},
    // As Python 2 wrote an OrderedDict, and PyTorch 0.3 a Parameter.
    {BYTES("\x80\2ccollections\nOrderedDict\n]](U\1wctorch.nn.parameter\nParameter\n" PLAIN
           "\x85Rea\x85R."),
     "w 0 1 2 3 4 5; "},
};

TEST_EACH(both_torch_formats_give_their_views_in_row_major_order, good) {
    Bytes files[] = {legacy_file(good[_i].pickle), zip_file(good[_i].pickle)};
    for (int i = 0; i < COUNT_OF(files); i++) {
        const char *weights = read_weights(test_arena, files[i], false);
        ASSERT_OK(weights);
        ck_assert_str_eq(weights, good[_i].weights);
    }
}

static const struct {
    Bytes pickle;
    const char *words;
} bad[] = {
    {BYTES(WITH_WEIGHTS("cposix\ngetcwd\n)R")), "calls posix.getcwd, and kiln runs no code"},
    {BYTES(WITH_WEIGHTS("cmine\nhelper\n")), "names the function mine.helper"},
    {BYTES(WITH_WEIGHTS("\x8c\4mine\x8c\3Job\x93)R")), "calls mine.Job"},
    {BYTES("cmine\nhelper\n(S'a'\ntR."), "names the function mine.helper"},
    {BYTES(DICT("U\1wK\1")), "holds no tensors"},
    {BYTES(DICT("U\1w" VIEW("K\1", "K\2K\3", "K\3K\1"))), "w reaches past the end"},
    {BYTES(DICT("U\1w" VIEW("K\0", "K\3", "\x8a\10\0\0\0\0\0\0\0\x7f"))), "w reaches past the end"},
    {BYTES(DICT("U\1w" VIEW("K\5", "K\2", "J\xff\xff\xff\xff"))), "lacks a valid"},
    {BYTES(DICT("U\1w" VIEW("K\0", "J\0\0\0\x7f", "K\0"))), "far more than the file holds"},
    {BYTES(DICT("U\3a.b" PLAIN "U\1a}U\1b" PLAIN "s")), "two tensors named a.b"},
    {BYTES("\x80\2]q\0h\0a."), "or contains itself"},
    {BYTES("\x80\2Nr\xff\xff\xff\x7f."), "out of order"},
    {BYTES("\x80\2h\1."), "a value that it lacks"},
    {BYTES("\x80\2}(Nu."), "do not fit their container"},
    {BYTES("\x80\2\x8e\xff\xff\xff\xff\xff\xff\xff\xff."), "cut short"},
};

TEST_EACH(a_bad_torch_file_is_refused_with_its_cause, bad) {
    ASSERT_FAILS(read_weights(test_arena, zip_file(bad[_i].pickle), false), ERROR_DATA,
                 bad[_i].words);
    if (_i < 3) ASSERT_OK(read_weights(test_arena, zip_file(bad[_i].pickle), true));
}

static Bytes repeated(const char *step, int count) {
    Text text = {.arena = test_arena};
    text_append(&text, "\x80\2]");
    for (int i = 0; i < count; i++)
        text_append(&text, step);
    text_append(&text, ".");
    return zip_file((Bytes){(const uint8_t *)text.data, text.length});
}

TEST(a_torch_file_that_is_absurdly_nested_is_refused) {
    ASSERT_FAILS(read_weights(test_arena, repeated("\x85", 100000), false), ERROR_DATA,
                 "64 levels deep");
    // Each level holds the one below it twice.
    ASSERT_FAILS(read_weights(test_arena, repeated("2\x86", 60), false), ERROR_DATA, "too often");
}

TEST(a_torch_file_is_refused_if_cut_and_survives_any_flipped_bit) {
    Bytes whole = legacy_file((Bytes)BYTES(WITH_WEIGHTS(VIEW("K\0", "K\3K\2", "K\1K\3"))));
    for (size_t size = 0; size < whole.size; size++)
        ASSERT_FAILS(read_weights(test_arena, test_cut(whole, size), false), ERROR_DATA,
                     size ? "cut short" : "a.pt is empty");
    for (size_t bit = 0; bit < 8 * whole.size; bit++)
        if (!read_weights(test_arena, test_flip(whole, bit), bit % 2))
            test_expect_error(ERROR_DATA, "a.pt", __FILE__, __LINE__);
}
