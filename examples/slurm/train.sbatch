#!/bin/bash
# Trains on all the tasks of a job, and outlives pre-emption, the time limit and the loss of a node.
#
# usage: sbatch [OPTION...] train.sbatch EXPERIMENT [OVERRIDE...]
# Ask for a task for each GPU, as in --nodes=2 --ntasks-per-node=8 --gpus-per-node=8. The run's folder
# must be one that every node sees, since any of them may lead after a requeue.
#SBATCH --job-name=kiln
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=USR1@120

# Pre-emption and scancel send SIGTERM to the ranks, which save, and to this script, which waits for
# them. SLURM itself then requeues a job that it has pre-empted.
trap 'cancelled=1' TERM
srun --mpi=pmix --kill-on-bad-exit "${KILN:-kiln}" train "$@" \
    "run_dir=results/job-$SLURM_JOB_ID" --resume=auto
status=$?

# 75 is a run that has saved, as it does two minutes before the time limit. A rank that was killed
# gives 128 or more. Anything else would only fail again.
if [[ -z ${cancelled:-} ]] && ((status == 75 || (status >= 128 && ${SLURM_RESTART_COUNT:-0} < 20))); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
