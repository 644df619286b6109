# Prints the stacks of an instance's Python processes. It neither pauses nor changes them.
#   take.sh MARK PY_SPY ROUNDS [PID...]
# MARK is as in progress.sh. PY_SPY is that program's path, or empty. With PIDs, only those are read, ROUNDS times.
#
# It prints "machine ARCHITECTURE", then for each process a line "process PID ..." with its counters, and in each
# round "stacks PID" with its stacks. In their place, "needs py-spy" asks the console to deliver that.

mark=$1 py_spy=$2 rounds=$3
shift 3
exec 2>/dev/null
echo 1000 >/proc/self/oom_score_adj
LAST_RESORT=62 # As in trainshed_listener.py.
echo "machine `uname -m`"

python_processes() {
  if [ -n "$mark" ]; then files=`grep -lzxF "$mark" /proc/[0-9]*/environ`; else files=`echo /proc/[0-9]*/environ`; fi
  for file in $files; do
    folder=${file%/*}
    [ ! "$folder/fd/0" -ef "${mark#*=}/pipe" ] || continue # What copies the output.
    ! grep -qE '/(lib)?python([0-9][^/]*)?$' "$folder/maps" || echo "${folder#/proc/}"
  done
}

wakeups() {
  sum=0
  for task; do
    while read -r key count; do
      [ "$key" != voluntary_ctxt_switches: ] || sum=$((sum + count))
    done <"${task%/comm}/status"
  done
  echo $sum
}

describe() {
  read -r line <"/proc/$1/stat" || return
  read -r uptime _ </proc/uptime
  waits_in=
  read -r waits_in <"/proc/$1/wchan"
  # Gloo's workers wake only to run a collective.
  gloo=`grep -l '^pt_gloo' /proc/$1/task/*/comm`
  ranks=`tr '\0' '\n' <"/proc/$1/environ" | grep -E '^(RANK|LOCAL_RANK|OMPI_COMM_WORLD_RANK|SLURM_PROCID)=[0-9]+$'`
  set -- "$1" ${line##*\) }
  echo process "$1" parent=$3 ticks=$((${13} + ${14})) uptime=$uptime wakeups=`wakeups /proc/$1` \
    collectives=`wakeups $gloo` waits_in=$waits_in $ranks
}

# Prints the listener's open file and its thread, if the process has one.
listener_of() {
  ls -l "/proc/$1/fd" | sed -n 's|.* \([0-9]*\) -> /dev/shm/trainshed-stacks-[0-9a-f]*-\([0-9][0-9]*\) .*|\1:\2|p'
}

pause() { sleep "$1" || sleep 1; }

await() {
  tries=$2
  while [ ! -s "$1" ] && [ $((tries -= 1)) -gt 0 ]; do pause 0.05; done
  [ -s "$1" ]
}

# ask PID FILE:THREAD
ask() {
  file=/proc/$1/fd/${2%:*} thread=${2#*:}
  [ -d "/proc/$1/task/$thread" ] && true >"$file" && kill -URG "$thread" || return
  if ! await "$file" 40; then
    # A thread that is asleep waits for the interpreter's lock. One that is runnable only lacks a CPU.
    read -r line <"/proc/$1/task/$thread/stat"
    caught=`sed -n 's/^SigCgt:[^0-9a-f]*\(.\).*/\1/p' "/proc/$1/status"`
    case "$rounds ${line##*\) }" in "1 S"*) ;; *) return 1 ;; esac
    [ $((0x$caught & 2)) != 0 ] && kill -$LAST_RESORT "$thread" && await "$file" 20 && pause 0.1 || return
  fi
  cat "$file"
}

listeners=
for pid in ${*:-`python_processes`}; do
  describe $pid && listeners="$listeners $pid=`listener_of $pid`"
done

round=0
while [ $((round += 1)) -le "$rounds" ]; do
  [ $round = 1 ] || pause 0.2$round
  for each in $listeners; do
    pid=${each%=*} listener=${each#*=}
    echo "stacks $pid"
    [ -z "$listener" ] || ! ask $pid $listener || continue
    if [ -x "$py_spy" ]; then
      "$py_spy" dump --nonblocking --full-filenames --pid $pid || "$py_spy" dump --nonblocking --full-filenames --pid $pid
    else
      echo needs py-spy
    fi
  done
done
