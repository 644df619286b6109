# Run in the tools image: leaves its Python in the folder $1, with a loader and the libraries that it needs.
# So it runs in any Linux image, whatever C library that has.
set -e
python=$(command -v python3) || { echo "The tools image has no python3. Build it as the manual says." && exit 1; }
modules=$("$python" -I -c 'import os; print(os.path.dirname(os.__file__))')
mkdir -p "$1/bin" "$1/lib"
cd "$1/lib"
cp -Lf "$python" ../bin/python3
cp -RPf --preserve=timestamps "$modules" . # With other times, every start would compile the modules anew.
ldd "$python" "$modules"/lib-dynload/_hashlib* | while read -r name _ path _; do
  case $name$path in *:) ;; /*) cp -Lf "$name" loader ;; */*) cp -Lf "$path" "$name" ;; esac
done
