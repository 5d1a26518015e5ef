#!/usr/bin/env bats
# How plugins are found, compiled, kept with a run, and trusted.
# shellcheck disable=SC2016,SC2154 # common.bash sets the variables
load common
load plugins

# Makes charbonnier.c leave the file `ran` as soon as it is loaded.
with_telltale() {
    with_charbonnier
    echo '#include <stdio.h>
__attribute__((constructor)) static void tell(void) { fclose(fopen("ran", "w")); }' >>charbonnier.c
}

by_another() {
    XDG_STATE_HOME=$PWD/theirs "$KILN" train "$@" >/dev/null 2>&1 || (($? == 75))
    rm -f ran
}

distrusted() {
    KILN_DATA=$PWD/cold exits 2 "$@"
    says "not started by you" --trust
    [[ ! -e ran && ! -e cold ]]
}

# allowed ARGUMENT...: it succeeds, and loads the plugin.
allowed() {
    succeeds "$@"
    rm ran
}

@test "a path is found beside the file that names it, beside the experiment, and from here" {
    with_charbonnier
    mkdir sub
    sed -i "s|regression\(-val\)\?.npz|$PWD/&|g" regression.yaml
    mv charbonnier.c regression.yaml sub
    succeeds check sub/regression.yaml
    succeeds check sub/regression.yaml plugins=charbonnier.c
    never_says compiling
    succeeds check sub/regression.yaml 'plugins=[sub/charbonnier.c,charbonnier.c]'
    succeeds check --config-dir sub --config-name regression
    echo 'defaults: [sub/regression@_global_]' >outer.yaml
    succeeds check outer.yaml
    mv sub/charbonnier.c .
    succeeds check sub/regression.yaml
    exits 2 check sub/regression.yaml plugins=charbonier.c
    says "there is no file $PWD/charbonier.c or $PWD/sub/charbonier.c" "did you mean charbonnier.c?"
}

@test "a faulty plugin is refused at the config's line" {
    with_charbonnier
    mv charbonnier.c good.c
    while IFS='|' read -r edit words; do
        sed "$edit" good.c >charbonnier.c
        exits 2 check regression.yaml
        says "regression.yaml:8: the plugin charbonnier.c: " "$words"
    done <<'CASES'
s/kiln_sqrt/kiln_sqrrt/|charbonnier.c:15:12: error:
s/^KILN_PLUGIN(plugin)/void other(KilnPlugin *plugin)/|it has no entry point
s/^KILN_PLUGIN/#undef KILN_API_VERSION\n#define KILN_API_VERSION 2\n&/|for version 2 of kiln.h
s/kiln_add_loss.*/void absent(void); absent(); &/|undefined symbol: absent
CASES
    CC=no-cc exits 2 check regression.yaml
    says "regression.yaml:8: the plugin charbonnier.c: there is no C compiler no-cc"
    exits 2 check regression.yaml plugins=regression.npz
    says "neither a shared library nor a .c file"
    exits 2 check regression.yaml 'plugins=[{a:1}]'
    says "expected a file's path"
}

@test "a plugin takes a built-in name where the config says it, and not where kiln does" {
    with_charbonnier
    sed 's/"charbonnier"/"mse"/' charbonnier.c >mse.c
    local train=(train regression.yaml max_steps=2 optimizer=sgd)
    succeeds "${train[@]}" loss.eps=0.5 run_dir=want
    succeeds "${train[@]}" plugins=mse.c loss=mse loss.eps=0.5 run_dir=got
    says "the loss mse is a plugin's"
    same_entries want got model.safetensors
    succeeds eval got --json
    holds ".[\"val/loss\"] == $(jq '.final["val/loss"]' want/summary.json)"
    succeeds "${train[@]}" plugins=[] loss=null run_dir=plain
    succeeds "${train[@]}" plugins=mse.c loss=null run_dir=usual
    same_entries plain usual model.safetensors
    sed 's/kiln_sqrt/kiln_abs/' mse.c >second.c
    exits 2 check regression.yaml 'plugins=[mse.c,second.c]'
    says "the loss mse, but a plugin's has that name already"
}

@test "a model keeps its plugin's layer of a built-in name, but a few names are kiln's alone" {
    example snake.c
    sed 's/COMPONENT("snake"/COMPONENT("gelu"/' snake.c >gelu.c
    experiment regression gelu
    succeeds train regression.yaml plugins=gelu.c max_steps=1 run_dir=run
    succeeds train regression.yaml model=null load_checkpoint_path=run max_steps=1 run_dir=more
    says "the layer gelu is a plugin's"
    [[ -f $(echo more/plugins/*/gelu.c) ]]
    sed -i 's/"gelu"/"sequential"/' gelu.c
    exits 2 check regression.yaml plugins=gelu.c
    says "the layer sequential, but kiln itself relies on the built-in one"
}

@test "a run resumes exactly from elsewhere, though its plugin is edited or gone" {
    with_charbonnier
    mkdir src
    echo '#define ROOT kiln_sqrt' >root.h
    { echo '#include "../root.h"' && sed 's/kiln_sqrt/ROOT/' charbonnier.c; } >src/loss.c
    sed -i "s|regression\(-val\)\?.npz|$PWD/&|g; s|charbonnier.c|src/loss.c|" regression.yaml
    succeeds train regression.yaml run_dir=whole 'callbacks.checkpoint={every_steps:5,keep:9}'
    exits 75 train regression.yaml -m seed=0,1 max_wall_time_sec=1e-9 run_dir=sweep
    rm -r sweep/0/checkpoints/*
    cmp root.h whole/plugins/*/root.h
    echo '#define ROOT kiln_exp' >root.h
    mkdir elsewhere
    cd elsewhere
    local resume=(train --resume=../whole/checkpoints/step-5.ckpt)
    succeeds "${resume[@]}" run_dir=edited
    says "loss.c has been edited since"
    never_says "cannot be compared"
    same_run ../whole edited
    succeeds "${resume[@]}" run_dir=changed plugins=../src/loss.c
    says "changed plugins.0.sha256"
    never_says "has been edited since"
    run -1 same_entries ../whole changed model.safetensors
    succeeds eval changed
    rm -r ../src ../root.h
    succeeds "${resume[@]}" run_dir=gone
    same_run ../whole gone
    succeeds train --resume=../sweep max_wall_time_sec=null
    same_entries ../whole ../sweep/0 model.safetensors
    succeeds train gone/config.yaml run_dir=again
    same_entries ../whole again model.safetensors
    rm -r gone/plugins
    exits 2 check gone/config.yaml
    says "it is gone, and no run has a copy"
}

@test "an edited loss that a resume takes up starts the ranking afresh" {
    with_charbonnier
    example snake.c
    succeeds train regression.yaml max_steps=1 run_dir=run
    succeeds train --resume=run 'plugins=[snake.c,charbonnier.c]' max_steps=2
    [[ ! -e run/checkpoints/former-best.ckpt ]]
    cp run/checkpoints/best.ckpt first.ckpt
    sed -i 's/return \(kiln_sqrt.*\);/return kiln_add_scalar(\1, 100);/' charbonnier.c
    succeeds train --resume=run 'plugins=[charbonnier.c]' max_steps=4
    cmp first.ckpt run/checkpoints/former-best.ckpt
    holds '.best.step == 4 and .best.value > 100' run/summary.json
}

@test "a number in a tensor's place is refused, and a crash names the plugins" {
    with_charbonnier
    local number
    for number in 0 1 0.5; do
        sed "s/return kiln_sqrt.*;/return kiln_maximum(pred, $number);/" charbonnier.c >hinge.c
        exits 2 check regression.yaml plugins=hinge.c
        says "does not compile" hinge.c: kiln_scalar
    done
    sed 's/return kiln_sqrt.*;/KilnTensor volatile none = 0; return kiln_abs(none);/' charbonnier.c >null.c
    ulimit -c 0
    run "$KILN" check regression.yaml plugins=null.c
    [[ $status != 0 && ($output == *"kiln crashed"*"the plugin null.c"* || $output == *"runtime error"*) ]]
}

@test "a shared library needs no compiler, and a sweep may compare two of one name" {
    with_charbonnier
    build charbonnier.c first.so
    sed 's/kiln_sqrt/kiln_abs/' charbonnier.c >second.c
    build second.c second.so
    export CC=no-cc
    succeeds train regression.yaml -m plugins=first.so,second.so max_steps=2 run_dir=sweep
    run -1 same_entries sweep/0 sweep/1 model.safetensors
    rm ./*.so
    succeeds eval sweep/1 --json
    holds ".[\"val/loss\"] == $(jq '.final["val/loss"]' sweep/1/summary.json)"
}

@test "a shared library may be written in C++, where members' types are checked too" {
    command -v c++ >/dev/null || skip "there is no c++"
    experiment regression
    kiln header >kiln.h
    local compile=(c++ -std=c++20 -Wall -Wpedantic -Werror -shared -fPIC -fvisibility=hidden -I. -o scaled.so)
    "${compile[@]}" "$FIXTURES/scaled.cpp"
    local train=(train regression.yaml plugins=scaled.so max_steps=2 optimizer=sgd)
    succeeds "${train[@]}" loss=scaled run_dir=got
    says "plain 2 5"
    succeeds "${train[@]}" loss=mse run_dir=want
    near <(weights got) <(weights want)
    exits 2 "${train[@]}" loss=scaled loss.scale=9
    says "> 0 and < 9"
    sed 's/double scale/int scale/' "$FIXTURES/scaled.cpp" >wrong.cpp
    run -1 "${compile[@]}" wrong.cpp
    [[ $output == *"takes no member of this type"* ]]
}

@test "no command loads the plugin of another's run unasked" {
    with_telltale
    allowed train regression.yaml max_steps=1 run_dir=own
    by_another regression.yaml max_steps=2 run_dir=run
    local ckpt=run/checkpoints/last.ckpt
    distrusted eval run
    distrusted predict "$ckpt" regression.npz
    distrusted generate run
    distrusted export onnx run
    distrusted train --resume=run max_steps=4
    distrusted train --resume="$ckpt" max_steps=4 run_dir=copy
    distrusted train run/config.yaml run_dir=copy
    distrusted check run/config.yaml
    distrusted data inspect run/config.yaml
    succeeds config run --json
    holds '.plugins[0].sha256 == "'"$(sha256sum <charbonnier.c | cut -c -64)"'"'
    succeeds config "$ckpt" --diff run
    succeeds __complete bash 'kiln eval run loss.' ''
    succeeds __complete bash 'kiln train regression.yaml loss.' ''
    succeeds train regression.yaml plugins=[] loss=mse model=null load_checkpoint_path=run max_steps=1
    [[ ! -e ran ]]

    allowed predict run regression.npz --trust
    allowed export onnx run --trust
    allowed eval run 'plugins=[charbonnier.c]'
    allowed config own loss.eps=1
    distrusted eval run
    allowed train regression.yaml run_dir=run --resume max_steps=4
    allowed eval run
}

@test "naming an experiment vouches only for the code that it names now" {
    with_telltale
    by_another regression.yaml max_steps=2
    allowed eval regression.yaml
    cp "$EXAMPLES/charbonnier.c" .
    distrusted eval regression.yaml
    distrusted train regression.yaml --resume max_steps=4
    succeeds eval latest plugins=charbonnier.c
    [[ ! -e ran ]]
}

@test "what another's run says of its experiment, config folders and overrides loads nothing" {
    with_telltale
    mkdir -p theirs/configs/scheduler
    printf '# @package _global_\nplugins: [%s]\n' "$PWD/charbonnier.c" >theirs/configs/scheduler/odd.yaml
    local plain=(regression.yaml --config-dir theirs/configs)
    cp regression.yaml telltale.yaml
    sed -i '/^plugins/d; /^loss/d' regression.yaml
    by_another "${plain[@]}" max_steps=2 run_dir=run
    by_another "${plain[@]}" -m seed=0,1 max_wall_time_sec=1e-9 run_dir=sweep
    cp telltale.yaml regression.yaml
    succeeds train --resume=run max_steps=3
    distrusted train --resume=run max_steps=4 scheduler=odd
    cp -r sweep typed
    jq '.recipe.later_overrides = ["plugins=[charbonnier.c]"]' sweep/summary.json >typed/summary.json
    distrusted train --resume=typed
    rm -r sweep/1
    distrusted train --resume=sweep
}

@test "another's sweep, and a layer of their model, need trust too" {
    with_telltale
    by_another regression.yaml -m seed=0,1 max_wall_time_sec=1e-9 run_dir=sweep
    distrusted train --resume=sweep max_wall_time_sec=null
    allowed train --resume=sweep max_wall_time_sec=null --trust

    experiment regression '{show: {command: ran}}'
    local odd=plugins=$FIXTURES/odd.c
    by_another regression.yaml "$odd" max_steps=1 run_dir=run
    local start=(train regression.yaml model=null load_checkpoint_path=run max_steps=1)
    distrusted "${start[@]}"
    exits 2 "${start[@]}" "$odd"
    says 'model.layers.1.command="ran"'
    exits 2 export onnx run "$odd"
    says 'model.layers.1.command="ran"'
    succeeds export onnx run "$odd" model.layers.1.command=null
    [[ ! -e ran ]]
    allowed "${start[@]}" --trust
    allowed train regression.yaml "$odd" run_dir=run --resume max_steps=2
}
