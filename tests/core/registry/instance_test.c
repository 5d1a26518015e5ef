// Filling structs from field tables.
#include "tests/core/config/trees.h"
#include "tests/core/registry/toys.h"

#include <stdlib.h>

static Instance *make_settings(const char *yaml) {
    return instantiate_record(test_arena, toy_registry(), &toy_settings, tree(yaml), "",
                              test_error);
}

static const ToySettings *settings_of(const char *yaml) {
    const Instance *instance = make_settings(yaml);
    ASSERT_OK(instance);
    return instance->self;
}

static const char *const sgd_forms[] = {
    "{_target_: sgd, momentum: 0.5}",
    "{momentum: 0.5, _target_: torch.optim.SGD}",
    "{sgd: {momentum: 0.5}}",
};

TEST_EACH(each_way_to_write_a_component_fills_the_same_struct, sgd_forms) {
    Instance *sgd =
        instantiate_text(test_arena, toy_registry(), &toy_optimizer, sgd_forms[_i], test_error);
    ASSERT_OK(sgd);
    ck_assert_str_eq(sgd->component->name, "sgd");
    ck_assert(((ToySgd *)sgd->self)->momentum == 0.5F && ((ToyCommon *)sgd->common)->lr == 1e-3);
    ck_assert(instance_has(sgd, "momentum") && !instance_has(sgd, "lr"));
}

TEST(absent_null_and_auto_fields_take_their_defaults) {
    const ToySettings *settings = settings_of("{optimizer: null, columns: null, export: null}");
    ck_assert_str_eq(settings->optimizer->component->name, "adam");
    ck_assert_str_eq(settings->name, "run");
    ck_assert(!settings->model && !settings->path && !settings->notes && !settings->columns.count);
    ck_assert(settings->lr == -1 && settings->threads == 0 && !settings->export.preprocess);
}

TEST(values_are_read_as_users_mean_them) {
    setenv("HOME", "/home/ada", true);
    const ToySettings *settings =
        settings_of("{threads: 1e2, lr: 2, name: 007, path: ~/x, columns: no, steps: [3, 4], "
                    "optimizer: {lr: 0.5}, export: {preprocess: yes}, notes: {a: [b]}, "
                    "groups: {gone: null, head: {params: fc.*}}}");
    ck_assert(settings->threads == 100 && settings->lr == 2 && settings->export.preprocess);
    ck_assert_str_eq(settings->name, "007");
    ck_assert_str_eq(settings->path, "/home/ada/x");
    ck_assert_str_eq(str_join(test_arena, settings->columns, "|"), "no");
    ck_assert(settings->steps.count == 2 && settings->steps.items[1] == 4);
    ck_assert(((ToyCommon *)settings->optimizer->common)->lr == 0.5);
    ck_assert_str_eq(flat(settings->notes), "{a: [b]}");
    ck_assert_int_eq(settings->groups.count, 1);
    ck_assert_str_eq(settings->groups.items[0]->name, "head");
    ck_assert_str_eq(((ToyGroup *)settings->groups.items[0]->self)->params.items[0], "fc.*");
}

TEST(nested_components_know_their_name_path_and_origin) {
    const ToySettings *settings = settings_of("model:\n"
                                              "  stack:\n"
                                              "    layers:\n"
                                              "      relu: {}\n"
                                              "      gone: null\n"
                                              "      wide:\n"
                                              "        conv:\n"
                                              "          channels: 8\n"
                                              "          padding: [1, 2]\n"
                                              "          mode: reflect\n");
    InstanceList layers = ((ToyStack *)settings->model->self)->layers;
    ck_assert_int_eq(layers.count, 2);
    const Instance *wide = layers.items[1];
    const ToyConv *conv = wide->self;
    ck_assert_str_eq(wide->name, "wide");
    ck_assert_str_eq(wide->path, "model.layers.wide");
    ck_assert(conv->window.channels == 8 && conv->mode == TOY_REFLECT);
    ck_assert(conv->window.padding.height == 1 && conv->window.padding.width == 2);
    ck_assert(wide->origin.line == 7 && instance_origin(wide, "padding").line == 9);
}

static const struct {
    const char *yaml, *message, *hint;
} refused[] = {
    {"thraeds: 1", "thraeds: there is no such setting", "did you mean threads?"},
    {"optimizer: {sgd: {momentun: 1}}", "optimizer.momentun: sgd has no such field",
     "did you mean momentum?"},
    {"optimizer: sdg", "optimizer: there is no optimizer named sdg", "did you mean sgd?"},
    {"optimizer: {adan: {lr: 1}}", "optimizer: there is no optimizer named adan",
     "did you mean adam?"},
    {"callbacks: {savr: {keep: 1}}", "callbacks.savr: there is no callback named savr",
     "did you mean saver?"},
    {"callbacks: [saver, saver]", "callbacks: saver is listed twice", "name them in a mapping"},
    {"model: {relu: {p: 1}}", "model.p: relu has no such field", "relu takes no fields"},
    {"model: conv", "model.channels: conv needs a value for this field", "of the output"},
    {"model: {conv: 8}", "model: the fields of conv go in a mapping under it", "conv: {FIELD"},
    {"model: {conv: null, channels: 8}", "model: the fields of conv go in a mapping under it",
     "indent"},
    {"model: [relu]", "model: expected the name of a layer, but got a list", "kiln list"},
    {"model: {stack: {layers: [relu, {conv: {channels: 0}}]}}",
     "model.layers.1.channels: must be >= 1, but is 0", ""},
    {"model: {conv: {channels: 1.5}}", "model.channels: expected an integer, but got 1.5", ""},
    {"model: {conv: {channels: true}}", "model.channels: expected an integer, but got true", ""},
    {"model: {conv: {channels: 1, padding: [1]}}",
     "model.padding: expected same, an integer or a list of two, but got a list", ""},
    {"model: {conv: {channels: 1, mode: reflcet}}",
     "model.mode: expected one of zeros, reflect, but got the text \"reflcet\"", "reflect?"},
    {"lr: '0.1'", "lr: expected a number or null, but got the text \"0.1\"", "without quotes"},
    {"lr: .nan", "lr: expected a finite number or null, but got .nan", ""},
    {"threads: 3000000000", "threads: 3000000000 is too large; the limit is 2147483647", ""},
    {"name: null", "name: expected text, but got null", ""},
    {"export: {preprocess: 1}", "export.preprocess: expected true or false, but got 1", ""},
    {"export: true", "export: expected a mapping, but got true", ""},
    {"optimizer: {lr: 0}", "optimizer.lr: must be > 0, but is 0", ""},
    {"optimizer: {betas: 0.9}", "optimizer.betas: expected 2 values, but got 1", ""},
    {"optimizer: {betas: [0.9, 1]}", "optimizer.betas.1: must be < 1, but is 1", ""},
    {"optimizer: {sgd: {nesterov: true}}", "optimizer.nesterov: needs a momentum", ""},
};

TEST_EACH(a_bad_value_is_refused_with_its_place_path_and_remedy, refused) {
    ck_assert(!make_settings(str_format(test_arena, "# first\n%s\n", refused[_i].yaml)));
    ck_assert_str_eq(test_error->message, refused[_i].message);
    ck_assert_msg(strstr(test_error->hint, refused[_i].hint), "the hint is %s", test_error->hint);
    ck_assert(test_error->kind == ERROR_CONFIG && test_error->line == 2);
}
