#!/bin/bash
# Two learning rates with five seeds each. From the project's folder: sbatch examples/slurm_array.sh
# Further arguments go to slurm_train.py.
#SBATCH --job-name=sweep
#SBATCH --array=0-9
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120

rates=(0.1 0.5)

# SLURM requeues a job that it pre-empts. One that runs out of time has to ask, on the warning signal.
trap 'scontrol requeue "${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}"; wait "$training"' USR1

# In the background, because bash runs no trap while a command is in the foreground.
python examples/slurm_train.py \
    --lr "${rates[SLURM_ARRAY_TASK_ID / 5]}" --seed "$((SLURM_ARRAY_TASK_ID % 5))" "$@" &
training=$!
wait "$training"
