# Prints a container's counters every so many seconds, until another copy starts. The console works out the rates.
#   sh -s SECONDS [COMMAND] <usage.sh
# Each reading is the output of COMMAND, which reports on the accelerators, and then a line "counters NAME=VALUE...".
# What cannot be read is left out. Apart from COMMAND and sleep, a reading starts no process.

interval=$1 tool=${2:-}
proc=${TRAINSHED_PROC:-/proc}
claim=${TRAINSHED_STATE:-/run/trainshed}/sampler
PATH=$PATH:/usr/bin:/usr/local/bin:/usr/local/sbin:/usr/local/nvidia/bin:/usr/local/Ascend/driver/tools
exec 2>/dev/null

# Prints the container's folder for a controller of cgroup v1, or with "" for v2. A privileged one sees the whole tree.
folder_of() {
  while IFS=: read -r _ controllers path; do
    case ,$controllers, in *,"$1",*) break ;; *) path= ;; esac
  done <"$proc/self/cgroup"
  [ -n "$path" ] || return 0
  while read -r _ _ _ root mount rest; do
    case "$1: $rest," in
      ": "*" - cgroup2 "* | ?*": "*" - cgroup "*[\ ,]"$1",*) ;;
      *) continue ;;
    esac
    root=${root%/}
    case :$path/ in ":$root"/*) echo "$mount${path#"$root"}" && return ;; esac
  done <"$proc/self/mountinfo"
}

# values FILE NAME [NAME]: for a file of one line.
values() {
  first= second=
  read -r first second <"$1"
  [ -z "$first" ] || counters="$counters $2=$first"
  [ -z "${3:-}" ] || counters="$counters $3=$second"
}

# entries FILE KEY...: for a file of "KEY VALUE" lines.
entries() {
  file=$1
  shift
  while read -r key value; do
    case " $* " in *" $key "*) counters="$counters $key=$value" ;; esac
  done <"$file"
}

cpu=`folder_of cpu` cpuacct=`folder_of cpuacct` memory=`folder_of memory` unified=`folder_of ""`

read_counters() {
  counters="counters devices=${NVIDIA_VISIBLE_DEVICES:-},${ASCEND_VISIBLE_DEVICES:-},${CUDA_VISIBLE_DEVICES:-}"
  values "$proc/uptime" uptime
  if [ -n "$memory" ]; then
    values "$cpuacct/cpuacct.usage" usage_nsec
    entries "$cpu/cpu.stat" nr_periods nr_throttled throttled_time
    values "$cpu/cpu.cfs_quota_us" quota
    values "$cpu/cpu.cfs_period_us" period
    values "$memory/memory.usage_in_bytes" memory
    values "$memory/memory.limit_in_bytes" memory_limit
    entries "$memory/memory.stat" total_inactive_file
  elif [ -f "$unified/memory.current" ]; then # The root cgroup, which is the whole node, has none.
    entries "$unified/cpu.stat" usage_usec nr_periods nr_throttled throttled_usec
    values "$unified/cpu.max" quota period
    values "$unified/memory.current" memory
    values "$unified/memory.max" memory_limit
    entries "$unified/memory.stat" inactive_file
  fi
}

# A broken device can make the vendor's tool hang.
in_time=
! timeout 8 true || in_time="timeout 8"

# The container runtime lets an exec run on after its connection has closed.
echo $$ >"$claim" || claim=
pause=2
while [ -z "$claim" ] || { read -r owner <"$claim" && [ "$owner" = $$ ]; }; do
  report=
  [ -z "$tool" ] || report=`$in_time /bin/sh -c "$tool" </dev/null`
  read_counters
  printf '%s\n%s\n' "$report" "$counters" || exit
  sleep $pause >/dev/null || exit
  pause=$interval
done
exit
