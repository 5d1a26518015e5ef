#!/usr/bin/env bats
# The manual's commands run, and its links lead somewhere. docs/replay.bash lists the lines that are
# only parsed or are skipped, with the reasons; `bats --show-output-of-passing-tests` shows each.
load ../cli/common
load docs/stand_ins

SOURCE=$(realpath "$BATS_TEST_DIRNAME/../..")
HELPERS=$SOURCE/tests/project/docs

setup_file() {
    KILN=$(realpath "${KILN:?}")
    MAKE_DATA=$(realpath "${MAKE_DATA:?}")
    mkdir "$BATS_FILE_TMPDIR/stand-ins"
    cd "$BATS_FILE_TMPDIR/stand-ins" || return
    (
        isolate
        "$KILN" doctor --json | jq -e '[.libraries[] | select(.library | test("libcurl|libzmq")).found] == [false, false]'
        make_stand_ins
    )
}

# replay PAGE: in a copy of the stand-ins.
replay() (
    [[ -n $(awk -f "$HELPERS/commands.awk" "$1") ]] || return 0
    cp -r "$BATS_FILE_TMPDIR/stand-ins" "${1##*/}.folder"
    cd "${1##*/}.folder" && isolate && bash "$HELPERS/replay.bash" "$1" 3>&-
)

@test "the tutorial's commands run as they are typed, in order" {
    AS_TYPED=1 run replay "$SOURCE/docs/tutorial.md"
    echo "$output"
    ((status == 0))
    [[ $(grep -c '^ran' <<<"$output") -eq $(grep -c '^\$ kiln ' "$SOURCE/docs/tutorial.md") ]]
}

@test "the commands of the README and the other pages run, or pass the parser" {
    for page in "$SOURCE"/README.md "$SOURCE"/docs/*.md; do
        [[ $page == */tutorial.md ]] || replay "$page" >>outcomes || failed=1
    done
    cat outcomes
    [[ -z ${failed:-} ]]
    echo "# $(cut -f1 outcomes | sort | uniq -c | xargs)" >&3
    sed -n 's/^parsed\t\(.*has no stand-in\)/# \1/p' outcomes >&3
}

@test "a wrong command is found, whether it is run or parsed" {
    cat >wrong.md <<'PAGE'
```sh
kiln train mine.yaml lr=0.1 \
    optimizer=sgd                  # right
kiln trian mine.yaml
kiln check mine.yaml && kiln train mine.yaml optimizer.betta=1
kiln generate latest --chta
kiln train mine.yaml dataset.train=absent.npz
kiln predict latest absent.npy
kiln train mine.yaml --nproc 2 lr=fast
kiln train classification/nothing logger=wandb
mpirun -n 2 kiln train mine.yaml --jbos 2
kiln export onyx s3://lab/runs
kiln runs --where 'lr<1
```

    kiln list nothing
PAGE
    run ! replay "$PWD/wrong.md"
    echo "$output"
    [[ $(grep -E '^(ran|parsed|FAILED)' <<<"$output" | cut -f1,2 | sed 's/\twrong.md//' | xargs) == \
    "ran:2 FAILED:4 ran:5 FAILED:5 FAILED:6 parsed:7 parsed:8 FAILED:9 FAILED:10 FAILED:11 FAILED:12 FAILED:13 FAILED:16" ]]
}

@test "every relative link leads to a file, and to its heading" {
    cd "$SOURCE"
    run awk -f "$HELPERS/links.awk" README.md docs/*.md
    echo "$output"
    [[ $status -eq 0 && -z $output ]]
}

@test "a link to a missing file or heading is found" {
    # shellcheck disable=SC2016 # Markdown
    printf '%s\n' '# The `a.b` key' '## Twice' '## Twice' '```' '# comment' '[a](code.md)' '```' >other.md
    echo '[a](other.md#the-ab-key) [b](gone.md) [c](other.md#twice-1) [d](other.md#comment) [e](#nowhere)' >page.md
    run awk -f "$HELPERS/links.awk" page.md other.md
    [[ $output == $'page.md:1: gone.md\npage.md:1: other.md#comment\npage.md:1: #nowhere' ]]
}
