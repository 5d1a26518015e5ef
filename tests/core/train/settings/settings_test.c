// The settings' table, and the file that spells out its defaults.
#include "cli/command.h"
#include "core/config/yaml.h"
#include "core/registry/help.h"
#include "tests/support/test.h"

static const Config *load(const char *yaml) {
    test_write("experiment.yaml", yaml);
    ConfigRequest request = {.experiment = "experiment.yaml", .builtins = builtin_configs};
    return config_load(test_arena, builtin_registry(test_arena), &settings_record, &request,
                       test_error);
}

TEST(the_default_file_has_every_setting_at_the_default_of_the_table) {
    const Config *config = load("{}");
    ASSERT_OK(config);
    FieldHelpList fields = help_fields(test_arena, NULL, &settings_record);
    for (int i = 0; i < fields.count; i++) {
        FieldHelp field = fields.items[i];
        if (strstr(field.name, ".NAME.") || strstr(field.name, ".N.")) continue;
        const Value *written = value_find(config->tree, field.name);
        ck_assert_msg(written, "%s is not in default.yaml", field.name);
        bool names_component = value_get(written, "_target_") || value_get(written, "checkpoint") ||
                               str_equal(field.name, field.type);
        if (names_component) continue;
        const Value *usual = yaml_parse(test_arena, field.name, field.default_text, test_error);
        ck_assert_msg(value_equal(written, usual), "%s has two defaults", field.name);
    }
    const Settings *settings = settings_of(config);
    ck_assert_str_eq(settings->task->component->name, "classification");
    ck_assert_str_eq(settings->optimizer->component->name, "adamw");
    ck_assert_str_eq(settings->scheduler->component->name, "constant");
    ck_assert_str_eq(settings->callbacks.items[0]->component->name, "checkpoint");
}

static const struct {
    const char *text;
    int64_t bytes; // 0 if it is refused
} sizes[] = {
    {"4096", 4096},    {"1.5GiB", 3LL << 29}, {"500 mb", 500000000},
    {"2G", 2LL << 30}, {"1e6", 1000000},      {"0", 0},
    {"-1GB", 0},       {"4 gallons", 0},      {"1e30", 0},
    {"nan", 0},
};

TEST_EACH(a_memory_limit_is_a_number_with_a_unit, sizes) {
    const Config *config = load(str_format(test_arena, "memory_limit: %s", sizes[_i].text));
    if (!sizes[_i].bytes) {
        ASSERT_FAILS(config, ERROR_CONFIG, "is not a size");
        return;
    }
    ASSERT_OK(config);
    ck_assert_int_eq(settings_memory_limit(settings_of(config), 0), sizes[_i].bytes);
}
