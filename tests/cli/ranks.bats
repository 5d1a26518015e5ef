#!/usr/bin/env bats
# Several ranks train one run. tests/long/ranks.bats takes every task through more of this.
# shellcheck disable=SC2154 # common.bash sets the variables
load common
load ranks
load ../cuda/stand_in

@test "three ranks end as one does, for every task, on counts that divide by nothing" {
    for task in "${ALL_TASKS[@]}"; do
        experiment_of_sums "$task"
        same_on_ranks "$task" "--nproc 3" -- "$task.yaml" max_steps=15
    done
    holds '.hardware.ranks == 3' graph-0/summary.json
}

@test "so do two with micro-batches, uneven targets, mixed pictures and metrics that keep every guess" {
    experiment classification identity
    same_on_ranks weighted "--nproc 2 micro_batch_size=1" -- classification.yaml max_steps=50 batch_size=7 \
        loss=cross_entropy loss.ignore_index=0 'loss.weight=[1,2,3,4]' '+metrics={auroc: auroc, f1: f1}'
    same_on_ranks mixed "--nproc 2 micro_batch_size=3" -- classification.yaml max_steps=9 \
        'dataset.transforms=[random_horizontal_flip, mixup]'
}

@test "all ranks follow the leader's trends and commands" {
    experiment classification identity
    eager='monitor: train/loss, window: 3, tolerance: 100'
    same_on_ranks steered "--nproc 2" -- classification.yaml max_steps=70 'thaw={0: {}}' \
        "callbacks.a={trend: {$eager, action: thaw}}" "callbacks.b={trend: {$eager, action: lower_lr, times: 1}}" \
        'callbacks.observe={gradients: "*", tensors: pred}' callbacks.checkpoint.every_steps=1 \
        'callbacks.command={command: "! grep -q step-30", events: checkpoint, on_failure: stop}'
    says 'thawing 0' 'multiplying the learning rate'
    holds '.step == 30' steered-0/summary.json
}

@test "the sum of the last layers' gradients starts before those of the first are computed" {
    experiment regression identity
    layers='[{linear: {out_features: 2100}}, tanh, {linear: {out_features: 2100}}, tanh, linear]'
    KILN_DUMP_PASSES=1 succeeds train regression.yaml "model={sequential: {layers: $layers}}" max_steps=1 --nproc 2
    grep -Eo '^ +[0-9.]+: (all_reduce|matmul)' <<<"$stderr" | tr -dc '[:lower:]' | grep -q 'allreducematmul.*allreduce'
}

@test "the leader alone speaks, and says that a batch norm is the exception" {
    experiment classification
    succeeds train classification.yaml --nproc 2 --json
    holds '.status == "finished" and .step == 14'
    says "on 2 ranks of cpu" "sees one rank's 4 samples" "ranks.sync_batch_norm=true"
    [[ $(grep -c 'run folder' <<<"$stderr") == 1 && $(find results -name config.yaml | wc -l) == 1 ]]
    exits 2 train classification.yaml --nproc 2 optimizer.weight_decai=1
    [[ $(grep -c 'error:' <<<"$stderr") == 1 ]]
    says "command line: optimizer.weight_decai" "did you mean weight_decay?"
    never_says mpirun
}

@test "a signal to the launcher or to any rank saves, and the run resumes exactly or on fewer ranks" {
    experiment gan
    for target in launcher 1; do
        rows=$(row_count broken)
        start gan.yaml "${ENDLESS[@]}" run_dir=broken --resume=auto --nproc 2
        wait_until has_more_rows_than broken "$rows"
        if [[ $target == launcher ]]; then kill -INT "$trainer"; else kill -TERM "$(rank_process 1)"; fi
        finish 75
        says "saved at step $(saved_step broken);"
    done
    steps=$(($(saved_step broken) + 9))
    succeeds train --resume=broken max_steps=$steps --nproc 2
    succeeds train gan.yaml "${ENDLESS[@]}" run_dir=whole max_steps=$steps --nproc 2
    same_run whole broken
}

@test "a checkpoint resumes on any number of ranks, with the same samples" {
    experiment classification
    options=(classification.yaml "${SMOOTH[@]}" max_steps=20 validation_interval=100)
    succeeds train "${options[@]}" run_dir=whole
    exits 75 train "${options[@]}" run_dir=parts max_wall_time_sec=1e-9 --nproc 3
    exits 75 train --resume=parts
    says "the run had 3 ranks and has 1 now"
    succeeds train --resume=parts max_wall_time_sec=null --nproc 2
    close_to whole parts
}

@test "a lost rank brings the run back from its last checkpoint, and a hung one is named" {
    experiment classification
    start classification.yaml "${ENDLESS[@]}" run_dir=run ranks.timeout_sec=1.5 --nproc 2 --max-restarts 1
    wait_until has_more_rows_than run 3
    kill -KILL "$(rank_process 0)"
    wait_until grep -q 'resuming from' trainer.err
    wait_until has_more_rows_than run $(($(row_count run) + 3))
    kill -STOP "$(rank_process 1)"
    finish 1
    says "process rank 0" "signal 9" "restart 1 of 1" "rank 1 on $(uname -n) has not answered for 1.5 s" "kiln train --resume=run"
    logged run '[.[].step] | . == unique'
    holds '.status == "failed"' run/summary.json
}

@test "under mpirun the ranks find each other, and refuse configs or data that differ" {
    experiment regression
    mkdir other && cp regression* other && samples regression other/regression.npz count=50 seed=5
    one=(-n 1 "$KILN" train regression.yaml)
    run --separate-stderr -2 "${MPIRUN[@]}" "${one[@]}" : "${one[@]}" lr=0.5 threads=2
    says "rank 1 on $(uname -n): its config is not that of rank 0: lr is 0.5, not 0.01"
    run --separate-stderr -3 "${MPIRUN[@]}" "${one[@]}" : -wdir other "${one[@]}"
    says "its data is not that of rank 0"
    [[ ! -e results ]]

    # The second rank has the data, and cannot see the run.
    cp regression.npz other
    exits 75 train regression.yaml run_dir=run max_wall_time_sec=1e-9
    one=(-n 1 "$KILN" train --resume=run max_wall_time_sec=null)
    run --separate-stderr -0 "${MPIRUN[@]}" "${one[@]}" : -wdir other "${one[@]}"
    holds '.status == "finished" and .hardware.ranks == 2' run/summary.json
    [[ ! -e other/run ]]
}

@test "a NaN in one rank's rows is found, and changes nothing on any" {
    experiment regression identity
    samples regression regression.npz count=8 float=1 nan=6
    exits 1 train regression.yaml shuffle=false max_steps=9 --nproc 2
    says "step 1 changed nothing" "5 in a row" "input[6] holds a NaN"
    never_says overflows
}

@test "ranks that average every few steps resume exactly, and stop only where they agree" {
    experiment classification
    options=(classification.yaml ranks.average_every_steps=3 ema_decay=0.5 --nproc 2)
    succeeds train "${options[@]}" run_dir=whole
    exits 75 train "${options[@]}" run_dir=parts max_wall_time_sec=1e-9
    says "saved at step 3;"
    succeeds train --resume=parts max_wall_time_sec=null --nproc 2
    same_run whole parts
}

@test "on cuda, two ranks sum over NCCL, and each needs a GPU" {
    use_stand_in
    [[ -e $KILN_CUDA_PATH/libnccl.so.2 ]] || skip "kiln was built without NCCL's header"
    STAND_IN=gpus=2 RANKS=2 DTYPES=float32 "$ROOT/tests/cuda/check_tasks.sh" regression
    experiment regression
    STAND_IN=gpus=2 exits 2 train regression.yaml batch_size=10 device=cuda:1 --nproc 2
    says "rank 1 on $(uname -n): its GPU, cuda:1, is also that of rank 0"
}

@test "options that cannot work are refused" {
    experiment regression
    exits 2 train regression.yaml distributed=true
    says "there is only one rank"
    exits 2 train regression.yaml --hosts a:0
    says "HOST:RANKS"
    exits 2 train regression.yaml --nproc 0
    exits 2 train regression.yaml -m lr=1,2 --nproc 2 --jobs 2
    says "--jobs would do nothing"
    exits 2 train regression.yaml ranks.average_every_steps=2 ranks.sync_batch_norm=true
    run --separate-stderr -2 env PATH=/nowhere "$KILN" train regression.yaml --nproc 2
    says "need mpirun"
    OMPI_MCA_btl=nosuch exits 1 train regression.yaml --nproc 2 --max-restarts 2
    says "did not start"
    [[ $stderr =~ nosuch|ORTE_ERROR_LOG ]] # on a busy machine, Open MPI 4.1 can garble its reason
    never_says "restart 1"
}
