#!/usr/bin/env bats
# Data and weights that lie on a web server, an SFTP server or in S3.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # ${...} is for kiln, and each test is a subshell
load servers

# trains_like_local URL: on a remote copy of tiny.npz.
trains_like_local() {
    [[ -d local ]] || succeeds train tiny.yaml run_dir=local
    rm -rf run
    succeeds train tiny.yaml run_dir=run "dataset.train=$1"
    same_run local run
}

# cached FILE: the cache holds its bytes.
cached() {
    cmp "$1" "$(find "$KILN_DATA" -path '*/copies/*' -name "$1")"
}

has_part_of_size() {
    [[ -n $(find "$KILN_DATA" -name '*.part' -size "+$1" 2>/dev/null) ]]
}

samples_found() {
    holds ".samples | .train + .val == $1"
}

@test "a file trains as its local copy does over each protocol, and the run keeps the URL" {
    tiny_experiment
    cp -p tiny.npz "$WEB_ROOT/a b.npz"
    cp -p tiny.npz "$SFTP_HOME/a 100%.npz"
    trains_like_local "$WEB/moved/a b.npz"
    trains_like_local "$WEB/mirrored/a b.npz"
    trains_like_local "$SFTP/~/a 100%.npz"
    trains_like_local "${SFTP/sftp/ssh}$SFTP_HOME/a 100%.npz"
    says downloading
    grep -F "$SFTP_HOME/a 100%.npz" run/config.yaml
    never_saved "$KILN_DATA" run
    succeeds eval run
    never_says downloading
    succeeds train --resume=run max_steps=14
    never_says "have been edited"

    needs_s3
    s3 'bucket/one/a%20%2B%26%C3%BC.npz' -T tiny.npz
    AWS_ENDPOINT_URL=$S3_OVER_TLS trains_like_local "s3://bucket/one/a +&ü.npz"
}

@test "a changed file is downloaded again, and a server that is down leaves the earlier copy" {
    needs_s3
    export AWS_ENDPOINT_URL=$S3_OVER_TLS
    for seed in 1 2; do
        tiny_experiment seed=$seed
        s3 bucket/changing/tiny.npz -T tiny.npz
        succeeds check tiny.yaml dataset.train=s3://bucket/changing/tiny.npz
        cached tiny.npz
    done
    [[ $(find "$KILN_DATA" -path '*/blobs/*' | wc -l) -eq 1 ]]
    touch "$SERVERS/down"
    succeeds check tiny.yaml dataset.train=s3://bucket/changing/tiny.npz
    says "status 503; trying again" "using the copy from an earlier download"
    exits 3 check tiny.yaml dataset.train=s3://bucket/changing/other.npz
    says "dataset.train: cannot reach s3://bucket/changing/other.npz: the server answers with status 503"
}

@test "a folder of more than 1,000 objects is listed whole, and only what is new is downloaded" {
    needs_s3
    "$MAKE_DATA" photos photos count=2 classes=2
    touch empty
    s3 'bucket/many/cat/.[1-1000]' -T empty
    s3 'bucket/many/cat/[1-20].png' -T photos/class0/0.png
    s3 bucket/many-more/cat/0.png -T photos/class0/0.png
    s3 bucket/many/dog/0.png -T photos/class1/1.png
    succeeds data inspect s3://bucket/many --json
    says "1021 files"
    samples_found 21
    holds '.ignored_files == 1000'
    s3 bucket/many/dog/1.png -T photos/class1/1.png
    succeeds data inspect s3://bucket/many/ --json
    says "(1 file, "
    samples_found 22
}

@test "an SFTP folder comes with its links and odd names, and a glob takes part of it" {
    "$MAKE_DATA" photos "$SFTP_HOME/photos" count=6 classes=2
    mv "$SFTP_HOME/photos/class1" "$SFTP_HOME/elsewhere"
    ln -s ../elsewhere "$SFTP_HOME/photos/class1"
    ln -s ../../elsewhere/1.png "$SFTP_HOME/photos/class0/ 12 May 3 2020 a -> b.png"
    touch "$SFTP_HOME/photos/.empty"
    succeeds data inspect "$SFTP/~/photos" --json
    samples_found 7

    mkdir "$SFTP_HOME/texts"
    for name in a.txt b.txt c.md; do seq 500 >"$SFTP_HOME/texts/$name"; done
    succeeds tokenizer train "dataset.path=$SFTP/~/texts/*.txt" tokenizer=characters
    says "(2 files, "
}

@test "what is absent, or is a folder on a web server, is named" {
    mkdir -p "$WEB_ROOT/folder"
    echo '<html>' >"$WEB_ROOT/folder/index.html"
    exits 3 data inspect "$WEB/folder"
    says "there is no file $WEB/folder" "cannot list a folder"
    exits 3 data inspect "$SFTP/absent"
    says "there is no file or folder $SFTP/absent" "/~/PATH"
    exits 3 data inspect "$WEB/busy/a.csv"
    says "trying again" "status 503"
    needs_s3
    exits 3 data inspect s3://bucket/absent
    says "there is no file or folder s3://bucket/absent"
    exits 3 data inspect s3://absent/a.csv
    says NoSuchBucket
}

@test "a dropped connection goes on from where it was, while a second run waits for the download" {
    tiny_experiment count=20000
    cp -p tiny.npz "$WEB_ROOT/dropped.npz"
    start tiny.yaml run_dir=first "dataset.train=$WEB/slow/dropped.npz"
    wait_until has_part_of_size 200k
    "$KILN" train tiny.yaml run_dir=second "dataset.train=$WEB/slow/dropped.npz" >/dev/null 2>second.err 3>&- &
    second=$!
    wait_until grep -qs "waiting for another kiln" second.err
    drop_web_connections
    finish 0
    says "trying again"
    wait "$second"
    run ! grep downloading second.err
    same_run first second
    grep -E '^GET /slow/dropped.npz 206 bytes=[0-9]{6}-$' "$SERVERS/requests.log"
}

@test "a download that a signal stopped is taken up by the next run" {
    tiny_experiment count=20000
    cp -p tiny.npz "$WEB_ROOT"
    start tiny.yaml "dataset.train=$WEB/slow/tiny.npz"
    wait_until has_part_of_size 200k
    kill -TERM "$trainer"
    finish 75
    [[ -z $(find "$KILN_DATA" -name tiny.npz) && ! -e results ]]
    succeeds check tiny.yaml "dataset.train=$WEB/slow/tiny.npz"
    says "going on after"
    cached tiny.npz
}

@test "a dropped SFTP connection is made again" {
    tiny_experiment count=60000
    cp -p tiny.npz "$SFTP_HOME"
    touch "$SERVERS/drop"
    succeeds check tiny.yaml "dataset.train=$SFTP/~/tiny.npz"
    says "cannot download" "trying again"
    cached tiny.npz
}

@test "a checksum in the URL is checked, and spares all further requests" {
    tiny_experiment
    cp -p tiny.npz "$WEB_ROOT/pinned.npz"
    sum=$(sha256sum tiny.npz | cut -c-64)
    exits 3 check tiny.yaml "dataset.train=$WEB/whole/pinned.npz#sha256=${sum//[0-7]/a}"
    says "is not the expected file: its SHA-256 is $sum"
    [[ -z $(find "$KILN_DATA" -type f -size +0) ]]
    succeeds check tiny.yaml "dataset.train=$WEB/whole/pinned.npz#sha256=$sum"
    rm "$WEB_ROOT/pinned.npz"
    succeeds check tiny.yaml "dataset.train=$WEB/whole/pinned.npz#sha256=$sum"

    needs_s3
    s3 bucket/spoilt.npz -T tiny.npz -H "x-amz-meta-sha256: ${sum//[0-7]/a}"
    exits 3 check tiny.yaml dataset.train=s3://bucket/spoilt.npz
    says "is not the expected file"
}

@test "a certificate of an unknown authority, or for another name, is refused" {
    touch "$WEB_ROOT/a.csv"
    CURL_CA_BUNDLE='' exits 3 data inspect "$WEB/a.csv"
    says certificate CURL_CA_BUNDLE
    never_says "trying again"
    exits 3 data inspect "${WEB/127.0.0.1/localhost}/a.csv"
    says "host name 'localhost'"
}

@test "an unknown or changed host key is refused, and a hashed one is found among others" {
    seq 20 | sed 's/.*/&,&/; 1i a,b' >"$SFTP_HOME/keys.csv"
    export KILN_SSH_KNOWN_HOSTS=$PWD/hosts
    exits 3 data inspect "$SFTP/~/keys.csv"
    says "has no host key for [127.0.0.1]:$SFTP_PORT"
    ssh-keygen -q -t ed25519 -N '' -f former
    echo "[127.0.0.1]:$SFTP_PORT $(<former.pub)" >hosts
    exits 3 data inspect "$SFTP/~/keys.csv"
    says "the host key of [127.0.0.1]:$SFTP_PORT is not the one in $PWD/hosts" "ssh-keygen -R"
    never_says "trying again"
    printf '%s\n' "elsewhere.invalid $(<former.pub)" "[127.0.0.1]:$SFTP_PORT $(<"$SERVERS/other_key.pub")" >hosts
    ssh-keygen -H -f hosts
    succeeds data inspect "$SFTP/~/keys.csv" dataset.target=b
    exits 2 data inspect "$SFTP/~/keys.csv" dataset.target=c
    says "$SFTP/~/keys.csv"
    never_says "$KILN_DATA"
}

@test "a wrong key is refused at once, and is not shown" {
    ssh-keygen -q -t ed25519 -N '' -f wrong
    KILN_SSH_KEY=wrong exits 3 data inspect "$SFTP/~/a.csv"
    says "does not let tester in with wrong" KILN_SSH_KEY
    never_says "trying again"
    needs_s3
    AWS_SECRET_ACCESS_KEY=hush-hush exits 3 data inspect s3://bucket/ready
    says SignatureDoesNotMatch AWS_SECRET_ACCESS_KEY
    never_says hush-hush
    never_says "trying again"
    AWS_ACCESS_KEY_ID='' AWS_SECRET_ACCESS_KEY='' exits 3 data inspect s3://bucket/ready
    says "status 403" "set AWS_ACCESS_KEY_ID"
}

@test "credentials inside a URL work, and reach no run folder, cache or message" {
    tiny_experiment
    cp -p tiny.npz "$WEB_ROOT"
    private=${WEB/:\/\//:\/\/reader:hush-hush@}/private/tiny.npz
    sed "s|tiny.npz|\"$private\"|" tiny.yaml >private.yaml
    succeeds train private.yaml
    never_says hush-hush
    succeeds train tiny.yaml "dataset.train=$WEB/signed/tiny.npz?v=2&Signature=hush-hush"
    never_says hush-hush
    DATA=$private succeeds train tiny.yaml 'dataset.train=${oc.env:DATA}' run_dir=run
    echo "hydra: {sweeper: {params: {dataset.train: \"'$private',tiny.npz\"}}}" | cat tiny.yaml - >sweep.yaml
    succeeds train sweep.yaml -m
    never_saved hush-hush results run "$KILN_DATA"

    sed -i 's/val_fraction/val_fractoin/' private.yaml
    exits 2 check private.yaml
    says /private/tiny.npz
    never_says hush-hush
    exits 3 eval run
    says "status 401" .netrc
    echo "machine 127.0.0.1 login reader password hush-hush" >netrc
    NETRC=netrc succeeds eval run

    needs_s3
    s3 bucket/tiny.npz -T tiny.npz
    AWS_SECRET_ACCESS_KEY=wrong succeeds train tiny.yaml dataset.train=s3://tester:open/sesame@bucket/tiny.npz
    never_saved sesame results
}

@test "a full disk is told, and leaves no file that looks whole" {
    tiny_experiment count=20000
    cp -p tiny.npz "$SFTP_HOME"
    url=$SFTP/~/tiny.npz
    run --separate-stderr bash -c 'ulimit -f 100; "$@"' - "$KILN" check tiny.yaml "dataset.train=$url"
    [[ $status -eq 1 && -z $(find "$KILN_DATA" -name tiny.npz) ]]
    says "cannot download $url" "File too large" KILN_DATA
    succeeds check tiny.yaml "dataset.train=$url"
    says "going on after 100"
    cached tiny.npz

    unshare -rm true 2>/dev/null || skip "a disk that is too small from the start: no namespaces"
    mkdir small
    KILN_DATA=small run --separate-stderr unshare -rm sh -c 'mount -t tmpfs -o size=100k none small && "$@"' - \
        "$KILN" check tiny.yaml "dataset.train=$url"
    [[ $status -eq 1 ]]
    says "and the disk has 100.0 KiB free"
}

@test "a remote run, checkpoint or file of weights serves wherever a local one does" {
    tiny_experiment
    succeeds train tiny.yaml "run_dir=$SFTP_HOME/runs/one" callbacks.checkpoint.every_steps=4
    cp "$SFTP_HOME/runs/one/checkpoints/best.ckpt" "$WEB_ROOT"
    succeeds export safetensors "$SFTP/~/runs" -o "$WEB_ROOT/weights.safetensors"
    [[ $(find "$KILN_DATA" -name '*.ckpt' -printf %f) == best.ckpt ]]
    cp -p tiny.npz "$WEB_ROOT"
    succeeds predict "$WEB/best.ckpt" "$WEB/tiny.npz" -o remote.npy
    succeeds predict "$SFTP_HOME/runs/one" tiny.npz -o local.npy
    cmp remote.npy local.npy
    succeeds checkpoint average "$SFTP/~/runs/one" --last 2 -o mean.ckpt

    succeeds train tiny.yaml run_dir=local "load_checkpoint_path=$SFTP_HOME/runs/one"
    for source in "$SFTP/~/runs/one" "$WEB/best.ckpt" "$WEB/weights.safetensors"; do
        rm -rf run
        succeeds train tiny.yaml run_dir=run "load_checkpoint_path=$source"
        same_run local run
        grep -F "$source" run/config.yaml
    done
    rm -r "$KILN_DATA" "$WEB_ROOT/weights.safetensors"
    XDG_STATE_HOME=$PWD/theirs succeeds train --resume=run max_steps=14
    succeeds train "--resume=$WEB/best.ckpt" max_steps=14
}

@test "an ONNX model, a part and a tokenizer are needed only at a run's start" {
    tiny_experiment
    succeeds train tiny.yaml "run_dir=$SFTP_HOME/donor"
    succeeds export onnx "$SFTP_HOME/donor" -o "$WEB_ROOT/tiny.onnx"
    succeeds train tiny.yaml "+load_parts.all={path: '$SFTP/~/donor', from: '', to: ''}"
    says "has the weights of $SFTP/~/donor"
    succeeds train tiny.yaml run_dir=run "model={onnx: {path: '$WEB/tiny.onnx'}}"
    rm -r "$KILN_DATA" "$WEB_ROOT/tiny.onnx"
    succeeds train tiny.yaml model=null load_checkpoint_path=run

    seq 500 >text.txt
    succeeds tokenizer train dataset.path=text.txt tokenizer=characters -o "$SFTP_HOME/letters"
    echo "{task: language_model, dataset: {text: {path: text.txt, max_length: 8}}, max_steps: 1,
           model: {gpt2: {n_layer: 1, n_head: 1, n_embd: 4}}}" >text.yaml
    succeeds train text.yaml run_dir=text tokenizer=pretrained "tokenizer.path=$SFTP/~/letters"
    rm -r "$KILN_DATA" "$SFTP_HOME/letters"
    succeeds train --resume=text max_steps=2
}

@test "the URLs of someone else's run are contacted only with --trust" {
    tiny_experiment
    cp -p tiny.npz "$WEB_ROOT/theirs.npz"
    XDG_STATE_HOME=$PWD/theirs succeeds train tiny.yaml run_dir=run "dataset.train=$WEB/theirs.npz"
    rm -r "$KILN_DATA"
    exits 2 eval run
    says "would run or contact: dataset.train=\"$WEB/theirs.npz\"" --trust
    exits 2 train --resume=run max_steps=14
    succeeds export onnx run
    succeeds predict run tiny.npz
    [[ ! -e $KILN_DATA ]]
    succeeds eval run --trust
}

@test "a URL is refused where kiln would write, or take a config" {
    tiny_experiment
    exits 2 train tiny.yaml "run_dir=$SFTP/~/run"
    says "takes a local path" remote_backup.destination
    exits 2 export onnx latest -o "$SFTP/~/model.onnx"
    says "--output takes a local path"
    exits 2 train "$WEB/tiny.yaml"
    says "a config is not read from a server"
}
