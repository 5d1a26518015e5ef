// Help comes from the field tables.
#include "core/registry/help.h"

#include "tests/core/registry/toys.h"
#include "tests/support/test.h"

TEST(help_lists_own_and_common_fields_with_types_and_defaults) {
    const Component *sgd = registry_find(toy_registry(), &toy_optimizer, "sgd");
    ck_assert_str_eq(help_text(test_arena, &toy_optimizer, sgd),
                     "sgd (optimizer): plain descent\n"
                     "also named torch.optim.SGD\n"
                     "\n"
                     "  momentum  of the velocity\n"
                     "              float >= 0 and < 1; default 0\n"
                     "  nesterov  look ahead\n"
                     "              bool; default false\n"
                     "  lr        the rate\n"
                     "              float > 0; default 1e-3\n");
}

TEST(the_fields_of_nested_records_have_dotted_names) {
    const char *text = help_text(test_arena, NULL, &toy_settings);
    ck_assert(strstr(text, "  export.preprocess ") && strstr(text, "  groups.NAME.params "));
    ck_assert(strstr(text, "list of string; required"));
}
