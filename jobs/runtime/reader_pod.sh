# A reader pod's command. It ends once no shell has been in the pod for so many seconds, even if the console is gone.
#   reader_pod.sh SECONDS FOLDER
# Each shell leaves a file in FOLDER, named after its process ID.

trap exit TERM
idle=0
while [ $idle -lt "$1" ]; do
  sleep 1 &
  wait $!
  idle=$((idle + 1))
  for mark in "$2"/*; do
    [ -e "$mark" ] || continue
    idle=0
    [ -d "/proc/${mark##*/}" ] || rm -f "$mark"
  done
done
