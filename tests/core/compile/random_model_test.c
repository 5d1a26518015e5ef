#include "backends/cpu/cpu.h"
#include "backends/reference/reference.h"
#include "tests/backends/op_cases.h"
#include "tests/backends/random_model.h"
#include "tests/support/test.h"

TEST_CASES(the_cpu_trains_a_random_model_as_the_reference_kernels_do, 100) {
    ArrayList want = random_model_expect(_i);
    assert_alike(random_model_train(_i, &cpu_backend, (DeviceOptions){2}, false), want, "as it is");
    Backend cramped = cramped_cpu();
    for (int threads = 1; threads <= 3; threads++)
        assert_alike(random_model_train(_i, &cramped, (DeviceOptions){threads}, (_i + threads) % 2),
                     want, str_format(test_arena, "cramped, on %d threads", threads));
}

TEST_CASES(staged_maps_do_not_change_how_a_random_model_trains, 420) {
    Backend staging = reference_backend;
    staging.stages_maps = true;
    assert_alike(random_model_train(_i, &staging, (DeviceOptions){0}, _i % 2),
                 random_model_expect(_i), "staged");
}
