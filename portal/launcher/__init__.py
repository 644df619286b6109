"""Starts the console's processes."""
