// What the journal's gauges learn from the stand-in's NVML.
#include "backends/cuda/cuda.h"
#include "core/base/system.h"
#include "core/train/journal/gauges.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static Device *open_second_gpu(const char *options) {
    const char *tests = path_parent(test_arena, system_program(test_arena));
    setenv("KILN_CUDA_PATH", path_join(test_arena, tests, "stand_in"), 1);
    setenv("KILN_DATA", ".", 1);
    setenv("STAND_IN", options, 1);
    Device *device =
        device_open(test_arena, &cuda_backend, (DeviceOptions){.index = 1}, test_error);
    ASSERT_OK(device);
    return device;
}

static const struct {
    const char *options;
    DeviceUse use;
} machines[] = {
    {"gpus=2", {0.71, 0x1p31}},
    {"gpus=2,mig", {NAN, 0x1p31}},
    {"gpus=2,no_nvml", {NAN, NAN}},
};

static bool agree(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

TEST_EACH(the_use_is_that_of_the_opened_gpu_as_far_as_nvml_tells, machines) {
    DeviceUse got = device_use(open_second_gpu(machines[_i].options)), want = machines[_i].use;
    ck_assert(agree(got.busy_share, want.busy_share) && agree(got.bytes, want.bytes));
}

TEST(shares_of_time_are_read_over_seconds_and_memory_at_once) {
    Gauges *gauges = gauges_new(test_arena, open_second_gpu("gpus=2"));
    Row row = gauges_read(gauges, test_arena);
    ck_assert(row_find(row, "system/gpu_memory_mib")->value == 2048);
    while (!(row = gauges_read(gauges, test_arena)).count)
        usleep(50000);
    ck_assert(row_find(row, "system/gpu_percent")->value == 71);
    ck_assert(row_find(row, "system/cpu_percent")->value < 50);
}
