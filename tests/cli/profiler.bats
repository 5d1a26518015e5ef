#!/usr/bin/env bats
# The profiler watches a run, and changes nothing in it.
# shellcheck disable=SC2016,SC2154 # $name is for jq, and common.bash sets the variables
load common

# has_profiles RUN FILE...: those, and no others.
has_profiles() {
    diff <(ls "$1/profiler") <(printf '%s\n' "${@:2}" | sort)
}

prints() {
    grep -Eq -- "$1" <<<"$output" || complain "no '$1' in:"$'\n'"$output"
}

@test "a profiled run ends as one without the profiler, for every task" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        local common=("$task.yaml" threads=2 micro_batch_size=4 ema_decay=0.9 clip_grad_norm=1)
        succeeds train "${common[@]}" run_dir="$task-plain"
        [[ ! -e $task-plain/profiler && $output != *profile* ]]
        succeeds train "${common[@]}" run_dir="$task-watched" profiler=default --json
        same_run "$task-plain" "$task-watched"
        [[ $task == @(gan|masked_autoencoder|behavior_cloning|*po) ]] || # these compute outside the layers too
            holds '.profile.layers | all(.layer != null and .type != null)'
        holds '.profile | ([.stages[].share_of_step] | add - 1 | fabs) < 1e-6'
    done
}

@test "the profiler prints stages, layers and kernels, and saves a report and a trace" {
    experiment classification
    succeeds train classification.yaml run_dir=run profiler=default
    prints '^profile of steps 4 to 13 on cpu'
    for stage in data_wait batch forward loss backward grad_norm optimizer outside_kernels; do
        prints "^$stage +[0-9]"
    done
    prints '^0 +conv2d +[0-9]'
    prints '^peak memory .* planned, .* used'
    prints '^and [0-9]+ more'
    says run/profiler/steps-4-13.json run/profiler/steps-4-13.trace.json
    holds '.format_version == 1 and .peak_flops_per_sec > 0 and .memory.peak_bytes > 0 and
           (.kernels | map(.seconds) | . == (sort | reverse))' run/profiler/steps-4-13.json
    holds '[.traceEvents[].name | select(startswith("step "))] == [range(4; 14) | "step \(.)"]' \
        run/profiler/steps-4-13.trace.json
}

@test "the profiler counts the FLOPs that kiln check does, and none of a validation's" {
    experiment regression
    succeeds check regression.yaml --json
    flops=$(jq .forward_flops_per_batch <<<"$output")
    succeeds train regression.yaml profiler.active=3 validation_interval_steps=1 --json
    holds ".profile.stages[] | select(.stage == \"forward\") | .flops == $flops"
    holds '.profile.instructions | all(.calls == 1) and .[0].stage == "batch" and
           .[-1].stage == "optimizer"'
}

@test "each of the profiler's presets prints its own table" {
    experiment regression
    for preset in layers kernels instructions; do
        succeeds train regression.yaml run_dir=$preset profiler=$preset
        [[ $(grep -Eo '^(layers|kernels|instructions),' <<<"$output") == "$preset," ]]
        [[ $output != *row_limit* ]]
        has_profiles $preset steps-4-13.json
    done
    prints 'forward +0 linear +matmul +8x8 '
    succeeds train regression.yaml run_dir=trace profiler=trace
    has_profiles trace steps-4-6.json steps-4-6.trace.json
}

@test "the profiler's schedule is that of torch.profiler" {
    experiment regression
    local schedule=(regression.yaml profiler.{skip_first=2,wait=1,warmup=1,active=3,trace=false})
    succeeds train "${schedule[@]}" run_dir=twice max_steps=20 profiler.repeat=2
    has_profiles twice steps-5-7.json steps-10-12.json
    succeeds train "${schedule[@]}" run_dir=endless max_steps=21 profiler.repeat=0
    has_profiles endless steps-{5-7,10-12,15-17,20-21}.json
    says "ended after 2 of the profiler's 3 active steps"
}

@test "the profiler records the last steps of a run that is too short for its schedule" {
    experiment regression
    for steps in 1-1 2-2 2-3 4-4; do
        succeeds train regression.yaml run_dir=$steps max_steps="${steps#*-}" profiler=layers
        has_profiles $steps steps-$steps.json
    done
    succeeds train regression.yaml run_dir=late profiler=layers profiler.wait=100
    says "would start recording at step 103, but the run ends at step 14"
    has_profiles late steps-5-14.json
}

@test "the profiler reports what it has when a run stops, and starts again when it resumes" {
    experiment regression
    exits 75 train regression.yaml run_dir=run max_wall_time_sec=1e-9
    exits 75 train --resume=run profiler=kernels
    says "changed profiler.active" "no profile: the run ended before step 5"
    exits 75 train --resume=run profiler.wait=0 profiler.warmup=0
    has_profiles run steps-3-3.json
    exits 75 train --resume=run profiler=none
    has_profiles run steps-3-3.json
    succeeds train --resume=run profiler=default max_wall_time_sec=null
    never_says warning
    prints '^layers,'
    has_profiles run steps-3-3.json steps-8-14.json steps-8-14.trace.json
    succeeds train regression.yaml run_dir=whole
    same_run whole run
}

@test "a run goes on if the profiler cannot save" {
    experiment regression
    exits 75 train regression.yaml run_dir=run max_wall_time_sec=1e-9
    touch run/profiler
    succeeds train --resume=run profiler=default max_wall_time_sec=null
    says "warning: the profiler could not save"
    prints '^whole step'
}

@test "profiler settings that are wrong, or would do nothing, are refused" {
    experiment regression
    exits 2 train regression.yaml profiler=kernel
    says "did you mean kernels"
    exits 2 train regression.yaml profiler.active=0
    says profiler.active
    exits 2 train regression.yaml profiler=default profiler.tables=layer
    says "did you mean layers"
    exits 2 train regression.yaml profiler.wait=3
    says "profiler.wait would do nothing" "profiler=default"
    exits 2 train regression.yaml profiler=true
    says "profiler.FIELD=VALUE" "profiler=default"
    [[ ! -e results ]]
    succeeds train regression.yaml max_steps=1
    exits 2 eval latest profiler=default
}

@test "kiln help lists the profiler's fields" {
    succeeds help profiler --json
    holds '.[0].fields | map(.name) | contains(["wait", "warmup", "active", "repeat"])'
}

@test "a recording that grows too large ends its cycle early, and says so" {
    experiment language_model
    succeeds train language_model.yaml max_steps=2000 micro_batch_size=1 dataset.val=null \
        profiler=layers profiler.active=1990
    says "recording is full after"
}
