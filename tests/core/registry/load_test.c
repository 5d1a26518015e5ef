// From an experiment and overrides to a checked tree: where kiln accepts more than Hydra.
#include "core/registry/load.h"

#include "tests/core/config/trees.h"
#include "tests/core/registry/toys.h"

static const BuiltinFile builtins[] = {
    {"configs/default.yaml",
     "defaults: [callback: default, _self_]\noptimizer: null\nthreads: 1\n"},
    {"configs/callback/default.yaml", "saver: {keep: 5}\n"},
    {"configs/callback/stop.yaml", "stopper: {}\n"},
    {"configs/optimizer/heavy.yaml", "_target_: sgd\nmomentum: 0.9\n"},
    {"configs/export/raw.yaml", "preprocess: true\n"},
    {"experiments/toy/base.yaml", "lr: 1\n"},
    {"experiments/toy/more.yaml", "defaults: [base, _self_]\nname: more\n"},
    {0},
};

// `overrides` are separated by semicolons.
static Config *load_request(ConfigRequest request, const char *overrides) {
    char *text = str_copy(test_arena, overrides);
    for (char *override; (override = strsep(&text, ";"));)
        if (*override) PUSH(test_arena, &request.overrides, override);
    request.builtins = builtins;
    return config_load(test_arena, toy_registry(), &toy_settings, &request, test_error);
}

static Config *load(const char *yaml, const char *overrides) {
    test_write("work/x.yaml", yaml);
    return load_request((ConfigRequest){.experiment = "work/x.yaml"}, overrides);
}

static const char *at(const Config *config, const char *path) {
    ASSERT_OK(config);
    const Value *value = value_find(config->tree, path);
    return value ? flat(value) : "absent";
}

#define ADAM "optimizer: {adam: {lr: 0.5}}"
#define STACK "model: {stack: {layers: [{conv: {channels: 4}}, relu]}}"

static const struct {
    const char *yaml, *overrides, *path, *expected;
} composed[] = {
    // Short forms.
    {ADAM, "", "optimizer", "{_target_: adam, lr: 0.5}"},
    {ADAM, "optimizer=adam", "optimizer", "{_target_: adam, lr: 0.5}"},
    {ADAM, "optimizer=sgd", "optimizer", "{_target_: sgd}"},
    {ADAM, "optimizer=torch.optim.SGD", "optimizer", "{_target_: torch.optim.SGD}"},
    {ADAM, "optimizer={sgd:{momentum:0.5}}", "optimizer", "{_target_: sgd, momentum: 0.5}"},
    {ADAM, "optimizer._target_=sgd", "optimizer", "{_target_: sgd, lr: 0.5}"},
    {ADAM, "optimizer=null", "optimizer", "null"},
    {ADAM, "~optimizer", "optimizer", "absent"},
    {STACK, "model.layers.0.channels=8", "model.layers.0", "{_target_: conv, channels: 8}"},
    {STACK, "model.layers.0=relu", "model.layers.0", "{_target_: relu}"},
    {STACK, "model.layers={a:relu}", "model.layers", "{a: {_target_: relu}}"},
    {"which: sgd\noptimizer: ${which}", "", "optimizer", "{_target_: sgd}"},
    // Known keys need no +, and take one.
    {ADAM, "optimizer.momentum=0.5;optimizer=sgd", "optimizer", "{_target_: sgd, momentum: 0.5}"},
    {"", "optimizer.betas=[0,0]", "optimizer", "{betas: [0, 0]}"},
    {"", "groups.head.params=fc", "groups", "{head: {params: fc}}"},
    {"", "+threads=3", "threads", "3"},
    {"base: {_target_: sgd}\nnotes: ${base}\noptimizer: ${base}", "optimizer.lr=2", "optimizer",
     "{_target_: sgd, lr: 2}"},
    // Text.
    {"", "path=a=1 #2ü.ckpt", "path", "\"a=1 #2ü.ckpt\""},
    {"", "path=~/photos (1)", "path", "~/photos (1)"},
    {"", "notes.file=~/ü.npz", "notes", "{file: ~/ü.npz}"},
    {"", "name=run(2)", "name", "run(2)"},
    {"", "columns=größe", "columns", "größe"},
    {"name: 010\ncolumns: [no, 1.50]", "", "columns", "[\"no\", \"1.50\"]"},
    // Groups.
    {ADAM, "optimizer=heavy", "optimizer", "{_target_: sgd, momentum: 0.9}"},
    {"defaults: [/optimizer: sgd]", "", "optimizer", "{_target_: sgd}"},
    {"defaults: [/default, /optimizer: heavy, _self_]\noptimizer: {lr: 2}", "optimizer=adam",
     "optimizer", "{_target_: adam, lr: 2}"},
    {"defaults: [override /optimizer: heavy]\noptimizer: {momentum: 0.5}", "", "optimizer",
     "{_target_: sgd, momentum: 0.5}"},
    {"", "export=raw", "export", "{preprocess: true}"},
    // Callbacks.
    {"", "", "callbacks", "{saver: {keep: 5}}"},
    {"", "callback=stop", "callbacks", "{stopper: {}}"},
    {"", "+callback=stop", "callbacks", "{saver: {keep: 5}, stopper: {}}"},
    {"", "~callback", "callbacks", "absent"},
    {"defaults: [/callback: default]", "", "callbacks", "{saver: {keep: 5}}"},
    {"callbacks: [stopper]", "", "callbacks", "{stopper: {_target_: stopper}}"},
    {"", "callbacks.saver=null;callbacks.b=saver;callbacks.b.keep=9", "callbacks",
     "{saver: null, b: {_target_: saver, keep: 9}}"},
    // Helper keys.
    {"width: 8\nmodel: {conv: {channels: '${width}'}}", "width=9", "",
     "{callbacks: {saver: {keep: 5}}, optimizer: null, threads: 1, "
     "model: {_target_: conv, channels: 9}}"},
    {"block: &b {conv: {channels: 2}}\nmodel: *b", "", "block", "absent"},
    {"model: {conv: {width: 2, channels: '${.width}'}}", "", "model",
     "{_target_: conv, channels: 2}"},
};

TEST_EACH(an_experiment_composes_as_its_author_expects, composed) {
    const Config *config = load(composed[_i].yaml, composed[_i].overrides);
    ck_assert_str_eq(at(config, composed[_i].path), composed[_i].expected);
}

TEST_EACH(a_saved_config_loads_to_the_same_tree, composed) {
    const Config *config = load(composed[_i].yaml, composed[_i].overrides);
    ASSERT_OK(config);
    const Value *saved = tree(config_format(test_arena, config->tree));
    ck_assert_str_eq(at(load_request((ConfigRequest){.saved = saved}, ""), ""), at(config, ""));
}

static const struct {
    const char *yaml, *overrides, *words, *file;
} refused[] = {
    {"thraeds: 2", "", "did you mean threads?", "work/x.yaml"},
    {"", "thraeds=2", "did you mean threads?", "command line"},
    {"", "+width=2", "width: there is no such setting", "command line"},
    {"", "paht=~/x", "did you mean path?", "command line"},
    {ADAM, "optimizer.momentum=0.5", "adam has no such field", "command line"},
    {ADAM, "optimizer={lr:1,beats:[0,0]}", "did you mean betas?", "command line"},
    {"", "optimizer=haevy", "did you mean heavy?", "command line"},
    {"", "export=rwa", "did you mean raw?", "command line"},
    {"", "model=rleu", "did you mean relu?", "command line"},
    {"", "model.channels=3", "name one as well: model=NAME", "command line"},
    {"", "callbacks.savr.keep=3", "did you mean saver?", "command line"},
    {STACK, "model.layers.2.channels=1", "model.layers has no item 2", "command line"},
    {STACK, "model.layers[0].channels=1", "written with a dot", "command line"},
    {"optimizer: {lr: '${lr}'}", "lr=-1", "optimizer.lr: must be > 0", "command line"},
    {"", "lr=1 #2", "expected the end of the value", "command line"},
    {"", "name=a,b", "sweep", "command line"},
    {"", "columns=[ü]", "\"columns=['ONE','TWO']\"", "command line"},
    {"", "--lr=1", "no dashes", "command line"},
    {"path: ???", "", "add path=VALUE", "work/x.yaml"},
    {"defaults: [/optimiser: sgd]", "", "no optimiser named sgd", "work/x.yaml"},
    {"defaults: [x]", "", "cycle", "work/x.yaml"},
    {"- lr", "", "this is a list", "work/x.yaml"},
};

TEST_EACH(a_mistake_is_refused_where_it_was_made, refused) {
    ck_assert(!load(refused[_i].yaml, refused[_i].overrides));
    ck_assert_str_eq(test_error->file, refused[_i].file);
    test_expect_error(ERROR_CONFIG, refused[_i].words, __FILE__, __LINE__);
}

static const char *const names[] = {"toy/more", "toy/more.yaml", "experiment/toy/more",
                                    "experiment=toy/more"};

TEST_EACH(a_built_in_experiment_is_found_by_name_and_finds_its_neighbours, names) {
    const Config *config = load_request((ConfigRequest){.experiment = names[_i]}, "");
    ck_assert_str_eq(at(config, "lr"), "1");
    ck_assert_str_eq(config->composition.name, "toy/more");
    ck_assert_ptr_null(config->composition.file);
}

TEST(an_unknown_experiment_gets_the_nearest_name) {
    ASSERT_FAILS(load_request((ConfigRequest){.experiment = "toy/mroe"}, ""), ERROR_CONFIG,
                 "did you mean toy/more?");
    test_write("work/birds.yaml", "");
    ASSERT_FAILS(load_request((ConfigRequest){.experiment = "work/brids.yaml"}, ""), ERROR_CONFIG,
                 "did you mean birds.yaml?");
}

TEST(an_experiment_that_includes_another_gets_it_at_the_top_level) {
    ck_assert_str_eq(at(load("defaults: [/toy/more]", ""), "name"), "more");
}

TEST(the_search_path_prefers_the_nearest_folder) {
    ConfigRequest request = {.experiment = "work/x.yaml"};
    PUSH(test_arena, &request.config_dirs, "given");
    test_write("work/x.yaml", "defaults: [/optimizer: heavy]");
    test_write("given/unrelated.txt", "");
    const char *folders[] = {"experiments", "configs", "work", "given"};
    for (int i = 0; i < COUNT_OF(folders); i++) {
        test_write(str_format(test_arena, "%s/optimizer/heavy.yaml", folders[i]),
                   str_format(test_arena, "sgd: {lr: %d}", i + 1));
        ck_assert_int_eq(*at(load_request(request, ""), "optimizer.lr"), '1' + i);
    }
}

static const char *const listings[] = {"name: mine", "defaults: [/default, _self_]\nname: mine"};

TEST_EACH(the_built_in_default_lies_beneath_the_users_own, listings) {
    test_write("configs/default.yaml", "defaults: [optimizer: heavy]\nlr: 7\nname: base");
    ck_assert_str_eq(at(load(listings[_i], "optimizer=adam"), ""),
                     "{callbacks: {saver: {keep: 5}}, optimizer: {_target_: adam}, threads: 1, "
                     "lr: 7, name: mine}");
}

TEST(a_folder_named_like_a_setting_does_not_make_it_a_group) {
    test_write("work/path/photo.png", "");
    ck_assert_str_eq(at(load("", "path=elsewhere"), "path"), "elsewhere");
}

TEST(a_typed_choice_that_the_file_undoes_is_reported) {
    const char *yaml = "defaults: [/optimizer: heavy, _self_]\n" ADAM;
    const Config *config = load(yaml, "optimizer=sgd;lr=1");
    ASSERT_OK(config);
    ck_assert(composition_typed(&config->composition, "lr"));
    ck_assert(!composition_typed(&config->composition, "threads"));
    ck_assert(!composition_check_choices(&config->composition, test_error));
    ck_assert_int_eq(test_error->line, 2);
    test_expect_error(ERROR_CONFIG, "optimizer=sgd would have no effect", __FILE__, __LINE__);
    ASSERT_OK(composition_check_choices(&load(yaml, "optimizer=adam")->composition, test_error));
}

TEST(overrides_apply_to_a_saved_config_and_leave_it_unchanged) {
    const Value *saved = tree("{name: '\\${x}', optimizer: {_target_: adam, lr: 1}}");
    const char *before = flat(saved);
    const Config *config = load_request((ConfigRequest){.saved = saved}, "optimizer=heavy;lr=2");
    ck_assert_str_eq(at(config, ""),
                     "{name: \"${x}\", optimizer: {_target_: sgd, momentum: 0.9}, lr: 2}");
    ck_assert_str_eq(flat(saved), before);
}
