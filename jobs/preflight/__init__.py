"""The checks that the review step, `jobs/check/` and submission share."""

from jobs.preflight.report import Draft, Report, check, draft

__all__ = ["Draft", "Report", "check", "draft"]
