#!/bin/sh
# Runs the fuzzers one after another: run.sh BUILD SECONDS [WORD]
#
# BUILD has the program, and the seeds and dictionaries of seeds.py. It gets each target's log, its
# corpus, from which the next run goes on, and its findings.
set -eu
build=$(cd "$1" && pwd)
scratch=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
cd "$scratch"

# A small input has no need of a large block. A reader must say so, and an abort is a finding.
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=128:quarantine_size_mb=32:malloc_context_size=8
export UBSAN_OPTIONS=print_stacktrace=1

status=0
for seeds in "$build"/seeds/*"${3:-}"*/; do
    [ -d "$seeds" ] || { echo "error: no fuzzer has $3 in its name" >&2 && exit 2; }
    target=$(basename "$seeds")
    log=$build/$target.log
    mkdir -p "$build/corpus/$target" "$build/findings"
    printf '%-14s' "$target"
    if "$build/tests/fuzz" "--$target" -max_total_time="$2" -timeout=10 -max_len=16384 -len_control=100 \
        -dict="$build/seeds/$target.dict" -artifact_prefix="$build/findings/$target-" \
        "$build/corpus/$target" "$seeds" >"$log" 2>&1 </dev/null; then
        awk '$2 == "DONE" { print substr($1, 2) " inputs, " $4 " edges, no finding" }' "$log"
    else
        status=1
        echo "FAILED; see $log"
        grep -E 'runtime error|ERROR|does not hold|out of memory|^ +#[0-7] |written to' "$log" | head -n 20
    fi
done
exit $status
