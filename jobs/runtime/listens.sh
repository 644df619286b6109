# Says who listens on a TCP port of a network that the container shares: "own", "other" or "nobody".
#   sh listens.sh PORT
suffix=`printf ':%04X' "$1"`
open_files=`ls -l /proc/[0-9]*/fd/ 2>/dev/null`
cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | grep "$suffix " | {
  answer=nobody
  while read -r _ address _ state _ _ _ _ _ inode _; do
    case $state$address in 0A*"$suffix") ;; *) continue ;; esac
    case $open_files in *"socket:[$inode]"*) answer=own ;; *) answer=other && break ;; esac
  done
  echo $answer
}
