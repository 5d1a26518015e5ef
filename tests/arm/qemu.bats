#!/usr/bin/env bats
# The aarch64 build in ARM_BUILD, under qemu-user. QEMU_LD_PREFIX names the folder of its libraries.
load ../cli/common

# Emulated arithmetic is slow.
export CK_TIMEOUT_MULTIPLIER=20

# The first generation of the architecture, so that a later instruction fails.
on_arm() {
    qemu-aarch64 -cpu cortex-a53 "$ARM_BUILD/$1" "${@:2}"
}

@test "on aarch64 the instruction sets are neon and baseline" {
    holds '.instruction_sets == ["neon", "baseline"]' <(on_arm kiln doctor --json)
}

@test "the tests of ops and kernels pass on aarch64" {
    on_arm tests/unit tests/backends
}

@test "the tests of the compiler pass on aarch64" {
    on_arm tests/unit tests/core/compile
}

@test "each task trains on aarch64 as it does here" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        kiln train "$task.yaml" optimizer=sgd run_dir="$task-here"
        on_arm kiln train "$task.yaml" optimizer=sgd run_dir="$task-arm" threads=2
        near <(weights "$task-here") <(weights "$task-arm")
    done
}
