"""Pre-flight checks of a job's code, mounts and output."""
