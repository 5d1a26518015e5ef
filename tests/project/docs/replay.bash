#!/usr/bin/env bash
# replay.bash PAGE: runs a page's kiln commands in order, in the current folder, which holds the
# stand-ins. Prints `ran`, `parsed`, `skipped` or `FAILED` for each, and fails if one does.

HERE=$(realpath "${BASH_SOURCE[0]%/*}")
TOOLS=$PATH
ABSENT="No such file|does not exist|libcurl|HF_HUB_OFFLINE"

# shellcheck source=tests/project/docs/stand_ins.bash
source "$HERE/stand_ins.bash"

# Sets $reason if the line is no command.
is_skipped() {
    case $1 in
    *...*) reason="a synopsis" ;;
    *) return 1 ;;
    esac
}

# Sets $reason if those arguments of kiln's must not run here.
is_only_parsed() {
    case " $* " in
    *://* | *wandb* | " sync "*) reason="names another host" ;;
    " data serve "* | " data keys "*) reason="needs ZeroMQ, which is kept out" ;;
    *" --nproc "* | *" --hosts "*) reason="starts ranks" ;;
    *" device=cuda"*) reason="needs a GPU" ;;
    *gymnasium* | *remote_simulator*) reason="needs Python" ;;
    *resnet18-f37072fd.pth*) reason="needs torchvision's weights" ;;
    *) return 1 ;;
    esac
}

# tell OUTCOME ARGUMENT...
tell() {
    printf '%s\t%s\tkiln %s%s\n' "$1" "$place" "${*:2}" "${reason:+$'\t'$reason}" >>.outcomes
    [[ $1 != FAILED ]] || echo "$messages" >>.outcomes
}

# Holds the command, its action and its options to the parser, and the overrides to the experiment
# that it names, or else to a stand-in.
is_understood() {
    local usage word words=() overrides=() experiment=mine.yaml
    usage=$("$KILN" "$@" --help) || return
    for word in "${@:2}"; do
        if [[ $word =~ ^[+~]*[a-z_][^=:]*= ]]; then overrides+=("$word"); else words+=("$word"); fi
    done
    if [[ $usage =~ "usage: kiln $1 "([a-z]+\|[a-z|]+) ]]; then
        [[ "|${BASH_REMATCH[1]}|" == *"|${words[0]}|"* ]] || { echo "no action ${words[0]}" >&2 && return 1; }
        words=("${words[@]:1}")
    fi
    [[ $1 != @(train|check|config|data) || ${words[0]:--} == @(-*|/*|*://*) ]] || experiment=${words[0]}
    [[ " $* " != *" "@(-m|--multirun)" "* ]] || overrides+=(-m)
    "$KILN" config "$experiment" "${overrides[@]}" >/dev/null
}

parse() {
    [[ $1 != train ]] || touch .untrained
    if messages=$(is_understood "$@" 2>&1); then tell parsed "$@"; else tell FAILED "$@"; fi
}

# What a page's lines call. A command that lacks only its data has passed the parser, so a new page
# needs no new stand-in.
kiln() {
    local PATH=$TOOLS arguments=("$@") reason messages code=0 expected=0
    provide_experiments "$@"
    if is_only_parsed "$@"; then
        parse "$@"
        return
    fi
    make_tiny
    if [[ ${INTERRUPTED:-} ]]; then
        # shellcheck disable=SC2016 # for the callback's shell
        arguments+=('callbacks.interrupt={command:{command:"mkdir .interrupted && kill -INT $PPID; true",events:step_end}}')
        expected=75
    fi
    { messages=$("$KILN" "${arguments[@]}" 2>&1 >&4) || code=$?; } 4>&1
    if ((code == expected)); then
        [[ $1 != train ]] || rm -f .untrained
        tell ran "$@"
    elif reason=$(grep -m1 -E "^error: .*($ABSENT)" <<<"$messages"); then
        reason="has no stand-in: ${reason#error: }"
        parse "$@"
    elif [[ -e .untrained && " $* " == *" "@(latest|--resume)" "* ]]; then
        reason="has no stand-in for the run before it"
        parse "$@"
    else
        reason="exit code $code"
        tell FAILED "$@"
    fi
}

# No other program of a line runs. What a launcher would start is parsed.
command_not_found_handle() {
    local PATH=$TOOLS reason="runs under $1"
    while (($#)) && [[ $1 != kiln ]]; do shift; done
    if (($# > 1)); then provide_experiments "$@" && parse "${@:2}"; fi
}

# shellcheck disable=SC2123 # an empty PATH leaves a line only kiln and the builtins
replay() {
    local number line place reason
    touch .outcomes
    prepare_page "$1" || return
    while IFS=$'\t' read -r number line; do
        place=${1##*/}:$number reason=
        if is_skipped "${line%% #*}"; then
            tell skipped "${line#*kiln }"
        elif ! (PATH=/nonexistent && eval "$line") </dev/null >/dev/null 2>.shell; then
            messages=$(<.shell) tell FAILED "${line#*kiln }"
        fi
    done < <(awk -f "$HERE/commands.awk" "$1")
    cat .outcomes
    ! grep -q ^FAILED .outcomes
}

replay "$1"
