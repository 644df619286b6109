"""Runs the script of an msrun line, but not as a scheduler.

msrun starts a scheduler wherever its address is a local one. On a shared network, that would be a second.
"""

import os
import sys

if __name__ == "__main__" and os.environ["MS_ROLE"] != "MS_SCHED":
    names_python = sys.argv[1] in ("python", "python3", "pytest")
    command = sys.argv[1:] if names_python else [sys.executable, *sys.argv[1:]]
    os.execvp(command[0], command)
