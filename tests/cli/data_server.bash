# Starts and stops data servers, on loopback and on free ports.
# shellcheck disable=SC2034,SC2154 # common.bash and the tests share these variables

# shellcheck source=tests/cli/common.bash
source "${BASH_SOURCE[0]%/*}/common.bash"

unset KILN_KEY_FILE

teardown() {
    local process
    for process in ${trainer:-} ${server:-}; do
        { kill -KILL "$process" && wait "$process"; } 2>/dev/null || true
    done
}

# serve ARGUMENT...: starts the process $server, at the $address of the one before it if there was
# one. $remote is then the override that trains on it.
serve() {
    [[ -p announcement ]] || mkfifo announcement
    "$KILN" data serve "$@" --bind "${address:-tcp://127.0.0.1:*}" >announcement 2>server.err 3>&- &
    server=$!
    read -r address <announcement || complain "no server: $(<server.err)" || return
    remote="dataset={remote: {address: '$address', timeout_sec: 60}}"
}

kill_server() {
    kill -KILL "$server"
    wait "$server" 2>/dev/null || true
    server=
}

# trains_alike EXPERIMENT [OVERRIDE...]: the runs `local` and `served` end with the same bytes and
# the same assets. The server is gone afterwards.
trains_alike() {
    local assets
    rm -rf local served
    serve "$@" && succeeds train "$@" run_dir=local || return
    mkdir -p client
    (cd client && succeeds train "../$1" "$remote" run_dir=../served) || return
    kill_server
    mapfile -t assets < <(unzip -Z1 local/checkpoints/last.ckpt 'assets/*')
    same_run local served && same_entries local served "${assets[@]}"
}

# predicts_alike ARGUMENT...
predicts_alike() {
    succeeds predict local "$@" && diff - <(kiln predict served "$@") <<<"$output"
}

trainer_has_said() {
    grep -q "$1" trainer.err
}

# A slow server also makes it wait, so only its last words count.
trainer_is_waiting() {
    tail -n 1 trainer.err | grep -q "waiting for the data server at $address"
}

# train_on: starts an endless run of regression.yaml on the server, and waits until it is under way.
train_on() {
    start regression.yaml "$remote" run_dir=run max_steps=1000000000 log_interval=5 "$@"
    wait_until has_more_rows_than run 1
}

photo_experiment() {
    "$MAKE_DATA" photos photos count=14 classes=3
    cat >photos.yaml <<'YAML'
dataset: {image_folder: {path: photos, image_size: 8, transforms: strong, sampler: balanced, val_fraction: 0.3}}
model: [{conv2d: {out_channels: 4, kernel_size: 3}}, relu, global_avg_pool, linear]
batch_size: 4
num_epochs: 2
threads: 1
YAML
}

table_experiment() {
    awk 'BEGIN { print "size,colour,price"
        for (i = 0; i < 30; i++) print (i % 7 ? i : -999) "," (i % 3 ? "red" : "blue") "," 100 + 3 * i }' >shops.csv
    cat >table.yaml <<'YAML'
task: regression
dataset: {table: {path: shops.csv, target: price, missing_values: [-999]}}
model: linear
batch_size: 8
num_epochs: 2
threads: 1
YAML
}

text_experiment() {
    seq 40 | sed 's/.*/{"prompt": "say &", "completion": "&"}/' >talks.jsonl
    cat >chat.yaml <<'YAML'
task: language_model
tokenizer: {characters: {special_tokens: [<|endoftext|>]}}
chat_format: {custom: {user: "{content}", assistant: "{content}{eos}"}}
dataset: {chat: {path: talks.jsonl, max_length: 24, packing: true}}
model: {gpt2: {n_layer: 1, n_head: 2, n_embd: 8}}
batch_size: 4
max_steps: 4
threads: 1
YAML
}
