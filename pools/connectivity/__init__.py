"""“Test connectivity”: a probe pod in each pool of a federation calls the one in every other."""
