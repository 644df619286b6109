name: slurm-srun
kind: slurm
retention: {when: on_failure, seconds: 3600}
tasks:
  - pool: my-cluster
    instances: 2
    image: debian:12-slim
    command: |
      #!/bin/bash
      #SBATCH --job-name=roll_call
      #SBATCH --output=/tmp/roll_call_%j.out

      export MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
      echo "Job $SLURM_JOB_NAME has $SLURM_NNODES nodes. The first is $MASTER_ADDR."
      srun bash -c 'echo "Task $SLURM_PROCID runs on $SLURMD_NODENAME with ${SLURM_GPUS_ON_NODE:-0} GPUs."'
