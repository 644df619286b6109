# Sends SIGTERM to the programs that a command started, and returns when all of its processes have ended.
#   stop.sh SESSION [PID...]   the command's processes are those of this session, except the PIDs
#   stop.sh slurmstepd         they are those that the daemons of this name started
#
# A program can save only if what it depends on keeps running. So each kind of process is treated in its own way:
#
# program    gets SIGTERM at once
# helper     is a program's child, such as a DataLoader worker. It gets SIGTERM if it outlives the program.
# filter     reads another's output, as tee does. It is left to reach the end of its input.
# shell      gets SIGTERM, and so do its programs. Without a trap it is kept stopped until they have ended.
# timer      is timeout or time. It is passed over, since timeout would signal the helpers too.
# launcher   is torchrun, mpirun or msrun, which kill every rank soon after a signal, or after one rank's death.
#            The ranks that catch SIGTERM get it at once. The launcher and the rest get it when those have ended.
#
# Lists are words with a space before each. Backquotes throughout, as in the wrapper.

ROUNDS_FOR_FILTERS=20 # A round takes a tenth of a second or more.
ROUNDS_FOR_LAUNCHERS=10
ROUNDS_FOR_IDLE_TORCHRUN=50
TERM_BIT=16384

among() { case "$2 " in *" $1 "*) ;; *) return 1 ;; esac; }

# Sets $alive, and for each of them: name_PID, parent_PID, session_PID, catches_PID, ignores_PID and children_PID.
scan() {
  for pid in $alive; do unset "name_$pid"; done
  alive=
  for file in /proc/[0-9]*/stat; do
    { read -r line <"$file"; } 2>/dev/null || continue
    pid=${line%% *} name=${line#*\(}
    name=${name%\)*}
    set -- ${line##*\) }
    [ $# -gt 32 ] && [ "$1" != Z ] && ! among "$pid" "$spared" || continue
    eval "name_$pid=\$name parent_$pid=\$2 session_$pid=\$4 children_$pid="
    eval "ignores_$pid=$((${31} & TERM_BIT)) catches_$pid=$((${32} & TERM_BIT))"
    alive="$alive $pid"
  done
  for pid in $alive; do
    eval "parent=\$parent_$pid"
    eval "[ -z \"\${name_$parent+set}\" ] || children_$parent=\"\$children_$parent $pid\""
  done
}

# Sets the same names without _PID. It fails if the process has ended.
look_at() {
  eval "[ -n \"\${name_$1+set}\" ]" || return 1
  eval "name=\$name_$1 parent=\$parent_$1 session=\$session_$1 children=\$children_$1"
  eval "catches=\$catches_$1 ignores=\$ignores_$1"
}

any_alive() {
  for pid; do ! look_at "$pid" || return 0; done
  return 1
}

in_session() { look_at "$1" && [ "$session" = "$scope" ]; }

# Sets $roots: the command's processes that none of the others started.
find_roots() {
  roots=
  for candidate in $alive; do
    look_at "$candidate"
    if among "$name" "$daemons" || { in_session "$candidate" && ! in_session "$parent"; }; then
      roots="$roots $candidate"
    fi
  done
}

is_shell() {
  shells=' sh bash dash ash zsh ksh mksh csh tcsh fish'
  ! among "$name" "$shells" || return 0
  # A script that is run by its #! line has its own name.
  set -f
  set -- `tr '\0' ' ' <"/proc/$1/cmdline"` "" ""
  set +f
  [ "${1##*/}" != busybox ] || shift
  among "${1##*/}" "$shells"
} 2>/dev/null

# Sets $ranks: the children of $1 that have a launcher's variable, unless $1 is itself below such a launcher ($2).
find_ranks() {
  ranks=
  for variable in TORCHELASTIC_RUN_ID OMPI_COMM_WORLD_RANK MS_NODE_ID; do
    [ -n "$children" ] && ! among $variable "$2" && ! grep -qs "$variable=" "/proc/$1/environ" || continue
    for child in $children; do
      ! grep -qs "$variable=" "/proc/$child/environ" || ranks="$ranks $child"
    done
    [ -z "$ranks" ] || return 0
  done
  return 1
}

# walk PID [RANK VARIABLES]: adds a process to $found, with all that it runs through shells, timers and launchers.
# Sets kind_PID, and rank_PID to the launcher's child that it is, or is below.
walk() {
  look_at "$1" && ! among "$1" "$found$seen" || return 0
  found="$found $1"
  eval "rank_$1=\${2:-}"
  if among "$name" " timeout time$passed_over"; then
    eval "kind_$1=timer"
    [ "$name" != srun ] || children=
    for child in $children; do walk "$child" "${2:-}" "${3:-}"; done
  elif is_shell "$1"; then
    eval "kind_$1=shell"
    for child in $children; do
      # One that has made a session of its own is a daemon, and counts as a helper.
      eval "[ \$session_$child != \$session_$1 ]" || walk "$child" "${2:-}" "${3:-}"
    done
  elif find_ranks "$1" "${3:-}" || among "$name" "$launchers"; then
    eval "kind_$1=launcher"
    set -- "${3:-} $variable"
    for child in $ranks; do walk "$child" "$child" "$1"; done
  else
    eval "kind_$1=program"
  fi
}

# Sets $found. The shells are stopped meanwhile, or one might start its next program unseen.
walk_from() {
  paused=
  while :; do
    found= more=
    for root; do walk "$root"; done
    for pid in $found; do
      eval "[ \$kind_$pid != shell ]" || among "$pid" "$paused" || more="$more $pid"
    done
    [ -n "$more" ] || return 0
    send STOP $more
    paused=$paused$more
    scan
  done
}

# Whether the standard input of $1 is a pipe to which another of $seen writes.
is_filter() {
  [ -p "/proc/$1/fd/0" ] || return 1
  for writer in $seen; do
    [ "$writer" != "$1" ] && look_at "$writer" || continue
    # These only feed a program, as in `yes | python train.py`.
    ! among "$name" " yes seq cat" || [ -p "/proc/$writer/fd/0" ] || continue
    for file in "/proc/$writer/fd/"*; do
      [ "$file" -ef "/proc/$1/fd/0" ] || continue
      # A launcher's further pipes are its ranks' input.
      eval "case \$kind_$writer/${file##*/} in */[12] | shell/* | program/*) ;; *) continue ;; esac"
      { read -r _ && read -r _ flags; } 2>/dev/null <"/proc/$writer/fdinfo/${file##*/}" || continue
      case $flags in *[12]) return 0 ;; esac
    done
  done
  return 1
}

send() {
  signal=$1
  shift
  [ $# = 0 ] || kill "-$signal" "$@" 2>/dev/null
}

# Signals what is due of the given processes and those below them. The rest joins $stopped, $filters or $held.
stop_from() {
  walk_from "$@"
  seen=$seen$found
  others= saving_ranks= due= resumed=
  for each in $found; do
    if is_filter "$each"; then
      filters="$filters $each"
    else
      others="$others $each"
      eval "[ \$kind_$each = timer ] || [ \$catches_$each = 0 ] || saving_ranks=\"\$saving_ranks \$rank_$each\""
    fi
  done
  for each in $others; do
    look_at "$each"
    eval "kind=\$kind_$each rank=\$rank_$each"
    if [ $kind = timer ]; then
      :
    elif [ $kind = shell ] && [ $((catches | ignores)) = 0 ]; then
      if [ -n "$rank" ]; then
        held="$held $each" held_shells="$held_shells $each"
      else
        stopped="$stopped $each"
      fi
    elif [ $kind = launcher ] || { [ -n "$rank" ] && ! among "$rank" "$saving_ranks"; }; then
      held="$held $each"
    else
      due="$due $each"
      [ -z "$rank" ] || saving="$saving $each"
    fi
  done
  for each in $paused; do among "$each" "$stopped$held" || resumed="$resumed $each"; done
  send TERM $due
  send CONT $resumed
}

end() {
  send TERM "$@"
  send CONT "$@"
}

# Sets $known: the given processes and all below them. What starts later, such as a trap's clean-up, is left alone.
remember() {
  for pid; do
    look_at "$pid" && ! among "$name" "$daemons" && known="$known $pid"
    eval "first_parent_$pid=\$parent"
    remember $children
  done
}

stop_orphans() {
  remaining= orphans=
  for each in $known; do
    look_at "$each" || continue
    remaining="$remaining $each"
    among "$each" "$seen" || eval "[ $parent = \$first_parent_$each ]" || orphans="$orphans $each"
  done
  known=$remaining
  [ -z "$orphans" ] || stop_from $orphans
}

end_finished_shells() {
  remaining=
  for each in $stopped; do
    look_at "$each" || continue
    busy=
    for child in $children; do ! among "$child" "$seen" || among "$child" "$filters" || busy=1; done
    if [ -n "$busy" ]; then remaining="$remaining $each"; else end "$each"; fi
  done
  stopped=$remaining
}

# One that goes on without input, and catches SIGTERM, was a program after all.
stop_idle_filters() {
  remaining=
  for each in $filters; do
    look_at "$each" || continue
    if [ "$catches" != 0 ] && ! is_filter "$each" && [ $((idle_$each += 1)) -gt $ROUNDS_FOR_FILTERS ]; then
      send TERM "$each"
    else
      remaining="$remaining $each"
    fi
  done
  filters=$remaining
}

# A launcher whose ranks have saved gets a moment to pass their last lines on and end by itself.
end_launchers() {
  [ -n "$held" ] && ! any_alive $saving || return 0
  [ -z "$saving" ] || [ $((rounds_since_saved += 1)) -gt $ROUNDS_FOR_LAUNCHERS ] || return 0
  # A stopped shell keeps this pending. mpirun sends SIGCONT first, on which it would run its next line.
  for each in $held_shells; do ! look_at "$each" || send TERM "$each"; done
  await_other_instances
  scan
  for each in $held; do ! look_at "$each" || end "$each"; done
  held= held_shells=
}

# Its ranks have ended, so it has nothing to save. In its exit barrier, it ignores SIGTERM for five minutes.
kill_idle_torchrun() {
  [ -z "$held" ] || return 0
  for each in $seen; do
    look_at "$each" && among "$name" " torchrun pt_elastic" || continue
    for child in $children; do ! grep -qs TORCHELASTIC_RUN_ID= "/proc/$child/environ" || continue 2; done
    [ $((rankless_$each += 1)) -le $ROUNDS_FOR_IDLE_TORCHRUN ] || send KILL "$each"
  done
}

is_busy() {
  for each in $alive; do ! in_session "$each" || return 0; done
  [ -n "$known" ]
}

await_other_instances() { :; }

trap '' TERM INT
read -r own_pid _ </proc/self/stat
scope=$1 spared=" $* $own_pid"
alive= seen= known= stopped= filters= held= held_shells= saving= rounds_since_saved=0
daemons= launchers= passed_over=
[ "$scope" != slurmstepd ] || daemons=" slurmstepd" passed_over=" slurmstepd srun"
[ ! -f /etc/mpi/stop.sh ] || . /etc/mpi/stop.sh

scan
find_roots
stop_from $roots
remember $roots
while is_busy; do
  stop_orphans
  end_finished_shells
  stop_idle_filters
  end_launchers
  kill_idle_torchrun
  sleep 0.1 2>/dev/null || sleep 1
  scan
done
