// What a plugin describes wrongly is refused as it is added.
#include "core/plugin/library.h"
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
