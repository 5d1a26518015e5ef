#!/usr/bin/env bats
# The installer of packages, on a made-up system: a PATH with stand-ins for apt-get, sudo and id.

setup() {
    bin=$(mktemp -d)
    for tool in sh sort paste env ln; do
        ln -s "$(command -v "$tool")" "$bin"
    done
    stand_in python3 true
    stand_in id 'echo 1000'
}

teardown() {
    rm -r "$bin"
}

stand_in() {
    printf '#!/bin/sh\n%s\n' "$2" >"$bin/$1"
    chmod +x "$bin/$1"
}

with_apt() {
    stand_in apt-get "echo apt-get \$*; [ \$1 = update ] || ln -s python3 $bin/clang-format"
}

require_format() {
    run env PATH="$bin" sh "$BATS_TEST_DIRNAME/../tools/require.sh" format </dev/null
}

@test "with nothing missing, the installer is silent" {
    stand_in clang-format true
    require_format
    [ "$status" -eq 0 ]
    [ -z "$output" ]
}

@test "without apt-get, the installer lists what is missing" {
    stand_in python3 false
    require_format
    [ "$status" -eq 1 ]
    [[ $output == *"  clang-format python3-venv" ]]
}

@test "root installs only what is missing, and says what" {
    with_apt
    stand_in id 'echo 0'
    require_format
    [ "$status" -eq 0 ]
    [ "${lines[0]}" = "kiln needs these packages: clang-format" ]
    [[ ${lines[2]} == "apt-get install "*"--no-install-recommends clang-format" ]]
}

@test "a user installs through sudo, or is told the command" {
    with_apt
    require_format
    [ "$status" -eq 1 ]
    [[ $output == *"there is no sudo; as root, run: apt-get install"* ]]
    stand_in sudo 'echo through sudo; shift; "$@"'
    require_format
    [ "$status" -eq 0 ]
    [[ $output == *"through sudo"* ]]
}

@test "the folder of a failed download does not count as the demo's data" {
    [[ ! -d /usr/share/datasets/fashion-mnist ]] || skip "the system has the data"
    with_apt
    mkdir "$bin/fashion_mnist"
    run env PATH="$bin" KILN_DATA="$bin" sh "$BATS_TEST_DIRNAME/../tools/require.sh" demo </dev/null
    [[ $output == *dataset-fashion-mnist* ]]
}
