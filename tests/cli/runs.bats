#!/usr/bin/env bats
# kiln runs, and what the terminal shows during a run and after it.
# shellcheck disable=SC2016,SC2154 # nothing here is to be expanded, and common.bash sets variables
load common

# lists NAMES ARGUMENT...: the last parts of the runs' paths, in order.
lists() {
    succeeds runs --json "${@:2}"
    holds "[.[].run | split(\"/\")[-1]] | join(\" \") == \"$1\""
}

three_runs() {
    experiment classification
    succeeds train classification.yaml run_dir=results/slow lr=0.0001
    succeeds train classification.yaml run_dir=results/good lr=0.03 num_epochs=6
    succeeds train classification.yaml run_dir=results/x/sgd lr=0.002 optimizer=sgd
}

@test "runs are listed newest first, sorted best first, and filtered" {
    three_runs
    lists "sgd good slow"
    holds '.[1] | .status == "finished" and .step == 42 and .best.monitor == "val/loss" and .duration > 0'
    holds ".[1].best == $(jq .best results/good/summary.json)"
    lists "slow good sgd" --reverse
    lists "slow sgd good" --sort lr
    lists good --sort best -n 1
    succeeds runs --sort val/accuracy --json
    holds '[.[].columns["val/accuracy"]] | . == (sort | reverse) and .[0] > .[2]'
    lists "sgd slow" --where 'lr<0.01' --where 'age < 1h'
    lists sgd --where 'optimizer=s*'
    lists "good slow" --where 'overrides!=optimizer=sgd'
    lists "" --status failed,killed
    lists "sgd good" results/good x results/good
    lists sgd latest
    lists sgd results_dir=results/x
    succeeds runs -c lr --sort best
    [[ ${lines[1]} =~ ^results/good\ +finished\ +val/loss\ .*\ 42/42\ .*\ 0.03\ +lr=0.03\ num_epochs=6$ ]]
}

@test "a mistaken query says what to write, and completion offers it" {
    three_runs
    exits 2 runs --sort val/acuracy
    says "did you mean val/accuracy"
    exits 2 runs --status finshed
    says "did you mean finished"
    exits 2 runs --where 'lr<low'
    says "low is no number"
    exits 2 runs --where lr
    exits 2 runs lr=0.1
    says "--where lr=0.1"
    exits 3 runs nowhere
    mkdir empty
    succeeds runs results_dir=empty
    says "there are no runs in empty"
    while IFS='|' read -r typed expected; do
        succeeds __complete fish "kiln $typed"
        [[ $(cut -f 1 <<<"$output") == "$expected" ]] || complain "$typed: $output"
    done <<'CASES'
runs --status running,k|running,killed
runs --sort val/a|val/accuracy
runs -c lr,batch|lr,batch_size
runs la|latest
report la|latest
sync la|latest
CASES
}

@test "a live run is told from a killed one, which keeps its progress and its best" {
    experiment regression
    start regression.yaml run_dir=results/run max_steps=100000000 log_interval=1
    wait_until test -f results/run/checkpoints/last.ckpt
    lists run --status running
    kill -KILL "$trainer"
    finish 137
    lists run --status killed -c val/loss
    holds '.[0] | .step > 0 and .total_steps == 100000000 and .best.value > 0 and .columns["val/loss"] > 0'
}

@test "a sweep is followed by its jobs, which stand for it in a ranking" {
    experiment regression
    succeeds train regression.yaml -m lr=0.0001,0.03 run_dir=results/sweep
    never_says "kiln export onnx results/sweep/0"
    lists "sweep 0 1"
    holds '.[0].kind == "sweep" and .[0].finished_jobs == 2 and .[0].best == .[2].best and .[1].sweep == .[0].run'
    lists "1 0" --sort best
    echo '[' >results/sweep/sweep.yaml
    lists sweep --status damaged
    lists "1 0" --sort best
}

@test "damaged folders are listed as such, and their text cannot drive the terminal" {
    experiment regression
    succeeds train regression.yaml run_dir=results/good
    for name in cut piped odd $'e\e[2J'; do cp -r results/good "results/$name"; done
    truncate -s 40 results/cut/summary.json
    rm results/piped/summary.json && mkfifo results/piped/summary.json
    jq '.best.monitor = "\u001b]0;\u009b" | .recipe.overrides = ["a=\u001b[31m\n"] | .step = [] | .final = 3' \
        results/good/summary.json >results/odd/summary.json
    ln -s .. results/loop
    succeeds runs --status damaged --json
    holds '[.[].run] | sort == ["results/cut", "results/piped"]'
    for format in -r --json; do
        succeeds runs -c lr $format
        [[ $output == *results/odd* && $output != *$'\e'* && $output != *$'\xc2\x9b'* ]]
    done
}

@test "the commands that a finished run suggests work as they are written" {
    PATH=$(dirname "$KILN"):$PATH
    for task in classification gan language_model ppo; do
        experiment $task
        succeeds train $task.yaml "run_dir=\"it's $task\"" max_steps=7
        says "finished 7 steps in" "tensorboard --logdir 'it'\\''s $task'"
        [[ $output != *"kiln "* ]]
        cp $task.npz INPUTS.npz 2>/dev/null || true
        grep -o 'kiln \(predict\|generate\|eval\|export\) .*' <<<"$stderr" >next
        [[ $(wc -l <next) -eq 2 ]]
        sed 's/INPUTS.npy\|PICTURE.png/INPUTS.npz/; /TEXT/d' next | bash -e >/dev/null
    done
    succeeds train classification.yaml run_dir=quiet loggers.tensorboard=null loggers.report=null
    says "; best val/loss"
    never_says tensorboard
    never_says report.html
}

# live_lines COLUMNS ARGUMENT...: the frames of the live line, on a terminal that wide.
live_lines() {
    TERM=xterm script -qec "stty cols $1; '$KILN' train ${*:2}" /dev/null </dev/null |
        tr '\r' '\n' | sed 's/\x1b\[K//g' | grep ' loss '
}

@test "the live line has a sparkline that fits the terminal and the locale, with a run's history" {
    experiment regression
    LC_ALL=C.UTF-8 live_lines 100 regression.yaml run_dir=run max_steps=200 log_interval=5 >frames
    grep -q '▅' frames
    for columns in 30 60 80; do
        LC_ALL=C live_lines $columns --resume=run max_steps=$((200 + columns)) >frames
        [[ $(wc -L <frames) -lt $columns ]]
        LC_ALL=C run ! grep '[^ -~]' frames
    done
    head -n 1 frames | grep -q '[_.,~=*^-]\{8\} loss'
}

@test "the values of single layers are logged, and stay out of the terminal" {
    experiment regression
    succeeds train regression.yaml run_dir=run '+callbacks.observe={weights: ["*"], gradients: ["*"]}'
    logged run '.[-1] | keys | any(startswith("weights/")) and any(startswith("gradients/"))'
    [[ $output$stderr == *val/loss* && $output$stderr != *weights/* && $output$stderr != *gradients/* ]]
}
