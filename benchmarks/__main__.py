"""Runs the named benchmarks, or all, each in a process of its own: python -m benchmarks [NAME...]"""

import os
import platform
import subprocess
import sys
from pathlib import Path

import psutil

files = sorted(Path(__file__).parent.glob("[a-z]*.py"))
known = [file.stem for file in files if "\ndef main(" in file.read_text()]
names = sys.argv[1:] or known
if unknown := set(names) - set(known):
    sys.exit(f"No benchmark is named {', '.join(sorted(unknown))}. There are: {', '.join(known)}")

memory = psutil.virtual_memory().total / 2**30
print(f"{os.cpu_count()} cores, {memory:.0f} GiB, {platform.machine()}, Python {platform.python_version()}")
missed = []
for name in names:
    print(f"\n{name} (load average {os.getloadavg()[0]:.1f})", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        missed.append(name)
sys.exit(f"\nMissed a target or failed: {', '.join(missed)}" if missed else 0)
