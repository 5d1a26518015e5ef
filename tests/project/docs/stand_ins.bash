# Stand-ins for the files and runs that the manual's commands name, and what makes those quick.
# shellcheck disable=SC2154 # the caller's variables

# Leaves kiln without the libraries that reach other hosts, and without the user's caches.
isolate() {
    mkdir -p unloadable
    touch unloadable/{libcurl.so.4,libcurl-gnutls.so.4,libzmq.so.5}
    export LD_LIBRARY_PATH=$PWD/unloadable${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} HF_HUB_OFFLINE=1
    export HOME=$PWD KILN_DATA=$PWD/data KILN_ONNXRUNTIME=none CUDA_VISIBLE_DEVICES=
    unset XDG_STATE_HOME XDG_CACHE_HOME HF_HOME HF_HUB_CACHE
}

make_tables() {
    local name
    awk 'BEGIN {
        print "latitude,median_income,ocean_proximity,median_house_value"
        for (i = 0; i < 60; i++) print 33 + i % 7 "," 1.5 + i % 11 "," (i % 3 ? "INLAND" : "NEAR BAY") "," 90000 + 997 * i
    }' >housing.csv
    cut -d, -f1-3 housing.csv >new.csv
    # The content tells the format.
    for name in houses.xlsx sold_since.csv; do sed s/median_house_value/price/ housing.csv >$name; done
    # The experiment's splits run from June to February.
    { echo date,load,OT && seq -f '2017-06-15 +%g hours' 0 6100 | date -uf - '+%F %T,%-H,%-d'; } >ETTh1.csv
}

make_texts() {
    mkdir books gsm8k
    seq -f 'Line %g of the book.' 600 | tee book.txt >books/one.txt
    seq 3 >prompts.txt
    seq 20 | sed 's/.*/{"question": "& + 0", "answer": "#### &"}/' | tee talks.jsonl >gsm8k/test.jsonl
    seq 3 | sed 's/.*/{"question": "&", "choices": ["a", "b"], "answer": 0}/' >arc_easy.parquet
}

make_arrays_and_photos() {
    local name
    mkdir data
    "$MAKE_DATA" idx data/fashion_mnist count=40 size=28 classes=10
    cp -r data/fashion_mnist data/mnist
    "$MAKE_DATA" images train.npz count=40 channels=3
    for name in birds new; do cp train.npz $name.npz; done
    for name in new x; do "$MAKE_DATA" images $name.npy count=2 channels=3; done
    "$MAKE_DATA" photos photos count=20 classes=2 channels=3
    cp -r photos/class0 new_photos
}

# Fills the current folder. `latest` is then a classifier of arrays, with three checkpoints.
make_stand_ins() {
    make_tables
    make_texts
    make_arrays_and_photos
    cp "$SOURCE/examples/plugins/charbonnier.c" .
    mkdir experiments
    echo 'threads: 1' >experiments/default.yaml
    cat >mine.yaml <<'YAML'
dataset: {arrays: {train: train.npz, val_fraction: 0.2}}
model: [flatten, {linear: {out_features: 8}}, relu, linear]
YAML
    "$KILN" train mine.yaml num_epochs=3 callbacks.checkpoint='{every_steps:1,keep:3}' >/dev/null
}

# An experiment's file that no page shows is a classifier.
provide_experiments() {
    local word
    for word; do
        [[ $word != +([a-z_]).yaml || -e $word ]] || cp mine.yaml "$word"
    done
}

# Adds the files that the page shows, and what it alone takes for granted.
prepare_page() {
    local run=(results/mine/*) name
    awk -v files=1 -f "$HERE/commands.awk" "$1"
    case ${1##*/} in
    checkpoints.md)
        for name in seed0 seed1 seed2; do cp -r "${run[0]}" $name; done
        mkdir -p lightning_logs/version_0/checkpoints
        "$KILN" checkpoint edit latest --rename 1=model.0 -o weights.safetensors && mv weights.safetensors last.ckpt
        "$KILN" export safetensors latest
        for name in start.pt lightning_logs/version_0/checkpoints/last.ckpt; do cp model.safetensors $name; done
        ;;
    data-server.md) echo 'dataset: {image_folder: {path: photos}}' >birds.yaml ;;
    export.md) "$KILN" train autoencoder/fashion_ae max_steps=1 ;;
    from-lightning.md)
        "$KILN" train mnist.yaml max_steps=1 run_dir=lightning &&
            "$KILN" export safetensors lightning && mv model.safetensors last.ckpt
        ;;
    graph.md)
        awk '/^```$/ && inside { exit } inside; /^```yaml/ { inside = 1 }' "$1" >graph.yaml
        "$KILN" train graph.yaml phases.probe.steps=2
        ;;
    import.md) "$KILN" export onnx latest -o m.onnx && "$MAKE_DATA" images x.npy count=2 channels=3 float=1 ;;
    language.md | README.md) make_language_model ;;
    report.md)
        mkdir results/birds
        for name in A B; do cp -r "${run[0]}" results/birds/$name; done
        cp mine.yaml experiments/EXPERIMENT.yaml
        "$KILN" train mine.yaml -m lr=0.1,0.01 max_steps=1 run_dir=SWEEP
        ;;
    runs.md) "$KILN" train classification/fashion_cnn max_steps=1 ;;
    sweeps.md) cp mine.yaml experiments/birds.yaml ;;
    text.md) printf '%s\n' 'task: language_model' 'tokenizer: bytes' 'dataset: {text: {path: books, max_length: 32}}' >mine.yaml ;;
    esac &>.messages || { cat .messages && return 1; }
}

# What stands in for a published one.
make_language_model() {
    cat >published.yaml <<'YAML'
task: language_model
tokenizer: {bytes: {}}
chat_format: plain
dataset: {chat: {path: talks.jsonl, max_length: 256}}
model: {llama: {num_hidden_layers: 1, hidden_size: 16, intermediate_size: 16, num_attention_heads: 2}}
YAML
    "$KILN" train published.yaml max_steps=1 run_dir=published
}

# Changes the array `arguments` so that the command takes moments, unless AS_TYPED is set.
make_tiny() {
    local i
    [[ -z ${AS_TYPED:-} ]] || return 0
    for i in "${!arguments[@]}"; do
        [[ ${arguments[i]} != max_steps=* ]] || arguments[i]=max_steps=14
        [[ ${arguments[i - 1]} != -n ]] || arguments[i]=2
    done
    case "${arguments[*]}" in
    *finetune_resnet18*) arguments+=(load_checkpoint_path=null 'model={sequential:{layers:{in:global_avg_pool,fc:linear}}}') ;;
    *--resume*num_epochs=*) arguments+=(max_steps=null) ;;
    *finetune_lora*) arguments+=(load_checkpoint_path=published) ;;
    *fashion_ddpm*) arguments+=('model.channels=[8,8]' task.sampling_steps=2) ;;
    *vla/vla_bc*) arguments+=(dataset.expert_episodes=4 dataset.val_episodes=2 dataset.test_episodes=2) ;;
    *vla/vla_rl_ppo*) arguments+=(task.n_steps=4 batch_size=8 dataset.val_episodes=2 dataset.test_episodes=2) ;;
    esac
    # A typed length is kept, and is short on the stand-ins.
    [[ ${arguments[0]} != train || "${arguments[*]}" == *@(--resume|num_epochs=|max_steps=)* ]] ||
        arguments+=(max_steps=2)
}
