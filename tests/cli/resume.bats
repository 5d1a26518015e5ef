#!/usr/bin/env bats
# Which run --resume takes, and what it lets change.
load common

# pause ARGUMENT...: trains one step, and stops.
pause() {
    exits 75 train "$@" max_wall_time_sec=1e-9
}

@test "--resume takes run_dir, else the experiment's newest run, else the newest of all" {
    experiment regression
    experiment autoencoder
    exits 3 train --resume
    says "no checkpoint to resume from in results"
    pause regression.yaml
    pause autoencoder.yaml
    pause --resume
    says "resuming from results/autoencoder/"
    pause regression.yaml --resume
    says "resuming from results/regression/"
    pause --resume=autoencoder
    says "resuming from results/autoencoder/" "(step 2)"
    exits 3 train regression.yaml --resume run_dir=elsewhere
    pause regression.yaml run_dir=elsewhere
    pause --resume run_dir=elsewhere
    says "resuming from elsewhere/"
    pause --resume elsewhere
    says "resuming from elsewhere/" "(step 2)"
}

@test "resume_training in a config does what --resume does" {
    experiment regression
    pause regression.yaml
    printf 'resume_training: true\nload_checkpoint_path: latest\n' >>regression.yaml
    pause regression.yaml
    says "resuming from results/regression/"
    never_says edited
}

@test "--resume=auto continues the run with the same overrides, and otherwise starts one" {
    experiment regression
    pause regression.yaml +optimizer.eps=1e-6 lr=0.1 --resume=auto
    pause regression.yaml +optimizer.eps=1e-6 lr=0.2 --resume=auto
    never_says resuming
    pause regression.yaml lr=0.1 +optimizer.eps=1e-6 --resume=auto
    says resuming "saved at step 2"
    never_says changed
    [[ $(find results -name last.ckpt | wc -l) -eq 2 ]]
}

@test "a folder with no checkpoint yet restarts in place" {
    experiment regression
    succeeds train regression.yaml lr=0.02 run_dir=whole
    pause regression.yaml lr=0.02 log_interval=1 run_dir=run
    rm run/checkpoints/*
    succeeds train --resume=run log_interval=50 max_wall_time_sec=null
    says "starts again from step 0"
    same_run whole run
}

@test "each change is printed, applied and kept" {
    experiment regression
    pause regression.yaml run_dir=run log_interval=1
    pause --resume=run lr=0.5 optimizer.weight_decay=0.1 ema_decay=0.5
    says "changed lr: 0.01 -> 0.5" "weight_decay" "changed ema_decay: null -> 0.5"
    pause --resume=run
    logged run '[.[].lr] == [0.01, 0.5, 0.5]'
    grep -qx 'lr: 0.5' run/config.yaml
    grep -q 'lr=0.5' run/overrides.yaml
}

@test "a change that the saved state cannot follow is refused by name, and costs nothing" {
    experiment regression
    pause regression.yaml run_dir=run
    pause --resume=run
    cp -r run copy
    for change in batch_size=4 seed=1 shuffle=false optimizer=sgd model.layers.0.out_features=5 \
        'freeze=[0]'; do
        exits 2 train --resume=run "$change"
        says "cannot change ${change%=*}"
    done
    exits 2 train --resume=run max_steps=1
    says max_steps "at step 2 already"
    diff -r -x .lock run copy
}

@test "data may move, but not change" {
    experiment regression
    pause regression.yaml run_dir=run
    mv regression.npz moved.npz
    exits 3 train --resume=run
    says regression.npz
    pause --resume=run dataset.train=moved.npz
    samples regression moved.npz count=50 seed=7
    exits 3 train --resume=run
    says "the dataset is not the one"
}

@test "edits to the experiment's file are pointed out, and not applied" {
    experiment regression
    pause regression.yaml run_dir=run log_interval=1
    sed -i 's/lr: 0.01/lr: 0.3/' regression.yaml
    pause --resume=run
    says edited "lr: 0.01 -> 0.3"
    rm regression.yaml
    pause --resume=run
    logged run '[.[].lr] == [0.01, 0.01, 0.01]'
}

@test "a finished run resumes to nothing, unless it is made longer" {
    experiment regression
    succeeds train regression.yaml run_dir=run scheduler=cosine_annealing
    cp -r run copy
    succeeds train --resume=run lr=0.5
    says "the run is finished" "not applied"
    diff -r -x .lock run copy
    succeeds train --resume=run num_epochs=4
    says "spans 28 steps, not 14" "the learning rate goes from 0.0001254 to 0.005"
    logged run '[.[].step] == [7, 14, 21, 28] and ([.[].time] | . == sort)'
}

@test "an older checkpoint continues in a new folder, and leaves its run alone" {
    experiment regression
    succeeds train regression.yaml run_dir=run callbacks.checkpoint.every_steps=10 log_interval=1
    cp -r run copy
    succeeds train --resume=run/checkpoints/step-10.ckpt
    says "in a new folder"
    diff -r -x .lock run copy
    same_run run results/regression/*
    cp run/checkpoints/step-10.ckpt alone.ckpt
    succeeds train --resume=alone.ckpt run_dir=branch
    same_entries run branch model.safetensors optimizer.safetensors
    rm -r run
    succeeds train --resume=alone.ckpt run_dir=run
    same_entries run branch model.safetensors
}

@test "auto settings keep their saved values while those fit" {
    experiment classification identity
    sed -i 's/batch_size: 8/batch_size: 25/; s/out_channels: 3/out_channels: 30/' classification.yaml
    succeeds check classification.yaml --json
    tight=$(jq '.memory | .required - .activations / 3 | floor' <<<"$output")
    pause classification.yaml run_dir=run memory_limit="$tight" threads=auto recompute=false
    chosen=$(entry run manifest.json | jq -c .choices)
    holds '.micro_batch_size < 25 and .threads > 0' <(echo "$chosen")
    pause --resume=run memory_limit=auto
    [[ $(entry run manifest.json | jq -c .choices) == "$chosen" ]]
}

@test "a checkpoint from a newer version is refused with that reason" {
    experiment regression
    succeeds train regression.yaml run_dir=run
    manifest=$(entry run manifest.json)
    jq '.format_version = 99' <<<"$manifest" >manifest.json
    zip -q0 run/checkpoints/last.ckpt manifest.json
    exits 3 train --resume=run
    says "format version 99" "newer kiln"
}

@test "an override that is typed twice keeps its last value on resume" {
    experiment regression
    for _ in 1 2 3; do
        pause regression.yaml lr=0.1 log_interval=1 lr=0.2 run_dir=run --resume=auto
        never_says changed
    done
    logged run '[.[].lr] == [0.2, 0.2, 0.2]'
}

@test "a field that is typed again reaches the component that replaced its own" {
    experiment regression
    halving=(scheduler.gamma=0.5 scheduler.interval=step)
    pause regression.yaml scheduler=step scheduler.step_size=9 "${halving[@]}" log_interval=1 run_dir=run
    pause --resume=run scheduler=exponential "${halving[@]}"
    pause --resume=run scheduler=step scheduler.step_size=2
    pause --resume=run "${halving[@]}"
    logged run '[.[].lr] == [0.01, 0.005, 0.01, 0.005]'
}

@test "a run keeps its --config-dir, and outlives it" {
    experiment regression
    mkdir -p mine/scheduler
    echo '_target_: cosine_annealing' >mine/scheduler/wave.yaml
    HOME=$PWD pause regression.yaml --config-dir=~/mine run_dir=run
    pause --resume=run scheduler=wave
    says cosine_annealing
    rm -r mine
    pause --resume=run
}

@test "--resume=auto tells two experiments with one file name apart" {
    experiment regression
    mkdir other copy
    sed 's/lr: 0.01/lr: 0.3/' regression.yaml >other/regression.yaml
    cp regression.yaml copy
    pause regression.yaml --resume=auto
    pause other/regression.yaml --resume=auto
    never_says resuming
    pause copy/regression.yaml --resume=auto
    says resuming
    never_says edited
}

@test "a finished run whose checkpoints were deleted keeps its log" {
    experiment regression
    succeeds train regression.yaml run_dir=run
    rm run/checkpoints/*
    cp -r run copy
    succeeds train regression.yaml run_dir=run --resume=auto
    says "the run is finished"
    exits 3 train --resume=run num_epochs=3
    says "its checkpoints are gone"
    diff -r -x .lock run copy
}

@test "a checkpoint from elsewhere continues under the user's own results_dir" {
    experiment regression
    pause regression.yaml results_dir=theirs experiment_name=../outside
    cp outside/*/checkpoints/last.ckpt given.ckpt
    rm -r theirs outside
    pause --resume=given.ckpt
    says "run folder: results/resumed/"
    [[ ! -e theirs && ! -e outside ]]

    pause regression.yaml results_dir=mine
    pause --resume results_dir=mine
    pause --resume "$(echo mine/regression/*/checkpoints/step-1.ckpt)"
    says "run folder: mine/regression/"
}

@test "a plateau that is given another value to watch forgets the best of the old one" {
    experiment classification
    pause classification.yaml scheduler=reduce_on_plateau scheduler.patience=0 \
        validation_interval_steps=1 run_dir=run
    pause --resume=run scheduler.monitor=val/accuracy scheduler.mode=max
    never_says "the rate drops"
    holds "$(entry run manifest.json | jq .state.schedule.best) == .final[\"val/accuracy\"]" run/summary.json
}

@test "a best that no longer counts stops standing for the run, and is kept" {
    experiment regression
    for change in callbacks.checkpoint=null loss=l1; do
        rm -rf run
        pause regression.yaml validation_interval_steps=1 run_dir=run
        cp run/checkpoints/best.ckpt first.ckpt
        pause --resume=run "$change"
        cmp first.ckpt run/checkpoints/former-best.ckpt
        succeeds eval run --json
        holds '.step == 2'
    done
    cp run/checkpoints/best.ckpt second.ckpt
    pause --resume=run loss=huber
    cmp first.ckpt run/checkpoints/former-best.ckpt
    cmp second.ckpt run/checkpoints/former-best-2.ckpt
}

@test "a run that is cut short at its current step ends with a row and a validation" {
    experiment regression
    pause regression.yaml run_dir=run
    succeeds train --resume=run max_steps=1
    logged run 'length == 1 and .[0].step == 1 and .[0]["val/loss"] > 0 and .[0]["train/loss"] > 0'
}

@test "no parameter gets another kind of optimizer, and a changed metric starts the ranking afresh" {
    experiment classification
    succeeds train classification.yaml run_dir=run optimizer=muon callbacks.checkpoint.monitor=val/accuracy
    exits 2 train --resume=run num_epochs=3 optimizer.rest=sgd
    says 'muon with adamw -> muon with sgd'
    exits 2 train --resume=run num_epochs=3 'optimizer_groups.g={params: "0", optimizer: sgd}'
    says 'and for 0 sgd'
    succeeds train --resume=run num_epochs=3 metrics.accuracy.top_k=2
    says 'the earlier best no longer counts'
}

@test "eval gives a metric the epoch that validation gave it" {
    experiment regression
    succeeds train regression.yaml run_dir=run "metrics.late={expression: '0 * pred + epoch'}"
    succeeds eval run/checkpoints/last.ckpt --json
    holds ".[\"val/late\"] == $(jq '.final["val/late"]' run/summary.json)"
}
