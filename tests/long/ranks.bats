#!/usr/bin/env bats
# Several ranks, at more length than tests/cli/ranks.bats has time for.
# shellcheck disable=SC2154 # common.bash sets the variables
load ../cli/common
load ../cli/ranks

@test "1, 2 and 3 ranks end alike after 50 steps, with any micro-batch, for every task" {
    for task in "${ALL_TASKS[@]}"; do
        experiment_of_sums "$task" identity
        sed -i 's/batch_norm, //' "$task.yaml"
        same_on_ranks "$task" "--nproc 2" "--nproc 3" "--nproc 2 micro_batch_size=3" \
            "--nproc 3 micro_batch_size=1 recompute=true" -- "$task.yaml" max_steps=50
    done
}

@test "so do they with learned weights of terms, and with a loss that is summed" {
    experiment_of_sums graph
    same_on_ranks learned "--nproc 3" -- graph.yaml max_steps=30 loss_weighting=uncertainty
    experiment regression
    same_on_ranks summed "--nproc 3 recompute=true" -- regression.yaml max_steps=30 loss=mse loss.reduction=sum
}

@test "each signal saves on all ranks, and a kill costs nothing, for every task" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        options=("$task.yaml" "${ENDLESS[@]}" --nproc 2)
        for signal in INT KILL TERM USR1; do
            rows=$(row_count "$task-broken")
            start "${options[@]}" run_dir="$task-broken" --resume=auto
            wait_until has_more_rows_than "$task-broken" "$rows"
            leader=$(rank_process 0)
            kill -"$signal" "$trainer"
            if [[ $signal == KILL ]]; then finish 137; else finish 75; fi
            tail --pid="$leader" -s 0.01 -f /dev/null
        done
        steps=$(($(saved_step "$task-broken") + 25))
        succeeds train --resume="$task-broken" max_steps=$steps --nproc 2
        succeeds train "${options[@]}" run_dir="$task-whole" max_steps=$steps
        same_run "$task-whole" "$task-broken"
    done
}

@test "a picture that one rank cannot read saves the run, which goes on once it is mended" {
    "$MAKE_DATA" photos photos count=24 classes=2 size=16
    cat >photos.yaml <<'YAML'
dataset: {image_folder: {path: photos, image_size: 256, val_fraction: 0}}
model: {sequential: {layers: [flatten, linear]}}
batch_size: 4
shuffle: false
num_epochs: 1
YAML
    succeeds train photos.yaml run_dir=whole --nproc 2
    picture=$(find photos -type f | sort | tail -n 2 | head -n 1)
    cp "$picture" good
    flip_bit "$picture"
    exits 3 train photos.yaml run_dir=parts --nproc 2
    says "rank 1 on" "${picture##*/}" "saved at step 5"
    cp good "$picture"
    succeeds train --resume=parts --nproc 2
    same_run whole parts
}

@test "a slow rank gets fewer rows, and the result changes only by rounding" {
    "$MAKE_DATA" images wide.npz count=96 size=48
    cat >wide.yaml <<'YAML'
dataset: {arrays: {train: wide.npz}}
model: {sequential: {layers: [{conv2d: {out_channels: 48, kernel_size: 3}}, batch_norm, tanh,
    {conv2d: {out_channels: 48, kernel_size: 3}}, tanh, global_avg_pool, linear]}}
batch_size: 24
max_steps: 120 # three chances to measure, on a busy machine
threads: 1
YAML
    succeeds train wide.yaml "${SMOOTH[@]}" run_dir=alone
    one=("$KILN" train wide.yaml "${SMOOTH[@]}" ranks.balance=true run_dir=balanced)
    run --separate-stderr -0 "${MPIRUN[@]}" -n 1 "${one[@]}" : -n 1 env KILN_ISA=baseline "${one[@]}"
    read -r fast slow < <(sed -n 's/.*now take \(.*\), \(.*\) samples.*/\1 \2/p' <<<"$stderr" | tail -n 1)
    ((fast > slow && fast + slow == 24))
    close_to alone balanced
}

@test "ranks that average every few steps end near one rank" {
    experiment regression identity
    options=(regression.yaml optimizer=sgd lr=0.001 max_steps=60 loss=mse loss.reduction=sum)
    succeeds train "${options[@]}" run_dir=alone
    succeeds train "${options[@]}" run_dir=apart ranks.average_every_steps=4 --nproc 2
    holds ".final[\"val/loss\"] / $(jq '.final["val/loss"]' alone/summary.json) | . > 0.97 and . < 1.03 and . != 1" \
        apart/summary.json
}

@test "each job of a sweep runs on the ranks" {
    experiment regression
    succeeds train regression.yaml -m lr=0.1,0.01 run_dir=sweep --nproc 2
    for job in 0 1; do holds '.status == "finished" and .hardware.ranks == 2' sweep/$job/summary.json; done
}

@test "with distributed=false, the processes of mpirun train alone" {
    experiment regression
    run -0 "${MPIRUN[@]}" -n 2 "$KILN" train regression.yaml distributed=false
    [[ $(cat results/regression/*/summary.json | jq -s 'map(.hardware.ranks)' -c) == '[1,1]' ]]
}

@test "the time limit spans restarts" {
    experiment regression
    start regression.yaml "${ENDLESS[@]}" run_dir=run max_wall_time_sec=3 --nproc 2 --max-restarts 1
    wait_until has_more_rows_than run 3
    kill -STOP "$(rank_process 1)"
    sleep 3 # the limit itself
    saved=$(saved_step run)
    kill -KILL "$(rank_process 1)"
    finish 75
    says "saved at step $((saved + 1));"
}

@test "a rank that hangs before the others have found it does not keep a signal from ending the command" {
    experiment regression
    cat >mpirun <<SCRIPT
#!/bin/sh
trap : USR1
touch started
while :; do sleep 1; done
SCRIPT
    chmod +x mpirun
    PATH=$PWD:$PATH start regression.yaml --nproc 2
    wait_until test -e started
    kill -TERM "$trainer"
    finish 75
    says "stopped before the run had begun"
}

@test "sums are right on five to seven ranks, and of more small gradients than one message takes" {
    experiment regression
    same_on_ranks many "--nproc 5" "--nproc 6" "--nproc 7" -- regression.yaml batch_size=23 max_steps=6 \
        model.layers.0.out_features=2501
    layer='{residual: {layers: [{linear: {out_features: 128}}, tanh]}}'
    same_on_ranks deep "--nproc 2" -- regression.yaml max_steps=2 lr=0.0001 \
        "model={sequential: {layers: [{linear: {out_features: 128}}, {repeat: {times: 70, layers: [$layer]}}, linear]}}"
}
