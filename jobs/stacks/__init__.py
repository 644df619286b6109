"""The Python stacks of a job's processes, and what they show: who waits for whom, and whether it is hung."""
