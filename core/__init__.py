"""Plumbing that knows nothing of jobs, pools or users, and has no tables."""
