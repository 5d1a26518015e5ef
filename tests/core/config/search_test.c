// Listing experiments.
#include "core/config/search.h"

#include "tests/core/config/trees.h"

TEST(experiments_are_listed_once_by_name_with_their_opening_comment) {
    static const BuiltinFile builtins[] = {
        {"configs/default.yaml", "# Not an experiment.\n"},
        {"experiments/text/gpt.yaml", "# @package _global_\n# A small GPT.\nlr: 1\n"},
        {"experiments/birds.yaml", "# Built in.\n"},
        {0},
    };
    test_write("experiments/birds.yaml", "# Mine.\r\nlr: 2\r\n");
    test_write("experiments/notes.txt", "");
    test_write("experiments/.hidden.yaml", "");
    test_write("configs/experiment/cats.yml", "lr: 3\n");
    ExperimentList list = experiments_list(test_arena, builtins);
    Text text = {.arena = test_arena};
    for (int i = 0; i < list.count; i++)
        text_printf(&text, "%s|%s|%s\n", list.items[i].name, list.items[i].summary,
                    list.items[i].file ? list.items[i].file : "-");
    ck_assert_str_eq(text.data, "birds|Mine.|experiments/birds.yaml\n"
                                "cats||configs/experiment/cats.yml\n"
                                "text/gpt|A small GPT.|-\n");
}
