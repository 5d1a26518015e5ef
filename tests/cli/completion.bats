#!/usr/bin/env bats
# Completion: what kiln offers, and what real shells make of it.
# shellcheck disable=SC2016,SC2154 # nothing here is to be expanded, and common.bash sets variables
load common

project() {
    mkdir -p experiments configs/size/depth other/experiment other/extra results/old/1/checkpoints
    echo 'optimizer: sgd' >experiments/mine.yaml
    printf 'model: {sequential: {layers: [relu, {dropout: {p: 0.1}}]}}\nwidth: 3\n' >net.yaml
    echo 'optimizer: {_target_: rmsprop}' >results/old/1/config.yaml
    echo 'defaults: [{extra: one}]' >other/main.yaml
    echo 'a: [' >broken.yaml
    touch configs/size/{small,large,depth/deep}.yaml other/{experiment/far,extra/one}.yaml \
        results/old/1/{summary.json,checkpoints/last.ckpt} data.npz
}

# offers: reads lines of TYPED|CANDIDATES, with the candidates sorted.
offers() {
    local typed expected found
    while IFS='|' read -r typed expected; do
        succeeds __complete fish "kiln $typed"
        found=$(cut -f 1 <<<"$output" | LC_ALL=C sort | paste -s -d ' ')
        [[ $found == "$expected" && -z $stderr ]] || complain "$typed: $found $stderr" || return
    done
}

@test "completion offers commands, options and their values" {
    project
    offers <<'CASES'
c|check checkpoint completion config
checkpoint |average edit inspect
checkpoint average a.ckpt la|latest
checkpoint edit latest --cast b|bfloat16
--v|--version
nonsense |
train --c|--config-dir --config-name
train -m|-m
train --jobs |
train --config-dir o|other/
train --config-dir=other --config-name ma|main
train --resume=|--resume=auto --resume=configs/ --resume=experiments/ --resume=latest --resume=old --resume=other/ --resume=results/
config --format |json yaml
config mine --explain optimizer.n|optimizer.nesterov
config mine --diff la|latest
eval latest --split t|test train
export |huggingface onnx safetensors
export onnx latest -o d|data.npz
completion |bash fish zsh
doctor |
list lo|logger loss loss_weighting
help resnet1|resnet101 resnet152 resnet18
help scheduler c|constant cosine_annealing
help profiler t|trace
train mine 2> d|data.npz
train >log mi|mine
CASES
}

@test "completion offers experiments and runs" {
    project
    offers <<'CASES'
train b|broken.yaml
train m|mine
train c|classification/cifar10 classification/fashion_cnn classification/finetune_resnet18 classification/imagenet configs/
train experiments/|experiments/mine.yaml
train experiment=mine,classification/fa|experiment=mine,classification/fashion_cnn
check --config-dir other fa|far
eval o|old other/
eval results/old/1/checkpoints/|results/old/1/checkpoints/last.ckpt
export onnx l|latest
predict latest d|data.npz
predict latest data.npz use|use_ema=
CASES
}

@test "completion offers the keys of the config that the line composes to" {
    project
    offers <<'CASES'
train mine optimizer.|optimizer._target_= optimizer.dampening= optimizer.lr= optimizer.maximize= optimizer.momentum= optimizer.nesterov= optimizer.weight_decay=
train mine optimizer=adam optimizer.b|optimizer.betas=
train net.yaml optimizer.b|optimizer.betas=
train mine lr=1,2 bad=[ nothing=1 optimizer.n|optimizer.nesterov=
train mine sched|scheduler. scheduler=
train net.yaml model.layers.|model.layers.0. model.layers.0= model.layers.1. model.layers.1=
train net.yaml model.layers.1.p|model.layers.1.p=
train net.yaml wi|width= winograd=
train mine callbacks.e|callbacks.early_stopping. callbacks.early_stopping=
train mine callbacks.early_stopping.p|callbacks.early_stopping.patience=
train mine +optimizer.m|+optimizer.maximize= +optimizer.momentum=
train net.yaml +wi|
train net.yaml ++wid|++width=
train net.yaml ~wid|~width
train mine ~optimizer.|~optimizer._target_
train mine +si|+size=
train mine size/|size/depth=
train --config-dir other --config-name main ext|extra=
train --resume optimizer.c|optimizer.centered=
train --resume=results/old/1/checkpoints/last.ckpt optimizer.c|optimizer.centered=
train batch_s|batch_size=
train broken.yaml batch_s|batch_size=
train missing batch_s|batch_size=
train mine --config-dir missing batch_s|batch_size=
train mine no.such.|
CASES
}

@test "completion offers the values of an override" {
    project
    offers <<'CASES'
train mine optimizer=|optimizer=adam optimizer=adamw optimizer=muon optimizer=rmsprop optimizer=sgd
train mine -m optimizer=adam,ad|optimizer=adam,adamw
train mine 'optimizer=choice(s|optimizer=choice(sgd
train mine +size@model=|+size@model=large +size@model=small
train mine size/depth=|size/depth=deep
train mine model=resnet5|model=resnet50
train mine profiler=d|profiler=default
train mine profiler.tables=[layers,|profiler.tables=[layers,instructions profiler.tables=[layers,kernels
train mine recompute=|recompute=auto recompute=false recompute=true
train mine scheduler=step scheduler.interval=|scheduler.interval=epoch scheduler.interval=step
train mine optimizer._target_=r|optimizer._target_=rmsprop
train net.yaml model.layers.0=ge|model.layers.0=gelu
train mine dataset=arrays dataset.train=d|dataset.train=data.npz
train mine run_dir=o|run_dir=other/
train mine batch_size=|
train mine =|
CASES
}

@test "completion leaves out a name that would be read as two" {
    touch $'x\nb.yaml' $'x\tc.yaml' x.yaml
    offers <<<'train x|x.yaml'
}

# presses_tab SHELL: what a Tab and then an X make of each line.
presses_tab() {
    project
    mkdir bin 'my data'
    ln -s "$KILN" bin/kiln
    touch 'odd $(touch ran) `touch ran`;*.yaml' "it's.yaml" 'at:noon.yaml' 'my data/é.npz'
    cat >cases <<'CASES'
tra|<train><X>
train seg|<train><segmentation/camvid_unet><X>
train mine --resume=la|<train><mine><--resume=latest><X>
train mine batch_s|<train><mine><batch_size=X>
train mine optimizer=rm|<train><mine><optimizer=rmsprop><X>
train mine optimizer=sgd,rm|<train><mine><optimizer=sgd,rmsprop><X>
train mine optimizer=rmsprop optimizer.ce|<train><mine><optimizer=rmsprop><optimizer.centered=X>
train mine 'optimizer=rm|<train><mine><optimizer=rmsprop><X>
train mine +size@model=sm|<train><mine><+size@model=small><X>
train net.yaml \~wid|<train><net.yaml><~width><X>
train mine run_dir=my|<train><mine><run_dir=my data/X>
predict latest my\ data/|<predict><latest><my data/é.npz><X>
train at:n|<train><at:noon.yaml><X>
train od|<train><odd $(touch ran) `touch ran`;*.yaml><X>
train "od|<train><odd $(touch ran) `touch ran`;*.yaml><X>
train 'it|<train><it's.yaml><X>
train nothing|<train><nothingX>
CASES
    echo "train ~/ne|<train><$PWD/net.yaml><X>" >>cases
    cut -d '|' -f 1 cases | PATH=$PWD/bin:$PATH LC_ALL=C.UTF-8 timeout 120 \
        zsh -f "$BATS_TEST_DIRNAME/../tools/press_tab.zsh" "$1" >found
    cut -d '|' -f 2 cases | diff - found
    [[ ! -e ran ]]
}

@test "completion works in bash" {
    presses_tab bash
}

@test "completion works in zsh" {
    presses_tab zsh
}

@test "completion works in fish" {
    presses_tab fish
}
