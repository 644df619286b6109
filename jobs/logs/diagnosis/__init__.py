"""Why an attempt failed: the first instance to fail, the cause, the lines that show it, and what to do."""

from jobs.logs.diagnosis.blame import Diagnosis, diagnose
from jobs.logs.diagnosis.last_loss import last_loss_if_nan
