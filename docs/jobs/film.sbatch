#!/usr/bin/env bash
# One long film, shared among the tasks of an array, and then linked by a job that waits for them:
#
#   array=$(sbatch --parsable --array=1-20 film.sbatch film.mp4 -o bubbles.csv --interval 0.2ms)
#   sbatch --dependency=afterany:$array film.sbatch film.mp4 -o bubbles.csv --interval 0.2ms
#
# A task that is requeued goes on from its last frame, and the last job does whatever the tasks left undone.
#SBATCH --job-name=bubbletool
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
    exec bubbletool extract "$@" --part "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_MAX"
fi
exec bubbletool extract "$@"
