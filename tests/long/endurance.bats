#!/usr/bin/env bats
# A long run holds no more at its end than it did early on. MINUTES sets its length.
# shellcheck disable=SC2154 # common.bash sets the variables
load ../cli/common

# Kibibytes of memory, open files, threads and mappings of the trainer.
holdings() {
    local files=("/proc/$trainer/fd"/*)
    awk -v files=${#files[@]} -v maps="$(wc -l <"/proc/$trainer/maps")" \
        '{ value[$1] = $2 } END { print value["VmRSS:"], files, value["Threads:"], maps }' "/proc/$trainer/status"
}

# least COLUMN FIFTH: in that fifth of the run. Saves and reports make peaks, and the allocator keeps
# a few MiB of them for minutes.
least() {
    split -n "l/$2/5" held.txt | cut -d' ' -f"$1" | sort -n | sed -n 1p
}

@test "memory, files, threads and mappings stay flat while everything that logs or saves is at work" {
    "$MAKE_DATA" pairs pairs count=400 classes=3 size=48
    cat >long.yaml <<'YAML'
task: segmentation
dataset: {image_pairs: {path: pairs, image_size: 32, transforms: strong, cache: false}}
model: [{conv2d: {out_channels: 16, kernel_size: 3, padding: 1}}, batch_norm, relu, {dropout: {p: 0.1}},
        {conv2d: {out_channels: 16, kernel_size: 3, padding: 1}}, relu, {conv2d: {out_channels: 3, kernel_size: 1}}]
callbacks:
  checkpoint: {every_steps: 100}
  samples: {count: 4, every_steps: 200}
  observe: {weights: "*", gradients: "*", tensors: pred, statistics: [histogram], every_steps: 100}
  # Often enough for the report's curves to reach their bound in the first fifth.
  norms: {observe: {weights: "*", gradients: "*", tensors: pred, statistics: [norm], every_steps: 10}}
  command: {command: cat >/dev/null, events: checkpoint}
batch_size: 8
ema_decay: 0.99
log_interval: 10
max_steps: 1000000000
num_workers: 2
threads: 1
YAML
    local end=$((SECONDS + ${MINUTES:-30} * 60)) column early late
    local names=('' 'KiB in memory' 'open files' threads mappings) slack=('' 2048 2 0 8)
    start long.yaml run_dir=run remote_backup.destination=backup
    wait_until has_more_rows_than run 0
    while ((SECONDS < end)); do
        holdings >>held.txt
        sleep 1
    done
    kill -TERM "$trainer"
    finish 75
    never_says warning
    echo "# $(saved_step run) steps, $(row_count run) rows; at most $(sort -n held.txt | tail -n 1 | cut -d' ' -f1) KiB" >&3
    for column in 1 2 3 4; do
        echo "# ${names[column]}, by fifths: $(for fifth in 1 2 3 4 5; do least $column $fifth; done | xargs)" >&3
        early=$(least $column 2) late=$(least $column 5)
        ((late <= early + slack[column]))
    done
}
