#include "tests/support/test.h"

static const struct {
    const char *typed, *hint;
} spellings[] = {
    {"weight_decai", "did you mean weight_decay?"},
    {"Momemtum", "did you mean momentum?"},
    {"rl", "did you mean lr?"},
    {"epochs", "did you mean num_epochs?"},
    {"colour", "choose from lr, momentum, weight_decay, num_epochs"},
};

TEST_EACH(an_unknown_name_gets_the_nearest_known_ones, spellings) {
    const char *known[] = {"lr", "momentum", "weight_decay", "num_epochs"};
    hint_nearest(test_error, spellings[_i].typed, (StringList){known, COUNT_OF(known)});
    ck_assert_str_eq(test_error->hint, spellings[_i].hint);
}

TEST(sizes_are_printed_in_binary_units) {
    ck_assert_str_eq(bytes_text(1023).text, "1023 B");
    ck_assert_str_eq(bytes_text(3 << 19).text, "1.5 MiB");
}
