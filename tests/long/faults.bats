#!/usr/bin/env bats
# Faults that need root: real disks that are full or read-only, another user, and cgroups. The
# mounts exist only in a namespace of the test's own.
# shellcheck disable=SC2016,SC2154 # $... is for other shells, and common.bash sets the variables
load ../cli/common

teardown() {
    local process
    for process in ${trainer:-} ${holder:-}; do
        { kill -KILL "$process" && wait "$process"; } 2>/dev/null || true
    done
    if [[ -n ${cgroup:-} ]]; then rmdir "$cgroup"; fi
}

# wrap COMMAND...: from now on, kiln runs under that.
wrap() {
    printf '#!/bin/bash\nexec %s"$@"\n' "$(printf '%q ' "$@" "$KILN")" >wrapped
    chmod +x wrapped
    KILN=$PWD/wrapped
}

inside() {
    nsenter --mount --wd --target "$holder" "$@"
}

# mount_disk FOLDER: a disk of 2 MiB that kiln alone sees. The test reaches it as $disk.
mount_disk() {
    unshare --mount true 2>/dev/null || skip "mounting a disk needs root"
    mkfifo mounted
    mkdir -p "$1"
    unshare --mount sh -c 'mount -t tmpfs -o size=2M kiln "$0"; echo $? >mounted; exec sleep 600' "$1" 3>&- &
    holder=$!
    (($(<mounted) == 0))
    disk=/proc/$holder/root$(realpath "$1")
    wrap nsenter --mount --wd --target "$holder"
}

# leave_free PAGES
leave_free() {
    cat /dev/zero >>"$disk/filler" 2>/dev/null || true
    truncate -s -$(($1 * $(getconf PAGESIZE))) "$disk/filler"
}

@test "a disk that fills at any page fails the run with 1, and the same command then ends it exactly" {
    experiment classification
    options=(classification.yaml log_interval=1 callbacks.checkpoint.every_steps=5)
    succeeds train "${options[@]}" run_dir=whole
    mount_disk disk
    for ((pages = 0; ; pages++)); do
        rm -rf "${disk:?}"/*
        leave_free $pages
        run --separate-stderr "$KILN" train "${options[@]}" run_dir=disk/run --resume=auto
        ((status)) || break
        [[ $status -eq 1 ]] || complain "exit code $status with $pages pages"
        says "disk/run" "No space left on device" "hint:"
        grep -m1 '^error' <<<"$stderr" | sed 's/step-[0-9]*/step-N/' >>errors
        [[ -z $(find "$disk" -name '*kiln-partial*') ]]
        rm "$disk/filler"
        succeeds train "${options[@]}" run_dir=disk/run --resume=auto
        same_run whole "$disk/run"
    done
    same_run whole "$disk/run"
    sort errors | uniq -c | sed 's/^/#/' >&3
    for file in config.yaml metrics.jsonl step-N.ckpt last.ckpt; do grep -q "$file" errors; done
}

@test "a run on a disk that is still full is not harmed by an attempt to resume it" {
    experiment classification
    succeeds train classification.yaml run_dir=whole
    mount_disk disk
    exits 75 train classification.yaml run_dir=disk/run max_wall_time_sec=1e-9
    for pages in 0 1 2; do
        leave_free $pages
        exits 1 train --resume=disk/run max_wall_time_sec=null
        says "No space left on device"
        rm "$disk/filler"
    done
    succeeds train --resume=disk/run max_wall_time_sec=null
    same_run whole "$disk/run"
}

# outputs_fail TEXT: each command that writes says so, and leaves the old file.
outputs_fail() {
    while read -ra command; do
        exits 1 "${command[@]}"
        says "${command[-1]}" "$1"
    done <<'COMMANDS'
predict run regression.npz -o disk/old.csv
predict run regression.npz -o disk/new.xlsx
predict run regression.npz -o disk/new.npz
export onnx run -o disk/new.onnx
export safetensors run -o disk/new.safetensors
report run -o disk/new.html
checkpoint average run/checkpoints/step-7.ckpt run/checkpoints/step-14.ckpt -o disk/new.ckpt
COMMANDS
    [[ $(<"$disk/old.csv") == old && $(find "$disk/" -type f ! -name filler | wc -l) -eq 1 ]]
}

@test "no command leaves half a file on a disk that is full or read-only" {
    experiment regression
    succeeds train regression.yaml run_dir=run
    mount_disk disk
    echo old >"$disk/old.csv"
    leave_free 0
    outputs_fail "No space left on device"
    inside mount -o remount,ro disk
    outputs_fail "Read-only file system"
}

@test "a run on a read-only disk can be read in every way, and continued elsewhere" {
    experiment regression
    succeeds train regression.yaml run_dir=whole
    mount_disk disk
    exits 75 train regression.yaml run_dir=disk/run max_wall_time_sec=1e-9
    inside mount -o remount,ro disk
    for command in "eval disk/run" "predict disk/run regression.npz" "export onnx disk/run" "runs disk" \
        "report disk/run -o page.html" "checkpoint inspect disk/run"; do
        # shellcheck disable=SC2086 # it has several words
        succeeds $command
    done
    exits 1 train regression.yaml results_dir=disk
    says "disk/regression: Read-only file system" "results_dir"
    exits 1 train --resume=disk/run max_wall_time_sec=null
    says "disk/run: Read-only file system" "run_dir"
    succeeds train --resume=disk/run max_wall_time_sec=null run_dir=elsewhere
    same_run whole elsewhere
}

@test "a user without the right to write is told where, and needs no home folder" {
    ((EUID == 0)) || skip "giving up rights needs root"
    experiment regression
    mkdir closed
    chmod a-w closed
    wrap setpriv --bounding-set=-dac_override
    exits 1 train regression.yaml run_dir=closed/run
    says "closed/run: Permission denied" "run_dir"
    HOME=$PWD/closed XDG_STATE_HOME='' KILN_DATA='' succeeds train regression.yaml run_dir=run
}

# make_cgroup CONTROLLER: beneath the test's own, whose limits go on holding. Kiln then runs in it.
make_cgroup() {
    local own
    own=/sys/fs/cgroup/$1$(awk -F: -v name="$1" '$2 ~ "(^|,)" name "(,|$)" { print $3 }' /proc/self/cgroup)
    mkdir "$own/kiln-$$" 2>/dev/null || skip "making a cgroup needs root, and cgroups of version 1"
    cgroup=$own/kiln-$$
    wrap sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$cgroup"
}

@test "under a quota of half a core, kiln takes one thread" {
    experiment regression
    make_cgroup cpu
    echo $(($(<"$cgroup/cpu.cfs_period_us") / 2)) >"$cgroup/cpu.cfs_quota_us"
    succeeds train regression.yaml threads=auto run_dir=run
    holds '.hardware.cores == 1' run/summary.json
    says "1 thread"
}

@test "with too few threads allowed, a run fails with the cause or does without, and ends exactly" {
    experiment regression
    options=(regression.yaml threads=2 num_workers=2)
    succeeds train "${options[@]}" run_dir=whole
    make_cgroup pids
    for most in {1..12}; do
        echo "$most" >"$cgroup/pids.max"
        run --separate-stderr "$KILN" train "${options[@]}" run_dir="$most"
        if ((status)); then
            [[ $status -eq 1 ]]
            says "cannot start a thread" "hint:"
            echo max >"$cgroup/pids.max"
            succeeds train "${options[@]}" run_dir="$most" --resume=auto
        fi
        same_run whole "$most"
    done
}

# The limit is shown and not enforced, so that a failure is a number and not the kernel's killer.
@test "a run is planned within its cgroup's memory and stays there, or is refused" {
    "$MAKE_DATA" images images.npz count=512 size=32 channels=3
    echo '{dataset: {arrays: {train: images.npz}}, batch_size: 512, max_steps: 2, threads: 1, model: [
           {conv2d: {out_channels: 32, kernel_size: 3}}, instance_norm, relu, {conv2d: {out_channels: 32, kernel_size: 3}},
           batch_norm, relu, global_avg_pool, linear]}' >large.yaml
    mount_disk /sys/fs/cgroup
    for mebibytes in 64 128; do
        echo $((mebibytes << 20)) >"$disk/memory.max"
        run --separate-stderr env time -o peak -f %M "$KILN" train large.yaml
        [[ $status -eq 0 ]]
        says "micro-batches of"
        echo "# $(<peak) KiB under a limit of $mebibytes MiB" >&3
        (($(<peak) < mebibytes << 10))
    done
    echo $((4 << 20)) >"$disk/memory.max"
    exits 2 train large.yaml
    says "training needs" "the limit is"
}

@test "under any limit on its address space, a run ends or says that memory is short" {
    experiment classification
    for mebibytes in 48 64 80 96 128 192 256 512; do
        run --separate-stderr bash -c "ulimit -v $((mebibytes << 10)); \"\$0\" train classification.yaml" "$KILN"
        ((status < 3)) || complain "exit code $status within $mebibytes MiB: $stderr"
        ((status == 0)) || says error: memory
    done
}
