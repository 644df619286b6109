"""A job's code and results: where they come from, and how people get at them."""
