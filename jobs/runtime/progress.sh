# Prints a line that changes whenever an instance writes to a file. It changes nothing itself.
#   progress.sh MARK OUTPUT_DIR [MOUNT...]
# MARK is TRAINSHED_STATE=FOLDER, which a local instance's processes have. In a container it is empty, for all of them.
# The working directory is looked at unless it is in a MOUNT, which other jobs may write to.
#
# Processor time is no sign of progress: a rank that waits in a collective spins.

mark=$1 output=$2
shift 2
work=`pwd -P`
for mount; do case $work/ in "${mount%/}"/*) work= ;; esac; done
[ "$work" != / ] || work=

format=-c fields='%Y %s %i'
stat -c %s / >/dev/null 2>&1 || format=-f fields='%m %z %i' # macOS

# Experiment trackers go on recording the machine's load while a job hangs.
list_files() {
  [ -d "$1" ] || return 0
  find "$1/" \( -name wandb -o -name swanlog -o -name .neptune -o -name .aim -o -name .cometml-runs \
    -o -path '*/metrics/system' \) -prune -o -type f -exec stat $format "$fields" {} + | head -n 10000
}

environments() {
  if [ -n "$mark" ]; then grep -lzxF "$mark" /proc/[0-9]*/environ; else echo /proc/[0-9]*/environ; fi
}

# This finds the files elsewhere, such as a checkpoint on a mount. The kernel counts no pipe, socket or shared memory.
bytes_written() {
  sum=0
  for file in `environments`; do
    read -r name <"${file%/*}/comm" || continue
    # Trackers, monitors and daemons, and what only copies the output.
    case $name in wandb* | *-smi | slurmctld | slurmd | munged | tee | cat) continue ;; esac
    [ ! "${file%/*}/fd/0" -ef "${mark#*=}/pipe" ] || continue
    while read -r key count; do
      [ "$key" != write_bytes: ] || sum=$((sum + count))
    done <"${file%/*}/io"
  done
  echo $sum
}

# In the shell, since small images have no cksum.
digest_files() {
  digest=0
  while read -r changed size inode; do
    digest=$(((digest + changed % 1000003 * 1009 + size % 1000003 * 31 + inode % 1000003) % 1000000007))
  done
  echo $digest
}

{ echo "written `bytes_written` `{ list_files "$output"; list_files "$work"; } | digest_files`"; } 2>/dev/null
