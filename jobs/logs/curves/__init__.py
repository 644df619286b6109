"""Training curves, picked out of a job's log."""
