#!/bin/sh
# Builds what the tools image lends to training containers, for the architecture that this runs on.
# Run it as root in Debian 12, with a static kubectl on PATH:  sh bundles.sh /opt/trainshed/bundles
#
# A bundle works only at the path where it was built. Its programs name the bundle's own loader and
# libraries, so they run in any Linux image, whatever C library that has.
set -eu
bundles=$1

mpi() {
  mkdir -p "$bundles/mpi"
  cp -L "$(command -v kubectl)" "$bundles/mpi/kubectl"
}

copy_programs() {
  folder=$1
  shift
  mkdir -p "$folder"
  for name; do cp -L "$(command -v "$name")" "$folder/"; done
}

# slurmctld and slurmd refuse to start without some of these; the others need whole stacks, such as MySQL's.
copy_plugins() {
  mkdir -p "$1"
  for plugin in /usr/lib/*/slurm-wlm/*.so; do
    case ${plugin##*/} in
      *_none.so | auth_munge.so | cred_munge.so | hash_* | cgroup_v1.so | gres_gpu.so | gpu_generic.so) ;;
      launch_* | mpi_pmi2.so | prep_* | priority_basic.so | proctrack_linuxproc.so | route_default.so) ;;
      sched_builtin.so | select_cons_* | select_linear.so | select_other.so | *_cray_aries.so) ;;
      *) continue ;;
    esac
    cp -L "$plugin" "$1/"
  done
}

relocate() {
  root=$1
  mkdir -p "$root/lib"
  # Threads load libgcc_s by name when they end, so ldd does not list it.
  libraries=$(ldd "$root"/bin/* "$root"/libexec/* "$root"/plugins/* | awk '$2 == "=>" && $3 ~ /^\// { print $3 }')
  cp -L $(echo "$libraries" /usr/lib/*/libgcc_s.so.1 | tr ' ' '\n' | sort -u) "$root/lib/"
  loader=$(patchelf --print-interpreter "$root/libexec/bash")
  # DT_RPATH, unlike DT_RUNPATH, comes before the image's LD_LIBRARY_PATH, and holds for libraries' own needs.
  for program in "$root"/bin/* "$root"/libexec/*; do
    patchelf --set-interpreter "$root/lib/${loader##*/}" --force-rpath --set-rpath "$root/lib" "$program"
  done
  for library in "$root"/lib/* "$root"/plugins/*; do
    [ -z "$(patchelf --print-rpath "$library")" ] || patchelf --remove-rpath "$library"
  done
  cp -L "$loader" "$root/lib/"
}

copy_licences() {
  mkdir -p "$1/licences"
  for file in "$1"/bin/* "$1"/libexec/* "$1"/lib/*; do printf '*/%s\n' "${file##*/}"; done |
    xargs dpkg-query --search 2>/dev/null | sed 's/[:,].*//' | sort -u | while read -r package; do
    [ ! -f "/usr/share/doc/$package/copyright" ] || cp "/usr/share/doc/$package/copyright" "$1/licences/$package"
  done
}

slurm() {
  root=$bundles/slurm
  copy_programs "$root/bin" sbatch srun squeue sinfo scontrol scancel sattach sbcast
  copy_programs "$root/libexec" slurmctld slurmd slurmstepd munged bash getent setpriv setsid tail
  copy_plugins "$root/plugins"
  relocate "$root"
  copy_licences "$root"
}

PATH=$PATH:/usr/sbin
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
  slurmctld slurmd slurm-client munge patchelf >/dev/null
mpi
slurm
chmod -R a+rX "$bundles"
