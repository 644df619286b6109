# Functions with which the console reads an output folder in a container. They write nothing, and follow no link.
# Each takes a mount point, which is trusted, and a folder below it, any part of which a job could have replaced.
# Each is called in a subshell, which exits with 12 if there is no such file, and with 13 if it may not be read.

export LC_ALL=C
exec 3>&2 2>/dev/null # containerd ends the input as soon as an output stream is closed.

missing_programs() {
  for program in dd find head ls readlink stat; do command -v $program >/dev/null || echo $program; done
}

explain() {
  case $(ls -d "$1" 2>&1 >/dev/null) in
    *"Permission denied") exit 13 ;;
    "" | *"No such file or directory" | *"Not a directory" | *"symbolic links" | *"link loop" | *"too long") exit 12 ;;
  esac
  exit 1
}

# The kernel says where the folder is once it has been entered, so a link cannot be swapped in after the check.
enter() {
  cd -P "$1" || exit 1
  folder=${PWD%/}/$2
  cd -P "$folder" || explain "$folder/."
  [ "$PWD" = "$folder" ] || exit 12
}

names() {
  enter "$1" "$2"
  [ -r . ] || exit 13
  printf '%s\0' * .*
}

# No name holds two slashes, so they end a record.
RECORD='%f %s %Y %n//'

# describe MOUNT FOLDER ./NAME...
describe() {
  enter "$1" "$2"
  shift 2
  stat -c "$RECORD" "$@" && return
  for name; do (explain "$name") || [ $? = 12 ] || exit 1; done
}

# target MOUNT FOLDER NAME
target() {
  enter "$1" "$2"
  readlink "./$3" || exit 12
}

# search MOUNT FOLDER WORD DEPTH
search() {
  enter "$1" "$2"
  find . -maxdepth "$4" -name "*$3*" -type f -exec stat -c "$RECORD" {} + | head -c 1000000
}

# content MOUNT FOLDER NAME BLOCK_SIZE FIRST_BLOCK [END]: prints the file's record, and whole blocks up to byte END.
content() {
  enter "$1" "$2"
  [ -f "./$3" ] && [ ! -L "./$3" ] || explain "./$3"
  [ -r "./$3" ] || exit 13
  exec <"./$3"
  [ "$(readlink /proc/self/fd/0 && echo .)" = "$folder/$3
." ] || exit 12
  status=$(stat -L -c '%f %s %Y' /proc/self/fd/0) || exit 1
  echo "$status"
  end=${status#* }
  end=${end% *}
  [ "${6:-$end}" -ge "$end" ] || end=$6
  count=$(((end + $4 - 1) / $4 - $5))
  [ $count -le 0 ] || exec dd iflag=fullblock bs="$4" skip="$5" count=$count
}
