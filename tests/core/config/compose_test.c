// Plain composition against the results that Hydra 1.3.7 and OmegaConf 2.3.1 gave.
#include "core/config/compose.h"

#include "core/base/file.h"
#include "core/config/sweep.h"
#include "tests/core/config/trees.h"

#include <stdlib.h>
#include <unistd.h>

static char project_folder[4096];

__attribute__((constructor)) static void remember_project_folder(void) {
    if (!getcwd(project_folder, sizeof project_folder)) abort();
}

// JSON is YAML, but for these three words.
static void read_non_finite(Value *value) {
    static const char *const words[][2] = {
        {"Infinity", ".inf"}, {"-Infinity", "-.inf"}, {"NaN", ".nan"}};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (value_is_text(value, words[i][0])) value_assign(value, tree(words[i][1]));
    for (int i = 0; i < value->children.count; i++)
        read_non_finite(value->children.items[i]);
}

static ValueList children(const Value *parent, const char *path) {
    const Value *value = value_find(parent, path);
    return value ? value->children : (ValueList){0};
}

static Value *run_job(const ConfigRequest *request, Error *error) {
    Composition composition;
    return compose(test_arena, request, NULL, &composition, error)
               ? resolve(test_arena, composition.context, NULL, error)
               : NULL;
}

static Value *run_sweep(const ConfigRequest *request, Error *error) {
    ConfigRequest whole = *request;
    whole.outline = whole.occasion.in_sweep = true;
    Composition outline;
    SweepJobList jobs = {0};
    if (!compose(test_arena, &whole, NULL, &outline, error) ||
        !sweep_expand(test_arena, request, &outline, (SweepOptions){0}, &jobs, error))
        return NULL;
    Value *results = tree("[]");
    for (int i = 0; i < jobs.count; i++)
        value_append(test_arena, results, run_job(&jobs.items[i].request, error));
    return failed(error) ? NULL : results;
}

static const Value *run_case(const Value *example, Error *error) {
    ConfigRequest request = {.config_name = value_get(example, "config_name")->text};
    PUSH(test_arena, &request.config_dirs, ".");
    ValueList overrides = children(example, "overrides"), variables = children(example, "env");
    for (int i = 0; i < overrides.count; i++)
        PUSH(test_arena, &request.overrides, overrides.items[i]->text);
    for (int i = 0; i < variables.count; i++)
        setenv(variables.items[i]->key, variables.items[i]->text, true);
    const Value *result = (value_get(example, "multirun") ? run_sweep : run_job)(&request, error);
    for (int i = 0; i < variables.count; i++)
        unsetenv(variables.items[i]->key);
    return result;
}

// NULL if the case passes.
static const char *fault_in(const Value *example) {
    Error error = {0};
    const Value *result = run_case(example, &error);
    Value *expected = value_get(example, "expect");
    if (expected && !result) return str_copy(test_arena, error.message);
    if (expected) {
        read_non_finite(expected);
        bool same = str_equal(json_format(test_arena, result), json_format(test_arena, expected));
        return same ? NULL : str_format(test_arena, "%s, not %s", flat(result), flat(expected));
    }
    if (error.kind != ERROR_CONFIG) return "it is not a config error";
    const char *shown = str_format(test_arena, "%s: %s", error.file, error.message);
    ValueList mentions = children(example, "error.mentions");
    for (int i = 0; i < mentions.count; i++)
        if (!strstr(shown, mentions.items[i]->text)) return shown;
    return NULL;
}

// The first was written by hand, area by area. The second holds the differences that
// tests/peers/hydra_fuzz.py has found.
static const struct {
    const char *path;
    int least;
} corpora[] = {
    {"tests/core/config/hydra_cases.json", 250},
    {"tests/core/config/hydra_found.json", 50},
};

TEST_EACH(each_recorded_case_composes_or_fails_as_in_hydra, corpora) {
    const char *path = path_join(test_arena, project_folder, corpora[_i].path);
    const Value *corpus = yaml_read(test_arena, path, test_error);
    ASSERT_OK(corpus);
    ValueList trees = children(corpus, "trees"), cases = children(corpus, "cases");
    for (int i = 0; i < trees.count; i++) {
        for (int k = 0; k < trees.items[i]->children.count; k++) {
            const Value *file = trees.items[i]->children.items[k];
            test_write(path_join(test_arena, trees.items[i]->key, file->key), file->text);
        }
    }
    Text faults = {.arena = test_arena};
    const char *top = path_absolute(test_arena, "");
    for (int i = 0; i < cases.count; i++) {
        ck_assert_int_eq(chdir(path_join(test_arena, top, value_get(cases.items[i], "tree")->text)),
                         0);
        const char *fault = fault_in(cases.items[i]);
        if (fault) text_printf(&faults, "\n%s: %s", value_get(cases.items[i], "id")->text, fault);
    }
    ck_assert_int_gt(cases.count, corpora[_i].least);
    ck_assert_msg(!faults.length, "%.3000s", text_string(&faults));
}

TEST(defaults_lists_that_double_at_each_file_are_refused) {
    for (int i = 0; i < 40; i++)
        test_write(str_format(test_arena, "configs/c%d.yaml", i),
                   str_format(test_arena, "defaults: [c%d, c%d]\n", i + 1, i + 1));
    test_write("configs/c40.yaml", "a: 1\n");
    Composition composition;
    ASSERT_FAILS(
        compose(test_arena, &(ConfigRequest){.config_name = "c0"}, NULL, &composition, test_error),
        ERROR_CONFIG, "limit of 2000 items");
}

TEST(references_that_double_as_they_are_merged_into_are_refused) {
    Text base = {.arena = test_arena}, top = {.arena = test_arena};
    text_append(&base, "a0: {x: 1}\n");
    text_append(&top, "defaults: [base, _self_]\n");
    for (int i = 1; i < 40; i++) {
        text_printf(&base, "a%d: {x: '${a%d}', y: '${a%d}'}\n", i, i - 1, i - 1);
        text_printf(&top, "a%d: {x: {}, y: {}}\n", i);
    }
    test_write("configs/base.yaml", base.data);
    test_write("configs/top.yaml", top.data);
    Composition composition;
    ASSERT_FAILS(
        compose(test_arena, &(ConfigRequest){.config_name = "top"}, NULL, &composition, test_error),
        ERROR_CONFIG, "limit of 200000 values");
}

static const struct {
    const char *argument;
    bool is_override;
} arguments[] = {
    {"lr=1", true},          {"+a=b", true},
    {"~a.b", true},          {"~/birds.yaml", false},
    {"birds.yaml", false},   {"classification/fashion_cnn", false},
    {"experiment=a", false}, {"+experiment=a", false},
    {"lr=0.1.yaml", false}, // a file of that name exists
};

TEST_EACH(an_override_is_told_from_an_experiment, arguments) {
    test_write("lr=0.1.yaml", "");
    ck_assert_int_eq(argument_is_override(arguments[_i].argument), arguments[_i].is_override);
}
