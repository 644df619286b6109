"""The checks that the review step, `jobs/check/`, submission and admission share."""

from jobs.submission.preflight.report import PreflightResult, PreparedJob, check, draft, prepare_attempt
