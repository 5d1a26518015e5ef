#!/usr/bin/env bats
# Sweeps: their jobs, their table, and what survives a failure or a kill.
# shellcheck disable=SC2016,SC2154 # ${...} is for kiln, and common.bash sets the variables
load common

TWELVE=(regression.yaml -m "lr=0.001,0.01,0.03" "optimizer=sgd,adam" "seed=range(2)" max_steps=150
    log_interval=1 validation_interval_steps=25 callbacks.checkpoint.every_steps=20)

# swept FILTER OVERRIDE...: the filter holds of the list of each job's swept values.
swept() {
    succeeds check regression.yaml -m --json "${@:2}"
    holds "map(.swept) | $1"
}

@test "a sweep trains each job as a single run would, and ranks them in a table and a CSV file" {
    experiment classification
    succeeds train classification.yaml -m lr=0,0.02 optimizer=sgd,adam --json
    holds '.status == "finished" and .monitor == "val/loss" and (.jobs | map(.rank) == [1, 2, 3, 4] and
           (map(.metrics["val/loss"]) | . == sort) and .[0].swept == {lr: 0.02, optimizer: "adam"})'
    local folder
    folder=$(jq -r .sweep <<<"$output")
    [[ $folder == results/classification/20* ]]
    [[ $(head -n 1 "$folder/sweep.csv") == rank,job,lr,optimizer,status,step,val/loss,val/accuracy ]]
    [[ $(sed -n 2p "$folder/sweep.csv") == 1,3,0.02,adam,finished,* ]]
    succeeds train classification.yaml lr=0.02 optimizer=adam run_dir=single
    same_run single "$folder/3"
}

@test "jobs whose losses differ are ranked by a metric that they share, or get a warning" {
    experiment regression
    # The job that learns nothing has by far the least loss.
    local jobs=(regression.yaml -m sweep.mode=zip "lr=0,0.02" loss=expression
        "loss.formula='1e-6*abs(pred-target)','abs(pred-target)'") metric
    for metric in mae '{psnr:{data_range:1}}'; do
        rm -rf all
        succeeds train "${jobs[@]}" "metrics.mine=$metric" run_dir=all --json
        holds '.monitor == "val/mine" and (.jobs | map(.job)) == [1, 0]'
        says "ranked by val/mine" "the best is job 1" "kiln export onnx all/1"
        succeeds eval all --json
        holds '.checkpoint == "all/1/checkpoints/best.ckpt"'
    done
    echo 'metrics: {score: {expression: -mean(abs(pred - target))}, miss: mae}' | cat regression.yaml - >scored.yaml
    succeeds train scored.yaml "${jobs[@]:1}"
    says "ranked by val/miss" "the best is job 1"
    succeeds train "${jobs[@]}" metrics=mae callbacks.checkpoint.monitor=val/loss
    says "the best is job 0"
    [[ $output == *"best step"* ]]
    succeeds train "${jobs[@]}" run_dir=bare
    says "the ranks mean little"
    succeeds train --resume=bare --jobs 2 num_epochs=3
    says "job 1: changing to num_epochs=3"
}

@test "a sweep's folder, its experiment and latest mean its best job, by the monitor's direction" {
    experiment classification
    succeeds train classification.yaml -m lr=0,0.02,0.0001 callbacks.checkpoint.monitor=val/accuracy --json
    holds '.jobs | map(.metrics["val/accuracy"]) | . == (sort | reverse) and .[0] > .[2]'
    local best run
    best=$(jq -r '.jobs[0].run' <<<"$output")
    for run in "${best%/*}" classification latest; do
        succeeds eval "$run" --json
        holds ".checkpoint == \"$best/checkpoints/best.ckpt\""
    done
}

@test "without validation, jobs are ranked by their last training loss" {
    experiment regression
    succeeds train regression.yaml -m dataset.val=null lr=0,0.01 --json
    holds '.monitor == "train/loss" and (.jobs | map(.job)) == [1, 0]'
}

@test "a sweep that is killed half way and resumed ends with the table of an unbroken one" {
    experiment regression
    succeeds train "${TWELVE[@]}" run_dir=whole
    local table=$output
    start "${TWELVE[@]}" run_dir=broken --jobs 2 --resume=auto
    wait_until has_more_rows_than broken/5 30
    kill -KILL "$trainer"
    finish 137
    local untouched
    untouched=$(stat -c %y broken/0/summary.json)
    succeeds train "${TWELVE[@]}" run_dir=broken --resume=auto
    says "resuming a sweep of 12 jobs"
    [[ $output == "$table" && $(stat -c %y broken/0/summary.json) == "$untouched" ]]
    cmp whole/sweep.csv broken/sweep.csv
    same_run whole/5 broken/5
}

@test "a signal saves the jobs that run, and the rest start with the config that they were given" {
    experiment regression
    start regression.yaml -m 'seed=range(3)' max_steps=1000000000 log_interval=1 run_dir=all --jobs 2
    wait_until has_more_rows_than all/0 0
    wait_until has_more_rows_than all/1 0
    exits 2 train --resume=all
    says "in use by another trainer"
    kill -TERM "$trainer"
    finish 75
    says "0 of 3 jobs finished" "kiln train --resume=all"
    holds '.status == "stopped"' all/1/summary.json
    holds '.status == "pending"' all/2/summary.json
    sed -i 's/lr: 0.01/lr: 0.5/' regression.yaml
    exits 75 train all --resume max_wall_time_sec=0.001 --json
    says "edited since (lr: 0.01 -> 0.5)"
    holds '.jobs | map(.status) == ["stopped", "stopped", "stopped"]'
    grep -qx "lr: 0.01" all/2/config.yaml
}

@test "a job that fails or crashes does not end the others, and is tried again" {
    experiment regression
    exits 1 train regression.yaml -m optimizer=sgd lr=1e30,0.01 run_dir=one --json
    says "error: job 0: the loss or gradient is not finite" "1 of 2 jobs failed"
    holds '.jobs | map([.job, .rank, .status]) == [[1, 1, "finished"], [0, null, "failed"]]'

    start regression.yaml -m max_steps=1000000000,3 log_interval=1 run_dir=two
    wait_until has_more_rows_than two/0 0
    kill -KILL "$(<two/0/.lock)"
    finish 1
    says "job 0 failed: Killed" "job 1 finished"
    holds '.status == "failed"' two/0/summary.json
    exits 75 train --resume=two max_wall_time_sec=0.001
}

@test "jobs side by side share out the cores and the memory" {
    experiment regression
    succeeds train regression.yaml -m threads=auto seed=1,2 run_dir=both --jobs 2
    succeeds train regression.yaml threads=auto run_dir=alone
    holds '.[0].cores == ([.[1].cores / 2 | floor, 1] | max) and .[0].memory_bytes <= .[1].memory_bytes / 2' \
        <(jq -s 'map(.hardware)' both/1/summary.json alone/summary.json)
}

@test "overrides that come with a resume are for all jobs, and cannot change what is swept" {
    experiment regression
    succeeds train regression.yaml -m lr=0.01,0.02 +callbacks.early_stopping.patience=9
    succeeds train regression.yaml -m lr=0.01,0.02 +callbacks.early_stopping.patience=9 num_epochs=3 --resume
    holds '.step == 21' results/regression/*/1/summary.json
    for change in lr=0.1 lr=0.01,0.03 seed=1,2 sweep.mode=zip optimizer.lr=1 run_dir=copy \
        load_checkpoint_path=latest hydra.sweep.subdir=x; do
        exits 2 train --resume=latest "$change"
        says "a resumed sweep keeps its jobs"
    done
    exits 2 train --resume batch_size=4
    says "job 0 (lr=0.01): a resumed run cannot change batch_size"
    succeeds train --resume="$(echo results/regression/*/0)" num_epochs=6
    succeeds train --resume
    never_says "job 0:"
}

@test "a job whose folder is missing is made again, from the weights that the others had" {
    experiment regression
    succeeds train regression.yaml
    succeeds train regression.yaml -m lr=0.01,0.02,0.03 load_checkpoint_path=latest run_dir=results/all
    local table=$output
    rm -r results/all/1 results/all/0/checkpoints
    succeeds train --resume
    says "1 of the jobs will be composed again"
    never_says warning
    [[ $output == "$table" ]]
    rm -r results/all/1
    sed -i 's/batch_size: 8/batch_size: 4/' regression.yaml
    succeeds train --resume
    says "(batch_size: 8 -> 4), so those jobs differ"
}

@test "from another folder, a job that has yet to start finds its first weights" {
    experiment regression
    succeeds train regression.yaml
    succeeds train regression.yaml -m lr=0.01,0.02 load_checkpoint_path=latest run_dir=all
    local table=$output
    rm -r all/1/checkpoints/* all/1/metrics.jsonl
    jq '.status = "pending"' all/1/summary.json >pending && mv pending all/1/summary.json
    mkdir elsewhere && cd elsewhere
    succeeds train --resume=../all
    says '.ckpt is not here'
    [[ $output == "$table" ]]
}

@test "a sweep that was killed before any job began takes all its jobs from the same files" {
    experiment regression
    succeeds train regression.yaml -m seed=1,2 run_dir=all
    rm -r all/1 all/0/checkpoints/* all/0/metrics.jsonl
    sed -i 's/"finished"/"pending"/' all/0/summary.json
    sed -i 's/lr: 0.01/lr: 0.05/' regression.yaml
    succeeds train --resume=all
    logged all/0 '.[0].lr == 0.05'
    logged all/1 '.[0].lr == 0.05'
}

@test "jobs that were killed are ranked by their checkpoints, and a resume that cannot work changes nothing" {
    experiment regression
    start regression.yaml -m lr=0,0.01 max_steps=1000000000 log_interval=1 run_dir=all -j2
    wait_until has_more_rows_than all/0 30
    wait_until has_more_rows_than all/1 30
    kill -STOP "$trainer"
    kill -KILL "$(<all/0/.lock)" "$(<all/1/.lock)" "$trainer"
    finish 137
    mv regression.npz away.npz
    exits 3 train --resume=all
    says "job 0 (lr=0)" regression.npz
    mv away.npz regression.npz
    holds '.status == "running"' all/0/summary.json
    succeeds eval all
    says "job 1 is the best so far"
}

@test "a sweep's record cannot send its jobs to another folder" {
    experiment regression
    exits 75 train regression.yaml -m seed=1,2 run_dir=all max_wall_time_sec=1e-9
    jq '.recipe.later_overrides = ["run_dir=out", "hydra.run={dir:out}", "max_wall_time_sec=null"]' \
        all/summary.json >edited.json
    mv edited.json all/summary.json
    succeeds train --resume=all
    [[ ! -e out ]]
}

@test "every job is checked before the first starts" {
    experiment regression
    while IFS='|' read -r code override words; do
        exits "$code" train regression.yaml -m "$override"
        says "$words"
    done <<'CASES'
2|batch_size=8,0|job 1 (batch_size=0): batch_size: must be
2|optimizer=sgd,adma|there is no optimizer named adma
2|model.layers.4.out_features=1,7|job 1 (model.layers.4.out_features=7)
3|dataset.val=regression-val.npz,gone.npz|gone.npz
2|lr=interval(0,1)|add sweep.mode=random
2|seed=range(3,3)|has no values
2|seed=range(1000000)|more than the limit of 10000
2|lr=range(0,1,1e-9)|limit of 10000
2|run_dir=a,b|cannot be swept
2|sweep.mode=random|sweep.trials=N
2|--jobs=0|a count from 1
CASES
    for undoing in ++lr=0.3 '~lr'; do
        exits 2 train regression.yaml -m lr=0.1,0.2 "$undoing"
        says "undoes the sweep over lr"
    done
    exits 2 train regression.yaml -m seed=1,2 hydra.sweep.subdir=same
    says "two jobs into the folder same"
    exits 2 train regression.yaml -m seed=1,2 'hydra.sweep.subdir=../${seed}'
    [[ ! -e results ]]
}

@test "what belongs to a sweep is refused without one, and a sweep's folder is never reused" {
    experiment regression
    for idle in seed=1,2 sweep.mode=zip --jobs=2; do
        exits 2 train regression.yaml "$idle"
        says "add -m"
    done
    succeeds train regression.yaml -m seed=1,2 run_dir=all
    exits 2 train regression.yaml run_dir=all
    says "all already holds a sweep"
    exits 2 train regression.yaml -m seed=1,2 run_dir=all
    sed -i 's/format_version: 1/format_version: 2/' all/sweep.yaml
    exits 3 train --resume=all
    says "newer kiln"
    printf 'format_version: 1\nparallel_jobs: 1\njobs: [{folder: ../x, swept: {}}]\n' >all/sweep.yaml
    exits 3 eval all
    says "is damaged"
}

@test "a sweep says if its data changed between jobs, and not if it sweeps the data" {
    experiment regression
    succeeds train regression.yaml -m seed=0,1 dataset.train=regression.npz,regression-val.npz max_steps=1 run_dir=all
    never_says "different samples"
    cp regression.npz first.npz
    cp regression-val.npz regression.npz
    rm -r all/2
    succeeds train --resume=all
    says "jobs 0 and 2 of all name the same data"
    succeeds eval all/1
    cp first.npz regression.npz
    succeeds eval all
    says "jobs 0 and 2 of all name the same data"
    rm -r all/2
    succeeds train --resume=all
    never_says "different samples"
}

@test "what a sweep cannot honour gets a warning" {
    experiment regression
    while IFS='|' read -r words first second; do
        succeeds check regression.yaml -m "$first" "$second"
        says "warning: " "$words"
    done <<'CASES'
depends on a swept value|seed=1,2|run_dir=seed${seed}
the tag lgo has no effect|seed=tag(lgo,range(2))|lr=1
losses differ|loss=mse,l1|lr=1
hydra.run.dir has no effect|seed=1,2|hydra.run.dir=out
CASES
    printf 'hydra:\n  sweeper: {params: {lrr: "1,2"}}\n' >>regression.yaml
    exits 2 check regression.yaml -m
    says "regression.yaml:9: job 0" "did you mean lr?"
}

@test "zip pairs values up, and shuffle keeps them all" {
    experiment regression
    swept '. == [{lr: 1, seed: 0}, {lr: 2, seed: 1}]' sweep.mode=zip lr=1,2 'seed=range(2)'
    exits 2 check regression.yaml -m sweep.mode=zip lr=1,2 'seed=range(3)'
    says "lr has 2 and seed has 3"
    swept 'map(.seed) | . != sort and sort == [range(20)]' 'seed=shuffle(range(20))'
}

@test "a random sweep samples intervals evenly, on a log scale if tagged, and repeats with its seed" {
    experiment regression
    local random=(regression.yaml -m --json sweep.mode=random sweep.trials=400
        'lr=tag(log,interval(1e-4,1))' 'clip_grad_norm=interval(1,3)' 'batch_size=int(interval(2,6))'
        'optimizer=sgd,adam')
    succeeds config "${random[@]}"
    local first=$output
    holds 'def half(f): map(select(f)) | length | . > 160 and . < 240;
           length == 400 and all(.lr >= 1e-4 and .lr < 1) and half(.lr < 0.01) and
           half(.clip_grad_norm < 2) and half(.optimizer._target_ == "sgd") and
           half((.lr < 0.01) == (.clip_grad_norm < 2)) and (map(.batch_size) | unique == [2, 3, 4, 5])' \
        <(jq -s . <<<"$output")
    succeeds config "${random[@]}"
    [[ $output == "$first" ]]
    succeeds config "${random[@]}" sweep.seed=1
    [[ $(jq .lr <<<"$output") != "$(jq .lr <<<"$first")" ]]
    swept 'unique | length == 6' sweep.mode=random sweep.trials=6 lr=1,2 'seed=range(3)'
    swept 'length == 2' sweep.mode=random sweep.trials=2 'seed=range(1000000000000)'
}

@test "the hydra block gives a sweep its values and folders" {
    experiment regression
    cat >>regression.yaml <<'YAML'
project: birds
hydra:
  mode: MULTIRUN
  sweeper: {params: {lr: '0.01,0.02'}}
  sweep:
    dir: multirun/${project}/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
    subdir: ${hydra.job.num}_${hydra.job.override_dirname}
YAML
    succeeds train regression.yaml seed=3 --resume=auto
    [[ -f $(echo multirun/birds/20*/*/1_lr=0.02,seed=3/checkpoints/last.ckpt) ]]
    succeeds train regression.yaml seed=3 --resume=auto
    says "resuming a sweep"
    never_says "edited since"
    succeeds config regression.yaml --explain lr
    says "job 0 of 2: lr=0.01"
    succeeds eval regression.yaml
}

@test "of an experiment's runs and sweeps in Hydra's two folders, the newest is meant" {
    experiment regression
    echo 'hydra: {run: {dir: "runs/${now:%Y}"}, sweep: {dir: "sweeps/${now:%Y}"}}' >>regression.yaml
    for arguments in seed=1 -m seed=2 -m; do
        succeeds train regression.yaml "$arguments"
        never_says warning
    done
    succeeds eval regression.yaml
    says "sweeps/$(date +%Y)_2/0/"
    succeeds train regression.yaml --resume
    says "resuming a sweep"
}

@test "experiments can be swept over" {
    mkdir experiments
    for task in regression autoencoder; do
        experiment $task
        mv $task.yaml experiments
    done
    succeeds train -m 'experiment=glob(*,exclude=*/*)' num_epochs=1 --json
    holds '(.sweep | startswith("results/sweep/")) and
           (.jobs | map(.swept.experiment) | sort == ["autoencoder", "regression"])'
    grep -q "_target_: regression" results/sweep/*/1/config.yaml
}
