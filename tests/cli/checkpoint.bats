#!/usr/bin/env bats
# kiln checkpoint on kiln's own files. tests/peers checks the numbers, and PyTorch's files.
# shellcheck disable=SC2154 # common.bash sets variables
load common

# names FILE ENTRY: its tensors' names, sorted.
names() {
    kiln checkpoint inspect "$1" --entry "$2" --json | jq -r '[.tensors[].name] | sort | join(" ")'
}

@test "renames and drops carry the average and the optimizer along, and end resuming" {
    experiment regression identity
    succeeds train regression.yaml ema_decay=0.9 run_dir=a
    succeeds checkpoint edit a --drop '*.bias' --rename 0=stem --rename '*.weight=*.w' -o b.ckpt
    says "a is a/checkpoints/best.ckpt" "drop *.bias: 2 tensors" "cannot be resumed"
    [[ $(names b.ckpt model) == "4.w stem.w" && $(names b.ckpt ema) == "4.w stem.w" ]]
    [[ $(names b.ckpt optimizer) == "4.w.exp_avg 4.w.exp_avg_sq stem.w.exp_avg stem.w.exp_avg_sq step" ]]
    succeeds checkpoint inspect b.ckpt --json
    holds '(.resumable | not) and (.edits | length) == 3'
    exits 3 train --resume=b.ckpt
    says "no longer those of the model" "load_checkpoint_path=b.ckpt"
}

@test "a stripped checkpoint evaluates as before, and a further model's optimizer follows that" {
    experiment gan identity
    succeeds train gan.yaml max_steps=2 run_dir=a
    succeeds checkpoint edit a --entry discriminator --extract 0.bias -o b.ckpt
    [[ $(names b.ckpt discriminator_optimizer) == "0.bias.exp_avg 0.bias.exp_avg_sq step" ]]
    [[ $(names b.ckpt optimizer) == "$(names a/checkpoints/last.ckpt optimizer)" ]]
    succeeds checkpoint edit a --strip-optimizer -o b.ckpt
    says "strip " "optimizer's state was stripped"
    [[ $(unzip -Z1 b.ckpt '*.safetensors' | xargs) == "model.safetensors discriminator.safetensors" ]]
    succeeds generate a -o a.npy
    succeeds generate b.ckpt -o b.npy
    cmp a.npy b.npy
    exits 3 train --resume=b.ckpt
}

@test "a graft brings its own average, loses its moments, and resumes with a warning" {
    experiment regression
    succeeds train regression.yaml ema_decay=0.9 run_dir=a
    succeeds train regression.yaml ema_decay=0.9 seed=5 run_dir=b
    succeeds checkpoint edit a --graft 0 --from b -o c.ckpt
    succeeds checkpoint inspect b c.ckpt --entry ema --json
    holds '[.tensors[] | select(.status == "same" and (.name | test("batches") | not)).name] == ["0.weight", "0.bias"]'
    [[ $(names c.ckpt optimizer) == "1.bias.exp_avg "* ]]
    succeeds train --resume=c.ckpt num_epochs=3
    says "was edited" "graft 0 from b/checkpoints"
    exits 2 checkpoint edit a --graft 4=0 --from b -o c.ckpt
    says "0.weight is [12, " "--drop it as well"
}

@test "the last checkpoints of a run are averaged into one that evaluates" {
    experiment regression
    succeeds train regression.yaml callbacks.checkpoint.{every_steps=2,keep=4} results_dir=runs
    succeeds checkpoint average latest results_dir=runs --last 3 --cast bfloat16 -o mean.ckpt
    says "step-10.ckpt, 0.3333 of" "step-14.ckpt"
    succeeds eval mean.ckpt
    succeeds checkpoint inspect mean.ckpt --only '1.num_*' --only 0.bias --json
    holds '[.tensors[].dtype] == ["bfloat16", "float32"] and .tensors[1].max == 14'
    exits 3 train --resume=mean.ckpt
    says "it is an average"
    exits 3 checkpoint average latest results_dir=runs --last 9 -o mean.ckpt
}

@test "an average says that it leaves out an ema, whichever file lacks it" {
    experiment regression
    succeeds train regression.yaml max_steps=1 run_dir=a ema_decay=0.9
    succeeds train regression.yaml max_steps=1 run_dir=b
    succeeds checkpoint average a b -o mean.ckpt
    says "the entry ema is left out, since b/"
    succeeds checkpoint average b a -o mean.ckpt
    says "the entry ema is left out, since b/"
    succeeds checkpoint average a a -o mean.ckpt
    never_says "left out"
}

@test "a safetensors file of kiln's brings its normalisation and its classes, as the run does" {
    "$MAKE_DATA" vectors a.npz count=16 classes=2
    echo '{task: classification, dataset: {arrays: {train: a.npz, class_names: [a, b]}},
           model: linear, max_steps: 1}' >net.yaml
    succeeds train net.yaml run_dir=first dataset.{scale=2,mean=3,std=4}
    succeeds train net.yaml run_dir=turned dataset.{scale=2,mean=3,std=4} 'dataset.class_names=[b,a]'
    succeeds export safetensors first -o exported.safetensors
    succeeds checkpoint average first first -o mean.safetensors
    local source
    for source in first exported.safetensors mean.safetensors; do
        rm -rf next
        succeeds train net.yaml run_dir=next load_checkpoint_path=$source
        never_says warning
        same_entries first next assets/signature.json
        succeeds train net.yaml load_checkpoint_path=$source 'dataset.class_names=[b,a]'
        says '"b" is class 0 here, but class 1 in'
        succeeds train net.yaml load_checkpoint_path=$source 'dataset.class_names=[c,d]'
        never_says warning
        succeeds checkpoint average $source first -o both.safetensors
        never_says warning
        succeeds checkpoint average $source turned -o both.safetensors
        says "has other classes"
    done
    succeeds export onnx first --checkpoint mean.safetensors
    exits 2 export onnx turned --checkpoint mean.safetensors
    says "differ in the labels"
}

@test "a safetensors file of kiln's brings its tokenizer" {
    seq 400 >a.txt
    seq 400 | tr 0-4 a-e >b.txt
    echo '{task: language_model, dataset: {text: {path: a.txt, max_length: 8}}, tokenizer: characters,
           model: {gpt2: {n_layer: 1, n_head: 1, n_embd: 4}}, max_steps: 1}' >net.yaml
    succeeds train net.yaml run_dir=first
    succeeds checkpoint edit first -o w.safetensors
    succeeds train net.yaml run_dir=next load_checkpoint_path=w.safetensors tokenizer=null
    same_entries first next assets/tokenizer.json
    succeeds export safetensors next --checkpoint w.safetensors
    exits 2 train net.yaml load_checkpoint_path=w.safetensors dataset.path=b.txt
    says "numbers its tokens otherwise"
}

@test "checkpoint refuses what would lose a file or do nothing" {
    experiment regression
    succeeds train regression.yaml run_dir=a
    succeeds checkpoint edit a -o all.safetensors
    succeeds checkpoint edit a --drop 4 -o some.safetensors
    local words arguments
    while IFS='|' read -r arguments words; do
        read -ra arguments <<<"$arguments"
        exits 2 checkpoint "${arguments[@]}"
        says "$words"
    done <<'CASES'
edit all.safetensors -o ./all.safetensors|which is an input
edit a -o a/checkpoints/new.ckpt|a run's own files
edit a -o new.pt|does not end in
edit all.safetensors -o new.ckpt|has no kiln config
edit a|name it with -o
edit a --drop 0.wieght -o new.ckpt|did you mean 0.weight
edit a --extract running_var -o new.ckpt|did you mean '*.running_var'
edit a --drop * -o new.ckpt|no tensor would be left
edit a --rename 0=4 -o new.ckpt|would name both 0.weight and 4.weight
edit a --rename 0=*.x -o new.ckpt|more stars
edit a --cast bf16 -o new.ckpt|bfloat16
edit a --entry optimizer -o new.ckpt|is no model
edit a --graft 0 -o new.ckpt|go together
inspect a --entry optimiser|did you mean optimizer
inspect a --drop 0|is for checkpoint edit
average a some.safetensors -o new.safetensors|the second lacks 4.weight
average a a --weights 1,0 -o new.ckpt|2 positive numbers
CASES
    flip_bit a/checkpoints/last.ckpt
    exits 3 checkpoint edit a/checkpoints/last.ckpt -o new.ckpt
    [[ ! -e new.ckpt && ! -e new.safetensors ]]
    no_partial_files
}
