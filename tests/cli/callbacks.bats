#!/usr/bin/env bats
# Events, users' commands, observation and trends.
# shellcheck disable=SC2016,SC2154 # jq and sh expand these; common.bash sets the variables

load common

EVERY_EVENT='[run_start,epoch_start,step_start,validation_start,validation_end,step_end,epoch_end,checkpoint,run_end]'
# No change is as large as this, so every full window has converged.
EAGER='monitor: train/loss, window: 3, tolerance: 100'

# recorded RUN FILTER: jq finds the filter true of the array of the run's records.
recorded() {
    holds "$2" <(jq -s . "$1/records.jsonl")
}

@test "a command reads each event as JSON, in order, and keeps out of the results" {
    experiment classification
    succeeds train classification.yaml run_dir='a run' max_steps=2 batch_size=25 --json \
        "callbacks.command={command: 'tee -a events', events: $EVERY_EVENT}"
    holds '.step == 2'
    holds '[.[] | "\(.event) \(.step)"] == ["run_start 0", "epoch_start 0", "step_start 0", "step_end 1",
        "step_start 1", "validation_start 2", "validation_end 2", "step_end 2", "epoch_end 2",
        "checkpoint 2", "run_end 2"]' <(jq -s . events)
    holds '.[6].values["val/loss"] == .[-1].best.value and .[0].status == "running" and
        .[-1].status == "finished" and all(.epoch == 1)' <(jq -s . events)
    [[ -f $(jq -r '.checkpoint // empty' events) && $(jq -r .run events | uniq) == "$PWD/a run" ]]
}

@test "a command that fails or hangs costs a warning, or finishes the run if that is asked for" {
    experiment classification
    succeeds train classification.yaml 'callbacks.hangs={command: {command: sleep 60, timeout_sec: 0.01, events: run_start}}' \
        'callbacks.fails={command: {command: exit 3, events: step_end, every_steps: 10}}' --json
    says 'callbacks.hangs failed at run_start, step 0: it has not ended within its timeout' \
        'callbacks.fails failed at step_end, step 10: it exited with 3'
    holds '.step == 14'
    for event in epoch_end checkpoint; do
        succeeds train classification.yaml "run_dir=$event" --json \
            "callbacks.command={command: 'false', events: $event, on_failure: stop}"
        holds '.step == 7 and .finished_early'
        holds .finished <(entry "$event" manifest.json)
    done
    exits 1 train classification.yaml 'callbacks.command={command: "false", events: run_start, on_failure: stop}'
}

@test "a signal ends a command that would hold up the checkpoint, and run_end hears of it" {
    experiment classification
    start classification.yaml run_dir=run 'callbacks.last={command: "cat >end"}' \
        'callbacks.command={command: "touch began; sleep 600", events: epoch_end}'
    wait_until test -f began
    kill -TERM "$trainer"
    finish 75
    holds '.status == "stopped" and .step == 7' end
}

@test "the command of someone else's run needs --trust" {
    experiment classification
    succeeds train classification.yaml run_dir=run max_steps=2 'callbacks.command.command=touch ran'
    rm -r ran state
    succeeds eval run
    exits 2 train --resume=run max_steps=3
    says callbacks.command.command --trust
    [[ ! -e ran ]]
    succeeds train --resume=run max_steps=3 --trust
    [[ -e ran ]]
}

@test "observed gradients, updates and weights are those of the step" {
    experiment regression
    for extra in micro_batch_size=4 'dtype=float16 loss_scaler.init_scale=64'; do
        # shellcheck disable=SC2086 # several overrides
        succeeds train regression.yaml run_dir=run max_steps=3 log_interval=1 optimizer=sgd lr=0.125 $extra \
            'callbacks.observe={weights: "0", gradients: "*", updates: 0.weight, statistics: [norm, min, mean, histogram]}'
        logged run 'def near(a; b): (a - b | fabs) < 1e-4 * b; length == 3 and all(
            near([to_entries[] | select(.key | test("^gradients/.*/norm")).value | . * .] | add | sqrt; .["train/grad_norm"])
            and near(.["updates/0.weight/norm"]; 0.125 * .["gradients/0.weight/norm"]))
            and near(.[2]["updates/0.weight/ratio"]; .[2]["updates/0.weight/norm"] / .[1]["weights/0.weight/norm"])'
        near <(weights run model 0.bias | sort -g | head -1) <(tail -1 run/metrics.jsonl | jq '.["weights/0.bias/min"]')
        recorded run '[.[] | select(.key == "weights/0.bias") | [.step, (.counts | add)]] == [[1, 12], [2, 12], [3, 12]]'
        rm -r run
    done
}

@test "tagged tensors are observed on fixed samples, also as points" {
    experiment regression
    succeeds train regression.yaml run_dir=run log_interval=2 'model.layers.2={tanh: {tag: hidden}}' \
        'callbacks.observe={tensors: [hidden, "2", pred], statistics: [max, norm, points], every_steps: 4}'
    logged run 'map(select(has("tensors/hidden/max"))) | map(.step) == [4, 8, 12] and
        all(.["tensors/hidden/max"] <= 1 and .["tensors/hidden/norm"] == .["tensors/2/norm"])'
    holds 'length == 13 and all(length == 6)' run/samples/step-000004-tensors-hidden-points.pts.json
}

@test "observing changes nothing, and resumes exactly, in every task" {
    for task in "${ALL_TASKS[@]}"; do
        experiment "$task"
        observe='callbacks.observe={weights: "*", gradients: "*", updates: "*", statistics: [std, histogram]}'
        [[ $task == *ppo || $task == grpo ]] || observe=${observe/\{/\{tensors: pred, }
        succeeds train "$task.yaml" run_dir=plain log_interval=2
        succeeds train "$task.yaml" run_dir=whole log_interval=2 "$observe"
        same_entries plain whole model.safetensors
        # The signal comes between the step's observations and its row.
        exits 75 train "$task.yaml" run_dir=cut log_interval=2 "$observe" \
            'callbacks.command={command: "test -e once || { touch once; kill $PPID; }", events: validation_start}'
        succeeds train --resume=cut callbacks.command=null
        same_run whole cut
        histograms='select(.kind == "histogram") | del(.time)'
        cmp <(jq -c "$histograms" whole/records.jsonl) <(jq -c "$histograms" cut/records.jsonl)
        rm -r plain whole cut once
    done
}

@test "a trend lowers the rate as often as it may, and another stops the run" {
    experiment classification
    succeeds train classification.yaml run_dir=run log_interval=1 --json \
        "callbacks.slow={trend: {$EAGER, action: lower_lr, factor: 0.5, times: 2}}" \
        "callbacks.end={trend: {${EAGER/3/11}, action: stop}}"
    says 'train/loss has converged at step 3: multiplying the learning rate by 0.5' 'step 11: stopping early'
    holds '.finished_early'
    logged run 'map(.lr * 400) == [4, 4, 4, 2, 2, 2, 1, 1, 1, 1, 1] and
        (.[2]["trend/slow/slope"] - (.[2]["train/loss"] - .[0]["train/loss"]) / 2 | fabs) < 1e-12'
}

@test "a trend on an observed value sees a run diverge" {
    experiment regression
    succeeds train regression.yaml log_interval=1 optimizer=sgd lr=3 --json \
        'callbacks.trend={monitor: weights/4.weight/norm, when: diverging, action: stop}' callbacks.observe.weights=4
    says 'weights/4.weight/norm is diverging'
    holds '.finished_early'
}

@test "a trend thaws and ends phases as a timetable with those steps would" {
    experiment classification
    succeeds train classification.yaml run_dir=timed log_interval=1 'thaw={0: {step: 3}, 1: {step: 6}}'
    succeeds train classification.yaml run_dir=steered log_interval=1 'thaw={0: {}, 1: {}}' \
        "callbacks.trend={$EAGER, action: thaw}"
    says 'step 3: thawing 0' 'step 6: thawing 1'
    same_entries timed steered model.safetensors optimizer.safetensors

    experiment graph
    for length in max_steps=null max_steps=15 max_steps=8; do
        succeeds train graph.yaml "run_dir=timed-$length" log_interval=1 "$length" phases.pretrain.steps=4 \
            'phases.pretrain.freeze=encoder.1' 'thaw.sorter.step=6'
        succeeds train graph.yaml "run_dir=steered-$length" log_interval=1 "$length" phases.pretrain.steps=9 \
            'phases.pretrain.freeze=encoder.1' 'thaw.sorter.step=11' "callbacks.trend={$EAGER, action: next_phase}"
        says 'step 3: ending the phase pretrain'
        same_entries "timed-$length" "steered-$length" model.safetensors
        cmp <(jq -c '[.step, .epoch]' "timed-$length/metrics.jsonl") <(jq -c '[.step, .epoch]' "steered-$length/metrics.jsonl")
    done
}

@test "a steered run that is given another length stays in its phase, and a new lr is taken as it is" {
    experiment graph
    succeeds train graph.yaml run_dir=run log_interval=1 phases.pretrain.steps=50 \
        "callbacks.a={trend: {${EAGER/monitor: train\/loss, /}, action: next_phase}}" "callbacks.b={trend: {$EAGER, action: lower_lr}}"
    logged run '.[-1].lr * 1e6 | round == 10'
    recorded run '[.[] | select(.kind == "note") | "\(.step) \(.text)"][:2] == ["3 multiplying the learning rate by 0.1", "5 phase tune"]'
    succeeds train --resume=run max_steps=40 lr=0.02
    never_says 'before the phase'
    logged run '.[-1] | .step == 40 and .lr == 0.02 and has("val/sort/loss")'
}

@test "at run_end the folder is whole, and a finished run can still get a logger" {
    experiment classification
    succeeds train classification.yaml run_dir=run loggers.tensorboard=null \
        'callbacks.command.command="cat >end; cp run/report.html ."'
    cmp report.html run/report.html
    holds '.values | has("val/accuracy")' end
    succeeds train --resume=run 'loggers.tensorboard={}'
    grep -q val/accuracy run/events.out.tfevents.*
}

@test "all of a GAN's models, and the tensors of any mode, can be observed" {
    experiment gan
    succeeds train gan.yaml run_dir=gan +callback=observe
    logged gan '.[-1] | has("gradients/discriminator.0.weight/norm") and has("updates/0.weight/ratio")'
    experiment graph
    succeeds train graph.yaml run_dir=graph 'callbacks.observe.tensors=[decoder,sorter,fitter]'
    logged graph '.[-1] | [keys[] | select(startswith("tensors/"))] | length == 3'
}

@test "a steered run resumes exactly from any step" {
    experiment graph
    steered=(graph.yaml log_interval=1 scheduler=cosine_annealing phases.pretrain.steps=9 'thaw.encoder={}' max_steps=12
        "callbacks.a={trend: {$EAGER, action: next_phase}}" "callbacks.b={trend: {${EAGER/3/4}, action: thaw}}"
        "callbacks.c={trend: {$EAGER, action: lower_lr}}")
    succeeds train "${steered[@]}" run_dir=whole
    says 'ending the phase' 'thawing encoder'
    exits 75 train "${steered[@]}" run_dir=cut max_wall_time_sec=1e-9
    for _ in {2..11}; do exits 75 train --resume=cut; done
    succeeds train --resume=cut
    same_run whole cut
}

@test "callbacks that would do nothing, or name what is not there, are refused" {
    experiment classification
    while IFS='|' read -r override message; do
        exits 2 check classification.yaml "$override"
        says "$message"
    done <<'CASES'
callbacks.observe={}|needs weights, gradients, updates or tensors
callbacks.observe.weights=9|9 matches no parameter
callbacks.observe.tensors=prod|did you mean pred?
callbacks.observe={weights: '*', statistics: points}|points are made of `tensors` alone
callbacks.observe={weights: '*', every_steps: 70}|must be a multiple of log_interval, which is 50
callbacks.trend.monitor=val/los|did you mean val/loss?
callbacks.trend.action=thaw|no entry of `thaw` waits for a trend
callbacks.trend.action=next_phase|the run has no `phases`
callbacks.trend.factor=0.5|is for the action lower_lr
thaw={0: {}}|or a trend whose action is thaw
callbacks.command={command: ls, events: step_ends}|did you mean step_end
callbacks.command=ls|set callbacks.command.command
CASES
}
