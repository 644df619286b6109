"""Why an attempt failed: the first instance to fail, the cause, the lines that show it, and what to do."""

from jobs.diagnosis.blame import Diagnosis, diagnose

__all__ = ["Diagnosis", "diagnose"]
