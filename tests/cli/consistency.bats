#!/usr/bin/env bats
# What all commands do alike: outputs, options, refusals and the keys of their JSON.
# shellcheck disable=SC2154 # bats sets these variables

load common

# The runs table, text, gan and policy, which each test gets a copy of.
setup_file() {
    mkdir "$BATS_FILE_TMPDIR/runs"
    BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR/runs setup
    local i
    { echo x,kind && for i in $(seq 40); do echo "$i,k$((i % 2))"; done; } >rows.csv
    for i in $(seq 60); do echo "the fox $((i % 3)) runs."; done >text.txt
    echo '{task: classification, model: linear, dataset: {table: {path: rows.csv, target: kind}}}' >table.yaml
    cat >text.yaml <<YAML
task: language_model
tokenizer: bytes
dataset: {text: {path: text.txt, max_length: 20}}
model: {llama: {num_hidden_layers: 1, hidden_size: 16, num_attention_heads: 2}}
generation: {max_new_tokens: 4}
YAML
    experiment gan
    for i in table text gan; do
        kiln train $i.yaml run_dir=results/$i max_steps=2 batch_size=4 threads=1 &>/dev/null
    done
    kiln train rl/ppo_cartpole run_dir=results/policy task.total_timesteps=256 task.n_epochs=1 \
        dataset.val_episodes=1 threads=1 &>/dev/null
}

given_runs() {
    cp -a "$BATS_FILE_TMPDIR/runs/." .
}

# cases CODE: each line of the input is ARGUMENTS|TEXT, and kiln's messages must hold the text.
cases() {
    local arguments text
    while IFS='|' read -r arguments text; do
        read -ra arguments <<<"$arguments"
        exits "$1" "${arguments[@]}" </dev/null
        says "$text"
    done
}

@test "no output replaces a run's own files, however it is spelled" {
    given_runs
    ln -s results/table link
    before=$(find results -type f -exec cksum {} + | sort)
    cases 2 <<'CASES'
predict results/table rows.csv -o results/table/metrics.jsonl|metrics.jsonl is one of a run's own files
predict results/table rows.csv -o results/gan/summary.json|a run's own files
predict results/table rows.csv -o link/model.json|a run's own files
predict results/table rows.csv -o results/table/new/../metrics.jsonl|a run's own files
generate results/text -o results/text/log.txt|a run's own files
generate results/gan -o results/gan/checkpoints/x.npy|a run's own files
export onnx results/table --output-dir results/table/checkpoints|a run's own files
export huggingface results/text -o results/text/checkpoints/new/|a run's own files
checkpoint edit results/gan -o results/table/checkpoints/last.ckpt|a run's own files
tokenizer train dataset.path=text.txt -o results/text/samples|a run's own files
data prepare text.yaml -o results/text/profiler|a run's own files
report results/table -o results/table/checkpoints|a run's own files
check table.yaml --diagram results/table/checkpoints/model.svg|a run's own files
CASES
    [[ $(find results -type f -exec cksum {} + | sort) == "$before" ]]
}

@test "every output gets its folder, and replaces the one before" {
    given_runs
    local arguments
    while read -ra arguments; do
        succeeds "${arguments[@]}" </dev/null
        [[ -s ${arguments[-1]} ]]
        succeeds "${arguments[@]}" </dev/null
    done <<'CASES'
predict results/table rows.csv -o results/table/new/rows.csv
generate results/text -o a/b/texts.txt
generate results/gan -o b/c/samples.npy
export onnx results/table -o c/d/model.onnx
export safetensors results/table -o d/e/model.safetensors
checkpoint edit results/table -o d/e/model.safetensors
checkpoint edit results/table -o e/f/small.ckpt
export huggingface results/text -o f/g/model
tokenizer train dataset.path=text.txt -o g/h/tokenizer
data prepare text.yaml -o h/i/shards
report results/table -o i/j/page.html
check table.yaml --diagram j/k/model.svg
CASES
    cases 2 <<'CASES'
tokenizer train dataset.path=text.txt -o h/i/shards|no earlier output of this command
data prepare text.yaml -o f/g/model|no earlier output of this command
export huggingface results/text -o g/h/tokenizer|no earlier output of this command
export huggingface f/g/model -o f/g/model|which is an input
export safetensors f/g/model -o f/g/model/model.safetensors|which is an input
checkpoint edit f/g/model -o f/g/model/model.safetensors|which is an input
data prepare text.yaml dataset.path=h/i/shards -o h/i/shards|which is an input
predict results/table results/table/new/rows.csv -o new/../rows.csv|which is an input
generate results/text --prompts a/b/texts.txt -o a/b/texts.txt|which is an input
CASES
    no_partial_files
}

@test "new shards take the place of earlier ones only once they are whole" {
    given_runs
    printf 'caf\xe9' >latin.txt
    exits 3 data prepare text.yaml dataset.path=latin.txt -o shards
    succeeds data prepare text.yaml -o shards
    echo mine >shards/notes.txt
    before=$(cksum shards/*)
    exits 3 data prepare text.yaml dataset.path=latin.txt -o shards
    [[ $(cksum shards/*) == "$before" ]]
    yes other | head -n 50 >other.txt
    succeeds data prepare text.yaml dataset.path=other.txt -o shards
    succeeds data inspect text.yaml dataset.path=shards --json
    holds '.sample.text | contains("other")'
    [[ -f shards/notes.txt ]]
    no_partial_files
}

@test "- is the standard stream for text, and is refused elsewhere" {
    given_runs
    cmp <(kiln predict results/table rows.csv) <(kiln predict results/table rows.csv -o -)
    cmp <(kiln predict results/table rows.csv) <(kiln predict results/table rows.csv -o /dev/stdout)
    [[ $(echo 'the fox' | kiln generate results/text --prompts - -o -) == 'the fox'* ]]
    [[ $(echo fox | kiln tokenizer encode results/text - | kiln tokenizer decode results/text -) == fox ]]
    cases 2 <<'CASES'
generate results/gan -o -|-o - is for text
export onnx results/table -o -|cannot take - for -o
export onnx results/table -o /dev/stdout|cannot take - for -o
export onnx results/table --output-dir -|cannot take - for --output-dir
checkpoint edit results/table -o -|cannot take - for -o
tokenizer train dataset.path=text.txt -o -|cannot take - for -o
data prepare text.yaml -o -|cannot take - for -o
eval results/text --questions -|cannot take - for --questions
predict results/table -|cannot take - for INPUT
tokenizer encode - text.txt|cannot take -
tokenizer encode results/text - --chat|with a FILE
CASES
    [[ ! -e - ]]
}

@test "a count is blamed by its long name, and any letter takes an attached value" {
    given_runs
    cases 2 <<'CASES'
train table.yaml --nproc 0|--nproc takes a count
train table.yaml -m lr=1,2 -j0|--jobs takes a count
checkpoint average results/table --last 0 -o mean.ckpt|--last takes a count
check table.yaml --lr-range --steps 0|--steps takes a count
runs -n0|--count takes a count
check table.yaml --lr-range -n 20|has no option -n
checkpoint average results/table -n 2 -o mean.ckpt|has no option -n
train table.yaml -json|did you mean --json
runs -rx|has no option -rx
CASES
    succeeds runs -n2 -clr --json
    holds 'length == 2 and .[0].columns.lr > 0'
    succeeds predict results/table rows.csv -oa=b.csv
    [[ -s a=b.csv ]]
}

@test "commands find configs in the same ways" {
    given_runs
    mkdir mine
    { cat text.yaml && echo 'run_dir: results/text'; } >mine/words.yaml
    { echo 'run_dir: results/table' && echo 'experiment_name: numbers'; } >mine/numbers.yaml
    cases 0 <<'CASES'
predict numbers rows.csv --config-dir mine|results/table
generate words --config-dir mine|results/text
data inspect --config-dir mine --config-name words|
data prepare --config-dir mine --config-name words -o shards|shards
tokenizer train --config-dir mine --config-name words|wrote
CASES
    cases 2 <<'CASES'
data inspect text.yaml --config-name words|leaves no place for an experiment
data keys --config-name words|would do nothing
tokenizer encode results/text --config-name words|would do nothing
CASES
}

@test "a run and an experiment are told apart" {
    given_runs
    cases 2 <<'CASES'
train results/table|kiln train --resume=results/table
train latest|latest names a run
train results/table/checkpoints/last.ckpt|load_checkpoint_path=results/table/checkpoints/last.ckpt
check results/table|results/table/config.yaml
data inspect latest|latest names a run
data inspect results/table|results/table/config.yaml
tokenizer train results/text|names a run
CASES
    succeeds check results/table/config.yaml
    cases 3 <<'CASES'
eval classification/fashion_cnn|kiln train classification/fashion_cnn
predict classification/fashion_cnn rows.csv|has no run yet
generate gan/fashion_dcgan|has no run yet
report classification/fashion_cnn|has no run yet
checkpoint inspect classification/fashion_cnn|has no run yet
tokenizer encode nanochat/sft|has no run yet
CASES
}

@test "what would do nothing is refused" {
    given_runs
    cases 2 <<'CASES'
eval results/table use_ema=true|the run has no average
predict results/table rows.csv use_ema=true|the run has no average
generate results/gan use_ema=true|the run has no average
eval results/table seed=1|measures nothing at random
eval results/table lr=1|dtype, chat_format, seed, model, use_ema
generate results/text generation.temperature=0 generation.top_k=3|top_k would do nothing
generate results/text generation.temperature=0 seed=4|seed would do nothing
eval results/text --questions rows.csv generation.top_p=0.5|top_p would do nothing
tokenizer train text.yaml lr=1|it reads tokenizer, dataset
data inspect rows.csv lr=1|lr would do nothing
data prepare text.yaml lr=1|lr would do nothing
checkpoint inspect results/table --skip-code|--skip-code would do nothing
checkpoint edit results/table --skip-code -o new.ckpt|--skip-code would do nothing
CASES
    cases 3 <<<'runs results_dir=nope|there is no folder nope'
}

@test "a seed gives eval other noise and other episodes" {
    given_runs
    for name in gan policy; do
        first=$(kiln eval results/$name seed=1 --json)
        second=$(kiln eval results/$name seed=2 --json)
        [[ $first != "$second" && $first == "$(kiln eval results/$name seed=1 --json)" ]]
    done
}

@test "an error says where, and what to do" {
    given_runs
    mkdir empty
    printf '1 2\n3 four\n' >ids.txt
    succeeds export safetensors results/table
    cases 2 <<'CASES'
export|export needs one of onnx
export onnx|export onnx needs its RUN
export results/table -o m.onnx|as in `kiln export onnx results/table`
export onx results/table|did you mean onnx?
data table.yaml|as in `kiln data inspect table.yaml`
checkpoint latest|checkpoint needs one of inspect
tokenizer encod results/text|did you mean encode?
completion tcsh|needs one of bash
check table.yaml dataset.path=My Own Photos lr=1|quote them: 'dataset.path=My Own Photos'
check table.yaml lr=1 text.yaml|usage: kiln check
generate results/text --prompt Who are you|quote them: 'Who are you'
generate results/text -n 2 Who are you|--prompt 'Who are you'
generate results/text text.txt|--prompts=text.txt
help autoregressive/finetune_lor|did you mean autoregressive/finetune_lora?
predict latest|needs its INPUT
eval results/table rows.csv|dataset.path=rows.csv
check table.yaml --lr-range 1e-5:1|--lr-range=1e-5:1
check --lr-range 1e-5:1|--lr-range=1e-5:1
eval results/table --questions text.txt|the task of results/table is classification
export onnx results/table --checkpoint results/text|does not fit the run results/text
predict results/table rows.csv -o rows|.tsv, .xlsx
CASES
    cases 3 <<'CASES'
tokenizer decode results/text ids.txt|ids.txt, line 2: "four" is no token id
predict results/table empty/|empty/*.csv
predict results/gan rows.csv|kiln generate results/gan
predict results/text text.txt|kiln generate results/text --prompts text.txt
eval model.safetensors|load_checkpoint_path=model.safetensors
CASES
}

@test "messages name a file once, and a rate only if it moves" {
    given_runs
    exits 1 train table.yaml lr=1e38 max_steps=9 batch_size=4 threads=1
    [[ $stderr =~ "the samples are rows.csv:"[0-9]+(, [0-9]+){3}$'\n' ]]
    succeeds train --resume=results/table max_steps=3
    says "spans 3 steps, not 2"
    never_says "learning rate"
    succeeds check table.yaml
    [[ $output == *"saving buffer"* ]]
}

@test "JSON calls one thing by one name" {
    given_runs
    local arguments filter
    while IFS='|' read -r arguments filter; do
        read -ra arguments <<<"$arguments"
        succeeds "${arguments[@]}" --json </dev/null
        holds "$filter"
    done <<CASES
runs results/table|.[0] | .final.step == 2 and .best == $(jq -c .best results/table/summary.json)
runs results/gan|.[0] | has("best") and .best == null
help autoregressive/finetune_lora|.[0].config.lora and (.[0].file | endswith("finetune_lora.yaml"))
doctor|.kiln_version and .memory_bytes > 0
list loss|all(keys == ["help", "name"])
check table.yaml ema_decay=0.5|.memory.ema > 0
data inspect table.yaml|.samples == {train: 36, val: 4, test: 0} and [.classes[].class] == ["k0", "k1"]
data inspect gan.yaml|.samples == {train: 50, val: 13, test: 0} and (has("classes") | not)
data inspect text.yaml|.samples.train > 0 and .vocab_size > 256
data inspect rl/ppo_cartpole|(.samples | keys) == ["test", "train", "val"] and .spaces[0].shape == [4]
CASES
}

@test "a run or sweep from a newer kiln is listed as such, and left as it is" {
    given_runs
    succeeds train table.yaml -m lr=1,2 max_steps=1 threads=1 run_dir=sweep
    cp -a sweep jobs
    sed -i 's/"format_version": 1/"format_version": 2/' {results/table,sweep,jobs/1}/summary.json
    before=$(cksum {results/table,sweep}/*.*)
    cases 3 <<'CASES'
train --resume=results/table max_steps=4|results/table is from a newer kiln
train --resume=results/table/checkpoints/last.ckpt max_steps=4|format version 2
train --resume=sweep|sweep is from a newer kiln
report results/table|from a newer kiln
report sweep|from a newer kiln
report jobs|jobs/1 is from a newer kiln
sync results/table|from a newer kiln
sync jobs|jobs/1 is from a newer kiln
CASES
    [[ $(cksum {results/table,sweep}/*.*) == "$before" ]]
    succeeds runs results sweep --status newer --json
    holds '(map(.run) | sort) == ["results/table", "sweep"] and all(.error | contains("format version 2"))'
}
