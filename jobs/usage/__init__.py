"""What jobs use: CPU, memory and accelerators, sampled by the watcher and kept beside the log."""
