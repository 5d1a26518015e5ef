#!/usr/bin/env bats
# report.html, `kiln report` and the callback `mistakes`. tests/peers/test_report.py opens the page.
# shellcheck disable=SC2154 # common.bash sets these variables
load common

# shows FILTER PAGE: jq finds the filter true of the page's data.
shows() {
    holds "$1" <(sed -n 's|^<script type="application/json" id="data">\(.*\)</script>$|\1|p' "$2")
}

HITS='([.confusion[] | select(.[0] == .[1])[2]] | add) / ([.confusion[][2]] | add)'

@test "a run has its report while it trains, and its results in it once it has stopped" {
    experiment classification
    start classification.yaml run_dir=run num_epochs=1000000
    wait_until test -f run/report.html
    shows '.refresh > 0 and .runs[0].summary.status == "running"' run/report.html
    wait_until has_more_rows_than run 1
    kill -TERM "$trainer"
    finish 75
    shows ".refresh == 0 and (.runs[0] | .summary.status == \"stopped\" and
           .step == $(tail -1 run/metrics.jsonl | jq .step) and .mistakes == null)" run/report.html
    no_partial_files
}

@test "kiln report tells a run that was killed from one that is running" {
    experiment regression
    start regression.yaml run_dir=run num_epochs=1000000
    wait_until has_more_rows_than run 1
    succeeds report run -o page.html
    shows '.runs[0].summary.status == "running"' page.html
    kill -KILL "$trainer"
    finish 137
    succeeds report run -o page.html
    shows '.runs[0] | .summary.status == "killed" and .step > 0' page.html
}

@test "a resumed run's report has each step once, and its overrides from both starts" {
    experiment classification
    succeeds train classification.yaml run_dir=run log_interval=1 num_epochs=1
    succeeds train --resume=run num_epochs=2
    shows '.runs[0] | (.curves[] | select(.key == "train/loss").step) == "1,2,3,4,5,6,7,8,9,10,11,12,13,14"
           and [.overrides[].text][-2:] == ["num_epochs=1", "num_epochs=2"]' run/report.html
}

@test "loggers.report=null and callbacks.mistakes=null leave no files, and the same run" {
    experiment classification
    succeeds train classification.yaml run_dir=with lr=0.0001
    succeeds train classification.yaml run_dir=without lr=0.0001 loggers.report=null callbacks.mistakes=null
    [[ -f with/report.html && -f with/mistakes.json && -f with/mistakes.png ]]
    [[ -z $(find without -name 'report*' -o -name 'mistakes*') ]]
    same_entries with without model.safetensors optimizer.safetensors
}

@test "the mistakes are those of the best checkpoint's average, as kiln eval counts them" {
    experiment classification
    samples classification classification-val.npz count=45 seed=1
    succeeds train classification.yaml run_dir=run ema_decay=0.5 num_epochs=4 \
        callbacks.checkpoint.monitor=val/loss callbacks.checkpoint.mode=max
    holds '.best.step < .step' run/summary.json
    succeeds eval run --split val --json 'metrics=[confusion_matrix]'
    cells=$(jq -c '[.. | .counts? // empty][0] | [paths(numbers) as $at | $at + [getpath($at)] | select(.[2] > 0)]' <<<"$output")
    holds "(.confusion | sort) == $cells and .samples == 45 and .step == $(jq .best.step run/summary.json)" run/mistakes.json
    shows ".runs[0].at_best[\"val/accuracy\"] == $(jq "$HITS" run/mistakes.json)" run/report.html
    holds '.worst | length > 1 and (map(.target_probability) | . == sort) and
           all(.target != .pred and .pred_probability >= .target_probability)' run/mistakes.json
}

@test "the mistakes of a regression are its largest errors, in the data's own units" {
    { echo x,price && seq 200 | awk '{ print $1 "," ($1 == 77 ? 9000 : 1000 + $1) }'; } >prices.csv
    experiment regression
    succeeds train regression.yaml run_dir=run 'dataset={table: {path: prices.csv, target: price, val_fraction: 0.9}}' \
        callbacks.mistakes.count=3
    holds '.confusion == null and (.worst | length == 3) and (.worst[0] | .target == [9000] and
           (.sample | test("prices.csv.*78")) and (.error - (9000 - .pred[0]) | fabs) < 0.01)' run/mistakes.json
}

@test "a yes-or-no target has two classes, and several such targets have no mistakes" {
    experiment classification
    samples classification classification.npz count=50 classes=2
    samples classification classification-val.npz count=13 classes=2 seed=1
    succeeds train classification.yaml run_dir=one loss=bce_with_logits lr=0.0001
    holds ".classes == [\"0\", \"1\"] and ($HITS - $(jq '.final["val/accuracy"]' one/summary.json) | fabs) < 1e-6" one/mistakes.json

    experiment language_model
    samples language_model language_model.npz count=50 classes=2
    succeeds train language_model.yaml run_dir=several task=classification loss=bce_with_logits \
        dataset.val=language_model.npz 'model={sequential: {layers: [{embedding: {num_embeddings: 2, embedding_dim: 2}}, flatten, linear]}}'
    never_says mistakes
    [[ ! -e several/mistakes.json ]]
}

@test "a segmentation's confusion leaves out the ignored pixels" {
    experiment segmentation
    succeeds train segmentation.yaml run_dir=run 'metrics=[accuracy]'
    succeeds eval run --split val --json 'metrics=[accuracy]'
    holds "($HITS - $(jq '.. | .["val/accuracy"]? // empty' <<<"$output") | fabs) < 1e-6 and
           ([.confusion[][2]] | add) < 13 * 36" run/mistakes.json
}

@test "mistakes are sought in at most max_samples, of the test split if there is no other" {
    experiment classification
    sed -i 's/val:/test:/' classification.yaml
    succeeds train classification.yaml run_dir=run callbacks.mistakes.max_samples=9
    holds '.split == "test" and .split_size == 13 and ([.confusion[][2]] | add) == 9' run/mistakes.json
}

@test "a task that has no mistakes to show says nothing of them" {
    for task in language_model gan ppo graph; do
        experiment "$task"
        succeeds train "$task.yaml" "run_dir=$task"
        never_says mistakes
        [[ -f $task/report.html && ! -e $task/mistakes.json ]]
    done
}

@test "files of the report that cannot be written cost a warning each" {
    experiment classification
    mkdir -p run/report.html run/mistakes.json
    succeeds train classification.yaml run_dir=run
    says "the report lacks the model's mistakes: cannot write" "loggers.report: cannot write"
}

@test "kiln report writes beside one run or sweep, else here, and prints where" {
    experiment regression
    succeeds train regression.yaml -m lr=0.1,0.01
    sweep=$(echo results/*/*)
    succeeds report latest
    [[ $output == "$sweep/report.html" ]]
    shows '.title == "Sweep" and (.runs | length) == 2' "$output"
    rm "$sweep/1/report.html"
    succeeds report "$sweep/1/checkpoints/best.ckpt"
    [[ $output == "$sweep/1/report.html" ]]
    shows '.runs[0] | .mistakes != null and .diagram != null' "$output"

    succeeds train regression.yaml run_dir=other
    rm -r other/checkpoints
    succeeds report other/ "$sweep" "$sweep/0"
    [[ $output == comparison.html ]]
    shows "[.runs[].folder] == [\"other\", \"$sweep/0\", \"$sweep/1\"]" comparison.html
    succeeds report other -o page.html
    [[ $output == page.html && -f page.html ]]
}

@test "kiln report refuses what it cannot find, would overwrite, or would ignore" {
    experiment regression
    succeeds train regression.yaml
    run=$(echo results/*/*)
    exits 3 report regresion
    says "did you mean regression"
    exits 2 report latest -o "$run/metrics.jsonl"
    exits 2 report latest -o page.pdf
    says "a report is an HTML page"
    exits 1 report latest -o regression.yaml/page.html
    says "choose another place"
    exits 2 report latest lr=1
    says "lr=1 would do nothing"
    cp "$run/checkpoints/last.ckpt" lone.ckpt
    exits 3 report lone.ckpt
    says "holds no history"
}

@test "kiln report searches a folder as kiln runs does, and writes wherever -o says" {
    experiment regression
    succeeds train regression.yaml run_dir=results/group/one/a
    cp -r results/group/one/a results/lr=0.1
    cp -r results/group/one results/group/two
    for folder in results/group group; do
        succeeds report "$folder" -o new/folder/page.html
        shows '[.runs[].folder] == ["results/group/one/a", "results/group/two/a"]' new/folder/page.html
    done
    succeeds runs results/lr=0.1 --json
    holds 'map(.run) == ["results/lr=0.1"]' <<<"$output"
    succeeds report group results/lr=0.1 -o -
    shows '.runs | length == 3' <(echo "$output")
    [[ ! -e - ]]
    succeeds report group -o other/
    [[ $output == other/report.html ]]
}

@test "a resume keeps the lines that it cannot read, and kiln report counts them" {
    experiment classification
    succeeds train classification.yaml run_dir=run log_interval=1 num_epochs=1
    sed -i -E 's/"step":([0-9]+)/"step":\1.0/; 2s/"step":2/"step":2000000/; $s/^/damaged/' run/metrics.jsonl
    succeeds train --resume=run num_epochs=2
    [[ $(wc -l <run/metrics.jsonl) == 14 ]]
    succeeds report run
    says "2 lines of run/metrics.jsonl cannot be read"
    shows '(.runs[0].curves[] | select(.key == "train/loss").step) == "1,3,4,5,6,8,9,10,11,12,13,14"' run/report.html
}

@test "kiln report follows no link out of a folder" {
    experiment classification
    succeeds train classification.yaml -m lr=0.1,0.01 profiler=default
    mv results/*/* sweep
    mv sweep/1 private
    ln -s ../private sweep/1
    succeeds report sweep
    says "sweep/1 is left out"
    shows '.runs | length == 1' sweep/report.html

    mkdir -p run/checkpoints
    for name in config.yaml summary.json metrics.jsonl records.jsonl model.json mistakes.json profiler report.html; do
        ln -s "../private/$name" run/
    done
    cp private/report.html before.html
    succeeds report run
    shows '.runs[0] | .curves == [] and [.config, .summary, .diagram, .mistakes, .profile] - [null] == []' run/report.html
    cmp private/report.html before.html
}
