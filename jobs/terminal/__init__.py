"""A shell in a running or retained instance, in the browser."""
