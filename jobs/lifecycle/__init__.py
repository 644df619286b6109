"""Takes a job from admission to release. `reconcile` is the place to start reading."""
