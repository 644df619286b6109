"""The checks that the review step, `jobs/check/`, submission and admission share."""

from jobs.submission.preflight.preparing import PreparedJob, prepare_attempt
from jobs.submission.preflight.report import PreflightResult, check, check_room, draft
