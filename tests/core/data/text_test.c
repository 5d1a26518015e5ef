// Which rows of text and conversations each split has.
#include "core/data/text/problems.h"
#include "core/text/tokenizers.h"
#include "tests/support/data.h"

#include <stdlib.h>

// With a token for each byte, and one that ends each message.
static Dataset *open_text(const char *yaml, DataNeeds needs) {
    setenv("KILN_DATA", "cache", true);
    Registry *registry = registry_new(test_arena);
    registry_add(registry, &dataset_kind, builtin_datasets);
    registry_add(registry, &tokenizer_kind, builtin_tokenizers);
    const Instance *bytes =
        instantiate_text(test_arena, registry, &tokenizer_kind, "bytes", test_error);
    const Instance *instance =
        instantiate_text(test_arena, registry, &dataset_kind, yaml, test_error);
    ASSERT_OK(bytes && instance);
    Tokenizer *tokenizer = ((const TokenizerType *)bytes->type)
                               ->make(test_arena, bytes, (TokenizerInput){0}, test_error);
    json_object_set_new(
        tokenizer->config, "chat_template",
        json_string("{% for m in messages %}{{ m.content }}<|endoftext|>{% endfor %}"));
    DatasetOptions options = {registry, .needs = needs, .tokenizer.ready = tokenizer};
    return dataset_open(test_arena, instance, options, test_error);
}

// Each seventh prompt is long.
static void write_talks(const char *path, int count) {
    Text lines = {test_arena};
    for (int i = 0; i < count; i++)
        text_printf(&lines, "{\"prompt\": \"%0*d\", \"completion\": \"a\"}\n", i % 7 ? 3 : 20, i);
    test_write(path, lines.data);
}

static const char *place_of(const Split *split, int64_t index) {
    return split->locate(split, test_arena, index, 0);
}

TEST(a_mixture_repeats_rows_from_all_over_a_part) {
    write_talks("a.jsonl", 40);
    write_talks("b.jsonl", 50);
    const Dataset *dataset = open_text(
        "{mixture: {parts: {"
        "a: {weight: 1, dataset: {chat: {path: a.jsonl, packing: false, val_fraction: 0}}},"
        "b: {weight: 1, dataset: {chat: {path: b.jsonl, packing: false, val_fraction: 0}}}}}}",
        (DataNeeds){0});
    ASSERT_OK(dataset);
    const Split *train = dataset->splits[SPLIT_TRAIN];
    ck_assert_int_eq(train->count, 100);
    int times[40] = {0}, repeated[2] = {0};
    for (int64_t i = 0; i < train->count; i++)
        if (str_starts_with(place_of(train, i), "a.jsonl"))
            times[strtol(strrchr(place_of(train, i), ' '), NULL, 10) - 1]++;
    for (int line = 0; line < 40; line++) {
        ck_assert(times[line] == 1 || times[line] == 2);
        repeated[line / 20] += times[line] - 1;
    }
    ck_assert(repeated[0] + repeated[1] == 10 && repeated[0] && repeated[1]);
}

static const struct {
    const char *fields;
    int64_t answer_length; // 50 leaves no room for a long prompt
} rewarded[] = {{"", 1}, {"val_fraction: 0.25, split_seed: 3", 1}, {"overlong: skip", 50}};

TEST_EACH(rewards_validate_on_prompts_that_fine_tuning_has_held_out, rewarded) {
    write_talks("a.jsonl", 70);
    const char *yaml =
        str_format(test_arena, "{chat: {path: a.jsonl, max_length: 60, packing: false, %s}}",
                   rewarded[_i].fields);
    const Dataset *tuned = open_text(yaml, (DataNeeds){0});
    const Dataset *posed =
        open_text(yaml, (DataNeeds){.form = NEEDS_PROBLEMS, .horizon = rewarded[_i].answer_length});
    ASSERT_OK(tuned && posed);
    StringList held = {0};
    for (int64_t i = 0; i < tuned->splits[SPLIT_VAL]->count; i++)
        PUSH(test_arena, &held, place_of(tuned->splits[SPLIT_VAL], i));
    for (SplitId id = SPLIT_TRAIN; id <= SPLIT_VAL; id++) {
        ProblemList problems = posed->problems->splits[id];
        for (int i = 0; i < problems.count; i++)
            ck_assert(strings_contain(held, problems.items[i].place) == (id == SPLIT_VAL));
    }
    ck_assert_int_eq(dataset_count(posed, SPLIT_TRAIN) + dataset_count(posed, SPLIT_VAL),
                     rewarded[_i].answer_length == 1 ? 70 : 60);
}

TEST_CASES(a_split_seed_is_refused_beside_a_file_of_conversations_for_validation, 2) {
    write_talks("a.jsonl", 20);
    write_talks("b.jsonl", 2);
    DataNeeds needs = {.form = _i ? NEEDS_PROBLEMS : NEEDS_SAMPLES};
    ASSERT_FAILS(open_text("{chat: {path: a.jsonl, val: b.jsonl, split_seed: 1}}", needs),
                 ERROR_CONFIG, "split_seed: would do nothing");
}
