#!/bin/sh
# Starts an instance's command, given as $1. POSIX sh, so that any Linux image can run it.
# It must lead its session, as a container's first process does. stop.sh must lie beside it.
# Backquotes throughout: bash 5.2 drops a trap that falls due while it parses $(...).
#
# $TRAINSHED_CONTROL (read):   gate          the start barrier. Empty: wait; "halt": end the command; else the leader's address
#                              addresses.sh  variables made of every instance's address. While it is empty, the barrier holds.
#                              instances.sh  variables that an operator's pod template cannot carry
#                              interface.sh  chooses NCCL's network interface
#                              code/         files to copy into the working directory
#                              bin/          programs that come first on the command's PATH
#                              functions.bash  for every bash script that the command runs
#                              python/       lets the console read Python's stacks, where py-spy cannot
# $TRAINSHED_EXPORTS           shell text that sets the variables which would disturb this script, such as PATH
# $TRAINSHED_STATE (written):  exit          the command's exit code, once it has ended
#                              gate          written by the console: the leader's address, a second before the kubelet has it
#                              env.sh        to be sourced by whatever joins the command later, such as a shell
# $TRAINSHED_GATED             read the barrier every so many seconds, then set $TRAINSHED_LEADER_VARIABLES from it
# $TRAINSHED_SPOOL             on the local pool: the command line that writes the output to the disk
# $TRAINSHED_FLUSH_AT_EXIT     the container runtime may drop what it has not read at the exit: give it time
# $STACK_LISTENER              1 or 0: whether Python loads python/. Unset: only if py-spy cannot work here.
# $TRAINSHED_WARNING           a sentence for the log, from what ran before this script
# $TRAINSHED_RETAIN_SECONDS    stay for so long after the command ends, or until SIGTERM

control=${TRAINSHED_CONTROL:-/etc/trainshed}
state=${TRAINSHED_STATE:-/run/trainshed}
terminated=
relay=
ended_quietly=

say() { printf '[trainshed] %s\n' "$*"; }
# Kubernetes reports it with the exit code, which then does not count as the command's own result.
hear_sigterm() {
  terminated=1
  [ -s "$state/exit" ] || [ ! -f /dev/termination-log ] || echo terminated 2>/dev/null >/dev/termination-log
}
has() { command -v "$1" >/dev/null 2>&1; }

# In the background, because a shell runs its traps only between foreground commands.
pause() {
  { sleep "$1" || sleep 1; } >/dev/null 2>&1 &
  wait $!
}

read_barrier() {
  barrier=
  [ ! -s "$state/gate" ] || read -r barrier <"$state/gate" || barrier=
  [ ! -s "$control/gate" ] || read -r barrier <"$control/gate"
  [ "$barrier" = halt ] || [ ! -f "$control/addresses.sh" ] || [ -s "$control/addresses.sh" ] || barrier=
}

signal_group() {
  trap '' TERM INT
  kill -TERM 0
  trap hear_sigterm TERM INT
}

# Without /proc, as on macOS, there is no telling a program from its helpers.
stop_command() {
  if [ -f /proc/self/stat ]; then (set -- $$ $relay && . "${0%/*}/stop.sh"); else signal_group; fi
}

# A container runtime passes a line on only at its newline, which a progress bar may not print for hours.
# So, about once a second, a bar's frame gets a marked line break, which the log collector takes out again.
# After SIGALRM it passes on what the pipe still holds, and ends.
# It exits with 0 if even a runtime that reads 8 KB a second has all of the output a second later.
pass_frames_on='$| = 1; $SIG{ALRM} = sub { $told_to_end = 1 };
until ($last_round) {
  $last_round = $told_to_end;
  if (select($input = "\1", undef, undef, $last_round ? 0 : 0.5) > 0) {
    sysread(STDIN, $_, 1 << 20) or last;
    print;
    $read_by = ($read_by > time ? $read_by : time) + length() / 8192;
    $read_by = time + 24 if $read_by > time + 24; # The pipes hold no more.
    $in_bar = rindex($_, "\r") > rindex($_, "\n") || $in_bar && !/\n/;
    next if time == $marked_at;
  }
  if ($in_bar) { print "\37\n"; ($in_bar, $marked_at) = (0, time) }
}
exit($read_by > time + 1)'

relay_through() {
  mkfifo "$state/pipe" 2>/dev/null || return 0
  exec 9<>"$state/pipe" # Or opening either end would wait for the other, and fail on a signal.
  (trap '' TERM INT && PERL_BADLANG=0 PERL5OPT= PERL_UNICODE=0 exec "$@") <"$state/pipe" 9>&- &
  relay=$!
  exec 8>&1 >"$state/pipe" 2>&1 9>&-
}

# Something that the command left running may keep the pipe open, so SIGALRM tells the relay to finish.
end_relay() {
  exec >&8 2>/dev/null 8>&-
  (sleep 2 && kill -ALRM $relay) >/dev/null &
  ! wait $relay || ended_quietly=1
  kill -KILL $!
}

# Once more filler is written than the two pipes to the runtime hold, all that came before has been read.
# It is the character of the marked line break, which terminals do not show and the log collector takes out.
push_output_through() {
  filler=`printf '\37\37\37'`
  while [ ${#filler} -lt 12288 ]; do filler=$filler$filler; done
  printf '\37\n'
  for _ in 1 2 3 4; do printf '%s\n' "$filler" "$filler" "$filler" "$filler"; done
}

# Once the container is gone, the console needs a pod to read the last events. This tells it that there are some.
report_event_files() {
  case ${TRAINSHED_RANK:-} in 0 | 1) ;; *) return 0 ;; esac # Rank 0 may only launch the others.
  [ -z "${TRAINSHED_SPOOL:-}" ] && [ -d "${OUTPUT_DIR:-}" ] && [ -f /dev/termination-log ] || return 0
  [ -z "`timeout 2 find "$OUTPUT_DIR/" -maxdepth 8 -name '*tfevents*' -print -quit`" ] ||
    echo event-files >>/dev/termination-log
}

finish() {
  echo "$1" 1<>"$state/exit"
  report_event_files 2>/dev/null
  if [ -n "${TRAINSHED_RETAIN_SECONDS:-}" ] && [ -z "$terminated" ]; then
    pause "$TRAINSHED_RETAIN_SECONDS"
    [ -z "$terminated" ] || stop_command # For what the command left running.
  fi
  [ -z "$terminated" ] || signal_group
  trap '' TERM INT
  [ -z "$relay" ] || end_relay
  if [ -n "${TRAINSHED_FLUSH_AT_EXIT:-}" ]; then
    [ -n "$ended_quietly" ] || push_output_through
    sleep 1
  fi
  exit "$1"
}

trap hear_sigterm TERM INT
exec 2>&1 # One stream keeps the lines in order.
if [ -n "${TRAINSHED_SPOOL:-}" ]; then
  echo >"$state/exit" # Keeps room for the code.
  eval "relay_through $TRAINSHED_SPOOL"
fi
say "$KUBERNETES_POD_NAME is starting." # A log that does not open with this line has lost its head.
[ -z "${TRAINSHED_WARNING:-}" ] || say "$TRAINSHED_WARNING"
if [ -z "$relay" ] && has perl; then relay_through perl -e "$pass_frames_on"; fi

# Libraries look these up, and the run user need not have an account in the image.
identity='
[ -n "${USER:-}" ] || USER=`id -un 2>/dev/null` || USER=user
if [ "${HOME:-/}" = / ] || [ ! -w "$HOME" ]; then
  HOME=${TRAINSHED_STATE:-/run/trainshed}/home
  mkdir -p "$HOME"
fi
export USER HOME'
eval "$identity"

[ ! -f "$control/instances.sh" ] || . "$control/instances.sh"
[ ! -d "$control/code" ] || cp -RL "$control/code/." . || finish 1
if [ -n "${OUTPUT_DIR:-}" ] && ! { mkdir -p "$OUTPUT_DIR" 2>/dev/null && [ -w "$OUTPUT_DIR" ]; }; then
  say "The output folder $OUTPUT_DIR is not writable for user `id -u`."
fi

if [ -n "${TRAINSHED_GATED:-}" ]; then
  while read_barrier; [ -z "$barrier$terminated" ]; do pause "$TRAINSHED_GATED"; done
  [ "$barrier" != halt ] || finish 143
  for name in ${TRAINSHED_LEADER_VARIABLES:-}; do export "$name=$barrier"; done
fi
[ -z "$terminated" ] || finish 143

for_command='
[ ! -f "${TRAINSHED_CONTROL:-/etc/trainshed}/addresses.sh" ] || . "${TRAINSHED_CONTROL:-/etc/trainshed}/addresses.sh"
[ ! -f "${TRAINSHED_CONTROL:-/etc/trainshed}/functions.bash" ] || [ -n "${TRAINSHED_BASH_ENV+set}" ] ||
  export TRAINSHED_BASH_ENV="${BASH_ENV:-}" BASH_ENV="${TRAINSHED_CONTROL:-/etc/trainshed}/functions.bash"
[ -z "${TRAINSHED_NODE_ADDRESS:-}" ] || . "${TRAINSHED_CONTROL:-/etc/trainshed}/interface.sh"
eval "${TRAINSHED_EXPORTS:-}"
[ ! -d "${TRAINSHED_CONTROL:-/etc/trainshed}/bin" ] || PATH=${TRAINSHED_CONTROL:-/etc/trainshed}/bin:$PATH'

py_spy_works() {
  _scope=0
  [ ! -r /proc/sys/kernel/yama/ptrace_scope ] || read -r _scope </proc/sys/kernel/yama/ptrace_scope
  [ "$_scope" = 0 ] && [ "`uname -m 2>/dev/null`" = x86_64 ]
}
case ${STACK_LISTENER:-} in 1) _listens=1 ;; '') py_spy_works && _listens= || _listens=1 ;; *) _listens= ;; esac
[ -z "$_listens" ] || [ ! -d "$control/python" ] || for_command=$for_command'
[ -n "${PYTHONPATH:-}" ] || export TRAINSHED_NO_PYTHONPATH=1
export PYTHONPATH="${TRAINSHED_CONTROL:-/etc/trainshed}/python${PYTHONPATH:+:$PYTHONPATH}"'
{
  echo "$identity"
  [ ! -f "$control/instances.sh" ] || echo '. "${TRAINSHED_CONTROL:-/etc/trainshed}/instances.sh"'
  for name in ${TRAINSHED_LEADER_VARIABLES:-}; do echo "export $name=$barrier"; done
  echo "$for_command"
} >"$state/env.new" && mv "$state/env.new" "$state/env.sh"

# Without a terminal, rich draws no bar until it is complete. While it draws one, it wraps all output at $COLUMNS.
# Not in env.sh: a shell that joins later has a terminal of its own.
if [ -z "${TTY_COMPATIBLE+set}" ]; then export TTY_COMPATIBLE=1 COLUMNS="${COLUMNS:-200}"; fi

shell=`command -v bash` || shell=/bin/sh
(set -- "$shell" "$1" && eval "$for_command" && exec "$1" -c "$2" "${1##*/}") 8>&- &
command=$!

halted=
if [ -n "${TRAINSHED_RETAIN_SECONDS:-}" ]; then
  while [ -z "$terminated$halted" ] && kill -0 $command 2>/dev/null; do
    pause 0.5
    read_barrier
    [ "$barrier" != halt ] || halted=1
  done
fi
if [ -z "$terminated$halted" ]; then
  wait $command 2>/dev/null
  code=$?
  [ -n "$terminated" ] || finish $code
fi

stop_command
wait $command 2>/dev/null
finish $?
