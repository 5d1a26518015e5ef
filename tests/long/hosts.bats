#!/usr/bin/env bats
# Runs on two hosts, and under SLURM. The hosts are network namespaces, so this needs root.
# shellcheck disable=SC2034,SC2154 # common.bash sets and reads the variables
load ../cli/common
load ../cli/ranks

export BATS_TEST_TIMEOUT=120
LONG=(classification.yaml "${SMOOTH[@]}" log_interval=1 validation_interval_steps=500 lr=0.0002
    callbacks.checkpoint.every_steps=50)

# Makes the hosts `near` and `far`, which reach only each other, and a stand-in for ssh.
make_hosts() {
    space=kiln-$$
    ip netns add "$space-near" 2>/dev/null || skip "network namespaces need root"
    ip netns add "$space-far"
    ip -n "$space-near" link add eth0 type veth peer name eth0 netns "$space-far"
    local host number=0
    for host in near far; do
        ip -n "$space-$host" address add "192.0.2.$((++number))/24" dev eth0
        ip -n "$space-$host" link set eth0 up
        ip -n "$space-$host" link set lo up
    done
    printf '127.0.0.1 localhost\n192.0.2.1 near\n192.0.2.2 far\n' >hosts
    cat >on <<SCRIPT
#!/bin/sh
host=\$1
shift
exec ip netns exec "$space-\$host" unshare --uts --mount \
    sh -c "hostname \$host && mount --bind $PWD/hosts /etc/hosts && { \$*; }"
SCRIPT
    chmod +x on
    export OMPI_MCA_plm_rsh_agent=$PWD/on OMPI_MCA_btl=self,vader,tcp
}

# Ends what this test has started there.
switch_off() {
    ip netns pids "$space-$1" | xargs -r kill -KILL
    ip netns delete "$space-$1"
}

teardown() {
    local host
    for host in near far; do switch_off $host 2>/dev/null || true; done
}

start_on_near() {
    ./on near "exec $(printf '%q ' "$KILN" train "$@")" >trainer.out 2>trainer.err 3>&- &
    trainer=$!
}

# survives COMMAND...: that befalls `far` in mid-run. Each step's loss is that of one rank's run, so
# no sample is left out or seen twice.
survives() {
    experiment classification
    start_on_near "${LONG[@]}" max_steps=3000 ranks.timeout_sec=2 run_dir=run --hosts "$HOSTS" --max-restarts 1
    wait_until has_more_rows_than run 120
    "$@"
    saved=$(saved_step run)
    finish 0
    says "on 2 ranks" "kiln does not start on far" "the run had 2 ranks and has 1 now"
    (($(sed -n 's/^resuming from .*(step \(.*\))/\1/p' trainer.err) >= saved))
    logged run '[.[].step] == [range(1; 3001)]'
    succeeds train "${LONG[@]}" max_steps=3000 run_dir=alone
    close_to alone run
}

@test "two hosts train together, and when one is killed the run finishes on the other" {
    make_hosts
    HOSTS=near,far survives switch_off far
}

@test "also when that one has the leader" {
    make_hosts
    HOSTS=far,near survives switch_off far
}

@test "and when it is only cut off" {
    make_hosts
    HOSTS=near,far survives ip -n "$space-far" link set eth0 down
    grep "rank 1 on far has not answered" trainer.err
}

# A cluster of one node, `near`, with a partition that pre-empts the other.
start_slurm() {
    command -v slurmctld >/dev/null || skip "SLURM is not installed"
    make_hosts
    mkdir state spool
    cat >slurm.conf <<CONFIG
ClusterName=test
SlurmctldHost=near
AuthType=auth/none
CredType=cred/none
SlurmUser=root
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=5
NodeName=near CPUs=2
PartitionName=low Nodes=near Default=YES PriorityTier=1
PartitionName=high Nodes=near PriorityTier=2
CONFIG
    echo CgroupPlugin=cgroup/v1 >cgroup.conf # which nothing then uses
    export SLURM_CONF=$PWD/slurm.conf
    ./on near slurmctld -D >slurmctld.log 2>&1 3>&- &
    ./on near slurmd -D >trainer.err 2>&1 3>&- &
    trainer=$!
    wait_until slurm_says idle sinfo
}

slurm_says() {
    ./on near "${@:2}" 2>/dev/null | grep -q "$1" || { sleep 0.2 && false; }
}

# A job that has been requeued is held back for two minutes. It can start sooner, once the daemon of
# its last step has taken its PMIx socket away.
goes_on() {
    wait_until slurm_says PD squeue -j 1
    wait_until test ! -e spool/stepd.slurm.pmix.1.0
    [[ -z ${1:-} ]] || holds ".status == \"stopped\" and .step == $(saved_step "$folder")" "$folder/summary.json"
    rows=$(row_count "$folder")
    sleep 1.1 # SLURM refuses to start it within the second in which it revoked its credential
    ./on near scontrol update jobid=1 starttime=now
    wait_until has_more_rows_than "$folder" $((rows + 60))
}

@test "under SLURM, a job outlives pre-emption, its time limit and a killed rank, but not scancel" {
    start_slurm
    experiment classification
    folder=results/job-1
    ./on near sbatch -n 2 "$BATS_TEST_DIRNAME/../../examples/slurm/train.sbatch" "${LONG[@]}" max_steps=100000000
    wait_until has_more_rows_than $folder 60
    ./on near sbatch -p high -n 2 --wrap true
    goes_on saved
    ./on near scancel --signal=USR1 1
    goes_on saved
    kill -KILL "$(ip netns pids "$space-near" | grep -xFf <(pgrep -x kiln) | tail -n 1)"
    goes_on
    ./on near scancel 1
    wait_until slurm_says JobState=CANCELLED scontrol show job 1
    holds '.status == "stopped" and .hardware.ranks == 2' $folder/summary.json
    logged $folder '[.[].step] == [range(1; length + 1)]'
}
