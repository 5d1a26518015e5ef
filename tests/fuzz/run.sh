#!/bin/sh
# Runs the fuzzers, one on each core or JOBS at a time: run.sh BUILD SECONDS [WORD]
#
# BUILD has the program, and the seeds and dictionaries of seeds.py. It gets each target's log, its
# corpus, from which the next run goes on, and its findings.
set -eu
build=$(cd "$1" && pwd)
seconds=$2

fuzz() {
    target=$1
    log=$build/$target.log
    mkdir -p "$build/corpus/$target" "$build/findings"
    if "$build/tests/fuzz" "--$target" -max_total_time="$seconds" -timeout=10 -max_len=16384 -len_control=100 \
        -dict="$build/seeds/$target.dict" -artifact_prefix="$build/findings/$target-" \
        "$build/corpus/$target" "$build/seeds/$target" >"$log" 2>&1 </dev/null; then
        awk '$2 == "DONE" { print substr($1, 2) " inputs, " $4 " edges, no finding" }' "$log"
    else
        echo "FAILED; see $log"
        grep -E 'runtime error|ERROR|does not hold|out of memory|^ +#[0-7] |written to' "$log" | head -n 20
        return 1
    fi
}

# One target, for xargs below. Some write files, so each has a folder; its report is one write.
if [ "${3:-}" = --one ]; then
    mkdir "$4" && cd "$4"
    status=0
    report=$(fuzz "$4") || status=1
    printf '%-14s%s\n' "$4" "$report"
    exit $status
fi

jobs=${JOBS:-$(nproc)}
case $jobs in *[!0-9]* | 0*) echo "error: JOBS is a count from 1, not $jobs" >&2 && exit 2 ;; esac
word=${3:-}
set -- "$build"/seeds/*"$word"*/
[ -d "$1" ] || { echo "error: no fuzzer has $word in its name" >&2 && exit 2; }

self=$(realpath "$0")
scratch=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
cd "$scratch"

# A small input has no need of a large block. A reader must say so, and an abort is a finding.
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=128:quarantine_size_mb=32:malloc_context_size=8
export UBSAN_OPTIONS=print_stacktrace=1

basename -a "$@" | xargs -n 1 -P "$jobs" sh "$self" "$build" "$seconds" --one || exit 1
