#!/bin/sh
# Starts an instance's command, given as $1. POSIX sh, so that any Linux image can run it.
# It must lead its process group, as a container's first process does.
# Backquotes throughout: bash 5.2 drops a trap that falls due while it parses $(...).
#
# $TRAINSHED_CONTROL (read):   gate          empty: wait; "halt": end the command; else the leader's address
#                              instances.sh  variables that an operator's pod template cannot carry
#                              code/         files to copy into the working directory
# $TRAINSHED_STATE (written):  exit          the command's exit code, once it has ended
#                              env.sh        to be sourced by whatever joins the command later, such as a shell
# $TRAINSHED_GATED             look at the gate every so many seconds, then set $TRAINSHED_LEADER_VARIABLES from it
# $TRAINSHED_RETAIN_SECONDS    stay for so long after the command ends, or until SIGTERM

control=${TRAINSHED_CONTROL:-/etc/trainshed}
state=${TRAINSHED_STATE:-/run/trainshed}
terminated=
relay=
ended_quietly=

say() { printf '[trainshed] %s\n' "$*"; }
has() { command -v "$1" >/dev/null 2>&1; }

# In the background, because a shell runs its traps only between foreground commands.
pause() {
  { sleep "$1" || sleep 1; } >/dev/null 2>&1 &
  wait $!
}

read_gate() {
  gate=
  [ ! -s "$control/gate" ] || read -r gate <"$control/gate"
}

signal_group() {
  trap '' TERM INT
  kill -TERM 0
  trap 'terminated=1' TERM INT
}

# A shell dies of SIGTERM at once, while the program that it started may still be saving a checkpoint.
group_is_busy() {
  for stat in /proc/[0-9]*/stat; do
    { read -r line <"$stat"; } 2>/dev/null || continue
    set -- "${line%% *}" ${line##*) }
    [ "$1" = $$ ] || [ "$1" = "$relay" ] || [ "$2" = Z ] || [ "$4" != $$ ] || return 0
  done
  return 1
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

# On a full disk the command goes on, and its output is dropped until there is room.
# Meanwhile the log file is executable: that takes no room, and tells the collector if the end is missing.
outlast_full_disk='while (sysread(STDIN, $_, 65536)) {
  $_ = "\n[trainshed] The disk has room again.\n$_" if $was_full;
  $full = syswrite(STDOUT, $_) != length;
  chmod((stat STDOUT)[2] ^ 0100, *STDOUT) if $full != $was_full;
  $was_full = $full;
}'

relay_through() {
  mkfifo "$state/pipe" 2>/dev/null || return 0
  exec 9<>"$state/pipe" # Or opening either end would wait for the other, and fail on a signal.
  (trap '' TERM INT && PERL_BADLANG=0 PERL5OPT= PERL_UNICODE=0 exec "$@") <"$state/pipe" 9>&- &
  relay=$!
  exec 8>&1 >"$state/pipe" 2>&1 9>&-
}

# Something that the command left running may keep the pipe open.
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

finish() {
  echo "$1" 1<>"$state/exit"
  if [ -n "${TRAINSHED_RETAIN_SECONDS:-}" ] && [ -z "$terminated" ]; then
    pause "$TRAINSHED_RETAIN_SECONDS"
  fi
  [ -z "$terminated" ] || signal_group
  trap '' TERM INT
  [ -z "$relay" ] || end_relay
  # At an exit, some containerd versions drop the output that is unread. That is where a traceback stands.
  if [ -n "${KUBERNETES_SERVICE_HOST:-}" ] && [ ! -f /dev/stdout ]; then
    [ -n "$ended_quietly" ] || push_output_through
    sleep 1
  fi
  exit "$1"
}

trap 'terminated=1' TERM INT
exec 2>&1 # One stream keeps the lines in order.
if [ -f /dev/stdout ]; then
  echo >"$state/exit" # Keeps room for the code.
  # Without a relay, `echo >/dev/stderr` would empty the log file.
  if has perl; then relay_through perl -e "$outlast_full_disk"; else relay_through cat; fi
fi
say "$KUBERNETES_POD_NAME is starting." # A log that does not open with this line has lost its head.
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
  while read_gate; [ -z "$gate$terminated" ]; do pause "$TRAINSHED_GATED"; done
  [ "$gate" != halt ] || finish 143
  for name in ${TRAINSHED_LEADER_VARIABLES:-}; do export "$name=$gate"; done
fi
[ -z "$terminated" ] || finish 143

{
  echo "$identity"
  [ ! -f "$control/instances.sh" ] || echo '. "${TRAINSHED_CONTROL:-/etc/trainshed}/instances.sh"'
  for name in ${TRAINSHED_LEADER_VARIABLES:-}; do echo "export $name=$gate"; done
} >"$state/env.new" && mv "$state/env.new" "$state/env.sh"

shell=sh
! has bash || shell=bash
$shell -c "$1" 8>&- &
command=$!

halted=
if [ -n "${TRAINSHED_RETAIN_SECONDS:-}" ]; then
  while [ -z "$terminated$halted" ] && kill -0 $command 2>/dev/null; do
    pause 0.5
    read_gate
    [ "$gate" != halt ] || halted=1
  done
fi
if [ -z "$terminated$halted" ]; then
  wait $command 2>/dev/null
  code=$?
  [ -n "$terminated" ] || finish $code
fi

signal_group
while group_is_busy; do pause 0.1; done
wait $command 2>/dev/null
finish $?
