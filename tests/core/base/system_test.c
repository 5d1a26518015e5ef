#include "core/base/system.h"
#include "tests/support/test.h"

#define ARM_INFO(implementer, part)                                                               \
    "processor\t: 0\nFeatures\t: fp asimd\nCPU implementer\t: " implementer "\nCPU part\t: " part \
    "\nCPU revision\t: 1\n"

static const struct {
    const char *cpuinfo, *name;
} processors[] = {
    {"model\t\t: 1\nmodel name\t: AMD EPYC 7B13\nstepping\t: 0\n", "AMD EPYC 7B13"},
    {ARM_INFO("0x41", "0xd0c"), "Arm Neoverse-N1"},
    {ARM_INFO("0x61", "0xd0c"), "Arm (implementer 0x61, part 0xd0c)"},
    {"model name\t: \nstepping\t: 0\n", "unknown"},
    {"", "unknown"},
};

TEST_EACH(a_processor_is_named_with_or_without_a_brand_name, processors) {
    ShortText name = cpu_name_in(processors[_i].cpuinfo);
    ck_assert_str_eq(name.text, processors[_i].name);
}
