#!/usr/bin/env bash
# One campaign as a Slurm job array. Task I runs shard I of N in DIR/I, and resumes there if it is requeued:
#
#     sbatch --array=1-N --cpus-per-task=16 slurm/fuzz.sbatch DIR N --backend cuda --time 7d
#     refcube fuzz --merge DIR
#
# Every node must see DIR, and have `refcube` on its path or in REFCUBE. N is an argument, and not the size of
# the array, so that a few tasks can be submitted again on their own.
#SBATCH --job-name=refcube-fuzz
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if [ $# -lt 2 ] || [ -z "${SLURM_ARRAY_TASK_ID:-}" ]; then
    echo "usage: sbatch --array=1-N fuzz.sbatch DIR N [options of refcube fuzz]" >&2
    exit 2
fi
exec "${REFCUBE:-refcube}" fuzz --out "$1/$SLURM_ARRAY_TASK_ID" --shard "$SLURM_ARRAY_TASK_ID/$2" \
    --threads "${SLURM_CPUS_PER_TASK:-1}" "${@:3}"
