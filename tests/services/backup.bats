#!/usr/bin/env bats
# Backups to a folder, an SFTP server and S3, and the runs that resume from them.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # each test is a subshell
load servers

EVERY_STEP=callbacks.checkpoint.every_steps=1
# Trains one step, and stops.
ONE_STEP=max_wall_time_sec=1e-9
ENDLESS=(max_steps=100000000 log_interval=1000 validation_interval=100000000 callbacks.checkpoint.every_steps=1000)

# outlives_its_folder DESTINATION
outlives_its_folder() {
    tiny_experiment
    succeeds train tiny.yaml run_dir=whole
    exits 75 train tiny.yaml "remote_backup.destination=$1" $ONE_STEP
    says "backed up step 1 to $1/tiny/20"
    rm -r results
    succeeds train "--resume=$1" max_wall_time_sec=null run_dir=resumed
    says "(step 1) in a new folder" "backed up step 12"
    same_run whole resumed
    grep -c 'run folder:' resumed/log.txt | grep -x 2
    succeeds eval resumed --json
    local loss
    loss=$(jq '.["val/loss"]' <<<"$output")
    succeeds eval "$1/tiny" --json
    never_says warning
    holds ".[\"val/loss\"] == $loss"
}

checkpoints_in() {
    find "$1" -path '*/checkpoints/*' -printf '%f\n' | sort -V | paste -sd ' '
}

@test "a run resumes from its backup in a folder, and goes on with that backup" {
    outlives_its_folder "$PWD/backups"
    [[ $(checkpoints_in backups) == best.ckpt\ step-*\ step-12.ckpt ]]
    for file in metrics.jsonl records.jsonl model.json; do
        cmp "resumed/$file" backups/tiny/*/"$file"
    done
    holds 'map(select(.kind == "start").step) == [1, 2]' <(jq -s . resumed/records.jsonl)
    holds '.status == "finished"' backups/tiny/*/summary.json
}

@test "a run resumes from its backup on an SFTP server" {
    outlives_its_folder "$SFTP/~/my backups"
    [[ $(checkpoints_in "$SFTP_HOME/my backups") == best.ckpt\ step-*\ step-12.ckpt ]]
}

@test "a run resumes from its backup in S3" {
    needs_s3
    outlives_its_folder s3://bucket/backups
    [[ $(s3_keys backups/ | grep -c ckpt) -eq 3 ]]
}

@test "a job script finds its own backup on a new machine, and falls back from a damaged checkpoint" {
    tiny_experiment
    job=(train tiny.yaml --resume=auto "remote_backup.destination=$SFTP/~/jobs" "$ONE_STEP")
    exits 75 "${job[@]}"
    exits 75 "${job[@]}"
    rm -r results
    exits 75 "${job[@]}" seed=1
    never_says resuming
    rm -r results state
    flip_bit "$SFTP_HOME"/jobs/tiny/*/checkpoints/step-2.ckpt
    exits 75 "${job[@]}"
    says "falling back" "(step 1) in a new folder"
    rm -r results state
    exits 75 "${job[@]}"
    says "(step 2) in a new folder"
    logged results/tiny/* 'map(.step) == [1, 2, 3]'

    rm -r results
    KILN_SSH_KNOWN_HOSTS=none exits 3 "${job[@]}"
    says "its backup cannot be looked for"
}

@test "a job script that returns to a machine takes up the work done elsewhere meanwhile" {
    tiny_experiment
    job=(train ../tiny.yaml dataset.train=../tiny.npz --resume=auto remote_backup.destination=../backups "$ONE_STEP")
    for place in results_dir=dated run_dir=fixed; do
        for turn in a:1 b:2 a:3 a:4 b:5; do
            mkdir -p "${turn%:*}" && cd "${turn%:*}"
            exits 75 "${job[@]}" "$place"
            says "backed up step ${turn#*:} "
            never_says "another run"
            cd ..
        done
    done
    logged b/fixed 'map(.step) == [1, 2, 3, 4, 5]'
    [[ $(saved_step b/fixed.earlier) -eq 2 ]]

    mv backups unmounted && ln -s nowhere backups
    cd b
    exits 75 "${job[@]}" run_dir=fixed
    says "cannot tell whether the backup is ahead" "(step 5)"
    exits 3 "${job[@]}" run_dir=new
    says "its backup cannot be looked for"
}

@test "a backup among the results is not taken for the run" {
    tiny_experiment
    exits 75 train tiny.yaml remote_backup.destination=results $ONE_STEP
    exits 75 train --resume
    never_says "in a new folder"
}

@test "a damaged checkpoint in S3 is fallen back from" {
    needs_s3
    tiny_experiment
    exits 75 train tiny.yaml run_dir=run remote_backup.destination=s3://bucket/rotten $ONE_STEP
    exits 75 train --resume=run
    sum=$(sha256sum <run/checkpoints/step-2.ckpt)
    flip_bit run/checkpoints/step-2.ckpt
    s3 "bucket/rotten/$(s3_keys rotten/ | grep step-2)" -T run/checkpoints/step-2.ckpt -H "x-amz-meta-sha256: ${sum%% *}"
    exits 75 train --resume=s3://bucket/rotten
    says "is not the expected file" "(step 1) in a new folder"
}

@test "the newest run on an SFTP server is found among many files" {
    tiny_experiment
    for name in apple zebra; do
        succeeds train tiny.yaml experiment_name=$name "remote_backup.destination=$SFTP_HOME/many"
    done
    touch "$SFTP_HOME"/many/{1..200}
    for age in "1 hour" "2 years"; do
        find "$SFTP_HOME/many/zebra" -exec touch -d "$age ago" {} +
        succeeds eval "$SFTP/~/many"
        says many/apple
    done
}

@test "several ranks share a download and a typed login, and resume from their leader's backup" {
    [[ -f $(dirname "$KILN")/kiln-mpi.so ]] || skip "kiln was built without MPI"
    tiny_experiment
    cp -p tiny.npz "$WEB_ROOT"
    job=(train tiny.yaml --nproc 2 --resume=auto "remote_backup.destination=$SFTP/~/ranks" "$ONE_STEP"
        "dataset.train=${WEB/:\/\//:\/\/reader:hush-hush@}/private/tiny.npz")
    exits 75 "${job[@]}"
    rm -r results
    exits 75 "${job[@]}"
    says "backed up step 2"
    never_saved hush-hush results "$SFTP_HOME/ranks"
    [[ $(grep -c '/private/tiny.npz 200' "$SERVERS/requests.log") -eq 1 ]]
}

@test "only the newest checkpoints are kept, and two runs never write to one backup" {
    tiny_experiment
    KILN_BACKUP=backups succeeds train tiny.yaml run_dir=run remote_backup=default \
        remote_backup.keep=1 $EVERY_STEP
    [[ $(checkpoints_in backups) == "best.ckpt step-12.ckpt" ]]
    first=$(echo backups/tiny/run.*)
    succeeds train "--resume=$first" run_dir=restored max_steps=20
    succeeds train --resume=run max_steps=14
    says "another run writes to $first now" "step 14 to backups/tiny/run."
    succeeds train tiny.yaml run_dir=elsewhere/run remote_backup.destination=backups
    [[ $(find backups -name backup.json | wc -l) -eq 3 ]]
    [[ $(checkpoints_in "$first") == "best.ckpt step-20.ckpt" ]]
    succeeds train tiny.yaml -m seed=1,2 run_dir=sweep remote_backup.destination=backups
    ls backups/tiny/sweep/1.*/checkpoints/step-12.ckpt
}

@test "a large checkpoint goes to S3 in parts, and appears only if they are joined" {
    needs_s3
    tiny_experiment
    large=(max_steps=1 optimizer=sgd model.layers.0.out_features=170000 dataset.val_fraction=0)
    AWS_ENDPOINT_URL=$S3_OVER_TLS succeeds train tiny.yaml run_dir=run "${large[@]}" \
        remote_backup.destination=s3://bucket/large
    key=large/$(s3_keys large/ | grep step-1)
    grep -F "PUT /bucket/$key?partNumber=2&" "$SERVERS/requests.log"
    s3 "bucket/$key" | cmp - run/checkpoints/last.ckpt
    succeeds checkpoint inspect s3://bucket/large

    AWS_ENDPOINT_URL=$S3_OVER_TLS KILN_RETRIES=0 succeeds train tiny.yaml "${large[@]}" \
        remote_backup.destination=s3://bucket/unjoined
    says "status 200, InternalError" "no checkpoint of this session"
    [[ $(s3_keys unjoined/) != *ckpt* && $(s3 'bucket?uploads=') != *unjoined* ]]
}

@test "a server that is down holds up no step, and the backup catches up" {
    needs_s3
    tiny_experiment
    touch "$SERVERS/down"
    AWS_ENDPOINT_URL=$S3_OVER_TLS KILN_RETRIES=0 start tiny.yaml run_dir=run "${ENDLESS[@]}" \
        remote_backup.destination=s3://bucket/outage
    wait_until trainer_said "and will be tried again"
    wait_until has_more_rows_than run "$(row_count run)"
    rm "$SERVERS/down"
    kill -TERM "$trainer"
    finish 75
    says "status 503" "the backup works again" "backed up step $(saved_step run) "
}

@test "the last upload outlasts an outage, and resuming makes up for one that did not" {
    needs_s3
    tiny_experiment
    export AWS_ENDPOINT_URL=$S3_OVER_TLS
    touch "$SERVERS/down"
    KILN_RETRIES=1 start tiny.yaml run_dir=run remote_backup.destination=s3://bucket/patient
    wait_until trainer_said "waiting for the backup"
    wait_until trainer_said "at step 12, and will be tried again"
    rm "$SERVERS/down"
    finish 0
    says "backed up step 12"

    touch "$SERVERS/down"
    KILN_RETRIES=0 succeeds train --resume=run max_steps=14
    says "brings it up to date"
    rm "$SERVERS/down"
    succeeds train --resume=run
    says "backed up step 14"
    succeeds train --resume=run
    says "the run is finished"
    succeeds train --resume=run remote_backup.destination=second
    says "backed up step 14 to second"
    cmp run/metrics.jsonl second/tiny/*/metrics.jsonl
    logged run 'map(.step) == [range(1; 15)]'
}

@test "a full disk on the server leaves no partial checkpoint, and costs no earlier one" {
    tiny_experiment
    exits 75 train tiny.yaml run_dir=run "remote_backup.destination=$SFTP/~/full" $ONE_STEP
    touch "$SERVERS/full"
    KILN_RETRIES=0 exits 75 train --resume=run
    says "the backup failed" "may be full" "no checkpoint of this session has reached"
    [[ $(checkpoints_in "$SFTP_HOME/full") == step-1.ckpt ]]
    cmp run/checkpoints/step-1.ckpt "$SFTP_HOME"/full/tiny/run.*/checkpoints/step-1.ckpt
}

@test "a wrong key, a changed host key or a bad folder warns, and the run finishes" {
    tiny_experiment
    touch file
    succeeds train tiny.yaml remote_backup.destination=file/backups
    says "the backup failed" "no checkpoint of this session"
    echo "[127.0.0.1]:$SFTP_PORT $(<"$HOME/.ssh/id_ed25519.pub")" >hosts
    KILN_SSH_KNOWN_HOSTS=hosts succeeds train tiny.yaml "remote_backup.destination=$SFTP/~/posing"
    says "is not the one in hosts"
    [[ ! -e $SFTP_HOME/posing ]]
    needs_s3
    succeeds train tiny.yaml remote_backup.destination=s3://tester:hush-hush@bucket/denied
    says SignatureDoesNotMatch
    never_says hush-hush
    never_saved hush-hush results
    touch "$SERVERS/down"
    AWS_ENDPOINT_URL=$S3_OVER_TLS KILN_RETRIES=100 succeeds train tiny.yaml \
        remote_backup.destination=s3://bucket/late remote_backup.final_wait_sec=0.1
    says "final_wait_sec (0.1) has passed"
}

@test "someone else's run writes to its destination only with --trust" {
    tiny_experiment
    XDG_STATE_HOME=$PWD/theirs succeeds train tiny.yaml run_dir=run remote_backup.destination=backups
    rm -r backups
    succeeds eval run
    exits 2 train --resume=run max_steps=14
    says 'remote_backup.destination="backups"' --trust
    succeeds train --resume=run max_steps=14 remote_backup=none
    [[ ! -e backups ]]
}

@test "a backup that could do nothing is refused" {
    tiny_experiment
    exits 2 train tiny.yaml "remote_backup.destination=$WEB/backups"
    says "a backup cannot be written to" s3://BUCKET
    exits 2 train tiny.yaml remote_backup.destination=me@host:runs
    says "a backup cannot be written to" sftp://HOST
    exits 2 train tiny.yaml dataset.train=gs://bucket/tiny.npz
    says "dataset.train: kiln cannot reach gs://"
    exits 2 train tiny.yaml remote_backup.keep=5
    says "would do nothing"
}
