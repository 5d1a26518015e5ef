#!/usr/bin/env bats
# What kiln export takes, and what it refuses. tests/peers/test_export.py checks the files.
# shellcheck disable=SC2016,SC2154 # ${...} is for kiln, and common.bash sets the variables
load common

# Writes coder.yaml, and trains it into the folder `run`.
coder() {
    "$MAKE_DATA" images a.npz count=8
    cat >coder.yaml <<'YAML'
width: 4
task: autoencoder
dataset: {arrays: {train: a.npz}}
model: {vq_vae: {channels: ["${width}"], latent_channels: 2, num_codes: 5}}
max_steps: 1
threads: 1
YAML
    succeeds train coder.yaml run_dir=run "$@"
}

@test "every export is verified, and a file that differs is not kept" {
    coder model.norm=batch
    succeeds export onnx run
    says "verified with kiln's importer" "of the norm" "[1, 1, 8, 8] and [5, 1, 8, 8]"
    echo old >model.onnx
    exits 1 export onnx run export.tolerance=0 export.external_data=true export.fold_batch_norm=true
    says "model.onnx is not kept" export.tolerance
    [[ $(<model.onnx) == old && ! -e model.onnx.data ]]
    no_partial_files
    succeeds export onnx run memory_limit=1KB
    says "it is not verified" memory_limit
    succeeds export onnx run export.verify=false
    never_says verified
    KILN_ONNXRUNTIME=absent.so succeeds export onnx run
    says "KILN_ONNXRUNTIME names no library" "verified with kiln's importer"
    succeeds doctor --json
    holds '.libraries[] | select(.library == "ONNX Runtime") | .found == false'
}

@test "a config takes the weights of --checkpoint, and without any says that they are random" {
    coder width=6
    succeeds export safetensors run -o run.safetensors
    succeeds export onnx run export.metadata=false -o run.onnx
    succeeds export onnx coder.yaml width=6 export.metadata=false -o random.onnx
    says "the weights are random"
    run ! cmp -s run.onnx random.onnx
    succeeds export onnx coder.yaml width=6 export.metadata=false --checkpoint run.safetensors
    never_says random
    cmp run.onnx model.onnx

    rm a.npz
    echo '{_target_: vq_vae, channels: [6], latent_channels: 2, num_codes: 5}' >net.yaml
    echo 'metadata: false' >plain.yaml
    for config in 'coder.yaml width=6' net.yaml plain.yaml; do
        # shellcheck disable=SC2086 # there may be an override
        succeeds export onnx $config export.metadata=false --checkpoint run --output-dir a/b
        cmp run.onnx a/b/model.onnx
    done
    exits 2 export onnx coder.yaml --checkpoint run
    says "does not fit the model"
    exits 3 export onnx coder.yaml
    says a.npz
    succeeds export onnx coder.yaml dataset=null 'export.inputs=[{shape:[1,3,6,10]}]'
    exits 2 export onnx net.yaml
    says export.inputs
    exits 2 export onnx plain.yaml
    says "names no model" --checkpoint
    succeeds export onnx model/mlp 'export.inputs=[{shape:[1,5]}]' model.layers.5.out_features=2
}

@test "an experiment's run follows the export that its file has now" {
    coder run_dir=null
    echo 'export: {modules: [{name: "coder${width}", input_layer: encoder}]}' >>coder.yaml
    succeeds export onnx coder.yaml
    says "using the weights of results/coder/" "wrote coder4.onnx"

    coder run_dir=null export.opset_version=19 '+postprocessors.old=sigmoid'
    cp coder.yaml sound.yaml
    echo -e 'postprocessors: {fresh: sigmoid}\nexport: {postprocess: true}' >>coder.yaml
    succeeds export onnx coder.yaml
    grep -qa fresh model.onnx
    run ! grep -qa 'opset_version: 19\|old:' model.onnx
    cp sound.yaml coder.yaml
    succeeds export onnx coder.yaml
    run ! grep -qa 'opset_version: 19' model.onnx
    while IFS='|' read -r line message; do
        { cat sound.yaml && echo "$line"; } >coder.yaml
        exits 2 export onnx coder.yaml
        says "$message"
    done <<'CASES'
export: {opset_version: "${absent}"}|absent
export: {opset_version: [18|coder.yaml:
defaults: [{export: absent}]|absent
exprot: {opset_version: 18}|did you mean export?
CASES
}

@test "labels and normalisation go with the weights" {
    "$MAKE_DATA" images a.npz count=8
    echo '{task: autoencoder, dataset: {arrays: {train: a.npz, mean: 0.25, std: 1}}, max_steps: 1,
           model: {conv_autoencoder: {channels: [2], latent_channels: 1}}}' >net.yaml
    succeeds train net.yaml run_dir=first
    succeeds train net.yaml run_dir=second dataset.mean=0.75
    succeeds export onnx first --checkpoint second
    never_says "weights of first"
    grep -qa '"mean":.0.75' model.onnx
    succeeds export safetensors second
    for subject in first net.yaml; do
        exits 2 export onnx $subject --checkpoint model.safetensors
        says "differ in the normalisation"
    done
    succeeds export onnx second --checkpoint model.safetensors
    never_says "weights of second"
    exits 2 export onnx second --checkpoint model.safetensors use_ema=false
    says "would do nothing"
    bare=(net.yaml dataset=null 'export.inputs=[{shape:[1,1,8,8]}]' --checkpoint model.safetensors)
    succeeds export onnx "${bare[@]}" -o bare.onnx
    grep -qa '"mean":.0.75' bare.onnx
    exits 2 export onnx "${bare[@]}" export.preprocess=true
}

@test "no key of an export config is passed over" {
    coder
    succeeds export onnx run -o whole.onnx
    while IFS='|' read -r config weights message; do
        echo "{$config}" >wrong.yaml
        exits 2 export onnx wrong.yaml ${weights:+--checkpoint "$weights"}
        says wrong.yaml:1 "$message"
    done <<'CASES'
opset_verison: 18, metadata: false|run|did you mean opset_version?
opset: 18|run|did you mean opset_version?
exports: {opset_version: 18}|run|did you mean export?
opset_version: 18, use_ema: false|run|goes under `export:`
modules: [{name: a, source_onnx: whole.onnx}], fold_batch_norm: true||would do nothing
CASES
    exits 2 export onnx export/compcat --checkpoint run
    says "did you mean export/compact?"
    exits 2 export onnx model/mlpp
    says "did you mean model/mlp?"
    for command in 'export onnx' eval 'checkpoint inspect'; do
        # shellcheck disable=SC2086 # a command may be two words
        exits 3 $command whole.onnx
        says "is an ONNX model" "kiln predict" "model: {onnx: {path: whole.onnx}}"
    done
}

@test "an export leaves nothing stale, and nothing at all if it fails or is stopped" {
    coder width=32
    succeeds export onnx run export.external_data=true
    succeeds export onnx run
    [[ ! -e model.onnx.data ]]
    echo mine >notes
    exits 2 export onnx run -o notes
    [[ $(<notes) == mine ]]
    exits 2 export onnx run --output-dir a/b \
        'export.modules=[{name:a},{name:b,source_onnx:a.onnx,input_tensor:absent}]'
    [[ ! -e a ]]

    "$KILN" export onnx run --output-dir a/b "export.verify_batch_sizes=[$(seq -s, 3000 4000)]" \
        >trainer.out 2>trainer.err 3>&- &
    trainer=$!
    wait_until compgen -G 'a/b/.*kiln-partial'
    kill -TERM $trainer
    finish 143
    [[ ! -e a ]]
}

@test "a module's first input is what flows through the model, and not the model's own" {
    "$MAKE_DATA" images a.npz count=8
    echo '{task: diffusion, dataset: {arrays: {train: a.npz}}, model: {sequential: {layers: [
           conv2d: {out_channels: 3, kernel_size: 1}, add_condition: {width: 2},
           conv2d: {kernel_size: 1}]}}}' >net.yaml
    succeeds export onnx net.yaml 'export.modules=[{name:a,input_layer:1}]' export.external_data=true
    says "inputs of [1, 3, 8, 8]" "it has no side file"

    succeeds export onnx model/resnet18 export.verify=false \
        'export.modules=[{name:a,input_layer:fc,inputs:[{shape:[1,512]}]}]'
}

@test "a slice may be of an earlier module, and names the inputs that it needs besides" {
    coder
    cat >parts.yaml <<'YAML'
dynamic_axes: true
modules:
  - {name: whole, outputs: [{name: picture}]}
  - name: tail
    source_onnx: whole.onnx
    input_tensor: /quantizer/Transpose_2_output_0
    inputs: [{name: latents, dtype: float32}]
YAML
    succeeds export onnx parts.yaml --checkpoint run -o out/
    says "also needs the input input" "for its size alone" "input_layer: model.decoder" \
        "wrote out/tail.onnx" "differs from out/whole.onnx by"
    succeeds export onnx coder.yaml dataset=null 'export.inputs=[{shape:[1,3,16,16]}]' \
        'model.channels=[${width},8]' model.latent_channels=4 model.num_codes=16 export.dynamic_axes=true \
        'export.modules=[{name:a,input_layer:quantizer}]'
    says "the height axis is fixed at 4"
}

@test "a wrong module or option is named, with the nearest right one" {
    coder
    succeeds export onnx run -o whole.onnx
    head -c 300 whole.onnx >cut.onnx
    while IFS='|' read -r code options message; do
        read -ra options <<<"$options"
        exits "$code" export onnx run "${options[@]}"
        says "$message"
    done <<'CASES'
2|export.modules=[{name:a,input_layer:model.encodr}]|did you mean model.encoder?
2|export.modules=[{name:a,input_layer:decoder,output_layer:encoder}]|does not come after decoder
2|export.modules=[{name:a,input_layer:decoder,inputs:[{shape:[1,3,4,4]}]}]|the shape [1, 2, 4, 4]
2|export.modules=[{name:a,inputs:[{dtype:int64}]}]|it is float32
2|export.modules=[{name:a,outputs:[{name:x},{name:y}]}]|one too many
2|export.modules=[{name:a,onnx_filename:../a.onnx}]|--output-dir gives the folder
2|export.modules=[{name:a},{name:a}]|writes a.onnx too
2|export.modules=[{name:a},{name:b}] -o a.onnx|--output-dir
2|export.modules=[{name:a,input_tensor:x}]|with source_onnx
2|export.modules=[{name:a,source_onnx:whole.onnx,input_tensor:/quantizer/Gemm_output_0}]|layer quantizer is /quantizer/Transpose_2_output_0
2|export.modules=[{name:a,source_onnx:whole.onnx,input_tensor:pred,output_tensor:/encoder.head/Conv_output_0}]|is not computed from pred
2|export.modules=[{name:whole,source_onnx:whole.onnx}]|would overwrite
2|export.modules=[{name:a,source_onnx:whole.onnx}] export.opset_version=18|would do nothing
3|export.modules=[{name:a,source_onnx:cut.onnx}]|cut.onnx
2|export.modules=[{name:a,input_layer:quantizer}] export.preprocess=true|would do nothing
2|export.postprocess=true export.preprocess=true|would do nothing
3|export.modules=[{name:a},{name:b,source_onnx:absent.onnx}]|source_onnx: there is no file absent.onnx
2|export.modules=[{name:a,source_onnx:whole.onnx},{name:whole}]|a later module writes whole.onnx
2|export.modules=[{name:a,before_layer:model}]|would be empty
2|export.modules=[{name:a,input_layer:encoder.0}]|input_layer: encoder.0.conv and before_layer: encoder.head
2|export.outputs=[{name:/encoder.head/Conv_output_0}]|Conv_output_0 already
2|export.inputs=[{name:/encoder.head/Conv_output_0}]|Conv_output_0 already
2|export.inputs=[{shape:[-1,1,8,8]}]|is for a slice
2|export.dynamic_axes=false export.verify_batch_sizes=[3]|would do nothing
2|use_ema=true|the run has no average
2|export.opset_version=22|<= 21
2|export.dynamic_axes=[batch,depth]|is no axis
2|export.dynamic_axes=sequence|has no sequence
CASES
    [[ $(echo ./*.onnx) == "./cut.onnx ./whole.onnx" ]]
}
