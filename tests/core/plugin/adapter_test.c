// What a plugin describes wrongly is refused as it is added.
#include "core/plugin/adapter.h"
#include "core/registry/table.h"
#include "tests/support/test.h"

typedef struct {
    double eps, reduction;
    int side;
} Options;

static KilnTensor first(const void *self, KilnTensor pred, KilnTensor target) {
    return pred;
}

#define WITH_FIELDS(...) \
    { KILN_COMPONENT("mine", Options, ((const KilnField[]){__VA_ARGS__, {0}}), NULL), first }

static const KilnField eps_fields[] = {KILN_FLOAT(Options, eps, 1, ""), {0}};

static const struct {
    KilnLoss loss;
    const char *words;
} faults[] = {
    {{{NULL}, first}, "its loss has no name"},
    {{{"my.loss"}, first}, "letters, digits and underscores"},
    {{{"mine"}}, "just one of"},
    {{{"mine"}, first, first}, "just one of"},
    {{{"mine", "\xff"}, first}, "not UTF-8"},
    {{{"mine", .fields = eps_fields}, first}, "eps lies outside its struct"},
    {WITH_FIELDS(KILN_FLOAT(Options, reduction, 1, "")), "two fields named reduction"},
    {WITH_FIELDS(KILN_FLOAT(Options, eps, 1, ""), KILN_FLOAT(Options, eps, 2, "")),
     "two fields named eps"},
    {WITH_FIELDS(KILN_FLOAT(Options, eps, -1, "", .above = 0)), "the default -1: eps: must be > 0"},
    {WITH_FIELDS(KILN_FLOAT(Options, eps, 1e-3F, "")), "expected a number"},
    {WITH_FIELDS(KILN_CHOICE(Options, side, "left", "")), "needs KILN_WORDS"},
};

TEST_EACH(a_faulty_description_adds_nothing, faults) {
    KilnPlugin plugin = {test_arena};
    kiln_add_loss(&plugin, &faults[_i].loss);
    *test_error = plugin.error;
    ASSERT_FAILS(plugin.components.count, ERROR_CONFIG, faults[_i].words);
}

// As if a later kiln gave all components of a kind an `eps`, and one of another type.
TEST(a_field_hides_a_shared_one_that_came_after_version_1) {
    static const Field common[] = {FIELD_INT(Options, side, 7, "", .name = "eps"), {0}};
    static const Kind kind = {"thing", "", common, sizeof(Options)};
    static const KilnComponent described = KILN_COMPONENT("mine", Options, eps_fields, NULL);
    KilnPlugin plugin = {test_arena};
    adapter_add(&plugin, &described, (Adaptation){&kind, &(Component){0}, sizeof(Component)});
    ck_assert_str_eq(plugin.error.message, "");
    const Component *component = plugin.components.items[0].component;
    Registry *registry = registry_new(test_arena);
    registry_add(registry, &kind, (const void *const[]){component, NULL});
    const Instance *instance =
        instantiate_text(test_arena, registry, &kind, "{mine: {eps: 0.5}}", test_error);
    ASSERT_OK(instance);
    const Options *own = ((const Adapted *)instance->self)->own, *shared = instance->common;
    ck_assert(own->eps == 0.5 && shared->side == 7 && !instance_has(instance, "eps"));
    ck_assert_int_eq(table_slots(test_arena, &kind, component).count, 1);
}
