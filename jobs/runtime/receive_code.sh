# Stores an upload of $1 bytes from its input, for the init container that waits for the file "done".
# It prints one line when it wants them. If they cannot be stored, "done" says why.

cd "$CODE_INBOX" || exit
[ ! -e done ] || exit 0
rm -f part.* # What a broken connection has left.
echo ready
if why=$(head -c "$1" 2>&1 >part.$$); then
  [ "$(wc -c <part.$$)" -eq "$1" ] && mv part.$$ "$CODE_FROM" || exit
else
  rm -f part.$$
fi
printf '%s\n' "$why" >result && mv result done
