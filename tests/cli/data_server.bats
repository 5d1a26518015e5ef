#!/usr/bin/env bats
# Training on what `kiln data serve` serves. tests/long/data_server.bats has further kinds of data.
# shellcheck disable=SC2154 # the helpers set these variables
load data_server

@test "photos with random transforms train to the same bytes, and predict without the server" {
    photo_experiment
    trains_alike photos.yaml
    predicts_alike photos/class1
}

@test "a table trains to the same bytes, and new rows are read as the server read its own" {
    table_experiment
    trains_alike table.yaml
    predicts_alike shops.csv
    succeeds export onnx served export.preprocess=true
}

@test "conversations train to the same bytes, and only with the server's tokenizer and format" {
    text_experiment
    trains_alike chat.yaml
    serve chat.yaml
    exits 2 check chat.yaml "$remote" tokenizer=bytes
    says 'tokenizer: the server has made its tokens with another'
    exits 2 check chat.yaml "$remote" 'chat_format.user="say {content}"'
    says 'chat_format=null takes'
    succeeds check chat.yaml "$remote" tokenizer=null chat_format=null
}

@test "a run outlasts its server's restart, stops on a signal while it waits, and loses nothing" {
    experiment regression
    serve regression.yaml
    train_on
    kill_server
    wait_until trainer_is_waiting
    serve regression.yaml
    wait_until trainer_has_said 'has answered'
    wait_until has_more_rows_than run "$(row_count run)"
    kill_server
    wait_until trainer_is_waiting
    kill -INT "$trainer"
    finish 75
    steps=$(($(saved_step run) + 9))
    serve regression.yaml
    succeeds train --resume=run max_steps=$steps
    never_says edited
    succeeds train regression.yaml run_dir=local max_steps=$steps log_interval=5
    same_run local run
}

@test "a server that stays away makes the run save and stop" {
    experiment regression
    serve regression.yaml
    train_on dataset.timeout_sec=0.7
    kill -STOP "$server"
    finish 75
    says "the data server at $address has not answered in the 0.7 s of dataset.timeout_sec" 'stopped and saved'
    exits 3 train --resume=run dataset.timeout_sec=0.01
    says 'kiln data serve'
}

@test "a server that comes back with other data ends the run, and its resumption too" {
    experiment regression
    serve regression.yaml
    train_on
    kill_server
    serve regression.yaml dataset.test=regression-val.npz
    finish 3
    says 'has come back with other data' 'saved at step'
    exits 3 train --resume=run
    says 'dataset.identity=null'
    succeeds eval run
    says 'has other data than the run was trained on'
    succeeds train --resume=run dataset.identity=null max_steps=$(($(saved_step run) + 1))
}

@test "with keys, only the allowed clients are served, and no key reaches a run folder or a log" {
    experiment regression
    kiln data keys keys
    kiln data keys keys --client former
    kiln data keys strangers
    rm keys/former.allowed
    [[ $(stat -c %a keys/*.key | sort -u) == 600 ]]
    serve regression.yaml --keys keys
    for key in '' keys/former.key strangers/client.key; do
        KILN_KEY_FILE=$key exits 3 check regression.yaml "$remote"
        says 'turns this client away' KILN_KEY_FILE
    done
    grep -q 'turned away a client at 127.0.0.1' server.err
    KILN_KEY_FILE=keys/server.key exits 3 check regression.yaml "$remote"
    says "keys/server.key does not hold a client's keys"
    KILN_KEY_FILE=keys/client.key succeeds train regression.yaml "$remote" run_dir=run
    kill -INT "$server"
    wait "$server"
    run -1 grep -rFf <(jq -r '.[]' keys/*.key) run server.err - <<<"$stderr"
    exits 2 data keys keys
    says 'has a client named client already' --client
}

@test "another's run contacts its server only with --trust" {
    experiment regression
    serve regression.yaml
    XDG_STATE_HOME=$PWD/theirs succeeds train regression.yaml "$remote" run_dir=run
    exits 2 eval run
    says "would run or contact: dataset.address=\"$address\""
    exits 2 train --resume=run num_epochs=3
    succeeds export onnx run
    succeeds eval run --trust
    succeeds eval run "$remote"
}

@test "what cannot be served, or would do nothing, is refused" {
    table_experiment
    experiment ppo
    experiment grpo
    serve table.yaml
    local free='--bind=tcp://127.0.0.1:*' code arguments words
    while IFS='|' read -r code arguments words; do
        read -ra arguments <<<"$arguments"
        exits "$code" "${arguments[@]/#REMOTE/$remote}" </dev/null
        says "$words"
    done <<CASES
2|data serve ppo.yaml $free|cartpole is an environment
2|data serve grpo.yaml $free|the task takes prompts
2|data serve table.yaml REMOTE $free|remote is a server's client
2|data serve table.yaml seed=1 $free|seed would do nothing
2|data serve table.yaml --json $free|--json would do nothing
2|data serve table.yaml --bind tcp://*:*|so it needs --keys
1|data serve table.yaml --bind $address|cannot listen at
2|data inspect table.yaml --keys keys|--keys would do nothing
2|check table.yaml REMOTE dataset.address=${address/127.0.0.1/0.0.0.0}|is not on loopback, so it takes keys
2|check table.yaml REMOTE dataset.val_fraction=0.2|the server makes the samples
2|check table.yaml REMOTE dataset.decimal=comma|the server makes the samples
2|check table.yaml REMOTE task=classification|the task needs classes as targets
2|check grpo.yaml REMOTE|the task needs prompts
CASES
}
