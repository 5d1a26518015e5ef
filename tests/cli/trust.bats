#!/usr/bin/env bats
# Someone else's run starts no program until the user says so.
# shellcheck disable=SC2016,SC2154 # ${...} is for kiln, and common.bash sets the variables
load common

# Writes an experiment whose reward leaves the file `ran`.
commanding() {
    experiment grpo
    sed -i 's|length: {weight: 0.1}|command: {command: "touch ran; sed s/.*/1/"}|' grpo.yaml
}

# by_another ARGUMENT...: trains with another user's record.
by_another() {
    XDG_STATE_HOME=$PWD/theirs "$KILN" train "$@" >/dev/null 2>&1 || (($? == 75))
    rm -f ran
}

distrusted() {
    exits 2 "$@"
    says "would run or contact" --trust
    [[ ! -e ran ]]
}

@test "one's own run needs no --trust, from any folder and after it has moved" {
    commanding
    succeeds train grpo.yaml "dataset.path=$PWD/grpo.jsonl" max_steps=2 run_dir=run
    mkdir elsewhere
    mv run elsewhere/moved
    cd elsewhere
    succeeds eval moved
    succeeds train --resume=moved max_steps=6
}

@test "another's run is evaluated and resumed only with --trust, and otherwise runs nothing" {
    commanding
    succeeds train grpo.yaml max_steps=2 run_dir=own
    by_another grpo.yaml max_steps=2 run_dir=run
    distrusted eval run
    says 'task.rewards.command.command="touch ran'
    distrusted train --resume=run max_steps=6
    distrusted train --resume=run/checkpoints/last.ckpt max_steps=6 run_dir=copy
    distrusted train --resume=run max_steps=6 'task.rewards.command={timeout_sec:5}'
    succeeds export onnx run
    succeeds generate run --chat --prompt 1
    [[ ! -e ran ]]
    succeeds eval run --trust
    rm ran
    distrusted eval run
    succeeds train --resume=run max_steps=6 --trust
    succeeds eval run
}

@test "naming the experiment again vouches for what it says, and typing a value for that value" {
    commanding
    by_another grpo.yaml max_steps=2 run_dir=run
    cp -r run copy
    succeeds train --resume=copy max_steps=6 'task.rewards.command.command="sed s/.*/1/"'
    sed 's/touch ran; //' grpo.yaml >other.yaml
    distrusted train other.yaml run_dir=run --resume max_steps=6
    succeeds train grpo.yaml run_dir=run --resume max_steps=6
}

@test "a config that is edited in one's own run folder is no longer trusted" {
    commanding
    succeeds train grpo.yaml max_steps=2 run_dir=run
    rm ran run/checkpoints/* run/metrics.jsonl
    sed -i 's/"finished"/"stopped"/' run/summary.json
    sed -i 's/touch ran/touch ran more/' run/config.yaml
    distrusted train --resume=run
}

@test "a sweep's jobs are trusted as their sweep is, also those that have yet to start" {
    commanding
    exits 75 train grpo.yaml -m lr=0.1,0.2 max_wall_time_sec=1e-9 run_dir=own
    succeeds train --resume=own max_wall_time_sec=null
    by_another grpo.yaml -m lr=0.1,0.2 max_wall_time_sec=1e-9 run_dir=sweep
    distrusted train --resume=sweep
    distrusted train --resume=sweep max_wall_time_sec=null
    rm -r sweep/1
    distrusted train --resume=sweep max_wall_time_sec=null
    succeeds train --resume=sweep max_wall_time_sec=null --trust
}

@test "an environment's Python, module and address need trust too" {
    printf '#!/bin/sh\ntouch ran\n' >python
    chmod +x python
    experiment ppo
    by_another ppo.yaml max_wall_time_sec=1e-9 run_dir=run
    rm run/checkpoints/*
    sed -i 's|_target_: cartpole|_target_: gymnasium\n  id: mine:Maze-v0\n  python: ./python|' run/config.yaml
    distrusted train --resume=run
    says 'dataset.id="mine:Maze-v0"' 'dataset.python="./python"'
}

@test "a record that cannot be written costs only a warning" {
    commanding
    touch file
    XDG_STATE_HOME=$PWD/file succeeds train grpo.yaml -m lr=0.1,0.2 max_steps=2
    says "will need --trust"
}
