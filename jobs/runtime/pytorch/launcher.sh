#!/bin/sh
# Stands first on the PATH under a launcher's name, and starts the real one as a part of the whole job.
# Left to itself, each instance's launcher would train a copy of its own.
# The job's size and addresses come from PET_*, since start scripts often set NNODES and MASTER_ADDR themselves.
bin=${0%/*}
. "${bin%/*}/stand_in.sh"

if [ -n "${SEPARATE_COPIES:-}" ]; then
  unset RANK WORLD_SIZE LOCAL_RANK PET_NNODES PET_NODE_RANK PET_MASTER_ADDR
  exec "$real" "$@"
fi

# The launcher's own options, with "=" before each value.
options=' '
for word; do
  case $word in
    *.py | *.sh | -m | --module) break ;;
    -*) options="$options $word" ;;
    *) options="$options=$word" ;;
  esac
done
has() { case "$options " in *" $1"[\ =]*) ;; *) return 1 ;; esac; }

for option in --standalone --nnodes=1 --nnodes=1:1 --num_machines=1 --num-machines=1 --num_nodes=1; do
  ! has $option || refuse "If separate copies are what you want, set SEPARATE_COPIES=1." \
    "with $option, each of the $PET_NNODES instances would train alone. Remove that option."
done

case $name in
  accelerate | accelerate-launch)
    [ "$name" = accelerate-launch ] || [ "${1:-}" = launch ] || exec "$real" "$@"
    [ "$name" = accelerate-launch ] || { subcommand=$1 && shift; }
    [ "${ACCELERATE_USE_CPU:-}" != true ] || has --multi_gpu || has --use_deepspeed || has --use_fsdp || set -- --cpu "$@"
    # These overrule a config file, and the command's own options overrule them.
    exec "$real" ${subcommand:-} --num_machines "$PET_NNODES" --machine_rank "$PET_NODE_RANK" \
      --num_processes $((PET_NNODES * NPROC_PER_NODE)) --deepspeed_multinode_launcher standard \
      --main_process_ip "$PET_MASTER_ADDR" --main_process_port "$PET_MASTER_PORT" "$@"
    ;;
  deepspeed)
    ! { has --hostfile || has -H || has --launcher; } || exec "$real" "$@"
    # With a hostfile, DeepSpeed counts from the machine's first device.
    case ${CUDA_VISIBLE_DEVICES:-0}, in
      0,*) ;;
      *) refuse "Start the program with torchrun." "it would not keep to the devices $CUDA_VISIBLE_DEVICES." ;;
    esac
    exec "$real" --hostfile "${bin%/*}/hostfile" --no_ssh --node_rank "$PET_NODE_RANK" \
      --master_addr "$PET_MASTER_ADDR" --master_port "$PET_MASTER_PORT" "$@"
    ;;
esac
exec "$real" "$@"
