# For the tests that use the servers of setup_suite.bash.
# shellcheck disable=SC2154 # bats sets some variables

# shellcheck source=tests/cli/common.bash
source "${BASH_SOURCE[0]%/*}/../cli/common.bash"

needs_s3() {
    [[ -n ${S3_PORT:-} ]] || skip "there is no S3 server: micromamba installs SeaweedFS"
}

# s3 PATH [OPTION...]: a request that curl signs, for a second opinion.
s3() {
    curl -fsS --aws-sigv4 aws:amz:us-east-1:s3 --user tester:open/sesame \
        -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "${@:2}" "http://127.0.0.1:$S3_PORT/$1"
}

# s3_keys PREFIX: the keys that start with it, without it.
s3_keys() {
    s3 "bucket?list-type=2&prefix=${1//\//%2F}" | grep -oP "<Key>$1\K[^<]*"
}

# The master starts another worker.
drop_web_connections() {
    local worker
    worker=$(pgrep -P "$(<"$SERVERS/web.process")")
    kill -KILL "$worker"
}

teardown() {
    if [[ -n ${trainer:-} ]]; then kill -KILL "$trainer" 2>/dev/null || true; fi
    rm -f "$SERVERS"/{drop,full,down}
}

# Writes tiny.yaml, which trains on tiny.npz.
tiny_experiment() {
    "$MAKE_DATA" vectors tiny.npz count=50 "$@"
    touch -d yesterday tiny.npz # the cache does not rely on the time of a file that is brand new
    echo 'dataset: {arrays: {train: tiny.npz, val_fraction: 0.2}}
model: {sequential: {layers: [{linear: {out_features: 12}}, tanh, {dropout: {p: 0.2}}, linear]}}
batch_size: 8
max_steps: 12
log_interval: 1
threads: 1' >tiny.yaml
}

trainer_said() {
    grep -qF "$1" trainer.err
}

# never_saved TEXT FOLDER...: not even inside a checkpoint, whose entries are stored as they are.
never_saved() {
    ! grep -rlF "$1" "${@:2}" || complain "$1 was saved"
}
