# Run as root in the tools image: leaves setpriv in the folder $1, with a loader that has the capability IPC_LOCK.
# A failure ends nothing, since the nodes' own limit may be high enough. memlock.sh tells if it is not.
cd "$1" && setpriv=`command -v setpriv` || exit 0
cp "$setpriv" .
ldd "$setpriv" | while read -r name _ path _; do
  case $name$path in /*) cp -L "$name" loader ;; */*) cp -L "$path" "$name" ;; esac
done
python3 -c '
import os, struct
REVISION_2, IPC_LOCK = 0x02000000, 1 << 14
os.setxattr("loader", "security.capability", struct.pack("<5I", REVISION_2, IPC_LOCK, 0, 0, 0))'
exit 0
