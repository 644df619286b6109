# Read by node.sh on the first worker: submits the script, streams its output, and exits with its code.

# Sets $answer. A stop may kill the program, and the shell must not write "Terminated" to the log for it.
ask() { answer=`"$@"`; } 2>/dev/null

await_nodes() {
  waited=0
  until ask sinfo --noheader --responding --states idle --format %D && [ "$answer" = "$workers" ]; do
    check_daemons
    pause 0.5
    waited=$((waited + 1))
    [ $waited != 120 ] || say "Still waiting for the Master and every Worker to join the Slurm cluster."
  done
}

# Sets $file. A script from another cluster may name a folder that is missing or closed here.
open_file() {
  case $1 in /*) file=$1 ;; *) file=$folder/$1 ;; esac
  [ "$file" != /dev/null ] || return 0
  create='mkdir -p "${1%/*}/" && true >>"$1" && [ -f "$1" ] && { [ "$2" = append ] || true >"$1"; }'
  case $file in
    /dev/std* | /dev/fd/* | /proc/*) ;;
    *) as_user /bin/sh -c "$create" sh "$file" "$open_mode" 2>/dev/null && return ;;
  esac
  say "User $uid cannot keep output in $file, so it goes to $HOME/${file##*/}."
  file=$HOME/${file##*/}
  as_user /bin/sh -c "$create" sh "$file" "$open_mode"
}

# tail reads to the end of the file once the process that it watches has gone.
follow() {
  [ "$1" != /dev/null ] || return 0
  old_bytes=`as_user /bin/sh -c 'wc -c <"$1"' sh "$1"`
  as_user "`program setsid`" "`program tail`" --follow=name --retry --sleep-interval 0.2 --pid "$watched" \
    --bytes "+$(($old_bytes + 1))" "$1" 2>/dev/null
}

start_following() {
  "`program setsid`" sleep 2147483647 &
  watched=$!
  for file; do
    (trap '' TERM && follow "$file") &
    follower="$follower $!"
  done
}

stop_following() {
  kill -KILL "$watched"
  wait "$watched" $follower 2>/dev/null
}

# sbatch takes % for the start of a pattern.
unpatterned() { printf %s "$1" | sed 's/%/%%/g'; }

# `sbatch --wait` looks only every 32 seconds, and turns every signal into exit code 1.
await_result() {
  while :; do
    check_daemons
    ask squeue --noheader --jobs "$job" --states all --Format State:30,exit_code
    set -- $answer
    case ${1:-} in
      '' | PENDING | CONFIGURING | RUNNING | SUSPENDED | COMPLETING) pause 0.5 ;;
      *) break ;;
    esac
  done
  state=$1 signal=$(($2 % 128))
  code=$((signal ? 128 + signal : $2 / 256))
  case $state in COMPLETED | FAILED) exit $code ;; esac
  # Slurm has sent SIGTERM, but waits only for the programs that it still knows of.
  waited=0
  while job_has_processes && [ $((waited += 1)) -le "$grace" ]; do pause 1; done
  case $state in
    TIMEOUT) say "The script reached the limit of its #SBATCH --time line." ;;
    *) say "Slurm ended the script: $state." ;;
  esac
  exit $((code ? code : 1))
}

if ! (cd "$folder") 2>/dev/null; then
  say "The folder $folder of #SBATCH --chdir is missing, so the script starts in $PWD."
  folder=.
fi
folder=`cd "$folder" && pwd`
name_files
same=`[ "$output" != "$errors" ] || echo yes`
open_file "$output"
output=$file
[ -n "$same" ] || open_file "$errors"
errors=$file
if [ -n "$same" ]; then start_following "$output"; else start_following "$output" "$errors"; fi

await_nodes
output_pattern=`unpatterned "$output"`
errors_pattern=`unpatterned "$errors"`
job=`submit --parsable --chdir "$folder" --open-mode append --output "$output_pattern" --error "$errors_pattern"` || exit
await_result
