"""Who held what, for how long and at what cost: the usage report and the overview. See docs/reports.md."""
