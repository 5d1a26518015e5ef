#!/usr/bin/env bats
# Puts every kind of thread to work. `make test-threads` runs this under ThreadSanitizer, whose
# findings change the exit code.
# shellcheck disable=SC2154 # the helpers set these variables
load ../cli/data_server

export TSAN_OPTIONS="halt_on_error=1 suppressions=$BATS_TEST_DIRNAME/threads.supp"

BUSY=(threads=3 log_interval=2 callbacks.checkpoint.every_steps=3 remote_backup.destination=backup
    'callbacks.observe={weights: "*", gradients: "*", statistics: [norm, histogram]}')

@test "the journal, loggers and backup follow every task, through a stop and a resume" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        exits 75 train "$task.yaml" "${BUSY[@]}" run_dir="$task" max_wall_time_sec=1e-9
        succeeds train --resume="$task" max_wall_time_sec=null
    done
}

@test "the pool shares out convolutions, attention, products and chains" {
    "$MAKE_DATA" images images.npz count=48 size=24 channels=3
    "$MAKE_DATA" tokens tokens.npz count=24 length=128 classes=500
    succeeds train 'dataset={arrays: {train: images.npz}}' classification/fashion_cnn batch_size=16 max_steps=3 threads=3
    echo '{task: language_model, dataset: {arrays: {train: tokens.npz}}, batch_size: 8, max_steps: 3, threads: 3,
           model: {gpt2: {n_layer: 1, n_head: 4, n_embd: 64}}}' >tokens.yaml
    succeeds train tokens.yaml
}

@test "workers check, load and cache photos, while samples are written" {
    "$MAKE_DATA" pairs pairs count=40 classes=3 size=16
    zip -qr pairs.zip pairs
    echo '{task: segmentation, dataset: {image_pairs: {path: pairs, image_size: 8, transforms: strong}}, batch_size: 4,
           model: [{conv2d: {out_channels: 3, kernel_size: 1}}], num_epochs: 3, num_workers: 3, callbacks: {samples: {}}}' >pairs.yaml
    for option in dataset.cache=false dataset.cache=true dataset.path=pairs.zip; do
        succeeds train pairs.yaml "${BUSY[@]}" "$option"
    done
}

@test "workers meet a file that is cut short" {
    experiment regression
    samples regression regression.npz count=1000
    exits 3 train regression.yaml num_workers=3 'callbacks.command={command: ": >regression.npz", events: step_end}'
}

@test "a signal stops a run whose loggers and backup are under way" {
    photo_experiment
    start photos.yaml "${BUSY[@]}" num_workers=3 max_steps=1000000000 run_dir=run
    wait_until has_more_rows_than run 200
    kill -TERM "$trainer"
    finish 75
}

@test "a data server's workers answer two runs at once" {
    photo_experiment
    serve photos.yaml num_workers=3
    start photos.yaml "$remote" num_epochs=10
    succeeds train photos.yaml "$remote" num_epochs=10
    finish 0
    kill -TERM "$server"
    wait "$server" || complain "$(<server.err)"
}
