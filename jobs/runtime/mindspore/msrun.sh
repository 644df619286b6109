#!/bin/sh
# Stands first on the PATH, and starts the real msrun as a part of the whole job.
# msrun reads none of the MS_* variables, and without --join it leaves its processes behind and ends.
#
# $TRAINSHED_MSRUN        NODES NODE_RANK PROCESSES TOTAL PORT. The node rank is -1 where no worker is to run.
# $TRAINSHED_MSRUN_HOST   the address of the instance that runs the scheduler, which is the one of rank 0
bin=${0%/*}
. "${bin%/*}/stand_in.sh"
read -r nodes node_rank processes total port <<END
$TRAINSHED_MSRUN
END
unset MS_ROLE MS_SCHED_HOST MS_SCHED_PORT MS_NODE_ID

# Each option goes to the end of the arguments, until only the script and its own arguments are $left in front.
left=$# given_total= given_processes= simulated=${MS_SIMULATION_LEVEL:-}
while [ $left != 0 ]; do
  case $1 in
    -h | --help) exec "$real" --help ;;
    --*=*) option=${1%%=*} value=${1#*=} words=1 ;;
    --*) option=$1 value=${2:-} words=2 ;;
    *) break ;;
  esac
  [ $left -gt $words ] || refuse "Name the script after the options." "there is no script to run."
  shift $words
  left=$((left - words))
  case $option in
    --worker_num) given_total=$value ;;
    --local_worker_num) given_processes=$value ;;
    --sim_level) [ "$value" = -1 ] || simulated=1 ;;
    --bind_*) [ "$node_rank" != -1 ] || continue ;;
  esac
  set -- "$@" "$option=$value"
done
[ $left != 0 ] || refuse "Name the script after the options." "there is no script to run."

# Of two values for an option, the later counts.
set -- "$@" --join=True
if [ -n "$simulated" ]; then
  [ "$node_rank" != -1 ] || exit 0
else
  case $given_total$given_processes in
    '') ;;
    *[!0-9]*) refuse "Leave out --worker_num and --local_worker_num." "a number of workers is not a number." ;;
    *) processes=${given_processes:-$((given_total / nodes))} total=${given_total:-$((processes * nodes))} ;;
  esac
  [ "$total" -eq $((processes * nodes)) ] || refuse "Leave out --worker_num and --local_worker_num." \
    "argument --worker_num: $total is not $processes on each of the job's $nodes instances."
  [ "$node_rank" != -1 ] || processes=0
  set -- "$@" "--worker_num=$total" "--local_worker_num=$processes" "--node_rank=$node_rank" \
    "--master_addr=$TRAINSHED_MSRUN_HOST" "--master_port=$port"
  [ "$TRAINSHED_RANK" = 0 ] || [ ! -f "${bin%/*}/workers_only.py" ] || set -- "$@" "${bin%/*}/workers_only.py"
fi

while [ $left != 0 ]; do
  set -- "$@" "$1"
  shift
  left=$((left - 1))
done
exec "$real" "$@"
