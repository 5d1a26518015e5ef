// Tests of saving, reading and comparing signatures.
#include "tests/support/data.h"

static const char saved[] =
    "{\"format_version\":1,\"fields\":[{\"name\":\"input\",\"dtype\":\"uint8\",\"shape\":[2,4,4],"
    "\"image\":true,\"normalization\":{\"scale\":0.125,\"mean\":[0.5,0.25],\"std\":[1.0,2.0]}},"
    "{\"name\":\"target\",\"dtype\":\"int32\",\"shape\":[],\"image\":false,\"num_classes\":2,"
    "\"class_names\":[\"ant\",\"bee\"]}]}";

static Signature *read_edited(const char *before, const char *after) {
    const char *at = strstr(saved, before);
    const char *text =
        str_format(test_arena, "%.*s%s%s", (int)(at - saved), saved, after, at + strlen(before));
    const json_t *json =
        json_parse(test_arena, (Bytes){(const uint8_t *)text, strlen(text)}, "text", test_error);
    ASSERT_OK(json);
    return signature_from_json(test_arena, json, "a.ckpt", test_error);
}

TEST(a_saved_signature_reads_back_unchanged) {
    const Signature *signature = read_edited("", "");
    ASSERT_OK(signature);
    ck_assert_double_eq(signature_find(signature, "input")->normalization.std[1], 2);
    ck_assert_str_eq(signature_find(signature, "target")->class_names.items[1], "bee");
    const char *text = json_line(test_arena, json_own(test_arena, signature_to_json(signature)));
    ck_assert_str_eq(text, saved);
}

static const struct {
    const char *before, *after;
} damages[] = {
    {"\"format_version\":1,", ""},
    {"\"input\"", "\"x\""},
    {"uint8", "float32"},
    {"int32", "int64"},
    {"[2,4,4]", "[3,4,4]"},
    {"[2,4,4]", "[2,0,4]"},
    {"[1.0,2.0]", "[1.0]"},
    {"0.25", "null"},
    {"\"num_classes\":2", "\"num_classes\":3"},
    {"\"bee\"", "7"},
    {"normalization", "n"},
    {"[]", "[1,1,1,1,1,1,1,1]"},
};

TEST_EACH(a_damaged_signature_is_refused, damages) {
    ASSERT_FAILS(read_edited(damages[_i].before, damages[_i].after), ERROR_DATA,
                 "a.ckpt: the input signature is damaged");
}

TEST(a_signature_from_a_newer_kiln_is_refused) {
    ASSERT_FAILS(read_edited(":1,", ":2,"), ERROR_DATA, "has version 2");
}

TEST(other_data_must_match_a_model_in_shape_and_class_names) {
    const Signature *trained = read_edited("", ""), *larger = read_edited("4,4", "4,5");
    ASSERT_OK(signature_accepts(trained, larger, true, "b", test_error));
    ASSERT_FAILS(signature_accepts(trained, larger, false, "b", test_error), ERROR_DATA,
                 "b: each input is uint8 [2, 4, 5], but the model was trained on uint8 [2, 4, 4]");
    ASSERT_FAILS(signature_accepts(trained, read_edited("bee", "fly"), false, "b", test_error),
                 ERROR_DATA, "class 1 is \"fly\", but the model knows it as \"bee\"");
}
