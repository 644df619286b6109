#!/bin/sh
# One node of a job's own Slurm cluster. It starts as root.
#   node.sh master|worker|batch [COMMAND]   "batch" is the worker that also runs the script.
#                                           COMMAND, the role's own, runs first, as the run user.
#   node.sh enter PROGRAM...                runs a program as the run user
# Backquotes throughout: bash 5.2 drops a trap that falls due while it parses $(...).
here=${0%/*}
bundle=/opt/trainshed/bundles/slurm
run=/run/trainshed/slurm
. "$here/job.sh"
part=$1
shift

say() { printf '[trainshed] %s\n' "$*"; }

fail() {
  say "$*"
  exit 1
}

# The bundle's own, or the image's where the tools image brought none.
program() {
  if [ -x "$bundle/libexec/$1" ]; then echo "$bundle/libexec/$1"; else PATH=$PATH:/usr/sbin command -v "$1"; fi
}

as_user() {
  "`program setpriv`" --reuid "$uid" --regid "$gid" --groups "`echo $gid $groups | tr ' ' ,`" -- "$@"
}

# In the background, because a shell runs its traps only between foreground commands.
pause() {
  sleep "$1" &
  wait $! 2>/dev/null
}

# Slurm runs nothing for an ID without an account, and takes its groups from /etc/group.
add_account() {
  touch /etc/passwd /etc/group
  getent=`program getent`
  "$getent" passwd 0 >/dev/null || printf '\nroot:x:0:0::/root:/bin/sh\n' >>/etc/passwd
  "$getent" passwd "$uid" >/dev/null || printf '\nuser%s:x:%s:%s::/:/bin/sh\n' "$uid" "$uid" "$gid" >>/etc/passwd
  passwd_entry=`"$getent" passwd "$uid"`
  IFS=: read -r USER _ _ _ _ HOME _ <<END
$passwd_entry
END
  for group in $gid $groups; do printf '\ngroup%s:x:%s:%s\n' "$group" "$group" "$USER"; done >>/etc/group
  if [ "$HOME" = / ] || ! as_user /bin/sh -c '[ -w "$HOME" ]'; then
    HOME=$run/home
    mkdir -p "$HOME"
    chown "$uid:$gid" "$HOME"
  fi
  echo "export USER=$USER HOME=$HOME" >"$run/account"
  # The wrapper made this folder as root, if root may write there.
  [ -z "${OUTPUT_DIR:-}" ] || chown "$uid:$gid" "$OUTPUT_DIR" 2>/dev/null || as_user mkdir -p "$OUTPUT_DIR"
}

install_slurm() {
  mkdir -p /etc/slurm /usr/sbin /usr/local/bin "$run/state" "$run/spool" "$run/cards"
  cat "$here/slurm.conf" >/etc/slurm/slurm.conf || fail "Slurm needs to write to /etc in the container."
  # This plugin leaves the cgroups alone until asked, whichever version the machine has. The other needs systemd.
  echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
  if [ -d "$bundle" ]; then
    echo "PluginDir=$bundle/plugins" >>/etc/slurm/slurm.conf
    ln -sf "$bundle/libexec/slurmstepd" /usr/sbin/slurmstepd
    ln -sf "$bundle"/bin/* /usr/local/bin/
    [ -x /bin/bash ] || ln -s "$bundle/libexec/bash" /bin/bash
    PATH=$bundle/bin:$PATH
  fi
}

# Slurm counts a card only with a file, though Kubernetes has handed out the real devices already.
declare_cards() {
  : >/etc/slurm/gres.conf
  card=0
  while [ "$part" != master ] && [ $card -lt "$cards" ]; do
    ln -sf /dev/null "$run/cards/$card"
    echo "Name=gpu File=$run/cards/$card Flags=$card_flags" >>/etc/slurm/gres.conf
    card=$((card + 1))
  done
}

# srun hands the first worker's variables to every task. These must be those of the task's own instance.
keep_own_variables() {
  for name in KUBERNETES_POD_NAME HOSTNAME TRAINSHED_RANK NVIDIA_VISIBLE_DEVICES ASCEND_VISIBLE_DEVICES; do
    eval "[ -z \"\${$name+set}\" ] || echo \"export $name=\$$name\""
  done >"$run/variables"
  printf '#!/bin/sh\nwhile read -r line; do echo "$line"; done <%s\n' "$run/variables" >"$run/prolog"
  chmod 755 "$run/prolog"
}

resolves() { "$getent" ahosts "$1"; } >/dev/null 2>&1

# slurmctld looks each name up once, and gives up on a node that DNS does not know yet.
await_names() {
  until resolves "$master" && resolves "$KUBERNETES_POD_NAME"; do pause 1; done
  # On a host network the container has its node's name, which DNS may not know.
  read -r host </proc/sys/kernel/hostname
  if [ "$host" != "$KUBERNETES_POD_NAME" ]; then
    set -- `"$getent" ahosts "$KUBERNETES_POD_NAME"`
    printf '\n%s %s\n' "$1" "$host" >>/etc/hosts
  fi
  number=0
  while [ "$part" = master ] && [ $number -lt "$workers" ]; do
    if resolves "$worker_stem$number"; then number=$((number + 1)); else pause 1; fi
  done
}

# In a session of its own: on a stop the daemons must outlive the job, to signal it and to wait for it.
start() {
  name=$1
  shift
  "`program setsid`" "`program $name`" "$@" >"$run/$name.log" 2>&1 &
  daemons="$daemons $name:$!"
}

check_daemons() {
  for daemon in $daemons; do
    kill -0 "${daemon#*:}" 2>/dev/null && continue
    tail -n 20 "$run/${daemon%:*}.log"
    fail "${daemon%:*} has ended."
  done
}

start_daemons() {
  await_names
  (umask 077 && printf %s "$key" >"$run/munge.key")
  # --force: Kubernetes makes the parent folder writable for all.
  start munged --foreground --force --key-file "$run/munge.key" --socket "$run/munge.socket" \
    --pid-file "$run/munged.pid" --seed-file "$run/munged.seed"
  until [ -S "$run/munge.socket" ]; do check_daemons && pause 0.1; done
  if [ "$part" = master ]; then start slurmctld -D -i; else start slurmd -D -N "$KUBERNETES_POD_NAME"; fi
}

# Slurm loses sight of a program whose parent shell has died, though it may still be saving a checkpoint.
job_has_processes() {
  as_user /bin/sh -c 'cat /proc/[0-9]*/environ' 2>/dev/null | tr '\0' '\n' | grep -q '^SLURM_JOB_ID='
}

on_stop() {
  trap '' TERM
  if [ -s "$run/slurmctld.pid" ]; then
    # The Workers report the job's end here, but may leave without doing so.
    for _ in 1 2 3 4 5 6 7 8 9 10; do [ -z "`squeue --noheader`" ] || sleep 1; done
  else
    # Not by scancel, which signals every process. As the run user, since root here cannot see that user's pipes.
    as_user /bin/sh /etc/trainshed/stop.sh slurmstepd
  fi
  while job_has_processes; do sleep 0.5; done
  # slurmstepd still has the tasks' last lines to pass on.
  for _ in 1 2 3 4 5; do ! grep -qsx slurmstepd /proc/[0-9]*/comm || sleep 1; done
  exit 143
}

on_exit() {
  [ -z "$follower" ] || stop_following
  for daemon in $daemons; do kill "${daemon#*:}" 2>/dev/null; done
}

key=${TRAINSHED_JOB_KEY:-}
unset TRAINSHED_JOB_KEY SLURM_CONF
export USER HOME
if [ "$part" = enter ]; then
  [ ! -f "$run/account" ] || . "$run/account"
  as_user "$@"
  exit
fi

[ ${#key} -ge 32 ] || fail "Set TRAINSHED_JOB_KEY in the job's Secret to 32 or more random characters."
for name in slurmctld slurmd munged setpriv setsid getent; do
  program $name >/dev/null || fail "The pool's tools image brought no Slurm, and this image lacks $name."
done
daemons='' follower=''
umask 022
mkdir -p "$run"
mkdir -p -m 1777 /tmp/slurm-job # $SLURM_TMPDIR
add_account
install_slurm
declare_cards
keep_own_variables
[ -z "${1:-}" ] || as_user /bin/bash -c "$1" || exit

trap on_exit EXIT
trap on_stop TERM
start_daemons
[ "$part" != batch ] || . "$here/batch.sh"
while check_daemons; do pause 5; done
