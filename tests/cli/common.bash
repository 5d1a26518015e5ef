# Shared by the command-line tests. KILN and MAKE_DATA name the programs under test.
# shellcheck disable=SC2034,SC2154 # bats sets and reads these variables
bats_require_minimum_version 1.5.0

# shellcheck source=tests/cli/experiments.bash
source "${BASH_SOURCE[0]%/*}/experiments.bash"

setup() {
    KILN=$(realpath "${KILN:?}")
    MAKE_DATA=$(realpath "${MAKE_DATA:?}")
    cd "$BATS_TEST_TMPDIR" || return
    export KILN_DATA=$PWD/no-data XDG_STATE_HOME=$PWD/state KILN_ONNXRUNTIME=none CUDA_VISIBLE_DEVICES=
}

teardown() {
    if [[ -n ${trainer:-} ]]; then kill -KILL "$trainer" 2>/dev/null || true; fi
}

kiln() {
    "$KILN" "$@"
}

# succeeds ARGUMENT...: runs kiln, and leaves $output and $stderr.
succeeds() {
    exits 0 "$@"
}

# exits CODE ARGUMENT...
exits() {
    run --separate-stderr "$KILN" "${@:2}"
    [[ $status -eq $1 ]] || complain "kiln ${*:2}: exit code $status, not $1"$'\n'"$stderr"
}

# says TEXT...: the last command's messages hold each of the texts.
says() {
    local text
    for text; do
        [[ $stderr == *"$text"* ]] || complain "no '$text' in:"$'\n'"$stderr" || return
    done
}

never_says() {
    [[ $stderr != *"$1"* ]] || complain "'$1' in:"$'\n'"$stderr"
}

# holds FILTER [FILE]: jq finds the filter true of the file, or of the last command's output.
holds() {
    local json
    if (($# > 1)); then json=$(<"$2"); else json=$output; fi
    jq -e "$1" <<<"$json" >/dev/null || complain "not true: $1"$'\n'"$json"
}

# logged RUN FILTER: the same for the array of the run's rows.
logged() {
    holds "$2" <(jq -s . "$1/metrics.jsonl")
}

complain() {
    echo "$1" >&2
    return 1
}

# start ARGUMENT...: trains in the background, as the process $trainer.
start() {
    "$KILN" train "$@" >trainer.out 2>trainer.err 3>&- &
    trainer=$!
}

# finish CODE: waits for that process, and leaves its messages in $stderr.
finish() {
    local code=0
    wait "$trainer" 2>/dev/null || code=$?
    trainer=
    stderr=$(<trainer.err)
    [[ $code -eq $1 ]] || complain "exit code $code, not $1"$'\n'"$stderr"
}

# wait_until COMMAND...: for as long as the trainer lives.
wait_until() {
    until "$@"; do
        kill -0 "$trainer" 2>/dev/null || complain "the trainer ended: $(<trainer.err)" || return
        sleep 0.005
    done
}

row_count() {
    if [[ -f $1/metrics.jsonl ]]; then wc -l <"$1/metrics.jsonl"; else echo 0; fi
}

has_more_rows_than() {
    (($(row_count "$1") > $2))
}

# entry RUN NAME: an entry of the run's last checkpoint.
entry() {
    unzip -p "$1/checkpoints/last.ckpt" "$2"
}

saved_step() {
    entry "$1" manifest.json | jq .step
}

# same_entries RUN RUN NAME...
same_entries() {
    local name
    for name in "${@:3}"; do
        entry "$1" "$name" >/dev/null && cmp <(entry "$1" "$name") <(entry "$2" "$name") || return
    done
}

# same_run RUN RUN: the same bytes, the same state and, timings aside, the same log.
same_run() {
    local untimed='del(.time, .samples_per_sec, .tokens_per_sec, .mfu)' tensors
    mapfile -t tensors < <(unzip -Z1 "$1/checkpoints/last.ckpt" '*.safetensors')
    same_entries "$1" "$2" "${tensors[@]}" &&
        diff <(entry "$1" manifest.json | jq .state) <(entry "$2" manifest.json | jq .state) &&
        diff <(jq -c "$untimed" "$1/metrics.jsonl") <(jq -c "$untimed" "$2/metrics.jsonl")
}

# weights RUN [ENTRY [TENSOR]]: the numbers of a tensor, or of all, one on each line.
weights() {
    local file header from to
    file=$(mktemp -p "$BATS_TEST_TMPDIR")
    entry "$1" "${2:-model}.safetensors" >"$file"
    header=$(($(od -An -tu8 -N8 "$file")))
    read -r from to < <(tail -c +9 "$file" | head -c "$header" | jq -r --arg name "${3:-}" \
        'if $name == "" then [0, ([.[].data_offsets[1]] | max)] else .[$name].data_offsets end | @tsv')
    ((to > from)) && od -An -v -w4 -tf4 -j $((8 + header + from)) -N $((to - from)) "$file"
}

# near FILE FILE: the same numbers, within rounding.
near() {
    paste "$1" "$2" | awk 'NF != 2 || /nan|inf/ || ($1 - $2) ^ 2 > 1e-10 { print; wrong = 1 }
                           END { exit wrong || !NR }'
}

# flip_bit FILE [OFFSET]: in the middle, unless told where.
flip_bit() {
    local offset=${2:-$(($(wc -c <"$1") / 2))} byte
    byte=$(($(od -An -tu1 -N1 -j "$offset" "$1") ^ 4))
    printf '%b' "\\0$(printf %o "$byte")" | dd of="$1" bs=1 seek="$offset" conv=notrunc status=none
}

cut_in_half() {
    truncate -s $(($(wc -c <"$1") / 2)) "$1"
}

no_partial_files() {
    [[ -z $(find . -name '*kiln-partial*') ]] || complain "$(find . -name '*kiln-partial*')"
}
