// The toy registry's field tables.
#include "tests/core/registry/toys.h"

#include "tests/support/test.h"

typedef struct {
    FloatList betas;
} ToyAdam;

typedef struct {
    int keep;
} ToySaver;

static const Field common_fields[] = {FIELD_FLOAT(ToyCommon, lr, 1e-3, "the rate", .above = 0),
                                      {0}};

const Kind toy_layer = {"layer", "part of a model"};
const Kind toy_optimizer = {"optimizer", "moves weights", common_fields, sizeof(ToyCommon)};
static const Kind toy_callback = {"callback", "runs between steps"};

static const Field sgd_fields[] = {
    FIELD_FLOAT(ToySgd, momentum, 0, "of the velocity", .min = 0, .below = 1),
    FIELD_BOOL(ToySgd, nesterov, false, "look ahead"),
    {0},
};

static bool check_sgd(const Instance *instance, Error *error) {
    const ToySgd *sgd = instance->self;
    return !sgd->nesterov || sgd->momentum > 0 ||
           instance_fail(instance, "nesterov", error, "needs a momentum");
}

static const Field adam_fields[] = {
    FIELD_FLOATS(ToyAdam, betas, "[0.9, 0.999]", "decay rates", .length = 2, .below = 1),
    {0},
};

static const Field window_fields[] = {
    FIELD_INT(ToyWindow, channels, REQUIRED, "of the output", .min = 1),
    FIELD_PAIR(ToyWindow, padding, 0, "on each side", .min = 0, WORDS("same")),
    {0},
};

static const Field conv_fields[] = {
    FIELD_INCLUDE(ToyConv, window, window_fields),
    FIELD_CHOICE(ToyConv, mode, "zeros", "what pads", WORDS("zeros", "reflect")),
    {0},
};

static const Field stack_fields[] = {
    FIELD_COMPONENTS(ToyStack, layers, &toy_layer, REQUIRED, "in order"),
    {0},
};

static const Field saver_fields[] = {FIELD_INT(ToySaver, keep, 2, "files"), {0}};
static const Field group_fields[] = {FIELD_STRINGS(ToyGroup, params, REQUIRED, "globs"), {0}};
static const Field export_fields[] = {FIELD_BOOL(struct ToyExport, preprocess, false, "raw"), {0}};

static const Component sgd = COMPONENT("sgd", ToySgd, sgd_fields, "plain descent",
                                       .torch_name = "torch.optim.SGD", .check = check_sgd);
static const Component adam = COMPONENT("adam", ToyAdam, adam_fields, "adaptive descent");
static const Component conv = COMPONENT("conv", ToyConv, conv_fields, "a convolution");
static const Component stack = COMPONENT("stack", ToyStack, stack_fields, "layers in a row");
static const Component relu = COMPONENT_WITHOUT_FIELDS("relu", "max(x, 0)");
static const Component saver = COMPONENT("saver", ToySaver, saver_fields, "saves");
static const Component stopper = COMPONENT_WITHOUT_FIELDS("stopper", "stops");
static const Component group = COMPONENT("group", ToyGroup, group_fields, "some parameters");
static const Component export = COMPONENT("export", struct ToyExport, export_fields, "exporting");

static const Field settings_fields[] = {
    FIELD_COMPONENT(ToySettings, model, &toy_layer, null, "the network"),
    FIELD_COMPONENT(ToySettings, optimizer, &toy_optimizer, "adam", "the optimizer"),
    FIELD_NAMED_COMPONENTS(ToySettings, callbacks, &toy_callback, "{}", "by name"),
    FIELD_RECORDS(ToySettings, groups, &group, "{}", "by name"),
    FIELD_FLOAT(ToySettings, lr, null, "the rate", .unset = -1),
    FIELD_INT(ToySettings, threads, auto, "that compute", .min = 1),
    FIELD_STRING(ToySettings, name, "run", "of the run"),
    FIELD_PATH(ToySettings, path, null, "of the data"),
    FIELD_STRINGS(ToySettings, columns, "[]", "to read"),
    FIELD_INTS(ToySettings, steps, "[]", "milestones"),
    FIELD_VALUE(ToySettings, notes, null, "anything"),
    FIELD_RECORD(ToySettings, export, &export, "exporting"),
    {0},
};

const Component toy_settings = COMPONENT("settings", ToySettings, settings_fields, "the top level");

Registry *toy_registry(void) {
    Registry *registry = registry_new(test_arena);
    registry_add(registry, &toy_layer, (const void *[]){&conv, &relu, NULL});
    registry_add(registry, &toy_layer, (const void *[]){&stack, NULL});
    registry_add(registry, &toy_optimizer, (const void *[]){&sgd, &adam, NULL});
    registry_add(registry, &toy_callback, (const void *[]){&saver, &stopper, NULL});
    return registry;
}
